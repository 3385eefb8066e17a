drywarp_unit_test(support SOURCES support_test.cpp USES support)
