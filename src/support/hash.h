// A fast 128-bit hash for cache keys and checksums. It is no defence against an adversary.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace drywarp {

class Hasher {
 public:
  static constexpr size_t hex_length = 32;

  Hasher();
  ~Hasher();

  // The boundaries count: ("ab", "c") and ("a", "bc") hash differently.
  Hasher& add(std::string_view bytes);
  std::string hex() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace drywarp
