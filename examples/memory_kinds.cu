// One kernel on each kind of memory: symbols, pageable, pinned, zero-copy and managed.

#include <cstring>

#include "course.cuh"

__constant__ float factor;
__device__ int launches;

__global__ void scale(float* items) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  items[i] *= factor;
  if (i == 0) ++launches;
}

void lesson(ladder& rungs, int side) {
  const int count = side * side;
  const size_t bytes = count * sizeof(float);
  const float three = 3;
  const auto items = small_numbers<float>(count);
  const auto expected = tabulate<float>(count, [&](int i) { return items[i] * three; });
  check(cudaMemcpyToSymbol(factor, &three, sizeof three));

  const device_array<float> on_device(items);
  const auto by_copies = [&](float* data) {
    check(cudaMemcpy(on_device.begin(), data, bytes, cudaMemcpyHostToDevice));
    scale<<<count / 256, 256>>>(on_device.begin());
    check(cudaMemcpy(data, on_device.begin(), bytes, cudaMemcpyDeviceToHost));
  };
  const auto in_place = [&](float* data) { scale<<<count / 256, 256>>>(data); };
  int expected_launches = 0;
  const auto climb = [&](const char* name, float* data, auto work) {
    std::memcpy(data, items.data(), bytes);
    rungs.rung(
        name, [&] { work(data); },
        [&] {
          int counted = 0;
          check(cudaMemcpyFromSymbol(&counted, launches, sizeof counted));
          return counted == ++expected_launches && std::vector<float>(data, data + count) == expected;
        });
  };

  std::vector<float> pageable(count);
  float* pinned = nullptr;
  float* managed = nullptr;
  check(cudaMallocHost(&pinned, bytes));
  check(cudaMallocManaged(&managed, bytes));
  climb("pageable, copied both ways", pageable.data(), by_copies);
  climb("pinned, copied both ways", pinned, by_copies);
  climb("pinned, used in place: zero-copy", pinned, in_place);
  climb("managed", managed, in_place);
  check(cudaFreeHost(pinned));
  check(cudaFree(managed));
}

int main(int argc, char** argv) { return run_lesson(argc, argv, lesson); }
