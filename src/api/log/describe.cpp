// Values as text. Pointers are followed through the system, which refuses where the program would fault.
#include "call.h"

#include "support/demangle.h"
#include "support/words.h"

#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace drywarp::log {
namespace {

using enum Type::Kind;

template <class T>
T load(const void* bytes, size_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(bytes) + index * sizeof value, sizeof value);
  return value;
}

std::optional<std::string> peek(uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  const iovec to{bytes.data(), size}, from{reinterpret_cast<void*>(address), size};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == ssize_t(size) ? std::optional(bytes) : std::nullopt;
}

// A piece never crosses into a page that the text does not reach.
std::optional<std::string> peek_text(uint64_t address, size_t most) {
  constexpr size_t piece = 64;
  std::string found;
  while (found.size() < most && found.find('\0') == found.npos) {
    const uint64_t next = address + found.size();
    const std::optional<std::string> bytes = peek(next, piece - next % piece);
    if (!bytes) return std::nullopt;
    found += *bytes;
  }
  return found.substr(0, found.find('\0'));
}

int64_t integer_in(const Value& value) {
  uint64_t bits = 0;
  std::memcpy(&bits, value.bytes, std::min(value.type->size, sizeof bits));
  const size_t unused = value.type->kind == signed_integer ? 8 * (sizeof bits - value.type->size) : 0;
  return int64_t(bits << unused) >> unused;
}

std::string address_text(uint64_t address) { return address == 0 ? "0" : fmt::format("{:#x}", address); }

template <class T>
std::string triple(const void* bytes, size_t first = 0) {
  return fmt::format("({},{},{})", load<T>(bytes, first), load<T>(bytes, first + 1), load<T>(bytes, first + 2));
}

// The mangled names of kernels and variables, by their host addresses and handles.
class Symbols {
 public:
  static Symbols& get() {
    static auto* const symbols = new Symbols;
    return *symbols;
  }

  void add(uint64_t address, const std::string& symbol) {
    const std::scoped_lock lock(mutex_);
    if (!symbol.empty()) names_[address] = symbol;
  }

  std::string find(uint64_t address) {
    const std::scoped_lock lock(mutex_);
    const auto found = names_.find(address);
    return found != names_.end() ? found->second : "";
  }

 private:
  std::mutex mutex_;
  std::map<uint64_t, std::string> names_;
};

// One argument is an address, or receives a handle; the other is a name, or something that has one already.
struct Naming {
  std::string_view function;
  size_t named;
  size_t name;
};

constexpr auto namings = std::to_array<Naming>({
    {"__cudaRegisterFunction", 1, 2},
    {"__cudaRegisterVar", 1, 3},
    {"__cudaGetKernel", 0, 1},
    {"cudaGetKernel", 0, 1},
    {"cudaGetFuncBySymbol", 0, 1},
    {"cudaLibraryGetKernel", 0, 2},
    {"cuModuleGetFunction", 0, 2},
    {"cuLibraryGetKernel", 0, 2},
    {"cuKernelGetFunction", 0, 1},
});

void learn_name(const Call& call) {
  constexpr size_t longest_symbol = 1 << 16;
  const auto* naming = std::ranges::find(namings, call.symbol, &Naming::function);
  if (naming == namings.end()) return;
  const Value &named = call.arguments[naming->named], &name = call.arguments[naming->name];
  const auto key = uint64_t(integer_in(named)), source = uint64_t(integer_in(name));
  Symbols::get().add(
      named.type->pointee != nullptr ? load<uint64_t>(reinterpret_cast<const void*>(key)) : key,
      name.type->kind == text ? peek_text(source, longest_symbol).value_or("") : Symbols::get().find(source));
}

std::string value_text(const Value& value) {
  const auto& [type, bytes, parameter] = value;
  const int64_t number = integer_in(value);
  switch (type->kind) {
    case signed_integer: return std::to_string(number);
    // The driver's addresses are integers.
    case unsigned_integer: return uint64_t(number) >> 40 != 0 ? address_text(number) : std::to_string(number);
    case floating:
      return type->size == sizeof(float)    ? fmt::to_string(load<float>(bytes))
             : type->size == sizeof(double) ? fmt::to_string(load<double>(bytes))
                                            : "{...}";
    case enumeration: {
      const char* name = enumerator_name(*type, number);
      return name != nullptr ? name : std::to_string(int(number));
    }
    case pointer:
    case text: {
      const std::string symbol = Symbols::get().find(number);
      return symbol.empty() ? address_text(number) : "&" + shortened(function_name(symbol), 200);
    }
    case dimensions: return type->size == 3 * sizeof(size_t) ? triple<size_t>(bytes) : triple<unsigned>(bytes);
    case launch_configuration:
      return fmt::format("gridDim={}, blockDim={}, ...", triple<unsigned>(bytes), triple<unsigned>(bytes, 3));
    default: break;
  }
  std::vector<int> words(std::min<size_t>(type->size / sizeof(int), 6));
  std::memcpy(words.data(), bytes, words.size() * sizeof(int));
  return words.size() * sizeof(int) == type->size ? fmt::format("{{{}}}", fmt::join(words, ",")) : "{...}";
}

// A parameter of a kernel, of which only the demangled name is known.
std::optional<Type> kernel_parameter(std::string_view name) {
  if (name.ends_with('*')) return Type{pointer, sizeof(void*)};
  if (name == "float" || name == "double") return Type{floating, name == "float" ? sizeof(float) : sizeof(double)};
  const bool is_unsigned = name.starts_with("unsigned ");
  if (is_unsigned || name.starts_with("signed ")) name.remove_prefix(name.find(' ') + 1);
  for (const auto& [integer, size] :
       {std::pair{"bool", 1U}, {"char", 1}, {"short", 2}, {"int", 4}, {"long", 8}, {"long long", 8}}) {
    if (name == integer) return Type{is_unsigned ? unsigned_integer : signed_integer, size};
  }
  return std::nullopt;
}

std::string kernel_arguments(const std::string& kernel, uint64_t list) {
  std::vector<std::string> values;
  for (const std::string& name : parameter_types(kernel)) {
    const std::optional<Type> type = kernel_parameter(name);
    const auto address = peek(list + values.size() * sizeof list, sizeof list);
    const auto bytes = type && address ? peek(load<uint64_t>(address->data()), type->size) : std::nullopt;
    values.push_back(bytes ? value_text({&*type, bytes->data()}) : "{...}");
  }
  return fmt::format("[{}]", fmt::join(values, ", "));
}

// Of the pointers to numbers that a library takes, most are arrays, whose address says more than their first element.
bool points_to_one_value(const Call& call, std::string_view parameter, const Type& pointee) {
  const bool is_numerical =
      !call.symbol.starts_with("cuda") && call.symbol.starts_with("cu") && std::islower(call.symbol[2]) != 0;
  const bool is_number = pointee.kind == floating || pointee.kind == signed_integer || pointee.kind == unsigned_integer;
  constexpr std::array<std::string_view, 8> scalars = {"alpha", "beta",   "result",     "version",
                                                       "plan",  "handle", "bufferSize", "workSize"};
  return !is_numerical || !is_number || std::ranges::find(scalars, parameter) != scalars.end();
}

std::string argument_text(const Call& call, const Value& value, bool has_succeeded) {
  const std::string_view name = value.name;
  const Type& type = *value.type;
  if (type.pointee == nullptr || (!type.is_input && !has_succeeded)) return value_text(value);
  const auto address = uint64_t(integer_in(value));
  if (name == "args" || name == "kernelParams") {
    for (const Value& other : call.arguments) {
      const std::string kernel = other.type->kind == pointer ? Symbols::get().find(integer_in(other)) : "";
      if (demangle(kernel) != kernel) return kernel_arguments(kernel, address);
    }
  } else if (type.kind == text) {
    if (const auto found = peek_text(address, 200)) return "\"" + shortened(*found, 100) + "\"";
  } else if (points_to_one_value(call, name, *type.pointee)) {
    if (const auto bytes = peek(address, type.pointee->size))
      return "[" + value_text({type.pointee, bytes->data()}) + "]";
  }
  return value_text(value);
}

}  // namespace

std::string describe(const Call& call) {
  const std::string_view name = call.symbol.substr(0, call.symbol.rfind("_cuda12"));
  const Value& result = call.result;
  const bool has_succeeded = result.type->kind != enumeration || integer_in(result) == 0;

  std::vector<std::string> arguments;
  const bool is_compilers = name.starts_with("__cuda");
  for (const Value& argument : call.arguments) {
    const std::string value = argument_text(call, argument, has_succeeded);
    if (*argument.name != '\0') {
      arguments.push_back(fmt::format("{}={}", argument.name, value));
    } else if (!is_compilers) {
      arguments.push_back(value);
    }
  }
  if (has_succeeded) learn_name(call);
  const std::string ending = result.type->kind == none ? "" : " = " + argument_text(call, result, true);
  return fmt::format("{}({}){}", name, fmt::join(arguments, ", "), ending);
}

}  // namespace drywarp::log
