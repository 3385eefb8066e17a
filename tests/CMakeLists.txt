find_package(GTest REQUIRED)

# drywarp_unit_test(NAME SOURCES files... USES folders...) makes the GoogleTest program NAME_test.
function(drywarp_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;USES")
  list(TRANSFORM test_USES PREPEND drywarp_)
  add_executable(${name}_test ${test_SOURCES})
  drywarp_configure(${name}_test)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${test_USES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
endfunction()

add_subdirectory(support)
add_subdirectory(fatbin)
add_subdirectory(ptx)
add_subdirectory(machine)
add_subdirectory(isa)
add_subdirectory(jit)
add_subdirectory(cli)
add_subdirectory(runtime)
