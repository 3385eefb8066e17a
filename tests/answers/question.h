// Questions to the runtime API and the driver API. Each prints one line, which must be a card's.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace questions {

struct Question {
  std::string label;
  std::function<void()> ask;
  // Most questions share a process. One that has this set gets its own, with these words of the form NAME=VALUE added
  // to its environment.
  const char* environment = nullptr;
};

void add(Question question);

// Adds a word to the answer.
void say(std::string_view word);
void say(std::string_view what, long value);

struct Registration {
  explicit Registration(Question question) noexcept { add(std::move(question)); }
};

}  // namespace questions

#define QUESTION_ALONE(name, environment)                                        \
  void name();                                                                   \
  const questions::Registration name##_registration({#name, name, environment}); \
  void name()

#define QUESTION(name) QUESTION_ALONE(name, nullptr)
