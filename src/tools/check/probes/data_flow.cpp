#include "check/probes/data_flow.h"

#include <numeric>
#include <set>
#include <tuple>

#include "isa/definition.h"

namespace drywarp::check {
namespace {

bool writes_beyond_thread(const isa::Description& description) {
  return std::ranges::any_of(description.accesses, [](const isa::Access& access) {
    return access.writes && access.space != ptx::Space::local;
  });
}

// Returns whether the block only computes.
bool add_to_detour(const ptx::Code& code, ptx::BasicBlockId block, Detour& detour) {
  detour.blocks.push_back(block);
  detour.is_simple = detour.is_simple && !code.blocks[block].is_latch;
  return std::ranges::all_of(code.instructions(block), [&](const ptx::Instruction& instruction) {
    const isa::Description description = isa::describe(instruction);
    if (description.action == isa::Action::branch || description.unit == isa::Unit::arithmetic) return true;
    if (description.is_collective || description.polls || writes_beyond_thread(description)) return false;
    const isa::Access* access = description.load_or_store();
    if (access == nullptr && description.action != isa::Action::call) return description.unit == isa::Unit::special;
    detour.is_simple = detour.is_simple && access != nullptr && !access->writes;
    return true;
  });
}

}  // namespace

std::optional<Detour> find_detour(const ptx::Code& code, ptx::BasicBlockId branch) {
  constexpr size_t most_instructions = 1024;
  if (code.terminator(branch).opcode != ptx::Opcode::bra) return std::nullopt;
  const std::vector<uint32_t>& arms = code.terminator(branch).targets;
  std::set<ptx::BasicBlockId> open(arms.begin(), arms.end());
  Detour detour;
  for (size_t size = 0; open.size() > 1;) {
    const ptx::BasicBlockId block = open.extract(open.begin()).value();
    size += code.instructions(block).size();
    if (size > most_instructions || !add_to_detour(code, block, detour)) return std::nullopt;
    for (const ptx::BasicBlockId next : code.terminator(block).targets) {
      if (std::ranges::count(detour.blocks, next) == 0) open.insert(next);
    }
  }
  if (open.empty()) return std::nullopt;
  detour.join = *open.begin();
  return detour;
}

DataFlow::DataFlow(const ptx::Module& module, const ptx::Code& code)
    : roles_(code.body.instructions.size()),
      earliest_(roles_.size()),
      local_memory_(node_of(ptx::Register(code.body.registers.size()))) {
  for (ptx::BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    for (uint32_t at = code.blocks[block].first; at < code.blocks[block].end; ++at) add(module, code, block, at);
  }
  std::iota(earliest_.begin(), earliest_.end(), 0);
  // A loop is a run of blocks, and inner loops end first.
  for (ptx::BasicBlockId block = 0; block < code.blocks.size(); ++block) {
    if (!code.blocks[block].is_latch) continue;
    const uint32_t first = code.blocks[code.terminator(block).targets[0]].first;
    std::fill(earliest_.begin() + first, earliest_.begin() + code.blocks[block].end, first);
  }
  std::ranges::sort(edges_);
  find_butterfly_sums(code.body);
}

void DataFlow::add(const ptx::Module& module, const ptx::Code& code, ptx::BasicBlockId block, uint32_t at) {
  const ptx::Instruction& instruction = code.body.instructions[at];
  const isa::Description description = isa::describe(instruction);
  instruction.for_each_use([&](ptx::Register reg) { edges_.emplace_back(node_of(reg), at); });
  instruction.for_each_definition([&](ptx::Register reg) { edges_.emplace_back(at, node_of(reg)); });
  for (const isa::Access& access : description.accesses) {
    if (access.space != ptx::Space::local && access.space != ptx::Space::generic) continue;
    if (access.reads) edges_.emplace_back(local_memory_, at);
    if (access.writes) edges_.emplace_back(at, local_memory_);
  }

  Role& role = roles_[at];
  if (writes_beyond_thread(description)) {
    role = Role::stores;
  } else if (description.unit != isa::Unit::control) {
    const bool is_trap = instruction.opcode == ptx::Opcode::trap;
    role = is_trap ? Role::steers : description.is_collective ? Role::exchanges : Role::computes;
  } else if (description.action == isa::Action::call || description.action == isa::Action::return_to_caller) {
    const bool is_known = !instruction.sources.empty() && instruction.sources[0].kind == ptx::Operand::Kind::function &&
                          module.functions[instruction.sources[0].index].is_defined();
    role = is_known ? Role::calls : Role::steers;
    edges_.insert(edges_.end(), {{local_memory_, at}, {at, local_memory_}});
  } else if (const std::optional<Detour> detour = instruction.guard ? find_detour(code, block) : std::nullopt) {
    for (const ptx::BasicBlockId member : detour->blocks) {
      for (uint32_t inner = code.blocks[member].first; inner < code.blocks[member].end; ++inner)
        edges_.emplace_back(at, inner);
    }
  } else if (description.action != isa::Action::branch || instruction.guard) {
    role = Role::steers;
  }
}

std::span<const std::pair<DataFlow::Node, DataFlow::Node>> DataFlow::edges_from(Node node) const {
  return std::ranges::equal_range(edges_, node, {}, &std::pair<Node, Node>::first);
}

std::vector<bool> DataFlow::downstream_of(std::vector<Node> work) const {
  std::vector<bool> reached(local_memory_ + 1);
  while (!work.empty()) {
    const Node node = work.back();
    work.pop_back();
    if (reached[node]) continue;
    reached[node] = true;
    for (const auto& [from, to] : edges_from(node)) work.push_back(to);
  }
  return reached;
}

void DataFlow::find_butterfly_sums(const ptx::Body& body) {
  std::vector<Node> shuffles, sums;
  for (Node at = 0; at < roles_.size(); ++at) {
    if (body.instructions[at].has(ptx::Modifier::bfly)) shuffles.push_back(at);
  }
  const std::vector<bool> is_swapped = downstream_of(shuffles);
  for (Node at = 0; at < roles_.size(); ++at) {
    const ptx::Instruction& user = body.instructions[at];
    const bool adds = user.opcode == ptx::Opcode::add || user.opcode == ptx::Opcode::fma;
    if (is_swapped[at] && adds && !ptx::is_integer(user.type())) sums.push_back(at);
  }
  uses_butterfly_sum_ = downstream_of(sums);
}

DataFlow::Reach DataFlow::reach_of(uint32_t instruction) const {
  enum class Seen : uint8_t { no, in_own_lane, in_any_lane };
  Reach reach;
  std::vector<Seen> seen(local_memory_ + 1);
  std::vector<std::pair<Node, Seen>> work;
  std::set<std::tuple<Node, Node, Seen>> followed;  // registers, each from some instruction on
  const auto visit = [&](Node node, Seen how) {
    if (seen[node] < how) work.emplace_back(node, seen[node] = how);
  };
  const auto go_on = [&](Node node, Seen how) {
    if (node < roles_.size() && roles_[node] == Role::exchanges) how = Seen::in_any_lane;
    for (const auto& [from, to] : edges_from(node)) {
      if (to < roles_.size() || to == local_memory_) {
        visit(to, how);
      } else if (followed.emplace(to, earliest_[node], how).second) {
        for (const auto& [reg, user] : edges_from(to)) {
          if (user >= earliest_[node]) visit(user, how);
        }
      }
    }
  };
  for (go_on(instruction, Seen::in_own_lane); !work.empty();) {
    const auto [node, how] = work.back();
    work.pop_back();
    const Role role = node < roles_.size() ? roles_[node] : Role::computes;
    if (role == Role::stores) reach.stores.push_back({node, how == Seen::in_any_lane});
    reach.steers = reach.steers || role == Role::steers;
    reach.enters_calls = reach.enters_calls || role == Role::calls;
    if (role != Role::steers) go_on(node, how);
  }
  return reach;
}

}  // namespace drywarp::check
