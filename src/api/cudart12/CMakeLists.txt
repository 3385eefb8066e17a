# Stands in for libcudart.so.12: each of its functions jumps to one of libdrywarp.so.

# Sets `result` to a `name` for each match of `pattern` in a file of the folder cudart/.
function(find_names result file pattern name)
  set(path "${PROJECT_SOURCE_DIR}/src/api/cudart/${file}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(READ "${path}" text)
  string(REGEX MATCHALL "${pattern}" found "${text}")
  list(TRANSFORM found REPLACE "${pattern}" "${name}")
  set(${result} ${found} PARENT_SCOPE)
endfunction()

find_names(changed cuda12.h "(cuda[A-Za-z0-9_]+)_cuda12" "\\1")
find_names(renamed cuda12.def "\nRENAMED.([A-Za-z]+), (v[0-9])" "\\1_\\2")
find_names(twins cuda12.def "\nPER_THREAD.([A-Za-z0-9_]+)" "\\1_ptsz")
set(own ${changed} ${renamed} ${twins})
set(shared ${cudart_functions} ${removed_functions})
list(REMOVE_ITEM shared ${own})
list(TRANSFORM own REPLACE ".+" "FORWARD(\\0, \\0_cuda12)")
list(TRANSFORM shared REPLACE ".+" "FORWARD(\\0, \\0)")
string(JOIN "\n" functions ${own} ${shared})
file(CONFIGURE OUTPUT functions.inc CONTENT "${functions}\n")

add_library(drywarp_libcudart_12 SHARED forward_x86_64.cpp)
drywarp_configure(drywarp_libcudart_12)
target_include_directories(drywarp_libcudart_12 PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(drywarp_libcudart_12 PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(drywarp_libcudart_12 PROPERTIES OUTPUT_NAME drywarp_cudart.12 NO_SONAME ON)
target_link_options(drywarp_libcudart_12 PRIVATE
  LINKER:-soname,libcudart.so.12 LINKER:--default-symver)
add_dependencies(drywarp_replacements drywarp_libcudart_12)
