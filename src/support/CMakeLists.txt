drywarp_layer(support
  SOURCES attendance.cpp cache.cpp demangle.cpp file.cpp hash.cpp kernel_choice.cpp mailbox.cpp paths.cpp process.cpp
    report.cpp report_file.cpp settings.cpp source_files.cpp words.cpp
  LIBRARIES Iconv::Iconv xxhash::xxhash ${CMAKE_DL_LIBS})
# All that is particular to x86-64, but for the baseline compiler and a few of LLVM's intrinsics.
target_sources(drywarp_support PRIVATE host/processor.cpp host/relocation.cpp host/single_step.cpp)
drywarp_unite(drywarp_support)
set_property(SOURCE paths.cpp PROPERTY COMPILE_DEFINITIONS DRYWARP_CUDA_BIN="${DRYWARP_CUDA_BIN}")
