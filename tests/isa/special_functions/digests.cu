// `digests STEP [FORM]` runs each approximate instruction on every STEP-th of the 2^32 inputs, and prints a digest of
// the answers. For the forms that start with FORM it prints one for each sign and exponent, to find where two runs
// differ.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string_view>

#include "forms.cuh"

namespace {

constexpr unsigned binades = 512, binade_size = 1U << 23;

template <class Form>
__global__ void digest_binades(unsigned step, unsigned* digests) {
  unsigned sum = 0;
  for (unsigned fraction = threadIdx.x * step; fraction < binade_size; fraction += blockDim.x * step) {
    const uint32_t input = blockIdx.x * binade_size + fraction;
    const uint64_t answer = Form::answer(input);
    sum += forms::scramble(uint32_t(answer) + uint32_t(answer >> 32) * 0x2545f491 + input * 0x6c8e9cf5);
  }
  atomicAdd(&digests[blockIdx.x], sum);
}

}  // namespace

int main(int argc, char** argv) {
  const unsigned step = argc > 1 ? std::strtoul(argv[1], nullptr, 0) : 0;
  unsigned* digests = nullptr;
  if (step == 0 || step > binade_size / 256 || cudaMallocManaged(&digests, binades * sizeof(unsigned)) != cudaSuccess) {
    std::puts("usage: digests STEP [FORM], with a step from 1 to 32768");
    return 2;
  }
  forms::for_each([&]<class Form>(Form) {
    if (argc > 2 && !std::string_view(Form::name).starts_with(argv[2])) return;
    cudaMemset(digests, 0, binades * sizeof(unsigned));
    digest_binades<Form><<<binades, 256>>>(step, digests);
    if (cudaDeviceSynchronize() != cudaSuccess) std::exit(1);
    std::printf("%08x %s\n", std::accumulate(digests, digests + binades, 0U), Form::name);
    for (unsigned binade = 0; argc > 2 && binade < binades; ++binade)
      std::printf("  %08x from %08x\n", digests[binade], binade * binade_size);
  });
}
