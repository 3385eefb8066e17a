# cmake --build build --target libraries_bench && build/bin/drywarp run build/bin/libraries_bench
if(NOT TARGET drywarp_libcusolver OR NOT TARGET drywarp_libcudnn)
  return()
endif()
add_executable(libraries_bench libraries.cpp)
drywarp_configure(libraries_bench)
target_include_directories(libraries_bench SYSTEM PRIVATE "${DRYWARP_CUDNN_INCLUDE_DIR}")
target_compile_definitions(libraries_bench PRIVATE
  DRYWARP_OPENBLAS="${DRYWARP_OPENBLAS}" DRYWARP_ONEDNN="${DRYWARP_ONEDNN}")
target_link_libraries(libraries_bench PRIVATE drywarp_libcublas drywarp_libcublasLt drywarp_libcudnn drywarp_libcusolver
  drywarp::cuda_headers "${DRYWARP_CUDART_STATIC}" Threads::Threads ${CMAKE_DL_LIBS} rt)
add_dependencies(libraries_bench drywarp)
