// Handles, their settings, and the library's version.
#include "entries.h"

namespace drywarp::cublas {
namespace {

Handles<Handle>& handles() {
  static Handles<Handle> table("handle", CUBLAS_STATUS_NOT_INITIALIZED);
  return table;
}

template <auto member, class Value>
void get(Handle& handle, Value* value) {
  on_host(value, "the result") = handle.*member;
}

template <auto member, class Value, int most>
void set(Handle& handle, Value value) {
  require_valid(unsigned(value) <= most, "the value is out of range");
  handle.*member = value;
}

void set_stream(Handle& handle, cudaStream_t stream) { handle.stream = stream; }

// The host's memory serves instead.
void set_workspace(Handle& /*handle*/, void* /*workspace*/, size_t /*size*/) {}

}  // namespace

Handle& handle_of(cublasHandle_t handle) { return handles()[handle]; }

void require_sizes(std::initializer_list<Named> sizes) {
  for (const auto& [name, size] : sizes) require_at_least(name, size, 0);
}

void require_increments(std::initializer_list<Named> increments) {
  for (const auto& [name, increment] : increments) {
    if (increment == 0) fail(CUBLAS_STATUS_INVALID_VALUE, "`" + std::string(name) + "` is 0");
  }
}

}  // namespace drywarp::cublas

using namespace drywarp::cublas;

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return call(__func__, [&] {
    require_device();
    handles().create(handle);
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return call(__func__, [&] { handles().destroy(handle); });
}

cublasStatus_t cublasGetVersion(cublasHandle_t /*handle*/, int* version) {
  return call(__func__, [&] { on_host(version, "version") = CUBLAS_VERSION; });
}

cublasStatus_t cublasGetProperty(libraryPropertyType part, int* value) {
  return call(__func__, [&] { on_host(value, "value") = version_part(part); });
}

size_t cublasGetCudartVersion() { return CUDART_VERSION; }
const char* cublasGetStatusName(cublasStatus_t status) { return status_name(status); }
const char* cublasGetStatusString(cublasStatus_t status) { return status_text(status); }

cublasStatus_t cublasGetEmulationStrategy(cublasHandle_t handle, cublasEmulationStrategy_t* strategy) {
  return enter(__func__, get<&Handle::emulation, cublasEmulationStrategy_t>, handle, strategy);
}

cublasStatus_t cublasSetEmulationStrategy(cublasHandle_t handle, cublasEmulationStrategy_t strategy) {
  return enter(__func__, set<&Handle::emulation, cublasEmulationStrategy_t, CUBLAS_EMULATION_STRATEGY_EAGER>, handle,
               strategy);
}

#define GETTER(name, member) ENTRY(name, 2, (get<&Handle::member, decltype(Handle::member)>))
#define SETTER(name, member, most) ENTRY(name, 2, (set<&Handle::member, decltype(Handle::member), most>))

// clang-format off
GETTER(GetStream_v2, stream)
GETTER(GetPointerMode_v2, pointer_mode)
GETTER(GetAtomicsMode, atomics)
GETTER(GetMathMode, math)
GETTER(GetSmCountTarget, multiprocessors)
SETTER(SetPointerMode_v2, pointer_mode, CUBLAS_POINTER_MODE_DEVICE)
SETTER(SetAtomicsMode, atomics, CUBLAS_ATOMICS_ALLOWED)
SETTER(SetSmCountTarget, multiprocessors, INT32_MAX)
ENTRY(SetStream_v2, 2, set_stream)
SETTER(SetMathMode, math, 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION - 1)
ENTRY(SetWorkspace_v2, 3, set_workspace)
// clang-format on
