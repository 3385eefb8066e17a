# Tests of cuBLAS, cuBLASLt and cuSPARSE. All but those called Command pass unchanged with NVIDIA's libraries on a card:
# the program needs the libraries only by their sonames. See README.md.

find_package(Python3 3.9 QUIET)
if(Python3_FOUND AND TARGET drywarp_libcublas)
  add_test(NAME blas.covered
    COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/scripts/covered.py" --check "${PROJECT_BINARY_DIR}")
endif()

if(NOT TARGET drywarp_libcublas OR NOT TARGET drywarp_libcusparse)
  return()
endif()

set(libraries drywarp_libcublas drywarp_libcublasLt drywarp_libcusparse drywarp::cuda_headers
  "${DRYWARP_CUDART_STATIC}" Threads::Threads ${CMAKE_DL_LIBS} rt)

add_executable(blas_faults faults.cpp)
drywarp_configure(blas_faults)
target_compile_options(blas_faults PRIVATE -O0 -g1)
target_link_libraries(blas_faults PRIVATE ${libraries})
set_target_properties(blas_faults PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

drywarp_nvcc(static_library INPUTS static_library.cu FLAGS -arch=compute_90)

drywarp_unit_test(blas USES support SOURCES
  arrays.cpp blas_call.cpp blas_test.cpp command_test.cpp handle_test.cpp lt_test.cpp lu_test.cpp
  sparse_status_test.cpp sparse_test.cpp)
target_link_libraries(blas_test PRIVATE ${libraries})
add_dependencies(blas_test drywarp blas_faults)
target_compile_definitions(blas_test PRIVATE DRYWARP="$<TARGET_FILE:drywarp>" FAULTS="$<TARGET_FILE:blas_faults>"
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
# The others need a GPU, so Command runs them under drywarp.
set_property(TEST blas APPEND PROPERTY ENVIRONMENT "GTEST_FILTER=Command.*")

# The course's lessons on these libraries, in which `check` must find nothing.
set(examples "${PROJECT_SOURCE_DIR}/examples")
foreach(lesson blas sparse)
  drywarp_nvcc(${lesson} INPUTS ../../examples/${lesson}.cu FLAGS -arch=compute_90 -lineinfo -Xcompiler=-Wall,-Wno-sign-compare
    $<TARGET_FILE:drywarp_libcublas> $<TARGET_FILE:drywarp_libcusparse>
    DEPENDS "${examples}/course.cuh" "${examples}/corank_example.cuh" drywarp_libcublas drywarp_libcusparse)
  add_test(NAME course.${lesson} COMMAND drywarp check "${CMAKE_CURRENT_BINARY_DIR}/${lesson}" 256)
  set_tests_properties(course.${lesson} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
endforeach()
drywarp_depend_on_nvcc_outputs(blas_faults)
