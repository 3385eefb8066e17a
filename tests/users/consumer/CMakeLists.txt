# A project that uses corank, installed or from the git URL in CORANK_URL, and tests itself with an installed drywarp.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CUDA)
enable_testing()

if(CORANK_URL)
  include(FetchContent)
  FetchContent_Declare(corank GIT_REPOSITORY "${CORANK_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(corank)
else()
  find_package(corank 0.1 REQUIRED)
endif()
find_package(drywarp 0.1 REQUIRED)

add_executable(merge_two merge_two.cu)
target_link_libraries(merge_two PRIVATE corank::corank)
set_target_properties(merge_two PROPERTIES CUDA_ARCHITECTURES 90-virtual)
add_test(NAME merge_two COMMAND drywarp::drywarp check $<TARGET_FILE:merge_two>)
set_tests_properties(merge_two PROPERTIES PASS_REGULAR_EXPRESSION "^1 2 3 4 5 \ndrywarp: checked 1 launch: no findings\n$")
