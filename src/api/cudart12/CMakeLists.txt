# Stands in for libcudart.so.12: each of its functions jumps to one of libdrywarp.so.

add_library(drywarp_libcudart_12 SHARED forward.cpp)
drywarp_configure(drywarp_libcudart_12)
target_include_directories(drywarp_libcudart_12 PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/..")
target_link_libraries(drywarp_libcudart_12 PRIVATE drywarp_support)
set_target_properties(drywarp_libcudart_12 PROPERTIES OUTPUT_NAME drywarp_cudart.12 NO_SONAME ON)
target_link_options(drywarp_libcudart_12 PRIVATE
  LINKER:-soname,libcudart.so.12 LINKER:--default-symver)
add_dependencies(drywarp_replacements drywarp_libcudart_12)
