#include "check/probes/shadow_registers.h"

#include "check/probes/byte_moves.h"
#include "ptx/analysis/liveness.h"

namespace drywarp::check {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Register;
using ptx::Type;

bool brings_taints(const Instruction& instruction) {
  const isa::Description description = isa::describe(instruction);
  if (description.flow != isa::Flow::memory) {
    return description.flow == isa::Flow::permutation ||
           std::ranges::count(description.accesses, isa::Access::Data::other, &isa::Access::data) != 0;
  }
  return description.accesses[0].space != ptx::Space::param && description.accesses[0].space != ptx::Space::constant;
}

bool passes_taints(const Instruction& instruction) { return isa::describe(instruction).flow == isa::Flow::own_lane; }

}  // namespace

bool moves_matrix_values(const Instruction& instruction, const isa::Description& description) {
  return (description.multiply_adds != 0 && !instruction.results.empty()) || instruction.opcode == Opcode::movmatrix;
}

ShadowRegisters::ShadowRegisters(ptx::Code& code, Sites& sites, std::vector<Instruction>& out, const Options& options,
                                 const std::set<uint32_t>& overflows)
    : code_(code), sites_(sites), out_(out), shadows_(code.body.registers.size()) {
  if (!options.wants(Kind::uninitialized) && !options.wants(Kind::sync) && !options.wants(Kind::nan)) return;
  const ptx::Liveness liveness(code);
  unset_ = liveness.into(0);
  std::vector<std::vector<const Instruction*>> readers(shadows_.size());
  std::multimap<Register, ptx::BasicBlockId> branches;
  for (ptx::BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    if (code.terminator(block).guard) branches.emplace(code.terminator(block).guard.predicate, block);
  }
  std::vector<Register> work = unset_;
  const auto add_results = [&](const Instruction& instruction) {
    instruction.for_each_definition([&](Register reg) { work.push_back(reg); });
  };
  for (const Instruction& instruction : code.body.instructions) {
    if (brings_taints(instruction)) add_results(instruction);
    if (!passes_taints(instruction) && !moves_matrix_values(instruction, isa::describe(instruction))) continue;
    for (const Operand& source : instruction.sources) {
      if (source.is_register()) readers[source.index].push_back(&instruction);
    }
  }
  for (const uint32_t at : overflows) add_results(code.body.instructions[at]);
  while (!work.empty()) {
    const Register reg = work.back();
    work.pop_back();
    if (shadows_[reg] || code.body.registers[reg] == Type::b128 || sites.field_updates().carried.contains(reg))
      continue;
    shadows_[reg] = code.body.add_register(Type::b32);
    for (const Instruction* reader : readers[reg]) add_results(*reader);
    for (auto [branch, end] = branches.equal_range(reg); branch != end; ++branch)
      add_detour(branch->second, liveness, work);
  }
}

void ShadowRegisters::add_detour(ptx::BasicBlockId branch, const ptx::Liveness& liveness,
                                 std::vector<Register>& tainted) {
  const std::optional<Detour> detour = find_detour(code_, branch);
  if (!detour || !detour->is_simple) return;
  const auto [entry, is_new] = joins_.try_emplace(detour->join);
  Join& join = entry->second;
  if (is_new) join.condition = Operand::of(code_.body.add_register(Type::b32));
  join_of_branch_[branch] = detour->join;
  for (const ptx::BasicBlockId block : detour->blocks) {
    for (const Instruction& instruction : code_.instructions(block)) {
      instruction.for_each_definition([&](Register reg) {
        if (liveness.is_live_into(detour->join, reg) && join.results.insert(reg).second) tainted.push_back(reg);
      });
    }
  }
}

void ShadowRegisters::begin_block(ptx::BasicBlockId block, const Instruction& first) {
  const auto join = joins_.find(block);
  if (join == joins_.end()) return;
  const Operand condition = join->second.condition;
  for (const Register reg : join->second.results) {
    if (!shadows_[reg]) continue;
    const Operand shadow = Operand::of(*shadows_[reg]);
    out_.push_back(first.companion(Opcode::max, {Type::u32}, {shadow}, {shadow, condition}));
  }
  out_.push_back(first.companion(Opcode::mov, {Type::b32}, {condition}, {Operand::integer(0)}));
}

void ShadowRegisters::check_guard(const Instruction& instruction, ptx::BasicBlockId block) {
  const std::array predicate{Operand::of(instruction.guard.predicate)};
  const auto join = instruction.opcode == Opcode::bra ? join_of_branch_.find(block) : join_of_branch_.end();
  if (join == join_of_branch_.end()) return require_written(predicate[0], instruction, block, Use::branch);
  const Operand condition = joins_[join->second].condition, taint = computed_from(instruction, predicate);
  out_.push_back(instruction.companion(Opcode::max, {Type::u32}, {condition}, {condition, taint}));
}

Operand ShadowRegisters::of_source(const Operand& source) const {
  return source.is_register() && shadows_[source.index] ? Operand::of(*shadows_[source.index]) : Operand::integer(0);
}

Operand ShadowRegisters::of_result(const Operand& result) const {
  const Operand shadow = of_source(result);
  return shadow.is_register() ? shadow : Operand{};
}

void ShadowRegisters::begin_function() {
  const std::vector<Instruction>& instructions = code_.body.instructions;
  std::map<Register, uint32_t> first_uses;
  for (uint32_t at = 0; at < instructions.size() && first_uses.size() < unset_.size(); ++at) {
    instructions[at].for_each_use([&](Register reg) {
      if (std::ranges::binary_search(unset_, reg)) first_uses.try_emplace(reg, at);
    });
  }
  for (const auto& [reg, at] : first_uses) {
    if (!shadows_[reg]) continue;
    const SiteId site = sites_.add(instructions[at], code_.block_of(at));
    // CUB lets idle lanes compute with unset variables, through branches too, and then discards what they get.
    const Taint taint = sites_.is_in_toolkit(site) ? 0 : taint::fresh(site);
    out_.push_back(
        instructions[0].companion(Opcode::mov, {Type::b32}, {Operand::of(*shadows_[reg])}, {Operand::integer(taint)}));
  }
}

void ShadowRegisters::require_written(const Operand& source, const Instruction& user, ptx::BasicBlockId block, Use use,
                                      ptx::Guard guard) {
  Operand shadow = of_source(source);
  if (!shadow.is_register()) return;
  if (guard) {
    const std::array choices{shadow, Operand::integer(0)};
    shadow = emit(user, Opcode::selp, {choices[guard.negated], choices[!guard.negated], Operand::of(guard.predicate)});
  }
  const auto report = [site = sites_.add(user, block), use](const ProbeCall& call) {
    isa::for_each_lane(call.active, [&](unsigned lane) {
      call.checker.unwritten.report(call.warp, lane, site, call.words(0)[lane], use);
    });
  };
  add_where_tainted(shadow, make_probe(user, Role::beside, report, {{shadow}}));
}

void ShadowRegisters::add_where_tainted(const Operand& taint, Instruction probe) {
  probe.guard = {code_.body.add_register(Type::pred)};
  out_.push_back(
      probe.companion(Opcode::setp, {Type::u32}, {Operand::of(probe.guard.predicate)}, {taint, Operand::integer(0)}));
  out_.back().modifiers = {ptx::Modifier::ne};
  out_.push_back(std::move(probe));
}

void ShadowRegisters::assign(const Instruction& beside, const Operand& result, const Operand& taint) {
  if (!of_result(result).is_register()) return;
  out_.push_back(beside.companion(Opcode::mov, {Type::b32}, {of_result(result)}, {taint}));
  out_.back().guard = beside.guard;
}

Operand ShadowRegisters::emit(const Instruction& beside, Opcode opcode, std::vector<Operand> sources) {
  const Operand result = Operand::of(code_.body.add_register(Type::b32));
  const bool compares = opcode == Opcode::max || opcode == Opcode::min;
  out_.push_back(beside.companion(opcode, {compares ? Type::u32 : Type::b32}, {result}, std::move(sources)));
  return result;
}

Operand ShadowRegisters::greater(const Instruction& beside, const Operand& a, const Operand& b) {
  return !a.is_register() ? b : !b.is_register() ? a : emit(beside, Opcode::max, {a, b});
}

Operand ShadowRegisters::computed_from(const Instruction& beside, std::span<const Operand> sources) {
  Operand taint = Operand::integer(0);
  for (const Operand& source : sources) taint = greater(beside, taint, of_source(source));
  return taint.is_register() ? emit(beside, Opcode::and_, {taint, Operand::integer(taint::origin_bits)}) : taint;
}

Operand ShadowRegisters::taint_of_results(const Instruction& instruction) {
  const std::span sources = instruction.sources;
  const Operand clean = Operand::integer(0);
  const auto select = [&](const Operand& a, const Operand& b, const Operand& predicate) {
    return a.is_register() || b.is_register() ? emit(instruction, Opcode::selp, {a, b, predicate}) : clean;
  };
  if (!passes_taints(instruction)) return clean;
  if (instruction.opcode == Opcode::mov && sources.size() == 1 && instruction.results.size() == 1)
    return of_source(sources[0]);
  if (instruction.opcode == Opcode::selp) {
    const Operand chosen = select(of_source(sources[0]), of_source(sources[1]), sources[2]);
    return greater(instruction, chosen, computed_from(instruction, sources.last(1)));
  }
  // `i < n && tile[i] > 0` does not depend on the tile where the first half is false.
  const bool is_and = instruction.opcode == Opcode::and_;
  if (instruction.type() == Type::pred && (is_and || instruction.opcode == Opcode::or_)) {
    const Operand a = of_source(sources[0]), b = of_source(sources[1]);
    const auto unless_decided_by = [&](const Operand& taint, const Operand& other) {
      return is_and ? select(taint, clean, other) : select(clean, taint, other);
    };
    const Operand either = greater(instruction, unless_decided_by(a, sources[1]), unless_decided_by(b, sources[0]));
    return a.is_register() && b.is_register() ? greater(instruction, either, emit(instruction, Opcode::min, {a, b}))
                                              : either;
  }
  return computed_from(instruction, sources);
}

void ShadowRegisters::propagate(const Instruction& instruction) {
  if (std::ranges::none_of(instruction.results, [&](const Operand& result) { return of_result(result).is_register(); }))
    return;
  const Operand taint = taint_of_results(instruction);
  for (const Operand& result : instruction.results) assign(instruction, result, taint);
}

void ShadowRegisters::add(Instruction instruction) {
  const auto has_shadow = [&](const Operand& source) { return of_source(source).is_register(); };
  if (!moves_bytes(instruction) || std::ranges::none_of(instruction.sources, has_shadow)) {
    propagate(instruction);
    return out_.push_back(std::move(instruction));
  }
  Extras sources, results;
  Operand any = Operand::integer(0);
  for (const Operand& source : instruction.sources) {
    sources.push_back({of_source(source)});
    any = greater(instruction, any, of_source(source));
  }
  for (size_t index = 0; index < instruction.results.size(); ++index)
    results.push_back({emit(instruction, Opcode::mov, {Operand::integer(0)})});
  add_where_tainted(any, make_byte_move(instruction, code_.body, sources, results));
  for (size_t index = 0; index < results.size(); ++index)
    assign(instruction, instruction.results[index], results[index].operand);
  out_.push_back(std::move(instruction));
}

}  // namespace drywarp::check
