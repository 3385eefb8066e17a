add_executable(drywarp
  check_tool.cpp command_line.cpp compiler.cpp compiler_hints.cpp inspect_tool.cpp launch.cpp main.cpp profile_tool.cpp
  program.cpp program_cache.cpp recipe.cpp)
drywarp_configure(drywarp)
drywarp_unite(drywarp)
target_compile_definitions(drywarp PRIVATE DRYWARP_VERSION="${PROJECT_VERSION}")
target_link_libraries(drywarp PRIVATE drywarp_inspect drywarp_loader_rules drywarp_profile drywarp_runtime drywarp_check_report CLI11::CLI11)
target_link_options(drywarp PRIVATE LINKER:--as-needed)
# CLI11 takes far longer to optimise than to run.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

# The command finds its libraries in ../lib and corank in ../include, so the build folder is laid out like a prefix.
add_dependencies(drywarp drywarp_api drywarp_generator drywarp_io drywarp_loader drywarp_replacements)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/include" SYMBOLIC)
