// BLAS's level 1: vectors and plane rotations.
#include "entries.h"

namespace drywarp::cublas {
namespace {

// The two vectors of a routine, in the type in which it computes.
struct Vectors {
  Vectors(DeviceAccess& device, Size n, Pointer given_x, Size incx, Use use_x, std::optional<Pointer> given_y = {},
          Size incy = 0, Use use_y = Use::read)
      : type(arithmetic_for(given_x.type)), staging(device, type) {
    x = staging.use("x", given_x, Shape::strided(n, std::abs(incx)), use_x);
    if (given_y) y = staging.use("y", *given_y, Shape::strided(n, std::abs(incy)), use_y);
    count_products(device, type, double(n));
  }
  Vectors(const Vectors&) = delete;
  Vectors& operator=(const Vectors&) = delete;
  ~Vectors() { staging.write_back(); }

  Type type;
  Staging staging;
  void* x = nullptr;
  void* y = nullptr;
};

void enqueue_unless_empty(const Handle& handle, Size n, Work work) {
  if (n <= 0) return;
  require_openblas();
  replacement::enqueue(handle.stream, std::move(work));
}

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

// For amax and amin.
void find_extreme(Handle& handle, Size n, Pointer x, Size incx, Pointer result, const char* name) {
  deliver_result(handle, result, [=](DeviceAccess& device) {
    if (n <= 0 || incx <= 0) return 0;
    const Vectors v(device, n, x, incx, Use::read);
    return blas<int>(v.type, name, n, v.x, incx);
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
    // A card keeps a NaN, which OpenBLAS would clear.
    for (Size index = 0; index < n && factor == 0.0; ++index)
      store(v.type, v.x, index * incx, 0.0 * load(v.type, v.x, index * incx));
    if (factor != 0.0)
      blas(v.type, is_complex(v.type) && !is_complex(alpha.type) ? "?#scal" : "?scal", n, factor, v.x, incx);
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

void rot(Handle& handle, Size n, Pointer x, Size incx, Pointer y, Size incy, Pointer c, Pointer s) {
  if (n <= 0) return;
  enqueue_unless_empty(handle, n,
                       [=, cosine = handle.scalar("c", c), sine = handle.scalar("s", s)](DeviceAccess& device) {
                         const Number first = cosine.read(device), second = sine.read(device);
                         const Vectors v(device, n, x, incx, Use::update, y, incy, Use::update);
                         blas(v.type, is_complex(v.type) && !is_complex(s.type) ? "?#rot" : "?rot", n, v.x, incx, v.y,
                              incy, first, second);
                       });
}

// Which of a modified rotation's four entries its flag leaves to be stored.
Shape entries_for(double flag) {
  return flag == -1  ? Shape::array(4)
         : flag == 0 ? Shape{3, {}, {1}}
         : flag == 1 ? Shape::strided(2, 3)
                     : Shape::array(0);
}

// Stands for the device where the scalars are the host's.
class HostScalars final : public DeviceAccess {
 public:
  void* reach(const drywarp::runtime::Operand& operand) override {
    require_on_host(operand.start, operand.name);
    return const_cast<void*>(operand.start);
  }
  [[noreturn]] void fault(std::string_view what) override { fail(CUBLAS_STATUS_INVALID_VALUE, std::string(what)); }
  void count(double /*operations*/, Arithmetic /*unit*/) override {}
};

// Large enough for either precision.
using Rotation = std::array<double, 5>;

Rotation read_rotation(DeviceAccess& memory, Pointer param) {
  Rotation rotation{};
  const Number flag = load(param.type, reach(memory, "param", param, {}, Use::read));
  store(param.type, rotation.data(), 0, flag);
  const Shape shape = entries_for(flag.real());
  const void* entries = reach(memory, "param", param.with_stride(1), shape, Use::read, 1);
  shape.for_each_run([&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index)
      store(param.type, rotation.data(), 1 + index, load(param.type, entries, index));
  });
  return rotation;
}

void rotm(Handle& handle, Size n, Pointer x, Size incx, Pointer y, Size incy, Pointer param) {
  if (n <= 0) return;
  HostScalars host;
  const std::optional<Rotation> known =
      handle.scalars_on_device() ? std::nullopt : std::optional(read_rotation(host, param));
  enqueue_unless_empty(handle, n, [=](DeviceAccess& device) {
    const Rotation rotation = known ? *known : read_rotation(device, param);
    const Vectors v(device, n, x, incx, Use::update, y, incy, Use::update);
    blas(v.type, "?rotm", n, v.x, incx, v.y, incy, rotation.data());
  });
}

void run_on_scalars(const Handle& handle, Work work) {
  if (handle.scalars_on_device()) return enqueue_unless_empty(handle, 1, std::move(work));
  require_openblas();
  HostScalars host;
  work(host);
}

void rotg(Handle& handle, Pointer a, Pointer b, Pointer c, Pointer s) {
  run_on_scalars(handle, [=](DeviceAccess& memory) {
    void* const first = reach(memory, "a", a, {}, Use::update);
    void* const second = reach(memory, "b", b, {}, Use::update);
    blas(a.type, "?rotg", first, second, reach(memory, "c", c, {}, Use::write), reach(memory, "s", s, {}, Use::write));
  });
}

void rotmg(Handle& handle, Pointer d1, Pointer d2, Pointer x1, Pointer y1, Pointer param) {
  run_on_scalars(handle, [=](DeviceAccess& memory) {
    blas(d1.type, "?rotmg", reach(memory, "d1", d1, {}, Use::update), reach(memory, "d2", d2, {}, Use::update),
         reach(memory, "x1", x1, {}, Use::update), reach(memory, "y1", y1, {}, Use::read),
         reach(memory, "param", param, Shape::array(5), Use::write));
  });
}

// The forms that take their types as arguments.

void require_execution(Type vectors, Type execution) {
  const Type part = real_part_of(vectors);
  const bool is_short = vectors == CUDA_R_16F || vectors == CUDA_R_16BF;
  require_types((is_short || part == CUDA_R_32F || part == CUDA_R_64F) && execution == arithmetic_for(vectors));
}

void nrm2_ex(Handle& handle, Size n, const void* x, Type x_type, Size incx, void* result, Type result_type,
             Type execution) {
  require_execution(x_type, arithmetic_for(x_type));
  require_types(result_type == real_part_of(x_type) && execution == arithmetic_for(result_type));
  nrm2(handle, n, {x, x_type}, incx, {result, result_type});
}

void dot_ex(Handle& handle, Size n, const void* x, Type x_type, Size incx, const void* y, Type y_type, Size incy,
            void* result, Type result_type, Type execution, Symmetry symmetry) {
  require_execution(x_type, execution);
  require_types(y_type == x_type && result_type == x_type);
  dot(handle, n, {x, x_type}, incx, {y, y_type}, incy, {result, result_type}, symmetry);
}

void scal_ex(Handle& handle, Size n, const void* alpha, Type alpha_type, void* x, Type x_type, Size incx,
             Type execution) {
  require_execution(x_type, execution);
  require_types(alpha_type == execution);
  scal(handle, n, {alpha, alpha_type}, {x, x_type}, incx);
}

void axpy_ex(Handle& handle, Size n, const void* alpha, Type alpha_type, const void* x, Type x_type, Size incx, void* y,
             Type y_type, Size incy, Type execution) {
  require_execution(x_type, execution);
  require_types(y_type == x_type && alpha_type == execution);
  axpy(handle, n, {alpha, alpha_type}, {x, x_type}, incx, {y, y_type}, incy);
}

void rot_ex(Handle& handle, Size n, void* x, Type x_type, Size incx, void* y, Type y_type, Size incy, const void* c,
            const void* s, Type sine_type, Type execution) {
  require_execution(x_type, execution);
  require_types(y_type == x_type && (sine_type == x_type || sine_type == real_part_of(x_type)));
  rot(handle, n, {x, x_type}, incx, {y, y_type}, incy, {c, real_part_of(sine_type)}, {s, sine_type});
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
#define EXTREMES(type) WIDE(I##type##amax_v2, 5, find_extreme, "i?amax") WIDE(I##type##amin_v2, 5, find_extreme, "i?amin")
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
SDCZ(WIDE, rot_v2, 8, rot)
WIDE(Csrot_v2, 8, rot)
WIDE(Zdrot_v2, 8, rot)
SD(WIDE, rotm_v2, 7, rotm)
SDCZ(ENTRY, rotg_v2, 5, rotg)
SD(ENTRY, rotmg_v2, 6, rotmg)
WIDE(Nrm2Ex, 8, nrm2_ex)
WIDE(DotEx, 11, dot_ex, symmetric)
WIDE(DotcEx, 11, dot_ex, hermitian)
WIDE(ScalEx, 8, scal_ex)
WIDE(AxpyEx, 11, axpy_ex)
WIDE(RotEx, 12, rot_ex)
    // clang-format on
