// Every approximate instruction, as a function of one 32-bit input.
#pragma once

#include <cstdint>

namespace forms {

__host__ __device__ inline uint32_t scramble(uint32_t value) {
  value = (value ^ value >> 16) * 0x9e3779b1;
  value = (value ^ value >> 15) * 0x85ebca6b;
  return value ^ value >> 13;
}

#define FORM(Name, spelling, ...)                       \
  struct Name {                                         \
    static constexpr const char* name = spelling;       \
    __device__ static uint64_t answer(uint32_t input) { \
      __VA_ARGS__;                                      \
      return result;                                    \
    }                                                   \
  };
#define WORD(Name, spelling) \
  FORM(Name, spelling, uint32_t result = 0; asm(spelling " %0, %1;" : "=r"(result) : "r"(input)))
#define HALF(Name, spelling) \
  FORM(Name, spelling, uint16_t result = 0; asm(spelling " %0, %1;" : "=h"(result) : "h"(uint16_t(input))))
// The input is the divisor, or the upper word. The rest is drawn from it.
#define QUOTIENT(Name, spelling)            \
  FORM(Name, spelling, uint32_t result = 0; \
       asm(spelling " %0, %1, %2;" : "=r"(result) : "r"(scramble(input)), "r"(input)))
#define DOUBLE(Name, spelling)              \
  FORM(Name, spelling, uint64_t result = 0; \
       asm(spelling " %0, %1;" : "=l"(result) : "l"(uint64_t{input} << 32 | scramble(input))))

#define EACH_FORM(WORD, HALF, QUOTIENT, DOUBLE) \
  WORD(Ex2, "ex2.approx.f32")                   \
  WORD(Ex2Ftz, "ex2.approx.ftz.f32")            \
  WORD(Lg2, "lg2.approx.f32")                   \
  WORD(Lg2Ftz, "lg2.approx.ftz.f32")            \
  WORD(Rcp, "rcp.approx.f32")                   \
  WORD(RcpFtz, "rcp.approx.ftz.f32")            \
  WORD(Rsqrt, "rsqrt.approx.f32")               \
  WORD(RsqrtFtz, "rsqrt.approx.ftz.f32")        \
  WORD(Sqrt, "sqrt.approx.f32")                 \
  WORD(SqrtFtz, "sqrt.approx.ftz.f32")          \
  WORD(Sin, "sin.approx.f32")                   \
  WORD(SinFtz, "sin.approx.ftz.f32")            \
  WORD(Cos, "cos.approx.f32")                   \
  WORD(CosFtz, "cos.approx.ftz.f32")            \
  WORD(Tanh, "tanh.approx.f32")                 \
  HALF(Ex2F16, "ex2.approx.f16")                \
  WORD(Ex2F16x2, "ex2.approx.f16x2")            \
  HALF(Ex2Bf16, "ex2.approx.ftz.bf16")          \
  WORD(Ex2Bf16x2, "ex2.approx.ftz.bf16x2")      \
  HALF(TanhF16, "tanh.approx.f16")              \
  WORD(TanhF16x2, "tanh.approx.f16x2")          \
  HALF(TanhBf16, "tanh.approx.bf16")            \
  WORD(TanhBf16x2, "tanh.approx.bf16x2")        \
  QUOTIENT(Div, "div.approx.f32")               \
  QUOTIENT(DivFtz, "div.approx.ftz.f32")        \
  QUOTIENT(DivFull, "div.full.f32")             \
  QUOTIENT(DivFullFtz, "div.full.ftz.f32")      \
  DOUBLE(RcpF64Ftz, "rcp.approx.ftz.f64")       \
  DOUBLE(RsqrtF64, "rsqrt.approx.f64")          \
  DOUBLE(RsqrtF64Ftz, "rsqrt.approx.ftz.f64")

EACH_FORM(WORD, HALF, QUOTIENT, DOUBLE)

// Calls `visit` with a value of each form's type.
template <class Visit>
void for_each(Visit visit) {
#define VISIT(Name, spelling) visit(Name{});  // NOLINT(bugprone-macro-parentheses)
  EACH_FORM(VISIT, VISIT, VISIT, VISIT)
}

}  // namespace forms
