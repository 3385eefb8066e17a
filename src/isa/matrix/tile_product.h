// The tensor cores' arithmetic, for a tile of 16 rows by 8 columns. Every instruction that multiplies matrices of
// numbers narrower than f64 comes down to this.
#pragma once

#include "isa/operation.h"

namespace drywarp::isa {

// 16 bytes from each of 8 lines: rows of A, or columns of B. It is a fragment's register, and what the manual calls a
// core matrix in shared memory.
using CoreMatrix = Lanes<uint32_t>;

inline constexpr unsigned tile_rows = 16;
inline constexpr unsigned tile_columns = 8;
inline constexpr unsigned max_depth = 4;  // in core matrices along k

struct ElementFormat {
  ptx::Type type = ptx::Type::f16;
  uint8_t bits = 16;  // with the padding of a type of 6 or 4 bits that takes a byte

  // The bits that negate all elements of a word.
  uint32_t sign_bits() const;
  bool operator==(const ElementFormat&) const = default;
};

// The products are exact. They and the accumulator are truncated some bits below the largest exponent among them, and
// then summed exactly.
enum class Summation : uint8_t {
  usual,     // 25 bits
  coarse,    // 13 bits, and as many in the result: wgmma for fp8
  as_halves  // mma for fp8, which an H100 has no unit for: two sums in f16, to which the accumulator is added last
};

struct ProductForm {
  ElementFormat a, b;
  ptx::Type c = ptx::Type::f32, d = ptx::Type::f32;  // f32, f16 or s32
  uint8_t depth = 2;                                 // of A as it is stored
  Summation summation = Summation::usual;
  bool is_sparse = false;  // A lacks half of its elements, so B is twice as deep
  bool saturates = false;
  bool counts_differences = false;  // single bits are combined by xor, and not by and
  uint8_t scales = 0;               // how many each line has, for equal parts of k

  unsigned dense_depth() const { return is_sparse ? 2 * depth : depth; }
  // What one index of a sparse matrix stands for.
  unsigned sparse_unit_bits() const { return a.bits < 16 ? 8 : 16; }
  bool operator==(const ProductForm&) const = default;
};

using LineScales = std::array<float, 4>;

struct TileRows {
  std::array<const CoreMatrix*, size_t{2} * max_depth> parts;  // the upper and the lower rows, for each step along k
  const LineScales* scales = nullptr;
  // Of each row: two bits for each unit that is stored, with its place in a group of four.
  const uint64_t* sparse_indices = nullptr;
};

struct TileColumns {
  std::array<const CoreMatrix*, max_depth> parts;
  const LineScales* scales = nullptr;
};

// Lane 4r + t of register 2h + p has row 8h + r and column 2t + p. For f16, register h has both values of p.
using TileSums = std::array<CoreMatrix*, 4>;

// A as the host's vectors take it. A pair is two elements from each word of a core matrix, which makes 8 steps of k.
struct DecodedRows {
  static constexpr unsigned max_pairs = 4 * max_depth;
  struct alignas(64) Pair {
    std::array<float, size_t{2} * warp_size> low, high, exponents;  // the last is two int16 in each
  };
  std::array<Pair, max_pairs> pairs;
};

// Computes a tile with the host's vectors. It gives up, before it has written anything, on infinities and NaNs, and
// on exponents or sums near the limits of its lanes.
struct VectorProduct {
  void (*decode)(const ProductForm& form, const TileRows& dense_rows, DecodedRows& decoded);
  bool (*multiply)(const ProductForm& form, const DecodedRows& rows, const TileColumns& columns, const TileSums& c,
                   const TileSums& d);
};

// Those that are not exact sum reals by the host's FMA.
template <unsigned VectorLanes>
VectorProduct vector_product(ProductForm form, bool is_exact);
template <>
VectorProduct vector_product<8>(ProductForm form, bool is_exact);
template <>
VectorProduct vector_product<16>(ProductForm form, bool is_exact);

// A form with the code that serves it, which takes a while to choose.
class Multiplier {
 public:
  Multiplier() = default;
  explicit Multiplier(const ProductForm& product);

  // Its members are null where there is only the definition.
  const VectorProduct& vectors_for(const Grid& grid) const { return grid.sums_exactly ? exact_ : fast_; }

  ProductForm form;

 private:
  VectorProduct exact_{}, fast_{};
};

// Multiplies the same rows by one tile of columns after another. It has no destructor, so a fault may leave by a jump.
class TileProduct {
 public:
  // Both must outlive it, and the rows must stay as they are.
  TileProduct(const Multiplier& multiplier, const TileRows& rows, const Grid& grid)
      : form_(multiplier.form), rows_(rows), vectors_(multiplier.vectors_for(grid)) {
    if (vectors_.decode != nullptr) form_.is_sparse ? decode_sparse() : vectors_.decode(form_, rows, decoded_);
  }

  // `d` may be any of the operands.
  void multiply(const TileColumns& columns, const TileSums& c, const TileSums& d) const {
    if (vectors_.multiply == nullptr || !vectors_.multiply(form_, decoded_, columns, c, d))
      multiply_by_definition(columns, c, d);
  }

 private:
  void decode_sparse();
  void multiply_by_definition(const TileColumns& columns, const TileSums& c, const TileSums& d) const;

  const ProductForm& form_;
  const TileRows& rows_;
  VectorProduct vectors_;
  DecodedRows decoded_;
};

// For sums that start from nothing. Nothing may write it.
TileSums zero_sums();

}  // namespace drywarp::isa
