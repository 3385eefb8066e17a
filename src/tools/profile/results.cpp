#include "profile/results.h"

#include <algorithm>

namespace drywarp::profile {

size_t own_line_in(std::span<const SourceLine> chain) {
  constexpr std::array library_folders{"/include/", "/third_party/", "/external/", "/_deps/", "/site-packages/"};
  const auto is_own = [&](const SourceLine& line) {
    return line.file == chain.back().file || std::ranges::none_of(library_folders, [&](const char* folder) {
             return line.file.find(folder) != std::string::npos;
           });
  };
  // A kernel that is itself a library's has no lines of the user's, and its outermost say the least.
  const bool is_library = chain.back().file.find("/include/") != std::string::npos;
  return is_library ? 0 : size_t(std::ranges::find_if(chain, is_own) - chain.begin());
}

}  // namespace drywarp::profile
