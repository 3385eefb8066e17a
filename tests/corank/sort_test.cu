// The sorts and the multiway merge against std::stable_sort.

#include <cmath>

#include <corank/multiway_merge.cuh>
#include <corank/segmented_sort.cuh>
#include <corank/sort.cuh>

#include "fixtures.cuh"

template <class T>
using shape = corank::detail::sort_shape<T>;

template <class T, class Compare = order_for<T>>
void check_sort(std::vector<T> items, int shift = 0) {
  const device_array<T> sorted(items, shift);
  corank::stable_sort(now, sorted.begin(), sorted.end(), Compare{});
  std::stable_sort(items.begin(), items.end(), Compare{});
  check::equal(sorted.read(), items);
}

template <class T>
void check_boundary_lengths() {
  for (const int count : boundary_lengths<shape<T>>()) {
    check::trying("count", count);
    check_sort(random_items<T>(count, count / 2 + 1), count % 3);
  }
}

TEST(lengths_around_every_tile_boundary) {
  check_boundary_lengths<uint32_t>();
  constexpr int small_tile = corank::detail::small_sort_shape<uint32_t>::tile;
  for (const int count :
       {small_tile, small_tile + 1, 16 * small_tile, 16 * small_tile + 1, 5 * shape<uint32_t>::tile}) {
    check::trying("count", count);
    check_sort(random_items<uint32_t>(count, count));
  }
}

TEST(the_comparator_sees_only_real_items) { check_boundary_lengths<record>(); }

TEST(every_number_of_ways_and_up_to_three_passes) {
  for (const int tiles : {4, 5, 8, 9, 16, 17, 33, 257}) {
    check::trying("tiles", tiles);
    check_sort(random_items<wide_record>(tiles * shape<wide_record>::tile - tiles % 4, 1'000));
  }
}

TEST(sorted_reversed_equal_and_random_input) {
  const int count = 17 * shape<uint32_t>::tile + 11;
  std::vector<uint32_t> items = sorted_items<uint32_t>(count, 40'000);
  check_sort(items);
  std::reverse(items.begin(), items.end());
  check_sort(items);
  for (const int distinct : {1, 3, 1 << 20}) {
    check::trying("distinct keys", distinct);
    check_sort(random_items<uint32_t>(count, distinct));
  }
}

// The merge sort's, where corank::less would choose the number sort.
struct own_less {
  __host__ __device__ bool operator()(double a, double b) const { return a < b; }
};

TEST(signed_zeros_keep_their_order) {
  std::vector<double> items(20'000);
  for (double& item : items) item = std::copysign(static_cast<double>(random_below(2)), random_below(2) - 0.5);
  check_sort<double, own_less>(items);
}

MISUSE_TEST(an_inconsistent_order_gives_only_items_of_the_input) {
  std::vector<double> items(20 * shape<double>::tile);
  for (double& item : items) item = random_below(4) == 0 ? NAN : static_cast<double>(1 + random_below(1'000));
  const device_array<double> sorted(items), segments(items);
  corank::stable_sort(now, sorted.begin(), sorted.end(), own_less{});
  const auto offsets = counting(0, static_cast<int64_t>(items.size()) / 3);
  corank::segmented_stable_sort(now, segments.begin(), segments.end(), offsets, offsets + 4, own_less{});
  for (const auto& result : {sorted.read(), segments.read()}) {
    for (const double item : result) CHECK(std::isnan(item) || (item >= 1 && item <= 1'000));
  }
}

template <class Value, class Sort>
void check_by_key(int count, const std::vector<int>& offsets, Sort sort) {
  const auto keys = random_items<uint32_t>(count, 999);
  const auto values = random_items<Value>(count, 1 << 20);
  const device_array<uint32_t> sorted_keys(keys, 1);
  const device_array<Value> sorted_values(values);
  sort(sorted_keys.begin(), sorted_keys.end(), sorted_values.begin());
  const std::vector<int> order = stable_order(keys, offsets);
  check::equal(sorted_keys.read(), permuted(keys, order));
  check::equal(sorted_values.read(), permuted(values, order));
}

TEST(values_follow_their_keys) {
  const auto sort = [](auto... ranges) { corank::stable_sort_by_key(now, ranges..., by_high_bits{}); };
  for (const int count : {0, 1, 1'000, 20'001, 80'000}) {
    check::trying("count", count);
    check_by_key<uint32_t>(count, {0, count}, sort);
  }
  check_by_key<wide_record>(10'001, {0, 10'001}, sort);
}

TEST(a_sort_and_a_multiway_merge_in_a_graph) {
  auto items = random_items<uint32_t>(30'000, 5'000);
  const device_array<uint32_t> thirds(items), out(items.size());
  run_as_graph([&](const corank::execution& where) {
    // The list of runs is gone by the time that the graph runs.
    std::vector<std::pair<uint32_t*, uint32_t*>> runs;
    for (uint32_t* first = thirds.begin(); first < thirds.end(); first += 10'000) {
      corank::stable_sort(where, first, first + 10'000, by_high_bits{});
      runs.emplace_back(first, first + 10'000);
    }
    corank::multiway_merge(where, runs.begin(), runs.end(), out.begin(), by_high_bits{});
  });
  std::stable_sort(items.begin(), items.end(), by_high_bits{});
  check::equal(out.read(), items);
}

TEST(bad_arguments_throw_before_anything_is_written) {
  const device_array<uint32_t> items(100);
  uint32_t* const first = items.begin();
  check::throws("corank::stable_sort: the range ends before",
                [&] { corank::stable_sort(now, first + 9, first, by_high_bits{}); });
  check::throws("corank::stable_sort_by_key: an output overlaps",
                [&] { corank::stable_sort_by_key(now, first, first + 9, first + 8, by_high_bits{}); });
  std::vector<std::pair<uint32_t*, uint32_t*>> runs(3, {first, first + 9});
  check::throws("corank::multiway_merge: an output overlaps",
                [&] { corank::multiway_merge(now, runs.begin(), runs.end(), first + 8, by_high_bits{}); });
  runs.emplace_back(first + 9, first);
  check::throws("a run ends before",
                [&] { corank::multiway_merge(now, runs.begin(), runs.end(), first + 50, by_high_bits{}); });
  CHECK(items.read(0).empty());
}

TEST(pairs_with_padding) {
  const auto keys = random_items<uint64_t>(30'001, 999);
  const device_array<uint64_t> sorted_keys(keys);
  const device_array<int> sources(sequence<int>(keys.size()));
  corank::stable_sort_by_key(now, sorted_keys.begin(), sorted_keys.end(), sources.begin(), by_high_bits{});
  const std::vector<int> order = stable_order(keys, {0, 30'001});
  check::equal(sorted_keys.read(), permuted(keys, order));
  check::equal(sources.read(), order);
}

TEST(scratch_from_the_caller_at_any_alignment) {
  auto items = random_items<uint32_t>(30'000, 5'000);
  const device_array<uint32_t> sorted(items);
  const auto sort = [&](const corank::execution& where) {
    corank::stable_sort(where, sorted.begin(), sorted.end(), by_high_bits{});
  };
  const std::size_t bytes = corank::scratch_size(sort);
  const device_array<uint8_t> scratch(bytes, 1);
  check::throws("needs " + std::to_string(bytes) + " bytes",
                [&] { sort(now.with_scratch(scratch.begin(), bytes - 1)); });
  check::throws("scratch memory is a null pointer", [&] { sort(now.with_scratch(nullptr, bytes)); });
  check::equal(sorted.read(), items);

  sort(now.with_scratch(scratch.begin(), bytes));
  std::stable_sort(items.begin(), items.end(), by_high_bits{});
  check::equal(sorted.read(), items);
  CHECK(scratch.read().size() == bytes);
}

MISUSE_TEST(a_failed_allocation_throws_and_writes_nothing) {
  const device_array<uint32_t> items(1'000);
  // The call must fail before it looks at the items, so all but the first few need not exist.
  check::throws("corank::stable_sort: allocating",
                [&] { corank::stable_sort(now, items.begin(), items.begin() + (int64_t{3} << 36), by_high_bits{}); });
  check::cuda(cudaGetLastError());
  CHECK(items.read(0).empty());
}

template <class T>
void check_multiway_merge(const std::vector<int>& lengths, int distinct) {
  std::vector<device_array<T>> arrays;
  std::vector<std::pair<T*, T*>> runs;
  std::vector<T> expected;
  for (const int length : lengths) {
    const auto items = sorted_items<T>(length, distinct);
    expected.insert(expected.end(), items.begin(), items.end());
    arrays.emplace_back(items, length % 4);
    runs.emplace_back(arrays.back().begin(), arrays.back().end());
  }
  std::stable_sort(expected.begin(), expected.end(), order_for<T>{});
  const device_array<T> out(expected.size(), 1);
  CHECK(corank::multiway_merge(now, runs.begin(), runs.end(), out.begin(), order_for<T>{}) == out.end());
  check::equal(out.read(), expected);
}

TEST(multiway_merge_of_any_number_of_runs) {
  for (const int ways : {0, 1, 2, 3, 7, 16, 17, 40, 300}) {
    check::trying("runs", ways);
    std::vector<int> lengths(ways);
    for (int& length : lengths) length = static_cast<int>(random_below(80'000 / ways));
    check_multiway_merge<uint32_t>(lengths, 3'000);
  }
}

TEST(multiway_merge_of_lopsided_empty_and_equal_runs) {
  check_multiway_merge<uint32_t>({0, 1, 40'000, 0, 127, 128, 129, 0}, 1 << 20);
  check_multiway_merge<uint32_t>(std::vector<int>(16, 2'047), 1);
  check_multiway_merge<uint32_t>({1, 1, 1}, 2);
  // Long enough, and alike enough, for whole warps of samples to lie between close marks.
  check_multiway_merge<uint32_t>({20'000, 17'000, 25'000}, 50);
  check_multiway_merge<record>({5'000, 3, 0, 2'000, 7'001}, 100);
}

MISUSE_TEST(multiway_merge_of_unsorted_runs_gives_only_real_items) {
  const device_array<record> items(random_items<record>(40'000, 1'000)), out(40'000);
  std::vector<std::pair<record*, record*>> runs;
  for (record* first = items.begin(); first < items.end(); first += 2'000) runs.emplace_back(first, first + 2'000);
  corank::multiway_merge(now, runs.begin(), runs.end(), out.begin(), by_sealed_key{});
  for (const record& item : out.read()) CHECK(item.seal == item.expected_seal());
}

template <class T>
void check_segmented_sort(int tiles) {
  const int tile = corank::detail::segmented_sort_shape<T>::tile;
  const int count = tiles * tile + 3;
  for (const auto& offsets : awkward_offsets(count, tile)) {
    check::trying("offsets", offsets.size());
    const auto items = random_items<T>(count, 500);
    const device_array<T> sorted(items, 1);
    const device_array<int> cuts(offsets);
    corank::segmented_stable_sort(now, sorted.begin(), sorted.end(), cuts.begin(), cuts.end(), order_for<T>{});
    check::equal(sorted.read(), permuted(items, stable_order(items, offsets)));
  }
}

TEST(segmented_sorts) {
  check_segmented_sort<uint32_t>(3);
  check_segmented_sort<record>(9);
}

// Up to a thread's length, segments take fewer exchanges and one round of merges; the worst order needs them all.
TEST(reversed_segments_of_every_short_length) {
  using tiles = corank::detail::segmented_sort_shape<uint32_t>;
  std::vector<uint32_t> items(tiles::tile + 100);
  for (std::size_t i = 0; i < items.size(); ++i) items[i] = static_cast<uint32_t>(items.size() - i) << 8;
  for (int length = 1; length <= tiles::items + 2; ++length) {
    check::trying("length", length);
    std::vector<int> offsets;
    for (int offset = 3; offset < static_cast<int>(items.size()); offset += length) offsets.push_back(offset);
    const device_array<uint32_t> sorted(items);
    const device_array<int> cuts(offsets);
    corank::segmented_stable_sort(now, sorted.begin(), sorted.end(), cuts.begin(), cuts.end(), by_high_bits{});
    check::equal(sorted.read(), permuted(items, stable_order(items, offsets)));
  }
}

TEST(segmented_sort_of_501_segments_in_a_graph) {
  std::vector<int> offsets{0};
  while (offsets.size() < 502) offsets.push_back(offsets.back() + static_cast<int>(random_below(100)));
  const device_array<int> cuts(offsets);
  check_by_key<uint32_t>(offsets.back(), offsets, [&](auto... ranges) {
    run_as_graph([&](const corank::execution& where) {
      corank::segmented_stable_sort_by_key(where, ranges..., cuts.begin(), cuts.end(), by_high_bits{});
    });
  });
}

MISUSE_TEST(segmented_sort_with_wild_offsets_stays_in_bounds) {
  const device_array<uint32_t> items(random_items<uint32_t>(40'000, 500));
  const device_array<int> cuts(wild_offsets(40'000));
  corank::segmented_stable_sort(now, items.begin(), items.end(), cuts.begin(), cuts.end(), by_high_bits{});
  CHECK(items.read().size() == 40'000);
  check::throws("range of offsets is empty", [&] {
    corank::segmented_stable_sort(now, items.begin(), items.end(), cuts.end(), cuts.end(), by_high_bits{});
  });
}

// A permutation of 0 to count - 1, as the multiplier is a prime above the count.
__global__ void fill_shuffled(double* items, int64_t count) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    items[i] = static_cast<double>(i * 2'654'435'761 % count);
  }
}

HUGE_TEST(more_than_2_to_the_31_items) {
  const device_array<double> items(beyond_31_bits);
  fill_shuffled<<<1024, 256>>>(items.begin(), beyond_31_bits);
  corank::stable_sort(now, items.begin(), items.end(), own_less{});
  CHECK(equal_on_device(items.begin(), counting(0), beyond_31_bits));

  fill_shuffled<<<1024, 256>>>(items.begin(), beyond_31_bits);
  const auto offsets = counting(0, beyond_31_bits);
  corank::segmented_stable_sort(now, items.begin(), items.end(), offsets, offsets + 2, own_less{});
  CHECK(equal_on_device(items.begin(), counting(0), beyond_31_bits));
}

// Run w holds the numbers that leave w when divided by three.
__global__ void fill_thirds(uint32_t* items, int64_t third) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < 3 * third; i += gridDim.x * blockDim.x) {
    items[i] = static_cast<uint32_t>(i % third * 3 + i / third);
  }
}

HUGE_TEST(a_multiway_merge_of_more_than_2_to_the_31_items) {
  const int64_t third = beyond_31_bits / 3;
  const device_array<uint32_t> items(3 * third), out(3 * third);
  fill_thirds<<<1024, 256>>>(items.begin(), third);
  std::vector<std::pair<uint32_t*, uint32_t*>> runs;
  for (uint32_t* first = items.begin(); first < items.end(); first += third) runs.emplace_back(first, first + third);
  corank::multiway_merge(now, runs.begin(), runs.end(), out.begin());
  CHECK(equal_on_device(out.begin(), counting(0), 3 * third));
}

int main(int argc, char** argv) { return check::run(argc, argv); }
