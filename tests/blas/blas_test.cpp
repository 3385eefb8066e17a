// Each routine of BLAS against its definition in dense arithmetic, and against a card's answers to bad arguments.
#include "blas_call.h"

namespace drywarp::test {
namespace {

using enum Form;
using enum Storage;

struct Routine {
  const char* name;
  std::string_view letters;
  std::string parameters;
  Call::Model model;
};

Matrix diagonal_of(const Matrix& vector) {
  return {vector.rows, vector.rows, [&](int row, int column) { return row == column ? vector(row, 0) : 0; }};
}

double magnitude(Number number) { return std::abs(number.real()) + std::abs(number.imag()); }
int adjoint(Form form) { return form == hermitian ? CUBLAS_OP_C : CUBLAS_OP_T; }

// Level 1

void nrm2(Call& c) {
  const Matrix x = c.vector("x", c["n"]);
  c.expect_result(std::sqrt((x.op(2) * x)(0, 0)), real_part_of(c.types.in));
}

void asum(Call& c) {
  double sum = 0;
  for (const Number value : c.vector("x", c["n"]).values) sum += magnitude(value);
  c.expect_result(sum, real_part_of(c.types.in));
}

Call::Model extreme(double sign) {
  return [=](Call& c) {
    const Numbers x = c.vector("x", c["n"]).values;
    const auto best = std::ranges::max_element(x, {}, [&](Number value) { return sign * magnitude(value); });
    c.expect_result(double(best - x.begin() + 1), CUDA_R_32I);
  };
}

Call::Model dot(Form form) {
  return [=](Call& c) {
    c.expect_result((c.vector("x", c["n"]).op(adjoint(form)) * c.vector("y", c["n"]))(0, 0), c.types.in);
  };
}

Call::Model scal(bool is_real) {
  return [=](Call& c) { c.expect("x", c.scalar("alpha", is_real) * c.vector("x", c["n"])); };
}

void axpy(Call& c) { c.expect("y", c.scalar("alpha") * c.vector("x", c["n"]) + c.vector("y", c["n"])); }

Call::Model exchange(bool swaps) {
  return [=](Call& c) {
    const Matrix x = c.vector("x", c["n"]), y = c.vector("y", c["n"]);
    c.expect("y", x);
    if (swaps) c.expect("x", y);
  };
}

Call::Model rot(bool is_real) {
  return [=](Call& c) {
    const Number cosine = c.scalar("c", true), sine = c.scalar("s", is_real);
    const Matrix x = c.vector("x", c["n"]), y = c.vector("y", c["n"]);
    c.expect("x", cosine * x + sine * y);
    c.expect("y", cosine * y + -std::conj(sine) * x);
  };
}

// Level 2

void times_vector(Call& c, const std::function<Matrix()>& matrix) {
  const Number alpha = c.scalar("alpha"), beta = c.scalar("beta");
  const Matrix a = matrix();
  c.expect("y", alpha * (a * c.vector("x", a.columns)) + beta * c.vector("y", a.rows, true));
}

void gemv(Call& c) {
  times_vector(c, [&] { return c.general("A", c["m"], c["n"]).op(c["trans"]); });
}
void gbmv(Call& c) {
  times_vector(c, [&] { return c.band("A", c["m"], c["n"]).op(c["trans"]); });
}

Call::Model symv(Form form, Storage storage) {
  return [=](Call& c) { times_vector(c, [&] { return c.square("A", c["n"], form, storage); }); };
}

Call::Model trmv(Storage storage, bool solves) {
  return [=](Call& c) {
    const Matrix a = c.square("A", c["n"], triangular, storage).op(c["trans"]);
    c.expect("x", (solves ? a.inverse() : a) * c.vector("x", c["n"], true));
  };
}

Call::Model ger(Form form) {
  return [=](Call& c) {
    const Number alpha = c.scalar("alpha");
    c.expect("A", alpha * (c.vector("x", c["m"]) * c.vector("y", c["n"]).op(adjoint(form))) +
                      c.general("A", c["m"], c["n"], 0, true));
  };
}

// alpha a b' + conj(alpha) b a', or only the first term.
Matrix rank_update(Number alpha, const Matrix& a, const Matrix& b, Form form, bool is_double) {
  const Matrix term = alpha * (a * b.op(adjoint(form)));
  return is_double ? term + term.op(adjoint(form)) : term;
}

Call::Model syr(Form form, Storage storage, bool is_double) {
  return [=](Call& c) {
    const Number alpha = c.scalar("alpha", form == hermitian && !is_double);
    const Matrix x = c.vector("x", c["n"]), y = is_double ? c.vector("y", c["n"]) : x;
    c.expect("A", rank_update(alpha, x, y, form, is_double) + c.square("A", c["n"], form, storage, true));
  };
}

// Level 3

void gemm(Call& c) {
  const Number alpha = c.scalar("alpha"), beta = c.scalar("beta");
  const Matrix a = c.general("A", c["m"], c["k"], c["transa"]), b = c.general("B", c["k"], c["n"], c["transb"]);
  c.expect("C", alpha * (a * b) + beta * c.general("C", c["m"], c["n"], 0, true));
}

bool is_left(Call& c) { return c["side"] == CUBLAS_SIDE_LEFT; }
int order(Call& c) { return is_left(c) ? c["m"] : c["n"]; }
Matrix from_side(Call& c, const Matrix& a, const Matrix& b) { return is_left(c) ? a * b : b * a; }

Call::Model symm(Form form) {
  return [=](Call& c) {
    const Number alpha = c.scalar("alpha"), beta = c.scalar("beta");
    c.expect("C", alpha * from_side(c, c.square("A", order(c), form), c.general("B", c["m"], c["n"])) +
                      beta * c.general("C", c["m"], c["n"], 0, true));
  };
}

// `kind` is the last letter of syrk, syr2k's 2, or syrkx's x.
Call::Model syrk(Form form, char kind) {
  return [=](Call& c) {
    const Number alpha = c.scalar("alpha", form == hermitian && kind == 'k'),
                 beta = c.scalar("beta", form == hermitian);
    const int trans = c["trans"] == CUBLAS_OP_N ? 0 : adjoint(form);
    const Matrix a = c.general("A", c["n"], c["k"], trans), b = kind == 'k' ? a : c.general("B", c["n"], c["k"], trans);
    Matrix sum = rank_update(alpha, a, b, form, kind == '2') + beta * c.square("C", c["n"], form, full, true);
    for (int index = 0; index < sum.rows && form == hermitian; ++index) sum(index, index).imag(0);
    c.expect("C", sum);
  };
}

Call::Model trmm(bool solves) {
  return [=](Call& c) {
    const Number alpha = c.scalar("alpha");
    const Matrix a = c.square("A", order(c), triangular).op(c["trans"]), b = c.general("B", c["m"], c["n"], 0, solves);
    if (!solves) c.general("C", c["m"], c["n"], 0, true);
    c.expect(solves ? "B" : "C", alpha * from_side(c, solves ? a.inverse() : a, b));
  };
}

void geam(Call& c) {
  const Number alpha = c.scalar("alpha"), beta = c.scalar("beta");
  c.general("C", c["m"], c["n"], 0, true);
  c.expect("C",
           alpha * c.general("A", c["m"], c["n"], c["transa"]) + beta * c.general("B", c["m"], c["n"], c["transb"]));
}

void dgmm(Call& c) {
  c.general("C", c["m"], c["n"], 0, true);
  c.expect("C", from_side(c, diagonal_of(c.vector("x", order(c))), c.general("A", c["m"], c["n"])));
}

Call::Model repack(bool packs) {
  return [=](Call& c) {
    const Matrix wide = c.square("A", c["n"], triangular), dense = c.square("P", c["n"], symmetric, packed);
    c.expect(packs ? "P" : "A", packs ? wide : dense);
  };
}

std::vector<Routine> routines() {
  const std::string one = "n x incx result", two = "n x incx y incy", tail = " x incx beta y incy";
  const std::string product = "transa transb m n k alpha ", solver = "side uplo trans diag m n alpha ";
  const std::string plain = product + "A lda B ldb beta C ldc", mixed = product + "A in lda B in ldb beta C out ldc";
  const std::string tables = product + "A[] lda B[] ldb beta C[] ldc batch";
  const std::string strided = product + "A lda strideA B ldb strideB beta C ldc strideC batch";
  const std::string rank = "uplo trans n k alpha A lda beta C ldc",
                    rank2 = "uplo trans n k alpha A lda B ldb beta C ldc";
  const std::string mixed_rank = "uplo trans n k alpha A in lda beta C out ldc";
  return {
      {"?nrm2_v2", "SD", one, nrm2},
      {"#!nrm2_v2", "CZ", one, nrm2},
      {"?asum_v2", "SD", one, asum},
      {"#!asum_v2", "CZ", one, asum},
      {"I!amax_v2", "SDCZ", one, extreme(1)},
      {"I!amin_v2", "SDCZ", one, extreme(-1)},
      {"?dot_v2", "SD", two + " result", dot(symmetric)},
      {"?dotu_v2", "CZ", two + " result", dot(symmetric)},
      {"?dotc_v2", "CZ", two + " result", dot(hermitian)},
      {"?scal_v2", "SDCZ", "n alpha x incx", scal(false)},
      {"?@scal_v2", "CZ", "n alpha x incx", scal(true)},
      {"?axpy_v2", "SDCZ", "n alpha x incx y incy", axpy},
      {"?copy_v2", "SDCZ", two, exchange(false)},
      {"?swap_v2", "SDCZ", two, exchange(true)},
      {"?rot_v2", "SDCZ", two + " c s", rot(false)},
      {"?@rot_v2", "CZ", two + " c s", rot(true)},
      {"Nrm2Ex", "SDhb", "n x in incx result real scalar", nrm2},
      {"DotEx", "SDCZhb", "n x in incx y in incy result out scalar", dot(symmetric)},
      {"DotcEx", "CZ", "n x in incx y in incy result out scalar", dot(hermitian)},
      {"ScalEx", "SDCZhb", "n alpha scalar x in incx scalar", scal(false)},
      {"AxpyEx", "SDCZhb", "n alpha scalar x in incx y in incy scalar", axpy},
      {"RotEx", "SD", "n x in incx y in incy c s in scalar", rot(false)},

      {"?gemv_v2", "SDCZ", "trans m n alpha A lda" + tail, gemv},
      {"?gemvBatched", "SDCZ", "trans m n alpha A[] lda x[] incx beta y[] incy batch", gemv},
      {"?gemvStridedBatched", "SDCZ", "trans m n alpha A lda strideA x incx stridex beta y incy stridey batch", gemv},
      {"?gbmv_v2", "SDCZ", "trans m n kl ku alpha A lda" + tail, gbmv},
      {"?symv_v2", "SDCZ", "uplo n alpha A lda" + tail, symv(symmetric, full)},
      {"?hemv_v2", "CZ", "uplo n alpha A lda" + tail, symv(hermitian, full)},
      {"?sbmv_v2", "SD", "uplo n k alpha A lda" + tail, symv(symmetric, banded)},
      {"?hbmv_v2", "CZ", "uplo n k alpha A lda" + tail, symv(hermitian, banded)},
      {"?spmv_v2", "SD", "uplo n alpha A" + tail, symv(symmetric, packed)},
      {"?hpmv_v2", "CZ", "uplo n alpha A" + tail, symv(hermitian, packed)},
      {"?trmv_v2", "SDCZ", "uplo trans diag n A lda x incx", trmv(full, false)},
      {"?trsv_v2", "SDCZ", "uplo trans diag n A lda x incx", trmv(full, true)},
      {"?tbmv_v2", "SDCZ", "uplo trans diag n k A lda x incx", trmv(banded, false)},
      {"?tbsv_v2", "SDCZ", "uplo trans diag n k A lda x incx", trmv(banded, true)},
      {"?tpmv_v2", "SDCZ", "uplo trans diag n A x incx", trmv(packed, false)},
      {"?tpsv_v2", "SDCZ", "uplo trans diag n A x incx", trmv(packed, true)},
      {"?ger_v2", "SD", "m n alpha x incx y incy A lda", ger(symmetric)},
      {"?geru_v2", "CZ", "m n alpha x incx y incy A lda", ger(symmetric)},
      {"?gerc_v2", "CZ", "m n alpha x incx y incy A lda", ger(hermitian)},
      {"?syr_v2", "SDCZ", "uplo n alpha x incx A lda", syr(symmetric, full, false)},
      {"?her_v2", "CZ", "uplo n alpha x incx A lda", syr(hermitian, full, false)},
      {"?spr_v2", "SD", "uplo n alpha x incx A", syr(symmetric, packed, false)},
      {"?hpr_v2", "CZ", "uplo n alpha x incx A", syr(hermitian, packed, false)},
      {"?syr2_v2", "SDCZ", "uplo n alpha x incx y incy A lda", syr(symmetric, full, true)},
      {"?her2_v2", "CZ", "uplo n alpha x incx y incy A lda", syr(hermitian, full, true)},
      {"?spr2_v2", "SD", "uplo n alpha x incx y incy A", syr(symmetric, packed, true)},
      {"?hpr2_v2", "CZ", "uplo n alpha x incx y incy A", syr(hermitian, packed, true)},

      {"?gemm_v2", "SDCZ", plain, gemm},
      {"?gemm", "H", plain, gemm},
      {"?gemm3m", "CZ", plain, gemm},
      {"?gemmBatched", "SDCZH", tables, gemm},
      {"?gemm3mBatched", "C", tables, gemm},
      {"?gemmStridedBatched", "SDCZH", strided, gemm},
      {"?gemm3mStridedBatched", "C", strided, gemm},
      {"SgemmEx", "Shbm", mixed, gemm},
      {"CgemmEx", "Cc", mixed, gemm},
      {"Cgemm3mEx", "C", mixed, gemm},
      {"GemmEx", "SDCZHhbmi", mixed + " compute algorithm", gemm},
      {"GemmBatchedEx", "SZHhbm", product + "A[] in lda B[] in ldb beta C[] out ldc batch compute algorithm", gemm},
      {"GemmStridedBatchedEx", "SZHhbm",
       product + "A in lda strideA B in ldb strideB beta C out ldc strideC batch compute algorithm", gemm},
      {"?symm_v2", "SDCZ", "side uplo m n alpha A lda B ldb beta C ldc", symm(symmetric)},
      {"?hemm_v2", "CZ", "side uplo m n alpha A lda B ldb beta C ldc", symm(hermitian)},
      {"?syrk_v2", "SDCZ", rank, syrk(symmetric, 'k')},
      {"?herk_v2", "CZ", rank, syrk(hermitian, 'k')},
      {"CsyrkEx", "C", mixed_rank, syrk(symmetric, 'k')},
      {"Csyrk3mEx", "C", mixed_rank, syrk(symmetric, 'k')},
      {"CherkEx", "C", mixed_rank, syrk(hermitian, 'k')},
      {"Cherk3mEx", "C", mixed_rank, syrk(hermitian, 'k')},
      {"?syr2k_v2", "SDCZ", rank2, syrk(symmetric, '2')},
      {"?her2k_v2", "CZ", rank2, syrk(hermitian, '2')},
      {"?syrkx", "SDCZ", rank2, syrk(symmetric, 'x')},
      {"?herkx", "CZ", rank2, syrk(hermitian, 'x')},
      {"?trsm_v2", "SDCZ", solver + "A lda B ldb", trmm(true)},
      {"?trsmBatched", "SDCZ", solver + "A[] lda B[] ldb batch", trmm(true)},
      {"?trmm_v2", "SDCZ", solver + "A lda B ldb C ldc", trmm(false)},
      {"?geam", "SDCZ", "transa transb m n alpha A lda beta B ldb C ldc", geam},
      {"?dgmm", "SDCZ", "side m n A lda x incx C ldc", dgmm},
      {"?trttp", "SDCZ", "uplo n A lda P", repack(true)},
      {"?tpttr", "SDCZ", "uplo n P A lda", repack(false)},
  };
}

TEST(Blas, RoutinesComputeTheirDefinitions) {
  const BlasHandle handle;
  for (const auto& [name, letters, parameters, model] : routines()) {
    const bool has_twin = !parameters.ends_with("P") && !parameters.ends_with("P A lda");
    for (const char letter : letters) {
      for (int round = 0; round < 12; ++round)
        Call(name, letter, parameters, model, false).verify(handle, round % 2 == 1, has_twin && round % 3 == 2);
    }
  }
}

void probe_routines(Probe kind) {
  const BlasHandle handle;
  for (const auto& [name, letters, parameters, model] : routines()) {
    for (const char letter : letters) {
      if (letter == 'S' || letter == 'C') Call(name, letter, parameters, model, true).probe(handle, kind);
    }
  }
}

TEST(BlasStatuses, BadNumbers) { probe_routines(Probe::numbers); }
TEST(BlasStatuses, NullOnTheHost) { probe_routines(Probe::null_on_host); }
TEST(BlasStatuses, NullOnTheDevice) { probe_routines(Probe::null_on_device); }

}  // namespace
}  // namespace drywarp::test
