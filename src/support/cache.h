// A disposable store of bytes on disk, shared by all of a user's processes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace drywarp {

// $DRYWARP_CACHE_DIR, else $XDG_CACHE_HOME/drywarp, else ~/.cache/drywarp. Empty where the user has no home.
std::filesystem::path cache_root();

// Lives in the folder `name` under that.
// Nothing here fails: an entry that is damaged is a miss, and a folder that cannot be written, or that another user
// could write, is an empty cache. Past `capacity` bytes, the entries unused for longest go.
class Cache {
 public:
  static constexpr uint64_t default_capacity = uint64_t{512} << 20;

  explicit Cache(std::string_view name, uint64_t capacity = default_capacity);

  // A key is any bytes, of any length.
  std::optional<std::string> load(std::string_view key) const;
  void store(std::string_view key, std::string_view bytes) const;
  // False unless entries can then be stored.
  bool make_folder() const;

 private:
  std::filesystem::path folder_;
  uint64_t capacity_;
};

}  // namespace drywarp
