drywarp_layer(ptx SOURCES vocabulary.cpp)
