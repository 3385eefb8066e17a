// Runs PTX text on a machine of its own, without the runtime.
#pragma once

#include <future>
#include <span>
#include <string>
#include <vector>

#include "machine/machine.h"

namespace drywarp::testing {

// The settings' engines, and one that runs everything in baseline code.
enum class Engine : uint8_t { automatic, interpreter, baseline, jit };

std::string name_of(Engine engine);

template <class T>
struct Buffer {
  machine::Address address = 0;
  std::span<T> data;

  std::vector<T> values() const { return {data.begin(), data.end()}; }
};

struct Shape {
  isa::Dim3 grid;
  isa::Dim3 block{32};
  uint32_t dynamic_shared = 0;
  std::optional<isa::Dim3> cluster;
  uint32_t max_resident_blocks = 64;
};

// A module whose kernel `k` has the given body. The body finds its two pointer arguments in %out and %in, its index
// in the block in %t and in a one-dimensional grid in %i, and the address of out[i], as words, in %mine. It may use
// %p<100>, %h<100> (16 bits), %r<100>, %f<100>, %rd<100> and %fd<100>.
std::string kernel_with(std::string_view body, std::string_view declarations = {});

// Leaves compiling to the JIT, and finds nothing in the cache.
class ForwardingCompiler : public machine::Compiler {
 public:
  using Code = std::unique_ptr<machine::CompiledRoutine>;

  ForwardingCompiler();

  Code find_cached(const machine::Routine& /*routine*/, machine::Geometry /*geometry*/, Extent /*extent*/) override {
    return nullptr;
  }
  bool was_begun(const machine::Routine& /*routine*/, machine::Geometry /*geometry*/) override { return false; }
  Code compile_baseline(const machine::Routine& routine, machine::Geometry geometry,
                        const machine::BlockChoice& blocks) override {
    return jit_->compile_baseline(routine, geometry, blocks);
  }
  Code compile(const machine::Routine& routine, machine::Geometry geometry,
               const machine::BlockChoice& blocks) override {
    return jit_->compile(routine, geometry, blocks);
  }

 private:
  std::unique_ptr<machine::Compiler> jit_;
};

// That of `drywarp run`, but that sleeps take no time.
machine::Policy usual_policy(std::optional<uint64_t> seed = std::nullopt);

class Rig {
 public:
  using Result = std::optional<machine::Failure>;

  explicit Rig(Engine engine, unsigned threads = 1, std::optional<uint64_t> seed = std::nullopt);
  Rig(Engine engine, const machine::Policy& policy, unsigned threads = 1);
  Rig(Engine engine, std::unique_ptr<machine::Compiler> compiler, const machine::Policy& policy = usual_policy(),
      unsigned threads = 1);

  template <class T>
  Buffer<T> allocate(size_t count) {
    const machine::Address address = allocate_bytes(count * sizeof(T));
    return {address, {reinterpret_cast<T*>(machine_.memory().backing(address, count * sizeof(T))), count}};
  }

  template <class T>
  Buffer<T> upload(const std::vector<T>& values) {
    const Buffer<T> buffer = allocate<T>(values.size());
    std::ranges::copy(values, buffer.data.begin());
    return buffer;
  }

  // Launches the kernel `k` with 64-bit arguments. Throws an Error if it cannot be prepared.
  std::future<Result> submit(std::string ptx, const Shape& shape, const std::vector<uint64_t>& arguments);
  Result run(std::string ptx, const Shape& shape, const std::vector<uint64_t>& arguments) {
    return submit(std::move(ptx), shape, arguments).get();
  }

  // Runs a kernel that writes one word a thread, and throws if it fails.
  std::vector<uint32_t> words(std::string ptx, const Shape& shape = {}, machine::Address input = 0);

  machine::Machine& machine() { return machine_; }
  machine::ExternalFunctions& externals() { return externals_; }

 private:
  machine::Address allocate_bytes(size_t size);

  machine::Policy policy_;
  machine::ExternalFunctions externals_;
  std::vector<std::shared_ptr<machine::Program>> programs_;
  machine::Machine machine_;
  machine::Address next_ = 0;
  machine::Address end_ = 0;
};

}  // namespace drywarp::testing
