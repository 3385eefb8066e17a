// What the compilers' error messages mean: a flag that is missing, or code from before CUDA 12 or 13.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drywarp {

bool needs_relocatable_code(std::string_view errors);
bool needs_openmp(std::string_view errors);
// Whether it is the link that failed, for want of a function or a variable.
bool lacks_definitions(std::string_view errors);

// Lines that start with "\n  help: ", or nothing.
std::string hints_for(std::string_view errors);
// The same for a .cu argument of the command. `source` is its text; `arguments` are the program's.
std::string hints_for(std::string_view errors, std::string_view source, const std::vector<std::string>& arguments);

}  // namespace drywarp
