// Lower and upper bounds of needles in any order, in a sorted haystack.
//
// A plain binary search reads a sector for each step. For many needles it pays to build an index first, which the L2
// cache can hold. Each of its levels has one item for a sector of the level below, and its top lies in shared memory.
#pragma once

#include "block/copy.cuh"
#include "detail/call.cuh"
#include "execution.cuh"
#include "functional.cuh"
#include "sorted_search.cuh"

namespace corank {
namespace detail {

inline constexpr int search_threads = 512;

// Level 0 has the last item of every whole leaf of the haystack, and each further level the last of every whole node.
template <class T>
struct search_index {
  static constexpr int leaf_bits = 5;
  static constexpr int fan_bits = sizeof(T) <= 4 ? 3 : sizeof(T) <= 8 ? 2 : 1;
  static constexpr int fan = 1 << fan_bits;
  static constexpr int top_bits = sizeof(T) <= 8 ? 12 : 11;

  struct alignas(min(fan * sizeof(T), vector_bytes)) node {
    block::registers<T, fan> items;
  };

  __host__ __device__ unsigned count_at(int level) const { return leaves >> level * fan_bits; }

  // Levels lie one after the other from the lowest, in room that is halved for each.
  __device__ T* level_at(int level) const { return items + (room - (room >> level)); }

  T* items;
  unsigned leaves;
  unsigned room;
  int top;  // The level that shared memory holds.
};

template <class T>
inline constexpr bool is_indexable = packs_into_vectors<T> && alignof(T) == sizeof(T);

template <class Haystack>
__global__ void build_index_kernel(Haystack haystack, search_index<value_t<Haystack>> index) {
  await_previous_kernel();
  if (grid_thread_index() >= index.leaves) return;
  auto end = static_cast<unsigned>(grid_thread_index() + 1);
  const auto item = detail::read(haystack, (count_t{end} << index.leaf_bits) - 1);
  for (int level = 0; level <= index.top; ++level, end >>= index.fan_bits) {
    // A level's last item also fills its node, so that the comparator sees only real ones.
    const unsigned last = end == index.count_at(level) ? end | (index.fan - 1) : end - 1;
    for (unsigned place = end - 1; place <= last; ++place) index.level_at(level)[place] = item;
    if (end % index.fan != 0) return;
  }
}

// A block takes consecutive needles, which share their paths if they are in order. `Result` turns a needle's bound into
// its output.
template <class Haystack, class Needles, class Out, class Before, class Result>
__global__ void __launch_bounds__(search_threads)
    indexed_search_kernel(Haystack haystack, count_t item_count, search_index<value_t<Haystack>> index, Needles needles,
                          count_t needle_count, Out out, Before before, Result result) {
  using index_t = decltype(index);
  // A complete search tree, stored by levels so that a warp's steps fall in different banks.
  __shared__ block::shared_array<value_t<Haystack>, 1 << index_t::top_bits> tree;
  await_previous_kernel();
  const unsigned top_count = index.count_at(index.top);
  const int depth = 32 - __clz(static_cast<int>(top_count));
#pragma unroll 4
  for (int n = thread_index(); n < (1 << depth) - 1; n += search_threads) {
    tree[(n + 1 + (1 << depth)) >> __ffs(n + 1)] = index.level_at(index.top)[min<unsigned>(n, top_count - 1)];
  }
  __syncthreads();

  const count_t share = round_up(ceil_div(needle_count, gridDim.x), warp_size);
  const count_t end = min((blockIdx.x + 1) * share, needle_count);
  count_t own = blockIdx.x * share + thread_index();
  auto next = detail::read(needles, min(own, needle_count - 1));
#pragma unroll 1
  for (; own < end; own += search_threads) {
    const auto needle = next;
    next = detail::read(needles, min(own + search_threads, end - 1));
    int node = 1;
#pragma unroll 4
    for (int step = 0; step < depth; ++step) node = 2 * node + (before(tree[node], needle) ? 1 : 0);
    // How many items of the level lie before the needle.
    unsigned passed = min<unsigned>(node - (1 << depth), top_count);
#pragma unroll 1
    for (int level = index.top - 1; level >= 0; --level) {
      const auto loaded = reinterpret_cast<const typename index_t::node*>(index.level_at(level))[passed];
      passed <<= index.fan_bits;
#pragma unroll
      for (int i = 0; i + 1 < index.fan; ++i) passed += before(loaded.items[i], needle) ? 1 : 0;
      passed = min(passed, index.count_at(level));
    }
    const count_t leaf_first = count_t{passed} << index.leaf_bits;
    const auto leaf = haystack + leaf_first;
    const auto leaf_count = static_cast<int>(min(item_count - leaf_first, 1 << index.leaf_bits));
    int rank = 0;
#pragma unroll
    for (int step = 1 << (index.leaf_bits - 1); step > 0; step /= 2) {
      if (rank + step <= leaf_count && before(detail::read(leaf, rank + step - 1), needle)) rank += step;
    }
    out[own] = result(leaf_first + rank, needle);
  }
}

// Says whether the item at a lower bound is equivalent to the needle.
template <class Haystack, class Compare>
struct is_found {
  template <class Needle>
  __device__ bool operator()(count_t bound, const Needle& needle) {
    return bound < item_count && !compare(needle, detail::read(haystack, bound));
  }

  Haystack haystack;
  count_t item_count;
  Compare compare;
};

template <class T>
class searcher {
  using index_t = search_index<T>;

 public:
  searcher(call& call, count_t item_count, count_t needle_count)
      : item_count_(item_count), needle_count_(needle_count) {
    if constexpr (is_indexable<T>) {
      // Building the index reads much of the haystack, and every block loads the top.
      constexpr count_t least_needles = 1 << 15;
      const count_t leaves = item_count >> index_t::leaf_bits;
      if (needle_count < max(item_count / sparse_ratio, least_needles) || leaves == 0 || leaves >= 1 << 30) return;
      index_.leaves = static_cast<unsigned>(leaves);
      while (index_.count_at(index_.top) >= 1 << index_t::top_bits) ++index_.top;
      // Every level starts at a whole node, and has one to spare.
      const unsigned unit = 2 * index_t::fan << index_.top;
      index_.room = round_up(2 * index_.leaves, unit) + unit;
      items_ = call.reserve<T>(index_.room);
    }
  }

  template <class Haystack, class Needles, class Out, class Before, class Result>
  void run(call& call, Haystack haystack, Needles needles, Out out, Before before, Result result) const {
    if constexpr (is_indexable<T>) {
      if (index_.leaves > 0) {
        constexpr auto kernel = indexed_search_kernel<Haystack, Needles, Out, Before, Result>;
        const index_t index{call[items_], index_.leaves, index_.room, index_.top};
        call.launch_each<build_index_kernel<Haystack>>(index.leaves, haystack, index);
        const count_t blocks =
            min(ceil_div(needle_count_, search_threads), call.resident_blocks<kernel>(search_threads));
        call.launch<kernel>(blocks, search_threads, haystack, item_count_, index, needles, needle_count_, out, before,
                            result);
        return;
      }
    }
    call.launch_each<binary_search_kernel<Needles, Haystack, Out, Before, Result>>(
        needle_count_, needles, needle_count_, haystack, item_count_, out, before, result);
  }

 private:
  count_t item_count_;
  count_t needle_count_;
  index_t index_{};  // Without leaves if there is none.
  scratch_array<T> items_{};
};

enum class search_for { lower_bound, upper_bound, presence };

template <search_for Wanted, class Haystack, class Needles, class Out, class Compare>
Out search(const char* name, const execution& where, Haystack first, Haystack last, Needles needles_first,
           Needles needles_last, Out out, Compare compare) {
  call call(name, where);
  const auto [item_count, needle_count] = detail::checked_search(call, first, last, needles_first, needles_last, out);
  if (Wanted != search_for::presence) call.require_holds<Out>("the output", item_count);
  const searcher<value_t<Haystack>> searcher(call, item_count, needle_count);
  if (call.begin()) {
    const before_bound<Wanted == search_for::upper_bound, Compare> before{compare};
    if constexpr (Wanted == search_for::presence) {
      searcher.run(call, first, needles_first, out, before, is_found<Haystack, Compare>{first, item_count, compare});
    } else {
      searcher.run(call, first, needles_first, out, before, the_bound{});
    }
  }
  return out + needle_count;
}

}  // namespace detail

// out[i] is the index of the first item of the sorted range [first, last) that is not before needle i.
template <class Haystack, class Needles, class Out, class Compare = less>
Out lower_bound(const execution& where, Haystack first, Haystack last, Needles needles_first, Needles needles_last,
                Out out, Compare compare = {}) {
  return detail::search<detail::search_for::lower_bound>("lower_bound", where, first, last, needles_first, needles_last,
                                                         out, compare);
}

// out[i] is the index of the first item that is after needle i.
template <class Haystack, class Needles, class Out, class Compare = less>
Out upper_bound(const execution& where, Haystack first, Haystack last, Needles needles_first, Needles needles_last,
                Out out, Compare compare = {}) {
  return detail::search<detail::search_for::upper_bound>("upper_bound", where, first, last, needles_first, needles_last,
                                                         out, compare);
}

// out[i] says whether an item is equivalent to needle i.
template <class Haystack, class Needles, class Out, class Compare = less>
Out binary_search(const execution& where, Haystack first, Haystack last, Needles needles_first, Needles needles_last,
                  Out out, Compare compare = {}) {
  return detail::search<detail::search_for::presence>("binary_search", where, first, last, needles_first, needles_last,
                                                      out, compare);
}

}  // namespace corank
