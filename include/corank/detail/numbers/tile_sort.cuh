// Finds the stable order of a tile of numbers in shared memory. The numbers stay where they are.
//
// Words hold 18 bits of a code. Where the tile's range takes more, its leading bits usually decide all but a few ties,
// which are put right one by one. Failing that, a radix sort goes through more of the bits, a word's worth a round.
#pragma once

#include "tile.cuh"

namespace corank::detail {

template <class Code>
struct code_range {
  Code low;
  Code high;
};

template <class Code>
__device__ int bit_width(Code value) {
  return sizeof(Code) == 8 ? 64 - __clzll(static_cast<long long>(value)) : 32 - __clz(static_cast<int>(value));
}

template <class Code>
__device__ Code warp_minimum(Code value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Code) == 4) {
    return __reduce_min_sync(all_lanes, value);
  } else {
    const Code upper = __reduce_min_sync(all_lanes, static_cast<unsigned>(value >> 32));
    return upper << 32 | __reduce_min_sync(all_lanes, value >> 32 == upper ? static_cast<unsigned>(value) : ~0u);
  }
#else
  for (int distance = 1; distance < warp_size; distance *= 2) {
    value = min(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
#endif
}

// The least and the greatest of all threads' ranges. The whole block calls it alike; it holds one barrier, and another
// must precede the next call.
template <class Code>
__device__ code_range<Code> block_range(code_range<Code> own) {
  __shared__ code_range<Code> of_warps[number_warps];
  const auto of_warp = [](code_range<Code> range) {
    return code_range<Code>{detail::warp_minimum(range.low), ~detail::warp_minimum<Code>(~range.high)};
  };
  own = of_warp(own);
  if (lane_index() == 0) of_warps[warp_index()] = own;
  __syncthreads();
  return of_warp(of_warps[lane_index() % number_warps]);
}

template <class Order>
__device__ code_range<typename Order::code> range_of(const typename Order::bits* keys, int count, Order order) {
  code_range<typename Order::code> own{Order::last, 0};
  detail::each_place<number_threads, 8>(
      thread_index(), count, [&](int first, int offset) { return order(keys[first + offset]); },
      [&](int, auto code) { own = {min(own.low, code), max(own.high, code)}; });
  return detail::block_range(own);
}

// Short rows of one length share a tile, and a row's number then leads its keys' codes.
struct packed_rows {
  __host__ __device__ static packed_rows of_length(int length) { return {0xffff'ffffu / length}; }
  __device__ unsigned row_of(unsigned index) const { return __umulhi(index + 1, reciprocal); }

  unsigned reciprocal = 0;  // Rounded down; 0 for one row.
};

template <int Rows, class Order>
class tile_sorter {
  using code = typename Order::code;

 public:
  // The range must be the keys', and hold more than one code.
  __device__ tile_sorter(typename Order::bits* keys, int count, code_range<code> range, packed_rows rows, Order order,
                         unsigned* words, digit_counters& counters)
      : keys_(keys), count_(count), low_(range.low), rows_(rows), order_(order), words_(words), counters_(counters) {
    const int row_bits = detail::bit_width(rows.row_of(padded_count() - 1));
    own_words<number_threads, Rows>(count).pad(keys, count, order.key_of(range.high));
    const int key_bits = detail::bit_width(range.high - range.low);
    top_bits_ = min(row_bits + key_bits, word_key_bits);
    top_shift_ = row_bits + key_bits - top_bits_;
    row_unit_ = row_bits == 0 ? 0 : 1u << (index_bits + top_bits_ - row_bits);
  }

  // Leaves the index of the n-th key in words[n]. The leading bits of floats that span many magnitudes say
  // little, and those start with two rounds. The whole block calls it alike, after a barrier; it ends with one.
  __device__ __forceinline__ void run(bool spans_magnitudes) {
#pragma unroll 1
    for (int rounds = min(spans_magnitudes ? 2 : 1, all_rounds());; rounds = min(2 * rounds, all_rounds())) {
      sort_leading(rounds);
      if (settle_ties(shift_of(rounds - 1))) return;
      if (rounds == all_rounds()) break;
    }
    detail::sort_by_network<number_threads>(words_, padded_count(), [&](unsigned a, unsigned b) {
      const unsigned x = a & index_mask;
      const unsigned y = b & index_mask;
      return rows_.row_of(x) != rows_.row_of(y) ? x < y : precedes(a, b);
    });
  }

  // Sorts only until the words at the places `place_of(0)` to `place_of(places - 1)` seem settled, and checks nothing.
  template <class PlaceOf>
  __device__ __forceinline__ void run_roughly(int places, PlaceOf place_of) {
#pragma unroll 1
    for (int rounds = min(sizeof(code) == 8 ? 2 : 1, all_rounds());; rounds = all_rounds()) {
      sort_leading(rounds);
      if (rounds == all_rounds()) return;
      bool unsettled = false;
      for (int n = thread_index() + 1; n < places; n += number_threads) {
        const code differing = code_of(words_[place_of(n - 1)]) ^ code_of(words_[place_of(n)]);
        unsettled |= differing != 0 && differing >> shift_of(rounds - 1) == 0;
      }
      if (__syncthreads_or(unsettled) == 0) return;
    }
  }

 private:
  static constexpr int most_inversions = 1024;
  static constexpr int longest_tie = 16;

  __device__ int all_rounds() const { return 1 + ceil_div(top_shift_, word_key_bits); }
  __device__ int padded_count() const { return round_up(count_, batch_words); }
  __device__ code code_of(unsigned word) const { return order_(keys_[word & index_mask]) - low_; }
  __device__ int shift_of(int round) const { return max(top_shift_ - round * word_key_bits, 0); }

  // Within one row.
  __device__ bool precedes(unsigned a, unsigned b) const {
    const code x = code_of(a);
    const code y = code_of(b);
    return x < y || (x == y && (a & index_mask) < (b & index_mask));
  }

  __device__ __forceinline__ void sort_leading(int rounds) {
    own_words<number_threads, Rows> own(count_);
#pragma unroll 1
    for (int round = rounds - 1; round >= 0; --round) {
      const int shift = shift_of(round);
      const unsigned row_unit = round == 0 ? row_unit_ : 0;
      const auto word_of = [&](int index) {
        const auto part = static_cast<unsigned>((order_(keys_[index]) - low_) >> shift);
        return (part << index_bits) + index + rows_.row_of(index) * row_unit;
      };
      if (round == rounds - 1) {
        own.fill(word_of);
      } else {
        own.fill([&](int place) { return word_of(static_cast<int>(words_[place] & index_mask)); });
      }
      const int bits = round == 0 ? top_bits_ : shift_of(round - 1) - shift;
      const int digit_bits = bits > most_digit_bits ? ceil_div(bits, 2) : bits;
#pragma unroll 1
      for (int done = 0; done < bits; done += digit_bits) {
        if (done > 0) own.fill([&](int place) { return words_[place]; });
        own.template pass<crowds::whole_batches>(bit_field(index_bits + done, digit_bits), 1 << digit_bits, counters_,
                                                 words_);
      }
    }
  }

  // Checks the order, and repairs it among short runs of keys that differ only below `shift`. Says whether that
  // sufficed.
  __device__ bool settle_ties(int shift) {
    if (top_shift_ == 0) return detail::ascend(words_, padded_count());
    __shared__ int inversion_count;
    int* const inversions = counters_.borrow<int>();
    const auto in_order = [&](int place) { return precedes(words_[place - 1], words_[place]); };
    const int padding = count_ + thread_index();
    bool failed = padding < padded_count() && static_cast<int>(words_[padding] & index_mask) < count_;
    if (thread_index() == 0) inversion_count = 0;

    // Ties are rare, so they are noted first and then looked at together.
    unsigned ties = 0;
    detail::each_pair(words_, padded_count(), [&](int step, unsigned earlier, unsigned later) {
      if ((earlier | index_mask) >= later) ties |= 1u << step;
    });
    __syncthreads();
#pragma unroll 1
    for (; ties != 0; ties &= ties - 1) {
      const int place = place_of_pair(__ffs(static_cast<int>(ties)) - 1);
      if (place == 0 || place >= count_) continue;
      if ((words_[place - 1] ^ words_[place]) > index_mask) {
        failed = true;
      } else if (!in_order(place)) {
        const int slot = atomicAdd(&inversion_count, 1);
        slot < most_inversions ? void(inversions[slot] = place) : void(failed = true);
      }
    }
    if (__syncthreads_or(failed) != 0) return false;

    // The first inversion of each run stands for it.
    const int found = inversion_count;
    const auto is_tied = [&](int place) {
      const unsigned a = words_[place - 1];
      const unsigned b = words_[place];
      return (a ^ b) <= index_mask && code_of(a) >> shift == code_of(b) >> shift;
    };
#pragma unroll 1
    for (int slot = thread_index(); slot < found; slot += number_threads) {
      const int place = inversions[slot];
      int begin = place - 1;
      int end = place + 1;
      bool is_first = true;
      for (; begin > 0 && end - begin <= longest_tie && is_tied(begin); --begin) is_first &= in_order(begin);
      while (end < count_ && end - begin <= longest_tie && is_tied(end)) ++end;
      failed |= end - begin > longest_tie || !is_tied(place);
      inversions[slot] = is_first ? begin << 16 | end : 0;
    }
    if (__syncthreads_or(failed) != 0) return false;
#pragma unroll 1
    for (int slot = thread_index(); slot < found; slot += number_threads) {
      insertion_sort(inversions[slot] >> 16, inversions[slot] & 0xffff);
    }
    __syncthreads();
    return true;
  }

  __device__ void insertion_sort(int begin, int end) {
#pragma unroll 1
    for (int next = begin + 1; next < end; ++next) {
      const unsigned word = words_[next];
      int place = next;
      for (; place > begin && precedes(word, words_[place - 1]); --place) words_[place] = words_[place - 1];
      words_[place] = word;
    }
  }

  typename Order::bits* keys_;
  int count_;
  code low_;
  packed_rows rows_;
  Order order_;
  unsigned* words_;
  digit_counters& counters_;
  int top_bits_;       // Of the last round, the row's included.
  int top_shift_;      // How many bits of a code lie below those.
  unsigned row_unit_;  // What one row adds to a word of the last round.
};

}  // namespace corank::detail
