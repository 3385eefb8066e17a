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

// `Value` is no_value for items that are not keys with values.
template <class T, class Value = no_value, class Compare>
ordering ordering_of(Compare compare) {
  static_assert(std::is_trivially_copyable_v<T> && std::is_trivially_copyable_v<Value>,
                "corank: streamed items are moved as bytes");
  const auto on_host = [=](const std::byte* a, const std::byte* b) mutable -> bool {
    const host_comparison watched;
    return compare(*reinterpret_cast<const T*>(a), *reinterpret_cast<const T*>(b));
  };
  return detail::ordering_by({sizeof(T), alignof(T), value_bytes<Value>, alignof(Value)}, on_host,
                             compare_at<T, decltype(detail::on_device<T>(compare))>{detail::on_device<T>(compare)});
}

template <class T>
T* items_of(const region& items) {
  return reinterpret_cast<T*>(items.first);
}

template <class T, class Value = no_value, class Compare>
step sort_step(Compare compare) {
  return {true, [=](const execution& where, const region& items, const std::vector<count_t>& lengths, const region&) {
            T* const first = items_of<T>(items);
            if constexpr (value_bytes<Value> > 0) {
              corank::stable_sort_by_key(where, first, first + lengths[0], items_of<Value>(items.values()), compare);
            } else {
              corank::stable_sort(where, first, first + lengths[0], compare);
            }
          }};
}

// For two runs only, which compiles in a fraction of the time.
template <class T, class Value = no_value, class Compare>
step merge_step(Compare compare) {
  return {false, [order = detail::on_device<T>(compare)](const execution& where, const region& items,
                                                         const std::vector<count_t>& lengths, const region& out) {
            T* const a = items_of<T>(items);
            T* const b = a + lengths[0];
            if constexpr (value_bytes<Value> > 0) {
              Value* const values = items_of<Value>(items.values());
              corank::merge_by_key(where, a, b, b, b + lengths[1], values, values + lengths[0], items_of<T>(out),
                                   items_of<Value>(out.values()), order);
            } else {
              corank::merge(where, a, b, b, b + lengths[1], items_of<T>(out), order);
            }
          }};
}

template <class It, class Compare>
void merge_neighbours(const execution& where, It first, const std::vector<count_t>& lengths, It out, Compare compare) {
  std::vector<std::pair<It, It>> runs;
  for (const count_t length : lengths) {
    runs.emplace_back(first, first + length);
    first = first + length;
  }
  corank::multiway_merge(where, runs.begin(), runs.end(), out, compare);
}

template <class T, class Value = no_value, class Compare>
step multiway_merge_step(Compare compare) {
  using order_t = decltype(detail::on_device<T>(compare));
  return {false, [order = detail::on_device<T>(compare)](const execution& where, const region& items,
                                                         const std::vector<count_t>& lengths, const region& out) {
            if constexpr (value_bytes<Value> > 0) {
              const auto pairs_of = [](const region& keys) {
                return keyed_range<T*, Value*>{items_of<T>(keys), items_of<Value>(keys.values())};
              };
              detail::merge_neighbours(where, pairs_of(items), lengths, pairs_of(out), by_key<order_t>{order});
            } else {
              detail::merge_neighbours(where, items_of<T>(items), lengths, items_of<T>(out), order);
            }
          }};
}

inline void require_apart(const call& call, const region& a, const region& b) {
  call.require_apart(a.first, static_cast<count_t>(a.bytes), b.first, static_cast<count_t>(b.bytes));
}

template <class T, class Value>
region with_values(const call& call, region keys, const char* name, const Value* values) {
  if constexpr (value_bytes<Value> > 0) {
    const std::size_t count = keys.bytes / sizeof(T);
    call.require_array(name, values, static_cast<count_t>(count));
    const region found = locate(call, values, count * sizeof(Value));
    keys.attached = {found.first, found.home, sizeof(T), sizeof(Value)};
  }
  return keys;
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

template <class T, class Value>
region checked_keys(const call& call, const char* name, const T* first, const T* last, const Value* values) {
  return detail::with_values<T>(call, detail::checked_input(call, name, first, last), "a range of values", values);
}

template <class T, class Value>
region checked_output(const call& call, T* keys, Value* values, count_t count, const std::vector<region>& inputs) {
  call.require_array("the output", keys, count);
  for (const region& in : inputs) call.require_apart(keys, count, in.first, static_cast<count_t>(in.bytes));
  const region out =
      detail::with_values<T>(call, locate(call, keys, count * sizeof(T)), "the output of values", values);
  require_apart(call, out, out.values());
  for (const region& in : inputs) {
    require_apart(call, out, in.values());
    require_apart(call, out.values(), in);
    require_apart(call, out.values(), in.values());
  }
  return out;
}

// Returns the number of items.
template <class T, class Value, class Compare>
count_t merge_into(const call& call, const budget& limits, const step& merge, const std::vector<region>& runs, T* out,
                   Value* values_out, Compare compare) {
  const auto total = static_cast<count_t>(total_bytes(runs) / sizeof(T));
  merge_streamed(call, limits.values(), detail::ordering_of<T, Value>(compare), merge, runs,
                 detail::checked_output(call, out, values_out, total, runs));
  return total;
}

template <class T, class Value = no_value, class Compare>
void sort_into(const call& call, const budget_settings& settings, const region& in, const region& out,
               Compare compare) {
  require_apart(call, out, out.values());
  streamed_sorter(call, settings, detail::ordering_of<T, Value>(compare), detail::sort_step<T, Value>(compare),
                  detail::multiway_merge_step<T, Value>(compare))
      .run(in, out);
}

}  // namespace corank::detail
