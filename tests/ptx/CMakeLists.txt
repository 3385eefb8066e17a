drywarp_unit_test(ptx USES ptx SOURCES parser_test.cpp)
