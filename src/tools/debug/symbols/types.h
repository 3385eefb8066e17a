// The types and values of the program's source.
#pragma once

#include <optional>

#include "debug_protocol/messages.h"

namespace drywarp::debug {

// Types live until the process ends, since values are kept from run to run.
struct Type {
  enum class Kind : uint8_t {
    void_,
    boolean,
    character,
    integer,
    enumeration,
    real,
    pointer,
    reference,
    array,
    record,
    alias,  // a typedef, or a qualified type
  };

  struct Member {
    std::string name;
    const Type* type = nullptr;
    uint64_t offset = 0;
    uint32_t bit_size = 0;  // of a bit field, which starts `bit_shift` bits after the offset
    uint32_t bit_shift = 0;
    bool is_base = false;
  };

  Kind kind = Kind::void_;
  std::string name;
  uint64_t size = 0;
  bool is_signed = false;
  RealFormat format = RealFormat::f32;
  const Type* target = nullptr;
  uint64_t count = 0;
  std::vector<Member> members;
  std::vector<std::pair<std::string, int64_t>> enumerators;

  static Type& keep(Type type);
  // By a name such as "unsigned long", "uint8_t", "half" or "float4". Null if it is none.
  static const Type* builtin(std::string_view name);
  // For the structures that stand for narrow reals, such as __half.
  static std::optional<RealFormat> narrow_format(std::string_view name);

  const Type& bare() const { return kind == Kind::alias ? target->bare() : *this; }
  const Type& pointer() const;
  const Type& array(uint64_t elements) const;
  bool is_integral() const { return bare().kind >= Kind::boolean && bare().kind <= Kind::enumeration; }
  bool is_scalar() const { return bare().kind >= Kind::boolean && bare().kind <= Kind::pointer; }
};

struct Value {
  enum class Form : uint8_t {
    optimized_out,
    memory,  // the term is its address
    bits,    // the term is its bytes
    number,  // the term is its value
    held,    // in `bytes`
    parts,   // one for each member
  };

  const Type* type = nullptr;
  Form form = Form::optimized_out;
  Term term;
  Bytes bytes;
  std::vector<Value> parts;
};

struct Variable {
  std::string name;
  Value value;
  bool is_parameter = false;
};

// The program, as one frame of one thread sees it. Members throw an Error where they cannot answer.
class Scope {
 public:
  virtual ~Scope() = default;

  // Names that start with `$` too.
  virtual std::optional<Value> find(const std::string& name) const = 0;
  virtual const Type* find_type(const std::string& name) const = 0;
  virtual uint64_t evaluate(const Term& term) const = 0;
  virtual Bytes read(uint64_t address, uint64_t size) const = 0;
};

}  // namespace drywarp::debug
