#include "debug_symbols/types.h"

#include <fmt/core.h>

#include <deque>
#include <map>

namespace drywarp::debug {
namespace {

using Builtins = std::map<std::string, const Type*, std::less<>>;

void add_vectors(Builtins& types, const std::string& stem, const Type& element) {
  Type vector{Type::Kind::record};
  for (const char* member : {"x", "y", "z", "w"}) {
    vector.members.push_back({member, &element, vector.size});
    vector.size += element.size;
    vector.name = stem + std::to_string(vector.members.size());
    types[vector.name] = &Type::keep(vector);
  }
}

Builtins make_builtins() {
  using enum Type::Kind;
  Builtins types;
  const auto add = [&](const Type& type) { return types[type.name] = &Type::keep(type); };
  add({void_, "void", 1});
  add({boolean, "bool", 1});
  for (const auto& [name, size] :
       {std::pair("char", 1U), {"short", 2U}, {"int", 4U}, {"long", 8U}, {"long long", 8U}}) {
    const Type::Kind kind = size == 1 ? character : integer;
    add({kind, name, size, true});
    add({kind, std::string("unsigned ") + name, size});
    add({kind, fmt::format("int{}_t", 8 * size), size, true});
    add({kind, fmt::format("uint{}_t", 8 * size), size});
  }
  add({integer, "size_t", 8});
  add({real, "double", 8, true, RealFormat::f64});
  add_vectors(types, "float", *add({real, "float", 4, true}));
  add_vectors(types, "int", *types["int"]);
  add_vectors(types, "uint", *types["unsigned int"]);
  for (const std::string name : {"half", "__half", "bfloat16", "__nv_bfloat16", "nv_bfloat16"})
    add_vectors(types, name, *add({real, name, 2, true, name.ends_with("half") ? RealFormat::f16 : RealFormat::bf16}));
  for (const std::string name : {"__nv_fp8_e4m3", "__nv_fp8_e5m2"})
    add({real, name, 1, true, *Type::narrow_format(name)});
  return types;
}

}  // namespace

Type& Type::keep(Type type) {
  static auto& types = *new std::deque<Type>;
  return types.emplace_back(std::move(type));
}

const Type* Type::builtin(std::string_view name) {
  static const Builtins types = make_builtins();
  const auto found = types.find(name);
  return found != types.end() ? found->second : nullptr;
}

std::optional<RealFormat> Type::narrow_format(std::string_view name) {
  using enum RealFormat;
  static const std::map<std::string_view, RealFormat> formats{
      {"__half", f16},         {"half_t", f16},        {"Half", f16},           {"__nv_bfloat16", bf16},
      {"bfloat16_t", bf16},    {"BFloat16", bf16},     {"__nv_fp8_e4m3", e4m3}, {"float_e4m3_t", e4m3},
      {"__nv_fp8_e5m2", e5m2}, {"float_e5m2_t", e5m2}, {"_Float16", f16},       {"__bf16", bf16}};
  const auto found = formats.find(name);
  return found != formats.end() ? std::optional(found->second) : std::nullopt;
}

const Type& Type::pointer() const {
  const size_t bounds = kind == Kind::array ? name.find('[', name.rfind('>') + 1) : std::string::npos;
  const std::string spelling = bounds != std::string::npos ? name.substr(0, bounds) + "(*)" + name.substr(bounds)
                                                           : name + (name.ends_with('*') ? "*" : " *");
  return keep({.kind = Kind::pointer, .name = spelling, .size = 8, .target = this});
}

const Type& Type::array(uint64_t elements) const {
  std::string spelling = kind == Kind::array || name.ends_with('*') ? name : name + ' ';
  const size_t place = kind == Kind::array ? spelling.find('[', spelling.rfind('>') + 1) : std::string::npos;
  spelling.insert(std::min(place, spelling.size()), elements != 0 ? fmt::format("[{}]", elements) : "[]");
  return keep(
      {.kind = Kind::array, .name = spelling, .size = elements * bare().size, .target = this, .count = elements});
}

}  // namespace drywarp::debug
