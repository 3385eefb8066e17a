// The variables through which the processes below the command get the virtual GPU. The loader's hooks put them back
// where a process starts another with an environment of its own making.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace drywarp {

// Empty where the variable is not set.
std::string_view environment_value(const char* name);

// What a shell searches where PATH is not set.
inline constexpr const char* default_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

enum class ListEnd : uint8_t { none, front, back };

struct PassedVariable {
  std::string name;
  ListEnd end = ListEnd::none;  // At which `item` joins the variable, if that is a list.
  std::string item;
};

// Sets a variable. A process may give its children another value, but not none.
void pass_down(const char* name, const std::string& value);

// Adds an item to a list with colons, such as LD_PRELOAD, unless it is there.
void pass_down(const char* name, ListEnd end, const std::string& item);

// What the commands above this process have passed down.
std::vector<PassedVariable> passed_variables();

}  // namespace drywarp
