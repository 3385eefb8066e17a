// Finds what would hang or corrupt on real cards, and ends the work of all ranks with a message that names the calls.
#pragma once

#include "communicator.h"

namespace drywarp::nccl {

// Thrown where the program has aborted or revoked the communicator.
struct Stopped {};

// Follows one run of a job. Its members throw where that must end.
class Watch {
 public:
  Watch(DeviceAccess& device, Communicator& communicator, const Job& job)
      : device_(device), communicator_(communicator), meeting_(communicator.meeting), job_(job) {}

  void stop_if_told() const;
  // Holds each header that has arrived against the rank's own request, once.
  void compare(std::span<Message> messages) const;
  // Until the rank's bell has rung more often than this. `request` cannot go on without one of `awaited`.
  void wait(uint32_t rings, Ranks awaited, const Request& request) const;

 private:
  using Calls = std::vector<std::pair<int, const Request*>>;  // with their ranks

  std::vector<CommunicatorPtr> hold_later_jobs(const Request& request) const;
  void find_cycle_within() const;
  void find_cycle_across(Ranks awaited, const Request& request, std::span<const CommunicatorPtr> held) const;
  void await_abort() const;
  [[noreturn]] void end(ncclResult_t status, const std::string& message, const Calls& calls) const;

  DeviceAccess& device_;
  Communicator& communicator_;
  const Meeting& meeting_;
  const Job& job_;
};

}  // namespace drywarp::nccl
