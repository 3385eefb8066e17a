#include "isa/analysis/lane_shape.h"

#include "isa/definition.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>

namespace drywarp::isa {
namespace {

using ptx::Instruction;
using ptx::Modifier;
using ptx::Opcode;
using ptx::Space;
using ptx::Special;
using ptx::Type;

uint64_t low_bits(unsigned count) { return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }
uint64_t trailing(uint64_t zeros) { return low_bits(std::countr_one(zeros)); }
uint64_t product_zeros(uint64_t a, uint64_t b) { return low_bits(std::countr_one(a) + std::countr_one(b)); }
uint64_t sign_extended(uint64_t value, unsigned bits) { return uint64_t(int64_t(value << (64 - bits)) >> (64 - bits)); }

// The bits in which some lane differs from the first of its row.
uint64_t differing_bits(const LaneShape& shape) {
  uint64_t bits = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane)
    bits |= shape.constants[lane] ^ shape.constants[lane & -shape.row_length()];
  return bits;
}

uint64_t constant_bits(const LaneShape& shape) {
  uint64_t bits = 0;
  for (const uint64_t constant : shape.constants) bits |= constant;
  return bits;
}

// With a base for each row in which it is flat, if there are such rows.
LaneShape flattened(const LaneShape& shape) {
  const unsigned rows = shape.rows_with_stride(0);
  if (rows == 0) return shape;
  return {.kind = LaneShape::Kind::linear, .rows = uint8_t(rows), .zeros = shape.lane_zeros()};
}

// The lower `bits` of the same value, in a shape whose bases and constants share no bit: their sum is then their union.
std::optional<LaneShape> without_carries(LaneShape shape, unsigned bits) {
  if (!shape.is_linear()) return std::nullopt;
  if (shape.is_extended()) return bits > 32 ? std::nullopt : without_carries(without_extension(shape), bits);
  for (uint64_t& constant : shape.constants) constant &= low_bits(bits);
  if ((constant_bits(shape) & ~shape.zeros) != 0) {
    shape.zeros = trailing(shape.zeros);
    if ((differing_bits(shape) & ~shape.zeros) != 0) return std::nullopt;
    for (uint64_t& constant : shape.constants) constant &= shape.zeros;
  }
  shape.zeros |= ~low_bits(bits);
  return shape;
}

LaneShape sum(const LaneShape& a, const LaneShape& b) {
  const uint64_t lane_zeros = trailing(a.lane_zeros() & b.lane_zeros());
  if (!a.is_linear() || !b.is_linear()) return LaneShape::varying(lane_zeros);
  if (b.is_extended() && !a.is_extended()) return sum(b, a);
  LaneShape total = a;
  if (a.is_extended()) {
    const unsigned rows = b.rows_with_stride(0);
    total.rows = std::max<uint8_t>(a.rows, rows);
    total.zeros = trailing(a.zeros & b.lane_zeros());
    return rows == 0 ? LaneShape::varying(lane_zeros) : total;
  }
  total.rows = std::max(a.rows, b.rows);
  total.zeros = a.zeros & b.zeros;
  if ((~a.zeros & ~b.zeros) != 0) total.zeros = trailing(total.zeros) | ~low_bits(std::bit_width(~total.zeros) + 1);
  for (unsigned lane = 0; lane < warp_size; ++lane) total.constants[lane] += b.constants[lane];
  return total;
}

LaneShape scaled(LaneShape shape, uint64_t factor) {
  const uint64_t unknown = ~shape.zeros;
  shape.zeros = product_zeros(shape.zeros, ~factor);
  if (shape.is_extended()) {
    shape.extension.scale = int64_t(uint64_t(shape.extension.scale) * factor);
    return shape.is_extended() ? shape : LaneShape::varying();
  }
  if (!shape.is_linear()) return shape;
  shape.zeros |=
      std::has_single_bit(factor) ? ~(unknown * factor) : ~low_bits(std::bit_width(unknown) + std::bit_width(factor));
  for (uint64_t& constant : shape.constants) constant *= factor;
  return shape;
}

// A word's constants count modulo 2^32, so the nearest to each other are taken.
LaneShape as_word(LaneShape shape) {
  shape = without_extension(shape);
  const uint64_t first = sign_extended(shape.constants[0], 32);
  for (uint64_t& constant : shape.constants) constant = first + sign_extended(constant - first, 32);
  shape.zeros |= ~low_bits(32);
  return shape;
}

class Inference {
 public:
  Inference(const Instruction& instruction, std::span<const LaneShape> sources)
      : instruction_(instruction),
        sources_(sources),
        bits_(info(instruction.type()).bits),
        is_signed_(is_signed(instruction.type())) {}

  LaneShape result() const {
    if (instruction_.effect() != ptx::Effect::none) return effectful();
    const std::optional<LaneShape> shape = integer();
    if (!shape || !shape->is_linear()) return any_function(shape ? shape->zeros : 0);
    return bits_ <= (instruction_.has(Modifier::wide) ? 16 : 32) ? as_word(*shape) : *shape;
  }

  bool assumes_no_sign() const {
    const Opcode opcode = instruction_.opcode;
    if (instruction_.type() != Type::s32 || sources_.size() != 2) return false;
    if (opcode == Opcode::shr ? constant(1) != 31U : (opcode != Opcode::div && opcode != Opcode::rem) || !division())
      return false;
    const auto dividend = without_carries(sources_[0], 32);
    return dividend && !dividend->is_flat() && differing_bits(*dividend) >> 16 == 0 && may_be_negative();
  }

 private:
  bool may_be_negative() const { return (sources_[0].lane_zeros() >> (bits_ - 1) & 1) == 0; }

  LaneShape any_function(uint64_t zeros) const {
    LaneShape shape = LaneShape::uniform(zeros);
    for (const LaneShape& source : sources_) {
      const unsigned rows = source.rows_with_stride(0);
      if (rows == 0) return LaneShape::varying(trailing(zeros));
      shape.rows = std::max<uint8_t>(shape.rows, rows);
    }
    return shape;
  }

  LaneShape effectful() const {
    const bool one_group = !instruction_.has(Modifier::sync) || sources_.empty() || sources_.back().is_uniform();
    // One local address is a different place for each lane, and a generic one may be local.
    const Description description = describe(instruction_);
    if (const Access* load = description.load_or_store())
      return load->space != Space::local && load->space != Space::generic ? any_function(0) : LaneShape::varying();
    switch (instruction_.opcode) {
      case Opcode::shfl: {
        const bool broadcasts =
            instruction_.has(Modifier::idx) && sources_[1].is_uniform() && constant(2) == warp_size - 1;
        return broadcasts ? LaneShape::uniform() : LaneShape::varying();
      }
      case Opcode::activemask:
      case Opcode::vote:
      case Opcode::redux: return one_group ? LaneShape::uniform() : LaneShape::varying();
      case Opcode::bar:
      case Opcode::barrier: return LaneShape::uniform();
      default: return LaneShape::varying();
    }
  }

  // Without a sign.
  std::optional<uint64_t> constant(size_t source) const {
    const LaneShape& shape = sources_[source];
    if (!shape.is_known() || !shape.is_uniform()) return std::nullopt;
    return shape.constants[0] & low_bits(std::max(bits_, 32U));
  }

  // For a function that only moves bits about, clears them or copies them.
  template <class Move>
  static LaneShape moved(const LaneShape& source, unsigned bits, Move move) {
    std::optional<LaneShape> shape = without_carries(source, bits);
    if (!shape) return LaneShape::varying();
    shape->zeros = ~move(~shape->zeros);
    for (uint64_t& constant : shape->constants) constant = move(constant);
    return *shape;
  }

  LaneShape field(unsigned position, unsigned length, bool has_sign) const {
    return moved(sources_[0], position + length, [&](uint64_t value) {
      return has_sign ? sign_extended(value >> position, length) : value >> position;
    });
  }

  LaneShape widened(const LaneShape& source, unsigned bits, bool has_sign) const {
    if (!source.is_linear()) return LaneShape::varying(trailing(source.zeros) & low_bits(bits));
    const LaneShape exact =
        moved(source, bits, [&](uint64_t value) { return has_sign ? sign_extended(value, bits) : value; });
    if (exact.is_linear() || bits < 32) return exact;
    LaneShape shape = flattened(source);
    if (shape.is_flat()) {
      shape.zeros = trailing(shape.zeros) & low_bits(bits);
      return shape;
    }
    if (std::bit_width(~shape.zeros | constant_bits(shape)) < 31) return shape;  // it cannot wrap
    constexpr uint64_t farthest = 1 << 24;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      if (uint64_t(shape.offset(lane)) + farthest > 2 * farthest) return LaneShape::varying();
    }
    shape.extension = {1, has_sign};
    shape.zeros = UINT64_MAX;
    return shape;
  }

  LaneShape product(bool wide) const {
    for (const size_t side : {1, 0}) {
      const auto factor = constant(side);
      if (!factor) continue;
      const LaneShape& other = sources_[1 - side];
      return scaled(wide ? widened(other, bits_, is_signed_) : other,
                    is_signed_ ? sign_extended(*factor, bits_) : *factor & low_bits(bits_));
    }
    const uint64_t zeros = product_zeros(sources_[0].lane_zeros(), sources_[1].lane_zeros()) & low_bits(bits_);
    return Inference(instruction_, sources_.first(2)).any_function(zeros);
  }

  // As if there were no sign.
  std::optional<LaneShape> division() const {
    const auto divisor = constant(1);
    if (!divisor || !std::has_single_bit(*divisor) || *divisor == 1 || *divisor >> (bits_ - 1) != 0)
      return std::nullopt;
    const auto amount = unsigned(std::countr_zero(*divisor));
    const LaneShape shape =
        instruction_.opcode == Opcode::div ? field(amount, bits_ - amount, false) : field(0, amount, false);
    return shape.is_linear() ? std::optional(shape) : std::nullopt;
  }

  // No bit of the result may depend both on a base and on the lane.
  LaneShape logic() const {
    const bool is_and = instruction_.opcode == Opcode::and_, is_or = instruction_.opcode == Opcode::or_;
    const uint64_t a_zeros = sources_[0].lane_zeros(), b_zeros = sources_[1].lane_zeros();
    // Compilers write a sum as `or` where they know that it cannot carry.
    if (!is_and && bits_ >= 32 && (~a_zeros & ~b_zeros & low_bits(bits_)) == 0) return sum(sources_[0], sources_[1]);
    const uint64_t zeros = is_and ? a_zeros | b_zeros : a_zeros & b_zeros;
    const unsigned bits = std::min<unsigned>(bits_, std::max<unsigned>(std::bit_width(~zeros), 1));
    const auto a = without_carries(sources_[0], bits), b = without_carries(sources_[1], bits);
    if (!a || !b) return LaneShape::varying(zeros);
    LaneShape shape{.kind = LaneShape::Kind::linear, .rows = std::max(a->rows, b->rows)};
    shape.zeros = (a->zeros & b->zeros) | zeros;
    if (((differing_bits(*a) | differing_bits(*b)) & ~shape.zeros) != 0) return LaneShape::varying(zeros);
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      const uint64_t x = a->constants[lane], y = b->constants[lane];
      shape.constants[lane] = (is_and ? x & y : is_or ? x | y : x ^ y) & shape.zeros;
    }
    return shape;
  }

  // An index is below a bound in all lanes or in none, if they differ only in bits that are clear in the bound.
  std::optional<LaneShape> comparison() const {
    const auto index = without_carries(sources_[0], bits_), bound = without_carries(sources_[1], bits_);
    if (!index || !bound || index->rows > 1 || !bound->is_uniform()) return std::nullopt;
    const uint64_t within = low_bits(std::bit_width(differing_bits(*index)));
    const bool is_below = instruction_.has(Modifier::lt) || instruction_.has(Modifier::ge);
    const bool is_above = instruction_.has(Modifier::gt) || instruction_.has(Modifier::le);
    const uint64_t as_needed = is_below ? bound->lane_zeros() : is_above ? bound->constants[0] : 0;
    return (within & ~as_needed) == 0 && within < low_bits(bits_) ? std::optional(LaneShape::uniform()) : std::nullopt;
  }

  std::optional<LaneShape> conversion() const {
    const Type from = instruction_.types[1];
    if (!is_integer(from)) return std::nullopt;
    if (info(from).bits < bits_)
      return bits_ < 32 ? LaneShape::varying() : widened(sources_[0], info(from).bits, is_signed(from));
    return bits_ >= 32 ? sources_[0] : widened(sources_[0], bits_, is_signed_);
  }

  std::optional<LaneShape> integer() const {
    const Opcode opcode = instruction_.opcode;
    if (instruction_.results.size() != 1 || bits_ < 8 || bits_ > 64) return std::nullopt;
    if (bits_ >= 32 && opcode == Opcode::mov && sources_.size() == 1) return sources_[0];
    if (opcode == Opcode::cvta && instruction_.space() == Space::global) return sources_[0];
    if (!is_integer(instruction_.type())) return std::nullopt;
    const bool wide = instruction_.has(Modifier::wide);
    if (instruction_.modifiers.size() == 1) {
      if (opcode == Opcode::setp) return comparison();
      if (!wide && (!instruction_.has(Modifier::lo) || bits_ < 32)) return std::nullopt;
      if (opcode == Opcode::mul) return product(wide);
      if (opcode == Opcode::mad) return sum(product(wide), sources_[2]);
    }
    if (!instruction_.modifiers.empty()) return std::nullopt;
    const auto amount = [&](size_t source) { return unsigned(std::min<uint64_t>(constant(source).value_or(64), 64)); };
    switch (opcode) {
      case Opcode::cvt: return conversion();
      case Opcode::and_:
      case Opcode::or_:
      case Opcode::xor_: return is_signed_ ? LaneShape::varying() : logic();
      case Opcode::shr:
        if (assumes_no_sign()) return LaneShape::constant(0);
        return amount(1) < bits_ ? field(amount(1), bits_ - amount(1), is_signed_) : LaneShape::varying();
      default: break;
    }
    if (bits_ < 32) return std::nullopt;
    switch (opcode) {
      case Opcode::add: return sum(sources_[0], sources_[1]);
      case Opcode::sub: return sum(sources_[0], scaled(sources_[1], UINT64_MAX));
      case Opcode::neg: return scaled(sources_[0], UINT64_MAX);
      case Opcode::not_: return sum(scaled(sources_[0], UINT64_MAX), LaneShape::constant(UINT64_MAX));
      case Opcode::shl:
        return amount(1) < bits_ ? scaled(sources_[0], uint64_t{1} << amount(1))
                                 : LaneShape::varying(trailing(sources_[0].lane_zeros()));
      case Opcode::bfe:
        if (amount(2) == 0 || amount(1) + amount(2) >= bits_) return std::nullopt;
        return field(amount(1), amount(2), is_signed_);
      case Opcode::div:
      case Opcode::rem: return !is_signed_ || !may_be_negative() || assumes_no_sign() ? division() : std::nullopt;
      case Opcode::selp: {
        const LaneShape either = join(sources_[0], sources_[1]);
        return sources_[2].is_uniform() && !either.is_extended() ? either : LaneShape::varying(either.lane_zeros());
      }
      default: return std::nullopt;
    }
  }

  const Instruction& instruction_;
  std::span<const LaneShape> sources_;
  unsigned bits_;
  bool is_signed_;
};

LaneShape shape_of_special(Special special, Geometry geometry) {
  constexpr uint64_t any_thread = 1023;
  const auto counting = [](unsigned first_bit, unsigned bits, uint64_t zeros) {
    LaneShape shape = LaneShape::uniform(zeros);
    for (unsigned lane = 0; lane < warp_size; ++lane) shape.constants[lane] = lane >> first_bit & low_bits(bits);
    return shape;
  };
  for (unsigned axis = 0, first_bit = 0; geometry.has_boxes && axis < 3; first_bit += geometry.side_bits[axis++]) {
    const unsigned bits = geometry.side_bits[axis];
    const bool spans_block = first_bit + bits < Geometry::lane_bits;
    if (unsigned(special) == unsigned(Special::tid_x) + axis)
      return counting(first_bit, bits, spans_block ? UINT64_MAX : ~any_thread | low_bits(bits));
    if (unsigned(special) != unsigned(Special::ntid_x) + axis) continue;
    return spans_block ? LaneShape::constant(uint64_t{1} << bits)
                       : LaneShape::uniform(geometry.whole_warps ? low_bits(bits) : 0);
  }
  if (special == Special::laneid) return counting(0, Geometry::lane_bits, UINT64_MAX);
  if (special == Special::frame_base) return LaneShape::uniform(15);
  if (special == Special::shared_base) return LaneShape::uniform(0xffffff);
  return info(special).variation == ptx::Variation::by_lane ? LaneShape::varying() : LaneShape::uniform();
}

LaneShape guess_shape(const Instruction& instruction, std::span<const LaneShape> sources, Geometry geometry) {
  const LaneShape sure = infer_shape(instruction, sources, geometry);
  if (sure.is_linear() || sources.empty()) return without_extension(sure);
  const auto values = sources.first(instruction.opcode == Opcode::selp ? 2 : sources.size());
  if (!std::ranges::all_of(values, &LaneShape::is_linear)) return sure;
  const auto index = std::ranges::find_if_not(values, &LaneShape::is_flat);
  using enum Opcode;
  switch (instruction.opcode) {
    case mul:
    case div:
    case shr:
      if (instruction.opcode == mul && !instruction.has(Modifier::hi)) return sure;
      return is_integer(instruction.type()) ? LaneShape::uniform() : sure;
    case ld: return index == values.end() ? flattened(sources[0]) : sure;
    case cvta:
    case abs:
    case min:
    case max:
    case selp:
    case rem:
    case and_:
    case or_:
    case xor_: return index == values.end() ? sources[0] : *index;
    default: return sure;
  }
}

}  // namespace

Geometry Geometry::of(Dim3 block) {
  Geometry geometry{.side_bits = {},
                    .whole_warps = block.volume() % warp_size == 0,
                    .is_one_warp = block.volume() <= warp_size,
                    .has_half_warps = block.volume() <= warp_size / 2};
  uint64_t later = block.volume();
  for (unsigned axis = 0, left = lane_bits; axis < 3; left -= geometry.side_bits[axis++]) {
    later /= block[axis];
    const bool takes_rest = later == 1 || block[axis] % (1U << left) == 0;
    geometry.has_boxes = geometry.has_boxes && (takes_rest || std::has_single_bit(block[axis]));
    geometry.side_bits[axis] = uint8_t(takes_rest ? left : std::countr_zero(block[axis]));
  }
  return geometry;
}

LaneShape LaneShape::constant(uint64_t value) {
  LaneShape shape = uniform(UINT64_MAX);
  shape.constants.fill(value);
  return shape;
}

unsigned LaneShape::rows_with_stride(int64_t stride) const {
  if (!is_linear()) return 0;
  if (stride == 0 && std::equal(constants.begin() + 1, constants.end(), constants.begin())) return rows;
  const uint64_t scale = is_extended() ? extension.scale : 1;
  unsigned length = row_length();
  for (unsigned lane = 1; lane < warp_size && length * max_rows >= warp_size; ++lane) {
    const uint64_t step = constants[lane] - constants[lane - 1];
    const bool breaks = stride == 0 ? step != 0 : step * scale != uint64_t(stride);
    if (breaks) length = std::min(length, lane & -lane);
  }
  return length * max_rows >= warp_size ? warp_size / length : 0;
}

uint64_t LaneShape::lane_zeros() const {
  if (is_extended()) return trailing(zeros & ~uint64_t(extension.scale));
  const uint64_t bits = constant_bits(*this);
  return (bits & ~zeros) == 0 ? zeros & ~bits : trailing(zeros & ~bits);
}

std::string LaneShape::key() const {
  std::string key = fmt::format("{}.{}.{:d}", rows, extension.scale, extension.is_signed);
  for (unsigned lane = 1; lane < warp_size; ++lane) {
    const auto step = int64_t(uint64_t(offset(lane)) - uint64_t(offset(lane - 1)));
    if (lane == 1 || step != offset(1)) key += fmt::format(".{}_{}", lane, step);
  }
  return key;
}

LaneShape without_extension(LaneShape shape) {
  if (!shape.is_extended()) return shape;
  shape.zeros = shape.lane_zeros();
  for (uint64_t& constant : shape.constants) constant *= uint64_t(shape.extension.scale);
  shape.extension = {};
  return shape;
}

LaneShape join(const LaneShape& a, const LaneShape& b) {
  if (a.kind == LaneShape::Kind::unknown || a == b) return b;
  LaneShape difference = LaneShape::uniform();
  difference.rows = std::max(a.rows, b.rows);
  for (unsigned lane = 0; lane < warp_size; ++lane) difference.constants[lane] = a.constants[lane] - b.constants[lane];
  LaneShape both = a;
  both.rows = uint8_t(difference.rows_with_stride(0));
  // Only the lowest zeros are kept, or a counter would lose the others one round of the analysis at a time.
  both.zeros = trailing(a.zeros & b.zeros & (a.is_extended() ? UINT64_MAX : ~constant_bits(difference)));
  const bool agree = a.is_linear() && b.is_linear() && a.extension == b.extension && both.rows != 0;
  return agree ? both : LaneShape::varying(trailing(a.lane_zeros() & b.lane_zeros()));
}

std::vector<LaneShape> source_shapes(const Instruction& instruction, std::span<const LaneShape> registers) {
  std::vector<LaneShape> sources;
  sources.reserve(instruction.sources.size());
  for (const ptx::Operand& source : instruction.sources) {
    const bool is_integer = source.kind == ptx::Operand::Kind::integer;
    sources.push_back(source.is_register() ? registers[source.index]
                      : is_integer         ? LaneShape::constant(source.value)
                                           : LaneShape::uniform());
  }
  return sources;
}

LaneShape infer_shape(const Instruction& instruction, std::span<const LaneShape> sources, Geometry geometry) {
  if (instruction.opcode == Opcode::special) return shape_of_special(Special(instruction.sources[0].index), geometry);
  return Inference(instruction, sources).result();
}

bool assumes_no_sign(const Instruction& instruction, std::span<const LaneShape> sources) {
  return Inference(instruction, sources).assumes_no_sign();
}

// A register's first definition stands for all, since that of a loop's index comes before the loop.
std::vector<LaneShape> guess_shapes(const ptx::Body& body, Geometry geometry) {
  std::vector<LaneShape> shapes(body.registers.size());
  for (const Instruction& instruction : body.instructions) {
    if (instruction.results.empty()) continue;
    std::vector<LaneShape> sources = source_shapes(instruction, shapes);
    std::ranges::replace(sources, LaneShape{}, LaneShape::varying());
    const LaneShape guess = guess_shape(instruction, sources, geometry);
    instruction.for_each_definition([&](ptx::Register reg) {
      if (shapes[reg].kind == LaneShape::Kind::unknown || shapes[reg].is_flat()) shapes[reg] = guess;
    });
  }
  return shapes;
}

}  // namespace drywarp::isa
