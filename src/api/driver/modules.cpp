// Functions for modules and libraries, in both APIs. A library is a module that belongs to no context.
#include "loading.h"

#include <fmt/core.h>

#include "runtime/modules/registry.h"
#include "support/demangle.h"

using namespace drywarp::api;
using namespace drywarp::api::driver;

namespace {

std::shared_ptr<Module> loaded_module(const void* handle) { return Registry::get().module(handle); }

const drywarp::machine::Program& program_of(Module& module) { return module.program(device_of(0)); }

void load_into_context(CUmodule* handle, const CodeSource& source, const JitOptions& options = {}) {
  usable_device();
  require(handle != nullptr);
  const std::shared_ptr<Module> module = load_module(source, options);
  module->load_when_idle(usable_device());
  Contexts::get().adopt(Contexts::require_current(), module,
                        [](const void* ended) { Registry::get().remove_loaded_module(ended); });
  *handle = Handle{module.get()};
}

// The options for the library itself are hints, and the image is always copied.
void load_library(cudaLibrary_t* handle, const CodeSource& source, const JitOptions& options,
                  std::span<cudaLibraryOption> hints) {
  require(handle != nullptr);
  for (const cudaLibraryOption hint : hints) require(unsigned(hint) <= cudaLibraryBinaryIsPreserved);
  *handle = Handle{load_module(source, options).get()};
}

// Its variables go with it, and kernels may still be using them.
void unload_module(const void* handle) {
  loaded_module(handle);
  Runtime::get().issue_order().require_no_capture();
  for (int ordinal = 0; ordinal < Runtime::get().device_count(); ++ordinal) {
    if (loaded_module(handle)->is_loaded_on(device_of(ordinal))) device_of(ordinal).drain();
  }
  Registry::get().remove_loaded_module(handle);
}

std::vector<std::string_view> kernel_names(const void* handle) {
  std::vector<std::string_view> names;
  for (const drywarp::ptx::Function& function : program_of(*loaded_module(handle)).module().functions) {
    if (function.is_kernel && function.is_defined()) names.push_back(function.name);
  }
  return names;
}

Handle kernel_named(const void* handle, std::string_view name) {
  const std::shared_ptr<Module> module = loaded_module(handle);
  if (program_of(*module).find_kernel(name) == nullptr) {
    std::string reason = fmt::format("the module has no kernel `{}`", name);
    for (const std::string_view other : kernel_names(handle)) {
      if (drywarp::function_name(other) == name)
        reason += fmt::format("; it has `{}`, since the kernel is not extern \"C\"", other);
    }
    fail(cudaErrorSymbolNotFound, {reason});
  }
  Function& function = module->function(name);
  Registry::get().add_loaded_function(function);
  return {&function};
}

template <class Kernel>
void list_kernels(Kernel* kernels, unsigned room, const void* handle) {
  const std::vector<std::string_view> names = kernel_names(handle);
  require(kernels != nullptr);
  for (size_t index = 0; index < std::min<size_t>(room, names.size()); ++index)
    kernels[index] = kernel_named(handle, names[index]);
}

// Programs ask for variables that a module need not have, so their absence is only an answer.
cudaError_t find_variable(void** pointer, size_t* size, const void* handle, const char* name, bool only_managed) {
  const std::shared_ptr<Module> module = loaded_module(handle);
  require(pointer != nullptr || size != nullptr);
  const auto place = program_of(*module).find_variable(&at(name));
  if (!place || (only_managed && place->segment != drywarp::machine::Segment::managed)) return cudaErrorSymbolNotFound;
  const Context* owner = Contexts::get().owner_of(handle);
  if (owner == nullptr && !only_managed) module->load_when_idle(usable_device());
  const Module::Variable variable = module->variable(name, owner != nullptr ? owner->device
                                                           : only_managed   ? Runtime::get().current_device()
                                                                            : usable_device());
  store_if_wanted(pointer, pointer_to(variable.address));
  store_if_wanted(size, variable.size);
  return cudaSuccess;
}

cudaError_t find_library_variable(void** pointer, size_t* size, const void* handle, const char* name,
                                  bool only_managed) {
  cudaError_t status = cudaSuccess;
  const cudaError_t thrown = call([&] { status = find_variable(pointer, size, handle, name, only_managed); });
  return status != cudaSuccess ? cudaError_t(record_error(status)) : thrown;
}

}  // namespace

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return answer([&] { load_into_context(module, CodeSource::in_file(path)); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  return answer([&] { load_into_context(module, CodeSource::in_memory(image), {count, options, values}); });
}

CUresult cuModuleUnload(CUmodule module) {
  return answer([&] {
    require_no_fault();
    loaded_module(module);
    if (Contexts::get().owner_of(module) == nullptr) fail(cudaErrorNotPermitted, {"the module is a library's"});
    unload_module(module);
  });
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  return answer([&] {
    at(mode) = Runtime::get().environment().loads_eagerly ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return answer([&] {
    require_no_fault();
    at(function) = kernel_named(module, &at(name));
  });
}

CUresult cuModuleGetFunctionCount(unsigned* count, CUmodule module) {
  return answer([&] {
    require_no_fault();
    at(count) = unsigned(kernel_names(module).size());
  });
}

CUresult cuModuleEnumerateFunctions(CUfunction* functions, unsigned room, CUmodule module) {
  return answer([&] {
    require_no_fault();
    list_kernels(functions, room, module);
  });
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  return answer([&] {
    require_no_fault();
    return find_variable(as<void**>(address), size, module, name, false);
  });
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  return answer([&] {
    loaded_module(library)->load_when_idle(usable_device());
    at(module) = Handle{loaded_module(library).get()};
  });
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* image, cudaJitOption* options, void** values,
                                unsigned count, cudaLibraryOption* hints, void** /*hint_values*/, unsigned hint_count) {
  return call([&] {
    load_library(library, CodeSource::in_memory(image), {count, as<CUjit_option*>(options), values},
                 array_at(hints, hint_count));
  });
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t* library, const char* path, cudaJitOption* options, void** values,
                                    unsigned count, cudaLibraryOption* hints, void** /*hint_values*/,
                                    unsigned hint_count) {
  return call([&] {
    load_library(library, CodeSource::in_file(path), {count, as<CUjit_option*>(options), values},
                 array_at(hints, hint_count));
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return call([&] { unload_module(library); });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return call([&] { at(kernel) = kernel_named(library, &at(name)); });
}

cudaError_t cudaLibraryGetKernelCount(unsigned* count, cudaLibrary_t library) {
  return call([&] { at(count) = unsigned(kernel_names(library).size()); });
}

cudaError_t cudaLibraryEnumerateKernels(cudaKernel_t* kernels, unsigned room, cudaLibrary_t library) {
  return call([&] { list_kernels(kernels, room, library); });
}

cudaError_t cudaLibraryGetGlobal(void** pointer, size_t* size, cudaLibrary_t library, const char* name) {
  return find_library_variable(pointer, size, library, name, false);
}

cudaError_t cudaLibraryGetManaged(void** pointer, size_t* size, cudaLibrary_t library, const char* name) {
  return find_library_variable(pointer, size, library, name, true);
}
