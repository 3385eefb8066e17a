// The number sort and argsort against std::stable_sort.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <corank/argsort.cuh>
#include <corank/segmented_sort.cuh>
#include <corank/sort.cuh>

#include "numbers.cuh"

namespace detail = corank::detail;

static_assert(detail::is_number_array<const float*, std::greater<>> &&
              detail::is_number_array<long*, std::less<long>> &&
              detail::is_number_array<__half*, cuda::std::less<__half>>);
static_assert(!detail::is_number_array<int*, std::less<unsigned>> && !detail::is_number_array<int*, by_high_bits>);

template <class T, class Compare = corank::less>
void check_keys(const std::vector<T>& keys, Compare compare = {}) {
  const device_array<T> sorted(keys, static_cast<int>(random_below(5)));
  corank::stable_sort(now, sorted.begin(), sorted.end(), compare);
  check::equal(sorted.read(), permuted(keys, order_by(keys, compare)));
}

// `sort(keys, values)` is to sort the segments.
template <class T, class Compare, class Sort>
void check_pairs(const std::vector<T>& keys, const std::vector<int>& offsets, Compare compare, Sort sort) {
  const device_array<T> sorted(keys, static_cast<int>(random_below(5)));
  const device_array<int> sources(sequence<int>(keys.size()), static_cast<int>(random_below(5)));
  sort(sorted, sources);
  const std::vector<int> order = order_by(keys, offsets, compare);
  check::equal(sources.read(), order);
  check::equal(sorted.read(), permuted(keys, order));
}

template <class T, class Compare = corank::less>
void check_pairs(const std::vector<T>& keys, Compare compare = {}) {
  check_pairs(keys, {0, static_cast<int>(keys.size())}, compare, [&](const auto& sorted, const auto& values) {
    corank::stable_sort_by_key(now, sorted.begin(), sorted.end(), values.begin(), compare);
  });
}

template <class T>
int capacity_of() {
  return detail::number_limits_for<detail::number_shape<T, uint32_t>>(detail::call("test", now)).capacity;
}

TEST(lengths_around_every_boundary) {
  const int capacity = capacity_of<uint32_t>();
  for (const int boundary : {1, 128, 1024, capacity, 2 * capacity}) {
    for (const int count : {boundary - 1, boundary, boundary + 1}) {
      check::trying("count", count);
      check_pairs(random_numbers<int>(count, spread::even));
      check_keys(random_numbers<float>(count, some_spread()));
    }
  }
}

template <class T>
void check_every_spread() {
  for (const spread kind : all_spreads) {
    const int64_t count = random_below(2) == 0 ? random_below(5'000) : 9'000 + random_below(20'000);
    check::trying("key size, spread, count", sizeof(T), static_cast<int>(kind), count);
    if (count % 2 == 0) {
      check_pairs(random_numbers<T>(count, kind), std::less<T>{});
    } else {
      check_pairs(random_numbers<T>(count, kind), std::greater<>{});
    }
  }
}

TEST(every_type_and_spread_in_both_directions) {
  check_every_spread<int8_t>();
  check_every_spread<uint16_t>();
  check_every_spread<int16_t>();
  check_every_spread<__half>();
  check_every_spread<__nv_bfloat16>();
  check_every_spread<int>();
  check_every_spread<uint32_t>();
  check_every_spread<int64_t>();
  check_every_spread<double>();
}

// Beyond a tile for each block, a kernel adds up the groups' counts.
TEST(many_tiles_of_narrow_keys) {
  const int count = 3'600'000;
  const auto keys = random_numbers<int8_t>(count, spread::even);
  std::vector<int> expected[256];
  for (int i = 0; i < count; ++i) expected[keys[i] + 128].push_back(i);
  for (int digit = 1; digit < 256; ++digit)
    expected[0].insert(expected[0].end(), expected[digit].begin(), expected[digit].end());
  const device_array<int8_t> in(keys);
  const device_array<int> out(count);
  corank::argsort(now, in.begin(), in.end(), out.begin());
  check::equal(out.read(), expected[0]);
}

template <class T>
void check_counting(int64_t count, spread kind) {
  check::trying("count, spread", count, static_cast<int>(kind));
  const auto keys = random_numbers<T>(count, kind);
  std::vector<int> counts(1 << 16);
  for (const T key : keys) ++counts[std::numeric_limits<T>::max() - key];
  std::vector<T> expected;
  for (int n = 0; n < 1 << 16; ++n)
    expected.insert(expected.end(), counts[n], static_cast<T>(std::numeric_limits<T>::max() - n));
  const device_array<T> sorted(keys, static_cast<int>(random_below(16)));
  // Directly, since stable_sort() would want millions of 16-bit keys.
  detail::call call("test", now);
  const detail::counting_sorter<detail::order_t<T, corank::greater>> sorter(call, {1, count});
  CHECK(call.begin());
  sorter.run(call, detail::bits_of(sorted.begin()), detail::bits_of(sorted.begin()),
             detail::order_of<T>(corank::greater{}));
  check::equal(sorted.read(), expected);
}

TEST(narrow_integers_alone_are_counted) {
  for (const spread kind : all_spreads) check_counting<int8_t>(1 + random_below(40'000), kind);
  check_counting<int16_t>(100'001, spread::even);
  check_counting<int16_t>(100'001, spread::few);
  check_keys(random_numbers<int8_t>(50'000, spread::even));
}

TEST(floats_alone_keep_their_zeros_in_order) {
  for (const spread kind : all_spreads) {
    check::trying("spread", static_cast<int>(kind));
    check_keys(random_numbers<float>(20'000, kind), corank::greater{});
  }
}

TEST(nans_come_last_in_their_order) {
  std::vector<float> keys = random_numbers<float>(20'000, spread::even);
  std::vector<float> numbers, nans;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (random_below(3) == 0) keys[i] = std::copysign(std::nanf(std::to_string(i).c_str()), keys[i]);
    (std::isnan(keys[i]) ? nans : numbers).push_back(keys[i]);
  }
  const auto check_order = [&](auto compare) {
    const device_array<float> sorted(keys);
    corank::stable_sort(now, sorted.begin(), sorted.end(), compare);
    std::vector<float> expected = permuted(numbers, order_by(numbers, compare));
    expected.insert(expected.end(), nans.begin(), nans.end());
    check::equal(sorted.read(), expected);
  };
  check_order(corank::less{});
  check_order(corank::greater{});
}

// With blocks of 256 items and 8 buckets a level, few items reach four levels, and many buckets overflow.
constexpr detail::number_limits tiny{256, 8, 3};

template <class T, class Segments>
void check_tiny_limits(const std::vector<T>& keys, const std::vector<int>& offsets, const Segments& segments) {
  check_pairs(keys, offsets, corank::less{}, [&](const auto& sorted, const auto& values) {
    detail::call call("test", now);
    detail::sort_numbers(call, sorted.begin(), static_cast<int64_t>(keys.size()), values.begin(), segments,
                         corank::less{}, &tiny);
  });
}

TEST(up_to_four_levels) {
  for (const spread kind : all_spreads) {
    const int count = kind == spread::even ? 30'000 : static_cast<int>(300 + random_below(12'000));
    check::trying("spread, count", static_cast<int>(kind), count);
    check_tiny_limits(random_numbers<int64_t>(count, kind), {0, count}, detail::equal_rows{1, count});
  }
}

TEST(equal_rows_of_any_length) {
  for (const int length : {1, 2, 7, 100, 256, 257, 1'500}) {
    const int rows = 1 + 3'000 / length;
    check::trying("length", length);
    check_tiny_limits(random_numbers<double>(rows * length, some_spread()), row_offsets(rows, length),
                      detail::equal_rows{rows, length});
    check_tiny_limits(random_numbers<int16_t>(rows * length, some_spread()), row_offsets(rows, length),
                      detail::equal_rows{rows, length});
  }
}

TEST(many_short_rows_in_one_tile) {
  for (const int length : {1, 3, 33}) {
    const int rows = 9'000 / length;
    check::trying("length", length);
    check_pairs(random_numbers<int64_t>(rows * length, spread::even), row_offsets(rows, length), corank::less{},
                [&](const auto& sorted, const auto& values) {
                  constexpr detail::number_limits one_block{2'048, 8, 1};
                  detail::call call("test", now);
                  detail::sort_numbers(call, sorted.begin(), rows * length, values.begin(),
                                       detail::equal_rows{rows, length}, corank::less{}, &one_block);
                });
  }
}

TEST(narrow_tiles_that_keep_every_warp_busy) {
  const int rows = detail::call("test", now).multiprocessors();
  check_tiny_limits(random_numbers<int8_t>(rows * 4'090, spread::even), row_offsets(rows, 4'090),
                    detail::equal_rows{rows, 4'090});
}

TEST(segments_that_need_different_numbers_of_levels) {
  for (const int count : {1'000, 9'000}) {
    for (const auto& offsets :
         {ragged_offsets(0, count, 13), ragged_offsets(7, count - 300, 10), std::vector<int>{0}}) {
      check::trying("count, offsets", count, offsets.size());
      const device_array<int> cuts(offsets);
      check_tiny_limits(random_numbers<int>(count, some_spread()), offsets,
                        detail::segment_offsets<int*>{cuts.begin(), static_cast<int64_t>(offsets.size()), count});
    }
  }
}

// A column of thousands of tiles takes several steps to walk, and most of its runs are empty.
TEST(long_columns) {
  const int count = 140'000;
  std::vector<int> keys(count, 5);
  for (int i = 0; i < 200; ++i) keys[random_below(count)] = static_cast<int>(check::generator());
  constexpr detail::number_limits narrowest{128, 64, 2};
  check_pairs(keys, {0, count}, corank::less{}, [&](const auto& sorted, const auto& values) {
    detail::call call("test", now);
    detail::sort_numbers(call, sorted.begin(), count, values.begin(), detail::equal_rows{1, count}, corank::less{},
                         &narrowest);
  });
}

TEST(segmented_sorts_by_either_method_in_a_graph) {
  for (const auto& [count, bits] : {std::pair{20'000, 15}, {40'000, 16}, {6'000, 3}}) {
    check::trying("count", count);
    const std::vector<int> offsets = ragged_offsets(3, count, bits);
    const device_array<int> cuts(offsets);
    check_pairs(random_numbers<int>(count, spread::narrow), offsets, std::greater<int>{},
                [&](const auto& sorted, const auto& values) {
                  run_as_graph([&](const corank::execution& where) {
                    corank::segmented_stable_sort_by_key(where, sorted.begin(), sorted.end(), values.begin(),
                                                         cuts.begin(), cuts.end(), std::greater<int>{});
                  });
                });
  }
}

MISUSE_TEST(wild_offsets_stay_in_bounds) {
  for (const int count : {20'000, 60'000}) {
    const device_array<int> keys(random_numbers<int>(count, spread::even)), values(sequence<int>(count));
    const device_array<int> cuts(wild_offsets(count));
    corank::segmented_stable_sort_by_key(now, keys.begin(), keys.end(), values.begin(), cuts.begin(), cuts.begin() + 40,
                                         std::greater<int>{});
    CHECK(keys.read().size() == values.read().size());
  }
}

template <class Value>
void check_values() {
  const auto keys = random_numbers<int>(12'345, spread::narrow);
  const auto values = random_items<Value>(12'345, 1 << 20);
  const device_array<int> sorted(keys);
  const device_array<Value> moved(values, 1);
  corank::stable_sort_by_key(now, sorted.begin(), sorted.end(), moved.begin());
  check::equal(moved.read(), permuted(values, order_by(keys, corank::less{})));
}

TEST(values_that_travel_and_values_that_move_by_index) {
  check_values<record>();
  check_values<wide_record>();
}

template <class Index, class T, class Compare>
void check_argsort(const std::vector<T>& keys, Compare compare) {
  const device_array<T> in(keys, 1);
  const device_array<Index> out(keys.size());
  CHECK(corank::argsort(now, in.begin(), in.end(), out.begin(), compare) == out.end());
  const std::vector<int> order = order_by(keys, compare);
  check::equal(out.read(), std::vector<Index>(order.begin(), order.end()));
  check::equal(in.read(), keys);
}

TEST(argsorts) {
  for (const int count : {0, 1, 3'000, 15'001}) {
    check::trying("count", count);
    check_argsort<int>(random_numbers<double>(count, some_spread()), corank::greater{});
    check_argsort<int64_t>(random_numbers<int>(count, spread::few), corank::less{});
    check_argsort<int>(random_numbers<int8_t>(count, spread::even), corank::less{});
    check_argsort<int16_t>(random_items<uint32_t>(count, 99), by_high_bits{});
  }
  const device_array<double> keys(300);
  const device_array<uint8_t> narrow(300);
  check::throws("too narrow for 299", [&] { corank::argsort(now, keys.begin(), keys.end(), narrow.begin()); });
}

TEST(scratch_is_near_the_size_of_the_data) {
  for (const int64_t count : {int64_t{10'000'000}, int64_t{250'000'000}, beyond_32_bits}) {
    int* const keys = reinterpret_cast<int*>(256);
    const std::size_t bytes = corank::scratch_size(
        [&](const corank::execution& where) { corank::stable_sort_by_key(where, keys, keys + count, keys + count); });
    CHECK(static_cast<int64_t>(bytes) / count == 8);
  }
}

// Lengths are spread evenly over their logarithms.
HUGE_TEST(random_sorts_of_up_to_millions) {
  for (int round = 0; round < 12; ++round) {
    const auto some = [&](auto zero) {
      const auto count = static_cast<int64_t>(std::exp2(13 + static_cast<double>(random_below(1'000)) / 100));
      const spread kind = some_spread();
      check::trying("key size, spread, count", sizeof zero, static_cast<int>(kind), count);
      return random_numbers<decltype(zero)>(count, kind);
    };
    check_keys(some(float{}));
    check_pairs(some(int{}));
    check_pairs(some(double{}));
    check_pairs(some(int16_t{}));
  }
}

template <class T>
struct quotient {
  __host__ __device__ T operator()(int64_t index) const { return T(static_cast<unsigned>(index / divisor)); }

  int64_t divisor;
};

template <class T>
__global__ void fill_shuffled(T* items, int64_t count, int64_t repeats) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    // The multiplier is a prime that does not divide the count.
    items[i] = quotient<T>{repeats}(i * 1'000'003 % count);
  }
}

template <class T>
void check_beyond_32_bits(int64_t repeats) {
  const device_array<T> items(beyond_32_bits);
  fill_shuffled<<<1024, 256>>>(items.begin(), beyond_32_bits, repeats);
  corank::stable_sort(now, items.begin(), items.end());
  CHECK(equal_on_device(items.begin(), computed<quotient<T>>{{repeats}}, beyond_32_bits));
}

HUGE_TEST(more_than_2_to_the_32_numbers) {
  check_beyond_32_bits<uint32_t>(2);
  check_beyond_32_bits<uint16_t>(70'000);
  check_beyond_32_bits<__half>(3'000'000);
}

int main(int argc, char** argv) { return check::run(argc, argv); }
