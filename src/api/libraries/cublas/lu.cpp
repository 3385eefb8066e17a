// Batches of LU factorizations, and what is solved and inverted with them.
#include "entries.h"

#include <numeric>

namespace drywarp::cublas {
namespace {

void* reach_array(DeviceAccess& device, const Array& array, Use use, Size batch) {
  return reach(device, array.name, array.pointer, array.shape, use, batch);
}

// Calls `each` for every matrix of a batch, which takes about that many products.
void for_batch(const Handle& handle, Type type, Size batches, double products,
               std::function<void(DeviceAccess&, Size)> each) {
  if (batches == 0) return;
  require_openblas();
  replacement::enqueue(handle.stream, [=, each = std::move(each)](DeviceAccess& device) {
    for (Size batch = 0; batch < batches; ++batch) each(device, batch);
    count_products(device, type, products * double(batches));
  });
}

double cube(Size n) { return double(n) * double(n) * double(n); }

// LAPACK's `info`: the place of the first zero on the diagonal, counted from 1.
int first_zero_pivot(Type type, Size n, const void* factors, Size leading) {
  for (Size index = 0; index < n; ++index) {
    if (load(type, factors, index * (leading + 1)) == 0.0) return int(index + 1);
  }
  return 0;
}

// LAPACK always pivots.
int factor_without_pivots(Type type, Size n, void* a, Size lda) {
  const auto at = [&](Size row, Size column) { return element_at(type, a, column * lda + row); };
  for (Size step = 0; step + 1 < n; ++step) {
    const Size rest = n - step - 1;
    const Number pivot = load(type, at(step, step));
    if (pivot == 0.0) continue;
    blas(type, "?scal", rest, 1.0 / pivot, at(step + 1, step), 1);
    blas(type, is_complex(type) ? "?geru" : "?ger", rest, rest, Number(-1), at(step + 1, step), 1, at(step, step + 1),
         lda, at(step + 1, step + 1), lda);
  }
  return first_zero_pivot(type, n, a, lda);
}

int factor(Type type, Size n, void* a, Size lda, int* pivots) {
  int info = 0;
  blas(type, "?getrf", n, n, a, lda, pivots, &info);
  return info;
}

// Without pivots, no rows are exchanged.
std::vector<int> read_pivots(DeviceAccess& device, const int* pivots, Size n, Size batch) {
  std::vector<int> rows(n);
  std::iota(rows.begin(), rows.end(), 1);
  if (pivots != nullptr) std::copy_n(device.read("PivotArray", pivots + batch * n, Shape::array(n)), n, rows.begin());
  for (const int row : rows) {
    if (row < 1 || row > n) device.fault("reads the pivot " + std::to_string(row) + ", which is no row of the matrix");
  }
  return rows;
}

void solve(Type type, char trans, Size n, Size columns, const void* factors, Size lda, const int* pivots, void* b,
           Size ldb) {
  int info = 0;
  blas(type, "?getrs", trans, n, columns, factors, lda, pivots, b, ldb, &info);
}

int invert(Type type, Size n, const void* factors, Size lda, const int* pivots, void* inverse, Size ldc) {
  scale(type, inverse, Shape::matrix(n, n, ldc), 0);
  for (Size index = 0; index < n; ++index) store(type, inverse, index * (ldc + 1), 1);
  solve(type, 'N', n, n, factors, lda, pivots, inverse, ldc);
  return first_zero_pivot(type, n, factors, lda);
}

void getrf(Handle& handle, Size n, Pointer a, Size lda, int* pivots, int* info, Size batches) {
  require_sizes({{"n", n}, {"batchSize", batches}});
  const Array factors = matrix("A", a, n, n, lda);
  if (n == 0) return;
  for_batch(handle, a.type, batches, cube(n) / 3, [=](DeviceAccess& device, Size batch) {
    void* const values = reach_array(device, factors, Use::update, batch);
    int* const rows = pivots != nullptr ? device.write("PivotArray", pivots + batch * n, Shape::array(n)) : nullptr;
    const int result =
        rows != nullptr ? factor(a.type, n, values, lda, rows) : factor_without_pivots(a.type, n, values, lda);
    if (info != nullptr) *device.write("infoArray", info + batch) = result;
  });
}

void getrs(Handle& handle, cublasOperation_t operation, Size n, Size columns, Pointer a, Size lda, const int* pivots,
           Pointer b, Size ldb, int* info, Size batches) {
  // While an argument is tested, `info` names it.
  int& verdict = on_host(info, "info");
  verdict = -1;
  const char trans = letter(operation);
  verdict = -2;
  require_sizes({{"n", n}});
  verdict = -3;
  require_sizes({{"nrhs", columns}});
  verdict = -5;
  const Array factors = matrix("A", a, n, n, lda);
  verdict = -8;
  const Array sides = matrix("B", b, n, columns, ldb);
  verdict = -10;
  require_sizes({{"batchSize", batches}});
  verdict = 0;
  if (sides.shape.empty()) return;
  for_batch(handle, a.type, batches, double(n) * double(n) * double(columns), [=](DeviceAccess& device, Size batch) {
    const void* const values = reach_array(device, factors, Use::read, batch);
    const std::vector<int> rows = read_pivots(device, pivots, n, batch);
    solve(a.type, trans, n, columns, values, lda, rows.data(), reach_array(device, sides, Use::update, batch), ldb);
  });
}

void getri(Handle& handle, Size n, Pointer a, Size lda, const int* pivots, Pointer c, Size ldc, int* info,
           Size batches) {
  require_sizes({{"n", n}, {"batchSize", batches}});
  const Array factors = matrix("A", a, n, n, lda), inverse = matrix("C", c, n, n, ldc);
  if (n == 0) return;
  for_batch(handle, a.type, batches, cube(n), [=](DeviceAccess& device, Size batch) {
    const void* const values = reach_array(device, factors, Use::read, batch);
    const std::vector<int> rows = read_pivots(device, pivots, n, batch);
    int* const result = device.write("infoArray", info + batch);
    *result = invert(a.type, n, values, lda, rows.data(), reach_array(device, inverse, Use::write, batch), ldc);
  });
}

void matinv(Handle& handle, Size n, Pointer a, Size lda, Pointer c, Size ldc, int* info, Size batches) {
  require_sizes({{"n", n}, {"batchSize", batches}});
  require_valid(n <= 32, "`n` is more than 32; use getrfBatched and getriBatched");
  require_leading("lda_inv", ldc, n);
  const Array original = matrix("A", a, n, n, lda), inverse = matrix("Ainv", c, n, n, ldc);
  if (n == 0) return;
  for_batch(handle, a.type, batches, cube(n) * 4 / 3, [=](DeviceAccess& device, Size batch) {
    std::vector<Number> factors(n * n);
    std::vector<int> rows(n);
    copy_matrix(a.type, n, n, reach_array(device, original, Use::read, batch), lda, factors.data(), n);
    int* const result = device.write("info", info + batch);
    factor(a.type, n, factors.data(), n, rows.data());
    *result = invert(a.type, n, factors.data(), n, rows.data(), reach_array(device, inverse, Use::write, batch), ldc);
  });
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

// clang-format off
SDCZ(ENTRY, getrfBatched, 7, getrf)
SDCZ(ENTRY, getrsBatched, 11, getrs)
SDCZ(ENTRY, getriBatched, 9, getri)
SDCZ(ENTRY, matinvBatched, 8, matinv)
// clang-format on
