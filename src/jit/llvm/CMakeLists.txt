# libdrywarp_jit.so. It has its own copy of LLVM, which loads faster than the shared library and cannot clash with one
# that the program uses.

add_library(drywarp_generator MODULE
  access.cpp
  approximations.cpp
  collective.cpp
  division.cpp
  exit.cpp
  floating.cpp
  generator.cpp
  halves.cpp
  indexed_address.cpp
  integer.cpp
  masks.cpp
  probes.cpp
  region_builder.cpp
  registers.cpp
  scalar_loop.cpp
  step_builder.cpp
  sweep_loop.cpp
  transfers.cpp
  warp_builder.cpp)
drywarp_configure(drywarp_generator)
drywarp_unite(drywarp_generator)
set_target_properties(drywarp_generator PROPERTIES
  OUTPUT_NAME drywarp_jit LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
drywarp_use_llvm(drywarp_generator)
# The time goes into LLVM's code, not this.
target_compile_options(drywarp_generator PRIVATE -O1)
target_link_libraries(drywarp_generator PRIVATE drywarp_jit LLVMX86CodeGen LLVMX86Desc LLVMX86Info LLVMInstCombine LLVMScalarOpts)
target_link_options(drywarp_generator PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  LINKER:--wrap=__cxa_atexit)
