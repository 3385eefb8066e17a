# engine_bench compares drywarp with PoCL, Oclgrind and plain loops. Each side is a program of its own, since several
# bring their own LLVM.

find_package(OpenCL REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(engine_bench_side STATIC side.cpp workloads.cpp)
drywarp_configure(engine_bench_side)
drywarp_unite(engine_bench_side)

# Built as a user would build it: by plain nvcc, for the default card.
set(flags -std=c++20 -arch=sm_90 -O2)
file(GLOB corpus corpus/*)
drywarp_nvcc(debug_kernels.o INPUTS debug_kernels.cu FLAGS ${flags} -c -G DEPENDS cuda_work.h ${corpus})
file(GLOB_RECURSE corank_headers "${PROJECT_SOURCE_DIR}/include/corank/*")
drywarp_nvcc(algorithms.o INPUTS algorithms.cu FLAGS ${flags} -c "-I${PROJECT_SOURCE_DIR}/include"
  DEPENDS cuda_work.h ${corank_headers})
drywarp_nvcc("${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/engine_bench_cuda" INPUTS cuda_side.cu algorithms.o debug_kernels.o
  FLAGS ${flags} -lineinfo $<TARGET_FILE:engine_bench_side>
  DEPENDS cuda_work.h ${corpus} real_kernels.cuh side.h workloads.h engine_bench_side)
drywarp_nvcc("${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/engine_bench_short" INPUTS short_programs.cu FLAGS ${flags})
drywarp_nvcc("${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/engine_bench_thrust" INPUTS thrust_sort.cu FLAGS ${flags})

add_executable(engine_bench_loops loop_side.cpp)
drywarp_configure(engine_bench_loops)
target_compile_options(engine_bench_loops PRIVATE -O3 -march=native -ffast-math)
target_link_libraries(engine_bench_loops PRIVATE engine_bench_side OpenMP::OpenMP_CXX)

add_executable(engine_bench_opencl opencl_side.cpp)
drywarp_configure(engine_bench_opencl)
target_compile_definitions(engine_bench_opencl PRIVATE
  CL_TARGET_OPENCL_VERSION=120 CORPUS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/corpus")
target_link_libraries(engine_bench_opencl PRIVATE engine_bench_side OpenCL::OpenCL)

add_executable(engine_bench compare.cpp contestant.cpp first_runs.cpp race.cpp whole_runs.cpp)
drywarp_configure(engine_bench)
drywarp_unite(engine_bench)
target_compile_definitions(engine_bench PRIVATE SHORT_PROGRAMS_FILE="${CMAKE_CURRENT_SOURCE_DIR}/short_programs.cu")
target_link_libraries(engine_bench PRIVATE engine_bench_side drywarp_support)
add_dependencies(engine_bench drywarp engine_bench_loops engine_bench_opencl)
drywarp_depend_on_nvcc_outputs(engine_bench)
