// cuBLAS's settings, copies, streams and graphs, and the routines that fit no table.
#include <array>

#include "blas_call.h"

namespace drywarp::test {
namespace {

TEST(Blas, CopiesVectorsAndMatricesWithTheirStrides) {
  const std::array<float, 6> host{1, 2, 3, 4, 5, 6};
  const DeviceArray vector(CUDA_R_32F, Numbers(7, unset)), matrix(CUDA_R_32F, Numbers(6, unset));
  ASSERT_OK(cublasSetVector(3, 4, host.data(), 2, vector.get(), 3));
  EXPECT_TRUE(vector.holds({1, unset, unset, 3, unset, unset, 5}));
  ASSERT_OK(cublasSetMatrixAsync_64(2, 2, 4, host.data(), 3, matrix.get(), 4, nullptr));
  EXPECT_TRUE(matrix.holds({1, 2, unset, unset, 4, 5}));
  std::array<float, 5> back{};
  ASSERT_OK(cublasGetMatrix(2, 2, 4, matrix.get(), 4, back.data(), 3));
  EXPECT_EQ(back, (std::array<float, 5>{1, 2, 0, 4, 5}));
  ASSERT_OK(cublasGetVectorAsync(3, 4, vector.get(), 3, back.data(), 2, nullptr));
  ASSERT_OK(cudaDeviceSynchronize());
  EXPECT_EQ(back, (std::array<float, 5>{1, 2, 3, 4, 5}));
}

TEST(Blas, AGraphReadsScalarsOfTheHostOnceAndThoseOfTheDeviceEachTime) {
  const BlasHandle handle;
  const DeviceArray x(CUDA_R_32F, {1, 2}), factor(CUDA_R_32F, {1});
  Capture capture;
  float two = 2;
  ASSERT_OK(cublasSetStream(handle, capture.stream));
  ASSERT_OK(cublasSscal(handle, 1, &two, factor.get<float>(), 1));
  two = 100;
  ASSERT_OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  ASSERT_OK(cublasSscal(handle, 2, factor.get<float>(), x.get<float>(), 1));
  EXPECT_TRUE(x.holds({1, 2}));
  capture.launch(3);
  EXPECT_TRUE(x.holds({64, 128}));
}

TEST(Blas, MakesAndAppliesRotations) {
  const BlasHandle handle;
  std::array<double, 4> given{3, 4};
  ASSERT_OK(cublasDrotg(handle, &given[0], &given[1], &given[2], &given[3]));
  EXPECT_TRUE(is_near(CUDA_C_64F, {given[0], given[2]}, {5, 0.6}) && is_near(CUDA_R_64F, given[3], 0.8));

  // The modified rotation that is made from a vector clears its second element.
  for (const double second : {0.0, 1.0, 7.0}) {
    const DeviceArray scalars(CUDA_R_64F, {2, 3, 4, second}), vector(CUDA_R_64F, {4, second}),
        param(CUDA_R_64F, Numbers(5));
    ASSERT_OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    ASSERT_OK(cublasDrotmg(handle, scalars.get<double>(0), scalars.get<double>(1), scalars.get<double>(2),
                           scalars.get<double>(3), param.get<double>()));
    ASSERT_OK(cublasDrotm(handle, 1, vector.get<double>(0), 1, vector.get<double>(1), 1, param.get<double>()));
    EXPECT_TRUE(vector.holds({scalars.read(3)[2], 0}));
  }
  const DeviceArray complex(CUDA_C_32F, {{0, 3}, 4, unset}), cosine(CUDA_R_32F, {unset});
  ASSERT_OK(cublasCrotg(handle, complex.get<cuComplex>(0), complex.get<cuComplex>(1), cosine.get<float>(),
                        complex.get<cuComplex>(2)));
  EXPECT_TRUE(complex.holds({{0, 5}, 4, {0, 0.8}}));
  EXPECT_TRUE(cosine.holds({0.6}));

  const std::array<float, 5> param{-1, 1, 2, 3, 4};
  const DeviceArray pair(CUDA_R_32F, {1, 10});
  ASSERT_OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  ASSERT_OK(cublasSrotm(handle, 1, pair.get<float>(0), 1, pair.get<float>(1), 1, param.data()));
  EXPECT_TRUE(pair.holds({31, 42}));
}

TEST(Blas, MultipliesGroupsOfDifferentSizes) {
  const BlasHandle handle;
  const DeviceArray in(CUDA_R_32F, {1, 2, 3, 4}), out(CUDA_R_32F, Numbers(16, 1));
  const DeviceArray inputs({in.get(), in.get(), in.get()}), outputs({out.get(0), out.get(4), out.get(8)});
  const std::array operations{CUBLAS_OP_N, CUBLAS_OP_N};
  const std::array sizes{1, 2}, counts{2, 1};
  const std::array<float, 2> alpha{5, 1}, beta{1, 0};
  ASSERT_OK(cublasSgemmGroupedBatched(handle, operations.data(), operations.data(), sizes.data(), sizes.data(),
                                      sizes.data(), alpha.data(), inputs.get<float*>(), sizes.data(),
                                      inputs.get<float*>(), sizes.data(), beta.data(), outputs.get<float*>(),
                                      sizes.data(), 2, counts.data()));
  EXPECT_TRUE(out.holds({6, 1, 1, 1, 6, 1, 1, 1, 7, 10, 15, 22, 1}));
}

TEST(Blas, AnIncrementOfZeroRepeatsAnInput) {
  const BlasHandle handle;
  const DeviceArray a(CUDA_R_32F, {1, 2, 3, 4}), x(CUDA_R_32F, {10}), y(CUDA_R_32F, {unset, unset});
  float sum = 0;
  ASSERT_OK(
      cublasSgemv(handle, CUBLAS_OP_N, 2, 2, &one, a.get<float>(), 2, x.get<float>(), 0, &zero, y.get<float>(), 1));
  ASSERT_OK(cublasSaxpy(handle, 2, &one, x.get<float>(), 0, y.get<float>(), 1));
  EXPECT_TRUE(y.holds({50, 70}));
  ASSERT_OK(cublasSdot(handle, 4, a.get<float>(), 1, x.get<float>(), 0, &sum));
  EXPECT_EQ(sum, 100);
}

TEST(Blas, WorksInPlaceWhereThatIsAllowed) {
  const BlasHandle handle;
  const DeviceArray a(CUDA_R_32F, {1, 2, 3, 4}), b(CUDA_R_32F, {10, 20, 30, 40});
  ASSERT_OK(cublasSgeam(handle, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, &one, a.get<float>(), 2, &one, b.get<float>(), 2,
                        a.get<float>(), 2));
  EXPECT_TRUE(a.holds({11, 32, 23, 44}));
  ASSERT_OK(cublasStrmm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, 2, 2, &one,
                        b.get<float>(), 2, a.get<float>(), 2, a.get<float>(), 2));
  EXPECT_TRUE(a.holds({11, 252, 23, 504}));
}

TEST(HandleStatuses, SettingsAndCopies) {
  const BlasHandle handle;
  const DeviceArray array(CUDA_R_32F, Numbers(64, 1));
  auto* const x = array.get<float>();
  std::array<float, 64> host{};
  int number = 0;
  {
    Answers answers("cublas.settings");
    ASK("create", cublasCreate(nullptr));
    ASK("destroy", cublasDestroy(nullptr));
    ASK("version", cublasGetVersion(nullptr, &number));
    ASK("version=null", cublasGetVersion(handle, nullptr));
    ASK("property", cublasGetProperty(libraryPropertyType(3), &number));
    ASK("stream", cublasSetStream(nullptr, nullptr));
    ASK("stream=null", cublasGetStream(handle, nullptr));
    ASK("workspace", cublasSetWorkspace(handle, x + 1, 16));
    for (const char* setting : {"PointerMode_v2", "AtomicsMode", "MathMode", "EmulationStrategy", "SmCountTarget"}) {
      for (const int value : {-1, 1, 2, 3, 4, 5, 8, 12, 16, 19, 32, 0}) {
        ASK(setting + std::to_string(value), call_by_name(std::string("Set") + setting, 'S', {word(handle), value}));
        ASSERT_OK(call_by_name(std::string("Get") + setting, 'S', {word(handle), word(&number)}));
        answers.add("is", std::to_string(number));
      }
    }
    for (const int status : {0, 1, 3, 7, 8, 11, 13, 14, 15, 16, 99}) {
      answers.add(cublasGetStatusName(cublasStatus_t(status)), cublasGetStatusString(cublasStatus_t(status)));
    }
  }
  for (const std::string name :
       {"SetVector", "GetVector", "SetMatrix", "GetMatrix", "SetVectorAsync", "GetMatrixAsync"}) {
    Answers answers("cublas" + name);
    std::vector<int64_t> words{2, 4, word(host.data()), 3, word(x), 3, 0};
    if (name[0] == 'G') std::swap(words[2], words[4]);
    if (name[3] == 'M') words.insert(words.begin(), 2);
    for (size_t index = 0; index + 1 < words.size(); ++index) {
      for (const int64_t value : words[index] > 4 ? std::vector<int64_t>{0} : std::vector<int64_t>{-1, 0, 1, 1 << 20}) {
        if (value > 1 && (index == 0 || words[index - 1] != word(x))) continue;  // only the device's side may overrun
        std::vector<int64_t> changed = words;
        changed[index] = value;
        ASK(std::to_string(index) + "=" + std::to_string(value), call_by_name(name, 'S', changed));
      }
    }
  }
  Answers answers("cublas.others");
  const auto geam = [&](cublasOperation_t trans, int lda, const float* alpha) {
    return cublasSgeam(handle, trans, CUBLAS_OP_N, 2, 2, alpha, x, lda, &one, x + 32, 2, x, 2);
  };
  ASK("geam.transposed", geam(CUBLAS_OP_T, 2, &one));
  ASK("geam.unread", geam(CUBLAS_OP_T, 2, &zero));
  ASK("geam.leading", geam(CUBLAS_OP_N, 3, &one));
  ASK("geam.ldb", cublasSgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, &one, x, 2, &zero, nullptr, 1, x + 32, 2));
  ASK("geam.null", cublasSgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, &one, x, 2, &zero, nullptr, 2, x + 32, 2));
  ASK("gemm.empty",
      cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 0, 0, 0, &one, nullptr, 0, nullptr, 0, &one, nullptr, 0));
  ASK("gemm.k0", cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 0, &one, nullptr, 2, nullptr, 0, &one, x, 2));
  ASK("gemm.unread", cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &zero, nullptr, 2, nullptr, 2, &one, x, 2));
  ASK("gemv.empty", cublasSgemv(handle, CUBLAS_OP_N, 0, 0, &one, nullptr, 0, nullptr, 1, &one, nullptr, 1));
  for (const int lda : {4, 5}) {
    for (const auto trans : {CUBLAS_OP_N, CUBLAS_OP_T}) {
      const int unit = 1;
      ASK("bytes.lda" + std::to_string(lda),
          cublasGemmEx(handle, trans, CUBLAS_OP_N, 3, 3, 3, &unit, x, CUDA_R_8I, lda, x, CUDA_R_8I, 4, &unit, x + 32,
                       CUDA_R_32I, 3, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT));
    }
  }
  const DeviceArray nan(CUDA_R_32F, {unset});
  ASSERT_OK(cublasSscal(handle, 1, &zero, nan.get<float>(), 1));
  answers.add("scal.nan", nan.holds({unset}) ? "stays" : "goes");
  const Capture capture;
  ASSERT_OK(cublasSetStream(handle, capture.stream));
  ASK("captured.dot", cublasSdot(handle, 2, x, 1, x, 1, host.data()));
  ASK("captured.after", cublasSscal(handle, 2, &zero, x, 1));
}

TEST(TypeStatuses, WhichTypesGoTogether) {
  const BlasHandle handle;
  const DeviceArray in(CUDA_R_64F, Numbers(1024)), out(CUDA_R_64F, Numbers(1024));
  const std::array<double, 2> scalar{};
  const std::array types{CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF, CUDA_C_32F,
                         CUDA_C_64F, CUDA_R_8I,  CUDA_C_8I,  CUDA_R_32I};
  std::array<double, 2> result{};
  // A word has a digit for each type in the last place.
  const auto sweep = [&](const std::string& subject, const std::function<int(Type, Type)>& call) {
    Answers answers(subject);
    for (const Type first : types) {
      std::string digits;
      for (const Type second : types) digits += "0123456789abcdefg"[call(first, second)];
      answers.add(std::to_string(first), digits);
    }
  };
  for (const int compute : {64, 65, 68, 69, 70, 71, 72, 73, 74, 75, 77, 78, 3}) {
    sweep("cublasGemmEx.compute" + std::to_string(compute), [&](Type input, Type output) {
      return cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, 16, 16, 16, &scalar, in.get(), input, 16, in.get(), input,
                          16, &scalar, out.get(), output, 16, cublasComputeType_t(compute), CUBLAS_GEMM_DEFAULT);
    });
  }
  sweep("cublasNrm2Ex.types", [&](Type x, Type execution) {
    return cublasNrm2Ex(handle, 4, in.get(), x, 1, &result, real_part_of(x), execution);
  });
  sweep("cublasDotEx.types", [&](Type x, Type execution) {
    return cublasDotEx(handle, 4, in.get(), x, 1, in.get(), x, 1, &result, x, execution);
  });
  sweep("cublasDotEx.results", [&](Type x, Type given) {
    return cublasDotEx(handle, 4, in.get(), x, 1, in.get(), x, 1, &result, given, CUDA_R_32F);
  });
  sweep("cublasScalEx.types", [&](Type x, Type alpha) {
    return cublasScalEx(handle, 4, &scalar, alpha, out.get(), x, 1, is_complex(x) ? x : alpha);
  });
  sweep("cublasAxpyEx.types", [&](Type x, Type alpha) {
    return cublasAxpyEx(handle, 4, &scalar, alpha, in.get(), x, 1, out.get(), x, 1, alpha);
  });
  sweep("cublasRotEx.types", [&](Type x, Type sine) {
    return cublasRotEx(handle, 4, in.get(), x, 1, out.get(), x, 1, &scalar, &scalar, sine,
                       size_of(x) == 2 ? CUDA_R_32F : x);
  });
  EXPECT_OK(cudaDeviceSynchronize());
}

}  // namespace
}  // namespace drywarp::test
