// Entry points that the compiler's start-up code calls, before main and when a library is opened or closed.
#include "call.h"

#include "runtime/modules/registry.h"

using namespace drywarp::api;

namespace {

Module& module_of(void** handle) { return at(reinterpret_cast<Module*>(handle)); }

}  // namespace

DRYWARP_EXPORT void** __cudaRegisterFatBinary(void* wrapper) {
  Module* module = nullptr;
  call_from_anywhere([&] { module = &Registry::get().add_module(wrapper); });
  return reinterpret_cast<void**>(module);
}

// Nothing is loaded before its first use.
DRYWARP_EXPORT void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

DRYWARP_EXPORT void __cudaUnregisterFatBinary(void** handle) {
  call_from_anywhere([&] { Registry::get().remove_module(module_of(handle)); });
}

// This and the next two take more arguments, which the PTX makes redundant.
DRYWARP_EXPORT void __cudaRegisterFunction(void** handle, const void* stub, const char* /*symbol*/, const char* name) {
  call_from_anywhere([&] { Registry::get().add_function(module_of(handle), stub, name); });
}

DRYWARP_EXPORT void __cudaRegisterVar(void** handle, const void* shadow, const char* /*symbol*/, const char* name) {
  call_from_anywhere([&] { Registry::get().add_variable(module_of(handle), shadow, name); });
}

DRYWARP_EXPORT void __cudaRegisterManagedVar(void** handle, void** pointer, const char* /*symbol*/, const char* name) {
  call_from_anywhere([&] { Registry::get().add_managed_variable(module_of(handle), pointer, name); });
}

// Called before the host's first use of a __managed__ variable.
DRYWARP_EXPORT char __cudaInitModule(void** handle) {
  return char(call_from_anywhere([&] { module_of(handle).load(Runtime::get().current_device()); }) == cudaSuccess);
}

DRYWARP_EXPORT cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  return cudaGetKernel(kernel, stub);
}
