// cuBLASLt's handles, descriptors and attributes.
#include "descriptors.h"

#include <atomic>
#include <cstddef>

namespace drywarp::cublas {
namespace {

// A card may emulate a product, to the same accuracy.
struct Emulation {
  int32_t strategy = 0, special_values = 0xffff, mantissa_control = 0, mantissa_bits = 0, mantissa_offset = 0;
  int32_t* mantissa_bits_used = nullptr;
};

// Those of the one algorithm.
struct Capabilities {
  int32_t no = 0, yes = 1;
  uint32_t pointer_modes = CUBLASLT_POINTER_MODE_MASK_HOST | CUBLASLT_POINTER_MODE_MASK_DEVICE;
  uint32_t epilogues = 0x3ff, alignment = 1;
  uint64_t implementation = CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA;
};

struct Attribute {
  int id;
  size_t offset, size;
};

#define ATTRIBUTE(descriptor, id, member) {CUBLASLT_##id, offsetof(descriptor, member), sizeof(descriptor::member)}

const std::initializer_list<Attribute> layout_attributes = {
    ATTRIBUTE(Layout, MATRIX_LAYOUT_TYPE, type),
    ATTRIBUTE(Layout, MATRIX_LAYOUT_ORDER, order),
    ATTRIBUTE(Layout, MATRIX_LAYOUT_ROWS, rows),
    ATTRIBUTE(Layout, MATRIX_LAYOUT_COLS, columns),
    ATTRIBUTE(Layout, MATRIX_LAYOUT_LD, leading),
    ATTRIBUTE(Layout, MATRIX_LAYOUT_BATCH_COUNT, batches),
    ATTRIBUTE(Layout, MATRIX_LAYOUT_BATCH_MODE, batch_mode),
    ATTRIBUTE(Layout, MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride),
    ATTRIBUTE(Layout, MATRIX_LAYOUT_PLANE_OFFSET, plane_offset),
};

const std::initializer_list<Attribute> matmul_attributes = {
    ATTRIBUTE(Matmul, MATMUL_DESC_COMPUTE_TYPE, compute),
    ATTRIBUTE(Matmul, MATMUL_DESC_SCALE_TYPE, scale),
    ATTRIBUTE(Matmul, MATMUL_DESC_POINTER_MODE, pointer_mode),
    ATTRIBUTE(Matmul, MATMUL_DESC_TRANSA, transa),
    ATTRIBUTE(Matmul, MATMUL_DESC_TRANSB, transb),
    ATTRIBUTE(Matmul, MATMUL_DESC_TRANSC, transc),
    ATTRIBUTE(Matmul, MATMUL_DESC_EPILOGUE, epilogue),
    ATTRIBUTE(Matmul, MATMUL_DESC_BIAS_POINTER, bias),
    ATTRIBUTE(Matmul, MATMUL_DESC_BIAS_BATCH_STRIDE, bias_stride),
    ATTRIBUTE(Matmul, MATMUL_DESC_BIAS_DATA_TYPE, bias_type),
    ATTRIBUTE(Matmul, MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary),
    ATTRIBUTE(Matmul, MATMUL_DESC_EPILOGUE_AUX_LD, auxiliary_leading),
    ATTRIBUTE(Matmul, MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, auxiliary_stride),
    ATTRIBUTE(Matmul, MATMUL_DESC_SM_COUNT_TARGET, multiprocessors),
    ATTRIBUTE(Matmul, MATMUL_DESC_FAST_ACCUM, fast_accumulation),
    ATTRIBUTE(Matmul, MATMUL_DESC_FILL_MODE, fill),
    ATTRIBUTE(Matmul, MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE, alpha_stride),
    ATTRIBUTE(Matmul, MATMUL_DESC_A_SCALE_POINTER, a_scale),
    ATTRIBUTE(Matmul, MATMUL_DESC_B_SCALE_POINTER, b_scale),
    ATTRIBUTE(Matmul, MATMUL_DESC_C_SCALE_POINTER, c_scale),
    ATTRIBUTE(Matmul, MATMUL_DESC_D_SCALE_POINTER, d_scale),
    ATTRIBUTE(Matmul, MATMUL_DESC_AMAX_D_POINTER, d_maximum),
    ATTRIBUTE(Matmul, MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, auxiliary_type),
    ATTRIBUTE(Matmul, MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, auxiliary_scale),
    ATTRIBUTE(Matmul, MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, auxiliary_maximum),
    ATTRIBUTE(Matmul, MATMUL_DESC_A_SCALE_MODE, a_scale_mode),
    ATTRIBUTE(Matmul, MATMUL_DESC_B_SCALE_MODE, b_scale_mode),
    ATTRIBUTE(Matmul, MATMUL_DESC_C_SCALE_MODE, c_scale_mode),
    ATTRIBUTE(Matmul, MATMUL_DESC_D_SCALE_MODE, d_scale_mode),
    ATTRIBUTE(Matmul, MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE, auxiliary_scale_mode),
    ATTRIBUTE(Matmul, MATMUL_DESC_D_OUT_SCALE_POINTER, d_out_scale),
    ATTRIBUTE(Matmul, MATMUL_DESC_D_OUT_SCALE_MODE, d_out_scale_mode),
#if CUBLAS_VER_MINOR >= 1
    ATTRIBUTE(Matmul, MATMUL_DESC_EMULATION_DESCRIPTOR, emulation),
#endif
};

const std::initializer_list<Attribute> transform_attributes = {
    ATTRIBUTE(Transform, MATRIX_TRANSFORM_DESC_SCALE_TYPE, scale),
    ATTRIBUTE(Transform, MATRIX_TRANSFORM_DESC_POINTER_MODE, pointer_mode),
    ATTRIBUTE(Transform, MATRIX_TRANSFORM_DESC_TRANSA, transa),
    ATTRIBUTE(Transform, MATRIX_TRANSFORM_DESC_TRANSB, transb),
};

const std::initializer_list<Attribute> algorithm_attributes = {
    ATTRIBUTE(Algorithm, ALGO_CONFIG_ID, id),
    ATTRIBUTE(Algorithm, ALGO_CONFIG_TILE_ID, tile),
    ATTRIBUTE(Algorithm, ALGO_CONFIG_SPLITK_NUM, split),
    ATTRIBUTE(Algorithm, ALGO_CONFIG_REDUCTION_SCHEME, reduction),
    ATTRIBUTE(Algorithm, ALGO_CONFIG_CTA_SWIZZLING, swizzling),
    ATTRIBUTE(Algorithm, ALGO_CONFIG_CUSTOM_OPTION, custom),
    ATTRIBUTE(Algorithm, ALGO_CONFIG_STAGES_ID, stages),
    ATTRIBUTE(Algorithm, ALGO_CONFIG_INNER_SHAPE_ID, inner_shape),
    ATTRIBUTE(Algorithm, ALGO_CONFIG_CLUSTER_SHAPE_ID, cluster_shape),
};

const std::initializer_list<Attribute> capability_attributes = {
    ATTRIBUTE(Capabilities, ALGO_CAP_SPLITK_SUPPORT, no),
    ATTRIBUTE(Capabilities, ALGO_CAP_REDUCTION_SCHEME_MASK, no),
    ATTRIBUTE(Capabilities, ALGO_CAP_CTA_SWIZZLING_SUPPORT, no),
    ATTRIBUTE(Capabilities, ALGO_CAP_STRIDED_BATCH_SUPPORT, yes),
    ATTRIBUTE(Capabilities, ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT, yes),
    ATTRIBUTE(Capabilities, ALGO_CAP_UPLO_SUPPORT, no),
    ATTRIBUTE(Capabilities, ALGO_CAP_TILE_IDS, no),
    ATTRIBUTE(Capabilities, ALGO_CAP_CUSTOM_OPTION_MAX, no),
    ATTRIBUTE(Capabilities, ALGO_CAP_CUSTOM_MEMORY_ORDER, no),
    ATTRIBUTE(Capabilities, ALGO_CAP_POINTER_MODE_MASK, pointer_modes),
    ATTRIBUTE(Capabilities, ALGO_CAP_EPILOGUE_MASK, epilogues),
    ATTRIBUTE(Capabilities, ALGO_CAP_STAGES_IDS, no),
    ATTRIBUTE(Capabilities, ALGO_CAP_LD_NEGATIVE, no),
    ATTRIBUTE(Capabilities, ALGO_CAP_NUMERICAL_IMPL_FLAGS, implementation),
    ATTRIBUTE(Capabilities, ALGO_CAP_MIN_ALIGNMENT_A_BYTES, alignment),
    ATTRIBUTE(Capabilities, ALGO_CAP_MIN_ALIGNMENT_B_BYTES, alignment),
    ATTRIBUTE(Capabilities, ALGO_CAP_MIN_ALIGNMENT_C_BYTES, alignment),
    ATTRIBUTE(Capabilities, ALGO_CAP_MIN_ALIGNMENT_D_BYTES, alignment),
    ATTRIBUTE(Capabilities, ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT, yes),
    ATTRIBUTE(Capabilities, ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT, no),
};

const std::initializer_list<Attribute> preference_attributes = {
    ATTRIBUTE(Preference, MATMUL_PREF_SEARCH_MODE, search),
    ATTRIBUTE(Preference, MATMUL_PREF_REDUCTION_SCHEME_MASK, reductions),
    ATTRIBUTE(Preference, MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace),
    ATTRIBUTE(Preference, MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, align_a),
    ATTRIBUTE(Preference, MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, align_b),
    ATTRIBUTE(Preference, MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, align_c),
    ATTRIBUTE(Preference, MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, align_d),
    ATTRIBUTE(Preference, MATMUL_PREF_MAX_WAVES_COUNT, waves),
    ATTRIBUTE(Preference, MATMUL_PREF_IMPL_MASK, implementations),
};

const Attribute& find_attribute(std::initializer_list<Attribute> attributes, int id) {
  const Attribute* found = std::ranges::find(attributes, id, &Attribute::id);
  constexpr int latest_known = 39;
  if (id > latest_known) refuse("attribute " + std::to_string(id));
  require_valid(found != attributes.end(), "the attribute is unknown");
  return *found;
}

Status set_attribute(const char* function, std::initializer_list<Attribute> attributes, void* descriptor, int id,
                     const void* value, size_t size) {
  return call(function, [&] {
    require_on_host(descriptor, "the descriptor");
    require_on_host(value, "buf");
    const Attribute& attribute = find_attribute(attributes, id);
    require_valid(size == attribute.size, "`sizeInBytes` is not the attribute's size");
    std::memcpy(static_cast<std::byte*>(descriptor) + attribute.offset, value, size);
  });
}

Status get_attribute(const char* function, std::initializer_list<Attribute> attributes, const void* descriptor, int id,
                     void* value, size_t size, size_t* written) {
  return call(function, [&] {
    require_on_host(descriptor, "the descriptor");
    const Attribute& attribute = find_attribute(attributes, id);
    if (size != 0) {
      require_on_host(value, "buf");
      require_valid(size == attribute.size, "`sizeInBytes` is not the attribute's size");
      std::memcpy(value, static_cast<const std::byte*>(descriptor) + attribute.offset, size);
    }
    if (size == 0 || written != nullptr) on_host(written, "sizeWritten") = attribute.size;
  });
}

template <class Descriptor>
Status initialize(const char* function, void* opaque, size_t size, const Descriptor& descriptor) {
  return call(function, [&] {
    require_on_host(opaque, "the descriptor");
    require(size >= sizeof descriptor, CUBLAS_STATUS_ALLOC_FAILED, "the descriptor is too small");
    std::memcpy(opaque, &descriptor, sizeof descriptor);
  });
}

template <class Opaque>
Handles<Opaque>& created() {
  static Handles<Opaque> table("the descriptor", CUBLAS_STATUS_INVALID_VALUE);
  return table;
}

template <class Opaque, class Descriptor>
Status create(const char* function, Opaque** handle, const Descriptor& descriptor) {
  return call(function, [&] {
    created<Opaque>().create(handle);
    std::memcpy(*handle, &descriptor, sizeof descriptor);
  });
}

template <class Opaque>
Status destroy(const char* function, Opaque* handle) {
  return call(function, [&] {
    if (handle != nullptr) created<Opaque>().destroy(handle);
  });
}

std::atomic<size_t> cache_capacity = 8192;

struct LightHandle {};

Handles<LightHandle>& light_handles() {
  static Handles<LightHandle> table("lightHandle", CUBLAS_STATUS_INVALID_VALUE);
  return table;
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return call(__func__, [&] {
    require_device();
    warn_of_logging({"CUBLASLT_LOG_LEVEL", "CUBLASLT_LOG_MASK"});
    light_handles().create(handle);
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return call(__func__, [&] {
    light_handles().destroy(handle);
    wait_as_if_freeing();
  });
}

cublasStatus_t cublasLtGetProperty(libraryPropertyType part, int* value) {
  return call(__func__, [&] { on_host(value, "value") = version_part(part); });
}

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }
size_t cublasLtGetCudartVersion() { return CUDART_VERSION; }
const char* cublasLtGetStatusName(cublasStatus_t status) { return status_name(status); }
const char* cublasLtGetStatusString(cublasStatus_t status) { return status_text(status); }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return create(__func__, layout, Layout{.type = type, .rows = rows, .columns = columns, .leading = leading});
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t size, cudaDataType type,
                                                 uint64_t rows, uint64_t columns, int64_t leading) {
  return initialize(__func__, layout, size, Layout{.type = type, .rows = rows, .columns = columns, .leading = leading});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* matmul, cublasComputeType_t compute, cudaDataType scale) {
  return create(__func__, matmul, Matmul{compute, scale});
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t matmul, size_t size, cublasComputeType_t compute,
                                               cudaDataType scale) {
  return initialize(__func__, matmul, size, Matmul{compute, scale});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  static_assert(sizeof(Preference) <= sizeof **preference);
  return create(__func__, preference, Preference{});
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference, size_t size) {
  return initialize(__func__, preference, size, Preference{});
}

cublasStatus_t cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t* transform, cudaDataType scale) {
  return create(__func__, transform, Transform{scale});
}

cublasStatus_t cublasLtMatrixTransformDescInit_internal(cublasLtMatrixTransformDesc_t transform, size_t size,
                                                        cudaDataType scale) {
  return initialize(__func__, transform, size, Transform{scale});
}

cublasStatus_t cublasLtMatmulAlgoConfigSetAttribute(cublasLtMatmulAlgo_t* algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t id, const void* value,
                                                    size_t size) {
  if (id == CUBLASLT_ALGO_CONFIG_ID) return call(__func__, [] { require_valid(false, "the id can only be read"); });
  return set_attribute(__func__, algorithm_attributes, algorithm, id, value, size);
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t id, void* value, size_t size,
                                                    size_t* written) {
  return get_attribute(__func__, algorithm_attributes, algorithm, id, value, size, written);
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* /*algorithm*/,
                                                 cublasLtMatmulAlgoCapAttributes_t id, void* value, size_t size,
                                                 size_t* written) {
  static constexpr Capabilities capabilities;
  // The two lists have one entry, and may be given more room.
  if (id == CUBLASLT_ALGO_CAP_TILE_IDS || id == CUBLASLT_ALGO_CAP_STAGES_IDS) size = std::min(size, sizeof(uint32_t));
  return get_attribute(__func__, capability_attributes, &capabilities, id, value, size, written);
}

// There is nothing to cache.
cublasStatus_t cublasLtHeuristicsCacheSetCapacity(size_t capacity) {
  return call(__func__, [&] { cache_capacity = capacity; });
}

cublasStatus_t cublasLtHeuristicsCacheGetCapacity(size_t* capacity) {
  return call(__func__, [&] { on_host(capacity, "capacity") = cache_capacity; });
}

#define DESCRIPTOR_FUNCTIONS(name, Id, attributes)                                                           \
  cublasStatus_t name##Destroy(name##_t descriptor) { return destroy(__func__, descriptor); }                \
  cublasStatus_t name##SetAttribute(name##_t descriptor, Id id, const void* value, size_t size) {            \
    return set_attribute(__func__, attributes, descriptor, id, value, size);                                 \
  }                                                                                                          \
  cublasStatus_t name##GetAttribute(name##_t descriptor, Id id, void* value, size_t size, size_t* written) { \
    return get_attribute(__func__, attributes, descriptor, id, value, size, written);                        \
  }

DESCRIPTOR_FUNCTIONS(cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t, layout_attributes)
DESCRIPTOR_FUNCTIONS(cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t, matmul_attributes)
DESCRIPTOR_FUNCTIONS(cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t, preference_attributes)
DESCRIPTOR_FUNCTIONS(cublasLtMatrixTransformDesc, cublasLtMatrixTransformDescAttributes_t, transform_attributes)

#if CUBLAS_VER_MINOR >= 1
const std::initializer_list<Attribute> emulation_attributes = {
    ATTRIBUTE(Emulation, EMULATION_DESC_STRATEGY, strategy),
    ATTRIBUTE(Emulation, EMULATION_DESC_SPECIAL_VALUES_SUPPORT, special_values),
    ATTRIBUTE(Emulation, EMULATION_DESC_FIXEDPOINT_MANTISSA_CONTROL, mantissa_control),
    ATTRIBUTE(Emulation, EMULATION_DESC_FIXEDPOINT_MAX_MANTISSA_BIT_COUNT, mantissa_bits),
    ATTRIBUTE(Emulation, EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_OFFSET, mantissa_offset),
    ATTRIBUTE(Emulation, EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER, mantissa_bits_used),
};

cublasStatus_t cublasLtEmulationDescCreate(cublasLtEmulationDesc_t* emulation) {
  return create(__func__, emulation, Emulation{});
}

cublasStatus_t cublasLtEmulationDescInit_internal(cublasLtEmulationDesc_t emulation, size_t size) {
  return initialize(__func__, emulation, size, Emulation{});
}

DESCRIPTOR_FUNCTIONS(cublasLtEmulationDesc, cublasLtEmulationDescAttributes_t, emulation_attributes)
#endif
