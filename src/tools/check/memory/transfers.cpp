#include "check/memory/transfers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "check/host/host_writes.h"
#include "check/memory/bounds.h"
#include "check/memory/byte_states.h"
#include "check/memory/padding.h"
#include "check/messages.h"
#include "check/races/advice.h"
#include "machine/memory/address_space.h"

namespace drywarp::check {
namespace {

using runtime::Extent;
using runtime::Rows;

// Bytes of a region; of none for pageable memory.
struct Stretch {
  RegionMap::Pointer region;
  uint64_t begin = 0;
  uint64_t end = 0;
};

bool is_all_written(const Stretch& stretch) {
  if (!stretch.region || stretch.region->counts_as_written() || stretch.region->is_host_visible()) return true;
  const uint8_t* states = stretch.region->states;
  const uint64_t first = stretch.begin / 4, last = (stretch.end - 1) / 4;
  uint8_t written = byte_states::all_written;
  for (uint64_t word = first + 1; word < last; ++word) written &= states[word];
  for (const uint64_t word : {first, last})
    written &= uint8_t(states[word] | ~record::bytes_within(word, stretch.begin, stretch.end));
  return written == byte_states::all_written;
}

void mark_written(const Stretch& stretch) {
  if (!stretch.region || stretch.region->counts_as_written()) return;
  uint8_t* states = stretch.region->states;
  const uint64_t first = stretch.begin / 4, last = (stretch.end - 1) / 4;
  if (last > first) std::memset(states + first + 1, byte_states::all_written, last - first - 1);
  for (const uint64_t word : {first, last})
    byte_states::store(states[word], unsigned(record::bytes_within(word, stretch.begin, stretch.end)));
}

// An upload from pinned or managed memory that nobody has filled is no finding, but the use of its bytes is. Since each
// page takes a system call, only the first few are looked at.
void pass_on_unfilled_pages(const machine::AddressSpace& space, const Stretch& from, const Stretch& to) {
  if (!from.region || !to.region || !from.region->is_host_visible() || from.region->counts_as_written() ||
      to.region->is_host_visible() || to.region->counts_as_written() || (from.begin | to.begin) % 4 != 0)
    return;
  constexpr uint64_t page = 4096, most_pages = 16;
  const uint64_t end = std::min(from.end, from.begin + most_pages * page) / 4 * 4;
  for (uint64_t begin = from.begin, size = 0; begin < end; begin += size) {
    size = std::min(page - (from.region->start + begin) % page, end - begin);
    const std::byte* bytes = space.backing(from.region->start + begin, size);
    // A page that was swapped out looks untouched, but keeps its bytes.
    if (bytes == nullptr ||
        std::count(from.region->states + begin / 4, from.region->states + (begin + size) / 4, 0) != int64_t(size / 4) ||
        absorb_host_writes(*from.region, begin) || std::count(bytes, bytes + size, std::byte{0}) != int64_t(size))
      return;
    for (uint64_t word = 0; word < size / 4; ++word)
      byte_states::store(to.region->states[(to.begin + begin - from.begin) / 4 + word], byte_states::all_written,
                         byte_states::all_written);
  }
}

class TransferCheck {
 public:
  TransferCheck(Process& process, runtime::Task& task, Activity::Type type, bool host_waits, bool lands_late = false)
      : process_(process),
        activity_(std::make_shared<Activity>()),
        reporter_(process.reporter),
        host_waits_(host_waits) {
    activity_->type = type;
    process.timeline.begin(task, activity_);
    activity_->lands_late = lands_late;
    // What races with nothing now, and is known to all from now on, needs no records.
    is_alone_ = host_waits && process.timeline.is_alone(*activity_);
    if (!process.options.wants(Kind::race) || (is_alone_ && !lands_late)) return;
    if (const std::optional<Era> era = process.timeline.era_for(activity_, 0)) record_ = record::from(era->first);
  }

  Activity& activity() const { return *activity_; }
  LocalReporter& reporter() { return reporter_; }
  bool is_alone() const { return is_alone_; }

  // Reports a row that is not within one live region, and then gives none.
  Stretch locate(uint64_t address, uint64_t size, const Rows& rows, bool writes) {
    RegionMap::Pointer region = process_.regions.find(address);
    if (region && region->is_live && address - region->start + size <= region->size)
      return {region, address - region->start, address - region->start + size};
    if (!region && !rows.pageable()) region = process_.regions.find_nearest(address);
    if (!region) return {};
    const bool is_freed = region->freed_by && address - region->start < region->size;
    reporter_.report({is_freed ? Kind::use_after_free : Kind::out_of_bounds, activity_->key({})}, [&] {
      const char* verb = writes ? "writes" : "reads";
      Finding finding{.message = is_freed ? fmt::format("{} {} freed {}", activity_->name(), verb, region->name())
                                          : fmt::format("{} {} {} {} {}", activity_->name(), verb, bytes_text(size),
                                                        where_outside(*region, address), region->name()),
                      .help = is_freed ? "free the memory only after the last work that uses it"
                                       : "sizes count bytes, from the pointer that is given",
                      .places = {activity_->place({}, writes ? "written" : "read")}};
      region->add_places(finding);
      return finding;
    });
    return {};
  }

  void access(const Stretch& stretch, bool writes) {
    if (!stretch.region || record_ == 0) return;
    const std::scoped_lock lock(process_.recording);
    Region& region = *stretch.region;
    if (region.is_host_visible() && !host_waits_)
      activity_->add_touch({stretch.region, stretch.begin, stretch.end, writes});
    for (uint64_t word = stretch.begin / 4; word * 4 < stretch.end; ++word) {
      if (word % batch == 0 && word * 4 >= stretch.begin && (word + batch) * 4 <= stretch.end &&
          record_batch(region, word, writes)) {
        word += batch - 1;
        continue;
      }
      const Record mine =
          record_ | record::bytes_within(word, stretch.begin, stretch.end) | (writes ? record::writes : 0);
      const Record first = peek(region.reads[word]);
      test(region, word, mine, peek(region.writes[word]));
      test(region, word, mine, first);
      if ((first & record::crowded) != 0 && region.has_second_reads)
        test(region, word, mine, peek(region.second_reads[word]));
      if ((first & record::crowded) != 0 && writes) {
        for (const Record reader : region.more_readers.of(word, (mine & record::bytes) == record::bytes))
          test(region, word, mine, reader);
      }
      if (activity_->type != Activity::Type::release) remember(region, word, mine, first);
    }
  }

  void copy_states(const Stretch& from, const Stretch& to) {
    if (is_all_written(from)) return mark_written(to);
    if (to.region) to.region->widest_store = std::max(to.region->widest_store.load(), from.region->widest_store.load());
    const uint64_t least_run = process_.options.all_copies ? 1 : byte_states::least_reported_run;
    // A framework clones tensors whose values it never needs. What it does with the clone is checked.
    const bool is_clone = to.region && !to.region->is_host_visible() && activity_->issued_at.is_of_python_package();
    const unsigned as_new = is_clone ? byte_states::all_written : 0;
    std::optional<uint64_t> first_reported;
    for (uint64_t at = from.begin, run = 0; at < from.end; ++at) {
      const uint64_t target = at - from.begin + to.begin;
      // A whole word at once, unless a run is still being measured.
      if (const unsigned written = peek(from.region->states[at / 4]) & byte_states::all_written;
          (at | target) % 4 == 0 && at + 4 <= from.end &&
          (is_clone || first_reported || written == byte_states::all_written)) {
        if (to.region)
          byte_states::store(to.region->states[target / 4], byte_states::all_written,
                             ~written & byte_states::all_written, as_new);
        run = 0;
        at += 3;
        continue;
      }
      const bool is_written = byte_states::is_written(from.region->states, at);
      // Bytes that an earlier copy has left unwritten were that copy's to report.
      run = is_written || byte_states::is_copied(from.region->states, at) ? 0 : run + 1;
      if (run == least_run && !first_reported) first_reported = at + 1 - run;
      if (!to.region) continue;
      byte_states::store(to.region->states[target / 4], 1U << target % 4, is_written ? 0 : 1U << target % 4, as_new);
    }
    if (!first_reported && (!to.region || to.region->is_host_visible()))
      first_reported = find_missing_result(*from.region, from.begin, from.end);
    if (first_reported && !is_clone) report_unwritten(from, *first_reported);
  }

 private:
  static constexpr uint64_t batch = 64;  // words

  // In vector code, if all the records plainly come before.
  bool record_batch(Region& region, uint64_t first, bool writes) const {
    return vectorized([&, watermark = int64_t(activity_->watermark)] {
      const std::span last_writes(region.writes + first, batch), reads(region.reads + first, batch);
      int64_t distances = -1;  // negative while all are below the watermark
      Record any_read = 0;
      for (uint64_t word = 0; word < batch; ++word) {
        distances &= (int64_t(last_writes[word]) - watermark) & (int64_t(reads[word]) - watermark);
        any_read |= reads[word];
      }
      if (distances >= 0 || (any_read & record::writes) != 0 ||
          ((any_read & record::crowded) != 0 && region.has_second_reads))
        return false;
      if (activity_->type == Activity::Type::release) return true;
      std::ranges::fill(writes ? last_writes : reads, record_ | record::bytes | (writes ? record::writes : 0));
      if (writes && any_read != 0) std::ranges::fill(reads, 0);
      return true;
    });
  }

  void remember(Region& region, uint64_t word, Record mine, Record first) {
    if ((mine & record::writes) != 0) {
      poke(region.writes[word], mine);
      if (first != 0 && (mine & record::bytes) == record::bytes) poke(region.reads[word], 0);
    } else if (unordered_era(first) == nullptr) {
      if ((first & record::writes) != 0) poke(region.writes[word], first & ~record::crowded);
      poke(region.reads[word], mine | (first & record::crowded));
    } else {
      if (!region.has_second_reads) region.has_second_reads = true;
      const Record older = (first & record::crowded) != 0 ? peek(region.second_reads[word]) : 0;
      if (allowance_ > 0 && unordered_era(older) != nullptr) {
        --allowance_;
        region.more_readers.add(word, older, process_.timeline.known_to_all());
      }
      poke(region.second_reads[word], mine);
      poke(region.reads[word], first | record::crowded);
    }
  }

  // Null if the record's access comes before this transfer.
  const Era* unordered_era(Record record) {
    if (record < activity_->watermark || record::access_id_of(record) == record::access_id_of(record_)) return nullptr;
    if (!latest_era_.holds(record)) {
      latest_era_ = process_.timeline.find(record).value_or(Era{record::access_id_of(record), 1, nullptr});
      latest_came_before_ = !latest_era_.activity || latest_era_.activity->is_known_to(activity_->before);
    }
    if (latest_came_before_) return nullptr;
    // A kernel's thread may have issued this transfer.
    return latest_era_.activity->is_known_to(activity_->before, latest_era_.accessor(record)) ? nullptr : &latest_era_;
  }

  void test(const Region& region, uint64_t word, Record mine, Record earlier_record) {
    if (earlier_record < activity_->watermark || !record::clash(earlier_record, mine)) [[likely]]
      return;
    const Era* era = unordered_era(earlier_record);
    if (era == nullptr) return;
    const Party earlier = era->party(earlier_record);
    const Party later{*activity_, {}, (mine & record::writes) != 0};
    const bool is_free = activity_->type == Activity::Type::release;
    if (earlier.activity.is_kernel() && !is_free) {
      // The host may use copies to set a flag that a kernel polls, or to watch one that a kernel sets.
      const Site& site = (*earlier.activity.sites)[earlier.who.site];
      if (site.waits || (site.strength != Strength::plain && !site.reads && !later.writes)) return;
    }
    const Reporter::Key key{is_free ? Kind::use_after_free : Kind::race, activity_->key({}),
                            earlier.activity.key(earlier.who)};
    if (key == std::exchange(latest_race_, key)) return;  // one transfer counts once
    reporter_.report(key, [&] { return describe_race_of_activities(earlier, later, region, 4 * word); });
  }

  void report_unwritten(const Stretch& from, uint64_t first) {
    reporter_.report({Kind::uninitialized, activity_->key({})}, [&] {
      uint64_t end = first;
      while (end < from.end && !byte_states::is_written(from.region->states, end)) ++end;
      Finding finding{
          .message = fmt::format("a copy reads {} of {} that nothing has written", bytes_text(end - first),
                                 from.region->name()),
          .help = "an allocation starts with no value: does the grid cover all of it, and did the launch succeed?",
          .places = {activity_->place({}, "read")}};
      from.region->add_places(finding, first);
      return finding;
    });
  }

  Process& process_;
  std::shared_ptr<Activity> activity_;
  LocalReporter reporter_;
  bool host_waits_;
  bool is_alone_ = false;
  int64_t allowance_ = MoreReaders::allowance;
  Record record_ = 0;  // without flags; 0 where races are not looked for
  Era latest_era_;
  bool latest_came_before_ = false;
  std::optional<Reporter::Key> latest_race_;
};

class LibraryCheck final : public runtime::LibraryObserver {
 public:
  LibraryCheck(Process& process, runtime::Task& task, std::string_view function)
      : process_(process), check_(process, task, Activity::Type::library, false) {
    check_.activity().function = function;
  }

  bool uses(const runtime::Operand& operand, uint64_t begin, uint64_t end, bool is_reachable) override {
    const RegionMap::Pointer region = process_.regions.find(begin);
    const bool starts_within = region && region->is_live && begin - region->start < region->size;
    const bool fits = starts_within && end - region->start <= region->size;
    if (!fits)
      report_outside(operand, region ? region : process_.regions.find_nearest(begin), begin, end, is_reachable);
    // What does fit still counts as written, or one mistake would lead to more findings.
    if (starts_within && is_reachable) record(operand, region);
    return !fits;
  }

  bool fails(const machine::Failure& failure, bool is_reported) override {
    const Kind kind = failure.kind == isa::FaultKind::misaligned_address ? Kind::misaligned : Kind::out_of_bounds;
    if (!is_reported) report(kind, {}, [&] { return Finding{.message = failure.message}; });
    if (process_.options.wants(kind)) process_.has_faulted = true;
    return process_.has_faulted;
  }

  bool hangs(std::string_view message, std::span<const runtime::Party> parties) override {
    check_.reporter().report({Kind::sync, std::hash<std::string_view>{}(message)}, [&] {
      Finding finding{.message = std::string(message),
                      .help = "every rank must make the same calls in the same order, and a send needs its receive"};
      for (const runtime::Party& party : parties) {
        finding.places.push_back(decode_place(party.site));
        finding.places.back().role = party.role;
      }
      return finding;
    });
    if (process_.options.wants(Kind::sync)) process_.has_faulted = true;
    return process_.options.wants(Kind::sync);
  }

 private:
  // `describe` gives the finding without the call's own place.
  template <class Describe>
  void report(Kind kind, std::string_view operand, const Describe& describe) {
    const Activity& activity = check_.activity();
    check_.reporter().report({kind, activity.key({}), std::hash<std::string_view>{}(operand)}, [&] {
      Finding finding = describe();
      finding.places.insert(finding.places.begin(), activity.issued_at.place("called here"));
      return finding;
    });
  }

  void record(const runtime::Operand& operand, const RegionMap::Pointer& region) {
    using runtime::Use;
    const uint64_t base = runtime::address_of(operand.start) - region->start, size = operand.element_size;
    const bool needs_values = operand.use == Use::read || operand.use == Use::update;
    std::optional<uint64_t> unwritten;
    operand.shape.for_each_run([&](uint64_t first, uint64_t last) {
      const Stretch stretch{region, base + first * size, std::min(base + last * size, region->size)};
      if (stretch.begin >= stretch.end) return;
      check_.access(stretch, runtime::writes(operand.use));
      if (needs_values && !unwritten) unwritten = first_unwritten(stretch, size);
      if (runtime::writes(operand.use)) mark_written(stretch);
    });
    if (!unwritten) return;
    report(Kind::uninitialized, operand.name, [&] {
      Finding finding{
          .message = fmt::format("{} reads `{}[{}]` in {}, which nothing has written", check_.activity().name(),
                                 operand.name, (*unwritten - base) / size, region->name()),
          .help = "an allocation starts with no value: was all of it set, with these sizes and strides?"};
      region->add_places(finding, unwritten);
      return finding;
    });
  }

  // Part of an element may be unused, as the imaginary part on a Hermitian matrix's diagonal is.
  static std::optional<uint64_t> first_unwritten(const Stretch& stretch, uint64_t element_size) {
    if (is_all_written(stretch)) return std::nullopt;
    for (uint64_t element = stretch.begin; element + element_size <= stretch.end; element += element_size) {
      uint64_t byte = 0;
      while (byte < element_size && !byte_states::is_written(stretch.region->states, element + byte)) ++byte;
      if (byte == element_size) return element;
    }
    return std::nullopt;
  }

  void report_outside(const runtime::Operand& operand, const RegionMap::Pointer& region, uint64_t begin, uint64_t end,
                      bool is_reachable) {
    const bool starts_within = region && begin - region->start < region->size;
    const bool is_freed = starts_within && region->freed_by;
    report(is_freed ? Kind::use_after_free : Kind::out_of_bounds, operand.name, [&] {
      const std::string access = fmt::format("{} {} `{}`", check_.activity().name(),
                                             runtime::writes(operand.use) ? "writes" : "reads", operand.name);
      Finding finding{
          .help =
              "the sizes, leading dimensions and strides of the call count elements; those of cudaMalloc count bytes"};
      if (is_freed) {
        finding = {.message = fmt::format("{} in freed {}", access, region->name()),
                   .help = "free the memory only after the last work that uses it"};
      } else if (starts_within) {
        finding.message = fmt::format("{} up to {} past the end of {}", access,
                                      bytes_text(end - region->start - region->size), region->name());
      } else if (region && is_reachable) {
        finding.message = fmt::format("{} from {} {}", access, where_outside(*region, begin), region->name());
      } else {
        return Finding{.message = fmt::format("{} at {:#x}, which is not device memory", access, begin),
                       .help =
                           "pass memory from cudaMalloc, cudaMallocManaged or cudaMallocHost; in the device's pointer "
                           "mode, for scalars too"};
      }
      region->add_places(finding);
      return finding;
    });
  }

  Process& process_;
  TransferCheck check_;
};

}  // namespace

void note_export(Process& process, uint64_t address) {
  if (const RegionMap::Pointer region = process.regions.find(address)) mark_written({region, 0, region->size});
}

std::unique_ptr<runtime::LibraryObserver> check_library_work(Process& process, runtime::Task& task,
                                                             const runtime::LibraryWork& work) {
  return std::make_unique<LibraryCheck>(process, task, work.name);
}

void check_copy(Process& process, runtime::Task& task, const runtime::Copy& copy, bool host_waits) {
  // A card stages a long copy piece by piece, and only the last is still on its way when the call returns.
  constexpr uint64_t last_piece = 256 << 10;
  TransferCheck check(process, task, Activity::Type::copy, host_waits, lands_late(copy));
  const Extent extent =
      is_dense(copy.from, copy.extent) && is_dense(copy.to, copy.extent) ? Extent{copy.extent.bytes()} : copy.extent;
  for (size_t row = 0; row < extent.height * extent.depth && extent.width != 0; ++row) {
    const Stretch from =
        check.locate(copy.from.start + offset_of_row(copy.from, extent, row), extent.width, copy.from, false);
    const Stretch to = check.locate(copy.to.start + offset_of_row(copy.to, extent, row), extent.width, copy.to, true);
    check.access(from, false);
    const uint64_t later_bytes = extent.bytes() - (row + 1) * extent.width;
    const uint64_t recorded =
        !check.is_alone() ? extent.width : std::min(extent.width, last_piece - std::min(last_piece, later_bytes));
    if (recorded != 0) check.access({to.region, to.end - recorded, to.end}, true);
    check.copy_states(from, to);
    if (row == 0) pass_on_unfilled_pages(*process.space, from, to);
  }
}

void check_fill(Process& process, runtime::Task& task, const runtime::Fill& fill, bool host_waits) {
  TransferCheck check(process, task, Activity::Type::fill, host_waits);
  const Extent extent = is_dense(fill.to, fill.extent) ? Extent{fill.extent.bytes()} : fill.extent;
  for (size_t row = 0; row < extent.height * extent.depth && extent.width != 0; ++row) {
    const Stretch to = check.locate(fill.to.start + offset_of_row(fill.to, extent, row), extent.width, fill.to, true);
    check.access(to, true);
    mark_written(to);
  }
}

void check_release(Process& process, runtime::Task& task, const RegionMap::Pointer& region) {
  TransferCheck check(process, task, Activity::Type::release, false);
  if (process.timeline.has_unordered_work(task)) check.access({region, 0, region->size}, true);
}

}  // namespace drywarp::check
