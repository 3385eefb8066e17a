#include "communicator.h"

#include <thread>

#include "job.h"

namespace drywarp::nccl {
namespace {

std::mutex table_mutex;
std::map<ncclComm_t, CommunicatorPtr> communicators;

// The work of a stream owns it, so it ends when that has run or has been dropped.
struct IssuedJob {
  IssuedJob(CommunicatorPtr given_communicator, Job given_job)
      : communicator(std::move(given_communicator)), job(std::move(given_job)) {
    static std::atomic<uint64_t> issued = 0;
    if (job.stream() != nullptr && services().is_being_captured(job.stream())) return;
    job.serial = ++issued;
    const std::scoped_lock lock(communicator->mutex);
    communicator->jobs.push_back(&job);
  }
  IssuedJob(const IssuedJob&) = delete;
  IssuedJob& operator=(const IssuedJob&) = delete;
  ~IssuedJob() {
    const std::scoped_lock lock(communicator->mutex);
    communicator->jobs.remove(&job);
    communicator->job_ended.notify_all();
  }

  CommunicatorPtr communicator;
  Job job;
};

void launch(const CommunicatorPtr& communicator, Job job) {
  std::vector<cudaStream_t> streams;
  int unmatched = 0;
  for (const Operation& each : job.operations) {
    if (std::ranges::count(streams, each.stream) == 0) streams.push_back(each.stream);
    if (!each.request.is_collective() && each.request.root == communicator->meeting.rank())
      unmatched += each.request.kind == Kind::send ? 1 : -1;
  }
  require(unmatched == 0, ncclInvalidUsage, "a rank's send to itself and its receive must be in one group");
  const std::string_view first = job.operations[0].function;
  const bool is_uniform =
      std::ranges::all_of(job.operations, [&](const Operation& each) { return each.function == first; });
  const auto issued = std::make_shared<IssuedJob>(communicator, std::move(job));
  const auto work = [issued](DeviceAccess& device) { run_job(device, *issued->communicator, issued->job); };
  require(services().enqueue(*communicator->order, streams, {is_uniform ? first : "ncclGroupEnd", work, true}),
          ncclUnhandledCudaError);
}

}  // namespace

Communicator::Communicator(const FileReference& id, int size, int rank, int given_device)
    : meeting(id, size, rank, services().device_attribute(cudaDevAttrPciBusId, given_device)),
      device(given_device),
      order(services().new_order(device)) {}

void Communicator::require_ready() const {
  if (meeting.failure() != ncclSuccess) answer(meeting.failure());
  require(meeting.is_complete(), ncclInvalidArgument,
          "the communicator is used before ncclCommGetAsyncError says that it is ready");
  require(!is_stopped, ncclInvalidUsage, "the communicator has been revoked");
}

void Communicator::await_jobs() {
  std::unique_lock lock(mutex);
  job_ended.wait(lock, [&] { return jobs.empty(); });
}

ncclComm_t add_communicator(CommunicatorPtr communicator) {
  const std::scoped_lock lock(table_mutex);
  auto* const handle = reinterpret_cast<ncclComm_t>(communicator.get());
  communicators[handle] = std::move(communicator);
  return handle;
}

CommunicatorPtr communicator_of(ncclComm_t handle) {
  const std::scoped_lock lock(table_mutex);
  require(communicators.contains(handle), ncclInvalidArgument,
          handle == nullptr ? "`comm` is null" : "`comm` was never created, or has been destroyed");
  return communicators[handle];
}

void remove_communicator(ncclComm_t handle) {
  const std::scoped_lock lock(table_mutex);
  communicators.erase(handle);
}

std::vector<CommunicatorPtr> all_communicators() {
  const std::scoped_lock lock(table_mutex);
  std::vector<CommunicatorPtr> all;
  all.reserve(communicators.size());
  for (const auto& [handle, communicator] : communicators) all.push_back(communicator);
  return all;
}

Group& Group::current() {
  static thread_local Group group;
  return group;
}

Status Group::run(const char* function, const std::function<void(Group&)>& body) {
  Group& group = current();
  const Status status = call(function, [&] {
    body(group);
    if (group.depth == 0) group.end();
  });
  if (group.depth == 0) group = {};
  if (group.depth != 0 && group.error == ncclSuccess) group.error = status.value;
  return status;
}

void Group::end() {
  Group ended = std::exchange(*this, {});
  if (ended.error != ncclSuccess) answer(ended.error);
  while (std::erase_if(ended.joinings, [](auto& step) { return step(); }), !ended.joinings.empty())
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  for (auto& [communicator, job] : ended.jobs) launch(communicator, std::move(job));
}

}  // namespace drywarp::nccl
