// Entry points for copies and memsets. Each has a synchronous and an asynchronous form.
#include "arguments.h"

using namespace drywarp::api;

namespace {

// The stream of an asynchronous call, or nothing.
using Target = std::optional<cudaStream_t>;
constexpr std::nullopt_t synchronous = std::nullopt;

// A synchronous copy of another device's memory comes after that device's work, and before what follows there.
void issue_copy(const Copy& copy, Stream& stream, Style style) {
  bool reaches_out = false;
  if (style == Style::synchronous) {
    for (const Rows& rows : {copy.to, copy.from}) {
      if (rows.kind != MemoryKind::device || rows.device == stream.device().index()) continue;
      Runtime::get().device(int(rows.device)).legacy_stream().synchronize();
      reaches_out = true;
    }
  }
  stream.copy(copy, style);
  if (reaches_out) stream.synchronize();
}

template <class Describe>
cudaError_t issue(Target target, const Describe& describe) {
  return call([&] {
    const std::shared_ptr<Stream> stream = stream_of(target.value_or(nullptr));
    const Style style = target ? Style::asynchronous : Style::synchronous;
    if constexpr (std::is_same_v<decltype(describe()), Copy>) {
      issue_copy(describe(), *stream, style);
    } else {
      stream->fill(describe(), style);
    }
  });
}

Copy planar_copy(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                 cudaMemcpyKind direction) {
  const auto holds_row = [&](size_t pitch) { return width <= pitch || (height == 1 && pitch == 0); };
  require(height == 0 || (holds_row(to_pitch) && holds_row(from_pitch)),
          height == 1 ? cudaErrorInvalidValue : cudaErrorInvalidPitchValue);
  Copy copy{{address_of(to), to_pitch}, {address_of(from), from_pitch}, {width, height}};
  locate(copy, direction, Runtime::get().memory());
  return copy;
}

void require_devices(int first, int second) {
  Runtime::get().device(first);
  Runtime::get().device(second);
}

Copy peer_copy(void* to, int to_device, const void* from, int from_device, size_t size) {
  require_devices(to_device, from_device);
  return linear_copy(to, from, size, cudaMemcpyDeviceToDevice);
}

Copy peer_copy(const cudaMemcpy3DPeerParms& given) {
  require_devices(given.dstDevice, given.srcDevice);
  return copy_of({given.srcArray, given.srcPos, given.srcPtr, given.dstArray, given.dstPos, given.dstPtr, given.extent,
                  cudaMemcpyDeviceToDevice});
}

// No graph can hold a copy between peers.
template <class Describe>
cudaError_t issue_between_peers(cudaStream_t stream, const Describe& describe) {
  return issue(stream, [&] {
    uncaptured_stream_of(stream);
    return describe();
  });
}

void check_attributes(const cudaMemcpyAttributes& attributes) {
  require(attributes.srcAccessOrder >= cudaMemcpySrcAccessOrderStream &&
          attributes.srcAccessOrder <= cudaMemcpySrcAccessOrderAny);
  require(attributes.flags <= cudaMemcpyFlagPreferOverlapWithCompute);
  for (const cudaMemLocation& hint : {attributes.srcLocHint, attributes.dstLocHint})
    require(hint.type != cudaMemLocationTypeDevice || unsigned(hint.id) < unsigned(Runtime::get().device_count()));
}

Fill byte_fill(const cudaPitchedPtr& to, int value, const cudaExtent& extent) {
  require((extent.height <= 1 && extent.depth <= 1) || extent.width <= to.pitch);
  require(extent.depth <= 1 || extent.height <= to.ysize);
  Fill fill{
      {address_of(to.ptr), to.pitch, to.pitch * to.ysize}, {extent.width, extent.height, extent.depth}, uint8_t(value)};
  locate(fill, Runtime::get().memory());
  return fill;
}

}  // namespace

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind direction) {
  return issue(synchronous, [&] { return linear_copy(to, from, size, direction); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind direction, cudaStream_t stream) {
  return issue(stream, [&] { return linear_copy(to, from, size, direction); });
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind direction) {
  return issue(synchronous, [&] { return planar_copy(to, to_pitch, from, from_pitch, width, height, direction); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind direction, cudaStream_t stream) {
  return issue(stream, [&] { return planar_copy(to, to_pitch, from, from_pitch, width, height, direction); });
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* parameters) {
  return issue(synchronous, [&] { return copy_of(at(parameters)); });
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* parameters, cudaStream_t stream) {
  return issue(stream, [&] { return copy_of(at(parameters)); });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                               cudaMemcpyKind direction) {
  return issue(synchronous, [&] { return copy_to_symbol(symbol, from, size, offset, direction); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                                    cudaMemcpyKind direction, cudaStream_t stream) {
  return issue(stream, [&] { return copy_to_symbol(symbol, from, size, offset, direction); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind direction) {
  return issue(synchronous, [&] { return copy_from_symbol(to, symbol, size, offset, direction); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                      cudaMemcpyKind direction, cudaStream_t stream) {
  return issue(stream, [&] { return copy_from_symbol(to, symbol, size, offset, direction); });
}

cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t size) {
  return issue(synchronous, [&] { return peer_copy(to, to_device, from, from_device, size); });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                                cudaStream_t stream) {
  return issue_between_peers(stream, [&] { return peer_copy(to, to_device, from, from_device, size); });
}

cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* parameters) {
  return issue(synchronous, [&] { return peer_copy(at(parameters)); });
}

cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* parameters, cudaStream_t stream) {
  return issue_between_peers(stream, [&] { return peer_copy(at(parameters)); });
}

cudaError_t cudaMemcpyBatchAsync(void* const* to, const void* const* from, const size_t* sizes, size_t count,
                                 cudaMemcpyAttributes* attributes, size_t* first_copies, size_t attribute_count,
                                 cudaStream_t handle) {
  return call([&] {
    const std::shared_ptr<Stream> stream = stream_of(handle);
    usable_device();
    require(!stream->is_being_captured(), cudaErrorStreamCaptureUnsupported);
    require(to != nullptr && from != nullptr && sizes != nullptr && stream->kind() != Stream::Kind::legacy);
    const BatchAttributes batch(attributes, first_copies, attribute_count, count);
    std::vector<Copy> copies(count);
    bool waits = false;
    for (size_t index = 0; index < count; ++index) {
      check_attributes(batch[index]);
      require(sizes[index] != 0);
      copies[index] = linear_copy(to[index], from[index], sizes[index], cudaMemcpyDefault);
      // Pageable memory is read within the call, and other memory in the stream's order. Where the program wants it the
      // other way round, the call waits until both hold.
      waits |= batch[index].srcAccessOrder ==
               (copies[index].from.pageable() ? cudaMemcpySrcAccessOrderStream : cudaMemcpySrcAccessOrderDuringApiCall);
    }
    if (waits) stream->synchronize();
    for (const Copy& copy : copies) stream->copy(copy, Style::asynchronous);
    if (waits) stream->synchronize();
  });
}

cudaError_t cudaMemset(void* to, int value, size_t size) { return cudaMemset2D(to, 0, value, size, 1); }

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return cudaMemset2DAsync(to, 0, value, size, 1, stream);
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset3D({to, pitch, width, height}, value, {width, height, 1});
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return cudaMemset3DAsync({to, pitch, width, height}, value, {width, height, 1}, stream);
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return issue(synchronous, [&] { return byte_fill(to, value, extent); });
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return issue(stream, [&] { return byte_fill(to, value, extent); });
}
