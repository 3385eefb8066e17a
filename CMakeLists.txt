cmake_minimum_required(VERSION 3.22)
project(drywarp VERSION 0.1.0 LANGUAGES C CXX)

option(DRYWARP_VIRTUAL_GPU "Build the virtual GPU; without it only corank is built, and LLVM is not needed" ON)
option(DRYWARP_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(DRYWARP_BENCHMARKS "Build the benchmarks" OFF)
option(DRYWARP_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

if(DRYWARP_TESTS)
  enable_testing()
endif()

if(DRYWARP_VIRTUAL_GPU)
  include(Dependencies)
  include(Layers)
  add_subdirectory(src)
  if(DRYWARP_TESTS)
    add_subdirectory(tests)
  endif()
  if(DRYWARP_BENCHMARKS)
    add_subdirectory(bench/engine)
  endif()
endif()

include(Corank)
