// The batched LU factorization, and what is solved and inverted with it.
#include "blas_call.h"

namespace drywarp::test {
namespace {

// Matrices of one size, with the table that lists them.
struct Batch {
  Batch(Type type, const std::vector<Matrix>& matrices, int leading) {
    std::vector<void*> pointers;
    pointers.reserve(matrices.size());
    for (const Matrix& matrix : matrices) pointers.push_back(arrays.emplace_back(type, matrix.stored(leading)).get());
    table = DeviceArray(pointers);
  }

  std::vector<DeviceArray> arrays;
  DeviceArray table{size_t{0}};
};

int64_t address(const Batch& batch) { return word(batch.table.get()); }
int64_t address(const DeviceArray& array) { return word(array.get()); }

// Well conditioned. With its rows reversed, it needs pivots.
Matrix dominant(Type type, int order, bool is_reversed) {
  return {order, order, [&](int row, int column) {
            return random_number(type) / 4.0 + ((is_reversed ? order - 1 - row : row) == column ? 16.0 : 0.0);
          }};
}

Matrix blank(int rows, int columns) {
  return {rows, columns, [](int, int) { return unset; }};
}

TEST(Lu, FactorsSolvesAndInverts) {
  const BlasHandle handle;
  for (const char letter : std::string("SDCZ")) {
    for (const int n : {1, 2, 5, 12}) {
      for (const bool pivots : {false, true}) {
        SCOPED_TRACE(testing::Message() << letter << ' ' << std::to_string(n) + (pivots ? " with pivots" : ""));
        const Type type = types_of(letter).in;
        const int ld = n + 1, trans = random_between(0, 2);
        const std::vector<Matrix> a{dominant(type, n, pivots), dominant(type, n, false)},
            b{Matrix::random(type, n, 3), Matrix::random(type, n, 3)};
        const Batch factors(type, a, ld), sides(type, b, ld + 1), inverses(type, {blank(n, n), blank(n, n)}, n),
            direct(type, {blank(n, n), blank(n, n)}, ld);
        const DeviceArray rows(CUDA_R_32I, Numbers(2 * n, unset)), info(CUDA_R_32I, Numbers(6, unset));
        const int64_t p = pivots ? address(rows) : 0;
        int verdict = 9;
        ASSERT_OK(call_by_name("?matinvBatched", letter,
                               {word(handle), n, address(factors), ld, address(direct), ld, word(info.get(4)), 2}));
        ASSERT_OK(call_by_name("?getrfBatched", letter, {word(handle), n, address(factors), ld, p, address(info), 2}));
        ASSERT_OK(call_by_name(
            "?getrsBatched", letter,
            {word(handle), trans, n, 3, address(factors), ld, p, address(sides), ld + 1, word(&verdict), 2}));
        ASSERT_OK(call_by_name("?getriBatched", letter,
                               {word(handle), n, address(factors), ld, p, address(inverses), n, word(info.get(2)), 2}));
        EXPECT_EQ(verdict, 0);
        EXPECT_TRUE(info.holds(Numbers(6)));
        EXPECT_TRUE(!pivots || rows.holds({double(n)}));
        for (int item = 0; item < 2; ++item) {
          EXPECT_TRUE(sides.arrays[item].holds((a[item].op(trans).inverse() * b[item]).stored(ld + 1)));
          EXPECT_TRUE(inverses.arrays[item].holds(a[item].inverse().stored(n)));
          EXPECT_TRUE(direct.arrays[item].holds(a[item].inverse().stored(ld)));
        }
      }
    }
  }
}

TEST(Lu, InfoNamesTheFirstZeroPivot) {
  const BlasHandle handle;
  const Matrix singular(3, 3, [](int row, int column) { return column == 1 ? 0 : 1 << row * column; });
  const Batch a(CUDA_R_64F, {Matrix::identity(3), singular}, 3), out(CUDA_R_64F, {blank(3, 3), blank(3, 3)}, 3);
  const DeviceArray rows(CUDA_R_32I, Numbers(6, unset)), info(CUDA_R_32I, Numbers(6, unset));
  ASSERT_OK(
      cublasDmatinvBatched(handle, 3, a.table.get<double*>(), 3, out.table.get<double*>(), 3, info.get<int>(0), 2));
  ASSERT_OK(cublasDgetrfBatched(handle, 3, a.table.get<double*>(), 3, rows.get<int>(), info.get<int>(2), 2));
  ASSERT_OK(cublasDgetriBatched(handle, 3, a.table.get<double*>(), 3, rows.get<int>(), out.table.get<double*>(), 3,
                                info.get<int>(4), 2));
  EXPECT_EQ(info.read(6), (Numbers{0, 2, 0, 2, 0, 2}));
}

TEST(LuStatuses, BadArgumentsAreAnsweredAsOnACard) {
  const BlasHandle handle;
  const Batch a(CUDA_R_32F, {Matrix::identity(3)}, 3), b(CUDA_R_32F, {Matrix::identity(3)}, 3);
  const DeviceArray rows(CUDA_R_32I, {1, 2, 3}), info(CUDA_R_32I, {0});
  int verdict = 0;
  const std::map<std::string, std::vector<int64_t>> calls{
      {"SgetrfBatched", {word(handle), 3, address(a), 3, address(rows), address(info), 1}},
      {"SgetrsBatched", {word(handle), 1, 3, 3, address(a), 3, address(rows), address(b), 3, word(&verdict), 1}},
      {"SgetriBatched", {word(handle), 3, address(a), 3, address(rows), address(b), 3, address(info), 1}},
      {"SmatinvBatched", {word(handle), 3, address(a), 3, address(b), 3, address(info), 1}}};
  for (const auto& [name, words] : calls) {
    Answers answers("cublas" + name);
    for (size_t index = 0; index < words.size(); ++index) {
      for (const int value : words[index] > 3 ? std::vector{0} : std::vector{-1, 0, 2, 4}) {
        // getrs does not test these two.
        if (name == "SgetrsBatched" && (index == 0 || index == 9)) continue;
        const Capture capture;  // so that nothing runs
        ASSERT_OK(cublasSetStream(handle, capture.stream));
        std::vector<int64_t> changed = words;
        changed[index] = value;
        verdict = 9;
        const std::string status =
            Answers::status_of([&, &function = name] { return call_by_name(function, 'S', changed); });
        answers.add(std::to_string(index) + "=" + std::to_string(value),
                    status + (verdict == 9 || status == "crash" ? "" : "," + std::to_string(verdict)));
      }
    }
    ASSERT_OK(cublasSetStream(handle, nullptr));
    if (name == "SmatinvBatched")
      ASK("large",
          call_by_name("SmatinvBatched", 'S', {word(handle), 33, address(a), 33, address(b), 33, address(info), 1}));
  }
}

}  // namespace
}  // namespace drywarp::test
