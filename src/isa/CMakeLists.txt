# Families of different kinds use the same names, such as `add`, so only those of one kind share a unit.
set(memory address.cpp address_conversion.cpp async_copy.cpp atomic.cpp definition.cpp fault.cpp host.cpp load_store.cpp
  mbarrier.cpp ordering.cpp pending_sums.cpp)
set(integers bits.cpp carry.cpp collective.cpp comparison.cpp integer.cpp move.cpp special_registers.cpp video.cpp)
set(reals approximate.cpp conversion.cpp floating.cpp small_float.cpp)
set(graphics fragment.cpp half.cpp matrix_product.cpp quad_product.cpp surface.cpp texel.cpp texture.cpp)

drywarp_layer(isa USES ptx SOURCES ${memory} ${integers} ${reals} ${graphics})
drywarp_unite(drywarp_isa GROUPS memory integers reals graphics)

# Every rounding is the one written, and lane loops become vector code. Registers are read as more than one type.
target_compile_options(drywarp_isa PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing -ftree-vectorize)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(drywarp_isa PRIVATE -mcx16)
endif()
