drywarp_nvcc(subject.o INPUTS existing/subject.cu FLAGS -c -arch=compute_75 -g -lineinfo -Xcompiler=-fPIC)
drywarp_nvcc(subject INPUTS subject.o)
drywarp_nvcc(libstripped.so INPUTS subject.o FLAGS -shared -Xlinker=-s)
drywarp_nvcc(sanitized INPUTS existing/subject.cu FLAGS -arch=compute_90 -g -Xcompiler=-fsanitize=address)
drywarp_nvcc(leaky INPUTS subject.o FLAGS -Xcompiler=-fsanitize=leak)
add_custom_target(users_programs ALL)
drywarp_depend_on_nvcc_outputs(users_programs)

foreach(name users loading reports)
  add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh" "${PROJECT_BINARY_DIR}" "${DRYWARP_NVCC}")
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
endforeach()
