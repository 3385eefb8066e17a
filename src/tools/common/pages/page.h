// The frame of every report in HTML: one file, which may fetch nothing.
#pragma once

#include <string>
#include <string_view>

namespace drywarp::pages {

struct Page {
  std::string_view command;  // "check"
  std::string_view style;    // which adds to page.css
  std::string_view body;
  std::string_view script;
  std::string_view data;  // JSON, which the script has as the constant `data`

  std::string html() const;
};

// For the text of an element, or of an attribute in quotes.
std::string escape(std::string_view text);

// An element that shows a user's text. `tag` may have attributes.
std::string element(std::string_view tag, std::string_view text);

}  // namespace drywarp::pages
