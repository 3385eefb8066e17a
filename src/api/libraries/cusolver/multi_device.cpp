// libcusolverMg: matrices whose tiles of columns go round the devices. Each call waits for them, gathers its matrices
// on the host, and deals the results out again.
#define DISABLE_CUSOLVERMG_DEPRECATED
#define DISABLE_CUSOLVER_DEPRECATED
#pragma GCC visibility push(default)
#include <cusolverMg.h>
#pragma GCC visibility pop

#include <numeric>

#include "numeric/lapack.h"
#include "replacement/signature.h"

using namespace drywarp::numeric;
using namespace drywarp::replacement;

namespace {

using Devices = std::vector<int>;

struct Layout {
  int64_t rows, columns, tile;
  Type type;
  Devices devices;
};

Handles<Devices> handles("handle", CUSOLVER_STATUS_NOT_INITIALIZED), grids("grid", CUSOLVER_STATUS_INVALID_VALUE);
Handles<Layout> layouts("descr", CUSOLVER_STATUS_INVALID_VALUE);

void require_valid(bool condition, const char* reason) { require(condition, CUSOLVER_STATUS_INVALID_VALUE, reason); }

Devices devices_at(const int* list, int count) {
  require_valid(count > 0, "there are no devices");
  Devices devices(&on_host(list, "deviceId"), list + count);
  for (const int device : devices)
    require_valid(device >= 0 && device < services().device_count(), "there is no such device; `--gpus` gives more");
  return devices;
}

// The host's copy of a block, which starts at a row and a column that count from 1.
class Block {
 public:
  Block(const Layout& layout, void* const* parts, int row, int column, int rows, int columns, Type type)
      : layout_(layout),
        parts_(&on_host(parts, "an array of pointers")),
        row_(row - 1),
        column_(column - 1),
        rows_(rows),
        columns_(columns) {
    require_valid(rows >= 0 && columns >= 0 && row_ >= 0 && column_ >= 0 && row_ + rows <= layout.rows &&
                      column_ + columns <= layout.columns,
                  "the block does not lie within its matrix");
    require_valid(type == layout.type, "`computeType` is not the matrix's");
    elements_ = Elements(type, rows_ * columns_);
  }

  void* data() { return elements_.data(); }
  int64_t leading() const { return std::max<int64_t>(rows_, 1); }

  void* gather() { return move(cudaMemcpyDeviceToHost), data(); }
  void scatter() { move(cudaMemcpyHostToDevice); }

 private:
  void move(cudaMemcpyKind direction) {
    const int64_t size = int64_t(size_of(layout_.type)), devices = std::ssize(layout_.devices);
    for (int64_t done = 0, width = 0; done < columns_; done += width) {
      const int64_t tile = (column_ + done) / layout_.tile, within = (column_ + done) % layout_.tile;
      width = std::min(layout_.tile - within, columns_ - done);
      void* const far = static_cast<char*>(parts_[tile % devices]) +
                        ((tile / devices * layout_.tile + within) * layout_.rows + row_) * size;
      void* const near = static_cast<char*>(data()) + done * rows_ * size;
      const size_t far_pitch = layout_.rows * size, bytes = rows_ * size;
      const RowCopy rows = direction == cudaMemcpyDeviceToHost
                               ? RowCopy{near, bytes, far, far_pitch, bytes, size_t(width), direction}
                               : RowCopy{far, far_pitch, near, bytes, bytes, size_t(width), direction};
      require(services().copy(rows, nullptr, true), CUSOLVER_STATUS_EXECUTION_FAILED);
    }
  }

  Layout layout_;
  void* const* parts_;
  int64_t row_, column_, rows_, columns_;
  Elements elements_{CUDA_R_32F, 0};
};

// One row of integers, in the matrix's tiles.
Block pivots_of(Layout layout, int* const* parts, int column, int count) {
  layout.rows = 1, layout.type = CUDA_R_32I;
  return {layout, reinterpret_cast<void* const*>(parts), 1, column, 1, count, CUDA_R_32I};
}

char lower_only(cublasFillMode_t uplo) {
  require_valid(uplo == CUBLAS_FILL_MODE_LOWER, "`uplo` is not lower");
  return 'L';
}

// The body returns `info`.
Status solve(const char* function, cusolverMgHandle_t handle, int* info, const std::function<int()>& body) {
  return call(function, [&] {
    const auto wait = [&] {
      for (const int device : handles[handle])
        require(services().synchronize_device(device), CUSOLVER_STATUS_EXECUTION_FAILED);
      require(services().synchronize(nullptr), CUSOLVER_STATUS_EXECUTION_FAILED);
    };
    require_on_host(info, "info");
    require_openblas();
    wait();
    *info = body();
    wait();
  });
}

Status workspace(const char* function, cusolverMgHandle_t handle, int64_t* size) {
  return call(function, [&] { handles[handle], on_host(size, "lwork") = 64; });
}

}  // namespace

cusolverStatus_t cusolverMgCreate(cusolverMgHandle_t* handle) {
  return call(__func__, [&] { require_device(), handles.create(handle); });
}

cusolverStatus_t cusolverMgDestroy(cusolverMgHandle_t handle) {
  return call(__func__, [&] { handles.destroy(handle); });
}

cusolverStatus_t cusolverMgDeviceSelect(cusolverMgHandle_t handle, int count, int devices[]) {
  return call(__func__, [&] { handles[handle] = devices_at(devices, count); });
}

cusolverStatus_t cusolverMgCreateDeviceGrid(cudaLibMgGrid_t* grid, int32_t rows, int32_t columns,
                                            const int32_t devices[], cusolverMgGridMapping_t /*mapping*/) {
  return call(__func__, [&] {
    require_valid(rows == 1, "`numRowDevices` is not 1");
    grids.create(grid, devices_at(devices, columns));
  });
}

cusolverStatus_t cusolverMgDestroyGrid(cudaLibMgGrid_t grid) {
  return call(__func__, [&] { grids.destroy(grid); });
}

cusolverStatus_t cusolverMgCreateMatrixDesc(cudaLibMgMatrixDesc_t* layout, int64_t rows, int64_t columns,
                                            int64_t tile_rows, int64_t tile, Type type, cudaLibMgGrid_t grid) {
  return call(__func__, [&] {
    require_valid(rows >= 0 && columns >= 0 && tile_rows >= 0 && tile > 0, "a size is out of range");
    require_valid(is_known(type) && type == arithmetic_for(type), "`dataType` is none of BLAS's four");
    layouts.create(layout, {rows, columns, tile, type, grids[grid]});
  });
}

cusolverStatus_t cusolverMgDestroyMatrixDesc(cudaLibMgMatrixDesc_t layout) {
  return call(__func__, [&] { layouts.destroy(layout); });
}

cusolverStatus_t cusolverMgSyevd(cusolverMgHandle_t handle, cusolverEigMode_t job, cublasFillMode_t uplo, int n,
                                 void* a[], int row, int column, cudaLibMgMatrixDesc_t layout, void* w, Type type_of_w,
                                 Type type, void* /*work*/[], int64_t /*size*/, int* info) {
  return solve(__func__, handle, info, [&] {
    Block matrix(layouts[layout], a, row, column, n, n, type);
    require_on_host(w, "W");
    require_valid(unsigned(job) <= CUSOLVER_EIG_MODE_VECTOR && type_of_w == real_part_of(type),
                  "`jobz` is unknown, or `W` has another type");
    const int result = decompose_hermitian(type, "NV"[job], lower_only(uplo), n, matrix.gather(), matrix.leading(), w);
    return matrix.scatter(), result;
  });
}

cusolverStatus_t cusolverMgGetrf(cusolverMgHandle_t handle, int m, int n, void* a[], int row, int column,
                                 cudaLibMgMatrixDesc_t layout, int* pivots[], Type type, void* /*work*/[],
                                 int64_t /*size*/, int* info) {
  return solve(__func__, handle, info, [&] {
    Block matrix(layouts[layout], a, row, column, m, n, type);
    std::optional<Block> rows;
    if (pivots != nullptr) rows = pivots_of(layouts[layout], pivots, column, std::min(m, n));
    const int result =
        factor_lu(type, m, n, matrix.gather(), matrix.leading(), rows ? static_cast<int*>(rows->data()) : nullptr);
    if (rows) rows->scatter();
    return matrix.scatter(), result;
  });
}

cusolverStatus_t cusolverMgGetrs(cusolverMgHandle_t handle, cublasOperation_t trans, int n, int count, void* a[],
                                 int row, int column, cudaLibMgMatrixDesc_t layout, int* pivots[], void* b[], int b_row,
                                 int b_column, cudaLibMgMatrixDesc_t b_layout, Type type, void* /*work*/[],
                                 int64_t /*size*/, int* info) {
  return solve(__func__, handle, info, [&] {
    Block matrix(layouts[layout], a, row, column, n, n, type),
        sides(layouts[b_layout], b, b_row, b_column, n, count, type);
    require_valid(trans == CUBLAS_OP_N, "`TRANS` is not CUBLAS_OP_N");
    std::vector<int> rows(n);
    std::iota(rows.begin(), rows.end(), 1);
    if (pivots != nullptr)
      std::copy_n(static_cast<int*>(pivots_of(layouts[layout], pivots, column, n).gather()), n, rows.begin());
    require_valid(std::ranges::all_of(rows, [&](int pivot) { return pivot >= 1 && pivot <= n; }),
                  "a pivot is out of range");
    const int result = lapack(type, "?getrs", 'N', n, count, matrix.gather(), matrix.leading(), rows.data(),
                              sides.gather(), sides.leading());
    return sides.scatter(), result;
  });
}

cusolverStatus_t cusolverMgPotrf(cusolverMgHandle_t handle, cublasFillMode_t uplo, int n, void* a[], int row,
                                 int column, cudaLibMgMatrixDesc_t layout, Type type, void* /*work*/[],
                                 int64_t /*size*/, int* info) {
  return solve(__func__, handle, info, [&] {
    Block matrix(layouts[layout], a, row, column, n, n, type);
    const int result = lapack(type, "?potrf", lower_only(uplo), n, matrix.gather(), matrix.leading());
    return matrix.scatter(), result;
  });
}

cusolverStatus_t cusolverMgPotri(cusolverMgHandle_t handle, cublasFillMode_t uplo, int n, void* a[], int row,
                                 int column, cudaLibMgMatrixDesc_t layout, Type type, void* /*work*/[],
                                 int64_t /*size*/, int* info) {
  return solve(__func__, handle, info, [&] {
    Block matrix(layouts[layout], a, row, column, n, n, type);
    const int result = lapack(type, "?potri", lower_only(uplo), n, matrix.gather(), matrix.leading());
    // A card overwrites nearly all of the upper triangle in this way.
    mirror_triangle(type, 'L', n, matrix.data(), matrix.leading());
    return matrix.scatter(), result;
  });
}

cusolverStatus_t cusolverMgPotrs(cusolverMgHandle_t handle, cublasFillMode_t uplo, int n, int count, void* a[], int row,
                                 int column, cudaLibMgMatrixDesc_t layout, void* b[], int b_row, int b_column,
                                 cudaLibMgMatrixDesc_t b_layout, Type type, void* /*work*/[], int64_t /*size*/,
                                 int* info) {
  return solve(__func__, handle, info, [&] {
    Block matrix(layouts[layout], a, row, column, n, n, type),
        sides(layouts[b_layout], b, b_row, b_column, n, count, type);
    const int result = lapack(type, "?potrs", lower_only(uplo), n, count, matrix.gather(), matrix.leading(),
                              sides.gather(), sides.leading());
    return sides.scatter(), result;
  });
}

#define WORKSPACE(name, count, last)                                                                    \
  cusolverStatus_t cusolverMg##name##_bufferSize(PARAMETERS_OF(cusolverMg##name##_bufferSize, count)) { \
    return workspace(__func__, argument0, argument##last);                                              \
  }

WORKSPACE(Syevd, 12, 11)
WORKSPACE(Getrf, 10, 9)
WORKSPACE(Getrs, 15, 14)
WORKSPACE(Potrf, 9, 8)
WORKSPACE(Potri, 9, 8)
WORKSPACE(Potrs, 14, 13)
