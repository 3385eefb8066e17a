// A launch, a copy, a memset or a library's call while shadow memory may still hold records of it.
#pragma once

#include <mutex>

#include "check/host/host_trace.h"
#include "check/probes/sites.h"
#include "check/races/clock.h"
#include "check/races/record.h"

namespace drywarp::check {

class Region;

// Bytes of pinned or managed memory that an activity has used.
struct Touch {
  std::shared_ptr<Region> region;
  uint64_t begin = UINT64_MAX;  // offsets
  uint64_t end = 0;
  bool writes = false;
};

// The thread behind a record.
struct Accessor {
  uint64_t epoch = 0;
  uint64_t block = 0;  // ranks, with x running fastest
  uint32_t thread = 0;
  SiteId site = 0;

  uint32_t warp() const { return thread / isa::warp_size; }
  unsigned lane() const { return thread % isa::warp_size; }
};

struct Knowledge {
  Clock clock;
  Record watermark = record::from(1);  // it includes every lower record

  void join(const Knowledge& other) {
    clock.join(other.clock);
    watermark = std::max(watermark, other.watermark);
  }
};

// A warp's operations in flight that are seen to complete in the order of their issue.
enum class Queue : uint8_t { copies, bulk_reads, bulk_writes, products, pipeline };
inline constexpr unsigned queue_count = 5;

// None for an operation that signals an mbarrier by itself.
inline std::optional<Queue> queue_of(isa::Completion completion, bool writes) {
  switch (completion) {
    case isa::Completion::group: return Queue::copies;
    case isa::Completion::bulk_group: return writes ? Queue::bulk_writes : Queue::bulk_reads;
    case isa::Completion::warpgroup: return Queue::products;
    case isa::Completion::pipeline: return Queue::pipeline;
    default: return std::nullopt;
  }
}

struct Party;

struct Activity {
  enum class Type : uint8_t { kernel, copy, fill, release, library };

  // A warp is an agent, and so is each of its queues. Its other operations each begin an epoch, and take so many agents
  // in turn.
  static constexpr unsigned operation_agents = 256;
  static constexpr unsigned agents_per_warp = 1 + queue_count + operation_agents;
  static constexpr unsigned agents_per_block = std::bit_ceil(1 + 32 * agents_per_warp);

  Type type = Type::kernel;
  unsigned device = 0;
  HostTrace issued_at;
  std::string_view function;  // of a library
  bool lands_late = false;    // see runtime::lands_late
  bool is_checked = true;

  // Set by the timeline.
  Clock before;  // what is known when it starts
  Agent chain = 0;
  uint64_t tick = 0;                         // a clock that has reached this on `chain` knows of the whole activity
  Record watermark = 0;                      // every lower record is of an activity that came before
  std::optional<Knowledge> after_grid_wait;  // of a dependent launch
  Agent first_agent = 0;
  Record first_record = 0;    // none of its own is lower
  AccessId latest_first = 0;  // its latest run of access ids
  uint64_t latest_size = 0;

  // Of a kernel.
  std::shared_ptr<const Sites> sites;
  isa::Dim3 grid, block, cluster;
  std::weak_ptr<machine::GridObserver> observer;
  unsigned site_bits = 0, thread_bits = 0, block_bits = 0;

  std::atomic<bool> is_waiting = false;    // perhaps for the host
  std::atomic<bool> signals_host = false;  // through memory, so that the host may know of it without having asked
  std::atomic<bool> triggers_after_grid_wait = false;
  std::atomic<bool> failure_is_reported = false;
  std::mutex mutex;
  std::vector<Touch> touches;

  bool is_kernel() const { return type == Type::kernel; }
  bool is_known_to(const Clock& clock) const { return clock[chain] >= tick; }
  // Or at least this access of it.
  bool is_known_to(const Clock& clock, const Accessor& who) const {
    return is_known_to(clock) || (is_kernel() && knows_thread(clock, who));
  }
  bool knows_thread(const Clock& clock, const Accessor& who) const {
    return clock[block_agent(who.block)] > who.epoch ||
           clock[warp_agent(who.block, who.thread / isa::warp_size)] > who.epoch;
  }
  // The same for any record of a kernel.
  bool knows_access(const Clock& clock, const Accessor& who, Record record) const {
    if ((record & record::asynchronous) == 0) return knows_thread(clock, who);
    const std::optional<Queue> queue = queue_of((*sites)[who.site].completion, (record & record::writes) != 0);
    return clock[queue ? queue_agent(who.block, who.warp(), *queue) : operation_agent(who)] > who.epoch;
  }
  Agent block_agent(uint64_t rank) const { return first_agent + rank * agents_per_block; }
  Agent warp_agent(uint64_t rank, uint32_t warp) const { return block_agent(rank) + 1 + warp; }
  Agent queue_agent(uint64_t rank, uint32_t warp, Queue queue) const {
    return warp_agent(rank, 32 * (1 + unsigned(queue)) + warp);
  }
  Agent operation_agent(const Accessor& issuer) const {
    return warp_agent(issuer.block, 32 * (1 + queue_count + issuer.epoch % operation_agents) + issuer.warp());
  }

  unsigned epoch_shift() const { return site_bits + thread_bits + block_bits; }
  // These two go between an accessor and the offset of its access id in a run.
  uint64_t encode(const Accessor& who) const {
    return ((who.epoch << block_bits | who.block) << thread_bits | who.thread) << site_bits | who.site;
  }
  Accessor decode(uint64_t offset) const {
    const auto field = [&](unsigned shift, unsigned bits) { return offset >> shift & ((uint64_t{1} << bits) - 1); };
    return {offset >> epoch_shift(), field(site_bits + thread_bits, block_bits),
            uint32_t(field(site_bits, thread_bits)), SiteId(field(0, site_bits))};
  }

  Party party(const Accessor& who, Record record) const;
  void add_touch(const Touch& touch);

  // "transpose<<<(64,64), (32,8)>>>", "a copy"
  std::string name() const;
  std::string kernel_name() const { return is_kernel() ? sites->kernel_name() : ""; }
  // "thread (17,0) of block (0,0)"
  std::string thread_name(const Accessor& who) const;
  // For Reporter::Key.
  uint64_t key(const Accessor& who) const { return is_kernel() ? sites->key(who.site) : issued_at.hash(); }
  // "written by thread 3 of block 0", or "read by this copy". `verb` is used where the site does not say.
  Place place(const Accessor& who, std::string_view verb, bool names_kernel = false) const;
};

// One side of a race.
struct Party {
  const Activity& activity;
  Accessor who;
  bool writes = false;
  bool is_strong = false;
  bool is_asynchronous = false;

  std::string_view verb() const { return writes ? "written" : "read"; }
  // "written by thread 3 of block 0"
  Place place(bool names_kernel = false) const;
  // Of a kernel.
  const Site& site() const { return (*activity.sites)[who.site]; }
};

// A run of access ids, which starts at a multiple of its size. A launch takes a longer one whenever its epochs outgrow
// the last.
struct Era {
  AccessId first = 0;
  uint64_t size = 0;
  std::shared_ptr<Activity> activity;

  bool holds(Record record) const { return record::access_id_of(record) - first < size; }
  Accessor accessor(Record record) const { return activity->decode(record::access_id_of(record) - first); }
  Party party(Record record) const { return activity->party(accessor(record), record); }
};

}  // namespace drywarp::check
