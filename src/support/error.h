// The exception that carries a message for the user.
#pragma once

#include <stdexcept>

namespace drywarp {

// The message says what happened and what to try. It starts in lower case and has no final newline.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace drywarp
