#include "profile/count/kernel_map.h"

#include <fmt/core.h>

#include <cctype>
#include <map>

#include "machine/program/kernel.h"
#include "machine/program/places.h"
#include "profile/count/probes.h"
#include "ptx/passes/passes.h"
#include "support/demangle.h"
#include "support/source_files.h"
#include "support/words.h"

namespace drywarp::profile {
namespace {

using ptx::Instruction;
using Update = isa::Access::Update;
using ptx::Opcode;
using ptx::Space;

// A kernel sets up its stack pointer, and the descriptor through which it reaches global memory.
constexpr float prologue_instructions = 2;

constexpr uint32_t longest_waiting_segment = 24;

Path path_of(const isa::Description& description, const isa::Access& access) {
  if (is_texture(access)) return Path::texture;
  if (description.completion >= isa::Completion::pipeline) return Path::operand;
  if (access.ordering.proxy == isa::Proxy::async && access.footprint != nullptr) return Path::bulk;
  if (access.data == isa::Access::Data::copy) return Path::copy;
  return description.is_collective && access.data == isa::Access::Data::other ? Path::matrix : Path::plain;
}

// The bytes of a footprint that count as one lane's. A fragment moves a register or a pair of sums at a time.
unsigned piece_width(Path path, const isa::Access& access) {
  if (path == Path::bulk) return sector_size;
  if (path != Path::matrix || access.footprint == nullptr) return access.size;
  return std::max(access.element_size * (access.writes ? 2 : 1), 4U);
}

void find_order(const Instruction& instruction, const isa::Description& description, MappedInstruction& step) {
  const isa::GroupControl& groups = description.groups;
  step.completion = groups.commits || groups.waits ? groups.of : description.completion;
  if (groups.commits) step.order = Ordering::commit;
  if (groups.waits) step.order = groups.commits ? Ordering::wait_for_all : Ordering::wait_for_groups;
  if (instruction.opcode == Opcode::nanosleep) step.order = Ordering::sleep;
  if (step.order != Ordering::none && !instruction.sources.empty())
    step.amount = uint32_t(instruction.sources[0].value);
  if (description.unit == isa::Unit::fence && description.fence.scope >= isa::Scope::device &&
      description.fence.proxy == isa::Proxy::generic)
    step.order = Ordering::fence;
}

// The statement as the compiler wrote it, with single spaces.
std::string statement_of(const Instruction& instruction, std::string_view text) {
  const auto word = size_t(instruction.spelling.data() - text.data());
  if (instruction.spelling.empty() || word >= text.size()) return {};
  const size_t start = text.find_last_of("\n;{:", word) + 1;
  std::string statement;
  for (const char letter : trimmed(text.substr(start, text.find(';', word) - start))) {
    const bool is_space = std::isspace(uint8_t(letter)) != 0;
    if (!is_space || statement.back() != ' ') statement += is_space ? ' ' : letter;
  }
  return statement;
}

class Mapper {
 public:
  Mapper(KernelMap& map, std::map<std::vector<SourceLine>, uint32_t>& places, const ptx::Unit& unit,
         const machine::FunctionCode& function, bool lists_ptx)
      : map_(map),
        places_(places),
        unit_(unit),
        code_(function.code),
        is_kernel_(function.function.is_kernel),
        polls_(std::ranges::count(function.polling_loops, true) != 0),
        lists_ptx_(lists_ptx) {}

  void run() {
    const auto first_segment = uint32_t(map_.segments.size());
    for (ptx::BasicBlockId block = 0; block < code_.blocks.size(); ++block) map_block(block, first_segment);
    if (unit_.debug) add_jumps_past_conditions(first_segment);
    map_.register_count += uint32_t(code_.body.registers.size());
    for (ptx::Register reg = 0; reg < code_.body.registers.size(); ++reg) {
      const ptx::Type type = code_.body.registers[reg];
      map_.register_words.push_back(type == ptx::Type::pred || facts_[reg].is_uniform ? 0
                                                                                      : (ptx::size_of(type) + 3) / 4);
    }
    size_t at = 0;
    ptx::rewrite_instructions(code_, [&](Instruction instruction, std::vector<Instruction>& out) {
      std::ranges::move(probes_[at++], std::back_inserter(out));
      out.push_back(std::move(instruction));
    });
  }

 private:
  void map_block(ptx::BasicBlockId block, uint32_t first_segment) {
    const ptx::BasicBlock& range = code_.blocks[block];
    const Instruction& last = code_.terminator(block);
    Segment segment{.first_step = uint32_t(map_.steps.size()),
                    .issued_with = first_segment + predicated_[block].value_or(block)};
    loop_depth_ += int(range.is_header) - int(range.is_latch);
    // A latch only passes on the branch that leads to it.
    for (uint32_t at = range.first; at < range.end && !range.is_latch; ++at) map_.steps.push_back(map_step(at));
    segment.end_step = uint32_t(map_.steps.size());
    if (!range.is_latch) {
      if (is_kernel_ && block == 0) map_.steps[segment.first_step].cost.instructions += prologue_instructions;
      segment.ends_in_condition = last.guard || last.opcode == Opcode::brx;
      segment.ends_in_branch = stays_a_branch(block);
      if (last.opcode == Opcode::bra && !segment.ends_in_branch) map_.steps.back().cost = {0, Pipe::any, 0};
      float instructions = 0;
      for (const MappedInstruction& step : map_.steps_of(segment)) instructions += step.cost.instructions;
      segment.instructions = uint32_t(instructions) + 1;
      segment.may_only_wait = segment.instructions <= longest_waiting_segment &&
                              std::ranges::none_of(map_.steps_of(segment), [](const MappedInstruction& step) {
                                return step.cost.flops != 0 || step.end_site != step.first_site || step.is_barrier;
                              });
      for (const Instruction& instruction : code_.instructions(block))
        segment.hidden_branches += unit_.debug ? branches_within(instruction) : 0;
      probes_[range.end - 1].push_back(probe_segment(last, uint32_t(map_.segments.size())));
    }
    map_.segments.push_back(segment);
  }

  // Unoptimized code follows each conditional branch with a jump, which the control flow has left out.
  void add_jumps_past_conditions(uint32_t first_segment) {
    for (ptx::BasicBlockId block = 0; block < code_.blocks.size(); ++block) {
      const Instruction& last = code_.terminator(block);
      if (last.guard && !last.spelling.empty()) ++map_.segments[first_segment + last.targets.back()].hidden_branches;
    }
  }

  bool stays_a_branch(ptx::BasicBlockId block) const {
    const Instruction& last = code_.terminator(block);
    if (last.opcode == Opcode::exit) return unit_.debug && (last.guard || last.spelling.starts_with("bra"));
    if (last.opcode != Opcode::bra) return last.opcode == Opcode::brx;
    if (last.guard) return predicated_[last.targets[0]] != block && predicated_[last.targets[1]] != block;
    const bool falls_through = last.targets[0] == block + 1 && !code_.blocks[block + 1].is_latch;
    return !predicated_[block] && !last.spelling.empty() && (unit_.debug || !falls_through);
  }

  MappedInstruction map_step(uint32_t at) {
    const Instruction& instruction = code_.body.instructions[at];
    MappedInstruction step{.cost = machine_cost(instruction, facts_), .place = place_of(instruction)};
    step.first_source = uint32_t(map_.registers.size());
    const auto note = [&](ptx::Register reg) { map_.registers.push_back(map_.register_count + reg); };
    instruction.for_each_use(note);
    step.first_result = uint32_t(map_.registers.size());
    instruction.for_each_definition(note);
    step.end_result = uint32_t(map_.registers.size());

    const isa::Description description = isa::describe(instruction);
    step.first_site = uint32_t(map_.sites.size());
    if (joined_[at] == 0U) {
      step.cost = {0, Pipe::any, 0};
    } else {
      for (size_t index = 0; index < description.accesses.size(); ++index)
        add_sites(at, description, index, step.place);
    }
    step.end_site = uint32_t(map_.sites.size());
    step.is_barrier = description.action >= isa::Action::barrier && !description.barrier.is_of_warpgroup;
    find_order(instruction, description, step);
    add_signals(at, description, step);
    if (lists_ptx_) list(instruction, step);
    step.reads_bank = instruction.opcode == Opcode::special || instruction.space() == Space::param ||
                      (description.polls && description.unit == isa::Unit::memory);
    step.follows_stores = step.end_site != step.first_site &&
                          description.accesses[0].ordering.proxy != isa::Proxy::texture &&
                          instruction.space() != Space::constant && instruction.space() != Space::param;
    if (polls_ && description.transfer() != nullptr && description.transfer()->update == Update::compare) {
      map_.caveats.insert(
          "it retries compare-and-swap, for which a card's threads compete far more: the counts and the time may be "
          "much too low");
    }
    return step;
  }

  void list(const Instruction& instruction, const MappedInstruction& step) {
    const std::vector<SourceLine>& chain = map_.places[step.place].chain;
    if (std::string text = statement_of(instruction, unit_.source->text); !text.empty())
      map_.ptx.push_back({chain[own_line_in(chain)], uint32_t(map_.segments.size()), std::move(text)});
  }

  void add_signals(uint32_t at, const isa::Description& description, MappedInstruction& step) {
    const Instruction& instruction = code_.body.instructions[at];
    const auto number = uint32_t(map_.steps.size());
    if (description.action == isa::Action::barrier && !description.barrier.waits) {
      probes_[at].push_back(probe_arrival(instruction, number));
      step.order = Ordering::signal;
    }
    for (const isa::Access& access : description.accesses) {
      if (access.data != isa::Access::Data::signal || access.ordering.order == isa::Order::weak) continue;
      probes_[at + size_t(access.reads)].push_back(probe_mbarrier(instruction, access, number));
      if (access.writes) step.order = Ordering::signal;
    }
  }

  void add_sites(uint32_t at, const isa::Description& description, size_t index, uint32_t place) {
    const Instruction& instruction = code_.body.instructions[at];
    const isa::Access& access = description.accesses[index];
    // A card does not count an mbarrier or a tensor map as a request. Arguments of calls travel in registers there, and
    // a kernel's own are mostly operands.
    if (access.data == isa::Access::Data::signal || access.data == isa::Access::Data::descriptor ||
        (access.space == Space::param ? facts_.is_uniform(instruction.sources[0])
                                      : instruction.spelling.find(".param") != std::string_view::npos))
      return;
    Site site{.place = place,
              .path = path_of(description, access),
              .bypasses_l1 = access.ordering.order != isa::Order::weak || access.ordering.proxy == isa::Proxy::async ||
                             instruction.has(ptx::Modifier::cg) || instruction.has(ptx::Modifier::l1_no_allocate),
              .is_in_loop = loop_depth_ > 0,
              .follows_data = facts_.follows_data(instruction.sources[access.address])};
    std::array kinds = access.writes ? std::array{Traffic::global_store, Traffic::shared_store, Traffic::local_store}
                                     : std::array{Traffic::global_load, Traffic::shared_load, Traffic::local_load};
    if (access.update != Update::none) {
      const bool returns =
          access.update != Update::combine || std::ranges::any_of(instruction.results, [&](const ptx::Operand& result) {
            return result.is_register() && facts_[result.index].uses != 0;
          });
      kinds = {returns ? Traffic::global_atomic : Traffic::global_reduction, Traffic::shared_atomic,
               Traffic::local_store};
      site.is_floating = !ptx::is_integer(instruction.type());
      site.is_aggregated = !unit_.debug && description.transfer() != nullptr && is_aggregated(instruction, facts_);
    }
    if ((site.path == Path::bulk || site.path == Path::operand) && access.space != Space::global) {
      // The second factor's bytes tell a product's size; one of 64 rows takes as long as one of 128.
      if (description.completion == isa::Completion::pipeline && instruction.has(ptx::Modifier::mma) &&
          index + 1 == description.accesses.size())
        site.tensor_steps = instruction.has(ptx::Modifier::cta_group_2) ? 8 : 4;
      probes_[at].push_back(probe_volume(instruction, access, uint32_t(map_.sites.size()),
                                         description.completion == isa::Completion::warpgroup));
      site.kind = kinds[1];
      return map_.sites.push_back(site);
    }
    const bool is_plain = description.load_or_store() != nullptr;
    site.may_pair = is_plain && access.reads;
    const Space space = access.footprint != nullptr ? Space::generic : access.space;
    const bool stays_whole = !is_plain || joined_[at] || unit_.debug;
    for (const Piece& piece : stays_whole ? std::vector{Piece{0, joined_[at].value_or(piece_width(site.path, access))}}
                                          : pieces_of(instruction, facts_)) {
      const auto first_site = uint32_t(map_.sites.size());
      ptx::Operand address = instruction.sources[access.address];
      address.offset += piece.offset;
      site.width = piece.width;
      const auto add = [&](Traffic kind) { map_.sites.emplace_back(site).kind = kind; };
      switch (space) {
        case Space::generic: std::ranges::for_each(kinds, add); break;
        case Space::global: add(kinds[0]); break;
        case Space::shared:
        case Space::shared_cluster: add(kinds[1]); break;
        case Space::local: add(kinds[2]); break;
        default: add(Traffic::constant_load);
      }
      probes_[at].push_back(
          access.footprint != nullptr
              ? probe_footprint(instruction, access, first_site, piece.width, site.path == Path::matrix)
              : probe_access(instruction, address, space, first_site, map_.sites[first_site], access.lanes));
    }
  }

  // What the toolkit's headers do counts for the user's line that calls them.
  uint32_t place_of(const Instruction& instruction) {
    std::optional<uint32_t>& known = place_by_location_[instruction.location];
    if (known) return *known;
    std::vector<SourceLine> chain;
    for (auto& [file, line] : machine::source_lines(unit_, code_.body, instruction))
      chain.push_back({std::move(file), line});
    const auto is_system = [](const SourceLine& line) { return is_system_source(line.file); };
    if (!std::ranges::all_of(chain, is_system)) std::erase_if(chain, is_system);
    if (chain.empty()) chain.emplace_back();
    const auto [entry, is_new] = places_.emplace(chain, uint32_t(map_.places.size()));
    if (is_new) map_.places.push_back({std::move(chain)});
    known = entry->second;
    return *known;
  }

  KernelMap& map_;
  std::map<std::vector<SourceLine>, uint32_t>& places_;
  const ptx::Unit& unit_;
  ptx::Code& code_;
  bool is_kernel_;
  bool polls_;
  bool lists_ptx_;
  int loop_depth_ = 0;
  FunctionFacts facts_{code_};
  std::vector<std::optional<ptx::BasicBlockId>> predicated_ =
      unit_.debug ? decltype(predicated_)(code_.blocks.size()) : find_predicated_blocks(code_, facts_);
  std::vector<std::optional<unsigned>> joined_ =
      unit_.debug ? decltype(joined_)(code_.body.instructions.size()) : join_shared_accesses(code_, facts_);
  std::vector<std::vector<Instruction>> probes_{code_.body.instructions.size()};  // to go before each instruction
  std::vector<std::optional<uint32_t>> place_by_location_ = decltype(place_by_location_)(code_.body.locations.size());
};

// A thread has run a line if it has run anything of it that is left in the machine code.
void find_audiences(KernelMap& map) {
  std::vector<std::set<uint32_t>> by_place(map.places.size());
  std::map<SourceLine, std::set<uint32_t>> by_line;
  for (uint32_t segment = 0; segment < map.segments.size(); ++segment) {
    for (const MappedInstruction& step : map.steps_of(map.segments[segment])) {
      const bool is_condition =
          map.segments[segment].ends_in_condition && &step == &map.steps_of(map.segments[segment]).back();
      if (step.cost.instructions == 0 && !is_condition) continue;
      by_place[step.place].insert(segment);
      by_line[map.places[step.place].chain.front()].insert(segment);
    }
  }
  std::map<std::set<uint32_t>, uint32_t> numbers;
  const auto number_of = [&](const std::set<uint32_t>& segments) {
    const auto [entry, is_new] = numbers.emplace(segments, uint32_t(map.audiences.size()));
    if (is_new) map.audiences.emplace_back(segments.begin(), segments.end());
    return entry->second;
  };
  for (size_t place = 0; place < map.places.size(); ++place) {
    map.places[place].audience = number_of(by_place[place]);
    map.places[place].line_audience = number_of(by_line[map.places[place].chain.front()]);
  }
}

}  // namespace

KernelMap map_kernel(const machine::Kernel& kernel, std::span<const machine::FunctionCode> functions, bool lists_ptx) {
  KernelMap map{.name = function_name(kernel.function().name), .symbol = std::string(kernel.function().name)};
  std::map<std::vector<SourceLine>, uint32_t> places;
  for (const machine::FunctionCode& function : functions) {
    const ptx::Unit& unit = kernel.program().module().units[function.function.unit];
    if (unit.debug) map.caveats.insert("it was built with -G, which a card runs far more slowly than this estimate");
    Mapper(map, places, unit, function, lists_ptx).run();
  }
  find_audiences(map);
  return map;
}

}  // namespace drywarp::profile
