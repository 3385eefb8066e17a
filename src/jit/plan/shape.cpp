#include "jit/plan/shape.h"
#include "isa/definition.h"

#include <optional>

namespace drywarp::jit {
namespace {

using machine::Geometry;
using ptx::Instruction;
using ptx::Modifier;
using ptx::Opcode;
using ptx::Space;
using ptx::Special;
using ptx::Type;

uint64_t low_bits(int count) { return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }
uint64_t trailing(uint64_t zeros) { return low_bits(std::countr_one(zeros)); }
uint64_t product_zeros(uint64_t a, uint64_t b) { return low_bits(std::countr_one(a) + std::countr_one(b)); }
int64_t wrapping_product(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }

LaneShape sum(const LaneShape& a, const LaneShape& b) {
  if (!a.is_linear() || !b.is_linear() || (a.is_extended() && b.is_extended()))
    return LaneShape::varying(trailing(a.lane_zeros() & b.lane_zeros()));
  return {LaneShape::Kind::linear, a.by_row || b.by_row, int64_t(uint64_t(a.stride) + uint64_t(b.stride)),
          a.is_extended() ? a.extension : b.extension, trailing(a.zeros & b.zeros)};
}

LaneShape scaled(LaneShape shape, int64_t factor) {
  shape.zeros = product_zeros(shape.zeros, ~uint64_t(factor));
  shape.stride = wrapping_product(shape.stride, factor);
  if (!shape.is_extended()) return shape;
  shape.extension.scale = wrapping_product(shape.extension.scale, factor);
  return shape.is_extended() ? shape : LaneShape::varying();
}

class Inference {
 public:
  Inference(const Instruction& instruction, std::span<const LaneShape> sources, Geometry geometry)
      : instruction_(instruction), sources_(sources), geometry_(geometry) {}

  LaneShape result() const {
    if (instruction_.opcode == Opcode::special) return special(Special(instruction_.sources[0].index));
    if (instruction_.effect() != ptx::Effect::none) return effectful();
    if (const auto shape = integer()) return *shape;
    return any_function(0);
  }

  bool assumes_no_sign() const {
    if (instruction_.type() != Type::s32 || sources_.size() != 2 || sources_[0].stride != 1 ||
        !column_bits(sources_[0]))
      return false;
    const Opcode opcode = instruction_.opcode;
    return opcode == Opcode::shr ? constant(1) == 31 : (opcode == Opcode::div || opcode == Opcode::rem) && division();
  }

 private:
  LaneShape any_function(uint64_t zeros) const {
    if (!std::ranges::all_of(sources_, &LaneShape::is_flat)) return LaneShape::varying(zeros);
    return {
        .kind = LaneShape::Kind::linear, .by_row = std::ranges::any_of(sources_, &LaneShape::by_row), .zeros = zeros};
  }

  LaneShape special(Special special) const {
    const bool has_rows = geometry_.rows != Geometry::Rows::none;
    const bool by_row = geometry_.row_count() > 1;
    const uint64_t within_row = geometry_.row_length() - 1;
    const LaneShape counting{LaneShape::Kind::linear, by_row, 1, {}, within_row};
    switch (special) {
      case Special::tid_x: return has_rows ? counting : LaneShape::varying();
      case Special::tid_y:
      case Special::tid_z: return has_rows ? LaneShape{LaneShape::Kind::linear, by_row} : LaneShape::varying();
      case Special::laneid: return counting;
      case Special::ntid_x: return LaneShape::uniform(has_rows && (by_row || geometry_.whole_warps) ? within_row : 0);
      case Special::frame_base: return LaneShape::uniform(15);
      case Special::shared_base: return LaneShape::uniform(0xffffff);
      default: return info(special).variation == ptx::Variation::by_lane ? LaneShape::varying() : LaneShape::uniform();
    }
  }

  LaneShape effectful() const {
    const bool one_group = !instruction_.has(Modifier::sync) || sources_.empty() || sources_.back().is_uniform();
    // One local address is a different place for each lane, and a generic one may be local.
    const isa::Description description = isa::describe(instruction_);
    if (const isa::Access* load = description.load_or_store())
      return load->space != Space::local && load->space != Space::generic ? any_function(0) : LaneShape::varying();
    switch (instruction_.opcode) {
      case Opcode::shfl: {
        const bool broadcasts =
            instruction_.has(Modifier::idx) && sources_[1].is_uniform() && constant(2) == isa::warp_size - 1;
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

  std::optional<int64_t> constant(size_t source) const {
    const ptx::Operand& operand = instruction_.sources[source];
    if (operand.kind != ptx::Operand::Kind::integer) return std::nullopt;
    if (size_of(instruction_.type()) == 8) return operand.value;
    return is_signed(instruction_.type()) ? int64_t{int32_t(operand.value)} : int64_t{uint32_t(operand.value)};
  }

  // The bits that `stride * column` can set, if those are clear in the base: then the sum never carries.
  std::optional<uint64_t> column_bits(const LaneShape& shape) const {
    constexpr int64_t max_stride = int64_t{1} << 24;
    if (!shape.is_linear() || shape.is_extended() || shape.stride < 0 || shape.stride > max_stride) return std::nullopt;
    uint64_t bits = 0;
    for (unsigned column = 0; column < geometry_.row_length(); ++column) bits |= uint64_t(shape.stride) * column;
    return (bits & ~shape.zeros) == 0 ? std::optional(bits) : std::nullopt;
  }

  LaneShape widened(LaneShape shape, bool is_signed) const {
    const bool stays_linear = !shape.is_linear() || column_bits(shape);
    shape.zeros &= UINT32_MAX;
    if (stays_linear) return shape;
    return {LaneShape::Kind::linear, shape.by_row, 0, {1, int32_t(shape.stride), is_signed}, UINT64_MAX};
  }

  LaneShape product(bool wide) const {
    const auto operand = [&](size_t i) {
      return wide ? widened(sources_[i], is_signed(instruction_.type())) : sources_[i];
    };
    if (const auto factor = constant(1)) return scaled(operand(0), *factor);
    if (const auto factor = constant(0)) return scaled(operand(1), *factor);
    const uint64_t zeros = product_zeros(sources_[0].lane_zeros() & UINT32_MAX, sources_[1].lane_zeros() & UINT32_MAX);
    if (!sources_[0].is_flat() || !sources_[1].is_flat()) return LaneShape::varying(zeros);
    return {.kind = LaneShape::Kind::linear, .by_row = sources_[0].by_row || sources_[1].by_row, .zeros = zeros};
  }

  LaneShape shifted_right(LaneShape shape, int amount) const {
    const auto bits = column_bits(shape);
    const uint64_t zeros = (shape.zeros & UINT32_MAX) >> amount;
    if (!bits || (*bits >> amount != 0 && (uint64_t(shape.stride) & low_bits(amount)) != 0))
      return LaneShape::varying();
    return {LaneShape::Kind::linear, shape.by_row, *bits >> amount == 0 ? 0 : shape.stride >> amount, {}, zeros};
  }

  // As if there were no sign.
  std::optional<LaneShape> division() const {
    const auto divisor = constant(1);
    if (!divisor || *divisor <= 0 || !std::has_single_bit(uint64_t(*divisor))) return std::nullopt;
    const LaneShape shape = instruction_.opcode == Opcode::div
                                ? shifted_right(sources_[0], std::countr_zero(uint64_t(*divisor)))
                                : masked(*divisor - 1);
    return shape.is_linear() ? std::optional(shape) : std::nullopt;
  }

  LaneShape masked(std::optional<int64_t> mask) const {
    const LaneShape& shape = sources_[0];
    const auto bits = column_bits(shape);
    if (!bits || !mask || ((uint64_t(*mask) & *bits) != 0 && (~uint64_t(*mask) & *bits) != 0)) {
      return any_function(shape.lane_zeros() | sources_[1].lane_zeros());
    }
    return {LaneShape::Kind::linear,
            shape.by_row,
            (uint64_t(*mask) & *bits) == 0 ? 0 : shape.stride,
            {},
            shape.zeros | ~uint64_t(*mask)};
  }

  // Compilers write a sum as `or` where they know that it cannot carry.
  LaneShape combined() const {
    for (const size_t side : {0, 1}) {
      const LaneShape& shape = sources_[side];
      const LaneShape& other = sources_[1 - side];
      if (!shape.is_linear() || shape.is_extended() || !other.is_flat()) continue;
      const auto bits = column_bits(shape);
      const uint64_t free_bits = trailing(shape.lane_zeros());
      if ((bits && (*bits & ~other.zeros) == 0) || (~other.zeros & ~free_bits) == 0) {
        return {LaneShape::Kind::linear, shape.by_row || other.by_row, shape.stride, {}, shape.zeros & other.zeros};
      }
    }
    return any_function(sources_[0].lane_zeros() & sources_[1].lane_zeros());
  }

  std::optional<LaneShape> converted() const {
    const Type from = instruction_.types[1];
    if (!is_integer(from) || size_of(from) < 4) return std::nullopt;
    if (size_of(from) == size_of(instruction_.type())) return sources_[0];
    return size_of(from) == 8 ? truncated(sources_[0]) : widened(sources_[0], is_signed(from));
  }

  std::optional<LaneShape> integer() const {
    const Type type = instruction_.type();
    if (instruction_.results.size() != 1 || size_of(type) < 4 || size_of(type) > 8) return std::nullopt;
    if (instruction_.opcode == Opcode::mov && sources_.size() == 1) return sources_[0];
    if (instruction_.opcode == Opcode::cvta && instruction_.space() == Space::global) return sources_[0];
    if (!is_integer(type)) return std::nullopt;
    const bool wide = instruction_.has(Modifier::wide);
    if (instruction_.modifiers.size() == 1 && (wide || instruction_.has(Modifier::lo))) {
      if (instruction_.opcode == Opcode::mul) return product(wide);
      if (instruction_.opcode == Opcode::mad) return sum(product(wide), sources_[2]);
    }
    if (!instruction_.modifiers.empty()) return std::nullopt;
    const auto amount = [&] {
      const auto bits = constant(1);
      return bits && *bits >= 0 && *bits < info(type).bits ? std::optional(int(*bits)) : std::nullopt;
    };
    switch (instruction_.opcode) {
      case Opcode::add: return sum(sources_[0], sources_[1]);
      case Opcode::sub: return sum(sources_[0], scaled(sources_[1], -1));
      case Opcode::neg: return scaled(sources_[0], -1);
      case Opcode::not_: return sum(scaled(sources_[0], -1), LaneShape::uniform());
      case Opcode::shl:
        return amount() ? scaled(sources_[0], int64_t(uint64_t{1} << *amount()))
                        : any_function(trailing(sources_[0].lane_zeros()));
      case Opcode::shr:
        if (assumes_no_sign()) return LaneShape::uniform(UINT64_MAX);
        return amount() ? std::optional(shifted_right(sources_[0], *amount())) : std::nullopt;
      case Opcode::div:
      case Opcode::rem: return !is_signed(type) || assumes_no_sign() ? division() : std::nullopt;
      case Opcode::and_: return masked(constant(1));
      case Opcode::or_: return combined();
      case Opcode::cvt: return converted();
      case Opcode::selp: {
        const LaneShape either = join(sources_[0], sources_[1]);
        return sources_[2].is_uniform() && !either.is_extended() ? either : LaneShape::varying(either.lane_zeros());
      }
      default: return std::nullopt;
    }
  }

  const Instruction& instruction_;
  std::span<const LaneShape> sources_;
  Geometry geometry_;
};

}  // namespace

uint64_t LaneShape::lane_zeros() const {
  return !is_linear() || is_flat() ? zeros : trailing(zeros & ~uint64_t(stride) & ~uint64_t(extension.scale));
}

LaneShape truncated(const LaneShape& shape) {
  if (!shape.is_extended()) return shape;
  return {LaneShape::Kind::linear,
          shape.by_row,
          shape.total_stride(),
          {},
          trailing(shape.zeros & ~uint64_t(shape.extension.scale))};
}

LaneShape join(const LaneShape& a, const LaneShape& b) {
  if (a.kind == LaneShape::Kind::unknown) return b;
  if (a.is_linear() && b.is_linear() && a.stride == b.stride && a.extension == b.extension) {
    return {LaneShape::Kind::linear, a.by_row || b.by_row, a.stride, a.extension, a.zeros & b.zeros};
  }
  return LaneShape::varying(a.lane_zeros() & b.lane_zeros());
}

LaneShape infer_shape(const Instruction& instruction, std::span<const LaneShape> sources, Geometry geometry) {
  LaneShape shape = Inference(instruction, sources, geometry).result();
  const bool is_word = size_of(instruction.type()) <= 4 && !instruction.has(Modifier::wide);
  if (is_word) shape.stride = int32_t(shape.stride);
  return shape;
}

bool assumes_no_sign(const Instruction& instruction, std::span<const LaneShape> sources, Geometry geometry) {
  return Inference(instruction, sources, geometry).assumes_no_sign();
}

}  // namespace drywarp::jit
