drywarp_unit_test(ptx USES ptx SOURCES limits_test.cpp parser_test.cpp)
