// The text of every report in JSON.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace drywarp::pages {

// Bytes that are no UTF-8 become U+FFFD. The control characters from U+0080 on are escaped too, since a terminal obeys
// them.
template <class Json>
std::string json_text(const Json& value, int indent = -1) {
  const std::string text = value.dump(indent, ' ', false, Json::error_handler_t::replace);
  std::string safe;
  safe.reserve(text.size());
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\xC2' && uint8_t(text[at + 1]) < 0xa0) {
      safe += fmt::format("\\u{:04x}", uint8_t(text[++at]));
    } else {
      safe += text[at];
    }
  }
  return safe;
}

}  // namespace drywarp::pages
