// Special registers, shuffles, reductions and votes.
#include <llvm/IR/IntrinsicsX86.h>

#include "isa/warp/special_registers.h"
#include "jit/llvm/step_builder.h"

namespace drywarp::jit {
namespace {

using machine::WarpContext;
using ptx::Modifier;
using ptx::Special;

llvm::Value* read_special(StepBuilder& step, Special special) {
  WarpBuilder& ir = step.ir();
  llvm::Type* word = ir.getInt32Ty();
  // The byte at which `special` lies in the isa::Dim3 that starts with `x`, if it does.
  const auto within = [&](Special x) {
    const unsigned axis = unsigned(special) - unsigned(x);
    return axis < 3 ? std::optional(axis * sizeof(uint32_t)) : std::nullopt;
  };
  if (const auto at = within(Special::tid_x))
    return ir.context_value(word, offsetof(WarpContext, warp.first_thread) + *at);
  if (const auto at = within(Special::ntid_x)) return ir.grid_value(word, offsetof(isa::Grid, block_size) + *at);
  if (const auto at = within(Special::ctaid_x)) return ir.block_value(word, offsetof(isa::Block, index) + *at);
  if (const auto at = within(Special::nctaid_x)) return ir.grid_value(word, offsetof(isa::Grid, size) + *at);
  switch (special) {
    case Special::laneid: return ir.getInt32(0);
    case Special::frame_base: return ir.context_value(word, offsetof(WarpContext, warp.frame_base));
    case Special::global_base: return ir.grid_value(ir.getInt64Ty(), offsetof(isa::Grid, global_base));
    case Special::managed_base: return ir.grid_value(ir.getInt64Ty(), offsetof(isa::Grid, managed_base));
    default: return nullptr;
  }
}

llvm::Value* permute_by_eights(WarpBuilder& caller, llvm::Value* values, llvm::Value* origins) {
  return caller.call_helper("permute", values->getType(), {values, origins}, [](WarpBuilder& ir, const Values& given) {
    constexpr unsigned eight = 8;
    Values results;
    for (unsigned first = 0; first < isa::warp_size; first += eight) {
      llvm::Value* wanted = ir.slice(given[1], first, eight);
      const auto from = [&](unsigned start) {
        return ir.CreateIntrinsic(llvm::Intrinsic::x86_avx2_permd, {}, {ir.slice(given[0], start, eight), wanted});
      };
      const auto by_bit = [&](unsigned bit, llvm::Value* clear, llvm::Value* set) {
        return ir.CreateSelect(ir.CreateIsNeg(ir.CreateShl(wanted, 31 - bit)), set, clear);
      };
      llvm::Value* lower = by_bit(3, from(0), from(eight));
      results.push_back(by_bit(4, lower, by_bit(3, from(2 * eight), from(3 * eight))));
    }
    ir.CreateRet(ir.concatenate(results));
  });
}

// Null where the host has no quick way.
llvm::Value* permute(WarpBuilder& ir, llvm::Value* values, llvm::Value* origins) {
  if (auto* constant = llvm::dyn_cast<llvm::Constant>(origins)) {
    return ir.rearrange(values, isa::warp_size, [&](unsigned lane) {
      return llvm::cast<llvm::ConstantInt>(constant->getAggregateElement(lane))->getZExtValue();
    });
  }
  if (!ir.host().avx512) return ir.host().avx2 ? permute_by_eights(ir, values, origins) : nullptr;
  constexpr unsigned half = isa::warp_size / 2;
  Values halves;
  for (const unsigned first : {0U, half}) {
    halves.push_back(
        ir.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_d_512, {},
                           {ir.slice(values, 0, half), ir.slice(origins, first, half), ir.slice(values, half, half)}));
  }
  return ir.concatenate(halves);
}

}  // namespace

std::optional<Results> lower_special(StepBuilder& step) {
  const auto special = Special(step.instruction().sources[0].index);
  if (special >= Special::lanemask_eq && special <= Special::lanemask_gt) {
    return Results{step.registers().gather(
        step.ir().table(step.ir().getInt32Ty(), [&](unsigned lane) { return isa::lane_special(special, lane); }))};
  }
  llvm::Value* first = step.result_shape().is_linear() ? read_special(step, special) : nullptr;
  return first == nullptr ? std::nullopt : std::optional(Results{{step.result_shape(), {first}}});
}

std::optional<Results> lower_shuffle(StepBuilder& step) {
  WarpBuilder& ir = step.ir();
  Registers& registers = step.registers();
  const ptx::Instruction& instruction = step.instruction();
  llvm::Value* values = registers.broadcast(step.source(0));
  llvm::Value* offered = ir.blend(step.lanes(), values, llvm::Constant::getNullValue(values->getType()));
  Results results;
  if (step.result_shape().is_uniform()) {
    results = {{step.result_shape(),
                {ir.CreateExtractElement(offered, ir.CreateAnd(step.source(1).base(), isa::warp_size - 1))}},
               {step.result_shape(), {ir.getTrue()}}};
  } else {
    llvm::Value* lane = ir.table(ir.getInt32Ty(), std::identity{});
    llvm::Value* distance = ir.CreateAnd(registers.broadcast(step.source(1)), isa::warp_size - 1);
    llvm::Value* bounds = registers.broadcast(step.source(2));
    llvm::Value* segment = ir.CreateAnd(ir.CreateLShr(bounds, 8), isa::warp_size - 1);
    const auto in_segment = [&](llvm::Value* place) {
      return ir.CreateOr(ir.CreateAnd(lane, segment), ir.CreateAnd(place, ir.CreateNot(segment)));
    };
    llvm::Value* limit = in_segment(ir.CreateAnd(bounds, isa::warp_size - 1));
    const bool up = instruction.has(Modifier::up);
    llvm::Value* origin = up                                ? ir.CreateSub(lane, distance)
                          : instruction.has(Modifier::down) ? ir.CreateAdd(lane, distance)
                          : instruction.has(Modifier::bfly) ? ir.CreateXor(lane, distance)
                                                            : in_segment(distance);
    llvm::Value* in_range = up ? ir.CreateICmpSGE(origin, limit) : ir.CreateICmpSLE(origin, limit);
    llvm::Value* shuffled = permute(ir, offered, ir.CreateSelect(in_range, origin, lane));
    if (shuffled == nullptr) return std::nullopt;
    results = {registers.gather(shuffled), registers.gather(in_range)};
  }
  results.truncate(instruction.results.size());
  return results;
}

std::optional<Results> lower_reduction(StepBuilder& step) {
  WarpBuilder& ir = step.ir();
  const ptx::Instruction& instruction = step.instruction();
  if (!step.result_shape().is_uniform() || !is_integer(instruction.type())) return std::nullopt;
  step.require(ir.CreateICmpEQ(ir.CreateAnd(step.lanes(), step.source(1).base()), ir.getInt32(isa::all_lanes)));
  llvm::Value* values = step.registers().broadcast(step.source(0));
  const bool has_sign = is_signed(instruction.type());
  llvm::Value* total = instruction.has(Modifier::add)    ? ir.CreateAddReduce(values)
                       : instruction.has(Modifier::min)  ? ir.CreateIntMinReduce(values, has_sign)
                       : instruction.has(Modifier::max)  ? ir.CreateIntMaxReduce(values, has_sign)
                       : instruction.has(Modifier::and_) ? ir.CreateAndReduce(values)
                       : instruction.has(Modifier::or_)  ? ir.CreateOrReduce(values)
                                                         : ir.CreateXorReduce(values);
  return Results{{step.result_shape(), {total}}};
}

std::optional<Results> lower_vote(StepBuilder& step) {
  WarpBuilder& ir = step.ir();
  const ptx::Instruction& instruction = step.instruction();
  const auto uniform = [&](llvm::Value* value) { return Results{{step.result_shape(), {value}}}; };
  if (!step.result_shape().is_uniform()) return std::nullopt;
  if (instruction.opcode == ptx::Opcode::activemask) return uniform(step.lanes());
  llvm::Value* members =
      instruction.has(Modifier::sync) ? ir.CreateAnd(step.lanes(), step.source(1).base()) : step.lanes();
  llvm::Value* ballot = ir.CreateAnd(step.registers().mask_of(step.source(0)), members);
  if (instruction.has(Modifier::ballot)) return uniform(ballot);
  if (instruction.has(Modifier::any)) return uniform(ir.CreateIsNotNull(ballot));
  llvm::Value* all = ir.CreateICmpEQ(ballot, members);
  return uniform(instruction.has(Modifier::all) ? all : ir.CreateOr(all, ir.CreateIsNull(ballot)));
}

}  // namespace drywarp::jit
