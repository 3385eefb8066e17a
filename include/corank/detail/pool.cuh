// The stream-ordered pools that scratch memory comes from by default, one for each device.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <map>
#include <mutex>

namespace corank::detail {

// A device's default pool returns its memory to the system at every synchronization, and getting it back takes longer
// than most calls here. Raising that pool's threshold would change the whole program's behaviour, hence a private one.
inline cudaError_t create_pool(int device, cudaMemPool_t& pool) {
  constexpr int kept_fraction = 16;
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  if (const cudaError_t status = cudaMemGetInfo(&free_bytes, &total_bytes)) return status;

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  if (const cudaError_t status = cudaMemPoolCreate(&pool, &properties)) return status;

  std::uint64_t kept_bytes = total_bytes / kept_fraction;
  return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes);
}

inline cudaError_t current_pool(cudaMemPool_t& pool) {
  int device = 0;
  if (const cudaError_t status = cudaGetDevice(&device)) return status;

  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::lock_guard<std::mutex> lock(mutex);
  cudaMemPool_t& known = pools[device];
  cudaError_t status = cudaSuccess;
  if (known == nullptr) {
    // Any stream of the program may be under capture, which by default forbids these calls.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    status = create_pool(device, known);
    cudaThreadExchangeStreamCaptureMode(&mode);
  }
  pool = known;
  return status;
}

}  // namespace corank::detail
