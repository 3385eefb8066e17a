# All of the loader's hooks but the hooks themselves; the command asks these rules too.
drywarp_layer(loader_rules USES fatbin SOURCES call_log.cpp jump_x86_64.cpp libraries.cpp takeover.cpp)
drywarp_unite(drywarp_loader_rules)
