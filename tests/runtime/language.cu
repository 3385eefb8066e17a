// CUDA C++ as a course teaches it: objects, calls, the stack, wide and narrow numbers. Kernels judge themselves with
// `assert`, on values that the compiler cannot foresee.
#include <alloca.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cassert>

#include "check.cuh"

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int area() const = 0;
};

struct Square : Shape {
  __device__ explicit Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
  int side;
};

struct Counted {
  __device__ virtual int count() const { return 1; }
};

struct Strip : Counted, Shape {
  __device__ Strip(int length, int* destroyed) : length(length), destroyed(destroyed) {}
  __device__ ~Strip() override { atomicAdd(destroyed, count()); }
  __device__ int area() const override { return length; }
  int length;
  int* destroyed;
};

static __global__ void make_shapes(Shape** shapes, int* destroyed) {
  const int at = threadIdx.x;
  shapes[at] = at % 3 == 0 ? static_cast<Shape*>(new Strip(at, destroyed)) : new Square(at);
}

static __global__ void use_shapes(Shape** shapes) {
  const int at = threadIdx.x;
  assert(shapes[at]->area() == (at % 3 == 0 ? at : at * at));
  delete shapes[at];
}

CASE(objects_outlive_the_kernel_that_made_them) {
  Shape** shapes = device_array<Shape*>(48);
  int* destroyed = device_array();
  make_shapes<<<1, 48>>>(shapes, destroyed);
  use_shapes<<<1, 48>>>(shapes);
  OK(finish());
  CHECK_EQUAL(fetch(destroyed), 16);
}

static __device__ int twice(int x) { return 2 * x; }
static __device__ int negate(int x) { return -x; }

struct Entry {
  char key;
  const char* name;
  int (*function)(int);
};

static __constant__ Entry entries[2] = {{'t', "twice", twice}, {'n', "negate", negate}};
static __device__ int table[2][3] = {{1, 2}, {4, 5, 6}};
static __device__ int* middle = &table[1][1];

struct Wide {
  int numbers[2000];
};

static __device__ __noinline__ int element(const Wide& wide, int at) { return wide.numbers[at]; }

static __global__ void call_around(const __grid_constant__ Wide wide, int (*chosen)(int)) {
  const int at = threadIdx.x;
  const Entry& entry = entries[at % 2];
  assert(entry.name[0] == entry.key && entry.function(at) == (at % 2 == 0 ? 2 * at : -at));
  assert(chosen(at) == -at && middle[at % 2] == 5 + at % 2 && table[0][2] == 0);
  assert(element(wide, 1999 - at) == 3 * (1999 - at));
}

CASE(pointers_in_initial_values_and_large_arguments) {
  Wide wide;
  for (int at = 0; at < 2000; ++at) wide.numbers[at] = 3 * at;
  Entry copies[2];
  OK(cudaMemcpyFromSymbol(copies, entries, sizeof copies));
  call_around<<<1, 40>>>(wide, copies[1].function);
  OK(finish());
}

static __device__ __noinline__ void fill(volatile int* numbers, int count, int value) {
  for (int at = 0; at < count; ++at) numbers[at] = value;
}

// Each call's array must survive the calls below it.
static __device__ __noinline__ int sum_of_squares(int count) {
  if (count == 0) return 0;
  auto* numbers = static_cast<int*>(alloca(count * sizeof(int)));
  fill(numbers, count, count);
  int sum = sum_of_squares(count - 1);
  for (int at = 0; at < count; ++at) sum += numbers[at];
  return sum;
}

static __global__ void allocate_on_the_stack() {
  const int count = threadIdx.x % 7;
  auto* first = static_cast<int*>(alloca((count + 1) * sizeof(int)));
  auto* second = static_cast<int*>(alloca((8 - count) * sizeof(int)));
  fill(first, count + 1, -1);
  fill(second, 8 - count, -2);
  for (int round = 0; round < 5000; ++round) assert(sum_of_squares(count) == count * (count + 1) * (2 * count + 1) / 6);
  assert(first[0] == -1 && first[count] == -1 && second[0] == -2 && second[7 - count] == -2);
}

static __global__ void exhaust_the_stack(int count) {
  auto* numbers = static_cast<int*>(alloca(count * sizeof(int)));
  fill(numbers, count, 1);
  assert(numbers[count / 2] == 1);
}

CASE(alloca_grows_each_threads_own_stack) {
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  allocate_on_the_stack<<<1, 40>>>();
  OK(finish());
  const Captured quiet(stderr);
  exhaust_the_stack<<<1, 1>>>(1 << 20);
  FAILS(finish(), cudaErrorIllegalAddress);
}

static __device__ __noinline__ void descend(volatile int* counter) {
  if (*counter >= 0) descend(counter);
  *counter = 1;
}

static __device__ int descents;

static __global__ void recurse_without_end() { descend(&descents); }

CASE(endless_recursion_is_an_illegal_address) {
  const Captured quiet(stderr);
  recurse_without_end<<<264, 256>>>();
  FAILS(finish(), cudaErrorIllegalAddress);
}

static __global__ void compute(unsigned long long large, __half* halves) {
  const int at = threadIdx.x;
  const __int128 product = __int128(large + at) * -7 * (1ll << 40);
  assert(product / -7 >> 40 == large + at && product % 7 == 0);
  assert(double(product) == -0x7p102);

  const __half2 pair = __hfma2(__floats2half2_rn(at, 0.5f), __float2half2_rn(2), __float2half2_rn(1));
  assert(__low2float(pair) == 2 * at + 1 && __high2float(pair) == 2);
  assert(float(__nv_bfloat16(float(at)) * __nv_bfloat16(4.0f)) == 4 * at);
  atomicAdd(&halves[at % 2], __half(1));

  const float angle = 0.05f * at;
  assert(fabsf(sinf(angle) * sinf(angle) + cosf(angle) * cosf(angle) - 1) < 1e-5f);
  assert(fabs(log(exp(double(angle))) - angle) < 1e-14 && fabsf(powf(2, at % 8) - (1 << at % 8)) < 1e-3f);
  assert(fabs(sin(1e22 + at) + 0.8522008497671888) < 1e-15);  // needs the slow reduction of its argument
}

CASE(wide_and_narrow_numbers) {
  __half* halves = device_array<__half>(2);
  compute<<<1, 63>>>(1ull << 62, halves);
  CHECK(__half2float(fetch(halves)) == 32 && __half2float(fetch(halves + 1)) == 31);
}

static __global__ void use_vector_registers(const uint4* vectors) {
  unsigned sum, last;
  asm("{ .reg .v4 .u32 v, w;\n"
      "  ld.global.v4.u32 v, [%2];\n"
      "  mov.v4.u32 w, {v.w, v.z, v.y, v.x};\n"
      "  add.u32 %0, w.r, w.g;\n"
      "  mov.u32 %1, w.a; }"
      : "=r"(sum), "=r"(last)
      : "l"(vectors + threadIdx.x));
  assert(sum == 34 && last == 1);
}

CASE(vector_registers_in_inline_assembly) {
  uint4* vectors = pinned_array<uint4>();
  *vectors = {1, 2, 30, 4};
  use_vector_registers<<<1, 1>>>(vectors);
  OK(finish());
}
