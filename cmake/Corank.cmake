# The header-only library corank::corank, and its command, examples, tests and benchmarks, which need nothing but nvcc.

add_library(corank INTERFACE)
add_library(corank::corank ALIAS corank)
target_include_directories(corank INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:include>")

# For <corank/mpi.cuh>. Only a project that links it needs MPI, and calls find_package(MPI) before adding this one.
add_library(corank_mpi INTERFACE)
add_library(corank::mpi ALIAS corank_mpi)
set_target_properties(corank_mpi PROPERTIES EXPORT_NAME mpi)
target_link_libraries(corank_mpi INTERFACE corank MPI::MPI_CXX)

if(NOT CORANK_COMMAND AND NOT DRYWARP_TESTS AND NOT DRYWARP_BENCHMARKS)
  return()
endif()

if(DRYWARP_NVCC AND NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER "${DRYWARP_NVCC}")
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # The virtual GPU runs PTX, and leaving out machine code halves the time to compile.
  set(CMAKE_CUDA_ARCHITECTURES 90-virtual)
endif()
enable_language(CUDA)

# corank_program(NAME sources...) makes a CUDA program that uses the library.
function(corank_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE corank::corank)
  # Linters read the compilation database, and cannot parse nvcc's command lines.
  set_target_properties(${name} PROPERTIES CUDA_STANDARD 17 CUDA_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(${name} PRIVATE -Xcompiler=-Wall,-Wextra,-Wshadow
    "$<$<BOOL:${DRYWARP_WARNINGS_AS_ERRORS}>:--Werror=all-warnings>")
endfunction()

if(CORANK_COMMAND)
  add_subdirectory(src/corank_cli)
endif()
if(DRYWARP_TESTS)
  set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "MPI's C++ bindings are not used")
  find_package(MPI QUIET COMPONENTS CXX)
  if(nanobind_ROOT)
    add_subdirectory(python/corank)
  endif()
  add_subdirectory(tests/corank)
  add_subdirectory(tests/streamed)
endif()
if(DRYWARP_BENCHMARKS)
  add_subdirectory(bench/corank)
  add_subdirectory(bench/streamed)
endif()
