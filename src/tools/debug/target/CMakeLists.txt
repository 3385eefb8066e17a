# The half that runs in the program's process.
drywarp_layer(debug_target USES debug_protocol runtime check SOURCES
  alarms.cpp controller.cpp forms.cpp guards.cpp history.cpp inspector.cpp journal.cpp motions.cpp probes.cpp
  provenance.cpp replay.cpp segment.cpp slice.cpp trace.cpp)
drywarp_unite(drywarp_debug_target)
