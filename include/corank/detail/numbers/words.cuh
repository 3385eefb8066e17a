// One pass of a block's radix sort over 32-bit words, each of which holds some bits of a key and the key's index.
#pragma once

#include "../../block/copy.cuh"
#include "../../block/scan.cuh"
#include "../../functional.cuh"

namespace corank::detail {

// A row is a word for each lane. Warps take rows in batches, and the last batch is padded.
inline constexpr int batch_rows = 4;
inline constexpr int batch_words = batch_rows * warp_size;

// Calls store(place, load(first, offset)) for a thread's places from `place` on, `Batch` loads at a time so that they
// overlap. `offset` is a constant, and the distance of the place from `first`.
template <int Threads, int Batch, class Load, class Store>
__device__ __forceinline__ void each_place(int place, int end, Load load, Store store) {
#pragma unroll 1
  for (; place + (Batch - 1) * Threads < end; place += Batch * Threads) {
    block::registers<decltype(load(0, 0)), Batch> loaded;
#pragma unroll
    for (int i = 0; i < Batch; ++i) loaded[i] = load(place, i * Threads);
#pragma unroll
    for (int i = 0; i < Batch; ++i) store(place + i * Threads, loaded[i]);
  }
  if constexpr (Batch > 1) detail::each_place<Threads, max(Batch / 4, 1)>(place, end, load, store);
}

// Calls visit(key) for each key of one or two bytes, in some thread of the block.
template <int Threads, class Bits, class Visit>
__device__ __forceinline__ void each_narrow_key(const Bits* keys, int count, Visit visit) {
  const vector_parts<Bits> parts(keys, count);
  const auto* const vectors = reinterpret_cast<const vector_t*>(keys + parts.head);
  detail::each_place<Threads, 4>(
      thread_index(), parts.vectors, [&](int first, int offset) { return vectors[first + offset]; },
      [&](int, vector_t loaded) {
#pragma unroll
        for (const unsigned word : {loaded.x, loaded.y, loaded.z, loaded.w}) {
#pragma unroll
          for (int bit = 0; bit < 32; bit += 8 * sizeof(Bits)) visit(static_cast<Bits>(word >> bit));
        }
      });
  if (thread_index() < parts.loose) visit(keys[parts.loose_index(thread_index())]);
}

__device__ inline unsigned warp_sum(unsigned value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return __reduce_add_sync(all_lanes, value);
#else
  return warp::sum(value);
#endif
}

// As block::scan, in half the time for being only a sum, and with 0 before the first thread.
template <int Threads>
__device__ block::scanned<unsigned> block_sum(unsigned value) {
  constexpr int warps = Threads / warp_size;
  __shared__ unsigned of_warps[warps];
  const unsigned through = warp::inclusive_scan(value, warp_size, plus{});
  if (lane_index() == warp_size - 1) of_warps[warp_index()] = through;
  __syncthreads();
  const unsigned other = of_warps[lane_index() % warps];
  return {through - value + warp_sum(lane_index() < warp_index() ? other : 0),
          warp_sum(lane_index() < warps ? other : 0)};
}

// Each warp counts each digit in half a cell, the first half of the warps in the low halves. Between passes the space
// serves other steps.
template <int Threads, int Digits>
struct alignas(16) warp_counters {
  static constexpr int threads = Threads;
  static constexpr int pairs = Threads / warp_size / 2;
  // What a word counts for: its size where a tile's bytes fit half a cell, which saves a multiplication.
  static constexpr unsigned unit = Threads <= 256 ? sizeof(unsigned) : 1;
  static_assert(Digits <= 2 * Threads);

  // After a pass of halves, the place of the first word with this digit.
  __device__ int begin_of(int digit) const { return static_cast<int>((cells[0][digit] & 0xffff) / unit); }

  // After any other pass, the place that follows the last.
  __device__ int end_of(int digit) const { return static_cast<int>((cells[pairs - 1][digit] >> 16) / unit); }

  template <class T>
  __device__ T* borrow(int byte_offset = 0) {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(cells) + byte_offset);
  }

  __device__ void clear(int digits) {
    if (2 * thread_index() >= digits) return;
#pragma unroll
    for (int pair = 0; pair < pairs; ++pair) own_cells(pair) = {0, 0};
  }

  // Turns the counts into first places. It holds a barrier.
  __device__ void scan(int digits) {
    const bool has_digits = 2 * thread_index() < digits;
    const auto add = [](uint2 a, uint2 b) { return uint2{a.x + b.x, a.y + b.y}; };
    const auto both_halves = [](unsigned cell) { return (cell & 0xffff) + (cell >> 16); };
    uint2 sum{0, 0};
#pragma unroll
    for (int pair = 0; pair < pairs; ++pair) sum = has_digits ? add(sum, own_cells(pair)) : sum;
    const unsigned first = detail::block_sum<Threads>(both_halves(sum.x + sum.y)).before;
    if (!has_digits) return;
    uint2 next{first * 0x10001 + (sum.x << 16), (first + both_halves(sum.x)) * 0x10001 + (sum.y << 16)};
    constexpr int batch = 4;
#pragma unroll
    for (int pair = 0; pair < pairs; pair += batch) {
      uint2 counts[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) counts[i] = own_cells(pair + i);
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        own_cells(pair + i) = next;
        next = add(next, counts[i]);
      }
    }
  }

  // A thread looks after two digits.
  __device__ uint2& own_cells(int pair) { return reinterpret_cast<uint2*>(cells[pair])[thread_index()]; }

  unsigned cells[pairs][Digits];
};

// A digit that is a field of the word. Like any digit for own_words::pass, it comes multiplied by the size of a cell.
struct bit_field {
  __device__ bit_field(int first_bit, int bits) : shift(first_bit - 2), mask(((1u << bits) - 1) * 4) {}
  __device__ unsigned operator()(unsigned word) const { return word >> shift & mask; }

  // The same, which the compiler cannot tell: it would keep every word's digit in a register from one use to the next.
  __device__ bit_field again() const {
    bit_field copy = *this;
    copy.shift = pinned(shift);
    return copy;
  }

  int shift;
  unsigned mask;
};

// Lanes with the same digit wait in line for its counter. A pass avoids that for one of these:
enum class crowds {
  whole_batches,  // A batch has one digit, as in sorted input. Looking for them costs next to nothing.
  few_digits,     // A row has only a few. Matching its lanes up takes more code, and time for each different digit.
};

// The words that one thread takes through a pass. Each warp holds consecutive rows.
//
// A word gets its place from an atomic addition to its digit's counter. That is stable if the lanes of a warp are
// served in ascending order, as they are on the cards tried, and takes an eighth of the time of ranking by votes. PTX
// does not promise it, so callers check the result, and fall back on sort_by_network().
template <int Threads, int Rows>
class own_words {
  static_assert(Rows % batch_rows == 0 && Rows <= 32);

 public:
  __device__ explicit own_words(int count) {
    const int rows = ceil_div(count, Threads * batch_rows) * batch_rows;
    const int warp_first = warp_index() * rows * warp_size;
    first_ = warp_first + lane_index();
    rows_ = min(ceil_div(count - warp_first, batch_words) * batch_rows, rows);
  }

  // Only the last warp has padding. It gets a key that no other follows, and so sorts to the end.
  template <class Bits>
  __device__ void pad(Bits* keys, int count, Bits greatest) const {
#pragma unroll 1
    for (int place = first_ + (rows_ - 1) * warp_size; place >= max(count, first_); place -= warp_size) {
      keys[place] = greatest;
    }
  }

  // `words_at(place, words)` gives a batch at once, whose places are a warp apart.
  template <class WordsAt>
  __device__ __forceinline__ void fill_batches(WordsAt words_at) {
    const int first = pinned(first_);
    each_batch([&](int row) { words_at(first + row * warp_size, words_ + row); });
  }

  template <class WordAt>
  __device__ __forceinline__ void fill(WordAt word_at) {
    fill_batches([&](int first, unsigned* words) {
#pragma unroll
      for (int i = 0; i < batch_rows; ++i) words[i] = word_at(first + i * warp_size);
    });
  }

  // Writes all the block's words to `sorted` in the order of a digit below `digits`. The whole block calls it alike,
  // when the counters are no longer in use; it ends with a barrier.
  //
  // `Halves` are words that hold only a key of 16 bits so far. They keep their rank in the upper half for a while,
  // which saves the second round of atomics, and end with their index there.
  template <crowds Crowds, bool Halves = false, class Digit, class Counters>
  __device__ __forceinline__ void pass(Digit digit_of, int digits, Counters& counters, unsigned* sorted) {
    counters.clear(digits);
    const unsigned crowded = crowded_rows<Crowds>(digit_of.again());
    __syncthreads();

    char* const own = reinterpret_cast<char*>(counters.cells[warp_index() % Counters::pairs]);
    const bool high = warp_index() >= Counters::pairs;
    const unsigned step = high ? Counters::unit << 16 : Counters::unit;
    const auto cell_of = [&](unsigned digit) { return reinterpret_cast<unsigned*>(own + digit); };
    // Counts each batch, and calls use(row, cells) with its words' cells as they were.
    const auto count_all = [&](bool uses_cells, auto use) {
      const Digit digit = digit_of.again();
      unsigned cells[batch_rows];
      if (Crowds == crowds::few_digits && crowded != 0) {
        return each_batch([&](int row) {
#pragma unroll
          for (int i = 0; i < batch_rows; ++i) {
            const unsigned own_digit = digit(words_[row + i]);
            const unsigned peers = __match_any_sync(all_lanes, own_digit);
            const unsigned rank = __popc(peers & ((1u << lane_index()) - 1));
            // The last of the peers adds for them all.
            cells[i] = peers >> lane_index() == 1 ? atomicAdd(cell_of(own_digit), (rank + 1) * step) : 0;
            if (uses_cells) cells[i] = __shfl_sync(all_lanes, cells[i], 31 - __clz(peers)) + rank * step;
          }
          use(row, cells);
        });
      }
      each_batch([&](int row) {
        if (Crowds == crowds::whole_batches && (crowded >> row & 1) != 0) {
          unsigned first = lane_index() == 0 ? atomicAdd(cell_of(digit(words_[row])), step * batch_words) : 0;
          if (uses_cells) first = __shfl_sync(all_lanes, first, 0);
#pragma unroll
          for (int i = 0; i < batch_rows; ++i) cells[i] = first + (i * warp_size + lane_index()) * step;
        } else {
#pragma unroll
          for (int i = 0; i < batch_rows; ++i) cells[i] = atomicAdd(cell_of(digit(words_[row + i])), step);
        }
        use(row, cells);
      });
    };
    count_all(Halves, [&](int row, const unsigned* cells) {
#pragma unroll
      for (int i = 0; i < batch_rows; ++i) {
        if (Halves) words_[row + i] = __byte_perm(words_[row + i], cells[i], high ? 0x7610 : 0x5410);
      }
    });
    __syncthreads();
    counters.scan(digits);
    __syncthreads();

    const unsigned half = high ? 0x4432 : 0x4410;
    const auto store = [&, first = pinned(first_)](int row, const unsigned* cells) {
#pragma unroll
      for (int i = 0; i < batch_rows; ++i) {
        const unsigned word = words_[row + i];
        const unsigned place = __byte_perm(cells[i], 0, half) + (Halves ? word >> 16 : 0);
        *reinterpret_cast<unsigned*>(reinterpret_cast<char*>(sorted) + place * (4 / Counters::unit)) =
            Halves ? __byte_perm(word, first + (row + i) * warp_size, 0x5410) : word;
      }
    };
    if constexpr (Halves) {
      each_batch([&, digit = digit_of.again()](int row) {
        unsigned cells[batch_rows];
#pragma unroll
        for (int i = 0; i < batch_rows; ++i) cells[i] = *cell_of(digit(words_[row + i]));
        store(row, cells);
      });
    } else {
      count_all(true, store);
    }
    __syncthreads();
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void each_batch(Visit visit) const {
#pragma unroll
    for (int row = 0; row < Rows; row += batch_rows) {
      if (row >= rows_) return;
      visit(row);
    }
  }

  // A bit for each row that begins a crowded batch. For few digits, the warp's first row speaks for all.
  template <crowds Crowds, class Digit>
  __device__ __forceinline__ unsigned crowded_rows(Digit digit) const {
    const auto of_first_lane = [&](int row) { return __shfl_sync(all_lanes, digit(words_[row]), 0); };
    if constexpr (Crowds == crowds::few_digits) {
      constexpr int most_digits = 4;
      const unsigned own = digit(words_[0]);
      if (__popc(__ballot_sync(all_lanes, own == of_first_lane(0))) < warp_size / most_digits / 2) return 0;
      const bool is_last = __match_any_sync(all_lanes, own) >> lane_index() == 1;
      return __popc(__ballot_sync(all_lanes, is_last)) <= most_digits ? ~0u : 0;
    } else {
      if (rows_ <= 0 || __any_sync(all_lanes, digit(words_[0]) != digit(words_[1]))) return 0;
      unsigned crowded = 0;
      each_batch([&](int row) {
        const unsigned first = of_first_lane(row);
        unsigned differing = 0;
#pragma unroll
        for (int i = row; i < row + batch_rows; ++i) differing |= digit(words_[i]) ^ first;
        if (__all_sync(all_lanes, differing == 0)) crowded |= 1u << row;
      });
      return crowded;
    }
  }

  // Left undefined, the unused ones would hold their registers through the whole kernel.
  unsigned words_[Rows] = {};
  int first_;
  int rows_;
};

// A bitonic sort, which is slow and relies on nothing. The whole block calls it alike, after a barrier; it ends with
// one.
template <int Threads, class Precedes>
__device__ void sort_by_network(unsigned* words, int count, Precedes precedes) {
#pragma unroll 1
  for (int width = 1; width < count; width *= 2) {
#pragma unroll 1
    for (int distance = width; distance > 0; distance /= 2) {
#pragma unroll 1
      for (int low = thread_index(); low < count; low += Threads) {
        const int high = low ^ (distance == width ? 2 * width - 1 : distance);
        if (low < high && high < count && precedes(words[high], words[low])) {
          const unsigned word = words[low];
          words[low] = words[high];
          words[high] = word;
        }
      }
      __syncthreads();
    }
  }
}

}  // namespace corank::detail
