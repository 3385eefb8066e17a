#include "jit/llvm/indexed_address.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/PatternMatch.h>

namespace drywarp::jit {
namespace {

std::optional<IndexedAddress> match_sum(WarpBuilder& ir, llvm::Value* value, int depth) {
  using namespace llvm::PatternMatch;
  constexpr int max_depth = 6;
  llvm::Value* left = nullptr;
  llvm::Value* right = nullptr;
  const llvm::APInt* constant = nullptr;
  if (match(value, m_ZExtOrSExt(m_Value(left)))) {
    if (!left->getType()->isIntOrIntVectorTy(32)) return std::nullopt;
    return IndexedAddress{ir.getInt64(0), left, 1, llvm::isa<llvm::SExtInst>(value)};
  }
  if (depth == max_depth) return std::nullopt;

  std::optional<IndexedAddress> inner;
  const bool shifts = match(value, m_Shl(m_Value(left), m_APInt(constant)));
  if (shifts || match(value, m_Mul(m_Value(left), m_APInt(constant)))) {
    const uint64_t factor = shifts ? uint64_t{1} << constant->getZExtValue() : constant->getZExtValue();
    inner = match_sum(ir, left, depth + 1);
    if (!inner) return inner;
    inner->base = ir.CreateMul(inner->base, ir.getInt64(factor));
    inner->scale *= factor;
  } else if (match(value, m_Add(m_Value(left), m_Value(right)))) {
    if (llvm::getSplatValue(left) == nullptr) std::swap(left, right);
    llvm::Value* scalar = llvm::getSplatValue(left);
    if (scalar != nullptr) inner = match_sum(ir, right, depth + 1);
    if (inner) inner->base = ir.CreateAdd(inner->base, scalar);
  }
  return inner;
}

}  // namespace

std::optional<IndexedAddress> match_indexed_address(WarpBuilder& ir, llvm::Value* addresses) {
  if (addresses->getType() != WarpBuilder::vector_of(ir.getInt64Ty())) return std::nullopt;
  return match_sum(ir, addresses, 0);
}

llvm::Value* broadcast_addresses(WarpBuilder& ir, const IndexedAddress& address) {
  llvm::Value* wide = ir.CreateIntCast(address.indices, WarpBuilder::vector_of(ir.getInt64Ty()), address.is_signed);
  return ir.CreateAdd(ir.CreateVectorSplat(isa::warp_size, address.base),
                      ir.CreateMul(wide, WarpBuilder::number(wide->getType(), address.scale)));
}

}  // namespace drywarp::jit
