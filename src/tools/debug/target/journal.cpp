#include "debug_target/journal.h"

#include <algorithm>
#include <cstring>

namespace drywarp::debug {

void Journal::save(const machine::AddressSpace& space, uint64_t address, uint64_t size) {
  for (uint64_t length = 0; size != 0; address += length, size -= length) {
    const uint64_t offset = address % chunk_size;
    length = std::min(size, chunk_size - offset);
    auto chunk = chunks_.find(address - offset);
    if (chunk == chunks_.end()) {
      const std::byte* memory = space.backing(address, 1);
      if (memory == nullptr) continue;
      chunk = chunks_.try_emplace(address - offset).first;
      std::memcpy(chunk->second.bytes.data(), memory - offset, chunk_size);  // which lies within one page
    }
    for (uint64_t at = offset, count = 0; at < offset + length; at += count) {
      count = std::min(offset + length - at, word_bits - at % word_bits);
      chunk->second.written[at / word_bits] |= UINT64_MAX >> (word_bits - count) << at % word_bits;
    }
  }
}

void Journal::swap(const machine::AddressSpace& space) {
  for (auto& [start, chunk] : chunks_) {
    std::byte* memory = nullptr;
    for (uint64_t at = 0; at < chunk_size; at += word_bits) {
      uint64_t written = chunk.written[at / word_bits];
      if (written == 0) continue;
      if (memory == nullptr) {
        const uint64_t first = at + std::countr_zero(written);
        memory = space.backing(start + first, 1);
        if (memory == nullptr) break;  // it has been unmapped since
        memory -= first;
      }
      if (written == UINT64_MAX) {
        std::swap_ranges(memory + at, memory + at + word_bits, &chunk.bytes[at]);
        continue;
      }
      for (; written != 0; written &= written - 1)
        std::swap(memory[at + std::countr_zero(written)], chunk.bytes[at + std::countr_zero(written)]);
    }
  }
}

void Journal::absorb(Journal& later) {
  chunks_.merge(later.chunks_);
  for (const auto& [start, chunk] : later.chunks_) {
    auto& written = chunks_.at(start).written;
    for (size_t word = 0; word < written.size(); ++word) written[word] |= chunk.written[word];
  }
  later.chunks_.clear();
}

bool Journal::has_written(uint64_t address) const {
  const uint64_t offset = address % chunk_size;
  const auto chunk = chunks_.find(address - offset);
  return chunk != chunks_.end() && (chunk->second.written[offset / word_bits] >> offset % word_bits & 1) != 0;
}

}  // namespace drywarp::debug
