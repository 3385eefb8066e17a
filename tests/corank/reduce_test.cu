// Scans, reductions, the sparse product, the loop over segments and the transpose, against plain loops.

#include <cmath>

#include <corank/corank.cuh>

#include "fixtures.cuh"

// x -> scale * x + shift. Composition is associative but does not commute, and there is no default constructor.
struct affine {
  __host__ __device__ affine(uint32_t scale_, uint32_t shift_) : scale(scale_ | 1), shift(shift_) {}

  uint32_t scale;
  uint32_t shift;
};

struct then {
  __host__ __device__ affine operator()(affine f, affine g) const {
    return {g.scale * f.scale, g.scale * f.shift + g.shift};
  }
};

struct keep_least {
  __host__ __device__ wide_record operator()(const wide_record& a, const wide_record& b) const {
    return by_sealed_key{}(b, a) ? b : a;
  }
};

template <class T, class Op>
void check_scans(const std::vector<T>& items, T init, Op op) {
  check::trying("count", items.size());
  std::vector<T> inclusive, continued, exclusive;
  std::inclusive_scan(items.begin(), items.end(), std::back_inserter(inclusive), op);
  std::inclusive_scan(items.begin(), items.end(), std::back_inserter(continued), op, init);
  std::exclusive_scan(items.begin(), items.end(), std::back_inserter(exclusive), init, op);
  const device_array<T> in(items, items.size() % 2), out(items.size());
  CHECK(corank::inclusive_scan(now, in.begin(), in.end(), out.begin(), op) == out.end());
  check::equal(out.read(), inclusive);
  corank::inclusive_scan(now, in.begin(), in.end(), out.begin(), init, op);
  check::equal(out.read(), continued);
  corank::exclusive_scan(now, in.begin(), in.end(), in.begin(), init, op);
  check::equal(in.read(), exclusive);
}

TEST(scans_around_every_tile_boundary) {
  for (const int count : boundary_lengths<corank::detail::scan_shape<uint32_t>>()) {
    check_scans(random_items<uint32_t>(count, 1 << 20), 7u, corank::plus{});
  }
}

TEST(a_narrow_initial_value_does_not_narrow_an_inclusive_scan) {
  const device_array<int64_t> items(std::vector<int64_t>{beyond_32_bits, 2});
  corank::inclusive_scan(now, items.begin(), items.end(), items.begin(), 1, corank::plus{});
  check::equal(items.read(), {beyond_32_bits + 1, beyond_32_bits + 3});
}

TEST(a_scan_whose_operator_does_not_commute) {
  const int tile = corank::detail::scan_shape<affine>::tile;
  for (const int count : {1, 500, tile + 1, 32 * tile, 66 * tile + 9}) {
    check_scans(random_items<affine>(count, 1 << 30), affine(3, 4), then{});
  }
}

TEST(a_scan_of_384_byte_items_through_three_levels_of_tiles) {
  const int count = 1'030 * corank::detail::scan_shape<wide_record>::tile;
  const auto items = random_items<wide_record>(count, 1 << 30);
  std::vector<wide_record> expected;
  std::inclusive_scan(items.begin(), items.end(), std::back_inserter(expected), keep_least{});
  const device_array<wide_record> scanned(items);
  corank::inclusive_scan(now, scanned.begin(), scanned.end(), scanned.begin(), keep_least{});
  check::equal(scanned.read(), expected);
}

// Numbers so unlike that their sum depends on its order, and a graph's run must give the bits of a plain one.
void check_results_repeat(int count, const std::vector<int>& cuts) {
  std::vector<float> items(count);
  for (float& item : items) item = std::ldexp(static_cast<float>(random_below(2'001) - 1'000), random_below(30));
  const auto segments = static_cast<int64_t>(cuts.size()) - 1;
  const device_array<float> in(items), out(count + 2 * segments + 1);
  const device_array<int> offsets(cuts), columns(sequence<int>(count));
  const auto compute = [&](const corank::execution& where) {
    float* next = corank::inclusive_scan(where, in.begin(), in.end(), out.begin());
    next = corank::segmented_reduce(where, in.begin(), in.end(), offsets.begin(), offsets.end(), next);
    corank::spmv(where, segments, count, offsets.begin(), columns.begin(), in.begin(), in.begin(), next);
    corank::reduce(where, in.begin(), in.end(), next + segments);
  };
  compute(now);
  const std::vector<float> first = out.read();
  check::cuda(cudaMemset(out.begin(), 0, out.size() * sizeof(float)));
  run_as_graph(compute);
  check::equal(out.read(), first);
}

TEST(floating_point_results_repeat) {
  check_results_repeat(200'000, {0, 70'000, 200'000});
  check_results_repeat(30'000, {0, 9'000, 30'000});
}

TEST(reductions_of_any_length_and_alignment) {
  const device_array<uint64_t> out(1);
  for (const int count : {0, 1, 15, 17, 511, 2'048, 2'049, 9'000, 300'007}) {
    for (const int shift : {0, 1, 15}) {
      check::trying("count, shift", count, shift);
      const auto items = random_items<uint8_t>(count, 1);
      const device_array<uint8_t> in(items, shift);
      corank::reduce(now, in.begin(), in.end(), out.begin(), uint64_t{5});
      CHECK(out.read()[0] == std::accumulate(items.begin(), items.end(), uint64_t{5}));
    }
  }
}

TEST(the_minimum_of_all_infinities) {
  const device_array<float> in(std::vector<float>(10'000, INFINITY)), out(1);
  corank::reduce(now, in.begin(), in.end(), out.begin(), INFINITY, corank::minimum{});
  CHECK(out.read()[0] == INFINITY);
}

template <class T, class Op>
void check_segmented_reduction(const std::vector<T>& items, const std::vector<int>& offsets, T init, Op op) {
  check::trying("items, offsets", items.size(), offsets.size());
  std::vector<T> expected;
  for (std::size_t k = 0; k + 1 < offsets.size(); ++k) {
    expected.push_back(std::accumulate(items.begin() + offsets[k], items.begin() + offsets[k + 1], init, op));
  }
  const device_array<int> cuts(offsets);
  const device_array<T> in(items, 1), out(expected.size());
  CHECK(corank::segmented_reduce(now, in.begin(), in.end(), cuts.begin(), cuts.end(), out.begin(), init, op) ==
        out.end());
  check::equal(out.read(), expected);
}

template <class T, class Op>
void check_segmented_reductions(int tiles, T init, Op op) {
  const int tile = corank::detail::segmented_reduce_shape<T>::tile;
  const auto items = random_items<T>(tiles * tile + 3, 1 << 20);
  for (const auto& offsets : awkward_offsets(static_cast<int>(items.size()), tile)) {
    check_segmented_reduction(items, offsets, init, op);
  }
}

// Operators that the library knows nothing about.
struct unknown_plus {
  __host__ __device__ uint32_t operator()(uint32_t a, uint32_t b) const { return a + b; }
};

struct exclusive_or {
  __host__ __device__ uint8_t operator()(uint8_t a, uint8_t b) const { return a ^ b; }
};

TEST(segmented_reductions) {
  check_segmented_reductions<uint32_t>(3, 9u, corank::plus{});
  check_segmented_reductions<uint32_t>(3, 9u, unknown_plus{});
  check_segmented_reductions<uint8_t>(2, uint8_t{9}, corank::commutative{exclusive_or{}});
  check_segmented_reductions<affine>(5, affine(3, 4), then{});
}

// The average length chooses the size of a team. Among its segments are some too long for it, and the very shortest.
TEST(long_segments_for_teams_of_every_size) {
  for (const int average : {130, 3'000, 6'000, 12'000}) {
    std::vector<int> offsets = sequence<int>(9, 5);
    for (const int length : {0, 2, 3, 4, 5, 17, 31, 127, 128, 129, 515, 1'027, 4'096, 4'097, 33'000}) {
      offsets.push_back(offsets.back() + length);
    }
    const int count = average * (static_cast<int>(offsets.size()) + 50'000 / average);
    offsets.resize(count / average, offsets.back());
    offsets.push_back(count - 2);
    check_segmented_reduction(random_items<uint32_t>(count, 1 << 20), offsets, 9u, corank::plus{});
    check_segmented_reduction(random_items<uint8_t>(count, 1), offsets, uint8_t{9},
                              corank::commutative{exclusive_or{}});
  }
}

// More than one launch takes, with segments at, below and far above a piece's length, on and off its multiples.
constexpr int two_launch_count = corank::detail::one_launch_bytes / sizeof(uint32_t) + 5;

std::vector<int> offsets_around_pieces() {
  const int piece = corank::detail::least_piece_bytes / sizeof(uint32_t);
  std::vector<int> offsets{piece};
  for (const int length : {piece, 2 * piece, piece - 1, piece, 0, piece + 1, 3, 70 * piece + 9, 2 * piece - 1}) {
    offsets.push_back(offsets.back() + length);
  }
  while (offsets.size() < 500) offsets.push_back(offsets.back() + static_cast<int>(random_below(1'000)));
  offsets.push_back(two_launch_count - 1);
  return offsets;
}

TEST(long_segments_in_pieces) {
  check_segmented_reduction(random_items<uint32_t>(two_launch_count, 1 << 20), offsets_around_pieces(), 9u,
                            corank::plus{});
}

HUGE_TEST(floating_point_results_of_pieces_repeat) { check_results_repeat(two_launch_count, offsets_around_pieces()); }

MISUSE_TEST(segmented_reduction_with_wild_offsets_stays_in_bounds) {
  for (const int count : {30'000, 50'000, two_launch_count}) {
    const device_array<uint32_t> in(sequence<uint32_t>(count));
    std::vector<int> offsets = wild_offsets(count);
    std::sort(offsets.begin() + 20, offsets.end());  // Or the segments would hold the items many times over.
    const device_array<int> cuts(count == 30'000 ? wild_offsets(count) : offsets);
    const device_array<uint32_t> out(cuts.size() - 1);
    corank::segmented_reduce(now, in.begin(), in.end(), cuts.begin(), cuts.end(), out.begin(), 0u);
    corank::segmented_reduce(now, in.begin(), in.end(), cuts.begin(), cuts.end(), out.begin(), 0u, unknown_plus{});
    CHECK(out.read().size() == cuts.size() - 1);
  }
}

// A matrix of small whole numbers, whose sums are exact in any order. Column 0 is unused, and infinite in the vector.
template <class T>
struct sparse_product {
  sparse_product(const std::vector<int>& row_offsets, int entries, int width, int shift = 0)
      : sparse_product(row_offsets, random_numbers<int>(entries, 1, width), random_numbers<T>(entries, -4, 5),
                       random_numbers<T>(width, -9, 10), shift) {}

  sparse_product(const std::vector<int>& row_offsets, const std::vector<int>& in_columns,
                 const std::vector<T>& in_values, std::vector<T> in_x, int shift)
      : offsets(row_offsets),
        columns(in_columns, shift),
        values(in_values),
        x((in_x[0] = INFINITY, in_x), shift),
        y(row_offsets.size() - 1),
        expected(y.size()) {
    for (std::size_t row = 0; row < y.size(); ++row) {
      const int last = std::min(row_offsets[row + 1], static_cast<int>(values.size()));
      for (int i = std::max(row_offsets[row], 0); i < last; ++i) expected[row] += in_values[i] * in_x[in_columns[i]];
    }
  }

  template <class Number>
  static std::vector<Number> random_numbers(int count, int low, int high) {
    std::vector<Number> numbers(count);
    for (Number& number : numbers) number = static_cast<Number>(low + random_below(high - low));
    return numbers;
  }

  void run() const {
    corank::spmv(now, y.size(), values.size(), offsets.begin(), columns.begin(), values.begin(), x.begin(), y.begin());
  }

  // As a far larger matrix would be.
  void run_in_shares_of(int share) const {
    corank::detail::call call("spmv", now);
    const corank::detail::sparse_rows<int, int, T> matrix{static_cast<int64_t>(y.size()),
                                                          static_cast<int64_t>(values.size()), offsets.begin(),
                                                          columns.begin(), values.begin()};
    corank::detail::multiply(call, matrix, x.begin(), y.begin(), share);
  }

  device_array<int> offsets, columns;
  device_array<T> values, x, y;
  std::vector<T> expected;
};

template <class T>
void check_spmv(const std::vector<int>& offsets, int entries, int width = 64, int shift = 0) {
  check::trying("offsets, entries, width, shift", offsets.size(), entries, width, shift);
  const sparse_product<T> product(offsets, entries, width, shift);
  product.run();
  check::equal(product.y.read(), product.expected);
}

TEST(sparse_matrix_times_vector) {
  constexpr int block_share = 8'192;
  constexpr int entries = 3 * block_share + 3;
  int round = 0;
  for (const auto& offsets : awkward_offsets(entries, block_share))
    check_spmv<float>(offsets, entries, 64, ++round % 2);
  for (const int bits : {2, 8, 14}) check_spmv<double>(ragged_offsets(bits, 20'000, bits), 20'009, 64, bits % 3);
}

// All of the vector fits shared memory, a part does, or too little for it to be used.
TEST(a_slice_of_the_vector_in_shared_memory) {
  for (const int width : {50, 40'000, 900'000}) {
    check::trying("width", width);
    const sparse_product<double> product(ragged_offsets(0, 50'000, 7), 50'000, width, width % 3);
    product.run_in_shares_of(corank::detail::least_share_for_a_slice + 5);
    check::equal(product.y.read(), product.expected);
  }
}

TEST(as_many_rows_as_a_warp_can_take) {
  std::vector<int> offsets(corank::detail::most_spmv_share - 1, 0);
  offsets.insert(offsets.end(), {1, 1, 3});
  const sparse_product<float> product(offsets, 3, 64);
  product.run_in_shares_of(corank::detail::most_spmv_share);
  check::equal(product.y.read(), product.expected);
}

TEST(a_matrix_with_no_entries_gives_zeros) {
  check_spmv<float>(std::vector<int>(9'000, 0), 0);
  check_spmv<float>({0}, 0);
}

MISUSE_TEST(a_sparse_matrix_with_wild_offsets_stays_in_bounds) {
  const sparse_product<float> product(wild_offsets(30'000), 30'000, 64);
  product.run();
  CHECK(product.y.read().size() == product.expected.size());
}

HUGE_TEST(large_sparse_matrices) {
  for (const int bits : {2, 14}) {
    check_spmv<float>(ragged_offsets(0, 9'000'000, bits), 9'000'000, 70'000);
    check_spmv<double>(ragged_offsets(0, 9'000'000, bits), 9'000'000, 70'000, 1);
  }
}

// Adds, so that a second visit shows.
struct note_visit {
  __device__ void operator()(int64_t index, int64_t segment, int64_t rank) const {
    atomicAdd(&visits[index], static_cast<unsigned long long>((segment + 1) << 32 | rank));
  }

  unsigned long long* visits;
};

TEST(the_loop_visits_each_item_of_each_segment_once) {
  const int tile = corank::detail::for_each_shape::tile;
  const int count = 4 * tile + 3;
  for (const auto& offsets : awkward_offsets(count, tile)) {
    for (const int limit : {0, count / 2, count, count + tile}) {
      check::trying("offsets, limit", offsets.size(), limit);
      std::vector<unsigned long long> expected(limit);
      const device_array<unsigned long long> visits(expected);
      for (std::size_t k = 0; k + 1 < offsets.size(); ++k) {
        for (int i = offsets[k]; i < std::min(offsets[k + 1], limit); ++i)
          expected[i] = (k + 1) << 32 | (i - offsets[k]);
      }
      const device_array<int> cuts(offsets);
      corank::for_each_in_segments(now, cuts.begin(), cuts.end(), limit, note_visit{visits.begin()});
      check::equal(visits.read(), expected);
    }
  }
}

template <class T, class Transpose>
void check_transpose(int rows, int columns, int shift, Transpose transpose) {
  check::trying("rows, columns, shift", rows, columns, shift);
  const auto items = random_items<T>(int64_t{rows} * columns, 1 << 24);
  std::vector<T> expected;
  for (int column = 0; column < columns; ++column) {
    for (int row = 0; row < rows; ++row) expected.push_back(items[row * columns + column]);
  }
  const device_array<T> in(items), out(items.size(), shift);
  transpose(in.begin(), rows, columns, out.begin());
  check::equal(out.read(), expected);
}

template <class T>
void check_transpose(int rows, int columns, int shift = 0) {
  check_transpose<T>(rows, columns, shift, [](auto... arguments) { corank::transpose(now, arguments...); });
}

TEST(transposes_of_every_kind_of_shape) {
  for (const int rows : {0, 1, 2, 32, 95, 96, 128, 129, 300}) {
    for (const int columns : {1, 6, 33, 94, 96, 97, 130}) check_transpose<uint32_t>(rows, columns, columns % 4);
  }
  check_transpose<uint8_t>(101, 170, 3);
  check_transpose<uint8_t>(7, 5'000, 1);
  check_transpose<wide_record>(67, 65);
  check_transpose<wide_record>(2, 50);
}

// What a matrix too large for the L2 cache gets.
TEST(transposes_in_skewed_tiles) {
  const auto skewed = [](auto... arguments) {
    corank::detail::call call("transpose", now);
    corank::detail::transpose_in_tiles<false>(call, arguments...);
  };
  for (const int rows : {121, 128, 129, 250, 256}) {
    for (const int shift : {0, 3}) check_transpose<uint32_t>(rows, 37, shift, skewed);
  }
  check_transpose<uint32_t>(32'771, 33, 0, skewed);  // So tall that the tiles go across first.
  check_transpose<uint8_t>(230, 131, 5, skewed);
}

TEST(a_transpose_and_a_loop_in_a_graph) {
  check_transpose<uint32_t>(100, 101, 0, [](auto... arguments) {
    run_as_graph([&](const corank::execution& where) { corank::transpose(where, arguments...); });
  });
  const device_array<int> cuts(std::vector<int>{0, 0, 2});
  const device_array<unsigned long long> visits(std::vector<unsigned long long>(2));
  run_as_graph([&](const corank::execution& where) {
    corank::for_each_in_segments(where, cuts.begin(), cuts.end(), 2, note_visit{visits.begin()});
  });
  check::equal(visits.read(), {graph_replays * (2ull << 32), graph_replays * (2ull << 32 | 1)});
}

TEST(a_transpose_of_1048561_by_4) {
  check_transpose<uint8_t>(1'048'561, 4);
  check_transpose<uint8_t>(4, 1'048'561);
}

TEST(bad_arguments_throw_before_anything_is_written) {
  const device_array<uint32_t> items(100);
  uint32_t* const first = items.begin();
  check::throws("corank::transpose: the number of rows is negative",
                [&] { corank::transpose(now, first, -1, 1, first); });
  check::throws("overlaps", [&] { corank::transpose(now, first, 5, 5, first + 24); });
  check::throws("exceeds the address space", [&] { corank::transpose(now, first, INT64_MAX, 2, first); });
  check::throws("overlaps", [&] { corank::inclusive_scan(now, first, first + 50, first + 1); });
  check::throws("the output is a null pointer",
                [&] { corank::exclusive_scan(now, first, first + 50, static_cast<uint32_t*>(nullptr)); });

  const device_array<int> cuts(std::vector<int>{0, 1, 2});
  check::throws("corank::segmented_reduce: an output overlaps",
                [&] { corank::segmented_reduce(now, first, first + 50, cuts.begin(), cuts.end(), first + 49, 0u); });
  check::throws("bytes of scratch, but was given 1", [&] {
    corank::segmented_reduce(now.with_scratch(first, 1), first, first + 2, cuts.begin(), cuts.end(), first + 2, 0u,
                             unknown_plus{});
  });
  check::throws("corank::for_each_in_segments: the limit of indices is negative",
                [&] { corank::for_each_in_segments(now, cuts.begin(), cuts.end(), -1, note_visit{}); });
  CHECK(items.read(0).empty());

  const device_array<float> numbers(8);
  float* const x = numbers.begin();
  const auto spmv = [&](int rows, int entries, float* y) {
    corank::spmv(now, rows, entries, cuts.begin(), cuts.begin(), x, x + 2, y);
  };
  check::throws("corank::spmv: the number of rows is negative", [&] { spmv(-1, 2, x + 4); });
  check::throws("the number of entries is negative", [&] { spmv(2, -2, x + 4); });
  check::throws("the output is a null pointer", [&] { spmv(2, 2, nullptr); });
  check::throws("overlaps", [&] { spmv(2, 2, x + 2); });
  check::throws("corank::reduce: the input ends before it begins",
                [&] { corank::reduce(now, x + 1, x, x + 4, INFINITY, corank::minimum{}); });
  CHECK(numbers.read(0).empty());
}

void check_sum_of_a_sequence(const corank::execution& where) {
  const device_array<uint32_t> in(sequence<uint32_t>(10'000)), out(10'000);
  corank::inclusive_scan(where, in.begin(), in.end(), out.begin());
  CHECK(out.read().back() == 49'995'000);
}

TEST(scratch_from_the_callers_pool) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  cudaMemPool_t pool = nullptr;
  check::cuda(cudaMemPoolCreate(&pool, &properties));
  check_sum_of_a_sequence(now.with_pool(pool));
  uint64_t most_used = 0;
  check::cuda(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &most_used));
  check::cuda(cudaMemPoolDestroy(pool));
  CHECK(most_used > 0);
}

TEST(the_librarys_pool_outlives_a_device_reset) {
  check_sum_of_a_sequence(now);
  check::cuda(cudaDeviceReset());
  check_sum_of_a_sequence(now);
}

HUGE_TEST(more_than_2_to_the_31_items) {
  const int64_t count = beyond_31_bits;
  const auto ones = counting(1, 0);
  const device_array<int64_t> out(count), totals(2);
  corank::exclusive_scan(now, ones, ones + count, out.begin());
  CHECK(equal_on_device(out.begin(), counting(0), count));
  corank::reduce(now, out.begin(), out.end(), totals.begin());
  CHECK(totals.read(1)[0] == count * (count - 1) / 2);
  corank::segmented_reduce(now, ones, ones + 2 * count, counting(0, count), counting(0, count) + 3, totals.begin());
  check::equal(totals.read(), {count, count});

  // Items 0, 1, 2, ... in 200 segments, of which the last has nearly all.
  std::vector<int64_t> offsets = sequence<int64_t>(200), sums = offsets;
  offsets.push_back(count);
  sums.back() = count * (count - 1) / 2 - 199 * 198 / 2;
  const device_array<int64_t> cuts(offsets), segment_totals(200);
  corank::segmented_reduce(now, out.begin(), out.end(), cuts.begin(), cuts.end(), segment_totals.begin());
  check::equal(segment_totals.read(), sums);

  const int64_t side = 46'341;  // Its square is just above 2^31, and within `count`.
  const device_array<int64_t> transposed(side * side);
  corank::transpose(now, out.begin(), side, side, transposed.begin());
  CHECK(equal_on_device(transposed.end() - side, counting(side - 1, side), side));
}

struct note_last {
  __device__ void operator()(int64_t index, int64_t segment, int64_t rank) const {
    if (index + 1 == count) *found = rank + segment;
  }

  int64_t count;
  int64_t* found;
};

HUGE_TEST(more_than_2_to_the_32_entries) {
  const int64_t count = beyond_32_bits;
  const device_array<int64_t> offsets(std::vector<int64_t>{0, 7, count - 100'000, count - 3, count}),
      x(std::vector<int64_t>{5, 2}), y(4);
  const device_array<uint8_t> ones(count);
  check::cuda(cudaMemset(ones.begin(), 1, count));
  corank::spmv(now, 4, count, offsets.begin(), ones.begin(), ones.begin(), x.begin(), y.begin());
  check::equal(y.read(), {14, 2 * (count - 100'007), 2 * 99'997, 6});

  const device_array<int64_t> found(1);
  corank::for_each_in_segments(now, offsets.begin(), offsets.end(), count, note_last{count, found.begin()});
  CHECK(found.read()[0] == 2 + 3);
}

int main(int argc, char** argv) { return check::run(argc, argv); }
