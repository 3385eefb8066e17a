# libdrywarp_log.so, which `run --log-calls` preloads. It comes after every library that it wraps.
get_property(lists GLOBAL PROPERTY DRYWARP_EXPORT_LISTS)
drywarp_generate(log --header "${CMAKE_CURRENT_SOURCE_DIR}/headers.h" --lists ${lists} DEPENDS headers.h)

add_library(drywarp_log MODULE describe.cpp logger.cpp wrappers.cpp)
drywarp_configure(drywarp_log)
drywarp_unite(drywarp_log)
target_include_directories(drywarp_log PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(drywarp_log PRIVATE -O0 -Wno-deprecated-declarations)
target_link_libraries(drywarp_log PRIVATE drywarp_support drywarp::cuda_headers)
# A program of CUDA 12 must pass these by, for the functions of the same names that lead on to them.
file(CONFIGURE OUTPUT exports.map CONTENT "libcudart.so.13 {\n  global: cuda*; __cuda*;\n  local: _Z*;\n};\n")
target_link_options(drywarp_log PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map" LINKER:--exclude-libs,ALL)
add_dependencies(drywarp_replacements drywarp_log)
