// For tests of input that asks for too much.
#pragma once

#include "support/error.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <string>

namespace drywarp {

// While it lives, the process has no more addresses than this. A reader that wants more throws std::bad_alloc.
class MemoryCap {
 public:
  explicit MemoryCap(rlim_t mebibytes) {
    getrlimit(RLIMIT_AS, &previous_);
    const rlimit capped{mebibytes << 20, previous_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_AS, &capped), 0);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_AS, &previous_); }

 private:
  rlimit previous_{};
};

inline auto refuses_with(const std::string& phrase) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(phrase));
}

// `count` copies of the text, in each of which `#` stands for the copy's number.
inline std::string repeated(std::string_view text, size_t count) {
  const size_t mark = text.find('#');
  if (mark == text.npos) {
    std::string all(count == 0 ? "" : text);
    while (all.size() < text.size() * count) all.append(all, 0, text.size() * count - all.size());
    return all;
  }
  std::string all;
  for (size_t number = 0; number < count; ++number) {
    size_t start = 0;
    for (size_t end = mark; end != text.npos; start = end + 1, end = text.find('#', start))
      all.append(text, start, end - start).append(std::to_string(number));
    all.append(text, start);
  }
  return all;
}

}  // namespace drywarp
