#include "numeric/operands.h"

#include <bit>
#include <cstring>

namespace drywarp::numeric {

void convert(const Shape& shape, Type from_type, const void* from, Type to_type, void* to) {
  shape.for_each_run([&, size = size_of(to_type)](size_t begin, size_t end) {
    if (from_type == to_type) {
      std::memcpy(static_cast<char*>(to) + begin * size, static_cast<const char*>(from) + begin * size,
                  (end - begin) * size);
      return;
    }
    convert_run(from_type, element_at(from_type, from, int64_t(begin)), to_type,
                element_at(to_type, to, int64_t(begin)), end - begin);
  });
}

void copy_matrix(Type type, int64_t rows, int64_t columns, const void* from, int64_t from_leading, void* to,
                 int64_t to_leading) {
  for (int64_t column = 0; column < columns && rows != 0; ++column) {
    std::memmove(element_at(type, to, column * to_leading), element_at(type, from, column * from_leading),
                 rows * size_of(type));
  }
}

void* element_at(Type type, const void* array, int64_t index) {
  return static_cast<std::byte*>(const_cast<void*>(array)) + index * int64_t(size_of(type));
}

size_t length_of(const Shape& shape) {
  size_t length = 0;
  shape.for_each_run([&](size_t /*begin*/, size_t end) { length = std::max(length, end); });
  return length;
}

Shape triangle_of(int64_t order, int64_t leading, char uplo, char diag) {
  Shape shape{size_t(order), {{{size_t(order), size_t(leading)}}}};
  if (uplo == 'U') shape.last = {diag == 'U' ? 0 : 1, 1};
  if (uplo == 'L') shape.first = {diag == 'U' ? 1 : 0, 1};
  return shape;
}

void use_workspace(DeviceAccess& device, const char* name, const void* workspace, size_t size) {
  // Its two ends show a mistake in its place, size or order as well as all of it would.
  device.reach({name, workspace, size < 2 ? Shape::array(size) : Shape::strided(2, size - 1), Use::scratch});
}

Pointer Pointer::table(const void* list, Type of) {
  Pointer pointer(list, of);
  pointer.is_table = true;
  return pointer;
}

Scalar::Scalar(const char* name, Pointer pointer, bool is_on_device)
    : name_(name), pointer_(pointer), is_on_device_(is_on_device) {
  if (is_on_device && pointer.address != nullptr) return;
  replacement::require_on_host(pointer.address, name);
  value_ = load(pointer.type, pointer.address);
}

Number Scalar::read(DeviceAccess& device) const {
  return is_on_device_ ? load(pointer_.type, reach(device, name_, pointer_, {}, Use::read)) : value_;
}

void* reach(DeviceAccess& device, const char* name, const Pointer& pointer, const Shape& shape, Use use,
            int64_t batch) {
  if (shape.empty()) return nullptr;
  const size_t size = size_of(pointer.type);
  const auto start = reinterpret_cast<uintptr_t>(pointer.address);
  const void* array = reinterpret_cast<const void*>(start + uint64_t(batch) * uint64_t(pointer.stride) * size);
  if (pointer.is_on_host) return const_cast<void*>(array);
  if (pointer.is_table) {
    const auto* entry = reinterpret_cast<const void* const*>(start + batch * sizeof(void*));
    array = *device.read(std::string(name) + "array", entry);
  }
  return device.reach({name, array, shape, use, size, size});
}

void* Staging::use(const char* name, const Pointer& pointer, const Shape& shape, Use how, int64_t batch,
                   size_t margin) {
  void* const original = reach(device_, name, pointer, shape, how, batch);
  if (original == nullptr || (pointer.type == type_ && margin == 0)) return original;
  auto bytes = std::make_unique_for_overwrite<std::byte[]>((length_of(shape) + 2 * margin) * size_of(type_));
  void* const copy = &bytes[margin * size_of(type_)];
  copies_.push_back({std::move(bytes), copy, how == Use::read ? nullptr : original, pointer.type, shape});
  if (how != Use::write) convert(shape, pointer.type, original, type_, copy);
  return copy;
}

const void* Staging::read_as_tf32(const char* name, const Pointer& pointer, const Shape& shape, int64_t batch) {
  auto* const parts = static_cast<float*>(use(name, pointer, shape, Use::read, batch, 1));
  shape.for_each_run([&, width = is_complex(type_) ? 2 : 1](size_t begin, size_t end) {
    for (float& part : std::span(parts + begin * width, parts + end * width))
      part = std::isnan(part) ? part : std::bit_cast<float>((std::bit_cast<uint32_t>(part) + 0x1000) & ~0x1fffU);
  });
  return parts;
}

void Staging::write_back() {
  for (const Copy& copy : copies_) {
    if (copy.original != nullptr) convert(copy.shape, type_, copy.start, copy.type, copy.original);
  }
}

void scale(Type type, void* array, const Shape& shape, Number factor) {
  if (factor == 1.0 || shape.empty()) return;
  if (factor != 0.0) return multiply(type, array, shape, factor);
  shape.for_each_run([&](size_t begin, size_t end) {
    std::memset(element_at(type, array, int64_t(begin)), 0, (end - begin) * size_of(type));
  });
}

void multiply(Type type, void* array, const Shape& shape, Number factor) {
  with_type(type, [&]<class Value>(Value) {
    shape.for_each_run([&, by = narrow<Value>(factor)](size_t begin, size_t end) {
      for (Value& value : std::span(static_cast<Value*>(array) + begin, end - begin)) value = times(by, value);
    });
  });
}

void count_products(DeviceAccess& device, Type type, double products) {
  using replacement::Arithmetic;
  const size_t width = size_of(real_part_of(type));
  device.count(products * (is_complex(type) ? 8 : 2), width == 8   ? Arithmetic::double_precision
                                                      : width == 4 ? Arithmetic::single
                                                                   : Arithmetic::tensor);
}

void deliver(cudaStream_t stream, const char* name, Pointer result, bool is_on_device,
             std::function<Number(DeviceAccess&)> work) {
  if (is_on_device && result.address != nullptr) {
    return replacement::enqueue(stream, [=, work = std::move(work)](DeviceAccess& device) {
      const Number value = work(device);
      store(result.type, reach(device, name, result, {}, Use::write), 0, value);
    });
  }
  replacement::require_on_host(result.address, name);
  // The wait can fail before the work has run.
  const auto value = std::make_shared<Number>();
  replacement::enqueue_and_wait(stream, [=, work = std::move(work)](DeviceAccess& device) { *value = work(device); });
  store(result.type, result.address, 0, *value);
}

}  // namespace drywarp::numeric
