#include "support/source_files.h"

#include "support/cache.h"
#include "support/error.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/words.h"

#include <unistd.h>
#include <algorithm>
#include <array>

namespace drywarp {
namespace {

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

}  // namespace

const std::vector<std::string>& SourceFiles::lines_of(const std::string& file) {
  const auto [entry, is_new] = files_.try_emplace(file);
  std::vector<std::string>& lines = entry->second;
  std::error_code error;
  if (!is_new || !std::filesystem::is_regular_file(file, error)) return lines;
  try {
    const MappedFile mapped(file);
    const std::string_view text = without_byte_order_mark(mapped.bytes());
    for (const std::string_view line : split_lines(text)) lines.push_back(printable(line));
  } catch (const Error&) {
    lines.clear();
  }
  return lines;
}

std::string keep_source(std::string_view text, const std::filesystem::path& name) try {
  namespace fs = std::filesystem;
  std::error_code ignored;
  // CuPy writes its text into a folder of its own there, and deletes that.
  const bool lasts =
      fs::is_regular_file(name, ignored) && !name.native().starts_with((fs::temp_directory_path() / "tmp").native());
  if ((lasts && read_file(name) == text) || !Cache("sources").make_folder()) return std::string(text);
  const fs::path folder = cache_root() / "sources" / Hasher().add(text).hex().substr(0, 16);
  const fs::path path = folder / (name.has_filename() ? name.filename() : "default_program");
  if (path.native().find_first_of("\"\\\n") != std::string::npos) return std::string(text);
  if (!fs::exists(path)) {
    fs::create_directory(folder);
    const fs::path draft = folder / std::to_string(gettid());
    write_file(draft, text);
    fs::rename(draft, path);
  }
  return "#line 1 \"" + path.native() + "\"\n" + std::string(without_byte_order_mark(text));
} catch (const std::exception&) {
  return std::string(text);
}

std::string short_path(const std::string& file) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  const std::filesystem::path relative = path.lexically_relative(std::filesystem::current_path(error));
  return relative.empty() || *relative.begin() == ".." ? path : relative;
}

bool is_in_python_package(const std::string& file) {
  return file.find("/site-packages/") != file.npos || file.find("/dist-packages/") != file.npos;
}

bool is_system_source(const std::string& file) {
  constexpr std::array marks{"/usr/include/",       "/usr/lib/",      "/usr/local/cuda", "/targets/x86_64-linux/",
                             "/include/c++/",       "/include/cccl/", "/include/crt/",   "/tmpxft_",
                             "/usr/local/include/", "/lib/clang/",    "/lib/python3",    "<frozen ",
                             "/bin/pytest"};
  return is_in_python_package(file) ||
         std::ranges::any_of(marks, [&](const char* mark) { return file.find(mark) != file.npos; });
}

}  // namespace drywarp
