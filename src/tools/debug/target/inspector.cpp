#include "debug_target/inspector.h"

#include <fmt/core.h>

#include <cstring>

#include "isa/memory/address.h"
#include "support/error.h"

namespace drywarp::debug {
namespace {

Pc pc_of(const machine::Frame& frame, uint32_t step) {
  return make_pc(frame.routine->function().unit, frame.routine->steps()[step].operation.instruction->position.line);
}

const machine::Block* find_block(const Trace& trace, uint64_t rank) {
  for (const auto& cluster : trace.resident()) {
    for (const auto& block : cluster->blocks()) {
      if (rank_in(trace.grid().launch().grid, block->state().index) == rank) return block.get();
    }
  }
  return nullptr;
}

Path::State state_of(const machine::Path& path) {
  switch (path.wait) {
    case machine::Path::Wait::lanes: return Path::State::at_lanes;
    case machine::Path::Wait::barrier: return Path::State::at_barrier;
    case machine::Path::Wait::cluster: return Path::State::at_cluster_barrier;
    default: return path.step == 0 && path.frame->caller == nullptr ? Path::State::not_begun : Path::State::ready;
  }
}

// The machine lists all of a warp's lanes but those that are running.
void for_each_path(const Trace& trace, const machine::Warp& warp, const auto& visit) {
  isa::Mask running = warp.context().warp.live;
  for (const machine::Path& path : warp.whereabouts()) {
    visit(Position{&warp, path.frame, pc_of(*path.frame, path.step)}, path.lanes, state_of(path));
    running &= ~path.lanes;
  }
  if (running != 0) visit(Position::running(trace), running, Path::State::running);
}

}  // namespace

std::vector<Path> list_paths(const Trace& trace) {
  std::vector<Path> paths;
  for (const auto& cluster : trace.resident()) {
    for (const auto& block : cluster->blocks()) {
      for (const machine::Warp& warp : block->warps()) {
        const Thread first = thread_of(warp.context().warp, 0);
        for_each_path(trace, warp, [&](const Position& position, isa::Mask lanes, Path::State state) {
          paths.push_back({first.block, first.warp(), lanes, state, position.stack()});
        });
      }
    }
  }
  std::ranges::sort(paths, {}, [](const Path& path) {
    return Thread{path.block, path.warp * isa::warp_size + isa::first_lane(path.lanes)};
  });
  return paths;
}

std::optional<Position> Position::of(const Trace& trace, Thread thread) {
  const machine::Block* block = find_block(trace, thread.block);
  std::optional<Position> found;
  if (block == nullptr || thread.warp() >= block->warps().size()) return found;
  for_each_path(trace, block->warps()[thread.warp()], [&](const Position& position, isa::Mask lanes, Path::State) {
    if ((lanes >> thread.lane() & 1) != 0) found = position;
  });
  return found;
}

Position Position::running(const Trace& trace) {
  return {&trace.running_warp(), &trace.running_warp().frame(), trace.event().site->pc};
}

CallStack Position::stack() const {
  CallStack pcs(frame->depth + 1, pc);
  for (const machine::Frame* call = frame; call->caller != nullptr; call = call->caller)
    pcs[call->caller->depth] = pc_of(*call->caller, call->call_step);
  return pcs;
}

Inspector Inspector::of(const Subject& subject, const Trace* trace, const View& view) {
  if (!view.has_thread) return Inspector(subject);
  std::optional<Position> position = trace != nullptr ? Position::of(*trace, view.thread) : std::nullopt;
  if (!position) throw Error("That thread is not running.");
  while (position->frame->depth > view.depth) position->frame = position->frame->caller;
  return {subject, *position, view.thread.lane()};
}

const machine::Frame& Inspector::frame() const {
  if (frame_ == nullptr) throw Error("No thread is running.");
  return *frame_;
}

uint64_t Inspector::leaf(const Term& term) const {
  switch (term.op) {
    case Term::Op::reg: return read_register(term.name);
    case Term::Op::special: return read_special(term.name);
    default: return address_of(term.name);
  }
}

ptx::Register Inspector::find_register(const std::string& name) const {
  const machine::Routine& routine = *frame().routine;
  const ptx::RegisterNames& names = subject_.forms.register_names(routine);
  const auto reg = names.find(name);
  if (reg == names.end() || routine.registers().offsets[reg->second] == machine::RegisterLayout::sink)
    throw Error("value has been optimized out");
  return reg->second;
}

uint64_t Inspector::read_register(const std::string& name) const {
  const ptx::Register reg = find_register(name);
  const machine::Routine& routine = *frame().routine;
  const std::byte* lanes = frame().registers.data() + routine.registers().offsets[reg];
  uint64_t bits = 0;
  if (routine.storage_of(reg) == ptx::Storage::predicate) {
    std::memcpy(&bits, lanes, sizeof(isa::Mask));
    return bits >> lane_ & 1;
  }
  std::memcpy(&bits, lanes + isa::size_of(routine.storage_of(reg)) / isa::warp_size * lane_,
              std::min<size_t>(size_of(routine.code().body.registers[reg]), sizeof bits));
  return bits;
}

uint64_t Inspector::read_special(std::string_view name) const {
  const unsigned axis = name.back() - 'x';
  if (name.starts_with("%ntid")) return subject_.launch.block[axis];
  if (name.starts_with("%nctaid")) return subject_.launch.grid[axis];
  frame();
  const Thread thread = thread_of(warp_->context().warp, lane_);
  if (name.starts_with("%tid")) return subject_.launch.block.point(thread.index)[axis];
  return name == "%laneid" ? lane_ : subject_.launch.grid.point(thread.block)[axis];
}

uint64_t Inspector::address_of(const std::string& symbol) const {
  const machine::Kernel& kernel = frame_ != nullptr ? frame_->routine->kernel() : *subject_.launch.kernel;
  const uint64_t shared = isa::generic_window(ptx::Space::shared);
  if (symbol.empty())
    return shared +
           (kernel.shared_variables().empty() ? kernel.dynamic_shared_start() : kernel.shared_variables()[0].address);
  if (frame_ != nullptr) {
    const std::vector<ptx::Variable>& own = frame_->routine->code().body.variables;
    if (const auto found = std::ranges::find(own, symbol, &ptx::Variable::name);
        found != own.end() && found->space != ptx::Space::shared) {
      const bool is_kernels =
          frame_->caller == nullptr && size_t(found - own.begin()) < kernel.function().parameters.size();
      return isa::generic_window(is_kernels ? ptx::Space::param : ptx::Space::local) + frame_->base +
             found->frame_offset;
    }
  }
  for (const machine::SharedVariable& variable : kernel.shared_variables()) {
    if (variable.name == symbol) return shared + variable.address;
  }
  const std::vector<ptx::Variable>& variables = kernel.program().module().variables;
  for (uint32_t index = 0; index < variables.size(); ++index) {
    if (variables[index].name != symbol) continue;
    if (variables[index].is_dynamic_shared()) return shared + kernel.dynamic_shared_start();
    const machine::Placement& placement = kernel.program().placement(index);
    if (placement.size != 0) return subject_.launch.segments[placement.segment] + placement.offset;
  }
  throw Error("value has been optimized out");
}

bool Inspector::copy(uint64_t address, std::span<uint8_t> bytes) const {
  const isa::SpaceAddress where = isa::classify(address);
  const auto from = [&](const std::byte* memory) {
    if (memory != nullptr) std::memcpy(bytes.data(), memory, bytes.size());
    return memory != nullptr;
  };
  if (where.space == ptx::Space::global) return from(subject_.space.backing(address, bytes.size()));
  if (where.space == ptx::Space::param) {
    const std::vector<std::byte>& parameters = subject_.launch.parameters;
    return where.address + bytes.size() <= parameters.size() && from(parameters.data() + where.address);
  }
  if (warp_ == nullptr) return false;
  const isa::Warp& warp = warp_->context().warp;
  if (where.space == ptx::Space::shared_cluster) {
    const uint64_t offset = where.address % (uint64_t{1} << isa::cluster_rank_shift);
    return offset + bytes.size() <= warp_->grid().shared_size() && from(find_memory(warp, lane_, where, bytes.size()));
  }
  for (size_t at = 0; at < bytes.size(); ++at) {
    const std::byte* memory = isa::find_memory(warp, lane_, {where.space, where.address + at}, 1);
    if (memory == nullptr) return false;
    bytes[at] = uint8_t(*memory);
  }
  return true;
}

void Inspector::read(uint64_t address, std::span<uint8_t> bytes) const {
  if (!bytes.empty() && !copy(address, bytes))
    throw Error(fmt::format("Cannot access memory at address {:#x}", address));
}

Bytes Inspector::try_to_read(uint64_t address, size_t size) const {
  Bytes bytes(size);
  if (!copy(address, bytes)) bytes.clear();
  return bytes;
}

Bytes read_range(const Subject& subject, const Trace* trace, const Range& range) {
  const machine::Block* block =
      trace != nullptr && is_shared(range.address) ? find_block(*trace, range.block) : nullptr;
  return Inspector(subject, {.warp = block != nullptr ? block->warps().data() : nullptr}, 0)
      .try_to_read(range.address, range.size);
}

}  // namespace drywarp::debug
