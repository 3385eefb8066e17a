// A record's key as a list of unsigned words, so that one sort on the device serves every type of key.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define CORANK_ANYWHERE __host__ __device__
#else
#define CORANK_ANYWHERE
#endif

namespace corank::cli {

enum class Kind : std::uint8_t { Unsigned, Signed, Float, Time, Bytes, Unordered };

struct KeyWord {
  // Orders as NumPy does: the two zeros are equal, and NaN and NaT follow everything else.
  CORANK_ANYWHERE std::uint64_t of(const std::byte* record) const {
    std::uint64_t bits = 0;
    for (int i = 0; i < bytes; ++i) {
      bits = bits << 8 | static_cast<std::uint8_t>(record[offset + (big_endian ? i : bytes - 1 - i)]);
    }
    const std::uint64_t sign = std::uint64_t{1} << (8 * bytes - 1);
    if (kind == Kind::Signed) bits ^= sign;
    if (kind == Kind::Time) bits = (bits ^ sign) - 1;
    if (kind == Kind::Float) {
      const std::uint64_t infinity = bytes == 2 ? 0x7c00 : bytes == 4 ? 0x7f80'0000 : 0x7ff0'0000'0000'0000;
      const std::uint64_t size = bits & (sign - 1);
      bits = size > infinity ? ~std::uint64_t{0} : bits == size ? sign + size : sign - size;
    }
    return descending ? ~bits : bits;
  }

  std::uint32_t offset;
  std::uint8_t bytes;
  Kind kind;
  bool big_endian;
  bool descending;
};

// It is a kernel's argument, hence the fixed size.
struct Key {
  static constexpr int most_words = 256;

  // Whether record `a` precedes record `b`.
  CORANK_ANYWHERE bool operator()(const std::byte* a, const std::byte* b) const {
    for (int i = 0; i < word_count; ++i) {
      const std::uint64_t first = words[i].of(a);
      const std::uint64_t second = words[i].of(b);
      if (first != second) return first < second;
    }
    return false;
  }

  KeyWord words[most_words];
  int word_count;
};

}  // namespace corank::cli
