// What global memory held before some writes, from which they can be undone and redone.
#pragma once

#include <array>
#include <unordered_map>

#include "machine/memory/address_space.h"

namespace drywarp::debug {

// It keeps each byte once, however often that is written.
class Journal {
 public:
  // Before a write. Passes over what is not mapped.
  void save(const machine::AddressSpace& space, uint64_t address, uint64_t size);
  // Exchanges the written bytes with memory's: once undoes the writes, and once more redoes them.
  void swap(const machine::AddressSpace& space);
  // Takes over the journal of the writes that came next, and leaves that empty.
  void absorb(Journal& later);

  bool has_written(uint64_t address) const;
  size_t memory_size() const { return chunks_.size() * sizeof(Chunk); }

 private:
  static constexpr uint64_t chunk_size = 512, word_bits = 64;

  struct Chunk {
    std::array<uint64_t, chunk_size / word_bits> written{};  // a bit for each byte
    std::array<std::byte, chunk_size> bytes;
  };

  std::unordered_map<uint64_t, Chunk> chunks_;  // by address
};

}  // namespace drywarp::debug
