#include "status.h"

namespace drywarp::cublas {
namespace {

struct Wording {
  const char* name;
  const char* text;
};

Wording wording_of(int status) {
#define STATUS(name, text)                                         \
  case CUBLAS_STATUS_##name: return { "CUBLAS_STATUS_" #name, text \
    }
  switch (status) {
    STATUS(SUCCESS, "success");
    STATUS(NOT_INITIALIZED, "the library was not initialized");
    STATUS(ALLOC_FAILED, "the resource allocation failed");
    STATUS(INVALID_VALUE, "an unsupported value or parameter was passed to the function");
    STATUS(ARCH_MISMATCH, "the function requires an architectural feature absent from the device");
    STATUS(MAPPING_ERROR, "an access to GPU memory space failed");
    STATUS(EXECUTION_FAILED, "the function failed to launch on the GPU");
    STATUS(INTERNAL_ERROR, "an internal operation failed");
    STATUS(NOT_SUPPORTED, "the requested functionality is not supported");
    STATUS(LICENSE_ERROR, "the license check failed");
    default: return {"unrecognized status", "unrecognized status"};
  }
#undef STATUS
}

char pick(std::string_view letters, int option, const char* reason) {
  require_valid(size_t(option) < letters.size(), reason);
  return letters[option];
}

}  // namespace

const char* status_name(int status) { return wording_of(status).name; }
const char* status_text(int status) { return wording_of(status).text; }

int version_part(libraryPropertyType part) {
  require_valid(unsigned(part) <= PATCH_LEVEL, "the property is unknown");
  return part == MAJOR_VERSION ? CUBLAS_VER_MAJOR : part == MINOR_VERSION ? CUBLAS_VER_MINOR : CUBLAS_VER_PATCH;
}

void require_valid(bool condition, const char* reason) { require(condition, CUBLAS_STATUS_INVALID_VALUE, reason); }

void require_at_least(const char* name, int64_t value, int64_t least) {
  if (value >= least) return;
  fail(CUBLAS_STATUS_INVALID_VALUE,
       "`" + std::string(name) + "` is " + std::to_string(value) + ", and must be at least " + std::to_string(least));
}

void require_leading(const char* name, int64_t leading, int64_t rows) {
  require_at_least(name, leading, std::max<int64_t>(rows, 1));
}

char letter(cublasOperation_t operation) { return pick("NTC", operation, "an operation is not CUBLAS_OP_N, T or C"); }
char letter(cublasFillMode_t fill) { return pick("LU", fill, "`uplo` is neither lower nor upper"); }
char letter(cublasDiagType_t diagonal) { return pick("NU", diagonal, "`diag` is neither unit nor non-unit"); }
char letter(cublasSideMode_t side) { return pick("LR", side, "`side` is neither left nor right"); }

void require_types(bool condition) { require(condition, CUBLAS_STATUS_NOT_SUPPORTED, "the types do not go together"); }

void require_enumerated(std::initializer_list<Type> types) {
  for (const Type type : types) require_valid(unsigned(type) <= CUDA_R_4F_E2M1, "a type is unknown");
}

void require_narrow(int64_t size) {
  if (size > INT32_MAX || size < INT32_MIN) refuse("a size or an increment that needs more than 32 bits");
}

}  // namespace drywarp::cublas

const drywarp::replacement::Statuses drywarp::replacement::statuses{.not_supported = CUBLAS_STATUS_NOT_SUPPORTED,
                                                                    .not_initialized = CUBLAS_STATUS_NOT_INITIALIZED,
                                                                    .invalid_value = CUBLAS_STATUS_INVALID_VALUE,
                                                                    .out_of_memory = CUBLAS_STATUS_ALLOC_FAILED,
                                                                    .execution_failed = CUBLAS_STATUS_EXECUTION_FAILED,
                                                                    .name = cublas::status_name,
                                                                    .cannot_wait = CUBLAS_STATUS_INTERNAL_ERROR};
