// Adds the last square with a kernel of its own, which under -rdc=true calls into the other unit.
#include <cstdio>

extern "C" int sum_of_squares(int count);

#ifdef __CUDACC_RDC__
__device__ int square(int value);
#else
static __device__ int square(int value) { return value * value; }
#endif

__device__ int last_square;

__global__ void compute_square(int value) { last_square = square(value); }

int main() {
  int last = -1;
  compute_square<<<1, 1>>>(100);
  cudaMemcpyFromSymbol(&last, last_square, sizeof last);
  std::printf("%d\n", sum_of_squares(99) + last);
}
