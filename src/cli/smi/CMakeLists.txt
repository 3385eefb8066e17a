# The nvidia-smi that programs below the command find on PATH.
add_executable(drywarp_smi fields.cpp main.cpp)
drywarp_configure(drywarp_smi)
drywarp_unite(drywarp_smi)
target_link_libraries(drywarp_smi PRIVATE drywarp_support)
target_compile_options(drywarp_smi PRIVATE -O0)
set_target_properties(drywarp_smi PROPERTIES
  OUTPUT_NAME nvidia-smi RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/drywarp")
