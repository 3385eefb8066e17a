// Reduction of a whole range to one value, with results that repeat bit for bit on the same device.
#pragma once

#include "block/copy.cuh"
#include "block/scan.cuh"
#include "detail/call.cuh"
#include "detail/shape.cuh"
#include "detail/vector_total.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

// `items` is how many reads a thread has in flight. `blocks` is how many a multiprocessor gets: several times what it
// holds at once, so that the faster ones take more.
using reduce_shape = shape<512, 4, 16>;

// Each block combines its part of `terms(0)` to `terms(count - 1)` into out[block]. Every block must have a term.
template <class T, class Terms, class Op, class Out>
__global__ void __launch_bounds__(reduce_shape::threads) reduce_kernel(Terms terms, count_t count, Op op, Out out) {
  constexpr int batch = reduce_shape::items;
  await_previous_kernel();
  const count_t stride = count_t{gridDim.x} * reduce_shape::threads;
  count_t index = grid_thread_index();
  const int active = static_cast<int>(min(count - (index - thread_index()), reduce_shape::threads));
  T total = terms(min(index, count - 1));
  // After those first terms, each block takes a whole tile at a time.
  index = stride + count_t{blockIdx.x} * reduce_shape::tile + thread_index();
  for (; index + (batch - 1) * reduce_shape::threads < count; index += batch * stride) {
    block::registers<T, batch> loaded;
#pragma unroll unrolling < T>
    for (int i = 0; i < batch; ++i) loaded[i] = terms(index + i * reduce_shape::threads);
#pragma unroll unrolling < T>
    for (int i = 0; i < batch; ++i) total = op(total, loaded[i]);
  }
  for (; index < count; index += reduce_shape::threads) total = op(total, terms(index));
  total = block::scan<reduce_shape::threads>(total, active, op).total;
  if (thread_index() == 0) out[blockIdx.x] = total;
}

// The first pass's terms: each combines `width` neighbouring items, which one instruction loads.
template <class T, class In, class Op>
struct packed_terms {
  using item = value_t<In>;
  static constexpr bool vectors = loads_vectors<In>;
  static constexpr int width = vectors ? items_per_vector<item> : 1;

  // How many items precede the first whole vector.
  static count_t head(In first, count_t count) {
    if constexpr (vectors) {
      const auto bytes = (0 - reinterpret_cast<std::uintptr_t>(first)) % sizeof(vector_t);
      return min(count, static_cast<count_t>(bytes / sizeof(item)));
    } else {
      return 0;
    }
  }

  __device__ T operator()(count_t index) {
    if constexpr (vectors) {
      return detail::total_of_vector<T, item>(reinterpret_cast<const vector_t*>(in)[index], op);
    } else {
      return T(detail::read(in, index));
    }
  }

  In in;
  Op op;
};

// The second pass's terms: the initial value, the first pass's results, and the items that it left at either end.
template <class T, class In>
struct final_terms {
  __device__ T operator()(count_t index) const {
    if (index == 0) return init;
    if (index <= partial_count) return partials[index - 1];
    const count_t loose = index - 1 - partial_count;
    return T(detail::read(in, loose < head ? loose : loose + covered));
  }

  T init;
  const T* partials;
  count_t partial_count;
  In in;
  count_t head;
  count_t covered;
};

}  // namespace detail

// *out = init op first[0] op ..., computed in the type of `init`. The operator must be associative and commutative.
template <class In, class Out, class T = detail::value_t<In>, class Op = plus>
void reduce(const execution& where, In first, In last, Out out, T init = T(), Op op = {}) {
  using detail::count_t;
  using shape = detail::reduce_shape;
  using packed = detail::packed_terms<T, In, Op>;
  using rest = detail::final_terms<T, In>;
  detail::call call("reduce", where);
  const count_t count = call.checked_length("the input", first, last);
  call.require_array("the output", out, 1);

  // Scratch is sized by the count alone, as a caller may measure it before the input exists.
  const count_t most_blocks =
      count <= shape::tile ? 0
                           : detail::min(detail::ceil_div(count, shape::tile), call.multiprocessors() * shape::blocks);
  const auto partials = call.reserve<T>(most_blocks);
  if (!call.begin()) return;
  const count_t head = packed::head(first, count);
  const count_t packs = most_blocks == 0 ? 0 : (count - head) / packed::width;
  const count_t blocks = detail::min(most_blocks, detail::ceil_div(packs, shape::threads));
  const count_t covered = packs * packed::width;
  call.launch<detail::reduce_kernel<T, packed, Op, T*>>(blocks, shape::threads, packed{first + head, op}, packs, op,
                                                        call[partials]);
  call.launch<detail::reduce_kernel<T, rest, Op, Out>>(1, shape::threads,
                                                       rest{init, call[partials], blocks, first, head, covered},
                                                       1 + blocks + count - covered, op, out);
}

}  // namespace corank
