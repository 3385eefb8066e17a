// Conversions between dense matrices, COO, CSR and CSC.
#include "structure.h"

namespace drywarp::cusparse {
namespace {

// What the conversions to and from a dense matrix test.
cudaStream_t prepare_conversion(cusparseHandle_t handle, const Sparse& sparse, const Dense& dense, int algorithm,
                                bool is_to_dense = false) {
  const Handle& state = handle_of(handle);
  require_valid(algorithm == 0, "the algorithm is unknown");
  require_valid(sparse.rows == dense.rows && sparse.columns == dense.columns, "the sizes do not agree");
  require_supported(sparse.is_plain() || (sparse.format == CUSPARSE_FORMAT_BLOCKED_ELL && !is_to_dense),
                    "the matrix has another format");
  require_supported(sparse.values.type == dense.values.type, "the value types differ");
  return state.stream;
}

std::vector<NewEntry> nonzeros(DeviceAccess& device, const Dense& dense, const Sparse& sparse) {
  const void* values = reach(device, "matA", dense.values, dense.shape(), Use::read);
  std::vector<NewEntry> entries;
  for (int64_t major = 0; major < sparse.majors(); ++major) {
    for (int64_t minor = 0; minor < sparse.minors(); ++minor) {
      const Number value = load(dense.values.type, values,
                                sparse.by_columns() ? dense.offset(minor, major) : dense.offset(major, minor));
      if (value != 0.0) entries.push_back({major, minor, value});
    }
  }
  return entries;
}

// The program has chosen the blocks.
void fill_blocks(DeviceAccess& device, const Dense& dense, const Sparse& sparse) {
  const Type type = dense.values.type;
  const Structure structure(device, sparse);
  const void* const values = reach(device, "matA", dense.values, dense.shape(), Use::read);
  void* const out = reach(device, "ellValue", sparse.values, Shape::array(structure.entries()), Use::write);
  scale(type, out, Shape::array(structure.entries()), 0);
  structure.for_each([&](int64_t row, int64_t column, int64_t entry) {
    store(type, out, entry, load(type, values, dense.offset(row, column)));
  });
}

struct Transposition {
  cusparseHandle_t handle;
  Sparse csr, csc;
  cusparseAction_t action;
  cusparseCsr2CscAlg_t algorithm;

  void validate() const {
    handle_of(handle);
    require_valid(csr.rows >= 0 && csr.columns >= 0 && csr.entries >= 0, "a size is negative");
    require_base(csr.base);
    require_valid(unsigned(action) <= CUSPARSE_ACTION_NUMERIC && algorithm == CUSPARSE_CSR2CSC_ALG1,
                  "the action or the algorithm is unknown");
    require_value_type(csr.values.type);
    for (const Sparse* matrix : {&csr, &csc}) {
      require_valid(csr.entries == 0 || (matrix->major.address != nullptr && matrix->minor.address != nullptr &&
                                         (matrix->values.address != nullptr || action == CUSPARSE_ACTION_SYMBOLIC)),
                    "an array is null");
    }
  }

  void run(DeviceAccess& device) const {
    const bool has_values = action == CUSPARSE_ACTION_NUMERIC;
    const Structure structure(device, csr);
    const void* values =
        reach(device, "csrVal", csr.values, Shape::array(has_values ? structure.entries() : 0), Use::read);
    std::vector<NewEntry> entries;
    structure.for_each([&](int64_t row, int64_t column, int64_t entry) {
      entries.push_back({column, row, has_values ? load(csr.values.type, values, entry) : 0});
    });
    std::ranges::stable_sort(entries, {}, &NewEntry::major);
    write_matrix(device, csc, entries, has_values ? Parts::all : Parts::indices);
  }
};

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

cusparseStatus_t cusparseSparseToDense_bufferSize(cusparseHandle_t handle, cusparseConstSpMatDescr_t from,
                                                  cusparseDnMatDescr_t to, cusparseSparseToDenseAlg_t algorithm,
                                                  size_t* size) {
  return call(__func__, [&] {
    prepare_conversion(handle, object_of(from), object_of(to), algorithm, true);
    ask_for_buffer(size);
  });
}

cusparseStatus_t cusparseSparseToDense(cusparseHandle_t handle, cusparseConstSpMatDescr_t from, cusparseDnMatDescr_t to,
                                       cusparseSparseToDenseAlg_t algorithm, void* buffer) {
  return call(__func__, [&] {
    const Sparse sparse = object_of(from);
    const Dense dense = object_of(to);
    require(dense.values.type != CUDA_R_32I, CUSPARSE_STATUS_INTERNAL_ERROR, "the values are integers of 32 bits");
    enqueue(prepare_conversion(handle, sparse, dense, algorithm, true), [=](DeviceAccess& device) {
      use_buffer(device, buffer);
      const Type type = dense.values.type;
      const Structure structure(device, sparse);
      const void* values =
          reach(device, array_names(sparse.format)[2], sparse.values, Shape::array(structure.entries()), Use::read);
      auto* const out = static_cast<std::byte*>(reach(device, "matB", dense.values, dense.shape(), Use::write));
      dense.shape().for_each_run([&](size_t begin, size_t end) {
        std::fill(out + begin * size_of(type), out + end * size_of(type), std::byte{});
      });
      structure.for_each([&](int64_t row, int64_t column, int64_t entry) {
        store(type, out, dense.offset(row, column), load(type, values, entry));
      });
    });
  });
}

cusparseStatus_t cusparseDenseToSparse_bufferSize(cusparseHandle_t handle, cusparseConstDnMatDescr_t from,
                                                  cusparseSpMatDescr_t to, cusparseDenseToSparseAlg_t algorithm,
                                                  size_t* size) {
  return call(__func__, [&] {
    prepare_conversion(handle, object_of(to), object_of(from), algorithm);
    ask_for_buffer(size);
  });
}

cusparseStatus_t cusparseDenseToSparse_analysis(cusparseHandle_t handle, cusparseConstDnMatDescr_t from,
                                                cusparseSpMatDescr_t to, cusparseDenseToSparseAlg_t algorithm,
                                                void* buffer) {
  return call(__func__, [&] {
    const Sparse sparse = object_of(to);
    const Dense dense = object_of(from);
    cudaStream_t stream = prepare_conversion(handle, sparse, dense, algorithm);
    if (!sparse.is_plain()) return;
    const auto count = std::make_shared<int64_t>();
    enqueue_and_wait(stream, [=](DeviceAccess& device) {
      use_buffer(device, buffer);
      const std::vector<NewEntry> entries = nonzeros(device, dense, sparse);
      write_matrix(device, sparse, entries, Parts::offsets);
      *count = int64_t(entries.size());
    });
    object_of(to).entries = *count;
  });
}

cusparseStatus_t cusparseDenseToSparse_convert(cusparseHandle_t handle, cusparseConstDnMatDescr_t from,
                                               cusparseSpMatDescr_t to, cusparseDenseToSparseAlg_t algorithm,
                                               void* buffer) {
  return call(__func__, [&] {
    const Sparse sparse = object_of(to);
    const Dense dense = object_of(from);
    enqueue(prepare_conversion(handle, sparse, dense, algorithm), [=](DeviceAccess& device) {
      use_buffer(device, buffer);
      sparse.is_plain() ? write_matrix(device, sparse, nonzeros(device, dense, sparse))
                        : fill_blocks(device, dense, sparse);
    });
  });
}

#define TRANSPOSITION_STEP(name, last, step)                                                                        \
  cusparseStatus_t name(cusparseHandle_t handle, int m, int n, int entries, const void* values, const int* offsets, \
                        const int* columns, void* new_values, int* new_offsets, int* rows, cudaDataType type,       \
                        cusparseAction_t action, cusparseIndexBase_t base, cusparseCsr2CscAlg_t algorithm, last) {  \
    return call(__func__, [&] {                                                                                     \
      const Transposition work{handle,                                                                              \
                               {CUSPARSE_FORMAT_CSR, m, n, entries, offsets, columns, {values, type}, base},        \
                               {CUSPARSE_FORMAT_CSC, m, n, entries, new_offsets, rows, {new_values, type}, base},   \
                               action,                                                                              \
                               algorithm};                                                                          \
      work.validate();                                                                                              \
      step;                                                                                                         \
    });                                                                                                             \
  }

TRANSPOSITION_STEP(cusparseCsr2cscEx2_bufferSize, size_t* size, ask_for_buffer(size))
TRANSPOSITION_STEP(cusparseCsr2cscEx2, void* buffer, enqueue(handle_of(handle).stream, [=](DeviceAccess& device) {
                     use_buffer(device, buffer), work.run(device);
                   }))

cusparseStatus_t cusparseXcoo2csr(cusparseHandle_t handle, const int* rows, int entries, int m, int* offsets,
                                  cusparseIndexBase_t base) {
  return call(__func__, [&] {
    const Handle& state = older_handle_of(handle);
    require_base(base);
    require_valid(entries >= 0 && m >= 0, "a size is negative");
    if (m == 0) return;
    enqueue(state.stream, [=](DeviceAccess& device) {
      const Indices from(device, "cooRowInd", rows, entries, base, Use::read);
      from.require_rising(device, entries, m - 1);
      const Indices to(device, "csrRowPtr", offsets, int64_t{m} + 1, base, Use::write);
      for (int64_t row = 0, entry = 0; row <= m; ++row) {
        while (entry < entries && from[entry] < row) ++entry;
        to.set(row, entry);
      }
    });
  });
}

cusparseStatus_t cusparseXcsr2coo(cusparseHandle_t handle, const int* offsets, int entries, int m, int* rows,
                                  cusparseIndexBase_t base) {
  return call(__func__, [&] {
    const Handle& state = older_handle_of(handle);
    require_base(base);
    require_valid(entries >= 0 && m >= 0, "a size is negative");
    if (m == 0 || entries == 0) return;
    enqueue(state.stream, [=](DeviceAccess& device) {
      const Indices from(device, "csrRowPtr", offsets, int64_t{m} + 1, base, Use::read);
      from.require_rising(device, int64_t{m} + 1, entries);
      const Indices to(device, "cooRowInd", rows, from[m], base, Use::write);
      for (int64_t row = 0; row < m; ++row) {
        for (int64_t entry = from[row]; entry < from[row + 1]; ++entry) to.set(entry, row);
      }
    });
  });
}
