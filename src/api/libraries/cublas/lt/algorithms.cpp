// The choice of an algorithm. There is one, which needs no workspace and takes any configuration.
#include "problem.h"

#include "../product.h"

namespace drywarp::cublas {
namespace {

cublasLtMatmulHeuristicResult_t result_with(const Algorithm& algorithm) {
  cublasLtMatmulHeuristicResult_t result{.state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
  std::memcpy(&result.algo, &algorithm, sizeof algorithm);
  return result;
}

void require_algorithm_types(cublasLtHandle_t handle, cublasComputeType_t compute, Type a, Type b, Type c) {
  require_light_handle(handle);
  if (has_eight_bits(a) || c == CUDA_R_8I) return;
  scale_type_of(compute, real_part_of(a), real_part_of(b), real_part_of(c));
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* count) {
  return call(__func__, [&] {
    const Problem problem(handle, matmul, a, b, c, d);
    const auto wishes = descriptor_at<Preference>(preference);
    require_at_least("requestedAlgoCount", wanted, 1);
    require_on_host(count, "returnAlgoCount");
    // Without tensor cores, a kernel loads one element at a time.
    const Type type = problem.a.layout.type;
    const bool is_plain = (real_part_of(type) == CUDA_R_32F && !uses_tf32(problem.matmul.compute, type));
    const uint32_t alignment = std::min({wishes.align_a, wishes.align_b, wishes.align_c, wishes.align_d});
    on_host(results, "heuristicResultsArray") = result_with({.alignment = is_plain ? 1 : alignment});
    *count = 1;
  });
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul, cublasLtMatrixLayout_t a,
                                       cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t* algorithm, cublasLtMatmulHeuristicResult_t* result) {
  return call(__func__, [&] {
    const Problem problem(handle, matmul, a, b, c, d);
    on_host(result, "result") = result_with(descriptor_at<Algorithm>(algorithm));
  });
}

cublasStatus_t cublasLtMatmulAlgoGetIds(cublasLtHandle_t handle, cublasComputeType_t compute, cudaDataType /*scale*/,
                                        cudaDataType a, cudaDataType b, cudaDataType c, cudaDataType /*d*/, int wanted,
                                        int ids[], int* count) {
  return call(__func__, [&] {
    require_algorithm_types(handle, compute, a, b, c);
    require_at_least("requestedAlgoCount", wanted, 1);
    on_host(ids, "algoIdsArray") = 0;
    on_host(count, "returnAlgoCount") = 1;
  });
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t compute, cudaDataType /*scale*/,
                                      cudaDataType a, cudaDataType b, cudaDataType c, cudaDataType /*d*/, int id,
                                      cublasLtMatmulAlgo_t* algorithm) {
  return call(__func__, [&] {
    require_algorithm_types(handle, compute, a, b, c);
    require_valid(id < 100, "`algoId` is unknown");
    on_host(algorithm, "algo") = result_with({.id = id}).algo;
  });
}
