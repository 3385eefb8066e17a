#include "machine/program/kernel.h"

#include <fmt/core.h>

#include <set>

#include "isa/analysis/dependent_launch.h"
#include "isa/analysis/polling.h"
#include "isa/memory/address.h"
#include "machine/program/refusal.h"
#include "ptx/ir/verifier.h"
#include "ptx/passes/inliner.h"
#include "ptx/passes/passes.h"
#include "ptx/syntax/parser.h"
#include "support/demangle.h"
#include "support/error.h"

namespace drywarp::machine {
namespace {

using ptx::Function;
using ptx::Instruction;
using ptx::Operand;
using ptx::Space;
using ptx::Variable;

constexpr uint32_t local_gap = 64;

// Ordered by place in the module, so that a kernel's layout is the same in every run.
using Codes = std::map<const Function*, ptx::Code>;

std::vector<const Function*> callees_of(const Program& program, const Instruction& call) {
  const Operand& target = call.sources[0];
  if (target.kind != Operand::Kind::function) return program.indirect_targets();
  const Function& callee = program.module().functions[target.index];
  return callee.is_defined() && !callee.is_kernel ? std::vector{&callee} : std::vector<const Function*>{};
}

// Once for each call that may reach it.
std::vector<const Function*> callees_of(const Program& program, const ptx::Code& code) {
  std::vector<const Function*> callees;
  for (const Instruction& instruction : code.body.instructions) {
    if (instruction.opcode == ptx::Opcode::call)
      std::ranges::copy(callees_of(program, instruction), std::back_inserter(callees));
  }
  return callees;
}

// Runs a pass, and then the verifier where the policy has that.
template <class Pass, class... Arguments>
void run_pass(const Program& program, std::string_view name, Pass pass, ptx::Code& code,
              const Arguments&... arguments) {
  pass(code, arguments...);
  if (program.policy().verifies) ptx::verify(code, name);
}

Codes parse_reachable(const Program& program, const Function& kernel, bool awaits_primary) {
  Codes codes;
  const ptx::Inliner::Targets targets = [&] { return std::span(program.indirect_targets()); };
  ptx::Inliner inliner(program.module(), program.policy().allows(Liberty::call_promotion) ? targets : nullptr);
  for (std::vector work{&kernel}; !work.empty();) {
    const Function& function = *work.back();
    work.pop_back();
    if (codes.contains(&function)) continue;
    ptx::Body body =
        program.options().keeps_source_form ? parse_body(program.module(), function) : inliner.body_of(function);
    if (program.policy().allows(Liberty::timed_sleeps)) time_sleeps(body);
    if (awaits_primary) await_primary(body);
    const ptx::Code& code = codes[&function] = build_control_flow(std::move(body), function.is_kernel);
    if (program.policy().verifies) ptx::verify(code, "build_control_flow");
    std::ranges::copy(callees_of(program, code), std::back_inserter(work));
  }
  return codes;
}

template <class Test>
bool has_instruction(const Codes& codes, Test holds) {
  return std::ranges::any_of(
      codes, [&](const auto& each) { return std::ranges::any_of(each.second.body.instructions, holds); });
}

bool is_poll(const Instruction& instruction) { return isa::describe(instruction).polls; }

// The functions that poll, themselves or through a call.
std::set<const Function*> find_polling_functions(const Program& program, const Codes& codes) {
  std::map<const Function*, std::vector<const Function*>> callers;
  std::vector<const Function*> work;
  for (const auto& [function, code] : codes) {
    if (std::ranges::any_of(code.body.instructions, is_poll)) work.push_back(function);
    for (const Function* callee : callees_of(program, code)) callers[callee].push_back(function);
  }
  std::set<const Function*> polling;
  while (!work.empty()) {
    const Function* function = work.back();
    work.pop_back();
    if (polling.insert(function).second) std::ranges::copy(callers[function], std::back_inserter(work));
  }
  return polling;
}

// Functions are struck out once all their callers are, which those in a recursion never are.
std::optional<uint64_t> find_stack_bound(const Program& program, const Codes& codes, const Function& kernel) {
  if (has_instruction(codes, [](const Instruction& each) { return each.opcode == ptx::Opcode::alloca; }))
    return std::nullopt;
  std::map<const Function*, size_t> calls;
  for (const auto& [function, code] : codes) {
    for (const Function* callee : callees_of(program, code)) ++calls[callee];
  }
  uint64_t sum = 0;
  size_t left = codes.size();
  for (std::vector work{&kernel}; !work.empty(); --left) {
    const Function* function = work.back();
    work.pop_back();
    sum += codes.at(function).body.frame_size;
    std::ranges::copy_if(callees_of(program, codes.at(function)), std::back_inserter(work),
                         [&](const Function* callee) { return --calls[callee] == 0; });
  }
  return left == 0 ? std::optional(sum) : std::nullopt;
}

const Variable* variable_of(const ptx::Module& module, const ptx::Body& body, const Operand& operand) {
  if (operand.kind == Operand::Kind::module_variable) return &module.variables[operand.index];
  return operand.kind == Operand::Kind::body_variable ? &body.variables[operand.index] : nullptr;
}

// Static variables as ptxas orders them: the kernel's own, then all others, each in the order of their declarations.
// Then comes the dynamic memory, with which all `extern` ones start.
class SharedLayout {
 public:
  SharedLayout(const Program& program, const Codes& codes, const Function& kernel) : program_(program) {
    if (has_instruction(codes, [](const Instruction& each) { return each.has(ptx::Modifier::cta_group_2); }))
      base_ = ptx::Special::shared_base;
    std::vector<const Variable*> used;
    for (const auto& [function, code] : codes) {
      for (const Instruction& instruction : code.body.instructions) {
        for (const Operand& source : instruction.sources) {
          const Variable* variable = variable_of(program.module(), code.body, source);
          if (variable != nullptr && variable->space == Space::shared) used.push_back(variable);
        }
      }
    }
    // Names point into the text, which does not tell the order of units.
    const auto rank = [&](const Variable* variable) {
      const auto is_within = [&](std::string_view text) {
        return uintptr_t(variable->name.data()) - uintptr_t(text.data()) < text.size();
      };
      const std::vector<ptx::Unit>& units = program.module().units;
      const auto unit =
          std::ranges::find_if(units, [&](const ptx::Unit& each) { return is_within(each.source->text); });
      return std::tuple(!is_within(kernel.body), unit, unit != units.end() ? uintptr_t(variable->name.data()) : 0);
    };
    std::ranges::stable_sort(used, {}, rank);
    for (const Variable* variable : used) add(*variable);
  }

  std::optional<ptx::Special> base() const { return base_; }
  uint32_t static_size() const { return uint32_t(packed_end_) - isa::reserved_shared_size; }
  uint32_t dynamic_start() const {
    return uint32_t(ptx::align_up(end_ + program_.gap_around(0), alignment_on_card(dynamic_alignment_)));
  }
  uint64_t address_of(const Variable& variable) const {
    return variable.is_dynamic_shared() ? dynamic_start() : addresses_.at(&variable);
  }

  std::vector<SharedVariable> variables() const {
    std::vector<SharedVariable> all = statics_;
    if (dynamic_name_) all.push_back({std::string(*dynamic_name_), dynamic_start(), 0, true});
    return all;
  }

 private:
  // That the next variable has there, by luck too. Swizzles go by addresses, so gaps must keep it.
  uint32_t alignment_on_card(uint32_t declared) const {
    constexpr uint64_t longest_pattern = 1024;
    return std::max(declared, 1U << std::countr_zero(ptx::align_up(packed_end_, declared) | longest_pattern));
  }

  void add(const Variable& variable) {
    if (variable.is_dynamic_shared()) {
      dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
      if (!dynamic_name_) dynamic_name_ = variable.name;
      return;
    }
    const uint64_t gap = program_.gap_around(variable.size);
    const auto [entry, is_new] = addresses_.emplace(
        &variable,
        ptx::align_up(end_ + gap, std::max(program_.alignment_of(variable), alignment_on_card(variable.alignment))));
    if (!is_new) return;
    end_ = entry->second + variable.size + gap;
    packed_end_ = ptx::align_up(packed_end_, variable.alignment) + variable.size;
    if (end_ >> isa::cluster_rank_shift != 0) throw Error("the kernel declares more shared memory than any card has");
    statics_.push_back({std::string(variable.name), uint32_t(entry->second), uint32_t(variable.size)});
  }

  const Program& program_;
  std::optional<ptx::Special> base_;
  std::vector<SharedVariable> statics_;
  std::optional<std::string_view> dynamic_name_;
  std::map<const Variable*, uint64_t> addresses_;
  uint64_t end_ = isa::reserved_shared_size;
  uint64_t packed_end_ = isa::reserved_shared_size;  // without gaps
  uint32_t dynamic_alignment_ = 16;
};

ptx::SymbolAddress address_of(const Program& program, const SharedLayout& shared, const Function& function,
                              const ptx::Body& body, const Operand& symbol) {
  const Variable* variable = variable_of(program.module(), body, symbol);
  if (variable == nullptr) return {.offset = Program::function_address(symbol.index)};
  if (variable->space == Space::shared) return {Space::shared, shared.base(), shared.address_of(*variable)};
  if (symbol.kind == Operand::Kind::body_variable) {
    if (!function.is_kernel) return {Space::local, ptx::Special::frame_base, variable->frame_offset};
    const bool is_parameter = symbol.index < function.parameters.size();
    return {.space = is_parameter ? Space::param : Space::local, .offset = variable->frame_offset};
  }
  if (variable->linkage == ptx::Linkage::external) {
    throw Error(fmt::format("the variable `{}` is declared but not defined", demangle(variable->name)));
  }
  const Placement& placement = program.placement(symbol.index);
  if (placement.segment == Segment::constant) return {.space = Space::constant, .offset = placement.offset};
  const bool managed = placement.segment == Segment::managed;
  return {Space::global, managed ? ptx::Special::managed_base : ptx::Special::global_base, placement.offset};
}

// It comes after the reason, since the name of a template may fill a screen.
std::string note_for(const Function& kernel) {
  return fmt::format("\n  note: so the kernel `{}` cannot run", function_name(kernel.name));
}

}  // namespace

Kernel::Kernel(const Program& program, const Function& function, bool has_probes)
    : program_(program), function_(function), policy_(program.policy()) {
  if (has_probes) policy_ = policy_.with_probes(program.observer() != nullptr && program.observer()->only_counts());
  try {
    const Policy& policy = policy_;
    Codes codes = parse_reachable(program, function, false);
    if (policy.allows(Liberty::early_dependents)) {
      // One that begins by waiting may as well start late, and then needs no loop to wait in.
      const bool waits = has_instruction(codes, ptx::is_grid_wait);
      may_start_early_ = !waits || isa::acts_before_grid_wait(codes.at(&function));
      if (waits && may_start_early_) codes = parse_reachable(program, function, true);
      triggers_dependents_ =
          has_instruction(codes, [](const Instruction& each) { return each.has(ptx::Modifier::launch_dependents); });
    }
    uses_tensor_memory_ =
        has_instruction(codes, [](const Instruction& each) { return each.has(ptx::Modifier::alloc); });
    cancels_clusters_ =
        has_instruction(codes, [](const Instruction& each) { return each.has(ptx::Modifier::try_cancel); });
    const SharedLayout shared(program, codes, function);
    has_ranked_addresses_ = shared.base().has_value();
    resources_ = {shared.static_size(), codes.at(&function).body.frame_size};
    stack_bound_ = find_stack_bound(program, codes, function);
    shared_variables_ = shared.variables();
    dynamic_shared_start_ = shared.dynamic_start();

    const std::set<const Function*> polling = find_polling_functions(program, codes);
    const auto call_polls = [&](const Instruction& call) {
      return std::ranges::any_of(callees_of(program, call),
                                 [&](const Function* callee) { return polling.contains(callee); });
    };
    std::map<const Function*, std::vector<bool>> polling_loops;
    std::vector<FunctionCode> functions;
    const bool is_observed = has_probes && program.observer() != nullptr;
    Codes with_symbols;
    for (auto& entry : codes) {
      const Function& member = *entry.first;
      ptx::Code& code = entry.second;
      const bool optimizes = !program.module().units[member.unit].debug;
      const bool keeps_form = program.options().keeps_source_form;
      if (!keeps_form) run_pass(program, "promote_parameters", ptx::promote_parameters, code, member);
      if (program.gap_around(0) != 0)
        run_pass(program, "spread_local_variables", ptx::spread_local_variables, code, member, local_gap);
      const ptx::Code* const symbolic = is_observed ? &(with_symbols[&member] = code) : nullptr;
      run_pass(program, "resolve_symbols", ptx::resolve_symbols, code, member.is_kernel,
               [&](const Operand& symbol) { return address_of(program, shared, member, code.body, symbol); });
      if (optimizes || !keeps_form) run_pass(program, "propagate_constants", ptx::propagate_constants, code);
      run_pass(program, "match_widths", ptx::match_widths, code);
      if (has_ranked_addresses_) run_pass(program, "mask_shared_addresses", ptx::mask_shared_addresses, code);
      run_pass(program, "expand_approximations", ptx::expand_approximations, code, optimizes);
      if (optimizes) run_pass(program, "fuse_multiply_add", ptx::fuse_multiply_add, code);
      run_pass(program, "split_long_blocks", ptx::split_long_blocks, code);
      functions.push_back({member, code, polling_loops[&member] = isa::find_polling_loops(code, call_polls), symbolic});
      polls_ = polls_ || std::ranges::count(functions.back().polling_loops, true) > 0;
    }
    std::map<const Function*, std::vector<isa::WaitPart>> wait_parts;
    Refusals refusals;
    if (is_observed) {
      // Decoding refuses what is malformed or not supported.
      for (const FunctionCode& each : functions) {
        refusals.attempt([&] {
          const Routine trial(*this, each.function, each.code, each.polling_loops);
          wait_parts[&each.function] = isa::find_wait_loops(each.code);
        });
      }
      refusals.throw_if_any();
      observer_ = program.observer()->instrument(*this, functions);
    }
    for (const FunctionCode& each : functions) {
      if (policy.verifies) ptx::verify(each.code, "the observer");
      run_pass(program, "drop_repeated_copies", ptx::drop_repeated_copies, each.code);
      if (!program.options().keeps_source_form)
        run_pass(program, "drop_unread_results", ptx::drop_unread_results, each.code);
      run_pass(program, "zero_unwritten_registers", ptx::zero_unwritten_registers, each.code);
      refusals.attempt([&] {
        routines_[&each.function] =
            std::make_unique<Routine>(*this, each.function, std::move(each.code), each.polling_loops);
        if (!wait_parts.empty()) routines_[&each.function]->set_wait_parts(std::move(wait_parts[&each.function]));
      });
    }
    refusals.throw_if_any();
    entry_ = routine_of(&function);
    const auto has_step = [&](auto holds) {
      return std::ranges::any_of(routines_,
                                 [&](const auto& each) { return std::ranges::any_of(each.second->steps(), holds); });
    };
    gains_from_batches_ = policy.allows(Liberty::block_batches) && !polls_ && !cancels_clusters_ &&
                          !uses_tensor_memory_ && has_step([](const Step& step) { return step.rounds_in_turn != 0; }) &&
                          !has_step([](const Step& step) { return step.action == Action::cluster_arrive; });
    if (policy.allows(Liberty::regrouping) && !polls_ && shared_variables_.empty())
      regrouping_ = Regrouping(entry_->code());
    if (auto transposed = regrouping_.transpose(entry_->code())) {
      routines_[&function] =
          std::make_unique<Routine>(*this, function, std::move(*transposed), polling_loops[&function]);
      entry_ = routine_of(&function);
      regrouping_ = Regrouping(entry_->code(), true);
    }
  } catch (const Refusal& refusal) {
    const size_t others = refusal.instructions().size() - 1;
    const std::string help = fmt::format("\n  help: `drywarp inspect` lists {} more that it has", others);
    throw Refusal(refusal.instructions(), note_for(function) + (others > 0 ? help : ""));
  } catch (const Error& error) {
    throw Error(error.what() + note_for(function));
  }
}

Kernel& Kernel::without_probes() {
  std::call_once(without_probes_once_, [this] {
    without_probes_ = std::make_unique<Kernel>(program_, function_, false);
    for (const auto& [function, routine] : routines_)
      without_probes_->routine_of(function)->set_card_frame_size(routine->card_frame_size());
  });
  return *without_probes_;
}

void Kernel::set_card_frames(const std::function<std::optional<FrameSizes>()>& find_sizes) {
  std::call_once(card_frames_once_, [&] {
    const std::optional<FrameSizes> sizes = find_sizes();
    for (const auto& [function, routine] : routines_) {
      uint32_t size = 0;
      for (const Variable& variable : routine->code().body.variables) {
        if (!sizes && variable.space == Space::local) size = std::max(size, uint32_t(variable.size));
      }
      if (sizes && sizes->contains(function->name)) size = sizes->find(function->name)->second;
      routine->set_card_frame_size(size);
    }
  });
}

std::vector<std::string_view> Kernel::externals() const {
  std::vector<std::string_view> names;
  for (const auto& [function, routine] : routines_) {
    for (const CallSite& site : routine->call_sites()) {
      if (site.external != nullptr) names.push_back(site.callee->name);
    }
  }
  return names;
}

Routine* Kernel::routine_of(const Function* function) const {
  const auto found = routines_.find(function);
  return found == routines_.end() ? nullptr : found->second.get();
}

KernelResources resources_of(const Kernel& kernel) { return kernel.resources(); }

}  // namespace drywarp::machine
