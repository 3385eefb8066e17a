// mma and wmma.mma, whose operands are all in a warp's registers.
#include "isa/arithmetic/small_float.h"
#include "isa/matrix/core_matrix.h"
#include "isa/matrix/fragment.h"
#include "isa/matrix/product_form.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Type;

// The registers of a fragment, among the sources or the results, by the core matrix that each is.
struct RegisterGrid {
  static constexpr uint8_t none = 0xff;

  RegisterGrid() = default;
  // For an accumulator a part is a tile's registers for 8 rows: `per_part` of them, which follow each other.
  RegisterGrid(const Fragment& fragment, unsigned first, unsigned part_length, unsigned per_part) {
    for (auto& parts : registers) parts.fill(none);
    for (unsigned reg = 0; reg < fragment.registers(); reg += per_part) {
      const Fragment::Place origin = fragment.origin(reg);
      registers[origin.line / 8][origin.along / part_length] = uint8_t(first + reg);
    }
  }

  std::array<std::array<uint8_t, max_depth>, 4> registers{};  // by eights of lines, and then along them
};

// A card computes the shape m8n32 as the transpose of m32n8, so `rows` may be of B.
struct WarpProduct {
  ProductForm form;
  Multiplier multiplier;
  RegisterGrid rows, columns, c, d;
  unsigned row_tiles = 1, column_tiles = 1;
  unsigned steps = 1;  // each has the form's depth, and rounds
  unsigned first_extra =
      0;  // the sources after C: the metadata and its selector, and then three for each of A's and B's scales
  Type scale_type = Type::ue8m0;
};

class WarpOperands {
 public:
  WarpOperands(const Operation& operation, const Warp& warp)
      : product(details_of<WarpProduct>(operation)), operation_(operation), warp_(warp) {}

  // Shapes of 8 rows lack the lower ones.
  CoreMatrix* source(unsigned index) const {
    return index == RegisterGrid::none ? zero_sums()[0]
                                       : reinterpret_cast<CoreMatrix*>(operation_.sources[index].in(warp_));
  }

  TileRows rows(size_t tile, unsigned step) const {
    TileRows rows;
    for (unsigned at = 0; at < 2U * product.form.depth; ++at)
      rows.parts[at] = source(product.rows.registers[2 * tile + at % 2][step + at / 2]);
    return rows;
  }

  TileColumns columns(unsigned tile, unsigned step) const {
    TileColumns columns;
    for (unsigned at = 0; at < product.form.dense_depth(); ++at)
      columns.parts[at] = source(product.columns.registers[tile][step + at]);
    return columns;
  }

  // `find(index)` gives a register.
  template <class Find>
  static TileSums sums(const RegisterGrid& grid, Type type, size_t row_tile, unsigned column_tile, Find find) {
    const unsigned upper = grid.registers[2 * row_tile][column_tile],
                   lower = grid.registers[2 * row_tile + 1][column_tile];
    if (type == Type::f16) return {find(upper), find(lower)};
    return {find(upper), find(upper + 1), find(lower), find(lower == RegisterGrid::none ? lower : lower + 1)};
  }

  // The sources from `first` on are the bytes, and which bytes and lanes to take.
  template <size_t Lines>
  std::array<LineScales, Lines> scales(unsigned first) const {
    const unsigned byte = (*source(first + 1))[0], lane = (*source(first + 2))[0] * (Lines / 8);
    std::array<LineScales, Lines> all;
    for (unsigned line = 0; line < Lines; ++line)
      all[line] = scales_in((*source(first))[line % 8 * 4 + (lane + line / 8) % 4], byte, product.form.scales,
                            product.scale_type);
    return all;
  }

  const WarpProduct& product;

 private:
  const Operation& operation_;
  const Warp& warp_;
};

void multiply_fragments(const Operation& operation, Warp& warp, Mask active) {
  const WarpOperands operands(operation, warp);
  const WarpProduct& product = operands.product;
  const ProductForm& form = product.form;
  std::array<uint64_t, tile_rows> indices;
  std::array<LineScales, tile_rows> row_scales;
  std::array<LineScales, tile_columns> column_scales;
  unsigned extra = product.first_extra;
  if (form.is_sparse) {
    indices = sparse_indices_of(form, *operands.source(extra), (*operands.source(extra + 1))[0]);
    extra += 2;
  }
  if (form.scales != 0) {
    row_scales = operands.scales<tile_rows>(extra);
    column_scales = operands.scales<tile_columns>(extra + 3);
  }

  alignas(64) std::array<CoreMatrix, 9> results;  // the last is for rows that the shape lacks
  const auto source = [&](unsigned index) { return operands.source(index); };
  const auto result = [&](size_t index) { return &results[std::min(index, results.size() - 1)]; };
  for (unsigned row_tile = 0; row_tile < product.row_tiles; ++row_tile) {
    for (unsigned step = 0; step < product.steps; ++step) {
      TileRows rows = operands.rows(row_tile, step);
      rows.scales = row_scales.data();
      rows.sparse_indices = indices.data();
      const TileProduct tiles(product.multiplier, rows, warp.grid());
      for (unsigned tile = 0; tile < product.column_tiles; ++tile) {
        TileColumns columns = operands.columns(tile, step);
        columns.scales = column_scales.data();
        const TileSums d = WarpOperands::sums(product.d, form.d, row_tile, tile, result);
        tiles.multiply(columns, step == 0 ? WarpOperands::sums(product.c, form.c, row_tile, tile, source) : d, d);
      }
    }
  }
  for (size_t reg = 0; reg < operation.definition->results.size(); ++reg)
    write_lanes(operation.result<uint32_t>(warp, reg), results[reg], active);
}

// The same for a dense tile of 16 by 8 by 32 bytes, as nearly all are. Its registers are in a tile's own order.
template <unsigned SumRegisters>
void multiply_one_tile(const Operation& operation, Warp& warp, Mask active) {
  if (active != all_lanes) return multiply_fragments(operation, warp, active);
  const auto in = [&](const Slot& slot) { return reinterpret_cast<CoreMatrix*>(slot.in(warp)); };
  const Slot* const sources = operation.sources;
  const TileRows rows{{in(sources[0]), in(sources[1]), in(sources[2]), in(sources[3])}};
  TileSums c, d;
  for (unsigned reg = 0; reg < SumRegisters; ++reg) {
    c[reg] = in(sources[6 + reg]);
    d[reg] = in(operation.results[reg]);
  }
  TileProduct(details_of<WarpProduct>(operation).multiplier, rows, warp.grid())
      .multiply({{in(sources[4]), in(sources[5])}}, c, d);
}

struct DoubleProduct {
  uint8_t row_parts = 1, depth = 1;  // in eights and in fours
  Rounding rounding = Rounding::nearest_even;
};

// A chain of fused multiply-adds, in the order of k.
void multiply_doubles(const Operation& operation, Warp& warp, Mask active) {
  const auto [row_parts, depth, rounding] = options_of<DoubleProduct>(operation);
  const auto source = [&](size_t index) { return std::bit_cast<Lanes<double>>(operation.source<double>(warp, index)); };
  const RoundingScope scope(rounding);
  std::array<Lanes<double>, 4> sums;
  for (unsigned reg = 0; reg < 2U * row_parts; ++reg) {
    Lanes<double>& sum = sums[reg] = source(size_t{depth} * (row_parts + 1) + reg);
    for (size_t part = 0; part < depth; ++part) {
      const Lanes<double> rows = source(part * row_parts + reg / 2), columns = source(size_t{depth} * row_parts + part);
      for (unsigned step = 0; step < 4; ++step) {
        for (unsigned quad = 0; quad < warp_size; quad += 4) {
          for (unsigned at = 0; at < 4; ++at) {
            const double a = rows[quad + step], b = columns[(2 * at + reg % 2) * 4 + step], c = sum[quad + at];
            sum[quad + at] = with_card_nan(std::fma(a, b, c), a, c, b);
          }
        }
      }
    }
  }
  for (unsigned reg = 0; reg < 2U * row_parts; ++reg)
    for_each_lane(active,
                  [&](unsigned lane) { operation.result<double>(warp, reg)[lane] = to_stored(sums[reg][lane]); });
}

Choice define_double_product(Form& form, ptx::MatrixShape shape) {
  if (shape.n != 8 || (shape.m != 8 && shape.m != 16) || (shape.k != 4 && shape.k != 8 && shape.k != 16))
    return std::nullopt;
  const DoubleProduct product{uint8_t(shape.m / 8), uint8_t(shape.k / 4), take_rounding(form)};
  Definition definition{.run = fastest<multiply_doubles>(), .options = pack_options(product)};
  definition.results.assign(size_t{2} * product.row_parts, ptx::Storage::double_word);
  definition.sources.assign(product.depth * (product.row_parts + 1) + 2 * product.row_parts, ptx::Storage::double_word);
  return definition;
}

// The types are those of D, A, B, C and perhaps the scales.
std::optional<WarpProduct> take_warp_product(Form& form, ptx::MatrixShape shape, std::span<const Type> types) {
  using enum Modifier;
  const auto kind = form.take_one_of({kind_f8f6f4, kind_mxf8f6f4, kind_mxf4, kind_mxf4nvf4});
  const auto format = [&](Type type) {
    return kind == kind_f8f6f4 || kind == kind_mxf8f6f4 ? ElementFormat{type, 8} : unpadded(type);
  };
  const std::optional<ProductForm> taken =
      take_product(form, format(types[1]), format(types[2]), types[3], types[0], shape.k);
  const bool is_narrow_real = small_float_of(types[1]) && info(types[1]).bits <= 8;
  const bool is_scaled = kind && kind != kind_f8f6f4;
  if (!taken || (kind ? !is_narrow_real : is_narrow_real && info(types[1]).bits < 8) ||
      types.size() != (is_scaled ? 5 : 4))
    return std::nullopt;
  WarpProduct product{.form = *taken};
  if (is_narrow_real && !kind) product.form.summation = Summation::as_halves;
  if (is_scaled) {
    product.form.scales = take_scale_count(form, *kind);
    product.scale_type = types[4];
    if (product.form.scales == 0 || (types[4] != Type::ue8m0 && types[4] != Type::ue4m3)) return std::nullopt;
  }
  if (form.opcode() == ptx::Opcode::wmma && types[1] == Type::tf32)
    product.steps = std::exchange(product.form.depth, 1);
  return product;
}

Choice define_warp_product(Form& form, ptx::MatrixShape shape, std::span<const Type> types) {
  std::optional<WarpProduct> product = take_warp_product(form, shape, types);
  const bool is_plain = product && !product->form.is_sparse && product->form.scales == 0;
  const bool is_one_tile = shape.m == tile_rows && shape.n == tile_columns;
  if (!product || !Fragment::has_shape(shape) || (!is_plain && !is_one_tile)) return std::nullopt;
  ProductForm& arithmetic = product->form;
  Definition definition{.run = fastest<multiply_fragments>()};
  const auto add = [&](std::vector<ptx::Storage>& operands, ptx::MatrixShape stored, Role role, ElementFormat format) {
    const Fragment fragment(stored, role, format.bits);
    const bool is_sum = role == Role::accumulator;
    const RegisterGrid grid(fragment, unsigned(operands.size()), is_sum ? tile_columns : 128 / format.bits,
                            is_sum ? format.bits / 16 : 1);
    operands.insert(operands.end(), named_registers(fragment, role, format.type, form.opcode()), ptx::Storage::word);
    return grid;
  };
  product->d = add(definition.results, shape, Role::accumulator, unpadded(arithmetic.d));
  product->rows = add(definition.sources, {shape.m, shape.n, uint16_t(arithmetic.is_sparse ? shape.k / 2 : shape.k)},
                      Role::a, arithmetic.a);
  product->columns = add(definition.sources, shape, Role::b, arithmetic.b);
  product->c = add(definition.sources, shape, Role::accumulator, unpadded(arithmetic.c));
  if (shape.n == 32) {
    std::swap(product->rows, product->columns);
    std::swap(arithmetic.a, arithmetic.b);
    std::swap(shape.m, shape.n);
  }
  product->row_tiles = (shape.m + tile_rows - 1) / tile_rows;
  product->column_tiles = shape.n / tile_columns;
  product->first_extra = unsigned(definition.sources.size());
  definition.sources.insert(definition.sources.end(), (arithmetic.is_sparse ? 2 : 0) + (arithmetic.scales != 0 ? 6 : 0),
                            ptx::Storage::word);
  if (is_plain && is_one_tile && form.opcode() == ptx::Opcode::mma && arithmetic.depth == 2 &&
      arithmetic.c == arithmetic.d)
    definition.run = arithmetic.d == Type::f16 ? multiply_one_tile<2> : multiply_one_tile<4>;
  product->multiplier = Multiplier(arithmetic);
  definition.details = std::make_shared<WarpProduct>(*product);
  return definition;
}

}  // namespace

Choice define_matrix_product(Form& form) {
  std::vector<Type> types = form.instruction().types;
  if (types.size() == 2) types.insert(types.begin() + 1, 2, Type::f16);
  const auto shape = form.take_shape();
  if (!shape || types.size() < 4) return std::nullopt;
  const bool is_by_quads = shape == ptx::MatrixShape{8, 8, 4} && types[1] == Type::f16;
  if (!is_by_quads) form.ignore({Modifier::row, Modifier::col});  // a fragment is the same whichever way it was loaded
  Choice definition = is_by_quads                          ? define_quad_product(form)
                      : types == std::vector(4, Type::f64) ? define_double_product(form, *shape)
                                                           : define_warp_product(form, *shape, types);
  if (definition)
    definition->description = {.unit = Unit::tensor, .multiply_adds = uint32_t{shape->m} * shape->n * shape->k};
  return definition;
}

}  // namespace drywarp::isa
