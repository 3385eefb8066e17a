#include "check/host/host_accesses.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ranges>
#include <set>

#include "check/host/system_calls.h"
#include "machine/memory/signals.h"
#include "ptx/ir/module.h"
#include "support/host/single_step.h"

namespace drywarp::check {
namespace {

constexpr size_t most_watches = 1024;
// A harmless access to a protected page takes two signals. After so many, such a page is left open.
constexpr int64_t first_steps = 20'000;
constexpr int64_t steps_per_watch = 16;

HostAccesses* host_accesses = nullptr;
// One instruction may use several pages.
[[gnu::tls_model("initial-exec")]] thread_local uint64_t first_stepped = UINT64_MAX, last_stepped = 0;

Place host_place(const void* instruction, std::string role) {
  return (instruction != nullptr ? HostTrace::capture_from(instruction) : HostTrace::capture()).place(std::move(role));
}

}  // namespace

HostAccesses::Pages HostAccesses::Pages::around(uint64_t address, uint64_t size) {
  const auto page = uint64_t(getpagesize());
  return {address - address % page, ptx::align_up(address + size, page)};
}

HostAccesses::Pages HostAccesses::Pages::of(const RegionInfo& region) {
  if (region.type != RegionInfo::Type::registered) return around(region.start, region.size);
  return {around(region.start, 0).end, around(region.start + region.size, 0).begin};
}

void HostAccesses::Pages::protect(int protection) const {
  if (!empty()) mprotect(reinterpret_cast<void*>(begin), end - begin, protection);
}

HostAccesses::HostAccesses(Process& process) : process_(process), steps_left_(first_steps) {
  host_accesses = this;
  machine::MemoryFaultHandler::set_host_filter(on_fault);
  if (auto* listener = static_cast<SystemCallListener*>(dlsym(RTLD_DEFAULT, system_call_listener_name)))
    *listener = on_system_call;
}

void HostAccesses::protect(Pages pages) const {
  pages.protect(PROT_READ | PROT_WRITE);
  for (const bool writes : {false, true}) {
    Pages latest;
    for (const Watch& watch : watches_) {
      const Pages common = watch.pages.within(pages);
      if (!common.empty() && watch.touch.writes == writes && !(is_busy_ && watch.is_of_registered()) &&
          common != std::exchange(latest, common))
        common.protect(writes ? PROT_NONE : PROT_READ);
    }
  }
  for (const Pages& lent : lent_) lent.within(pages).protect(PROT_READ | PROT_WRITE);
}

template <class Test>
void HostAccesses::lift(const Test& should_lift) {
  const auto lifted = std::ranges::stable_partition(watches_, std::not_fn(should_lift));
  std::set<Pages> gone;
  for (const Watch& watch : lifted) gone.insert(watch.pages);
  watches_.erase(lifted.begin(), lifted.end());
  for (const Pages& pages : gone) protect(pages);
  is_watching_ = !watches_.empty();
}

void HostAccesses::watch(const std::shared_ptr<Activity>& activity) {
  const std::vector<Touch> touches = std::exchange(activity->touches, {});
  if (touches.empty() || activity->signals_host || !process_.options.wants(Kind::race)) return;
  const std::scoped_lock lock(mutex_);
  machine::MemoryFaultHandler::reinstall();
  for (const Touch& touch : touches) {
    if (!touch.region->is_live) continue;
    // Of many with the same bytes, such as a kernel's children, the latest few will do.
    constexpr int64_t most_alike = 8;
    const auto is_alike = [&](const Watch& older) {
      const Touch& old = older.touch;
      return old.region == touch.region && old.begin == touch.begin && old.end == touch.end &&
             old.writes == touch.writes;
    };
    const Pages pages =
        Pages::around(touch.region->start + touch.begin, touch.end - touch.begin).within(Pages::of(*touch.region));
    const bool is_protected = std::ranges::any_of(std::views::reverse(watches_), [&](const Watch& older) {
      return !older.is_open && older.touch.writes >= touch.writes && pages.within(older.pages) == pages;
    });
    const int64_t alike = std::ranges::count_if(watches_, is_alike);
    if (alike == most_alike) watches_.erase(std::ranges::find_if(watches_, is_alike));
    if (alike != 0) {
      std::erase_if(watches_, [&](const Watch& older) {
        return is_alike(older) && older.activity->is_known_to(activity->before);
      });
    }
    watches_.push_back({touch, activity, pages});
    steps_left_ += steps_per_watch;
    if (!is_protected && !(is_busy_ && watches_.back().is_of_registered())) protect(pages);
  }
  is_watching_ = true;
  if (watches_.size() <= most_watches) return;
  const Record recent = watches_[most_watches / 4].activity->first_record;
  lift([&](const Watch& watch) { return watch.activity->first_record <= recent; });
}

void HostAccesses::lift_known() {
  if (!is_watching_) return;
  const std::scoped_lock lock(mutex_);
  lift([host = process_.timeline.host().clock](const Watch& watch) { return watch.activity->is_known_to(host); });
}

void HostAccesses::set_busy(bool is_busy) {
  if (std::exchange(is_busy_, is_busy) == is_busy) return;
  for (const Watch& watch : watches_) {
    if (!watch.is_of_registered()) continue;
    is_busy ? watch.pages.protect(PROT_READ | PROT_WRITE) : protect(watch.pages);
  }
}

void HostAccesses::work_begins() {
  const std::scoped_lock lock(mutex_);
  set_busy(true);
}

void HostAccesses::work_may_have_ended() {
  const std::scoped_lock lock(mutex_);
  if (process_.timeline.is_idle()) set_busy(false);
}

void HostAccesses::allocated(const runtime::Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  Pages::around(allocation.address, allocation.size).protect(PROT_READ | PROT_WRITE);
}

void HostAccesses::released(const RegionMap::Pointer& region) {
  const std::scoped_lock lock(mutex_);
  lift([&](const Watch& watch) { return watch.touch.region == region; });
  if (region->owner == runtime::Owner::program && region->type != RegionInfo::Type::registered)
    Pages::of(*region).protect(PROT_NONE);
}

bool HostAccesses::check(uint64_t address, uint64_t size, bool writes, const void* instruction) {
  const RegionMap::Pointer region = process_.regions.find(address);
  if (!region || !region->is_live || !region->is_host_visible()) return false;
  const Knowledge host = process_.timeline.host();
  const uint64_t begin = address - region->start, end = std::min(begin + size, region->size);
  Era era;
  for (uint64_t word = begin / 4; word * 4 < end; ++word) {
    const Record mine = record::bytes_within(word, begin, end) | (writes ? record::writes : 0);
    const Record first = peek(region->reads[word]);
    const bool is_crowded = (first & record::crowded) != 0;
    std::vector<Record> records = is_crowded ? region->more_readers.of(word, false) : std::vector<Record>();
    records.insert(records.end(),
                   {peek(region->writes[word]), first, is_crowded ? peek(region->second_reads[word]) : 0});
    for (const Record record : records) {
      if (record < host.watermark || !record::clash(record, mine)) continue;
      if (!era.holds(record)) era = process_.timeline.find(record).value_or(Era{});
      if (!era.activity || era.activity->is_known_to(host.clock)) continue;

      const Party device = era.party(record);
      // A strong read may be of a flag that the host is meant to set.
      if (!device.writes && device.activity.is_kernel() && device.site().strength != Strength::plain) continue;
      process_.reporter.report(
          {Kind::race, reinterpret_cast<uintptr_t>(instruction), device.activity.key(device.who), 2}, [&] {
            Finding finding{
                .message = fmt::format("race on {} between {} and the host", region->name(), device.activity.name()),
                .kernel = device.activity.kernel_name(),
                .help =
                    "launches and asynchronous copies return before they are done: call cudaStreamSynchronize or "
                    "cudaDeviceSynchronize first",
                .places = {device.activity.place(device.who, device.verb()),
                           host_place(instruction, fmt::format("{} by the host, which has not waited for that",
                                                               writes ? "written" : "read"))}};
            region->add_places(finding, std::max(begin, 4 * word));
            return finding;
          });
      lift([&](const Watch& watch) { return watch.activity == era.activity && watch.touch.region == region; });
      return true;
    }
  }
  return false;
}

// All pages of the host-visible range are open unless this class has closed them.
bool HostAccesses::check_freed(uint64_t address, bool writes, const void* instruction) {
  const RegionMap::Pointer freed = process_.regions.find(Pages::around(address, 1).begin);
  if (!freed || freed->is_live || !freed->is_host_visible() || freed->has_been_opened.exchange(true)) return false;
  process_.reporter.report({Kind::use_after_free, reinterpret_cast<uintptr_t>(instruction)}, [&] {
    Finding finding{.message = fmt::format("the host {} freed {}", writes ? "writes" : "reads", freed->name()),
                    .help = "free the memory only after its last use",
                    .places = {host_place(instruction, writes ? "written here" : "read here")}};
    freed->add_places(finding);
    return finding;
  });
  Pages::around(freed->start, freed->size).protect(PROT_READ | PROT_WRITE);
  return true;
}

// The fault then ends the process, as with a card.
void HostAccesses::report_device_pointer(const Region& region, bool writes, const void* instruction) {
  process_.reporter.report({Kind::out_of_bounds, reinterpret_cast<uintptr_t>(instruction)}, [&] {
    Finding finding{.message = fmt::format("the host {} the device's {}", writes ? "writes" : "reads", region.name()),
                    .help = "copy the data with cudaMemcpy, or allocate it with cudaMallocManaged",
                    .places = {host_place(instruction, writes ? "written here" : "read here")}};
    region.add_places(finding);
    return finding;
  });
}

bool HostAccesses::on_fault(const siginfo_t& info, ucontext_t& context) {
  if (info.si_code != SEGV_ACCERR) return false;
  HostAccesses& self = *host_accesses;
  const auto address = reinterpret_cast<uint64_t>(info.si_addr);
  const Pages page = Pages::around(address, 1);
  const host::FaultingAccess access = host::faulting_access(context);
  const std::scoped_lock lock(self.mutex_);
  if (self.check_freed(address, access.writes, access.instruction)) return true;
  // Another thread may have lifted the watch since.
  RegionMap::Pointer nearest = self.process_.regions.find(address);
  if (!nearest) nearest = self.process_.regions.find_nearest(address);
  if (nearest && Pages::of(*nearest).within(page).empty()) return false;
  if (nearest && nearest->type < RegionInfo::Type::managed)
    self.report_device_pointer(*nearest, access.writes, access.instruction);
  if (!nearest || !nearest->is_live || !nearest->is_host_visible()) return false;

  self.lift_known();
  self.check(address, 1, access.writes, access.instruction);
  page.protect(PROT_READ | PROT_WRITE);
  const auto covers = [&](const Watch& watch) { return !watch.pages.within(page).empty(); };
  if (self.steps_left_ > 0 && std::ranges::any_of(self.watches_, covers)) {
    --self.steps_left_;
    first_stepped = std::min(first_stepped, page.begin);
    last_stepped = std::max(last_stepped, page.begin);
    host::step_once(context, after_step);
  } else {
    for (Watch& watch : self.watches_) watch.is_open = watch.is_open || covers(watch);
  }
  return true;
}

void HostAccesses::after_step() {
  const std::scoped_lock lock(host_accesses->mutex_);
  host_accesses->protect(Pages::around(first_stepped, 1));
  if (last_stepped != first_stepped) host_accesses->protect(Pages::around(last_stepped, 1));
  first_stepped = UINT64_MAX;
  last_stepped = 0;
}

// The system would fail a call on a protected page, and raise no signal.
void HostAccesses::on_system_call(const void* buffer, size_t size, bool writes, bool begins) {
  HostAccesses& self = *host_accesses;
  const auto address = reinterpret_cast<uint64_t>(buffer);
  if (!self.process_.regions.has_host_visible()) return;
  const RegionMap::Pointer region = self.process_.regions.find(address);
  if (!region || !region->is_live || !region->is_host_visible()) return;
  const Pages pages =
      Pages::around(address, std::min(size, region->start + region->size - address)).within(Pages::of(*region));
  const std::scoped_lock lock(self.mutex_);
  if (begins) {
    if (self.is_watching_) self.check(address, size, writes, nullptr);
    self.lent_.push_back(pages);
  } else if (const auto lent = std::ranges::find(self.lent_, pages); lent != self.lent_.end()) {
    self.lent_.erase(lent);
  }
  if (self.is_watching_) self.protect(pages);
}

}  // namespace drywarp::check
