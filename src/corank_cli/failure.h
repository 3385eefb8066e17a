// What ends the command early.
#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>

#include "text.h"

namespace corank::cli {

class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& cause, std::string help = {})
      : std::runtime_error(cause), help_(std::move(help)) {}

  const std::string& help() const { return help_; }

 private:
  std::string help_;
};

class UsageError : public Failure {
 public:
  explicit UsageError(const std::string& cause, std::string help = "see corank --help")
      : Failure(cause, std::move(help)) {}
};

[[noreturn]] inline void fail_on_file(const char* action, const std::string& path, int code = errno) {
  throw Failure(std::string("cannot ") + action + " " + in_quotes(path) + ": " + std::strerror(code));
}

}  // namespace corank::cli
