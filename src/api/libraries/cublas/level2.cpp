// BLAS's level 2: a matrix and vectors.
#include "entries.h"

namespace drywarp::cublas {
namespace {

// How a triangular or symmetric matrix is stored, which is the second letter of a routine's name.
struct Storage {
  enum Kind : uint8_t { full, banded, packed } kind;
  Size width = 0;
  Size leading = 0;

  Array array(Pointer a, Size n, char uplo, char diag = 'N') const {
    return kind == full     ? triangle("A", a, n, leading, uplo, diag)
           : kind == banded ? half_band("A", a, n, width, leading, uplo, diag)
                            : cublas::packed("AP", a, n, uplo, diag);
  }

  double elements(Size n) const { return double(n) * (kind == banded ? double(width + 1) : double(n + 1) / 2); }

  // "?hbmv" for a Hermitian band and "mv".
  std::string routine(Symmetry symmetry, const char* operation) const {
    return std::string{'?', symmetry == hermitian ? 'h' : 's', (symmetry == hermitian ? "ebp" : "ybp")[kind]} +
           operation;
  }
};

// y = alpha op(A) x + beta y, but for the computation.
Routine general_product(const Handle& handle, char trans, Size m, Size n, Pointer alpha, const Array& a, Pointer x,
                        Size incx, Pointer beta, Pointer y, Size incy) {
  if (trans != 'N') std::swap(m, n);
  if (m == 0 || n == 0) return {.out = vector("y", y, 0, incy)};
  return {.type = arithmetic_for(y.type),
          .alpha = handle.scalar("alpha", alpha),
          .beta = handle.scalar("beta", beta),
          .in = {a, vector("x", x, n, incx)},
          .out = vector("y", y, m, incy),
          .products = double(m) * double(n)};
}

void gemv(Handle& handle, cublasOperation_t operation, Size m, Size n, Pointer alpha, Pointer a, Size lda, Pointer x,
          Size incx, Pointer beta, Pointer y, Size incy, Size batches) {
  const char trans = letter(operation);
  require_sizes({{"batchCount", batches}});
  require_increments({{"incy", incy}});
  // Unlike BLAS's, it takes these for empty, and an `incx` of 0 for one element that is repeated.
  require_at_least("lda", lda, m);
  if (m <= 0 || n <= 0) return;
  Routine routine = general_product(handle, trans, m, n, alpha, matrix("A", a, m, n, lda), x, incx, beta, y, incy);
  routine.batches = batches;
  routine.tested = Routine::Tested::all;
  routine.at_zero_alpha = AtZeroAlpha::skips;
  routine.compute = [=](const Terms& t) {
    std::vector<Number> repeated(incx != 0 ? 0 : std::max(m, n));
    for (size_t index = 0; index < repeated.size(); ++index)
      store(t.type, repeated.data(), index, load(t.type, t.in[1]));
    blas(t.type, "?gemv", trans, m, n, t.alpha, t.in[0], lda, incx != 0 ? t.in[1] : repeated.data(),
         incx != 0 ? incx : 1, t.beta, t.out, incy);
  };
  enqueue(handle, std::move(routine));
}

void gemv_strided(Handle& handle, cublasOperation_t operation, Size m, Size n, Pointer alpha, Pointer a, Size lda,
                  long long a_stride, Pointer x, Size incx, long long x_stride, Pointer beta, Pointer y, Size incy,
                  long long y_stride, Size batches) {
  gemv(handle, operation, m, n, alpha, a.with_stride(a_stride), lda, x.with_stride(x_stride), incx, beta,
       y.with_stride(y_stride), incy, batches);
}

void gbmv(Handle& handle, cublasOperation_t operation, Size m, Size n, Size kl, Size ku, Pointer alpha, Pointer a,
          Size lda, Pointer x, Size incx, Pointer beta, Pointer y, Size incy) {
  const char trans = letter(operation);
  require_sizes({{"m", m}, {"n", n}, {"kl", kl}, {"ku", ku}});
  require_increments({{"incx", incx}, {"incy", incy}});
  Routine routine =
      general_product(handle, trans, m, n, alpha, band("A", a, m, n, kl, ku, lda), x, incx, beta, y, incy);
  routine.products = double(n) * double(kl + ku + 1);
  routine.compute = [=](const Terms& t) {
    blas(t.type, "?gbmv", trans, m, n, kl, ku, t.alpha, t.in[0], lda, t.in[1], incx, t.beta, t.out, incy);
  };
  enqueue(handle, std::move(routine));
}

void symmetric_product(const Handle& handle, Storage storage, cublasFillMode_t fill, Size n, Pointer alpha, Pointer a,
                       Pointer x, Size incx, Pointer beta, Pointer y, Size incy, Symmetry symmetry) {
  const char uplo = letter(fill);
  require_sizes({{"n", n}});
  require_increments({{"incx", incx}, {"incy", incy}});
  Routine routine = general_product(handle, 'N', n, n, alpha, storage.array(a, n, uplo), x, incx, beta, y, incy);
  routine.products = 2 * storage.elements(n);
  routine.compute = [=, name = storage.routine(symmetry, "mv")](const Terms& t) {
    const auto finish = [&](auto... start) {
      blas(t.type, name, uplo, n, start..., t.in[1], incx, t.beta, t.out, incy);
    };
    if (storage.kind == Storage::full) finish(t.alpha, t.in[0], storage.leading);
    if (storage.kind == Storage::banded) finish(storage.width, t.alpha, t.in[0], storage.leading);
    if (storage.kind == Storage::packed) finish(t.alpha, t.in[0]);
  };
  enqueue(handle, std::move(routine));
}

void symv(Handle& handle, cublasFillMode_t fill, Size n, Pointer alpha, Pointer a, Size lda, Pointer x, Size incx,
          Pointer beta, Pointer y, Size incy, Symmetry symmetry) {
  symmetric_product(handle, {Storage::full, 0, lda}, fill, n, alpha, a, x, incx, beta, y, incy, symmetry);
}

void sbmv(Handle& handle, cublasFillMode_t fill, Size n, Size k, Pointer alpha, Pointer a, Size lda, Pointer x,
          Size incx, Pointer beta, Pointer y, Size incy, Symmetry symmetry) {
  symmetric_product(handle, {Storage::banded, k, lda}, fill, n, alpha, a, x, incx, beta, y, incy, symmetry);
}

void spmv(Handle& handle, cublasFillMode_t fill, Size n, Pointer alpha, Pointer a, Pointer x, Size incx, Pointer beta,
          Pointer y, Size incy, Symmetry symmetry) {
  symmetric_product(handle, {Storage::packed}, fill, n, alpha, a, x, incx, beta, y, incy, symmetry);
}

// `operation` is "mv" to multiply, or "sv" to solve.
void triangular(const Handle& handle, Storage storage, cublasFillMode_t fill, cublasOperation_t transposition,
                cublasDiagType_t diagonal, Size n, Pointer a, Pointer x, Size incx, const char* operation) {
  const char uplo = letter(fill), trans = letter(transposition), diag = letter(diagonal);
  require_sizes({{"n", n}});
  require_increments({{"incx", incx}});
  const auto compute = [=, name = std::string{'?', 't', "rbp"[storage.kind]} + operation](const Terms& t) {
    if (t.in[0] == nullptr) return;  // the identity
    const auto finish = [&](auto... middle) { blas(t.type, name, uplo, trans, diag, n, middle..., t.out, incx); };
    if (storage.kind == Storage::full) finish(t.in[0], storage.leading);
    if (storage.kind == Storage::banded) finish(storage.width, t.in[0], storage.leading);
    if (storage.kind == Storage::packed) finish(t.in[0]);
  };
  enqueue(handle, {.type = x.type,
                   .in = {storage.array(a, n, uplo, diag)},
                   .out = vector("x", x, n, incx),
                   .products = storage.elements(n),
                   .compute = compute,
                   .is_in_place = true});
}

void trmv(Handle& handle, cublasFillMode_t fill, cublasOperation_t trans, cublasDiagType_t diag, Size n, Pointer a,
          Size lda, Pointer x, Size incx, const char* operation) {
  triangular(handle, {Storage::full, 0, lda}, fill, trans, diag, n, a, x, incx, operation);
}

void tbmv(Handle& handle, cublasFillMode_t fill, cublasOperation_t trans, cublasDiagType_t diag, Size n, Size k,
          Pointer a, Size lda, Pointer x, Size incx, const char* operation) {
  triangular(handle, {Storage::banded, k, lda}, fill, trans, diag, n, a, x, incx, operation);
}

void tpmv(Handle& handle, cublasFillMode_t fill, cublasOperation_t trans, cublasDiagType_t diag, Size n, Pointer a,
          Pointer x, Size incx, const char* operation) {
  triangular(handle, {Storage::packed}, fill, trans, diag, n, a, x, incx, operation);
}

void ger(Handle& handle, Size m, Size n, Pointer alpha, Pointer x, Size incx, Pointer y, Size incy, Pointer a, Size lda,
         const char* name) {
  require_sizes({{"m", m}, {"n", n}});
  require_increments({{"incx", incx}, {"incy", incy}});
  const auto compute = [=](const Terms& t) {
    blas(t.type, name, m, n, t.alpha, t.in[0], incx, t.in[1], incy, t.out, lda);
  };
  enqueue(handle, {.type = a.type,
                   .alpha = handle.scalar("alpha", alpha),
                   .beta = 1,
                   .in = {vector("x", x, m, incx), vector("y", y, n, incy)},
                   .out = matrix("A", a, m, n, lda),
                   .products = double(m) * double(n),
                   .compute = compute,
                   .at_zero_alpha = AtZeroAlpha::skips});
}

// BLAS has no syr2 for complex numbers, but it is a syr2k of one column.
void complex_syr2(const Terms& t, char uplo, Size n, Size incx, Size incy, Size lda) {
  std::vector<Number> x(n), y(n);
  blas(t.type, "?copy", n, t.in[0], incx, x.data(), 1);
  blas(t.type, "?copy", n, t.in[1], incy, y.data(), 1);
  blas(t.type, "?syr2k", uplo, 'N', n, 1, t.alpha, x.data(), n, y.data(), n, t.beta, t.out, lda);
}

// Of rank two if there is a `y`.
void symmetric_update(const Handle& handle, Storage storage, cublasFillMode_t fill, Size n, Pointer alpha, Pointer x,
                      Size incx, std::optional<Pointer> y, Size incy, Pointer a, Symmetry symmetry) {
  const char uplo = letter(fill);
  require_sizes({{"n", n}});
  require_increments({{"incx", incx}, {"incy", incy}});
  std::vector<Array> in{vector("x", x, n, incx)};
  if (y) in.push_back(vector("y", *y, n, incy));
  const auto compute = [=, name = storage.routine(symmetry, y ? "r2" : "r")](const Terms& t) {
    if (y && is_complex(t.type) && symmetry == symmetric) return complex_syr2(t, uplo, n, incx, incy, storage.leading);
    const auto finish = [&](auto... rest) { blas(t.type, name, uplo, n, t.alpha, t.in[0], incx, rest...); };
    if (storage.kind == Storage::packed) return y ? finish(t.in[1], incy, t.out) : finish(t.out);
    y ? finish(t.in[1], incy, t.out, storage.leading) : finish(t.out, storage.leading);
  };
  enqueue(handle, {.type = a.type,
                   .alpha = handle.scalar("alpha", alpha),
                   .beta = 1,
                   .in = in,
                   .out = storage.array(a, n, uplo),
                   .products = double(in.size()) * storage.elements(n),
                   .compute = compute,
                   .at_zero_alpha = symmetry == hermitian || (storage.kind == Storage::packed && !y)
                                        ? AtZeroAlpha::skips
                                        : AtZeroAlpha::skips_if_on_host});
}

void syr(Handle& handle, cublasFillMode_t fill, Size n, Pointer alpha, Pointer x, Size incx, Pointer a, Size lda,
         Symmetry symmetry) {
  symmetric_update(handle, {Storage::full, 0, lda}, fill, n, alpha, x, incx, std::nullopt, 1, a, symmetry);
}

void spr(Handle& handle, cublasFillMode_t fill, Size n, Pointer alpha, Pointer x, Size incx, Pointer a,
         Symmetry symmetry) {
  symmetric_update(handle, {Storage::packed}, fill, n, alpha, x, incx, std::nullopt, 1, a, symmetry);
}

void syr2(Handle& handle, cublasFillMode_t fill, Size n, Pointer alpha, Pointer x, Size incx, Pointer y, Size incy,
          Pointer a, Size lda, Symmetry symmetry) {
  symmetric_update(handle, {Storage::full, 0, lda}, fill, n, alpha, x, incx, y, incy, a, symmetry);
}

void spr2(Handle& handle, cublasFillMode_t fill, Size n, Pointer alpha, Pointer x, Size incx, Pointer y, Size incy,
          Pointer a, Symmetry symmetry) {
  symmetric_update(handle, {Storage::packed}, fill, n, alpha, x, incx, y, incy, a, symmetry);
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

// clang-format off
SDCZ(WIDE, gemv_v2, 12, gemv, 1)
SDCZ(WIDE, gemvBatched, 13, gemv)
SDCZ(WIDE, gemvStridedBatched, 16, gemv_strided)
#define MIXED(types) WIDE(types##gemvBatched, 13, gemv) WIDE(types##gemvStridedBatched, 16, gemv_strided)
MIXED(HSH) MIXED(HSS) MIXED(TST) MIXED(TSS)
SDCZ(WIDE, gbmv_v2, 14, gbmv)
SDCZ(WIDE, symv_v2, 11, symv, symmetric)
CZ(WIDE, hemv_v2, 11, symv, hermitian)
SD(WIDE, sbmv_v2, 12, sbmv, symmetric)
CZ(WIDE, hbmv_v2, 12, sbmv, hermitian)
SD(WIDE, spmv_v2, 10, spmv, symmetric)
CZ(WIDE, hpmv_v2, 10, spmv, hermitian)
SDCZ(WIDE, trmv_v2, 9, trmv, "mv")
SDCZ(WIDE, trsv_v2, 9, trmv, "sv")
SDCZ(WIDE, tbmv_v2, 10, tbmv, "mv")
SDCZ(WIDE, tbsv_v2, 10, tbmv, "sv")
SDCZ(WIDE, tpmv_v2, 8, tpmv, "mv")
SDCZ(WIDE, tpsv_v2, 8, tpmv, "sv")
SD(WIDE, ger_v2, 10, ger, "?ger")
CZ(WIDE, geru_v2, 10, ger, "?geru")
CZ(WIDE, gerc_v2, 10, ger, "?gerc")
SDCZ(WIDE, syr_v2, 8, syr, symmetric)
CZ(WIDE, her_v2, 8, syr, hermitian)
SD(WIDE, spr_v2, 7, spr, symmetric)
CZ(WIDE, hpr_v2, 7, spr, hermitian)
SDCZ(WIDE, syr2_v2, 10, syr2, symmetric)
CZ(WIDE, her2_v2, 10, syr2, hermitian)
SD(WIDE, spr2_v2, 9, spr2, symmetric)
CZ(WIDE, hpr2_v2, 9, spr2, hermitian)
    // clang-format on
