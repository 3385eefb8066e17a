drywarp_nvcc(subject INPUTS existing/subject.cu FLAGS -arch=compute_90 -g -lineinfo)
drywarp_nvcc(sanitized INPUTS existing/subject.cu FLAGS -arch=compute_90 -g -Xcompiler=-fsanitize=address)
add_custom_target(users_programs ALL)
drywarp_depend_on_nvcc_outputs(users_programs)

add_test(NAME users COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/users_test.sh" "${PROJECT_BINARY_DIR}" "${DRYWARP_NVCC}")
set_tests_properties(users PROPERTIES TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
