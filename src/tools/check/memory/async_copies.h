// The machine completes a cp.async at once, but a card need not before its thread has waited. Until then the target
// holds a taint, so that a use of it is a finding.
#pragma once

#include "check/memory/unwritten.h"

namespace drywarp::check {

class AsyncCopies {
 public:
  AsyncCopies(Scene& scene, Unwritten& unwritten) : scene_(scene), unwritten_(unwritten), warps_(scene.warp_count()) {}

  void start_cluster();
  // For one lane's write to shared memory, whose words are going to have `taints`.
  void issue(const Access& access, const Group& group, unsigned lane, std::span<const Taint> taints);
  void commit(const isa::Warp& warp, isa::Mask lanes);
  // Completes all but each lane's latest `kept` groups and its open one; with none, all.
  void wait(const isa::Warp& warp, isa::Mask lanes, std::optional<uint32_t> kept);

 private:
  struct Copy {
    Group group;
    uint64_t address = 0;
    uint32_t size = 0;
    unsigned lane = 0;
    uint32_t age = 0;  // commits since it was issued
    std::array<Taint, 4> taints{};
  };

  Scene& scene_;
  Unwritten& unwritten_;
  std::vector<std::vector<Copy>> warps_;
};

}  // namespace drywarp::check
