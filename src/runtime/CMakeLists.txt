find_package(nlohmann_json REQUIRED)

# The files of devices/ are compiled in, so that the command and the library need no data beside them.
file(GLOB device_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/devices/*.json")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${device_files})
set(builtin_devices "")
foreach(device_file IN LISTS device_files)
  cmake_path(GET device_file STEM name)
  file(READ "${device_file}" text)
  string(APPEND builtin_devices "{\"${name}\", R\"json(${text})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_devices.inc CONTENT "@builtin_devices@" @ONLY)

file(STRINGS "${DRYWARP_CUDA_INCLUDE_DIR}/cuda.h" driver_errors REGEX "^ *CUDA_(SUCCESS|ERROR_[A-Z0-9_]+) *= *[0-9]+")
list(TRANSFORM driver_errors REPLACE "^ *([A-Z0-9_]+) *= *([0-9]+).*" "DRIVER_ERROR(\\1, \\2)\n")
list(JOIN driver_errors "" driver_errors)
file(CONFIGURE OUTPUT driver_errors.inc CONTENT "@driver_errors@" @ONLY)

drywarp_layer(runtime
  USES support fatbin machine jit
  LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS}
  SOURCES
    array.cpp code_faults.cpp context.cpp driver_status.cpp image_object.cpp library_run.cpp virtual_memory.cpp
    capture.cpp device.cpp device_description.cpp device_heap.cpp device_output.cpp device_printf.cpp
    device_properties.cpp device_runtime.cpp event.cpp executable_graph.cpp executor.cpp externals.cpp free_ranges.cpp
    function.cpp graph.cpp graph_memory.cpp graph_picture.cpp job_thread.cpp kernel_launch.cpp managed_advice.cpp
    memory.cpp memory_pool.cpp module.cpp occupancy.cpp registry.cpp running_grid.cpp runtime.cpp scheduler.cpp
    shuffler.cpp status.cpp stream.cpp transfer.cpp visible_devices.cpp)
target_include_directories(drywarp_runtime PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(drywarp_runtime PUBLIC drywarp::cuda_headers)
drywarp_unite(drywarp_runtime)
# The command links this file alone, and so no virtual GPU.
set_source_files_properties(device_description.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
