#include "jit/llvm/interleaving.h"

namespace drywarp::jit {
namespace {

// Records of four words are the commonest, and LLVM by itself finds a way that is three times as long, slowly. The
// records of eight lanes are two square matrices, which shuffles within 16 bytes transpose.
constexpr unsigned square = 4;
constexpr unsigned group = 2 * square;

bool forms_squares(llvm::Type* field, size_t count) { return count == square && field->isIntegerTy(32); }

// The fence keeps LLVM from merging this shuffle with the next.
llvm::Value* shuffle(WarpBuilder& ir, llvm::Value* a, llvm::Value* b, const std::array<int, group>& indices) {
  llvm::Type* reals = WarpBuilder::vector_of(ir.getFloatTy(), group);
  llvm::Value* shuffled = ir.CreateShuffleVector(ir.CreateBitCast(a, reals), ir.CreateBitCast(b, reals), indices);
  return ir.CreateBitCast(ir.CreateArithmeticFence(shuffled, reals), a->getType());
}

Values transpose_squares(WarpBuilder& ir, const Values& rows) {
  Values columns;
  for (const auto& half : {std::array{0, 8, 1, 9, 4, 12, 5, 13}, std::array{2, 10, 3, 11, 6, 14, 7, 15}}) {
    llvm::Value* upper = shuffle(ir, rows[0], rows[1], half);
    llvm::Value* lower = shuffle(ir, rows[2], rows[3], half);
    columns.push_back(shuffle(ir, upper, lower, {0, 1, 8, 9, 4, 5, 12, 13}));
    columns.push_back(shuffle(ir, upper, lower, {2, 3, 10, 11, 6, 7, 14, 15}));
  }
  return columns;
}

constexpr std::array first_halves{0, 1, 2, 3, 8, 9, 10, 11};
constexpr std::array second_halves{4, 5, 6, 7, 12, 13, 14, 15};

}  // namespace

llvm::Value* interleave(WarpBuilder& ir, const Values& fields) {
  const auto count = unsigned(fields.size());
  if (!forms_squares(fields[0]->getType()->getScalarType(), count)) {
    return ir.rearrange(ir.concatenate(fields), count * isa::warp_size,
                        [&](unsigned i) { return i % count * isa::warp_size + i / count; });
  }
  Values pairs;
  for (unsigned first = 0; first < isa::warp_size; first += group) {
    Values columns;
    for (llvm::Value* field : fields) columns.push_back(ir.slice(field, first, group));
    const Values rows = transpose_squares(ir, columns);
    for (const auto& halves : {first_halves, second_halves})
      pairs.append({shuffle(ir, rows[0], rows[1], halves), shuffle(ir, rows[2], rows[3], halves)});
  }
  return ir.concatenate(pairs);
}

Values separate(WarpBuilder& ir, llvm::Value* records, llvm::Type* field, unsigned count) {
  llvm::Value* elements = ir.CreateBitCast(records, WarpBuilder::vector_of(field, count * isa::warp_size));
  Values fields;
  if (!forms_squares(field, count)) {
    for (unsigned i = 0; i < count; ++i)
      fields.push_back(ir.rearrange(elements, isa::warp_size, [&](unsigned lane) { return lane * count + i; }));
    return fields;
  }
  std::array<Values, square> pieces;
  for (unsigned first = 0; first < isa::warp_size; first += group) {
    Values rows;
    for (const unsigned pair : {0, 2}) {
      llvm::Value* early = ir.slice(elements, (first + pair) * square, group);
      llvm::Value* late = ir.slice(elements, (first + pair + square) * square, group);
      rows.append({shuffle(ir, early, late, first_halves), shuffle(ir, early, late, second_halves)});
    }
    for (const auto& [piece, column] : llvm::zip(pieces, transpose_squares(ir, rows))) piece.push_back(column);
  }
  for (const Values& piece : pieces) fields.push_back(ir.concatenate(piece));
  return fields;
}

}  // namespace drywarp::jit
