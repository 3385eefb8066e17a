// An entry lists each input's path, stamp and hash, each ended by a zero byte; then an empty field; then the program.
#include "program_cache.h"

#include "support/cache.h"
#include "support/error.h"
#include "support/file.h"
#include "support/hash.h"

#include <fmt/core.h>
#include <sys/stat.h>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view cache_name = "programs-1";  // The number is the version of the entries' format.

// Equal stamps spare reading the file. The time of the last change, unlike that of the last write, cannot be set back.
std::string stamp(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "missing";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::optional<std::string> content_hash(const fs::path& path) {
  try {
    return Hasher().add(MappedFile(path).bytes()).hex();
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string_view take_field(std::string_view& entry) {
  const std::string_view field = entry.substr(0, entry.find('\0'));
  entry.remove_prefix(std::min(field.size() + 1, entry.size()));
  return field;
}

}  // namespace

std::optional<std::string> load_program(std::string_view key) {
  std::optional<std::string> entry = Cache(cache_name).load(key);
  if (!entry) return std::nullopt;
  std::string_view rest = *entry;
  for (fs::path input; !(input = take_field(rest)).empty();) {
    const std::string_view old_stamp = take_field(rest);
    const std::string_view old_hash = take_field(rest);
    if (stamp(input) != old_stamp && content_hash(input) != old_hash) return std::nullopt;
  }
  entry->erase(0, entry->size() - rest.size());
  return entry;
}

void store_program(std::string_view key, std::span<const fs::path> inputs, fs::file_time_type started,
                   std::string_view executable) {
  std::string entry;
  for (const fs::path& input : inputs) {
    const std::string input_stamp = stamp(input);
    const std::optional<std::string> hash = content_hash(input);
    std::error_code ignored;
    const fs::file_time_type written = fs::last_write_time(input, ignored);
    // A time in the future comes from another machine's clock, not from an edit.
    if (!hash || (written > started && written <= fs::file_time_type::clock::now())) return;
    for (const std::string& field : {input.native(), input_stamp, *hash}) entry.append(field).push_back('\0');
  }
  entry.push_back('\0');
  Cache(cache_name).store(key, entry.append(executable));
}

}  // namespace drywarp::cli
