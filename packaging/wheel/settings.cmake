# The initial cache of a wheel's build. Its toolchain comes from conda-forge, whatever the machine has, so that the
# wheel needs nothing of a system but glibc 2.34.

execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/../../dev" wheel-settings
  OUTPUT_VARIABLE settings OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" settings "${settings}")
foreach(setting IN LISTS settings)
  string(REGEX MATCH "^([^=]+)=(.*)" setting "${setting}")
  set(${CMAKE_MATCH_1} "${CMAKE_MATCH_2}" CACHE STRING "" FORCE)
endforeach()

# With this base, any two checkouts share what they have compiled.
get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(CMAKE_CXX_COMPILER_LAUNCHER "${DRYWARP_CCACHE};base_dir=${root}" CACHE STRING "" FORCE)
set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "")
set(CORANK_COMMAND OFF CACHE BOOL "")
set(DRYWARP_TESTS OFF CACHE BOOL "")

# cmake/Install.cmake puts it there. Its names are its own, so a program's OpenBLAS is never taken for it.
set(DRYWARP_OPENBLAS "$ORIGIN/openblas/libscipy_openblas.so" CACHE STRING "")
set(DRYWARP_OPENBLAS_PREFIX scipy_ CACHE STRING "")
# Where pip puts it in the same environment.
set(DRYWARP_ONEDNN "$ORIGIN/../../../../../../libdnnl.so.3" CACHE STRING "")
