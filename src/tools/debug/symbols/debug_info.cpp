#include "debug_symbols/debug_info.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Support/DataExtractor.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>

#include "support/demangle.h"

namespace drywarp::debug {
namespace {

using llvm::DWARFDie;
using namespace llvm::dwarf;

uint64_t number_of(DWARFDie die, Attribute attribute) { return toUnsigned(die.findRecursively(attribute), 0); }

std::string name_of(DWARFDie die) {
  const char* name = die.getShortName();
  return name != nullptr ? name : "";
}

DWARFDie type_die_of(DWARFDie die) {
  const auto type = die.findRecursively(DW_AT_type);
  return type ? die.getAttributeValueAsReferencedDie(*type) : DWARFDie();
}

// nvcc puts what is static into a namespace of its own making.
std::string qualified_name(DWARFDie die) {
  const char* symbol = die.getLinkageName();
  std::string name =
      function_name(symbol != nullptr && std::string_view(symbol).starts_with("_Z") ? symbol : name_of(die));
  if (name.starts_with("_INTERNAL_") && name.find("::") != std::string::npos) name.erase(0, name.find("::") + 2);
  return name;
}

std::string last_part(const std::string& name) {
  const size_t colons = name.rfind("::", name.find('<'));
  return colons == std::string::npos ? name : name.substr(colons + 2);
}

// NVPTX's number for a register is its name.
Term register_numbered(uint64_t number) {
  std::string name;
  for (; number != 0; number >>= 8) name.insert(name.begin(), char(number));
  return Term::named(Term::Op::reg, name.starts_with('%') ? name : '%' + name);
}

}  // namespace

class DebugInfo::Reader {
 public:
  explicit Reader(const Sections& sections) : sections_(sections) {
    llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> buffers;
    for (const auto& [name, bytes] : sections.bytes)
      buffers[name] = llvm::MemoryBuffer::getMemBuffer(bytes, name, false);
    const auto ignore = [](llvm::Error error) { llvm::consumeError(std::move(error)); };
    context_ = llvm::DWARFContext::create(buffers, 8, true, ignore, ignore);
    for (const auto& unit : context_->compile_units()) index(unit->getUnitDIE(false), 0, 0);
  }

  struct Block {
    DWARFDie die;
    uint32_t parent = 0;
    bool is_call = false;
  };

  const Type& type_of(DWARFDie owner, int depth = 0) { return convert(type_die_of(owner), depth + 1); }

  const Type& convert(DWARFDie die, int depth) {
    if (!die || depth > most_depth) return *Type::builtin("void");
    if (const auto known = types_.find(die.getOffset()); known != types_.end()) return *known->second;
    const Type& type = make_type(die, depth);
    return *types_.try_emplace(die.getOffset(), &type).first->second;
  }

  Variable variable(DWARFDie die, uint32_t place) {
    Variable variable{function_name(name_of(die)), {&type_of(die)}, die.getTag() == DW_TAG_formal_parameter};
    if (const auto constant = die.findRecursively(DW_AT_const_value); constant && !constant->getAsBlock()) {
      variable.value.form = Value::Form::bits;
      variable.value.term = Term::constant(constant->getRawUValue());
    }
    for (const llvm::DWARFLocationExpression& location : locations_of(die)) {
      if (!location.Range || (location.Range->LowPC <= place && place < location.Range->HighPC))
        locate(location.Expr, variable.value);
    }
    return variable;
  }

  std::vector<Block> blocks{1};
  std::vector<uint32_t> block_at;  // by place
  std::map<std::string, DWARFDie> globals, statics, named_types;

 private:
  static constexpr int most_depth = 400;

  static llvm::DWARFLocationExpressionsVector locations_of(DWARFDie die) {
    if (!die.find(DW_AT_location)) return {};
    auto locations = die.getLocations(DW_AT_location);
    if (locations) return std::move(*locations);
    llvm::consumeError(locations.takeError());
    return {};
  }

  void index(DWARFDie die, uint32_t block, int depth) {
    if (!die || depth > most_depth) return;
    const Tag tag = die.getTag();
    if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) {
      if (!add_block(die, block)) return;
      block = uint32_t(blocks.size() - 1);
    } else if (tag == DW_TAG_variable || tag == DW_TAG_enumerator) {
      add_variable(die, block == 0 || tag == DW_TAG_enumerator);
    } else if (isType(tag) && die.find(DW_AT_name) && !die.find(DW_AT_declaration)) {
      named_types.try_emplace(name_of(die), die);
    }
    for (const DWARFDie child : die.children()) index(child, block, depth + 1);
  }

  bool add_block(DWARFDie die, uint32_t parent) {
    auto ranges = die.getAddressRanges();
    if (!ranges) llvm::consumeError(ranges.takeError());
    if (!ranges || ranges->empty()) return false;
    for (const llvm::DWARFAddressRange& range : *ranges) {
      if (range.LowPC >= range.HighPC || range.HighPC > UINT32_MAX / 8) continue;
      if (block_at.size() < range.HighPC) block_at.resize(range.HighPC);
      std::fill_n(&block_at[range.LowPC], range.HighPC - range.LowPC, uint32_t(blocks.size()));
    }
    blocks.push_back({die, die.getTag() == DW_TAG_subprogram ? 0 : parent, die.getTag() != DW_TAG_lexical_block});
    return true;
  }

  void add_variable(DWARFDie die, bool is_global) {
    Value value;
    for (const llvm::DWARFLocationExpression& location : locations_of(die)) locate(location.Expr, value);
    if (value.term.op == Term::Op::symbol) statics.try_emplace(value.term.name, die);
    if (!is_global || (value.form == Value::Form::optimized_out && !die.find(DW_AT_const_value))) return;
    const std::string name = qualified_name(die);
    globals[name] = die;
    globals.try_emplace(last_part(name), die);
  }

  void locate(llvm::ArrayRef<uint8_t> expression, Value& value) const {
    const llvm::DataExtractor data(expression, true, 8);
    llvm::DataExtractor::Cursor cursor(0);
    Value::Form form = Value::Form::memory;
    std::optional<Term> term;
    while (cursor && !data.eof(cursor)) {
      const uint8_t operation = data.getU8(cursor);
      if (operation == DW_OP_addr) {
        const uint64_t symbol = data.getU64(cursor) - Sections::first_symbol;
        if (symbol < sections_.symbols.size()) term = Term::named(Term::Op::symbol, sections_.symbols[symbol]);
      } else if (operation == DW_OP_regx || operation == DW_OP_bregx) {
        term = register_numbered(data.getULEB128(cursor));
        if (operation == DW_OP_bregx) term = term->plus(uint64_t(data.getSLEB128(cursor)));
        if (operation == DW_OP_regx) form = Value::Form::bits;
      } else if (operation == DW_OP_constu || operation == DW_OP_consts) {
        term = Term::constant(operation == DW_OP_constu ? data.getULEB128(cursor) : uint64_t(data.getSLEB128(cursor)));
      } else if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
        term = Term::constant(operation - DW_OP_lit0);
      } else if (operation == DW_OP_plus_uconst && term) {
        term = term->plus(data.getULEB128(cursor));
      } else if (operation == DW_OP_deref && term) {
        if (std::exchange(form, Value::Form::memory) == Value::Form::memory)
          term = Term{.op = Term::Op::load, .value = 8, .operands = {*term}};
      } else if (operation == DW_OP_stack_value) {
        form = Value::Form::bits;
      } else {
        term.reset();
        break;
      }
    }
    const bool is_too_large = form == Value::Form::bits && value.type != nullptr && value.type->bare().size > 8;
    if (llvm::errorToBool(cursor.takeError()) || !term || is_too_large) return;
    value.form = form;
    value.term = std::move(*term);
  }

  static const Type& make_base_type(DWARFDie die) {
    const uint64_t encoding = number_of(die, DW_AT_encoding);
    Type type{Type::Kind::integer, name_of(die), number_of(die, DW_AT_byte_size),
              encoding == DW_ATE_signed || encoding == DW_ATE_signed_char};
    if (encoding == DW_ATE_boolean) type.kind = Type::Kind::boolean;
    if (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char) type.kind = Type::Kind::character;
    if (encoding == DW_ATE_float) {
      type.kind = Type::Kind::real;
      type.format = type.size == 8   ? RealFormat::f64
                    : type.size == 4 ? RealFormat::f32
                                     : Type::narrow_format(type.name).value_or(RealFormat::f16);
    }
    if (type.size > 8) return Type::builtin("unsigned long")->array(type.size / 8);
    return type.size == 0 ? *Type::builtin("void") : Type::keep(type);
  }

  const Type& make_array(DWARFDie die, int depth) {
    std::vector<uint64_t> counts;
    for (const DWARFDie bound : die.children()) {
      const auto upper = toUnsigned(bound.find(DW_AT_upper_bound));
      counts.insert(counts.begin(), upper ? uint32_t(*upper + 1) : uint32_t(number_of(bound, DW_AT_count)));
    }
    const Type* type = &type_of(die, depth);
    for (const uint64_t count : counts) type = &type->array(count);
    return *type;
  }

  static const Type& make_enumeration(DWARFDie die) {
    Type type{Type::Kind::enumeration, name_of(die), std::clamp<uint64_t>(number_of(die, DW_AT_byte_size), 1, 8)};
    const std::string prefix = die.find(DW_AT_enum_class) ? type.name + "::" : "";
    for (const DWARFDie child : die.children()) {
      const auto constant = child.find(DW_AT_const_value);
      if (!constant) continue;
      type.enumerators.emplace_back(prefix + demangle(name_of(child)), int64_t(constant->getRawUValue()));
      type.is_signed = type.is_signed || type.enumerators.back().second < 0;
    }
    return Type::keep(type);
  }

  Type::Member make_member(DWARFDie die, int depth) {
    Type::Member member{name_of(die), &type_of(die, depth)};
    member.is_base = die.getTag() == DW_TAG_inheritance || member.name.starts_with("__b_");  // nvcc's word
    if (const auto location = die.find(DW_AT_data_member_location)) {
      const auto block = location->getAsBlock();
      uint64_t after_operation = 1;
      member.offset =
          block ? llvm::DataExtractor(*block, true, 8).getULEB128(&after_operation) : location->getRawUValue();
    }
    member.bit_size = uint32_t(std::min<uint64_t>(number_of(die, DW_AT_bit_size), 64));
    if (member.bit_size == 0) return member;
    // DWARF 2 counts from the highest bit of the unit.
    const uint64_t shift = die.find(DW_AT_bit_offset)
                               ? 8 * member.type->bare().size - number_of(die, DW_AT_bit_offset) - member.bit_size
                               : number_of(die, DW_AT_data_bit_offset);
    member.offset += shift / 8;
    member.bit_shift = uint32_t(shift % 8);
    return member;
  }

  const Type& make_record(DWARFDie die, int depth) {
    Type& type = Type::keep({Type::Kind::record, name_of(die), number_of(die, DW_AT_byte_size)});
    if (const auto format = Type::narrow_format(type.name); format && (type.size == 1 || type.size == 2)) {
      type.kind = Type::Kind::real;
      type.format = *format;
      return type;
    }
    types_[die.getOffset()] = &type;  // its members may point to it
    for (const DWARFDie child : die.children()) {
      const bool is_part = child.getTag() == DW_TAG_member || child.getTag() == DW_TAG_inheritance;
      if (!is_part || child.find(DW_AT_declaration)) continue;
      Type::Member member = make_member(child, depth);
      if (!member.name.starts_with("__nv_no_debug_dummy") && &member.type->bare() != &type)
        type.members.push_back(std::move(member));
    }
    return type;
  }

  const Type& make_type(DWARFDie die, int depth) {
    const auto wrap = [&](Type::Kind kind, const auto& spell) -> const Type& {
      const Type& target = type_of(die, depth);
      return Type::keep({.kind = kind, .name = spell(target.name), .size = 8, .target = &target});
    };
    const auto qualify = [&](const std::string& word) -> const Type& {
      return wrap(Type::Kind::alias, [&](const std::string& name) {
        return name.ends_with('*') ? name + ' ' + word : name.starts_with(word) ? name : word + ' ' + name;
      });
    };
    switch (die.getTag()) {
      case DW_TAG_base_type: return make_base_type(die);
      case DW_TAG_array_type: return make_array(die, depth);
      case DW_TAG_enumeration_type: return make_enumeration(die);
      case DW_TAG_structure_type:
      case DW_TAG_class_type:
      case DW_TAG_union_type: return make_record(die, depth);
      case DW_TAG_pointer_type: return type_of(die, depth).pointer();
      case DW_TAG_reference_type:
      case DW_TAG_rvalue_reference_type:
        return wrap(Type::Kind::reference, [](const std::string& name) { return name + " &"; });
      case DW_TAG_typedef: return wrap(Type::Kind::alias, [&](const std::string&) { return name_of(die); });
      case DW_TAG_const_type: return qualify("const");
      case DW_TAG_volatile_type: return qualify("volatile");
      case DW_TAG_restrict_type: return type_of(die, depth);
      default: return *Type::builtin("void");
    }
  }

  const Sections& sections_;
  std::unique_ptr<llvm::DWARFContext> context_;
  std::unordered_map<uint64_t, const Type*> types_;  // by the offset of the entry
};

DebugInfo::DebugInfo(const Sections& sections) : reader_(std::make_unique<Reader>(sections)) {}
DebugInfo::~DebugInfo() = default;

std::vector<DebugInfo::Call> DebugInfo::calls_at(uint32_t place) const {
  std::vector<Call> calls;
  uint32_t scope = place < reader_->block_at.size() ? reader_->block_at[place] : 0;
  for (uint32_t block = scope; block != 0; block = reader_->blocks[block].parent) {
    const auto& [die, parent, is_call] = reader_->blocks[block];
    if (!is_call) continue;
    calls.insert(calls.begin(), {qualified_name(die), block, scope, uint32_t(number_of(die, DW_AT_decl_line)),
                                 uint32_t(number_of(die, DW_AT_call_file)), uint32_t(number_of(die, DW_AT_call_line))});
    scope = parent;
  }
  return calls;
}

std::vector<Variable> DebugInfo::variables(uint32_t scope, uint32_t place) const {
  std::vector<Variable> variables;
  for (; scope != 0; scope = reader_->blocks[scope].is_call ? 0 : reader_->blocks[scope].parent) {
    for (const DWARFDie child : reader_->blocks[scope].die.children()) {
      if (child.getTag() == DW_TAG_variable || child.getTag() == DW_TAG_formal_parameter)
        variables.push_back(reader_->variable(child, place));
    }
  }
  return variables;
}

const Type* DebugInfo::result_type(uint32_t instance) const {
  return instance != 0 ? &reader_->type_of(reader_->blocks[instance].die) : nullptr;
}

std::optional<Value> DebugInfo::find_global(const std::string& name) const {
  auto found = reader_->globals.find(name);
  if (found == reader_->globals.end()) found = reader_->globals.find(last_part(name));
  if (found == reader_->globals.end()) return std::nullopt;
  const DWARFDie die = found->second;
  Value value = reader_->variable(die, 0).value;
  if (die.getTag() == DW_TAG_enumerator) value.type = &reader_->convert(die.getParent(), 0);
  return value;
}

std::optional<Variable> DebugInfo::find_static(const std::string& symbol) const {
  const auto found = reader_->statics.find(symbol);
  return found != reader_->statics.end() ? std::optional(reader_->variable(found->second, 0)) : std::nullopt;
}

const Type* DebugInfo::find_type(const std::string& name) const {
  const auto found = reader_->named_types.find(last_part(name));
  return found != reader_->named_types.end() ? &reader_->convert(found->second, 0) : nullptr;
}

}  // namespace drywarp::debug
