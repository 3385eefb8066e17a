drywarp_layer(isa USES ptx SOURCES
  address.cpp
  address_conversion.cpp
  approximate.cpp
  async_copy.cpp
  atomic.cpp
  bits.cpp
  carry.cpp
  collective.cpp
  comparison.cpp
  conversion.cpp
  definition.cpp
  fault.cpp
  floating.cpp
  fragment.cpp
  half.cpp
  host.cpp
  integer.cpp
  load_store.cpp
  matrix_product.cpp
  mbarrier.cpp
  move.cpp
  ordering.cpp
  small_float.cpp
  special_registers.cpp
  surface.cpp
  texel.cpp
  texture.cpp
  video.cpp)

# Every rounding is the one written, and lane loops become vector code. Registers are read as more than one type.
target_compile_options(drywarp_isa PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing -ftree-vectorize)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(drywarp_isa PRIVATE -mcx16)
endif()
