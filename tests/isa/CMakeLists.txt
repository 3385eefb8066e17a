add_library(drywarp_probes STATIC operands.cpp probe.cpp)
drywarp_configure(drywarp_probes)
target_include_directories(drywarp_probes PUBLIC .)
target_compile_definitions(drywarp_probes PUBLIC DRYWARP_PROBES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

drywarp_unit_test(isa USES probes rig SOURCES replay_test.cpp)

# For a machine with a card.
add_executable(record_probes EXCLUDE_FROM_ALL record.cpp)
drywarp_configure(record_probes)
target_link_libraries(record_probes PRIVATE
  drywarp_probes drywarp::cuda_headers "${DRYWARP_CUDART_STATIC}" Threads::Threads ${CMAKE_DL_LIBS} rt)
