# Numbers whose type is known only at run time, and BLAS and LAPACK on them.
drywarp_layer(numeric USES replacement SOURCES lapack.cpp numbers.cpp openblas.cpp operands.cpp LIBRARIES ${CMAKE_DL_LIBS})
drywarp_unite(drywarp_numeric)
# For the small floating-point formats, of which it needs only the header.
target_include_directories(drywarp_numeric PRIVATE "$<TARGET_PROPERTY:drywarp_isa,INTERFACE_INCLUDE_DIRECTORIES>")
# OpenBLAS is loaded by the first call that computes, so it is not linked.
find_library(DRYWARP_OPENBLAS NAMES libopenblas.so.0 DOC "Where to look for OpenBLAS first when a program needs it")
target_compile_definitions(drywarp_numeric PRIVATE DRYWARP_OPENBLAS="${DRYWARP_OPENBLAS}"
  DRYWARP_OPENBLAS_PREFIX="${DRYWARP_OPENBLAS_PREFIX}")
