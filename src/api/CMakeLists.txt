# libdrywarp.so, which the command preloads into the program, and the loader's hooks that lead the program to it.

# Every function of the toolkit's cudart, as a list for unsupported.cpp.
execute_process(COMMAND "${CMAKE_NM}" --extern-only --defined-only "${DRYWARP_CUDART_STATIC}"
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " T (__)?cuda[A-Za-z0-9_]+" functions "${symbols}")
list(TRANSFORM functions REPLACE " T " "" OUTPUT_VARIABLE cudart_functions)
# Those of CUDA 12's that neither version 13 nor cudart/cuda12.cpp has.
set(removed_functions cudaLaunchCooperativeKernelMultiDevice
  cudaSignalExternalSemaphoresAsync_v2 cudaSignalExternalSemaphoresAsync_v2_ptsz
  cudaWaitExternalSemaphoresAsync_v2 cudaWaitExternalSemaphoresAsync_v2_ptsz)
foreach(kind cudart_functions removed_functions)
  list(TRANSFORM ${kind} REPLACE ".+" "CUDART_FUNCTION(\\0)" OUTPUT_VARIABLE functions)
  list(JOIN functions "\n" functions)
  file(CONFIGURE OUTPUT ${kind}.inc CONTENT "${functions}\n")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${DRYWARP_CUDART_STATIC}")

add_library(drywarp_api SHARED assemblers.cpp observers.cpp static_objects.cpp unsupported.cpp)
drywarp_configure(drywarp_api)
target_include_directories(drywarp_api PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
add_subdirectory(cudart)
target_link_libraries(drywarp_api PRIVATE drywarp_cudart drywarp_check drywarp_profile)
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

add_subdirectory(cudart12)
add_subdirectory(nvml)
add_subdirectory(log)
add_subdirectory(loader)
