// cuBLASLt's handles, descriptors and attributes.
#include "lt_descriptors.h"

#include <cstddef>

namespace drywarp::cublas {
namespace {

// There is one algorithm, which needs no workspace, so a preference is only remembered.
struct Preference {
  uint32_t search = CUBLASLT_SEARCH_BEST_FIT;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint64_t workspace = 0;
  uint32_t align_a = 256, align_b = 256, align_c = 256, align_d = 256;
  float waves = 0;
  uint64_t implementations = UINT64_MAX;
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
  if (found == attributes.end()) refuse("attribute " + std::to_string(id));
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

// It has no state. A cublasHandle_t may stand in for one.
struct LightHandle {};

Handles<LightHandle>& light_handles() {
  static Handles<LightHandle> table("lightHandle", CUBLAS_STATUS_NOT_INITIALIZED);
  return table;
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return call(__func__, [&] {
    require_device();
    light_handles().create(handle);
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return call(__func__, [&] { light_handles().destroy(handle); });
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
