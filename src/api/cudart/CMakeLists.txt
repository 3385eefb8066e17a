# The runtime API's entry points. An object library, because nothing within libdrywarp.so refers to them.
add_library(drywarp_cudart OBJECT
  allocation.cpp arguments.cpp call.cpp capture.cpp devices.cpp graph_nodes.cpp graphs.cpp kernels.cpp launch_attributes.cpp per_thread.cpp
  logs.cpp pools.cpp registration.cpp services.cpp streams.cpp transfers.cpp
  arrays.cpp cuda12.cpp ipc.cpp later_releases.cpp textures.cpp unasked_errors.cpp)
drywarp_configure(drywarp_cudart)
drywarp_unite(drywarp_cudart)
# `check` reads the name of a failing call from the stack.
target_compile_options(drywarp_cudart PRIVATE -fno-optimize-sibling-calls
  $<$<CXX_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>)
target_link_libraries(drywarp_cudart PUBLIC drywarp_runtime)
configure_file(.clang-tidy .clang-tidy COPYONLY)  # for the united sources, which lie in the build folder
