# What the replacements of NVIDIA's libraries share. Each links its own copy.
drywarp_layer(replacement SOURCES replacement.cpp)
target_link_libraries(drywarp_replacement PUBLIC drywarp::cuda_headers)
# Headers only: the runtime itself is in libdrywarp.so.
target_include_directories(drywarp_replacement
  PUBLIC "${PROJECT_BINARY_DIR}/layers/runtime/src" PRIVATE "${PROJECT_BINARY_DIR}/layers/support/src")
add_library(drywarp_static_objects OBJECT ../../static_objects.cpp)
drywarp_configure(drywarp_static_objects)

# For those that wrap NVIDIA's own library.
add_library(drywarp_real_library STATIC real_library.cpp)
drywarp_configure(drywarp_real_library)
target_link_libraries(drywarp_real_library PUBLIC drywarp_replacement drywarp_support ${CMAKE_DL_LIBS})
