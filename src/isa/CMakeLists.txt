# Families of different kinds use the same names, such as `add`, so only those of one kind share a unit.
set(memory memory/address.cpp memory/address_conversion.cpp async/async_copy.cpp async/in_flight.cpp memory/atomic.cpp
  definition.cpp fault.cpp host.cpp memory/load_store.cpp async/mbarrier.cpp memory/ordering.cpp
  memory/bulk_store.cpp memory/multimem.cpp memory/deferred_atomics.cpp async/launch_control.cpp)
set(integers arithmetic/bits.cpp arithmetic/carry.cpp warp/collective.cpp warp/control.cpp arithmetic/comparison.cpp
  arithmetic/integer.cpp arithmetic/move.cpp warp/special_registers.cpp arithmetic/video.cpp)
set(reals arithmetic/approximate.cpp arithmetic/conversion.cpp arithmetic/floating.cpp
  arithmetic/packed_conversion.cpp arithmetic/small_float.cpp)
set(graphics arithmetic/half.cpp texture/queries.cpp texture/surface.cpp texture/texel.cpp texture/texture.cpp)

set(matrices matrix/fragment.cpp matrix/matrix_product.cpp matrix/matrix_tiles.cpp matrix/product_form.cpp
  matrix/quad_product.cpp matrix/tile_product.cpp matrix/warpgroup_product.cpp)
set(tensors async/bulk_copy.cpp async/tensor_box.cpp async/tensor_copy.cpp async/tensor_map.cpp)
set(blackwell matrix/tensor_memory.cpp matrix/tensor_memory_product.cpp)
set(analyses analysis/dependent_launch.cpp analysis/lane_shape.cpp analysis/polling.cpp analysis/positions.cpp
  analysis/striding_loops.cpp analysis/wait_loops.cpp)

drywarp_layer(isa USES ptx SOURCES ${memory} ${analyses} ${integers} ${reals} ${graphics} ${matrices} ${tensors} ${blackwell})
drywarp_unite(drywarp_isa GROUPS analyses memory integers reals graphics matrices tensors
  blackwell)

# Every rounding is the one written, and lane loops become vector code. Registers are read as more than one type.
target_compile_options(drywarp_isa PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing -ftree-vectorize)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(drywarp_isa PRIVATE -mcx16)
endif()

# These sources are built for each width of the host's vectors. Without optimization, GCC 12 crashes on them.
foreach(level 3 4)
  add_library(drywarp_isa_v${level} OBJECT matrix/vector_product.cpp texture/vector_lookup.cpp)
  drywarp_configure(drywarp_isa_v${level})
  target_include_directories(drywarp_isa_v${level} PRIVATE $<TARGET_PROPERTY:drywarp_isa,INCLUDE_DIRECTORIES>)
  target_compile_options(drywarp_isa_v${level} PRIVATE -O2 -march=x86-64-v${level} -ffp-contract=off -fno-strict-aliasing)
  target_sources(drywarp_isa PRIVATE $<TARGET_OBJECTS:drywarp_isa_v${level}>)
endforeach()
# GCC cannot follow which of a lookup's taps are in use, and clearing them all is slow.
set_source_files_properties(texture/vector_lookup.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
