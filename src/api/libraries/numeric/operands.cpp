#include "numeric/operands.h"

#include <cstring>

namespace drywarp::numeric {

void convert(const Shape& shape, Type from_type, const void* from, Type to_type, void* to) {
  shape.for_each_run([&, size = size_of(to_type)](size_t begin, size_t end) {
    if (from_type == to_type) {
      std::memcpy(static_cast<char*>(to) + begin * size, static_cast<const char*>(from) + begin * size,
                  (end - begin) * size);
      return;
    }
    for (size_t index = begin; index < end; ++index) store(to_type, to, index, load(from_type, from, index));
  });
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
  size_t length = 0;
  shape.for_each_run([&](size_t /*begin*/, size_t end) { length = std::max(length, end); });
  auto bytes = std::make_unique_for_overwrite<std::byte[]>((length + 2 * margin) * size_of(type_));
  void* const copy = &bytes[margin * size_of(type_)];
  copies_.push_back({std::move(bytes), copy, how == Use::read ? nullptr : original, pointer.type, shape});
  if (how != Use::write) convert(shape, pointer.type, original, type_, copy);
  return copy;
}

void Staging::write_back() {
  for (const Copy& copy : copies_) {
    if (copy.original != nullptr) convert(copy.shape, type_, copy.start, copy.type, copy.original);
  }
}

void scale(Type type, void* array, const Shape& shape, Number factor) {
  if (factor == 1.0 || shape.empty()) return;
  with_type(type, [&]<class Value>(Value zero) {
    auto* const values = static_cast<Value*>(array);
    shape.for_each_run([&, by = narrow<Value>(factor)](size_t begin, size_t end) {
      for (size_t index = begin; index < end; ++index) values[index] = by == zero ? zero : by * values[index];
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
