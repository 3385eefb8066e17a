// A stable sort and merge over the ranks of an MPI communicator. Link the CMake target corank::mpi.
//
// All calls are collective. The result is one sorted sequence, of which rank 0 holds the first share, rank 1 the next,
// and so on; shares differ by one item at most. Each rank works as in streamed.cuh, so its ranges may lie anywhere.
#pragma once

#include <cstdint>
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
template <class T, class Compare, class Inputs, class Prepare>
T* merge_over_ranks(const call& call, const mpi_settings& settings, Inputs inputs, Prepare prepare, T* out, T* out_last,
                    Compare compare) {
  mpi_team ranks(call, settings.communicator, settings.local.counts);
  count_t own = 0;
  ranks.together([&] {
    if (settings.message_bytes < 1) call.reject("the size of a message is not positive");
    checked_devices(call, settings.local);
    const std::vector<region> runs = inputs();
    const equal_shares shares = agree_on_shares(call, ranks, static_cast<count_t>(total_bytes(runs) / sizeof(T)),
                                                runs.size(), sizeof(T), settings.message_bytes);
    own = shares.length(ranks.member());
    if (const count_t room = call.checked_length("the output", out, out_last); room < own) {
      call.reject("the output holds " + std::to_string(room) + " items, but the share is " + std::to_string(own));
    }
    const region share = detail::checked_output(call, out, own, runs);
    ranks.roll_call();
    const ordering order = detail::ordering_of<T>(compare);
    distributed_merger(call, ranks, settings, order)
        .run(prepare(runs), detail::multiway_merge_step<T>(compare), runs, shares, share);
  });
  return out + own;
}

}  // namespace corank::detail

namespace corank::mpi {

// How many items this rank will end with if it brings `count`.
inline std::int64_t share_size(const group& where, std::int64_t count) {
  const detail::call call("mpi::share_size", on(nullptr));
  detail::mpi_team ranks(call, where.values().communicator, nullptr);
  std::int64_t own = 0;
  ranks.together([&] {
    own = detail::agree_on_shares(call, ranks, call.checked_count("the count", count), 0, 0, 0).length(ranks.member());
  });
  return own;
}

// Sorts the items of all ranks, writes this rank's share to [out, out_last), and returns its end. Equivalent items keep
// their order, those of lower ranks first. The input is left sorted.
template <class T, class Compare = less>
T* stable_sort(const group& where, T* first, T* last, T* out, T* out_last, Compare compare = {}) {
  const detail::call call("mpi::stable_sort", on(nullptr));
  const detail::budget_settings& local = where.values().local;
  return detail::merge_over_ranks(
      call, where.values(),
      [&] { return std::vector<detail::region>{detail::checked_input<T>(call, "the range", first, last)}; },
      [&](const std::vector<detail::region>& runs) {
        detail::sort_into<T>(call, detail::for_stage(local, 0, 0.5), runs[0], runs[0], compare);
        return detail::for_stage(local, 0.5, 1);
      },
      out, out_last, compare);
}

// Merges the two sorted ranges of all ranks, writes this rank's share to [out, out_last), and returns its end. Of
// equivalent items, those of every `a` come before those of any `b`, and then those of lower ranks first.
template <class T, class Compare = less>
T* merge(const group& where, const T* a_first, const T* a_last, const T* b_first, const T* b_last, T* out, T* out_last,
         Compare compare = {}) {
  const detail::call call("mpi::merge", on(nullptr));
  return detail::merge_over_ranks(
      call, where.values(),
      [&] {
        return std::vector<detail::region>{detail::checked_input(call, "the first range", a_first, a_last),
                                           detail::checked_input(call, "the second range", b_first, b_last)};
      },
      [&](const std::vector<detail::region>&) { return where.values().local; }, out, out_last, compare);
}

}  // namespace corank::mpi
