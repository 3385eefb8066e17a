// The table of the driver API's functions.
#include "call.h"

namespace drywarp::api {
namespace {

template <class DriverFunction, auto runtime_function>
constexpr DriverFunction* same_as = nullptr;

template <class... Parameters, auto runtime_function>
constexpr auto* same_as<CUresult(Parameters...), runtime_function> =
    +[](Parameters... arguments) { return driver::answer_by(runtime_function, arguments...); };

// The starts of the names of the functions that a card lets a host function call.
constexpr std::string_view permitted_in_host_functions[] = {"cuArray3DGetDescriptor",
                                                            "cuArrayGetDescriptor",
                                                            "cuDriverGetVersion",
                                                            "cuEventDestroy",
                                                            "cuEventElapsedTime",
                                                            "cuEventQuery",
                                                            "cuEventRecord",
                                                            "cuEventSynchronize",
                                                            "cuGetError",
                                                            "cuGetProcAddress",
                                                            "cuGraphAddDependencies",
                                                            "cuGraphAddEmptyNode",
                                                            "cuGraphAddEvent",
                                                            "cuGraphAddHostNode",
                                                            "cuGraphAddNode",
                                                            "cuGraphConditional",
                                                            "cuGraphDebugDotPrint",
                                                            "cuGraphEvent",
                                                            "cuGraphHostNode",
                                                            "cuGraphKernelNodeGetParams",
                                                            "cuGraphLaunch",
                                                            "cuGraphMemAllocNode",
                                                            "cuGraphMemFreeNode",
                                                            "cuGraphNodeSetParams",
                                                            "cuGraphReleaseUserObject",
                                                            "cuGraphRemoveDependencies",
                                                            "cuGraphRetainUserObject",
                                                            "cuGraphUpload",
                                                            "cuInit",
                                                            "cuLaunchHostFunc",
                                                            "cuLinkAdd",
                                                            "cuLinkComplete",
                                                            "cuLinkDestroy",
                                                            "cuMemDiscard",
                                                            "cuMemPrefetch",
                                                            "cuMemsetD16Async",
                                                            "cuMemsetD2D16Async",
                                                            "cuMemsetD2D32Async",
                                                            "cuMemsetD2D8Async",
                                                            "cuMemsetD32Async",
                                                            "cuMemsetD8Async",
                                                            "cuMipmappedArrayGetLevel",
                                                            "cuStreamAddCallback",
                                                            "cuStreamAttach",
                                                            "cuStreamSetAttribute",
                                                            "cuStreamBeginCapture",
                                                            "cuStreamCopyAttributes",
                                                            "cuStreamDestroy",
                                                            "cuStreamEndCapture",
                                                            "cuStreamGet",
                                                            "cuStreamIsCapturing",
                                                            "cuStreamQuery",
                                                            "cuStreamSynchronize",
                                                            "cuStreamUpdate",
                                                            "cuStreamWaitEvent",
                                                            "cuThreadExchange",
                                                            "cuUserObject"};

constexpr bool is_permitted(std::string_view name) {
  return std::ranges::any_of(permitted_in_host_functions,
                             [&](std::string_view start) { return name.starts_with(start); });
}

template <auto function, bool is_permitted_anywhere, class... Parameters>
CUresult guarded(Parameters... arguments) {
  if (is_permitted_anywhere || !Executor::in_host_function()) return function(arguments...);
  return driver::answer(
      [] { fail(cudaErrorNotPermitted, {"a host function or a stream's callback may not call CUDA"}); });
}

constexpr DriverFunctions functions{
#define OWN(name) guarded<name, is_permitted(#name)>,
#define SAME(name, runtime_function) guarded<same_as<decltype(name), runtime_function>, is_permitted(#name)>,
#define ALIAS(name, driver_function) guarded<driver_function, is_permitted(#name)>,
#include "functions.def"
#undef OWN
#undef SAME
#undef ALIAS
    PerThreadDefault::set};

}  // namespace

const DriverFunctions& driver_functions() { return functions; }

}  // namespace drywarp::api
