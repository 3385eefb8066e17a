// cuSPARSE against dense arithmetic.
#include "blas_call.h"
#include "sparse_matrices.h"

namespace drywarp::test {
namespace {

// For every format, base and width, and the types whose letters are given.
void for_each_layout(std::string_view letters, const std::function<void(Layout, Types)>& test) {
  for (const char letter : letters) {
    for (int variant = 0; variant < 12; ++variant) {
      const Layout layout{cusparseFormat_t(1 + variant % 3), cusparseIndexBase_t(variant / 3 % 2),
                          cusparseIndexType_t(2 + variant / 6)};
      SCOPED_TRACE(layout.name() + " " + letter);
      test(layout, types_of(letter));
    }
  }
}

Matrix unless(bool is_unread, const Matrix& matrix) { return is_unread ? unset * matrix : matrix; }

TEST(Sparse, MultipliesVectorsAndMatrices) {
  const SparseHandle handle;
  for_each_layout("SDCZhm", [&](Layout layout, Types types) {
    for (int round = 0; round < 6; ++round) {
      const bool is_vector = round % 2 == 0, on_device = random_between(0, 1) == 1,
                 by_rows = !is_vector && random_between(0, 1) == 1;
      const int last = is_complex(types.in) ? 2 : 1, of_a = std::min(round / 2, last),
                of_b = is_vector ? 0 : random_between(0, last);
      const int m = random_between(1, 9), k = random_between(1, 9), n = is_vector ? 1 : random_between(2, 11);
      SCOPED_TRACE("round " + std::to_string(round) + " opB " + std::to_string(of_b) + (by_rows ? " by rows" : ""));
      const Number alpha = random_number(types.scalar) + 4.0,
                   beta = random_between(0, 1) == 0 ? 0 : random_number(types.scalar);
      const Matrix a = random_sparse(types.in, m, k), b = Matrix::random(types.in, k, n),
                   c = Matrix::random(types.out, m, n);
      const SparseMatrix left(types.in, a.op(of_a), layout);
      const DenseMatrix right(types.in, b.op(of_b), by_rows), out(types.out, unless(beta == 0.0, c), by_rows);
      const std::vector<std::byte> host = encode(types.scalar, {alpha, beta});
      const DeviceArray device(types.scalar, {alpha, beta});
      const void *first = on_device ? device.get(0) : host.data(),
                 *second = on_device ? device.get(1) : &host[host.size() / 2];
      ASSERT_OK(cusparseSetPointerMode(handle, cusparsePointerMode_t(on_device)));
      ASSERT_OK(is_vector
                    ? spmv(handle, of_a, first, left.descriptor, right.vector, second, out.vector, types.scalar)
                    : spmm(handle, of_a, of_b, first, left.descriptor, right.matrix, second, out.matrix, types.scalar));
      EXPECT_TRUE(out.holds(alpha * (a * b) + beta * c));
    }
  });
}

TEST(Sparse, NeedsNoValueWhereNoEntryMeetsIt) {
  const SparseHandle handle;
  const std::array<float, 2> scalars{1, 0};
  const SparseMatrix a(CUDA_R_32F, {2, 3, [](int row, int column) { return column == 1 ? 0 : 1 + row; }});
  const DenseMatrix x(CUDA_R_32F, {3, 1, [](int row, int) { return row == 1 ? unset : 5; }}),
      y(CUDA_R_32F, unset * Matrix::identity(2));
  ASSERT_OK(spmv(handle, 0, &scalars[0], a.descriptor, x.vector, &scalars[1], y.vector, CUDA_R_32F));
  EXPECT_TRUE(y.values.holds({10, 20}));
}

TEST(Sparse, MultipliesABatch) {
  const SparseHandle handle;
  const std::array<double, 2> scalars{1, 0};
  const Matrix a = random_sparse(CUDA_R_64F, 5, 4), b = Matrix::random(CUDA_R_64F, 4, 6);
  const SparseMatrix left(CUDA_R_64F, a);
  const DeviceArray in(CUDA_R_64F, b.values), out(CUDA_R_64F, Numbers(30, unset));
  cusparseDnMatDescr_t right = nullptr, result = nullptr;
  ASSERT_OK(cusparseCreateDnMat(&right, 4, 3, 4, in.get(), CUDA_R_64F, CUSPARSE_ORDER_COL));
  ASSERT_OK(cusparseCreateDnMat(&result, 5, 3, 5, out.get(), CUDA_R_64F, CUSPARSE_ORDER_COL));
  ASSERT_OK(cusparseDnMatSetStridedBatch(right, 2, 12) + cusparseDnMatSetStridedBatch(result, 2, 15));
  ASSERT_OK(cusparseCsrSetStridedBatch(left.descriptor, 2, 0, 0));
  ASSERT_OK(spmm(handle, 0, 0, &scalars[0], left.descriptor, right, &scalars[1], result, CUDA_R_64F));
  EXPECT_TRUE(out.holds((a * b).values));
  ASSERT_OK(cusparseDestroyDnMat(right) + cusparseDestroyDnMat(result));
}

TEST(Sparse, MultipliesTwoSparseMatrices) {
  const SparseHandle handle;
  for_each_layout("SDCZ", [&](Layout layout, Types types) {
    if (layout.format != CUSPARSE_FORMAT_CSR) return;
    const Matrix a = random_sparse(types.in, 7, 9), b = random_sparse(types.in, 9, 8);
    const auto pattern_of = [](const Matrix& matrix) {
      return Matrix(matrix.rows, matrix.columns, [&](int row, int column) { return std::abs(matrix(row, column)); });
    };
    const Matrix pattern = pattern_of(a) * pattern_of(b);
    const SparseMatrix left(types.in, a, layout), right(types.in, b, layout), out(types.in, pattern, layout, true);
    ASSERT_OK(spgemm(handle, 0, 0, encode(types.in, {2}).data(), left.descriptor, right.descriptor,
                     encode(types.in, {0}).data(), out.descriptor, types.in));
    out.expect({2.0 * (a * b), layout, &pattern});
  });
}

TEST(Sparse, ConvertsToAndFromDense) {
  const SparseHandle handle;
  for_each_layout("SZh", [&](Layout layout, Types types) {
    for (const bool by_rows : {false, true}) {
      const Matrix matrix = random_sparse(types.in, random_between(1, 9), random_between(1, 9));
      const DenseMatrix from(types.in, matrix, by_rows), back(types.in, unset * matrix, !by_rows);
      const SparseMatrix sparse(types.in, matrix, layout, true);
      size_t size = 0, other = 0;
      ASSERT_OK(cusparseDenseToSparse_bufferSize(handle, from.matrix, sparse.descriptor,
                                                 CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, &size));
      const DeviceArray buffer(size);
      ASSERT_OK(cusparseDenseToSparse_analysis(handle, from.matrix, sparse.descriptor,
                                               CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, buffer.get()));
      ASSERT_OK(cusparseDenseToSparse_convert(handle, from.matrix, sparse.descriptor,
                                              CUSPARSE_DENSETOSPARSE_ALG_DEFAULT, buffer.get()));
      sparse.expect(sparse.entries);
      ASSERT_OK(cusparseSparseToDense_bufferSize(handle, sparse.descriptor, back.matrix,
                                                 CUSPARSE_SPARSETODENSE_ALG_DEFAULT, &other));
      ASSERT_OK(cusparseSparseToDense(handle, sparse.descriptor, back.matrix, CUSPARSE_SPARSETODENSE_ALG_DEFAULT,
                                      DeviceArray(other).get()));
      EXPECT_TRUE(back.holds(matrix));
    }
  });
}

TEST(Sparse, ConvertsBetweenFormats) {
  const SparseHandle handle;
  for (const auto base : {CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_INDEX_BASE_ONE}) {
    constexpr int m = 9, n = 6;
    const Matrix matrix = random_sparse(CUDA_C_32F, m, n);
    const SparseMatrix coo(CUDA_C_32F, matrix, {CUSPARSE_FORMAT_COO, base}),
        csc(CUDA_C_32F, matrix, {CUSPARSE_FORMAT_CSC, base}, true);
    const int count = int(coo.entries.values.size());
    const DeviceArray offsets(CUDA_R_32I, Numbers(m + 1, unset)), rows(CUDA_R_32I, Numbers(count, unset));
    ASSERT_OK(cusparseXcoo2csr(handle, coo.major.get<int>(), count, m, offsets.get<int>(), base));
    EXPECT_TRUE(offsets.holds(Entries(matrix, {CUSPARSE_FORMAT_CSR, base}).major));
    ASSERT_OK(cusparseXcsr2coo(handle, offsets.get<int>(), count, m, rows.get<int>(), base));
    EXPECT_TRUE(rows.holds(coo.entries.major));
    const auto step = [&](auto function, auto last) {
      return function(handle, m, n, count, coo.values.get(), offsets.get<int>(), coo.minor.get<int>(), csc.values.get(),
                      csc.major.get<int>(), csc.minor.get<int>(), CUDA_C_32F, CUSPARSE_ACTION_NUMERIC, base,
                      CUSPARSE_CSR2CSC_ALG1, last);
    };
    size_t size = 0;
    ASSERT_OK(step(cusparseCsr2cscEx2_bufferSize, &size));
    ASSERT_OK(step(cusparseCsr2cscEx2, DeviceArray(size).get()));
    EXPECT_TRUE(csc.major.holds(csc.entries.major) && csc.minor.holds(csc.entries.minor) &&
                csc.values.holds(csc.entries.values));
  }
}

TEST(Sparse, SortsIndices) {
  const SparseHandle handle;
  const DeviceArray rows(CUDA_R_32I, {2, 0, 2, 0, 1}), columns(CUDA_R_32I, {3, 2, 1, 0, 2}),
      order(CUDA_R_32I, Numbers(5, unset)), buffer(size_t{1} << 20);
  size_t size = 0;
  ASSERT_OK(cusparseXcoosort_bufferSizeExt(handle, 3, 4, 5, rows.get<int>(), columns.get<int>(), &size));
  ASSERT_OK(cusparseCreateIdentityPermutation(handle, 5, order.get<int>()));
  ASSERT_OK(
      cusparseXcoosortByRow(handle, 3, 4, 5, rows.get<int>(), columns.get<int>(), order.get<int>(), buffer.get()));
  EXPECT_EQ(rows.read(5), (Numbers{0, 0, 1, 2, 2}));
  EXPECT_EQ(columns.read(5), (Numbers{0, 2, 2, 1, 3}));
  EXPECT_EQ(order.read(5), (Numbers{3, 1, 4, 2, 0}));
  ASSERT_OK(
      cusparseXcoosortByColumn(handle, 3, 4, 5, rows.get<int>(), columns.get<int>(), order.get<int>(), buffer.get()));
  EXPECT_EQ(order.read(5), (Numbers{3, 2, 1, 4, 0}));

  cusparseMatDescr_t kind = nullptr;
  const DeviceArray offsets(CUDA_R_32I, {1, 4, 4, 6}), indices(CUDA_R_32I, {4, 1, 2, 3, 2});
  ASSERT_OK(cusparseCreateMatDescr(&kind) + cusparseSetMatIndexBase(kind, CUSPARSE_INDEX_BASE_ONE));
  ASSERT_OK(
      cusparseXcsrsort(handle, 3, 4, 5, kind, offsets.get<int>(), indices.get<int>(), order.get<int>(), buffer.get()));
  EXPECT_EQ(indices.read(5), (Numbers{1, 2, 4, 2, 3}));
  EXPECT_EQ(order.read(5), (Numbers{2, 1, 3, 0, 4}));
  ASSERT_OK(cusparseDestroyMatDescr(kind));
}

TEST(Sparse, CombinesVectors) {
  const SparseHandle handle;
  const DeviceArray indices(CUDA_R_64I, {1, 4}), values(CUDA_R_32F, {unset, unset}), buffer(size_t{1} << 16);
  const DenseMatrix y(CUDA_R_32F, {4, 1, [](int row, int) { return row + 1; }});
  cusparseSpVecDescr_t x = nullptr;
  const std::array<float, 2> scalars{10, 2};
  float dot = 0;
  ASSERT_OK(cusparseCreateSpVec(&x, 4, 2, indices.get(), values.get(), CUSPARSE_INDEX_64I, CUSPARSE_INDEX_BASE_ONE,
                                CUDA_R_32F));
  ASSERT_OK(cusparseGather(handle, y.vector, x));
  ASSERT_OK(cusparseAxpby(handle, &scalars[0], x, &scalars[1], y.vector));
  EXPECT_TRUE(y.values.holds({12, 4, 6, 48}));
  ASSERT_OK(cusparseSpVV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, x, y.vector, &dot, CUDA_R_32F, buffer.get()));
  EXPECT_EQ(std::exchange(dot, 0), 204);
  Capture capture;
  ASSERT_OK(cusparseSetStream(handle, capture.stream));
  ASSERT_OK(cusparseSpVV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, x, y.vector, &dot, CUDA_R_32F, buffer.get()));
  capture.launch(1);
  EXPECT_EQ(dot, 204);
  ASSERT_OK(cusparseSetStream(handle, nullptr));
  ASSERT_OK(cusparseScatter(handle, x, y.vector));
  EXPECT_TRUE(y.values.holds({1, 4, 6, 4}));
  ASSERT_OK(cusparseDestroySpVec(x));
}

}  // namespace
}  // namespace drywarp::test
