// BLAS's level 1: vectors.
#include "vectors.h"

namespace drywarp::cublas {
namespace {

void deliver_result(const Handle& handle, Pointer result, std::function<Number(DeviceAccess&)> work) {
  require_openblas();
  deliver(handle.stream, "result", result, handle.scalars_on_device(), std::move(work));
}

// For nrm2 and asum.
void measure(Handle& handle, Size n, Pointer x, Size incx, Pointer result, const char* real_name,
             const char* complex_name) {
  deliver_result(handle, result, [=](DeviceAccess& device) -> double {
    if (n <= 0 || incx <= 0) return 0;
    const Vectors v(device, n, x, incx, Use::read);
    const char* name = is_complex(v.type) ? complex_name : real_name;
    return real_part_of(v.type) == CUDA_R_32F ? blas<float>(v.type, name, n, v.x, incx)
                                              : blas<double>(v.type, name, n, v.x, incx);
  });
}

void nrm2(Handle& handle, Size n, Pointer x, Size incx, Pointer result) {
  measure(handle, n, x, incx, result, "?nrm2", "#?nrm2");
}

void asum(Handle& handle, Size n, Pointer x, Size incx, Pointer result) {
  measure(handle, n, x, incx, result, "?asum", "#?asum");
}

// For amax and amin. Unlike BLAS, a card passes over a NaN wherever it stands.
void find_extreme(Handle& handle, Size n, Pointer x, Size incx, Pointer result, bool is_most) {
  deliver_result(handle, result, [=](DeviceAccess& device) -> double {
    if (n <= 0 || incx <= 0) return 0;
    const Vectors v(device, n, x, incx, Use::read);
    Size best = 0;
    with_type(v.type, [&]<class Value>(Value) {
      auto record = -std::numeric_limits<decltype(std::real(Value{}))>::infinity();
      for (Size index = 0; index < n; ++index) {
        const Value value = static_cast<const Value*>(v.x)[index * incx];
        const auto size = std::abs(std::real(value)) + std::abs(std::imag(value)), merit = is_most ? size : -size;
        if (merit > record) record = merit, best = index;
      }
    });
    return double(best + 1);
  });
}

void dot(Handle& handle, Size n, Pointer x, Size incx, Pointer y, Size incy, Pointer result, Symmetry symmetry) {
  deliver_result(handle, result, [=](DeviceAccess& device) {
    Number sum;
    if (n <= 0) return sum;
    const Vectors v(device, n, x, incx, Use::read, y, incy);
    const char* name = !is_complex(v.type) ? "?dot" : symmetry == hermitian ? "?dotc" : "?dotu";
    with_type(v.type, [&]<class Value>(Value) {
      if (incx == 1 && incy == 1) return void(sum = blas<Value>(v.type, name, n, v.x, 1, v.y, 1));
      // With other increments, OpenBLAS 0.3.21 reads one element too many, where there may be no page.
      std::vector<Value> both(2 * n);
      blas(v.type, "?copy", n, v.x, incx, &both[0], 1);
      blas(v.type, "?copy", n, v.y, incy, &both[n], 1);
      sum = blas<Value>(v.type, name, n, &both[0], 1, &both[n], 1);
    });
    return sum;
  });
}

void scal(Handle& handle, Size n, Pointer alpha, Pointer x, Size incx) {
  if (n <= 0 || incx <= 0) return;
  enqueue_unless_empty(handle, n, [=, scalar = handle.scalar("alpha", alpha)](DeviceAccess& device) {
    const Number factor = scalar.read(device);
    const Vectors v(device, n, x, incx, Use::update);
    multiply(v.type, v.x, Shape::strided(n, incx), factor);
  });
}

void axpy(Handle& handle, Size n, Pointer alpha, Pointer x, Size incx, Pointer y, Size incy) {
  if (n <= 0) return;
  enqueue_unless_empty(handle, n, [=, scalar = handle.scalar("alpha", alpha)](DeviceAccess& device) {
    const Number factor = scalar.read(device);
    if (factor == 0.0) return;
    const Vectors v(device, n, x, incx, Use::read, y, incy, Use::update);
    blas(v.type, "?axpy", n, factor, v.x, incx, v.y, incy);
  });
}

// For copy and swap.
void move(Handle& handle, Size n, Pointer x, Size incx, Pointer y, Size incy, bool swaps) {
  enqueue_unless_empty(handle, n, [=](DeviceAccess& device) {
    const Vectors v(device, n, x, incx, swaps ? Use::update : Use::read, y, incy, swaps ? Use::update : Use::write);
    blas(v.type, swaps ? "?swap" : "?copy", n, v.x, incx, v.y, incy);
  });
}

// The forms that take their types as arguments.

void nrm2_ex(Handle& handle, Size n, const void* x, Type x_type, Size incx, void* result, Type result_type,
             Type execution) {
  require_enumerated({x_type, result_type, execution});
  require_execution(x_type, arithmetic_for(x_type));
  require_types(result_type == real_part_of(x_type) && execution == arithmetic_for(result_type));
  nrm2(handle, n, {x, x_type}, incx, {result, result_type});
}

void asum_ex(Handle& handle, Size n, const void* x, Type type, Size incx, void* result, Type result_type,
             Type execution) {
  require_execution(type, execution);
  require_types(result_type == type && !is_complex(type));
  asum(handle, n, {x, type}, incx, {result, result_type});
}

void extreme_ex(Handle& handle, Size n, const void* x, Type type, Size incx, Pointer result, bool is_most) {
  require_execution(type, arithmetic_for(type));
  find_extreme(handle, n, {x, type}, incx, result, is_most);
}

void move_ex(Handle& handle, Size n, const void* x, Type type, Size incx, void* y, Type y_type, Size incy, bool swaps) {
  require_execution(type, arithmetic_for(type));
  require_types(y_type == type);
  move(handle, n, {x, type}, incx, {y, type}, incy, swaps);
}

void dot_ex(Handle& handle, Size n, const void* x, Type x_type, Size incx, const void* y, Type y_type, Size incy,
            void* result, Type result_type, Type execution, Symmetry symmetry) {
  require_enumerated({x_type, y_type, result_type, execution});
  require_execution(x_type, execution);
  require_types(y_type == x_type && result_type == x_type);
  dot(handle, n, {x, x_type}, incx, {y, y_type}, incy, {result, result_type}, symmetry);
}

void scal_ex(Handle& handle, Size n, const void* alpha, Type alpha_type, void* x, Type x_type, Size incx,
             Type execution) {
  require_enumerated({alpha_type, x_type, execution});
  require_execution(x_type, execution);
  require_types(alpha_type == execution);
  scal(handle, n, {alpha, alpha_type}, {x, x_type}, incx);
}

void axpy_ex(Handle& handle, Size n, const void* alpha, Type alpha_type, const void* x, Type x_type, Size incx, void* y,
             Type y_type, Size incy, Type execution) {
  require_enumerated({alpha_type, x_type, y_type, execution});
  require_execution(x_type, execution);
  require_types(y_type == x_type && alpha_type == execution);
  axpy(handle, n, {alpha, alpha_type}, {x, x_type}, incx, {y, y_type}, incy);
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

// clang-format off
SD(WIDE, nrm2_v2, 5, nrm2)
WIDE(Scnrm2_v2, 5, nrm2)
WIDE(Dznrm2_v2, 5, nrm2)
SD(WIDE, asum_v2, 5, asum)
WIDE(Scasum_v2, 5, asum)
WIDE(Dzasum_v2, 5, asum)
#define EXTREMES(type) WIDE(I##type##amax_v2, 5, find_extreme, true) WIDE(I##type##amin_v2, 5, find_extreme, false)
EXTREMES(s) EXTREMES(d) EXTREMES(c) EXTREMES(z)
SD(WIDE, dot_v2, 7, dot, symmetric)
CZ(WIDE, dotu_v2, 7, dot, symmetric)
CZ(WIDE, dotc_v2, 7, dot, hermitian)
SDCZ(WIDE, scal_v2, 5, scal)
WIDE(Csscal_v2, 5, scal)
WIDE(Zdscal_v2, 5, scal)
SDCZ(WIDE, axpy_v2, 7, axpy)
SDCZ(WIDE, copy_v2, 6, move, false)
SDCZ(WIDE, swap_v2, 6, move, true)
WIDE(Nrm2Ex, 8, nrm2_ex)
WIDE(AsumEx, 8, asum_ex)
WIDE(IamaxEx, 6, extreme_ex, true)
WIDE(IaminEx, 6, extreme_ex, false)
WIDE(CopyEx, 8, move_ex, false)
WIDE(SwapEx, 8, move_ex, true)
WIDE(DotEx, 11, dot_ex, symmetric)
WIDE(DotcEx, 11, dot_ex, hermitian)
WIDE(ScalEx, 8, scal_ex)
WIDE(AxpyEx, 11, axpy_ex)
    // clang-format on
