// One function of a kernel, decoded: a step for each instruction, which either engine can run.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "isa/analysis/wait_loops.h"
#include "isa/definition.h"
#include "machine/external_call.h"
#include "machine/program/compiled_routine.h"
#include "machine/program/register_file.h"

namespace drywarp::machine {

class Kernel;

using isa::Action;

// What a warp may spend on going round loops before it gives way, and the price of a round.
inline constexpr int32_t loop_budget = 1 << 16;
inline constexpr int32_t ordinary_round = 1;
inline constexpr int32_t polling_round = loop_budget / 8;

struct Step {
  isa::Operation operation;  // a call's `options` is its index in Routine::calls
  Action action = Action::compute;
  isa::Convergence convergence = isa::Convergence::none;
  bool guarded = false;
  bool tests_for_deferred = false;  // see defer_atomics
  uint32_t guard = 0;               // the offset of the predicate
  isa::Mask guard_flip = 0;         // all ones where it is negated
  int32_t round_price = 0;          // of a latch
  // Of a latch: a power of two, or 0. The block's other warps get a turn whenever the budget is a multiple of it.
  int32_t rounds_in_turn = 0;
  std::array<uint32_t, 2> next{};  // the first steps of a control instruction's first targets

  // Only of an instruction that has effects.
  const isa::Description& description() const { return operation.definition->description; }
};

struct CallSite {
  struct Parameter {
    uint32_t offset;  // in the caller's frame
    uint32_t size;
  };

  const ptx::Function* callee = nullptr;  // null for a call through a pointer
  const ExternalFunctions::mapped_type* external = nullptr;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
};

// What runs a routine, in the order in which they take over.
enum class Stage : uint8_t { interpreter, baseline, optimized };

// A routine's machine code for one geometry of block, and the measure of whether better is worth having.
struct Tier {
  std::atomic<const CompiledRoutine*> code = nullptr;
  std::mutex mutex;
  std::vector<std::unique_ptr<const CompiledRoutine>> versions;  // warps may still be in an earlier one
  Stage stage = Stage::interpreter;                              // of the latest version
  std::optional<bool> was_begun_before;                          // nothing until the cache has been asked

  uint64_t interpreted = 0;    // steps since the latest baseline code
  uint32_t baseline_size = 0;  // the steps that had been reached by then, or all

  bool settled = false;  // wholly optimized, being so, or known not to be compilable
  uint64_t steps = 0;    // spent since the latest optimized code
  uint64_t launch = 0;   // the latest launch that ran it, and `steps` when that began
  uint64_t steps_before_launch = 0;
};

class Routine {
 public:
  // Throws a Refusal of the instructions that are malformed or not supported.
  Routine(const Kernel& kernel, const ptx::Function& function, ptx::Code code, const std::vector<bool>& polling_loops);

  const Kernel& kernel() const { return kernel_; }
  const ptx::Function& function() const { return function_; }
  const ptx::Unit& unit() const;
  const ptx::Code& code() const { return code_; }
  const ptx::Liveness& liveness() const { return liveness_; }
  const RegisterLayout& registers() const { return registers_; }
  const std::vector<Step>& steps() const { return steps_; }
  const Step& terminator(ptx::BasicBlockId block) const { return steps_[code_.blocks[block].end - 1]; }
  std::span<const CallSite> call_sites() const { return calls_; }
  const CallSite& call_site(const Step& step) const { return calls_[step.operation.options]; }
  ptx::Storage storage_of(ptx::Register reg) const { return ptx::storage_of(code_.body.registers[reg]); }

  isa::WaitPart wait_part(uint32_t step) const;
  // Those of the code before an observer put its probes in, which hide what a loop does.
  void set_wait_parts(std::vector<isa::WaitPart> parts) {
    std::call_once(wait_parts_once_, [&] { wait_parts_ = std::move(parts); });
  }

  // The interpreter notes the last step of each block that it runs.
  bool has_reached(uint32_t step) const { return reached_[step].load(std::memory_order_relaxed); }
  void note_reached(uint32_t step);
  uint32_t reached_size() const { return reached_size_.load(std::memory_order_relaxed); }  // in steps

  // In bytes; 0 unless it is known and may matter.
  uint32_t card_frame_size() const { return card_frame_size_; }
  void set_card_frame_size(uint32_t size) { card_frame_size_ = size; }

  Tier& tier(Geometry geometry) { return tiers_[geometry.index()]; }

 private:
  struct alignas(LaneBuffer::alignment) Constant {
    std::array<std::byte, isa::size_of(ptx::Storage::double_word)> lanes;
  };

  [[noreturn]] void refuse(const ptx::Instruction& instruction, std::string_view reason) const;
  Step decode(const ptx::Instruction& instruction);
  void decode_call(const ptx::Instruction& instruction, Step& step);
  const isa::Slot* add_slots(const ptx::Instruction& instruction, std::span<const ptx::Operand> operands,
                             std::span<const ptx::Storage> wanted);
  const std::byte* constant(const ptx::Operand& immediate, ptx::Storage storage);

  const Kernel& kernel_;
  const ptx::Function& function_;
  ptx::Code code_;
  ptx::Liveness liveness_;
  RegisterLayout registers_;
  std::vector<Step> steps_;
  std::vector<isa::Slot> slots_;
  std::map<uint64_t, Constant> constants_;  // by the 8 bytes that repeat
  std::vector<CallSite> calls_;
  std::deque<isa::Definition> definitions_;
  uint32_t card_frame_size_ = 0;
  std::vector<std::atomic<bool>> reached_;
  std::atomic<uint32_t> reached_size_ = 0;
  std::array<Tier, Geometry::count> tiers_;
  mutable std::once_flag wait_parts_once_;
  mutable std::vector<isa::WaitPart> wait_parts_;  // by block
};

}  // namespace drywarp::machine
