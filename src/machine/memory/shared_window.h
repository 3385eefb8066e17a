// A block's shared memory, in the middle of 4 GiB of unmapped addresses.
#pragma once

#include <cstddef>
#include <cstdint>

#include "machine/memory/address_range.h"

namespace drywarp::machine {

// The processor then tests the bounds of every shared access for free: the memory ends where a page does.
class SharedWindow {
 public:
  SharedWindow();
  SharedWindow(const SharedWindow&) = delete;
  SharedWindow& operator=(const SharedWindow&) = delete;

  std::byte* start() const { return start_; }
  // May move the start, which is aligned as the size is.
  void resize(size_t size);
  // Whether a faulting host address belongs to this window. Safe in a signal handler.
  bool surrounds(const void* address) const;

  // How far beyond a signed 32-bit offset an access still faults.
  static constexpr size_t slack = size_t{1} << 21;

 private:
  AddressRange range_;
  std::byte* first_page_;
  std::byte* start_;
  size_t mapped_ = 0;
};

}  // namespace drywarp::machine
