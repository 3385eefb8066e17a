// The number sort in place, with or without values.
#pragma once

#include "../by_key.cuh"
#include "sorter.cuh"

namespace corank::detail {

// Values that travel with their keys, as the plainest type of their size so that fewer kernels are made.
template <class T>
using carried_t = std::conditional_t<sizeof(T) <= 8 && alignof(T) == sizeof(T) && !std::is_same_v<T, no_value>,
                                     unsigned_of<sizeof(T)>, T>;

template <class Values>
inline constexpr bool is_carried = std::is_pointer_v<unwrapped_t<Values>> &&
                                   std::is_trivially_copyable_v<value_t<Values>> && sizeof(value_t<Values>) <= 16;

inline constexpr no_value* no_values = nullptr;

// `Segments` is equal_rows or segment_offsets. Tests give small limits, to reach every level with few items.
template <class Keys, class Values, class Segments, class Compare>
void sort_numbers(call& call, Keys keys, count_t count, Values values, const Segments& segments, Compare compare,
                  const number_limits* limits = nullptr) {
  static_assert(!std::is_const_v<std::remove_pointer_t<unwrapped_t<Keys>>>, "corank: a sort in place needs to write");
  const auto order = detail::order_of<value_t<Keys>>(compare);
  using bits = unsigned_of<sizeof(value_t<Keys>)>;
  detail::sort_with_values<is_carried<Values>>(call, count, values, [&](auto moved) {
    using value = carried_t<value_t<decltype(moved)>>;
    using sorter_t = number_sorter<order_t<value_t<Keys>, Compare>, value>;
    const sorter_t sorter(call, segments, limits != nullptr ? *limits : sorter_t::limits_of(call));
    const auto spare_keys = call.reserve<bits>(sorter.moves_items() ? count : 0);
    const auto spare_values = call.reserve<value>(sorter.moves_items() && value_bytes<value> > 0 ? count : 0);
    return [=, &call](auto own_values) {
      const arrays<bits, value> home{detail::bits_of(keys), reinterpret_cast<value*>(detail::unwrapped(own_values))};
      sorter.run(call, number_arrays<bits, value, value>{home, home, {call[spare_keys], call[spare_values]}, home},
                 segments, order);
    };
  });
}

}  // namespace corank::detail
