// Eigenvalues and eigenvectors: of Hermitian matrices, of definite pairs of them, and of general matrices.
#include "jacobi.h"

namespace drywarp::cusolver {
namespace {

// The places of the sizes among a routine's parameters, which the generic form counts otherwise.
struct Positions {
  int before = 0;  // parameters ahead of `jobz`
  bool has_range = false;

  int of(int place) const { return place + before + int(has_range && place > 1); }
  int generic(int place) const { return of(place) + (place > 3 ? 2 : 1); }
};

struct HermitianProblem {
  HermitianProblem(const Call& call, Positions at, bool pair) : c(call), is_pair(pair) {
    c.expect_types({}, {&c.w});
    c.expect(!is_pair || (c.itype >= CUSOLVER_EIG_TYPE_1 && c.itype <= CUSOLVER_EIG_TYPE_3), "`itype` is unknown", 1);
    job = c.job(at.of(1), at.generic(1));
    c.expect(c.range >= CUSOLVER_EIG_RANGE_ALL && c.range <= CUSOLVER_EIG_RANGE_V, "`range` is unknown", at.of(1) + 1,
             at.generic(1) + 1);
    uplo = c.fill(at.of(2), at.generic(2));
    c.expect_size("n", c.n, at.of(3), at.generic(3));
    c.expect_leading("lda", c.lda, c.n, at.of(5), at.generic(5));
    if (is_pair) c.expect_leading("ldb", c.ldb, c.n, at.of(7));
    const int bounds = is_pair ? 9 : 7;
    if (c.range == CUSOLVER_EIG_RANGE_V) {
      least = c.vl.in(c.real()), most = c.vu.in(c.real());
      c.expect(least < most || c.n == 0, "`vl` is not below `vu`", at.of(bounds), at.generic(bounds));
    }
    if (c.range != CUSOLVER_EIG_RANGE_I || c.n == 0) return;
    c.expect(c.il >= 1 && c.il <= c.n, "`il` is not from 1 to `n`", at.of(bounds + 1), at.generic(bounds + 1));
    c.expect(c.iu >= c.il && c.iu <= c.n, "`iu` is not from `il` to `n`", at.of(bounds + 2), at.generic(bounds + 2));
  }

  // Returns `info`, and counts the eigenvalues that are kept.
  int solve(DeviceAccess& device, Size batch, Size& found) const {
    const Type type = c.type();
    const Shape triangle = triangle_of(c.n, c.lda, uplo), square = Shape::matrix(c.n, c.n, c.lda);
    const Pointer matrix = c.a.pointer.with_stride(c.lda * c.n);
    void* const a = reach(device, "A", matrix, triangle, Use::update, batch);
    if (job == 'V') reach(device, "A", matrix, square, Use::write, batch);
    void* const b = is_pair ? reach(device, "B", c.b, triangle_of(c.n, c.ldb, uplo), Use::update) : nullptr;
    void* const w = reach(device, "W", c.w.pointer.with_stride(c.n), Shape::array(c.n), Use::write, batch);
    if (is_pair) {
      if (const int info = lapack(type, "?potrf", uplo, c.n, b, c.ldb)) return int(c.n) + info;
      lapack(type, by_field(type, "?sygst", "?hegst"), int(c.itype), uplo, c.n, a, c.lda, b, c.ldb);
    }
    if (!is_finite(type, a, triangle)) {
      fill_with_nan(type, a, job == 'V' ? square : triangle);
      fill_with_nan(c.real(), w, Shape::array(c.n));
      found = c.n;
      return info_if_lost;
    }
    const int info = decompose_hermitian(type, job, uplo, c.n, a, c.lda, w);
    found = keep_range(a, w);
    if (is_pair && job == 'V') {
      const bool multiplies = c.itype == CUSOLVER_EIG_TYPE_3;
      blas(type, multiplies ? "?trmm" : "?trsm", 'L', uplo, (uplo == 'U') == multiplies ? adjoint_of(type) : 'N', 'N',
           c.n, found, Number(1), b, c.ldb, a, c.lda);
    }
    return info;
  }

  // Moves the eigenpairs that are asked for to the front.
  Size keep_range(void* a, void* w) const {
    const auto count_up_to = [&](double bound) {
      Size count = 0;
      while (count < c.n && load(c.real(), w, count).real() <= bound) ++count;
      return count;
    };
    if (c.range == CUSOLVER_EIG_RANGE_ALL) return c.n;
    const bool by_index = c.range == CUSOLVER_EIG_RANGE_I;
    const Size first = by_index ? c.il - 1 : count_up_to(least), count = (by_index ? c.iu : count_up_to(most)) - first;
    copy_matrix(c.real(), count, 1, element_at(c.real(), w, first), count, w, count);
    if (job == 'V') copy_matrix(c.type(), c.n, count, element_at(c.type(), a, first * c.lda), c.lda, a, c.lda);
    return count;
  }

  // The count of eigenvalues goes to the host, where there is a place for it.
  void run() const {
    const auto found = std::make_shared<Size>();
    const Pointer& result = c.meig.pointer;
    c.run(
        c.n == 0, cube(c.n) * (job == 'V' ? 2 : 0.7),
        [*this, found](DeviceAccess& device, Size batch) { return solve(device, batch, *found); },
        result.address != nullptr);
    if (result.address != nullptr) store(result.type, result.address, 0, double(*found));
  }

  Call c;
  bool is_pair;
  char job = 0, uplo = 0;
  double least = 0, most = 0;
  int info_if_lost = 1;  // for a matrix that is not finite
};

template <bool is_pair, bool has_range>
void hermitian(Call& c) {
  if (has_range) require_on_host(c.meig.pointer.address, "meig");
  if (has_range && is_pair) store(c.meig.pointer.type, c.meig.pointer.address, 0, 0);
  const HermitianProblem problem(c, {is_pair ? 1 : 0, has_range}, is_pair);
  c.forbid_capture();
  problem.run();
}

template <bool is_pair>
void hermitian_jacobi(Call& c) {
  HermitianProblem problem(c, {is_pair ? 1 : 0}, is_pair);
  problem.info_if_lost = int(c.n) + 1;
  c.forbid_capture();
  use_jacobi_settings(c);
  problem.run();
}

void hermitian_batch(Call& c) {
  HermitianProblem problem(c, {}, false);
  if (c.is_generic) {
    c.expect(c.batches > 0, "the batch is empty", 16);
  } else {
    use_jacobi_settings(c);
    if (c.n == 0 || c.batches <= 0) return;
    problem.info_if_lost = 0;
  }
  problem.run();
}

// The eigenvalues of a real matrix go to complex numbers, or to their real parts and then their imaginary ones.
int decompose_general(DeviceAccess& device, const Call& c, char job) {
  const Type type = c.type();
  const Shape square = Shape::matrix(c.n, c.n, c.lda), vectors = Shape::matrix(job == 'V' ? c.n : 0, c.n, c.ldv);
  const Shape values = Shape::array(is_complex(c.w.pointer.type) ? c.n : 2 * c.n);
  void* const a = reach(device, "A", c.a, square, Use::update);
  void* const w = reach(device, "W", c.w, values, Use::write);
  void* const v = reach(device, "VR", c.v, vectors, Use::write);
  if (!is_finite(type, a, square)) {
    fill_with_nan(c.w.pointer.type, w, values);
    fill_with_nan(type, v, vectors);
    return int(c.n);
  }
  Elements reals(c.real(), 2 * c.n);
  Number unused;
  void* const right = job == 'V' ? v : &unused;
  if (is_complex(type)) {
    return with_workspace(type, [&](void* work, int size) {
      return lapack(type, "?geev", 'N', job, c.n, a, c.lda, w, &unused, 1, right, c.ldv, work, size, reals.data());
    });
  }
  void* const parts = is_complex(c.w.pointer.type) ? reals.data() : w;
  const int info = lapack_with_workspace(type, "?geev", 'N', job, c.n, a, c.lda, parts, element_at(type, parts, c.n),
                                         &unused, 1, right, c.ldv);
  for (Size index = 0; index < c.n && parts != w; ++index)
    store(c.w.pointer.type, w, index, {load(type, parts, index).real(), load(type, parts, c.n + index).real()});
  return info;
}

void general(Call& c) {
  c.expect_types({&c.u, &c.v});
  c.expect(c.w.pointer.type == c.type() || (is_complex(c.w.pointer.type) && real_part_of(c.w.pointer.type) == c.real()),
           "the types do not go together", 0);
  c.status_if_invalid = CUSOLVER_STATUS_INTERNAL_ERROR;
  c.expect(c.jobvl != CUSOLVER_EIG_MODE_VECTOR, "there are no left eigenvectors", 0);
  const char job = c.jobz == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N';
  c.expect_size("n", c.n, 0);
  c.expect_leading("lda", c.lda, c.n, 0);
  c.expect_leading("ldvl", c.ldu, 1, 0);
  c.expect_leading("ldvr", c.ldv, job == 'V' ? c.n : 1, 0);
  if (c.n == 0) return;
  c.forbid_capture();
  c.run(false, cube(c.n) * (job == 'V' ? 13 : 5),
        [=](DeviceAccess& device, Size) { return decompose_general(device, c, job); });
}

constexpr auto syevd = hermitian<false, false>, syevdx = hermitian<false, true>;
constexpr auto sygvd = hermitian<true, false>, sygvdx = hermitian<true, true>;

}  // namespace
}  // namespace drywarp::cusolver

using namespace drywarp::cusolver;

// clang-format off
BY_FIELD(SIZED, syevd, heevd, 8, 10, syevd, jobz, uplo, n, a, lda, w, work, lwork, info)
SIZED(Xsyevd, 13, 16, syevd, unused, jobz, uplo, n, TypeOf{a}, a, lda, TypeOf{w}, w, compute, WORKSPACES, info)
BY_FIELD(SIZED, syevdx, heevdx, 14, 16, syevdx, jobz, range, uplo, n, a, lda, vl, vu, il, iu, meig, w, work, lwork, info)
SIZED(Xsyevdx, 19, 22, syevdx, unused, jobz, range, uplo, n, TypeOf{a}, a, lda, vl, vu, il, iu, meig, TypeOf{w}, w, compute,
      WORKSPACES, info)
BY_FIELD(SIZED, sygvd, hegvd, 11, 13, sygvd, itype, jobz, uplo, n, a, lda, b, ldb, w, work, lwork, info)
BY_FIELD(SIZED, sygvdx, hegvdx, 17, 19, sygvdx, itype, jobz, range, uplo, n, a, lda, b, ldb, vl, vu, il, iu, meig, w, work,
         lwork, info)
BY_FIELD(SIZED, syevj, heevj, 9, 11, hermitian_jacobi<false>, jobz, uplo, n, a, lda, w, work, lwork, info, params)
BY_FIELD(SIZED, sygvj, hegvj, 12, 14, hermitian_jacobi<true>, itype, jobz, uplo, n, a, lda, b, ldb, w, work, lwork, info,
         params)
BY_FIELD(SIZED, syevjBatched, heevjBatched, 10, 12, hermitian_batch, jobz, uplo, n, a, lda, w, work, lwork, info, params,
         batches)
SIZED(XsyevBatched, 14, 17, hermitian_batch, unused, jobz, uplo, n, TypeOf{a}, a, lda, TypeOf{w}, w, compute, WORKSPACES,
      info, batches)
SIZED(Xgeev, 19, 22, general, unused, jobvl, jobz, n, TypeOf{a}, a, lda, TypeOf{w}, w, TypeOf{u}, u, ldu, TypeOf{v}, v, ldv,
      compute, WORKSPACES, info)
// clang-format on
