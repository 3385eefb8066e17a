# What both halves share.
add_library(drywarp_check_findings STATIC finding.cpp interim_reports.cpp messages.cpp options.cpp)
drywarp_configure(drywarp_check_findings)
target_include_directories(drywarp_check_findings PUBLIC "${PROJECT_BINARY_DIR}/layers/check/src")
target_link_libraries(drywarp_check_findings PUBLIC drywarp_support)
drywarp_unite(drywarp_check_findings)
add_subdirectory(report)

# What each access of a kernel runs through is one unit, so that it can be inlined.
set(accesses cluster_checker.cpp memory/bounds.cpp memory/local_memory.cpp memory/pointer_bounds.cpp
  memory/suspect_values.cpp memory/transfers.cpp memory/unwritten.cpp probes/footprints.cpp probes/memory_probes.cpp
  races/convergence.cpp races/fast_path.cpp races/flags.cpp races/ordering.cpp races/proxies.cpp races/races.cpp
  races/view.cpp)
set(probes probes/accumulators.cpp probes/byte_moves.cpp probes/data_flow.cpp probes/field_updates.cpp
  probes/instrument.cpp probes/overflows.cpp probes/provenance.cpp probes/shadow_registers.cpp probes/sites.cpp)
set(rest checker.cpp host/device_calls.cpp host/host_accesses.cpp host/host_calls.cpp host/host_threads.cpp
  host/host_trace.cpp host/host_writes.cpp host/pageable_memory.cpp host/python_stack.cpp memory/images.cpp memory/padding.cpp
  memory/pools.cpp memory/region.cpp memory/taint_trial.cpp races/activity.cpp races/advice.cpp races/clock.cpp
  races/conflicts.cpp races/histories.cpp races/idle_reads.cpp races/more_readers.cpp races/obligations.cpp
  races/operations.cpp races/operations_advice.cpp races/remote_accesses.cpp races/timeline.cpp reporter.cpp)
drywarp_layer(check USES support machine runtime check_findings LIBRARIES ${CMAKE_DL_LIBS} SOURCES ${accesses} ${probes} ${rest})
drywarp_unite(drywarp_check GROUPS accesses probes rest)
target_compile_options(drywarp_check PRIVATE -ftree-vectorize $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic$<SEMICOLON>-fpeel-loops>)

add_library(drywarp_io MODULE host/pool_annotations.cpp host/system_calls.cpp)
drywarp_configure(drywarp_io)
target_link_libraries(drywarp_io PRIVATE ${CMAKE_DL_LIBS})
# Every process below the command loads it.
target_link_options(drywarp_io PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--as-needed)
