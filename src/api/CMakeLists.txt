# libdrywarp.so, which the command preloads into the program, and the loader's hooks that lead the program to it.

drywarp_generate(runtime --nm "${CMAKE_NM}" --archive "${DRYWARP_CUDART_STATIC}" --sources "${CMAKE_CURRENT_SOURCE_DIR}/cudart"
  EXPORTS cudart DEPENDS "${DRYWARP_CUDART_STATIC}" cudart/cuda12.def cudart/cuda12.h)

add_library(drywarp_api SHARED assemblers.cpp observers.cpp static_objects.cpp unsupported.cpp)
drywarp_configure(drywarp_api)
target_include_directories(drywarp_api PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
add_subdirectory(cudart)
target_link_libraries(drywarp_api PRIVATE drywarp_cudart drywarp_check drywarp_debug_target drywarp_profile)
set_target_properties(drywarp_api PROPERTIES
  OUTPUT_NAME drywarp NO_SONAME ON LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(drywarp_api PRIVATE
  # Once loaded under this name and version, it satisfies a program's need of the shared cudart.
  LINKER:-soname,libcudart.so.13 "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  # The constructors of the program's own libraries already call CUDA, and their destructors still do.
  LINKER:-z,initfirst LINKER:-z,nodelete LINKER:--wrap=__cxa_atexit LINKER:--wrap=atexit
  LINKER:-Bsymbolic)

add_subdirectory(libraries)
add_subdirectory(driver)
target_link_libraries(drywarp_api PRIVATE drywarp_driver)

add_subdirectory(python)
add_subdirectory(cudart12)
add_subdirectory(nvml)
add_subdirectory(log)
add_subdirectory(loader)
