# The program is linked against the replacement of libcuda, which has NVIDIA's soname, so the same file runs on a card.
drywarp_nvcc(kernels.o INPUTS kernels.cu FLAGS -c -std=c++17 -arch=sm_90 DEPENDS kernels.cuh)
add_executable(questions captures.cpp entry_points.cpp graphs.cpp launches.cpp main.cpp memory.cpp objects.cpp sweep.cpp
  "${CMAKE_CURRENT_BINARY_DIR}/kernels.o")
drywarp_configure(questions)
drywarp_unite(questions)
target_compile_options(questions PRIVATE -O0)
target_link_libraries(questions PRIVATE drywarp_libcuda drywarp::cuda_headers "${DRYWARP_CUDART_STATIC}" ${CMAKE_DL_LIBS})
set_target_properties(questions PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" SKIP_BUILD_RPATH ON)

add_test(NAME answers COMMAND drywarp run ./questions
  --compare "${CMAKE_CURRENT_SOURCE_DIR}/h100.txt" "${CMAKE_CURRENT_SOURCE_DIR}/departures.txt")
set_tests_properties(answers PROPERTIES TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
