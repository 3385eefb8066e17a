// Handles, statuses, the library's version, and the older functions' descriptor.
#include "descriptors.h"

namespace drywarp::cusparse {
namespace {

struct Wording {
  const char* name;
  const char* text;
};

Wording wording_of(int status) {
#define STATUS(name, text)                                             \
  case CUSPARSE_STATUS_##name: return { "CUSPARSE_STATUS_" #name, text \
    }
  switch (status) {
    STATUS(SUCCESS, "success");
    STATUS(NOT_INITIALIZED, "initialization error");
    STATUS(ALLOC_FAILED, "out of memory");
    STATUS(INVALID_VALUE, "invalid value");
    STATUS(ARCH_MISMATCH, "architecture mismatch");
    STATUS(MAPPING_ERROR, "texture memory mapping error");
    STATUS(EXECUTION_FAILED, "kernel launch failure");
    STATUS(INTERNAL_ERROR, "internal error");
    STATUS(MATRIX_TYPE_NOT_SUPPORTED, "matrix type not supported");
    STATUS(ZERO_PIVOT, "zero pivot");
    STATUS(NOT_SUPPORTED, "operation not supported");
    STATUS(INSUFFICIENT_RESOURCES, "insufficient resources");
    default: return {"unrecognized error code", "unrecognized error code"};
  }
#undef STATUS
}

Handles<Handle> handles("handle", CUSPARSE_STATUS_INVALID_VALUE);
Handles<MatrixKind> kinds("descrA", CUSPARSE_STATUS_INVALID_VALUE);

template <class Value>
Status set_kind(const char* function, cusparseMatDescr_t descriptor, Value MatrixKind::* member, Value value,
                Value most) {
  return call(function, [&] {
    require_valid(unsigned(value) <= unsigned(most), "the value is unknown");
    kinds[descriptor].*member = value;
  });
}

// Its users have no status to return.
MatrixKind kind_or_default(const char* function, cusparseMatDescr_t descriptor) {
  MatrixKind kind;
  call(function, [&] { kind = kinds[descriptor]; });
  return kind;
}

}  // namespace

Handle& handle_of(cusparseHandle_t handle) { return handles[handle]; }

Handle& older_handle_of(cusparseHandle_t handle) {
  require(handle != nullptr, CUSPARSE_STATUS_NOT_INITIALIZED, "`handle` is null");
  return handles[handle];
}

MatrixKind& object_of(cusparseMatDescr_t descriptor) { return kinds[descriptor]; }

}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

const Statuses drywarp::replacement::statuses{.not_supported = CUSPARSE_STATUS_NOT_SUPPORTED,
                                              .not_initialized = CUSPARSE_STATUS_NOT_INITIALIZED,
                                              .invalid_value = CUSPARSE_STATUS_INVALID_VALUE,
                                              .out_of_memory = CUSPARSE_STATUS_ALLOC_FAILED,
                                              .execution_failed = CUSPARSE_STATUS_EXECUTION_FAILED,
                                              .name = [](int status) { return wording_of(status).name; }};

const char* cusparseGetErrorName(cusparseStatus_t status) { return wording_of(status).name; }
const char* cusparseGetErrorString(cusparseStatus_t status) { return wording_of(status).text; }

cusparseStatus_t cusparseCreate(cusparseHandle_t* handle) {
  return call(__func__, [&] {
    require_on_host(handle, "handle");
    require_allocating(CUSPARSE_STATUS_NOT_INITIALIZED);
    warn_of_logging({"CUSPARSE_LOG_LEVEL", "CUSPARSE_LOG_MASK"});
    handles.create(handle);
  });
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
  return call(__func__, [&] {
    if (handle != nullptr) handles.destroy(handle);
  });
}

cusparseStatus_t cusparseGetVersion(cusparseHandle_t handle, int* version) {
  return call(__func__, [&] {
    handle_of(handle);
    on_host(version, "version") = CUSPARSE_VERSION;
  });
}

cusparseStatus_t cusparseGetProperty(libraryPropertyType part, int* value) {
  return call(__func__, [&] {
    require_valid(unsigned(part) <= PATCH_LEVEL, "the property is unknown");
    on_host(value, "value") = std::array{CUSPARSE_VER_MAJOR, CUSPARSE_VER_MINOR, CUSPARSE_VER_PATCH}[part];
  });
}

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  return call(__func__, [&] { handles[handle].stream = stream; });
}

cusparseStatus_t cusparseGetStream(cusparseHandle_t handle, cudaStream_t* stream) {
  return call(__func__, [&] { on_host(stream, "streamId") = handles[handle].stream; });
}

cusparseStatus_t cusparseSetPointerMode(cusparseHandle_t handle, cusparsePointerMode_t mode) {
  return call(__func__, [&] {
    Handle& state = handles[handle];
    require_valid(unsigned(mode) <= CUSPARSE_POINTER_MODE_DEVICE, "the mode is unknown");
    state.pointer_mode = mode;
  });
}

cusparseStatus_t cusparseGetPointerMode(cusparseHandle_t handle, cusparsePointerMode_t* mode) {
  return call(__func__, [&] { on_host(mode, "mode") = handles[handle].pointer_mode; });
}

cusparseStatus_t cusparseCreateMatDescr(cusparseMatDescr_t* descriptor) {
  return call(__func__, [&] { kinds.create(descriptor); });
}

cusparseStatus_t cusparseDestroyMatDescr(cusparseMatDescr_t descriptor) {
  return call(__func__, [&] {
    if (descriptor != nullptr) kinds.destroy(descriptor);
  });
}

#define KIND_FUNCTIONS(name, member, most)                                                                   \
  cusparseStatus_t cusparseSetMat##name(cusparseMatDescr_t descriptor, decltype(MatrixKind::member) value) { \
    return set_kind(__func__, descriptor, &MatrixKind::member, value, most);                                 \
  }                                                                                                          \
  decltype(MatrixKind::member) cusparseGetMat##name(cusparseMatDescr_t descriptor) {                         \
    return kind_or_default(__func__, descriptor).member;                                                     \
  }

KIND_FUNCTIONS(Type, type, CUSPARSE_MATRIX_TYPE_TRIANGULAR)
KIND_FUNCTIONS(FillMode, fill, CUSPARSE_FILL_MODE_UPPER)
KIND_FUNCTIONS(DiagType, diagonal, CUSPARSE_DIAG_TYPE_UNIT)
KIND_FUNCTIONS(IndexBase, base, CUSPARSE_INDEX_BASE_ONE)
