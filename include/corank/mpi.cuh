// A stable sort and merge over the ranks of an MPI communicator. Link the CMake target corank::mpi.
//
// All calls are collective. The result is one sorted sequence, of which rank 0 holds the first share, rank 1 the next,
// and so on; shares differ by one item at most. Each rank works as in streamed.cuh, so its ranges may lie anywhere.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "budget.cuh"
#include "detail/streamed/exchange.cuh"
#include "detail/streamed/typed.cuh"
#include "functional.cuh"

namespace corank::mpi {

// The ranks that work together, and what this one may use.
class group {
 public:
  group(MPI_Comm communicator, const budget& limits) : settings_{communicator, limits.values()} {}

  // Says whether MPI may be given device memory, where it cannot be asked or its answer is unwanted.
  [[nodiscard]] group with_device_buffers(bool allowed) const {
    group result = *this;
    result.settings_.device_buffers = allowed;
    return result;
  }

  // No message is longer than this, which is 1 GiB by default and must be the same on all ranks.
  [[nodiscard]] group with_message_bytes(int bytes) const {
    group result = *this;
    result.settings_.message_bytes = bytes;
    return result;
  }

  const detail::mpi_settings& values() const { return settings_; }

 private:
  detail::mpi_settings settings_;
};

inline group over(MPI_Comm communicator, const budget& limits = within_free_memory()) { return {communicator, limits}; }

}  // namespace corank::mpi

namespace corank::detail {

// `inputs()` checks and returns this rank's runs. Once all ranks' arguments are found good, `prepare(runs)` makes them
// sorted, and returns the settings for the merge.
template <class T, class Value, class Compare, class Inputs, class Prepare>
std::pair<T*, Value*> merge_over_ranks(const call& call, const mpi_settings& settings, Inputs inputs, Prepare prepare,
                                       T* out, T* out_last, Value* values_out, Compare compare) {
  const ordering order = detail::ordering_of<T, Value>(compare);
  mpi_team ranks(call, settings.communicator, settings.local.counts);
  count_t own = 0;
  ranks.together([&] {
    if (settings.message_bytes < 1) call.reject("the size of a message is not positive");
    checked_devices(call, settings.local);
    const std::vector<region> runs = inputs();
    const equal_shares shares = agree_on_shares(call, ranks, static_cast<count_t>(total_bytes(runs) / sizeof(T)),
                                                runs.size(), order, settings.message_bytes);
    own = shares.length(ranks.member());
    if (const count_t room = call.checked_length("the output", out, out_last); room < own) {
      call.reject("the output holds " + std::to_string(room) + " items, but the share is " + std::to_string(own));
    }
    const region share = detail::checked_output(call, out, values_out, own, runs);
    ranks.roll_call();
    distributed_merger(call, ranks, settings, order)
        .run(prepare(runs), detail::multiway_merge_step<T, Value>(compare), runs, shares, share);
  });
  return {out + own, values_out + (value_bytes<Value> > 0 ? own : 0)};
}

template <class T, class Value, class Compare>
std::pair<T*, Value*> sort_over_ranks(const char* name, const mpi_settings& settings, T* first, T* last, Value* values,
                                      T* out, T* out_last, Value* values_out, Compare compare) {
  const call call(name, on(nullptr));
  return detail::merge_over_ranks(
      call, settings,
      [&] { return std::vector<region>{detail::checked_keys<T, Value>(call, "the range", first, last, values)}; },
      [&](const std::vector<region>& runs) {
        detail::sort_into<T, Value>(call, for_stage(settings.local, 0, 0.5), runs[0], runs[0], compare);
        return for_stage(settings.local, 0.5, 1);
      },
      out, out_last, values_out, compare);
}

template <class T, class Value, class Compare>
std::pair<T*, Value*> merge_two_over_ranks(const char* name, const mpi_settings& settings, const T* a_first,
                                           const T* a_last, const T* b_first, const T* b_last, const Value* a_values,
                                           const Value* b_values, T* out, T* out_last, Value* values_out,
                                           Compare compare) {
  const call call(name, on(nullptr));
  return detail::merge_over_ranks(
      call, settings,
      [&] {
        return std::vector<region>{detail::checked_keys(call, "the first range", a_first, a_last, a_values),
                                   detail::checked_keys(call, "the second range", b_first, b_last, b_values)};
      },
      [&](const std::vector<region>&) { return settings.local; }, out, out_last, values_out, compare);
}

}  // namespace corank::detail

namespace corank::mpi {

// How many items this rank will end with if it brings `count`.
inline std::int64_t share_size(const group& where, std::int64_t count) {
  const detail::call call("mpi::share_size", on(nullptr));
  detail::mpi_team ranks(call, where.values().communicator, nullptr);
  std::int64_t own = 0;
  ranks.together([&] {
    own = detail::agree_on_shares(call, ranks, call.checked_count("the count", count), 0, {}, 0).length(ranks.member());
  });
  return own;
}

// Sorts the items of all ranks, writes this rank's share to [out, out_last), and returns its end. Equivalent items keep
// their order, those of lower ranks first. The input is left sorted.
template <class T, class Compare = less>
T* stable_sort(const group& where, T* first, T* last, T* out, T* out_last, Compare compare = {}) {
  using detail::no_values;
  return detail::sort_over_ranks("mpi::stable_sort", where.values(), first, last, no_values, out, out_last, no_values,
                                 compare)
      .first;
}

// Sorts the keys as stable_sort() does, moves each key's value with it, and returns the ends of both outputs.
template <class T, class Value, class Compare = less>
std::pair<T*, Value*> stable_sort_by_key(const group& where, T* first, T* last, Value* values, T* out, T* out_last,
                                         Value* values_out, Compare compare = {}) {
  return detail::sort_over_ranks("mpi::stable_sort_by_key", where.values(), first, last, values, out, out_last,
                                 values_out, compare);
}

// Merges the two sorted ranges of all ranks, writes this rank's share to [out, out_last), and returns its end. Of
// equivalent items, those of every `a` come before those of any `b`, and then those of lower ranks first.
template <class T, class Compare = less>
T* merge(const group& where, const T* a_first, const T* a_last, const T* b_first, const T* b_last, T* out, T* out_last,
         Compare compare = {}) {
  using detail::no_values;
  return detail::merge_two_over_ranks("mpi::merge", where.values(), a_first, a_last, b_first, b_last, no_values,
                                      no_values, out, out_last, no_values, compare)
      .first;
}

// Merges the keys as merge() does, moves each key's value with it, and returns the ends of both outputs.
template <class T, class Value, class Compare = less>
std::pair<T*, Value*> merge_by_key(const group& where, const T* a_first, const T* a_last, const T* b_first,
                                   const T* b_last, const Value* a_values, const Value* b_values, T* out, T* out_last,
                                   Value* values_out, Compare compare = {}) {
  return detail::merge_two_over_ranks("mpi::merge_by_key", where.values(), a_first, a_last, b_first, b_last, a_values,
                                      b_values, out, out_last, values_out, compare);
}

}  // namespace corank::mpi
