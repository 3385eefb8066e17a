drywarp_unit_test(ptx USES isa SOURCES limits_test.cpp parser_test.cpp)
