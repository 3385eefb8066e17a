#include "check/probes/sites.h"

#include <atomic>

#include "machine/program/kernel.h"
#include "machine/program/places.h"
#include "support/demangle.h"
#include "support/source_files.h"

namespace drywarp::check {
namespace {

std::atomic<uint64_t> next_kernel_serial = 1;

// An instruction's spelling points into the text. Only for one that a pass made must lines be counted.
std::string ptx_line(std::string_view text, const ptx::Instruction& instruction) {
  auto at = size_t(reinterpret_cast<uintptr_t>(instruction.spelling.data()) - reinterpret_cast<uintptr_t>(text.data()));
  if (at >= text.size()) {
    at = 0;
    for (uint32_t line = 1; line < instruction.position.line; ++line) at = text.find('\n', at) + 1;
  }
  const size_t start = std::min(text.find_first_not_of(" \t", text.rfind('\n', at) + 1), text.size());
  constexpr size_t longest = 120;
  return std::string(text.substr(start, std::min(text.find('\n', at) - start, longest)));
}

}  // namespace

Place place_of(const ptx::Unit& unit, const ptx::Body& body, const ptx::Instruction& instruction, std::string role) {
  Place place{.role = std::move(role)};
  for (auto& [file, line] : machine::source_lines(unit, body, instruction))
    place.lines.push_back({std::move(file), line});
  if (place.lines.empty()) {
    place.lines.push_back({unit.source->name, instruction.position.line});
    place.ptx = ptx_line(unit.source->text, instruction);
  }
  return place;
}

Sites::Sites(const machine::Kernel& kernel, const Options& options)
    : serial_(next_kernel_serial++),
      kernel_name_(function_name(kernel.function().name)),
      has_fixed_block_(kernel.function().bounds.required_threads.has_value()),
      trusts_toolkit_(!options.strict_volatile) {}

void Sites::begin_function(const machine::Kernel& kernel, const machine::FunctionCode& function) {
  const ptx::Code& code = function.code;
  unit_ = &kernel.program().module().units[function.function.unit];
  body_ = &code.body;
  functions_.push_back({&function.function,
                        std::vector<Block>(code.blocks.size()),
                        {kernel.program().module(), code},
                        find_field_updates(code.body)});
  std::vector<Block>& blocks = functions_.back().blocks;
  std::vector<bool> is_in_loop(blocks.size());
  int64_t latest_store = -1;
  for (ptx::BasicBlockId block = 0; block < blocks.size(); ++block) {
    blocks[block] = {code.terminator(block).targets, block};
    for (const ptx::Instruction& instruction : code.instructions(block)) {
      const isa::Description description = isa::describe(instruction);
      const isa::Access* store = description.load_or_store();
      if (store != nullptr && store->writes && store->space != ptx::Space::local) latest_store = block;
    }
    if (!code.blocks[block].is_latch) continue;
    // A loop is a run of blocks, and inner loops end first.
    const ptx::BasicBlockId header = code.terminator(block).targets[0];
    for (ptx::BasicBlockId member = header; member <= block; ++member) {
      blocks[member].loops_end = block;
      if (is_in_loop[member]) continue;
      is_in_loop[member] = true;
      blocks[member].may_wait = function.polling_loops[block];
      blocks[member].only_waits = function.polling_loops[block] && latest_store < header;
      for (const ptx::Instruction& instruction : code.instructions(member)) {
        if (blocks[member].may_wait && instruction.opcode == ptx::Opcode::ld && isa::describe(instruction).polls)
          functions_.back().flags.emplace_back(instruction.sources[0], instruction.location);
      }
    }
  }
}

SiteId Sites::add(const ptx::Instruction& instruction, ptx::BasicBlockId block) {
  Site site{.function = uint32_t(functions_.size() - 1), .block = block};
  Place place = place_of(*unit_, *body_, instruction, {});
  for (const auto& [file, line] : place.lines) site.lines.emplace_back(file_index(file), line);
  site.ptx = std::move(place.ptx);
  sites_.push_back(std::move(site));
  return SiteId(sites_.size() - 1);
}

SiteId Sites::add_access(const ptx::Instruction& instruction, ptx::BasicBlockId block, uint32_t index,
                         Provenance provenance) {
  const SiteId id = functions_.back().accesses[index] = add(instruction, block);
  sites_[id].instruction = index;
  sites_[id].provenance = std::move(provenance);
  sites_[id].stores_butterfly_sum = functions_.back().flow.uses_butterfly_sum(index);
  sites_[id].updates_field = field_updates().swaps.contains(index);
  classify(id, instruction);
  return id;
}

void Sites::add_call(const ptx::Instruction& call, ptx::BasicBlockId block, const ptx::Function& callee) {
  const SiteId site = add(call, block);
  std::optional<SiteId>& only = only_callers_.try_emplace(&callee, site).first->second;
  if (only && sites_[*only].lines != sites_[site].lines) only.reset();
}

void Sites::note(const ptx::Instruction& instruction, const isa::Description& description) {
  const isa::Ordering fence = description.fence;
  has_.proxy_fences.set(size_t(fence.proxy));
  if (description.unit == isa::Unit::fence && fence.proxy == isa::Proxy::generic) {
    has_.system_fence |= fence.scope == Scope::system;
    has_.releases = has_.partial_barriers = true;
  }
  has_.partial_barriers |= description.action == isa::Action::barrier && !description.barrier.is_syncthreads;
  has_.operations |=
      description.completion != isa::Completion::at_once || description.groups.of != isa::Completion::at_once;
  has_.triggers_dependents |= instruction.has(ptx::Modifier::launch_dependents);
}

void Sites::classify(SiteId id, const ptx::Instruction& instruction) {
  Site& site = sites_[id];
  const isa::Description description = isa::describe(instruction);
  site.completion = description.completion;
  site.initializes_mbarrier = instruction.has(ptx::Modifier::init);
  if (std::ranges::count(description.accesses, isa::Access::Data::signal, &isa::Access::data) != 0)
    has_.waits_for_memory = has_.partial_barriers = has_.mbarriers = true;
  const auto access = std::ranges::find(description.accesses, isa::Access::Data::registers, &isa::Access::data);
  if (access == description.accesses.end()) return;

  using Update = isa::Access::Update;
  const Block& block = functions_.back().blocks[site.block];
  const isa::Ordering ordering = access->ordering;
  site.scope = ordering.scope;
  site.reads = access->reads || access->update != Update::none;
  site.writes = access->writes;
  site.compares = access->update == Update::compare;
  site.exchanges = access->update == Update::exchange;
  site.releases = ordering.releases();
  site.acquires = ordering.acquires();
  site.waits = site.reads && ordering.order != isa::Order::weak && block.may_wait;
  if (ordering.order >= isa::Order::relaxed || (site.waits && block.only_waits)) {
    site.strength = Strength::strong;
  } else if (ordering.order != isa::Order::weak) {
    classify_volatile(id, instruction);
    if (ordering.order == isa::Order::uncached && trusts_toolkit_) site.strength = Strength::trusted;
  }
  has_.waits_for_memory |= site.waits;
  has_.compares_words |= site.compares || instruction.has(ptx::Modifier::and_) || instruction.has(ptx::Modifier::or_) ||
                         instruction.has(ptx::Modifier::xor_);
  has_.signals |= site.writes && site.strength != Strength::plain;
  has_.narrow_atomics |= site.scope < Scope::device;
  has_.releases |= site.releases;
  has_.releases_by_access |= site.releases;
  has_.partial_barriers |= site.releases;
}

void Sites::classify_volatile(SiteId id, const ptx::Instruction& instruction) {
  Site& site = sites_[id];
  const bool is_toolkits = site.ptx.empty() ? is_system_source(files_[site.lines[0].first]) : is_in_toolkit(id);
  site.strength = is_toolkits && trusts_toolkit_ ? Strength::trusted : Strength::volatile_;
  if (!site.reads) return;
  const DataFlow::Reach reach = reach_of(id);
  site.only_steers = reach.steers && reach.stores.empty() && trusts_toolkit_;
  // The compiler may have moved a loop's first round in front of it.
  const auto is_same_flag = [&](const auto& flag) {
    return flag.first == instruction.sources[0] || (flag.second == instruction.location && flag.second != 0);
  };
  site.waits = reach.steers && (site.waits || std::ranges::any_of(functions_.back().flags, is_same_flag));
}

uint32_t Sites::file_index(const std::string& file) {
  const auto index = uint32_t(std::ranges::find(files_, file) - files_.begin());
  if (index == files_.size()) files_.push_back(file);
  if (file.ends_with(".py")) language_ = has_fixed_block_ ? Language::triton : Language::numba;
  return index;
}

Place Sites::place(SiteId site, std::string role) const {
  Place place{.role = std::move(role), .ptx = sites_[site].ptx};
  std::optional<SiteId> next = site;
  for (size_t depth = 0; next && depth < functions_.size(); ++depth) {
    for (const auto& [file, line] : sites_[*next].lines) place.lines.push_back({files_[file], line});
    const auto caller = only_callers_.find(functions_[sites_[*next].function].key);
    next = caller != only_callers_.end() && place.ptx.empty() ? caller->second : std::nullopt;
  }
  return place;
}

bool Sites::is_in_toolkit(SiteId site) const {
  if (!sites_[site].ptx.empty()) return is_of_toolkit();
  return std::ranges::all_of(place(site, {}).lines, is_system_source, &Line::file);
}

bool Sites::leads_on_to(SiteId site, SiteId later) const {
  const Site& from = sites_[site];
  const Site& to = sites_[later];
  const std::vector<Block>& blocks = functions_[from.function].blocks;
  if (from.function != to.function || to.block <= blocks[from.block].loops_end) return false;
  std::vector<bool> reached(blocks.size());
  for (std::vector work{from.block}; !work.empty();) {
    const ptx::BasicBlockId block = work.back();
    work.pop_back();
    if (reached[block]) continue;
    reached[block] = true;
    work.insert(work.end(), blocks[block].successors.begin(), blocks[block].successors.end());
  }
  return reached[to.block];
}

}  // namespace drywarp::check
