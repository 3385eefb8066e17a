// Floating-point formats, and a NaN in the last thread.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

__global__ void reals(float* out, double scale) {
  const int t = threadIdx.x;
  const float third = t / 3.0f;
  const double precise = scale / (t + 7);
  const __half narrow = __float2half(third);
  const __nv_bfloat16 brain = __float2bfloat16(third);
  const __nv_fp8_e4m3 tiny(1.75f);
  const float huge = 1e30f * (t + 1);
  const float endless = huge * huge;
  const float root = sqrtf(2.0f - t);
  out[t] = root + __half2float(narrow) + __bfloat162float(brain) + float(tiny) + precise;
  out[t + 4] = endless;
}

int main() {
  float* out;
  cudaMalloc(&out, 8 * sizeof(float));
  reals<<<1, 4>>>(out, 0.1);
  cudaDeviceSynchronize();
}
