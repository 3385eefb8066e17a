// Carries taints between registers and memory, and reports an unwritten value where it comes to matter.
#pragma once

#include <set>

#include "check/memory/local_memory.h"
#include "check/memory/taint.h"

namespace drywarp::check {

enum class Use : uint8_t { branch, address, store, atomic, argument };

inline isa::Mask tainted_lanes(const Taints& taints) {
  return vectorized([&] { return lanes_where([&](unsigned lane) { return taints[lane] != 0; }); });
}

class Unwritten {
 public:
  Unwritten(Context& context, LocalMemory& local) : context_(context), local_(local) {}

  // There is a row of taints for each element of the access. A load sets only those of unwritten values.
  // A store of whole words needs no rows if they have no taints.
  void load(const Access& access, const Group& group, std::span<Taints> taints);
  void store(const Access& access, const Group& group, std::span<const Taints> taints);
  // `operands` has the taints of all that the atomic combines with memory, in one.
  void update(const Access& access, const Group& group, const Taints& operands, std::span<Taints> results);

  // For an access of any size in a region. The first may say no where only other bytes of a word are unwritten.
  bool is_written(const Access& access, const Group& group);
  void mark_written(const Access& access, const Group& group);
  // For at most 8 bytes, at an offset in the group's memory.
  Taint read(const Access& access, const Group& group, unsigned lane, uint64_t offset, uint32_t size);
  [[gnu::noinline]] void write(const Access& access, const Group& group, unsigned lane, uint64_t offset, uint32_t size,
                               Taint taint);

  // For all of one lane's bytes.
  void store_words(const Access& access, const Group& group, unsigned lane);

  void copy_local(const isa::Warp& warp, isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size);

  // For what a shuffle gets from a lane that takes no part.
  Taint from_absent_lane(SiteId site);
  // For the results of a load from global memory: those that point into another launch's shared or local memory.
  static bool may_load_foreign_pointer(const Access& access, const Group& group);
  void find_foreign_pointers(const Access& access, const Group& group, std::span<Taints> taints);
  // For a NaN or an infinity that is made from finite operands. `describe` runs only for a site's first.
  Taint from_overflow(SiteId site, bool is_half, const std::function<std::string()>& describe);
  void report(const isa::Warp& warp, unsigned lane, SiteId site, Taint taint, Use use);

 private:
  struct Origin {
    enum class Type : uint8_t { unset_register, memory, local_memory, absent_lane, foreign_pointer, overflow };

    Type type = Type::unset_register;
    SiteId site = 0;
    std::optional<RegionInfo> region;
    std::string computation;  // of an overflow
    bool is_half = false;     // its result, which may be stored in a pair
  };

  // Null for a register that has no value.
  const Origin* origin_of(Taint taint) const;
  bool is_written_by_host(const Access& access, const Group& group, uint64_t offset, uint32_t size);
  // Returns what remains of the taint for the checker of unwritten values.
  [[gnu::noinline]] Taint check_stored_number(const Access& access, unsigned lane, size_t element, Taint taint);
  void report_foreign_pointer(const isa::Warp& warp, unsigned lane, SiteId site, const Origin& origin);
  Planes planes_of(const Access& access, const Group& group, unsigned lane);
  Taint intern(Origin::Type type, SiteId site, const Region* region);

  Context& context_;
  LocalMemory& local_;
  std::vector<Origin> origins_;
  std::map<std::tuple<Origin::Type, SiteId, uint64_t>, Taint> taints_;
  std::set<uint64_t> untouched_pages_;  // by the host
};

}  // namespace drywarp::check
