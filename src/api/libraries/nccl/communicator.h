// One rank of a communicator, and the group in which a thread collects its calls.
#pragma once

#include <condition_variable>
#include <list>
#include <map>

#include "meeting.h"

namespace drywarp::nccl {

// What a rank's terms are multiplied by before they are summed.
struct Factor {
  ncclDataType_t type;
  const void* on_device = nullptr;
  alignas(8) std::array<std::byte, 8> value{};
};

struct Operation {
  const char* function;
  Request request;
  const void* from;
  void* to;
  cudaStream_t stream;
  std::optional<Factor> factor;
};

// The operations of one group on one communicator. They are one piece of work in their streams.
struct Job {
  std::vector<Operation> operations;
  uint64_t serial = 0;  // in the process; 0 in a graph

  cudaStream_t stream() const { return operations[0].stream; }
};

struct Communicator {
  Communicator(const FileReference& id, int size, int rank, int given_device);

  // Fails unless it can take work.
  void require_ready() const;
  // Until the jobs outside graphs have ended.
  void await_jobs();

  Meeting meeting;
  const int device;
  const std::shared_ptr<WorkOrder> order;
  std::atomic<bool> is_stopped = false;  // its work ends at once, and silently
  std::mutex running;                    // held by a job

  std::mutex mutex;  // for the rest
  std::condition_variable job_ended;
  std::list<const Job*> jobs;  // that have been issued outside graphs, and have not ended
  std::map<ncclRedOp_t, Factor> factors;
};

using CommunicatorPtr = std::shared_ptr<Communicator>;

ncclComm_t add_communicator(CommunicatorPtr communicator);
CommunicatorPtr communicator_of(ncclComm_t handle);
void remove_communicator(ncclComm_t handle);
std::vector<CommunicatorPtr> all_communicators();

// Each thread has one. A call outside a group is a group of its own.
struct Group {
  static Group& current();

  // Runs an entry point's body, which adds to the group.
  static Status run(const char* function, const std::function<void(Group&)>& body);
  void end();

  int depth = 0;
  int error = ncclSuccess;
  // Steps of the host that need other ranks. Each is called until it returns true, and must not block.
  std::vector<std::function<bool()>> joinings;
  std::vector<std::pair<CommunicatorPtr, Job>> jobs;
};

}  // namespace drywarp::nccl
