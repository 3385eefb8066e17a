// Shared memory has 32 banks, a word each in turn. Lanes that want different words of one bank take turns.

#include "course.cuh"

constexpr int threads = 256;
constexpr int table_size = 1024;
constexpr int reads = 16;

__host__ __device__ int sum_from(const int* table, int first) {
  int sum = 0;
  for (int k = 0; k < reads; ++k) sum += table[(first + k) % table_size];
  return sum;
}

__global__ void read_with_stride(const int* in, int* out, int stride) {
  __shared__ int table[table_size];
  for (int k = 0; k < table_size; k += threads) table[k + threadIdx.x] = in[k + threadIdx.x];
  __syncthreads();
  out[blockIdx.x * threads + threadIdx.x] = sum_from(table, threadIdx.x * stride);
}

void lesson(ladder& rungs, int side) {
  const auto table = small_numbers<int>(table_size);
  const device_array<int> in(table);
  const auto with_stride = [&](const char* name, int stride) {
    const auto of_block = tabulate<int>(threads, [&](int t) { return sum_from(table.data(), t * stride); });
    const auto expected = tabulate<int>(side * side, [&](int i) { return of_block[i % threads]; });
    rungs.rung(name, expected,
               [&](int* out) { read_with_stride<<<side * side / threads, threads>>>(in.begin(), out, stride); });
  };
  with_stride("stride 32: all in one bank", 32);
  with_stride("stride 8", 8);
  with_stride("stride 2", 2);
  with_stride("stride 33: padded", 33);
  with_stride("stride 0: a broadcast", 0);
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
