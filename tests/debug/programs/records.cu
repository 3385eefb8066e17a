// Variables of many types, in every state space.
#include <cstdint>
#include <cstdio>

enum Colour { red, green = 5, blue };
enum class Mode : uint8_t { off, on };

struct Point {
  float x, y;
};

struct Body : Point {
  double mass;
  Colour colour;
  short marks[3];
  unsigned flag : 1;
  int level : 5;
};

struct Settings {
  int count;
  Point origin;
  Body* bodies;
};

union Pun {
  float real;
  uint32_t bits;
};

__constant__ int primes[4] = {2, 3, 5, 7};
__device__ long long total = -5000000000;

namespace physics {
__device__ float gravity = 9.81f;
}

__global__ void records(Settings settings, Mode mode, char letter) {
  extern __shared__ int counts[];
  __shared__ Point centre;
  const int t = threadIdx.x;
  Body& body = settings.bodies[t];
  body = {{t * 0.5f, -1.25f}, 1e10 + t, t % 2 ? green : blue, {1, short(-t), 3}, 1, -3};
  Body copy = body;
  int squares[5];
  for (int i = 0; i < 5; ++i) {
    squares[i] = i * i + t;
  }
  counts[t] = primes[t % 4];
  if (t == 0) centre = settings.origin;
  __syncthreads();
  Pun pun;
  pun.real = physics::gravity;
  const bool is_odd = t % 2;
  const unsigned char small = 200 + t;
  const char* word = "warp";
  int* inside = &squares[2];
  float4 four = make_float4(centre.x, centre.y, pun.real, copy.x);
  body.x = four.x + four.w + *inside + is_odd + small + word[1] + letter + int(mode) + counts[3] + total;
  body.y = 0;
}

int main() {
  Body* bodies;
  cudaMalloc(&bodies, 8 * sizeof(Body));
  records<<<1, 8, 8 * sizeof(int)>>>({8, {1.5f, 2.5f}, bodies}, Mode::on, 'q');
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
