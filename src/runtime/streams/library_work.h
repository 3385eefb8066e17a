// Work that a replacement of one of NVIDIA's libraries does on the host, in a stream's order and on a device's memory.
// The replacements include this header but link nothing of the runtime.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace drywarp::runtime {

// Which elements from a pointer on are meant: a run of neighbours, repeated along up to four axes.
struct Shape {
  struct Axis {
    size_t count = 1;
    size_t step = 0;
  };
  // An end of the run, which may move with each step along the first axis. That gives triangles and bands.
  struct Edge {
    int64_t start = 0;
    int64_t slope = 0;
    int64_t bend = 0;  // what each step adds to the slope
  };

  size_t run = 1;
  std::array<Axis, 4> axes{};
  Edge first{0}, last{INT64_MAX};  // the second is exclusive

  static Shape array(size_t count) { return {count}; }
  static Shape strided(size_t count, size_t step) { return matrix(1, count, step); }
  // By columns.
  static Shape matrix(size_t rows, size_t columns, size_t leading) {
    return rows == leading && (rows | columns) >> 32 == 0 ? array(rows * columns) : Shape{rows, {{{columns, leading}}}};
  }

  bool empty() const { return run == 0 || std::ranges::count(axes, 0, &Axis::count) != 0; }

  // The part of the run, as offsets, that the first axis has at `index`.
  std::array<size_t, 2> part(size_t index) const {
    const auto at = [&](const Edge& edge) {
      const auto steps = int64_t(index), offset = edge.start + edge.slope * steps + edge.bend * steps * (steps - 1) / 2;
      return std::min(size_t(std::max<int64_t>(offset, 0)), run);
    };
    return {at(first), std::max(at(first), at(last))};
  }

  // Calls `visit(begin, end)` with the offsets of each run that has elements.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    for (size_t outer = 0; outer < axes[1].count * axes[2].count * axes[3].count; ++outer) {
      const size_t base = outer % axes[1].count * axes[1].step + outer / axes[1].count % axes[2].count * axes[2].step +
                          outer / axes[1].count / axes[2].count * axes[3].step;
      for (size_t index = 0; index < axes[0].count; ++index) {
        const auto [begin, end] = part(index);
        if (begin < end) visit(base + index * axes[0].step + begin, base + index * axes[0].step + end);
      }
    }
  }
};

// `write` gives every element a value without looking at the old one. `scratch` may leave some without. `pick` reads
// elements that need not all have one.
enum class Use : uint8_t { read, write, update, scratch, pick };

constexpr bool writes(Use use) { return use != Use::read && use != Use::pick; }

struct Operand {
  std::string_view name;  // of the parameter, for messages
  const void* start = nullptr;
  Shape shape;
  Use use = Use::read;
  size_t element_size = 1;
  size_t alignment = 1;
};

// The unit of the card that would do a call's arithmetic.
enum class Arithmetic : uint8_t { single, double_precision, tensor };

// A call that has a part in a hang, perhaps in another process.
struct Party {
  std::string role;  // "called by rank 1"
  std::string site;  // from Observer::call_site
};

// A running call's only way to the device's memory. What it returns is the host's address of the same bytes. Where the
// device could not reach them, it throws, and the device has the error that a kernel would have caused. So a call
// should ask for all its operands before it changes one.
class DeviceAccess {
 public:
  template <class Value>
  const Value* read(std::string_view name, const Value* start, const Shape& shape = {}) {
    return use(name, start, shape, Use::read);
  }
  template <class Value>
  Value* write(std::string_view name, Value* start, const Shape& shape = {}) {
    return use(name, start, shape, Use::write);
  }
  template <class Value>
  Value* update(std::string_view name, Value* start, const Shape& shape = {}) {
    return use(name, start, shape, Use::update);
  }
  template <class Value>
  Value* use(std::string_view name, Value* start, const Shape& shape, Use how) {
    return static_cast<Value*>(reach({name, start, shape, how, sizeof(Value), alignof(Value)}));
  }

  // Null for an empty shape.
  virtual void* reach(const Operand& operand) = 0;
  // For data that would lead a card astray, such as an index out of range. `what` follows the call's name: "reads ...".
  [[noreturn]] virtual void fault(std::string_view what) = 0;
  // Ends work that would never end on a card. Without a message, the user has been told.
  [[noreturn]] virtual void hang(std::string_view message, std::span<const Party> parties) = 0;
  // Adds to the floating-point operations from which `profile` estimates the call's time.
  virtual void count(double operations, Arithmetic unit) = 0;

 protected:
  ~DeviceAccess() = default;
};

// A graph may run it many times, and later than the program's own arguments live. It must not call CUDA.
struct LibraryWork {
  std::string_view name;  // of the function that the program called, in static storage; observers see none without
  std::function<void(DeviceAccess&)> run;
  bool waits_for_others = false;  // other devices or processes, so it needs a thread of its own
};

}  // namespace drywarp::runtime
