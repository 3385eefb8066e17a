// The workloads that are calls of CUB and corank.
#include "cuda_work.h"

#include <corank/corank.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

namespace bench {
namespace {

// A comparator of its own keeps corank from handing the keys to a radix sort.
struct Less {
  __device__ bool operator()(uint32_t a, uint32_t b) const { return a < b; }
};

cudaError_t radix_sort(void* scratch, size_t& size, const uint32_t* a, const uint32_t*, uint32_t* out, int n) {
  return cub::DeviceRadixSort::SortKeys(scratch, size, a, out, n);
}

cudaError_t scan(void* scratch, size_t& size, const uint32_t* a, const uint32_t*, uint32_t* out, int n) {
  return cub::DeviceScan::InclusiveSum(scratch, size, a, out, n);
}

cudaError_t merge(void* scratch, size_t&, const uint32_t* a, const uint32_t* b, uint32_t* out, int n) {
  if (scratch != nullptr) corank::merge(corank::on(nullptr), a, a + n / 2, b, b + n / 2, out, Less{});
  return cudaSuccess;
}

cudaError_t merge_sort(void* scratch, size_t&, const uint32_t* a, const uint32_t*, uint32_t* out, int n) {
  if (scratch == nullptr) return cudaSuccess;
  const cudaError_t status = cudaMemcpyAsync(out, a, n * sizeof *a, cudaMemcpyDeviceToDevice);
  corank::stable_sort(corank::on(nullptr), out, out + n, Less{});
  return status;
}

}  // namespace

std::map<std::string, Algorithm> algorithms() {
  return {{"cub_radix_sort", radix_sort}, {"cub_scan", scan}, {"corank_merge", merge}, {"corank_sort", merge_sort}};
}

}  // namespace bench
