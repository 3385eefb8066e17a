#include "runtime/driver_status.h"

#include "runtime/status.h"

namespace drywarp::runtime {

int driver_code(cudaError_t code) {
  if (code == cudaSuccess || driver_error_name(code) != nullptr) return code;
  if (code == cudaErrorInvalidSymbol) return cudaErrorSymbolNotFound;
  return code == cudaErrorInvalidDeviceFunction ? cudaErrorInvalidResourceHandle : cudaErrorInvalidValue;
}

const char* driver_error_name(int code) {
  switch (code) {
#define DRIVER_ERROR(name, number) \
  case number: return #name;
#include "driver_errors.inc"
#undef DRIVER_ERROR
    default: return nullptr;
  }
}

const char* driver_error_text(int code) {
  constexpr int context_already_current = 202;
  constexpr int key_rotation = 916;
  if (code == context_already_current) return "context already current";
  if (code == key_rotation) return "an error happened during the key rotation sequence";
  return driver_error_name(code) != nullptr ? error_text(cudaError_t(code)) : nullptr;
}

}  // namespace drywarp::runtime
