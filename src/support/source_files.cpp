#include "support/source_files.h"

#include "support/error.h"
#include "support/file.h"
#include "support/words.h"

#include <algorithm>
#include <array>

namespace drywarp {

const std::vector<std::string>& SourceFiles::lines_of(const std::string& file) {
  const auto [entry, is_new] = files_.try_emplace(file);
  std::vector<std::string>& lines = entry->second;
  std::error_code error;
  if (!is_new || !std::filesystem::is_regular_file(file, error)) return lines;
  try {
    const MappedFile mapped(file);
    std::string_view text = mapped.bytes();
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    for (const std::string_view line : split_lines(text)) lines.push_back(printable(line));
  } catch (const Error&) {
    lines.clear();
  }
  return lines;
}

std::string short_path(const std::string& file) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  const std::filesystem::path relative = path.lexically_relative(std::filesystem::current_path(error));
  return relative.empty() || *relative.begin() == ".." ? path : relative;
}

bool is_system_source(const std::string& file) {
  constexpr std::array marks{"/usr/include/",       "/usr/lib/",      "/usr/local/cuda",      "/targets/x86_64-linux/",
                             "/include/c++/",       "/include/cccl/", "/include/crt/",        "/tmpxft_",
                             "/usr/local/include/", "/lib/clang/",    "/nvidia/cu13/include/"};
  return std::ranges::any_of(marks, [&](const char* mark) { return file.find(mark) != file.npos; });
}

}  // namespace drywarp
