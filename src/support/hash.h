// A fast 128-bit hash for cache keys and checksums. It is no defence against an adversary.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace drywarp {

class Hasher {
 public:
  static constexpr size_t hex_length = 32;

  Hasher();

  // The boundaries count: ("ab", "c") and ("a", "bc") hash differently.
  Hasher& add(std::string_view bytes);
  std::string hex() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace drywarp
