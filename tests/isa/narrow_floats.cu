// Holds Blackwell's conversions against the toolkit's: its functions are those instructions on the device, and plain
// C++ on the host.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

constexpr unsigned cases = 3 << 16, conversions = 16;

// Every bf16, and the floats on either side of it, which covers all ties.
__host__ __device__ void convert(unsigned index, uint32_t* out) {
  const uint32_t bits = (index / 3 << 16) + index % 3 - 1;
  float2 pair{};
  std::memcpy(&pair.x, &bits, sizeof bits);
  pair.y = float(index % 37) / 4;
  const auto packed = uint16_t(index);
  const auto word = [](auto halves) { return halves.x | uint32_t{halves.y} << 16; };
  *out++ = __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest);
  *out++ = word(__nv_cvt_fp4x2_to_halfraw2(uint8_t(packed), __NV_E2M1));
  for (const auto format : {__NV_E2M3, __NV_E3M2}) {
    *out++ = __nv_cvt_float2_to_fp6x2(pair, format, cudaRoundNearest);
    *out++ = word(__nv_cvt_fp6x2_to_halfraw2(packed & 0x3f3f, format));
  }
  for (const auto rounding : {cudaRoundZero, cudaRoundPosInf}) {
    for (const auto saturation : {__NV_NOSAT, __NV_SATFINITE}) {
      *out++ = __nv_cvt_float2_to_e8m0x2(pair, saturation, rounding);
      *out++ = __nv_cvt_bfloat162raw_to_e8m0x2({packed, uint16_t(~packed)}, saturation, rounding);
    }
  }
  *out++ = word(__nv_cvt_e8m0x2_to_bf162raw(packed));
  *out = __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, __NV_E4M3);
}

__global__ void convert_all(uint32_t* results) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  convert(index, results + size_t{index} * conversions);
}

}  // namespace

int main() {
  uint32_t* results = nullptr;
  if (cudaMallocHost(&results, sizeof(uint32_t) * cases * conversions) != cudaSuccess) return 1;
  convert_all<<<cases / 256, 256>>>(results);
  if (cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess) return 1;
  for (unsigned index = 0; index < cases; ++index) {
    uint32_t expected[conversions];
    convert(index, expected);
    for (unsigned which = 0; which < conversions; ++which) {
      if (const uint32_t result = results[index * conversions + which]; result != expected[which]) {
        std::printf("conversion %u of case %#x gives %#x, not %#x\n", which, index, result, expected[which]);
        return 1;
      }
    }
  }
}
