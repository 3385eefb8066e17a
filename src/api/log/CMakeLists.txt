# libdrywarp_log.so, which `run --log-calls` preloads.

# Lists the functions and enumerators that headers.h declares, read as C.
function(list_declarations)
  execute_process(COMMAND "${CMAKE_C_COMPILER}" -E -P -w -x c "-D__attribute__(x)=" "-I${DRYWARP_CUDA_INCLUDE_DIR}"
    "${CMAKE_CURRENT_SOURCE_DIR}/headers.h" OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "[ \t\n]+" " " text "${text}")
  string(REPLACE ";" "@" text "${text}")
  set(function "([A-Za-z0-9_]+[ *]+)(_?_?(cu|nv)[A-Za-z0-9_]+) ?(\\([^@{}]*\\)) ?@")
  string(REGEX MATCHALL " ${function}" functions "${text}")
  list(FILTER functions EXCLUDE REGEX "^ (return|else|typedef) ")
  list(TRANSFORM functions REPLACE "^ ${function}" "FUNCTION(\\1, \\2, \\4)")
  string(REGEX MATCHALL "enum[A-Za-z0-9_ ]*{[^}]*}" enumerations "${text}")
  string(REGEX MATCHALL "[{,] ?(cu|CU|nv|NV)[A-Za-z0-9_]*" enumerators "${enumerations}")
  list(TRANSFORM enumerators REPLACE "^. ?(.+)" "ENUMERATOR(\\1)")
  foreach(kind functions enumerators)
    list(JOIN ${kind} "\n" rows)
    file(CONFIGURE OUTPUT ${kind}.inc CONTENT "${rows}\n")
  endforeach()
endfunction()
list_declarations()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS headers.h "${PROJECT_SOURCE_DIR}/src/api/cudart/cuda12.h")

add_library(drywarp_log MODULE arguments_x86_64.cpp declarations.cpp describe.cpp logger.cpp)
drywarp_configure(drywarp_log)
drywarp_unite(drywarp_log)
target_include_directories(drywarp_log PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(drywarp_log PRIVATE -O0 -Wno-deprecated-declarations)
target_link_libraries(drywarp_log PRIVATE drywarp_support drywarp::cuda_headers)
file(CONFIGURE OUTPUT exports.map CONTENT "{\n  global: drywarp_log_call; __libc_start_main;\n  local: *;\n};\n")
target_link_options(drywarp_log PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map")
add_dependencies(drywarp_replacements drywarp_log)
