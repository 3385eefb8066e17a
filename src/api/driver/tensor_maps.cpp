// Functions that make tensor maps.
#include "call.h"

#include <algorithm>

#include "isa/async/tensor_map.h"

using namespace drywarp::api;
using namespace drywarp::api::driver;

namespace {

using drywarp::isa::TensorMap;

void require_rule(bool holds, const char* rule) {
  if (!holds) fail(cudaErrorInvalidValue, {rule});
}

// A value that is too large for its field stays too large for the rules.
template <class Field>
Field clamped(uint64_t value) {
  return Field(std::min<uint64_t>(value, std::numeric_limits<Field>::max()));
}

struct Tensor {
  CUtensorMapDataType type;
  cuuint32_t rank;
  void* address;
  const cuuint64_t* sizes;
  const cuuint64_t* strides;
  const cuuint32_t* steps;
  CUtensorMapInterleave interleave;
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion promotion;
  CUtensorMapFloatOOBfill fill;
};

// All but its box.
TensorMap map_of(const Tensor& tensor) {
  using enum TensorMap::Element;
  constexpr std::array elements{u8,  u16,  u32,     s32,  u64,      s64, f16,       f32,
                                f64, bf16, f32_ftz, tf32, tf32_ftz, b4,  b4_padded, b6_padded};
  const unsigned capability = context_of(nullptr).device.card().architecture();
  require(capability >= 90, cudaErrorNotSupported);
  require(tensor.sizes != nullptr && tensor.steps != nullptr && tensor.strides != nullptr);
  const auto type = unsigned(tensor.type), swizzle = unsigned(tensor.swizzle);
  require_rule(type < (capability >= 100 ? elements.size() : size_t{CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B}),
               "this card's tensor maps have no such type");
  require_rule(swizzle <= (capability >= 100 ? CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B : CU_TENSOR_MAP_SWIZZLE_128B),
               "this card's tensor maps have no such swizzle");
  require(unsigned(tensor.interleave) <= CU_TENSOR_MAP_INTERLEAVE_32B &&
          unsigned(tensor.promotion) <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B &&
          unsigned(tensor.fill) <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
  require_rule(tensor.rank - 1 < TensorMap::max_rank, "a tensor map must have 1 to 5 dimensions");

  const unsigned span = std::min<unsigned>(swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
  TensorMap map{.address = reinterpret_cast<uintptr_t>(tensor.address),
                .last_axis = uint8_t(tensor.rank - 1),
                .element = elements[type],
                .interleave = TensorMap::Interleave(tensor.interleave),
                .swizzle_span = TensorMap::SwizzleSpan(span),
                .swizzle_unit = TensorMap::SwizzleUnit(swizzle - span),
                .fills_with_nan = uint8_t(tensor.fill)};
  map.steps.fill(1);
  for (unsigned axis = 0; axis < tensor.rank; ++axis) {
    require_rule(tensor.sizes[axis] - 1 <= UINT32_MAX, "each of a tensor's sizes must be 1 to 2^32");
    map.last_indices[axis] = uint32_t(tensor.sizes[axis] - 1);
    map.steps[axis] = clamped<uint8_t>(tensor.steps[axis]);
    if (axis > 0) map.strides[axis - 1] = tensor.strides[axis - 1];
  }
  return map;
}

// A card takes a target that is not aligned, though the manual forbids one.
void deliver(const TensorMap& map, CUtensorMap* target) {
  require(target != nullptr);
  const char* rule = map.broken_rule();
  require_rule(rule == nullptr, rule);
  uint64_t elements = uint64_t{map.box[0]} * map.box[1];
  if (map.mode == TensorMap::Mode::tiled) {
    elements = 1;
    for (unsigned axis = 0; axis < map.rank(); ++axis) elements *= map.box[axis] / map.steps[axis];
  }
  require_rule(elements * map.element_bits() / 8 <= 228 << 10, "a tensor map's box must fit in shared memory");
  std::memcpy(static_cast<void*>(target), &map, sizeof map);
}

}  // namespace

CUresult cuTensorMapEncodeTiled(CUtensorMap* target, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return answer([&] {
    TensorMap map = map_of({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill});
    require(box != nullptr);
    map.box.fill(1);
    std::transform(box, box + rank, map.box.begin(), clamped<uint16_t>);
    deliver(map, target);
  });
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* target, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                 const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower_corner,
                                 const int* upper_corner, cuuint32_t channels, cuuint32_t pixels,
                                 const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return answer([&] {
    TensorMap map = map_of({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill});
    require(lower_corner != nullptr && upper_corner != nullptr);
    map.mode = TensorMap::Mode::im2col;
    map.box = {clamped<uint16_t>(channels), clamped<uint16_t>(pixels)};
    for (unsigned index = 0; index + 2 < rank; ++index) {
      require_rule(std::in_range<int16_t>(lower_corner[index]) && std::in_range<int16_t>(upper_corner[index]),
                   "the corners of a tensor map's bounding box must fit in 16 bits");
      map.lower_corner[index] = int16_t(lower_corner[index]);
      map.upper_corner[index] = int16_t(upper_corner[index]);
    }
    deliver(map, target);
  });
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* target, void* address) {
  return answer([&] {
    require(target != nullptr && address != nullptr);
    TensorMap map;
    std::memcpy(static_cast<void*>(&map), target, sizeof map);
    map.address = reinterpret_cast<uintptr_t>(address);
    deliver(map, target);
  });
}
