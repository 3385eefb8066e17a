file(GLOB case_files CONFIGURE_DEPENDS cases/*.cuh)
set(flags -std=c++17 -arch=compute_90 -g -diag-suppress=549)  # one case reads a variable that has no value
drywarp_nvcc(cases INPUTS cases/cases.cu FLAGS ${flags} -lineinfo DEPENDS ${case_files})
drywarp_nvcc(cases_debug INPUTS cases/cases.cu FLAGS ${flags} -G DEPENDS ${case_files})
drywarp_nvcc(cases_hopper INPUTS cases/cases.cu DEPENDS ${case_files}
  FLAGS -std=c++17 -gencode arch=compute_90a,code=compute_90a -g -lineinfo -DHOPPER)
if(DRYWARP_NVCC12)
  drywarp_nvcc(cases_cuda12 COMPILER "${DRYWARP_NVCC12}" INPUTS cases/cases.cu FLAGS ${flags} -lineinfo DEPENDS ${case_files})
endif()
if(DRYWARP_CLANG)
  drywarp_nvcc(cases_clang COMPILER "${DRYWARP_CLANG}" INPUTS cases/cases.cu DEPENDS ${case_files}
    FLAGS -std=c++17 -g -w -Xarch_device -O3 -D_CG_CLUSTER_INTRINSICS_AVAILABLE ${DRYWARP_CLANG_FLAGS})
endif()
drywarp_nvcc(nested INPUTS cases/nested.cu FLAGS -arch=sm_90 -rdc=true)
drywarp_nvcc(libraries INPUTS cases/libraries.cu FLAGS -std=c++17 -arch=compute_90 -lineinfo)

find_package(nlohmann_json REQUIRED)
drywarp_unit_test(check SOURCES cases_test.cpp clock_test.cpp reports_test.cpp USES check)
target_link_libraries(check_test PRIVATE nlohmann_json::nlohmann_json)
drywarp_depend_on_nvcc_outputs(check_test)
add_dependencies(check_test drywarp)
target_compile_definitions(check_test PRIVATE
  DRYWARP="$<TARGET_FILE:drywarp>" PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}" CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
