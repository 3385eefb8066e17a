#include "check/probes/instrument.h"

#include <numeric>

#include "check/probes/memory_probes.h"
#include "ptx/passes/passes.h"

namespace drywarp::check {
namespace {

using ptx::Instruction;
using ptx::Modifier;
using ptx::Operand;

const isa::Lanes<isa::Mask>& masks_of(const ProbeCall& call) {
  return call.words(call.probe.subject().sources.size() - 1);
}

void check_exchange(const ProbeCall& call, SiteId site) {
  if (call.probe.subject().has(Modifier::sync))
    call.checker.convergence.check_masks(call.warp, call.active, site, masks_of(call));
  call.checker.ordering.lanes_exchange(call.warp);
}

void synchronize_lanes(const ProbeCall& call, SiteId site) {
  const isa::Lanes<isa::Mask>& masks = masks_of(call);
  call.checker.convergence.check_masks(call.warp, call.active, site, masks);
  for (isa::Mask left = call.active; left != 0;) {
    const unsigned lane = isa::first_lane(left);
    const isa::Mask together = (masks[lane] & call.active) | isa::lane_bit(lane);
    call.checker.ordering.lanes_meet(call.warp, together);
    left &= ~together;
  }
}

// The extras are the taint of the value, and that of the result.
void shuffle_taints(const ProbeCall& call, SiteId site) {
  check_exchange(call, site);
  const Instruction& subject = call.probe.subject();
  // Shuffling the lanes' own numbers tells where each value comes from. An absent lane gives 0.
  alignas(64) isa::Lanes<uint32_t> numbers, origins{};
  std::iota(numbers.begin(), numbers.end(), 1);
  isa::Mask in_range = 0;
  std::array<isa::Slot, 4> sources{slot_of(numbers)};
  std::copy_n(call.operation.sources + 1, subject.sources.size() - 1, sources.begin() + 1);
  const std::array results{slot_of(origins), slot_of(in_range)};
  isa::Operation trial = call.probe.subject_of(call.operation);
  trial.sources = sources.data();
  trial.results = results.data();
  trial.run(trial, call.warp, call.active);

  const bool has_masks = subject.has(Modifier::sync);
  const Taints& offered = call.words(subject.sources.size());
  Taints taints{};
  isa::for_each_lane(call.active, [&](unsigned lane) {
    const unsigned origin = origins[lane] - 1;
    const bool is_present =
        origins[lane] != 0 && (!has_masks || origin == lane || (masks_of(call)[lane] >> origin & 1) != 0);
    taints[lane] = is_present ? offered[origin] : call.checker.unwritten.from_absent_lane(site);
  });
  call.run_subject();
  call.set_words(subject.results.size(), taints);
}

class Instrumenter {
 public:
  Instrumenter(const machine::Kernel& kernel, const machine::FunctionCode& function, Sites& sites,
               const Options& options)
      : module_(kernel.program().module()),
        code_(function.code),
        sites_(sites),
        frame_(std::make_shared<FrameLayout>(function.function, function.code.body)),
        shadows_(function.code, sites, out_,
                 options.wants(Kind::uninitialized) || options.wants(Kind::sync) || options.wants(Kind::race)) {}

  void run() {
    shadows_.begin_function();
    if (!frame_->empty()) {
      add_probe(code_.body.instructions[0], Role::beside,
                [frame = frame_](const ProbeCall& call) { call.checker.local.enter(call.warp, call.active, *frame); });
      out_.back().guard = {};
    }
    ptx::rewrite_instructions(code_, [this](Instruction instruction, std::vector<Instruction>& out) {
      const bool ends_block = instruction.effect() == ptx::Effect::control;
      add(std::move(instruction));
      std::ranges::move(out_, std::back_inserter(out));
      out_.clear();
      ++index_;
      if (ends_block) ++block_;
    });
  }

 private:
  template <class Body>
  void add_probe(const Instruction& subject, Role role, Body body, const Extras& sources = {},
                 const Extras& results = {}) {
    out_.push_back(make_probe(subject, role, std::move(body), sources, results));
  }

  SiteId site_of(const Instruction& instruction) { return sites_.add(instruction, block_); }

  void add(Instruction instruction) {
    if (instruction.guard)
      shadows_.require_written(Operand::of(instruction.guard.predicate), instruction, block_, Use::branch);
    const isa::Description description = isa::describe(instruction);
    switch (description.unit) {
      case isa::Unit::tensor:
        if (description.accesses.empty()) break;
        [[fallthrough]];
      case isa::Unit::memory:
        if (instruction.space() == ptx::Space::param) break;
        if (description.transfer() != nullptr) return add_transfer(instruction, *description.transfer());
        shadows_.propagate(instruction);
        return out_.push_back(make_footprint_probe(instruction, sites_.add_access(instruction, block_, index_)));
      case isa::Unit::vote:
      case isa::Unit::crossbar:
        if (description.flow == isa::Flow::permutation) return add_shuffle(instruction);
        shadows_.propagate(instruction);
        return add_probe(instruction, Role::instead, [site = site_of(instruction)](const ProbeCall& call) {
          check_exchange(call, site);
          call.run_subject();
        });
      case isa::Unit::warp_barrier:
        return add_probe(instruction, Role::instead,
                         [site = site_of(instruction)](const ProbeCall& call) { synchronize_lanes(call, site); });
      case isa::Unit::fence: watch_fence(instruction, description.fence); break;
      case isa::Unit::control: watch_control(instruction, description); break;
      case isa::Unit::undescribed:  // the machine has refused it
      case isa::Unit::none:
      case isa::Unit::arithmetic:
      case isa::Unit::special: break;
    }
    shadows_.add(std::move(instruction));
  }

  void watch_control(const Instruction& instruction, const isa::Description& description) {
    if (description.action == isa::Action::barrier) return watch_barrier(instruction, description.barrier);
    if (description.action == isa::Action::call) return watch_call(instruction);
    if (description.action == isa::Action::branch_by_table)
      return shadows_.require_written(instruction.sources[0], instruction, block_, Use::branch);
    if (description.action != isa::Action::return_to_caller || frame_->empty()) return;
    add_probe(instruction, Role::beside,
              [frame = frame_](const ProbeCall& call) { call.checker.local.leave(call.warp, call.active, *frame); });
  }

  void add_transfer(const Instruction& instruction, const isa::Access& access) {
    const SiteId site = sites_.add_access(instruction, block_, index_);
    out_.push_back(make_transfer_probe(instruction, access, site, sites_[site], shadows_));
  }

  // Always with the same extras, since lanes may meet at different shuffles.
  void add_shuffle(const Instruction& instruction) {
    if (instruction.results.size() > 1) {
      Instruction in_range = instruction;
      in_range.results.erase(in_range.results.begin());
      shadows_.propagate(in_range);
    }
    add_probe(instruction, Role::instead,
              [site = site_of(instruction)](const ProbeCall& call) { shuffle_taints(call, site); },
              {{shadows_.of_source(instruction.sources[0])}}, {{shadows_.of_result(instruction.results[0])}});
  }

  void watch_fence(const Instruction& instruction, isa::Ordering fence) {
    if (fence.proxy != isa::Proxy::generic) return;
    sites_.add_fence(fence.scope);
    add_probe(instruction, Role::beside,
              [scope = fence.scope](const ProbeCall& call) { call.checker.ordering.fence(call.warp, scope); });
  }

  void watch_barrier(const Instruction& instruction, isa::Barrier barrier) {
    if (!barrier.waits) {
      return add_probe(instruction, Role::before, [](const ProbeCall& call) {
        call.checker.ordering.arrives_without_waiting(call.warp, call.words(0)[isa::first_lane(call.active)]);
      });
    }
    if (!instruction.results.empty())
      shadows_.require_written(instruction.sources.back(), instruction, block_, Use::branch);
    if (!barrier.is_syncthreads) return;
    add_probe(instruction, Role::beside,
              [site = site_of(instruction), is_aligned = barrier.is_aligned](const ProbeCall& call) {
                call.checker.convergence.arrive(call.warp, call.active, site, is_aligned);
              });
  }

  void watch_call(const Instruction& instruction) {
    const Operand& callee = instruction.sources[0];
    shadows_.require_written(callee, instruction, block_, Use::address);
    if (callee.kind != Operand::Kind::function) return;
    if (const ptx::Function& function = module_.functions[callee.index]; function.is_defined())
      return sites_.add_call(instruction, block_, function);
    add_probe(instruction, Role::beside, [site = site_of(instruction)](const ProbeCall& call) {
      ClusterChecker::caller() = {&call.checker, &call.warp, isa::first_lane(call.active), site};
    });
  }

  const ptx::Module& module_;
  ptx::Code& code_;
  Sites& sites_;
  std::shared_ptr<const FrameLayout> frame_;
  std::vector<Instruction> out_;
  ShadowRegisters shadows_;
  ptx::BasicBlockId block_ = 0;
  uint32_t index_ = 0;  // of the instruction
};

}  // namespace

std::shared_ptr<const Sites> instrument(const machine::Kernel& kernel, std::span<const machine::FunctionCode> functions,
                                        const Options& options) {
  const auto sites = std::make_shared<Sites>(kernel);
  for (const machine::FunctionCode& function : functions) {
    sites->begin_function(kernel, function);
    Instrumenter(kernel, function, *sites, options).run();
  }
  return sites;
}

}  // namespace drywarp::check
