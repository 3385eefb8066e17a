// co_rank, merge, merge_by_key and segmented_merge against the standard library.

#include <corank/merge.cuh>
#include <corank/segmented_merge.cuh>

#include "fixtures.cuh"

template <class T>
using shape = corank::detail::merge_shape<T>;

template <class T, class Compare = order_for<T>>
void check_merge(const std::vector<T>& a, const std::vector<T>& b, int a_shift = 0, int b_shift = 0, int shift = 0) {
  std::vector<T> expected;
  std::merge(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(expected), Compare{});
  const device_array<T> x(a, a_shift), y(b, b_shift), out(expected.size(), shift);
  CHECK(corank::merge(now, x.begin(), x.end(), y.begin(), y.end(), out.begin(), Compare{}) == out.end());
  check::equal(out.read(), expected);
}

template <class Key, class Value>
void check_merge_by_key(int a_count, int b_count, int distinct, int shift = 0) {
  check::trying("counts, distinct keys", a_count, b_count, distinct);
  const auto a = sorted_items<Key>(a_count, distinct);
  const auto b = sorted_items<Key>(b_count, distinct);
  const auto values = random_items<Value>(a_count + b_count, 1 << 20);
  std::vector<Key> keys = a;
  keys.insert(keys.end(), b.begin(), b.end());
  std::vector<int> order = sequence<int>(a_count + b_count);
  std::inplace_merge(order.begin(), order.begin() + a_count, order.end(),
                     [&](int i, int j) { return order_for<Key>{}(keys[i], keys[j]); });

  const device_array<Key> x(a, shift), y(b), out(keys.size(), shift);
  const device_array<Value> in_values(values), out_values(values.size(), shift);
  const auto ends =
      corank::merge_by_key(now, x.begin(), x.end(), y.begin(), y.end(), in_values.begin(), in_values.begin() + a_count,
                           out.begin(), out_values.begin(), order_for<Key>{});
  CHECK(ends.first == out.end() && ends.second == out_values.end());
  check::equal(out.read(), permuted(keys, order));
  check::equal(out_values.read(), permuted(values, order));
}

TEST(co_rank_of_the_textbook_example) {
  const int a[] = {1, 7, 8, 9, 10};
  const int b[] = {7, 10, 10, 12};
  CHECK(corank::co_rank(8, a, 5, b, 4) == corank::split<int>{5, 3});
  CHECK(corank::co_rank(6, a, 5, b, 4) == corank::split<int>{5, 1});
  CHECK(corank::co_rank(2, a, 5, b, 4) == corank::split<int>{2, 0});
}

TEST(co_rank_with_an_empty_side_and_unsigned_counts) {
  const std::vector<int> items{1, 2, 3};
  for (unsigned rank = 0; rank <= 3; ++rank) {
    CHECK(corank::co_rank(rank, items.begin(), 3u, items.end(), 0u) == corank::split<unsigned>{rank, 0});
    CHECK(corank::co_rank(rank, items.end(), 0u, items.begin(), 3u) == corank::split<unsigned>{0, rank});
  }
}

// One warp for each rank: the thread's search, the warp's exact one, and whether a coarse bracket holds the answer.
__global__ void search_every_rank(const uint32_t* a, int a_count, const uint32_t* b, int b_count, int* agreed) {
  const int rank = static_cast<int>(blockIdx.x);
  const int cut = corank::co_rank(rank, a, a_count, b, b_count, by_high_bits{}).a;
  const auto exact = corank::warp::bracket_co_rank(rank, a, a_count, b, b_count, by_high_bits{});
  const auto coarse = corank::warp::bracket_co_rank<8>(rank, a, a_count, b, b_count, by_high_bits{});
  const bool agree = exact.low == cut && exact.high == cut && coarse.low <= cut && cut <= coarse.high &&
                     coarse.high - coarse.low < (rank % 8 == 0 ? 8 : 16);
  if (threadIdx.x == 0) agreed[rank] = agree ? cut : -1;
}

TEST(co_rank_on_the_device) {
  for (const auto& [a_count, b_count] : {std::pair{0, 5}, {31, 32}, {32, 700}, {1000, 993}, {2100, 63}}) {
    check::trying("counts", a_count, b_count);
    const auto a = sorted_items<uint32_t>(a_count, 300);
    const auto b = sorted_items<uint32_t>(b_count, 300);
    std::vector<int> expected{0};
    for (int i = 0, j = 0; i + j < a_count + b_count; expected.push_back(i)) {
      ++(j == b_count || (i < a_count && !by_high_bits{}(b[j], a[i])) ? i : j);
    }
    const device_array<uint32_t> x(a), y(b);
    const device_array<int> cuts(expected.size());
    search_every_rank<<<a_count + b_count + 1, 32>>>(x.begin(), a_count, y.begin(), b_count, cuts.begin());
    check::equal(cuts.read(), expected);
  }
}

template <class T>
void check_boundary_lengths() {
  for (const int total : boundary_lengths<shape<T>>()) {
    for (const int a_count : {0, total / 2, total - total / 40, total}) {
      check::trying("counts", a_count, total - a_count);
      check_merge(sorted_items<T>(a_count, total + 1), sorted_items<T>(total - a_count, total + 1));
    }
  }
}

TEST(lengths_around_every_tile_boundary) {
  check_boundary_lengths<uint32_t>();
  check_boundary_lengths<uint64_t>();
}

TEST(the_comparator_sees_only_real_items) { check_boundary_lengths<record>(); }

TEST(keys_of_384_bytes) { check_boundary_lengths<wide_record>(); }

TEST(all_keys_equal) { check_merge(sorted_items<uint32_t>(20'001, 1), sorted_items<uint32_t>(17'003, 1)); }

TEST(disjoint_ranges) {
  const auto low = sequence<uint32_t>(20'001);
  const auto high = sequence<uint32_t>(17'003, 1 << 20);
  check_merge(low, high);
  check_merge(high, low);
}

TEST(unaligned_pointers) {
  const auto a = sorted_items<uint32_t>(5'000, 999);
  const auto b = sorted_items<uint32_t>(4'001, 999);
  for (int shifts = 0; shifts < 64; ++shifts) {
    check::trying("shifts", shifts);
    check_merge(a, b, shifts % 4, shifts / 4 % 4, shifts / 16);
  }
}

TEST(one_byte_keys) {
  for (int shift = 0; shift < 16; shift += 3) {
    auto a = random_items<uint8_t>(random_below(12'000), 1);
    auto b = random_items<uint8_t>(shift, 1);
    std::sort(a.rbegin(), a.rend());
    std::sort(b.rbegin(), b.rend());
    check_merge<uint8_t, corank::greater>(a, b, shift, 15 - shift, shift / 2);
  }
}

TEST(signed_zeros_keep_their_order) {
  check_merge<float, corank::less>({-1.0f, 0.0f, -0.0f, 0.0f}, {-0.0f, -0.0f, 0.0f, 1.0f});
}

TEST(random_merges) {
  for (int round = 0; round < 12; ++round) {
    const int64_t distinct = int64_t{1} << random_below(20);
    const int64_t a_count = random_below(int64_t{2} << random_below(18));
    const int64_t b_count = random_below(60'000);
    check::trying("counts, distinct keys", a_count, b_count, distinct);
    check_merge(sorted_items<uint32_t>(a_count, distinct), sorted_items<uint32_t>(b_count, distinct));
  }
}

// Beyond a size, a kernel of its own finds all the shares; wide keys reach it with few items.
TEST(shares_found_by_a_search_kernel) {
  const int64_t total = corank::detail::tiles_worth_a_search_kernel * shape<wide_record>::tile + 5;
  check_merge(sorted_items<wide_record>(total / 3, total / 4), sorted_items<wide_record>(total - total / 3, total / 4));
}

HUGE_TEST(shares_of_small_keys_found_by_a_search_kernel) {
  const int total = corank::detail::tiles_worth_a_search_kernel * shape<uint32_t>::tile + 5;
  for (const int a_count : {0, 77, total / 2, total - 10'000}) {
    check_merge(sorted_items<uint32_t>(a_count, 1 << 22), sorted_items<uint32_t>(total - a_count, 1 << 22), 1, 2, 3);
  }
}

TEST(pairs_around_every_tile_boundary) {
  for (const int total : boundary_lengths<corank::detail::merge_by_key_shape<uint32_t, uint32_t>>()) {
    for (const int a_count : {0, total / 3, total}) {
      check_merge_by_key<uint32_t, uint32_t>(a_count, total - a_count, total / 4 + 1, total % 4);
    }
  }
  check_merge_by_key<uint32_t, uint32_t>(9'000, 8'000, 1);
}

TEST(values_of_384_bytes) { check_merge_by_key<record, wide_record>(2'000, 1'501, 500); }

TEST(iterators_that_are_not_pointers) {
  const int count = 9'001;
  const device_array<int64_t> out(2 * count);
  corank::merge(now, counting(1, 2), counting(1, 2) + count, counting(0, 2), counting(0, 2) + count, out.begin());
  check::equal(out.read(), sequence<int64_t>(2 * count));
}

// mixed_types.cu has the pairs of types that must not compile.
TEST(ranges_of_different_types_give_the_standard_result) {
  const device_array<int> a(std::vector<int>{-5, 7});
  const device_array<int64_t> b(std::vector<int64_t>{-6, beyond_32_bits}), out(4);
  corank::merge(now, a.begin(), a.end(), b.begin(), b.end(), out.begin());
  check::equal(out.read(), {-6, -5, 7, beyond_32_bits});
}

MISUSE_TEST(unsorted_input_stays_in_bounds) {
  const device_array<record> a(random_items<record>(30'000, 1000)), b(random_items<record>(21'000, 1000));
  const device_array<record> out(a.size() + b.size());
  corank::merge(now, a.begin(), a.end(), b.begin(), b.end(), out.begin(), by_sealed_key{});
  for (const record& item : out.read()) CHECK(item.seal == item.expected_seal());
}

TEST(bad_arguments_throw_before_anything_is_written) {
  const device_array<uint32_t> in(sequence<uint32_t>(8)), out(16);
  const auto merge = [&](uint32_t* first, uint32_t* last, uint32_t* to) {
    corank::merge(now, first, last, in.begin(), in.end(), to, by_high_bits{});
  };
  auto* const odd = reinterpret_cast<uint32_t*>(reinterpret_cast<char*>(out.begin()) + 1);
  check::throws("corank::merge: the first range ends before", [&] { merge(in.end(), in.begin(), out.begin()); });
  check::throws("the output is a null pointer", [&] { merge(in.begin(), in.end(), nullptr); });
  check::throws("the output is not aligned", [&] { merge(in.begin(), in.begin(), odd); });
  check::throws("overlaps", [&] { merge(out.begin() + 8, out.end(), out.begin()); });
  check::throws("corank::merge_by_key: the second range of values is a null pointer", [&] {
    corank::merge_by_key(now, in.begin(), in.begin() + 4, in.begin() + 4, in.end(), in.begin(),
                         static_cast<uint32_t*>(nullptr), out.begin(), out.begin() + 8, by_high_bits{});
  });
  check::throws("corank::merge_by_key: the two outputs overlap", [&] {
    corank::merge_by_key(now, in.begin(), in.begin() + 4, in.begin() + 4, in.end(), in.begin(), in.begin(), out.begin(),
                         out.begin() + 7, by_high_bits{});
  });
  CHECK(out.read(0).empty());
}

TEST(merges_in_a_graph) {
  const device_array<int64_t> out(20'000);
  const auto keys = sorted_items<uint32_t>(9'000, 1);
  const device_array<uint32_t> in(keys), values(sequence<uint32_t>(9'000)), keys_out(9'000), values_out(9'000);
  const auto records = random_items<record>(5'000, 1);
  const device_array<record> segments(records), segments_out(5'000);
  const device_array<int> cuts(std::vector<int>{0});
  run_as_graph([&](const corank::execution& where) {
    corank::merge(where, counting(0, 2), counting(0, 2) + 10'000, counting(1, 2), counting(1, 2) + 10'000, out.begin());
    corank::merge_by_key(where, in.begin(), in.begin() + 99, in.begin() + 99, in.end(), values.begin(),
                         values.begin() + 99, keys_out.begin(), values_out.begin(), by_high_bits{});
    corank::segmented_merge(where, segments.begin(), segments.begin() + 99, cuts.begin(), cuts.end(),
                            segments.begin() + 99, segments.end(), cuts.begin(), segments_out.begin(), by_sealed_key{});
  });
  check::equal(out.read(), sequence<int64_t>(20'000));
  // All keys are equivalent, so a stable merge leaves them in place.
  check::equal(keys_out.read(), keys);
  check::equal(values_out.read(), values.read());
  check::equal(segments_out.read(), records);
}

HUGE_TEST(more_than_2_to_the_32_items) {
  const int64_t half = beyond_31_bits;
  const device_array<int64_t> out(2 * half);
  corank::merge(now, counting(0, 2), counting(0, 2) + half, counting(1, 2), counting(1, 2) + half, out.begin());
  CHECK(equal_on_device(out.begin(), counting(0), 2 * half));

  check::cuda(cudaMemset(out.begin(), 0, out.size() * sizeof(int64_t)));
  const auto offsets = counting(0, half - 5);
  corank::segmented_merge(now, counting(0, 2), counting(0, 2) + half, offsets, offsets + 2, counting(1, 2),
                          counting(1, 2) + half, offsets, out.begin());
  CHECK(equal_on_device(out.begin(), counting(0), 2 * half));
}

void check_segmented_merge(const std::vector<int>& a_offsets, int a_count, const std::vector<int>& b_offsets,
                           int b_count) {
  auto a = random_items<record>(a_count, 50);
  auto b = random_items<record>(b_count, 50);
  std::vector<record> expected;
  for (std::size_t k = 0; k <= a_offsets.size(); ++k) {
    const auto segment = [k](std::vector<record>& items, const std::vector<int>& offsets) {
      const auto first = items.begin() + (k == 0 ? 0 : offsets[k - 1]);
      const auto last = k == offsets.size() ? items.end() : items.begin() + offsets[k];
      std::stable_sort(first, last, by_sealed_key{});
      return std::pair{first, last};
    };
    const auto [a_first, a_last] = segment(a, a_offsets);
    const auto [b_first, b_last] = segment(b, b_offsets);
    std::merge(a_first, a_last, b_first, b_last, std::back_inserter(expected), by_sealed_key{});
  }
  const device_array<record> x(a), y(b), out(expected.size());
  const device_array<int> x_offsets(a_offsets), y_offsets(b_offsets);
  CHECK(corank::segmented_merge(now, x.begin(), x.end(), x_offsets.begin(), x_offsets.end(), y.begin(), y.end(),
                                y_offsets.begin(), out.begin(), by_sealed_key{}) == out.end());
  check::equal(out.read(), expected);
}

TEST(segmented_merges) {
  const int tile = corank::detail::segmented_merge_shape<record>::tile;
  const int count = 5 * tile + 3;
  for (const auto& offsets : awkward_offsets(count, tile)) {
    check::trying("offsets", offsets.size());
    std::vector<int> others(offsets.size());
    for (int& offset : others) offset = static_cast<int>(random_below(3'001));
    std::sort(others.begin(), others.end());
    check_segmented_merge(offsets, count, others, 3'000);
    check_segmented_merge(std::vector<int>(offsets.size(), 0), 0, offsets, count);
  }
  check_segmented_merge({0, 0}, 0, {0, 0}, 0);
}

MISUSE_TEST(segmented_merge_with_wild_offsets_stays_in_bounds) {
  const device_array<record> a(random_items<record>(9'000, 50)), out(18'000);
  const device_array<int> a_offsets(wild_offsets(9'000)), b_offsets(wild_offsets(9'000));
  corank::segmented_merge(now, a.begin(), a.end(), a_offsets.begin(), a_offsets.end(), a.begin(), a.end(),
                          b_offsets.begin(), out.begin(), by_sealed_key{});
  CHECK(out.read().size() == 18'000);
}

int main(int argc, char** argv) { return check::run(argc, argv); }
