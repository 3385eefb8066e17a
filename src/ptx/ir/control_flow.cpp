#include "ptx/ir/control_flow.h"

#include <utility>

#include "ptx/analysis/block_order.h"

namespace drywarp::ptx {
namespace {

// A block before it has its place.
using Draft = std::vector<Instruction>;

Instruction jump(const Instruction& origin, uint32_t target) {
  Instruction branch = origin.companion(Opcode::bra, {}, {}, {});
  branch.targets = {target};
  return branch;
}

bool is_plain(const Instruction& instruction, Opcode opcode) {
  return instruction.opcode == opcode && !instruction.guard;
}
bool is_only(const Draft& block, Opcode opcode) { return block.size() == 1 && is_plain(block[0], opcode); }

// Block 0 is the entry, the last one leaves the function, and the rest keep the order of the text.
class Splitter {
 public:
  explicit Splitter(Body& body) : body_(body) {}

  std::vector<Draft> split(bool is_kernel) && {
    // The way out gets a label of its own, so that `ret` can become a branch.
    const auto way_out = uint32_t(body_.labels.size());
    body_.labels.push_back(uint32_t(body_.instructions.size()));
    const Instruction last = body_.instructions.empty() ? Instruction{} : body_.instructions.back();
    body_.instructions.push_back(last.companion(is_kernel ? Opcode::exit : Opcode::ret, {}, {}, {}));

    std::vector<bool> is_labelled(body_.instructions.size());
    for (const uint32_t at : body_.labels) is_labelled[at] = true;
    std::vector<uint32_t> block_at;
    end_block(jump(body_.instructions[0], 1));
    for (uint32_t at = 0; at < body_.instructions.size(); ++at) {
      Instruction& instruction = body_.instructions[at];
      if (is_labelled[at] && !blocks_.back().empty()) end_block(jump(blocks_.back().back(), next_block()));
      block_at.push_back(next_block() - 1);
      if (instruction.opcode == Opcode::ret && at + 1 != body_.instructions.size()) {
        instruction.opcode = Opcode::bra;
        instruction.targets = {way_out};
      }
      add(std::move(instruction));
    }
    blocks_.pop_back();
    for (const auto& [block, count] : labelled_) {
      for (uint32_t& target : std::span(blocks_[block].back().targets).first(count))
        target = block_at[body_.labels[target]];
    }
    return std::move(blocks_);
  }

 private:
  uint32_t next_block() const { return uint32_t(blocks_.size()); }

  void end_block(Instruction terminator) {
    blocks_.back().push_back(std::move(terminator));
    blocks_.emplace_back();
  }

  void add(Instruction instruction) {
    if (instruction.effect() != Effect::control) return blocks_.back().push_back(std::move(instruction));
    const Opcode opcode = instruction.opcode;
    if (instruction.guard && opcode != Opcode::bra && opcode != Opcode::exit) {
      Instruction around = jump(instruction, next_block());
      around.guard = std::exchange(instruction.guard, {});
      around.targets.push_back(next_block() + 1);
      end_block(std::move(around));
    }
    labelled_.emplace_back(next_block() - 1, instruction.targets.size());
    const bool goes_on =
        opcode == Opcode::call || opcode == Opcode::bar || opcode == Opcode::barrier || uses_stack_top(opcode);
    if (goes_on || instruction.guard) instruction.targets.push_back(next_block());
    end_block(std::move(instruction));
  }

  Body& body_;
  std::vector<Draft> blocks_{1};
  std::vector<std::pair<uint32_t, size_t>> labelled_;  // blocks, and how many of their targets are still labels
};

// Branches past blocks that only jump. Lanes bound for a bare `exit` leave at once, so that no barrier waits for them.
void shorten_branches(std::vector<Draft>& blocks) {
  constexpr int max_hops = 8;  // such blocks can form a cycle
  for (Draft& block : blocks) {
    Instruction& branch = block.back();
    if (branch.opcode != Opcode::bra) continue;
    for (uint32_t& target : branch.targets) {
      for (int hop = 0; hop < max_hops && is_only(blocks[target], Opcode::bra); ++hop)
        target = blocks[target][0].targets[0];
    }
    if (branch.guard && branch.targets[0] == branch.targets[1]) branch = jump(branch, branch.targets[0]);
    const auto leaves = [&](uint32_t target) { return is_only(blocks[target], Opcode::exit); };
    if (std::ranges::none_of(branch.targets, leaves)) continue;
    if (!leaves(branch.targets[0])) branch.guard.negated = !branch.guard.negated;
    std::erase_if(branch.targets, leaves);
    if (branch.targets.empty()) branch.guard = {};
    branch.opcode = Opcode::exit;
  }
}

std::vector<std::vector<uint32_t>> successors_of(const std::vector<Draft>& blocks) {
  std::vector<std::vector<uint32_t>> successors;
  successors.reserve(blocks.size());
  for (const Draft& block : blocks)
    successors.push_back(block.empty() ? std::vector<uint32_t>{} : block.back().targets);
  return successors;
}

// Appends each block that has one way in, by a plain jump, to the block that jumps.
void join_straight_lines(std::vector<Draft>& blocks) {
  std::vector<uint32_t> reachable;
  std::vector<uint32_t> ways_in(blocks.size());
  for (const auto [block, closes_loop] : order_blocks(successors_of(blocks))) {
    if (closes_loop) continue;
    reachable.push_back(block);
    for (const uint32_t target : blocks[block].back().targets) ++ways_in[target];
  }
  for (const uint32_t index : reachable) {
    Draft& block = blocks[index];
    while (!block.empty() && is_plain(block.back(), Opcode::bra) && ways_in[block.back().targets[0]] == 1) {
      Draft next = std::exchange(blocks[block.back().targets[0]], {});
      block.pop_back();
      std::ranges::move(next, std::back_inserter(block));
    }
  }
}

}  // namespace

Code build_control_flow(Body body, bool is_kernel) {
  std::vector<Draft> drafts = Splitter(body).split(is_kernel);
  shorten_branches(drafts);
  join_straight_lines(drafts);
  const std::vector<OrderedNode> order = order_blocks(successors_of(drafts));

  std::vector<BasicBlockId> places(drafts.size());
  std::vector<BasicBlockId> latches(drafts.size());
  for (BasicBlockId place = 0; place < order.size(); ++place)
    (order[place].closes_loop ? latches : places)[order[place].node] = place;

  Code code{.body = std::move(body)};
  code.body.labels.clear();
  std::vector<Instruction>& instructions = code.body.instructions;
  instructions.clear();
  for (BasicBlockId place = 0; place < order.size(); ++place) {
    const auto [draft, closes_loop] = order[place];
    const auto first = uint32_t(instructions.size());
    if (closes_loop) {
      instructions.push_back(jump(instructions.back(), places[draft]));
      code.blocks[places[draft]].is_header = true;
    } else {
      std::ranges::move(drafts[draft], std::back_inserter(instructions));
      for (uint32_t& target : instructions.back().targets)
        target = places[target] > place ? places[target] : latches[target];
    }
    code.blocks.push_back({.first = first, .end = uint32_t(instructions.size()), .is_latch = closes_loop});
  }
  return code;
}

}  // namespace drywarp::ptx
