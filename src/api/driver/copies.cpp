// Functions for copies and memsets.
#include "call.h"

using namespace drywarp::api;
using namespace drywarp::api::driver;

namespace {

// The stream of an asynchronous call, or nothing.
using OnStream = std::optional<CUstream>;

// One side of a copy, as the driver's structures describe it.
struct CopySide {
  CUmemorytype type;
  const void* host = nullptr;
  CUdeviceptr device = 0;
  CUarray array = nullptr;
  cudaPos corner{};  // its x is in bytes
  size_t pitch = 0;
  size_t height = 0;

  // Fills in the runtime's fields. Returns the size of an array's texels, or else 0.
  size_t describe(cudaArray_t& to_array, cudaPos& to_corner, cudaPitchedPtr& to_memory, size_t width) const {
    require(type >= CU_MEMORYTYPE_HOST && type <= CU_MEMORYTYPE_UNIFIED);
    to_corner = corner;
    if (type != CU_MEMORYTYPE_ARRAY) {
      to_memory = {type == CU_MEMORYTYPE_HOST ? const_cast<void*>(host) : pointer_to(device), pitch, width, height};
      return 0;
    }
    to_array = Handle{array};
    const size_t texel = array_of(to_array)->format().size();
    require(corner.x % texel == 0 && width % texel == 0);
    to_corner.x /= texel;
    return texel;
  }
};

cudaMemcpyKind direction_between(CUmemorytype to, CUmemorytype from) {
  if (to == CU_MEMORYTYPE_UNIFIED || from == CU_MEMORYTYPE_UNIFIED) return cudaMemcpyDefault;
  if (to == CU_MEMORYTYPE_HOST) return from == CU_MEMORYTYPE_HOST ? cudaMemcpyHostToHost : cudaMemcpyDeviceToHost;
  return from == CU_MEMORYTYPE_HOST ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToDevice;
}

cudaMemcpy3DParms describe_copy(const CopySide& to, const CopySide& from, const cudaExtent& extent) {
  cudaMemcpy3DParms copy{.extent = extent, .kind = direction_between(to.type, from.type)};
  copy.extent.width /= std::max({to.describe(copy.dstArray, copy.dstPos, copy.dstPtr, extent.width),
                                 from.describe(copy.srcArray, copy.srcPos, copy.srcPtr, extent.width), size_t{1}});
  return copy;
}

// For the structures with and without contexts.
template <class Given>
cudaMemcpy3DParms describe_copy(const Given& copy) {
  require(copy.srcLOD == 0 && copy.dstLOD == 0);
  const cudaPos to{copy.dstXInBytes, copy.dstY, copy.dstZ};
  const cudaPos from{copy.srcXInBytes, copy.srcY, copy.srcZ};
  return describe_copy(
      {copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray, to, copy.dstPitch, copy.dstHeight},
      {copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray, from, copy.srcPitch, copy.srcHeight},
      {copy.WidthInBytes, copy.Height, copy.Depth});
}

cudaMemcpy3DParms describe_copy(const CUDA_MEMCPY2D& copy) {
  return describe_copy(
      {copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray, {copy.dstXInBytes, copy.dstY}, copy.dstPitch},
      {copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray, {copy.srcXInBytes, copy.srcY}, copy.srcPitch},
      {copy.WidthInBytes, copy.Height, 1});
}

cudaError_t submit_copy(const cudaMemcpy3DParms& copy, OnStream stream) {
  return stream ? cudaMemcpy3DAsync(&copy, *stream) : cudaMemcpy3D(&copy);
}

template <class Given>
CUresult copy_described(const Given* copy, OnStream stream = {}) {
  return answer([&] { return submit_copy(describe_copy(at(copy)), stream); });
}

// One side of a copy within an array's first row.
struct RowSide {
  Address memory = 0;
  std::optional<CUarray> array;  // then `memory` is an offset in bytes

  Rows rows(size_t size) const {
    if (!array) return {memory};
    require(*array != nullptr);
    return array_of(Handle{*array})->rows({memory}, {size});
  }
};

RowSide side_at(const void* host) { return {address_of(host)}; }
RowSide side_at(CUdeviceptr device) { return {device}; }
RowSide side_at(CUarray array, size_t offset) { return {offset, array}; }

CUresult copy_row(const RowSide& to, const RowSide& from, size_t size, OnStream stream = {}) {
  return answer([&] {
    const std::shared_ptr<Stream> target = stream_of(stream.value_or(nullptr));
    Copy copy{to.rows(size), from.rows(size), {size}};
    locate(copy, cudaMemcpyDefault, Runtime::get().memory());
    target->copy(copy, stream ? Style::asynchronous : Style::synchronous);
  });
}

template <class To, class From>
CUresult copy_linear(To to, From from, size_t size, cudaMemcpyKind direction, OnStream stream = {}) {
  return stream ? answer_by(cudaMemcpyAsync, to, from, size, direction, *stream)
                : answer_by(cudaMemcpy, to, from, size, direction);
}

CUresult set_rows(const cudaMemsetParams& rows, OnStream stream = {}) {
  return answer([&] {
    stream_of(stream.value_or(nullptr))->fill(fill_of(rows), stream ? Style::asynchronous : Style::synchronous);
  });
}

}  // namespace

cudaMemcpy3DParms drywarp::api::driver::runtime_form(const CUDA_MEMCPY3D& copy) { return describe_copy(copy); }

CUDA_MEMCPY3D drywarp::api::driver::driver_form(const cudaMemcpy3DParms& copy) {
  cudaArray_t array = copy.dstArray != nullptr ? copy.dstArray : copy.srcArray;
  const size_t texel = array != nullptr ? array_of(array)->format().size() : 1;
  const auto side = [&](cudaArray_t own, cudaPos corner, const cudaPitchedPtr& memory,
                        cudaMemcpyKind if_on_host) -> CopySide {
    if (own != nullptr) return {CU_MEMORYTYPE_ARRAY, nullptr, 0, Handle{own}, {corner.x * texel, corner.y, corner.z}};
    if (copy.kind == if_on_host || copy.kind == cudaMemcpyHostToHost)
      return {CU_MEMORYTYPE_HOST, memory.ptr, 0, nullptr, corner, memory.pitch, memory.ysize};
    return {copy.kind == cudaMemcpyDefault ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_DEVICE,
            nullptr,
            address_of(memory.ptr),
            nullptr,
            corner,
            memory.pitch,
            memory.ysize};
  };
  const CopySide from = side(copy.srcArray, copy.srcPos, copy.srcPtr, cudaMemcpyHostToDevice);
  const CopySide to = side(copy.dstArray, copy.dstPos, copy.dstPtr, cudaMemcpyDeviceToHost);
  return {from.corner.x,
          from.corner.y,
          from.corner.z,
          0,
          from.type,
          from.host,
          from.device,
          from.array,
          nullptr,
          from.pitch,
          from.height,
          to.corner.x,
          to.corner.y,
          to.corner.z,
          0,
          to.type,
          const_cast<void*>(to.host),
          to.device,
          to.array,
          nullptr,
          to.pitch,
          to.height,
          copy.extent.width * texel,
          copy.extent.height,
          copy.extent.depth};
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return copy_linear(to, from, size, cudaMemcpyDefault);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy_linear(to, from, size, cudaMemcpyDefault, stream);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t size) {
  return copy_linear(to, from, size, cudaMemcpyHostToDevice);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return copy_linear(to, from, size, cudaMemcpyHostToDevice, stream);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t size) {
  return copy_linear(to, from, size, cudaMemcpyDeviceToHost);
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy_linear(to, from, size, cudaMemcpyDeviceToHost, stream);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return copy_linear(to, from, size, cudaMemcpyDeviceToDevice);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy_linear(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

// An address tells its own device.
CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext /*to_context*/, CUdeviceptr from, CUcontext /*from_context*/,
                      size_t size) {
  return cuMemcpyDtoD_v2(to, from, size);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext /*to_context*/, CUdeviceptr from, CUcontext /*from_context*/,
                           size_t size, CUstream stream) {
  return answer_by(cudaMemcpyPeerAsync, to, 0, from, 0, size, stream);
}

CUresult cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t size) {
  return copy_row(side_at(to, offset), side_at(from), size);
}

CUresult cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t size) {
  return copy_row(side_at(to), side_at(from, offset), size);
}

CUresult cuMemcpyHtoA_v2(CUarray to, size_t offset, const void* from, size_t size) {
  return copy_row(side_at(to, offset), side_at(from), size);
}

CUresult cuMemcpyHtoAAsync_v2(CUarray to, size_t offset, const void* from, size_t size, CUstream stream) {
  return copy_row(side_at(to, offset), side_at(from), size, stream);
}

CUresult cuMemcpyAtoH_v2(void* to, CUarray from, size_t offset, size_t size) {
  return copy_row(side_at(to), side_at(from, offset), size);
}

CUresult cuMemcpyAtoHAsync_v2(void* to, CUarray from, size_t offset, size_t size, CUstream stream) {
  return copy_row(side_at(to), side_at(from, offset), size, stream);
}

CUresult cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
  return copy_row(side_at(to, to_offset), side_at(from, from_offset), size);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) { return copy_described(copy); }
CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) { return copy_described(copy, stream); }
CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D* copy) { return copy_described(copy); }
CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* copy, CUstream stream) { return copy_described(copy, stream); }
CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* copy) { return copy_described(copy); }
CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* copy, CUstream stream) {
  return answer([&] {
    uncaptured_stream_of(stream);
    return submit_copy(describe_copy(at(copy)), stream);
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define MEMSETS(bits, Value)                                                                                \
  CUresult cuMemsetD##bits##_v2(CUdeviceptr to, Value value, size_t count) {                                \
    return set_rows({pointer_to(to), 0, value, sizeof value, count, 1});                                    \
  }                                                                                                         \
  CUresult cuMemsetD##bits##Async(CUdeviceptr to, Value value, size_t count, CUstream stream) {             \
    return set_rows({pointer_to(to), 0, value, sizeof value, count, 1}, stream);                            \
  }                                                                                                         \
  CUresult cuMemsetD2D##bits##_v2(CUdeviceptr to, size_t pitch, Value value, size_t width, size_t height) { \
    return set_rows({pointer_to(to), pitch, value, sizeof value, width, height});                           \
  }                                                                                                         \
  CUresult cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, Value value, size_t width, size_t height, \
                                    CUstream stream) {                                                      \
    return set_rows({pointer_to(to), pitch, value, sizeof value, width, height}, stream);                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned)
