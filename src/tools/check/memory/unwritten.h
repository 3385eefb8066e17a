// Carries taints between registers and memory, and reports an unwritten value where it comes to matter.
#pragma once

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
  void load(const Access& access, const Group& group, std::span<Taints> taints);
  void store(const Access& access, const Group& group, std::span<const Taints> taints);
  // `operands` has the taints of all that the atomic combines with memory, in one.
  void update(const Access& access, const Group& group, const Taints& operands, std::span<Taints> results);

  // These work on one lane, with a taint for each word.
  void load_words(const Access& access, const Group& group, unsigned lane, std::vector<Taint>& taints);
  // Words beyond `taints` are written.
  void store_words(const Access& access, const Group& group, unsigned lane, std::span<const Taint> taints = {});

  void copy_local(const isa::Warp& warp, isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size);

  // For what a shuffle gets from a lane that takes no part.
  Taint from_absent_lane(SiteId site);
  Taint from_unfinished_copy(SiteId site) {
    return intern(Origin::Type::unfinished_copy, site, nullptr) & taint::origin_bits;
  }
  void report(const isa::Warp& warp, unsigned lane, SiteId site, Taint taint, Use use);

 private:
  struct Origin {
    enum class Type : uint8_t { unset_register, memory, local_memory, absent_lane, unfinished_copy };

    Type type = Type::unset_register;
    SiteId site = 0;
    std::optional<RegionInfo> region;
  };

  Planes planes_of(const Access& access, const Group& group, unsigned lane);
  // For at most 8 bytes.
  Taint read(const Access& access, const Group& group, unsigned lane, uint64_t offset, uint32_t size);
  void write(const Access& access, const Group& group, unsigned lane, uint64_t offset, uint32_t size, Taint taint);
  Taint intern(Origin::Type type, SiteId site, const Region* region);

  Context& context_;
  LocalMemory& local_;
  std::vector<Origin> origins_;
  std::map<std::tuple<Origin::Type, SiteId, uint64_t>, Taint> taints_;
};

}  // namespace drywarp::check
