// Seeded numbers of the kinds that are hard on a sort by bits or by samples.
#pragma once

#include <cmath>
#include <cstring>
#include <limits>

#include "fixtures.cuh"

enum class spread { even, few, one, skewed, narrow, ascending, descending, clustered, extreme };

inline constexpr spread all_spreads[] = {spread::even,       spread::few,       spread::one,
                                         spread::skewed,     spread::narrow,    spread::ascending,
                                         spread::descending, spread::clustered, spread::extreme};

inline spread some_spread() { return all_spreads[random_below(std::size(all_spreads))]; }

// The low bits as a number; any NaN becomes a zero of either sign.
template <class T>
T from_bits(uint64_t bits) {
  T number;
  std::memcpy(static_cast<void*>(&number), &bits, sizeof number);
  if constexpr (!std::is_integral_v<T>) {
    if (std::isnan(static_cast<double>(number))) return T(bits % 2 == 0 ? 0.0f : -0.0f);
  }
  return number;
}

template <class T>
std::vector<T> random_numbers(int64_t count, spread kind) {
  constexpr int bits = 8 * sizeof(T);
  constexpr uint64_t sign = uint64_t{1} << (bits - 1);
  constexpr uint64_t odd = 0x9e37'79b9'7f4a'7c15;
  const uint64_t salt = check::generator();
  const auto draw = [&](uint64_t index) -> uint64_t {
    const uint64_t random = check::generator();
    switch (kind) {
      case spread::even: return random;
      case spread::few: return (random % (1 + salt % 300)) * odd;
      case spread::one: return salt;
      case spread::skewed: return random >> (64 - bits) >> random_below(bits);
      case spread::narrow: return salt + random % (1 + count / 4);
      case spread::ascending: return index * 4 + random % 64;
      case spread::descending: return (count - index) / 3;
      case spread::clustered: return (random % 5 * odd) ^ (random >> (63 - salt % (bits / 2)));
      case spread::extreme: return (random & sign) + (random >> 8) % 5 - 2;
    }
    return 0;
  };
  std::vector<T> numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = from_bits<T>(draw(i));
  return numbers;
}

// The order that sorts each segment stably.
template <class T, class Compare>
std::vector<int> order_by(const std::vector<T>& keys, const std::vector<int>& offsets, Compare compare) {
  std::vector<int> order = sequence<int>(keys.size());
  for (std::size_t k = 0; k + 1 < offsets.size(); ++k) {
    std::stable_sort(order.begin() + offsets[k], order.begin() + offsets[k + 1],
                     [&, data = keys.data()](int i, int j) { return compare(data[i], data[j]); });
  }
  return order;
}

template <class T, class Compare>
std::vector<int> order_by(const std::vector<T>& keys, Compare compare) {
  return order_by(keys, {0, static_cast<int>(keys.size())}, compare);
}

inline std::vector<int> row_offsets(int rows, int length) {
  std::vector<int> offsets;
  for (int row = 0; row <= rows; ++row) offsets.push_back(row * length);
  return offsets;
}
