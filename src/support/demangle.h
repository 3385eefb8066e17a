// C++ names as the user wrote them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drywarp {

// "_Z3addIfEvPT_" gives "void add<float>(float*)". A name that is not mangled comes back unchanged.
std::string demangle(std::string_view symbol);

// The same without return type and parameters: "add<float>".
std::string function_name(std::string_view symbol);

// The same's parameters: {"float*"}. None for a name that is not mangled.
std::vector<std::string> parameter_types(std::string_view symbol);

}  // namespace drywarp
