// cuBLASLt's product.
#include <cublasLt.h>

#include <array>

#include "blas_call.h"

namespace drywarp::test {
namespace {

// Its descriptors lie within it, as NVIDIA's header allows.
struct LightProduct {
  static constexpr int m = 8, n = 16, k = 24, leading = 32;

  explicit LightProduct(char letter)
      : types(types_of(letter)), alpha(encode(types.scalar, {2})), beta(encode(types.scalar, {-1})) {
    EXPECT_OK(cublasLtCreate(&handle));
    EXPECT_OK(cublasLtMatmulDescInit(&matmul, types.compute, types.scalar));
    lay_out(0, m, k), lay_out(1, k, n), lay_out(2, m, n), lay_out(3, m, n);
  }
  LightProduct(const LightProduct&) = delete;
  LightProduct& operator=(const LightProduct&) = delete;
  ~LightProduct() { cublasLtDestroy(handle); }

  void lay_out(size_t which, int rows, int columns) {
    EXPECT_OK(cublasLtMatrixLayoutInit(&layouts[which], which < 2 ? types.in : types.out, rows, columns, leading));
  }
  int set(cublasLtMatmulDescAttributes_t attribute, auto value) {
    return cublasLtMatmulDescSetAttribute(&matmul, attribute, &value, sizeof value);
  }
  int set(size_t which, cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    return cublasLtMatrixLayoutSetAttribute(&layouts[which], attribute, &value, sizeof value);
  }
  int run(std::array<void*, 4> at, cudaStream_t stream = nullptr) {
    return cublasLtMatmul(handle, &matmul, alpha.data(), at[0], &layouts[0], at[1], &layouts[1], beta.data(), at[2],
                          &layouts[2], at[3], &layouts[3], nullptr, nullptr, 0, stream);
  }

  Types types;
  std::vector<std::byte> alpha, beta;
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDescOpaque_t matmul{};
  std::array<cublasLtMatrixLayoutOpaque_t, 4> layouts{};
};

constexpr int lt_m = LightProduct::m, lt_n = LightProduct::n, lt_k = LightProduct::k, lt_ld = LightProduct::leading;

TEST(Lt, MultipliesInEveryOrderAndTransposition) {
  for (const char letter : std::string("SDChm")) {
    for (int variant = 0; variant < 16; ++variant) {
      SCOPED_TRACE(testing::Message() << letter << ' ' << std::to_string(variant));
      LightProduct product(letter);
      const Type in = product.types.in, out = product.types.out;
      const bool inputs_by_rows = (variant & 4) != 0, outputs_by_rows = (variant & 8) != 0;
      const int transa = variant & 1, transb = (variant & 2) == 0 ? 0 : inputs_by_rows || outputs_by_rows ? 1 : 2;
      const Matrix a = Matrix::random(in, lt_m, lt_k).op(transa), b = Matrix::random(in, lt_k, lt_n).op(transb),
                   c = Matrix::random(out, lt_m, lt_n);
      product.lay_out(0, a.rows, a.columns), product.lay_out(1, b.rows, b.columns);
      for (size_t which = 0; which < 4; ++which)
        ASSERT_OK(product.set(which, CUBLASLT_MATRIX_LAYOUT_ORDER, int(which < 2 ? inputs_by_rows : outputs_by_rows)));
      ASSERT_OK(product.set(CUBLASLT_MATMUL_DESC_TRANSA, transa) + product.set(CUBLASLT_MATMUL_DESC_TRANSB, transb));
      const DeviceArray left(in, a.stored(lt_ld, inputs_by_rows)), right(in, b.stored(lt_ld, inputs_by_rows)),
          sum(out, c.stored(lt_ld, outputs_by_rows));
      EXPECT_OK(product.run({left.get(), right.get(), sum.get(), sum.get()}));
      EXPECT_TRUE(sum.holds((2.0 * (a.op(transa) * b.op(transb)) + -1.0 * c).stored(lt_ld, outputs_by_rows)));
    }
  }
}

double gelu(double x) { return x * (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))) / 2; }

TEST(Lt, AddsABiasAndActivates) {
  for (const char letter : std::string("Shb")) {
    for (const uint32_t epilogue :
         {CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_GELU_BIAS,
          CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU}) {
      SCOPED_TRACE(testing::Message() << letter << ' ' << std::to_string(epilogue));
      LightProduct product(letter);
      const Type type = product.types.in;
      const Matrix a = 0.125 * Matrix::random(type, lt_m, lt_k), b = Matrix::random(type, lt_k, lt_n),
                   c = Matrix::random(type, lt_m, lt_n);
      const Matrix bias = Matrix::random(type, lt_m, 1), given = Matrix::random(type, lt_m, lt_n);
      const DeviceArray left(type, a.stored(lt_ld)), right(type, b.stored(lt_ld)), old(type, c.stored(lt_ld)),
          shift(type, bias.values);
      const DeviceArray out(type, Numbers(lt_ld * lt_n, unset)), auxiliary(type, given.values);
      ASSERT_OK(product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue));
      if ((epilogue & CUBLASLT_EPILOGUE_BIAS) != 0) product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, shift.get());
      if (epilogue == CUBLASLT_EPILOGUE_GELU_AUX_BIAS || epilogue == CUBLASLT_EPILOGUE_DGELU) {
        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary.get());
        product.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{lt_m});
      }
      EXPECT_OK(product.run({left.get(), right.get(), old.get(), out.get()}));
      const Matrix sum = 2.0 * (a * b) + -1.0 * c + Matrix(lt_m, lt_n, [&](int row, int) {
                           return (epilogue & CUBLASLT_EPILOGUE_BIAS) != 0 ? bias(row, 0) : 0;
                         });
      const Matrix expected(lt_m, lt_n, [&](int row, int column) {
        const double x = sum(row, column).real(), at = given(row, column).real();
        if (epilogue == CUBLASLT_EPILOGUE_DGELU) return x * (gelu(at + 1e-6) - gelu(at - 1e-6)) / 2e-6;
        return (epilogue & CUBLASLT_EPILOGUE_GELU) != 0   ? gelu(x)
               : (epilogue & CUBLASLT_EPILOGUE_RELU) != 0 ? std::max(x, 0.0)
                                                          : x;
      });
      EXPECT_TRUE(out.holds(expected.stored(lt_ld)));
      EXPECT_TRUE(auxiliary.holds((epilogue == CUBLASLT_EPILOGUE_GELU_AUX_BIAS ? sum : given).values));
    }
  }
}

TEST(Lt, RunsABatchWithTheAlgorithmThatItSuggests) {
  LightProduct product('S');
  const Matrix a = Matrix::random(CUDA_R_32F, lt_m, lt_k), b = Matrix::random(CUDA_R_32F, lt_k, 2 * lt_n);
  const DeviceArray left(CUDA_R_32F, a.stored(lt_ld)), right(CUDA_R_32F, b.stored(lt_ld)),
      out(CUDA_R_32F, Numbers(2 * lt_ld * lt_n, unset)), scalars(CUDA_R_32F, {3, 0});
  for (size_t which = 0; which < 4; ++which) {
    ASSERT_OK(product.set(which, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2));
    ASSERT_OK(product.set(which, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{which == 0 ? 0 : lt_ld * lt_n}));
  }
  ASSERT_OK(product.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE));
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatmulHeuristicResult_t best{};
  int count = 0;
  auto& [first, second, third, fourth] = product.layouts;
  ASSERT_OK(cublasLtMatmulPreferenceCreate(&preference));
  ASSERT_OK(cublasLtMatmulAlgoGetHeuristic(product.handle, &product.matmul, &first, &second, &third, &fourth,
                                           preference, 1, &best, &count));
  ASSERT_OK(cublasLtMatmulPreferenceDestroy(preference));
  ASSERT_EQ(count, 1);
  ASSERT_OK(cublasLtMatmul(product.handle, &product.matmul, scalars.get(0), left.get(), &first, right.get(), &second,
                           scalars.get(1), out.get(), &third, out.get(), &fourth, &best.algo, nullptr, 0, nullptr));
  EXPECT_TRUE(out.holds((3.0 * (a * b)).stored(lt_ld)));
}

TEST(LtStatuses, BadArgumentsAreAnsweredAsOnACard) {
  const DeviceArray memory(CUDA_R_64F, Numbers(8192));
  const std::array arrays{memory.get(0), memory.get(2048), memory.get(4096), memory.get(6144)};
  Answers answers("cublasLtMatmul");
  const auto ask = [&](const std::string& question, const std::function<int(LightProduct&)>& change, size_t null = 4,
                       char letter = 'S') {
    LightProduct product(letter);
    const Capture capture;  // so that nothing runs
    std::array at = arrays;
    if (null < at.size()) at[null] = nullptr;
    const int status = change(product);
    ASK(question, status != 0 ? 100 + status : product.run(at, capture.stream));
  };
  for (size_t which = 0; which < 4; ++which) {
    const std::string name(1, char('A' + which));
    ask(name + ".null", [](LightProduct&) { return 0; }, which);
    ask(name + ".rows", [&](LightProduct& p) { return p.set(which, CUBLASLT_MATRIX_LAYOUT_ROWS, uint64_t{4}); });
    ask(name + ".ld", [&](LightProduct& p) { return p.set(which, CUBLASLT_MATRIX_LAYOUT_LD, int64_t{4}); });
    ask(name + ".type", [&](LightProduct& p) { return p.set(which, CUBLASLT_MATRIX_LAYOUT_TYPE, CUDA_R_16F); });
    ask(name + ".batch", [&](LightProduct& p) { return p.set(which, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2); });
    ask(name + ".order", [&](LightProduct& p) { return p.set(which, CUBLASLT_MATRIX_LAYOUT_ORDER, 1); });
  }
  ask("trans", [](LightProduct& p) { return p.set(CUBLASLT_MATMUL_DESC_TRANSA, 9); });
  ask("transc", [](LightProduct& p) { return p.set(CUBLASLT_MATMUL_DESC_TRANSC, 1); });
  ask("size", [](LightProduct& p) { return p.set(CUBLASLT_MATMUL_DESC_TRANSA, int64_t{0}); });
  ask("scale", [](LightProduct& p) { return p.set(CUBLASLT_MATMUL_DESC_SCALE_TYPE, CUDA_R_64F); });
  ask("compute", [](LightProduct& p) { return p.set(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, CUBLAS_COMPUTE_64F); });
  ask("bias.null", [](LightProduct& p) { return p.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS); });
  const auto biased = [&](LightProduct& p) {
    return p.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS) +
           p.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, arrays[0]);
  };
  for (const char letter : std::string("SDCHhmi")) {
    ask(std::string("bias.") + letter, biased, 4, letter);
    for (const Type type : {CUDA_R_32F, CUDA_R_16F})
      ask(
          "typed" + std::to_string(type),
          [&](LightProduct& p) { return biased(p) + p.set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, type); }, 4, letter);
  }
  ask("bias.rows", [&](LightProduct& p) {
    return biased(p) + p.set(2, CUBLASLT_MATRIX_LAYOUT_ORDER, 1) + p.set(3, CUBLASLT_MATRIX_LAYOUT_ORDER, 1);
  });
  for (const uint32_t epilogue : {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_BIAS,
                                  CUBLASLT_EPILOGUE_GELU_BIAS, CUBLASLT_EPILOGUE_GELU_AUX}) {
    for (const int given : {0, 1, 2, 3, 4}) {
      ask("epilogue" + std::to_string(epilogue) + "." + std::to_string(given), [&](LightProduct& p) {
        return p.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue) +
               p.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, given % 2 == 1 ? arrays[0] : nullptr) +
               p.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, (given & 2) != 0 ? arrays[1] : nullptr) +
               p.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{given >= 2 ? lt_m : 0});
      });
    }
  }
  ask("handle", [](LightProduct& p) { return cublasLtDestroy(std::exchange(p.handle, nullptr)); });

  LightProduct product('S');
  size_t size = 0;
  int64_t leading = 0;
  ASK("get.size", cublasLtMatrixLayoutGetAttribute(&product.layouts[0], CUBLASLT_MATRIX_LAYOUT_LD, nullptr, 0, &size));
  ASK("get.short",
      cublasLtMatrixLayoutGetAttribute(&product.layouts[0], CUBLASLT_MATRIX_LAYOUT_LD, &leading, 4, nullptr));
  ASK("get", cublasLtMatrixLayoutGetAttribute(&product.layouts[0], CUBLASLT_MATRIX_LAYOUT_LD, &leading, size, nullptr));
  EXPECT_EQ(leading, lt_ld);
  ASK("destroy.null", cublasLtMatmulDescDestroy(nullptr));
  ASK("create.null", cublasLtMatmulDescCreate(nullptr, CUBLAS_COMPUTE_32F, CUDA_R_32F));
}

}  // namespace
}  // namespace drywarp::test
