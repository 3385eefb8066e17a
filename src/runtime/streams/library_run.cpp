#include "runtime/streams/library_run.h"

#include <fmt/core.h>

#include <cfenv>

#include "runtime/device/device.h"

namespace drywarp::runtime {
namespace {

// The addresses of an operand's first element and of the end of its last. The second saturates.
std::array<Address, 2> bounds_of(const Operand& operand) {
  __extension__ using Wide = unsigned __int128;
  constexpr Wide most = UINT64_MAX;
  const Shape& shape = operand.shape;
  const auto is_empty = [&](size_t index) { return shape.part(index)[0] == shape.part(index)[1]; };
  size_t first = 0, last = shape.axes[0].count - 1;
  while (first < last && is_empty(first)) ++first;
  while (first < last && is_empty(last)) --last;
  if (is_empty(first)) return {};
  const auto offset = [&](size_t index, size_t step) { return std::min(Wide{index} * step, most); };
  Wide end = offset(last, shape.axes[0].step) + shape.part(last)[1];
  for (const Shape::Axis& axis : std::span(shape.axes).subspan(1)) end += offset(axis.count - 1, axis.step);
  const auto address = [&](Wide element) {
    return Address(std::min(address_of(operand.start) + element * operand.element_size, most));
  };
  return {std::min(address(offset(first, shape.axes[0].step) + shape.part(first)[0]), UINT64_MAX - 1), address(end)};
}

class LibraryRun final : public DeviceAccess {
 public:
  LibraryRun(std::string_view name, const Device& device, LibraryObserver* observer)
      : name_(name), device_(device), observer_(observer) {
    // The thread may have a kernel's rounding mode, or the program's.
    std::fegetenv(&environment_);
    std::fesetenv(FE_DFL_ENV);
  }
  LibraryRun(const LibraryRun&) = delete;
  LibraryRun& operator=(const LibraryRun&) = delete;
  ~LibraryRun() { std::fesetenv(&environment_); }

  void* reach(const Operand& operand) override {
    if (operand.shape.empty()) return nullptr;
    const auto [begin, end] = bounds_of(operand);
    if (begin == end) return nullptr;
    const Memory& memory = device_.memory();
    const bool may_reach = memory.space().find(begin, end - begin, device_.reach(), writes(operand.use)) != nullptr;
    std::byte* const backing = may_reach ? memory.space().backing(begin, end - begin) : nullptr;
    const bool is_reported = observer_ != nullptr && observer_->uses(operand, begin, end, backing != nullptr);
    const char* const verb = writes(operand.use) ? "writes" : "reads";
    if (backing == nullptr) {
      stop(isa::FaultKind::illegal_address, is_reported,
           fmt::format("{} {} bytes of `{}` at {:#x}, {}", verb, end - begin, operand.name, begin,
                       why_unreachable(begin, memory)));
    }
    if (begin % operand.alignment != 0) {
      stop(
          isa::FaultKind::misaligned_address, false,
          fmt::format("{} `{}` at {:#x}, which is not a multiple of {}", verb, operand.name, begin, operand.alignment));
    }
    return backing - (begin - address_of(operand.start));
  }

  [[noreturn]] void fault(std::string_view what) override { stop(isa::FaultKind::illegal_address, false, what); }

  [[noreturn]] void hang(std::string_view message, std::span<const Party> parties) override {
    throw LibraryFailure{{isa::FaultKind::deadlock, std::string(message)},
                         message.empty() || (observer_ != nullptr && observer_->hangs(message, parties))};
  }

  void count(double operations, Arithmetic unit) override {
    if (observer_ != nullptr) observer_->computes(operations, unit);
  }

 private:
  std::string why_unreachable(Address address, const Memory& memory) const {
    const std::optional<Allocation> allocation = memory.find(address);
    if (!allocation) return memory.space().device_of(address) ? "in no live allocation" : "which is not device memory";
    if (allocation->kind == MemoryKind::device && allocation->device != device_.index())
      return fmt::format("in the memory of device {}", allocation->device);
    return fmt::format("in an allocation of {} bytes", allocation->size);
  }

  [[noreturn]] void stop(isa::FaultKind kind, bool is_reported, std::string_view what) const {
    const machine::Failure failure{kind, fmt::format("{} {}", name_, what)};
    throw LibraryFailure{failure, observer_ != nullptr && observer_->fails(failure, is_reported)};
  }

  std::string_view name_;
  const Device& device_;
  LibraryObserver* observer_;
  std::fenv_t environment_{};
};

}  // namespace

std::optional<LibraryFailure> run_library_work(const LibraryWork& work, const Device& device,
                                               LibraryObserver* observer) try {
  LibraryRun run(work.name, device, observer);
  work.run(run);
  return std::nullopt;
} catch (const LibraryFailure& failure) {
  return failure;
}

}  // namespace drywarp::runtime
