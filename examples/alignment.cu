// Memory moves in sectors of 32 bytes: offsets, and arrays of structs against structs of arrays.

#include "course.cuh"

struct particle {
  float x, y, z, mass;
};

__global__ void copy_from_offset(const float* in, float* out, int offset) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i + offset];
}

__global__ void moments_of_structs(const particle* particles, float* moments) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  moments[i] = particles[i].x * particles[i].mass;
}

// A float4 is aligned to 16 bytes, so one load can fetch all of it. Half of that is still not wanted.
__global__ void moments_of_aligned_structs(const float4* particles, float* moments) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 own = particles[i];
  moments[i] = own.x * own.w;
}

__global__ void moments_of_arrays(const float* x, const float* mass, float* moments) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  moments[i] = x[i] * mass[i];
}

void lesson(ladder& rungs, int side) {
  const int count = side * side, blocks = count / 256;
  const auto host_x = small_numbers<float>(count + 32, 1);
  const auto host_mass = small_numbers<float>(count, 2);
  const device_array<float> x(host_x), mass(host_mass);

  const auto copy_with = [&](const char* name, int offset) {
    const std::vector<float> expected(host_x.begin() + offset, host_x.begin() + offset + count);
    rungs.rung(name, expected, [&](float* out) { copy_from_offset<<<blocks, 256>>>(x.begin(), out, offset); });
  };
  copy_with("offset 11: across sectors", 11);
  copy_with("offset 32: aligned", 32);

  const auto moments = tabulate<float>(count, [&](int i) { return host_x[i] * host_mass[i]; });
  const device_array<particle> particles(
      tabulate<particle>(count, [&](int i) { return particle{host_x[i], 0, 0, host_mass[i]}; }));
  const auto* aligned = reinterpret_cast<const float4*>(particles.begin());
  rungs.rung("array of structs", moments,
             [&](float* out) { moments_of_structs<<<blocks, 256>>>(particles.begin(), out); });
  rungs.rung("array of aligned structs", moments,
             [&](float* out) { moments_of_aligned_structs<<<blocks, 256>>>(aligned, out); });
  rungs.rung("struct of arrays", moments,
             [&](float* out) { moments_of_arrays<<<blocks, 256>>>(x.begin(), mass.begin(), out); });
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
