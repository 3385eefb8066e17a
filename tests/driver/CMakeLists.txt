# The driver API, NVRTC, nvJitLink, cuFFT and cuRAND. The program `driver_calls` is linked against the replacements,
# which have NVIDIA's sonames, so the very same file runs on an H100 or H200. That is where its expectations come from.
set(libraries drywarp_libcuda drywarp_libcufft drywarp_libcurand drywarp_libnvJitLink drywarp_libnvrtc)
foreach(library IN LISTS libraries)
  if(NOT TARGET ${library})
    message(WARNING "Without ${library}, the tests of the driver API are left out.")
    return()
  endif()
endforeach()

drywarp_nvcc(kernels.ptx INPUTS kernels.cu FLAGS -ptx -arch=sm_90)
drywarp_nvcc(kernels.fatbin INPUTS kernels.ptx FLAGS -fatbin -arch=sm_90)
drywarp_nvcc(kernels.cubin INPUTS kernels.ptx FLAGS -cubin -arch=sm_90)
drywarp_nvcc(kernels.a INPUTS kernels.cu FLAGS -lib -rdc=true -arch=sm_90)
drywarp_nvcc(check.o INPUTS ../runtime/check.cu FLAGS -c -std=c++17 -arch=sm_90 DEPENDS ../runtime/check.cuh)
drywarp_nvcc(random_kernels.o INPUTS random_kernels.cu FLAGS -c -std=c++17 -arch=compute_90 DEPENDS ../runtime/check.cuh)

function(driver_program name)
  add_executable(${name} ${ARGN} "${CMAKE_CURRENT_BINARY_DIR}/check.o")
  drywarp_configure(${name})
  drywarp_unite(${name})
  target_compile_options(${name} PRIVATE -O0 -g1)
  target_link_libraries(${name} PRIVATE ${libraries} drywarp::cuda_headers "${DRYWARP_CUDART_STATIC}" ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" SKIP_BUILD_RPATH ON)
endfunction()

driver_program(driver_calls compilers.cpp contexts.cpp fft.cpp memory.cpp modules.cpp random.cpp
  "${CMAKE_CURRENT_BINARY_DIR}/random_kernels.o")
drywarp_depend_on_nvcc_outputs(driver_calls)
driver_program(driver_scenarios scenarios.cpp)
add_dependencies(driver_scenarios driver_calls_nvcc_outputs)

# driver_test(NAME PATTERN WORDS...) runs `drywarp WORDS`. Its output, and then its exit status, must match the pattern.
function(driver_test name pattern)
  add_test(NAME driver.${name} COMMAND sh -c "\"$@\" 2>&1; echo status $?" sh $<TARGET_FILE:drywarp> ${ARGN})
  set_tests_properties(driver.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${pattern}\n$" FAIL_REGULAR_EXPRESSION FAILED
    TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
endfunction()

driver_test(calls "status 0" run ./driver_calls)
driver_test(two_devices "^status 0" run --gpus 2 ./driver_scenarios two_devices)
driver_test(mistakes [[cuModuleGetFunction fails with CUDA_ERROR_NOT_FOUND.*_Z7mangledPi.*scenarios.cpp:12.*cuMemcpyHtoD fails with CUDA_ERROR_INVALID_VALUE.*leak of 8 bytes.*cuMemFree before its context ends.*status 1]]
  check ./driver_scenarios mistakes)
driver_test(cubin "out-of-bounds.* in poke<<<.*poke.cu:2.*status 1" check ./driver_scenarios make_cubin overrun_with_cubin)
driver_test(libraries "cufftExecR2C fails with a wrong result.*curandGenerateUniform.*race.*cufftExecC2C.*status 1"
  check ./driver_scenarios short_buffers race_of_transforms)
driver_test(profile "scale.*status 0" profile ./driver_scenarios launch_once)
driver_test(missing "cuGetExportTable is not supported.*kernels.cubin: it is a cubin.*cufftXtClearCallback is not supported.*CURAND_ORDERING_PSEUDO_DYNAMIC.*status 125"
  run ./driver_scenarios missing_parts)

# Two of the course's programs, in which `check` must find nothing.
function(library_lesson name library)
  set(examples "${PROJECT_SOURCE_DIR}/examples")
  drywarp_nvcc(${name} INPUTS ../../examples/${name}.cu FLAGS -arch=compute_90 -lineinfo -Xcompiler=-Wall,-Wno-sign-compare
    -Xlinker $<TARGET_FILE:${library}> DEPENDS "${examples}/course.cuh" "${examples}/corank_example.cuh")
  add_custom_target(${name}_lesson ALL DEPENDS ${name})
  add_test(NAME course.${name} COMMAND drywarp check ./${name} 256)
  set_tests_properties(course.${name} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
endfunction()

library_lesson(batched_fft drywarp_libcufft)
library_lesson(monte_carlo drywarp_libcurand)
