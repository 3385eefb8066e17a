// The host's side of one call of an algorithm: checking arguments, holding scratch memory, launching kernels.
#pragma once

#include <cuda_runtime.h>

#include <atomic>
#include <climits>
#include <limits>
#include <string>

#include "../error.cuh"
#include "../execution.cuh"
#include "basics.cuh"
#include "pool.cuh"

namespace corank::detail {

// An array's place in a call's scratch memory.
template <class T>
struct scratch_array {
  std::size_t offset;
  std::size_t bytes;
};

template <class Out, class = void>
inline constexpr bool holds_integers = false;

template <class Out>
inline constexpr bool holds_integers<Out, std::void_t<value_t<Out>>> = std::is_integral_v<value_t<Out>>;

// Lets the call's next kernel be set up while this one runs.
__device__ inline void admit_next_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Until it returns, the call's previous kernel may still be running. Earlier ones have ended.
__device__ inline void await_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  admit_next_kernel();
}

// An algorithm checks its arguments, reserves arrays, asks begin(), and only then launches: so nothing is written by
// a call that throws for its arguments or for want of memory.
class call {
 public:
  call(const char* algorithm, const execution& where) : algorithm_(algorithm), where_(where) {}
  call(const call&) = delete;
  call& operator=(const call&) = delete;
  ~call() {
    if (pooled_ != nullptr) cudaFreeAsync(pooled_, where_.stream_);
  }

  [[noreturn]] void reject(const std::string& cause, cudaError_t code = cudaErrorInvalidValue) const {
    throw error(code, std::string("corank::") + algorithm_ + ": " + cause);
  }

  void check(cudaError_t status, const char* action) const {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // The exception reports it; the program's next check should not find it again.
    reject(std::string(action) + " failed: " + cudaGetErrorString(status), status);
  }

  int device() const {
    int index = 0;
    check(cudaGetDevice(&index), "finding the current device");
    return index;
  }

  count_t checked_count(const char* name, count_t count) const {
    if (count < 0) reject(std::string(name) + " is negative (" + std::to_string(count) + ")");
    return count;
  }

  template <class It>
  void require_array(const char* name, It first, count_t count) const {
    if constexpr (std::is_pointer_v<It>) {
      if (count == 0) return;
      if (first == nullptr) reject(std::string(name) + " is a null pointer");
      if (reinterpret_cast<std::uintptr_t>(first) % alignof(value_t<It>) != 0) {
        reject(std::string(name) + " is not aligned for its type");
      }
    }
  }

  template <class It>
  count_t checked_length(const char* name, It first, It last) const {
    const auto count = static_cast<count_t>(last - first);
    if (count < 0) reject(std::string(name) + " ends before it begins");
    require_array(name, first, count);
    return count;
  }

  // Only pointers can be compared; other iterators are taken on trust.
  template <class Out, class In>
  void require_apart(Out out, count_t out_count, In in, count_t in_count,
                     const char* cause = "an output overlaps an input") const {
    if constexpr (std::is_pointer_v<Out> && std::is_pointer_v<In>) {
      const auto address = [](const auto* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
      if (max(address(out), address(in)) < min(address(out + out_count), address(in + in_count))) {
        reject(cause);
      }
    }
  }

  template <class Out, class In>
  void require_same_or_apart(Out out, In in, count_t count) const {
    if constexpr (std::is_pointer_v<Out> && std::is_pointer_v<In>) {
      if (static_cast<const void*>(out) == in && sizeof(*out) == sizeof(*in)) return;
    }
    require_apart(out, count, in, count);
  }

  // Rejects an output of integers too narrow for `largest`.
  template <class Out>
  void require_holds(const char* name, count_t largest) const {
    if constexpr (holds_integers<Out>) {
      if (static_cast<std::uint64_t>(largest) > static_cast<std::uint64_t>(std::numeric_limits<value_t<Out>>::max())) {
        reject(std::string(name) + " has a type too narrow for " + std::to_string(largest));
      }
    }
  }

  int checked_blocks(count_t blocks) const {
    if (blocks > INT_MAX) reject("too many items for one grid");
    return static_cast<int>(blocks);
  }

  // Returns the number of segments, which is one less than that of offsets.
  template <class Offsets>
  count_t checked_segments(Offsets first, Offsets last) const {
    static_assert(std::is_integral_v<value_t<Offsets>>, "corank: offsets must be integers");
    const count_t count = checked_length("the range of offsets", first, last);
    if (count == 0) reject("the range of offsets is empty, but must hold one more than there are segments");
    return count - 1;
  }

  template <class T>
  scratch_array<T> reserve(count_t count) {
    static_assert(alignof(T) <= scratch_alignment);
    if (static_cast<std::size_t>(count) > (PTRDIFF_MAX - reserved_) / sizeof(T)) {
      reject("the scratch memory for so many items exceeds the address space", cudaErrorMemoryAllocation);
    }
    const scratch_array<T> array{reserved_, static_cast<std::size_t>(count) * sizeof(T)};
    reserved_ += round_up(array.bytes, scratch_alignment);
    return array;
  }

  // Obtains what was reserved. False where the caller only asked for its size.
  [[nodiscard]] bool begin() {
    const std::size_t needed = reserved_ == 0 ? 0 : reserved_ + scratch_alignment - 1;
    if (where_.measured_bytes_ != nullptr) {
      *where_.measured_bytes_ = max(*where_.measured_bytes_, needed);
      return false;
    }
    if (needed == 0) return true;
    void* memory = where_.has_scratch_ ? callers_scratch(needed) : pooled_scratch(needed);
    scratch_ = round_up(reinterpret_cast<std::uintptr_t>(memory), scratch_alignment);
    return true;
  }

  template <class T>
  T* operator[](scratch_array<T> array) const {
    return reinterpret_cast<T*>(scratch_ + array.offset);
  }

  // A call's later kernels are set up while the one before drains, so each must await_previous_kernel().
  template <auto Kernel, class... Arguments>
  void launch(count_t blocks, int threads, const Arguments&... arguments) {
    launch_with_shared<Kernel>(blocks, threads, 0, arguments...);
  }

  template <auto Kernel, class... Arguments>
  void launch_with_shared(count_t blocks, int threads, int dynamic_shared_bytes, const Arguments&... arguments) {
    if (blocks == 0) return;
    cudaLaunchAttribute overlap{};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(checked_blocks(blocks));
    config.blockDim = dim3(threads);
    config.dynamicSmemBytes = dynamic_shared_bytes;
    config.stream = where_.stream_;
    config.attrs = &overlap;
    config.numAttrs = launched_ && can_await<Kernel>() ? 1 : 0;
    check(cudaLaunchKernelEx(&config, Kernel, arguments...), "launching a kernel");
    launched_ = true;
  }

  // One thread for each of `count` things.
  template <auto Kernel, class... Arguments>
  void launch_each(count_t count, const Arguments&... arguments) {
    constexpr int threads = 128;
    launch<Kernel>(ceil_div(count, threads), threads, arguments...);
  }

  template <class T>
  void copy(T* to, const T* from, count_t count) {
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, where_.stream_), "copying");
    launched_ = false;
  }

  template <auto Kernel>
  void allow_shared_memory(int dynamic_bytes) const {
    check(cudaFuncSetAttribute(Kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic_bytes), "loading a kernel");
  }

  // How many blocks of a kernel the device runs at once.
  template <auto Kernel>
  int resident_blocks(int threads) const {
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, Kernel, threads, 0), "loading a kernel");
    return max(blocks, 1) * multiprocessors();
  }

  int multiprocessors() const { return attribute(cudaDevAttrMultiProcessorCount); }
  int most_shared_bytes() const { return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin); }
  int multiprocessor_shared_bytes() const { return attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor); }

 private:
  static constexpr std::size_t scratch_alignment = 256;

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device()), "asking for the device's size");
    return value;
  }

  void* callers_scratch(std::size_t needed) const {
    if (where_.scratch_bytes_ < needed) {
      reject("needs " + std::to_string(needed) + " bytes of scratch, but was given " +
             std::to_string(where_.scratch_bytes_));
    }
    if (where_.scratch_ == nullptr) reject("the scratch memory is a null pointer");
    return where_.scratch_;
  }

  void* pooled_scratch(std::size_t needed) {
    cudaMemPool_t pool = where_.pool_;
    if (pool == nullptr) check(current_pool(pool), "creating a memory pool");
    void* memory = nullptr;
    if (const cudaError_t status = cudaMallocFromPoolAsync(&memory, needed, pool, where_.stream_)) {
      check(status, ("allocating " + std::to_string(needed) + " bytes of scratch").c_str());
    }
    return pooled_ = memory;
  }

  // What counts is the target that the kernel was compiled for: sm_75 code does not wait, even on a newer card.
  template <auto Kernel>
  bool can_await() const {
    constexpr int remembered_devices = 64;
    static std::atomic<int> targets[remembered_devices];
    const int index = device();
    if (index >= remembered_devices) return false;
    if (targets[index] == 0) {
      cudaFuncAttributes attributes{};
      check(cudaFuncGetAttributes(&attributes, Kernel), "loading a kernel");
      targets[index] = attributes.ptxVersion;
    }
    return targets[index] >= 90;
  }

  const char* algorithm_;
  execution where_;
  std::size_t reserved_ = 0;
  std::uintptr_t scratch_ = 0;
  void* pooled_ = nullptr;
  bool launched_ = false;
};

}  // namespace corank::detail
