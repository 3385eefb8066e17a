// NVIDIA's declarations, and the tests of arguments that cuBLAS and cuBLASLt share.
#pragma once

// The definitions take their visibility from these declarations, so this header must come first.
#pragma GCC visibility push(default)
#include <cublasLt.h>
#include <cublasXt.h>
#include <cublas_v2.h>
#pragma GCC visibility pop

#include "numeric/operands.h"

namespace drywarp::cublas {

using namespace numeric;
using namespace replacement;

const char* status_name(int status);
const char* status_text(int status);
int version_part(libraryPropertyType part);

// These fail with CUBLAS_STATUS_INVALID_VALUE.
void require_valid(bool condition, const char* reason);
void require_at_least(const char* name, int64_t value, int64_t least);
void require_leading(const char* name, int64_t leading, int64_t rows);

// So do these, which give BLAS's letter for an option.
char letter(cublasOperation_t operation);
char letter(cublasFillMode_t fill);
char letter(cublasDiagType_t diagonal);
char letter(cublasSideMode_t side);

// Fails with CUBLAS_STATUS_NOT_SUPPORTED, as the real library does for types that do not go together.
void require_types(bool condition);

// Some functions give the invalid-value status for a number that is no type at all.
void require_enumerated(std::initializer_list<Type> types);

// Refuses a size that BLAS's integers cannot hold.
void require_narrow(int64_t size);

}  // namespace drywarp::cublas
