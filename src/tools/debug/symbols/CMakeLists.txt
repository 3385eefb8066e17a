# The command's knowledge of sources: lines, types, variables, and C++ expressions over them.
set(dwarf debug_info.cpp)
set(rest expression.cpp format.cpp operators.cpp sections.cpp types.cpp unit_symbols.cpp)
drywarp_layer(debug_symbols USES debug_protocol ptx LIBRARIES LLVMDebugInfoDWARF SOURCES ${dwarf} ${rest})
drywarp_use_llvm(drywarp_debug_symbols)
drywarp_unite(drywarp_debug_symbols GROUPS dwarf rest)
target_compile_options(drywarp_debug_symbols PRIVATE -O1)
