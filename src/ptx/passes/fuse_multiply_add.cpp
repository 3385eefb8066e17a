// Fuses a mul with an add or sub by the rules that ptxas is seen to follow:
//   - Neither names a rounding mode (--fmad=false names one on both), and they agree on .ftz.
//   - Every use of the product, perhaps through mov and neg, is such a sum in the same straight-line code.
//   - Products with one use are placed first. Then each sum, in order, takes its product with fewer uses, or on a tie
//     its first; the other one is rounded from there on.
#include <unordered_map>
#include <utility>

#include "ptx/analysis/liveness.h"
#include "ptx/passes/passes.h"

namespace drywarp::ptx {
namespace {

bool is_float(Type type) {
  using enum Type;
  return type == f32 || type == f64 || type == f16 || type == f16x2 || type == bf16 || type == bf16x2;
}

bool has_form(const Instruction& instruction, size_t sources, std::initializer_list<Modifier> allowed) {
  return instruction.sources.size() == sources && instruction.results.size() == 1 &&
         instruction.results[0].is_register() && std::ranges::all_of(instruction.modifiers, [&](Modifier modifier) {
           return std::ranges::count(allowed, modifier) > 0;
         });
}

bool is_product(const Instruction& instruction) {
  return instruction.opcode == Opcode::mul && is_float(instruction.type()) && !instruction.guard &&
         has_form(instruction, 2, {Modifier::ftz});
}

bool is_sum(const Instruction& instruction) {
  return (instruction.opcode == Opcode::add || instruction.opcode == Opcode::sub) && is_float(instruction.type()) &&
         has_form(instruction, 2, {Modifier::ftz, Modifier::sat});
}

// The assembler turns these into code with a branch to a slow path.
bool hides_branch(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  return (opcode == Opcode::div || opcode == Opcode::rcp || opcode == Opcode::sqrt) && is_float(instruction.type()) &&
         !instruction.has(Modifier::approx) && !instruction.has(Modifier::full);
}

struct Product {
  uint32_t at = 0;
  std::vector<uint32_t> copies;  // the movs and negs of it
  uint32_t sums = 0;
  uint32_t fused = 0;
  bool needs_rounding = false;
  bool factors_change = false;  // before the last sum
  std::vector<Operand> factors;
};

// A register's value as a product.
struct Term {
  uint32_t product = 0;
  bool negated = false;
};

struct Sum {
  uint32_t at = 0;
  std::array<std::optional<Term>, 2> terms;
  std::optional<size_t> fused_side;
};

class Fuser {
 public:
  explicit Fuser(Code& code) : code_(code), defined_at_(code.body.registers.size()) {}

  void run() {
    find_products_and_sums();
    choose(true);
    choose(false);
    rewrite();
  }

 private:
  const Instruction& instruction(uint32_t at) const { return code_.body.instructions[at]; }

  void find_products_and_sums() {
    const Liveness liveness(code_);
    std::vector<uint32_t> ways_in(code_.blocks.size());
    for (BasicBlockId block = 0; block < code_.blocks.size(); ++block) {
      for (const BasicBlockId target : code_.terminator(block).targets) ++ways_in[target];
    }
    for (BasicBlockId block = 0; block < code_.blocks.size(); ++block) {
      for (uint32_t at = code_.blocks[block].first; at < code_.blocks[block].end; ++at) visit(at);
      const Instruction& last = code_.terminator(block);
      const bool is_barrier = last.opcode == Opcode::bar || last.opcode == Opcode::barrier;
      if (is_barrier && last.targets[0] == block + 1 && ways_in[block + 1] == 1) continue;
      for (const auto& [reg, term] : std::exchange(held_, {})) {
        for (const BasicBlockId target : last.targets)
          products_[term.product].needs_rounding |= liveness.is_live_into(target, reg);
      }
    }
  }

  void visit(uint32_t at) {
    const Instruction& current = instruction(at);
    if (hides_branch(current)) straight_since_ = at;
    std::optional<Term> result;
    if (is_sum(current)) {
      note_sum(at);
    } else {
      result = note_other(at);
    }
    if (is_product(current)) {
      result = Term{uint32_t(products_.size())};
      products_.push_back({.at = at, .factors = current.sources});
    }
    current.for_each_definition([&](Register reg) {
      if (current.guard) round(reg);
      held_.erase(reg);
      defined_at_[reg] = at + 1;
    });
    if (result) held_[current.results[0].index] = *result;
  }

  std::optional<Term> term_in(const Operand& operand) const {
    const auto found = operand.is_register() ? held_.find(operand.index) : held_.end();
    return found != held_.end() ? std::optional(found->second) : std::nullopt;
  }

  void round(Register reg) {
    if (const auto term = term_in(Operand::of(reg))) products_[term->product].needs_rounding = true;
  }

  void note_sum(uint32_t at) {
    const Instruction& sum = instruction(at);
    const std::array terms{term_in(sum.sources[0]), term_in(sum.sources[1])};
    const bool doubles = terms[0] && terms[1] && terms[0]->product == terms[1]->product;
    for (const std::optional<Term>& term : terms) {
      if (!term) continue;
      Product& product = products_[term->product];
      const Instruction& mul = instruction(product.at);
      ++product.sums;
      product.needs_rounding |= doubles || product.at < straight_since_ || mul.type() != sum.type() ||
                                mul.has(Modifier::ftz) != sum.has(Modifier::ftz);
      mul.for_each_use([&](Register factor) { product.factors_change |= defined_at_[factor] > product.at; });
    }
    if (terms[0] || terms[1]) sums_.push_back({at, terms});
  }

  // Gives the result where the instruction only copies or negates a product.
  std::optional<Term> note_other(uint32_t at) {
    const Instruction& other = instruction(at);
    const bool negates = other.opcode == Opcode::neg;
    if ((negates || other.opcode == Opcode::mov) && !other.guard && has_form(other, 1, {Modifier::ftz})) {
      if (const auto term = term_in(other.sources[0])) {
        Product& product = products_[term->product];
        const Instruction& mul = instruction(product.at);
        if (!negates || (other.type() == mul.type() && (mul.has(Modifier::ftz) || !other.has(Modifier::ftz)))) {
          product.copies.push_back(at);
          return Term{term->product, term->negated != negates};
        }
      }
    }
    other.for_each_use([&](Register reg) { round(reg); });
    return std::nullopt;
  }

  void choose(bool only_single_uses) {
    constexpr uint32_t never = ~uint32_t{0};
    const auto uses = [&](const std::optional<Term>& term) {
      return term && !products_[term->product].needs_rounding ? products_[term->product].sums : never;
    };
    for (Sum& sum : sums_) {
      const size_t side = uses(sum.terms[1]) < uses(sum.terms[0]) ? 1 : 0;
      const uint32_t count = uses(sum.terms[side]);
      if (sum.fused_side || count == never || (only_single_uses && count > 1)) continue;
      sum.fused_side = side;
      ++products_[sum.terms[side]->product].fused;
      if (const auto& other = sum.terms[1 - side]) products_[other->product].needs_rounding = true;
    }
  }

  void rewrite() {
    std::vector<bool> unused(code_.body.instructions.size());
    for (const Product& product : products_) {
      if (product.fused == 0 || product.needs_rounding) continue;
      unused[product.at] = true;
      for (const uint32_t copy : product.copies) unused[copy] = true;
    }
    uint32_t at = 0;
    auto product = products_.begin();
    auto sum = sums_.begin();
    rewrite_instructions(code_, [&](Instruction current, std::vector<Instruction>& out) {
      const auto compute = [&](Opcode opcode, Operand& operand) {
        const Operand result = Operand::of(code_.body.add_register(current.type()));
        out.push_back(current.companion(opcode, current.types, {result}, {std::exchange(operand, result)}));
      };
      if (product != products_.end() && product->at == at) {
        for (Operand& factor : product->factors) {
          if (product->fused > 0 && product->factors_change) compute(Opcode::mov, factor);
        }
        ++product;
      }
      if (sum != sums_.end() && sum->at == at) {
        if (const auto side = sum->fused_side) {
          const Term term = *sum->terms[*side];
          const bool subtracts = std::exchange(current.opcode, Opcode::fma) == Opcode::sub;
          const std::vector<Operand>& factors = products_[term.product].factors;
          current.sources = {factors[0], factors[1], current.sources[1 - *side]};
          current.modifiers.push_back(Modifier::rn);
          if (term.negated != (subtracts && side == 1)) compute(Opcode::neg, current.sources[0]);
          if (subtracts && side == 0) compute(Opcode::neg, current.sources[2]);
        }
        ++sum;
      }
      if (!unused[at++]) out.push_back(std::move(current));
    });
  }

  Code& code_;
  std::vector<Product> products_;  // these two in the order of their instructions
  std::vector<Sum> sums_;
  std::unordered_map<Register, Term> held_;
  std::vector<uint32_t> defined_at_;  // one past the latest definition of each register
  uint32_t straight_since_ = 0;
};

}  // namespace

void fuse_multiply_add(Code& code) {
  if (std::ranges::any_of(code.body.instructions, is_product)) Fuser(code).run();
}

}  // namespace drywarp::ptx
