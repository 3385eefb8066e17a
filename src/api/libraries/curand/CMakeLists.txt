drywarp_replacement(curand VERSIONS 10 PATTERN curand HEADERS curand.h LIBRARIES drywarp_real_library
  SOURCES curand.cpp distributions.cpp lanes.cpp poisson.cpp wrapped.cpp)
