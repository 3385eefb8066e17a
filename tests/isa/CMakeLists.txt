add_library(drywarp_probes STATIC operands.cpp probe.cpp)
drywarp_configure(drywarp_probes)
drywarp_unite(drywarp_probes)
target_include_directories(drywarp_probes PUBLIC .)
target_compile_definitions(drywarp_probes PUBLIC DRYWARP_PROBES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

drywarp_unit_test(isa USES probes rig SOURCES instructions_test.cpp replay_test.cpp)

# These programs must print what they printed on a card.
set(limits_flags -std=c++20 -arch=compute_90)
set(syntax_arguments "${CMAKE_CURRENT_SOURCE_DIR}/syntax.txt")
foreach(program array_calls limits syntax textures)
  drywarp_nvcc(${program} INPUTS ${program}.cu FLAGS ${${program}_flags} -Wno-deprecated-declarations -Xcompiler=-ffp-contract=off)
  add_test(NAME isa.${program} COMMAND "${CMAKE_COMMAND}"
    "-DDRYWARP=$<TARGET_FILE:drywarp>" "-DPROGRAM=${CMAKE_CURRENT_BINARY_DIR}/${program}"
    "-DARGUMENTS=${${program}_arguments}"
    "-DEXPECTED=${CMAKE_CURRENT_SOURCE_DIR}/answers/${program}.txt" -P "${CMAKE_CURRENT_SOURCE_DIR}/ExpectOutput.cmake")
  set_tests_properties(isa.${program} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
endforeach()
set_property(TEST isa.limits APPEND PROPERTY ENVIRONMENT DRYWARP_GPUS=2)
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
