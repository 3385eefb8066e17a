#include "ptx/passes/passes.h"

namespace drywarp::ptx {
namespace {

class WidthMatcher {
 public:
  WidthMatcher(Body& body, std::vector<Instruction>& out) : body_(body), out_(out) {}

  void add(Instruction instruction) {
    match_addresses(instruction);
    const Opcode opcode = instruction.opcode;
    if (opcode == Opcode::cp) match_source_size(instruction);
    if (opcode == Opcode::st && instruction.has(Modifier::bulk) && instruction.sources.size() > 1 &&
        holds(instruction.sources[1], Storage::word))
      convert(instruction, instruction.sources[1], Type::u64, Type::u32);
    if (opcode == Opcode::add || opcode == Opcode::sub || opcode == Opcode::fma) match_precisions(instruction);
    const bool relaxed = opcode == Opcode::ld || opcode == Opcode::ldu || opcode == Opcode::st || opcode == Opcode::cvt;
    if (!relaxed || instruction.types.empty()) return out_.push_back(std::move(instruction));

    const Type source_type =
        opcode == Opcode::cvt && instruction.types.size() > 1 ? instruction.types[1] : instruction.type();
    const size_t values = opcode == Opcode::st ? vector_width(instruction) + 1 : opcode == Opcode::cvt ? 1 : 0;
    for (Operand& source : std::span(instruction.sources).first(std::min(values, instruction.sources.size()))) {
      if (!source.is_address && is_wider(source, source_type)) convert(instruction, source, Type::u32, Type::u64);
    }

    std::vector<Instruction> extensions;
    const bool sign = is_signed(instruction.type());
    for (Operand& result : instruction.results) {
      if (!is_wider(result, instruction.type())) continue;
      const Operand narrow = Operand::of(body_.add_register(Type::b32));
      extensions.push_back(instruction.companion(
          Opcode::cvt, {sign ? Type::s64 : Type::u64, sign ? Type::s32 : Type::u32}, {result}, {narrow}));
      extensions.back().guard = instruction.guard;
      result = narrow;
    }
    out_.push_back(std::move(instruction));
    std::ranges::move(extensions, std::back_inserter(out_));
  }

 private:
  bool holds(const Operand& operand, Storage storage) const {
    return operand.is_register() && storage_of(body_.registers[operand.index]) == storage;
  }

  bool is_wider(const Operand& operand, Type type) const {
    return storage_of(type) == Storage::word && holds(operand, Storage::double_word);
  }

  void convert(const Instruction& user, Operand& source, Type to, Type from) {
    const Register converted = body_.add_register(to);
    out_.push_back(user.companion(Opcode::cvt, {to, from}, {Operand::of(converted)}, {Operand::of(source.index)}));
    source.index = converted;
  }

  // In add.f32.f16 and the like, all sources but the last are of the second type.
  void match_precisions(Instruction& sum) {
    if (sum.types.size() != 2 || sum.types[0] != Type::f32 || (sum.types[1] != Type::f16 && sum.types[1] != Type::bf16))
      return;
    for (size_t at = 0; at + 1 < sum.sources.size(); ++at) {
      const Operand widened = Operand::of(body_.add_register(Type::f32));
      out_.push_back(sum.companion(Opcode::cvt, sum.types, {widened}, {sum.sources[at]}));
      sum.sources[at] = widened;
    }
    sum.types.pop_back();
  }

  // The predicate by which cp.async ignores its source becomes the number of bytes to read.
  void match_source_size(Instruction& copy) {
    if (copy.sources.size() < 4 || !holds(copy.sources[3], Storage::predicate)) return;
    const Operand size = Operand::of(body_.add_register(Type::u32));
    out_.push_back(
        copy.companion(Opcode::selp, {Type::u32}, {size}, {Operand::integer(0), copy.sources[2], copy.sources[3]}));
    copy.sources[3] = size;
  }

  void match_addresses(Instruction& instruction) {
    const bool is_of_tensor_memory = instruction.opcode == Opcode::tcgen05 && !instruction.has(Modifier::alloc) &&
                                     !instruction.has(Modifier::commit_);
    size_t count = 0;
    for (Operand& source : instruction.sources) {
      if (!source.is_address) continue;
      const bool window = is_window(instruction.space_of_address(count++)) || is_of_tensor_memory;
      if (window && holds(source, Storage::double_word)) convert(instruction, source, Type::u32, Type::u64);
      if (!window && holds(source, Storage::word)) convert(instruction, source, Type::u64, Type::u32);
    }
  }

  Body& body_;
  std::vector<Instruction>& out_;
};

}  // namespace

void match_widths(Code& code) {
  rewrite_instructions(code, [&](Instruction instruction, std::vector<Instruction>& out) {
    WidthMatcher(code.body, out).add(std::move(instruction));
  });
}

}  // namespace drywarp::ptx
