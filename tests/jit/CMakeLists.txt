drywarp_unit_test(jit USES probes rig
  SOURCES analysis_test.cpp engines_agree_test.cpp random_kernel.cpp record_kernel.cpp)
