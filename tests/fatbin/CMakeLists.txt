drywarp_nvcc(zstd.fatbin INPUTS kernels.cu FLAGS -fatbin -arch=sm_90)
drywarp_nvcc(lz4.fatbin INPUTS kernels.cu FLAGS -fatbin -arch=compute_90 --compress-mode=speed)
drywarp_nvcc(plain.fatbin INPUTS kernels.cu FLAGS -fatbin -arch=compute_90 --compress-mode=none)
drywarp_nvcc(older.fatbin INPUTS kernels.cu FLAGS -fatbin -arch=sm_75)
drywarp_nvcc(relocatable.fatbin INPUTS kernels.cu FLAGS -fatbin -arch=compute_75 -rdc=true)

drywarp_unit_test(fatbin SOURCES fatbin_test.cpp limits_test.cpp USES fatbin)
drywarp_depend_on_nvcc_outputs(fatbin_test)
target_compile_definitions(fatbin_test PRIVATE
  FIXTURES="${CMAKE_CURRENT_BINARY_DIR}" CUDART_STATIC="${DRYWARP_CUDART_STATIC}")
