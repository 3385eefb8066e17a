// The binding: arrays come in through DLPack, and memory from the calling library.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <numeric>

#include "algorithms.h"

namespace nb = nanobind;

namespace corank::python {
namespace {

NumberType checked_type(const std::string& name) {
  if (const std::optional<NumberType> type = type_named(name)) return *type;
  throw nb::type_error(("corank does not support arrays of type " + name +
                        "; it takes bool, integers, float16, bfloat16, float32 and float64")
                           .c_str());
}

// An array, kept alive.
struct View : Array {
  explicit View(const nb::ndarray<nb::ro>& array)
      : Array{const_cast<void*>(array.data()),
              checked_type(name_of(array.dtype().code, array.dtype().bits * array.dtype().lanes)),
              {array.shape_ptr(), array.shape_ptr() + array.ndim()},
              {array.stride_ptr(), array.stride_ptr() + array.ndim()}},
        owner(array) {
    if (reinterpret_cast<std::uintptr_t>(data) % type.bytes != 0)
      throw nb::value_error("an array is not aligned for its type");
  }

  nb::ndarray<nb::ro> owner;
};

void wait_for(int device, std::uintptr_t stream) {
  const nb::gil_scoped_release unlocked;
  synchronize(device, reinterpret_cast<void*>(stream));
}

// Asks a Call of _calls.py.
class PythonCaller : public Caller {
 public:
  explicit PythonCaller(nb::handle call)
      : Caller(nb::cast<int>(call.attr("device")),
               reinterpret_cast<void*>(nb::cast<std::uintptr_t>(call.attr("stream")))),
        call_(call) {}

  Memory result(const Shape& shape, NumberType type) override {
    const auto [address, name] =
        nb::cast<std::pair<std::uintptr_t, std::string>>(call_.attr("result")(shape, name_of(type)));
    return {reinterpret_cast<void*>(address), checked_type(name)};
  }

  void* scratch(std::size_t bytes) override {
    return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(call_.attr("scratch")(bytes)));
  }

  void wait(const std::function<void()>& action) override {
    const nb::gil_scoped_release unlocked;
    action();
  }

 private:
  nb::handle call_;
};

template <class T>
using Passed = std::conditional_t<std::is_same_v<T, const Array&>, const View&, T>;

template <class... Arguments>
auto for_python(void (*algorithm)(Caller&, Arguments...)) {
  return [algorithm](nb::handle call, Passed<Arguments>... arguments) {
    PythonCaller caller(call);
    algorithm(caller, arguments...);
  };
}

nb::ndarray<nb::array_api> empty(int device, const std::vector<std::size_t>& shape, const std::string& name) {
  using Memory = std::shared_ptr<void>;
  const NumberType type = checked_type(name);
  const std::size_t bytes =
      std::accumulate(shape.begin(), shape.end(), static_cast<std::size_t>(type.bytes), std::multiplies<>());
  const Memory memory = allocate(device, bytes);
  const nb::capsule owner(new Memory(memory), [](void* held) noexcept { delete static_cast<Memory*>(held); });
  const nb::dlpack::dtype dtype{static_cast<std::uint8_t>(type.kind), static_cast<std::uint8_t>(8 * type.bytes), 1};
  return {memory.get(), shape.size(), shape.data(), owner, nullptr, dtype, nb::device::cuda::value, device};
}

}  // namespace
}  // namespace corank::python

NB_MODULE(_native, module) {
  using namespace corank::python;
  nb::class_<View>(module, "View")
      .def(nb::init<const nb::ndarray<nb::ro>&>())
      .def_prop_ro("address", [](const View& view) { return reinterpret_cast<std::uintptr_t>(view.data); })
      .def_prop_ro("device", [](const View& view) { return view.owner.device_id(); })
      .def_prop_ro("dtype", [](const View& view) { return name_of(view.type); })
      .def_ro("shape", &View::shape);
  module.def("empty", empty);
  module.def("wait", wait_for);
  module.def("sort", for_python(sort));
  module.def("argsort", for_python(argsort));
  module.def("topk", for_python(topk));
  module.def("median", for_python(median));
  module.def("merge", for_python(merge));
  module.def("searchsorted", for_python(searchsorted));
  module.def("isin", for_python(isin));
  module.def("unique", for_python(unique));
}
