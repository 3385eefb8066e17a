// What an instruction does besides computing. The analyses, the compilers and the tools ask this, and list no opcodes.
#pragma once

#include <vector>

#include "isa/operation.h"

namespace drywarp::isa {

// `uncached` is for .cg and .cv, with which programs older than the memory model see other threads' stores.
enum class Order : uint8_t { weak, uncached, volatile_, relaxed, acquire, release, acq_rel, sequential };
enum class Scope : uint8_t { block, cluster, device, system };
// The path to memory. Accesses through different ones are ordered only by a proxy fence.
enum class Proxy : uint8_t { generic, async, texture, alias, tensor_map };

struct Ordering {
  Order order = Order::weak;
  Scope scope = Scope::system;
  Proxy proxy = Proxy::generic;

  bool acquires() const { return order == Order::acquire || order >= Order::acq_rel; }
  bool releases() const { return order >= Order::release; }
};

// Consecutive bytes that one lane accesses.
struct Stretch {
  unsigned lane = 0;
  uint64_t address = 0;  // generic
  uint32_t size = 0;
};

// Refers to a callable. Unlike std::function it has no destructor, so a fault may leave by a jump.
class StretchVisitor {
 public:
  template <class Visit>
  StretchVisitor(const Visit& visit)  // NOLINT(google-explicit-constructor)
      : visit_(&visit), call_([](const void* own, Stretch stretch) { (*static_cast<const Visit*>(own))(stretch); }) {}
  void operator()(Stretch stretch) const { call_(visit_, stretch); }

 private:
  const void* visit_;
  void (*call_)(const void*, Stretch);
};

// Lists the stretches of the active lanes. It reads no result, changes nothing, and may fault as the instruction would.
using Footprint = void (*)(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit);

struct Access {
  // What the bytes are exchanged with.
  enum class Data : uint8_t {
    registers,   // each lane's own: the results, or the sources after the address, in order
    copy,        // a write takes the bytes of the read before it
    other,       // registers in another layout, as for a matrix or a filtered texel
    descriptor,  // nothing: it is a tensor map, which an operation in flight reads when it is issued
    signal,      // nothing: it is an mbarrier. A read acquires in the lanes whose first result is true
  };
  // What an atomic makes of the old value.
  enum class Update : uint8_t { none, combine, exchange, compare };

  uint8_t address = 0;  // among the sources
  ptx::Space space = ptx::Space::generic;
  Data data = Data::registers;
  bool reads = false;
  bool writes = false;
  Update update = Update::none;
  Ordering ordering;
  uint32_t size = 0;          // for each lane, and its alignment; with a footprint, the unit in which the card moves it
  uint32_t element_size = 0;  // the least alignment of a footprint's stretches
  Mask lanes = all_lanes;     // whose addresses count
  Footprint footprint = nullptr;  // unless each lane accesses `size` bytes at its address

  // Whether other threads may rely on its place among this thread's accesses.
  bool is_ordered() const { return ordering.order > Order::uncached || (reads && ordering.order == Order::uncached); }
  bool may_be_global() const { return !ptx::is_window(space); }
};

// The part of a card that does the work.
enum class Unit : uint8_t {
  undescribed,  // the tools refuse it
  none,         // a hint, a sleep, a trap, or a wait for operations in flight
  arithmetic,
  special,  // it reads the state of the warp, the launch or an object
  memory,
  fence,
  vote,      // lanes exchange predicates
  crossbar,  // lanes exchange values
  warp_barrier,
  tensor,
  control,
};

// What the results depend on.
enum class Flow : uint8_t {
  opaque,
  own_lane,     // the lane's own sources; what other lanes add to a vote or a reduction is often masked away
  memory,       // the bytes of the one access, which has Data::registers
  permutation,  // the first is some lane's first source, and any other depends on the lane's own sources
};

// What running it once more does, while memory stays the same.
enum class Repeat : uint8_t { matters, same_with_same_sources, nothing };

// What tells that it has taken effect. All but the first go through InFlight.
enum class Completion : uint8_t {
  at_once,
  group,
  bulk_group,
  mbarrier,
  pipeline,   // tcgen05: a block's operations complete in order, and a commit among them signals its mbarrier
  warpgroup,  // the wait of any of its four warps. Its accesses and results are due then, though they are made at once
};

// What the machine does with it. Only the first two have handlers.
enum class Action : uint8_t {
  compute,
  converge,  // compute, once the lanes that the instruction names have arrived
  branch,
  branch_by_table,
  repeat,  // the branch of a latch, which only the routine can tell
  exit,
  call,
  return_to_caller,
  move_stack_top,
  barrier,
  cluster_arrive,
  cluster_wait,
};

inline constexpr uint32_t barrier_count = ptx::warpgroup_barriers + 8;

// Its sources are its number, its count of threads if it has one, and then what a reduction combines.
struct Barrier {
  bool waits = true;
  bool has_count = false;
  bool is_aligned = false;       // all threads must come to this very instruction
  bool is_of_warpgroup = false;  // each warpgroup has one, with the numbers from ptx::warpgroup_barriers on
  bool is_syncthreads = false;   // barrier 0, for all threads, and it waits
};

// Of an instruction that closes a group of operations in flight, or waits for all but the latest few. That number is
// its source, if it has one.
struct GroupControl {
  Completion of = Completion::at_once;
  bool commits = false;
  bool waits = false;
  bool only_for_reads = false;
};

struct Description {
  Unit unit = Unit::undescribed;
  Flow flow = Flow::opaque;
  bool is_collective = false;  // it involves other threads, or tells how they are grouped
  bool polls = false;          // it may see what others have just done, so a loop around it may be waiting for them
  Repeat repeat = Repeat::matters;
  Completion completion = Completion::at_once;
  std::vector<Access> accesses;
  Ordering fence;  // of Unit::fence, or after the accesses where its proxy is not the generic one
  Action action = Action::compute;
  Barrier barrier;
  GroupControl groups;
  uint32_t multiply_adds = 0;  // of the tensor unit, for the warp

  // The access of a load, a store or an atomic, which moves each lane's own registers at once. Null for all others.
  const Access* transfer() const {
    const bool is_plain =
        accesses.size() == 1 && accesses[0].data == Access::Data::registers && completion == Completion::at_once;
    return is_plain ? accesses.data() : nullptr;
  }
  // The same, but not of an atomic.
  const Access* load_or_store() const {
    return transfer() != nullptr && transfer()->update == Access::Update::none ? transfer() : nullptr;
  }
};

}  // namespace drywarp::isa
