# What the loader's hooks decide by; the command asks these rules too.
drywarp_layer(loader_rules USES fatbin SOURCES libraries.cpp static_copies.cpp thread_storage.cpp)
drywarp_unite(drywarp_loader_rules)
target_compile_options(drywarp_loader_rules PRIVATE -ffunction-sections)

add_library(drywarp_loader MODULE
  audit.cpp call_log.cpp children.cpp imports.cpp mapped_object.cpp missing_functions.cpp takeover.cpp)
drywarp_configure(drywarp_loader)
drywarp_unite(drywarp_loader)
target_compile_options(drywarp_loader PRIVATE -O2)  # for the tail call in missing_functions.cpp
target_link_libraries(drywarp_loader PRIVATE drywarp_loader_rules)
# The loader gives an auditor its own copy of each library that it needs, in every process: so it needs only libc.
target_link_options(drywarp_loader PRIVATE -static-libgcc LINKER:--exclude-libs,ALL LINKER:-z,now)

add_library(drywarp_stand_in MODULE stand_in.cpp)
drywarp_configure(drywarp_stand_in)
target_link_options(drywarp_stand_in PRIVATE LINKER:-z,nodelete)
add_dependencies(drywarp_replacements drywarp_stand_in)
