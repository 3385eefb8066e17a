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
    driver_status.cpp runtime.cpp status.cpp
    device/card_choice.cpp device/context.cpp device/description.cpp device/device.cpp device/environment.cpp
    device/limits.cpp device/properties.cpp device/visible_devices.cpp
    device_calls/device_runtime.cpp device_calls/externals.cpp device_calls/heap.cpp device_calls/output.cpp
    device_calls/printf.cpp device_calls/running_grid.cpp
    graphs/capture.cpp graphs/executable_graph.cpp graphs/graph.cpp graphs/graph_memory.cpp graphs/graph_picture.cpp
    graphs/graph_rules.cpp
    ipc/shared_event.cpp ipc/shared_memory.cpp
    memory/array.cpp memory/free_ranges.cpp memory/image_object.cpp memory/managed_advice.cpp memory/memory.cpp
    memory/pool.cpp memory/transfer.cpp memory/virtual_memory.cpp
    modules/code_faults.cpp modules/function.cpp modules/kernel_launch.cpp modules/module.cpp modules/occupancy.cpp
    modules/registry.cpp
    streams/event.cpp streams/executor.cpp streams/issue_order.cpp streams/job_thread.cpp streams/library_run.cpp streams/scheduler.cpp
    streams/shuffler.cpp streams/stream.cpp)
target_include_directories(drywarp_runtime PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(drywarp_runtime PUBLIC drywarp::cuda_headers)
drywarp_unite(drywarp_runtime)
# The command links this file alone, and so no virtual GPU.
set_source_files_properties(device/description.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
