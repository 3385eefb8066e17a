# cmake --build build --target sgemm_bench && build/bin/drywarp run build/bin/sgemm_bench
add_executable(sgemm_bench sgemm.cpp)
drywarp_configure(sgemm_bench)
target_compile_definitions(sgemm_bench PRIVATE DRYWARP_OPENBLAS="${DRYWARP_OPENBLAS}")
target_link_libraries(sgemm_bench PRIVATE
  drywarp_libcublas drywarp::cuda_headers "${DRYWARP_CUDART_STATIC}" Threads::Threads ${CMAKE_DL_LIBS} rt)
add_dependencies(sgemm_bench drywarp)
