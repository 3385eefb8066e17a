#include "check/probes/instrument.h"

#include <numeric>

#include "check/probes/accumulators.h"
#include "check/probes/memory_probes.h"
#include "check/probes/overflows.h"
#include "ptx/passes/passes.h"

namespace drywarp::check {
namespace {

using ptx::Instruction;
using ptx::Modifier;
using ptx::Operand;

bool uses_image(const Instruction& instruction) {
  using enum ptx::Opcode;
  return std::ranges::count(std::array{tex, tld4, suld, sust, sured}, instruction.opcode) != 0;
}

bool synchronizes(const isa::Description& description) {
  return description.unit == isa::Unit::fence || description.unit == isa::Unit::warp_barrier ||
         description.action >= isa::Action::barrier || description.groups.commits || description.groups.waits ||
         std::ranges::any_of(description.accesses, &isa::Access::is_ordered);
}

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

// `product` is the index of the wgmma.
void check_accumulator(const ProbeCall& call, SiteId site, uint32_t product) {
  Context& context = call.checker.context;
  const SiteId issue = context.sites.access_at(context.sites[site].function, product);
  if (!call.checker.operations.is_multiplying(call.warp, issue)) return;
  context.reporter.report({Kind::race, context.sites.key(issue), UINT64_MAX}, [&] {
    Finding finding = context.finding(
        "race on an accumulator",
        "commit the wgmma, and wait with a wgmma.wait_group that covers it before its results are used");
    const unsigned lane = isa::first_lane(call.active);
    finding.places = {
        context.activity->party(context.who(call.warp, lane, issue), record::writes | record::asynchronous).place(),
        context.activity->place(context.who(call.warp, lane, site), "used")};
    finding.places[1].role += ", before it has seen that complete";
    return finding;
  });
}

class Instrumenter {
 public:
  Instrumenter(const machine::Kernel& kernel, const machine::FunctionCode& function, Sites& sites,
               const Options& options)
      : module_(kernel.program().module()),
        code_(function.code),
        sites_(sites),
        options_(options),
        frame_(std::make_shared<FrameLayout>(function.function, function.code.body)),
        overflows_(options.wants(Kind::nan) ? find_overflows(function.code.body) : std::set<uint32_t>()),
        shadows_(function.code, sites, out_, options, overflows_),
        provenance_(kernel, function),
        early_uses_(find_early_accumulator_uses(function.code)),
        unfenced_products_(find_unfenced_products(function.code)) {
    for (ptx::BasicBlockId block = 0; block < code_.blocks.size(); ++block) {
      const Instruction& last = code_.terminator(block);
      if (isa::describe(last).action != isa::Action::cluster_arrive) continue;
      const Instruction& next = code_.instructions(last.targets[0]).front();
      if (isa::describe(next).action == isa::Action::cluster_wait && !next.guard) whole_cluster_barriers_.insert(block);
    }
  }

  void run() {
    shadows_.begin_function();
    if (!frame_->empty()) {
      add_probe(code_.body.instructions[0], Role::beside,
                [frame = frame_](const ProbeCall& call) { call.checker.local.enter(call.warp, call.active, *frame); });
      out_.back().guard = {};
    }
    ptx::rewrite_instructions(code_, [this](Instruction instruction, std::vector<Instruction>& out) {
      const bool ends_block = instruction.effect() == ptx::Effect::control;
      if (std::exchange(begins_block_, ends_block)) shadows_.begin_block(block_, instruction);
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
    if (instruction.guard) shadows_.check_guard(instruction, block_);
    const isa::Description description = isa::describe(instruction);
    sites_.note(instruction, description);
    if (options_.histories && synchronizes(description)) {
      add_probe(instruction, Role::beside, [site = site_of(instruction)](const ProbeCall& call) {
        call.checker.races.conflicts.histories.note(call.warp, site);
      });
    }
    if (const auto use = early_uses_.find(index_); use != early_uses_.end()) {
      add_probe(instruction, Role::beside,
                [site = site_of(instruction), products = use->second](const ProbeCall& call) {
                  for (const uint32_t product : products) check_accumulator(call, site, product);
                });
    }
    if (overflows_.contains(index_)) {
      shadows_.propagate(instruction);
      return out_.push_back(
          make_overflow_probe(instruction, site_of(instruction), shadows_.of_result(instruction.results[0])));
    }
    switch (description.unit) {
      case isa::Unit::tensor:
        if (description.accesses.empty() && !moves_matrix_values(instruction, description)) break;
        [[fallthrough]];
      case isa::Unit::memory:
        if (instruction.space() == ptx::Space::param) break;
        if (description.transfer() != nullptr) return add_transfer(instruction, *description.transfer());
        return add_footprint(instruction);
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
      case isa::Unit::none: watch_wait(instruction, description.groups); break;
      case isa::Unit::undescribed:  // the machine has refused it
      case isa::Unit::arithmetic:
      case isa::Unit::special: break;
    }
    shadows_.add(std::move(instruction));
  }

  void watch_control(const Instruction& instruction, const isa::Description& description) {
    if (description.action == isa::Action::barrier) return watch_barrier(instruction, description.barrier);
    if (description.action == isa::Action::cluster_arrive) {
      return add_probe(instruction, Role::beside,
                       [waits = whole_cluster_barriers_.contains(block_),
                        releases = !instruction.has(Modifier::relaxed)](const ProbeCall& call) {
                         if (releases) call.checker.obligations.releases_to_cluster(call.warp);
                         call.checker.ordering.arrives_in_cluster(call.warp, waits);
                       });
    }
    if (description.action == isa::Action::cluster_wait) {
      return add_probe(instruction, Role::beside,
                       [](const ProbeCall& call) { call.checker.ordering.waits_in_cluster(call.warp); });
    }
    if (description.action == isa::Action::call) return watch_call(instruction);
    if (description.action == isa::Action::branch_by_table)
      return shadows_.require_written(instruction.sources[0], instruction, block_, Use::branch);
    if (description.action != isa::Action::return_to_caller || frame_->empty()) return;
    add_probe(instruction, Role::beside,
              [frame = frame_](const ProbeCall& call) { call.checker.local.leave(call.warp, call.active, *frame); });
  }

  void add_transfer(const Instruction& instruction, const isa::Access& access) {
    const SiteId site = sites_.add_access(instruction, block_, index_, provenance_.of_next(instruction));
    out_.push_back(make_transfer_probe(instruction, access, site, sites_[site], shadows_));
  }

  void add_footprint(const Instruction& instruction) {
    const isa::Definition definition = isa::define(instruction).value();
    for (size_t index = 0; index < instruction.sources.size(); ++index) {
      if (!is_data_source(instruction, definition, index) &&
          (instruction.sources[index].is_address || !instruction.results.empty()))
        shadows_.require_written(instruction.sources[index], instruction, block_, Use::address, instruction.guard);
    }
    const SiteId site = sites_.add_access(instruction, block_, index_);
    if (definition.description.completion == isa::Completion::warpgroup) {
      add_probe(instruction, Role::beside,
                [site, follows_access = unfenced_products_.contains(index_)](const ProbeCall& call) {
                  call.checker.obligations.product_issued(call.warp, site, follows_access);
                });
    }
    if (uses_image(instruction)) {
      add_probe(instruction, Role::before, [site](const ProbeCall& call) {
        call.checker.use_images(call.warp, call.active, site, call.operation.source<uint64_t>(call.warp, 0));
      });
    }
    out_.push_back(make_footprint_probe(instruction, site, shadows_));
  }

  void watch_wait(const Instruction& instruction, isa::GroupControl groups) {
    if (ptx::is_grid_wait(instruction))
      return add_probe(instruction, Role::beside,
                       [](const ProbeCall& call) { call.checker.ordering.grid_wait(call.warp); });
    if (instruction.has(Modifier::launch_dependents)) {
      return add_probe(instruction, Role::beside,
                       [](const ProbeCall& call) { call.checker.ordering.trigger_dependents(call.warp); });
    }
    if (is_product_fence(instruction)) {
      return add_probe(instruction, Role::beside,
                       [](const ProbeCall& call) { call.checker.obligations.product_fenced(call.warp); });
    }
    if (!groups.commits && !groups.waits) return;
    add_probe(instruction, Role::before, [groups, site = site_of(instruction)](const ProbeCall& call) {
      if (groups.commits) call.checker.operations.commit(call.warp, call.active, groups.of);
      if (groups.commits && groups.of == isa::Completion::warpgroup)
        call.checker.obligations.products_committed(call.warp);
      if (!groups.waits) return;
      if (groups.of == isa::Completion::bulk_group) call.checker.obligations.bulk_stores_awaited(call.warp);
      call.checker.operations.wait(call.warp, call.active, site, groups,
                                   groups.commits ? 0 : call.words(0)[isa::first_lane(call.active)]);
    });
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
    if (fence.proxy == isa::Proxy::async)
      add_probe(instruction, Role::beside, [](const ProbeCall& call) { call.checker.proxies.fence(call.warp); });
    if (fence.proxy != isa::Proxy::generic) return;
    add_probe(instruction, Role::beside, [scope = fence.scope](const ProbeCall& call) {
      call.checker.ordering.fence(call.warp, scope);
      if (scope >= Scope::cluster) call.checker.obligations.releases_to_cluster(call.warp);
    });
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
    sites_.note_external_call(module_.functions[callee.index]);
    add_probe(instruction, Role::beside,
              [site = site_of(instruction)](const ProbeCall& call) { call.checker.call_site = site; });
  }

  const ptx::Module& module_;
  ptx::Code& code_;
  Sites& sites_;
  const Options& options_;
  std::shared_ptr<const FrameLayout> frame_;
  std::vector<Instruction> out_;
  std::set<uint32_t> overflows_;
  ShadowRegisters shadows_;
  ProvenanceAnalysis provenance_;
  EarlyUses early_uses_;
  std::set<uint32_t> unfenced_products_;
  std::set<ptx::BasicBlockId> whole_cluster_barriers_;  // the arrivals that the wait follows at once
  bool begins_block_ = true;
  ptx::BasicBlockId block_ = 0;
  uint32_t index_ = 0;  // of the instruction
};

}  // namespace

std::shared_ptr<const Sites> instrument(const machine::Kernel& kernel, std::span<const machine::FunctionCode> functions,
                                        const Options& options) {
  const auto sites = std::make_shared<Sites>(kernel, options);
  for (const machine::FunctionCode& function : functions) {
    sites->begin_function(kernel, function);
    Instrumenter(kernel, function, *sites, options).run();
  }
  return sites;
}

}  // namespace drywarp::check
