// libdrywarp_stand_in.so, which is loaded in the place of each of NVIDIA's libraries that has no replacement. It holds
// what frameworks call as they start, before they know whether they will use the library. All else gets a stub.
#include <cstddef>

namespace {

// Callers require the major version that they were built with, and at least their minor one.
constexpr int newest_minor = 99;
constexpr int cudnn_major = 9;
constexpr int nccl_major = 2;
constexpr int cusolver_major = 12;
constexpr int toolkit_version = 13000;

template <class Value>
int answer(Value* result, Value value) {
  if (result != nullptr) *result = value;
  return 0;
}

// `property` is a libraryPropertyType.
int version_part(int property, int major) { return property == 0 ? major : property == 1 ? newest_minor : 0; }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

size_t cudnnGetVersion() { return cudnn_major * 10000 + newest_minor * 100; }
size_t cudnnGetCudartVersion() { return toolkit_version; }
int cudnnGetProperty(int property, int* value) { return answer(value, version_part(property, cudnn_major)); }
void cudnnGetLastErrorString(char* message, size_t size) { answer(size != 0 ? message : nullptr, '\0'); }
int cudnnCreate(const void** handle) { return answer<const void*>(handle, &cudnn_major); }
int cudnnSetStream(void* /*handle*/, void* /*stream*/) { return 0; }
int cudnnDestroy(void* /*handle*/) { return 0; }

int cuptiGetVersion(int* version) { return answer(version, toolkit_version * 10); }

int cusolverGetVersion(int* version) { return answer(version, cusolver_major * 1000 + 900); }
int cusolverGetProperty(int property, int* value) { return answer(value, version_part(property, cusolver_major)); }

int ncclGetVersion(int* version) { return answer(version, nccl_major * 10000 + newest_minor * 100); }

int nvshmemid_init_status() { return 0; }  // not initialized
}
#pragma GCC visibility pop
