#include "isa/analysis/polling.h"
#include "isa/definition.h"

namespace drywarp::isa {

using ptx::BasicBlockId;
using ptx::Body;
using ptx::Code;
using ptx::Instruction;
using ptx::Register;
using ptx::Space;

namespace {

// The registers whose values derive from a poll.
std::vector<bool> find_polled_values(const Body& body) {
  std::vector<std::vector<const Instruction*>> readers(body.registers.size());
  std::vector<const Instruction*> work;
  for (const Instruction& instruction : body.instructions) {
    instruction.for_each_use([&](Register reg) { readers[reg].push_back(&instruction); });
    if (describe(instruction).polls) work.push_back(&instruction);
  }
  std::vector<bool> polled(body.registers.size());
  while (!work.empty()) {
    const Instruction& instruction = *work.back();
    work.pop_back();
    instruction.for_each_definition([&](Register reg) {
      polled[reg] = true;
      work.insert(work.end(), readers[reg].begin(), readers[reg].end());
      readers[reg].clear();
    });
  }
  return polled;
}

// A value that goes into the thread's own memory may come back to decide a branch.
bool may_decide(const Instruction& instruction, const std::vector<bool>& polled) {
  bool reads_polled = false;
  instruction.for_each_use([&](Register reg) { reads_polled = reads_polled || polled[reg]; });
  if (!reads_polled) return false;
  const Description description = describe(instruction);
  const Access* store = description.load_or_store();
  return description.unit == Unit::control ||
         (store != nullptr && store->writes && (store->space == Space::local || store->space == Space::generic));
}

}  // namespace

std::vector<bool> find_polling_loops(const Code& code, const std::function<bool(const Instruction&)>& call_polls) {
  const std::vector<bool> polled = find_polled_values(code.body);
  std::vector<bool> latches(code.blocks.size());
  // A loop is a run of blocks, so it holds an instruction of some kind if the latest one is at its header or beyond.
  int64_t latest_poll = -1;
  int64_t latest_decision = -1;
  for (BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    for (const Instruction& instruction : code.instructions(block)) {
      const Description description = describe(instruction);
      const bool is_poll = description.action == Action::call ? call_polls(instruction) : description.polls;
      // Fences, sleeps and calls have no value to follow.
      const bool is_opaque = is_poll && (instruction.results.empty() || description.action == Action::call);
      if (is_poll) latest_poll = block;
      if (is_opaque || may_decide(instruction, polled)) latest_decision = block;
    }
    if (code.blocks[block].is_latch)
      latches[block] = std::min(latest_poll, latest_decision) >= code.terminator(block).targets[0];
  }
  return latches;
}

}  // namespace drywarp::isa
