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

// Where alpha is 0, BLAS does not read the inputs. Most of a card's kernels do, and pass a NaN on.
enum class AtZeroAlpha : uint8_t { skips, skips_if_on_host, reads };

// out = alpha * f(in) + beta * out. The output is not read where beta is 0.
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
  AtZeroAlpha at_zero_alpha = AtZeroAlpha::reads;
  bool rounds_to_tf32 = false;
  int64_t real_diagonal_step = 0;  // between the diagonal's elements, if the output is Hermitian

  // As far as that is known before it runs.
  bool reads_inputs() const;
  void run(DeviceAccess& device) const;

 private:
  void compute_then_scale(const Terms& terms) const;
};

}  // namespace drywarp::cublas
