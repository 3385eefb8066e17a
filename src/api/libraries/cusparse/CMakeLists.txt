drywarp_replacement(cusparse VERSIONS 12 PATTERN cusparse HEADERS cusparse.h LIBRARIES drywarp_numeric
  SOURCES conversions.cpp descriptors.cpp handle.cpp products.cpp sorting.cpp spgemm.cpp structure.cpp vectors.cpp)
