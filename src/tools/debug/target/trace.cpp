#include "debug_target/trace.h"

#include "isa/memory/address.h"

namespace drywarp::debug {

bool is_shared(uint64_t address) { return isa::classify(address).space == ptx::Space::shared_cluster; }
bool is_global(uint64_t address) { return isa::classify(address).space == ptx::Space::global; }

bool overlap(const Range& a, const Range& b) {
  return a.address < b.address + b.size && b.address < a.address + a.size &&
         (a.block == b.block || !is_shared(a.address));
}

class Trace::CopyObserver final : public machine::GridObserver, public machine::ClusterObserver {
 public:
  explicit CopyObserver(Trace& trace) : trace_(trace) {}

  std::shared_ptr<machine::ClusterObserver> observe_clusters(const machine::Grid& /*grid*/) override {
    return std::make_shared<CopyObserver>(trace_);
  }
  void local_copied(const isa::Warp& warp, isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size) override {
    trace_.goal_->copied(warp, lanes, from, to, size);
  }

 private:
  Trace& trace_;
};

Trace::Trace(Subject& subject, uint64_t first, Journal& journal)
    : Segment(subject, subject.forms.traced(subject.info.kernel), subject.interpreting,
              std::make_shared<CopyObserver>(*this)),
      start_(first),
      thread_([this, &journal] { work(journal); }) {}

Trace::~Trace() {
  goal_ = nullptr;
  pass_turn(true);
  thread_.join();
}

void Trace::work(Journal& journal) {
  await_turn(true);
  try {
    if (goal_ != nullptr) end_reached_ = run(start_, journal);
  } catch (...) {
    error_ = std::current_exception();
  }
  pass_turn(false);
}

void Trace::pass_turn(bool to_own_thread) {
  const std::scoped_lock lock(mutex_);
  is_own_turn_ = to_own_thread;
  turn_passed_.notify_one();
}

void Trace::await_turn(bool of_own_thread) {
  std::unique_lock lock(mutex_);
  turn_passed_.wait(lock, [&] { return is_own_turn_ == of_own_thread; });
}

std::optional<Segment::End> Trace::resume(Goal& goal) {
  if (!end_reached_ && !error_) {
    goal_ = &goal;
    goal.joins(*this);
    subject().forms.set_listener(*this);
    pass_turn(true);
    await_turn(false);
  }
  if (error_) std::rethrow_exception(error_);
  return end_reached_;
}

void Trace::visit(const Site& site, const isa::Operation& operation, isa::Warp& warp, isa::Mask active) {
  event_ = {&site, site.subject_of(operation), &warp, active, event_.tick + 1, event_.statements};
  if (event_.is_statement()) ++event_.statements;
  list_touches(&isa::Access::writes, writes_);
  for (const Touch& touch : writes_) {
    if (is_global(touch.range.address)) save(touch.range.address, touch.range.size);
  }
  if (!goal_->stops_at(*this)) return;
  pass_turn(false);
  await_turn(true);
  if (goal_ == nullptr) abandon();
}

void Trace::list_touches(bool isa::Access::* direction, std::vector<Touch>& touches) const {
  touches.clear();
  for (const isa::Access& access : event_.site->accesses()) {
    if (!(access.*direction) || (direction == &isa::Access::reads && access.data >= isa::Access::Data::descriptor))
      continue;
    isa::for_each_stretch(access, event_.subject, *event_.warp, event_.active, [&](isa::Stretch stretch) {
      touches.push_back({stretch.lane, locate(*event_.warp->block, stretch.address, stretch.size)});
    });
  }
}

const std::vector<Touch>& Trace::reads() const {
  list_touches(&isa::Access::reads, reads_);
  return reads_;
}

Range Trace::locate(const isa::Block& block, uint64_t address, uint64_t size) const {
  if (!is_shared(address)) return {address, size};
  const isa::SpaceAddress where = isa::classify(address);
  const isa::Dim3 extent = grid().cluster_extent(), own = extent.point(block.cluster_rank);
  const isa::Dim3 other = extent.point(isa::rank_of(where, block));
  const isa::Dim3 index{block.index.x - own.x + other.x, block.index.y - own.y + other.y,
                        block.index.z - own.z + other.z};
  const uint64_t offset = where.address % (uint64_t{1} << isa::cluster_rank_shift);
  return {isa::generic_window(ptx::Space::shared) + offset, size, rank_in(block.grid->size, index)};
}

}  // namespace drywarp::debug
