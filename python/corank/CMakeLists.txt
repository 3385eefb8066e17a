# The module corank._native. pip builds it by itself, and the project's tests as a part of theirs.

cmake_minimum_required(VERSION 3.22)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Machine code for Ampere, Ada and Hopper, and PTX for every other card and for drywarp.
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90)
endif()
project(corank_python LANGUAGES CXX CUDA)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_CUDA_FLAGS_RELEASE -O1)
nanobind_add_module(_native STABLE_ABI NOSTRIP NB_SUPPRESS_WARNINGS native/module.cpp native/number_type.cpp)
add_library(corank_python_kernels OBJECT native/algorithms.cu native/rows.cu)
target_link_libraries(_native PRIVATE corank_python_kernels)
target_include_directories(corank_python_kernels PRIVATE ../../include)
target_compile_options(corank_python_kernels PRIVATE --threads=0 -Xcompiler=-Wall,-Wextra,-Wshadow)
set_target_properties(corank_python_kernels PROPERTIES
  CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)
set_target_properties(_native PROPERTIES CXX_STANDARD 20)

if(SKBUILD)
  install(TARGETS _native LIBRARY DESTINATION corank)
else()
  # The package as it would be installed, in this build folder.
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/corank")
  foreach(file __init__.py _calls.py)
    configure_file(src/corank/${file} corank/${file} COPYONLY)
  endforeach()
endif()
