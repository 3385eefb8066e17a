// Device functions that PTX declares and the runtime provides, such as vprintf, __assertfail and malloc.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "isa/fault.h"
#include "isa/state.h"

namespace drywarp::machine {

struct Launch;

// One thread's call. It runs on a worker thread, in the order of the warp's lanes, and must not block.
class ExternalCall {
 public:
  virtual const Launch& launch() const = 0;
  virtual const isa::Warp& warp() const = 0;
  virtual unsigned lane() const = 0;
  virtual isa::Dim3 block_index() const = 0;
  virtual isa::Dim3 thread_index() const = 0;

  virtual std::vector<std::byte> argument_bytes(size_t index) const = 0;
  // Zero-extended; 0 for an argument that was not passed.
  virtual uint64_t argument(size_t index) const = 0;
  virtual void set_result(uint64_t value) = 0;

  // Through a generic address; false where the thread could not reach the memory.
  virtual bool read(uint64_t address, std::span<std::byte> bytes) const = 0;
  virtual bool write(uint64_t address, std::span<const std::byte> bytes) = 0;

  // Ends the kernel once the warp's other lanes have made their calls.
  virtual void fail(isa::FaultKind kind) = 0;

 protected:
  ~ExternalCall() = default;
};

using ExternalFunctions = std::map<std::string, std::function<void(ExternalCall&)>, std::less<>>;

}  // namespace drywarp::machine
