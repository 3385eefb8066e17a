drywarp_replacement(cusparse VERSIONS 12 PATTERN cusparse HEADERS cusparse.h LIBRARIES drywarp_numeric
  SOURCES banded.cpp conversions.cpp descriptors.cpp handle.cpp pivoted.cpp products.cpp reshaping.cpp sampled.cpp
    solves.cpp sorting.cpp spgemm.cpp structure.cpp triangle.cpp vectors.cpp)
