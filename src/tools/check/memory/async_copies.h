// What an operation in flight is going to write in shared memory holds a taint, so that a use of it is a finding.
#pragma once

#include <unordered_map>

#include "check/memory/unwritten.h"

namespace drywarp::check {

class AsyncCopies {
 public:
  explicit AsyncCopies(Unwritten& unwritten) : unwritten_(unwritten) {}

  // For one lane's write by the operation that is about to be issued, whose words are going to have `taints`.
  void issue(const Access& access, const Group& group, unsigned lane, std::span<const Taint> taints);
  void complete(uint64_t id, isa::Mask lanes);

 private:
  struct Copy {
    const isa::Warp* warp = nullptr;
    Group group;
    uint64_t address = 0;
    uint32_t size = 0;
    unsigned lane = 0;
    std::vector<Taint> taints;  // empty if all are written
  };

  Unwritten& unwritten_;
  std::unordered_map<uint64_t, std::vector<Copy>> operations_;
  std::vector<Taint> unfinished_;
};

}  // namespace drywarp::check
