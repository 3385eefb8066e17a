// wgmma. Each of a warpgroup's four warps computes its own 16 rows.
//
// A card's assembler lets nothing touch the accumulator before the wait, so the product is computed when it is issued.
// It stays in flight only for the observers. One warp's wait must also cover the others' reads of shared memory, so
// the parser follows each commit with the warpgroup's barrier.
#include "isa/async/in_flight.h"
#include "isa/families.h"
#include "isa/host.h"
#include "isa/matrix/product_form.h"
#include "isa/matrix/shared_matrix.h"
#include "isa/memory/address.h"

namespace drywarp::isa {
namespace {

constexpr unsigned max_column_tiles = 32;

// The sources are A or its descriptor, B's descriptor, the metadata and its selector for a sparse A, whether to add the
// accumulator, some immediates, and last the accumulator.
struct GroupProduct {
  ProductForm form;
  unsigned column_tiles = 1;
  bool has_a_in_registers = false;
  bool negates = false, transposes_a = false, transposes_b = false;
  unsigned first_sum = 0;
  Multiplier multiplier;

  unsigned b_source() const { return has_a_in_registers ? 4 : 1; }
  unsigned scale_source() const { return b_source() + (form.is_sparse ? 3 : 1); }
};

SharedMatrix matrix_of(const Operation& operation, const Warp& warp, Mask active, bool is_b) {
  const auto& product = details_of<GroupProduct>(operation);
  const uint64_t descriptor = operation.source<uint64_t>(warp, is_b ? product.b_source() : 0)[first_lane(active)];
  return {descriptor,
          {std::array{16U, 128U, 64U, 32U}[descriptor >> 62]},
          product.form.a.bits,
          is_b ? product.transposes_b : product.transposes_a};
}

unsigned first_row_of(const Warp& warp) { return warp.index % warpgroup_warps * tile_rows; }

// The warpgroup reads B once, so each warp answers for a quarter.
template <bool IsB>
void list_matrix(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  const auto& product = details_of<GroupProduct>(operation);
  const SharedMatrix matrix = matrix_of(operation, warp, active, IsB);
  const unsigned first = first_row_of(warp) / (IsB ? 2 : 1),
                 end = IsB ? product.column_tiles * tile_columns : first + tile_rows;
  for (unsigned line = first; line < end; line += IsB ? warpgroup_warps * tile_columns : 8) {
    for (unsigned part = 0; part < (IsB ? product.form.dense_depth() : product.form.depth); ++part) {
      matrix.for_each_piece(line, part, [&](uint32_t address, uint32_t size) {
        visit({first_lane(active), generic_window(ptx::Space::shared) | address, size});
      });
    }
  }
}

void multiply_by_warpgroup(const Operation& operation, Warp& warp, Mask active) {
  const auto& product = details_of<GroupProduct>(operation);
  const ProductForm& form = product.form;
  if (active != all_lanes ||
      uint64_t{warp.index | (warpgroup_warps - 1)} * warp_size >= warp.grid().block_size.volume())
    raise_illegal(operation, first_lane(active), "wgmma needs all 128 threads of a warpgroup");
  const std::byte* const shared = warp.block->shared;

  alignas(64) std::array<CoreMatrix, 4> a;
  TileRows rows;
  const uint32_t signs = product.negates ? form.a.sign_bits() : 0;
  for (unsigned part = 0; part < a.size(); ++part) {
    if (product.has_a_in_registers) {
      a[part] = operation.source<uint32_t>(warp, part);
    } else {
      matrix_of(operation, warp, active, false).read(shared, first_row_of(warp) + part % 2 * 8, part / 2, a[part]);
    }
    if (signs != 0) std::ranges::for_each(a[part], [signs](uint32_t& word) { word ^= signs; });
    rows.parts[part] = &a[part];
  }
  std::array<uint64_t, tile_rows> indices;
  if (form.is_sparse) {
    indices = sparse_indices_of(form, operation.source<uint32_t>(warp, product.b_source() + 1),
                                operation.source<uint32_t>(warp, product.b_source() + 2)[0]);
    rows.sparse_indices = indices.data();
  }

  // All of it first: a wide load from narrow stores that have just been made would stall.
  alignas(64) std::array<CoreMatrix, size_t{max_column_tiles} * max_depth> b;
  const unsigned depth = form.dense_depth();
  matrix_of(operation, warp, active, true).read_tiles(shared, product.column_tiles, depth, b.data());

  const TileProduct tiles(product.multiplier, rows, warp.grid());
  const bool accumulates = operation.predicate(warp, product.scale_source()) % 2 != 0;
  const unsigned registers = form.d == ptx::Type::f16 ? 2 : 4;
  for (unsigned tile = 0; tile < product.column_tiles; ++tile) {
    TileColumns columns;
    for (unsigned part = 0; part < depth; ++part) columns.parts[part] = &b[tile * depth + part];
    TileSums c, d;
    for (unsigned reg = 0; reg < registers; ++reg) {
      c[reg] = reinterpret_cast<CoreMatrix*>(operation.sources[product.first_sum + tile * registers + reg].in(warp));
      d[reg] = &operation.result<uint32_t>(warp, tile * registers + reg);
    }
    tiles.multiply(columns, accumulates ? c : zero_sums(), d);
  }
}

// Reads the immediates from source `first` on. False if one is missing, or has a value that the manual does not allow.
bool read_immediates(const ptx::Instruction& instruction, size_t first, GroupProduct& product) {
  bool is_valid = true;
  const auto next_is = [&](int64_t wanted, int64_t otherwise) {
    const ptx::Operand operand = first < instruction.sources.size() ? instruction.sources[first++] : ptx::Operand{};
    is_valid = is_valid && operand.is_immediate() && (operand.value == wanted || operand.value == otherwise);
    return operand.value == wanted;
  };
  if (product.form.d != ptx::Type::s32) {
    product.negates = next_is(-1, 1);
    product.negates ^= next_is(-1, 1);
  }
  if (product.form.a.bits == 16) {
    product.transposes_a = !product.has_a_in_registers && next_is(1, 0);
    product.transposes_b = next_is(1, 0);
  }
  product.first_sum = unsigned(first);
  return is_valid;
}

Choice define_group_product(Form& form) {
  using ptx::Storage;
  const ptx::Instruction& instruction = form.instruction();
  const std::optional<ptx::MatrixShape> shape = form.take_shape();
  const std::vector<ptx::Type>& types = instruction.types;
  if (!shape || types.size() != 3 || shape->m != 64 || shape->n % tile_columns != 0 ||
      shape->n > max_column_tiles * tile_columns)
    return std::nullopt;
  const auto arithmetic = take_product(form, unpadded(types[1]), unpadded(types[2]), types[0], types[0], shape->k);
  if (!arithmetic || arithmetic->depth != 2 || arithmetic->a.bits == 4) return std::nullopt;
  GroupProduct product{*arithmetic, shape->n / tile_columns};
  if (arithmetic->a.bits == 8 && types[0] != ptx::Type::s32) product.form.summation = Summation::coarse;
  const size_t immediates = (types[0] != ptx::Type::s32 ? 2 : 0) + (arithmetic->a.bits == 16 ? 2 : 0);
  product.has_a_in_registers =
      instruction.sources.size() > instruction.results.size() + product.scale_source() + 1 + immediates;
  if (!read_immediates(instruction, product.scale_source() + 1, product)) return std::nullopt;

  Definition definition{
      .run = fastest<multiply_by_warpgroup>(),
      .description = {
          .unit = Unit::tensor, .completion = Completion::warpgroup, .multiply_adds = tile_rows * shape->n * shape->k}};
  definition.results.assign(size_t{product.column_tiles} * (types[0] == ptx::Type::f16 ? 2 : 4), Storage::word);
  definition.sources.assign(product.first_sum + definition.results.size(), Storage::word);
  definition.sources[product.scale_source()] = Storage::predicate;
  const auto add_read = [&](unsigned source, Footprint footprint) {
    definition.sources[source] = Storage::double_word;
    definition.description.accesses.push_back(matrix_read(source, footprint));
  };
  if (!product.has_a_in_registers) add_read(0, list_matrix<false>);
  add_read(product.b_source(), list_matrix<true>);
  product.multiplier = Multiplier(product.form);
  definition.details = std::make_shared<GroupProduct>(product);
  return definition;
}

}  // namespace

Choice define_warpgroup_product(Form& form) {
  using enum ptx::Modifier;
  form.ignore({sync, aligned});
  const auto name = form.take_one_of({mma_async, fence_, commit_group, wait_group});
  if (!name) return std::nullopt;
  Choice definition =
      name == mma_async ? define_group_product(form) : Definition{.run = do_nothing, .description = {Unit::none}};
  if (!definition) return std::nullopt;
  if (name == wait_group) definition->sources = {ptx::Storage::word};
  definition->description.groups = {Completion::warpgroup, name == commit_group, name == wait_group};
  definition->convergence = Convergence::whole_warp;
  definition->description.is_collective = true;
  return definition;
}

}  // namespace drywarp::isa
