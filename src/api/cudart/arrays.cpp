// Entry points for CUDA arrays and their copies.
#include "arguments.h"
#include "per_thread.h"

using namespace drywarp::api;

namespace {

// The stream of an asynchronous call, or nothing.
using Target = std::optional<cudaStream_t>;

// One side of a copy: memory with a pitch, or a corner of an array whose x is in bytes.
struct Side {
  const void* memory = nullptr;
  size_t pitch = 0;
  std::optional<cudaArray_const_t> array;
  cudaPos corner{};

  Rows rows(const Extent& extent) const {
    if (array) return array_of(*array)->rows(corner, extent);
    require(extent.width <= pitch, cudaErrorInvalidPitchValue);
    return {address_of(memory), pitch};
  }

  // For copies that run on from one row to the next.
  Rows bytes(size_t size) const {
    if (!array) return {address_of(memory)};
    const std::shared_ptr<Array> found = array_of(*array);
    const Address start = found->rows(corner, {0}).start;
    require(size <= found->level().row(0, 1) - start);
    return {start};
  }
};

Side in_array(cudaArray_const_t array, size_t x, size_t y) { return {.array = array, .corner = {x, y, 0}}; }

template <class Describe>
cudaError_t copy(const Side& to, const Side& from, cudaMemcpyKind direction, Target target, const Describe& describe) {
  return call([&] {
    const std::shared_ptr<Stream> stream = stream_of(target.value_or(nullptr));
    Copy described = describe();
    require_array_direction(direction, to.array.has_value(), from.array.has_value());
    locate(described, direction, Runtime::get().memory());
    stream->copy(described, target ? Style::asynchronous : Style::synchronous);
  });
}

cudaError_t copy_rows(const Side& to, const Side& from, const Extent& extent, cudaMemcpyKind direction,
                      Target target = {}) {
  return copy(to, from, direction, target, [&] { return Copy{to.rows(extent), from.rows(extent), extent}; });
}

cudaError_t copy_bytes(const Side& to, const Side& from, size_t size, cudaMemcpyKind direction, Target target = {}) {
  return copy(to, from, direction, target, [&] { return Copy{to.bytes(size), from.bytes(size), {size}}; });
}

}  // namespace

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, cudaExtent extent,
                              unsigned flags) {
  return call_outside_capture([&] {
    cudaArray_t& result = at(array);
    result = add_to_context<&Runtime::arrays>(
        std::make_shared<Array>(usable_device(), ArrayShape{at(channels), extent, flags}));
  });
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, size_t width, size_t height,
                            unsigned flags) {
  return cudaMalloc3DArray(array, channels, {width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  return call_outside_capture([&] {
    if (array == nullptr) return;
    const std::shared_ptr<Array> found = array_of(array);
    require(!found->is_level());
    found->device().drain();
    found->device().deliver_results();
    Runtime::get().arrays.remove(array);
  });
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t* mipmap, const cudaChannelFormatDesc* channels,
                                     cudaExtent extent, unsigned levels, unsigned flags) {
  return call_outside_capture([&] {
    cudaMipmappedArray_t& result = at(mipmap);
    const auto made =
        std::make_shared<MipmappedArray>(usable_device(), ArrayShape{at(channels), extent, flags}, levels);
    for (const std::shared_ptr<Array>& level : made->levels()) Runtime::get().arrays.add(level);
    result = Handle{Runtime::get().mipmapped_arrays.add(made)};
  });
}

cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t* array, cudaMipmappedArray_const_t mipmap, unsigned level) {
  return call([&] {
    const auto found = Runtime::get().mipmapped_arrays.find(mipmap);
    found->device().require_usable();
    require(level < found->levels().size());
    at(array) = Handle{found->levels()[level].get()};
  });
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  return call_outside_capture([&] {
    if (mipmap == nullptr) return;
    const auto found = Runtime::get().mipmapped_arrays.remove(mipmap);
    for (const std::shared_ptr<Array>& level : found->levels()) Runtime::get().arrays.remove(level.get());
    found->device().drain();
    found->device().deliver_results();
  });
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* channels, cudaExtent* extent, unsigned* flags, cudaArray_t array) {
  return call_from_anywhere([&] {
    const ArrayShape shape = array_of(array)->shape();
    store_if_wanted(channels, shape.channels);
    store_if_wanted(extent, shape.extent);
    store_if_wanted(flags, shape.flags);
  });
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* channels, cudaArray_const_t array) {
  return call([&] { at(channels) = array_of(array)->shape().channels; });
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                                size_t height, cudaMemcpyKind direction) {
  return copy_rows(in_array(to, x, y), {from, pitch}, {width, height}, direction);
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                                     size_t height, cudaMemcpyKind direction, cudaStream_t stream) {
  return copy_rows(in_array(to, x, y), {from, pitch}, {width, height}, direction, stream);
}

cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
                                  size_t height, cudaMemcpyKind direction) {
  return copy_rows({to, pitch}, in_array(from, x, y), {width, height}, direction);
}

cudaError_t cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
                                       size_t height, cudaMemcpyKind direction, cudaStream_t stream) {
  return copy_rows({to, pitch}, in_array(from, x, y), {width, height}, direction, stream);
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t from_x,
                                     size_t from_y, size_t width, size_t height, cudaMemcpyKind direction) {
  return copy_rows(in_array(to, to_x, to_y), in_array(from, from_x, from_y), {width, height}, direction);
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t size,
                              cudaMemcpyKind direction) {
  return copy_bytes(in_array(to, x, y), {from}, size, direction);
}

cudaError_t cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t size,
                                   cudaMemcpyKind direction, cudaStream_t stream) {
  return copy_bytes(in_array(to, x, y), {from}, size, direction, stream);
}

cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                                cudaMemcpyKind direction) {
  return copy_bytes({to}, in_array(from, x, y), size, direction);
}

cudaError_t cudaMemcpyFromArrayAsync(void* to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                                     cudaMemcpyKind direction, cudaStream_t stream) {
  return copy_bytes({to}, in_array(from, x, y), size, direction, stream);
}

cudaError_t cudaMemcpyArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t from_x,
                                   size_t from_y, size_t size, cudaMemcpyKind direction) {
  // A card goes through a buffer that it allocates and frees.
  if (const cudaError_t status = cudaFree(nullptr); status != cudaSuccess) return status;
  const cudaError_t status = copy_bytes(in_array(to, to_x, to_y), in_array(from, from_x, from_y), size, direction);
  return status != cudaSuccess ? status : call([] { usable_device().drain(); });
}

PER_THREAD_TWIN(cudaMemcpy2DArrayToArray, ptds, 9)
PER_THREAD_TWIN(cudaMemcpy2DFromArray, ptds, 8)
PER_THREAD_TWIN(cudaMemcpy2DFromArrayAsync, ptsz, 9)
PER_THREAD_TWIN(cudaMemcpy2DToArray, ptds, 8)
PER_THREAD_TWIN(cudaMemcpy2DToArrayAsync, ptsz, 9)
PER_THREAD_TWIN(cudaMemcpyArrayToArray, ptds, 8)
PER_THREAD_TWIN(cudaMemcpyFromArray, ptds, 6)
PER_THREAD_TWIN(cudaMemcpyFromArrayAsync, ptsz, 7)
PER_THREAD_TWIN(cudaMemcpyToArray, ptds, 6)
PER_THREAD_TWIN(cudaMemcpyToArrayAsync, ptsz, 7)
