# The tests of streamed calls, of those over MPI, and of the command: on four virtual devices, or else on the cards.

# The host's part is slow to optimise, and has little to do.
set(CMAKE_CUDA_FLAGS_RELEASE -O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

add_library(corank_streamed_steps OBJECT steps.cu)
set_target_properties(corank_streamed_steps PROPERTIES CUDA_STANDARD 17 CUDA_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(corank_streamed_steps PRIVATE corank::corank)

# streamed_test(NAME [BEFORE words...] [DRYWARP words...] COMMAND words...), without drywarp where it is not built.
function(streamed_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "BEFORE;DRYWARP;COMMAND")
  if(TARGET drywarp)
    list(PREPEND test_COMMAND $<TARGET_FILE:drywarp> ${test_DRYWARP})
  elseif(NOT test_DRYWARP MATCHES "^run")
    return()
  endif()
  add_test(NAME corank.${name} COMMAND ${test_BEFORE} ${test_COMMAND})
  set_tests_properties(corank.${name} PROPERTIES
    TIMEOUT 600 LABELS corank ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache;${environment}")
  if(NOT TARGET drywarp)
    set_tests_properties(corank.${name} PROPERTIES RESOURCE_LOCK card)
  endif()
endfunction()

corank_program(corank_streamed streamed_test.cu)
target_link_libraries(corank_streamed PRIVATE corank_streamed_steps)
target_link_options(corank_streamed PRIVATE LINKER:--wrap=cudaMalloc,--wrap=cudaFree)
set(program $<TARGET_FILE:corank_streamed>)
streamed_test(streamed DRYWARP run --gpus 4 COMMAND ${program})
streamed_test(streamed.check DRYWARP check --gpus 4 COMMAND ${program} --valid-only)
streamed_test(streamed.no_peers DRYWARP check --gpus 4 --device "${CMAKE_CURRENT_SOURCE_DIR}/unconnected.json"
  COMMAND ${program} data_that_fits_crosses_the_bus_once)
streamed_test(streamed.device_only DRYWARP run COMMAND ${program} --device-only-comparator)
set_tests_properties(corank.streamed.device_only PROPERTIES PASS_REGULAR_EXPRESSION "must be __host__ __device__")

find_package(Python3 3.10 QUIET)
if(CORANK_COMMAND AND Python3_FOUND)
  foreach(shim plain_disk small_host)
    add_library(corank_${shim} MODULE ${shim}.c)
    set_target_properties(corank_${shim} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")
  endforeach()
  set(environment
    "CORANK_PLAIN_DISK=$<TARGET_FILE:corank_plain_disk>" "CORANK_SMALL_HOST=$<TARGET_FILE:corank_small_host>")
  streamed_test(command BEFORE "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/command_test.py"
    DRYWARP run --gpus 4 COMMAND $<TARGET_FILE:corank_command>)
endif()

if(NOT MPI_CXX_FOUND OR NOT MPIEXEC_EXECUTABLE)
  message(WARNING "Found no MPI, so <corank/mpi.cuh> is not tested")
  return()
endif()
corank_program(corank_mpi_test mpi_test.cu)
target_link_libraries(corank_mpi_test PRIVATE corank_streamed_steps corank::mpi)
set(program $<TARGET_FILE:corank_mpi_test>)
# Open MPI stays on this machine's loopback, looks for no other hardware, and shares cores without spinning on them.
set(environment OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo
  OMPI_MCA_plm=isolated HWLOC_COMPONENTS=-gl,-opencl OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
if(TARGET drywarp)
  # A CUDA-aware Open MPI would look for a card of its own.
  list(APPEND environment OMPI_MCA_accelerator=null)
endif()
streamed_test(mpi BEFORE "${MPIEXEC_EXECUTABLE}" -np 4 DRYWARP run COMMAND ${program})
streamed_test(mpi.check BEFORE "${MPIEXEC_EXECUTABLE}" -np 3 DRYWARP check
  COMMAND ${program} mpi_gets_device_memory_only_if_it_can_take_it)
if(CORANK_HUGE_TESTS)
  target_compile_definitions(corank_mpi_test PRIVATE CORANK_HUGE_TESTS)
  streamed_test(mpi.huge BEFORE "${MPIEXEC_EXECUTABLE}" -np 2 DRYWARP run COMMAND ${program} shares_beyond_31_bits)
endif()
