// CUDA's mathematical functions, each on seeded arguments of every size, as digests. Built with and without
// --use_fast_math, it shows that the special function unit and the assembler's fusions together give a card's bits.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdio>

#include "forms.cuh"

namespace {

// clang-format off
#define EACH_FUNCTION(F) \
  F(expf(x)) F(exp2f(x)) F(exp10f(x)) F(expm1f(x)) F(logf(x)) F(log2f(x)) F(log10f(x)) F(log1pf(x)) F(powf(x, y)) \
  F(sinf(x)) F(cosf(x)) F(tanf(x)) F(sinpif(x)) F(asinf(x)) F(acosf(x)) F(atanf(x)) F(atan2f(x, y)) F(sinhf(x)) \
  F(coshf(x)) F(tanhf(x)) F(asinhf(x)) F(acoshf(x)) F(atanhf(x)) F(erff(x)) F(erfcf(x)) F(erfcxf(x)) F(erfinvf(x)) \
  F(normcdff(x)) F(normcdfinvf(x)) F(lgammaf(x)) F(tgammaf(x)) F(j0f(x)) F(y1f(x)) F(sqrtf(x)) F(rsqrtf(x)) \
  F(cbrtf(x)) F(rcbrtf(x)) F(hypotf(x, y)) F(rhypotf(x, y)) F(fmodf(x, y)) F(x / y + x) F(x / 7.3F - y) \
  F(1 / (1 + expf(-x))) F(__expf(x)) F(__exp10f(x)) F(__logf(x)) F(__powf(x, y)) F(__sinf(x)) F(__cosf(x)) \
  F(__tanf(x)) F(__fdividef(x, y)) F(__frsqrt_rn(x)) F(hexp(half(x))) F(hlog(half(x))) F(hrsqrt(half(x))) \
  F(half(x) / half(y)) F(hexp(nv_bfloat16(x))) F(nv_bfloat16(x) / nv_bfloat16(y)) F(exp(d)) F(log(d)) F(pow(d, d)) \
  F(tanh(d)) F(tan(d)) F(atan(d)) F(asin(d)) F(erfc(d)) F(erfinv(d)) F(tgamma(d)) F(rsqrt(d)) F(cbrt(d)) \
  F(hypot(d, 1 / d))
// clang-format on

// Most lie between -8 and 8.
__device__ float argument(uint32_t seed) {
  const uint32_t bits = forms::scramble(seed);
  return seed % 4 == 0 ? __uint_as_float(bits) : __fmul_rn(float(int32_t(bits)), seed % 4 == 1 ? 0x1p-31F : 0x1p-28F);
}

// NaNs count as one.
__device__ void add(unsigned* digest, uint32_t seed, double result) {
  const uint32_t bits = isnan(result) ? 1 : __double2hiint(result) + 0x2545f491U * __double2loint(result);
  atomicAdd(digest, forms::scramble(bits + seed));
}
__device__ void add(unsigned* digest, uint32_t seed, half result) { add(digest, seed, float(result)); }
__device__ void add(unsigned* digest, uint32_t seed, nv_bfloat16 result) { add(digest, seed, float(result)); }

// Each function gets arguments of its own, so that none shares a product with another.
__global__ void digest_functions(unsigned* digests) {
  uint32_t seed = blockIdx.x * blockDim.x + threadIdx.x;
#define DIGEST(call)                                                      \
  {                                                                       \
    seed += 1 << 20;                                                      \
    [[maybe_unused]] const float x = argument(seed), y = argument(~seed); \
    [[maybe_unused]] const double d = __dmul_rn(x, 0.9999999);            \
    add(digests++, seed, call);                                           \
  }
  EACH_FUNCTION(DIGEST)
}

}  // namespace

int main() {
#define NAME(call) #call,
  const char* names[] = {EACH_FUNCTION(NAME)};
  unsigned* digests = nullptr;
  if (cudaMallocManaged(&digests, sizeof names) != cudaSuccess) return 1;
  cudaMemset(digests, 0, sizeof names);
  digest_functions<<<64, 256>>>(digests);
  if (cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) return 1;
  for (const char* name : names) std::printf("%08x %s\n", *digests++, name);
}
