#include "check/races/advice.h"

#include <fmt/core.h>

namespace drywarp::check {
namespace {

Advice advise_between_blocks(const Party& earlier, const Party& later, bool is_shared) {
  const Language language = later.activity.sites->language();
  Advice advice{"with nothing to order the two blocks"};
  if (language == Language::triton) {
    advice.help =
        "programs run in any order: give each its own elements by tl.program_id and a mask, combine their values with "
        "an atomic such as tl.atomic_add, or use two launches";
  } else if (is_shared) {
    advice.help = "a barrier of one block does not order its cluster: put cluster.sync() between the two accesses";
  } else if (earlier.site().lines == later.site().lines && !later.activity.sites->has().releases) {
    advice.help = fmt::format("update a shared total with an atomic such as {}, or write to a second array",
                              language == Language::numba ? "cuda.atomic.add" : "atomicAdd");
  } else {
    advice.help = fmt::format(
        "blocks run in any order: use two launches, grid.sync() in a cooperative launch, or atomics. Data that a flag "
        "or a lock guards needs {} before the flag is set, and again after it is seen, or a release and an acquire",
        language == Language::numba ? "cuda.threadfence()" : "__threadfence()");
    if (later.activity.sites->has().releases && later.activity.block.volume() > 1)
      advice.help += "; a thread that sets the flag for its whole block must first wait for it at a barrier";
  }
  return advice;
}

}  // namespace

Distance distance_between(const Party& a, const Party& b) {
  if (&a.activity != &b.activity) return Distance::launches;
  if (a.who.block != b.who.block) return Distance::blocks;
  return a.who.warp() != b.who.warp() ? Distance::warps : Distance::lanes;
}

bool is_primary_of(const Party& earlier, const Party& later) {
  return later.activity.after_grid_wait && earlier.activity.is_known_to(later.activity.after_grid_wait->clock);
}

Scope scope_between(const Party& a, const Party& b) {
  if (a.activity.device != b.activity.device) return Scope::system;
  if (&a.activity != &b.activity) return Scope::device;
  if (a.who.block == b.who.block) return Scope::block;
  const isa::Dim3 one = a.activity.grid.point(a.who.block), other = a.activity.grid.point(b.who.block);
  const auto agree = [&](unsigned axis) {
    return one[axis] / a.activity.cluster[axis] == other[axis] / a.activity.cluster[axis];
  };
  return agree(0) && agree(1) && agree(2) ? Scope::cluster : Scope::device;
}

Advice advise(const Party& earlier, const Party& later, bool is_shared) {
  const Distance distance = distance_between(earlier, later);
  if (distance == Distance::blocks) return advise_between_blocks(earlier, later, is_shared);
  const Language language = later.activity.sites->language();
  if (earlier.writes && later.writes && earlier.who.site == later.who.site && earlier.who.epoch == later.who.epoch) {
    return {"with another value",
            language == Language::triton
                ? "two elements of the tile have the same address: mask one, or combine them with tl.atomic_add"
                : "let one thread write it, or combine the values with an atomic"};
  }
  Advice advice{"with no barrier in between"};
  const char* prefix = language == Language::numba ? "cuda." : "__";
  if (language == Language::triton && !is_shared) {
    advice.help =
        "a program's threads share out each tile, and all of them load a scalar; Triton orders none of their loads and "
        "stores in global memory: put tl.debug_barrier() between the two accesses";
  } else if (language == Language::triton) {
    advice.help = "put a barrier, such as tl.debug_barrier(), between the two accesses";
  } else if (distance == Distance::lanes) {
    advice.help =
        fmt::format("the lanes of a warp need not run in step: put {}syncwarp() between the two accesses", prefix);
  } else {
    advice.help = fmt::format("put {}syncthreads() between the two accesses", prefix);
  }
  if (language == Language::cuda && later.activity.sites->has().releases &&
      later.activity.sites->has().waits_for_memory)
    advice.help +=
        "; data that a flag or a lock guards needs a fence before the flag is set, and again after it is seen";
  return advice;
}

Advice advise_on_scope() {
  return {"outside the scope of one of the two",
          "an atomic such as atomicAdd_block is atomic only within its block: use atomicAdd, or across devices "
          "atomicAdd_system"};
}

Finding describe_race(const Party& earlier, const Party& later, const RegionInfo& region, uint64_t offset,
                      uint32_t element_size, const Advice& advice) {
  const Distance distance = distance_between(earlier, later);
  Finding finding{.message = fmt::format("race on {} in {}", region.name(offset, std::max(element_size, 1U)),
                                         later.activity.name()),
                  .kernel = later.activity.kernel_name(),
                  .help = advice.help,
                  .places = {earlier.place(distance == Distance::launches), later.place()},
                  .breadth = uint8_t(distance)};
  finding.places[1].role.append(", ").append(advice.missing);
  if (advice.cause) finding.places.push_back(*advice.cause);
  region.add_places(finding, offset);
  return finding;
}

Finding describe_race_of_activities(const Party& earlier, const Party& later, const RegionInfo& region,
                                    uint64_t offset) {
  const bool is_free = later.activity.type == Activity::Type::release;
  Finding finding{
      .message = is_free ? fmt::format("{} is freed while {} may still use it", region.name(), earlier.activity.name())
                         : fmt::format("race on {} between {} and {}", region.name(), earlier.activity.name(),
                                       later.activity.name()),
      .kernel = (later.activity.is_kernel() ? later : earlier).activity.kernel_name(),
      .help =
          "nothing orders the two: issue them in one stream, or record an event after the first and have the "
          "second's stream wait for it with cudaStreamWaitEvent, or call cudaStreamSynchronize between them"};
  if (is_primary_of(earlier, later)) {
    finding.help = fmt::format(
        "a dependent launch may start before the kernels ahead of it have ended: call {} before it uses their memory",
        later.activity.sites->language() == Language::triton ? "tl.extra.cuda.gdc_wait()"
                                                             : "cudaGridDependencySynchronize()");
  } else if (earlier.activity.lands_late) {
    finding.help =
        "a copy from pageable memory may return before its data has landed, and only its own stream waits for that: "
        "issue it with cudaMemcpyAsync in the stream that uses the data, or call cudaStreamSynchronize after it";
  } else if (earlier.activity.issued_at.thread() != later.activity.issued_at.thread()) {
    finding.help =
        "two threads of the host issue them, and nothing orders the two: give each thread memory of its own, use one "
        "stream, or hold a mutex from the launch until cudaStreamSynchronize has returned";
  }
  if (is_free) finding.help = "free the memory only after the last work that uses it; " + finding.help;
  for (const Party* party : {&earlier, &later}) finding.places.push_back(party->place(true));
  for (const Party* party : {&earlier, &later}) {
    if (party->activity.is_kernel())
      finding.places.push_back(party->activity.issued_at.place(party == &earlier ? "the first was launched here"
                                                                                 : "the second was launched here"));
  }
  region.add_places(finding, offset);
  return finding;
}

}  // namespace drywarp::check
