// The set operations and the sorted searches against the standard library.

#include <corank/set_operations.cuh>
#include <corank/sorted_search.cuh>

#include "fixtures.cuh"

// Makes a function template a value.
#define LIFT(function) [](auto... arguments) { return function(arguments...); }

template <class T, class Ours, class Standard>
void check_operation(const std::vector<T>& a, const std::vector<T>& b, Ours ours, Standard standard) {
  std::vector<T> expected;
  standard(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(expected), order_for<T>{});
  const device_array<T> x(a, a.size() % 4), y(b, 1), out(a.size() + b.size());
  const device_array<int64_t> count(1);
  ours(now, x.begin(), x.end(), y.begin(), y.end(), out.begin(), count.begin(), order_for<T>{});
  check::equal(out.read(count.read()[0]), expected);
}

void check_all_operations(const std::vector<uint32_t>& a, const std::vector<uint32_t>& b) {
  check_operation(a, b, LIFT(corank::set_union), LIFT(std::set_union));
  check_operation(a, b, LIFT(corank::set_intersection), LIFT(std::set_intersection));
  check_operation(a, b, LIFT(corank::set_difference), LIFT(std::set_difference));
  check_operation(a, b, LIFT(corank::set_symmetric_difference), LIFT(std::set_symmetric_difference));
}

TEST(sets_with_few_and_many_repeats) {
  for (const int distinct : {1, 2, 40, 1'000, 9'000, 1 << 20}) {
    for (const auto& [a_count, b_count] : {std::pair{11'000, 11'001}, {15'000, 700}, {3, 8'000}}) {
      check::trying("counts, distinct keys", a_count, b_count, distinct);
      check_all_operations(sorted_items<uint32_t>(a_count, distinct), sorted_items<uint32_t>(b_count, distinct));
    }
  }
}

TEST(empty_identical_and_disjoint_sets) {
  const auto low = sorted_items<uint32_t>(8'001, 1 << 20);
  const auto high = sequence<uint32_t>(7'000, 1 << 30);
  check_all_operations({}, {});
  check_all_operations(low, {});
  check_all_operations({}, low);
  check_all_operations(low, low);
  check_all_operations(low, high);
  check_all_operations(high, low);
}

template <class T>
void check_unions_at_boundaries() {
  for (const int total : boundary_lengths<corank::detail::set_shape<T>>()) {
    check::trying("total", total);
    check_operation(sorted_items<T>(total / 2, total / 3 + 1), sorted_items<T>(total - total / 2, total / 3 + 1),
                    LIFT(corank::set_union), LIFT(std::set_union));
  }
}

TEST(lengths_around_every_tile_boundary) {
  check_unions_at_boundaries<uint32_t>();
  check_unions_at_boundaries<record>();
  check_unions_at_boundaries<wide_record>();
}

TEST(only_the_count_in_a_graph) {
  const device_array<int> count(1);
  run_as_graph([&](const corank::execution& where) {
    corank::set_intersection(where, counting(0, 2), counting(0, 2) + 90'000, counting(0, 3), counting(0, 3) + 60'000,
                             corank::discard, count.begin());
  });
  CHECK(count.read()[0] == 30'000);
}

MISUSE_TEST(unsorted_sets_stay_within_the_longest_possible_output) {
  const device_array<uint32_t> a(random_items<uint32_t>(500, 3)), b(random_items<uint32_t>(40'000, 3)), out(500);
  const device_array<int64_t> count(1);
  corank::set_difference(now, a.begin(), a.end(), b.begin(), b.end(), out.begin(), count.begin(), by_high_bits{});
  CHECK(out.read(count.read()[0]).size() <= 500);
}

template <class T>
void check_bounds(int item_count, int needle_count, int distinct) {
  check::trying("items, needles, distinct keys", item_count, needle_count, distinct);
  const auto items = sorted_items<T>(item_count, distinct);
  const auto needles = sorted_items<T>(needle_count, distinct + 1);
  std::vector<int> lower, upper;
  for (const T& needle : needles) {
    const auto [first, last] = std::equal_range(items.begin(), items.end(), needle, order_for<T>{});
    lower.push_back(static_cast<int>(first - items.begin()));
    upper.push_back(static_cast<int>(last - items.begin()));
  }
  const device_array<T> x(items, 1), y(needles, 2);
  const device_array<int> out(needle_count);
  CHECK(corank::sorted_lower_bound(now, x.begin(), x.end(), y.begin(), y.end(), out.begin(), order_for<T>{}) ==
        out.end());
  check::equal(out.read(), lower);
  CHECK(corank::sorted_upper_bound(now, x.begin(), x.end(), y.begin(), y.end(), out.begin(), order_for<T>{}) ==
        out.end());
  check::equal(out.read(), upper);
}

TEST(bounds_around_every_tile_boundary) {
  for (const int total : boundary_lengths<corank::detail::search_shape<uint32_t, uint32_t>>()) {
    for (const int needles : {0, total / 100, total / 2, total})
      check_bounds<uint32_t>(total - needles, needles, total / 4 + 1);
  }
}

TEST(bounds_among_repeats) {
  for (const int distinct : {1, 5, 1 << 20}) {
    check_bounds<uint32_t>(20'000, 15'000, distinct);
    check_bounds<record>(6'000, 7'000, distinct);
  }
}

struct key_below {
  __device__ bool operator()(const record& item, int64_t needle) const { return item.key < needle; }
};

TEST(needles_of_another_type) {
  std::vector<record> items;
  for (uint32_t key = 0; key < 5'000; ++key) items.emplace_back(3 * key, key);
  const device_array<record> haystack(items);
  const device_array<int> out(5'001);
  corank::sorted_lower_bound(now, haystack.begin(), haystack.end(), counting(-1, 3), counting(-1, 3) + 5'001,
                             out.begin(), key_below{});
  check::equal(out.read(), sequence<int>(5'001));
  check::throws("the output has a type too narrow", [&] {
    corank::sorted_lower_bound(now, counting(0), counting(0) + beyond_31_bits, counting(0), counting(0) + 1,
                               out.begin());
  });
}

TEST(a_union_and_a_search_in_a_graph) {
  const auto items = sorted_items<uint32_t>(9'000, 1);
  const device_array<uint32_t> in(items), out(9'000);
  const device_array<int64_t> count(1);
  const device_array<int> bounds(9'000);
  run_as_graph([&](const corank::execution& where) {
    corank::set_union(where, in.begin(), in.end(), in.begin(), in.end(), out.begin(), count.begin(), by_high_bits{});
    corank::sorted_upper_bound(where, in.begin(), in.end(), in.begin(), in.end(), bounds.begin(), by_high_bits{});
  });
  check::equal(out.read(count.read()[0]), items);
  check::equal(bounds.read(), std::vector<int>(9'000, 9'000));
}

TEST(bad_arguments_throw_before_anything_is_written) {
  const device_array<uint32_t> items(30);
  const device_array<int64_t> count(1);
  uint32_t* const a = items.begin();
  const auto unite = [&](uint32_t* out, int64_t* out_count) {
    corank::set_union(now, a, a + 5, a + 5, a + 10, out, out_count, by_high_bits{});
  };
  check::throws("corank::set_union: the output's count is a null pointer", [&] { unite(a + 10, nullptr); });
  check::throws("overlaps", [&] { unite(a + 9, count.begin()); });
  check::throws("corank::sorted_lower_bound: the output is a null pointer", [&] {
    corank::sorted_lower_bound(now, a, a + 5, a + 5, a + 10, static_cast<int*>(nullptr), by_high_bits{});
  });
  CHECK(items.read(0).empty() && count.read(0).empty());
}

MISUSE_TEST(unsorted_needles_give_places_in_the_haystack) {
  const device_array<uint32_t> items(random_items<uint32_t>(20'000, 999)), needles(random_items<uint32_t>(20'000, 999));
  const device_array<int> out(std::vector<int>(20'000, 0));
  corank::sorted_lower_bound(now, items.begin(), items.end(), needles.begin(), needles.end(), out.begin(),
                             by_high_bits{});
  for (const int bound : out.read()) CHECK(bound >= 0 && bound <= 20'000);
}

HUGE_TEST(more_than_2_to_the_31_items) {
  const int64_t count = beyond_31_bits;
  const device_array<int64_t> out(count + 5), out_count(1);
  corank::set_union(now, counting(0), counting(0) + count, counting(5), counting(5) + count, out.begin(),
                    out_count.begin());
  CHECK(out_count.read()[0] == count + 5 && equal_on_device(out.begin(), counting(0), count + 5));
  corank::sorted_upper_bound(now, counting(0), counting(0) + count, counting(0), counting(0) + count, out.begin());
  CHECK(equal_on_device(out.begin(), counting(1), count));
}

int main(int argc, char** argv) { return check::run(argc, argv); }
