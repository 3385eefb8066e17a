// Derives the tables of the special function unit from a card's answers, and prints them as the header
// src/isa/arithmetic/special_function_tables.h.
//
// In each segment, least squares estimates the two slopes. Near that estimate, integers are sought under which some
// constant gives every answer once the sum is truncated.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <numbers>
#include <vector>

#include "forms.cuh"

namespace {

constexpr uint32_t offsets = 1 << 17;  // within a segment
constexpr int64_t low_limit = 1024;    // of the part of a constant that all segments of a function share

[[noreturn]] void fail(const char* reason) {
  std::puts(reason);
  std::exit(1);
}

// The squarer adds only the partial products that weigh at least 2^19.
int64_t truncated_square(uint32_t x) {
  int64_t sum = 0;
  for (int j = 0; j < 17; ++j) {
    for (int i = 0; i <= j; ++i) {
      const int weight = i + j + (i < j ? 1 : 0) - 19;
      if (weight >= 0) sum += int64_t{x >> i & x >> j & 1} << weight;
    }
  }
  return sum;
}

struct Segment {
  std::function<uint32_t(uint32_t offset)> input;
  int fraction_bits = 0;  // of the sum
  uint32_t step = 1;      // between the offsets that inputs have
};

// The sum at this offset is at least `least`, and less than `least + width`.
struct Answer {
  int64_t offset, square, least, width;
};

struct Fit {
  int64_t linear, quadratic, least_constant, greatest_constant;
};

template <class Form>
__global__ void ask(uint32_t* words) {
  uint32_t& word = words[blockIdx.x * blockDim.x + threadIdx.x];
  word = Form::answer(word);
}

// The first input of a function, such as 1 for a logarithm, may have an exact answer that is not the table's.
std::vector<Answer> answers_in(void (*kernel)(uint32_t*), const Segment& segment, bool is_first, int64_t least_width) {
  static std::vector<int64_t> squares;
  static uint32_t* words = nullptr;
  if (words == nullptr && cudaMallocHost(&words, offsets * sizeof(uint32_t)) != cudaSuccess) fail("there is no card");
  while (squares.size() < offsets) squares.push_back(truncated_square(squares.size()));
  for (uint32_t offset = 0; offset < offsets; ++offset) words[offset] = segment.input(offset);
  kernel<<<offsets / 256, 256>>>(words);
  if (cudaDeviceSynchronize() != cudaSuccess) fail("the kernel failed");
  std::vector<Answer> answers;
  answers.reserve(offsets);
  const auto unit = double(int64_t{1} << segment.fraction_bits);
  const auto fixed = [&](uint32_t bits) { return int64_t(std::bit_cast<float>(bits) * unit); };
  for (uint32_t offset = is_first ? segment.step : 0; offset < offsets; offset += segment.step) {
    const int64_t least = fixed(words[offset]);
    answers.push_back({offset, squares[offset], least, std::max(fixed(words[offset] + 1) - least, least_width)});
  }
  return answers;
}

std::array<int64_t, 2> estimate_slopes(const std::vector<Answer>& answers) {
  const auto values = [](const Answer& answer) {
    const auto middle = answer.least + answer.width / 2;
    return std::array{double(answer.offset), double(answer.square), double(middle)};
  };
  std::array<double, 3> means{};
  for (const Answer& answer : answers) {
    for (size_t i = 0; i < 3; ++i) means[i] += values(answer)[i];
  }
  for (double& mean : means) mean /= double(answers.size());
  double xx = 0, xs = 0, ss = 0, xy = 0, sy = 0;
  for (const Answer& answer : answers) {
    const auto own = values(answer);
    const double x = own[0] - means[0], s = own[1] - means[1], y = own[2] - means[2];
    xx += x * x, xs += x * s, ss += s * s, xy += x * y, sy += s * y;
  }
  const double determinant = xx * ss - xs * xs;
  return {std::llround((xy * ss - sy * xs) / determinant), std::llround((sy * xx - xy * xs) / determinant)};
}

Fit fit(const std::vector<Answer>& answers) {
  const auto [linear, quadratic] = estimate_slopes(answers);
  for (const int linear_error : {0, -1, 1}) {
    for (const int quadratic_error : {0, -1, 1}) {
      Fit found{linear + linear_error, quadratic + quadratic_error, INT64_MIN, INT64_MAX};
      for (const Answer& answer : answers) {
        const int64_t constant = answer.least - found.linear * answer.offset - found.quadratic * answer.square;
        found.least_constant = std::max(found.least_constant, constant);
        found.greatest_constant = std::min(found.greatest_constant, constant + answer.width - 1);
      }
      if (found.least_constant <= found.greatest_constant) return found;
    }
  }
  fail("no quadratic gives the answers of a segment");
}

template <class Value>
void print_column(const std::vector<Fit>& fits, Value value_of) {
  std::printf("    {");
  for (size_t i = 0; i < fits.size(); ++i)
    std::printf("%s0x%08x", i == 0 ? "" : i % 8 == 0 ? ",\n     " : ", ", uint32_t(value_of(fits[i])));
  std::printf("},\n");
}

// `least_width` is the step of the answers where their own precision is finer than the unit's.
template <class Form>
void print_table(const char* name, const std::vector<Segment>& segments, int64_t least_width = 1) {
  std::vector<Fit> fits;
  fits.reserve(segments.size());
  for (const Segment& segment : segments)
    fits.push_back(fit(answers_in(ask<Form>, segment, fits.empty(), least_width)));
  int64_t low = 0;
  const auto high = [&](const Fit& fit) { return (fit.least_constant - low + low_limit - 1) / low_limit; };
  const auto allows_low = [&](const Fit& fit) { return high(fit) * low_limit + low <= fit.greatest_constant; };
  while (!std::ranges::all_of(fits, allows_low)) {
    if (++low == low_limit) fail("the constants have no low bits in common");
  }
  const bool falls = fits[0].linear < 0, is_concave = fits[0].quadratic < 0;
  std::printf("\ninline constexpr Table<%zu> %s_table{\n", std::bit_ceil(fits.size()), name);
  print_column(fits, high);
  print_column(fits, [&](const Fit& fit) {
    const int64_t linear = falls ? -fit.linear : fit.linear, quadratic = is_concave ? -fit.quadratic : fit.quadratic;
    if (linear >> 17 != 0 || quadratic >> 15 != 0) fail("a slope does not fit");
    return linear << 15 | quadratic;
  });
  std::printf("    %d, %s, %s};\n", int(low), falls ? "true" : "false", is_concave ? "true" : "false");
}

// `count` segments that divide equally the `binades` binades from 2^exponent on.
std::vector<Segment> from_exponent(int exponent, uint32_t binades, uint32_t count, int fraction_bits) {
  std::vector<Segment> segments;
  const uint64_t length = (binades << 23) / count;
  for (uint32_t index = 0; index < count; ++index) {
    const uint32_t first = (uint32_t(127 + exponent) << 23) + index * length;
    segments.push_back({[=](uint32_t offset) { return uint32_t(first + offset * length / offsets); }, fraction_bits,
                        length < offsets ? 2U : 1U});
  }
  return segments;
}

// 64 segments, for a function whose unit takes a fraction of 23 bits.
std::vector<Segment> from_fraction(float (*input)(uint32_t fraction)) {
  std::vector<Segment> segments;
  segments.reserve(64);
  for (uint32_t index = 0; index < 64; ++index)
    segments.push_back({[=](uint32_t offset) { return std::bit_cast<uint32_t>(input(index * offsets + offset)); }, 38});
  return segments;
}

// The least angle that is this fraction of a quarter turn.
float angle_of(uint32_t fraction) {
  const double exact = fraction * 0x1p-25 / (std::numbers::inv_pi_v<float> / 2);
  const auto nearest = float(exact);
  return nearest < exact ? std::nextafter(nearest, 2.0F) : nearest;
}

// From 2^-8 to 8, each binade has a number of segments and a precision of its own.
void print_tanh() {
  constexpr std::array segment_bits{0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3};
  constexpr std::array fraction_bits{38, 38, 38, 38, 38, 38, 37, 36, 37, 39, 37};
  std::vector<Segment> segments;
  std::printf(
      "\n// From 2^-8 on, a byte each: a binade's first segment, the logarithm of their number, and the sum's "
      "fraction bits.\ninline constexpr std::array<uint32_t, 16> tanh_binades{\n   ");
  for (int binade = 0; binade < int(segment_bits.size()); ++binade) {
    std::printf(" 0x%02zx%02x%02x,", segments.size(), segment_bits[binade], fraction_bits[binade]);
    std::ranges::copy(from_exponent(binade - 8, 1, 1 << segment_bits[binade], fraction_bits[binade]),
                      std::back_inserter(segments));
  }
  std::printf("\n};\n");
  print_table<forms::Tanh>("tanh", segments);
}

}  // namespace

int main() {
  std::printf(
      R"(// The coefficients of an H100's special function unit. tests/isa/special_functions/derive_tables.cu prints this file.
#pragma once

)"
      R"(#include "isa/arithmetic/interpolator.h"

// clang-format off
namespace drywarp::isa::sfu {
)");
  print_table<forms::RcpFtz>("rcp", from_exponent(0, 1, 128, 40));
  print_table<forms::RsqrtFtz>("rsqrt", from_exponent(0, 2, 128, 40));
  print_table<forms::SqrtFtz>("sqrt", from_exponent(0, 2, 128, 40));
  print_table<forms::Lg2Ftz>("lg2", from_exponent(0, 1, 64, 38), 4);
  print_table<forms::Ex2Ftz>("ex2", from_fraction([](uint32_t fraction) { return float(fraction) * 0x1p-23F; }));
  print_table<forms::SinFtz>("sin", from_fraction(angle_of));
  print_tanh();
  std::printf("\n}  // namespace drywarp::isa::sfu\n// clang-format on\n");
}
