// The widest vectors that the including file is compiled for, AVX2 or AVX-512, and what the compiler's operators on
// them lack. A quad is four neighbouring lanes.
#pragma once

#include <immintrin.h>

#include <array>
#include <cstdint>
#include <cstring>

namespace drywarp::host {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): the two widths must never share a definition

#ifdef __AVX512F__
inline constexpr unsigned vector_lanes = 16;
#else
inline constexpr unsigned vector_lanes = 8;
#endif

using Floats [[gnu::vector_size(4 * vector_lanes)]] = float;
using Ints [[gnu::vector_size(4 * vector_lanes)]] = int32_t;
using Words [[gnu::vector_size(4 * vector_lanes)]] = uint32_t;
using Shorts [[gnu::vector_size(4 * vector_lanes)]] = int16_t;
using Halves [[gnu::vector_size(4 * vector_lanes)]] = uint16_t;

template <class Vector>
Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
void store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

template <class Vector>
Vector greater(Vector a, Vector b) {
  return a > b ? a : b;
}

template <class Vector>
Vector lesser(Vector a, Vector b) {
  return a < b ? a : b;
}

// The low and the high halves of 32-bit lanes, as numbers.
struct FloatPair {
  Floats low, high;
};

// Eight quads.
using QuadTable = std::array<Words, 32 / vector_lanes>;

#ifdef __AVX512F__

// The masked forms keep GCC 12 from warning of its own undefined operands.
inline constexpr __mmask16 every_lane = 0xffff;

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline uint32_t signs_of(Ints values) { return _mm512_movepi32_mask(__m512i(values)); }
inline Words gather(const void* start, Ints offsets) {
  return Words(_mm512_mask_i32gather_epi32(__m512i{}, every_lane, __m512i(offsets), start, 1));
}
inline Floats repeat_quad(const float* quad) { return _mm512_maskz_broadcast_f32x4(every_lane, _mm_load_ps(quad)); }
template <int Lane>
Floats fill_quads_from(Floats values) {
  return _mm512_maskz_permute_ps(every_lane, values, Lane * 0x55);
}
inline Ints floored(Floats values) {
  return Ints(_mm512_maskz_cvt_roundps_epi32(every_lane, values, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC));
}
inline Floats to_float_toward_zero(Ints values) {
  return _mm512_maskz_cvt_roundepi32_ps(every_lane, __m512i(values), _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

inline FloatPair widen_f16(Words pairs) {
  constexpr Halves order{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30,
                         1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31};
  const __m512i apart = _mm512_permutexvar_epi16(__m512i(order), __m512i(pairs));
  return {_mm512_maskz_cvtph_ps(every_lane, __builtin_shufflevector(apart, apart, 0, 1, 2, 3)),
          _mm512_maskz_cvtph_ps(every_lane, __builtin_shufflevector(apart, apart, 4, 5, 6, 7))};
}
// To nearest, in the low halves.
inline Words narrow_to_f16(Floats values) {
  return Words(_mm512_maskz_cvtepu16_epi32(every_lane, _mm512_maskz_cvtps_ph(every_lane, values, 0)));
}

// Quad 2t + p of the result has lane t of the quads p, 2 + p, 4 + p and 6 + p.
inline QuadTable transpose_quads(const void* quads) {
  const auto first = load<Words>(quads), second = load<Words>(static_cast<const uint32_t*>(quads) + 16);
  return {__builtin_shufflevector(first, second, 0, 8, 16, 24, 4, 12, 20, 28, 1, 9, 17, 25, 5, 13, 21, 29),
          __builtin_shufflevector(first, second, 2, 10, 18, 26, 6, 14, 22, 30, 3, 11, 19, 27, 7, 15, 23, 31)};
}

#else

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline uint32_t signs_of(Ints values) { return _mm256_movemask_ps(Floats(values)); }
inline Words gather(const void* start, Ints offsets) {
  return Words(_mm256_i32gather_epi32(static_cast<const int*>(start), __m256i(offsets), 1));
}
inline Floats repeat_quad(const float* quad) { return _mm256_broadcast_ps(reinterpret_cast<const __m128*>(quad)); }
template <int Lane>
Floats fill_quads_from(Floats values) {
  return _mm256_permute_ps(values, Lane * 0x55);
}
inline Ints floored(Floats values) { return Ints(_mm256_cvttps_epi32(_mm256_floor_ps(values))); }
inline Floats to_float_toward_zero(Ints values) {
  const Floats nearest = __builtin_convertvector(values, Floats);
  const auto magnitude = [](__m256i of) { return Words(_mm256_abs_epi32(of)); };
  return Floats(Ints(nearest) + (magnitude(_mm256_cvttps_epi32(nearest)) > magnitude(__m256i(values))));
}

inline FloatPair widen_f16(Words pairs) {
  const auto apart = __m256i(
      __builtin_shufflevector(Halves(pairs), Halves(pairs), 0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15));
  return {_mm256_cvtph_ps(_mm256_castsi256_si128(apart)), _mm256_cvtph_ps(_mm256_extracti128_si256(apart, 1))};
}
inline Words narrow_to_f16(Floats values) { return Words(_mm256_cvtepu16_epi32(_mm256_cvtps_ph(values, 0))); }

inline QuadTable transpose_quads(const void* quads) {
  const auto row = [&](size_t index) { return load<__m256i>(static_cast<const __m256i*>(quads) + index); };
  const __m256i low01 = _mm256_unpacklo_epi32(row(0), row(1)), high01 = _mm256_unpackhi_epi32(row(0), row(1));
  const __m256i low23 = _mm256_unpacklo_epi32(row(2), row(3)), high23 = _mm256_unpackhi_epi32(row(2), row(3));
  return {Words(_mm256_unpacklo_epi64(low01, low23)), Words(_mm256_unpackhi_epi64(low01, low23)),
          Words(_mm256_unpacklo_epi64(high01, high23)), Words(_mm256_unpackhi_epi64(high01, high23))};
}

#endif

inline bool has_sign(Ints values) { return signs_of(values) != 0; }

}  // namespace
}  // namespace drywarp::host
