drywarp_replacement(curand VERSIONS 10 PATTERN curand HEADERS curand.h SOURCES curand.cpp LIBRARIES drywarp_real_library)
