// One warp makes one access in each launch, so that Nsight Compute shows the rule behind each counter.
// Prints each launch's width, mask and byte offsets; see README.md for the command.
#include <random>

#include "timing.cuh"

namespace {

struct Pattern {
  unsigned mask;
  unsigned elements[32];
};

template <class T>
__global__ void access(const T* in, T* out, Pattern pattern) {
  __shared__ T tile[1024];
  if (!(pattern.mask >> threadIdx.x & 1)) return;
  const unsigned at = pattern.elements[threadIdx.x];
  tile[at] = in[at];
  asm volatile("" ::: "memory");
  out[at] = tile[at ^ (pattern.mask == 0x5eed)];
}

template <class T>
void launch_all(const std::vector<Pattern>& patterns) {
  const device_array<T> in(1024), out(1024);
  for (const Pattern& pattern : patterns) {
    std::printf("%zu %08x", sizeof(T), pattern.mask);
    for (unsigned element : pattern.elements) std::printf(" %u", element);
    std::printf("\n");
    access<<<1, 32>>>(in.get(), out.get(), pattern);
  }
  must(cudaDeviceSynchronize());
}

}  // namespace

int main() {
  std::vector<Pattern> patterns;
  const auto add = [&](unsigned mask, auto element) {
    Pattern& pattern = patterns.emplace_back(Pattern{mask, {}});
    for (unsigned lane = 0; lane < 32; ++lane) pattern.elements[lane] = element(lane);
  };
  std::minstd_rand random(1);
  for (unsigned mask : {~0u, 1u, 0xffu, 0xffffu, 0x10001u, 0x55555555u, 0x33333333u})
    add(mask, [](unsigned lane) { return lane; });
  for (unsigned by : {2, 4, 8, 16, 32}) add(~0u, [&](unsigned lane) { return lane / by; });
  for (unsigned by : {2, 4, 8, 16}) add(~0u, [&](unsigned lane) { return lane % by; });
  for (unsigned by : {2, 16}) add(~0u, [&](unsigned lane) { return lane / by * 32; });
  for (unsigned range : {4, 64, 1024}) add(~0u, [&](unsigned) { return unsigned(random() % range); });
  add(~0u, [](unsigned lane) { return lane / 4 * 2 + lane % 2; });
  add(~0u, [](unsigned lane) { return lane + 1; });
  add(0xffu, [](unsigned lane) { return lane * 32; });
  launch_all<unsigned>({patterns.end() - 8, patterns.end()});
  launch_all<uint2>(patterns);
  launch_all<uint4>(patterns);
}
