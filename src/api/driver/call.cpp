// The frame around each call, and the functions about errors, versions and entry points.
#include "call.h"

#include <dlfcn.h>

#include "../cudart/per_thread.h"
#include "runtime/driver_status.h"
#include "runtime/observer.h"

namespace drywarp::api::driver {
namespace {

struct Symbol {
  const char* function;
  int version;  // of the toolkit that introduced it
  const char* name;
};

// The versions of a function are in order.
constexpr Symbol symbols[] = {
#include "driver_symbols.inc"
};

bool is_per_thread_twin(std::string_view name) { return name.ends_with("_ptsz") || name.ends_with("_ptds"); }

// The address is that of the replacement's entry point, as dlsym gives it.
CUdriverProcAddressQueryResult find_entry_point(std::string_view function, int version, bool per_thread, void*& entry) {
  std::vector<Symbol> versions;
  std::ranges::copy_if(symbols, std::back_inserter(versions),
                       [&](const Symbol& symbol) { return symbol.function == function; });
  entry = nullptr;
  if (versions.empty()) return CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  const bool wants_twin = per_thread && std::ranges::any_of(versions, is_per_thread_twin, &Symbol::name);
  const Symbol* chosen = nullptr;
  for (const Symbol& symbol : versions) {
    if (symbol.version <= version && is_per_thread_twin(symbol.name) == wants_twin) chosen = &symbol;
  }
  if (chosen == nullptr) return CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
  void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) refuse(dlerror());
  entry = dlsym(library, chosen->name);
  return entry != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

// Returns whether there is one.
bool get_entry_point(const char* function, void** entry, int version, uint64_t flags,
                     CUdriverProcAddressQueryResult* outcome) {
  constexpr uint64_t per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  require(version <= CUDA_VERSION && flags <= (CU_GET_PROC_ADDRESS_LEGACY_STREAM | per_thread));
  store_if_wanted(outcome, find_entry_point(&at(function), version, (flags & per_thread) != 0, at(entry)));
  return *entry != nullptr;
}

CUresult give_text(const char* text, const char** result) {
  store_if_wanted(result, text);
  return text != nullptr && result != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

CUresult run_call(Needs needs, cudaError_t (*run)(const void*), const void* body) noexcept {
  const DriverCall scope;
  cudaError_t returned = cudaSuccess;
  const cudaError_t thrown = call([&] {
    if (needs == Needs::cuInit && !Runtime::has_started())
      fail(cudaErrorInitializationError, {"cuInit has not been called, or has failed"});
    returned = run(body);
  });
  return CUresult(driver_code(thrown != cudaSuccess ? thrown : returned));
}

Context& context_of(CUcontext handle) {
  return handle != nullptr ? Contexts::get().from_handle(handle) : Contexts::require_current();
}

}  // namespace drywarp::api::driver

using namespace drywarp::api;
using namespace drywarp::api::driver;

CUresult cuInit(unsigned flags) {
  return answer(
      [&] {
        require(flags == 0);
        Runtime::get();
      },
      Needs::nothing);
}

CUresult cuDriverGetVersion(int* version) {
  return answer([&] { at(version) = CUDA_VERSION; }, Needs::nothing);
}

CUresult cuGetErrorName(CUresult error, const char** name) { return give_text(driver_error_name(error), name); }
CUresult cuGetErrorString(CUresult error, const char** text) { return give_text(driver_error_text(error), text); }

CUresult cuProfilerStart() {
  return answer([] {
    usable_device();
    if (Observer* observer = Observer::get()) observer->profiling_switched(true);
  });
}

CUresult cuProfilerStop() {
  return answer([] {
    usable_device();
    if (Observer* observer = Observer::get()) observer->profiling_switched(false);
  });
}

CUresult cuGetProcAddress_v2(const char* function, void** entry, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* outcome) {
  // A program that is newer than the driver asks so, and does without.
  if (version > CUDA_VERSION) return CUDA_ERROR_INVALID_VALUE;
  return answer([&] { get_entry_point(function, entry, version, flags, outcome); }, Needs::nothing);
}

CUresult cuGetProcAddress(const char* function, void** entry, int version, cuuint64_t flags) {
  if (version > CUDA_VERSION) return CUDA_ERROR_INVALID_VALUE;
  return answer(
      [&] { return get_entry_point(function, entry, version, flags, nullptr) ? cudaSuccess : cudaErrorSymbolNotFound; },
      Needs::nothing);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* function, void** entry, unsigned version,
                                             unsigned long long flags, cudaDriverEntryPointQueryResult* outcome) {
  return call_from_anywhere([&] {
    Runtime::get();
    if (flags == cudaEnableDefault && PerThreadDefault::is_on()) flags = cudaEnablePerThreadDefaultStream;
    get_entry_point(function, entry, int(version), flags, as<CUdriverProcAddressQueryResult*>(outcome));
  });
}

cudaError_t cudaGetDriverEntryPoint(const char* function, void** entry, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* outcome) {
  return cudaGetDriverEntryPointByVersion(function, entry, CUDART_VERSION, flags, outcome);
}

PER_THREAD_TWIN(cudaGetDriverEntryPoint, ptsz, 4)
PER_THREAD_TWIN(cudaGetDriverEntryPointByVersion, ptsz, 5)
