// The permutation that sorts a range stably.
#pragma once

#include "detail/call.cuh"
#include "detail/copy_sort.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

template <class Out>
__global__ void copy_indices_kernel(const std::uint32_t* indices, count_t count, Out out) {
  await_previous_kernel();
  if (grid_thread_index() < count) out[grid_thread_index()] = indices[grid_thread_index()];
}

}  // namespace detail

// out[i] is the index of the item that stable_sort() would put in place i. The items are only read.
template <class It, class Out, class Compare = less>
Out argsort(const execution& where, It first, It last, Out out, Compare compare = {}) {
  detail::call call("argsort", where);
  const detail::equal_rows row{1, call.checked_length("the range", first, last)};
  call.require_array("the output", out, row.length);
  call.require_apart(out, row.length, first, row.length);
  call.require_holds<Out>("the output", detail::max(row.length - 1, 0));
  detail::require_indexable(call, row.length);
  if constexpr (detail::is_number_array<It, Compare> && detail::is_index_array<Out>()) {
    const detail::number_copy_sorter<detail::order_t<detail::value_t<It>, Compare>,
                                     detail::unsigned_of<sizeof(detail::value_t<Out>)>>
        sorter(call, row, false);
    if (call.begin()) {
      sorter.run(call, detail::bits_of(first), {nullptr, detail::bits_of(out)},
                 detail::order_of<detail::value_t<It>>(compare));
    }
  } else {
    const detail::sorted_copy<It, Compare, std::uint32_t, true> copy(call, row);
    if (call.begin()) {
      const std::uint32_t* const indices = copy.run(call, first, compare).values;
      call.launch_each<detail::copy_indices_kernel<Out>>(row.length, indices, row.length, out);
    }
  }
  return out + row.length;
}

}  // namespace corank
