// The product of two sparse matrices, in the steps that let the program allocate its result.
#include "structure.h"

namespace drywarp::cusparse {
namespace {

struct Progress {
  bool is_estimated = false;
  int64_t products = 0;
  std::shared_ptr<const std::vector<NewEntry>> result;  // without alpha
};

Handles<Progress> progresses("spgemmDescr", CUSPARSE_STATUS_INVALID_VALUE);

struct SparseProduct {
  SparseProduct(cusparseHandle_t handle, cusparseOperation_t of_a, cusparseOperation_t of_b, const void* given_alpha,
                cusparseConstSpMatDescr_t left, cusparseConstSpMatDescr_t right, const void* given_beta,
                cusparseSpMatDescr_t result, Type compute, cusparseSpGEMMAlg_t algorithm,
                cusparseSpGEMMDescr_t descriptor)
      : state(handle_of(handle)),
        a(object_of(left)),
        b(object_of(right)),
        c(object_of(result)),
        progress(progresses[descriptor]),
        alpha(given_alpha),
        beta(given_beta) {
    for (const cusparseOperation_t operation : {of_a, of_b}) {
      require_operation(operation, compute);
      require_value_type(compute);
      require_supported(operation == CUSPARSE_OPERATION_NON_TRANSPOSE, "SpGEMM takes no transposes");
    }
    require_valid(alpha != nullptr && beta != nullptr, "`alpha` or `beta` is null");
    require_valid(unsigned(algorithm) <= CUSPARSE_SPGEMM_ALG3, "the algorithm is unknown");
    require_valid(a.columns == b.rows && a.rows == c.rows && b.columns == c.columns, "the sizes do not agree");
    for (const Sparse* matrix : std::array<const Sparse*, 3>{&a, &b, &c}) {
      require_supported(matrix->format == CUSPARSE_FORMAT_CSR, "a matrix is not in CSR");
      require_supported(matrix->values.type == compute, "a matrix is not of the compute type");
      require_supported(matrix->major.type == a.major.type && matrix->base == a.base,
                        "the indices differ in width or base");
    }
  }

  void estimate() const {
    const auto count = std::make_shared<int64_t>();
    enqueue_and_wait(state.stream, [count, left = a, right = b](DeviceAccess& device) {
      const Structure first(device, left), second(device, right);
      if (second.entries() == 0) return;
      first.for_each([&](int64_t /*row*/, int64_t inner, int64_t /*entry*/) {
        *count += second.major()[inner + 1] - second.major()[inner];
      });
    });
    progress = {true, *count};
  }

  void compute(bool has_values = true) const {
    require_valid(progress.is_estimated, "cusparseSpGEMM_workEstimation has not been given its buffer");
    const auto result = std::make_shared<std::vector<NewEntry>>();
    enqueue_and_wait(state.stream,
                     [result, has_values, left = a, right = b, products = progress.products](DeviceAccess& device) {
                       *result = multiply(device, left, right, has_values);
                       count_products(device, arithmetic_for(left.values.type), double(products));
                     });
    progress.result = result;
    c.entries = int64_t(result->size());
  }

  // Gustavson's method: a row of the result at a time. Sums that cancel stay, as on a card.
  static std::vector<NewEntry> multiply(DeviceAccess& device, const Sparse& left, const Sparse& right,
                                        bool has_values = true) {
    const Structure first(device, left), second(device, right);
    if (first.entries() == 0 || second.entries() == 0) return {};
    const Type type = left.values.type;
    const void* left_values =
        reach(device, "matA", left.values, Shape::array(has_values ? first.entries() : 0), Use::read);
    const void* right_values =
        reach(device, "matB", right.values, Shape::array(has_values ? second.entries() : 0), Use::read);
    std::vector<NewEntry> result;
    std::vector<int64_t> places(right.columns, -1);  // of each column's latest entry
    for (int64_t row = 0; row < left.rows; ++row) {
      const auto start = int64_t(result.size());
      for (int64_t entry = first.major()[row]; entry < first.major()[row + 1]; ++entry) {
        const int64_t inner = first.minor()[entry];
        const Number factor = has_values ? load(type, left_values, entry) : 0;
        for (int64_t other = second.major()[inner]; other < second.major()[inner + 1]; ++other) {
          const int64_t column = second.minor()[other];
          if (places[column] < start) {
            places[column] = int64_t(result.size());
            result.push_back({row, column});
          }
          if (has_values) result[places[column]].value += factor * load(type, right_values, other);
        }
      }
      std::ranges::sort(result.begin() + start, result.end(), {}, &NewEntry::minor);
    }
    return result;
  }

  void copy_pattern() const {
    require_valid(progress.result != nullptr, "cusparseSpGEMMreuse_nnz has not been given its buffers");
    enqueue(state.stream, [matrix = c, result = progress.result](DeviceAccess& device) {
      write_matrix(device, matrix, *result, Parts::indices);
    });
  }

  void copy(bool multiplies_again = false) const {
    require_valid(progress.result != nullptr, "cusparseSpGEMM_compute has not been given its buffer");
    const Type type = c.values.type;
    enqueue(state.stream, [multiplies_again, left = a, right = b, matrix = c, result = progress.result,
                           first = state.scalar("alpha", alpha, type), second = state.scalar("beta", beta, type),
                           type](DeviceAccess& device) {
      const Number factor = first.read(device), kept = second.read(device);
      std::vector<NewEntry> entries = multiplies_again ? multiply(device, left, right) : *result;
      const void* old = reach(device, "matC", matrix.values, Shape::array(kept == 0.0 ? 0 : entries.size()), Use::read);
      for (size_t index = 0; index < entries.size(); ++index)
        entries[index].value = factor * entries[index].value + (old != nullptr ? kept * load(type, old, index) : 0.0);
      write_matrix(device, matrix, entries);
    });
  }

  const Handle& state;
  const Sparse &a, &b;
  Sparse& c;
  Progress& progress;
  const void *alpha, *beta;
};

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

cusparseStatus_t cusparseSpGEMM_createDescr(cusparseSpGEMMDescr_t* descriptor) {
  return call(__func__, [&] { progresses.create(descriptor); });
}

cusparseStatus_t cusparseSpGEMM_destroyDescr(cusparseSpGEMMDescr_t descriptor) {
  return call(__func__, [&] {
    if (descriptor != nullptr) progresses.destroy(descriptor);
  });
}

cusparseStatus_t cusparseSpGEMM_getNumProducts(cusparseSpGEMMDescr_t descriptor, int64_t* products) {
  return call(__func__, [&] { on_host(products, "num_prods") = progresses[descriptor].products; });
}

#define SPGEMM_PARAMETERS                                                                                 \
  cusparseHandle_t handle, cusparseOperation_t of_a, cusparseOperation_t of_b, const void *alpha,         \
      cusparseConstSpMatDescr_t a, cusparseConstSpMatDescr_t b, const void *beta, cusparseSpMatDescr_t c, \
      cudaDataType type, cusparseSpGEMMAlg_t algorithm, cusparseSpGEMMDescr_t descriptor
#define SPGEMM_ARGUMENTS handle, of_a, of_b, alpha, a, b, beta, c, type, algorithm, descriptor

cusparseStatus_t cusparseSpGEMM_workEstimation(SPGEMM_PARAMETERS, size_t* size, void* buffer) {
  return call(__func__, [&] {
    const SparseProduct product(SPGEMM_ARGUMENTS);
    buffer == nullptr ? ask_for_buffer(size) : product.estimate();
  });
}

cusparseStatus_t cusparseSpGEMM_estimateMemory(SPGEMM_PARAMETERS, float /*chunk_fraction*/, size_t* own_size,
                                               void* buffer, size_t* size) {
  return call(__func__, [&] {
    const SparseProduct product(SPGEMM_ARGUMENTS);
    ask_for_buffer(buffer == nullptr ? own_size : size);
  });
}

cusparseStatus_t cusparseSpGEMM_compute(SPGEMM_PARAMETERS, size_t* size, void* buffer) {
  return call(__func__, [&] {
    const SparseProduct product(SPGEMM_ARGUMENTS);
    require(algorithm != CUSPARSE_SPGEMM_CSR_ALG_DETERMINITIC && algorithm != CUSPARSE_SPGEMM_CSR_ALG_NONDETERMINITIC,
            CUSPARSE_STATUS_INTERNAL_ERROR, "the algorithm is one of cusparseSpGEMMreuse's");
    if (buffer == nullptr) return ask_for_buffer(size);
    require(on_host(size, "bufferSize2") >= buffer_size, CUSPARSE_STATUS_INSUFFICIENT_RESOURCES,
            "the buffer is too small");
    product.compute();
  });
}

cusparseStatus_t cusparseSpGEMM_copy(SPGEMM_PARAMETERS) {
  return call(__func__, [&] { SparseProduct(SPGEMM_ARGUMENTS).copy(); });
}

// The same in other steps, of which the last may be repeated with new values.

#define REUSE_PARAMETERS                                                                                    \
  cusparseHandle_t handle, cusparseOperation_t of_a, cusparseOperation_t of_b, cusparseConstSpMatDescr_t a, \
      cusparseConstSpMatDescr_t b, cusparseSpMatDescr_t c, cusparseSpGEMMAlg_t algorithm,                   \
      cusparseSpGEMMDescr_t descriptor
// These steps have no scalars, for which any address will do.
#define REUSE_ARGUMENTS handle, of_a, of_b, handle, a, b, handle, c, object_of(a).values.type, algorithm, descriptor

cusparseStatus_t cusparseSpGEMMreuse_workEstimation(REUSE_PARAMETERS, size_t* size, void* buffer) {
  return call(__func__, [&] {
    const SparseProduct product(REUSE_ARGUMENTS);
    buffer == nullptr ? ask_for_buffer(size) : product.estimate();
  });
}

cusparseStatus_t cusparseSpGEMMreuse_nnz(REUSE_PARAMETERS, size_t* first_size, void* buffer, size_t* second_size,
                                         void* /*second*/, size_t* third_size, void* /*third*/) {
  return call(__func__, [&] {
    const SparseProduct product(REUSE_ARGUMENTS);
    if (buffer != nullptr) return product.compute(false);
    for (size_t* size : {first_size, second_size, third_size}) ask_for_buffer(size);
  });
}

cusparseStatus_t cusparseSpGEMMreuse_copy(REUSE_PARAMETERS, size_t* size, void* buffer) {
  return call(__func__, [&] {
    const SparseProduct product(REUSE_ARGUMENTS);
    buffer == nullptr ? ask_for_buffer(size) : product.copy_pattern();
  });
}

cusparseStatus_t cusparseSpGEMMreuse_compute(SPGEMM_PARAMETERS) {
  return call(__func__, [&] { SparseProduct(SPGEMM_ARGUMENTS).copy(true); });
}
