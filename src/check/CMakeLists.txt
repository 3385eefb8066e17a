# What both halves share.
add_library(drywarp_check_findings STATIC finding.cpp options.cpp)
drywarp_configure(drywarp_check_findings)
target_include_directories(drywarp_check_findings PUBLIC "${PROJECT_BINARY_DIR}/layers/check/src")
target_link_libraries(drywarp_check_findings PUBLIC drywarp_support)
drywarp_unite(drywarp_check_findings)
add_subdirectory(report)

# What each access of a kernel runs through is one unit, so that it can be inlined.
set(accesses bounds.cpp cluster_checker.cpp convergence.cpp local_memory.cpp memory_probes.cpp ordering.cpp
  quiet_accesses.cpp races.cpp transfers.cpp unwritten.cpp)
set(rest activity.cpp async_copies.cpp byte_moves.cpp checker.cpp clock.cpp host_accesses.cpp host_calls.cpp host_trace.cpp
  instrument.cpp region.cpp reporter.cpp shadow_registers.cpp single_step_x86_64.cpp sites.cpp timeline.cpp)
drywarp_layer(check USES support machine runtime check_findings LIBRARIES ${CMAKE_DL_LIBS} SOURCES ${accesses} ${rest})
drywarp_unite(drywarp_check GROUPS accesses rest)
target_compile_options(drywarp_check PRIVATE -ftree-vectorize $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

add_library(drywarp_io MODULE system_calls.cpp)
drywarp_configure(drywarp_io)
target_link_libraries(drywarp_io PRIVATE ${CMAKE_DL_LIBS})
# Every process below the command loads it.
target_link_options(drywarp_io PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--as-needed)
