// Handles, statuses and the library's version.
#include "tensor.h"

namespace drywarp::cudnn {
namespace {

// Frameworks require the major version that they were built with, and at least their minor one.
constexpr std::array version{9, 99, 0};

const char* status_name(int status) {
#define STATUS(name) \
  case CUDNN_STATUS_##name: return "CUDNN_STATUS_" #name
  switch (status) {
    STATUS(SUCCESS);
    STATUS(NOT_INITIALIZED);
    STATUS(BAD_PARAM);
    STATUS(BAD_PARAM_NULL_POINTER);
    STATUS(BAD_PARAM_NOT_FINALIZED);
    STATUS(BAD_PARAM_ATTRIBUTE_TYPE);
    STATUS(NOT_SUPPORTED);
    STATUS(INTERNAL_ERROR);
    STATUS(INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
    STATUS(INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
    STATUS(EXECUTION_FAILED);
    default: return "CUDNN_UNKNOWN_STATUS";
  }
#undef STATUS
}

struct Handle {
  cudaStream_t stream = nullptr;
};

Handles<Handle> handles("handle", CUDNN_STATUS_BAD_PARAM);

}  // namespace

cudaStream_t stream_of(cudnnHandle_t handle) { return handles[handle].stream; }

}  // namespace drywarp::cudnn

using namespace drywarp::cudnn;

const Statuses drywarp::replacement::statuses{.not_supported = CUDNN_STATUS_NOT_SUPPORTED,
                                              .not_initialized = CUDNN_STATUS_NOT_INITIALIZED,
                                              .invalid_value = CUDNN_STATUS_BAD_PARAM,
                                              .out_of_memory = CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED,
                                              .execution_failed = CUDNN_STATUS_EXECUTION_FAILED,
                                              .name = status_name};

size_t cudnnGetVersion() { return version[0] * 10000 + version[1] * 100; }
size_t cudnnGetCudartVersion() { return CUDART_VERSION; }
size_t cudnnGetMaxDeviceVersion() { return CUDNN_MAX_DEVICE_VERSION; }
const char* cudnnGetErrorString(cudnnStatus_t status) { return status_name(status); }

void cudnnGetLastErrorString(char* message, size_t size) {
  if (message != nullptr && size != 0) message[std::exchange(last_reason(), {}).copy(message, size - 1)] = '\0';
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType part, int* value) {
  return call(__func__, [&] {
    require_valid(unsigned(part) <= PATCH_LEVEL, "the property is unknown");
    on_host(value, "value") = version[part];
  });
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return call(__func__, [&] {
    require_allocating(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
    warn_of_logging({"CUDNN_LOGLEVEL_DBG"});
    handles.create(handle);
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return call(__func__, [&] {
    if (handle == nullptr) return;
    handles.destroy(handle);
    require(services().begin_allocating(), CUDNN_STATUS_INTERNAL_ERROR);
    wait_as_if_freeing();
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return call(__func__, [&] { handles[handle].stream = stream; });
}
cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t* stream) {
  return call(__func__, [&] { on_host(stream, "streamId") = stream_of(handle); });
}

// The real library has parts, which these load. This one is whole.
cudnnStatus_t cudnnGraphVersionCheck() { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnOpsVersionCheck() { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnCnnVersionCheck() { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnAdvVersionCheck() { return CUDNN_STATUS_SUCCESS; }
