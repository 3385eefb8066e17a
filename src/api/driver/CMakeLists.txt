# The driver API. Its functions are part of libdrywarp.so, which does not export them: a program may have variables of
# the same names. The replacement of libcuda.so.1 only passes calls on.

drywarp_generate(driver --table "${CMAKE_CURRENT_SOURCE_DIR}/functions.def" DEPENDS functions.def)

add_library(drywarp_driver OBJECT
  call.cpp contexts.cpp copies.cpp devices.cpp functions.cpp graphs.cpp kernels.cpp loading.cpp mappings.cpp memory.cpp
  modules.cpp streams.cpp tensor_maps.cpp textures.cpp underscored.cpp)
drywarp_configure(drywarp_driver)
drywarp_unite(drywarp_driver)
# These only translate arguments, and optimizing them would take longer than all the rest of cudart.
target_compile_options(drywarp_driver PRIVATE -Og)
target_include_directories(drywarp_driver PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(drywarp_driver PUBLIC drywarp_runtime)

drywarp_replacement(cuda VERSIONS 1 UNVERSIONED PATTERN "cu[A-Z]" HEADERS cuda.h DEFINITIONS __CUDA_API_VERSION_INTERNAL
  FUNCTIONS cuProfilerInitialize cuProfilerStart cuProfilerStop SOURCES library.cpp private_tables.cpp)
target_include_directories(drywarp_cuda PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
# `check` reads the name of a failing call from the stack.
target_compile_options(drywarp_cuda PRIVATE -Og -fno-optimize-sibling-calls)

# Triton links against a file of the driver's own name. They are copies, since a wheel cannot hold links.
foreach(name libcuda.so libcuda.so.1)
  add_custom_command(TARGET drywarp_libcuda POST_BUILD VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_FILE:drywarp_libcuda> "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/driver/${name}")
endforeach()
