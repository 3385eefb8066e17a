// Device code that a program hands over while it runs: PTX, cubins, fat binaries, host objects and their archives.
#pragma once

#include "fatbin/device_code.h"
#include "support/error.h"

#include <deque>
#include <span>
#include <string>
#include <string_view>

namespace drywarp::fatbin {

// Keeps copies of what it needs, so the program's own bytes may go.
class LoadedCode {
 public:
  struct Unit {
    std::string text;
    std::string assembler_options;
  };

  explicit LoadedCode(unsigned card_arch) : card_arch_(card_arch) {}

  // These tell the format by the first bytes, and throw Error on damage. The second finds the size too.
  void add(std::string_view bytes);
  void add(const void* image);

  // Each word follows a space, here and in `linked_text`.
  void add_assembler_options(std::string_view options);

  const std::deque<Unit>& units() const { return units_; }
  // Whether some of it was given as PTX, which no compiler need have made or seen.
  bool has_foreign_text() const { return has_foreign_text_; }
  // It has views into this object.
  DeviceCode device_code() const;
  // All the units as one text that `add` takes apart again. Such texts can be joined.
  std::string linked_text(std::string_view assembler_options = {}) const;

 private:
  void add_text(std::string_view text);
  void add_cubin(std::string_view cubin);
  void add_containers(std::span<const Container> containers);
  void add_archive(std::string_view archive);
  void add_images(const DeviceCode& code);

  unsigned card_arch_;
  std::deque<Unit> units_;
  std::string cubin_;  // machine code for the card, of the first `units_in_cubin_` units
  size_t units_in_cubin_ = 0;
  bool has_foreign_text_ = false;
};

// Lets LoadedCode take the cubin for that PTX, or for a linked text. Later processes learn of it from the disk cache.
void remember_ptx(std::string_view cubin, std::string_view text);

}  // namespace drywarp::fatbin
