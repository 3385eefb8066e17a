// Demangling by the C++ library, and trimming of its result.
#include "support/demangle.h"

#include <cxxabi.h>
#include <llvm/Demangle/Demangle.h>
#include <pthread.h>

#include <charconv>
#include <cstdlib>
#include <memory>

namespace drywarp {
namespace {

// The position of the last `wanted` that no bracket encloses; an opening bracket does not enclose itself.
size_t find_last_outside_brackets(std::string_view text, char wanted) {
  int depth = 0;
  for (size_t position = text.size(); position-- > 0;) {
    const char letter = text[position];
    if (letter == ')' || letter == '>' || letter == '}' || letter == ']') ++depth;
    if (letter == '(' || letter == '<' || letter == '{' || letter == '[') --depth;
    if (depth == 0 && letter == wanted) return position;
  }
  return std::string_view::npos;
}

// Under -rdc=true nvcc makes a static name unique: __nv_static_, a length, _, that many letters, _, and the name.
std::string_view without_unit(std::string_view symbol) {
  constexpr std::string_view prefix = "__nv_static_";
  if (!symbol.starts_with(prefix)) return symbol;
  size_t length = 0;
  const auto [end, error] = std::from_chars(symbol.begin() + prefix.size(), symbol.end(), length);
  const std::string_view rest(end, symbol.end());
  return error == std::errc() && length < rest.size() && length + 2 < rest.size() ? rest.substr(length + 2) : symbol;
}

struct Free {
  void operator()(char* text) const { std::free(text); }
};
using Text = std::unique_ptr<char, Free>;

// The C++ library refuses longer names, such as CUTLASS's. It serves the others, since users know its spelling.
constexpr size_t longest_for_cxx_library = 1024;

// LLVM's demangler recurses as deep as the name nests, so it gets a stack to match.
Text demangle_long(const std::string& name) {
  constexpr size_t stack_per_letter = 1024;
  const auto work = [](void* text) -> void* { return llvm::itaniumDemangle(static_cast<const char*>(text)); };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (8 << 20) + name.size() * stack_per_letter);
  pthread_t thread{};
  void* result = nullptr;
  if (pthread_create(&thread, &attributes, work, const_cast<char*>(name.c_str())) == 0) pthread_join(thread, &result);
  pthread_attr_destroy(&attributes);
  return Text(static_cast<char*>(result));
}

// Numba tags each name with a hundred letters that encode its options, and qualifies it by its Python scopes.
std::string without_numbas_marks(std::string name) {
  for (size_t start = 0; (start = name.find("[abi:", start)) != name.npos;)
    name.erase(start, std::min(name.find(']', start), name.size()) - start + 1);
  for (const std::string_view scope : {"__main__::", "_3clocals_3e::"}) {
    if (const size_t start = name.rfind(scope, name.find('(')); start != name.npos) name.erase(0, start + scope.size());
  }
  return name;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  std::string name(without_unit(symbol));
  // Without this test a kernel called "f" would be read as the type float.
  if (!name.starts_with("_Z")) return name;
  const Text text = name.size() > longest_for_cxx_library
                        ? demangle_long(name)
                        : Text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr));
  return text ? text.get() : name;
}

std::string function_name(std::string_view symbol) {
  std::string name = without_numbas_marks(demangle(symbol));
  if (name.ends_with(" const")) name.resize(name.rfind(' '));
  if (!name.ends_with(')')) return name;
  name = name.substr(0, find_last_outside_brackets(name, '('));
  // Only templates have their return type in the symbol.
  const size_t space = name.ends_with('>') ? find_last_outside_brackets(name, ' ') : std::string::npos;
  return space == std::string::npos ? name : name.substr(space + 1);
}

std::vector<std::string> parameter_types(std::string_view symbol) {
  std::string list = demangle(symbol);
  const size_t open = list.ends_with(')') ? find_last_outside_brackets(list, '(') : std::string::npos;
  if (open == std::string::npos) return {};
  list = list.substr(open + 1, list.size() - open - 2);
  std::vector<std::string> types;
  while (!list.empty()) {
    const size_t comma = find_last_outside_brackets(list, ',');
    types.insert(types.begin(), comma == list.npos ? list : list.substr(std::min(comma + 2, list.size())));
    list.resize(comma == list.npos ? 0 : comma);
  }
  return types;
}

}  // namespace drywarp
