# What both halves share.
add_library(drywarp_check_findings STATIC finding.cpp interim_reports.cpp messages.cpp options.cpp)
drywarp_configure(drywarp_check_findings)
target_include_directories(drywarp_check_findings PUBLIC "${PROJECT_BINARY_DIR}/layers/check/src")
target_link_libraries(drywarp_check_findings PUBLIC drywarp_support)
drywarp_unite(drywarp_check_findings)
add_subdirectory(report)

# What each access of a kernel runs through is one unit, so that it can be inlined.
set(accesses memory/bounds.cpp cluster_checker.cpp races/convergence.cpp memory/local_memory.cpp
  probes/memory_probes.cpp races/ordering.cpp races/fast_path.cpp races/races.cpp memory/transfers.cpp
  memory/unwritten.cpp)
set(rest races/advice.cpp races/conflicts.cpp races/idle_reads.cpp probes/data_flow.cpp races/activity.cpp memory/async_copies.cpp probes/byte_moves.cpp checker.cpp races/clock.cpp
  host/host_accesses.cpp host/host_calls.cpp host/host_trace.cpp host/python_stack.cpp
  probes/instrument.cpp memory/region.cpp reporter.cpp
  probes/shadow_registers.cpp  probes/sites.cpp races/timeline.cpp)
drywarp_layer(check USES support machine runtime check_findings LIBRARIES ${CMAKE_DL_LIBS} SOURCES ${accesses} ${rest})
drywarp_unite(drywarp_check GROUPS accesses rest)
target_compile_options(drywarp_check PRIVATE -ftree-vectorize $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

add_library(drywarp_io MODULE host/system_calls.cpp)
drywarp_configure(drywarp_io)
target_link_libraries(drywarp_io PRIVATE ${CMAKE_DL_LIBS})
# Every process below the command loads it.
target_link_options(drywarp_io PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--as-needed)
