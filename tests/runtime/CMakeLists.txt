# The first two programs pass unchanged on an H100 or H200, which is where their expectations come from.

set(flags -std=c++17 -arch=sm_90 -Xcompiler=-Wall)
set(objects)
foreach(name check graphs memory streams)
  drywarp_nvcc(${name}.o INPUTS ${name}.cu FLAGS -c ${flags} DEPENDS check.cuh)
  list(APPEND objects ${name}.o)
endforeach()
# With no machine code, register counts have to come from the assembler.
foreach(name groups kernels language libraries)
  drywarp_nvcc(${name}.o INPUTS ${name}.cu FLAGS -c -std=c++17 -arch=compute_90 DEPENDS check.cuh)
  list(APPEND objects ${name}.o)
endforeach()
drywarp_nvcc(per_thread.o INPUTS per_thread.cu FLAGS -c ${flags} --default-stream per-thread)
drywarp_nvcc(calls INPUTS ${objects} per_thread.o FLAGS -arch=sm_90)
drywarp_nvcc(nested INPUTS check.o nested.cu nested_other.cu FLAGS ${flags} -rdc=true DEPENDS check.cuh)
drywarp_nvcc(scenarios INPUTS scenarios.cu FLAGS -gencode arch=compute_90a,code=compute_90a
  -gencode arch=compute_75,code=compute_75)
drywarp_nvcc(for_120 INPUTS target.cu FLAGS -arch=compute_120)
drywarp_nvcc(for_100a INPUTS target.cu FLAGS -gencode arch=compute_100a,code=compute_100a)
drywarp_nvcc(for_120_beside_90 INPUTS target.cu FLAGS -gencode arch=compute_120,code=compute_120
  -gencode arch=compute_90,code=sm_90)

drywarp_unit_test(runtime SOURCES runtime_test.cpp USES runtime)
drywarp_depend_on_nvcc_outputs(runtime_test)
add_dependencies(runtime_test drywarp)
target_compile_definitions(runtime_test PRIVATE
  DRYWARP="$<TARGET_FILE:drywarp>" SCENARIOS="${CMAKE_CURRENT_BINARY_DIR}/scenarios"
  TARGETS="${CMAKE_CURRENT_BINARY_DIR}" TARGET_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/target.cu"
  ANSWERS="${CMAKE_CURRENT_SOURCE_DIR}/answers")

# runtime_program_test(NAME PROGRAM OPTIONS...) runs all of a program's cases under `drywarp run OPTIONS`.
function(runtime_program_test name program)
  add_test(NAME runtime.${name} COMMAND drywarp run ${ARGN} "${CMAKE_CURRENT_BINARY_DIR}/${program}")
  set_tests_properties(runtime.${name} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
endfunction()

runtime_program_test(calls calls)
runtime_program_test(calls.shuffled calls --threads 1 --seed 1)
runtime_program_test(nested nested)
runtime_program_test(nested.shuffled nested --threads 1 --seed 1)

if(DRYWARP_TSAN_RUNTIME)
  get_property(tests DIRECTORY PROPERTY TESTS)
  set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT "LD_PRELOAD=${DRYWARP_TSAN_RUNTIME}")
  # The sanitizer's own memory grows by about as much as the first allows, and nvcc crashes under it.
  set_property(TEST runtime APPEND PROPERTY ENVIRONMENT "GTEST_FILTER=-*TakeNoMemory:*ASourceRuns*")
endif()
