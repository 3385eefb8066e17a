// Functions for streams and events, where they differ from the runtime's.
#include "call.h"

using namespace drywarp::api;
using namespace drywarp::api::driver;

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return answer([&] { at(context) = Handle{&context_of_stream(stream)}; });
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green_context) {
  store_if_wanted(green_context, nullptr);
  return answer([&] { store_if_wanted(context, Handle{&context_of_stream(stream)}); });
}

// The versions from before edges had data.

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** dependencies, size_t* count) {
  return answer_by(cudaStreamGetCaptureInfo, stream, status, id, graph, dependencies, nullptr, count);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
  return cuStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* dependencies, size_t count, unsigned flags) {
  return answer_by(cudaStreamUpdateCaptureDependencies, stream, dependencies, nullptr, count, flags);
}
