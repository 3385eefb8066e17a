// The solvers that a card runs in a lower precision and then refines. Here they work in the full precision at once.
#include "call.h"

#include <utility>

namespace drywarp::cusolver {
namespace {

struct Refinement {
  cusolverPrecType_t main{}, lowest{};
  cusolverIRSRefinement_t method = CUSOLVER_IRS_REFINE_NOT_SET;
  int most_iterations = 50;
};

struct RefinementResults {
  int most_iterations = 50;
};

Handles<Refinement> refinements("params", CUSOLVER_STATUS_IRS_PARAMS_NOT_INITIALIZED);
Handles<RefinementResults> refinement_results("infos", CUSOLVER_STATUS_IRS_INFOS_NOT_INITIALIZED);

// Takes the type from the settings, for the functions that have some. Returns how many parameters precede the sizes.
int apply_settings(Call& c) {
  c.status_if_invalid = CUSOLVER_STATUS_IRS_PARAMS_INVALID;
  if (!std::exchange(c.is_generic, true)) return 0;
  const Refinement& settings = refinements[c.params];
  refinement_results[c.results].most_iterations = settings.most_iterations;
  const bool is_real = settings.main < CUSOLVER_C_8I;
  const bool is_double = settings.main == CUSOLVER_R_64F || settings.main == CUSOLVER_C_64F;
  require((is_double || settings.main == CUSOLVER_R_32F || settings.main == CUSOLVER_C_32F) &&
              is_real == (settings.lowest < CUSOLVER_C_8I) && settings.lowest >= settings.main,
          CUSOLVER_STATUS_IRS_PARAMS_INVALID_PREC, "the precisions are not set, or do not go together");
  require(settings.method != CUSOLVER_IRS_REFINE_NOT_SET, CUSOLVER_STATUS_IRS_PARAMS_INVALID_REFINE,
          "the method of refinement is not set");
  require(c.nrhs <= 1 || settings.method <= CUSOLVER_IRS_REFINE_CLASSICAL,
          CUSOLVER_STATUS_IRS_NRHS_NOT_SUPPORTED_FOR_REFINE_GMRES, "GMRES takes one right-hand side");
  for (Array* array : {&c.a, &c.b, &c.x})
    array->pointer.type = is_real ? (is_double ? CUDA_R_64F : CUDA_R_32F) : (is_double ? CUDA_C_64F : CUDA_C_32F);
  return 3;
}

// `solve(a, b)` gets packed copies, and leaves the solutions in the first rows of the second.
void solve_copies(Call& c, int position, const std::function<int(DeviceAccess&, void*, void*)>& solve) {
  c.expect_size("nrhs", c.nrhs, position);
  c.expect_leading("ldda", c.lda, c.m, position + 2);
  const int gap = c.ipiv.pointer.type == CUDA_R_32I || c.params != nullptr ? 1 : 0;
  c.expect_leading("lddb", c.ldb, c.m, position + 4 + gap);
  c.expect_leading("lddx", c.ldx, c.n, position + 6 + gap);
  if (c.n == 0 || c.nrhs == 0) return;
  c.forbid_capture();
  c.run(
      false, double(c.m) * double(c.n) * double(c.n + c.nrhs),
      [=](DeviceAccess& device, Size) {
        const Type type = c.type();
        Elements a(type, c.m * c.n), b(type, c.m * c.nrhs);
        copy_matrix(type, c.m, c.n, reach(device, "dA", c.a, Shape::matrix(c.m, c.n, c.lda), Use::read), c.lda,
                    a.data(), c.m);
        copy_matrix(type, c.m, c.nrhs, reach(device, "dB", c.b, Shape::matrix(c.m, c.nrhs, c.ldb), Use::read), c.ldb,
                    b.data(), c.m);
        const int info = solve(device, a.data(), b.data());
        copy_matrix(type, c.n, c.nrhs, b.data(), c.m,
                    reach(device, "dX", c.x, Shape::matrix(c.n, c.nrhs, c.ldx), Use::write), c.ldx);
        return info;
      },
      true);
  on_host(static_cast<int*>(c.count.pointer.address), "iter") = 0;
}

void gesv(Call& c) {
  const int before = apply_settings(c);
  c.expect_size("n", c.m = c.n, before + 1);
  solve_copies(c, before + 2, [=](DeviceAccess& device, void* a, void* b) {
    std::vector<int> rows(c.n);
    const int info = factor_lu(c.type(), c.n, c.n, a, c.n, rows.data());
    lapack(c.type(), "?getrs", 'N', c.n, c.nrhs, a, c.n, rows.data(), b, c.n);
    if (auto* const pivots = static_cast<int*>(c.ipiv.pointer.address))
      std::ranges::copy(rows, device.write("dipiv", pivots, Shape::array(c.n)));
    return info;
  });
}

void gels(Call& c) {
  const int before = apply_settings(c);
  c.expect_size("m", c.m, before + 1);
  c.expect(c.n >= 0 && c.n <= c.m, "`n` is negative, or more than `m`", before + 2);
  solve_copies(c, before + 3, [=](DeviceAccess&, void* a, void* b) {
    return solve_least_squares(c.type(), c.m, c.n, c.nrhs, a, c.m, b, c.m);
  });
}

template <void (*routine)(Call&)>
void with_settings(Call& c) {
  c.is_generic = true;
  routine(c);
}

Status change(
    const char* function, cusolverDnIRSParams_t params,
    const std::function<void(Refinement&)>& apply = [](Refinement&) {}) {
  return call(function, [&] { apply(refinements[params]); });
}

Status no_iterations(const char* function, cusolverDnIRSInfos_t infos, int* count) {
  return call(function, [&] { refinement_results[infos], on_host(count, "niters") = 0; });
}

}  // namespace
}  // namespace drywarp::cusolver

using namespace drywarp::cusolver;

// The first letter is the type of the arrays, and the second the lowest precision that a card may use.
#define SOLVERS(letters)                                                                              \
  SIZED(letters##gesv, 12, 14, gesv, n, nrhs, a, lda, ipiv, b, ldb, x, ldx, work, lwork, count, info) \
  SIZED(letters##gels, 12, 14, gels, m, n, nrhs, a, lda, b, ldb, x, ldx, work, lwork, count, info)

// clang-format off
SOLVERS(SS) SOLVERS(SH) SOLVERS(SB) SOLVERS(SX)
SOLVERS(DD) SOLVERS(DS) SOLVERS(DH) SOLVERS(DB) SOLVERS(DX)
SOLVERS(CC) SOLVERS(CK) SOLVERS(CE) SOLVERS(CY)
SOLVERS(ZZ) SOLVERS(ZC) SOLVERS(ZK) SOLVERS(ZE) SOLVERS(ZY)
SIZED(IRSXgesv, 5, 15, with_settings<gesv>, params, results, n, nrhs, a, lda, b, ldb, x, ldx, work, lwork, count, info)
SIZED(IRSXgels, 6, 16, with_settings<gels>, params, results, m, n, nrhs, a, lda, b, ldb, x, ldx, work, lwork, count, info)
    // clang-format on

    cusolverStatus_t cusolverDnIRSParamsCreate(cusolverDnIRSParams_t* params) {
  return call(__func__, [&] { refinements.create(params); });
}
cusolverStatus_t cusolverDnIRSParamsDestroy(cusolverDnIRSParams_t params) {
  return call(__func__, [&] { refinements.destroy(params); });
}
cusolverStatus_t cusolverDnIRSInfosCreate(cusolverDnIRSInfos_t* infos) {
  return call(__func__, [&] { refinement_results.create(infos); });
}
cusolverStatus_t cusolverDnIRSInfosDestroy(cusolverDnIRSInfos_t infos) {
  return call(__func__, [&] { refinement_results.destroy(infos); });
}

cusolverStatus_t cusolverDnIRSParamsSetRefinementSolver(cusolverDnIRSParams_t params, cusolverIRSRefinement_t method) {
  return change(__func__, params, [&](Refinement& settings) { settings.method = method; });
}

cusolverStatus_t cusolverDnIRSParamsSetSolverMainPrecision(cusolverDnIRSParams_t params, cusolverPrecType_t main) {
  return change(__func__, params, [&](Refinement& settings) { settings.main = main; });
}

cusolverStatus_t cusolverDnIRSParamsSetSolverLowestPrecision(cusolverDnIRSParams_t params, cusolverPrecType_t lowest) {
  return change(__func__, params, [&](Refinement& settings) { settings.lowest = lowest; });
}

cusolverStatus_t cusolverDnIRSParamsSetSolverPrecisions(cusolverDnIRSParams_t params, cusolverPrecType_t main,
                                                        cusolverPrecType_t lowest) {
  return change(__func__, params, [&](Refinement& settings) { settings.main = main, settings.lowest = lowest; });
}

cusolverStatus_t cusolverDnIRSParamsSetMaxIters(cusolverDnIRSParams_t params, int most) {
  return change(__func__, params, [&](Refinement& settings) { settings.most_iterations = most; });
}

cusolverStatus_t cusolverDnIRSParamsGetMaxIters(cusolverDnIRSParams_t params, int* most) {
  return change(__func__, params,
                [&](const Refinement& settings) { on_host(most, "maxiters") = settings.most_iterations; });
}

// These only steer the iteration.
cusolverStatus_t cusolverDnIRSParamsSetTol(cusolverDnIRSParams_t params, double /*value*/) {
  return change(__func__, params);
}
cusolverStatus_t cusolverDnIRSParamsSetTolInner(cusolverDnIRSParams_t params, double /*value*/) {
  return change(__func__, params);
}
cusolverStatus_t cusolverDnIRSParamsSetMaxItersInner(cusolverDnIRSParams_t params, int /*most*/) {
  return change(__func__, params);
}
cusolverStatus_t cusolverDnIRSParamsEnableFallback(cusolverDnIRSParams_t params) { return change(__func__, params); }
cusolverStatus_t cusolverDnIRSParamsDisableFallback(cusolverDnIRSParams_t params) { return change(__func__, params); }

cusolverStatus_t cusolverDnIRSInfosGetNiters(cusolverDnIRSInfos_t infos, int* count) {
  return no_iterations(__func__, infos, count);
}
cusolverStatus_t cusolverDnIRSInfosGetOuterNiters(cusolverDnIRSInfos_t infos, int* count) {
  return no_iterations(__func__, infos, count);
}

cusolverStatus_t cusolverDnIRSInfosGetMaxIters(cusolverDnIRSInfos_t infos, int* most) {
  return call(__func__, [&] { on_host(most, "maxiters") = refinement_results[infos].most_iterations; });
}
