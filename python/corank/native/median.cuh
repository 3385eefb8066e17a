// The median of each row, as NumPy defines it: the mean of the two middle items, or NaN if there is one.
#pragma once

#include <corank/detail/copy_sort.cuh>
#include <corank/detail/numbers/select.cuh>

#include "convert.cuh"

namespace corank::python {

struct Medians {
  __device__ void set(detail::count_t row, std::uint64_t lower, std::uint64_t upper, std::uint64_t greatest) const {
    const double last = as_double(greatest, item_type);
    const double a = as_double(lower, item_type);
    const double middle = isnan(last) ? last : lower == upper ? a : (a + as_double(upper, item_type)) / 2;
    with_bits(type.bytes, [&](auto zero) {
      static_cast<decltype(zero)*>(data)[row] = static_cast<decltype(zero)>(float_bits(middle, type));
    });
  }

  void* data;
  NumberType type;
  NumberType item_type;
};

template <class Bits>
__global__ void medians_of_sorted_kernel(const Bits* sorted, detail::equal_rows all, Medians out) {
  detail::await_previous_kernel();
  const detail::count_t row = detail::grid_thread_index();
  if (row >= all.rows) return;
  sorted += row * all.length;
  out.set(row, sorted[(all.length - 1) / 2], sorted[all.length / 2], sorted[all.length - 1]);
}

// Leaves in each selection's `seen` the range of the codes above the selected one.
template <class Order>
__global__ void __launch_bounds__(detail::number_threads, 4) find_later_kernel(detail::select_view<Order> view) {
  detail::await_previous_kernel();
  auto& state = view.selections[view.row()];
  const auto pivot = state.candidates.low;
  detail::code_range<typename Order::code> later{Order::last, 0};
  view.each_tile(Order::last, [&](detail::count_t, const auto& keys, int) {
#pragma unroll
    for (const auto key : keys) {
      const auto code = view.order(key);
      later = {code > pivot ? detail::min(later.low, code) : later.low, detail::max(later.high, code)};
    }
  });
  later = detail::block_range(later);
  if (detail::thread_index() == 0) detail::widen_atomically(&state.seen, later);
}

template <class Order>
__global__ void medians_of_selected_kernel(detail::select_view<Order> view, Medians out) {
  detail::await_previous_kernel();
  const detail::count_t row = detail::grid_thread_index();
  if (row >= view.all.rows) return;
  const auto& state = view.selections[row];
  const bool repeats = view.all.length % 2 == 1 || state.rank + 1 < state.count;
  out.set(row, view.order.key_of(state.candidates.low),
          view.order.key_of(repeats ? state.candidates.low : state.seen.low), view.order.key_of(state.seen.high));
}

template <class Order>
void find_medians(detail::call& call, const typename Order::bits* keys, detail::equal_rows rows, Order order,
                  const Medians& out) {
  using Bits = typename Order::bits;
  if (rows.length < detail::selector<Order>::least_length) {
    const detail::sorted_copy<const Bits*, detail::by_code<Order>, detail::no_value, false> copy(call, rows);
    if (!call.begin()) return;
    call.launch_each<medians_of_sorted_kernel<Bits>>(rows.rows, copy.run(call, keys, {order}).keys, rows, out);
  } else {
    const detail::selector<Order> selector(call, rows);
    if (!call.begin()) return;
    const auto view = selector.select(call, keys, (rows.length - 1) / 2, order);
    call.launch<find_later_kernel<Order>>(selector.blocks(), detail::number_threads, view);
    call.launch_each<medians_of_selected_kernel<Order>>(rows.rows, view, out);
  }
}

}  // namespace corank::python
