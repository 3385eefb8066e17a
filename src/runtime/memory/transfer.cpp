#include "runtime/memory/transfer.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <system_error>
#include <thread>

#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

// From the first byte of the first row to the last byte of the last.
size_t footprint(const Rows& rows, const Extent& extent) {
  __extension__ using Wide = unsigned __int128;
  const Wide rows_part = Wide{rows.pitch} * (extent.height - 1);
  const Wide slices_part = Wide{rows.slice_pitch} * (extent.depth - 1);
  require(rows_part <= PTRDIFF_MAX && slices_part <= PTRDIFF_MAX &&
          rows_part + slices_part + extent.width <= PTRDIFF_MAX);
  return size_t(rows_part + slices_part + extent.width);
}

void locate(Rows& rows, const Extent& extent, const Memory& memory, bool is_written) {
  const size_t size = footprint(rows, extent);
  if (const auto allocation = memory.find(rows.start)) {
    if (allocation->owner == Owner::heap)
      fail(cudaErrorInvalidValue, {"the host cannot use what a kernel has allocated", rows.start});
    if (!allocation->holds(rows.start, size))
      fail(cudaErrorInvalidValue, {fmt::format("{} bytes reach past the end of the allocation", size), rows.start});
    if (allocation->owner == Owner::mapping && memory.space().backing(rows.start, size) == nullptr)
      fail(cudaErrorInvalidValue, {"the addresses are not all mapped and given access", rows.start});
    const bool may_be_read_only = allocation->owner == Owner::mapping || allocation->kind == MemoryKind::registered;
    if (is_written && may_be_read_only && !memory.is_writable(rows.start, size))
      fail(cudaErrorInvalidValue, {"the destination is read-only", rows.start});
    rows.kind = allocation->kind;
    rows.device = allocation->device;
    rows.owner = allocation->owner;
    rows.has_synchronous_transfers = allocation->has_synchronous_transfers;
  } else {
    if (rows.start == 0) fail(cudaErrorInvalidValue, {"a pointer is null"});
    if (memory.space().device_of(rows.start))
      fail(cudaErrorInvalidValue, {"a pointer is to no live allocation", rows.start});
    rows.kind.reset();
  }
}

std::byte* backing(const Rows& rows, const Extent& extent, const Memory& memory) {
  if (rows.pageable()) return static_cast<std::byte*>(pointer_to(rows.start));
  return memory.space().backing(rows.start, footprint(rows, extent));
}

// Calls `part(offset, size)` to cover `size` bytes. Most of a large transfer's time goes into the page faults of
// memory that is touched for the first time, and those scale with threads.
template <class Part>
void in_parallel(size_t size, unsigned threads, const Part& part) {
  constexpr size_t least_share = size_t{4} << 20;
  constexpr unsigned most_threads = 8;
  const size_t parts = std::clamp<size_t>(size / least_share, 1, std::min(threads, most_threads));
  const size_t share = round_up(size / parts, machine::AddressSpace::page_size);
  std::vector<std::jthread> helpers;
  size_t offset = 0;
  for (; helpers.size() + 1 < parts && size - offset > share; offset += share) {
    try {
      helpers.emplace_back(part, offset, share);
    } catch (const std::system_error&) {
      break;
    }
  }
  part(offset, size - offset);
}

// `size` is a multiple of the element's.
void fill_bytes(std::byte* to, size_t size, const Fill& fill) {
  if (fill.element_size == 1 || fill.value == 0) {
    std::memset(to, int(fill.value), size);
    return;
  }
  constexpr size_t most_at_once = 16 << 10;  // the source of each step stays in the first-level cache
  std::memcpy(to, &fill.value, fill.element_size);
  for (size_t done = fill.element_size; done < size;) {
    const size_t step = std::min({done, size - done, most_at_once});
    std::memcpy(to + done, to, step);
    done += step;
  }
}

// Device memory is private and anonymous, so a page that is dropped reads as zeros. Dropping those that are not
// resident keeps a vast allocation free of cost when the program clears it.
void clear_sparsely(std::byte* to, size_t size) {
  constexpr size_t page = machine::AddressSpace::page_size;
  std::array<unsigned char, page / 4096> resident{};
  for (std::byte* const end = to + size; to != end;) {
    const size_t step = std::min<size_t>(end - to, page - address_of(to) % page);
    const bool absent = step == page && mincore(to, page, resident.data()) == 0 &&
                        std::ranges::none_of(resident, [](unsigned char state) { return (state & 1) != 0; });
    if (!absent || madvise(to, page, MADV_DONTNEED) != 0) std::memset(to, 0, step);
    to += step;
  }
}

}  // namespace

void locate(Copy& copy, cudaMemcpyKind direction, const Memory& memory) {
  require(unsigned(direction) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  copy.direction = direction;
  if (copy.extent.empty()) return;
  locate(copy.to, copy.extent, memory, true);
  locate(copy.from, copy.extent, memory, false);
  // With unified addresses, the direction only rules out pageable memory on a side that it calls the device's.
  const bool is_both = direction == cudaMemcpyDeviceToDevice;
  const auto reject = [&](const char* given, const char* side) {
    fail(cudaErrorInvalidValue,
         {fmt::format("{}: `{}` is a host pointer{}", is_both ? "cudaMemcpyDeviceToDevice" : given, side,
                      is_both || copy.to.pageable() == copy.from.pageable() ? "" : "; did you swap `dst` and `src`?")});
  };
  if ((is_both || direction == cudaMemcpyHostToDevice) && copy.to.pageable()) reject("cudaMemcpyHostToDevice", "dst");
  if ((is_both || direction == cudaMemcpyDeviceToHost) && copy.from.pageable()) reject("cudaMemcpyDeviceToHost", "src");
}

void locate(Fill& fill, const Memory& memory) {
  if (fill.extent.empty()) return;
  locate(fill.to, fill.extent, memory, true);
  if (fill.to.pageable()) fail(cudaErrorInvalidValue, {"the pointer is to the host's pageable memory"});
}

void stage(Copy& copy, const Memory& memory) {
  const auto bytes = std::make_shared<std::vector<std::byte>>(copy.extent.bytes());
  const Rows dense{address_of(bytes->data()), copy.extent.width, copy.extent.width * copy.extent.height};
  perform(Copy{dense, copy.from, copy.extent}, memory, 1);
  copy.from = dense;
  copy.staged = bytes;
}

bool perform(const Copy& copy, const Memory& memory, unsigned threads) {
  const Extent& extent = copy.extent;
  if (extent.empty()) return true;
  std::byte* to = backing(copy.to, extent, memory);
  const std::byte* from = backing(copy.from, extent, memory);
  if (to == nullptr || from == nullptr) return false;
  if (is_dense(copy.to, extent) && is_dense(copy.from, extent)) {
    const size_t size = extent.bytes();
    const bool overlaps = address_of(to) < address_of(from) + size && address_of(from) < address_of(to) + size;
    in_parallel(size, overlaps ? 1 : threads,
                [=](size_t offset, size_t length) { std::memmove(to + offset, from + offset, length); });
    return true;
  }
  for (size_t row = 0; row < extent.height * extent.depth; ++row) {
    std::memmove(to + offset_of_row(copy.to, extent, row), from + offset_of_row(copy.from, extent, row), extent.width);
  }
  return true;
}

bool perform(const Fill& fill, const Memory& memory, unsigned threads) {
  const Extent& extent = fill.extent;
  if (extent.empty()) return true;
  std::byte* to = backing(fill.to, extent, memory);
  if (to == nullptr) return false;
  if (is_dense(fill.to, extent)) {
    // Smaller arrays are about to be used, and their first kernel should not pay for the pages.
    constexpr size_t vast = size_t{256} << 20;
    const bool sparse = fill.value == 0 && fill.to.kind == MemoryKind::device && extent.bytes() >= vast;
    in_parallel(extent.bytes(), threads, [&](size_t offset, size_t length) {
      sparse ? clear_sparsely(to + offset, length) : fill_bytes(to + offset, length, fill);
    });
    return true;
  }
  for (size_t row = 0; row < extent.height * extent.depth; ++row) {
    fill_bytes(to + offset_of_row(fill.to, extent, row), extent.width, fill);
  }
  return true;
}

}  // namespace drywarp::runtime
