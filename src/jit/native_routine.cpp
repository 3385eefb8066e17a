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

template <class T>
bool are_equal(const T* values) {
  T differences = 0;
  for (unsigned lane = 0; lane < isa::warp_size; ++lane) differences |= values[lane] ^ values[0];
  return differences == 0;
}

// Finds the rows' first lanes that give `lanes` their values, if there are any. An index is chosen that cannot wrap.
template <class T>
bool fit(const LaneShape& shape, const T* values, Mask lanes, uint64_t* spill_slot) {
  constexpr uint64_t index = 1 << 30;
  const uint64_t scale = shape.is_extended() ? shape.extension.scale : 1;
  const unsigned length = shape.row_length();
  for (unsigned row = 0, first = 0; row < shape.rows; ++row, first += length) {
    const Mask in_row = lanes & isa::all_lanes >> (isa::warp_size - length) << first;
    const auto base_of = [&](unsigned lane) { return T(values[lane] - scale * shape.constants[lane]); };
    const T base = in_row == 0 ? 0 : base_of(isa::first_lane(in_row));
    T differences = 0;
    for (unsigned lane = first; lane < first + length; ++lane)
      differences |= (base_of(lane) ^ base) & -T(in_row >> lane & 1);
    spill_slot[row] = T(base + scale * (shape.constants[first] - (shape.is_extended() ? index : 0)));
    if (shape.is_extended()) spill_slot[shape.rows + row] = index;
    if (differences != 0 || (base & (shape.is_extended() ? shape.lane_zeros() : shape.zeros)) != 0) return false;
  }
  return true;
}

template <class T>
void broadcast(const LaneShape& shape, const uint64_t* spill_slot, T* values) {
  const unsigned length = shape.row_length();
  for (unsigned row = 0, first = 0; row < shape.rows; ++row, first += length) {
    const uint64_t start = spill_slot[shape.is_extended() ? shape.rows + row : row] - shape.constants[first];
    for (unsigned lane = first; lane < first + length; ++lane) values[lane] = T(start + shape.constants[lane]);
    for (unsigned lane = first; shape.is_extended() && lane < first + length; ++lane) {
      const uint64_t index = shape.extension.is_signed ? uint64_t(int32_t(values[lane])) : uint32_t(values[lane]);
      values[lane] = T(spill_slot[row] + uint64_t(shape.extension.scale) * index);
    }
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
    if (const auto next = plan_->entry_after_call(side_exit)) side_exits.back().after_call = entry_at(*next);
    std::vector<ShapedRegister>& linear = left_linear_.emplace_back();
    for (const Register reg : side_exit.boundary.live) {
      if (plan_->divergence().shape(reg).is_linear()) linear.push_back(shaped(reg));
    }
  }
  const machine::Routine& routine = plan_->routine();
  entries_.resize(routine.steps().size());
  for (const auto& [block, boundary] : plan_->entries()) {
    Entry entry{entry_at(block), &boundary, plan_->divergence().facts(block).may_lack_lanes};
    for (const Register reg : boundary.live) {
      const LaneShape& shape = plan_->divergence().shape(reg);
      if (!shape.is_linear() && shape.zeros == 0) continue;
      entry.registers.push_back(shaped(reg));
      entry.registers.back().is_live = routine.liveness().is_live_into(block, reg);
    }
    entries_[routine.code().blocks[block].first] = std::make_unique<Entry>(std::move(entry));
  }
  start = entry_at(0);
  is_whole = plan_->is_whole();
  rewinds_warps = plan_->rewinds_warps();
}

std::optional<NativeRoutine::OsrEntry> NativeRoutine::enter(machine::WarpContext& context,
                                                            std::span<const machine::LaneGroup> groups) const {
  const ptx::Code& code = plan_->routine().code();
  const Entry* entry = entries_[groups[0].step].get();
  if (entry == nullptr) return std::nullopt;
  const Boundary& boundary = *entry->boundary;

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
  if (all != isa::all_lanes && !entry->may_lack_lanes) return std::nullopt;

  const ptx::Liveness& liveness = plan_->routine().liveness();
  for (const ShapedRegister& each : entry->registers) {
    Mask lanes = each.is_live ? groups[0].lanes : 0;
    for (const BasicBlockId other : boundary.waiting)
      lanes |= mask_of(other) != 0 && liveness.is_live_into(other, each.reg) ? mask_of(other) : 0;
    if (!each.compress(registers, lanes)) return std::nullopt;
  }
  context.active = groups[0].lanes;
  return entry->place;
}

void NativeRoutine::leave(machine::WarpContext& context, const SideExit& side_exit,
                          std::vector<machine::LaneGroup>& groups) const {
  const auto index = size_t(&side_exit - side_exits.data());
  const Boundary& boundary = plan_->side_exits()[index].boundary;
  std::byte* const registers = context.warp.registers;
  for (const ShapedRegister& each : left_linear_[index]) each.expand(registers);
  groups.push_back({side_exit.step, context.active});
  for (const BasicBlockId other : boundary.waiting) {
    const Mask lanes = *at<Mask>(registers, plan_->spill_slot_of_mask(other));
    if (lanes != 0) groups.push_back({plan_->routine().code().blocks[other].first, lanes});
  }
}

void NativeRoutine::deliver(machine::WarpContext& context, const SideExit& side_exit, uint32_t result) const {
  const machine::Routine& routine = plan_->routine();
  const ptx::Operand& target = routine.steps()[side_exit.step].operation.instruction->results[0];
  if (!target.is_register() || !routine.liveness().is_live_into(side_exit.next.index, target.index)) return;
  std::byte* const registers = context.warp.registers;
  std::fill_n(at<uint32_t>(registers, routine.registers().offsets[target.index]),
              routine.storage_of(target.index) == Storage::predicate ? 1 : isa::warp_size, result);
  shaped(target.index).compress(registers, isa::all_lanes);  // the register's shape allows for a uniform value
}

NativeRoutine::ShapedRegister NativeRoutine::shaped(Register reg) const {
  const LaneShape& shape = plan_->divergence().shape(reg);
  const machine::Routine& routine = plan_->routine();
  return {reg,
          &shape,
          routine.storage_of(reg),
          routine.registers().offsets[reg],
          plan_->spill_slot_of(reg),
          shape.is_scalar()};
}

bool NativeRoutine::ShapedRegister::compress(std::byte* registers, Mask lanes) const {
  auto* const bases = at<uint64_t>(registers, spill_slot);
  const auto compress_numbers = [&]<class T>(const T* values) {
    if (!shape->is_linear()) return has_zeros(values, lanes, shape->zeros);
    if (!is_uniform || !are_equal(values)) return fit(*shape, values, lanes, bases);
    bases[0] = values[0];
    return (T(values[0] - shape->constants[0]) & shape->zeros) == 0 || fit(*shape, values, lanes, bases);
  };
  if (storage == Storage::word) return compress_numbers(at<uint32_t>(registers, slot));
  if (storage == Storage::double_word) return compress_numbers(at<uint64_t>(registers, slot));
  if (!shape->is_linear()) return true;
  const Mask set = *at<Mask>(registers, slot) & lanes;
  bases[0] = set != 0 ? isa::all_lanes : 0;
  return set == 0 || set == lanes;
}

void NativeRoutine::ShapedRegister::expand(std::byte* registers) const {
  const uint64_t* bases = at<uint64_t>(registers, spill_slot);
  const auto expand_numbers = [&]<class T>(T* values) {
    if (!is_uniform) return broadcast(*shape, bases, values);
    std::fill_n(values, isa::warp_size, T(bases[0]));
  };
  if (storage == Storage::word) return expand_numbers(at<uint32_t>(registers, slot));
  if (storage == Storage::double_word) return expand_numbers(at<uint64_t>(registers, slot));
  *at<Mask>(registers, slot) = (bases[0] & 1) != 0 ? isa::all_lanes : 0;
}

}  // namespace drywarp::jit
