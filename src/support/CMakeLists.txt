drywarp_layer(support
  SOURCES cache.cpp demangle.cpp file.cpp hash.cpp paths.cpp process.cpp report.cpp settings.cpp
  LIBRARIES xxhash::xxhash ${CMAKE_DL_LIBS})
set_property(SOURCE paths.cpp PROPERTY COMPILE_DEFINITIONS DRYWARP_CUDA_BIN="${DRYWARP_CUDA_BIN}")
