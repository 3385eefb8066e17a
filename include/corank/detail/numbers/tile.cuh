// A block's tile of keys and values in shared memory: loading it from one place or from many runs, and storing it.
#pragma once

#include "../../block/copy.cuh"
#include "words.cuh"

namespace corank::detail {

inline constexpr int number_threads = 256;
inline constexpr int number_warps = number_threads / warp_size;

// A word is some bits of a key's code, or a bucket's number, above the key's index in its tile.
inline constexpr int index_bits = 14;
inline constexpr unsigned index_mask = (1u << index_bits) - 1;
inline constexpr int word_key_bits = 32 - index_bits;
inline constexpr int most_digit_bits = word_key_bits / 2;
inline constexpr int most_digits = 1 << most_digit_bits;

using digit_counters = warp_counters<number_threads, most_digits>;

// Calls visit(step, earlier, later) for the pairs of neighbouring words that fall to this thread. The later word is at
// place_of_pair(step), and word 0 is paired with itself. `count` includes the padding.
template <class Visit>
__device__ __forceinline__ void each_pair(const unsigned* words, int count, Visit visit) {
  struct five {
    unsigned earlier;
    uint4 own;
  };
  const auto load = [&](int first, int offset) {
    const uint4 own = reinterpret_cast<const uint4*>(words)[first + offset];
    const unsigned before_warp = words[max(4 * ((first & -warp_size) + offset) - 1, 0)];
    const unsigned before_lane = __shfl_up_sync(all_lanes, own.w, 1);
    return five{lane_index() == 0 ? before_warp : before_lane, own};
  };
  int step = 0;
  detail::each_place<number_threads, 4>(thread_index(), count / 4, load, [&](int, const five& loaded) {
    visit(step++, loaded.earlier, loaded.own.x);
    visit(step++, loaded.own.x, loaded.own.y);
    visit(step++, loaded.own.y, loaded.own.z);
    visit(step++, loaded.own.z, loaded.own.w);
  });
}

__device__ inline int place_of_pair(int step) { return 4 * (thread_index() + step / 4 * number_threads) + step % 4; }

// The whole block calls it alike; it ends with a barrier.
__device__ inline bool ascend(const unsigned* words, int count) {
  bool descends = false;
  detail::each_pair(words, count, [&](int, unsigned earlier, unsigned later) { descends |= earlier > later; });
  return __syncthreads_or(descends) == 0;
}

struct no_value {};

template <class Value>
inline constexpr int value_bytes = std::is_same_v<Value, no_value> ? 0 : sizeof(Value);

template <class Bits, class Value>
struct arrays {
  Bits* keys;
  Value* values;
};

// As pinned(), for an address that the compiler should still know to be global.
template <class T>
__device__ T* pinned_global(T* pointer) {
  return static_cast<T*>(__cvta_global_to_generic(pinned(__cvta_generic_to_global(pointer))));
}

// Choosing between a kernel's arguments by reference would copy them to local memory.
template <class Bits, class Value>
__device__ arrays<Bits, Value> either(bool first, arrays<Bits, Value> a, arrays<Bits, Value> b) {
  return {first ? a.keys : b.keys, first ? a.values : b.values};
}

// Starts to load values to about `shared`, and returns where. If there are none, `index_of(place)` stands in.
template <int Threads, class Value, class IndexOf>
__device__ Value* start_load_values(const Value* values, count_t first, int count, Value* shared, IndexOf index_of) {
  if constexpr (std::is_same_v<Value, std::uint32_t>) {
    if (values == nullptr) {
      for (int place = thread_index(); place < count; place += Threads) shared[place] = index_of(place);
      return shared;
    }
  }
  shared = block::aligned_like(shared, values + first);
  block::start_load<Threads>(values + first, count, shared);
  return shared;
}

template <class Bits, class Value>
struct number_shape {
  static constexpr int item_bytes = sizeof(unsigned) + sizeof(Bits) + value_bytes<Value>;
  static constexpr int threads = number_threads;
  static constexpr int blocks = item_bytes <= 8 ? 3 : 2;
  static constexpr int rows = min(round_up(176 * 1024 / blocks / item_bytes / threads, batch_rows), 32);

  static constexpr int shared_bytes(int capacity) { return capacity * item_bytes + 2 * cache_line_bytes; }
};

// Neighbouring buckets of a partitioned segment. Each of its tiles holds one run of them, and a row of a table says
// where that starts and ends.
struct column {
  struct run {
    int start;
    int length;
  };

  __device__ run run_in(int tile) const {
    const std::uint16_t* const entry = starts + count_t{tile} * stride;
    __builtin_assume(__isGlobal(entry));
    return {entry[0], entry[to_end] - entry[0]};
  }

  const std::uint16_t* starts;  // Null for a segment that has not been partitioned, and so is in one piece.
  count_t begin;                // Of the segment.
  count_t to_end;               // From a start to the end of the same run.
  int stride;                   // From one tile's start to the next.
  int tiles;
};

// A place in a column: so many items after the start of the run in one tile.
struct column_place {
  int tile;
  count_t skip;
};

// The runs of `Count` tiles for each thread, and the ranks of their first items.
template <int Count>
struct scanned_runs {
  static constexpr int tiles = Count * number_threads;

  // The whole block calls it alike; it holds one barrier, and another must precede the next call.
  __device__ scanned_runs(const column& source, int first_tile) {
    unsigned sum = 0;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const int tile = first_tile + thread_index() * Count + i;
      runs[i] = tile < source.tiles ? source.run_in(tile) : column::run{0, 0};
    }
#pragma unroll
    for (const column::run& run : runs) sum += run.length;
    const auto scanned = detail::block_sum<number_threads>(sum);
    first_rank = static_cast<int>(scanned.before);
    total = static_cast<int>(scanned.total);
  }

  // Calls visit(tile, start, rank, length) for the thread's runs, tiles and ranks counting from the first.
  template <class Visit>
  __device__ void each(Visit visit) const {
    int rank = first_rank;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      visit(thread_index() * Count + i, runs[i].start, rank, runs[i].length);
      rank += runs[i].length;
    }
  }

  column::run runs[Count];
  int first_rank;
  int total;
};

template <class Bits, class Value>
class number_tile {
  static constexpr bool has_values = value_bytes<Value> > 0;

  // What a row of places needs to find its items: the places where runs begin, and the mark of a run that began
  // earlier.
  struct alignas(8) row_marks {
    unsigned heads;
    int entering;
  };

  struct item {
    Bits key;
    Value value;
  };

 public:
  // Bytes of the counters that loads borrow.
  static constexpr int borrowed_bytes = number_threads * sizeof(row_marks);

  __device__ explicit number_tile(int capacity) {
    alignas(cache_line_bytes) extern __shared__ vector_t number_tile_memory[];
    words = reinterpret_cast<unsigned*>(number_tile_memory);
    keys = reinterpret_cast<Bits*>(words + capacity);
    values = reinterpret_cast<Value*>(reinterpret_cast<char*>(keys + capacity) + cache_line_bytes);
  }

  // Each load is complete after block::finish_loads().
  template <class IndexOf>
  __device__ void start_load(const arrays<Bits, Value>& from, count_t first, int count, IndexOf index_of) {
    keys = block::aligned_like(keys, from.keys + first);
    block::start_load<number_threads>(from.keys + first, count, keys);
    if constexpr (has_values)
      values = detail::start_load_values<number_threads>(from.values, first, count, values, index_of);
  }

  // Loads `count` items of a column from `next`, which it moves on. Tiles are `tile_items` apart.
  //
  // Neighbouring threads load neighbouring items, whatever the runs' lengths. A run's mark is the distance from its
  // places to its items. It leaves that in the word of its first place, and with every row that it enters.
  __device__ void start_gather(const arrays<Bits, Value>& from, const column& source, int tile_items,
                               column_place& next, int count, digit_counters& counters) {
    using step = scanned_runs<2>;
    row_marks* const rows = counters.borrow<row_marks>();
    // The place in this tile of the step's first item.
    count_t origin = -next.skip;
#pragma unroll 1
    for (;; next.tile += step::tiles) {
      rows[thread_index()] = {0, 0};
      const step runs(source, next.tile);
      if (origin + runs.total > 0) {
        const auto offset = static_cast<int>(origin);
        runs.each([&](int tile, int start, int rank, int length) {
          mark(max(offset + rank, 0), min(offset + rank + length, count), tile * tile_items + start - (offset + rank),
               rows);
        });
        __syncthreads();
        const count_t first = source.begin + count_t{next.tile} * tile_items;
        copy_marked({from.keys + first, from.values + (has_values ? first : 0)}, max(offset, 0),
                    min(offset + runs.total, count), rows);
      }
      if (origin + runs.total >= count) break;
      origin += runs.total;
      __syncthreads();
    }
    next.skip = count - origin;
  }

  // Stores the items in the order of the words, or else as they are. Keys are left out if there is no array for them.
  template <class OutValue>
  __device__ void store(const arrays<Bits, OutValue>& to, count_t first, int count, bool permuted) const {
    Bits* const out_keys = to.keys + first;
    // Writing part of a sector costs several times as much as writing all of it, so warps begin where sectors do.
    const int lead = static_cast<int>(reinterpret_cast<std::uintptr_t>(out_keys) / sizeof(Bits) % warp_size);
    OutValue* const out_values = to.values + (has_values ? first : 0);
    const auto store_all = [&](auto source_of) {
      const auto load = [&](int own, int offset) { return item_at({keys, values}, source_of(own + offset)); };
      const auto store = [&](int place, const item& loaded) {
        if (!has_values || to.keys != nullptr) out_keys[place] = loaded.key;
        if constexpr (has_values) out_values[place] = loaded.value;
      };
      const int own = thread_index() - lead;
      detail::each_place<number_threads, 8>(own < 0 ? own + number_threads : own, count, load, store);
    };
    if (permuted) {
      store_all([&](int place) { return static_cast<int>(words[place] & index_mask); });
    } else {
      store_all([](int place) { return place; });
    }
  }

  unsigned* words;
  Bits* keys;
  Value* values;

 private:
  __device__ static item item_at(const arrays<Bits, Value>& from, int index) {
    if constexpr (has_values) {
      return {from.keys[index], from.values[index]};
    } else {
      return {from.keys[index], {}};
    }
  }

  // The whole warp calls it, and shares the work on long runs.
  __device__ void mark(int begin, int end, int distance, row_marks* rows) {
    constexpr int most_own_rows = 4;
    const int first_row = (begin >> 5) + 1;
    const int last_row = begin < end ? (end - 1) >> 5 : -1;
    if (begin < end) {
      atomicOr(&rows[begin >> 5].heads, 1u << (begin & 31));
      words[begin] = distance;
    }
#pragma unroll
    for (int i = 0; i < most_own_rows; ++i) {
      if (first_row + i <= last_row) rows[first_row + i].entering = distance;
    }
#pragma unroll 1
    for (unsigned lanes = __ballot_sync(all_lanes, first_row + most_own_rows <= last_row); lanes != 0;
         lanes &= lanes - 1) {
      const int3 run = warp::shuffle(int3{first_row, last_row, distance}, __ffs(static_cast<int>(lanes)) - 1);
#pragma unroll 1
      for (int row = run.x + most_own_rows + lane_index(); row <= run.y; row += warp_size) rows[row].entering = run.z;
    }
  }

  __device__ void copy_marked(arrays<Bits, Value> from, int begin, int end, const row_marks* rows) {
    from = {pinned_global(from.keys), pinned_global(from.values)};
    const unsigned up_to_own = ~0u >> (warp_size - 1 - lane_index());
    const auto source_of = [&](int own, int offset) {
      const row_marks row = rows[(own >> 5) + offset / warp_size];
      unsigned head = 0;
      asm("bfind.u32 %0, %1;" : "=r"(head) : "r"(row.heads & up_to_own));
      const unsigned* const marks = words + (own & -warp_size) + offset;
      return own + offset + ((row.heads & up_to_own) == 0 ? row.entering : static_cast<int>(marks[head]));
    };
    int first = (begin & -warp_size) + thread_index();
    if (first < begin) first += number_threads;
    if constexpr (is_one_access<Bits> && (!has_values || is_one_access<Value>)) {
      detail::each_place<number_threads, 8>(first, end, source_of, [&](int place, int source) {
        detail::start_copy(from.keys + source, keys + place);
        if constexpr (has_values) detail::start_copy(from.values + source, values + place);
      });
    } else {
      // Items that cannot be copied asynchronously wait in registers, many at a time.
      detail::each_place<number_threads, sizeof(item) <= 8 ? 16 : 8>(
          first, end, [&](int own, int offset) { return item_at(from, source_of(own, offset)); },
          [&](int place, const item& loaded) {
            keys[place] = loaded.key;
            if constexpr (has_values) values[place] = loaded.value;
          });
    }
  }
};

}  // namespace corank::detail
