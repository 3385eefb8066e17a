target_sources(drywarp_api PRIVATE cards.cpp)

add_library(drywarp_nvml SHARED nvml.cpp)
drywarp_configure(drywarp_nvml)
set_target_properties(drywarp_nvml PROPERTIES OUTPUT_NAME drywarp_nvidia-ml.1 NO_SONAME ON)
file(CONFIGURE OUTPUT exports.map CONTENT "{\n  global: nvml*;\n  local: *;\n};\n")
target_link_options(drywarp_nvml PRIVATE LINKER:-soname,libnvidia-ml.so.1 LINKER:-z,nodelete
  "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map")
add_dependencies(drywarp_replacements drywarp_nvml)
