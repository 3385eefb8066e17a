// The tcgen05 instructions that allocate tensor memory, fill it and read it, and that wait for its pipeline.
// Loads and stores take effect at once.
#include "isa/matrix/tensor_memory.h"

#include "isa/async/in_flight.h"
#include "isa/async/mbarrier.h"
#include "isa/families.h"
#include "isa/lanewise.h"
#include "isa/matrix/fragment.h"

namespace drywarp::isa {
namespace {

uint32_t column_count(const IssuedOperands& operands) {
  const uint32_t count = operands.word(1);
  operands.require(std::has_single_bit(count) && count >= 32 && count <= TensorMemory::columns,
                   "tensor memory is allocated in 32, 64, 128, 256 or 512 columns");
  return count;
}

// The two blocks of a pair each allocate their own, and so get the same address.
void allocate_columns(const Operation& operation, Warp& warp, Mask active) {
  const unsigned lane = first_lane(active);
  const IssuedOperands operands(operation, warp, lane);
  TensorMemory& memory = operands.memory_of(warp.block->cluster_rank);
  operands.require(memory.may_allocate(), "the block has given up its right to allocate tensor memory");
  const std::optional<uint32_t> first = memory.allocate(column_count(operands));
  if (!first)
    raise(
        {FaultKind::deadlock, &operation, lane, 0, "the block itself holds the tensor memory that it would wait for"});
  const ptx::Space space = operation.instruction->space();
  std::memcpy(resolve(operation, warp, lane, {space, lane_address(operation, warp, 0, space, lane)}, 4, 4, true),
              &*first, 4);
}

void free_columns(const Operation& operation, Warp& warp, Mask active) {
  const IssuedOperands operands(operation, warp, first_lane(active));
  const uint32_t first = operands.word(0), count = column_count(operands);
  operands.require_columns(warp.block->cluster_rank, first, count);
  operands.memory_of(warp.block->cluster_rank).free(first, count);
}

void relinquish_permit(const Operation& /*operation*/, Warp& warp, Mask /*active*/) {
  warp.block->cluster_tensor_memory[warp.block->cluster_rank].relinquish();
}

// A load's sources are [address], and for the shape in two halves the second one's offset. A store's values follow.
struct CellTransfer {
  ptx::Modifier shape;
  uint8_t registers = 1;
  bool is_by_halves = false;  // a register is the low halves of two neighbouring cells
};

// The place of a lane's element is the sum of these two.
TensorAddress place_of_lane(ptx::Modifier shape, unsigned lane) {
  switch (shape) {
    case ptx::Modifier::lanes_32x32b: return {lane, 0};
    case ptx::Modifier::lanes_16x32bx2: return {lane % 16, 0};
    case ptx::Modifier::lanes_16x64b: return {lane / 4 + lane % 2 * 8, lane / 2 % 2};
    case ptx::Modifier::lanes_16x128b: return {lane / 4, lane % 4};
    default: return {lane / 4, lane % 4 * 2};
  }
}

TensorAddress place_of_register(ptx::Modifier shape, unsigned reg) {
  switch (shape) {
    case ptx::Modifier::lanes_16x64b: return {0, 2 * reg};
    case ptx::Modifier::lanes_16x128b: return {reg % 2 * 8, reg / 2 * 4};
    case ptx::Modifier::lanes_16x256b: return {reg / 2 % 2 * 8, reg / 4 * 8 + reg % 2};
    default: return {0, reg};
  }
}

template <bool Stores>
void transfer_cells(const Operation& operation, Warp& warp, Mask active) {
  const auto [shape, registers, is_by_halves] = options_of<CellTransfer>(operation);
  const IssuedOperands operands(operation, warp, first_lane(active));
  const TensorAddress start = TensorAddress::of(operands.word(0));
  const bool has_offset = shape == ptx::Modifier::lanes_16x32bx2;
  const uint32_t offset = has_offset ? operands.word(1) : 0, cells = is_by_halves ? 2 : 1;
  const TensorAddress last_lane = place_of_lane(shape, warp_size - 1), last = place_of_register(shape, registers - 1);
  const uint32_t own_lanes = warp.index % warpgroup_warps * TensorMemory::lanes_of_warp;
  operands.require(active == all_lanes, "all lanes of a warp must access tensor memory together");
  operands.require(
      start.lane >= own_lanes && start.lane + last_lane.lane + last.lane < own_lanes + TensorMemory::lanes_of_warp,
      "warp w of a warpgroup can reach only the lanes 32w to 32w + 31 of tensor memory");
  const unsigned rank = warp.block->cluster_rank;
  for (const uint32_t first : {start.column, start.column + offset})
    operands.require_columns(rank, first, (last_lane.column + last.column + 1) * cells);

  Lanes<TensorAddress> places;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const TensorAddress own = place_of_lane(shape, lane);
    places[lane] = {start.lane + own.lane, start.column + own.column * cells + lane / 16 * offset};
  }
  const TensorMemory& memory = operands.memory_of(rank);
  for (unsigned reg = 0; reg < registers; ++reg) {
    const TensorAddress step = place_of_register(shape, reg);
    auto* values = reinterpret_cast<uint32_t*>(
        (Stores ? operation.sources[1 + has_offset + reg] : operation.results[reg]).in(warp));
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      const auto cell = [&](unsigned next) -> uint32_t& {
        return memory.cell(places[lane].lane + step.lane, places[lane].column + step.column * cells + next);
      };
      if (!Stores) {
        values[lane] = cells == 1 ? cell(0) : (cell(0) & 0xffff) | cell(1) << 16;
      } else if (cells == 1) {
        cell(0) = values[lane];
      } else {
        cell(0) = values[lane] & 0xffff;
        cell(1) = values[lane] >> 16;
      }
    }
  }
}

Choice define_cell_transfer(Form& form, bool stores) {
  using enum ptx::Modifier;
  const auto shape = form.take_one_of({lanes_32x32b, lanes_16x32bx2, lanes_16x64b, lanes_16x128b, lanes_16x256b});
  constexpr std::array counts{x1, x2, x4, x8, x16, x32, x64, x128};
  const auto repeats =
      1U << (std::ranges::find_if(counts, [&](auto count) { return form.take(count); }) - counts.begin());
  const unsigned registers = repeats * (shape == lanes_16x256b ? 4 : shape == lanes_16x128b ? 2 : 1);
  if (!shape || registers > 128) return std::nullopt;
  Definition definition{
      .run = stores ? transfer_cells<true> : transfer_cells<false>,
      .options = pack_options(CellTransfer{*shape, uint8_t(registers), form.take(stores ? unpack_16b : pack_16b)}),
      .description = {Unit::tensor}};
  definition.sources.assign((shape == lanes_16x32bx2 ? 2 : 1) + (stores ? registers : 0), ptx::Storage::word);
  definition.results.assign(stores ? 0 : registers, ptx::Storage::word);
  return definition;
}

// Sources: [address], descriptor. Fewer rows than lanes are repeated.
struct SharedCopy {
  uint8_t rows = TensorMemory::lanes, depth = 1;
  bool repeats_in_neighbours = false;  // two warps in a row get the same rows, and not every other one
  uint8_t packed_bits = 0;
  bool is_for_pair = false;
};

// Calls `visit(operands, source, rank)` for each block of each lane's copy.
template <class Visit>
void for_each_shared_copy(const Operation& operation, const Warp& warp, Mask active, Visit visit) {
  const auto copy = options_of<SharedCopy>(operation);
  for_each_lane(active, [&](unsigned lane) {
    const IssuedOperands operands(operation, warp, lane);
    const TensorAddress target = TensorAddress::of(operands.word(0));
    operands.require(target.lane == 0 && target.column % 4 == 0,
                     "a copy to tensor memory must begin at lane 0, and at a multiple of 4 columns");
    for (unsigned block = 0; block < (copy.is_for_pair ? 2U : 1U); ++block) {
      const unsigned rank = operands.first_rank(copy.is_for_pair) + block;
      operands.require_columns(rank, target.column, 4 * copy.depth);
      visit(operands, operands.shared_matrix(1, 32, false), rank);
    }
  });
}

void list_copied(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  const auto copy = options_of<SharedCopy>(operation);
  for_each_shared_copy(operation, warp, active,
                       [&](const IssuedOperands& operands, const SharedMatrix& source, unsigned rank) {
                         operands.list_matrix(source, rank, copy.rows, copy.depth, visit);
                       });
}

void copy_from_shared(const Operation& operation, Warp& warp, Mask active) {
  const auto copy = options_of<SharedCopy>(operation);
  for_each_shared_copy(
      operation, warp, active, [&](const IssuedOperands& operands, const SharedMatrix& source, unsigned rank) {
        for (unsigned lane = 0; lane < TensorMemory::lanes; lane += 8) {
          const unsigned row = copy.repeats_in_neighbours ? lane / 64 * 32 + lane % 32 : lane % copy.rows;
          for (unsigned part = 0; part < copy.depth; ++part) {
            CoreMatrix& matrix = operands.memory_of(rank).matrix(lane, operands.word(0) + 4 * part);
            source.read(warp.block->cluster_shared[rank], row, part, matrix);
            if (copy.packed_bits != 0) spread_to_bytes(matrix, copy.packed_bits, copy.packed_bits == 4 ? 2 : 0);
          }
        }
      });
}

Choice define_shared_copy(Form& form, bool is_for_pair) {
  using enum ptx::Modifier;
  const auto shape = form.take_one_of({lanes_128x256b, lanes_128x128b, lanes_64x128b, lanes_32x128b});
  const auto repeat = shape == lanes_64x128b ? form.take_one_of({warpx2_01_23, warpx2_02_13}) : std::nullopt;
  if (!shape || (shape == lanes_64x128b && !repeat) || (shape == lanes_32x128b && !form.take(warpx4)))
    return std::nullopt;
  const SharedCopy copy{uint8_t(shape == lanes_32x128b ? 32
                                : repeat               ? 64
                                                       : 128),
                        uint8_t(shape == lanes_128x256b ? 2 : 1), repeat == warpx2_01_23,
                        uint8_t(take_packed_bits(form)), is_for_pair};
  return issued_later({.run = copy_from_shared,
                       .sources = {ptx::Storage::word, ptx::Storage::double_word},
                       .options = pack_options(copy),
                       .description = {.accesses = {matrix_read(1, list_copied)}}},
                      Completion::pipeline);
}

// Sources: [mbarrier], and perhaps a mask of ranks.
void list_committed(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  const ptx::Space space = operation.instruction->space();
  const bool multicasts = operation.options != 0;
  for_each_lane(active, [&](unsigned lane) {
    const SpaceAddress where{space, lane_address(operation, warp, 0, space, lane)};
    for_each_lane(multicasts ? uint16_t(operation.source<uint32_t>(warp, 1)[lane]) : 1, [&](unsigned rank) {
      visit({lane, to_generic(multicasts ? in_block(where, rank) : where, warp.grid()), sizeof(Mbarrier)});
    });
  });
}

void arrive_after_pipeline(const Operation& operation, Warp& warp, Mask active) {
  list_committed(operation, warp, active, [&](Stretch barrier) {
    Mbarrier::find(operation, warp, barrier.lane, {ptx::Space::generic, barrier.address}).arrive(1);
  });
}

Choice define_pipeline_commit(Form& form) {
  if (!form.take(ptx::Modifier::mbarrier_arrive_one)) return std::nullopt;
  const ptx::Space space = form.instruction().space();
  Access signal = signal_of(0, space, {Order::release, Scope::cluster});
  signal.footprint = list_committed;
  Definition definition{.run = arrive_after_pipeline,
                        .sources = {address_storage(space)},
                        .options = form.take(ptx::Modifier::multicast_cluster) ? 1U : 0U,
                        .description = {.accesses = {signal}}};
  if (definition.options != 0) definition.sources.push_back(ptx::Storage::word);
  return issued_later(std::move(definition), Completion::pipeline);
}

// Those that a whole warp runs together.
Choice define_by_warp(Form& form) {
  using enum ptx::Modifier;
  using ptx::Storage;
  if (const auto direction = form.take_one_of({ld, st})) return define_cell_transfer(form, direction == st);
  if (form.take_one_of({wait_ld, wait_st})) return Definition{.run = do_nothing, .description = {Unit::none}};
  if (form.take(relinquish_alloc_permit)) return Definition{.run = relinquish_permit, .description = {Unit::none}};
  if (form.take(dealloc))
    return Definition{.run = free_columns, .sources = {Storage::word, Storage::word}, .description = {Unit::none}};
  if (!form.take(alloc)) return std::nullopt;
  const ptx::Space space = form.instruction().space();
  const Access write{
      .space = space, .data = Access::Data::other, .writes = true, .size = 4, .element_size = 4, .lanes = 1};
  return Definition{.run = allocate_columns,
                    .sources = {address_storage(space), Storage::word},
                    .description = {.unit = Unit::memory, .accesses = {write}}};
}

}  // namespace

std::optional<uint32_t> TensorMemory::allocate(uint32_t count) {
  if (!cells_) cells_ = std::make_unique<Cells>();
  for (uint32_t first = 0; first + count <= columns; first += unit) {
    if ((allocated_ & units_of(first, count)) != 0) continue;
    allocated_ |= units_of(first, count);
    return first;
  }
  return std::nullopt;
}

SharedMatrix IssuedOperands::shared_matrix(size_t source, unsigned element_bits, bool is_transposed) const {
  constexpr auto swizzles = std::to_array<Swizzle>({{}, {128, 32}, {128}, {}, {64}, {}, {32}});
  const uint64_t descriptor = operation_.source<uint64_t>(warp_, source)[lane_], mode = descriptor >> 61;
  require((descriptor >> 46 & 7) == 1, "bits 46 to 48 of a shared-memory descriptor must be 1");
  require(mode < 3 || mode % 2 == 0, "a shared-memory descriptor has no swizzle 3, 5 or 7");
  require((descriptor >> 52 & 1) == 0, "only sm_103a takes a leading dimension as an address");
  require(!is_transposed || (element_bits == 32) == (mode == 1),
          "a transposed matrix has the swizzle with units of 32 bytes if, and only if, it is of tf32");
  return {descriptor, swizzles[mode], element_bits, is_transposed};
}

unsigned IssuedOperands::first_rank(bool is_for_pair) const {
  require(!is_for_pair || warp_.grid().cluster_size.volume() % 2 == 0,
          "cta_group::2 needs a cluster with an even number of blocks");
  return warp_.block->cluster_rank & (is_for_pair ? ~1U : ~0U);
}

void IssuedOperands::require_columns(unsigned rank, uint32_t first, uint32_t count) const {
  require(memory_of(rank).is_allocated(first, count), "these columns of tensor memory are not allocated");
}

void IssuedOperands::list_matrix(const SharedMatrix& matrix, unsigned rank, unsigned lines, unsigned depth,
                                 StretchVisitor visit) const {
  for (unsigned line = 0; line < lines; line += 8) {
    for (unsigned part = 0; part < depth; ++part) {
      matrix.for_each_piece(line, part, [&](uint32_t address, uint32_t size) {
        visit({lane_, to_generic(in_block({ptx::Space::shared, address}, rank), warp_.grid()), size});
      });
    }
  }
}

Choice define_tensor_memory(Form& form) {
  using enum ptx::Modifier;
  if (form.take(mma)) return define_tensor_memory_product(form);
  if (form.take_one_of({fence_before_thread_sync, fence_after_thread_sync}))
    return Definition{.run = do_nothing, .description = {Unit::none}};
  const bool is_for_pair = form.take_one_of({cta_group_1, cta_group_2}) == cta_group_2;
  if (form.take(commit_)) return define_pipeline_commit(form);
  if (form.take(cp)) return define_shared_copy(form, is_for_pair);
  form.ignore({sync, aligned});
  Choice definition = define_by_warp(form);
  if (!definition) return std::nullopt;
  definition->convergence = Convergence::whole_warp;
  definition->description.is_collective = true;
  return definition;
}

}  // namespace drywarp::isa
