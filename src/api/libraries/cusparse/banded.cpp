// Tridiagonal and pentadiagonal systems.
#include "older.h"

namespace drywarp::cusparse {
namespace {

struct BandedSystems {
  std::vector<Pointer> diagonals;  // the lowest first, each with an element for each row
  Pointer x;
  int64_t order, count;
  int64_t row_step, system_step;  // in `x`
  bool shares_matrix;             // otherwise the diagonals lie as `x` does
  bool pivots;

  // Gaussian elimination. A row holds its columns from `width` before its diagonal to twice that after it.
  template <class Value>
  void solve(std::span<const void* const> given, int64_t start, Value* sides) const {
    const int64_t width = std::ssize(diagonals) / 2, span = 3 * width + 1;
    std::vector<Value> band(order * span);
    const auto at = [&](int64_t row, int64_t column) -> Value& { return band[row * span + column - row + width]; };
    const auto side = [&](int64_t row) -> Value& { return sides[row * row_step]; };
    for (int64_t row = 0; row < order; ++row) {
      for (int64_t column = std::max<int64_t>(row - width, 0); column < std::min(row + width + 1, order); ++column)
        at(row, column) = static_cast<const Value*>(given[column - row + width])[start + row * row_step];
    }
    for (int64_t step = 0; step < order; ++step) {
      const int64_t bottom = std::min(step + width + 1, order), right = std::min(step + 2 * width + 1, order);
      for (int64_t row = step + 1; row < bottom && pivots; ++row) {
        if (std::abs(at(row, step)) <= std::abs(at(step, step))) continue;
        std::swap_ranges(&at(row, step), &at(row, step) + (right - step), &at(step, step));
        std::swap(side(row), side(step));
      }
      for (int64_t row = step + 1; row < bottom; ++row) {
        const Value factor = at(row, step) / at(step, step);
        for (int64_t column = step + 1; column < right; ++column) at(row, column) -= factor * at(step, column);
        side(row) -= factor * side(step);
      }
    }
    for (int64_t row = order - 1; row >= 0; --row) {
      for (int64_t column = row + 1; column < std::min(row + 2 * width + 1, order); ++column)
        side(row) -= at(row, column) * side(column);
      side(row) /= at(row, row);
    }
  }

  void enqueue(const Handle& handle, const void* buffer) const {
    require_valid(order >= 0 && count >= 0, "a size is negative");
    if (order == 0 || count == 0) return;
    replacement::enqueue(handle.stream, [*this, buffer](DeviceAccess& device) {
      const Shape shape = row_step == 1 ? Shape::matrix(order, count, system_step) : Shape::array(order * count);
      use_buffer(device, buffer);
      std::vector<const void*> given;
      given.reserve(diagonals.size());
      for (const Pointer& diagonal : diagonals)
        given.push_back(reach(device, "a diagonal", diagonal, shares_matrix ? Shape::array(order) : shape, Use::read));
      void* const sides = reach(device, "x", x, shape, Use::update);
      with_type(x.type, [&]<class Value>(Value) {
        for (int64_t system = 0; system < count; ++system)
          solve(given, shares_matrix ? 0 : system * system_step, static_cast<Value*>(sides) + system * system_step);
      });
      count_products(device, x.type, double(order) * double(count) * double(diagonals.size() + 1));
    });
  }
};

void gtsv(const Handle& handle, int m, int n, Pointer dl, Pointer d, Pointer du, Pointer b, int ldb, void* buffer,
          bool pivots) {
  require_valid(m >= 3 && ldb >= m, "`m` is less than 3, or more than `ldb`");
  BandedSystems{{dl, d, du}, b, m, n, 1, ldb, true, pivots}.enqueue(handle, buffer);
}

void gtsv_strided(const Handle& handle, int m, Pointer dl, Pointer d, Pointer du, Pointer x, int count, int stride,
                  void* buffer) {
  require_valid(m >= 3 && stride >= m && count > 0,
                "`m` is less than 3 or more than `batchStride`, or the batch is empty");
  BandedSystems{{dl, d, du}, x, m, count, 1, stride, false, false}.enqueue(handle, buffer);
}

void gtsv_interleaved(const Handle& handle, int algorithm, int m, Pointer dl, Pointer d, Pointer du, Pointer x,
                      int count, void* buffer) {
  require_valid(unsigned(algorithm) <= 2, "the algorithm is unknown");
  BandedSystems{{dl, d, du}, x, m, count, count, 1, false, algorithm != 0}.enqueue(handle, buffer);
}

void gpsv_interleaved(const Handle& handle, int algorithm, int m, Pointer ds, Pointer dl, Pointer d, Pointer du,
                      Pointer dw, Pointer x, int count, void* buffer) {
  require_valid(algorithm == 0, "the algorithm is unknown");
  BandedSystems{{ds, dl, d, du, dw}, x, m, count, count, 1, false, true}.enqueue(handle, buffer);
}

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

// clang-format off
SDCZ(ENTRY, gtsv2, 9, gtsv, true)
SDCZ(ENTRY, gtsv2_nopivot, 9, gtsv, false)
SDCZ(ENTRY, gtsv2StridedBatch, 9, gtsv_strided)
SDCZ(ENTRY, gtsvInterleavedBatch, 9, gtsv_interleaved)
SDCZ(ENTRY, gpsvInterleavedBatch, 11, gpsv_interleaved)
SDCZ(SIZE_QUERY, gtsv2_bufferSizeExt, 9)
SDCZ(SIZE_QUERY, gtsv2_nopivot_bufferSizeExt, 9)
SDCZ(SIZE_QUERY, gtsv2StridedBatch_bufferSizeExt, 9)
SDCZ(SIZE_QUERY, gtsvInterleavedBatch_bufferSizeExt, 9)
SDCZ(SIZE_QUERY, gpsvInterleavedBatch_bufferSizeExt, 11)
// clang-format on
