// The general matrix product in all its forms: batched, strided, grouped, and of mixed types.
#include "entries.h"

#include "product.h"

namespace drywarp::cublas {
namespace {

using Operation = cublasOperation_t;

Routine describe_gemm(const Handle& handle, Operation transa, Operation transb, Size m, Size n, Size k, Pointer alpha,
                      Pointer a, Size lda, Pointer b, Size ldb, Pointer beta, Pointer c, Size ldc, Size batches) {
  const char first = letter(transa), second = letter(transb);
  require_sizes({{"m", m}, {"n", n}, {"k", k}, {"batchCount", batches}});
  const int math = handle.math & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  const bool is_fast = math == CUBLAS_TF32_TENSOR_OP_MATH || (math == CUBLAS_TENSOR_OP_MATH && !is_complex(a.type));
  const auto compute = [=](const Terms& t) {
    blas(t.type, "?gemm", first, second, m, n, k, t.alpha, t.in[0], lda, t.in[1], ldb, t.beta, t.out, ldc);
  };
  return {.type = arithmetic_for(alpha.type),
          .alpha = handle.scalar("alpha", alpha),
          .beta = handle.scalar("beta", beta),
          .in = {matrix("A", a, m, k, lda, first), matrix("B", b, k, n, ldb, second)},
          .out = matrix("C", c, m, n, ldc),
          .products = double(m) * double(n) * double(k),
          .compute = compute,
          .batches = batches,
          .tested = Routine::Tested::all,
          .at_zero_alpha = a.is_table ? AtZeroAlpha::reads : AtZeroAlpha::skips_if_on_host,
          .rounds_to_tf32 = is_fast && m > 1 && n > 1 && uses_tf32(CUBLAS_COMPUTE_32F_FAST_TF32, a.type)};
}

void gemm(Handle& handle, Operation transa, Operation transb, Size m, Size n, Size k, Pointer alpha, Pointer a,
          Size lda, Pointer b, Size ldb, Pointer beta, Pointer c, Size ldc, Size batches) {
  if (handle.is_multiple && k == 0) return;
  enqueue(handle, describe_gemm(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, batches));
  // Minus one says that the product was not emulated.
  if (int* const bits = handle.mantissa_bits_used; bits != nullptr && real_part_of(c.type) == CUDA_R_64F)
    replacement::enqueue(handle.stream, [=](DeviceAccess& device) { *device.write("mantissaBitCount", bits) = -1; });
}

void gemm_strided(Handle& handle, Operation transa, Operation transb, Size m, Size n, Size k, Pointer alpha, Pointer a,
                  Size lda, long long a_stride, Pointer b, Size ldb, long long b_stride, Pointer beta, Pointer c,
                  Size ldc, long long c_stride, Size batches) {
  gemm(handle, transa, transb, m, n, k, alpha, a.with_stride(a_stride), lda, b.with_stride(b_stride), ldb, beta,
       c.with_stride(c_stride), ldc, batches);
}

// Programs from before CUDA 11, and CuPy, pass a data type.
cublasComputeType_t modern(cublasComputeType_t compute) {
  switch (int(compute)) {
    case CUDA_R_16F: return CUBLAS_COMPUTE_16F;
    case CUDA_R_32F:
    case CUDA_C_32F: return CUBLAS_COMPUTE_32F;
    case CUDA_R_64F:
    case CUDA_C_64F: return CUBLAS_COMPUTE_64F;
    case CUDA_R_32I: return CUBLAS_COMPUTE_32I;
    default: return compute;
  }
}

// The compute type overrides the handle's math mode.
Handle computing_in(Handle handle, cublasComputeType_t compute, Type a) {
  if (uses_tf32(compute, a)) handle.math = CUBLAS_TF32_TENSOR_OP_MATH;
  if (compute == CUBLAS_COMPUTE_32F_PEDANTIC) handle.math = CUBLAS_PEDANTIC_MATH;
  return handle;
}

// Every algorithm is the same one here.
void mixed_gemm(Handle& handle, Operation transa, Operation transb, Size m, Size n, Size k, const void* alpha,
                Pointer a, Size lda, Pointer b, Size ldb, const void* beta, Pointer c, Size ldc, Size batches,
                cublasComputeType_t compute, int algorithm) {
  require_valid((algorithm >= CUBLAS_GEMM_DEFAULT && algorithm <= CUBLAS_GEMM_ALGO23) ||
                    (algorithm >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && algorithm <= CUBLAS_GEMM_ALGO15_TENSOR_OP) ||
                    algorithm == CUBLAS_GEMM_AUTOTUNE,
                "the algorithm is unknown");
  require_enumerated({c.type});
  const Type scale = scale_type_of(modern(compute), a.type, b.type, c.type);
  const auto starts = a.is_table ? 0 : reinterpret_cast<intptr_t>(a.address) | reinterpret_cast<intptr_t>(b.address);
  require(scale != CUDA_R_32I || (lda | ldb | starts) % 4 == 0, CUBLAS_STATUS_NOT_SUPPORTED,
          "with integers, `lda`, `ldb` and the addresses of A and B must be multiples of 4");
  Handle settings = computing_in(handle, compute, a.type);
  gemm(settings, transa, transb, m, n, k, {alpha, scale}, a, lda, b, ldb, {beta, scale}, c, ldc, batches);
}

void gemm_ex(Handle& handle, Operation transa, Operation transb, Size m, Size n, Size k, const void* alpha,
             const void* a, Type a_type, Size lda, const void* b, Type b_type, Size ldb, const void* beta, void* c,
             Type c_type, Size ldc, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  mixed_gemm(handle, transa, transb, m, n, k, alpha, {a, a_type}, lda, {b, b_type}, ldb, beta, {c, c_type}, ldc, 1,
             compute, algorithm);
}

// For SgemmEx and CgemmEx.
void single_gemm_ex(Handle& handle, Operation transa, Operation transb, Size m, Size n, Size k, Pointer alpha,
                    const void* a, Type a_type, Size lda, const void* b, Type b_type, Size ldb, Pointer beta, void* c,
                    Type c_type, Size ldc) {
  require_types(scale_type_of(CUBLAS_COMPUTE_32F, a_type, b_type, c_type) == alpha.type);
  gemm(handle, transa, transb, m, n, k, alpha, {a, a_type}, lda, {b, b_type}, ldb, beta, {c, c_type}, ldc, 1);
}

void gemm_batched_ex(Handle& handle, Operation transa, Operation transb, Size m, Size n, Size k, const void* alpha,
                     const void* const* a, Type a_type, Size lda, const void* const* b, Type b_type, Size ldb,
                     const void* beta, void* const* c, Type c_type, Size ldc, Size batches, cublasComputeType_t compute,
                     cublasGemmAlgo_t algorithm) {
  mixed_gemm(handle, transa, transb, m, n, k, alpha, Pointer::table(a, a_type), lda, Pointer::table(b, b_type), ldb,
             beta, Pointer::table(c, c_type), ldc, batches, compute, algorithm);
}

void gemm_strided_ex(Handle& handle, Operation transa, Operation transb, Size m, Size n, Size k, const void* alpha,
                     const void* a, Type a_type, Size lda, long long a_stride, const void* b, Type b_type, Size ldb,
                     long long b_stride, const void* beta, void* c, Type c_type, Size ldc, long long c_stride,
                     Size batches, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  mixed_gemm(handle, transa, transb, m, n, k, alpha, {a, a_type, a_stride}, lda, {b, b_type, b_stride}, ldb, beta,
             {c, c_type, c_stride}, ldc, batches, compute, algorithm);
}

// Each group has sizes and scalars of its own, which lie on the host, and its part of the three tables.
void gemm_grouped(Handle& handle, const Operation* transa, const Operation* transb, Pointer m, Pointer n, Pointer k,
                  Pointer alpha, Pointer a, Pointer lda, Pointer b, Pointer ldb, Pointer beta, Pointer c, Pointer ldc,
                  Size groups, Pointer group_sizes) {
  require(!handle.scalars_on_device(), CUBLAS_STATUS_NOT_SUPPORTED, "the pointer mode is not the host's");
  require_sizes({{"group_count", groups}});
  std::vector<Routine> routines;
  for (Size group = 0; group < groups; ++group) {
    const auto entry = [&](const Pointer& array) {
      require_on_host(array.address, "an array with an entry for each group");
      return Pointer(element_at(array.type, array.address, group), array.type);
    };
    const auto size = [&](const Pointer& array) {
      const auto value = Size(load(array.type, entry(array).address).real());
      require_narrow(value);
      return value;
    };
    routines.push_back(describe_gemm(handle, (&on_host(transa, "transa_array"))[group],
                                     (&on_host(transb, "transb_array"))[group], size(m), size(n), size(k), entry(alpha),
                                     a, size(lda), b, size(ldb), entry(beta), c, size(ldc), size(group_sizes)));
    for (Pointer* table : {&a, &b, &c}) table->address = static_cast<void**>(table->address) + size(group_sizes);
  }
  for (Routine& routine : routines) enqueue(handle, std::move(routine));
}

void gemm_grouped_ex(Handle& handle, const Operation* transa, const Operation* transb, Pointer m, Pointer n, Pointer k,
                     const void* alpha, const void* const* a, Type a_type, Pointer lda, const void* const* b,
                     Type b_type, Pointer ldb, const void* beta, void* const* c, Type c_type, Pointer ldc, Size groups,
                     Pointer group_sizes, cublasComputeType_t compute) {
  const Type scale = scale_type_of(compute, a_type, b_type, c_type);
  Handle settings = computing_in(handle, compute, a_type);
  gemm_grouped(settings, transa, transb, m, n, k, {alpha, scale}, Pointer::table(a, a_type), lda,
               Pointer::table(b, b_type), ldb, {beta, scale}, Pointer::table(c, c_type), ldc, groups, group_sizes);
}

// NVIDIA's header overloads three functions for C++, so their types are taken from their twins.
template <class Function>
struct Narrowed;
template <class... Parameter>
struct Narrowed<cublasStatus_t(Parameter...)> {
  using Type = cublasStatus_t(std::conditional_t<std::is_same_v<Parameter, Size>, int, Parameter>...);
};

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

#define OVERLOADED(name, ...)                                  \
  Narrowed<decltype(cublas##name##_64)>::Type model_of_##name; \
  ENTRY_LIKE(cublas##name, model_of_##name, __VA_ARGS__) ENTRY(name##_64, __VA_ARGS__)

// clang-format off
SDCZ(WIDE, gemm_v2, 14, gemm, 1)
SDCZ(XT, gemm, 14, gemm, 1)
CZ(WIDE, gemm3m, 14, gemm, 1)
WIDE(Hgemm, 14, gemm, 1)
SDCZ(WIDE, gemmBatched, 15, gemm)
WIDE(Cgemm3mBatched, 15, gemm)
WIDE(HgemmBatched, 15, gemm)
SDCZ(WIDE, gemmStridedBatched, 18, gemm_strided)
WIDE(Cgemm3mStridedBatched, 18, gemm_strided)
WIDE(HgemmStridedBatched, 18, gemm_strided)
SD(WIDE, gemmGroupedBatched, 16, gemm_grouped)
WIDE(SgemmEx, 17, single_gemm_ex)
WIDE(CgemmEx, 17, single_gemm_ex)
WIDE(Cgemm3mEx, 17, single_gemm_ex)
OVERLOADED(GemmEx, 19, gemm_ex)
OVERLOADED(GemmBatchedEx, 20, gemm_batched_ex)
OVERLOADED(GemmStridedBatchedEx, 23, gemm_strided_ex)
WIDE(GemmGroupedBatchedEx, 20, gemm_grouped_ex)
// clang-format on
