drywarp_layer(ptx USES support SOURCES
  block_order.cpp
  control_flow.cpp
  declaration.cpp
  lexer.cpp
  liveness.cpp
  parse_body.cpp
  parse_module.cpp
  passes/fuse_multiply_add.cpp
  passes/match_widths.cpp
  passes/propagate_constants.cpp
  passes/resolve_symbols.cpp
  passes/split_long_blocks.cpp
  passes/zero_unwritten_registers.cpp
  polling.cpp
  scopes.cpp
  vocabulary.cpp)
