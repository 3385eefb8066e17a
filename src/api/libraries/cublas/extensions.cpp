// What cuBLAS adds to BLAS for single matrices: sums, scaling by a diagonal, and packing.
#include "entries.h"

namespace drywarp::cublas {
namespace {

// One of geam's two terms.
struct Addend {
  Scalar factor;
  Array array;
  char trans;
  Size leading;
};

// In tiles, for the sake of a transposed addend. An addend that is null counts as zero.
template <class Value>
void add_matrices(Size m, Size n, const std::array<Addend, 2>& addends, std::array<Number, 2> factors,
                  std::array<const void*, 2> values, Value* sum, Size ldc) {
  constexpr Size tile = 32;
  const auto term = [&](size_t which, Size row, Size column) {
    if (values[which] == nullptr) return Value{};
    const Addend& addend = addends[which];
    if (addend.trans != 'N') std::swap(row, column);
    const Value value =
        conjugate_if(addend.trans == 'C', static_cast<const Value*>(values[which])[column * addend.leading + row]);
    return narrow<Value>(factors[which]) * value;
  };
  for (Size top = 0; top < m; top += tile) {
    for (Size column = 0; column < n; ++column) {
      for (Size row = top; row < std::min(top + tile, m); ++row)
        sum[column * ldc + row] = term(0, row, column) + term(1, row, column);
    }
  }
}

void geam(Handle& handle, cublasOperation_t transa, cublasOperation_t transb, Size m, Size n, Pointer alpha, Pointer a,
          Size lda, Pointer beta, Pointer b, Size ldb, Pointer c, Size ldc) {
  const char first = letter(transa), second = letter(transb);
  require_sizes({{"m", m}, {"n", n}});
  const auto factor = [&](const char* name, Pointer pointer) {
    return pointer.address != nullptr || handle.scalars_on_device() ? handle.scalar(name, pointer) : Scalar(0);
  };
  const std::array<Addend, 2> addends{{{factor("alpha", alpha), matrix("A", a, m, n, lda, first), first, lda},
                                       {factor("beta", beta), matrix("B", b, m, n, ldb, second), second, ldb}}};
  const Array sum = matrix("C", c, m, n, ldc);
  for (const Addend& addend : addends) {
    require_valid(addend.array.pointer.address != c.address || (addend.trans == 'N' && addend.leading == ldc),
                  "an input that is also C is transposed, or has another leading dimension");
  }
  if (sum.shape.empty()) return;
  replacement::enqueue(handle.stream, [=](DeviceAccess& device) {
    std::array<Number, 2> factors;
    std::array<const void*, 2> values{};
    for (size_t which = 0; which < 2; ++which) {
      const Array& array = addends[which].array;
      factors[which] = addends[which].factor.read(device);
      if (factors[which] != 0.0) values[which] = reach(device, array.name, array.pointer, array.shape, Use::read);
    }
    void* const out = reach(device, sum.name, c, sum.shape, Use::write);
    with_type(c.type,
              [&]<class Value>(Value) { add_matrices(m, n, addends, factors, values, static_cast<Value*>(out), ldc); });
  });
}

void dgmm(Handle& handle, cublasSideMode_t mode, Size m, Size n, Pointer a, Size lda, Pointer x, Size incx, Pointer c,
          Size ldc) {
  const bool is_left = letter(mode) == 'L';
  require_sizes({{"m", m}, {"n", n}});
  const Size count = is_left ? m : n, first = incx < 0 ? (1 - count) * incx : 0;
  const auto compute = [=](const Terms& t) {
    with_type(t.type, [&]<class Value>(Value) {
      const auto *from = static_cast<const Value*>(t.in[0]), *diagonal = static_cast<const Value*>(t.in[1]) + first;
      for (Size column = 0; column < n; ++column) {
        for (Size row = 0; row < m; ++row)
          static_cast<Value*>(t.out)[column * ldc + row] =
              from[column * lda + row] * diagonal[(is_left ? row : column) * incx];
      }
    });
  };
  enqueue(handle, {.type = c.type,
                   .in = {matrix("A", a, m, n, lda), vector("x", x, count, incx)},
                   .out = matrix("C", c, m, n, ldc),
                   .products = double(m) * double(n),
                   .compute = compute});
}

void repack(const Handle& handle, cublasFillMode_t fill, Size n, Pointer a, Size lda, Pointer ap, bool packs) {
  const char uplo = letter(fill);
  require_sizes({{"n", n}});
  const Array wide = triangle("A", a, n, lda, uplo), dense = packed("AP", ap, n, uplo);
  const auto compute = [=](const Terms& t) {
    Size done = 0;
    wide.shape.for_each_run([&](size_t begin, size_t end) {
      const auto count = Size(end - begin), start = Size(begin);
      copy_matrix(t.type, count, 1, element_at(t.type, t.in[0], packs ? start : done), count,
                  element_at(t.type, t.out, packs ? done : start), count);
      done += count;
    });
  };
  enqueue(
      handle,
      {.type = a.type, .in = {packs ? wide : dense}, .out = packs ? dense : wide, .products = 1, .compute = compute});
}

void trttp(Handle& handle, cublasFillMode_t fill, Size n, Pointer a, Size lda, Pointer ap) {
  repack(handle, fill, n, a, lda, ap, true);
}
void tpttr(Handle& handle, cublasFillMode_t fill, Size n, Pointer ap, Pointer a, Size lda) {
  repack(handle, fill, n, a, lda, ap, false);
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

// clang-format off
SDCZ(WIDE, geam, 13, geam)
SDCZ(WIDE, dgmm, 10, dgmm)
SDCZ(ENTRY, trttp, 6, trttp)
SDCZ(ENTRY, tpttr, 6, tpttr)
// clang-format on
