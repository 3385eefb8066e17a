// The singular value decomposition. Every method is LAPACK's divide and conquer, and they differ in what they keep.
#include "jacobi.h"

namespace drywarp::cusolver {
namespace {

struct Decomposition {
  Call c;
  Size values;               // that are kept
  Size left = 0, right = 0;  // vectors likewise
  bool has_adjoint = false;  // V's rows are stored, and not its columns
  bool keeps_input = false;
  int info_if_lost = 0;  // for a matrix that is not finite

  int compute(void* a, void* s, void* u, Size columns, void* vt, Size rows) const {
    const Type type = c.type();
    const Size least = std::min(c.m, c.n), most = std::max(c.m, c.n);
    const char job = left == 0 && right == 0 ? 'N' : columns == least && rows == least ? 'S' : 'A';
    std::vector<int> integers(8 * least);
    Elements reals(c.real(), !is_complex(type) ? 0
                             : job == 'N'      ? 7 * least
                                               : least * std::max(5 * least + 7, 2 * most + 2 * least + 1));
    return with_workspace(type, [&](void* work, int size) {
      const auto finish = [&](auto... rest) {
        return lapack(type, "?gesdd", job, c.m, c.n, a, c.m, s, u, c.m, vt, std::max<Size>(rows, 1), work, size,
                      rest...);
      };
      return is_complex(type) ? finish(reals.data(), integers.data()) : finish(integers.data());
    });
  }

  int solve(DeviceAccess& device, Size batch) const {
    const Type type = c.type();
    const Size least = std::min(c.m, c.n);
    const bool is_full = left > least || right > least, has_vectors = left != 0 || right != 0;
    const Size columns = !has_vectors ? 0 : is_full ? c.m : least, rows = !has_vectors ? 0 : is_full ? c.n : least;
    Elements a(type, c.m * c.n), s(c.real(), least), u(type, c.m * columns), vt(type, rows * c.n);
    const Shape whole = Shape::matrix(c.m, c.n, c.lda);
    void* const given = reach(device, "A", c.a, whole, keeps_input ? Use::read : Use::update, batch);
    copy_matrix(type, c.m, c.n, given, c.lda, a.data(), c.m);
    const bool is_lost = !is_finite(type, given, whole);
    const int info = is_lost ? info_if_lost : compute(a.data(), s.data(), u.data(), columns, vt.data(), rows);
    if (is_lost) {
      fill_with_nan(c.real(), s.data(), Shape::array(least));
      fill_with_nan(type, u.data(), Shape::array(c.m * columns));
      fill_with_nan(type, vt.data(), Shape::array(rows * c.n));
    }
    // A card destroys it too.
    if (!keeps_input) copy_matrix(type, c.m, c.n, a.data(), c.m, given, c.lda);
    copy_matrix(c.real(), values, 1, s.data(), values, reach(device, "S", c.w, Shape::array(values), Use::write, batch),
                values);
    copy_matrix(type, c.m, left, u.data(), c.m,
                reach(device, "U", c.u, Shape::matrix(c.m, left, c.ldu), Use::write, batch), c.ldu);
    void* const v =
        reach(device, "V", c.v, has_adjoint ? Shape::matrix(right, c.n, c.ldv) : Shape::matrix(c.n, right, c.ldv),
              Use::write, batch);
    if (has_adjoint) copy_matrix(type, right, c.n, vt.data(), rows, v, c.ldv);
    with_type(type, [&]<class Value>(Value) {
      for (Size vector = 0; vector < right && !has_adjoint; ++vector) {
        for (Size index = 0; index < c.n; ++index)
          static_cast<Value*>(v)[vector * c.ldv + index] =
              conjugate_if(true, static_cast<const Value*>(vt.data())[index * rows + vector]);
      }
    });
    if (residuals != nullptr) (*residuals)[batch] = norm_of_rest(s.data(), least);
    return info;
  }

  // Of the singular values that are not kept.
  double norm_of_rest(const void* s, Size least) const {
    double sum = 0;
    for (Size index = values; index < least; ++index) sum += std::norm(load(c.real(), s, index));
    return std::sqrt(sum);
  }

  void run() const {
    const double products = double(c.m) * double(c.n) * double(std::min(c.m, c.n)) * (left != 0 || right != 0 ? 6 : 2);
    c.run(
        values == 0, products, [*this](DeviceAccess& device, Size batch) { return solve(device, batch); },
        residuals != nullptr);
  }

  std::shared_ptr<std::vector<double>> residuals;
};

void gesvd(Call& c) {
  c.expect_types({&c.u, &c.v}, {&c.w});
  const auto is_job = [](char job) { return std::string_view("ASON").find(job) != std::string_view::npos; };
  c.expect(is_job(char(c.jobu)), "`jobu` is not A, S, O or N", 1);
  c.expect(is_job(char(c.jobvt)) && (c.jobu != 'O' || c.jobvt != 'O'),
           "`jobvt` is not A, S, O or N, or both jobs are O", 2);
  c.expect_size("m", c.m, 3);
  c.expect_size("n", c.n, 4);
  c.expect_leading("lda", c.lda, c.m, 6);
  c.expect_leading("ldu", c.ldu, c.jobu == 'A' || c.jobu == 'S' ? c.m : 1, 9);
  c.expect_leading("ldvt", c.ldv, c.jobvt == 'A' || c.jobvt == 'S' ? c.n : 1, 11);
  if (c.m < c.n && c.m != 0)
    c.set_info(0), c.expect(false, "`m` is less than `n`; transpose the matrix, or use gesvdj", 0);
  c.forbid_capture();
  if (c.jobu == 'O') c.u = c.a, c.ldu = c.lda;
  if (c.jobvt == 'O') c.v = c.a, c.ldv = c.lda;
  Decomposition{
      c,       std::min(c.m, c.n), c.jobu == 'N' ? 0 : c.jobu == 'A' ? c.m : c.n, c.jobvt == 'N' ? 0 : c.n, true, false,
      int(c.n)}
      .run();
}

// For the routines that give V itself. The positions are those of `m`, `lda`, `ldu` and `ldv`.
Decomposition with_both_factors(Call& c, std::array<int, 4> positions) {
  c.expect_types({&c.u, &c.v}, {&c.w});
  const bool has_vectors = c.job(1) == 'V';
  c.expect_size("m", c.m, positions[0]);
  c.expect_size("n", c.n, positions[0] + 1);
  c.expect_leading("lda", c.lda, c.m, positions[1]);
  c.expect_leading("ldu", c.ldu, has_vectors ? c.m : 1, positions[2]);
  c.expect_leading("ldv", c.ldv, has_vectors ? c.n : 1, positions[3]);
  const Size least = std::min(c.m, c.n);
  return {c, least, !has_vectors ? 0 : c.econ != 0 ? least : c.m, !has_vectors ? 0 : c.econ != 0 ? least : c.n};
}

void gesvdj(Call& c) {
  Decomposition decomposition = with_both_factors(c, {3, 6, 9, 11});
  use_jacobi_settings(c);
  if (decomposition.values == 0) return;
  c.forbid_capture(CUSOLVER_STATUS_EXECUTION_FAILED);
  decomposition.info_if_lost = int(decomposition.values) + 1;
  decomposition.run();
}

void gesvdj_batch(Call& c) {
  c.a.pointer.stride = c.lda * c.n, c.w.pointer.stride = std::min(c.m, c.n);
  c.u.pointer.stride = c.ldu * c.m, c.v.pointer.stride = c.ldv * c.n;
  const Decomposition decomposition = with_both_factors(c, {2, 5, 8, 10});
  c.expect(c.m <= 32, "`m` is more than 32", 2);
  c.expect(c.n <= 32, "`n` is more than 32", 3);
  c.expect(c.lwork >= workspace_size, "`lwork` is too small", 12);
  c.expect_size("batchSize", c.batches, 15);
  use_jacobi_settings(c);
  decomposition.run();
}

void gesvdp(Call& c) {
  const Decomposition decomposition = with_both_factors(c, {3, 6, 9, 11});
  c.forbid_capture();
  decomposition.run();
  if (c.error != nullptr) on_host(c.error, "h_err_sigma") = 0;
}

void gesvda(Call& c) {
  const bool has_vectors = c.job(1) == 'V';
  c.expect(c.k >= 0 && c.k <= c.n, "`rank` is negative, or more than `n`", 2);
  c.expect(c.m >= c.n, "`m` is less than `n`", 3);
  const auto expect_stride = [&](const Array& array, Size least, int position) {
    c.expect(array.pointer.stride >= least, "a stride is shorter than an item of the batch", position);
  };
  c.expect_leading("lda", c.lda, c.m, 6);
  expect_stride(c.a, c.lda * c.n, 7);
  expect_stride(c.w, c.k, 9);
  c.expect_leading("ldu", c.ldu, has_vectors ? c.m : 1, 11);
  expect_stride(c.u, has_vectors ? c.ldu * c.k : 0, 12);
  c.expect_leading("ldv", c.ldv, has_vectors ? c.n : 1, 14);
  expect_stride(c.v, has_vectors ? c.ldv * c.k : 0, 15);
  c.expect(c.lwork >= workspace_size, "`lwork` is too small", 17);
  c.expect_size("batchSize", c.batches, 20);
  c.forbid_capture();
  Decomposition decomposition{c, c.k, has_vectors ? c.k : 0, has_vectors ? c.k : 0, false, true};
  if (c.error != nullptr) decomposition.residuals = std::make_shared<std::vector<double>>(c.batches);
  decomposition.run();
  if (c.error != nullptr) std::ranges::copy(*decomposition.residuals, &on_host(c.error, "h_RnrmF"));
}

void gesvdr(Call& c) {
  c.expect_types({&c.u, &c.v}, {&c.w});
  c.expect(c.params != nullptr, "`params` is null", 1);
  c.expect(c.jobu == 'S' || c.jobu == 'N', "`jobu` is neither S nor N", 2);
  c.expect(c.jobvt == 'S' || c.jobvt == 'N', "`jobv` is neither S nor N", 3);
  c.expect_size("k", c.k, 6);
  c.expect(c.p >= 0 && c.k + c.p <= std::min(c.m, c.n), "`p` is negative, or with `k` more than a side", 7);
  c.expect_size("niters", c.niters, 8);
  c.expect_leading("lda", c.lda, c.m, 11);
  c.expect_leading("ldUrand", c.ldu, c.jobu == 'S' ? c.m : 1, 16);
  c.expect_leading("ldVrand", c.ldv, c.jobvt == 'S' ? c.n : 1, 19);
  c.forbid_capture();
  Decomposition{c, c.k, c.jobu == 'S' ? c.k : 0, c.jobvt == 'S' ? c.k : 0}.run();
}

}  // namespace
}  // namespace drywarp::cusolver

using namespace drywarp::cusolver;

// clang-format off
SDCZ(SIZED, gesvd, 4, 16, gesvd, jobu, jobvt, m, n, a, lda, w, u, ldu, v, ldv, work, lwork, unused, info)
SIZED(Xgesvd, 20, 23, gesvd, unused, jobu, jobvt, m, n, TypeOf{a}, a, lda, TypeOf{w}, w, TypeOf{u}, u, ldu, TypeOf{v}, v,
      ldv, compute, WORKSPACES, info)
SDCZ(SIZED, gesvdj, 14, 16, gesvdj, jobz, econ, m, n, a, lda, w, u, ldu, v, ldv, work, lwork, info, params)
SDCZ(SIZED, gesvdjBatched, 14, 16, gesvdj_batch, jobz, m, n, a, lda, w, u, ldu, v, ldv, work, lwork, info, params, batches)
SIZED(Xgesvdp, 20, 24, gesvdp, unused, jobz, econ, m, n, TypeOf{a}, a, lda, TypeOf{w}, w, TypeOf{u}, u, ldu, TypeOf{v}, v,
      ldv, compute, WORKSPACES, info, error)
SDCZ(SIZED, gesvdaStridedBatched, 18, 21, gesvda, jobz, k, m, n, a, lda, StrideOf{a}, w, StrideOf{w}, u, ldu, StrideOf{u},
     v, ldv, StrideOf{v}, work, lwork, info, error, batches)
SIZED(Xgesvdr, 23, 26, gesvdr, params, jobu, jobvt, m, n, k, p, niters, TypeOf{a}, a, lda, TypeOf{w}, w, TypeOf{u}, u, ldu,
      TypeOf{v}, v, ldv, compute, WORKSPACES, info)
// clang-format on
