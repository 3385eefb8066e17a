# The streamed calls beside the bus and the host's parallel sort, which libstdc++ takes from TBB.

find_package(TBB QUIET)
if(NOT TBB_FOUND)
  message(STATUS "Found no TBB, so corank_streamed_bench is not built")
  return()
endif()
corank_program(corank_streamed_bench streamed_bench.cu host_peers.cpp)
target_compile_features(corank_streamed_bench PRIVATE cxx_std_17)
target_link_libraries(corank_streamed_bench PRIVATE TBB::tbb)
