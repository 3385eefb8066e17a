#include "jit/llvm/interleaving.h"

namespace drywarp::jit {
namespace {

// Records of four words are the commonest, and LLVM by itself finds a way that is three times as long, slowly. Each run
// of four lanes is a square matrix, which shuffles within 16 bytes transpose.
constexpr unsigned square = 4;

bool forms_squares(llvm::Type* field, size_t count) { return count == square && field->isIntegerTy(32); }

// Takes `width` elements in turn from the lower or the upper half of each 16 bytes of two vectors.
llvm::Value* unpack(WarpBuilder& ir, llvm::Value* a, llvm::Value* b, unsigned width, unsigned half) {
  llvm::SmallVector<int, isa::warp_size> indices;
  for (unsigned i = 0; i < isa::warp_size; ++i) {
    const unsigned within = i % square;
    indices.push_back(
        int(within / width % 2 * isa::warp_size + (i - within) + 2 * half + (width == 1 ? within / 2 : within % 2)));
  }
  return ir.CreateShuffleVector(a, b, indices);
}

Values transpose_squares(WarpBuilder& ir, const Values& rows) {
  Values columns;
  for (const unsigned half : {0, 1}) {
    llvm::Value* upper = unpack(ir, rows[0], rows[1], 1, half);
    llvm::Value* lower = unpack(ir, rows[2], rows[3], 1, half);
    for (const unsigned quarter : {0, 1}) columns.push_back(unpack(ir, upper, lower, 2, quarter));
  }
  return columns;
}

}  // namespace

llvm::Value* interleave(WarpBuilder& ir, const Values& fields) {
  const auto count = unsigned(fields.size());
  if (!forms_squares(fields[0]->getType()->getScalarType(), count)) {
    return ir.rearrange(ir.concatenate(fields), count * isa::warp_size,
                        [&](unsigned i) { return i % count * isa::warp_size + i / count; });
  }
  return ir.rearrange(ir.concatenate(transpose_squares(ir, fields)), square * isa::warp_size, [](unsigned i) {
    const unsigned lane = i / square;
    return lane % square * isa::warp_size + (lane - lane % square) + i % square;
  });
}

Values separate(WarpBuilder& ir, llvm::Value* records, llvm::Type* field, unsigned count) {
  llvm::Value* elements = ir.CreateBitCast(records, WarpBuilder::vector_of(field, count * isa::warp_size));
  const bool by_squares = forms_squares(field, count);
  Values vectors;
  for (unsigned k = 0; k < count; ++k) {
    vectors.push_back(ir.rearrange(elements, isa::warp_size, [&](unsigned i) {
      return by_squares ? (i - i % square + k) * square + i % square : i * count + k;
    }));
  }
  return by_squares ? transpose_squares(ir, vectors) : vectors;
}

}  // namespace drywarp::jit
