drywarp_layer(support
  SOURCES cache.cpp compiler_hints.cpp demangle.cpp environment.cpp file.cpp fmt.cpp hash.cpp kernel_choice.cpp
    launch_selection.cpp mailbox.cpp out_of_memory.cpp paths.cpp process.cpp report.cpp settings.cpp shared_file.cpp
    source_files.cpp words.cpp
  LIBRARIES LLVMDemangle ${CMAKE_DL_LIBS})
# All that is particular to x86-64, but for the baseline compiler and a few of LLVM's intrinsics.
target_sources(drywarp_support PRIVATE host/jump.cpp host/processor.cpp host/relocation.cpp host/single_step.cpp)
drywarp_unite(drywarp_support)
set_source_files_properties(fmt.cpp host/jump.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
drywarp_use_llvm(drywarp_support)
target_include_directories(drywarp_support SYSTEM PRIVATE "${XXHASH_INCLUDE_DIR}")
# Each of drywarp's libraries links what it needs of this one, and no more.
target_compile_options(drywarp_support PRIVATE -ffunction-sections -fdata-sections)
# The toolkit to try first, from library_folder(). A wheel's is that of NVIDIA's wheels in the same site-packages.
set(preferred_toolkit "${DRYWARP_CUDA_BIN}")
if(SKBUILD)
  set(preferred_toolkit ../../../../nvidia/cu13/bin)
endif()
set_property(SOURCE paths.cpp PROPERTY COMPILE_DEFINITIONS DRYWARP_CUDA_BIN="${preferred_toolkit}")
