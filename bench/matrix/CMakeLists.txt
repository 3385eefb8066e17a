# cmake --build build --target matrix_bench && build/bin/drywarp run build/bin/matrix_bench
drywarp_nvcc("${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/matrix_bench" INPUTS matrix_bench.cu DEPENDS kernels.cuh drywarp_libcublas drywarp_libcuda
  FLAGS -std=c++20 -O2 -lineinfo -gencode=arch=compute_90a,code=compute_90a
    -Xlinker $<TARGET_FILE:drywarp_libcublas> -Xlinker $<TARGET_FILE:drywarp_libcuda>)
add_custom_target(matrix_bench DEPENDS "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/matrix_bench" drywarp)
