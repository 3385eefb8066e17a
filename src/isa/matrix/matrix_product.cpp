// mma and wmma.mma, rounded as an H100's tensor cores round them.
#include "isa/arithmetic/small_float.h"
#include "isa/matrix/fragment.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Type;

struct Product {
  MatrixShape shape;
  Type d = Type::f32, a = Type::f16, b = Type::f16, c = Type::f32;
  Rounding rounding : 4 = Rounding::nearest_even;
  bool saturated : 1 = false;
  bool in_halves : 1 = false;  // rounds after each half of k
};

// Row by row.
template <class T>
using Matrix = std::array<T, Fragment::max_elements>;

// Calls `visit(lane, index of the element in its register, index in the matrix)` for each element of a register.
template <unsigned PerRegister, class Visit>
void for_each_element(const Fragment& fragment, unsigned reg, Visit visit) {
  const Fragment::Place origin = fragment.origin(reg);
  const unsigned line_step = fragment.is_transposed() ? 1 : fragment.line_length();
  const unsigned step = fragment.is_transposed() ? fragment.lines() : 1;
#pragma GCC unroll 4
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const auto [line, along] = fragment.place(origin, lane);
    for (unsigned index = 0; index < PerRegister; ++index)
      visit(lane, index, line * line_step + (along + index) * step);
  }
}

// The bits of the operands' elements, in T. Bits above an element's own are not defined.
template <class T>
class Operands {
 public:
  Operands(const Operation& operation, Warp& warp)
      : product(options_of<Product>(operation)), operation_(operation), warp_(warp) {
    read(Role::a, product.a, a);
    read(Role::b, product.b, b);
    read(Role::accumulator, product.c, c);
  }

  // Writes c as the result.
  void write(Mask active) const {
    const Fragment fragment(product.shape, Role::accumulator, product.d);
    for (unsigned reg = 0; reg < fragment.registers(); ++reg) {
      Lanes<T> values{};
      if (fragment.per_register() == 1) {
        for_each_element<1>(fragment, reg, [&](unsigned lane, unsigned, unsigned at) { values[lane] = c[at]; });
      } else {
        for_each_element<2>(fragment, reg,
                            [&](unsigned lane, unsigned half, unsigned at) { values[lane] |= c[at] << 16 * half; });
      }
      auto& result = operation_.result<T>(warp_, reg);
      if (active != all_lanes) for_each_lane(~active, [&](unsigned lane) { values[lane] = result[lane]; });
      result = values;
    }
  }

  const Product product;
  alignas(32) Matrix<T> a, b, c;

 private:
  template <unsigned PerRegister>
  void unpack(const Fragment& fragment, Matrix<T>& matrix) const {
    for (unsigned reg = 0; reg < fragment.registers(); ++reg) {
      const auto& lanes = operation_.source<T>(warp_, next_source_ + reg);
      for_each_element<PerRegister>(fragment, reg, [&](unsigned lane, unsigned index, unsigned at) {
        matrix[at] = lanes[lane] >> (index * 32 / PerRegister);
      });
    }
  }

  [[gnu::noinline]] void read(Role role, Type type, Matrix<T>& matrix) {
    const Fragment fragment(product.shape, role, type);
    switch (fragment.per_register()) {
      case 1: unpack<1>(fragment, matrix); break;
      case 2: unpack<2>(fragment, matrix); break;
      case 4: unpack<4>(fragment, matrix); break;
      default: unpack<8>(fragment, matrix);
    }
    next_source_ += named_registers(fragment, role, type, operation_.instruction->opcode);
  }

  const Operation& operation_;
  Warp& warp_;
  unsigned next_source_ = 0;
};

constexpr unsigned strip = 8;  // columns that are computed together; every n is a multiple

void multiply_integers(const Operation& operation, Warp& warp, Mask active) {
  Operands<uint32_t> operands(operation, warp);
  const Product product = operands.product;
  const auto [m, n, k] = product.shape;
  const auto extend = [](Matrix<uint32_t>& matrix, unsigned count, Type type) {
    const uint32_t mask = (1U << info(type).bits) - 1, sign = ptx::is_signed(type) ? mask / 2 + 1 : 0;
    for (unsigned at = 0; at < count; ++at) matrix[at] = ((matrix[at] & mask) ^ sign) - sign;
  };
  extend(operands.a, m * k, product.a);
  extend(operands.b, k * n, product.b);
  for (size_t row = 0; row < m; ++row) {
    for (size_t first = 0; first < n; first += strip) {
      std::array<uint32_t, strip> sums{};
      for (size_t step = 0; step < k; ++step) {
#pragma GCC unroll 1
        for (size_t at = 0; at < strip; ++at)
          sums[at] += operands.a[row * k + step] * operands.b[step * n + first + at];
      }
      for (size_t at = 0; at < strip; ++at) {
        uint32_t& c = operands.c[row * n + first + at];
        c = product.saturated ? saturate<int32_t>(int64_t{int32_t(c)} + int32_t(sums[at])) : c + sums[at];
      }
    }
  }
  operands.write(active);
}

// A chain of fused multiply-adds, in the order of k.
void multiply_doubles(const Operation& operation, Warp& warp, Mask active) {
  Operands<uint64_t> operands(operation, warp);
  const auto [m, n, k] = operands.product.shape;
  const RoundingScope scope(operands.product.rounding);
  for (size_t row = 0; row < m; ++row) {
    for (size_t step = 0; step < k; ++step) {
      const auto a = from_stored<double>(operands.a[row * k + step]);
      for (size_t column = 0; column < n; ++column) {
        uint64_t& sum = operands.c[row * n + column];
        const auto b = from_stored<double>(operands.b[step * n + column]), c = from_stored<double>(sum);
        sum = to_stored(with_card_nan(std::fma(a, b, c), a, c, b));
      }
    }
  }
  operands.write(active);
}

constexpr SmallFloat f32_format{8, 23};
constexpr int32_t exponent_of_zero = -4096;
constexpr int32_t least_top = -133;
constexpr int32_t kept_bits = 25;  // of each term, below the largest exponent among them

// Numbers as a signed significand below 2 and a power of two.
struct Split {
  alignas(32) std::array<float, Fragment::max_elements / 2> significands;
  alignas(32) std::array<int32_t, Fragment::max_elements / 2> exponents;
  bool finite = true;

  Split(const uint32_t* __restrict matrix, size_t count, Type type) {
    const SmallFloat format = small_float_of(type).value_or(f32_format);
    const unsigned unused = type == Type::tf32 ? tf32_unused_bits : 0;
    const uint32_t fraction_bits = format.fraction_bits, sign_bit = format.sign_bit(), bias = format.bias();
    const float scale = 1 / float(format.least_normal());
    uint32_t largest = 0;
    for (size_t at = 0; at < count / warp_size * warp_size; ++at) {
      const uint32_t bits = matrix[at] >> unused, magnitude = bits & (sign_bit - 1);
      const uint32_t biased = std::max(uint32_t{1}, magnitude >> fraction_bits);
      const float significand = float(int32_t(magnitude - ((biased - 1) << fraction_bits))) * scale;
      significands[at] = (bits & sign_bit) != 0 ? -significand : significand;
      exponents[at] = magnitude != 0 ? int32_t(biased - bias) : exponent_of_zero;
      largest = largest < magnitude ? magnitude : largest;
    }
    finite = largest <= format.largest();
  }
};

// Truncates significand * 2^exponent to an integer.
int32_t align(float significand, int32_t exponent) {
  return int32_t(significand * std::bit_cast<float>(std::max(exponent + 127, 64) << 23));
}

// A range of k.
struct Steps {
  size_t first, end;
};

// The products are exact. With c they are aligned to the largest exponent, truncated, and summed exactly.
template <size_t Count>
void sum_products(const Split& a, const Split& b, const Split& c, MatrixShape shape, size_t first_step,
                  double* __restrict sums) {
  const size_t n = shape.n;
  for (size_t row = 0; row < shape.m; ++row) {
    const size_t left = row * shape.k + first_step;
    for (size_t column = 0; column < n / strip * strip; ++column) {
      const size_t right = first_step * n + column, out = row * n + column;
      int32_t top = std::max(c.exponents[out], least_top);
#pragma GCC unroll 16
      for (size_t step = 0; step < Count; ++step)
        top = std::max(top, a.exponents[left + step] + b.exponents[right + step * n]);
      const int32_t shift = kept_bits - top;
      std::array<int32_t, 2> halves{align(c.significands[out], c.exponents[out] + shift)};  // one sum could overflow
#pragma GCC unroll 16
      for (size_t step = 0; step < Count; ++step) {
        halves[step % 2] += align(a.significands[left + step] * b.significands[right + step * n],
                                  a.exponents[left + step] + b.exponents[right + step * n] + shift);
      }
      sums[out] = (double(halves[0]) + halves[1]) * std::bit_cast<double>(int64_t{1023 - shift} << 52);
    }
  }
}

double value_of(uint32_t bits, Type type) {
  if (type == Type::f32) return from_stored<float>(bits);
  return small_float_of(type)->decode(type == Type::tf32 ? bits >> tf32_unused_bits : bits);
}

// Infinities and NaNs propagate as in any arithmetic.
[[gnu::noinline]] void propagate_non_finite(const Operands<uint32_t>& operands, Steps steps, double* sums) {
  const Product product = operands.product;
  const auto [m, n, k] = product.shape;
  for (unsigned at = 0; at < m * n; ++at) {
    double sum = value_of(operands.c[at], product.c);
    for (size_t step = steps.first; step < steps.end; ++step) {
      sum += value_of(operands.a[at / n * k + step], product.a) * value_of(operands.b[step * n + at % n], product.b);
    }
    if (!std::isfinite(sum)) sums[at] = sum;
  }
}

// Toward zero, except that what is too large becomes an infinity.
uint32_t truncate_to_single(double sum) {
  const auto nearest = float(sum);
  const bool rounded_outward = std::abs(double{nearest}) > std::abs(sum) && std::abs(sum) < 0x1p128;
  return to_stored(with_card_nan(nearest)) - uint32_t{rounded_outward};
}

// To nearest, and never to a negative zero.
uint32_t round_to_half(double sum) {
  const uint32_t bits = f16_format.encode(sum);
  return bits == f16_format.sign_bit() ? 0 : bits;
}

void multiply_floats(const Operation& operation, Warp& warp, Mask active) {
  Operands<uint32_t> operands(operation, warp);
  const Product product = operands.product;
  const auto [m, n, k] = product.shape;
  const unsigned count = m * n;
  const Split a(operands.a.data(), m * k, product.a), b(operands.b.data(), k * n, product.b);
  for (Steps steps{0, size_t{k} >> product.in_halves}; steps.first < k; steps = {steps.end, k}) {
    const Split c(operands.c.data(), count, product.c);
    std::array<double, Fragment::max_elements / 4> sums;
    switch (steps.end - steps.first) {
      case 4: sum_products<4>(a, b, c, product.shape, steps.first, sums.data()); break;
      case 8: sum_products<8>(a, b, c, product.shape, steps.first, sums.data()); break;
      default: sum_products<16>(a, b, c, product.shape, steps.first, sums.data());
    }
    if (!a.finite || !b.finite || !c.finite) propagate_non_finite(operands, steps, sums.data());
    if (product.d == Type::f16 && product.c == Type::f16) {
      for (unsigned at = 0; at < count; ++at) operands.c[at] = round_to_half(sums[at]);
      return operands.write(active);
    }
    for (unsigned at = 0; at < count; ++at) operands.c[at] = truncate_to_single(sums[at]);
  }
  if (product.d == Type::f16) {
    for (unsigned at = 0; at < count; ++at) operands.c[at] = f16_format.encode(from_stored<float>(operands.c[at]));
  }
  operands.write(active);
}

Handler choose_multiplier(Product product) {
  const auto is_small_integer = [](Type type) {
    return ptx::is_integer(type) && (info(type).bits == 4 || info(type).bits == 8);
  };
  const auto accumulates = [](Type type) { return type == Type::f32 || type == Type::f16; };
  const auto [shape, d, a, b, c, rounding, saturated, in_halves] = product;
  if (d == Type::s32 && c == d && is_small_integer(a) && is_small_integer(b)) return fastest<multiply_integers>();
  if (saturated || a != b || shape.k > 16) return nullptr;
  if (a == Type::f64) return d == a && c == a ? fastest<multiply_doubles>() : nullptr;
  const bool known = a == Type::f16 ? accumulates(d) && accumulates(c)
                                    : (a == Type::bf16 || a == Type::tf32) && d == Type::f32 && c == d;
  return known ? fastest<multiply_floats>() : nullptr;
}

}  // namespace

Choice define_matrix_product(Form& form) {
  std::vector<Type> types = form.instruction().types;
  if (types.size() == 2) types.insert(types.begin() + 1, 2, Type::f16);
  const auto shape = take_shape(form);
  if (!shape || types.size() != 4) return std::nullopt;
  const Description description{.unit = Unit::tensor, .multiply_adds = uint32_t{shape->m} * shape->n * shape->k};
  if (shape->k == 4 && shape->m == 8 && types[1] == Type::f16) {
    Choice quads = define_quad_product(form);
    if (quads) quads->description = description;
    return quads;
  }
  form.ignore({Modifier::row, Modifier::col});  // a fragment is the same whichever way it was loaded
  const Product product{*shape,
                        types[0],
                        types[1],
                        types[2],
                        types[3],
                        take_rounding(form),
                        form.take(Modifier::satfinite),
                        form.opcode() == ptx::Opcode::wmma && types[1] == Type::tf32};
  Definition definition{
      .run = choose_multiplier(product), .options = pack_options(product), .description = description};
  if (definition.run == nullptr) return std::nullopt;
  const auto add = [&](std::vector<ptx::Storage>& operands, Role role, Type type) {
    const Fragment fragment(*shape, role, type);
    operands.insert(operands.end(), named_registers(fragment, role, type, form.opcode()), fragment.storage());
    return fragment.is_whole();
  };
  const bool whole = add(definition.results, Role::accumulator, product.d) &&
                     add(definition.sources, Role::a, product.a) && add(definition.sources, Role::b, product.b) &&
                     add(definition.sources, Role::accumulator, product.c);
  return whole ? Choice(definition) : std::nullopt;
}

}  // namespace drywarp::isa
