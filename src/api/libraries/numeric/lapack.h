// LAPACK's factorizations, as cuBLAS and cuSOLVER share them. Matrices are of BLAS's four types, by columns.
#pragma once

#include <vector>

#include "numeric/openblas.h"
#include "numeric/operands.h"

namespace drywarp::numeric {

// Room for elements of any type, all zero.
class Elements {
 public:
  Elements(Type type, int64_t count) : words_((std::max<int64_t>(count, 1) * size_of(type) + 7) / 8) {}
  void* data() { return words_.data(); }

 private:
  std::vector<double> words_;
};

// Fills the other triangle with the conjugate of the one that `uplo` names.
inline void mirror_triangle(Type type, char uplo, int64_t order, void* matrix, int64_t leading) {
  for (int64_t column = 0; column < order; ++column) {
    for (int64_t row = 0; row < column; ++row) {
      const int64_t above = column * leading + row, below = row * leading + column;
      store(type, matrix, uplo == 'U' ? below : above, std::conj(load(type, matrix, uplo == 'U' ? above : below)));
    }
  }
}

// For a routine whose last argument is `info`, which is returned.
template <class... Given>
int lapack(Type type, std::string_view pattern, Given... given) {
  int info = 0;
  blas(type, pattern, given..., &info);
  return info;
}

// `run(work, lwork)` is called twice: to ask for the workspace's size, and with that workspace.
template <class Run>
int with_workspace(Type type, const Run& run) {
  Number size;
  run(static_cast<void*>(&size), -1);
  // A size in single precision may have been rounded down.
  const int count = int(std::min<double>(load(type, &size).real() * (1 + 0x1p-20) + 1, INT32_MAX));
  return run(Elements(type, count).data(), count);
}

// For a routine that ends with `work`, `lwork` and `info`.
template <class... Given>
int lapack_with_workspace(Type type, std::string_view pattern, Given... given) {
  return with_workspace(type, [&](void* work, int size) { return lapack(type, pattern, given..., work, size); });
}

// "?ormqr" for a real type and "?unmqr" for a complex one.
inline const char* by_field(Type type, const char* real, const char* complex) {
  return is_complex(type) ? complex : real;
}
inline char adjoint_of(Type type) { return is_complex(type) ? 'C' : 'T'; }

bool is_finite(Type type, const void* array, const Shape& shape);

void fill_with_nan(Type type, void* array, const Shape& shape);

// LAPACK's `info`: the place of the first zero on the diagonal, counted from 1.
int first_zero_pivot(Type type, int64_t order, const void* factors, int64_t leading);

// Without `pivots`, no rows are exchanged. Returns `info`.
int factor_lu(Type type, int64_t rows, int64_t columns, void* a, int64_t lda, int* pivots);

// The rows that `pivots` of either width name, or those of no exchange if it is null. A fault unless all exist.
std::vector<int> read_pivots(DeviceAccess& device, const char* name, const Pointer& pivots, int64_t order,
                             int64_t batch = 0);

// Leaves the eigenvalues in `w`, and for the job 'V' their vectors in `a`. Returns `info`.
int decompose_hermitian(Type type, char job, char uplo, int64_t n, void* a, int64_t lda, void* w);

void factor_qr(Type type, int64_t rows, int64_t columns, void* a, int64_t lda, void* tau);

// Leaves the QR factors in `a`, and in `b` the solutions above the residuals. Returns `info`.
int solve_least_squares(Type type, int64_t rows, int64_t columns, int64_t sides, void* a, int64_t lda, void* b,
                        int64_t ldb);

}  // namespace drywarp::numeric
