// The part of a dense vector that a block keeps in shared memory, for reads at scattered places.
//
// The L1 cache does this badly: each read that misses takes a whole line for one sector, and the matrix streams through
// it too. What it misses is then limited by the number of requests that the L2 cache can look up.
#pragma once

#include "../block/copy.cuh"
#include "../block/scan.cuh"

namespace corank::detail {

template <class X, class Column>
class vector_slice {
  using index = std::conditional_t<sizeof(Column) <= sizeof(unsigned), unsigned, std::uint64_t>;

 public:
  // Each thread names one of the `reads` columns that the block will read. The slice begins at the least of those, and
  // ends by the greatest, as the vector's length is unknown. It stays empty if it would save less than it costs. The
  // whole block calls it alike; it holds barriers.
  template <int Threads>
  __device__ static vector_slice around(const X* x, Column sample, bool has_sample, count_t reads, int capacity) {
    if (capacity == 0) return {0, 0};
    const auto column = static_cast<index>(sample);
    const extent sampled =
        block::scan<Threads>(has_sample ? extent{column, column} : extent{~index{0}, 0}, Threads, widest{}).total;
    const index first = sampled.first - sampled.first % items_per_vector<X>;
    const index count = min<index>(sampled.last - first, capacity - 1) + 1;
    const int hits = __syncthreads_count(has_sample && column - first < count);
    if (reads * hits / Threads * sector_bytes < static_cast<count_t>(count * sizeof(X))) return {0, 0};
    block::start_load<Threads>(x + first, static_cast<int>(count), room());
    block::finish_loads();
    return {first, count};
  }

  __device__ bool empty() const { return count_ == 0; }

  __device__ X read(const X* x, Column column) const {
    const index place = static_cast<index>(column) - first_;
    const X* const base = detail::pinned(place < count_ ? by_column_ : x);
    return base[column];
  }

 private:
  struct extent {
    index first;
    index last;
  };

  struct widest {
    __device__ extent operator()(extent a, extent b) const { return {min(a.first, b.first), max(a.last, b.last)}; }
  };

  __device__ vector_slice(index first, index count)
      : first_(first), count_(count), by_column_(detail::pinned(room()) - first) {}

  __device__ static X* room() {
    extern __shared__ __align__(cache_line_bytes) unsigned char corank_slice_bytes[];
    return reinterpret_cast<X*>(corank_slice_bytes);
  }

  index first_;
  index count_;
  const X* by_column_;  // A generic address, since one of shared memory has too few bits to be moved this far.
};

}  // namespace corank::detail
