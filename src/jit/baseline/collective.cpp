// What works on a warp as a whole: masks, special registers and shuffles.
#include "isa/warp/shuffle.h"
#include "isa/warp/special_registers.h"
#include "jit/baseline/step_emitter.h"

namespace drywarp::jit::baseline {

bool lower_predicate_logic(StepEmitter& step) {
  using enum ptx::Opcode;
  Assembler& a = step.assembler();
  const ptx::Instruction& instruction = step.instruction();
  if (std::ranges::count(std::array{mov, not_, and_, or_, xor_}, instruction.opcode) == 0) return false;
  step.operands().load_mask(eax, instruction.sources[0]);
  if (instruction.sources.size() > 1) step.operands().load_mask(ecx, instruction.sources[1]);
  if (instruction.opcode == not_) a.not_(eax);
  if (instruction.opcode == and_) a.and_(eax, ecx);
  if (instruction.opcode == or_) a.or_(eax, ecx);
  if (instruction.opcode == xor_) a.xor_(eax, ecx);
  step.operands().store_mask(instruction.results[0], step.mask_for(instruction.results[0]));
  return true;
}

bool lower_vote(StepEmitter& step) {
  using ptx::Modifier;
  Assembler& a = step.assembler();
  Operands& operands = step.operands();
  const ptx::Instruction& instruction = step.instruction();
  const ptx::Operand& result = instruction.results[0];
  const bool names_members = instruction.has(Modifier::sync);
  if (instruction.has(Modifier::uni) || (names_members && !operands.shape(instruction.sources[1]).is_uniform()))
    return false;
  if (names_members) operands.load_lane(rax, instruction.sources[1], ptx::Storage::word, 0);
  names_members ? a.and_(eax, step.active()) : a.mov(eax, step.active());
  if (instruction.opcode == ptx::Opcode::vote) {
    operands.load_mask(ecx, instruction.sources[0]);
    instruction.has(Modifier::all) ? a.andn(eax, ecx, eax) : a.and_(eax, ecx);
  }
  if (step.definition().results[0] == ptx::Storage::word) {
    operands.store_uniform(result, step.mask_for(result));
    return true;
  }
  instruction.has(Modifier::all) ? a.cmp(eax, 1) : a.neg(eax);  // the carry is the outcome
  a.sbb(eax, eax);
  operands.store_mask(result, step.mask_for(result));
  return true;
}

bool lower_special(StepEmitter& step) {
  using machine::WarpContext;
  using ptx::Special;
  Assembler& a = step.assembler();
  Operands& operands = step.operands();
  const auto special = Special(step.instruction().sources[0].index);
  const ptx::Operand& result = step.instruction().results[0];
  const Cut cut = operands.cut_for(result, step.definition().results[0] == ptx::Storage::double_word ? 8 : 4);
  // The byte at which `special` lies in the isa::Dim3 that starts with `x`, if it does.
  const auto within = [&](Special x) {
    const unsigned axis = unsigned(special) - unsigned(x);
    return axis < 3 ? std::optional(axis * sizeof(uint32_t)) : std::nullopt;
  };
  const auto place = [&]() -> std::optional<RegExp> {
    if (const auto at = within(Special::tid_x); at && cut.into_bases)
      return context + offsetof(WarpContext, warp.first_thread) + *at;
    if (const auto at = within(Special::ntid_x)) return a.grid_member(rax, offsetof(isa::Grid, block_size) + *at);
    if (const auto at = within(Special::ctaid_x)) return a.block_member(rax, offsetof(isa::Block, index) + *at);
    if (const auto at = within(Special::nctaid_x)) return a.grid_member(rax, offsetof(isa::Grid, size) + *at);
    if (special == Special::frame_base) return context + offsetof(WarpContext, warp.frame_base);
    if (special == Special::global_base) return a.grid_member(rax, offsetof(isa::Grid, global_base));
    return std::nullopt;
  };
  const bool is_of_lane =
      special == Special::laneid || (special >= Special::lanemask_eq && special <= Special::lanemask_gt);
  for (unsigned piece = 0; piece < cut.pieces; ++piece) {
    if (is_of_lane) {
      const auto value = [&](unsigned i) { return isa::lane_special(special, cut.first_lane(piece) + i); };
      a.vmovdqa(result_register(piece), a.table(cut.element, value));
    } else if (const auto found = place()) {
      broadcast_element(a, cut.element, result_register(piece), ptr[*found]);
    } else {
      return false;
    }
  }
  operands.store_pieces(result, cut, step.mask_for(result));
  return true;
}

// By constants, which makes it a fixed rearrangement.
bool lower_shuffle(StepEmitter& step) {
  Assembler& a = step.assembler();
  Operands& operands = step.operands();
  const ptx::Instruction& instruction = step.instruction();
  const std::vector<ptx::Operand>& sources = instruction.sources;
  const auto is_constant = [](const ptx::Operand& source) { return source.kind == ptx::Operand::Kind::integer; };
  const auto is_linear = [&](const ptx::Operand& result) { return operands.shape(result).is_linear(); };
  if (!sources[0].is_register() || !is_constant(sources[1]) || !is_constant(sources[2]) ||
      std::ranges::any_of(instruction.results, is_linear))
    return false;
  const ptx::Modifier mode =
      *std::ranges::find_if(instruction.modifiers, [](ptx::Modifier name) { return name != ptx::Modifier::sync; });
  isa::Lanes<unsigned> origins{};
  isa::Mask in_range = 0;
  for (unsigned lane = 0; lane < isa::warp_size; ++lane) {
    const auto origin = isa::shuffle_origin(mode, int32_t(lane), sources[1].value, sources[2].value);
    origins[lane] = origin.lane;
    in_range |= origin.is_in_range ? isa::lane_bit(lane) : 0;
  }

  operands.broadcast(sources[0]);
  step.require_all_lanes();
  const Cut cut = operands.cut_into_lanes(4);
  constexpr unsigned width = vector_size / 4;
  for (unsigned piece = 0; piece < cut.pieces; ++piece) {
    const std::span wanted = std::span(origins).subspan(cut.first_lane(piece), width);
    a.vmovdqa(ymm0, a.table(4, [&](unsigned i) { return wanted[i]; }));
    for (unsigned from = 0, taken = 0; from < cut.pieces; ++from) {
      uint8_t served = 0;
      for (unsigned i = 0; i < width; ++i) served |= wanted[i] / width == from ? 1 << i : 0;
      if (served == 0) continue;
      const Ymm fresh = result_register(piece);
      a.vpermd(taken == 0 ? fresh : ymm1, ymm0, ptr[operands.slot(sources[0]) + from * vector_size]);
      if (taken++ != 0) a.vpblendd(fresh, fresh, ymm1, served);
    }
  }
  operands.store_pieces(instruction.results[0], cut, nullptr);
  if (instruction.results.size() == 1) return true;
  a.mov(eax, in_range);
  operands.store_mask(instruction.results[1], nullptr);
  return true;
}

}  // namespace drywarp::jit::baseline
