// Happens-before, as the threads of one cluster see it.
//
// Each warp counts epochs: a barrier, a __syncwarp or a release starts the next. Within the cluster, one number says
// what a barrier has ordered. What fences and atomics carry is kept in clocks, for a whole warp at once.
// An operation in flight is an agent of its own, which no barrier orders until some thread has seen it complete.
#pragma once

#include "check/context.h"

namespace drywarp::check {

class Ordering {
 public:
  // Of fences, and of what they release: to the cluster, or to all.
  enum Reach : uint8_t { narrow, wide };

  // What a loop around atomicCAS has last tried to take. Whoever is first at a lock misses nothing without the fence,
  // but might have come second, so its unlocking is not trusted.
  struct Lock {
    uint64_t address = 0;
    uint32_t free_value = 0;
    // By reach: the lanes that have had no fence since, and those of them that have written.
    std::array<isa::Mask, 2> unfenced{}, careless{};
  };

  struct WarpOrder {
    uint64_t epoch = 0;
    // All lanes know the warp's earlier epochs. A shuffle or a vote is no fence, but its operands have been read.
    uint64_t floor = 0;
    uint64_t read_floor = 0;
    std::vector<isa::Lanes<uint64_t>> met;  // [lane][other lane], once only some lanes have met

    Record watermark = 0;  // the launch's, until the warp has waited for its grid dependency
    Clock known;
    std::array<Clock, 2> pending;  // read by a strong access, and known after the next fence of that reach
    std::array<Clock, 2> flushed;  // known at the latest such fence, and released by any strong write
    // Of this launch's reads. A flag passes those on without any fence, since a thread has their values by then:
    // Thrust's selections in place rely on it.
    Clock finished_reads;
    Lock lock;
    enum class InCluster : uint8_t {
      apart,
      arrived,
      waits,
      waits_after_work,
      has_passed
    } in_cluster = InCluster::apart;
  };

  // Operations of lower epochs than these have been issued, have been waited for, and are in the warp's clock.
  struct QueueOrder {
    uint64_t issued = 0;
    isa::Lanes<uint64_t> waited{};
    uint64_t waited_by_any = 0, shared = 0;
  };
  // The last is for the operations that are in no queue.
  using Queues = std::array<QueueOrder, queue_count + 1>;

  // One warp's view for one instruction, small enough to stay in registers.
  class View {
   public:
    View(Ordering& ordering, const Access& access);

    Record watermark() const { return watermark_; }
    // Without flags.
    Record record_of(unsigned lane) const { return record_ + (Record{lane} << (site_bits_ + record::flag_bits)); }
    bool is_of_same_warp(Record a, Record b) const {
      return is_of_this_era(a) && is_of_this_era(b) &&
             (thread_of(record::access_id_of(a) - first_) ^ thread_of(record::access_id_of(b) - first_)) <
                 isa::warp_size;
    }
    bool is_of_this_era(Record record) const { return record::access_id_of(record) - first_ < size_; }
    // Or of an earlier run of it by this warp, in the same epoch.
    bool is_of_this_instruction(Record record) const {
      return ((record ^ record_) & ~(Record{isa::warp_size - 1} << (site_bits_ + record::flag_bits))) >>
                 record::flag_bits ==
             0;
    }
    // For a record of this era.
    bool is_of_this_block(Record record) const {
      return thread_of(record::access_id_of(record) - first_) >> thread_bits_ == block_;
    }

    // Whether the access behind a record happens before this lane's.
    [[gnu::always_inline]] bool follows(Record record, unsigned lane) const {
      if (record < watermark_) return true;
      const uint64_t offset = record::access_id_of(record) - first_;
      return offset < size_ ? follows_in_launch(offset, record, lane) : follows_in_other_era(record, lane);
    }

   private:
    uint64_t thread_of(uint64_t offset) const { return offset >> site_bits_ & thread_mask_; }

    [[gnu::always_inline]] bool follows_in_launch(uint64_t offset, Record record, unsigned lane) const {
      const uint64_t thread = thread_of(offset), epoch = offset >> epoch_shift_;
      if ((record & record::asynchronous) != 0) {
        if (thread == first_thread_ + lane && has_waited_for(offset, record, lane)) return true;
      } else if (thread >> thread_bits_ == block_) {
        if (epoch < block_floor_ || thread == first_thread_ + lane) return true;
        if (const uint64_t other = thread - first_thread_; other < isa::warp_size) {
          if (epoch < ((record & record::writes) != 0 ? warp_.floor : warp_.read_floor)) return true;
          if (!warp_.met.empty() && epoch < warp_.met[lane][other]) return true;
        }
      }
      if (!warp_.finished_reads.empty() && (record & (record::writes | record::asynchronous)) == 0 &&
          is_finished_read(offset))
        return true;
      return ordering_.has_clocks_ && is_in_clocks(*ordering_.context_.activity, offset, record);
    }
    bool has_waited_for(uint64_t offset, Record record, unsigned lane) const;
    bool follows_in_other_era(Record record, unsigned lane) const;
    bool is_finished_read(uint64_t offset) const;
    // The words of a tile mostly have the same records.
    [[gnu::always_inline]] bool is_in_clocks(const Activity& activity, uint64_t offset, Record record) const {
      auto& [latest, answer] = answers_[(record & record::writes) != 0 ? 1 : 0];
      if (std::exchange(latest, record) != record) answer = search_clocks(activity, offset, record);
      return answer;
    }
    bool search_clocks(const Activity& activity, uint64_t offset, Record record) const;

    Ordering& ordering_;
    const WarpOrder& warp_;
    Record watermark_;
    AccessId first_;
    uint64_t size_;
    unsigned site_bits_, thread_bits_, epoch_shift_;
    uint64_t thread_mask_;
    uint64_t block_, first_thread_, block_floor_;
    Record record_;
    bool needs_no_fence_;
    mutable std::array<std::pair<Record, bool>, 2> answers_{};
  };

  // The part of a View that takes only a few instructions. Where it says no, a View may still say yes.
  struct Shortcuts {
    Record watermark = 0;      // in shared memory, the block's latest barrier
    Record kept_crowding = 0;  // record::crowded, unless a second reader is below the watermark whenever the first is
    Record first_lane = 0;
    unsigned lane_shift = 0;
    uint64_t lane_mask = 0;
    // The bits in which two records agree if they are of the same era, and also of the same block, warp or thread.
    // The last three include record::asynchronous.
    Record era_bits = 0, block_bits = 0, warp_bits = 0, thread_bits = 0;
    Record block_floor = 0, warp_floor = 0;
    bool leaves_readers = false;  // those that it cannot order are the View's business

    Record record_of(uint64_t lane) const { return first_lane + ((lane & lane_mask) << lane_shift); }
    bool follows(Record record, Record mine) const {
      if (record < watermark) return true;
      const Record differences = record ^ (mine & ~record::asynchronous);
      return (differences & block_bits) == 0 && (record < block_floor || (differences & thread_bits) == 0 ||
                                                 (record < warp_floor && (differences & warp_bits) == 0));
    }
  };

  explicit Ordering(Context& context);

  Shortcuts shortcuts(const Access& access, bool is_shared) const;

  // False once access ids have run out, which has been reported. Nothing may then make a View.
  bool has_access_ids() const { return era_.size != 0; }
  // Null for a record that is known to all. Valid until the next call.
  const Era* era_of(Record record);

  // Without flags.
  Record record_of(const Accessor& who) const { return record::from(era_.first + context_.activity->encode(who)); }
  uint64_t epoch_of(const isa::Warp& warp) const { return warps_[context_.index_of(warp)].epoch; }

  const Clock& clock_of(size_t warp) const { return warps_[warp].known; }
  // The epoch that the latest barrier of a warp's whole block began.
  uint64_t floor_of(size_t warp) const { return blocks_[warp / context_.warps_per_block].floor; }

  void start_cluster();
  void barrier_passed(const isa::Block& block, uint32_t barrier, uint32_t waiters, bool is_whole);
  void arrives_without_waiting(const isa::Warp& warp, uint32_t barrier);
  // With `waits`, the warp does nothing between its arrival and its wait.
  void arrives_in_cluster(const isa::Warp& warp, bool waits);
  void waits_in_cluster(const isa::Warp& warp);
  void cluster_barrier_passed();
  void grid_wait(const isa::Warp& warp);
  void trigger_dependents(const isa::Warp& warp);
  void lanes_meet(const isa::Warp& warp, isa::Mask lanes);
  void lanes_exchange(const isa::Warp& warp);
  void fence(const isa::Warp& warp, Scope scope);

  // For a strong access, before and after it is checked.
  void acquire(const Access& access, const Group& group);
  void release(const Access& access, const Group& group);
  // For a write that is not strong.
  void note_guarded_write(const Access& access, const Group& group);
  // The access has read what another activity wrote, and whoever reads that word learns `clock`.
  void learn(const isa::Warp& warp, Region& region, uint64_t offset, const Clock& clock);
  void learn(const isa::Warp& warp, const Clock& clock);

  // Begins the warp's next epoch, and returns it.
  uint64_t next_epoch(const isa::Warp& warp) { return next_epoch(warps_[context_.index_of(warp)]); }
  void operation_issued(const isa::Warp& warp, std::optional<Queue> queue);
  // The lanes have waited for their operations of lower epochs.
  void operations_awaited(const isa::Warp& warp, isa::Mask lanes, Queue queue, uint64_t epoch);

  // Whether the warp has synchronized with another block at all.
  bool knows_other_blocks(const isa::Warp& warp) const;
  // Whether any warp of a block has learned of an access by another block.
  bool is_known_in(uint32_t rank, const Accessor& who, Record record) const;

  // All that the warp has done and knows so far. Its next epoch begins.
  Clock snapshot(const isa::Warp& warp) { return snapshot(warp.block->cluster_rank, warp.index); }

 private:
  struct BlockOrder {
    uint64_t floor = 0;
    Record floor_record = 0;                         // only records that all of the block's threads follow are lower
    uint64_t grid_barriers = 0;                      // at which it has arrived
    std::array<Clock, isa::barrier_count> arrivals;  // at each barrier, by warps that did not wait
  };
  struct KnownEra {
    Era era;
    bool came_before = false;
  };

  static bool is_grid_barrier(const Access& access, const Group& group) {
    return !group.region->is_shared() && group.region->start == access.warp->grid().cooperative_workspace;
  }
  template <class Visit>
  void for_each_address(const Access& access, const Group& group, Visit visit) const;
  Clock snapshot(uint32_t block, uint32_t warp);
  // From the lanes that have waited to the whole warp.
  void share_waits(size_t warp, std::optional<Queue> only = std::nullopt);
  void raise_floor(uint32_t rank, uint64_t epoch);
  void add_own_past(uint32_t block, uint32_t warp, Clock& clock);
  void pass_on_reads(const Access& access, const Group& group);
  Record first_record_of(uint64_t epoch) const {
    return record::from(era_.first + (epoch << context_.activity->epoch_shift()));
  }
  uint64_t next_epoch(WarpOrder& warp);
  // Lets each of the warps know what any does, and returns the epoch that they all begin.
  uint64_t pool(std::span<WarpOrder> warps);
  void make_room_for(uint64_t epoch);
  void prepare_shortcuts();
  const KnownEra* look_up(Record record);

  Context& context_;
  Era era_;
  Shortcuts era_shortcuts_;  // with the members that depend on nothing else
  uint64_t epoch_limit_ = 0;
  uint64_t epochs_of_older_eras_ = 0;  // are lower, in this cluster
  std::vector<WarpOrder> warps_;
  std::vector<Queues> queues_;  // by warp, if the kernel has operations in flight
  std::vector<BlockOrder> blocks_;
  Clock cluster_arrivals_, cluster_past_;  // at the barrier under way, and at the one before
  uint64_t cluster_floor_ = 0;
  bool has_finished_reads_ = false;
  bool has_clocks_ = false;  // or a cluster floor
  bool knows_other_clusters_ = false;
  Releases releases_;
  std::array<KnownEra, 8> known_eras_;
  size_t oldest_known_era_ = 0;
};

}  // namespace drywarp::check
