add_library(drywarp_rig STATIC rig.cpp)
drywarp_configure(drywarp_rig)
target_include_directories(drywarp_rig PUBLIC .)
target_link_libraries(drywarp_rig PUBLIC drywarp_jit)
target_compile_definitions(drywarp_rig PRIVATE "DRYWARP_LIBRARY_FOLDER=\"${CMAKE_LIBRARY_OUTPUT_DIRECTORY}\"")
add_dependencies(drywarp_rig drywarp_generator)

drywarp_unit_test(machine USES rig SOURCES divergence_test.cpp idle_threads_test.cpp in_flight_test.cpp
  memory_test.cpp
  regrouping_test.cpp scheduler_test.cpp tensor_core_test.cpp tiering_test.cpp)
