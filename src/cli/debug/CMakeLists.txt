# The debugger's session, and its two front ends.
find_package(nlohmann_json REQUIRED)
set(core breakpoints.cpp command_table.cpp commands.cpp frames.cpp inferior.cpp prompt.cpp session.cpp views.cpp why.cpp)
set(adapter adapter.cpp adapter_link.cpp)
drywarp_layer(debugger USES debug_symbols fatbin isa LIBRARIES drywarp_pages ${CMAKE_DL_LIBS} SOURCES ${core} ${adapter})
drywarp_unite(drywarp_debugger GROUPS core adapter)
target_compile_options(drywarp_debugger PRIVATE -O0)  # it takes far longer to optimise than to run

configure_file(cuda-gdb.sh "${PROJECT_BINARY_DIR}/libexec/drywarp/cuda-gdb" COPYONLY)
if(DRYWARP_INSTALL)
  install(PROGRAMS cuda-gdb.sh DESTINATION libexec/drywarp RENAME cuda-gdb)
endif()
