# Numbers whose type is known only at run time, which cuBLAS, cuBLASLt and cuSPARSE share.
drywarp_layer(numeric USES replacement SOURCES numbers.cpp operands.cpp)
drywarp_unite(drywarp_numeric)
# For the small floating-point formats, of which it needs only the header.
target_include_directories(drywarp_numeric PRIVATE "$<TARGET_PROPERTY:drywarp_isa,INTERFACE_INCLUDE_DIRECTORIES>")
