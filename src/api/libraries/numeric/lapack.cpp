#include "numeric/lapack.h"

#include <numeric>

namespace drywarp::numeric {
namespace {

// In halves, so that BLAS's level 3 does the work. `pivots` count from the first row.
void factor_recursively(Type type, int64_t rows, int64_t columns, void* a, int64_t lda, int* pivots) {
  const auto at = [&](int64_t row, int64_t column) { return element_at(type, a, column * lda + row); };
  if (rows == 1 || columns == 1) {
    if (pivots != nullptr) {
      pivots[0] = blas<int>(type, "i?amax", rows, a, 1);
      blas(type, "?laswp", 1, a, lda, 1, 1, pivots, 1);
    }
    if (load(type, a) != 0.0) scale(type, at(1, 0), Shape::array(rows - 1), 1.0 / load(type, a));
    return;
  }
  const int64_t steps = std::min(rows, columns), half = steps / 2, rest = columns - half;
  factor_recursively(type, rows, half, a, lda, pivots);
  if (pivots != nullptr) blas(type, "?laswp", rest, at(0, half), lda, 1, half, pivots, 1);
  blas(type, "?trsm", 'L', 'L', 'N', 'U', half, rest, Number(1), a, lda, at(0, half), lda);
  blas(type, "?gemm", 'N', 'N', rows - half, rest, half, Number(-1), at(half, 0), lda, at(0, half), lda, Number(1),
       at(half, half), lda);
  factor_recursively(type, rows - half, rest, at(half, half), lda, pivots != nullptr ? pivots + half : nullptr);
  if (pivots == nullptr) return;
  for (int64_t step = half; step < steps; ++step) pivots[step] += int(half);
  blas(type, "?laswp", half, a, lda, half + 1, steps, pivots, 1);
}

}  // namespace

bool is_finite(Type type, const void* array, const Shape& shape) {
  const size_t parts = is_complex(type) ? 2 : 1;
  unsigned flaws = 0;
  with_type(real_part_of(type), [&]<class Value>(Value) {
    if constexpr (std::is_floating_point_v<Value>) {
      shape.for_each_run([&](size_t begin, size_t end) {
        for (size_t index = begin * parts; index < end * parts; ++index)
          flaws |= unsigned(!std::isfinite(static_cast<const Value*>(array)[index]));
      });
    }
  });
  return flaws == 0;
}

void fill_with_nan(Type type, void* array, const Shape& shape) { multiply(type, array, shape, NAN); }

int first_zero_pivot(Type type, int64_t order, const void* factors, int64_t leading) {
  for (int64_t index = 0; index < order; ++index) {
    if (load(type, factors, index * (leading + 1)) == 0.0) return int(index + 1);
  }
  return 0;
}

int factor_lu(Type type, int64_t rows, int64_t columns, void* a, int64_t lda, int* pivots) {
  // LAPACK always pivots, and some of OpenBLAS's kernels clear a column that they should divide by NaN.
  if (pivots != nullptr && is_finite(type, a, Shape::matrix(rows, columns, lda)))
    return lapack(type, "?getrf", rows, columns, a, lda, pivots);
  factor_recursively(type, rows, columns, a, lda, pivots);
  return first_zero_pivot(type, std::min(rows, columns), a, lda);
}

std::vector<int> read_pivots(DeviceAccess& device, const char* name, const Pointer& pivots, int64_t order,
                             int64_t batch) {
  std::vector<int> rows(order);
  std::iota(rows.begin(), rows.end(), 1);
  if (pivots.address == nullptr) return rows;
  const void* const given = reach(device, name, pivots, Shape::array(order), Use::read, batch);
  for (int64_t index = 0; index < order; ++index) {
    const auto row = int64_t(load(pivots.type, given, index).real());
    if (row < 1 || row > order)
      device.fault("reads the pivot " + std::to_string(row) + ", which is no row of the matrix");
    rows[index] = int(row);
  }
  return rows;
}

// Divide and conquer, with three workspaces for complex numbers and two for real ones.
int decompose_hermitian(Type type, char job, char uplo, int64_t n, void* a, int64_t lda, void* w) {
  std::vector<int> integers(3 + 5 * n);
  const int64_t reals = is_complex(type) ? 1 + 5 * n + (job == 'V' ? 2 * n * n : 0) : 0;
  Elements real_work(real_part_of(type), reals);
  return with_workspace(type, [&](void* work, int size) {
    return is_complex(type)
               ? lapack(type, "?heevd", job, uplo, n, a, lda, w, work, size, real_work.data(), reals, integers.data(),
                        int64_t(integers.size()))
               : lapack(type, "?syevd", job, uplo, n, a, lda, w, work, size, integers.data(), int64_t(integers.size()));
  });
}

void factor_qr(Type type, int64_t rows, int64_t columns, void* a, int64_t lda, void* tau) {
  const auto at = [&](int64_t row, int64_t column) { return element_at(type, a, column * lda + row); };
  const int64_t steps = std::min(rows, columns);
  int64_t sound = 0;
  while (sound < steps && is_finite(type, at(0, sound), Shape::array(rows))) ++sound;
  lapack_with_workspace(type, "?geqrf", rows, columns, a, lda, tau);
  if (sound == steps) return;
  // OpenBLAS may have cleared what a NaN should have spread to.
  fill_with_nan(type, at(sound, sound), Shape::matrix(rows - sound, columns - sound, lda));
  fill_with_nan(type, element_at(type, tau, sound), Shape::array(steps - sound));
}

int solve_least_squares(Type type, int64_t rows, int64_t columns, int64_t sides, void* a, int64_t lda, void* b,
                        int64_t ldb) {
  Elements tau(type, columns);
  factor_qr(type, rows, columns, a, lda, tau.data());
  lapack_with_workspace(type, by_field(type, "?ormqr", "?unmqr"), 'L', adjoint_of(type), rows, sides, columns, a, lda,
                        tau.data(), b, ldb);
  blas(type, "?trsm", 'L', 'U', 'N', 'N', columns, sides, Number(1), a, lda, b, ldb);
  return first_zero_pivot(type, columns, a, lda);
}

}  // namespace drywarp::numeric
