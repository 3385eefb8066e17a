# What the command and the program's process share.
drywarp_layer(debug_protocol USES support SOURCES channel.cpp term.cpp)
drywarp_unite(drywarp_debug_protocol)
