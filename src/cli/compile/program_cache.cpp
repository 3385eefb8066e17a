// An entry is the list of its inputs, a zero byte, and the program.
#include "compile/program_cache.h"

#include "support/cache.h"
#include "support/error.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/wire.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <vector>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view cache_name = "programs-2";  // The number is the version of the entries' format.

// Equal stamps spare reading the file. The time of the last change, unlike that of the last write, cannot be set back.
std::string stamp(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "missing";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

// Empty for what is missing, or too large to be worth reading: only its stamp then counts.
std::string content_hash(const fs::path& path) try {
  constexpr size_t largest = 16 << 20;
  const MappedFile file(path);
  return file.bytes().size() <= largest ? Hasher().add(file.bytes()).hex() : "";
} catch (const Error&) {
  return "";
}

using Input = std::array<std::string, 3>;  // its path, stamp and hash

}  // namespace

std::optional<std::string> load_program(std::string_view key) {
  std::optional<std::string> entry = Cache(cache_name).load(key);
  if (!entry) return std::nullopt;
  const size_t end = entry->find('\0');
  for (const auto& [path, old_stamp, hash] : wire::decode<std::vector<Input>>({entry->data(), end})) {
    if (stamp(path) != old_stamp && (hash.empty() || content_hash(path) != hash)) return std::nullopt;
  }
  entry->erase(0, end + 1);
  return entry;
}

void store_program(std::string_view key, const std::set<fs::path>& inputs, fs::file_time_type started,
                   std::string_view executable) {
  std::vector<Input> list;
  for (const fs::path& input : inputs) {
    list.push_back({input, stamp(input), content_hash(input)});
    std::error_code error;
    const fs::file_time_type written = fs::last_write_time(input, error);
    // A time in the future comes from another machine's clock, not from an edit.
    if (!error && written > started && written <= fs::file_time_type::clock::now()) return;
  }
  Cache(cache_name).store(key, (wire::encode(list) + '\0').append(executable));
}

}  // namespace drywarp::cli
