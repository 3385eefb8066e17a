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
  std::vector<T> inclusive, exclusive;
  std::inclusive_scan(items.begin(), items.end(), std::back_inserter(inclusive), op);
  std::exclusive_scan(items.begin(), items.end(), std::back_inserter(exclusive), init, op);
  const device_array<T> in(items, items.size() % 2), out(items.size());
  CHECK(corank::inclusive_scan(now, in.begin(), in.end(), out.begin(), op) == out.end());
  check::equal(out.read(), inclusive);
  corank::exclusive_scan(now, in.begin(), in.end(), in.begin(), init, op);
  check::equal(in.read(), exclusive);
}

TEST(scans_around_every_tile_boundary) {
  for (const int count : boundary_lengths<corank::detail::scan_shape<uint32_t>>()) {
    check_scans(random_items<uint32_t>(count, 1 << 20), 7u, corank::plus{});
  }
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

TEST(floating_point_results_repeat) {
  std::vector<float> items(400'000);
  for (float& item : items) item = std::ldexp(static_cast<float>(random_below(2'001) - 1'000), random_below(30));
  const device_array<float> in(items), out(items.size() + 3);
  const device_array<int> offsets(std::vector<int>{0, 150'000, 400'000});
  const auto compute = [&](const corank::execution& where) {
    float* next = corank::inclusive_scan(where, in.begin(), in.end(), out.begin());
    next = corank::segmented_reduce(where, in.begin(), in.end(), offsets.begin(), offsets.end(), next);
    corank::reduce(where, in.begin(), in.end(), next);
  };
  compute(now);
  const std::vector<float> first = out.read();
  check::cuda(cudaMemset(out.begin(), 0, out.size() * sizeof(float)));
  run_as_graph(compute);
  check::equal(out.read(), first);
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
void check_segmented_reductions(int tiles, T init, Op op) {
  const int tile = corank::detail::segmented_reduce_shape<T>::tile;
  const auto items = random_items<T>(tiles * tile + 3, 1 << 20);
  const device_array<T> in(items, 1);
  for (const auto& offsets : awkward_offsets(static_cast<int>(items.size()), tile)) {
    check::trying("offsets", offsets.size());
    std::vector<T> expected;
    for (std::size_t k = 0; k + 1 < offsets.size(); ++k) {
      expected.push_back(std::accumulate(items.begin() + offsets[k], items.begin() + offsets[k + 1], init, op));
    }
    const device_array<int> cuts(offsets);
    const device_array<T> out(expected.size());
    CHECK(corank::segmented_reduce(now, in.begin(), in.end(), cuts.begin(), cuts.end(), out.begin(), init, op) ==
          out.end());
    check::equal(out.read(), expected);
  }
}

TEST(segmented_reductions) {
  check_segmented_reductions<uint32_t>(3, 9u, corank::plus{});
  check_segmented_reductions<uint8_t>(2, uint8_t{9}, corank::plus{});
  check_segmented_reductions<affine>(5, affine(3, 4), then{});
}

MISUSE_TEST(segmented_reduction_with_wild_offsets_stays_in_bounds) {
  const device_array<uint32_t> in(sequence<uint32_t>(30'000));
  const device_array<int> cuts(wild_offsets(30'000));
  const device_array<uint32_t> out(cuts.size() - 1);
  corank::segmented_reduce(now, in.begin(), in.end(), cuts.begin(), cuts.end(), out.begin(), 0u);
  CHECK(out.read().size() == cuts.size() - 1);
}

// Small whole numbers, whose sums are exact in any order.
void check_spmv(const std::vector<int>& offsets) {
  const int rows = static_cast<int>(offsets.size()) - 1;
  const int entries = offsets.back();
  const std::vector<float> x = sequence<float>(64, -32);
  std::vector<int> columns(entries);
  std::vector<float> values(entries), expected(rows);
  for (int row = 0; row < rows; ++row) {
    for (int entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
      columns[entry] = static_cast<int>(random_below(64));
      values[entry] = static_cast<float>(random_below(9) - 4);
      expected[row] += values[entry] * x[columns[entry]];
    }
  }
  const device_array<int> device_offsets(offsets), device_columns(columns);
  const device_array<float> device_values(values), device_x(x), y(rows);
  corank::spmv(now, rows, entries, device_offsets.begin(), device_columns.begin(), device_values.begin(),
               device_x.begin(), y.begin());
  check::equal(y.read(), expected);
}

TEST(sparse_matrix_times_vector) {
  for (const int bits : {2, 8, 14}) check_spmv(ragged_offsets(0, 30'000, bits));
}

// More tiles than blocks look ahead, and than search for their own shares.
HUGE_TEST(a_large_sparse_matrix) { check_spmv(ragged_offsets(0, 9'000'000, 14)); }

TEST(a_matrix_with_no_entries_gives_zeros) {
  check_spmv(std::vector<int>(9'000, 0));
  check_spmv({0});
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

template <class T>
void check_transpose(int rows, int columns, int shift = 0) {
  check::trying("rows, columns, shift", rows, columns, shift);
  const auto items = random_items<T>(int64_t{rows} * columns, 1 << 24);
  std::vector<T> expected;
  for (int column = 0; column < columns; ++column) {
    for (int row = 0; row < rows; ++row) expected.push_back(items[row * columns + column]);
  }
  const device_array<T> in(items), out(items.size(), shift);
  corank::transpose(now, in.begin(), rows, columns, out.begin());
  check::equal(out.read(), expected);
}

TEST(transposes_of_every_kind_of_shape) {
  for (const int rows : {0, 1, 3, 32, 33, 63, 64, 65, 121, 200}) {
    for (const int columns : {1, 5, 32, 33, 64, 130}) check_transpose<uint32_t>(rows, columns, columns % 4);
  }
  check_transpose<uint8_t>(101, 70, 3);
  check_transpose<uint8_t>(7, 2'000, 1);
  check_transpose<wide_record>(11, 6);
  check_transpose<wide_record>(2, 50);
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
  CHECK(items.read(0).empty());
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

  const int64_t side = 46'341;  // Its square is just above 2^31, and within `count`.
  const device_array<int64_t> transposed(side * side);
  corank::transpose(now, out.begin(), side, side, transposed.begin());
  CHECK(equal_on_device(transposed.end() - side, counting(side - 1, side), side));
}

int main(int argc, char** argv) { return check::run(argc, argv); }
