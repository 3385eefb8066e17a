// Linear systems: the factorizations of Cholesky, LU, and Bunch and Kaufman, and what is solved and inverted with them.
#include "call.h"

namespace drywarp::cusolver {
namespace {

// A card stops at a NaN as at a negative pivot, and OpenBLAS goes on.
int factor_cholesky(Type type, char uplo, Size n, void* a, Size lda) {
  const int info = lapack(type, "?potrf", uplo, n, a, lda);
  for (Size index = 0; index < (info != 0 ? info - 1 : n); ++index) {
    if (std::isnan(load(type, a, index * (lda + 1)).real())) return int(index + 1);
  }
  return info;
}

// A card's batched routines fill the other triangle with the conjugate of this one.
void mirror(DeviceAccess& device, const Call& c, char uplo, Size batch) {
  void* const a = reach(device, "A", c.a, Shape::matrix(c.n, c.n, c.lda), Use::write, batch);
  mirror_triangle(c.type(), uplo, c.n, a, c.lda);
}

// For the routines that change one triangle in place.
void on_triangle(Call& c, double products, const std::function<int(char, void*)>& compute) {
  c.compute.reset();
  c.expect_types({});
  const char uplo = c.fill(1);
  c.expect_size("n", c.n, 2);
  c.expect_leading("lda", c.lda, c.n, 4);
  c.run(c.n == 0, products, [=](DeviceAccess& device, Size batch) {
    const int info = compute(uplo, reach(device, "A", c.a, triangle_of(c.n, c.lda, uplo), Use::update, batch));
    if (c.a.pointer.is_table && uplo == 'U') mirror(device, c, uplo, batch);
    return info;
  });
}

void potrf(Call& c) {
  c.expect(c.batches > 0, "the batch is empty", 0);
  on_triangle(c, cube(c.n) / 6, [=](char uplo, void* a) { return factor_cholesky(c.type(), uplo, c.n, a, c.lda); });
}

void potri(Call& c) {
  if (c.n == 0) return;
  on_triangle(c, cube(c.n) / 3, [=](char uplo, void* a) { return lapack(c.type(), "?potri", uplo, c.n, a, c.lda); });
}

void lauum(Call& c) {
  on_triangle(c, cube(c.n) / 6, [=](char uplo, void* a) { return lapack(c.type(), "?lauum", uplo, c.n, a, c.lda); });
}

void potrs(Call& c) {
  c.has_one_info = true;
  c.expect_types({&c.b});
  const char uplo = c.fill(1);
  c.expect_size("n", c.n, 2);
  c.expect_size("nrhs", c.nrhs, 3);
  c.expect(!c.a.pointer.is_table || c.nrhs == 1, "a batch takes one right-hand side", 3);
  c.expect_leading("lda", c.lda, c.n, 5);
  c.expect_leading("ldb", c.ldb, c.n, 7);
  c.expect(c.batches > 0, "the batch is empty", 9);
  c.run(c.n == 0 || c.nrhs == 0, double(c.n) * double(c.n) * double(c.nrhs), [=](DeviceAccess& device, Size batch) {
    const void* const a = reach(device, "A", c.a, triangle_of(c.n, c.lda, uplo), Use::read, batch);
    if (c.a.pointer.is_table) mirror(device, c, uplo, batch);
    return lapack(c.type(), "?potrs", uplo, c.n, c.nrhs, a, c.lda,
                  reach(device, "B", c.b, Shape::matrix(c.n, c.nrhs, c.ldb), Use::update, batch), c.ldb);
  });
}

void trtri(Call& c) {
  c.expect_types({});
  const char uplo = c.fill(1);
  c.expect(unsigned(c.diag) <= CUBLAS_DIAG_UNIT, "`diag` is neither unit nor non-unit", 2);
  c.expect_size("n", c.n, 3);
  c.expect_leading("lda", c.lda, c.n, 6);
  const char diag = "NU"[c.diag];
  c.run(c.n == 0, cube(c.n) / 6, [=](DeviceAccess& device, Size) {
    reach(device, "A", c.a, triangle_of(c.n, c.lda, uplo, diag), Use::read);
    void* const a = reach(device, "A", c.a, triangle_of(c.n, c.lda, uplo), Use::write);
    for (Size index = 0; index < c.n && diag == 'U'; ++index) store(c.type(), a, index * (c.lda + 1), 1);
    return lapack(c.type(), "?trtri", uplo, diag, c.n, a, c.lda);
  });
}

void write_pivots(DeviceAccess& device, const Array& pivots, const std::vector<int>& rows) {
  convert_run(CUDA_R_32I, rows.data(), pivots.pointer.type,
              reach(device, "ipiv", pivots, Shape::array(rows.size()), Use::write), rows.size());
}

void getrf(Call& c) {
  c.compute.reset();
  c.expect_types({});
  c.expect_size("m", c.m, 1);
  c.expect_size("n", c.n, 2);
  c.expect_leading("lda", c.lda, c.m, 4);
  const Size steps = std::min(c.m, c.n);
  c.run(steps == 0, double(c.m) * double(c.n) * double(steps) / 3, [=](DeviceAccess& device, Size) {
    void* const a = reach(device, "A", c.a, Shape::matrix(c.m, c.n, c.lda), Use::update);
    if (c.ipiv.pointer.address == nullptr) return factor_lu(c.type(), c.m, c.n, a, c.lda, nullptr);
    std::vector<int> rows(steps);
    const int info = factor_lu(c.type(), c.m, c.n, a, c.lda, rows.data());
    write_pivots(device, c.ipiv, rows);
    return info;
  });
}

void getrs(Call& c) {
  c.expect_types({&c.b});
  c.expect(unsigned(c.trans) <= CUBLAS_OP_C, "`trans` is not CUBLAS_OP_N, T or C", 0);
  c.expect_size("n", c.n, 0);
  c.expect_size("nrhs", c.nrhs, 0);
  c.expect_leading("lda", c.lda, c.n, 0);
  c.expect_leading("ldb", c.ldb, c.n, 0);
  if (c.n == 0 || c.nrhs == 0) return;
  c.run(false, double(c.n) * double(c.n) * double(c.nrhs), [=](DeviceAccess& device, Size) {
    const void* const a = reach(device, "A", c.a, Shape::matrix(c.n, c.n, c.lda), Use::read);
    const std::vector<int> rows = read_pivots(device, "ipiv", c.ipiv.pointer, c.n);
    return lapack(c.type(), "?getrs", "NTC"[c.trans], c.n, c.nrhs, a, c.lda, rows.data(),
                  reach(device, "B", c.b, Shape::matrix(c.n, c.nrhs, c.ldb), Use::update), c.ldb);
  });
}

// It is not told how many rows there are.
void laswp(Call& c) {
  if (c.n <= 0 || c.k2 < c.k1 || c.k2 < 1) return;
  c.expect_leading("lda", c.lda, c.k2, 0);
  c.expect(c.k1 >= 1 && c.incx != 0, "`k1` is not positive, or `incx` is 0", 0);
  c.run(false, 0, [=](DeviceAccess& device, Size) {
    const Size step = std::abs(c.incx), count = c.k2 - c.k1 + 1;
    const int* const rows =
        device.read("devIpiv", static_cast<const int*>(c.ipiv.pointer.address) + c.k1 - 1, Shape::strided(count, step));
    Size height = c.k2;
    for (Size index = 0; index < count; ++index) {
      if (rows[index * step] < 1) device.fault("reads a pivot that is not positive");
      height = std::max<Size>(height, rows[index * step]);
    }
    blas(c.type(), "?laswp", c.n, reach(device, "A", c.a, Shape::matrix(height, c.n, c.lda), Use::update), c.lda, c.k1,
         c.k2, rows - (c.k1 - 1), c.incx);
    return 0;
  });
}

void sytrf(Call& c) {
  const char uplo = c.fill(1);
  c.expect_size("n", c.n, 2);
  c.expect_leading("lda", c.lda, c.n, 4);
  c.expect(c.lwork > 0, "`lwork` is not positive", 7);
  if (c.n == 0) return;
  if (c.ipiv.pointer.address == nullptr) refuse("a factorization without pivots");
  c.forbid_capture();
  c.run(false, cube(c.n) / 6, [=](DeviceAccess& device, Size) {
    std::vector<int> rows(c.n);
    const int info =
        lapack_with_workspace(c.type(), "?sytrf", uplo, c.n,
                              reach(device, "A", c.a, triangle_of(c.n, c.lda, uplo), Use::update), c.lda, rows.data());
    write_pivots(device, c.ipiv, rows);
    return info;
  });
}

// A negative pivot is one of a pair, which marks a block of two rows.
std::vector<int> read_paired_pivots(DeviceAccess& device, const Array& pivots, Size n) {
  std::vector<int> rows(n);
  convert_run(pivots.pointer.type, reach(device, "ipiv", pivots, Shape::array(n), Use::read), CUDA_R_32I, rows.data(),
              n);
  for (Size index = 0; index < n; index += rows[index] < 0 ? 2 : 1) {
    const Size row = rows[index];
    if (row == 0 || std::abs(row) > n || (row < 0 && (index + 1 == n || rows[index + 1] != row)))
      device.fault("reads pivots that are not those of sytrf");
  }
  return rows;
}

void sytrs(Call& c) {
  c.expect_types({&c.b});
  const char uplo = c.fill(1);
  c.expect_size("n", c.n, 2);
  c.expect_size("nrhs", c.nrhs, 3);
  c.expect_leading("lda", c.lda, c.n, 6);
  c.expect_leading("ldb", c.ldb, c.n, 10);
  if (c.ipiv.pointer.address == nullptr && c.n != 0) refuse("a solve without pivots");
  c.forbid_capture();
  c.run(c.n == 0 || c.nrhs == 0, double(c.n) * double(c.n) * double(c.nrhs), [=](DeviceAccess& device, Size) {
    const void* const a = reach(device, "A", c.a, triangle_of(c.n, c.lda, uplo), Use::read);
    const std::vector<int> rows = read_paired_pivots(device, c.ipiv, c.n);
    return lapack(c.type(), "?sytrs", uplo, c.n, c.nrhs, a, c.lda, rows.data(),
                  reach(device, "B", c.b, Shape::matrix(c.n, c.nrhs, c.ldb), Use::update), c.ldb);
  });
}

}  // namespace
}  // namespace drywarp::cusolver

using namespace drywarp::cusolver;

// clang-format off
SDCZ(SIZED, potrf, 6, 8, potrf, uplo, n, a, lda, work, lwork, info)
SDCZ(ENTRY, potrfBatched, 7, potrf, uplo, n, a, lda, info, batches)
SIZED(Xpotrf, 10, 13, potrf, unused, uplo, n, TypeOf{a}, a, lda, compute, WORKSPACES, info)
SDCZ(ENTRY, potrs, 9, potrs, uplo, n, nrhs, a, lda, b, ldb, info)
SDCZ(ENTRY, potrsBatched, 10, potrs, uplo, n, nrhs, a, lda, b, ldb, info, batches)
ENTRY(Xpotrs, 12, potrs, unused, uplo, n, nrhs, TypeOf{a}, a, lda, TypeOf{b}, b, ldb, info)
SDCZ(SIZED, potri, 6, 8, potri, uplo, n, a, lda, work, lwork, info)
SDCZ(SIZED, lauum, 6, 8, lauum, uplo, n, a, lda, work, lwork, info)
SIZED(Xtrtri, 9, 12, trtri, uplo, diag, n, TypeOf{a}, a, lda, WORKSPACES, info)
SDCZ(SIZED, getrf, 6, 8, getrf, m, n, a, lda, work, ipiv, info)
SIZED(Xgetrf, 10, 14, getrf, unused, m, n, TypeOf{a}, a, lda, ipiv, compute, WORKSPACES, info)
SDCZ(ENTRY, getrs, 10, getrs, trans, n, nrhs, a, lda, ipiv, b, ldb, info)
ENTRY(Xgetrs, 13, getrs, unused, trans, n, nrhs, TypeOf{a}, a, lda, ipiv, TypeOf{b}, b, ldb, info)
SDCZ(ENTRY, laswp, 8, laswp, n, a, lda, k1, k2, ipiv, incx)
SDCZ(SIZED, sytrf, 5, 9, sytrf, uplo, n, a, lda, ipiv, work, lwork, info)
SIZED(Xsytrs, 13, 16, sytrs, uplo, n, nrhs, TypeOf{a}, a, lda, ipiv, TypeOf{b}, b, ldb, WORKSPACES, info)
// clang-format on
