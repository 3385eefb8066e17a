#include "profile/count/assembler.h"
#include "isa/definition.h"

#include <map>
#include <utility>

namespace drywarp::profile {
namespace {

using ptx::BasicBlockId;
using ptx::Instruction;
using ptx::Modifier;
using ptx::Opcode;
using ptx::Space;
using ptx::Type;

constexpr MachineCost folded_away{.instructions = 0, .in_pipe = 0};

// In machine instructions. A load from global memory is always worth a branch, since no lane may need it.
constexpr float longest_predicated = 8;
constexpr float shared_base_instructions = 2;

MachineCost all_in(Pipe pipe, float instructions, float flops = 0) { return {instructions, pipe, instructions, flops}; }

const RegisterFacts* result_facts(const Instruction& instruction, const FunctionFacts& facts) {
  const bool has_one = instruction.results.size() == 1 && instruction.results[0].is_register();
  return has_one ? &facts[instruction.results[0].index] : nullptr;
}

// Scaling an index is part of the addition that follows.
bool folds_into_sum(const Instruction& instruction, const FunctionFacts& facts) {
  const bool scales =
      instruction.opcode == Opcode::shl ? instruction.sources[1].is_immediate() : instruction.opcode == Opcode::mul;
  const RegisterFacts* result = result_facts(instruction, facts);
  return scales && result != nullptr && result->definitions == 1 && result->uses == result->uses_in_sums;
}

MachineCost cost_of_sum(const Instruction& instruction, const FunctionFacts& facts, float words) {
  for (const ptx::Operand& source : instruction.sources) {
    const Instruction* scale = source.is_register() ? facts[source.index].definition : nullptr;
    if (scale != nullptr && scale->opcode == Opcode::mul && folds_into_sum(*scale, facts))
      return all_in(Pipe::multiply, ptx::size_of(scale->type()) == 8 ? 4 : 1);
  }
  const RegisterFacts* result = result_facts(instruction, facts);
  const bool is_offset = instruction.sources[1].is_immediate() && result != nullptr && result->definitions == 1 &&
                         result->uses == result->uses_as_address;
  if (is_offset) return folded_away;
  const bool shares_addition = result != nullptr && result->uses == 1 && result->uses_in_sums == 1;
  return all_in(Pipe::any, shares_addition ? words / 2 : words);  // the adder takes three operands
}

MachineCost cost_of_integer(const Instruction& instruction, const FunctionFacts& facts) {
  const float words = ptx::size_of(instruction.type()) == 8 ? 2 : 1;
  const RegisterFacts* result = result_facts(instruction, facts);
  if (folds_into_sum(instruction, facts)) return folded_away;
  if (is_logic(instruction.opcode)) {
    if (instruction.type() == Type::pred) return folded_away;
    const bool shares_table = result != nullptr && result->uses == 1 && result->uses_in_logic == 1;
    return all_in(Pipe::logic, shares_table ? words / 2 : words);
  }
  switch (instruction.opcode) {
    case Opcode::add:
    case Opcode::sub: return cost_of_sum(instruction, facts, words);
    case Opcode::neg:
    case Opcode::addc:
    case Opcode::subc:
    case Opcode::shl: return all_in(Pipe::any, words);
    case Opcode::mul:
    case Opcode::mad:
    case Opcode::madc:
    case Opcode::dp2a:
    case Opcode::dp4a: return all_in(Pipe::multiply, words * words);
    case Opcode::div:
    case Opcode::rem: return {(ptx::is_signed(instruction.type()) ? 24.0F : 18.0F) * words, Pipe::special, 3};
    case Opcode::popc:
    case Opcode::clz:
    case Opcode::bfind:
    case Opcode::brev: return all_in(Pipe::special, words);
    default: return all_in(Pipe::logic, words);
  }
}

MachineCost cost_of_floating(const Instruction& instruction) {
  const bool is_double = instruction.type() == Type::f64;
  const Pipe pipe = is_double ? Pipe::fp64 : Pipe::any;
  const float elements = info(instruction.type()).kind == ptx::TypeKind::packed ? 2 : 1;
  const auto arithmetic = [&](float flops, Counter of_single, Counter of_double) {
    MachineCost cost = all_in(pipe, 1, flops * elements);
    if (is_double || instruction.type() == Type::f32) cost.operation = is_double ? of_double : of_single;
    return cost;
  };
  switch (instruction.opcode) {
    case Opcode::neg:
    case Opcode::abs: return folded_away;
    case Opcode::scale_for_division: return all_in(Pipe::any, 1.5F);
    case Opcode::add:
    case Opcode::sub: return arithmetic(1, Counter::single_adds, Counter::double_adds);
    case Opcode::mul: return arithmetic(1, Counter::single_multiplies, Counter::double_multiplies);
    case Opcode::fma:
    case Opcode::mad: return arithmetic(2, Counter::single_fused, Counter::double_fused);
    case Opcode::div:
    case Opcode::rcp:
    case Opcode::sqrt:
      if (is_double) return {16, Pipe::fp64, 8, 1};
      if (!instruction.has(Modifier::approx) && !instruction.has(Modifier::full)) return {10, Pipe::special, 1, 1};
      [[fallthrough]];
    case Opcode::rsqrt:
    case Opcode::sin:
    case Opcode::cos:
    case Opcode::ex2:
    case Opcode::lg2:
    case Opcode::tanh: return {instruction.has(Modifier::ftz) ? 1.0F : 3.0F, Pipe::special, 1, 1};
    default: return all_in(is_double ? Pipe::fp64 : Pipe::logic, 1);
  }
}

MachineCost cost_of_conversion(const Instruction& instruction) {
  const Type to = instruction.types.front(), from = instruction.types.back();
  if (ptx::is_integer(to) && ptx::is_integer(from))
    return ptx::size_of(to) > ptx::size_of(from) && ptx::is_signed(from) ? all_in(Pipe::logic, 1) : folded_away;
  const bool is_simple = to != from && !ptx::is_integer(to) && to != Type::f64 && ptx::size_of(from) <= 4;
  return all_in(is_simple ? Pipe::logic : Pipe::special, 1);
}

MachineCost cost_of_product(const Instruction& instruction, const isa::Description& description) {
  const Type factor = instruction.types.size() > 2 ? instruction.types[1] : Type::f16;
  const auto products = float(description.multiply_adds), bits = float(info(factor).bits);
  const bool is_sparse = instruction.has(Modifier::sp) || instruction.has(Modifier::sp_ordered_metadata);
  const float steps = products / tensor_step / (is_sparse ? 2 : 1), flops = 2 * products / 32;
  if (description.completion == isa::Completion::warpgroup) return {1, Pipe::warpgroup, steps * bits / 16, flops};
  const Pipe pipe = bits == 64                              ? Pipe::tensor_fp64
                    : bits > 16                             ? Pipe::tensor_tf32
                    : bits == 16                            ? Pipe::tensor
                    : ptx::is_integer(instruction.types[0]) ? Pipe::tensor_integer
                                                            : Pipe::tensor_fp8;
  // Doubles reach their full rate only in shapes of 16 rows.
  const float scale = bits == 64 && instruction.shape.m == 16 ? 0.5F : std::min(bits / 8, 1.0F);
  return {std::max(steps * bits / 16, 1.0F), pipe, steps * scale, flops};
}

bool is_plain_shared_access(const Instruction& instruction) {
  const isa::Description description = isa::describe(instruction);
  const isa::Access* access = description.load_or_store();
  return access != nullptr && !instruction.guard && access->space == Space::shared &&
         access->ordering.order == isa::Order::weak && access->size >= 4;
}

// Accesses of one kind, by their base register and then their offset, with nothing between that could alias them.
class Joiner {
 public:
  Joiner(const ptx::Code& code, const FunctionFacts& facts) : all_(code.body.instructions), facts_(facts) {}

  std::vector<std::optional<unsigned>> run() && {
    for (uint32_t at = 0; at < all_.size(); ++at) {
      const Instruction& instruction = all_[at];
      if (is_plain_shared_access(instruction)) {
        if (std::exchange(opcode_, instruction.opcode) != instruction.opcode) join_all();
        const ptx::Operand& address = instruction.sources[0];
        runs_[address.is_register() ? address.index : no_base][address.value + address.offset] = at;
      } else if (instruction.effect() > ptx::Effect::reads && instruction.space() != Space::global) {
        join_all();
      }
      instruction.for_each_definition([&](ptx::Register reg) {
        if (const auto run = runs_.extract(reg)) join(reg, run.mapped());
      });
    }
    return std::move(widths_);
  }

 private:
  using Run = std::map<int64_t, uint32_t>;
  static constexpr ptx::Register no_base = ~ptx::Register{0};

  void join_all() {
    for (const auto& [base, run] : std::exchange(runs_, {})) join(base, run);
  }

  void join(ptx::Register base, const Run& run) {
    for (const unsigned width : {16U, 8U}) {
      if (base != no_base && facts_[base].low_zeros < unsigned(std::countr_zero(width))) continue;
      for (auto first = run.begin(); first != run.end(); ++first) {
        if (first->first % width != 0) continue;
        auto end = first;
        int64_t reached = first->first;
        while (end != run.end() && end->first == reached && reached < first->first + width && !widths_[end->second])
          reached += access_width(all_[end++->second]);
        if (reached != first->first + width) continue;
        for (auto member = first; member != end; ++member) widths_[member->second] = member == first ? width : 0;
      }
    }
  }

  const std::vector<Instruction>& all_;
  const FunctionFacts& facts_;
  std::vector<std::optional<unsigned>> widths_ = decltype(widths_)(all_.size());
  std::map<ptx::Register, Run> runs_;
  Opcode opcode_ = Opcode::ld;
};

}  // namespace

MachineCost machine_cost(const Instruction& instruction, const FunctionFacts& facts) {
  const isa::Description description = isa::describe(instruction);
  if (description.unit == isa::Unit::crossbar) return all_in(Pipe::shuffle, 1);
  if (description.multiply_adds != 0) return cost_of_product(instruction, description);
  // All lanes of a warpgroup meet in the tensor cores, with no instruction.
  if (description.barrier.is_of_warpgroup) return folded_away;
  if (!description.accesses.empty() && is_texture(description.accesses[0])) return all_in(Pipe::texture, 1);
  switch (instruction.opcode) {
    case Opcode::mov: {
      const RegisterFacts* result = result_facts(instruction, facts);
      if (result == nullptr || result->definitions == 1) return folded_away;
      return all_in(Pipe::any, instruction.sources[0].is_immediate() ? 1 : 0.5F);
    }
    case Opcode::cvta: return instruction.space() == Space::global ? folded_away : MachineCost{};
    case Opcode::cvt: return cost_of_conversion(instruction);
    case Opcode::ld:
      // A constant at a fixed address is an operand, or shares a load with its neighbour.
      return instruction.space() == Space::constant && instruction.sources[0].is_immediate() ? all_in(Pipe::any, 0.5F)
                                                                                             : MachineCost{};
    case Opcode::wmma: return all_in(Pipe::any, instruction.space() == Space::shared ? 2 : 4);
    case Opcode::bra:
      // Lanes that may part are told where to meet again.
      if (instruction.guard) return all_in(Pipe::any, facts[instruction.guard.predicate].is_uniform ? 1 : 2);
      return instruction.spelling.empty() ? folded_away : MachineCost{};
    default: break;
  }
  if (instruction.effect() != ptx::Effect::none) return {};
  const ptx::TypeKind kind = info(instruction.type()).kind;
  return kind >= ptx::TypeKind::floating ? cost_of_floating(instruction) : cost_of_integer(instruction, facts);
}

unsigned branches_within(const Instruction& instruction) {
  if (instruction.opcode != Opcode::div && instruction.opcode != Opcode::rem) return 0;
  if (!ptx::is_integer(instruction.type()))
    return instruction.has(Modifier::approx) || instruction.has(Modifier::full) ? 0 : 2;
  return unsigned(ptx::is_signed(instruction.type())) + unsigned(ptx::size_of(instruction.type()) == 8);
}

std::vector<std::optional<BasicBlockId>> find_predicated_blocks(const ptx::Code& code, const FunctionFacts& facts) {
  std::vector<uint32_t> ways_in(code.blocks.size());
  for (BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    for (const uint32_t target : code.terminator(block).targets) ++ways_in[target];
  }
  // Where the lanes go after a short side of a branch.
  const auto way_on = [&](BasicBlockId side) -> std::optional<BasicBlockId> {
    const Instruction& last = code.terminator(side);
    if (ways_in[side] != 1 || code.blocks[side].is_latch || last.opcode != Opcode::bra || last.guard) return {};
    float length = 0;
    bool has_shared_base = false;
    for (const Instruction& instruction : code.instructions(side).first(code.instructions(side).size() - 1)) {
      length += machine_cost(instruction, facts).instructions;
      if (instruction.effect() == ptx::Effect::none) continue;
      if (instruction.space() == Space::global && instruction.opcode != Opcode::st) return {};
      const ptx::Operand* address = instruction.space() == Space::shared ? instruction.sources.data() : nullptr;
      const Instruction* origin =
          address != nullptr && address->is_register() ? facts[address->index].definition : nullptr;
      if (origin != nullptr && origin >= code.instructions(side).data() && origin->opcode == Opcode::add &&
          !has_shared_base) {
        has_shared_base = true;
        length += shared_base_instructions;
      }
    }
    return length <= longest_predicated ? std::optional(last.targets[0]) : std::nullopt;
  };

  std::vector<std::optional<BasicBlockId>> owners(code.blocks.size());
  for (BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    const Instruction& branch = code.terminator(block);
    if (branch.opcode != Opcode::bra || !branch.guard) continue;
    for (const size_t side : {0, 1}) {
      const BasicBlockId own = branch.targets[side], other = branch.targets[1 - side];
      const std::optional<BasicBlockId> next = way_on(own);
      if (next && (next == other || next == way_on(other))) owners[own] = block;
    }
  }
  return owners;
}

unsigned access_width(const Instruction& instruction) { return isa::describe(instruction).accesses[0].size; }

std::vector<std::optional<unsigned>> join_shared_accesses(const ptx::Code& code, const FunctionFacts& facts) {
  return Joiner(code, facts).run();
}

std::vector<Piece> pieces_of(const Instruction& access, const FunctionFacts& facts) {
  std::vector<Piece> used;
  const unsigned size = ptx::size_of(access.type());
  for (unsigned index = 0; index < access.results.size(); ++index) {
    if (access.results[index].is_register() && facts[access.results[index].index].uses != 0)
      used.push_back({index * size, size});
  }
  if (used.empty() || 2 * used.size() > access.results.size() || size < 4 || access.has(Modifier::volatile_))
    return {{0, access_width(access)}};
  const bool is_pair = used.size() == 2 && used[0].offset % (2 * size) == 0 && used[1].offset == used[0].offset + size;
  return is_pair ? std::vector<Piece>{{used[0].offset, 2 * size}} : used;
}

bool is_aggregated(const Instruction& atomic, const FunctionFacts& facts) {
  const bool combines = !atomic.has(Modifier::cas) && !atomic.has(Modifier::exch) && !atomic.has(Modifier::inc) &&
                        !atomic.has(Modifier::dec);
  const bool is_cheap = ptx::size_of(atomic.type()) == 4 || facts.is_uniform(atomic.sources[1]);
  return combines && is_cheap && ptx::is_integer(atomic.type()) && facts.is_uniform(atomic.sources[0]);
}

}  // namespace drywarp::profile
