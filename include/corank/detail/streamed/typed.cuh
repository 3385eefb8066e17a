// From an item type and a comparator to the order and the steps that the streamed algorithms work with.
#pragma once

#include <cstdio>
#include <type_traits>
#include <utility>
#include <vector>

#include "../../merge.cuh"
#include "../../multiway_merge.cuh"
#include "../../sort.cuh"
#include "jobs.cuh"

namespace corank::detail {

// nvcc lets a template call a __device__ function on the host, and makes that call end the program without a word. It
// does so by exit(), which destroys the thread's own variables, so one of those can give the reason.
class host_comparison {
 public:
  host_comparison() { last_words().are_due = true; }
  host_comparison(const host_comparison&) = delete;
  host_comparison& operator=(const host_comparison&) = delete;
  ~host_comparison() { last_words().are_due = false; }

 private:
  struct words {
    ~words() {
      if (are_due)
        std::fputs("corank: the comparator runs on the host too, so it must be __host__ __device__\n", stderr);
    }

    bool are_due = false;
  };

  static words& last_words() {
    thread_local words own;
    return own;
  }
};

template <class T, class Compare>
struct compare_at {
  __device__ bool operator()(const std::byte* a, const std::byte* b) {
    return compare(*reinterpret_cast<const T*>(a), *reinterpret_cast<const T*>(b));
  }

  Compare compare;
};

template <class T, class Compare>
ordering ordering_of(Compare compare) {
  static_assert(std::is_trivially_copyable_v<T>, "corank: streamed items are moved as bytes");
  const auto on_host = [=](const std::byte* a, const std::byte* b) mutable -> bool {
    const host_comparison watched;
    return compare(*reinterpret_cast<const T*>(a), *reinterpret_cast<const T*>(b));
  };
  return detail::ordering_by(sizeof(T), alignof(T), on_host, compare_at<T, Compare>{compare});
}

template <class T, class Compare>
step sort_step(Compare compare) {
  return {true, [=](const execution& where, std::byte* items, const std::vector<count_t>& lengths, std::byte*) {
            T* const first = reinterpret_cast<T*>(items);
            corank::stable_sort(where, first, first + lengths[0], compare);
          }};
}

// For two runs only, which compiles in a fraction of the time.
template <class T, class Compare>
step merge_step(Compare compare) {
  return {false, [=](const execution& where, std::byte* items, const std::vector<count_t>& lengths, std::byte* out) {
            T* const a = reinterpret_cast<T*>(items);
            T* const b = a + lengths[0];
            corank::merge(where, a, b, b, b + lengths[1], reinterpret_cast<T*>(out), compare);
          }};
}

template <class T, class Compare>
step multiway_merge_step(Compare compare) {
  return {false, [=](const execution& where, std::byte* items, const std::vector<count_t>& lengths, std::byte* out) {
            std::vector<std::pair<T*, T*>> runs;
            T* first = reinterpret_cast<T*>(items);
            for (const count_t length : lengths) {
              runs.emplace_back(first, first + length);
              first += length;
            }
            corank::multiway_merge(where, runs.begin(), runs.end(), reinterpret_cast<T*>(out), compare);
          }};
}

template <class T>
region checked_input(const call& call, const char* name, const T* first, const T* last) {
  return locate(call, first, call.checked_length(name, first, last) * sizeof(T));
}

// The items of runs that are given as pairs of pointers.
template <class Runs>
using item_of_runs = value_t<std::decay_t<decltype(std::declval<Runs>()->first)>>;

template <class Runs>
std::vector<region> checked_runs(const call& call, Runs first, Runs last) {
  std::vector<region> runs;
  for (; first != last; ++first) {
    runs.push_back(detail::checked_input<item_of_runs<Runs>>(call, "a run", first->first, first->second));
  }
  return runs;
}

template <class T>
region checked_output(const call& call, T* out, count_t count, const std::vector<region>& inputs) {
  call.require_array("the output", out, count);
  for (const region& in : inputs) call.require_apart(out, count, in.first, static_cast<count_t>(in.bytes));
  return locate(call, out, count * sizeof(T));
}

template <class T, class Compare>
T* merge_into(const call& call, const budget& limits, const step& merge, const std::vector<region>& runs, T* out,
              Compare compare) {
  const auto total = static_cast<count_t>(total_bytes(runs) / sizeof(T));
  merge_streamed(call, limits.values(), detail::ordering_of<T>(compare), merge, runs,
                 detail::checked_output(call, out, total, runs));
  return out + total;
}

template <class T, class Compare>
void sort_into(const call& call, const budget_settings& settings, const region& in, const region& out,
               Compare compare) {
  streamed_sorter(call, settings, detail::ordering_of<T>(compare), detail::sort_step<T>(compare),
                  detail::multiway_merge_step<T>(compare))
      .run(in, out);
}

}  // namespace corank::detail
