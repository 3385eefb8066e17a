add_subdirectory(programs)

drywarp_unit_test(cli SOURCES cli_test.cpp terminal_test.cpp USES support)
add_dependencies(cli_test drywarp cli_programs)
target_compile_definitions(cli_test PRIVATE
  DRYWARP="$<TARGET_FILE:drywarp>" PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/programs" NVCC="${DRYWARP_NVCC}"
  DEVICES="${PROJECT_SOURCE_DIR}/devices")
