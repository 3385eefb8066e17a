// Finds the array and the 32-bit indices behind a vector of 64-bit addresses, which takes twice the registers and
// several times the work to test.
#pragma once

#include <optional>

#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

// base + scale * extend(indices)
struct IndexedAddress {
  llvm::Value* base = nullptr;  // a scalar
  llvm::Value* indices = nullptr;
  uint64_t scale = 1;
  bool is_signed = false;
};

// From the instructions that made `addresses`, as they stand before any pass.
std::optional<IndexedAddress> match_indexed_address(WarpBuilder& ir, llvm::Value* addresses);

llvm::Value* broadcast_addresses(WarpBuilder& ir, const IndexedAddress& address);

}  // namespace drywarp::jit
