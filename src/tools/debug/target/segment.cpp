#include "debug_target/segment.h"

#include <cstring>

#include "isa/memory/address.h"
#include "machine/execution/failures.h"
#include "machine/memory/signals.h"

namespace drywarp::debug {
namespace {

using machine::Progress;

// Passes a call on to the machine's, and notes what it does.
class RecordingCall final : public machine::ExternalCall {
 public:
  RecordingCall(machine::ExternalCall& call, const Subject& subject, Subject::Call& record)
      : call_(call), subject_(subject), record_(record), block_(*call.warp().block), warp_(call.warp()) {
    // The runtime shows the call to the process's observer, which must not take the debugger's for its own.
    if (call.launch().observer != subject.launch.observer) block_.observer = nullptr;
    warp_.block = &block_;
  }

  const machine::Launch& launch() const override { return subject_.launch; }
  const isa::Warp& warp() const override { return warp_; }
  unsigned lane() const override { return call_.lane(); }
  isa::Dim3 block_index() const override { return call_.block_index(); }
  isa::Dim3 thread_index() const override { return call_.thread_index(); }
  std::vector<std::byte> argument_bytes(size_t index) const override { return call_.argument_bytes(index); }
  uint64_t argument(size_t index) const override { return call_.argument(index); }
  bool read(uint64_t address, std::span<std::byte> bytes) const override { return call_.read(address, bytes); }

  void set_result(uint64_t value) override { record_.result = value; }
  void fail(isa::FaultKind kind) override { record_.fault = kind; }
  bool write(uint64_t address, std::span<const std::byte> bytes) override {
    record_.writes.emplace_back(address, std::vector(bytes.begin(), bytes.end()));
    return isa::classify(address).space != ptx::Space::global ||
           subject_.space.backing(address, bytes.size()) != nullptr;
  }

 private:
  machine::ExternalCall& call_;
  const Subject& subject_;
  Subject::Call& record_;
  isa::Block block_;
  isa::Warp warp_;
};

machine::Launch launch_of(const Subject& subject, machine::Kernel& kernel,
                          std::shared_ptr<machine::GridObserver> observer) {
  machine::Launch launch = subject.launch;
  launch.kernel = &kernel;
  launch.observer = std::move(observer);
  // Then there is room for every cluster, so none can be cancelled, and each does its own work.
  if (kernel.cancels_clusters()) launch.max_resident_blocks = UINT32_MAX;
  kernel.set_card_frames([] { return std::nullopt; });
  return launch;
}

}  // namespace

uint64_t Subject::cluster_of(uint64_t block) const {
  const isa::Dim3 grid = launch.grid, size = launch.cluster.value_or(isa::Dim3{}), index = grid.point(block);
  return rank_in({grid.x / size.x, grid.y / size.y, grid.z / size.z},
                 {index.x / size.x, index.y / size.y, index.z / size.z});
}

uint64_t Subject::segment_of(uint64_t cluster) const {
  auto wide = wide_segments.upper_bound(cluster);
  return wide != wide_segments.begin() && cluster < (--wide)->second ? wide->first : cluster;
}

Segment::Segment(Subject& subject, machine::Kernel& kernel, machine::Tiering& tiering,
                 std::shared_ptr<machine::GridObserver> observer)
    : subject_(subject),
      grid_(launch_of(subject, kernel, std::move(observer)), subject.info.id, subject.space, tiering, 1) {}

Segment::End Segment::run(uint64_t first, Journal& journal) {
  subject_.forms.set_listener(*this);
  journal_ = &journal;
  first_ = end_ = first;
  resident_.clear();
  calls_made_.clear();
  is_abandoned_ = false;
  failure_.reset();
  grid_.restart_clock();
  if (const auto seed = grid_.policy().seed) random_.emplace(*seed + first);

  for (bool takes_next = true; takes_next || !resident_.empty();) {
    if (takes_next) start_cluster();
    const std::optional<Progress> progress = take_turns();
    if (is_abandoned_) return End::abandoned;
    if (!progress || progress == Progress::blocked) {
      const machine::Cluster& cluster = *resident_.front();
      failure_ = progress ? explain_deadlock(grid_, cluster) : explain_fault(grid_, cluster, fault_);
      if (auto* observer = cluster.observer())
        progress ? observer->deadlocked(cluster) : observer->faulted(cluster, fault_);
      return End::failed;
    }
    const bool waits = progress != Progress::finished;
    (waits ? resident_.emplace_back() : spare_) = std::move(resident_.front());
    resident_.pop_front();
    takes_next = waits && end_ < subject_.clusters() && resident_.size() < grid_.max_resident_clusters();
    if (waits && !takes_next && subject_.launch.polled) subject_.launch.polled();
  }
  return End::finished;
}

// What a kernel reads before writing it must not depend on what has run before.
void Segment::start_cluster() {
  machine::Cluster& cluster =
      *resident_.emplace_front(spare_ ? std::move(spare_) : std::make_unique<machine::Cluster>());
  cluster.move_to(deferred_, random_ ? &*random_ : nullptr);
  cluster.start(grid_, end_, end_);
  if (end_++ != first_) subject_.wide_segments[first_] = std::max(subject_.wide_segments[first_], end_);
  const size_t frame_size = ptx::align_up(grid_.kernel().entry().code().body.frame_size, 4) * isa::warp_size;
  for (const auto& block : cluster.blocks()) {
    std::memset(block->shared().start(), 0, grid_.shared_size());
    if (frame_size == 0) continue;
    for (const machine::Warp& warp : block->warps()) std::memset(warp.context().warp.local, 0, frame_size);
  }
}

// Nothing after a fault.
std::optional<Progress> Segment::take_turns() {
  const machine::KernelFaultScope scope(subject_.space, *resident_.front());
  isa::FaultCatcher catcher;
  if (sigsetjmp(catcher.target, 0) == 0) return run_patiently();
  fault_ = catcher.fault;
  return std::nullopt;
}

// Not inlined, so that nothing it changes lives in the frame to which a fault jumps.
[[gnu::noinline]] Progress Segment::run_patiently() {
  constexpr int patience = 32;
  for (int polls = 0;;) {
    turn_begins();
    const Progress progress = resident_.front()->run();
    polls = progress == Progress::polling ? polls + 1 : 0;
    if (progress == Progress::finished || progress == Progress::blocked || polls == patience) return progress;
  }
}

void Segment::abandon() {
  is_abandoned_ = true;
  isa::raise({});
}

void Segment::call(machine::ExternalCall& call, const machine::ExternalFunctions::mapped_type& function) {
  const Thread thread = thread_of(call.warp(), call.lane());
  std::vector<Subject::Call>& calls = subject_.calls[thread];
  const size_t index = calls_made_[thread]++;
  if (index == calls.size()) {
    RecordingCall recording(call, subject_, calls.emplace_back());
    function(recording);
  }
  const Subject::Call& record = calls[index];
  for (const auto& [address, bytes] : record.writes) {
    save(address, bytes.size());
    call.write(address, bytes);
  }
  if (record.result) call.set_result(*record.result);
  if (record.fault) call.fail(*record.fault);
}

}  // namespace drywarp::debug
