add_subdirectory(debug)
add_subdirectory(inspect)
add_subdirectory(smi)

add_executable(drywarp
  check_tool.cpp command_line.cpp completion.cpp doctor.cpp inspect_tool.cpp main.cpp manual.cpp profile_tool.cpp
  debug_tool.cpp report_files.cpp
  compile/build_inputs.cpp compile/compiler.cpp compile/program_cache.cpp compile/recipe.cpp
  launch/child_environment.cpp launch/launch.cpp launch/program.cpp
  stand_ins/ncu.cpp stand_ins/nsys.cpp stand_ins/nvprof.cpp stand_ins/sanitizer.cpp stand_ins/stand_in.cpp)
target_include_directories(drywarp PRIVATE .)
drywarp_configure(drywarp)
drywarp_unite(drywarp)
target_compile_definitions(drywarp PRIVATE DRYWARP_VERSION="${PROJECT_VERSION}")
target_link_libraries(drywarp PRIVATE drywarp_debugger drywarp_inspect drywarp_loader_rules drywarp_profile drywarp_runtime drywarp_check_report CLI11::CLI11)
# CLI11 takes far longer to optimise than to run.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

# The command finds its libraries in ../lib and corank in ../include, so the build folder is laid out like a prefix.
add_dependencies(drywarp drywarp_api drywarp_generator drywarp_io drywarp_loader drywarp_profiled drywarp_replacements)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include" "${PROJECT_BINARY_DIR}/include" SYMBOLIC)
add_dependencies(drywarp drywarp_smi)

foreach(name compute-sanitizer ncu nsys nvprof)
  configure_file(stand_ins/stand_in.sh "${PROJECT_BINARY_DIR}/libexec/drywarp/${name}" COPYONLY)
  if(DRYWARP_INSTALL)
    install(PROGRAMS stand_ins/stand_in.sh DESTINATION libexec/drywarp RENAME ${name})
  endif()
endforeach()

# drywarp_print(FILE WORDS...) keeps what `drywarp WORDS` prints as share/FILE.
function(drywarp_print file)
  set(file "${PROJECT_BINARY_DIR}/share/${file}")
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(TARGET drywarp POST_BUILD COMMAND drywarp ${ARGN} > "${file}" BYPRODUCTS "${file}" VERBATIM)
endfunction()

drywarp_print(man/man1/drywarp.1 manual)
drywarp_print(bash-completion/completions/drywarp completion bash)
drywarp_print(zsh/site-functions/_drywarp completion zsh)
drywarp_print(fish/vendor_completions.d/drywarp.fish completion fish)
