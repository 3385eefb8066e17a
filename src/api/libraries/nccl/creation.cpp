// Entry points that make, query and end communicators, and those that need none.
#include <fmt/core.h>

#include <cstring>

#include "communicator.h"

namespace drywarp::nccl {
namespace {

constexpr int release = 23200;

const char* status_name(int status) {
  constexpr std::array names{"ncclSuccess",         "ncclUnhandledCudaError", "ncclSystemError", "ncclInternalError",
                             "ncclInvalidArgument", "ncclInvalidUsage",       "ncclRemoteError", "ncclInProgress"};
  return names.at(status);
}

FileReference new_id() {
  static std::mutex mutex;
  static std::list<FileDescriptor> created;
  const std::scoped_lock lock(mutex);
  created.remove_if(std::not_fn(Meeting::is_needed));
  return FileReference::to(created.emplace_back(Meeting::create()).get());
}

bool is_blocking(const ncclConfig_t* config) {
  if (config == nullptr) return true;
  require(config->magic == 0xcafebeef, ncclInvalidArgument, "`config` was not set from NCCL_CONFIG_INITIALIZER");
  return config->blocking != 0;
}

void join(Group& group, ncclComm_t* handle, const FileReference& id, int size, int rank, int device, bool waits) {
  require(rank >= 0 && rank < size, ncclInvalidArgument, "the rank is not between 0 and the number of ranks");
  require_on_host(handle, "comm");
  const auto communicator = std::make_shared<Communicator>(id, size, rank, device);
  *handle = add_communicator(communicator);
  if (waits) group.joinings.emplace_back([communicator] { return communicator->meeting.is_complete(); });
}

Status join_by_id(const char* function, ncclComm_t* handle, const ncclUniqueId* id, int size, int rank,
                  const ncclConfig_t* config) {
  return Group::run(function, [&](Group& group) {
    require_device();
    FileReference reference;
    std::memcpy(static_cast<void*>(&reference), &on_host(id, "commIds"), sizeof reference);
    join(group, handle, reference, size, rank, services().current_device(), is_blocking(config));
    if (group.depth == 0 && !is_blocking(config) && !communicator_of(*handle)->meeting.is_complete())
      answer(ncclInProgress);
  });
}

// Some ranks of a communicator tell each other their colours, and those of one colour make a new one.
class Split {
 public:
  Split(CommunicatorPtr parent, Ranks members, int colour, int key, ncclComm_t* result)
      : parent_(std::move(parent)), result_(result) {
    on_host(result, "newcomm") = nullptr;
    const int own = parent_->meeting.rank();
    offers_[own] = {colour, key, own, FileReference::to(file_.get())};
    for (int peer = 0; peer < parent_->meeting.size(); ++peer) {
      if (peer == own || (members >> peer & 1) == 0) continue;
      messages_.push_back({Lane::host, peer, true, std::as_writable_bytes(std::span(&offers_[own], 1)), &request_});
      messages_.push_back({Lane::host, peer, false, std::as_writable_bytes(std::span(&offers_[peer], 1)), &request_});
    }
  }

  bool advance() {
    if (!child_ && !exchange_offers()) return false;
    const Offer own = offers_[parent_->meeting.rank()];
    if (own.colour == no_colour) return true;
    if (!child_) {
      std::vector<Offer> fellows;
      std::ranges::copy_if(offers_, std::back_inserter(fellows),
                           [&](const Offer& offer) { return offer.colour == own.colour; });
      std::ranges::stable_sort(fellows, {}, &Offer::key);
      const auto rank = std::ranges::find(fellows, own.rank, &Offer::rank) - fellows.begin();
      child_ = std::make_shared<Communicator>(fellows[0].meeting, int(fellows.size()), int(rank), parent_->device);
    }
    if (!child_->meeting.is_complete()) return false;
    *result_ = add_communicator(child_);
    return true;
  }

 private:
  static constexpr int no_colour = -1;

  struct Offer {
    int colour = no_colour, key = 0, rank = 0;
    FileReference meeting;
  };

  bool exchange_offers() {
    const Meeting& meeting = parent_->meeting;
    Ranks gone = 0, awaited = 0;
    for (int rank = 0; rank < meeting.size(); ++rank) gone |= Ranks(meeting.is_gone(rank)) << rank;
    for (bool has_moved = true; std::exchange(has_moved, false);) awaited = meeting.advance(messages_, has_moved);
    if ((awaited & gone) != 0)
      fail(ncclRemoteError, fmt::format("rank {} has ended", std::countr_zero(awaited & gone)));
    return awaited == 0;
  }

  CommunicatorPtr parent_, child_;
  ncclComm_t* result_;
  FileDescriptor file_ = Meeting::create();
  Request request_{Kind::split};
  std::array<Offer, max_ranks> offers_;
  std::vector<Message> messages_;
};

void split(Group& group, const CommunicatorPtr& parent, Ranks members, int colour, int key, ncclComm_t* result) {
  group.joinings.emplace_back(
      std::bind_front(&Split::advance, std::make_shared<Split>(parent, members, colour, key, result)));
}

void stop(Communicator& communicator) {
  communicator.is_stopped = true;
  communicator.meeting.own_seat().bell.ring();
  const std::scoped_lock lock(communicator.running);
}

}  // namespace
}  // namespace drywarp::nccl

using namespace drywarp::nccl;

const Statuses drywarp::replacement::statuses{.not_supported = ncclInvalidUsage,
                                              .not_initialized = ncclUnhandledCudaError,
                                              .invalid_value = ncclInvalidArgument,
                                              .out_of_memory = ncclUnhandledCudaError,
                                              .execution_failed = ncclSystemError,
                                              .name = status_name};

ncclResult_t ncclGetVersion(int* version) {
  if (version == nullptr) return ncclInvalidArgument;
  *version = release;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  constexpr std::array texts{"no error",
                             "unhandled cuda error (run with NCCL_DEBUG=INFO for details)",
                             "unhandled system error (run with NCCL_DEBUG=INFO for details)",
                             "internal error - please report this issue to the NCCL developers",
                             "invalid argument (run with NCCL_DEBUG=WARN for details)",
                             "invalid usage (run with NCCL_DEBUG=WARN for details)",
                             "remote process exited or there was a network error",
                             "NCCL operation in progress"};
  return size_t(result) < texts.size() ? texts[result] : "unknown result code";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_reason().c_str(); }

ncclResult_t ncclMemAlloc(void** pointer, size_t size) {
  return call(__func__, [&] {
    on_host(pointer, "ptr") = nullptr;
    if (size != 0) require(services().allocate(services().current_device(), size, *pointer), ncclUnhandledCudaError);
  });
}

ncclResult_t ncclMemFree(void* pointer) {
  return call(__func__, [&] { wait_as_if_freeing(), services().release(pointer); });
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return call(__func__, [&] {
    if (std::getenv("NCCL_COMM_ID") != nullptr) refuse("meeting at the network address NCCL_COMM_ID");
    const drywarp::FileReference reference = new_id();
    std::memcpy(&(on_host(id, "uniqueId") = {}), &reference, sizeof reference);
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  return join_by_id(__func__, comm, &id, size, rank, nullptr);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank, ncclConfig_t* config) {
  return join_by_id(__func__, comm, &id, size, rank, config);
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t* comm, int size, int rank, int /*count*/, ncclUniqueId* ids,
                                      ncclConfig_t* config) {
  return join_by_id(__func__, comm, ids, size, rank, config);
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices) {
  return Group::run(__func__, [&](Group& group) {
    require_device();
    require(count > 0 && comms != nullptr, ncclInvalidArgument, "`ndev` is not positive, or `comm` is null");
    const auto device_of = [&](int rank) { return devices != nullptr ? devices[rank] : rank; };
    for (int rank = 0; rank < count; ++rank)
      require(device_of(rank) >= 0 && device_of(rank) < services().device_count(), ncclInvalidArgument,
              "there is no such device; `--gpus` gives more");
    const drywarp::FileReference id = new_id();
    for (int rank = 0; rank < count; ++rank) join(group, &comms[rank], id, count, rank, device_of(rank), true);
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int colour, int key, ncclComm_t* result, ncclConfig_t* config) {
  return Group::run(__func__, [&](Group& group) {
    is_blocking(config);
    split(group, communicator_of(comm), ~Ranks{0}, colour, key, result);
  });
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int* excluded, int count, ncclComm_t* result, ncclConfig_t* config,
                            int flags) {
  return Group::run(__func__, [&](Group& group) {
    const CommunicatorPtr parent = communicator_of(comm);
    is_blocking(config);
    require(excluded != nullptr && count > 0, ncclInvalidArgument, "no rank is excluded");
    Ranks members = ~Ranks{0};
    for (const int rank : std::span(excluded, count)) {
      require(rank >= 0 && rank < parent->meeting.size() && rank != parent->meeting.rank(), ncclInvalidArgument,
              "an excluded rank is unknown, or is the caller");
      members &= ~(Ranks{1} << rank);
    }
    if ((flags & 1) != 0) stop(*parent);
    split(group, parent, members, 0, 0, result);
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return call(__func__, [&] {
    if (comm != nullptr) communicator_of(comm)->await_jobs();
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return call(__func__, [&] {
    if (comm != nullptr) communicator_of(comm)->await_jobs(), remove_communicator(comm);
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return call(__func__, [&] {
    if (comm == nullptr) return;
    stop(*communicator_of(comm));
    communicator_of(comm)->meeting.leave();
    remove_communicator(comm);
  });
}

ncclResult_t ncclCommRevoke(ncclComm_t comm, int flags) {
  return call(__func__, [&] {
    require(flags == 0, ncclInvalidArgument, "`revokeFlags` is not 0");
    stop(*communicator_of(comm));
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  return call(__func__, [&] {
    const CommunicatorPtr communicator = communicator_of(comm);
    on_host(error, "asyncError") = communicator->meeting.failure();
    if (*error == ncclSuccess)
      *error = call("ncclCommInitRankConfig", [&] {
        if (!communicator->meeting.is_complete()) answer(ncclInProgress);
      });
  });
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  return call(__func__, [&] { on_host(count, "count") = communicator_of(comm)->meeting.size(); });
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  return call(__func__, [&] { on_host(device, "device") = communicator_of(comm)->device; });
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return call(__func__, [&] { on_host(rank, "rank") = communicator_of(comm)->meeting.rank(); });
}

// For collectives, registering a buffer changes only the speed.
ncclResult_t ncclCommRegister(ncclComm_t comm, void* buffer, size_t /*size*/, void** handle) {
  return call(__func__, [&] { communicator_of(comm), on_host(handle, "handle") = buffer; });
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void* /*handle*/) {
  return call(__func__, [&] { communicator_of(comm); });
}

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void* buffer, size_t /*size*/, ncclWindow_t* window,
                                    int /*flags*/) {
  return call(__func__, [&] { communicator_of(comm), on_host(window, "win") = static_cast<ncclWindow_t>(buffer); });
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t /*window*/) {
  return call(__func__, [&] { communicator_of(comm); });
}
