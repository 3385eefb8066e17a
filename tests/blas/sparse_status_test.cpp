// cuSPARSE's answers to bad arguments, against a card's.
#include <dlfcn.h>

#include "blas_call.h"
#include "sparse_matrices.h"

namespace drywarp::test {
namespace {

// Asks with each pointer null, and with other values in place of each number.
void change_each(
    const std::string& name, const std::vector<int64_t>& words, const std::function<void()>& between = [] {}) {
  Answers answers("cusparse" + name);
  // Whether SpMM needs its buffer depends on the kernel that a card chooses.
  for (size_t index = 0; index < words.size() - (name == "SpMM" ? 1 : 0); ++index) {
    for (const int value : words[index] > 99 ? std::vector{0} : std::vector{-1, 0, 1, 2, 77}) {
      std::vector<int64_t> changed = words;
      changed[index] = value;
      ASK(std::to_string(index) + "=" + std::to_string(value),
          call_with_words(dlsym(RTLD_DEFAULT, ("cusparse" + name).c_str()), changed));
      between();
    }
  }
}

TEST(SparseStatuses, Descriptors) {
  const SparseHandle handle;
  const DeviceArray array(size_t{1024});
  const int64_t at = word(array.get());
  void* made = nullptr;
  const int64_t result = word(&made);
  change_each("CreateCsr", {result, 3, 4, 5, at, at, at, 2, 2, 0, 0});
  change_each("CreateCsc", {result, 3, 4, 5, at, at, at, 3, 3, 0, 0});
  change_each("CreateCoo", {result, 3, 4, 5, at, at, at, 2, 0, 0});
  change_each("CreateSpVec", {result, 4, 2, at, at, 2, 0, 0});
  change_each("CreateDnVec", {result, 4, at, 0});
  change_each("CreateDnMat", {result, 3, 4, 3, at, 0, 1});
  for (const char* name : {"Create", "Destroy", "DestroySpMat", "DestroyDnVec", "DestroyDnMat", "DestroyMatDescr",
                           "SpGEMM_destroyDescr"}) {
    Answers answers(std::string("cusparse") + name);
    ASK("null", call_with_words(dlsym(RTLD_DEFAULT, (std::string("cusparse") + name).c_str()), {0}));
  }
  change_each("SetPointerMode", {word(handle), 0});
  change_each("GetVersion", {word(handle), result});
  const SparseMatrix csr(CUDA_R_32F, Matrix::identity(3)), coo(CUDA_R_32F, Matrix::identity(3), {CUSPARSE_FORMAT_COO});
  const DenseMatrix dense(CUDA_R_32F, Matrix::identity(3));
  change_each("CsrSetPointers", {word(csr.descriptor), at, at, at});
  change_each("CscSetPointers", {word(csr.descriptor), at, at, at});
  change_each("SpMatGetSize", {word(csr.descriptor), result, result, result});
  change_each("CsrGet",
              {word(coo.descriptor), result, result, result, result, result, result, result, result, result, result});
  change_each("DnVecSetValues", {word(dense.vector), at});
  change_each("DnMatSetStridedBatch", {word(dense.matrix), 2, 12});
  change_each("CsrSetStridedBatch", {word(csr.descriptor), 2, 4, 3});
  change_each("CooSetStridedBatch", {word(coo.descriptor), 2, 3});
  Answers answers("cusparse.others");
  auto* descriptor = reinterpret_cast<cusparseSpMatDescr_t*>(&made);
  ASK("empty", cusparseCreateCsr(descriptor, 3, 3, 0, nullptr, nullptr, nullptr, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                 CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  for (const auto wide : {CUSPARSE_INDEX_32I, CUSPARSE_INDEX_64I}) {
    ASK("widths", cusparseCreateCsr(descriptor, 3, 3, 1, array.get(), array.get(), array.get(), wide,
                                    cusparseIndexType_t(5 - wide), CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  }
  for (int status = 0; status <= 12; ++status) {
    answers.add(std::to_string(status), cusparseGetErrorString(cusparseStatus_t(status)));
  }
}

TEST(SparseCallStatuses, EachArgument) {
  const SparseHandle handle;
  const SparseMatrix a(CUDA_R_32F, Matrix::identity(3)), out(CUDA_R_32F, Matrix::identity(3), {}, true);
  const DenseMatrix b(CUDA_R_32F, Matrix::identity(3)), c(CUDA_R_32F, Matrix::identity(3));
  const DeviceArray buffer(size_t{1} << 20);
  size_t size = 0;
  const int64_t h = word(handle), unit = word(&one), matrix = word(a.descriptor), at = word(buffer.get()),
                wanted = word(&size);
  change_each("SpMV_bufferSize", {h, 0, unit, matrix, word(b.vector), unit, word(c.vector), 0, 0, wanted});
  change_each("SpMM_bufferSize", {h, 0, 0, unit, matrix, word(b.matrix), unit, word(c.matrix), 0, 0, wanted});
  change_each("SparseToDense_bufferSize", {h, matrix, word(b.matrix), 0, wanted});
  change_each("DenseToSparse_bufferSize", {h, word(b.matrix), word(out.descriptor), 0, wanted});
  change_each("Csr2cscEx2_bufferSize", {h, 3, 3, 3, at, at, at, at, at, at, 0, 1, 0, 1, wanted});
  change_each("Xcoosort_bufferSizeExt", {h, 3, 3, 3, at, at, wanted});
  // Captured, so that nothing runs.
  std::optional<Capture> capture;
  const auto restart = [&] { cusparseSetStream(handle, capture.emplace().stream); };
  restart();
  change_each("SpMV", {h, 0, unit, matrix, word(b.vector), unit, word(c.vector), 0, 0, at}, restart);
  change_each("SpMM", {h, 0, 0, unit, matrix, word(b.matrix), unit, word(c.matrix), 0, 0, at}, restart);
  change_each("Xcoo2csr", {h, at, 3, 3, at, 0}, restart);
  change_each("Xcsr2coo", {h, at, 3, 3, at, 0}, restart);
}

TEST(SparseProductStatuses, WhatGoesTogether) {
  const SparseHandle handle;
  const Matrix square = Matrix::identity(4);
  const std::array<double, 2> zeros{};
  const std::array types{CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF,
                         CUDA_C_32F, CUDA_C_64F, CUDA_R_8I,  CUDA_R_32I};
  // A word has a digit for each compute type.
  for (const Type of_a : types) {
    Answers vectors("cusparseSpMV.types" + std::to_string(of_a)), matrices("cusparseSpMM.types" + std::to_string(of_a));
    const SparseMatrix a(of_a, square);
    for (const Type of_c : types) {
      for (const Type of_b : of_a == of_c ? std::vector{of_a} : std::vector{of_a, of_c}) {
        const DenseMatrix b(of_b, square), c(of_c, square);
        std::string first, second;
        for (const Type compute : types) {
          first += "0123456789ab"[spmv(handle, 0, &zeros, a.descriptor, b.vector, &zeros, c.vector, compute)];
          second += "0123456789ab"[spmm(handle, 0, 0, &zeros, a.descriptor, b.matrix, &zeros, c.matrix, compute)];
        }
        vectors.add(std::to_string(of_b) + "," + std::to_string(of_c), first);
        matrices.add(std::to_string(of_b) + "," + std::to_string(of_c), second);
      }
    }
  }
  const DenseMatrix b(CUDA_R_32F, square), c(CUDA_R_32F, square), rows(CUDA_R_32F, square, true),
      small(CUDA_R_32F, Matrix::identity(3)), wide(CUDA_R_64F, square);
  for (const auto format : {CUSPARSE_FORMAT_CSR, CUSPARSE_FORMAT_CSC, CUSPARSE_FORMAT_COO}) {
    Answers answers("cusparse.format" + std::to_string(format));
    const SparseMatrix a(CUDA_R_32F, square, {format}), csr(CUDA_R_32F, square);
    for (int algorithm = 1; algorithm < 16; ++algorithm) {
      if (algorithm < 8)
        ASK("spmv" + std::to_string(algorithm),
            spmv(handle, 0, &one, a.descriptor, b.vector, &one, c.vector, CUDA_R_32F, algorithm));
      ASK("spmm" + std::to_string(algorithm),
          spmm(handle, 0, 0, &one, a.descriptor, b.matrix, &one, c.matrix, CUDA_R_32F, algorithm));
    }
    const SparseMatrix complex(CUDA_C_32F, square, {format});
    for (int variant = 0; variant < 36; ++variant) {
      const DenseMatrix in(CUDA_C_32F, square, variant % 2 == 1), out(CUDA_C_32F, square, variant / 2 % 2 == 1);
      ASK("op" + std::to_string(variant / 12) + std::to_string(variant / 4 % 3),
          spmm(handle, variant / 12, variant / 4 % 3, &zeros, complex.descriptor, in.matrix, &zeros, out.matrix,
               CUDA_C_32F));
    }
    size_t size = 0;
    ASK("x.short", spmv(handle, 0, &one, a.descriptor, small.vector, &one, c.vector, CUDA_R_32F));
    ASK("y.short", spmv(handle, 0, &one, a.descriptor, b.vector, &one, small.vector, CUDA_R_32F));
    ASK("B.short", spmm(handle, 0, 0, &one, a.descriptor, small.matrix, &one, c.matrix, CUDA_R_32F));
    ASK("orders", spmm(handle, 0, 0, &one, a.descriptor, rows.matrix, &one, c.matrix, CUDA_R_32F));
    ASK("dense.short", cusparseSparseToDense_bufferSize(handle, a.descriptor, small.matrix,
                                                        CUSPARSE_SPARSETODENSE_ALG_DEFAULT, &size));
    ASK("dense.type",
        cusparseSparseToDense_bufferSize(handle, a.descriptor, wide.matrix, CUSPARSE_SPARSETODENSE_ALG_DEFAULT, &size));
    ASK("spgemm", spgemm(handle, 0, 0, &one, a.descriptor, csr.descriptor, &zeros,
                         SparseMatrix(CUDA_R_32F, square, {}, true).descriptor, CUDA_R_32F));
  }
  Answers answers("cusparseSpGEMM");
  const SparseMatrix a(CUDA_R_32F, square);
  const auto ask = [&](const char* question, int of_a, int of_b, const SparseMatrix& right, Type compute = CUDA_R_32F) {
    ASK(question, spgemm(handle, of_a, of_b, &one, a.descriptor, right.descriptor, &zeros,
                         SparseMatrix(CUDA_R_32F, square, {}, true).descriptor, compute));
  };
  ask("opA", 1, 0, a);
  ask("opB", 0, 1, a);
  ask("compute", 0, 0, a, CUDA_R_64F);

  ask("size", 0, 0, {CUDA_R_32F, Matrix::identity(3)});
  ask("base", 0, 0, {CUDA_R_32F, square, {CUSPARSE_FORMAT_CSR, CUSPARSE_INDEX_BASE_ONE}});
  ask("width", 0, 0, {CUDA_R_32F, square, {CUSPARSE_FORMAT_CSR, CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_INDEX_64I}});
  const SparseMatrix old(CUDA_R_32F, 5.0 * square);
  ASK("beta", spgemm(handle, 0, 0, &one, a.descriptor, a.descriptor, &one, old.descriptor, CUDA_R_32F));
  answers.add("gives", std::to_string(int(old.values.read(1)[0].real())));
}

}  // namespace
}  // namespace drywarp::test
