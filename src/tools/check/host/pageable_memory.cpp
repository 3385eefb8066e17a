// In glibc's malloc a word with a block's size comes just before the block. Any data may look like such a word, so it
// is believed only if the chain of blocks from the start of some page leads to it.
#include "check/host/pageable_memory.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdlib>

namespace drywarp::check {
namespace {

struct MallocBlock {
  uint64_t size = 0;
  bool is_free = false;
};

// The two words before a block.
struct ChunkHeader {
  static constexpr uint64_t previous_in_use = 1, own_mapping = 2, of_thread = 4;

  uint64_t previous_size = 0;  // if that chunk is free
  uint64_t size_and_flags = 0;

  // Zeros where there is no memory.
  static ChunkHeader before(uint64_t block) {
    ChunkHeader header;
    const iovec to{&header, sizeof header}, from{reinterpret_cast<void*>(block - sizeof header), sizeof header};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof header ? header : ChunkHeader{};
  }
  // 0 unless it can be that of a chunk in the heap.
  uint64_t size() const {
    const uint64_t size = size_and_flags & ~(previous_in_use | of_thread);
    return size % 16 == 0 && size >= 32 && size >> 32 == 0 ? size : 0;
  }
};

bool leads_to(uint64_t at, ChunkHeader header, uint64_t block) {
  if (header.previous_size != 0 || (header.size_and_flags & ChunkHeader::previous_in_use) == 0) return false;
  while (at < block && header.size() != 0) header = ChunkHeader::before(at += header.size());
  return at == block;
}

// The main heap starts with a page. Another thread's is aligned to its greatest size, and starts with malloc's own
// data.
bool is_in_chain(uint64_t block, bool is_of_thread) {
  constexpr uint64_t most_pages = 1024, thread_heap = 64 << 20;
  const auto page = uint64_t(getpagesize());
  const uint64_t tries = is_of_thread ? page / sizeof(ChunkHeader) : most_pages;
  for (uint64_t index = 0; index < tries; ++index) {
    const uint64_t at = sizeof(ChunkHeader) + (is_of_thread ? block - block % thread_heap + index * sizeof(ChunkHeader)
                                                            : (block / page - index) * page);
    if (leads_to(at, ChunkHeader::before(at), block)) return true;
  }
  return false;
}

// A small block that is freed goes to a cache, and looks used but for a random key in its second word.
bool is_cached(uint64_t block) {
  const auto second_word = [](uint64_t of) { return ChunkHeader::before(of + sizeof(ChunkHeader)).size_and_flags; };
  static const uint64_t key = [&] {
    constexpr size_t rare_size = 1000;
    void* const volatile sample = std::calloc(1, rare_size);
    const auto address = reinterpret_cast<uint64_t>(sample);
    std::free(sample);
    const uint64_t word = second_word(address);
    return word >> 48 != 0 ? word : 0;  // and not a link of some other list
  }();
  return key != 0 && second_word(block) == key;
}

// The block that starts at `address`, if it is free or too short.
std::optional<MallocBlock> find_unfit_block(uint64_t address, uint64_t size, bool is_source) {
  constexpr uint64_t least_mapping = 128 << 10;
  static std::atomic<int> searches_left = 16;
  if (address % 16 != 0) return std::nullopt;
  const auto page = uint64_t(getpagesize());
  const ChunkHeader header = ChunkHeader::before(address);
  if (address % page == sizeof header && header.previous_size == 0 &&
      header.size_and_flags % page == ChunkHeader::own_mapping) {
    const MallocBlock block{header.size_and_flags - ChunkHeader::own_mapping - sizeof header};
    return header.size_and_flags >= least_mapping && size > block.size ? std::optional(block) : std::nullopt;
  }
  if (header.size() == 0 || searches_left <= 0) return std::nullopt;
  const ChunkHeader next = ChunkHeader::before(address + header.size());
  const bool is_in_use = (next.size_and_flags & ChunkHeader::previous_in_use) != 0;
  // A block that is still to be filled may hold an old key.
  constexpr uint64_t largest_cached = 1040;
  const MallocBlock block{header.size() - sizeof(uint64_t),
                          !is_in_use || (is_source && header.size() <= largest_cached && is_cached(address))};
  if (next.size() == 0 || (!block.is_free && size <= block.size) || (!is_in_use && next.previous_size != header.size()))
    return std::nullopt;
  if (is_in_chain(address, ((header.size_and_flags | next.size_and_flags) & ChunkHeader::of_thread) != 0)) return block;
  --searches_left;
  return std::nullopt;
}

bool is_mapped(uint64_t address, uint64_t size) {
  const uint64_t skew = address % uint64_t(getpagesize());
  return msync(reinterpret_cast<void*>(address - skew), size + skew, MS_ASYNC) == 0 || errno != ENOMEM;
}

void check_side(Process& process, const runtime::Rows& rows, const runtime::Extent& extent, bool is_source) {
  if (!rows.pageable()) return;
  const uint64_t size = offset_of_row(rows, extent, extent.height * extent.depth - 1) + extent.width;
  const bool is_whole = is_mapped(rows.start, size), has_start = is_whole || is_mapped(rows.start, 1);
  const std::optional<MallocBlock> block = has_start ? find_unfit_block(rows.start, size, is_source) : std::nullopt;
  if (!block && (is_whole || (has_start && !is_dense(rows, extent)))) return;
  const bool is_gone = block ? block->is_free : !has_start;
  const HostTrace trace = HostTrace::capture();
  process.reporter.report({is_gone ? Kind::use_after_free : Kind::out_of_bounds, trace.hash()}, [&] {
    const std::string what = is_gone ? "that is freed, or was never allocated"
                             : block ? "where malloc has given at most " + bytes_text(block->size)
                                     : "and not all of that exists";
    return Finding{.message = fmt::format("a copy {} {} of the host's memory {}", is_source ? "reads" : "writes",
                                          bytes_text(size), what),
                   .help = is_gone ? "free the host's buffer only after the copy"
                                   : "allocate as many bytes on the host as the copy moves; both sizes count bytes",
                   .places = {trace.place("called here")}};
  });
}

}  // namespace

void check_pageable_sides(Process& process, const runtime::Copy& copy) {
  check_side(process, copy.from, copy.extent, true);
  check_side(process, copy.to, copy.extent, false);
}

}  // namespace drywarp::check
