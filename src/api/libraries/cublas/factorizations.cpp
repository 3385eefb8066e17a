// Batches of LU and QR factorizations, and what is solved and inverted with them.
#include "entries.h"

#include "numeric/lapack.h"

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

int invert(Type type, Size n, const void* factors, Size lda, const int* pivots, void* inverse, Size ldc) {
  scale(type, inverse, Shape::matrix(n, n, ldc), 0);
  for (Size index = 0; index < n; ++index) store(type, inverse, index * (ldc + 1), 1);
  lapack(type, "?getrs", 'N', n, n, factors, lda, pivots, inverse, ldc);
  return first_zero_pivot(type, n, factors, lda);
}

void getrf(Handle& handle, Size n, Pointer a, Size lda, int* pivots, int* info, Size batches) {
  require_sizes({{"n", n}, {"batchSize", batches}});
  const Array factors = matrix("A", a, n, n, lda);
  if (n == 0) return;
  for_batch(handle, a.type, batches, cube(n) / 3, [=](DeviceAccess& device, Size batch) {
    void* const values = reach_array(device, factors, Use::update, batch);
    int* const rows = pivots != nullptr ? device.write("PivotArray", pivots + batch * n, Shape::array(n)) : nullptr;
    const int result = factor_lu(a.type, n, n, values, lda, rows);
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
    const std::vector<int> rows = read_pivots(device, "PivotArray", {pivots, CUDA_R_32I, n}, n, batch);
    lapack(a.type, "?getrs", trans, n, columns, values, lda, rows.data(),
           reach_array(device, sides, Use::update, batch), ldb);
  });
}

void getri(Handle& handle, Size n, Pointer a, Size lda, const int* pivots, Pointer c, Size ldc, int* info,
           Size batches) {
  require_sizes({{"n", n}, {"batchSize", batches}});
  const Array factors = matrix("A", a, n, n, lda), inverse = matrix("C", c, n, n, ldc);
  if (n == 0) return;
  for_batch(handle, a.type, batches, cube(n), [=](DeviceAccess& device, Size batch) {
    const void* const values = reach_array(device, factors, Use::read, batch);
    const std::vector<int> rows = read_pivots(device, "PivotArray", {pivots, CUDA_R_32I, n}, n, batch);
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
    factor_lu(a.type, n, n, factors.data(), n, rows.data());
    *result = invert(a.type, n, factors.data(), n, rows.data(), reach_array(device, inverse, Use::write, batch), ldc);
  });
}

void geqrf(Handle& handle, Size m, Size n, Pointer a, Size lda, Pointer tau, int* info, Size batches) {
  int& verdict = on_host(info, "info");
  verdict = -1;
  require_sizes({{"m", m}});
  verdict = -2;
  require_sizes({{"n", n}});
  verdict = -4;
  const Array factors = matrix("A", a, m, n, lda);
  verdict = -7;
  require_sizes({{"batchSize", batches}});
  verdict = 0;
  if (factors.shape.empty()) return;
  const Size steps = std::min(m, n);
  for_batch(handle, a.type, batches, double(m) * double(n) * double(steps), [=](DeviceAccess& device, Size batch) {
    factor_qr(a.type, m, n, reach_array(device, factors, Use::update, batch), lda,
              reach(device, "Tau", tau, Shape::array(steps), Use::write, batch));
  });
}

void gels(Handle& handle, cublasOperation_t operation, Size m, Size n, Size columns, Pointer a, Size lda, Pointer c,
          Size ldc, int* info, int* results, Size batches) {
  int& verdict = on_host(info, "info");
  verdict = -1;
  require_sizes({{"m", m}});
  verdict = -3;
  require_sizes({{"n", n}});
  verdict = -2;
  require_sizes({{"nrhs", columns}});
  verdict = -5;
  const Array factors = matrix("A", a, m, n, lda);
  verdict = -7;
  const Array sides = matrix("C", c, m, columns, ldc);
  verdict = -8;
  require_sizes({{"batchSize", batches}});
  verdict = 0;
  if (factors.shape.empty()) return;
  require(operation == CUBLAS_OP_N && m >= n, CUBLAS_STATUS_NOT_SUPPORTED, "A is transposed, or wider than high");
  for_batch(
      handle, a.type, batches, double(m) * double(n) * double(n + columns), [=](DeviceAccess& device, Size batch) {
        const int result = solve_least_squares(a.type, m, n, columns, reach_array(device, factors, Use::update, batch),
                                               lda, reach_array(device, sides, Use::update, batch), ldc);
        if (results != nullptr) *device.write("devInfoArray", results + batch) = result;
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
SDCZ(ENTRY, geqrfBatched, 8, geqrf)
SDCZ(ENTRY, gelsBatched, 12, gels)
// clang-format on
