# Each folder may use only those before it.
add_subdirectory(support)
add_subdirectory(fatbin)
add_subdirectory(ptx)
add_subdirectory(isa)
add_subdirectory(machine)
add_subdirectory(runtime)
add_subdirectory(api)
add_subdirectory(cli)
