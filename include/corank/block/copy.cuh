// A block's copies between global and shared memory, 16 bytes a thread wherever the iterator is a plain pointer.
#pragma once

#include "../detail/basics.cuh"
#include "storage.cuh"

namespace corank::detail {

using vector_t = uint4;

inline constexpr std::size_t vector_bytes = sizeof(vector_t);
inline constexpr std::size_t cache_line_bytes = 128;
inline constexpr int sector_bytes = 32;

template <class T>
inline constexpr bool packs_into_vectors = std::is_trivially_copyable_v<T> && sizeof(vector_t) % sizeof(T) == 0;

template <class It, class T>
inline constexpr bool is_vector_pointer =
    packs_into_vectors<T> && (std::is_same_v<It, T*> || std::is_same_v<It, const T*>);

template <class T>
inline constexpr int items_per_vector = packs_into_vectors<T> ? static_cast<int>(vector_bytes / sizeof(T)) : 1;

// Copies are made by a whole block of `Threads`, or by one warp of it if `Threads` is 32.
template <int Threads>
__device__ int index_among() {
  return Threads == warp_size ? lane_index() : thread_index();
}

// How many bytes past a vector's start `pointer` lies.
__device__ inline int misalignment(const void* pointer) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(pointer) % sizeof(vector_t));
}

// Reads a batch before writing any of it, so that the reads' latencies overlap.
template <int Threads, class T, class In, class Out>
__device__ void copy_in_batches(In in, int count, Out out) {
  constexpr int batch = clamp(static_cast<int>(128 / sizeof(T)), 1, 8);
#pragma unroll 1
  for (int first = index_among<Threads>(); first < count; first += batch * Threads) {
    block::registers<T, batch> items;
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if constexpr (std::is_pointer_v<In>) {
        if (first + i * Threads < count) items[i] = in[first + i * Threads];
      } else {
        // Reading the last item again costs less than a branch, which would make each read wait for the one before.
        items[i] = detail::read(in, min(first + i * Threads, count - 1));
      }
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if (first + i * Threads < count) out[first + i * Threads] = items[i];
    }
  }
}

// Copies one object from global to shared memory, without waiting for it where the hardware can. A `Greedy` copy
// also has the L2 cache fetch the 256 bytes around the object, for neighbours who will want them.
template <class T, bool Greedy = false>
__device__ void start_copy(const T* global, T* shared) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (is_one_access<T>) {
    const auto to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
    const std::size_t from = __cvta_generic_to_global(global);
    if constexpr (Greedy && sizeof(T) == 16) {
      asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
    } else if constexpr (Greedy) {
      asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(sizeof(T))
                   : "memory");
    } else if constexpr (sizeof(T) == 16) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
    } else {
      asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(sizeof(T)) : "memory");
    }
    return;
  }
#endif
  *shared = *global;
}

template <int Threads, bool Greedy>
__device__ void start_vector_copies(const vector_t* global, int count, vector_t* shared) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#pragma unroll 2
  for (int i = index_among<Threads>(); i < count; i += Threads)
    detail::start_copy<vector_t, Greedy>(global + i, shared + i);
#else
  detail::copy_in_batches<Threads, vector_t>(global, count, shared);
#endif
}

// Whether a range has `start_copy(index, shared)`, which copies one item as the function above does.
template <class It, class T, class = void>
inline constexpr bool starts_own_copies = false;

template <class It, class T>
inline constexpr bool starts_own_copies<It, T, std::enable_if_t<std::is_same_v<typename It::copies_async_to, T>>> =
    true;

// A range as the items before its first whole vector, the whole vectors, and the items after them.
template <class T>
struct vector_parts {
  __device__ vector_parts(const T* first, int count)
      : head(min(count, static_cast<int>((sizeof(vector_t) - misalignment(first)) % sizeof(vector_t) / sizeof(T)))),
        vectors((count - head) / items_per_vector<T>),
        loose(count - vectors * items_per_vector<T>) {}

  // The index of the n-th item that is in no whole vector; there are fewer than a warp's worth.
  __device__ int loose_index(int n) const { return n < head ? n : n + vectors * items_per_vector<T>; }

  int head;
  int vectors;
  int loose;
};

}  // namespace corank::detail

namespace corank::block {

// The most items that aligned_like skips.
template <class T>
inline constexpr int alignment_slack = detail::items_per_vector<T> - 1;

// The first place at or after `shared` from which copies to or from `global` can move whole vectors.
template <class T, class It>
__device__ T* aligned_like(T* shared, It global) {
  if constexpr (detail::is_vector_pointer<It, T>) {
    const unsigned bytes = detail::misalignment(global) - detail::misalignment(shared);
    const std::size_t items = bytes % sizeof(detail::vector_t) / sizeof(T);
    return shared + items;
  } else {
    return shared;
  }
}

// Has the L2 cache fetch 256 bytes at a time, which pays where neighbouring blocks read on and nothing was prefetched.
using greedy = std::true_type;

// Starts to copy `count` items to shared memory. They may be read after finish_loads().
template <int Threads, class It, class T, class Greedy = std::false_type>
__device__ void start_load(It global, int count, T* shared, Greedy = {}) {
  if constexpr (detail::is_vector_pointer<It, T>) {
    if (detail::misalignment(global) == detail::misalignment(shared) && detail::misalignment(global) % sizeof(T) == 0) {
      const detail::vector_parts<T> parts(global, count);
      detail::start_vector_copies<Threads, Greedy::value>(
          reinterpret_cast<const detail::vector_t*>(global + parts.head), parts.vectors,
          reinterpret_cast<detail::vector_t*>(shared + parts.head));
      if (detail::index_among<Threads>() < parts.loose) {
        const int index = parts.loose_index(detail::index_among<Threads>());
        detail::start_copy<T>(global + index, shared + index);
      }
    } else {
#pragma unroll 1
      for (int i = detail::index_among<Threads>(); i < count; i += Threads)
        detail::start_copy<T>(global + i, shared + i);
    }
  } else if constexpr (detail::starts_own_copies<It, T>) {
#pragma unroll 2
    for (int i = detail::index_among<Threads>(); i < count; i += Threads) global.start_copy(i, shared + i);
  } else {
    detail::copy_in_batches<Threads, T>(global, count, shared);
  }
}

// A barrier of the block that also waits for its loads.
__device__ inline void finish_loads() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

// Copies `count` items from shared memory, where a barrier must have made them visible. A `Streaming` copy tells the
// caches that nothing will read the items soon.
template <int Threads, bool Streaming = false, class T, class It>
__device__ void store(const T* shared, int count, It global) {
  if constexpr (detail::is_vector_pointer<It, T>) {
    if (detail::misalignment(global) == detail::misalignment(shared) && detail::misalignment(global) % sizeof(T) == 0) {
      const detail::vector_parts<T> parts(global, count);
      const auto* from = reinterpret_cast<const detail::vector_t*>(shared + parts.head);
      auto* to = reinterpret_cast<detail::vector_t*>(global + parts.head);
#pragma unroll 2
      for (int i = detail::index_among<Threads>(); i < parts.vectors; i += Threads) {
        Streaming ? __stcs(to + i, from[i]) : void(to[i] = from[i]);
      }
      if (detail::index_among<Threads>() < parts.loose) {
        const int index = parts.loose_index(detail::index_among<Threads>());
        global[index] = shared[index];
      }
      return;
    }
  }
  int first = detail::index_among<Threads>();
  if constexpr (detail::is_vector_pointer<It, T>) {
    // Each warp's writes then begin where a 32-byte sector does.
    first -= static_cast<int>(reinterpret_cast<std::uintptr_t>(global) % detail::sector_bytes / sizeof(T));
    if (first >= 0 && first < count) global[first] = shared[first];
    first += Threads;
  }
#pragma unroll 4
  for (int i = first; i < count; i += Threads) global[i] = shared[i];
}

// Writes the first `count` of a thread's items to consecutive places. `count` may be negative or exceed `Items`.
template <class T, int Items>
__device__ void spill(const registers<T, Items>& items, int count, T* shared) {
  shared = static_cast<T*>(__cvta_shared_to_generic(detail::pinned<unsigned>(__cvta_generic_to_shared(shared))));
  // One instruction turns seven bits of a mask into predicates, where comparing with `count` would take seven.
#pragma unroll
  for (int first = 0; first < Items; first += 32) {
    const unsigned wanted = __funnelshift_lc(~0u, 0, detail::max(count - first, 0));
#pragma unroll
    for (int i = first; i < detail::min(first + 32, Items); ++i) {
      if ((wanted >> (i - first) & 1) != 0) shared[i] = items[i];
    }
  }
}

// Asks for a range to be brought into the L2 cache; does nothing unless `global` is a pointer.
template <int Threads, class It>
__device__ void prefetch(It global, int count) {
  if constexpr (std::is_pointer_v<It>) {
    constexpr int step = detail::max(static_cast<int>(detail::cache_line_bytes / sizeof(*global)), 1);
#pragma unroll 1
    for (int i = detail::index_among<Threads>() * step; i < count; i += Threads * step) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(global + i)));
    }
  }
}

}  // namespace corank::block
