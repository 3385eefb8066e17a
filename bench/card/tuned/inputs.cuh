// What the tuned kernels share: random inputs, and the choice between the two sets of launches.
#pragma once

#include <cstdint>
#include <string_view>

#include "../timing.cuh"

// The model was built with the times of the first set in view. The second only judges it.
inline bool wants_held_out(int count, char** words) { return count > 1 && std::string_view(words[1]) == "held-out"; }

__host__ __device__ inline uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x7feb352dU;
  x = (x ^ x >> 15) * 0x846ca68bU;
  return x ^ x >> 16;
}

// Reals from -1 to 1, or integers with random bits. The values repeat after a prime number of them.
template <class T>
std::vector<T> random_values(size_t count) {
  constexpr size_t period = 1'000'003;
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) {
    if (i >= period) {
      values[i] = values[i - period];
    } else if constexpr (std::is_integral_v<T>) {
      values[i] = T(scramble(i));
    } else {
      values[i] = T(float(scramble(i) >> 8) / (1 << 23) - 1);
    }
  }
  return values;
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, int shared, Arguments... arguments) {
  must(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
  kernel<<<grid, block, shared>>>(arguments...);
  must(cudaGetLastError());
  must(cudaDeviceSynchronize());
}

__device__ inline unsigned shared_address(const void* pointer) { return unsigned(__cvta_generic_to_shared(pointer)); }
