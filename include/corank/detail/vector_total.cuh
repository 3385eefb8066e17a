// Combining the items that one instruction loads.
#pragma once

#include <cstring>

#include "../block/copy.cuh"

namespace corank::detail {

template <class In>
inline constexpr bool loads_vectors = is_vector_pointer<In, value_t<In>> && alignof(value_t<In>) == sizeof(value_t<In>);

template <class T, class Item, class Op>
__device__ T total_of_vector(vector_t bits, Op& op) {
  block::registers<Item, items_per_vector<Item>> items;
  memcpy(static_cast<void*>(items.items), &bits, sizeof bits);
  T total(items[0]);
#pragma unroll
  for (int i = 1; i < items_per_vector<Item>; ++i) total = op(total, T(items[i]));
  return total;
}

}  // namespace corank::detail
