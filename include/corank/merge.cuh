// The stable merge of two sorted ranges, of keys alone or with values.
#pragma once

#include <utility>

#include "block/merge.cuh"
#include "detail/call.cuh"
#include "detail/shape.cuh"
#include "detail/shares.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

template <class Key>
using merge_shape = std::conditional_t<sizeof(Key) <= 4, shape<256, 35, 5>, merging_shape<sizeof(Key), 35>>;

// Each key comes with its value, or else the 16-bit index of its source.
template <class Key, class Value>
using merge_by_key_shape =
    shape_within<38 * 1024, sizeof(Key) + (block::staged_bytes<Value> > 0 ? sizeof(Value) : 2), 256, 19, 4>;

template <class Shape, class A, class B, class Out, class Compare>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    merge_kernel(merge_shares<Shape, A, B, Compare> shares, Out out) {
  __shared__ block::merge_tile<common_value_t<A, B>, Shape::threads, Shape::items> tile;
  const share own = shares.of_block();
  tile.merge(own.window, own.count, shares.a, shares.b, out + own.rank, shares.compare);
}

template <class Shape, class A, class B, class AValues, class BValues, class Out, class ValuesOut, class Compare>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    merge_by_key_kernel(merge_shares<Shape, A, B, Compare> shares, AValues a_values, BValues b_values, Out out,
                        ValuesOut values_out) {
  __shared__ block::merge_tile<common_value_t<A, B>, Shape::threads, Shape::items> tile;
  const share own = shares.of_block();
  tile.merge_by_key(own.window, own.count, shares.a, shares.b, a_values, b_values, out + own.rank,
                    values_out + own.rank, shares.compare);
}

template <class Out, class A, class B>
void require_merge_output(const call& call, const char* name, Out out, A a, count_t a_count, B b, count_t b_count) {
  call.require_array(name, out, a_count + b_count);
  call.require_apart(out, a_count + b_count, a, a_count);
  call.require_apart(out, a_count + b_count, b, b_count);
}

}  // namespace detail

// Merges two sorted ranges into `out`, and returns the output's end. Of equivalent items, those of `a` come first.
template <class A, class B, class Out, class Compare = less>
Out merge(const execution& where, A a_first, A a_last, B b_first, B b_last, Out out, Compare compare = {}) {
  using shape = detail::merge_shape<detail::common_value_t<A, B>>;
  detail::call call("merge", where);
  const auto a_count = call.checked_length("the first range", a_first, a_last);
  const auto b_count = call.checked_length("the second range", b_first, b_last);
  detail::require_merge_output(call, "the output", out, a_first, a_count, b_first, b_count);
  detail::run_on_shares<detail::merge_kernel<shape, A, B, Out, Compare>, shape>(call, a_first, a_count, b_first,
                                                                                b_count, compare, out);
  return out + (a_count + b_count);
}

// Merges the keys as merge() does, moves each key's value with it, and returns the ends of both outputs.
template <class A, class B, class AValues, class BValues, class Out, class ValuesOut, class Compare = less>
std::pair<Out, ValuesOut> merge_by_key(const execution& where, A a_first, A a_last, B b_first, B b_last,
                                       AValues a_values, BValues b_values, Out out, ValuesOut values_out,
                                       Compare compare = {}) {
  using shape = detail::merge_by_key_shape<detail::common_value_t<A, B>, detail::common_value_t<AValues, BValues>>;
  detail::call call("merge_by_key", where);
  const auto a_count = call.checked_length("the first range of keys", a_first, a_last);
  const auto b_count = call.checked_length("the second range of keys", b_first, b_last);
  call.require_array("the first range of values", a_values, a_count);
  call.require_array("the second range of values", b_values, b_count);
  detail::require_merge_output(call, "the output of keys", out, a_first, a_count, b_first, b_count);
  detail::require_merge_output(call, "the output of values", values_out, a_values, a_count, b_values, b_count);
  detail::require_merge_output(call, "the output of keys", out, a_values, a_count, b_values, b_count);
  detail::require_merge_output(call, "the output of values", values_out, a_first, a_count, b_first, b_count);
  call.require_apart(out, a_count + b_count, values_out, a_count + b_count, "the two outputs overlap");
  detail::run_on_shares<detail::merge_by_key_kernel<shape, A, B, AValues, BValues, Out, ValuesOut, Compare>, shape>(
      call, a_first, a_count, b_first, b_count, compare, a_values, b_values, out, values_out);
  return {out + (a_count + b_count), values_out + (a_count + b_count)};
}

}  // namespace corank
