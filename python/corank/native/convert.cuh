// Conversions between numbers whose types are known only when the program runs, each given as its bits.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "number_type.h"

namespace corank::python {

__device__ inline std::int64_t as_integer(std::uint64_t bits, NumberType type) {
  const int unused = type.kind == Kind::Signed ? 64 - 8 * type.bytes : 0;
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

__device__ inline double as_double(std::uint64_t bits, NumberType type) {
  if (type.kind == Kind::Signed) return static_cast<double>(as_integer(bits, type));
  if (type.kind == Kind::BrainFloat) return __uint_as_float(static_cast<unsigned>(bits) << 16);
  if (type.kind != Kind::Float) return static_cast<double>(bits);
  if (type.bytes == 2) return __half2float(__ushort_as_half(static_cast<std::uint16_t>(bits)));
  if (type.bytes == 4) return __uint_as_float(static_cast<unsigned>(bits));
  return __longlong_as_double(static_cast<long long>(bits));
}

__device__ inline std::uint64_t float_bits(double value, NumberType type) {
  if (type.kind == Kind::BrainFloat) return __bfloat16_as_ushort(__double2bfloat16(value));
  if (type.bytes == 2) return __half_as_ushort(__double2half(value));
  if (type.bytes == 4) return __float_as_uint(static_cast<float>(value));
  return __double_as_longlong(value);
}

// Never from a float to an integer.
__device__ inline std::uint64_t converted(std::uint64_t bits, NumberType from, NumberType to) {
  if (to.kind == Kind::Float || to.kind == Kind::BrainFloat) return float_bits(as_double(bits, from), to);
  return as_integer(bits, from);
}

// Calls use(zero) with the unsigned type of this size.
#pragma nv_exec_check_disable
template <class Use>
__host__ __device__ void with_bits(int bytes, Use use) {
  if (bytes == 1) return use(std::uint8_t{});
  if (bytes == 2) return use(std::uint16_t{});
  if (bytes == 4) return use(std::uint32_t{});
  use(std::uint64_t{});
}

}  // namespace corank::python
