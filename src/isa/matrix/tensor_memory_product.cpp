// tcgen05.mma, which one thread issues for a block or a pair of them. Its shape and types come from a descriptor.
#include "isa/arithmetic/small_float.h"
#include "isa/async/in_flight.h"
#include "isa/matrix/product_form.h"
#include "isa/matrix/tensor_memory.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Type;

// The sources are [D], A's descriptor or [A], B's descriptor, [metadata] for a sparse A, the instruction's descriptor,
// either [A's scales] and [B's] or a mask of lanes to leave alone, whether to add D, and a power of two to divide D by.
struct IssuedProduct {
  Modifier kind = Modifier::kind_f16;
  bool is_for_pair = false;
  bool is_weight_stationary = false;
  bool is_sparse = false;
  bool has_a_in_tensor_memory = false;
  uint8_t scales = 0;
  unsigned mask_words = 0;
  bool divides_sums = false;

  unsigned blocks() const { return is_for_pair ? 2 : 1; }
  unsigned descriptor_source() const { return is_sparse ? 4 : 3; }
  unsigned accumulate_source() const { return descriptor_source() + 1 + (scales != 0 ? 2 : mask_words); }
  bool is_of_nibbles() const { return kind == Modifier::kind_mxf4 || kind == Modifier::kind_mxf4nvf4; }
};

// Type::pred stands for a code that the kind does not have.
ElementFormat format_of(const IssuedProduct& issued, unsigned code) {
  using enum Type;
  if (issued.is_of_nibbles()) return {code == 1 ? e2m1 : pred, 4};
  if (issued.kind == Modifier::kind_f16) return {code == 0 ? f16 : code == 1 ? bf16 : pred, 16};
  if (issued.kind == Modifier::kind_tf32) return {code == 2 ? tf32 : pred, 32};
  if (issued.kind == Modifier::kind_i8) return {code == 0 ? u8 : code == 1 ? s8 : pred, 8};
  return {std::array{e4m3, e5m2, pred, e2m3, e3m2, e2m1, pred, pred}[code], 8};
}

// One lane's operands. Making one faults where they break the manual's rules.
class BlockProduct {
 public:
  BlockProduct(const Operation& operation, const Warp& warp, unsigned lane)
      : issued_(details_of<IssuedProduct>(operation)),
        operands_(operation, warp, lane),
        warp_(warp),
        descriptor_(operands_.word(issued_.descriptor_source())),
        accumulates_((operation.predicate(warp, issued_.accumulate_source()) & lane_bit(lane)) != 0),
        form_(read_form()),
        rows_(bits(24, 5) * 16 / issued_.blocks()),
        columns_(bits(17, 6) * 8),
        first_rank_(operands_.first_rank(issued_.is_for_pair)),
        sums_(address_in(0)) {
    const unsigned least_rows = issued_.is_weight_stationary                  ? 32
                                : issued_.scales != 0 && !issued_.is_for_pair ? 128
                                                                              : 64;
    operands_.require(std::has_single_bit(rows_) && rows_ >= least_rows && rows_ <= TensorMemory::lanes,
                      "the instruction descriptor has an M that this form of tcgen05.mma lacks");
    operands_.require(
        columns_ != 0 && columns_ <= 256 && columns_ % (issued_.is_weight_stationary ? 64 : 8 * issued_.blocks()) == 0,
        "the instruction descriptor has an N that this form of tcgen05.mma lacks");
    require_matrix(sums_, columns_ / column_groups());
    if (issued_.has_a_in_tensor_memory) require_matrix(address_in(1), 4 * form_.depth);
  }

  void list(bool is_b, StretchVisitor visit) const {
    for (unsigned block = 0; block < issued_.blocks(); ++block) {
      operands_.list_matrix(shared_matrix(is_b), first_rank_ + block, is_b ? columns_ / issued_.blocks() : rows_,
                            is_b ? form_.dense_depth() : form_.depth, visit);
    }
  }

  void run() const {
    alignas(64) ColumnTiles b;
    read_columns(b);
    const Multiplier multiplier(form_);
    for (unsigned block = 0; block < issued_.blocks(); ++block) {
      for (unsigned lane = sums_.lane; lane < TensorMemory::lanes;
           lane += uses_half_of_lanes() ? 2 * tile_rows : tile_rows)
        multiply_rows(block, lane, b, multiplier);
    }
  }

 private:
  using ColumnTiles = std::array<std::array<CoreMatrix, max_depth>, 256 / tile_columns>;

  // A core matrix of tensor memory has four neighbouring columns, where a tile's sums have every other one.
  static unsigned column_of_line(unsigned line) { return line % 2 * 4 + line / 2; }

  uint32_t bits(unsigned first, unsigned count) const { return descriptor_ >> first & ((1U << count) - 1); }
  TensorAddress address_in(size_t source) const { return TensorAddress::of(operands_.word(source)); }
  // With fewer rows than lanes, either each warp's lanes are half used, or the columns are dealt out over the lanes.
  bool uses_half_of_lanes() const {
    return rows_ == 64 && !issued_.is_weight_stationary && (!issued_.is_for_pair || issued_.is_sparse);
  }
  unsigned column_groups() const { return uses_half_of_lanes() ? 1 : TensorMemory::lanes / rows_; }

  ProductForm read_form() const {
    const ElementFormat a = format_of(issued_, bits(7, 3)), b = format_of(issued_, bits(10, 3));
    const Type sum =
        issued_.scales != 0 ? Type::f32 : std::array{Type::f16, Type::f32, Type::s32, Type::pred}[bits(4, 2)];
    std::optional<ProductForm> form =
        product_of(a, b, sum, sum, (issued_.is_sparse ? 512 : 256) / a.bits, issued_.is_sparse);
    operands_.require(form.has_value(), "the instruction descriptor has types that this kind of tcgen05.mma lacks");
    operands_.require((bits(2, 1) != 0) == issued_.is_sparse,
                      "the instruction and its descriptor must both be sparse, or neither");
    operands_.require(!issued_.is_of_nibbles() || bits(31, 1) == 0, "only sm_103a multiplies with K = 96");
    form->saturates = sum == Type::s32 && bits(3, 1) != 0;
    form->scales = issued_.scales;
    return *form;
  }

  void require_columns(uint32_t first, uint32_t count) const {
    for (unsigned block = 0; block < issued_.blocks(); ++block)
      operands_.require_columns(first_rank_ + block, first, count);
  }

  void require_matrix(TensorAddress start, uint32_t columns) const {
    operands_.require((start.lane == 0 || (start.lane == 16 && uses_half_of_lanes())) && start.lane == sums_.lane &&
                          start.column % 4 == 0,
                      "A and D in tensor memory must begin at a multiple of 4 columns, and at lane 0, or both at 16 "
                      "where they use half of the lanes");
    require_columns(start.column, columns);
  }

  SharedMatrix shared_matrix(bool is_b) const {
    const ElementFormat format = is_b ? form_.b : form_.a;
    const bool is_transposed = bits(is_b ? 16 : 15, 1) != 0;
    operands_.require(!is_transposed || info(format.type).bits >= 8,
                      "a matrix of 4-bit or 6-bit elements cannot be transposed");
    return operands_.shared_matrix(is_b ? 2 : 1, format.bits, is_transposed);
  }

  void read_shared(const SharedMatrix& source, ElementFormat format, unsigned block, unsigned line, unsigned part,
                   CoreMatrix& matrix) const {
    source.read(warp_.block->cluster_shared[first_rank_ + block], line, part, matrix);
    if (const unsigned own_bits = format.bits == 8 ? info(format.type).bits : 8; own_bits < 8)
      spread_to_bytes(matrix, own_bits, own_bits == 4 ? 2 : 0);
  }

  // Each block of a pair has half of them.
  void read_columns(ColumnTiles& tiles) const {
    const SharedMatrix source = shared_matrix(true);
    const unsigned own = columns_ / issued_.blocks();
    for (unsigned column = 0; column < columns_; column += tile_columns) {
      for (unsigned part = 0; part < form_.dense_depth(); ++part) {
        CoreMatrix matrix;
        read_shared(source, form_.b, column / own, column % own, part, matrix);
        for (size_t line = 0; line < tile_columns; ++line)
          std::memcpy(&tiles[column / tile_columns][part][4 * line], &matrix[size_t{4} * column_of_line(line)],
                      line_size);
      }
    }
  }

  // Each warp's lanes have a copy, in which a column serves 32 lines.
  LineScales scales_of(const TensorMemory& memory, bool is_b, unsigned lane, unsigned line) const {
    const unsigned column = address_in(issued_.descriptor_source() + (is_b ? 2 : 1)).column + line / 32;
    operands_.require(memory.is_allocated(column, 1), "the scales' columns of tensor memory are not allocated");
    return scales_in(memory.cell(lane / 32 * 32 + line % 32, column), bits(is_b ? 4 : 29, 2), issued_.scales,
                     bits(23, 1) != 0 ? Type::ue8m0 : Type::ue4m3);
  }

  std::array<uint64_t, tile_rows> sparse_indices(const TensorMemory& memory, unsigned lane) const {
    const bool is_by_halves = form_.sparse_unit_bits() == 16;
    const unsigned column = address_in(3).column + (is_by_halves ? bits(0, 2) : 0);
    require_columns(column, is_by_halves ? 1 : 2);
    std::array<uint64_t, tile_rows> indices;
    for (unsigned row = 0; row < tile_rows; ++row) {
      const auto half = [&](unsigned part) {
        return element<uint16_t>(memory.cell(lane + row % 8 + 8 * part, column), row / 8);
      };
      indices[row] = is_by_halves
                         ? pack_halves(half(0), half(1))
                         : memory.cell(lane + row, column) | uint64_t{memory.cell(lane + row, column + 1)} << 32;
    }
    return indices;
  }

  void multiply_rows(unsigned block, unsigned lane, const ColumnTiles& b, const Multiplier& multiplier) const {
    const TensorMemory& memory = operands_.memory_of(first_rank_ + block);
    const unsigned first_row = uses_half_of_lanes() ? lane / 32 * tile_rows : lane % rows_;
    const uint32_t signs = form_.d != Type::s32 && bits(13, 1) != bits(14, 1) ? form_.a.sign_bits() : 0;
    alignas(64) std::array<CoreMatrix, 4> a;
    TileRows rows;
    for (unsigned part = 0; part < a.size(); ++part) {
      if (issued_.has_a_in_tensor_memory) {
        a[part] = memory.matrix(lane + part % 2 * 8, address_in(1).column + part / 2 * 4);
      } else {
        read_shared(shared_matrix(false), form_.a, block, first_row + part % 2 * 8, part / 2, a[part]);
      }
      for (uint32_t& word : a[part]) word ^= signs;
      rows.parts[part] = &a[part];
    }
    std::array<LineScales, tile_rows> row_scales;
    for (unsigned row = 0; issued_.scales != 0 && row < tile_rows; ++row)
      row_scales[row] = scales_of(memory, false, lane, first_row + row);
    const auto indices = issued_.is_sparse ? sparse_indices(memory, lane) : std::array<uint64_t, tile_rows>{};
    rows.scales = row_scales.data();
    rows.sparse_indices = indices.data();

    const TileProduct product(multiplier, rows, warp_.grid());
    const unsigned count = columns_ / column_groups(), first_column = column_groups() == 1 ? 0 : lane / rows_ * count;
    const unsigned mask_source = issued_.descriptor_source() + 1 + block * 4 + lane / 32;
    const auto kept_rows = uint16_t(issued_.mask_words != 0 ? operands_.word(mask_source) >> lane % 32 : 0);
    for (unsigned column = 0; column < count; column += tile_columns) {
      std::array<LineScales, tile_columns> scales;
      for (unsigned line = 0; issued_.scales != 0 && line < tile_columns; ++line)
        scales[line] = scales_of(memory, true, lane, column + column_of_line(line));
      TileColumns columns{.scales = scales.data()};
      for (unsigned part = 0; part < max_depth; ++part)
        columns.parts[part] = &b[(first_column + column) / tile_columns][part];
      TileSums d;
      for (unsigned reg = 0; reg < d.size(); ++reg)
        d[reg] = &memory.matrix(lane + reg / 2 * 8, sums_.column + column + reg % 2 * 4);
      if (form_.d != Type::f16 && kept_rows == 0 && !issued_.divides_sums) {
        product.multiply(columns, accumulates_ ? d : zero_sums(), d);
      } else {
        multiply_through_copy(product, columns, d, kept_rows);
      }
    }
  }

  // An f16 has a cell of its own.
  void multiply_through_copy(const TileProduct& product, const TileColumns& columns, const TileSums& cells,
                             unsigned kept_rows) const {
    const bool is_half = form_.d == Type::f16;
    const float factor =
        issued_.divides_sums ? 1 / float(1 << operands_.word(issued_.accumulate_source() + 1) % 16) : 1;
    alignas(64) std::array<CoreMatrix, 4> sums{};
    for (unsigned reg = 0; accumulates_ && reg < cells.size(); ++reg) {
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        uint32_t sum = (*cells[reg])[lane];
        if (factor != 1)
          sum = is_half ? f16_format.encode(f16_format.decode(sum) * factor)
                        : to_stored(from_stored<float>(sum) * factor);
        is_half ? sums[reg / 2][lane] |= (sum & 0xffff) << reg % 2 * 16 : sums[reg][lane] = sum;
      }
    }
    const TileSums copy{sums.data(), &sums[1], &sums[2], &sums[3]};
    product.multiply(columns, copy, copy);
    for (unsigned reg = 0; reg < cells.size(); ++reg) {
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        if ((kept_rows >> (reg / 2 * 8 + lane / 4) & 1) == 0)
          (*cells[reg])[lane] = is_half ? element<uint16_t>(sums[reg / 2][lane], reg % 2) : sums[reg][lane];
      }
    }
  }

  const IssuedProduct& issued_;
  IssuedOperands operands_;
  const Warp& warp_;
  uint32_t descriptor_;
  bool accumulates_;
  ProductForm form_;
  unsigned rows_;  // of each block
  unsigned columns_;
  unsigned first_rank_;
  TensorAddress sums_;
};

void multiply_in_tensor_memory(const Operation& operation, Warp& warp, Mask active) {
  for_each_lane(active, [&](unsigned lane) { BlockProduct(operation, warp, lane).run(); });
}

template <bool IsB>
void list_factor(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  for_each_lane(active, [&](unsigned lane) { BlockProduct(operation, warp, lane).list(IsB, visit); });
}

}  // namespace

Choice define_tensor_memory_product(Form& form) {
  using enum Modifier;
  using ptx::Storage;
  const std::vector<ptx::Operand>& sources = form.instruction().sources;
  const auto kind =
      form.take_one_of({kind_f16, kind_tf32, kind_i8, kind_f8f6f4, kind_mxf8f6f4, kind_mxf4, kind_mxf4nvf4});
  const auto group = form.take_one_of({cta_group_1, cta_group_2});
  if (!kind || !group || sources.size() < 5) return std::nullopt;
  form.ignore({collector_a_fill, collector_a_use, collector_a_lastuse, collector_a_discard});
  IssuedProduct issued{*kind, group == cta_group_2, form.take(ws), form.take(sp), sources[1].is_address};
  if (kind == kind_mxf8f6f4 || issued.is_of_nibbles()) {
    issued.scales = take_scale_count(form, *kind);
    if (issued.scales == 0) return std::nullopt;
  } else if (!issued.is_weight_stationary) {
    if (sources.size() > issued.accumulate_source() + 2) issued.mask_words = 4 * issued.blocks();
    issued.divides_sums = sources.size() > issued.accumulate_source() + 1 && (kind == kind_f16 || kind == kind_tf32);
  }
  Definition definition{.run = fastest<multiply_in_tensor_memory>()};
  definition.sources.assign(issued.accumulate_source() + 1 + issued.divides_sums, Storage::word);
  definition.sources[issued.accumulate_source()] = Storage::predicate;
  for (const unsigned source : {1, 2}) {
    if (source == 1 && issued.has_a_in_tensor_memory) continue;
    definition.sources[source] = Storage::double_word;
    definition.description.accesses.push_back(
        matrix_read(source, source == 2 ? list_factor<true> : list_factor<false>));
  }
  definition.details = std::make_shared<IssuedProduct>(issued);
  return issued_later(std::move(definition), Completion::pipeline);
}

}  // namespace drywarp::isa
