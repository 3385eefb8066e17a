// A warp's paths and frames, and the hand-over between the two engines.
#include "machine/execution/warp.h"

#include <utility>

#include "machine/observer.h"

namespace drywarp::machine {
namespace {

// A card gives each thread at least this much stack, so programs get away with small overruns.
constexpr uint32_t local_granularity = 1024;

// Lanes within a call are at the call's step, and so ahead of those that have returned from it.
bool is_earlier(const Path& a, const Path& b) {
  std::pair<const Frame*, uint32_t> left{a.frame, a.step};
  std::pair<const Frame*, uint32_t> right{b.frame, b.step};
  while (left.first != right.first) {
    auto& deeper = left.first->depth > right.first->depth ? left : right;
    deeper = {deeper.first->caller, deeper.first->call_step};
  }
  return left.second < right.second;
}

}  // namespace

void Warp::assign(const Grid& grid, const isa::Block& block, uint32_t index, HotnessCounter& hotness, Warp* next) {
  grid_ = &grid;
  hotness_ = &hotness;
  has_interpreted_ = true;
  const isa::Dim3 size = grid.grouping().block;
  const uint32_t first = index * isa::warp_size;
  const uint64_t threads = size.volume() - first;
  all_threads_ = threads >= isa::warp_size ? isa::all_lanes : isa::lane_bit(unsigned(threads)) - 1;
  context_.warp = {.block = &block, .index = index, .first_thread = size.point(first)};
  context_.hotness = &hotness.steps_left;
  context_.owner = this;
  context_.counters = block.observer != nullptr
                          ? ClusterObserver::of<ClusterObserver>(context_.warp).counters_of(context_.warp)
                          : nullptr;
  context_.next = next != nullptr ? &next->context_ : nullptr;
  if (frames_.empty()) frames_.push_back(std::make_unique<Frame>());
}

void Warp::reset(const CompiledRoutine* code) {
  Frame& frame = *frames_[0];
  frame.routine = &grid_->kernel().entry();
  frame.registers.reserve(code != nullptr ? code->register_size : frame.routine->registers().size);
  frame.tops.clear();
  frame.code = nullptr;
  switch_to(frame);
  context_.warp.local_size = 0;
  reserve_local(frame.routine->code().body.frame_size);

  spare_frames_.clear();
  for (const auto& other : std::span(frames_).subspan(1)) spare_frames_.push_back(other.get());
  context_.latest_access = 0;
  cluster_arrivals_ = 0;
  turns_kept_ = 0;
  watch_.reset();
  paths_.clear();
  code_ = code;
  has_interpreted_ = code == nullptr;
  resume_ = code != nullptr ? code->start : CompiledRoutine::OsrEntry{};
  if (code == nullptr) paths_.push_back({&frame, 0, all_threads_});
}

isa::Warp Warp::view_of(Frame& frame) const {
  isa::Warp view = context_.warp;
  view.registers = frame.registers.data();
  view.frame_base = frame.base;
  return view;
}

void Warp::switch_to(Frame& frame) {
  frame_ = &frame;
  context_.warp.registers = frame.registers.data();
  context_.warp.frame_base = frame.base;
  context_.steps = frame.routine->steps().data();
}

void Warp::reserve_local(uint32_t size) {
  if (size <= context_.warp.local_size) return;
  context_.warp.local_size = uint32_t(ptx::align_up(size, local_granularity));
  local_.reserve(size_t{context_.warp.local_size} * isa::warp_size);
  context_.warp.local = reinterpret_cast<uint32_t*>(local_.data());
}

void Warp::add_path(const Path& path) {
  if (path.lanes == 0) return;
  const auto parked = [](const Path& p) { return p.wait > Path::Wait::turn; };
  for (Path& other : paths_) {
    if (other.frame != path.frame || other.step != path.step || parked(other) != parked(path)) continue;
    other.lanes |= path.lanes;
    other.wait = std::max(other.wait, path.wait);
    return;
  }
  paths_.push_back(path);
}

std::optional<Path> Warp::take_earliest() {
  Path* earliest = nullptr;
  for (Path& path : paths_) {
    if (path.wait == Path::Wait::none && (earliest == nullptr || is_earlier(path, *earliest))) earliest = &path;
  }
  if (earliest == nullptr) return std::nullopt;
  const Path taken = std::exchange(*earliest, paths_.back());
  paths_.pop_back();
  return taken;
}

// The first step of `frame` at which other lanes can run, in it or in a call that it made.
uint32_t Warp::next_waiting_step(const Frame& frame) const {
  uint32_t next = UINT32_MAX;
  for (const Path& path : paths_) {
    if (path.wait != Path::Wait::none) continue;
    if (path.frame == &frame) next = std::min(next, path.step);
    if (path.frame->depth > frame.depth) return 0;
  }
  return next;
}

void Warp::sample(Stage stage) {
  hotness_->steps_left = Tiering::sample_period;
  grid_->sample(*frame_->routine, hotness_->cluster_order, stage);
}

bool report_hotness(WarpContext& context) {
  Warp& warp = *context.owner;
  warp.sample(Stage::baseline);
  const bool is_outdated = warp.grid_->code_for(*warp.frame_->routine) != warp.code_;
  if (is_outdated) warp.hotness_->steps_left = 0;  // so that the next warp asks too
  return is_outdated;
}

bool Warp::enter_compiled_code(const Path& path) {
  Frame& frame = *path.frame;
  const CompiledRoutine* code = grid_->code_for(*frame.routine);
  if (code == nullptr || watch_) return false;

  groups_.assign(1, {path.step, path.lanes});
  isa::Mask ready = path.lanes;
  const auto is_ready_here = [&](const Path& other) { return other.frame == &frame && other.wait == Path::Wait::none; };
  for (const Path& other : paths_) {
    if (!is_ready_here(other)) continue;
    groups_.push_back({other.step, other.lanes});
    ready |= other.lanes;
  }
  if (ready != (frame.caller != nullptr ? frame.lanes : context_.warp.live)) return false;

  frame.registers.reserve(code->register_size);
  switch_to(frame);
  const auto entry = code->enter(context_, groups_);
  if (!entry) return false;
  std::erase_if(paths_, is_ready_here);
  context_.latest_access = path.step;
  code_ = code;
  resume_ = *entry;
  return true;
}

void Warp::leave_compiled_code() {
  const auto leave = [this](const CompiledRoutine& code, const SideExit& side_exit) {
    groups_.clear();
    code.leave(context_, side_exit, groups_);
    for (const LaneGroup& group : groups_) add_path({frame_, group.step, group.lanes});
  };
  leave(*code_, *side_exit_);
  // The interpreter must know all paths. Those that made the calls are in the callees.
  context_.active = 0;
  while (frame_->caller != nullptr && frame_->caller->code != nullptr) {
    switch_to(*frame_->caller);
    leave(*std::exchange(frame_->code, nullptr), *frame_->side_exit);
  }
}

std::vector<Path> Warp::whereabouts() const {
  if (is_compiled() && side_exit_ != nullptr) return {{frame_, side_exit_->step, context_.active, Path::Wait::barrier}};
  return paths_;
}

Arrival Warp::arrival() const {
  if (is_compiled())
    return {.votes = uint32_t(std::popcount(context_.active)), .true_votes = uint32_t(std::popcount(context_.ballot))};
  Arrival arrival;
  for (const Path& path : paths_) {
    const isa::Operation& operation = path.next_step().operation;
    const isa::Warp view = view_of(*path.frame);
    const unsigned lane = isa::first_lane(path.lanes);
    const isa::Barrier barrier = operation.definition->description.barrier;
    const bool reduces = !operation.instruction->results.empty();
    const size_t sources = operation.instruction->sources.size();
    arrival.barrier = operation.source<uint32_t>(view, 0)[lane];
    arrival.threads = barrier.has_count ? operation.source<uint32_t>(view, 1)[lane] : 0;
    if (barrier.is_of_warpgroup) {
      arrival.barrier += view.index / isa::warpgroup_warps;
      arrival.threads = isa::warpgroup_warps * isa::warp_size;
    } else if (arrival.barrier >= ptx::warpgroup_barriers) {
      isa::raise_illegal(operation, lane, "a block has the barriers 0 to 15");
    }
    arrival.waits = barrier.waits;
    if (!reduces) continue;
    arrival.votes += uint32_t(std::popcount(path.lanes));
    arrival.true_votes += uint32_t(std::popcount(operation.predicate(view, sources - 1) & path.lanes));
  }
  return arrival;
}

void Warp::pass_barrier(uint32_t votes, uint32_t true_votes) {
  const auto result_of = [&](const ptx::Instruction& instruction) {
    if (instruction.has(ptx::Modifier::popc)) return true_votes;
    return (instruction.has(ptx::Modifier::and_) ? true_votes == votes : true_votes != 0) ? isa::all_lanes : 0;
  };
  if (is_compiled())
    return code_->deliver(context_, *side_exit_, result_of(*context_.steps[side_exit_->step].operation.instruction));
  meeting_.swap(paths_);
  paths_.clear();
  for (const Path& path : meeting_) {
    const Step& step = path.next_step();
    const ptx::Instruction& instruction = *step.operation.instruction;
    const isa::Warp view = view_of(*path.frame);
    if (instruction.has(ptx::Modifier::popc)) {
      isa::for_each_lane(path.lanes,
                         [&](unsigned lane) { step.operation.result<uint32_t>(view, 0)[lane] = true_votes; });
    } else if (!instruction.results.empty()) {
      step.operation.set_predicate(view, 0, path.lanes, result_of(instruction));
    }
    add_path({path.frame, step.next[0], path.lanes});
  }
}

void Warp::pass_cluster_barrier() {
  cluster_arrivals_ = 0;
  for (Path& path : paths_) {
    if (path.wait == Path::Wait::cluster) path.wait = Path::Wait::none;
  }
}

}  // namespace drywarp::machine
