// No instruction needs a rule of its own. It is run once with its unwritten bytes all zeros and once with them all
// ones, and a byte of the result that differs between the two is unwritten.
#include "check/probes/byte_moves.h"

namespace drywarp::check {
namespace {

constexpr size_t most_move_operands = 4;

// Arithmetic on pairs of halves. Compilers fill the half that they do not need with an unset register.
bool works_on_halves(const ptx::Instruction& instruction) {
  const auto is_pair = [](ptx::Type type) { return type == ptx::Type::f16x2 || type == ptx::Type::bf16x2; };
  return is_pair(instruction.type()) && instruction.opcode != ptx::Opcode::setp &&
         isa::describe(instruction).flow == isa::Flow::own_lane;
}

// A register of either width.
struct alignas(64) TrialRegister {
  union {
    isa::Lanes<uint64_t> wide{};
    isa::Lanes<uint32_t> narrow;
  };

  uint64_t get(ptx::Storage storage, unsigned lane) const {
    return storage == ptx::Storage::word ? narrow[lane] : wide[lane];
  }
};
using TrialRegisters = std::array<TrialRegister, most_move_operands>;

uint64_t bits_of_bytes(uint32_t bytes) {
  uint64_t bits = 0;
  isa::for_each_lane(bytes, [&](unsigned byte) { bits |= uint64_t{0xFF} << 8 * byte; });
  return bits;
}

class ByteMove {
 public:
  ByteMove(const ptx::Instruction& instruction, const ptx::Body& body)
      : sources_(instruction.sources.size()),
        results_(instruction.results.size()),
        is_and_(instruction.opcode == ptx::Opcode::and_),
        computes_(works_on_halves(instruction)) {
    for (size_t index = 0; index < results_; ++index) {
      const ptx::Operand& result = instruction.results[index];
      result_sizes_[index] = result.is_register() ? ptx::size_of(body.registers[result.index]) : 0;
    }
  }

  void operator()(const ProbeCall& call) const {
    const TrialRegisters with_zeros = try_with(call, false), with_ones = try_with(call, true);
    std::array<Taints, most_move_operands> taints{};
    isa::for_each_lane(call.active, [&](unsigned lane) {
      Taint origin = 0, copied = computes_ ? 0 : taint::copied;
      for (size_t index = 0; index < sources_; ++index) {
        const Taint taint = call.words(sources_ + index)[lane];
        origin = std::max(origin, taint & taint::origin_bits);
        if (taint != 0) copied &= taint;
      }
      for (size_t index = 0; index < results_ && origin != 0; ++index) {
        if (result_sizes_[index] == 0) continue;
        const ptx::Storage storage = result_sizes_[index] <= 4 ? ptx::Storage::word : ptx::Storage::double_word;
        const uint64_t differences = with_zeros[index].get(storage, lane) ^ with_ones[index].get(storage, lane);
        taints[index][lane] = taint_of(origin | copied, differences, result_sizes_[index]);
      }
    });
    for (size_t index = 0; index < results_; ++index) call.set_words(index, taints[index]);
  }

 private:
  TrialRegisters try_with(const ProbeCall& call, bool ones) const {
    TrialRegisters sources, results;
    std::array<isa::Slot, most_move_operands> source_slots, result_slots;
    for (size_t index = 0; index < most_move_operands; ++index) {
      source_slots[index] = slot_of(sources[index]);
      result_slots[index] = slot_of(results[index]);
    }
    for (size_t index = 0; index < sources_; ++index) {
      const bool is_word = call.probe.definition.sources[index] == ptx::Storage::word;
      isa::for_each_lane(call.active, [&](unsigned lane) {
        const uint64_t bits =
            bits_of_bytes(taint::unwritten_bytes(call.words(sources_ + index)[lane], sizeof(uint64_t)));
        const uint64_t value =
            is_word ? call.words(index)[lane] : call.operation.source<uint64_t>(call.warp, index)[lane];
        const uint64_t tried = ones ? value | bits : value & ~bits;
        is_word ? void(sources[index].narrow[lane] = uint32_t(tried)) : void(sources[index].wide[lane] = tried);
      });
    }
    isa::Operation trial = call.probe.subject_of(call.operation);
    trial.sources = source_slots.data();
    trial.results = result_slots.data();
    trial.run(trial, call.warp, call.active);
    return results;
  }

  // `source` is the greatest of the sources' taints without its bytes, and `differences` the bits that depend on them.
  Taint taint_of(Taint source, uint64_t differences, uint32_t size) const {
    Taint taint = source | taint::written_bytes;
    // A bit field is set by first clearing it, and its neighbours need no value yet.
    const bool clears_field = is_and_ && (differences >> (8 * size - 1) & 1) != 0;
    for (uint32_t byte = 0; byte < size; ++byte) {
      const auto bits = uint8_t(differences >> 8 * byte);
      if (bits == 0 || (bits != 0xFF && clears_field)) continue;
      taint &= ~(Taint{1} << byte | (bits == 0xFF ? 0 : taint::copied));
    }
    return (taint & taint::written_bytes) == taint::written_bytes ? 0 : taint;
  }

  size_t sources_, results_;
  bool is_and_, computes_;
  std::array<uint32_t, most_move_operands> result_sizes_{};
};

}  // namespace

bool moves_bytes(const ptx::Instruction& instruction) {
  using enum ptx::Opcode;
  if (instruction.type() == ptx::Type::pred || instruction.type() == ptx::Type::b128) return false;
  switch (instruction.opcode) {
    case mov: return instruction.sources.size() + instruction.results.size() > 2;
    case cvt: return instruction.modifiers.empty() && std::ranges::all_of(instruction.types, ptx::is_integer);
    case and_:
    case or_:
    case bfe:
    case bfi:
    case prmt:
    case shf:
    case shl:
    case shr: return true;
    default: return works_on_halves(instruction);
  }
}

ptx::Instruction make_byte_move(const ptx::Instruction& instruction, const ptx::Body& body, const Extras& sources,
                                const Extras& results) {
  return make_probe(instruction, Role::before, ByteMove(instruction, body), sources, results);
}

}  // namespace drywarp::check
