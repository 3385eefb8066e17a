drywarp_layer(isa USES ptx SOURCES address.cpp fault.cpp)
