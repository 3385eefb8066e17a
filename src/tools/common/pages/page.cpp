#include "pages/page.h"

#include <fmt/core.h>

#include "support/words.h"

namespace drywarp::pages {
namespace {

constexpr std::string_view common_style =
#include "common_style.inc"
    ;

}  // namespace

std::string Page::html() const {
  std::string text =
      fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'{}">
<title>drywarp {}</title>
<style>
{}{}</style>
</head>
<body>
{})",
                  script.empty() ? "" : "; script-src 'unsafe-inline'", command, common_style, style, body);
  if (!data.empty()) {
    // With no `<` in it, nothing in the data can end its element.
    text += R"(<script id="data" type="application/json">)";
    for (const char letter : data) letter == '<' ? text += "\\u003c" : text += letter;
    text += "</script>\n";
  }
  if (!script.empty()) {
    text += fmt::format("<script>\n\"use strict\";\n{}{}</script>\n",
                        data.empty() ? "" : "const data = JSON.parse(document.getElementById(\"data\").textContent);\n",
                        script);
  }
  return text + "</body>\n</html>\n";
}

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      escaped += letter;
    } else {
      escaped += "&#" + std::to_string(int{letter}) + ";";
    }
  }
  return escaped;
}

std::string element(std::string_view tag, std::string_view text) {
  std::string lines = escape(printable_lines(text));
  if (!lines.empty()) lines.pop_back();
  return fmt::format("<{}>{}</{}>\n", tag, lines, tag.substr(0, tag.find(' ')));
}

}  // namespace drywarp::pages
