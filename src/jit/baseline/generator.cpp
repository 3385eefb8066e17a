// The running block's lanes are in a host register, and those that wait are in masks in spill slots. A mask means
// something only while its block is in the running one's waiting set, so it is cleared on the way into that set.
#include "jit/baseline/generator.h"

#include "jit/baseline/step_emitter.h"

namespace drywarp::jit::baseline {
namespace {

using machine::Action;
using machine::WarpContext;
using Route = Divergence::Route;

// For the hotness counter: this much inline code takes as long as an interpreted step.
constexpr size_t bytes_per_step = 500;

class Generator {
 public:
  explicit Generator(const Plan& plan)
      : plan_(plan),
        divergence_(plan.divergence()),
        code_(plan.routine().code()),
        operands_(a_, plan),
        starts_(code_.blocks.size()) {}

  Code generate() {
    emit_frame();
    for (BasicBlockId block = 0; block < code_.blocks.size(); ++block) emit_block(block);
    emit_entries();
    return {std::string(a_.finish()), operands_.register_size()};
  }

 private:
  // Lanes on their way to a block.
  struct Way {
    BasicBlockId target;
    Reg32 lanes;
  };

  static Xbyak::Address of_warp(size_t member) { return dword[context + member]; }
  Xbyak::Address mask_of(BasicBlockId block) const { return dword[frame + plan_.spill_slot_of_mask(block)]; }

  // The function's start and end, and between them the loop over the warps of a machine::Sweep.
  void emit_frame() {
    constexpr std::array saved{rbx, rbp, r12, r13, r14, r15};
    constexpr int locals = 24;  // with those and the return address, a multiple of 16
    const Xbyak::Address sweep = qword[rsp], entry = ptr[rsp + 8];
    for (const Reg64& reg : saved) a_.push(reg);
    a_.sub(rsp, locals);
    a_.point_at_constants();
    a_.mov(context, rdi);
    a_.mov(hotness, ptr[context + offsetof(WarpContext, hotness)]);
    a_.mov(sweep, rdx);
    a_.mov(esi, esi);
    a_.lea(rax, ptr[rip + entries_]);
    a_.lea(rsi, ptr[rsi + rsi * (entry_size - 1)]);
    a_.add(rax, rsi);
    a_.mov(entry, rax);
    Label dispatch, agreed;
    a_.L(dispatch);
    a_.mov(frame, ptr[context + offsetof(WarpContext, warp.registers)]);
    a_.mov(lanes, of_warp(offsetof(WarpContext, active)));
    a_.jmp(entry);

    a_.L(finished_);
    a_.mov(exit_index, Plan::finished);
    a_.L(turn_end_);
    a_.mov(rdx, sweep);
    a_.test(rdx, rdx);
    a_.jz(leave_);
    a_.mov(rcx, ptr[context + offsetof(WarpContext, next)]);
    a_.test(rcx, rcx);
    a_.jz(leave_);
    const Xbyak::Address warp = dword[rdx + offsetof(machine::Sweep, warp)];
    const Xbyak::Address earlier_side_exit = dword[rdx + offsetof(machine::Sweep, earlier_side_exit)];
    a_.cmp(earlier_side_exit, exit_index);
    a_.je(agreed);
    a_.cmp(warp, 0);
    a_.jne(leave_);
    a_.mov(earlier_side_exit, exit_index);
    a_.L(agreed);
    a_.add(warp, 1);
    a_.mov(context, rcx);
    a_.jmp(dispatch);

    a_.L(leave_);
    report_if_due(nullptr);
    a_.mov(eax, exit_index);
    a_.add(rsp, locals);
    for (auto reg = saved.rbegin(); reg != saved.rend(); ++reg) a_.pop(*reg);
    a_.vzeroupper();
    a_.ret();
  }

  // A jump for each block, so that an entry's index finds its own.
  void emit_entries() {
    a_.L(entries_);
    const bool rewinds = plan_.rewinds_warps();
    for (BasicBlockId block = 0; block < code_.blocks.size(); ++block)
      a_.jmp(block != 0 || !rewinds ? starts_[block] : a_.aside([this] { rewind(); }), Assembler::T_NEAR);
  }

  void rewind() {
    a_.mov(of_warp(offsetof(WarpContext, warp.live)), isa::all_lanes);
    a_.mov(of_warp(offsetof(WarpContext, budget)), machine::loop_budget);
    a_.jmp(starts_[0]);
  }

  // Goes on to `if_outdated`, unless that is null, once there is better code.
  void report_if_due(Label* if_outdated) {
    Label& back = a_.add_label();
    a_.cmp(dword[hotness], 0);
    a_.js(a_.aside([this, &back, if_outdated] {
      a_.mov(rdi, context);
      a_.mov(rax, reinterpret_cast<uintptr_t>(&machine::report_hotness));
      a_.vzeroupper();
      a_.call(rax);
      if (if_outdated != nullptr) {
        a_.test(al, al);
        a_.jnz(*if_outdated);
      }
      a_.jmp(back);
    }));
    a_.L(back);
  }

  void side_exit(uint32_t index) {
    a_.mov(of_warp(offsetof(WarpContext, active)), lanes);
    a_.mov(exit_index, index);
    a_.jmp(machine::CompiledRoutine::SideExit::ends_turn(plan_.side_exits()[index].kind) ? turn_end_ : leave_);
  }
  Label& exit_aside(uint32_t index) {
    return a_.aside([this, index] { side_exit(index); });
  }
  Label& interpret(uint32_t step) { return exit_aside(*plan_.exit_to_interpret(step)); }

  // Sends lanes on their ways, and takes up those of block `next`. It changes no other host register.
  void pass(const std::set<BasicBlockId>& waiting, std::span<const Way> ways, BasicBlockId next) {
    bool has_lanes = false;
    for (const Way& way : ways) {
      if (way.target == next) continue;
      waiting.contains(way.target) ? a_.or_(mask_of(way.target), way.lanes) : a_.mov(mask_of(way.target), way.lanes);
    }
    if (const auto own = std::ranges::find(ways, next, &Way::target); own != ways.end()) {
      if (own->lanes != lanes) a_.mov(lanes, own->lanes);
      has_lanes = true;
    }
    if (waiting.contains(next)) has_lanes ? a_.or_(lanes, mask_of(next)) : a_.mov(lanes, mask_of(next));
    for (const BasicBlockId other : divergence_.facts(next).waiting) {
      if (!waiting.contains(other) && std::ranges::count(ways, other, &Way::target) == 0) a_.mov(mask_of(other), 0);
    }
  }

  void go(BasicBlockId from, std::span<const Way> ways, const Route& route, bool may_fall_through) {
    if (!route.next) return a_.jmp(finished_);
    pass(divergence_.facts(from).waiting, ways, *route.next);
    if (!may_fall_through || *route.next != from + 1) a_.jmp(starts_[*route.next]);
  }

  void emit_block(BasicBlockId block) {
    a_.L(starts_[block]);
    if (divergence_.has_all_lanes(block)) {
      a_.mov(lanes, isa::all_lanes);
    } else if (divergence_.facts(block).may_be_empty) {
      a_.test(lanes, lanes);
      a_.jz(a_.aside([this, block] { go(block, {}, divergence_.route_past(block), false); }));
    }
    const ptx::BasicBlock& range = code_.blocks[block];
    if (plan_.leaves_out(block)) return side_exit(*plan_.exit_to_interpret(range.first));

    operands_.forget_broadcasts();
    const size_t start = a_.getSize();
    for (uint32_t at = range.first; at + 1 < range.end; ++at) {
      if (plan_.exit_to_interpret(at)) test_assumptions(at);
      StepEmitter(a_, operands_, plan_, block, at).emit();
    }
    a_.sub(dword[hotness], uint32_t(1 + (a_.getSize() - start) / bytes_per_step));
    emit_end(block);
  }

  // That a dividend has no sign, or that no lanes which a step names are absent.
  void test_assumptions(uint32_t at) {
    const machine::Step& step = plan_.routine().steps()[at];
    const std::vector<ptx::Operand>& sources = step.operation.instruction->sources;
    if (step.action != Action::converge) {
      Label& negative = interpret(at);
      for (unsigned row = 0; row < operands_.shape(sources[0]).rows; ++row) {
        a_.cmp(dword[operands_.spill_slot(sources[0], row)], 0);
        a_.js(negative);
      }
      return;
    }
    a_.andn(esi, lanes, of_warp(offsetof(WarpContext, warp.live)));
    if (step.convergence == isa::Convergence::member_mask && operands_.shape(sources.back()).is_uniform()) {
      operands_.load_lane(rax, sources.back(), ptx::Storage::word, 0);
      a_.test(esi, eax);
    }
    a_.jnz(interpret(at));
  }

  void emit_end(BasicBlockId block) {
    const uint32_t last = code_.blocks[block].end - 1;
    const ptx::Instruction& instruction = code_.terminator(block);
    if (const auto barrier = plan_.exit_at_barrier(block)) {
      if (plan_.exit_to_interpret(last)) {
        a_.cmp(lanes, of_warp(offsetof(WarpContext, warp.live)));
        a_.jne(interpret(last));
      }
      if (!instruction.results.empty()) {
        operands_.load_mask(eax, instruction.sources.back());
        a_.and_(eax, lanes);
        a_.mov(of_warp(offsetof(WarpContext, ballot)), eax);
      }
      pass({}, std::array{Way{instruction.targets[0], lanes}}, instruction.targets[0]);
      side_exit(*barrier);
    } else if (plan_.routine().steps()[last].action == Action::repeat) {
      emit_latch(block);
    } else if (plan_.exit_to_interpret(last)) {
      side_exit(*plan_.exit_to_interpret(last));
    } else {
      emit_branch(block);
    }
  }

  void emit_latch(BasicBlockId block) {
    const uint32_t last = code_.blocks[block].end - 1;
    const machine::Step& step = plan_.routine().steps()[last];
    const BasicBlockId header = code_.terminator(block).targets[0];
    Label& hand_back = interpret(last);
    report_if_due(&hand_back);
    a_.mov(eax, of_warp(offsetof(WarpContext, budget)));
    a_.sub(eax, step.round_price);
    a_.jle(hand_back);
    a_.mov(of_warp(offsetof(WarpContext, budget)), eax);
    a_.mov(of_warp(offsetof(WarpContext, latest_access)), step.next[0]);
    pass(divergence_.facts(block).waiting, std::array{Way{header, lanes}}, header);
    if (step.rounds_in_turn == 0) return a_.jmp(starts_[header]);
    a_.test(eax, step.rounds_in_turn - 1);
    a_.jnz(starts_[header]);
    side_exit(plan_.exit_to_pause(block));
  }

  // An exit is a branch whose first way leads nowhere.
  void emit_branch(BasicBlockId block) {
    const ptx::Instruction& last = code_.terminator(block);
    const bool exits = plan_.routine().terminator(block).action == Action::exit;
    const auto retire = [&](const Reg32& some) {
      a_.andn(edx, some, of_warp(offsetof(WarpContext, warp.live)));
      a_.mov(of_warp(offsetof(WarpContext, warp.live)), edx);
    };
    const auto all_go_to = [&](const BasicBlockId& target, bool is_last) {
      go(block, std::array{Way{target, lanes}}, divergence_.route(block, {&target, 1}, true), is_last);
    };
    const auto all_go_first_way = [&](bool is_last) {
      if (!exits) return all_go_to(last.targets[0], is_last);
      retire(lanes);
      go(block, {}, divergence_.route_past(block), is_last);
    };
    if (!last.guard) return all_go_first_way(true);

    load_guarded_lanes(a_, operands_, eax, last.guard);
    if (divergence_.is_uniform(last.guard)) {
      Label second_way;
      a_.jz(second_way);
      all_go_first_way(false);
      a_.L(second_way);
      return all_go_to(last.targets.back(), true);
    }
    std::vector<Way> ways{{last.targets.back(), lanes}};
    if (exits) retire(eax);
    if (exits || last.targets[0] != last.targets[1]) a_.xor_(lanes, eax);
    if (!exits && last.targets[0] != last.targets[1]) ways.push_back({last.targets[0], eax});
    go(block, ways, divergence_.route(block, last.targets, false), true);
  }

  static constexpr Reg32 exit_index = guarded_lanes;  // on the way out
  static constexpr int entry_size = 5;

  const Plan& plan_;
  const Divergence& divergence_;
  const ptx::Code& code_;
  Assembler a_;
  Operands operands_;
  std::vector<Label> starts_;  // by block
  Label entries_;
  Label finished_;
  Label turn_end_;
  Label leave_;
};

}  // namespace

Code generate(const Plan& plan) { return Generator(plan).generate(); }

}  // namespace drywarp::jit::baseline
