// top_k, nth_element, unique and the searches for unsorted needles against the standard library.

#include <corank/search.cuh>
#include <corank/select.cuh>
#include <corank/unique.cuh>

#include "numbers.cuh"

template <class T, class Compare>
void check_top_k(const std::vector<T>& items, int rows, int k, Compare compare) {
  const int length = static_cast<int>(items.size()) / rows;
  check::trying("rows, length, k", rows, length, k);
  const device_array<T> in(items, 1), out(rows * k);
  const device_array<int> indices(rows * k);
  corank::top_k_of_rows(now, in.begin(), in.end(), length, k, out.begin(), indices.begin(), compare);
  const std::vector<int> order = order_by(items, row_offsets(rows, length), compare);
  std::vector<int> chosen, in_rows;
  for (int place = 0; place < rows * length; ++place) {
    if (place % length >= k) continue;
    chosen.push_back(order[place]);
    in_rows.push_back(order[place] % length);
  }
  check::equal(indices.read(), in_rows);
  check::equal(out.read(), permuted(items, chosen));
}

TEST(top_k_of_every_spread) {
  for (const spread kind : all_spreads) {
    const auto k = static_cast<int>(1 + random_below(300));
    check_top_k(random_numbers<double>(10'000 + random_below(10'000), kind), 1, k, corank::greater{});
    check_top_k(random_numbers<int16_t>(3 * (2'048 + random_below(9'000)), kind), 3, k, corank::less{});
  }
}

TEST(top_k_from_none_to_all) {
  for (const int length : {1, 40, 2'047, 2'048, 4'097}) {
    for (const int k : {0, 1, length / 2, length}) {
      check_top_k(random_numbers<double>(5 * length, some_spread()), 5, k, corank::greater{});
    }
  }
  check_top_k(random_items<uint32_t>(7 * 900, 50), 7, 20, by_high_bits{});
}

TEST(top_k_is_of_the_greatest_and_may_discard_in_a_graph) {
  std::vector<double> items(3'000, 1);
  items[700] = items[1'999] = 9;
  const device_array<double> in(items), out(3);
  const device_array<int64_t> indices(3);
  run_as_graph([&](const corank::execution& where) {
    corank::top_k(where, in.begin(), in.end(), 3, out.begin(), corank::discard);
    corank::top_k(where, in.begin(), in.end(), 3, corank::discard, indices.begin());
  });
  check::equal(out.read(), {9, 9, 1});
  check::equal(indices.read(), {700, 1'999, 0});
}

// A stable sort of each side must give that of the whole.
template <class T, class Compare>
void check_nth_element(const std::vector<T>& items, int rows, Compare compare) {
  const int length = static_cast<int>(items.size()) / rows;
  for (const int n : {0, static_cast<int>(random_below(length)), length - 1}) {
    check::trying("rows, length, n", rows, length, n);
    const device_array<T> moved(items);
    if (rows == 1) {
      corank::nth_element(now, moved.begin(), moved.begin() + n, moved.end(), compare);
    } else {
      corank::nth_element_of_rows(now, moved.begin(), moved.end(), length, n, compare);
    }
    std::vector<int> sides;
    for (int row = 0; row < rows; ++row)
      sides.insert(sides.end(), {row * length, row * length + n, row * length + n + 1});
    sides.push_back(rows * length);
    const std::vector<T> result = moved.read();
    check::equal(permuted(result, order_by(result, sides, compare)),
                 permuted(items, order_by(items, row_offsets(rows, length), compare)));
  }
}

TEST(nth_elements) {
  for (const spread kind : all_spreads) {
    const int rows = 1 + static_cast<int>(random_below(3));
    check_nth_element(random_numbers<double>(rows * (2'048 + random_below(9'000)), kind), rows, corank::less{});
  }
  check_nth_element(random_numbers<double>(9 * 100, spread::extreme), 9, corank::less{});
  check_nth_element(random_items<uint32_t>(3 * 900, 50), 3, by_high_bits{});
}

template <class T, class Compare>
void check_unique(const std::vector<T>& items, Compare compare) {
  check::trying("count", items.size());
  std::vector<int> firsts, counts, inverse(items.size());
  for (const int index : order_by(items, compare)) {
    if (firsts.empty() || compare(items[firsts.back()], items[index])) {
      firsts.push_back(index);
      counts.push_back(0);
    }
    ++counts.back();
    inverse[index] = static_cast<int>(firsts.size()) - 1;
  }
  const device_array<T> in(items), out(items.size());
  const device_array<int> out_firsts(items.size()), out_inverse(items.size()), out_counts(items.size()), found(1);
  corank::unique(now, in.begin(), in.end(), out.begin(), out_firsts.begin(), out_inverse.begin(), out_counts.begin(),
                 found.begin(), compare);
  check::equal(found.read(), {static_cast<int>(firsts.size())});
  check::equal(out.read(firsts.size()), permuted(items, firsts));
  check::equal(out_firsts.read(firsts.size()), firsts);
  check::equal(out_counts.read(firsts.size()), counts);
  check::equal(out_inverse.read(), inverse);
}

TEST(unique_of_every_spread) {
  for (const spread kind : all_spreads)
    check_unique(random_numbers<double>(random_below(14'000), kind), corank::less{});
  for (const int count : {0, 1, 4'096, 4'097}) check_unique(random_items<uint32_t>(count, 999), by_high_bits{});
}

TEST(only_the_number_of_distinct_items_in_a_graph) {
  const device_array<double> in(std::vector<double>{3, NAN, -0.0, 3, 0.0, -NAN});
  const device_array<int> found(1);
  run_as_graph([&](const corank::execution& where) {
    using corank::discard;
    corank::unique(where, in.begin(), in.end(), discard, discard, discard, discard, found.begin());
  });
  check::equal(found.read(), {3});
}

template <class T>
void check_searches(int count, int needle_count, int distinct) {
  check::trying("items, needles", count, needle_count);
  const order_for<T> compare;
  const auto items = sorted_items<T>(count, distinct);
  const auto needles = random_items<T>(needle_count, distinct + 2);
  std::vector<int> lower, upper, found;
  for (const T& needle : needles) {
    const auto [low, high] = std::equal_range(items.begin(), items.end(), needle, compare);
    lower.push_back(static_cast<int>(low - items.begin()));
    upper.push_back(static_cast<int>(high - items.begin()));
    found.push_back(low != high ? 1 : 0);
  }
  const device_array<T> haystack(items, 1), sought(needles);
  const device_array<int> out(needles.size());
  CHECK(corank::lower_bound(now, haystack.begin(), haystack.end(), sought.begin(), sought.end(), out.begin(),
                            compare) == out.end());
  check::equal(out.read(), lower);
  corank::upper_bound(now, haystack.begin(), haystack.end(), sought.begin(), sought.end(), out.begin(), compare);
  check::equal(out.read(), upper);
  corank::binary_search(now, haystack.begin(), haystack.end(), sought.begin(), sought.end(), out.begin(), compare);
  check::equal(out.read(), found);
}

TEST(searches_with_and_without_an_index) {
  constexpr int many = 1 << 15;
  for (const int count : {0, 31, 32, 40'007, 131'071, 131'072}) check_searches<uint32_t>(count, many, 1 + count / 2);
  check_searches<uint64_t>(600'001, many, 300);
  check_searches<uint32_t>(5'000, 100, 5'000);
  check_searches<record>(5'000, 3'000, 2'000);
}

MISUSE_TEST(an_unsorted_haystack_gives_places_in_it) {
  const device_array<uint32_t> items(random_items<uint32_t>(40'007, 999));
  const device_array<int> out(items.size());
  corank::lower_bound(now, items.begin(), items.end(), items.begin(), items.end(), out.begin(), by_high_bits{});
  for (const int bound : out.read()) CHECK(bound >= 0 && bound <= 40'007);
}

TEST(bad_arguments_throw_before_anything_is_written) {
  const device_array<double> items(100), out(100);
  const device_array<int> indices(100);
  double* const first = items.begin();
  check::throws("corank::top_k: k is 101, but there are 100 items",
                [&] { corank::top_k(now, first, items.end(), 101, out.begin(), corank::discard); });
  check::throws("k is negative", [&] { corank::top_k(now, first, items.end(), -1, out.begin(), corank::discard); });
  check::throws("100 items are no whole number of rows of 7",
                [&] { corank::top_k_of_rows(now, first, items.end(), 7, 1, out.begin(), indices.begin()); });
  check::throws("outside the range", [&] { corank::nth_element(now, first + 1, first, items.end()); });
  CHECK(items.read(0).empty() && out.read(0).empty() && indices.read(0).empty());
}

HUGE_TEST(selections_among_millions) {
  for (const spread kind : all_spreads) {
    check_top_k(random_numbers<double>(2'000'000, kind), kind == spread::even ? 1'000 : 1, 1'000, corank::greater{});
  }
  check_nth_element(random_numbers<double>(2'000'000, spread::few), 1, corank::less{});
  check_unique(random_numbers<double>(3'000'000, spread::narrow), corank::less{});
  check_searches<uint32_t>(3'000'001, 200'000, 1 << 20);
}

int main(int argc, char** argv) { return check::run(argc, argv); }
