// The process's range of device addresses, handed out in whole pages.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <shared_mutex>
#include <span>

#include "isa/state.h"
#include "machine/memory/address_range.h"
#include "support/file.h"

namespace drywarp::machine {

using Address = uint64_t;
using DeviceSet = uint32_t;  // one bit a device

// Who may use a range from outside its own device, whatever peers are enabled.
struct Grant {
  DeviceSet readers = 0;
  DeviceSet writers = 0;

  // That holds for its own device too.
  bool is_read_only() const { return readers != 0 && writers == 0; }
};

// A device, and the peers that it has enabled.
struct Reach {
  unsigned device = 0;
  DeviceSet peers = 0;
};

// Each device has a region of its own, which the host cannot touch, and all share one more for pinned and managed
// memory, which it can. Every region is backed at one fixed offset, where kernels and copies reach it. Pages cost
// memory only once touched. All members may be called from any thread.
class AddressSpace {
 public:
  static constexpr size_t page_size = size_t{2} << 20;  // a card's: a smaller overrun goes unnoticed there too
  static constexpr size_t region_size = size_t{1} << 38;
  static constexpr unsigned max_devices = 16;

  // Throws an Error if the process may not reserve that many addresses.
  explicit AddressSpace(unsigned devices);
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  // Zeroed pages for at least `size` bytes, or nothing when the region or the host is exhausted.
  std::optional<Address> map_device(unsigned device, size_t size);
  std::optional<Address> map_host_visible(size_t size);
  // Addresses with no memory behind them, between two unmapped pages.
  std::optional<Address> reserve(unsigned device, size_t size, size_t alignment);
  // Gives back the whole of what one of the three returned.
  void unmap(Address address);
  // Puts the start of a file behind reserved addresses, and takes it away again, if it is there.
  bool attach(Address address, size_t size, int file, bool is_shared_with_processes = false);
  void detach(Address address);
  // Moves what `map_device` returned into a file that other processes can map. Nothing may write to it meanwhile.
  bool move_into_file(Address address);
  // The descriptor of that file, or -1.
  int file_behind(Address address) const;
  // For attached memory, which its own device reaches without a look-up.
  void set_writable(Address address, size_t size, bool is_writable) const;
  // Gives back the memory behind whole pages of the host, which stay mapped.
  void discard(Address address, size_t size) const;

  // Lets kernels reach memory of the host's own, at its host address.
  void register_host(std::span<std::byte> memory);
  void unregister_host(const std::byte* start);

  // Sets or replaces the grant of a range, and takes it away again, if it is there.
  void grant(Address address, size_t size, Grant grant);
  void revoke(Address address);

  // Whether kernels can reach memory that another process can write.
  bool is_shared_with_processes() const;

  // Where the host can read and write `size` bytes at a device address; null unless all are mapped or registered.
  std::byte* backing(Address address, size_t size) const;
  // The same for an address that may be mapped only later, such as a graph's.
  void* host_address(Address address) const;

  // The device in whose region an address lies, mapped or not. Safe in a signal handler.
  std::optional<unsigned> device_of(Address address) const;
  // The device address that a host address backs, if any. Safe in a signal handler.
  std::optional<Address> backed_by(const void* host) const;

  // Sets the addresses that a grid on `device` reaches without a look-up.
  void open_window(isa::Grid& grid, unsigned device) const;
  // The look-up for all other addresses.
  std::byte* find(Address address, size_t size, Reach reach, bool writes) const;

 private:
  using Ranges = std::map<Address, size_t>;

  std::optional<Address> place(unsigned region, size_t size, bool is_mapped = true);

  unsigned devices_;
  size_t span_;  // of all regions, and so the offset of their backing
  AddressRange range_;
  Address start_;
  mutable std::shared_mutex mutex_;
  Ranges taken_;  // mapped or reserved
  Ranges mapped_;
  Ranges registered_;
  std::map<Address, std::pair<size_t, Grant>> grants_;
  std::atomic<bool> has_grants_ = false;
  std::map<Address, FileDescriptor> shared_files_;  // only `move_into_file` leaves a descriptor
};

}  // namespace drywarp::machine
