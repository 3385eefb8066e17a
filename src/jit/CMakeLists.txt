set(analyses compiler.cpp plan/access_groups.cpp plan/divergence.cpp cache/executable_memory.cpp plan/likely_spaces.cpp
  cache/loaded_object.cpp native_routine.cpp plan/plan.cpp plan/raw_nans.cpp plan/scalar_loops.cpp
  plan/unmasked_clones.cpp)
set(baseline access.cpp arithmetic.cpp assembler.cpp collective.cpp generator.cpp operands.cpp step_emitter.cpp)
list(TRANSFORM baseline PREPEND baseline/)

drywarp_layer(jit USES machine SOURCES ${analyses} ${baseline} LIBRARIES ${CMAKE_DL_LIBS})
drywarp_unite(drywarp_jit GROUPS analyses baseline)
target_include_directories(drywarp_jit SYSTEM PRIVATE "${XBYAK_INCLUDE_DIR}")

add_subdirectory(llvm)
