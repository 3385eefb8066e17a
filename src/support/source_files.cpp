#include "support/source_files.h"

#include "support/error.h"
#include "support/file.h"
#include "support/report_file.h"
#include "support/words.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <optional>

namespace drywarp {
namespace {

std::optional<std::string> decode(std::string_view text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;
  std::string decoded(2 * text.size(), '\0');
  char* from = const_cast<char*>(text.data());
  char* to = decoded.data();
  size_t unread = text.size(), room = decoded.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  decoded.resize(decoded.size() - room);
  return unread == 0 ? std::optional(std::move(decoded)) : std::nullopt;
}

// GB 18030 includes GBK. A file that is neither keeps its bytes.
std::string as_utf8(std::string_view text) {
  for (const char* encoding : {"UTF-8", "GB18030"}) {
    if (std::optional<std::string> decoded = decode(text, encoding)) return std::move(*decoded);
  }
  return std::string(text);
}

}  // namespace

const std::vector<std::string>& SourceFiles::lines_of(const std::string& file) {
  const auto [entry, is_new] = files_.try_emplace(file);
  std::vector<std::string>& lines = entry->second;
  std::error_code error;
  if (!is_new || !std::filesystem::is_regular_file(file, error)) return lines;
  try {
    const MappedFile mapped(file);
    std::string_view text = mapped.bytes();
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    const std::string decoded = as_utf8(text);
    for (const std::string_view line : split_lines(decoded)) lines.push_back(printable(line));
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
  constexpr std::array marks{"/usr/include/",       "/usr/lib/",      "/usr/local/cuda", "/targets/x86_64-linux/",
                             "/include/c++/",       "/include/cccl/", "/include/crt/",   "/tmpxft_",
                             "/usr/local/include/", "/lib/clang/"};
  return std::ranges::any_of(marks, [&](const char* mark) { return file.find(mark) != file.npos; });
}

}  // namespace drywarp
