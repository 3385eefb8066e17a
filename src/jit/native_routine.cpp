#include "jit/native_routine.h"

#include "jit/cache/loaded_object.h"

namespace drywarp::jit {
namespace {

using isa::Mask;
using ptx::Storage;

template <class T>
T* at(std::byte* registers, uint32_t offset) {
  return reinterpret_cast<T*>(registers + offset);
}

template <class T>
bool has_zeros(const T* values, Mask lanes, uint64_t zeros) {
  if (zeros == 0) return true;
  T bits = 0;
  for (unsigned lane = 0; lane < isa::warp_size; ++lane) bits |= values[lane];
  if ((bits & zeros) == 0) return true;
  bits = 0;
  isa::for_each_lane(lanes, [&](unsigned lane) { bits |= values[lane]; });
  return (bits & zeros) == 0;
}

// Finds the bases that give `lanes` their values, if there are any. Indices become 0 or more, and so cannot wrap.
template <class T>
bool fit(const LaneShape& shape, const T* values, Mask lanes, unsigned row_length, std::span<uint64_t> spill_slot) {
  const size_t bases = spill_slot.size() / (shape.is_extended() ? 2 : 1);
  const int64_t index =
      shape.extension.index_stride < 0 ? -int64_t{shape.extension.index_stride} * (row_length - 1) : 0;
  if (std::max(index, int64_t{shape.extension.index_stride} * (row_length - 1)) > INT32_MAX) return false;
  std::ranges::fill(spill_slot.first(bases), 0);
  std::ranges::fill(spill_slot.subspan(bases), index);
  const uint64_t bias = uint64_t(shape.extension.scale) * uint64_t(index);
  const auto stride = T(shape.total_stride());
  const unsigned lanes_of_base = isa::warp_size / unsigned(bases);
  for (unsigned row = 0; row < bases; ++row) {
    const Mask in_row = lanes & isa::all_lanes >> (isa::warp_size - lanes_of_base) << row * lanes_of_base;
    if (in_row == 0) continue;
    const auto base_of = [&](unsigned lane) { return T(values[lane] - stride * (lane & (row_length - 1))); };
    const T base = base_of(isa::first_lane(in_row));
    T differences = 0;
    if (in_row == isa::all_lanes) {
      for (unsigned lane = 0; lane < isa::warp_size; ++lane) differences |= base_of(lane) ^ base;
    } else {
      isa::for_each_lane(in_row, [&](unsigned lane) { differences |= base_of(lane) ^ base; });
    }
    spill_slot[row] = T(base - bias);
    if (differences != 0 || (spill_slot[row] & shape.zeros) != 0) return false;
  }
  return true;
}

template <class T>
void broadcast(const LaneShape& shape, const uint64_t* spill_slot, unsigned bases, unsigned row_length, T* values) {
  if (shape.is_uniform()) return void(std::fill_n(values, isa::warp_size, T(spill_slot[0])));
  if (bases == 1 && !shape.is_extended()) {
    const auto base = T(spill_slot[0]), stride = T(shape.stride);
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) values[lane] = base + stride * (lane & (row_length - 1));
    return;
  }
  for (unsigned lane = 0; lane < isa::warp_size; ++lane) {
    const unsigned row = bases == 1 ? 0 : lane >> std::countr_zero(row_length);
    const unsigned column = lane & (row_length - 1);
    const uint32_t index =
        shape.is_extended() ? uint32_t(spill_slot[bases + row]) + uint32_t(shape.extension.index_stride) * column : 0;
    const uint64_t extended = shape.extension.is_signed ? uint64_t(int64_t{int32_t(index)}) : index;
    values[lane] = T(spill_slot[row] + uint64_t(shape.stride) * column + uint64_t(shape.extension.scale) * extended);
  }
}

}  // namespace

NativeRoutine::NativeRoutine(std::unique_ptr<const Plan> plan, std::string_view object) : plan_(std::move(plan)) {
  LoadedObject loaded(object);
  for (size_t region = 0; region < plan_->regions().size(); ++region)
    regions_.push_back(reinterpret_cast<decltype(OsrEntry::code)>(loaded.find(Plan::symbol_of(region))));
  memory_ = std::move(loaded).take_memory();
  register_size = plan_->register_size();
  describe_to_machine();
}

NativeRoutine::NativeRoutine(std::unique_ptr<const Plan> plan, const baseline::Code& code)
    : plan_(std::move(plan)),
      memory_(code.bytes.size()),
      regions_(plan_->regions().size(), reinterpret_cast<decltype(OsrEntry::code)>(memory_.data())) {
  std::memcpy(memory_.data(), code.bytes.data(), code.bytes.size());
  memory_.seal();
  register_size = code.register_size;
  describe_to_machine();
}

void NativeRoutine::describe_to_machine() {
  for (const PlannedSideExit& side_exit : plan_->side_exits()) {
    const bool goes_on = side_exit.kind != SideExit::Kind::finished && side_exit.kind != SideExit::Kind::interpret;
    side_exits.push_back({side_exit.kind, side_exit.step, goes_on ? entry_at(side_exit.next) : OsrEntry{}});
  }
  start = entry_at(0);
  is_whole = plan_->is_whole();
  rewinds_warps = plan_->rewinds_warps();
}

std::optional<NativeRoutine::OsrEntry> NativeRoutine::enter(machine::WarpContext& context,
                                                            std::span<const machine::LaneGroup> groups) const {
  const ptx::Code& code = plan_->routine().code();
  const BasicBlockId block = code.block_of(groups[0].step);
  const auto entry = plan_->entries().find(block);
  if (entry == plan_->entries().end() || code.blocks[block].first != groups[0].step) return std::nullopt;
  const Boundary& boundary = entry->second;

  std::byte* const registers = context.warp.registers;
  const auto mask_of = [&](BasicBlockId other) -> Mask& {
    return *at<Mask>(registers, plan_->spill_slot_of_mask(other));
  };
  for (const BasicBlockId other : boundary.waiting) mask_of(other) = 0;
  Mask all = groups[0].lanes;
  for (const machine::LaneGroup& group : groups.subspan(1)) {
    const BasicBlockId other = code.block_of(group.step);
    if (code.blocks[other].first != group.step || !std::ranges::binary_search(boundary.waiting, other))
      return std::nullopt;
    mask_of(other) |= group.lanes;
    all |= group.lanes;
  }
  if (all != isa::all_lanes && !plan_->divergence().facts(block).may_lack_lanes) return std::nullopt;

  const ptx::Liveness& liveness = plan_->routine().liveness();
  for (const Register reg : boundary.live) {
    Mask lanes = liveness.is_live_into(block, reg) ? groups[0].lanes : 0;
    for (const BasicBlockId other : boundary.waiting)
      lanes |= mask_of(other) != 0 && liveness.is_live_into(other, reg) ? mask_of(other) : 0;
    if (!compress(registers, reg, lanes)) return std::nullopt;
  }
  context.active = groups[0].lanes;
  return entry_at(block);
}

void NativeRoutine::leave(machine::WarpContext& context, const SideExit& side_exit,
                          std::vector<machine::LaneGroup>& groups) const {
  const Boundary& boundary = plan_->side_exits()[size_t(&side_exit - side_exits.data())].boundary;
  std::byte* const registers = context.warp.registers;
  for (const Register reg : boundary.live) expand(registers, reg);
  groups.push_back({side_exit.step, context.active});
  for (const BasicBlockId other : boundary.waiting) {
    groups.push_back(
        {plan_->routine().code().blocks[other].first, *at<Mask>(registers, plan_->spill_slot_of_mask(other))});
  }
}

void NativeRoutine::deliver(machine::WarpContext& context, const SideExit& side_exit, uint32_t result) const {
  const machine::Routine& routine = plan_->routine();
  const ptx::Operand& target = routine.steps()[side_exit.step].operation.instruction->results[0];
  if (!target.is_register() || !routine.liveness().is_live_into(side_exit.next.index, target.index)) return;
  std::byte* const registers = context.warp.registers;
  std::fill_n(at<uint32_t>(registers, routine.registers().offsets[target.index]),
              routine.storage_of(target.index) == Storage::predicate ? 1 : isa::warp_size, result);
  compress(registers, target.index, isa::all_lanes);  // the register's shape allows for a uniform value
}

bool NativeRoutine::compress(std::byte* registers, Register reg, Mask lanes) const {
  const LaneShape& shape = plan_->divergence().shape(reg);
  const Storage storage = plan_->routine().storage_of(reg);
  const uint32_t slot = plan_->routine().registers().offsets[reg];
  if (!shape.is_linear()) {
    if (storage == Storage::word) return has_zeros(at<uint32_t>(registers, slot), lanes, shape.zeros);
    return storage != Storage::double_word || has_zeros(at<uint64_t>(registers, slot), lanes, shape.zeros);
  }
  const std::span spill_slot(at<uint64_t>(registers, plan_->spill_slot_of(reg)),
                             size_t{plan_->bases_of(shape)} * (shape.is_extended() ? 2 : 1));
  const unsigned row_length = plan_->geometry().row_length();
  if (storage == Storage::word) return fit(shape, at<uint32_t>(registers, slot), lanes, row_length, spill_slot);
  if (storage == Storage::double_word) return fit(shape, at<uint64_t>(registers, slot), lanes, row_length, spill_slot);
  const Mask set = *at<Mask>(registers, slot) & lanes;
  spill_slot[0] = set != 0 ? isa::all_lanes : 0;
  return set == 0 || set == lanes;
}

void NativeRoutine::expand(std::byte* registers, Register reg) const {
  const LaneShape& shape = plan_->divergence().shape(reg);
  if (!shape.is_linear()) return;
  const uint32_t slot = plan_->routine().registers().offsets[reg];
  const uint64_t* spill_slot = at<uint64_t>(registers, plan_->spill_slot_of(reg));
  const unsigned row_length = plan_->geometry().row_length();
  switch (plan_->routine().storage_of(reg)) {
    case Storage::word:
      return broadcast(shape, spill_slot, plan_->bases_of(shape), row_length, at<uint32_t>(registers, slot));
    case Storage::double_word:
      return broadcast(shape, spill_slot, plan_->bases_of(shape), row_length, at<uint64_t>(registers, slot));
    default: *at<Mask>(registers, slot) = (spill_slot[0] & 1) != 0 ? isa::all_lanes : 0;
  }
}

}  // namespace drywarp::jit
