// A vast range of the process's addresses that nothing else uses, and of which only small parts are ever mapped.
#pragma once

#include <cstddef>
#include <cstdint>

namespace drywarp::machine {

// It is reserved with the system, unless `ulimit -v` is set, which counts reserved addresses too. It then lies where
// the system puts nothing by itself: a process under such a limit cannot grow that far.
class AddressRange {
 public:
  // Throws an Error where there are not that many addresses.
  explicit AddressRange(size_t size);
  AddressRange(const AddressRange&) = delete;
  AddressRange& operator=(const AddressRange&) = delete;
  ~AddressRange();

  uintptr_t start() const { return start_; }

  // Makes unmapped pages readable and writable: the start of a file, or else zeros that cost nothing until touched.
  bool map(uintptr_t address, size_t size, int file = -1) const;
  void unmap(uintptr_t address, size_t size) const;

 private:
  uintptr_t start_ = 0;
  size_t size_;
  bool is_reserved_;
};

}  // namespace drywarp::machine
