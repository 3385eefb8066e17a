# cuBLAS and cuBLASLt.
if(NOT EXISTS "${DRYWARP_CUDA_INCLUDE_DIR}/cublas_api.h")
  message(WARNING "The CUDA toolkit has no cublas_api.h, so programs that use cuBLAS will not run.")
  return()
endif()

add_library(drywarp_blas STATIC product.cpp routine.cpp status.cpp)
drywarp_configure(drywarp_blas)
drywarp_unite(drywarp_blas)
target_link_libraries(drywarp_blas PUBLIC drywarp_numeric)

drywarp_replacement(cublas VERSIONS 13 12 PATTERN cublas HEADERS cublas_v2.h cublas.h cublasXt.h LIBRARIES drywarp_blas
  SOURCES extensions.cpp factorizations.cpp gemm.cpp handle.cpp level1.cpp level2.cpp level3.cpp rotations.cpp
    transfers.cpp xt.cpp)
drywarp_replacement(cublasLt VERSIONS 13 12 PATTERN cublasLt HEADERS cublasLt.h LIBRARIES drywarp_blas
  SOURCES lt/algorithms.cpp lt/descriptors.cpp lt/matmul.cpp lt/microscaling.cpp lt/problem.cpp lt/transform.cpp)
# For the small floating-point formats, of which it needs only the header.
target_include_directories(drywarp_cublasLt PRIVATE "$<TARGET_PROPERTY:drywarp_isa,INTERFACE_INCLUDE_DIRECTORIES>")
# As with NVIDIA's, `dlsym` finds cuBLASLt's functions through cuBLAS.
foreach(suffix "" _12)
  target_link_options(drywarp_libcublas${suffix} PRIVATE
    "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:drywarp_libcublasLt${suffix}>,--pop-state")
  add_dependencies(drywarp_libcublas${suffix} drywarp_libcublasLt${suffix})
endforeach()
# They only check arguments and pass them on, and there are hundreds.
target_compile_options(drywarp_cublas PRIVATE -O1)
