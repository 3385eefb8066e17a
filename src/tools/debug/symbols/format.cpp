#include "debug_symbols/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "debug_symbols/operators.h"
#include "support/error.h"

namespace drywarp::debug {
namespace {

constexpr uint64_t most_elements = 200, least_repeats = 10;

std::string escaped(uint8_t letter, char quote) {
  constexpr std::string_view specials = "\a\b\f\n\r\t\v", names = "abfnrtv";
  if (letter == uint8_t(quote) || letter == '\\') return {'\\', char(letter)};
  if (const size_t at = specials.find(char(letter)); at != specials.npos) return {'\\', names[at]};
  return letter >= ' ' && letter <= '~' ? std::string(1, char(letter)) : fmt::format("\\{:03o}", letter);
}

std::string quoted(std::span<const uint8_t> letters) {
  std::string text = "\"";
  for (const uint8_t letter : letters.first(std::min<size_t>(letters.size(), most_elements)))
    text += escaped(letter, '"');
  return text + (letters.size() > most_elements ? "\"..." : "\"");
}

// With as many digits as tell it from its neighbours.
std::string real_text(RealFormat format, uint64_t bits) {
  constexpr std::array digits{17, 9, 5, 4, 4, 4}, fraction_bits{52, 23, 10, 7, 3, 2};
  const double value = decode_real(format, bits);
  if (!std::isnan(value)) return fmt::format("{:.{}g}", value, digits[size_t(format)]);
  const uint64_t fraction = bits & ((uint64_t{1} << fraction_bits[size_t(format)]) - 1);
  return fmt::format("{}nan({:#x})", std::signbit(value) ? "-" : "", fraction);
}

class Formatter {
 public:
  Formatter(const Scope& scope, Style style) : scope_(scope), style_(style) {}

  // The value has been fetched.
  std::string text(const Value& value, bool is_whole) {
    const Type& type = value.type->bare();
    if (value.form == Value::Form::optimized_out) return "<optimized out>";
    if (type.kind == Type::Kind::void_) return "void";
    if (type.is_scalar()) return scalar(value, is_whole);
    if (type.kind == Type::Kind::reference) {
      const Value target = referent(value);
      const std::string prefix = is_whole && style_.names_types ? "(" + value.type->name + ") " : "";
      const std::string address = fmt::format("{}@{:#x}", prefix, scope_.evaluate(target.term));
      return is_whole ? address + ": " + text(fetch(target, scope_), false) : address;
    }
    if (style_.is_brief) return "...";
    return type.kind == Type::Kind::array ? array(value) : record(value);
  }

 private:
  std::string integer_text(const Type& type, uint64_t bits, uint64_t extended) const {
    const unsigned unused = 64 - 8 * unsigned(type.size);
    switch (style_.format) {
      case 'x': return fmt::format("{:#x}", bits);
      case 'o': return fmt::format("{:#o}", bits);
      case 't': return fmt::format("{:b}", bits);
      case 'u': return std::to_string(bits);
      case 'd': return std::to_string(int64_t(bits << unused) >> unused);
      case 'c': return fmt::format("{} '{}'", int(int8_t(bits)), escaped(uint8_t(bits), '\''));
      default: return type.is_signed ? std::to_string(int64_t(extended)) : std::to_string(extended);
    }
  }

  std::string scalar(const Value& value, bool is_whole) {
    const Type& type = value.type->bare();
    uint64_t bits = 0;
    std::memcpy(&bits, value.bytes.data(), std::min<size_t>(value.bytes.size(), sizeof bits));
    const unsigned unused = 64 - 8 * unsigned(type.size);
    const uint64_t extended = type.is_signed ? uint64_t(int64_t(bits << unused) >> unused) : bits;
    if (style_.format == 'f' && type.kind != Type::Kind::real && type.size > 1)
      return real_text(type.size == 8 ? RealFormat::f64 : type.size == 4 ? RealFormat::f32 : RealFormat::f16, bits);
    if (style_.format != 0 && style_.format != 'f') return integer_text(type, bits, extended);
    switch (type.kind) {
      case Type::Kind::real: return real_text(type.format, bits);
      case Type::Kind::pointer: return pointer(value, bits, is_whole);
      case Type::Kind::character: return fmt::format("{} '{}'", int64_t(extended), escaped(uint8_t(bits), '\''));
      case Type::Kind::boolean: return bits > 1 ? std::to_string(bits) : bits != 0 ? "true" : "false";
      default: break;
    }
    for (const auto& [name, constant] : type.enumerators) {
      if (uint64_t(constant) == extended) return name;
    }
    return integer_text(type, bits, extended);
  }

  std::string pointer(const Value& value, uint64_t address, bool is_whole) const {
    const Type& target = value.type->bare().target->bare();
    if (target.kind != Type::Kind::character || target.name != "char" || address == 0)
      return fmt::format("{}{:#x}", is_whole && style_.names_types ? "(" + value.type->name + ") " : "", address);
    Bytes letters;
    try {
      for (uint8_t letter = 0;
           letters.size() <= most_elements && (letter = scope_.read(address + letters.size(), 1)[0]) != 0;)
        letters.push_back(letter);
    } catch (const Error& error) {
      if (letters.empty()) return fmt::format("{:#x} <error: {}>", address, error.what());
    }
    return fmt::format("{:#x} {}", address, quoted(letters));
  }

  std::string array(const Value& value) {
    const Type& type = value.type->bare();
    const uint64_t size = type.target->bare().size;
    if (type.target->bare().name == "char" && style_.format == 0) {
      const bool ends_in_zero = !value.bytes.empty() && value.bytes.back() == 0;
      return quoted(std::span(value.bytes).first(value.bytes.size() - (ends_in_zero ? 1 : 0)));
    }
    const auto element = [&](uint64_t index) {
      const auto start = value.bytes.begin() + ptrdiff_t(std::min<uint64_t>(index * size, value.bytes.size()));
      return Bytes(start, start + std::min(ptrdiff_t(size), value.bytes.end() - start));
    };
    std::string list = "{";
    for (uint64_t index = 0; index < type.count;) {
      if (shown_ >= most_elements) return list + "...}";
      const Value own{type.target, Value::Form::held, {}, element(index)};
      uint64_t repeats = 1;
      while (size != 0 && index + repeats < type.count && element(index + repeats) == own.bytes) ++repeats;
      const uint64_t shown_before = shown_;
      list += (index != 0 ? ", " : "") + text(own, false);
      if (repeats >= least_repeats) list += fmt::format(" <repeats {} times>", repeats);
      shown_ = std::max(shown_, shown_before + (repeats >= least_repeats ? least_repeats : 1));
      index += repeats >= least_repeats ? repeats : 1;
    }
    return list + '}';
  }

  std::string record(const Value& value) {
    const std::vector<Type::Member>& members = value.type->bare().members;
    std::vector<std::string> parts;
    for (size_t index = 0; index < members.size(); ++index) {
      const std::string label = members[index].is_base ? '<' + members[index].type->name + '>' : members[index].name;
      parts.push_back((label.empty() ? "" : label + " = ") + text(fetch(member_at(value, index), scope_), false));
    }
    return parts.empty() ? "{<No data fields>}" : fmt::format("{{{}}}", fmt::join(parts, ", "));
  }

  const Scope& scope_;
  Style style_;
  uint64_t shown_ = 0;
};

}  // namespace

Value fetch(const Value& value, const Scope& scope) {
  constexpr uint64_t most_bytes = 1 << 20;
  const Type& type = value.type->bare();
  Value fetched{value.type, Value::Form::held};
  switch (value.form) {
    case Value::Form::memory:
      if (type.kind == Type::Kind::array && type.count == 0)
        return fetch(number(type.target->pointer(), value.term), scope);
      if (type.size > most_bytes)
        throw Error(fmt::format("value requires {} bytes, which is more than 1 MiB", type.size));
      fetched.bytes = scope.read(scope.evaluate(value.term), type.size);
      return fetched;
    case Value::Form::bits:
    case Value::Form::number: {
      const uint64_t bits = scope.evaluate((value.form == Value::Form::bits ? value : reinterpret(type, value)).term);
      fetched.bytes.resize(type.size);
      std::memcpy(fetched.bytes.data(), &bits, std::min<size_t>(type.size, sizeof bits));
      return fetched;
    }
    case Value::Form::parts:
      fetched.form = value.form;
      for (const Value& part : value.parts) fetched.parts.push_back(fetch(part, scope));
      return fetched;
    default: return value;
  }
}

std::string format_value(const Value& value, const Scope& scope, Style style) {
  const Type::Kind kind = value.type->bare().kind;
  if (style.is_brief && (kind == Type::Kind::array || kind == Type::Kind::record)) return "...";
  return Formatter(scope, style).text(fetch(value, scope), true);
}

std::string format_or_explain(const Value& value, const Scope& scope, Style style) try {
  return format_value(value, scope, style);
} catch (const Error& error) {
  return std::string_view(error.what()).ends_with("optimized out") ? "<optimized out>"
                                                                   : fmt::format("<error: {}>", error.what());
}

std::string format_definition(const Type& given) {
  const Type& type = given.bare();
  if (type.kind == Type::Kind::pointer && type.target->bare().kind == Type::Kind::record)
    return format_definition(*type.target) + " *";
  if (type.kind != Type::Kind::record) return type.name;
  std::string bases, fields;
  for (const Type::Member& member : type.members) {
    const std::string width = member.bit_size != 0 ? fmt::format(" : {}", member.bit_size) : "";
    if (member.is_base) bases += (bases.empty() ? " : " : ", ") + member.type->name;
    if (!member.is_base) {
      const std::string& spelling = member.type->name;
      const size_t bounds = std::min(spelling.find('[', spelling.rfind('>') + 1), spelling.size());
      const std::string stem = spelling.substr(0, bounds);
      const char* space = stem.ends_with(' ') || stem.ends_with('*') ? "" : " ";
      fields += fmt::format("    {}{}{}{}{};\n", stem, space, member.name, spelling.substr(bounds), width);
    }
  }
  return fmt::format("struct {}{} {{\n{}}}", type.name, bases, fields);
}

}  // namespace drywarp::debug
