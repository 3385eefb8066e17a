#include "jit/baseline/operands.h"

#include <fmt/core.h>

namespace drywarp::jit::baseline {
namespace {

using ptx::Operand;
using ptx::Storage;

constexpr uint32_t part_size = sizeof(uint64_t);  // of a base or an index in spill slots

unsigned lane_size(Storage storage) { return unsigned(isa::size_of(storage)) / isa::warp_size; }

uint64_t bits_of(const Operand& immediate, Storage storage) {
  if (storage == Storage::predicate) return immediate.value != 0 ? UINT64_MAX : 0;
  return storage == Storage::word ? uint32_t(immediate.bits_as(ptx::Type::b32)) : immediate.bits_as(ptx::Type::b64);
}

}  // namespace

void add_elements(Assembler& a, unsigned size, const Ymm& result, const Ymm& x, const Xbyak::Operand& y) {
  size == 4 ? a.vpaddd(result, x, y) : a.vpaddq(result, x, y);
}

void broadcast_element(Assembler& a, unsigned size, const Ymm& result, const Xbyak::Operand& value) {
  size == 4 ? a.vpbroadcastd(result, value) : a.vpbroadcastq(result, value);
}

void multiply_double_words(Assembler& a, const Ymm& result, const Ymm& x, const Xbyak::Operand& y, const Ymm& scratch) {
  constexpr uint8_t swap_words = 0xb1;
  const Ymm other(scratch.getIdx() + 1);
  a.vpshufd(scratch, x, swap_words);
  a.vpmuludq(scratch, scratch, y);
  a.vpshufd(other, y, swap_words);
  a.vpmuludq(other, other, x);
  a.vpaddd(scratch, scratch, other);
  a.vpsllq(scratch, scratch, 32);
  a.vpmuludq(result, x, y);
  a.vpaddq(result, result, scratch);
}

void signs_from_mask(Assembler& a, const Ymm& target, const Ymm& masks, const Cut& cut, unsigned piece) {
  const auto shifts = a.table(cut.element, [&](unsigned i) { return 8 * cut.element - 1 - cut.first_lane(piece) - i; });
  cut.element == 4 ? a.vpsllvd(target, masks, shifts) : a.vpsllvq(target, masks, shifts);
}

// The plan has spill slots for the registers that are alive at a side exit. The others share spill slots as they share
// slots.
Operands::Operands(Assembler& assembler, const Plan& plan)
    : a_(assembler),
      plan_(plan),
      spill_slots_(plan.routine().registers().offsets),
      size_(uint32_t(ptx::align_up(plan.register_size(), part_size))) {
  std::map<uint32_t, uint32_t> by_slot;
  for (Register reg = 0; reg < spill_slots_.size(); ++reg) {
    if (!plan.divergence().shape(reg).is_linear()) continue;
    if (plan.spill_slot_of(reg) != spill_slots_[reg]) {
      spill_slots_[reg] = plan.spill_slot_of(reg);
      continue;
    }
    const auto [spill_slot, is_new] = by_slot.try_emplace(spill_slots_[reg], size_);
    if (is_new) size_ += 2 * part_size * LaneShape::max_rows;
    spill_slots_[reg] = spill_slot->second;
  }
}

const LaneShape& Operands::shape(const Operand& operand) const {
  static const LaneShape of_immediate = LaneShape::uniform();
  return operand.is_register() ? plan_.divergence().shape(operand.index) : of_immediate;
}

RegExp Operands::slot(const Operand& operand) const {
  return frame + plan_.routine().registers().offsets[operand.index];
}

RegExp Operands::spill_slot(const Operand& operand, unsigned row) const {
  return frame + (spill_slots_[operand.index] + row * part_size);
}

RegExp Operands::index(const Operand& operand, unsigned row) const {
  return spill_slot(operand, shape(operand).rows + row);
}

Cut Operands::cut_for(const Operand& result, unsigned element) const {
  return shape(result).is_linear() ? Cut{element, shape(result).rows, true} : cut_into_lanes(element);
}

void Operands::load_mask(const Reg32& target, const Operand& predicate) {
  if (predicate.is_register()) return a_.mov(target, ptr[spill_slot(predicate)]);
  a_.mov(target, uint32_t(bits_of(predicate, Storage::predicate)));
}

void Operands::load_index(const Reg32& target, const Operand& operand, unsigned lane) {
  const LaneShape& linear = shape(operand);
  a_.mov(target,
         ptr[linear.is_extended() ? index(operand, linear.row_of(lane)) : spill_slot(operand, linear.row_of(lane))]);
  if (linear.offset(lane) != 0) a_.add(target, uint32_t(linear.offset(lane)));
}

void Operands::load_lane(const Reg64& target, const Operand& operand, Storage storage, unsigned lane) {
  if (!operand.is_register()) return a_.mov(target, bits_of(operand, storage));
  if (storage == Storage::word) return load_index(target.cvt32(), operand, lane);
  const LaneShape& linear = shape(operand);
  const LaneShape::Extension& extension = linear.extension;
  a_.mov(target, ptr[spill_slot(operand, linear.row_of(lane))]);
  if (!linear.is_extended()) {
    if (linear.offset(lane) != 0) a_.add(target, a_.splat(8, linear.offset(lane)));
    return;
  }
  load_index(ecx, operand, lane);
  if (extension.is_signed) a_.movsxd(rcx, ecx);
  if (extension.scale > 0 && extension.scale <= 8 && std::has_single_bit(uint64_t(extension.scale)))
    return a_.lea(target, ptr[target + rcx * int(extension.scale)]);
  a_.mov(rdx, uint64_t(extension.scale));
  a_.imul(rcx, rdx);
  a_.add(target, rcx);
}

void Operands::load_piece(const Ymm& target, const Operand& operand, Storage storage, const Cut& cut, unsigned piece) {
  if (!operand.is_register()) return a_.vmovdqa(target, a_.splat(cut.element, bits_of(operand, storage)));
  if (storage == Storage::predicate) {
    a_.vpbroadcastd(target, ptr[spill_slot(operand)]);
    if (!shape(operand).is_linear()) signs_from_mask(a_, target, target, cut, piece);
    return;
  }
  const bool widens = lane_size(storage) < cut.element;
  if (!cut.into_bases && !shape(operand).is_flat()) {
    const Xbyak::Address place = ptr[slot(operand) + cut.first_lane(piece) * lane_size(storage)];
    return widens ? a_.vpmovzxdq(target, place) : a_.vmovdqa(target, place);
  }
  const unsigned lane = cut.first_lane(piece);
  if (!widens && !shape(operand).is_extended() && shape(operand).offset(lane) == 0)
    return broadcast_element(a_, cut.element, target, ptr[spill_slot(operand, shape(operand).row_of(lane))]);
  load_lane(rax, operand, storage, lane);
  a_.vmovq(lower_half(target), rax);
  broadcast_element(a_, cut.element, target, lower_half(target));
}

// From the spill slot at rsi to the slot at rdi.
void Operands::emit_broadcast(const LaneShape& shape, const Cut& cut) {
  const LaneShape::Extension& extension = shape.extension;
  for (unsigned piece = 0; piece < cut.pieces; ++piece) {
    const unsigned row = shape.row_of(cut.first_lane(piece));
    const Ymm counting = shape.is_extended() ? ymm1 : ymm0;
    broadcast_element(a_, cut.element, ymm0, ptr[rsi + row * part_size]);
    if (shape.is_extended()) a_.vpbroadcastd(ymm1, ptr[rsi + (shape.rows + row) * part_size]);
    const auto offset = [&](unsigned i) { return shape.offset(cut.first_lane(piece) + i); };
    if (!shape.is_flat()) add_elements(a_, cut.element, counting, counting, a_.table(cut.element, offset));
    if (shape.is_extended()) {
      const bool is_small = extension.scale > 0 && extension.scale <= INT32_MAX;
      const Xbyak::Address factor = a_.splat(8, is_small ? extension.scale : 1);
      extension.is_signed ? a_.vpmuldq(ymm1, ymm1, factor) : a_.vpmuludq(ymm1, ymm1, factor);
      if (!is_small) multiply_double_words(a_, ymm1, ymm1, a_.splat(8, extension.scale), ymm2);
      a_.vpaddq(ymm0, ymm0, ymm1);
    }
    a_.vmovdqa(ptr[rdi + piece * vector_size], ymm0);
  }
}

void Operands::broadcast(const Operand& operand) {
  if (!operand.is_register() || !shape(operand).is_linear() || !broadcast_.insert(operand.index).second) return;
  if (storage_of(operand) == Storage::predicate) {
    load_mask(esi, operand);
    return a_.mov(ptr[slot(operand)], esi);
  }
  const LaneShape& linear = shape(operand);
  const Cut cut = cut_into_lanes(lane_size(storage_of(operand)));
  const std::string name = fmt::format("broadcast {} {}", cut.element, linear.key());
  a_.lea(rsi, ptr[spill_slot(operand)]);
  a_.lea(rdi, ptr[slot(operand)]);
  a_.call(a_.subroutine(name, [this, &linear, cut] { emit_broadcast(linear, cut); }));
}

void Operands::note_write(const Operand& result) {
  if (result.is_register()) broadcast_.erase(result.index);
}

void Operands::keep_idle_lanes(const Operand& result, const Cut& cut, const Reg32& active) {
  Label& blend = a_.subroutine(fmt::format("blend {}", cut.element), [this, cut] {
    a_.vmovd(xmm0, eax);
    a_.vpbroadcastd(ymm0, xmm0);
    for (unsigned piece = 0; piece < cut.pieces; ++piece) {
      const Ymm fresh = result_register(piece);
      const Xbyak::Address old = ptr[rdi + piece * vector_size];
      signs_from_mask(a_, ymm1, ymm0, cut, piece);
      cut.element == 4 ? a_.vblendvps(fresh, fresh, old, ymm1) : a_.vblendvpd(fresh, fresh, old, ymm1);
    }
  });
  Label none_idle;
  a_.mov(eax, active);
  a_.xor_(eax, isa::all_lanes);
  a_.jz(none_idle, Assembler::T_SHORT);
  a_.lea(rdi, ptr[slot(result)]);
  a_.call(blend);
  a_.L(none_idle);
}

void Operands::store_pieces(const Operand& result, const Cut& cut, const Reg32* active) {
  const Storage storage = storage_of(result);
  if (cut.into_bases) {
    for (unsigned row = 0; row < cut.pieces; ++row) {
      const Xmm base = lower_half(result_register(row));
      storage == Storage::double_word ? a_.vmovq(ptr[spill_slot(result, row)], base)
                                      : a_.vmovd(ptr[spill_slot(result, row)], base);
    }
    return;
  }
  if (storage == Storage::predicate) {
    for (unsigned piece = 0; piece < cut.pieces; ++piece) {
      const Reg32& bits = piece == 0 ? eax : ecx;
      cut.element == 4 ? a_.vmovmskps(bits, result_register(piece)) : a_.vmovmskpd(bits, result_register(piece));
      if (piece == 0) continue;
      a_.shl(ecx, int(cut.first_lane(piece)));
      a_.or_(eax, ecx);
    }
    return store_mask(result, active);
  }
  const Cut stored = cut_into_lanes(lane_size(storage));
  for (unsigned piece = 0; stored.element < cut.element && piece < stored.pieces; ++piece) {
    constexpr uint8_t even_words = 0x88, swap_middle = 0xd8;
    a_.vshufps(result_register(piece), result_register(2 * piece), result_register(2 * piece + 1), even_words);
    a_.vpermq(result_register(piece), result_register(piece), swap_middle);
  }
  if (active != nullptr) keep_idle_lanes(result, stored, *active);
  for (unsigned piece = 0; piece < stored.pieces; ++piece)
    a_.vmovdqa(ptr[slot(result) + piece * vector_size], result_register(piece));
}

void Operands::store_mask(const Operand& result, const Reg32* active) {
  const Xbyak::Address mask = ptr[spill_slot(result)];
  if (active == nullptr) return a_.mov(mask, eax);
  a_.xor_(eax, mask);
  a_.and_(eax, *active);
  a_.xor_(mask, eax);
}

void Operands::store_uniform(const Operand& result, const Reg32* active) {
  const Cut cut = cut_for(result, 4);
  if (cut.into_bases) {
    for (unsigned row = 0; row < cut.pieces; ++row) a_.mov(ptr[spill_slot(result, row)], eax);
    return;
  }
  a_.vmovd(xmm0, eax);
  for (unsigned piece = 0; piece < cut.pieces; ++piece) a_.vpbroadcastd(result_register(piece), xmm0);
  store_pieces(result, cut, active);
}

}  // namespace drywarp::jit::baseline
