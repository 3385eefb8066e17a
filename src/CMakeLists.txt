# drywarp's libraries live in other people's processes, where a shared library of theirs would take the place of the
# program's own, and perhaps newer, copy. So they need only the C library and the unwinder.
add_link_options(-static-libstdc++ LINKER:--exclude-libs,libstdc++.a LINKER:--gc-sections LINKER:--as-needed
  LINKER:--no-undefined)

# Each folder may use only those before it.
add_subdirectory(support)
add_subdirectory(fatbin)
add_subdirectory(ptx)
add_subdirectory(isa)
add_subdirectory(machine)
add_subdirectory(jit)
add_subdirectory(runtime)
add_subdirectory(tools/common/pages)
add_subdirectory(tools/check)
add_subdirectory(tools/profile)
add_subdirectory(tools/debug/protocol)
add_subdirectory(tools/debug/symbols)
add_subdirectory(tools/debug/target)
add_subdirectory(api)
add_subdirectory(cli)
