#include "ptx/ir/verifier.h"

#include <fmt/core.h>

#include <stdexcept>

#include "ptx/ir/printer.h"

namespace drywarp::ptx {
namespace {

class Verifier {
 public:
  Verifier(const Code& code, std::string_view pass) : code_(code), body_(code.body), pass_(pass) {}

  void run() {
    require(!code_.blocks.empty() && code_.blocks.back().end == body_.instructions.size(),
            "blocks do not cover the code");
    for (BasicBlockId block = 0; block < code_.blocks.size(); ++block) {
      const BasicBlock& range = code_.blocks[block];
      require(range.first == at_ && range.first < range.end && range.end <= body_.instructions.size(),
              "a block is empty, or does not follow the one before");
      for (; at_ + 1 < range.end; ++at_) verify_instruction(false);
      verify_instruction(true);
      verify_edges(block);
      ++at_;
    }
    require(open_loops_.empty(), "a loop has no latch");
  }

 private:
  void require(bool holds, std::string_view fault) const {
    if (!holds)
      throw std::logic_error(fmt::format("after {}, at instruction {}: {}\n{}", pass_, at_, fault, print(code_)));
  }

  void verify_operand(const Operand& operand) const {
    require(!operand.is_register() || operand.index < body_.registers.size(), "no such register");
    require(operand.kind != Operand::Kind::body_variable || operand.index < body_.variables.size(), "no such variable");
    require(operand.kind != Operand::Kind::special || body_.instructions[at_].opcode == Opcode::special,
            "a special register is read directly");
  }

  void verify_instruction(bool is_last) const {
    const Instruction& instruction = body_.instructions[at_];
    require((instruction.effect() == Effect::control) == is_last, "a block must end with its only control instruction");
    require(is_last || instruction.targets.empty(), "only a block's last instruction has targets");
    require(instruction.location < body_.locations.size(), "no such location");
    require((instruction.opcode == Opcode::probe) == (instruction.attachment != nullptr),
            "only a probe has an attachment");
    const Guard guard = instruction.guard;
    require(!guard || (guard.predicate < body_.registers.size() && body_.registers[guard.predicate] == Type::pred),
            "a guard is no predicate");
    for (const Operand& source : instruction.sources) verify_operand(source);
    for (const Operand& result : instruction.results) {
      verify_operand(result);
      require(instruction.opcode == Opcode::call || result.is_register() || result.kind == Operand::Kind::sink,
              "a result is no register");
    }
  }

  void verify_edges(BasicBlockId block) {
    const BasicBlock& range = code_.blocks[block];
    const Instruction& last = code_.terminator(block);
    const size_t ways = last.targets.size(), guards = last.guard ? 1 : 0;
    switch (last.opcode) {
      case Opcode::bra:
        require(ways == 1 + guards && (ways == 1 || last.targets[0] != last.targets[1]),
                "a branch has the wrong targets");
        break;
      case Opcode::exit: require(ways == guards, "an exit has the wrong targets"); break;
      case Opcode::ret: require(ways + guards == 0, "a return has a target or a guard"); break;
      default:
        require(guards == 0 && (last.opcode == Opcode::brx ? ways > 0 : ways == 1), "the wrong targets, or a guard");
    }
    if (range.is_header) open_loops_.push_back(block);
    if (range.is_latch) {
      require(range.end == range.first + 1 && last.opcode == Opcode::bra && ways == 1, "a latch does more than branch");
      require(!open_loops_.empty() && last.targets[0] == open_loops_.back() && last.targets[0] != 0,
              "loops are not nested");
      return open_loops_.pop_back();
    }
    for (const BasicBlockId target : last.targets)
      require(target > block && target < code_.blocks.size(), "a branch does not go forward");
  }

  const Code& code_;
  const Body& body_;
  std::string_view pass_;
  uint32_t at_ = 0;
  std::vector<BasicBlockId> open_loops_;  // by header
};

}  // namespace

void verify(const Code& code, std::string_view pass) { Verifier(code, pass).run(); }

}  // namespace drywarp::ptx
