drywarp_layer(ptx USES support SOURCES
  analysis/block_order.cpp
  analysis/liveness.cpp
  ir/control_flow.cpp
  ir/printer.cpp
  ir/verifier.cpp
  ir/vocabulary.cpp
  passes/add_wait_loops.cpp
  passes/drop_repeated_copies.cpp
  passes/drop_unread_results.cpp
  passes/fuse_multiply_add.cpp
  passes/inliner.cpp
  passes/mask_shared_addresses.cpp passes/match_widths.cpp
  passes/promote_parameters.cpp
  passes/propagate_constants.cpp
  passes/resolve_symbols.cpp
  passes/split_long_blocks.cpp
  passes/spread_local_variables.cpp
  passes/zero_unwritten_registers.cpp
  syntax/declaration.cpp
  syntax/expression.cpp
  syntax/lexer.cpp
  syntax/operands.cpp
  syntax/parse_body.cpp
  syntax/parse_module.cpp
  syntax/scopes.cpp)
drywarp_unite(drywarp_ptx)
