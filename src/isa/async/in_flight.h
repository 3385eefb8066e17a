// The asynchronous operations that a cluster has issued, and that have not taken effect.
//
// Each takes effect as late as its wait allows, so a program that lacks the wait gets stale data, as it does on a card.
// A family only describes such an instruction, and gives it a handler that acts at once: see `issued_later`.
#pragma once

#include <functional>
#include <memory>
#include <random>
#include <span>

#include "isa/definition.h"

namespace drywarp::isa {

class Mbarrier;

// Makes `run` the definition's body, which InFlight runs when the time has come, on a copy of the sources. What would
// fault then, by the definition's accesses, faults when the instruction is issued.
Definition issued_later(Definition definition, Completion completion);

// It belongs to the host thread that runs the cluster. A fault may leave any member by a jump; `clear` must follow.
class InFlight {
 public:
  // Told of each operation just after it has taken effect in some lanes.
  using Listener = std::function<void(uint64_t id, Mask lanes)>;

  void clear(Listener listener);
  // With a generator, operations also complete at moments that it chooses.
  void set_random(std::mt19937_64* random) { random_ = random; }
  bool empty() const { return entries_.empty(); }
  // That the next instruction to be issued gets.
  uint64_t next_id() const { return next_id_; }

  void issue(const Operation& operation, const Warp& warp, Mask active);
  // Closes each lane's open group of that kind.
  void commit(const Warp& warp, Mask lanes, Completion kind);
  // Completes all but each lane's latest `kept` groups. With `only_reads`, bulk copies only read their sources.
  void wait(const Warp& warp, Mask lanes, Completion kind, uint32_t kept, bool only_reads = false);
  // Completes the operations that signal the barrier, until it is in its next phase. A tcgen05.commit
  // takes a turn: kernels count on all their warps seeing a phase in the time that a product takes.
  void advance(const Mbarrier& barrier);
  // The cluster has had a turn and has not ended. A card gets there without any wait too, so the old ones complete.
  void let_time_pass();
  void complete_all();

  // For a body: completes the copies that its lanes issued before it.
  void complete_earlier_copies(const Warp& warp, Mask lanes);
  // For a body: what its first access has read already, if it has.
  const std::byte* staged() const {
    return running_ == nullptr || running_->staged.empty() ? nullptr : running_->staged.data();
  }
  // What an operation's descriptor held when it was issued. Null unless that is the operation of a body.
  const std::byte* descriptor_of(const Operation& operation) const {
    return running_ != nullptr && &running_->operation == &operation ? running_->descriptor.data() : nullptr;
  }

 private:
  struct alignas(64) Source {
    Lanes<uint64_t> lanes;
  };

  struct Entry {
    Warp warp;  // its registers are `sources`
    Mask lanes = 0;
    Completion kind = Completion::group;
    uint64_t id = 0;
    uint64_t turn = 0;
    Lanes<uint32_t> ages{};  // commits since it was issued
    Operation operation;
    std::vector<Slot> slots;
    std::vector<Source> sources;
    std::vector<const std::byte*> barriers;
    std::vector<std::byte> descriptor;
    std::vector<std::byte> staged;

    bool is_of(const Warp& other, Completion wanted) const {
      return warp.index == other.index && warp.block == other.block && kind == wanted;
    }
  };

  void add(const Operation& operation, const Warp& warp, Mask lanes);
  void stage(Entry& entry);
  void complete(Entry& entry, Mask lanes = all_lanes);
  void remove_completed();

  std::vector<std::unique_ptr<Entry>> entries_;  // the oldest first
  std::vector<std::unique_ptr<Entry>> spare_;
  const Entry* running_ = nullptr;
  uint64_t next_id_ = 0;
  uint64_t turn_ = 0;
  std::mt19937_64* random_ = nullptr;
  Listener listener_;
};

}  // namespace drywarp::isa
