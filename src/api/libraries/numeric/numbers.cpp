#include "numeric/numbers.h"

#include <algorithm>
#include <array>

#include "isa/arithmetic/small_float.h"

namespace drywarp::numeric {
namespace {

struct Pair {
  Type real, complex;
  size_t part_size;
  const char* name;
};

constexpr Type no_type = CUDA_R_4F_E2M1;
constexpr auto pairs = std::to_array<Pair>({
    {CUDA_R_32F, CUDA_C_32F, 4, "32F"},
    {CUDA_R_64F, CUDA_C_64F, 8, "64F"},
    {CUDA_R_16F, CUDA_C_16F, 2, "16F"},
    {CUDA_R_16BF, CUDA_C_16BF, 2, "16BF"},
    {CUDA_R_8I, CUDA_C_8I, 1, "8I"},
    {CUDA_R_8U, CUDA_C_8U, 1, "8U"},
    {CUDA_R_8F_E4M3, no_type, 1, "8F_E4M3"},
    {CUDA_R_8F_E5M2, no_type, 1, "8F_E5M2"},
    {CUDA_R_32I, CUDA_C_32I, 4, "32I"},
    {CUDA_R_64I, CUDA_C_64I, 8, "64I"},
});

const Pair* pair_of(Type type) {
  return std::ranges::find_if(
      pairs, [&](const Pair& pair) { return type == pair.real || (type == pair.complex && type != no_type); });
}

[[gnu::always_inline]] inline double load_part(Type type, const void* array, size_t index) {
  switch (type) {
    case CUDA_R_32F: return static_cast<const float*>(array)[index];
    case CUDA_R_64F: return static_cast<const double*>(array)[index];
    case CUDA_R_16F: return isa::f16_format.decode(static_cast<const uint16_t*>(array)[index]);
    case CUDA_R_16BF: return isa::bf16_format.decode(static_cast<const uint16_t*>(array)[index]);
    case CUDA_R_8I: return static_cast<const int8_t*>(array)[index];
    case CUDA_R_8U: return static_cast<const uint8_t*>(array)[index];
    case CUDA_R_8F_E4M3: return isa::e4m3_format.decode(static_cast<const uint8_t*>(array)[index]);
    case CUDA_R_8F_E5M2: return isa::e5m2_format.decode(static_cast<const uint8_t*>(array)[index]);
    case CUDA_R_64I: return double(static_cast<const int64_t*>(array)[index]);
    default: return static_cast<const int32_t*>(array)[index];
  }
}

int64_t nearest_within(double value, double least, double most) {
  return std::isnan(value) ? 0 : std::llrint(std::clamp(value, least, most));
}

[[gnu::always_inline]] inline void store_part(Type type, void* array, size_t index, double value) {
  const auto put = [&]<class Stored>(Stored stored) { static_cast<Stored*>(array)[index] = stored; };
  switch (type) {
    case CUDA_R_32F: return put(float(value));
    case CUDA_R_64F: return put(value);
    case CUDA_R_16F: return put(uint16_t(isa::f16_format.encode_nearest(float(value))));
    case CUDA_R_16BF: return put(uint16_t(isa::bf16_format.encode_nearest(float(value))));
    case CUDA_R_8I: return put(int8_t(nearest_within(value, INT8_MIN, INT8_MAX)));
    case CUDA_R_8U: return put(uint8_t(nearest_within(value, 0, UINT8_MAX)));
    case CUDA_R_8F_E4M3: return put(uint8_t(isa::e4m3_format.encode_nearest(float(std::clamp(value, -448.0, 448.0)))));
    case CUDA_R_8F_E5M2:
      return put(uint8_t(isa::e5m2_format.encode_nearest(float(std::clamp(value, -57344.0, 57344.0)))));
    case CUDA_R_64I: return put(nearest_within(value, -0x1p62, 0x1p62));
    default: return put(int32_t(nearest_within(value, -0x1p62, 0x1p62)));
  }
}

}  // namespace

bool is_known(Type type) { return pair_of(type) != pairs.end(); }
bool is_complex(Type type) { return is_known(type) && pair_of(type)->complex == type; }
size_t size_of(Type type) { return pair_of(type)->part_size * (is_complex(type) ? 2 : 1); }
Type real_part_of(Type type) { return is_known(type) ? pair_of(type)->real : type; }

std::string name_of(Type type) {
  if (!is_known(type)) return "data type " + std::to_string(type);
  return std::string(is_complex(type) ? "CUDA_C_" : "CUDA_R_") + pair_of(type)->name;
}

Type arithmetic_for(Type type) {
  const bool is_wide = real_part_of(type) == CUDA_R_64F || real_part_of(type) == CUDA_R_32I;
  return is_complex(type) ? (is_wide ? CUDA_C_64F : CUDA_C_32F) : (is_wide ? CUDA_R_64F : CUDA_R_32F);
}

Number load(Type type, const void* array, size_t index) {
  const Type part = pair_of(type)->real;
  if (part == type) return load_part(part, array, index);
  return {load_part(part, array, 2 * index), load_part(part, array, 2 * index + 1)};
}

void store(Type type, void* array, size_t index, Number value) {
  const Type part = pair_of(type)->real;
  if (part == type) return store_part(part, array, index, value.real());
  store_part(part, array, 2 * index, value.real());
  store_part(part, array, 2 * index + 1, value.imag());
}

void convert_run(Type from_type, const void* from, Type to_type, void* to, size_t count) {
  if (is_complex(from_type) != is_complex(to_type)) {
    for (size_t index = 0; index < count; ++index) store(to_type, to, index, load(from_type, from, index));
    return;
  }
  const auto convert_parts = [=, parts = is_complex(to_type) ? 2 * count : count](auto source, auto target) {
    for (size_t index = 0; index < parts; ++index) store_part(target, to, index, load_part(source, from, index));
  };
  // With constants for the common types, the loop has no switches.
  const Type source = real_part_of(from_type), target = real_part_of(to_type);
  constexpr std::integral_constant<Type, CUDA_R_32F> single;
  constexpr std::integral_constant<Type, CUDA_R_16F> half;
  constexpr std::integral_constant<Type, CUDA_R_16BF> brain;
  if (target == single && source == half) return convert_parts(half, single);
  if (target == single && source == brain) return convert_parts(brain, single);
  if (source == single && target == half) return convert_parts(single, half);
  if (source == single && target == brain) return convert_parts(single, brain);
  convert_parts(source, target);
}

}  // namespace drywarp::numeric
