drywarp_unit_test(jit USES probes rig
  SOURCES analysis_test.cpp engines_agree_test.cpp grid_kernel.cpp liberties_test.cpp random_kernel.cpp record_kernel.cpp)

drywarp_nvcc(run_ptx INPUTS run_ptx.cu FLAGS -std=c++17)
drywarp_depend_on_nvcc_outputs(jit_test)
add_dependencies(jit_test drywarp)
target_compile_definitions(jit_test PRIVATE
  DRYWARP="$<TARGET_FILE:drywarp>" RUN_PTX="${CMAKE_CURRENT_BINARY_DIR}/run_ptx")
