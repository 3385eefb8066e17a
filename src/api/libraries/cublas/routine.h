// The form that BLAS's levels 2 and 3 have in common, and the parts of matrices that they use.
#pragma once

#include "status.h"

#include "numeric/openblas.h"

namespace drywarp::cublas {

struct Array {
  const char* name;
  Pointer pointer;
  Shape shape;
  size_t margin = 0;  // see Staging
};

// With a negative increment, BLAS starts at the far end of the same elements.
Array vector(const char* name, Pointer pointer, int64_t count, int64_t increment);
// These test the leading dimension, which is called "ld" and the matrix's name in lower case. `uplo`, `diag` and
// `trans` are BLAS's letters. The sizes are those after `trans`.
Array matrix(const char* name, Pointer pointer, int64_t rows, int64_t columns, int64_t leading, char trans = 'N');
Array triangle(const char* name, Pointer pointer, int64_t order, int64_t leading, char uplo, char diag = 'N');
Array band(const char* name, Pointer pointer, int64_t rows, int64_t columns, int64_t below, int64_t above,
           int64_t leading);
Array half_band(const char* name, Pointer pointer, int64_t order, int64_t width, int64_t leading, char uplo,
                char diag = 'N');
Array packed(const char* name, Pointer pointer, int64_t order, char uplo, char diag = 'N');

// One item of a batch, as the host reaches it.
struct Terms {
  Type type;
  Number alpha, beta;
  std::array<const void*, 2> in;
  void* out;
};

// out = alpha * f(in) + beta * out. As BLAS promises, the inputs are not read where alpha is 0, nor the output where
// beta is.
struct Routine {
  Type type;  // one of BLAS's four
  Scalar alpha = 1, beta = 0;
  std::vector<Array> in;
  Array out;
  double products = 0;
  std::function<void(const Terms&)> compute;
  int64_t batches = 1;
  bool is_in_place = false;  // out = alpha * f(in, out)
  // The arrays that NVIDIA's library tests for null. With another, the device faults.
  enum class Tested : uint8_t { none, output, all } tested = Tested::none;

  void run(DeviceAccess& device) const;
};

void enqueue(cudaStream_t stream, Routine routine);

// Of elements of one of BLAS's four types.
void copy_matrix(Type type, int64_t rows, int64_t columns, const void* from, int64_t from_leading, void* to,
                 int64_t to_leading);
void* element_at(Type type, const void* array, int64_t index);

}  // namespace drywarp::cublas
