# ./dev tsan. Only the layers that coordinate threads are instrumented: a kernel's own accesses may race, as on a card.
# The runtime is LLVM's, since GCC's leaves too few addresses for the memory of several cards.

set(DRYWARP_TSAN_RUNTIME "" CACHE FILEPATH "LLVM's shared ThreadSanitizer, to run the runtime's tests under it")
if(NOT DRYWARP_TSAN_RUNTIME)
  return()
endif()

cmake_path(GET DRYWARP_TSAN_RUNTIME PARENT_PATH folder)
foreach(layer machine jit runtime cudart)
  # It does not follow fences, and GCC warns of each.
  target_compile_options(drywarp_${layer} PRIVATE -O1 -g1 -fsanitize=thread -Wno-error)
  target_link_libraries(drywarp_${layer} PUBLIC "${DRYWARP_TSAN_RUNTIME}")
  target_link_options(drywarp_${layer} INTERFACE "LINKER:-rpath,${folder}")
endforeach()
