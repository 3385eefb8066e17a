// Carries taints through an instruction with a layout of its own, such as a matrix product, a texture fetch or a copy.
//
// None needs a rule. It is run aside twice, with its unwritten bytes all zeros and then all ones, which as a float are
// a NaN. A byte of its results that differs between the two is unwritten.
#pragma once

#include "check/memory/bounds.h"
#include "check/memory/unwritten.h"
#include "isa/async/in_flight.h"

namespace drywarp::check {

// The operands of a subject that have taints. Those follow the subject's own operands in its probe, in this order.
struct TaintLayout {
  std::vector<uint16_t> sources, results;

  const Taints& of_source(const isa::Operation& subject, const isa::Warp& warp, size_t nth) const {
    return subject.source<Taint>(warp, subject.definition->sources.size() + nth);
  }
  bool has_tainted_source(const isa::Operation& subject, const isa::Warp& warp, isa::Mask active) const;
  // With no `taints`, all are written.
  void set_results(const isa::Operation& subject, isa::Warp& warp, isa::Mask active,
                   std::span<const Taints> taints) const;
};

class TaintTrial final : isa::GridServices {
 public:
  TaintTrial(Bounds& bounds, Unwritten& unwritten) : bounds_(bounds), unwritten_(unwritten) {}

  // Before the subject runs, whose accesses must be valid. Sets the states of the memory that it writes.
  void run(const isa::Operation& subject, const isa::Warp& warp, isa::Mask active, SiteId site,
           const TaintLayout& layout);
  std::span<const Taints> results() const { return taints_; }

 private:
  struct Piece {
    Group group;
    isa::Stretch stretch;
    std::byte* copy = nullptr;
    bool is_read = false, is_written = false;
  };
  struct alignas(64) Register {
    std::array<std::byte, isa::size_of(ptx::Storage::double_word)> bytes;
  };

  void list_pieces(const isa::Operation& subject, isa::Mask active);
  std::byte* copy_of(const Group& group);
  void note(Taint taint);
  void prepare(const isa::Operation& subject, isa::Mask active, const TaintLayout& layout, std::byte filler);
  // Of up to 8 bytes.
  Taint compare(const std::byte* one, const std::byte* other, size_t size) const;

  std::byte* find(uint64_t address, size_t size, bool writes) const override;
  std::optional<uint64_t> virtual_time() const override { return std::nullopt; }
  void count_trigger() const override {}
  bool has_primary_ended() const override { return true; }
  std::optional<isa::Dim3> cancel_cluster() const override { return std::nullopt; }

  Bounds& bounds_;
  Unwritten& unwritten_;
  // These stand in for the regions of global memory, by start and size, and for each block's shared memory.
  std::map<std::pair<uint64_t, uint64_t>, ZeroedMemory> global_;
  std::array<ZeroedMemory, 32> shared_;
  std::array<std::byte*, 32> shared_starts_{};
  isa::InFlight in_flight_;

  Access access_;  // only its warp and site
  Taint origin_ = 0;
  bool only_moves_ = false;
  std::vector<Piece> pieces_;
  std::vector<Register> sources_, results_;
  std::vector<isa::Slot> source_slots_, result_slots_;
  std::vector<std::byte> first_stores_;
  std::vector<Taints> taints_;
};

}  // namespace drywarp::check
