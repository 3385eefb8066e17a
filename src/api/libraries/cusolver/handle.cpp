// Handles, their settings, and the library's version.
#include "call.h"

namespace drywarp::cusolver {
namespace {

Handles<Handle> handles("handle", CUSOLVER_STATUS_NOT_INITIALIZED);

// They choose among a card's algorithms.
struct Options {};
Handles<Options> options("params", CUSOLVER_STATUS_INVALID_VALUE);

template <class Value>
Status set_mode(const char* function, cusolverDnHandle_t handle, Value Handle::* member, int value, int least, int most,
                int status) {
  return call(function, [&] {
    require(value >= least && value <= most, status, "the mode is unknown");
    handles[handle].*member = Value(value);
  });
}

}  // namespace

Handle& handle_of(const void* handle) { return handles[handle]; }

}  // namespace drywarp::cusolver

using namespace drywarp::cusolver;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names, and types.
#define HANDLE_FUNCTIONS(prefix)                                                          \
  cusolverStatus_t prefix##Create(prefix##Handle_t* handle) {                             \
    return call(__func__, [&] {                                                           \
      require_allocating(CUSOLVER_STATUS_INTERNAL_ERROR);                                 \
      warn_of_logging({"CUSOLVERDN_LOG_LEVEL", "CUSOLVERDN_LOG_MASK"});                   \
      handles.create(handle);                                                             \
    });                                                                                   \
  }                                                                                       \
  cusolverStatus_t prefix##Destroy(prefix##Handle_t handle) {                             \
    return call(__func__, [&] { handles.destroy(handle), wait_as_if_freeing(); });        \
  }                                                                                       \
  cusolverStatus_t prefix##SetStream(prefix##Handle_t handle, cudaStream_t stream) {      \
    return call(__func__, [&] { handles[handle].stream = stream; });                      \
  }                                                                                       \
  cusolverStatus_t prefix##GetStream(prefix##Handle_t handle, cudaStream_t* stream) {     \
    return call(__func__, [&] { on_host(stream, "streamId") = handles[handle].stream; }); \
  }
#define MODE_FUNCTIONS(name, Mode, member, least, status)                                         \
  cusolverStatus_t cusolverDnSet##name(cusolverDnHandle_t handle, Mode mode) {                    \
    return set_mode(__func__, handle, &Handle::member, mode, least, 2, CUSOLVER_STATUS_##status); \
  }                                                                                               \
  cusolverStatus_t cusolverDnGet##name(cusolverDnHandle_t handle, Mode* mode) {                   \
    return call(__func__, [&] { on_host(mode, "mode") = Mode(handles[handle].member); });         \
  }
// NOLINTEND(bugprone-macro-parentheses)

HANDLE_FUNCTIONS(cusolverDn)
HANDLE_FUNCTIONS(cusolverSp)
MODE_FUNCTIONS(DeterministicMode, cusolverDeterministicMode_t, determinism, 1, INTERNAL_ERROR)
MODE_FUNCTIONS(MathMode, cusolverMathMode_t, math, 1, INVALID_VALUE)
MODE_FUNCTIONS(EmulationStrategy, cudaEmulationStrategy_t, emulation, 0, INVALID_VALUE)

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* params) {
  return call(__func__, [&] { options.create(params); });
}
cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t params) {
  return call(__func__, [&] {
    if (params != nullptr) options.destroy(params);
  });
}

cusolverStatus_t cusolverDnSetAdvOptions(cusolverDnParams_t params, cusolverDnFunction_t function,
                                         cusolverAlgMode_t algorithm) {
  return call(__func__, [&] {
    options[params];
    require(unsigned(function) <= CUSOLVERDN_POTRF && unsigned(algorithm) <= CUSOLVER_ALG_2,
            CUSOLVER_STATUS_INVALID_VALUE, "the function or the algorithm is unknown");
  });
}

cusolverStatus_t cusolverGetVersion(int* version) {
  return call(__func__, [&] { on_host(version, "version") = CUSOLVER_VERSION; });
}

cusolverStatus_t cusolverGetProperty(libraryPropertyType part, int* value) {
  return call(__func__, [&] {
    require(unsigned(part) <= PATCH_LEVEL, CUSOLVER_STATUS_INVALID_VALUE, "the property is unknown");
    on_host(value, "value") = std::array{CUSOLVER_VER_MAJOR, CUSOLVER_VER_MINOR, CUSOLVER_VER_PATCH}[part];
  });
}
