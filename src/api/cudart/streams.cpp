// Entry points for streams and events.
#include "launch_attributes.h"

using namespace drywarp::api;

namespace {

// Needs the issue lock.
LaunchShape attributes_of(const Stream& stream) { return {.priority = stream.priority(), .hints = stream.hints}; }

void require_same_context(const Context* first, const Context* second) {
  if (first != second) fail(cudaErrorInvalidResourceHandle, {"the event belongs to another context"});
}

}  // namespace

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return call([&] {
    require(stream != nullptr && flags <= cudaStreamNonBlocking);
    const auto kind = flags == cudaStreamNonBlocking ? Stream::Kind::non_blocking : Stream::Kind::blocking;
    *stream = add_to_context<&Runtime::streams>(std::make_shared<Stream>(usable_device(), kind, priority));
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, Stream::least_priority);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&] {
    const std::shared_ptr<Stream> removed = Runtime::get().streams.remove(stream);
    removed->device().issue_order().abandon_capture_of(*removed);
    removed->device().require_usable();
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return call([&] {
    usable_device();
    store_if_wanted(least, Stream::least_priority);
    store_if_wanted(greatest, Stream::greatest_priority);
  });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return call([&] { at(priority) = stream_of(stream)->priority(); });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return call([&] {
    at(flags) =
        uncaptured_stream_of(stream)->kind() == Stream::Kind::non_blocking ? cudaStreamNonBlocking : cudaStreamDefault;
  });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return call([&] { at(id) = uncaptured_stream_of(stream)->id(); });
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return call_from_anywhere([&] { at(device) = int(uncaptured_stream_of(stream)->device().index()); });
}

cudaError_t cudaStreamSetAttribute(cudaStream_t handle, cudaStreamAttrID attribute, const cudaStreamAttrValue* value) {
  return call([&] {
    const std::shared_ptr<Stream> stream = stream_of(handle);
    const auto lock = stream->device().issue_order().lock();
    LaunchShape attributes = attributes_of(*stream);
    set_attribute(attributes, AttributeUse::stream, attribute, at(value));
    stream->set_priority(*attributes.priority);
    stream->hints = attributes.hints;
  });
}

cudaError_t cudaStreamGetAttribute(cudaStream_t handle, cudaStreamAttrID attribute, cudaStreamAttrValue* value) {
  return call([&] {
    const std::shared_ptr<Stream> stream = stream_of(handle);
    const auto lock = stream->device().issue_order().lock();
    at(value) = get_attribute(attributes_of(*stream), AttributeUse::stream, attribute);
  });
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t to, cudaStream_t from) {
  return call([&] {
    const auto lock = Runtime::get().issue_order().lock();
    stream_of(to)->hints = stream_of(from)->hints;
    stream_of(to)->set_priority(stream_of(from)->priority());
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call_outside_capture([&] { stream_of(stream)->synchronize(); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call_outside_capture([&] { return stream_of(stream)->query(); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call([&] {
    require(flags <= cudaEventWaitExternal);
    stream_of(stream)->wait_for(event_of(event), flags == cudaEventWaitExternal);
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  return call([&] {
    require(function != nullptr);
    stream_of(stream)->call({.function = function, .argument = argument});
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* argument, unsigned flags) {
  return call([&] {
    require(callback != nullptr && flags == 0);
    stream_of(stream)->call({.callback = [=](cudaError_t status) { callback(stream, status, argument); }});
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call([&] {
    require(event != nullptr);
    *event = add_to_context<&Runtime::events>(std::make_shared<Event>(usable_device(), flags));
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&] { Runtime::get().events.remove(event)->device().require_usable(); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return call([&] {
    require(flags <= cudaEventRecordExternal);
    const std::shared_ptr<Event> recorded = event_of(event);
    require_same_context(Contexts::get().owner_of(event), &context_of_stream(stream));
    stream_of(stream)->record(recorded, flags == cudaEventRecordExternal);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call_from_anywhere([&] { return event_of(event)->query(); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call_from_anywhere([&] { event_of(event)->synchronize(); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call_from_anywhere([&] {
    require(milliseconds != nullptr);
    require_same_context(Contexts::get().owner_of(start), Contexts::get().owner_of(end));
    const std::optional<float> elapsed = event_of(end)->milliseconds_since(*event_of(start));
    if (elapsed) *milliseconds = *elapsed;
    return elapsed.has_value();
  });
}
