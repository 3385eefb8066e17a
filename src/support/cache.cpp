// An entry is a file named by its key's hash, holding the bytes and then a checksum; a rename publishes it.
#include "support/cache.h"

#include "support/environment.h"
#include "support/file.h"
#include "support/hash.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace drywarp {
namespace {

namespace fs = std::filesystem;

// Entries hold code that will be run, so nobody else may have had the chance to write them.
bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool is_private_folder(const fs::path& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && is_private(status);
}

std::string entry_name(std::string_view key) { return Hasher().add(key).hex(); }

std::string checksum(std::string_view name, std::string_view bytes) { return Hasher().add(name).add(bytes).hex(); }

// The leftovers of killed writers start with an entry's name too, and so age out with the rest.
bool is_entry(const fs::path& file) {
  const std::string name = file.filename();
  return name.size() >= Hasher::hex_length && name.find_first_not_of("0123456789abcdef") >= Hasher::hex_length;
}

// Evicting looks at every entry, so it is done about once for each 64th of the capacity that is stored. The name is a
// hash, and serves as a random number.
bool is_time_to_evict(const std::string& name, size_t size, uint64_t capacity) {
  return std::stoull(name.substr(0, 15), nullptr, 16) % (capacity / 64 + 1) <= size;
}

void evict(const fs::path& folder, uint64_t capacity) {
  struct Entry {
    std::pair<time_t, long> last_use;
    uint64_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder, error); !error && file != fs::directory_iterator(); file.increment(error)) {
    struct stat status{};
    if (!is_entry(file->path()) || lstat(file->path().c_str(), &status) != 0) continue;
    entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, uint64_t(status.st_size), file->path()});
    total += status.st_size;
  }
  if (total <= capacity) return;
  std::ranges::sort(entries, {}, &Entry::last_use);
  for (const Entry& entry : entries) {
    if (total <= capacity) break;
    unlink(entry.path.c_str());
    total -= entry.size;
  }
}

}  // namespace

fs::path cache_root() {
  const fs::path chosen = environment_value("DRYWARP_CACHE_DIR");
  std::error_code ignored;
  if (!chosen.empty()) return fs::absolute(chosen, ignored);
  if (const fs::path xdg = environment_value("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "drywarp";
  if (const fs::path home = environment_value("HOME"); home.is_absolute()) return home / ".cache" / "drywarp";
  return {};
}

Cache::Cache(std::string_view name, uint64_t capacity) : folder_(cache_root()), capacity_(capacity) {
  if (!folder_.empty()) folder_ /= name;
}

std::optional<std::string> Cache::load(std::string_view key) const {
  if (!is_private_folder(folder_)) return std::nullopt;
  const std::string name = entry_name(key);
  const FileDescriptor file(open((folder_ / name).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || !is_private(status)) return std::nullopt;

  std::string bytes;
  if (!read_all(file.get(), bytes) || bytes.size() < Hasher::hex_length) return std::nullopt;
  const size_t size = bytes.size() - Hasher::hex_length;
  if (!bytes.ends_with(checksum(name, std::string_view(bytes).substr(0, size)))) return std::nullopt;
  bytes.resize(size);
  futimens(file.get(), nullptr);
  return bytes;
}

bool Cache::make_folder() const {
  std::error_code ignored;
  fs::create_directories(folder_.parent_path(), ignored);
  mkdir(folder_.c_str(), 0700);
  return is_private_folder(folder_) && access(folder_.c_str(), W_OK) == 0;
}

void Cache::store(std::string_view key, std::string_view bytes) const {
  if (bytes.size() + Hasher::hex_length > capacity_ || !make_folder()) return;
  const std::string name = entry_name(key);
  std::string draft = folder_ / (name + ".XXXXXX");
  const FileDescriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return;
  if (write_all(file.get(), bytes) && write_all(file.get(), checksum(name, bytes)) &&
      rename(draft.c_str(), (folder_ / name).c_str()) == 0) {
    if (is_time_to_evict(name, bytes.size() + Hasher::hex_length, capacity_)) evict(folder_, capacity_);
  } else {
    unlink(draft.c_str());
  }
}

}  // namespace drywarp
