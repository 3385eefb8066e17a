drywarp_layer(jit USES machine SOURCES
  compiler.cpp
  divergence.cpp
  likely_runs.cpp
  likely_spaces.cpp
  loaded_object.cpp
  native_routine.cpp
  plan.cpp
  raw_nans.cpp
  shape.cpp
  LIBRARIES ${CMAKE_DL_LIBS})
drywarp_unite(drywarp_jit)

add_subdirectory(llvm)
