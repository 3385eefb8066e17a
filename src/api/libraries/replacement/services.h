// What libdrywarp.so does for the replacements of NVIDIA's libraries. They find it through one weak symbol, so a
// program can be linked against a replacement as against the real library.
#pragma once

#include <driver_types.h>

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/streams/library_work.h"

namespace drywarp::api {
struct DriverFunctions;
}

namespace drywarp::replacement {

struct Outcome {
  cudaError_t code = cudaSuccess;
  std::string cause;
};

// As the arguments of cudaMemcpy2DAsync.
struct RowCopy {
  void* to;
  size_t to_pitch;
  const void* from;
  size_t from_pitch;
  size_t width;
  size_t height;
  cudaMemcpyKind direction;
};

// Work of one device that runs in the order of its issue, whatever its streams.
struct WorkOrder;

// No member throws, or changes the program's last error.
class Services {
 public:
  // Fails unless the calling thread has a device that can work.
  virtual Outcome find_device() = 0;
  virtual int current_device() = 0;
  virtual int device_count() = 0;
  // Those of the calling thread's device unless told, or 0.
  virtual int device_attribute(cudaDeviceAttr attribute, std::optional<int> device = std::nullopt) = 0;
  // For a call that allocates on a card. Like cudaMalloc, it fails during a capture, and invalidates that.
  virtual Outcome begin_allocating() = 0;
  // Likewise for one that frees, which also waits for the device.
  virtual Outcome begin_freeing() = 0;
  // Device memory that the library owns, for a program's kernels to use.
  virtual Outcome allocate(int device, size_t size, void*& address) = 0;
  virtual void release(void* address) = 0;
  virtual Outcome enqueue(cudaStream_t stream, runtime::LibraryWork work, bool waits) = 0;
  virtual std::shared_ptr<WorkOrder> new_order(int device) = 0;
  // The work takes its place in all of the streams. The default ones are those of the order's device.
  virtual Outcome enqueue(WorkOrder& order, std::span<const cudaStream_t> streams, runtime::LibraryWork work) = 0;
  virtual Outcome copy(const RowCopy& copy, cudaStream_t stream, bool waits) = 0;
  virtual Outcome synchronize(cudaStream_t stream) = 0;
  virtual Outcome synchronize_device(int device) = 0;
  virtual bool is_being_captured(cudaStream_t stream) = 0;
  // Whether the host would fault on it.
  virtual bool is_device_pointer(const void* pointer) = 0;
  // How many host threads the user allows.
  virtual unsigned threads() = 0;

  // For `check`. The outcome's code is that of the runtime's error behind the status, if there is one.
  virtual void call_failed(std::string_view function, std::string_view status, const Outcome& outcome) = 0;
  // See runtime::Party. Empty unless `check` is watching.
  virtual std::string call_site(size_t longest) = 0;
  // Tells of the program's error, unless an observer will when the call fails.
  virtual void report_misuse(std::string_view message) = 0;
  // Once for each message.
  virtual void warn(std::string_view message) = 0;
  // Tells of drywarp's own error, once, and marks the run as failed.
  virtual void report_internal_error(std::string_view message) = 0;

  virtual const api::DriverFunctions& driver() = 0;

  // For the compilers. A text is PTX, or the joined results of `linked_ptx`, which gives nothing for an image with
  // none.
  virtual void remember_ptx(std::string_view cubin, std::string_view text) = 0;
  virtual std::optional<std::string> linked_ptx(std::string_view image, unsigned arch) = 0;
  // See support/source_files.h.
  virtual std::string keep_source(std::string_view text, std::string_view name) = 0;
  // Whether `check` or `profile` is watching.
  virtual bool is_observed() = 0;

 protected:
  ~Services() = default;
};

}  // namespace drywarp::replacement

// NOLINTNEXTLINE(bugprone-reserved-identifier): libdrywarp.so exports only names like CUDA's.
extern "C" [[gnu::weak, gnu::visibility("default")]] drywarp::replacement::Services* __cudaDrywarpServices();
