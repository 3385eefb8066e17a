# corank beside NVIDIA's libraries, on a card: one program corank_FAMILY_bench for each family of algorithms.

set(CORANK_CCCL_INCLUDE_DIR "" CACHE PATH "CUB and Thrust to compare with, instead of the toolkit's own")

add_library(corank_bench_harness STATIC harness.cu)
set_target_properties(corank_bench_harness PROPERTIES CUDA_STANDARD 17 EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(corank_bench_harness PUBLIC corank::corank)
if(CORANK_CCCL_INCLUDE_DIR)
  target_include_directories(corank_bench_harness PUBLIC "${CORANK_CCCL_INCLUDE_DIR}")
endif()

foreach(family merge sort number set reduce matrix)
  corank_program(corank_${family}_bench ${family}_bench.cu)
  target_link_libraries(corank_${family}_bench PRIVATE corank_bench_harness)
endforeach()

find_package(CUDAToolkit REQUIRED)
target_link_libraries(corank_matrix_bench PRIVATE CUDA::cublas CUDA::cusparse)
