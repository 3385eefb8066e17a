# engine_bench compares drywarp with PoCL and Oclgrind. Each side is a program of its own, since each brings its own LLVM.

find_package(OpenCL REQUIRED)

add_library(engine_bench_side STATIC side.cpp workloads.cpp)
drywarp_configure(engine_bench_side)
drywarp_unite(engine_bench_side)

# Built as a user would build it: by plain nvcc, for the default card.
drywarp_nvcc("${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/engine_bench_cuda" INPUTS cuda_side.cu
  FLAGS -std=c++20 -arch=sm_90 -lineinfo $<TARGET_FILE:engine_bench_side>
  DEPENDS kernels.cuh side.h workloads.h engine_bench_side)

add_executable(engine_bench_opencl opencl_side.cpp)
drywarp_configure(engine_bench_opencl)
target_compile_definitions(engine_bench_opencl PRIVATE
  CL_TARGET_OPENCL_VERSION=120 KERNELS_FILE="${CMAKE_CURRENT_SOURCE_DIR}/kernels.cl")
target_link_libraries(engine_bench_opencl PRIVATE engine_bench_side drywarp_support OpenCL::OpenCL)

add_executable(engine_bench compare.cpp contestant.cpp)
drywarp_configure(engine_bench)
drywarp_unite(engine_bench)
target_link_libraries(engine_bench PRIVATE engine_bench_side drywarp_support)
add_dependencies(engine_bench drywarp engine_bench_opencl)
drywarp_depend_on_nvcc_outputs(engine_bench)
