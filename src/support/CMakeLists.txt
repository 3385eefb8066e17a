drywarp_layer(support
  SOURCES attendance.cpp cache.cpp demangle.cpp file.cpp hash.cpp kernel_choice.cpp mailbox.cpp paths.cpp process.cpp
    report.cpp report_file.cpp settings.cpp source_files.cpp words.cpp
  LIBRARIES Iconv::Iconv xxhash::xxhash ${CMAKE_DL_LIBS})
drywarp_unite(drywarp_support)
set_property(SOURCE paths.cpp PROPERTY COMPILE_DEFINITIONS DRYWARP_CUDA_BIN="${DRYWARP_CUDA_BIN}")
