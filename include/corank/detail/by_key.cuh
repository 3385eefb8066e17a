// Turns a sort of items into a sort of keys that carry values.
#pragma once

#include "../block/copy.cuh"
#include "call.cuh"

namespace corank::detail {

template <class Key, class Value>
struct unaligned_keyed {
  Key key;
  Value value;
};

// Aligned to its size where that lets one instruction move it.
template <class Key, class Value>
inline constexpr std::size_t keyed_alignment =
    sizeof(unaligned_keyed<Key, Value>) == 8 || sizeof(unaligned_keyed<Key, Value>) == 16
        ? sizeof(unaligned_keyed<Key, Value>)
        : alignof(unaligned_keyed<Key, Value>);

template <class Key, class Value>
struct alignas(keyed_alignment<Key, Value>) keyed {
  Key key;
  Value value;
};

template <class Compare>
struct by_key {
  template <class Item>
  __device__ bool operator()(const Item& a, const Item& b) {
    return compare(a.key, b.key);
  }

  Compare compare;
};

// A range of keys and a range of values, read and written as one range of keyed items.
template <class Keys, class Values>
struct keyed_range {
  using value_type = keyed<value_t<Keys>, value_t<Values>>;
  using pointer = void;
  using difference_type = count_t;
  using iterator_category = std::random_access_iterator_tag;
  using copies_async_to = std::conditional_t<std::is_pointer_v<Keys> && is_one_access<value_t<Keys>> &&
                                                 std::is_pointer_v<Values> && is_one_access<value_t<Values>>,
                                             value_type, void>;

  struct reference {
    __device__ operator value_type() const { return {detail::read(keys, 0), detail::read(values, 0)}; }
    __device__ void operator=(const value_type& item) const {
      keys[0] = item.key;
      values[0] = item.value;
    }

    Keys keys;
    Values values;
  };

  __device__ reference operator[](count_t index) const { return {keys + index, values + index}; }
  __host__ __device__ keyed_range operator+(count_t offset) const { return {keys + offset, values + offset}; }
  __host__ __device__ count_t operator-(const keyed_range& other) const { return keys - other.keys; }

  __device__ void start_copy(int index, value_type* shared) const {
    detail::start_copy(keys + index, &shared->key);
    detail::start_copy(values + index, &shared->value);
  }

  Keys keys;
  Values values;
};

template <class Values>
__global__ void set_values_aside_kernel(Values values, count_t count, value_t<Values>* saved, std::uint32_t* sources) {
  await_previous_kernel();
  const count_t index = grid_thread_index();
  if (index >= count) return;
  saved[index] = detail::read(values, index);
  sources[index] = static_cast<std::uint32_t>(index);
}

template <class Values>
__global__ void gather_values_kernel(const value_t<Values>* saved, const std::uint32_t* sources, count_t count,
                                     Values values) {
  await_previous_kernel();
  const count_t index = grid_thread_index();
  // Offsets out of order can leave a source unspecified.
  if (index < count) values[index] = saved[min<count_t>(sources[index], count - 1)];
}

template <class Keys, class Values>
count_t checked_pairs(const call& call, Keys first, Keys last, Values values) {
  const count_t count = call.checked_length("the range of keys", first, last);
  call.require_array("the range of values", values, count);
  call.require_apart(values, count, first, count);
  return count;
}

// Values that are `Carried` travel with their keys. Any other is represented by its index, and moves once, at the end.
// `reserve(moved)` reserves scratch for a sort with such a range of values, and returns a function that runs it on one.
template <bool Carried, class Values, class Reserve>
void sort_with_values(call& call, count_t count, Values values, Reserve reserve) {
  if constexpr (Carried) {
    const auto sort = reserve(values);
    if (call.begin()) sort(values);
  } else {
    if (count > UINT32_MAX) call.reject("values that move by their indices are limited to 2^32 - 1 items");
    const auto sort = reserve(static_cast<std::uint32_t*>(nullptr));
    const auto saved = call.reserve<value_t<Values>>(count);
    const auto sources = call.reserve<std::uint32_t>(count);
    if (!call.begin()) return;
    call.launch_each<set_values_aside_kernel<Values>>(count, values, count, call[saved], call[sources]);
    sort(call[sources]);
    call.launch_each<gather_values_kernel<Values>>(count, call[saved], call[sources], count, values);
  }
}

// `Sorter<Item>(call, count)` reserves scratch, and its run(call, items, compare, arguments...) sorts.
template <template <class> class Sorter, class Keys, class Values, class Compare, class... Arguments>
void sort_by_key(call& call, Keys keys, count_t count, Values values, Compare compare, const Arguments&... arguments) {
  detail::sort_with_values<sizeof(value_t<Values>) <= 16>(call, count, values, [&](auto moved) {
    using moved_t = decltype(moved);
    return [&, sorter = Sorter<keyed<value_t<Keys>, value_t<moved_t>>>(call, count)](moved_t own_values) {
      sorter.run(call, keyed_range<Keys, moved_t>{keys, own_values}, by_key<Compare>{compare}, arguments...);
    };
  });
}

}  // namespace corank::detail
