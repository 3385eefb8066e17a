add_library(drywarp_probes STATIC operands.cpp probe.cpp)
drywarp_configure(drywarp_probes)
drywarp_unite(drywarp_probes)
target_include_directories(drywarp_probes PUBLIC .)
target_compile_definitions(drywarp_probes PUBLIC DRYWARP_PROBES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

drywarp_unit_test(isa USES probes rig SOURCES instructions_test.cpp later_targets_test.cpp replay_test.cpp
  tile_product_test.cpp)

# The program must succeed, and print what the file `expected` holds.
function(expect_output test program expected)
  cmake_parse_arguments(PARSE_ARGV 3 run "" "" "ARGUMENTS;ENVIRONMENT")
  add_test(NAME isa.${test} COMMAND "${CMAKE_COMMAND}"
    "-DDRYWARP=$<TARGET_FILE:drywarp>" "-DPROGRAM=${CMAKE_CURRENT_BINARY_DIR}/${program}"
    "-DARGUMENTS=${run_ARGUMENTS}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/${test}.out"
    "-DEXPECTED=${expected}" -P "${CMAKE_CURRENT_SOURCE_DIR}/ExpectOutput.cmake")
  set_tests_properties(isa.${test} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache;${run_ENVIRONMENT}")
endfunction()

# These programs must print what they printed on a card.
set(answers "${CMAKE_CURRENT_SOURCE_DIR}/answers")
set(limits_flags -std=c++20 -arch=compute_90)
set(limits_options ENVIRONMENT DRYWARP_GPUS=2)
set(syntax_options ARGUMENTS "${CMAKE_CURRENT_SOURCE_DIR}/syntax.txt")
foreach(program array_calls limits syntax textures texture_forms)
  drywarp_nvcc(${program} INPUTS ${program}.cu DEPENDS images.cuh
    FLAGS ${${program}_flags} -Wno-deprecated-declarations -Xcompiler=-ffp-contract=off)
  expect_output(${program} ${program} "${answers}/${program}.txt" ${${program}_options})
endforeach()

foreach(program digests derive_tables)
  drywarp_nvcc(${program} INPUTS special_functions/${program}.cu DEPENDS special_functions/forms.cuh
    FLAGS -std=c++20 -O2 -arch=compute_90)
endforeach()
expect_output(special_function_tables derive_tables "${PROJECT_SOURCE_DIR}/src/isa/arithmetic/special_function_tables.h")
set(interpreter_settings DRYWARP_ENGINE=interpreter)
set(baseline_settings DRYWARP_ENGINE=jit DRYWARP_JIT_BASELINE=1)
set(jit_settings DRYWARP_ENGINE=jit)
set(avx2_settings DRYWARP_ENGINE=jit DRYWARP_JIT_PROCESSOR=x86-64-v3)
foreach(tier interpreter baseline jit avx2)
  expect_output(special_functions.${tier} digests "${answers}/special_functions.txt"
    ARGUMENTS 32749 ENVIRONMENT ${${tier}_settings})
endforeach()

set(fast_library_flags --use_fast_math)
foreach(program library fast_library)
  drywarp_nvcc(${program} INPUTS special_functions/library.cu DEPENDS special_functions/forms.cuh
    FLAGS -std=c++20 -arch=compute_90 ${${program}_flags})
  expect_output(${program} ${program} "${answers}/${program}.txt")
endforeach()

drywarp_nvcc(narrow_floats INPUTS narrow_floats.cu FLAGS -O2 -gencode=arch=compute_100a,code=compute_100a)
expect_output(narrow_floats narrow_floats /dev/null ENVIRONMENT DRYWARP_DEVICE=b200)
drywarp_depend_on_nvcc_outputs(isa_test)

# It is linked against the replacement, which has the driver's soname, so the same file runs on a card.
add_executable(tensor_maps tensor_maps.cpp tensor_map_cases.cpp)
drywarp_configure(tensor_maps)
target_link_libraries(tensor_maps PRIVATE drywarp_libcuda drywarp::cuda_headers)
set_target_properties(tensor_maps PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" SKIP_BUILD_RPATH ON)
foreach(engine interpreter jit)
  add_test(NAME isa.tensor_maps_${engine} COMMAND bash -o pipefail -c "\"$0\" run --engine ${engine} ./tensor_maps | diff \"$1\" -"
    $<TARGET_FILE:drywarp> "${CMAKE_CURRENT_SOURCE_DIR}/answers/tensor_maps.txt")
  set_tests_properties(isa.tensor_maps_${engine} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
endforeach()

# For a machine with a card.
add_executable(record_probes EXCLUDE_FROM_ALL record.cpp)
drywarp_configure(record_probes)
target_link_libraries(record_probes PRIVATE
  drywarp_probes drywarp::cuda_headers "${DRYWARP_CUDART_STATIC}" Threads::Threads ${CMAKE_DL_LIBS} rt)
