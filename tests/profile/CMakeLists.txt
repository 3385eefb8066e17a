find_package(nlohmann_json REQUIRED)

set(flags -arch=sm_90 -lineinfo -O1 -Xcompiler=-Wall,-Wno-sign-compare,-fopenmp)
drywarp_nvcc(kernels INPUTS kernels.cu FLAGS ${flags})
drywarp_nvcc(scenes INPUTS scenes.cu FLAGS ${flags} DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/include/library.cuh")
drywarp_nvcc(branches INPUTS branches.cu FLAGS -arch=sm_90 -G -Xptxas=-dlcm=cg)
drywarp_nvcc(tuned_products INPUTS ../../bench/card/tuned/products.cu FLAGS -arch=sm_90 -std=c++20 -O1)

# lesson(PROGRAM SOURCE FLAGS...) builds one of examples/, in which `check` must find nothing.
function(lesson program source)
  set(examples "${PROJECT_SOURCE_DIR}/examples")
  file(RELATIVE_PATH input "${CMAKE_CURRENT_SOURCE_DIR}" "${examples}/${source}.cu")
  drywarp_nvcc(${program} INPUTS ${input} FLAGS ${ARGN} DEPENDS "${examples}/course.cuh" "${examples}/corank_example.cuh")
  if(NOT program STREQUAL merge)  # corank's tests check that one
    add_test(NAME course.${program} COMMAND drywarp check --gpus 2 "${CMAKE_CURRENT_BINARY_DIR}/${program}" 256)
    set_tests_properties(course.${program} PROPERTIES
      TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
  endif()
endfunction()

foreach(name alignment arithmetic banks divergence hello matrix_sum memory_kinds merge occupancy reduction several_gpus
    shuffles stencil streams transpose)
  lesson(${name} ${name} ${flags})
endforeach()
lesson(nested nested ${flags} -rdc=true)
lesson(divergence_debug divergence -arch=sm_90 -G)

drywarp_unit_test(profile USES profile
  SOURCES command_test.cpp course_test.cpp exercises_test.cpp rules_test.cpp scenes_test.cpp stand_in_test.cpp)
target_link_libraries(profile_test PRIVATE nlohmann_json::nlohmann_json)
drywarp_depend_on_nvcc_outputs(profile_test)
add_dependencies(profile_test drywarp)
target_compile_definitions(profile_test PRIVATE DRYWARP="$<TARGET_FILE:drywarp>" BROWSER="${DRYWARP_BROWSER}"
  PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}" SOURCES="${PROJECT_SOURCE_DIR}")
