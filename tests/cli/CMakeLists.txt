find_package(nlohmann_json REQUIRED)
add_subdirectory(programs)

drywarp_unit_test(cli SOURCES cli_test.cpp compilers_test.cpp inspect_test.cpp log_test.cpp stored_test.cpp terminal_test.cpp
  USES support)
add_dependencies(cli_test drywarp cli_programs)
target_compile_definitions(cli_test PRIVATE
  DRYWARP="$<TARGET_FILE:drywarp>" PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/programs" NVCC="${DRYWARP_NVCC}"
  DEVICES="${PROJECT_SOURCE_DIR}/devices")
target_link_libraries(cli_test PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(cli_test PRIVATE TESTS="${CMAKE_CURRENT_SOURCE_DIR}" BROWSER="${DRYWARP_BROWSER}"
  CLANG="${DRYWARP_CLANG}" NVCC12="${DRYWARP_NVCC12}" NVDISASM="${DRYWARP_NVDISASM}")
