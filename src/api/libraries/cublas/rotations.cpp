// Plane rotations, plain and modified.
#include "vectors.h"

namespace drywarp::cublas {
namespace {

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
  [[noreturn]] void hang(std::string_view what, std::span<const drywarp::runtime::Party> /*parties*/) override {
    fault(what);
  }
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
    if (entries_for(load(param.type, rotation.data()).real()).empty()) return;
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
    void* const cosine = reach(memory, "c", c, {}, Use::write);
    blas(a.type, "?rotg", first, second, cosine, reach(memory, "s", s, {}, Use::write));
    // The cosine may have underflowed, and OpenBLAS has then divided by it.
    if (!is_complex(a.type) && load(c.type, cosine) == 0.0) store(b.type, second, 0, 1);
  });
}

// As the reference BLAS defines it. OpenBLAS treats zeros and negative weights in other ways.
struct ModifiedRotation {
  double d1, d2, x1, y1;
  double flag = -1;
  std::array<double, 4> h{};  // by columns

  void construct() {
    const double p1 = d1 * x1, p2 = d2 * y1, q1 = p1 * x1, q2 = p2 * y1;
    if (d1 >= 0 && p2 == 0) return void(flag = -2);
    if (d1 >= 0 && std::abs(q1) > std::abs(q2)) {
      const double u = 1 + p2 / p1 * y1 / x1;
      *this = {d1 / u, d2 / u, x1 * u, y1, 0, {1, -y1 / x1, p2 / p1, 1}};
    } else if (d1 >= 0 && q2 >= 0) {
      const double u = 1 + p1 / p2 * x1 / y1;
      *this = {d2 / u, d1 / u, y1 * u, y1, 1, {p1 / p2, -1, 1, x1 / y1}};
    } else {
      *this = {};
    }
    x1 *= rescale(d1, 0);
    rescale(d2, 1);
  }

  // Brings a weight near to 1, and returns the factor of its row.
  double rescale(double& weight, size_t row) {
    double factor = 1;
    while (weight != 0 && std::isfinite(weight) && (std::abs(weight) <= 0x1p-24 || std::abs(weight) >= 0x1p24)) {
      const double step = std::abs(weight) < 1 ? 0x1p-12 : 0x1p12;
      weight /= step * step;
      factor *= step;
      flag = -1;
    }
    h[row] *= factor;
    h[row + 2] *= factor;
    return factor;
  }
};

void rotmg(Handle& handle, Pointer d1, Pointer d2, Pointer x1, Pointer y1, Pointer param) {
  run_on_scalars(handle, [=, type = param.type](DeviceAccess& memory) {
    const std::array at{reach(memory, "d1", d1, {}, Use::update), reach(memory, "d2", d2, {}, Use::update),
                        reach(memory, "x1", x1, {}, Use::update), reach(memory, "y1", y1, {}, Use::read)};
    const auto given = [&](size_t index) { return load(type, at[index]).real(); };
    ModifiedRotation rotation{given(0), given(1), given(2), given(3)};
    rotation.construct();
    void* const result = reach(memory, "param", param, Shape::array(5), Use::write);
    store(type, at[0], 0, rotation.d1), store(type, at[1], 0, rotation.d2), store(type, at[2], 0, rotation.x1);
    store(type, result, 0, rotation.flag);
    entries_for(rotation.flag).for_each_run([&](size_t begin, size_t end) {
      for (size_t index = begin; index < end; ++index) store(type, result, 1 + index, rotation.h[index]);
    });
  });
}

// The forms that take their types as arguments.

void rot_ex(Handle& handle, Size n, void* x, Type x_type, Size incx, void* y, Type y_type, Size incy, const void* c,
            const void* s, Type sine_type, Type execution) {
  require_execution(x_type, execution);
  require_types(y_type == x_type && (sine_type == x_type || sine_type == real_part_of(x_type)));
  rot(handle, n, {x, x_type}, incx, {y, y_type}, incy, {c, real_part_of(sine_type)}, {s, sine_type});
}

void require_all_real(std::initializer_list<Type> types, Type execution) {
  for (const Type type : types) {
    if (type == CUDA_R_16F || type == CUDA_R_16BF) refuse("a rotation in half precision");
    require_types(type == execution && (type == CUDA_R_32F || type == CUDA_R_64F));
  }
}

void rotg_ex(Handle& handle, void* a, void* b, Type type, void* c, void* s, Type sine_type, Type execution) {
  require_all_real({type, sine_type}, execution);
  rotg(handle, {a, type}, {b, type}, {c, type}, {s, type});
}

void rotm_ex(Handle& handle, Size n, void* x, Type x_type, Size incx, void* y, Type y_type, Size incy,
             const void* param, Type type, Type execution) {
  require_all_real({x_type, y_type, type}, execution);
  rotm(handle, n, {x, type}, incx, {y, type}, incy, {param, type});
}

void rotmg_ex(Handle& handle, void* d1, Type first, void* d2, Type second, void* x1, Type third, const void* y1,
              Type fourth, void* param, Type type, Type execution) {
  require_all_real({first, second, third, fourth, type}, execution);
  rotmg(handle, {d1, type}, {d2, type}, {x1, type}, {y1, type}, {param, type});
}

}  // namespace
}  // namespace drywarp::cublas

using namespace drywarp::cublas;

// clang-format off
SDCZ(WIDE, rot_v2, 8, rot)
WIDE(Csrot_v2, 8, rot)
WIDE(Zdrot_v2, 8, rot)
SD(WIDE, rotm_v2, 7, rotm)
SDCZ(ENTRY, rotg_v2, 5, rotg)
SD(ENTRY, rotmg_v2, 6, rotmg)
WIDE(RotEx, 12, rot_ex)
WIDE(RotmEx, 11, rotm_ex)
ENTRY(RotgEx, 8, rotg_ex)
ENTRY(RotmgEx, 12, rotmg_ex)
// clang-format on
