// cuBLASXt's handle. Its routines are cuBLAS's own, on the memory of the host or a device, and they wait.
#include "entries.h"

namespace drywarp::cublas {
namespace {

struct MultipleHandle {
  Handle routines{.is_multiple = true};
  bool has_devices = false;
  int block = 1024;
  cublasXtPinnedMemMode_t pinning = CUBLASXT_PINNING_DISABLED;
};

Handles<MultipleHandle> multiple_handles("handle", CUBLAS_STATUS_NOT_INITIALIZED);

void require_devices(int count, const int* devices) {
  require_at_least("nbDevices", count, 1);
  for (const int device : std::span(&on_host(devices, "deviceId"), count))
    require_valid(device >= 0 && device < services().device_count(), "`deviceId` has a device that does not exist");
}

}  // namespace

Handle& handle_of(cublasXtHandle_t handle) {
  MultipleHandle& state = multiple_handles[handle];
  require(state.has_devices, CUBLAS_STATUS_NOT_INITIALIZED, "cublasXtDeviceSelect has not been called");
  return state.routines;
}

}  // namespace drywarp::cublas

using namespace drywarp::cublas;

cublasStatus_t cublasXtCreate(cublasXtHandle_t* handle) {
  return call(__func__, [&] { multiple_handles.create(handle); });
}

cublasStatus_t cublasXtDestroy(cublasXtHandle_t handle) {
  return call(__func__, [&] { multiple_handles.destroy(handle); });
}

cublasStatus_t cublasXtDeviceSelect(cublasXtHandle_t handle, int count, int devices[]) {
  return call(__func__, [&] {
    MultipleHandle& state = multiple_handles[handle];
    require_valid(!state.has_devices, "the devices have been selected already");
    require_allocating(CUBLAS_STATUS_ALLOC_FAILED);
    require_devices(count, devices);
    state.has_devices = true;
  });
}

cublasStatus_t cublasXtGetNumBoards(int count, int devices[], int* boards) {
  return call(__func__, [&] {
    require_devices(count, devices);
    on_host(boards, "nbBoards") = count;
  });
}

cublasStatus_t cublasXtSetBlockDim(cublasXtHandle_t handle, int block) {
  return call(__func__, [&] {
    require_at_least("blockDim", block, 1);
    multiple_handles[handle].block = block;
  });
}

cublasStatus_t cublasXtGetBlockDim(cublasXtHandle_t handle, int* block) {
  return call(__func__, [&] { on_host(block, "blockDim") = multiple_handles[handle].block; });
}

cublasStatus_t cublasXtSetPinningMemMode(cublasXtHandle_t handle, cublasXtPinnedMemMode_t mode) {
  return call(__func__, [&] {
    require_valid(unsigned(mode) <= CUBLASXT_PINNING_ENABLED, "the mode is unknown");
    multiple_handles[handle].pinning = mode;
  });
}

cublasStatus_t cublasXtGetPinningMemMode(cublasXtHandle_t handle, cublasXtPinnedMemMode_t* mode) {
  return call(__func__, [&] { on_host(mode, "mode") = multiple_handles[handle].pinning; });
}

// These two let the host take a share of the product, and here it takes all.

cublasStatus_t cublasXtSetCpuRoutine(cublasXtHandle_t handle, cublasXtBlasOp_t routine, cublasXtOpType_t /*type*/,
                                     void* /*function*/) {
  return call(__func__, [&] {
    multiple_handles[handle];
    require(routine == CUBLASXT_GEMM, CUBLAS_STATUS_NOT_SUPPORTED, "only gemm can be shared with the host");
  });
}

cublasStatus_t cublasXtSetCpuRatio(cublasXtHandle_t handle, cublasXtBlasOp_t routine, cublasXtOpType_t type,
                                   float /*ratio*/) {
  return cublasXtSetCpuRoutine(handle, routine, type, nullptr);
}
