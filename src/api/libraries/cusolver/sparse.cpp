// The direct solvers of cuSOLVER's sparse API. They factor the band that holds the matrix.
#include "sparse.h"

#include <dlfcn.h>

namespace drywarp::cusolver {

// The descriptor is cuSPARSE's, which the program has loaded in order to make one.
int index_base_of(cusparseMatDescr_t descriptor) {
  require(descriptor != nullptr, CUSOLVER_STATUS_MATRIX_TYPE_NOT_SUPPORTED, "`descrA` is null");
  static void* const library = dlopen("libcusparse.so.12", RTLD_LAZY);
  const auto ask = [&](const char* name) {
    return reinterpret_cast<int (*)(cusparseMatDescr_t)>(dlsym(library, name))(descriptor);
  };
  require(ask("cusparseGetMatType") == CUSPARSE_MATRIX_TYPE_GENERAL, CUSOLVER_STATUS_MATRIX_TYPE_NOT_SUPPORTED,
          "the matrix type is not general");
  return ask("cusparseGetMatIndexBase");
}

namespace {

enum class Method : uint8_t { qr, cholesky, lu };

struct Triplet {
  Size row, column;
  Number value;
};

// LAPACK has no QR for bands, so a larger square matrix gets LU.
constexpr int largest_square_qr = 1024;

struct SparseSystem {
  int m, n, entries, base;
  Pointer values, offsets, columns, b, x;

  void validate() const {
    require(m > 0 && n > 0 && m >= n && entries >= 0, CUSOLVER_STATUS_INVALID_VALUE, "a size is out of range");
    require_openblas();
  }

  std::vector<Triplet> read(DeviceAccess& device, Size batch) const {
    const auto* const starts =
        static_cast<const int*>(reach(device, "csrRowPtr", offsets, Shape::array(m + 1), Use::read));
    const auto* const places =
        static_cast<const int*>(reach(device, "csrColInd", columns, Shape::array(entries), Use::read));
    const void* const given =
        reach(device, "csrVal", values.with_stride(entries), Shape::array(entries), Use::read, batch);
    std::vector<Triplet> matrix;
    for (int row = 0; row < m; ++row) {
      for (Size entry = Size{starts[row]} - base; entry < Size{starts[row + 1]} - base; ++entry) {
        if (entry < 0 || entry >= entries || places[entry] < base || places[entry] - base >= n)
          device.fault("finds an index out of range in row " + std::to_string(row));
        matrix.push_back({row, places[entry] - base, load(values.type, given, entry)});
      }
    }
    return matrix;
  }

  // Returns the first row whose pivot is within the tolerance, or -1.
  int solve(DeviceAccess& device, Method method, double tolerance, Size batch = 0) const {
    const Type type = values.type;
    std::vector<Triplet> matrix = read(device, batch);
    if (method == Method::qr && m == n && n > largest_square_qr) method = Method::lu;
    if (method == Method::cholesky) std::erase_if(matrix, [](const Triplet& each) { return each.column > each.row; });
    Size below = 0, above = 0;
    for (const Triplet& each : matrix)
      below = std::max(below, each.row - each.column), above = std::max(above, each.column - each.row);
    // The first element of the diagonal, and the step from each to the next.
    const Size first = method == Method::lu ? below + above : 0,
               step = method == Method::qr ? m + 1 : first + below + 1;
    if (step * n > Size{1} << 29)
      throw std::runtime_error("a sparse matrix whose band has more than 2^29 elements is not supported");
    Elements a(type, step * n), sides(type, m);
    for (const auto& [row, column, value] : matrix) {
      const Size index = first + column * step + row - column;
      store(type, a.data(), index, load(type, a.data(), index) + value);
    }
    copy_matrix(type, m, 1, reach(device, "b", b.with_stride(m), Shape::array(m), Use::read, batch), m, sides.data(),
                m);
    int sound = n;
    if (method == Method::qr) {
      solve_least_squares(type, m, n, 1, a.data(), m, sides.data(), m);
    } else if (method == Method::lu) {
      std::vector<int> rows(n);
      lapack(type, "?gbsv", n, below, above, 1, a.data(), step, rows.data(), sides.data(), n);
    } else if (const int info = lapack(type, "?pbsv", 'L', n, below, 1, a.data(), step, sides.data(), n)) {
      sound = info - 1;
    }
    copy_matrix(type, n, 1, sides.data(), n, reach(device, "x", x.with_stride(n), Shape::array(n), Use::write, batch),
                n);
    count_products(device, type, double(entries) * std::sqrt(double(n)));
    for (int row = 0; row < sound; ++row) {
      if (std::abs(load(type, a.data(), first + row * step)) <= tolerance) return row;
    }
    return sound == n ? -1 : sound;
  }
};

// The order of elimination changes no result.
Status solve_sparse(const char* function, Method method, bool is_on_host, cusolverSpHandle_t handle, int m, int entries,
                    cusparseMatDescr_t descriptor, Pointer values, const int* offsets, const int* columns, Pointer b,
                    double tolerance, int reorder, Pointer x, int* singularity) {
  return call(function, [&] {
    cudaStream_t stream = handle_of(handle).stream;
    SparseSystem system{m, m, entries, index_base_of(descriptor), values, offsets, columns, b, x};
    on_host(singularity, "singularity") = 0;
    require(unsigned(reorder) <= 3, CUSOLVER_STATUS_INVALID_VALUE, "`reorder` is unknown");
    system.validate();
    for (Pointer* array : {&system.values, &system.offsets, &system.columns, &system.b, &system.x}) {
      if (is_on_host) require_on_host(array->address, "an array");
      array->is_on_host = is_on_host;
    }
    deliver(stream, "singularity", singularity, false,
            [=](DeviceAccess& device) { return system.solve(device, method, tolerance); });
  });
}

struct BatchAnalysis {};
Handles<BatchAnalysis> batch_analyses("info", CUSOLVER_STATUS_INVALID_VALUE);

Status solve_batch(const char* function, cusolverSpHandle_t handle, int m, int n, int entries,
                   cusparseMatDescr_t descriptor, Pointer values, const int* offsets, const int* columns, Pointer b,
                   Pointer x, int batches, csrqrInfo_t info, void* buffer) {
  return call(function, [&] {
    cudaStream_t stream = handle_of(handle).stream;
    batch_analyses[info];
    const SparseSystem system{m, n, entries, index_base_of(descriptor), values, offsets, columns, b, x};
    system.validate();
    enqueue(stream, [=](DeviceAccess& device) {
      use_workspace(device, "pBuffer", buffer, workspace_size);
      for (int batch = 0; batch < batches; ++batch) system.solve(device, Method::qr, 0, batch);
    });
  });
}

}  // namespace
}  // namespace drywarp::cusolver

using namespace drywarp::cusolver;

#define SPARSE_ENTRY(name, count, routine, ...)                                                 \
  cusolverStatus_t cusolverSp##name(PARAMETERS_OF(cusolverSp##name, count)) {                   \
    return routine(__func__ __VA_OPT__(, ) __VA_ARGS__, ARGUMENTS_OF(cusolverSp##name, count)); \
  }
#define BATCH_QUERY(name, count)                                              \
  cusolverStatus_t cusolverSp##name(PARAMETERS_OF(cusolverSp##name, count)) { \
    return query(__func__, argument0, argument11, argument10);                \
  }

// clang-format off
SDCZ(SPARSE_ENTRY, csrlsvqr, 12, solve_sparse, Method::qr, false)
SDCZ(SPARSE_ENTRY, csrlsvqrHost, 12, solve_sparse, Method::qr, true)
SDCZ(SPARSE_ENTRY, csrlsvchol, 12, solve_sparse, Method::cholesky, false)
SDCZ(SPARSE_ENTRY, csrlsvcholHost, 12, solve_sparse, Method::cholesky, true)
SDCZ(SPARSE_ENTRY, csrlsvluHost, 12, solve_sparse, Method::lu, true)
SDCZ(SPARSE_ENTRY, csrqrsvBatched, 13, solve_batch)
SDCZ(BATCH_QUERY, csrqrBufferInfoBatched, 12)
// clang-format on

cusolverStatus_t cusolverSpCreateCsrqrInfo(csrqrInfo_t* info) {
  return call(__func__, [&] { batch_analyses.create(info); });
}
cusolverStatus_t cusolverSpDestroyCsrqrInfo(csrqrInfo_t info) {
  return call(__func__, [&] { batch_analyses.destroy(info); });
}

cusolverStatus_t cusolverSpXcsrqrAnalysisBatched(cusolverSpHandle_t handle, int m, int n, int entries,
                                                 cusparseMatDescr_t descriptor, const int* /*offsets*/,
                                                 const int* /*columns*/, csrqrInfo_t info) {
  return call(__func__, [&] {
    handle_of(handle), batch_analyses[info];
    SparseSystem{m, n, entries, index_base_of(descriptor)}.validate();
  });
}
