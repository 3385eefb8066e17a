// Opens a page of drywarp's in Chromium.
#pragma once

#include "support/process.h"

#include <gmock/gmock.h>

namespace drywarp {

// Takes what CMake has found for a program.
inline bool is_installed(std::string_view path) { return !path.ends_with("NOTFOUND"); }

// A script at the page's end must leave "all passed" as the body's text.
inline void expect_page_passes(const std::filesystem::path& page) {
  // The page is ours, and Chromium's sandbox does not start for root or in most containers.
  const ProcessResult result =
      run_process({BROWSER, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                   "--user-data-dir=" + (page.parent_path() / "browser").native(), "--window-size=1400,1000",
                   "--dump-dom", "file://" + page.native()},
                  {.folder = page.parent_path()});
  EXPECT_THAT(result.output.substr(result.output.find("<body>") + 1), testing::HasSubstr(">all passed</body>"))
      << result.errors;
  EXPECT_THAT(result.errors, testing::Not(testing::HasSubstr("CONSOLE")));
}

}  // namespace drywarp
