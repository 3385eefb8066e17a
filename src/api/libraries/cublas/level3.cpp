// BLAS's level 3 for symmetric, Hermitian and triangular matrices.
#include "entries.h"

#include "numeric/lapack.h"

namespace drywarp::cublas {
namespace {

void symm(Handle& handle, cublasSideMode_t mode, cublasFillMode_t fill, Size m, Size n, Pointer alpha, Pointer a,
          Size lda, Pointer b, Size ldb, Pointer beta, Pointer c, Size ldc, const char* name) {
  const char side = letter(mode), uplo = letter(fill);
  require_sizes({{"m", m}, {"n", n}});
  const Size order = side == 'L' ? m : n;
  const auto compute = [=](const Terms& t) {
    blas(t.type, name, side, uplo, m, n, t.alpha, t.in[0], lda, t.in[1], ldb, t.beta, t.out, ldc);
  };
  enqueue(handle, {.type = c.type,
                   .alpha = handle.scalar("alpha", alpha),
                   .beta = handle.scalar("beta", beta),
                   .in = {triangle("A", a, order, lda, uplo), matrix("B", b, m, n, ldb)},
                   .out = matrix("C", c, m, n, ldc),
                   .products = double(m) * double(n) * double(order),
                   .compute = compute,
                   .tested = Routine::Tested::output});
}

// cuBLASXt's, of a packed matrix.
void spmm(Handle& handle, cublasSideMode_t mode, cublasFillMode_t fill, Size m, Size n, Pointer alpha, Pointer a,
          Pointer b, Size ldb, Pointer beta, Pointer c, Size ldc) {
  const char side = letter(mode), uplo = letter(fill);
  const Size order = side == 'L' ? m : n;
  const auto compute = [=](const Terms& t) {
    Elements whole(t.type, order * order);
    lapack(t.type, "?tpttr", uplo, order, t.in[0], whole.data(), order);
    blas(t.type, "?symm", side, uplo, m, n, t.alpha, whole.data(), order, t.in[1], ldb, t.beta, t.out, ldc);
  };
  enqueue(handle, {.type = c.type,
                   .alpha = handle.scalar("alpha", alpha),
                   .beta = handle.scalar("beta", beta),
                   .in = {packed("AP", a, order, uplo), matrix("B", b, m, n, ldb)},
                   .out = matrix("C", c, m, n, ldc),
                   .products = double(m) * double(n) * double(order),
                   .compute = compute});
}

// What the updates of a triangle of C by n-by-k matrices share.
struct RankUpdate {
  RankUpdate(const Handle& handle, cublasFillMode_t fill, cublasOperation_t operation, Size n, Size k, Pointer alpha,
             Pointer a, Size lda, Pointer beta, Pointer c, Size ldc, Symmetry symmetry)
      : uplo(letter(fill)), trans(letter(operation)), transposed(symmetry == hermitian ? 'C' : 'T') {
    if (trans != 'N') trans = transposed;
    require_sizes({{"n", n}, {"k", k}});
    routine = {.type = c.type,
               .alpha = handle.scalar("alpha", alpha),
               .beta = handle.scalar("beta", beta),
               .in = {matrix("A", a, n, k, lda, trans)},
               .out = triangle("C", c, n, ldc, uplo),
               .products = double(n) * double(n + 1) / 2 * double(k),
               .tested = Routine::Tested::output,
               .real_diagonal_step = symmetry == hermitian ? ldc + 1 : 0};
  }

  char uplo, trans, transposed;
  Routine routine;
};

void syrk(Handle& handle, cublasFillMode_t fill, cublasOperation_t operation, Size n, Size k, Pointer alpha, Pointer a,
          Size lda, Pointer beta, Pointer c, Size ldc, Symmetry symmetry, Routine::Tested tested) {
  RankUpdate update(handle, fill, operation, n, k, alpha, a, lda, beta, c, ldc, symmetry);
  update.routine.tested = tested;
  update.routine.compute = [=, uplo = update.uplo, trans = update.trans](const Terms& t) {
    blas(t.type, symmetry == hermitian ? "?herk" : "?syrk", uplo, trans, n, k, t.alpha, t.in[0], lda, t.beta, t.out,
         ldc);
  };
  enqueue(handle, std::move(update.routine));
}

void syrk_ex(Handle& handle, cublasFillMode_t fill, cublasOperation_t operation, Size n, Size k, Pointer alpha,
             const void* a, Type a_type, Size lda, Pointer beta, void* c, Type c_type, Size ldc, Symmetry symmetry,
             bool is_3m) {
  require_enumerated({a_type, c_type});
  require_types(c_type == CUDA_C_32F && a_type == c_type);
  require(!is_3m || k != 0, CUBLAS_STATUS_NOT_SUPPORTED, "`k` is 0");

  syrk(handle, fill, operation, n, k, alpha, {a, a_type}, lda, beta, {c, c_type}, ldc, symmetry,
       is_3m ? Routine::Tested::all : Routine::Tested::none);
}

void syr2k(Handle& handle, cublasFillMode_t fill, cublasOperation_t operation, Size n, Size k, Pointer alpha, Pointer a,
           Size lda, Pointer b, Size ldb, Pointer beta, Pointer c, Size ldc, Symmetry symmetry) {
  RankUpdate update(handle, fill, operation, n, k, alpha, a, lda, beta, c, ldc, symmetry);
  update.routine.in.push_back(matrix("B", b, n, k, ldb, update.trans));
  update.routine.products *= 2;
  update.routine.tested = Routine::Tested::all;
  update.routine.compute = [=, uplo = update.uplo, trans = update.trans](const Terms& t) {
    blas(t.type, symmetry == hermitian ? "?her2k" : "?syr2k", uplo, trans, n, k, t.alpha, t.in[0], lda, t.in[1], ldb,
         t.beta, t.out, ldc);
  };
  enqueue(handle, std::move(update.routine));
}

// One triangle of a general product, a column at a time.
void syrkx(Handle& handle, cublasFillMode_t fill, cublasOperation_t operation, Size n, Size k, Pointer alpha, Pointer a,
           Size lda, Pointer b, Size ldb, Pointer beta, Pointer c, Size ldc, Symmetry symmetry) {
  RankUpdate update(handle, fill, operation, n, k, alpha, a, lda, beta, c, ldc, symmetry);
  update.routine.in.push_back(matrix("B", b, n, k, ldb, update.trans));
  update.routine.compute = [=, uplo = update.uplo, trans = update.trans,
                            transposed = update.transposed](const Terms& t) {
    const bool is_plain = trans == 'N';
    for (Size column = 0; column < n; ++column) {
      const Size first = uplo == 'U' ? 0 : column, count = uplo == 'U' ? column + 1 : n - column;
      blas(t.type, "?gemm", trans, is_plain ? transposed : 'N', count, 1, k, t.alpha,
           element_at(t.type, t.in[0], first * (is_plain ? 1 : lda)), lda,
           element_at(t.type, t.in[1], column * (is_plain ? 1 : ldb)), ldb, t.beta,
           element_at(t.type, t.out, column * ldc + first), ldc);
    }
  };
  enqueue(handle, std::move(update.routine));
}

// What trsm and trmm share.
struct TriangularFactor {
  TriangularFactor(cublasSideMode_t mode, cublasFillMode_t fill, cublasOperation_t operation, cublasDiagType_t diagonal,
                   Size rows, Size columns, Size leading)
      : side(letter(mode)),
        uplo(letter(fill)),
        trans(letter(operation)),
        diag(letter(diagonal)),
        m(rows),
        n(columns),
        lda(leading) {
    require_sizes({{"m", m}, {"n", n}});
  }

  Size order() const { return side == 'L' ? m : n; }
  double products() const { return double(m) * double(n) * double(order() + 1) / 2; }
  Array array(Pointer a) const { return triangle("A", a, order(), lda, uplo, diag); }

  void apply(const char* name, const Terms& t, Size leading) const {
    const Number identity = 1;  // stands for a unit triangle of order 1, which has no elements
    blas(t.type, name, side, uplo, trans, diag, m, n, t.alpha, t.in[0] != nullptr ? t.in[0] : &identity, lda, t.out,
         leading);
  }

  char side, uplo, trans, diag;
  Size m, n, lda;
};

void trsm(Handle& handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t trans, cublasDiagType_t diag,
          Size m, Size n, Pointer alpha, Pointer a, Size lda, Pointer b, Size ldb, Size batches) {
  const TriangularFactor factor(side, fill, trans, diag, m, n, lda);
  require_sizes({{"batchCount", batches}});
  enqueue(handle, {.type = b.type,
                   .alpha = handle.scalar("alpha", alpha),
                   .in = {factor.array(a)},
                   .out = matrix("B", b, m, n, ldb),
                   .products = factor.products(),
                   .compute = [=](const Terms& t) { factor.apply("?trsm", t, ldb); },
                   .batches = batches,
                   .is_in_place = true});
}

// Unlike BLAS's, it has an output of its own.
void trmm(Handle& handle, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t trans, cublasDiagType_t diag,
          Size m, Size n, Pointer alpha, Pointer a, Size lda, Pointer b, Size ldb, Pointer c, Size ldc) {
  const TriangularFactor factor(side, fill, trans, diag, m, n, lda);
  const auto compute = [=](const Terms& t) {
    copy_matrix(t.type, m, n, t.in[1], ldb, t.out, ldc);
    factor.apply("?trmm", t, ldc);
  };
  enqueue(handle, {.type = c.type,
                   .alpha = handle.scalar("alpha", alpha),
                   .in = {factor.array(a), matrix("B", b, m, n, ldb)},
                   .out = matrix("C", c, m, n, ldc),
                   .products = factor.products(),
                   .compute = compute,
                   .tested = Routine::Tested::all});
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

// clang-format off
SDCZ(WIDE, symm_v2, 13, symm, "?symm")
CZ(WIDE, hemm_v2, 13, symm, "?hemm")
SDCZ(WIDE, syrk_v2, 11, syrk, symmetric, Routine::Tested::output)
CZ(WIDE, herk_v2, 11, syrk, hermitian, Routine::Tested::output)
WIDE(CsyrkEx, 13, syrk_ex, symmetric, false)
WIDE(Csyrk3mEx, 13, syrk_ex, symmetric, true)
WIDE(CherkEx, 13, syrk_ex, hermitian, false)
WIDE(Cherk3mEx, 13, syrk_ex, hermitian, true)
SDCZ(WIDE, syr2k_v2, 13, syr2k, symmetric)
CZ(WIDE, her2k_v2, 13, syr2k, hermitian)
SDCZ(WIDE, syrkx, 13, syrkx, symmetric)
CZ(WIDE, herkx, 13, syrkx, hermitian)
SDCZ(WIDE, trsm_v2, 12, trsm, 1)
SDCZ(WIDE, trsmBatched, 13, trsm)
SDCZ(WIDE, trmm_v2, 14, trmm)
SDCZ(XT, symm, 13, symm, "?symm")
CZ(XT, hemm, 13, symm, "?hemm")
SDCZ(XT, spmm, 12, spmm)
SDCZ(XT, syrk, 11, syrk, symmetric, Routine::Tested::output)
CZ(XT, herk, 11, syrk, hermitian, Routine::Tested::output)
SDCZ(XT, syr2k, 13, syr2k, symmetric)
CZ(XT, her2k, 13, syr2k, hermitian)
SDCZ(XT, syrkx, 13, syrkx, symmetric)
CZ(XT, herkx, 13, syrkx, hermitian)
SDCZ(XT, trsm, 12, trsm, 1)
SDCZ(XT, trmm, 14, trmm)
// clang-format on
