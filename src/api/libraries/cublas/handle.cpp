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
  on_host(value, "the result") = Value(handle.*member);
}

template <auto member, class Value, unsigned most>
void set(Handle& handle, Value value) {
  require_valid(unsigned(value) <= most, "the value is out of range");
  handle.*member = value;
}

void set_multiprocessors(Handle& handle, int count) {
  require_valid(count >= 0 && count <= services().device_attribute(cudaDevAttrMultiProcessorCount),
                "`smCountTarget` is negative, or more than the device has");
  handle.multiprocessors = count;
}

void set_stream(Handle& handle, cudaStream_t stream) { handle.stream = stream; }

[[maybe_unused]] void set_bit_count_pointer(Handle& handle, int* count) { handle.mantissa_bits_used = count; }

// The host's memory serves instead.
void set_workspace(Handle& /*handle*/, void* /*workspace*/, size_t /*size*/) {}

}  // namespace

Handle& handle_of(cublasHandle_t handle) { return handles()[handle]; }

void enqueue(const Handle& handle, Routine routine) {
  if (routine.out.shape.empty() || routine.batches == 0) return;
  require_valid(routine.tested == Routine::Tested::none || routine.out.pointer.address != nullptr,
                "the output is null");
  for (const Array& array : routine.in) {
    const bool is_needed = routine.tested == Routine::Tested::all && routine.products != 0 && !routine.alpha.is(0);
    require_valid(!is_needed || array.pointer.address != nullptr, "an input is null");
  }
  require_openblas();
  if (!handle.is_multiple)
    return replacement::enqueue(handle.stream,
                                [routine = std::move(routine)](DeviceAccess& device) { routine.run(device); });
  const auto locate = [](Pointer& pointer) {
    pointer.is_on_host = pointer.address != nullptr && !services().is_device_pointer(pointer.address);
  };
  for (Array& array : routine.in) locate(array.pointer);
  locate(routine.out.pointer);
  enqueue_and_wait(handle.stream, [routine = std::move(routine)](DeviceAccess& device) { routine.run(device); });
}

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
    require_on_host(handle, "handle");
    require_allocating(CUBLAS_STATUS_NOT_INITIALIZED);
    warn_of_logging({"CUBLAS_LOGINFO_DBG", "CUBLASLT_LOG_LEVEL", "CUBLASLT_LOG_MASK"});
    handles().create(handle);
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return call(__func__, [&] {
    handles().destroy(handle);
    wait_as_if_freeing();
  });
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

#define GETTER(name, member) \
  ENTRY(name, 2,             \
        (get<&Handle::member, std::remove_pointer_t<drywarp::api::Signature<decltype(cublas##name)>::Parameter<1>>>))
#define SETTER(name, member, most) ENTRY(name, 2, (set<&Handle::member, decltype(Handle::member), most>))

// clang-format off
GETTER(GetStream_v2, stream)
GETTER(GetPointerMode_v2, pointer_mode)
GETTER(GetAtomicsMode, atomics)
GETTER(GetMathMode, math)
GETTER(GetSmCountTarget, multiprocessors)
SETTER(SetPointerMode_v2, pointer_mode, CUBLAS_POINTER_MODE_DEVICE)
SETTER(SetAtomicsMode, atomics, CUBLAS_ATOMICS_ALLOWED)
ENTRY(SetSmCountTarget, 2, set_multiprocessors)
ENTRY(SetStream_v2, 2, set_stream)
SETTER(SetMathMode, math, 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION - 1)
ENTRY(SetWorkspace_v2, 3, set_workspace)
#if CUBLAS_VER_MINOR >= 1
GETTER(GetEmulationSpecialValuesSupport, special_values)
GETTER(GetFixedPointEmulationMantissaControl, mantissa_control)
GETTER(GetFixedPointEmulationMaxMantissaBitCount, mantissa_bits)
GETTER(GetFixedPointEmulationMantissaBitOffset, mantissa_offset)
GETTER(GetFixedPointEmulationMantissaBitCountPointer, mantissa_bits_used)
SETTER(SetEmulationSpecialValuesSupport, special_values, INT32_MAX)
SETTER(SetFixedPointEmulationMantissaControl, mantissa_control, 1)
SETTER(SetFixedPointEmulationMaxMantissaBitCount, mantissa_bits, INT32_MAX)
SETTER(SetFixedPointEmulationMantissaBitOffset, mantissa_offset, UINT32_MAX)
ENTRY(SetFixedPointEmulationMantissaBitCountPointer, 2, set_bit_count_pointer)
#endif
// clang-format on
