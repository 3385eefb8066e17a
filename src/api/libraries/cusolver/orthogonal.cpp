// Householder's reflectors: QR, the reductions to two and three diagonals, and forming or applying their Q.
#include "call.h"

namespace drywarp::cusolver {
namespace {

// LAPACK writes into the reflectors for a moment, which another stream may be reading. `shape` is what it needs of
// them.
Elements copy_of(DeviceAccess& device, const Array& array, const Shape& shape, Size length) {
  const Type type = array.pointer.type;
  Elements copy(type, length);
  if (const void* const given = reach(device, "A", array, shape, Use::read))
    convert(shape, type, given, type, copy.data());
  return copy;
}

// What lies below the diagonal, or below the one so many rows further down.
Shape below_diagonal(Size rows, Size columns, Size leading, Size gap = 0) {
  return {size_t(rows), {{{size_t(columns), size_t(leading)}}}, {gap + 1, 1}};
}

const void* read_tau(DeviceAccess& device, const Call& c, Size count) {
  return reach(device, "tau", c.tau, Shape::array(count), Use::read);
}

// A matrix that is only written, but for the reflectors in it.
void* reach_reflectors(DeviceAccess& device, const Call& c, Size rows, const Shape& reflectors) {
  reach(device, "A", c.a, reflectors, Use::read);
  return reach(device, "A", c.a, Shape::matrix(rows, c.n, c.lda), Use::write);
}

char transposition(const Call& c, int position) {
  c.expect(c.trans == CUBLAS_OP_N || c.trans == (is_complex(c.type()) ? CUBLAS_OP_C : CUBLAS_OP_T),
           "`trans` is neither CUBLAS_OP_N, nor T for real numbers or C for complex ones", position);
  return "NTC"[c.trans];
}

void geqrf(Call& c) {
  c.expect_types({&c.tau});
  c.expect_size("m", c.m, 1);
  c.expect_size("n", c.n, 2);
  c.expect_leading("lda", c.lda, c.m, 4);
  const Size steps = std::min(c.m, c.n);
  c.run(steps == 0, double(c.m) * double(c.n) * double(steps), [=](DeviceAccess& device, Size) {
    factor_qr(c.type(), c.m, c.n, reach(device, "A", c.a, Shape::matrix(c.m, c.n, c.lda), Use::update), c.lda,
              reach(device, "tau", c.tau, Shape::array(steps), Use::write));
    return 0;
  });
}

void orgqr(Call& c) {
  c.expect_size("m", c.m, 1);
  c.expect(c.n >= 0 && c.n <= c.m, "`n` is negative, or more than `m`", 2);
  c.expect(c.k >= 0 && c.k <= c.n, "`k` is negative, or more than `n`", 3);
  c.expect_leading("lda", c.lda, c.m, 5);
  c.run(c.n == 0, double(c.m) * double(c.n) * double(c.k), [=](DeviceAccess& device, Size) {
    return lapack_with_workspace(c.type(), by_field(c.type(), "?orgqr", "?ungqr"), c.m, c.n, c.k,
                                 reach_reflectors(device, c, c.m, below_diagonal(c.m, c.k, c.lda)), c.lda,
                                 read_tau(device, c, c.k));
  });
}

void ormqr(Call& c) {
  const char side = c.left_or_right(1), trans = transposition(c, 2);
  c.expect_size("m", c.m, 3);
  c.expect_size("n", c.n, 4);
  const Size order = side == 'L' ? c.m : c.n;
  c.expect(c.k >= 0 && c.k <= order, "`k` is negative, or more than Q's order", 5);
  c.expect_leading("lda", c.lda, order, 7);
  c.expect_leading("ldc", c.ldc, c.m, 10);
  c.run(c.m == 0 || c.n == 0 || c.k == 0, 2 * double(c.m) * double(c.n) * double(c.k), [=](DeviceAccess& device, Size) {
    Elements reflectors = copy_of(device, c.a, below_diagonal(order, c.k, c.lda), c.lda * c.k);
    return lapack_with_workspace(c.type(), by_field(c.type(), "?ormqr", "?unmqr"), side, trans, c.m, c.n, c.k,
                                 reflectors.data(), c.lda, read_tau(device, c, c.k),
                                 reach(device, "C", c.c, Shape::matrix(c.m, c.n, c.ldc), Use::update), c.ldc);
  });
}

void larft(Call& c) {
  c.expect_types({&c.tau, &c.c});
  c.expect(unsigned(c.direct) <= CUBLAS_DIRECT_BACKWARD && c.storev == CUBLAS_STOREV_COLUMNWISE,
           "`direct` is unknown, or the reflectors are not columns", 0);
  c.expect(c.n > 0 && c.k <= c.n, "`n` is not positive, or less than `k`", 0);
  if (c.k <= 0) return;
  c.expect_leading("ldv", c.lda, c.n, 0);
  c.expect_leading("ldt", c.ldc, c.k, 0);
  c.run(false, double(c.n) * double(c.k) * double(c.k), [=](DeviceAccess& device, Size) {
    Elements reflectors = copy_of(device, c.a, Shape::matrix(c.n, c.k, c.lda), c.lda * c.k);
    const Shape square = Shape::matrix(c.k, c.k, c.ldc);
    void* const t = reach(device, "T", c.c, square, Use::write);
    scale(c.type(), t, square, 0);
    blas(c.type(), "?larft", "FB"[c.direct], 'C', c.n, c.k, reflectors.data(), c.lda, read_tau(device, c, c.k), t,
         c.ldc);
    return 0;
  });
}

// LAPACK takes no null for an empty array.
void* write_vector(DeviceAccess& device, const char* name, const Array& array, Size count) {
  static thread_local Number nothing;
  return count > 0 ? reach(device, name, array, Shape::array(count), Use::write) : &nothing;
}

void gebrd(Call& c) {
  c.expect_size("m", c.m, 1);
  c.expect_size("n", c.n, 2);
  c.expect_leading("lda", c.lda, c.m, 4);
  if (c.m < c.n) c.set_info(0), fail(CUSOLVER_STATUS_NOT_SUPPORTED, "`m` is less than `n`");
  c.run(c.n == 0, 2 * double(c.m) * double(c.n) * double(c.n), [=](DeviceAccess& device, Size) {
    return lapack_with_workspace(c.type(), "?gebrd", c.m, c.n,
                                 reach(device, "A", c.a, Shape::matrix(c.m, c.n, c.lda), Use::update), c.lda,
                                 write_vector(device, "D", c.d, c.n), write_vector(device, "E", c.e, c.n - 1),
                                 write_vector(device, "TAUQ", c.tau, c.n), write_vector(device, "TAUP", c.taup, c.n));
  });
}

void orgbr(Call& c) {
  const bool is_q = c.left_or_right(1) == 'L';
  c.expect_size("m", c.m, 2);
  const Size length = is_q ? c.m : c.n, count = is_q ? c.n : c.m;
  c.expect(c.n >= 0 && count <= length && count >= std::min(length, c.k), "`n` does not go with `m` and `k`", 3);
  c.expect_size("k", c.k, 4);
  c.expect_leading("lda", c.lda, c.m, 6);
  c.run(c.m == 0 || c.n == 0, double(c.m) * double(c.n) * double(c.k), [=](DeviceAccess& device, Size) {
    return lapack_with_workspace(c.type(), by_field(c.type(), "?orgbr", "?ungbr"), is_q ? 'Q' : 'P', c.m, c.n, c.k,
                                 reach_reflectors(device, c, c.m, {0}), c.lda,
                                 read_tau(device, c, std::min(length, c.k)));
  });
}

void sytrd(Call& c) {
  const char uplo = c.fill(1);
  c.expect_size("n", c.n, 2);
  c.expect_leading("lda", c.lda, c.n, 4);
  c.run(c.n == 0, cube(c.n) * 2 / 3, [=](DeviceAccess& device, Size) {
    return lapack_with_workspace(c.type(), by_field(c.type(), "?sytrd", "?hetrd"), uplo, c.n,
                                 reach(device, "A", c.a, triangle_of(c.n, c.lda, uplo), Use::update), c.lda,
                                 write_vector(device, "d", c.d, c.n), write_vector(device, "e", c.e, c.n - 1),
                                 write_vector(device, "tau", c.tau, c.n - 1));
  });
}

void orgtr(Call& c) {
  const char uplo = c.fill(1);
  c.expect_size("n", c.n, 2);
  c.expect_leading("lda", c.lda, c.n, 4);
  c.forbid_capture();
  c.run(c.n == 0, cube(c.n) * 2 / 3, [=](DeviceAccess& device, Size) {
    return lapack_with_workspace(c.type(), by_field(c.type(), "?orgtr", "?ungtr"), uplo, c.n,
                                 reach_reflectors(device, c, c.n, triangle_of(c.n, c.lda, uplo, 'U')), c.lda,
                                 read_tau(device, c, c.n - 1));
  });
}

void ormtr(Call& c) {
  const char side = c.left_or_right(1), uplo = c.fill(2), trans = transposition(c, 3);
  c.expect_size("m", c.m, 4);
  c.expect_size("n", c.n, 5);
  const Size order = side == 'L' ? c.m : c.n;
  c.expect_leading("lda", c.lda, order, 7);
  c.expect_leading("ldc", c.ldc, c.m, 10);
  c.run(c.m == 0 || c.n == 0 || order == 1, 2 * double(c.m) * double(c.n) * double(order),
        [=](DeviceAccess& device, Size) {
          Elements reflectors = copy_of(device, c.a, triangle_of(order, c.lda, uplo, 'U'), c.lda * order);
          return lapack_with_workspace(c.type(), by_field(c.type(), "?ormtr", "?unmtr"), side, uplo, trans, c.m, c.n,
                                       reflectors.data(), c.lda, read_tau(device, c, order - 1),
                                       reach(device, "C", c.c, Shape::matrix(c.m, c.n, c.ldc), Use::update), c.ldc);
        });
}

}  // namespace
}  // namespace drywarp::cusolver

using namespace drywarp::cusolver;

// clang-format off
SDCZ(SIZED, geqrf, 6, 9, geqrf, m, n, a, lda, tau, work, lwork, info)
SIZED(Xgeqrf, 12, 15, geqrf, unused, m, n, TypeOf{a}, a, lda, TypeOf{tau}, tau, compute, WORKSPACES, info)
BY_FIELD(SIZED, orgqr, ungqr, 8, 10, orgqr, m, n, k, a, lda, tau, work, lwork, info)
BY_FIELD(SIZED, ormqr, unmqr, 12, 14, ormqr, side, trans, m, n, k, a, lda, tau, c, ldc, work, lwork, info)
SIZED(Xlarft, 17, 19, larft, unused, direct, storev, n, k, TypeOf{a}, a, lda, TypeOf{tau}, tau, TypeOf{c}, c, ldc, compute,
      WORKSPACES)
SDCZ(SIZED, gebrd, 4, 12, gebrd, m, n, a, lda, d, e, tau, taup, work, lwork, info)
BY_FIELD(SIZED, orgbr, ungbr, 9, 11, orgbr, side, m, n, k, a, lda, tau, work, lwork, info)
BY_FIELD(SIZED, sytrd, hetrd, 9, 11, sytrd, uplo, n, a, lda, d, e, tau, work, lwork, info)
BY_FIELD(SIZED, orgtr, ungtr, 7, 9, orgtr, uplo, n, a, lda, tau, work, lwork, info)
BY_FIELD(SIZED, ormtr, unmtr, 12, 14, ormtr, side, uplo, trans, m, n, a, lda, tau, c, ldc, work, lwork, info)
// clang-format on
