# corank's tests and examples run on the virtual GPU where it is built, and otherwise on a card. There they must
# also give `drywarp check` nothing to find.

option(CORANK_HUGE_TESTS "On a card, also run the tests of more than 2^31 items, which need 40 GB" OFF)

# nvcc's -O sets only the host's level, where more would cost more time to compile than it saves.
set(CMAKE_CUDA_FLAGS_RELEASE -O1)

function(corank_virtual_test test)
  add_test(NAME ${test} COMMAND drywarp ${ARGN})
  set_tests_properties(${test} PROPERTIES
    TIMEOUT 600 LABELS corank ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
endfunction()

# corank_test(NAME SOURCE [ARGUMENTS...]) makes the program corank_NAME; the arguments are for runs on a card.
function(corank_test name source)
  corank_program(corank_${name} ${source})
  set_target_properties(corank_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  if(NOT DRYWARP_VIRTUAL_GPU)
    add_test(NAME corank.${name} COMMAND corank_${name} ${ARGN})
    set_tests_properties(corank.${name} PROPERTIES TIMEOUT 600 LABELS corank RESOURCE_LOCK card)
  elseif(TARGET drywarp)
    set(program $<TARGET_FILE:corank_${name}>)
    if(source MATCHES "_test[.]cu$")
      corank_virtual_test(corank.${name} run ${program})
      corank_virtual_test(corank.${name}.check check ${program} --valid-only)
    else()
      corank_virtual_test(corank.${name} check ${program})
    endif()
  endif()
endfunction()

if(CORANK_HUGE_TESTS)
  set(huge --huge)
endif()
foreach(family merge sort number select set reduce)
  corank_test(${family} ${family}_test.cu ${huge})
endforeach()

# This one also takes the number sort through the paths of a card with little shared memory and no asynchronous copies.
corank_test(lane_order lane_order_test.cu)
set_target_properties(corank_lane_order PROPERTIES CUDA_ARCHITECTURES 75-virtual)
if(TARGET drywarp)
  corank_virtual_test(corank.lane_order.t4 run --device t4 $<TARGET_FILE:corank_lane_order>)
endif()

add_test(NAME corank.mixed_types COMMAND "${CMAKE_CUDA_COMPILER}" -std=c++17 -DCORANK_EXPECT_ERRORS --ptx
  "-I${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}/mixed_types.cu")
string(REPEAT "differ in type.*" 4 complaints)
set_tests_properties(corank.mixed_types PROPERTIES LABELS corank PASS_REGULAR_EXPRESSION "${complaints}4 errors")

# Few of the tests' kernels run long enough to be compiled, and optimizing them all takes minutes.
if(TARGET drywarp)
  corank_virtual_test(corank.merge.jit run --engine jit $<TARGET_FILE:corank_merge>)
  foreach(family merge sort set reduce)
    corank_virtual_test(corank.${family}.baseline run --engine jit $<TARGET_FILE:corank_${family}>)
    set_property(TEST corank.${family}.baseline APPEND PROPERTY ENVIRONMENT DRYWARP_JIT_BASELINE=1)
    set_property(TEST corank.${family}.baseline PROPERTY SKIP_REGULAR_EXPRESSION "needs a processor with AVX2")
  endforeach()
endif()

if(TARGET _native)
  set(script "${Python_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/python_test.py")
  if(NOT DRYWARP_VIRTUAL_GPU)
    add_test(NAME corank.python COMMAND ${script})
    add_test(NAME corank.python.libraries COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/libraries_test.py")
    set(python_tests corank.python corank.python.libraries)
    set_tests_properties(${python_tests} PROPERTIES TIMEOUT 600 LABELS corank RESOURCE_LOCK card)
  elseif(TARGET drywarp)
    corank_virtual_test(corank.python.check check ${script})
    set(python_tests corank.python.check)
  endif()
  set_property(TEST ${python_tests} APPEND PROPERTY
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python/corank:${DRYWARP_NUMPY_DIR}")
else()
  message(WARNING "nanobind_ROOT is not set, so corank's Python package is not tested")
endif()

corank_test(thrust thrust_test.cu)
target_compile_options(corank_thrust PRIVATE --extended-lambda)

# Built for nvcc's default target, so that the paths for cards without asynchronous copies run too.
foreach(example merge corank_join corank_bfs)
  string(REPLACE corank_ "" name ${example}_example)
  corank_test(${name} "${PROJECT_SOURCE_DIR}/examples/${example}.cu")
  set_target_properties(corank_${name} PROPERTIES CUDA_ARCHITECTURES 75-virtual)
endforeach()

# Each of these pages of the manual shows one whole program.
function(corank_manual_test name page)
  set(page "${PROJECT_SOURCE_DIR}/docs/${page}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${page}")
  file(READ "${page}" text)
  if(NOT text MATCHES "```cuda\n([^`]*)```")
    message(FATAL_ERROR "${page} has no program to test")
  endif()
  file(CONFIGURE OUTPUT ${name}.cu CONTENT "@CMAKE_MATCH_1@" @ONLY)
  corank_test(${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}.cu")
endfunction()

corank_manual_test(manual corank.md)
corank_manual_test(blocks_manual corank-blocks.md)
