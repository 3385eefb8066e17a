// The operands of probes. Recorded answers depend on every value made here.
#include <algorithm>
#include <array>
#include <stdexcept>

#include "probe.h"

namespace drywarp::probes {
namespace {

// SplitMix64: the standard library's distributions differ between implementations.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t value = state_ += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
  }

  unsigned below(unsigned limit) { return unsigned(next() % limit); }

 private:
  uint64_t state_;
};

constexpr unsigned edge_count = 32;
using Edges = std::array<uint64_t, edge_count>;

constexpr uint64_t ones(unsigned count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

constexpr Edges amount_edges{0,  1,  2,  3,  4,  5,  7,  8,  9,  12,  15,  16,  17,  20,  24,         28,
                             30, 31, 32, 33, 40, 48, 63, 64, 65, 127, 128, 255, 256, 257, 0x80000000, 0xffffffff};

Edges integer_edges(unsigned bits) {
  const uint64_t top = uint64_t{1} << (bits - 1);
  Edges edges{0,      1,      2,        3,         0x7f,       0x80,        0xff,    0x7fff,
              0x8000, 0xffff, 0x800000, 0x1000001, 0x80000000, top / 2 + 1, top - 1, top};
  for (unsigned index = 0; index < edge_count / 2; ++index) edges[edge_count / 2 + index] = ~edges[index];
  return edges;
}

// The values of one element of an operand.
class Values {
 public:
  explicit Values(const Operand& operand)
      : distribution_(operand.distribution), bits_(operand.bits() / operand.elements()) {
    constexpr std::array<std::pair<const char*, unsigned>, 7> fractions{
        {{"f16", 10}, {"bf16", 7}, {"tf32", 23}, {"f32", 23}, {"f64", 52}, {"e4m3", 3}, {"e5m2", 2}}};
    for (const auto& [type, bits] : fractions) {
      if (operand.type.starts_with(type)) fraction_bits_ = bits;
    }
    edges_ = distribution_ == "amount" ? amount_edges : fraction_bits_ != 0 ? float_edges() : integer_edges(bits_);
  }

  unsigned bits() const { return bits_; }
  bool has_edges() const { return distribution_.empty() || distribution_ == "amount"; }
  uint64_t edge(unsigned index) const { return edges_[index % edge_count] & ones(bits_); }

  uint64_t draw(Random& random) const {
    if (distribution_ == "amount") return random.below(70);
    if (distribution_ == "few") return random.below(4) * 0x0101010101010101 & ones(bits_);
    if (distribution_ == "tame") return number(random, bias() - 3 + int(random.below(7)));
    if (distribution_ == "spread") return number(random, bias() - 16 + int(random.below(22)));
    if (distribution_ == "tiny") return number(random, int(random.below(12)) - 4);
    if (distribution_ == "huge") return number(random, 2 * bias() - int(random.below(8)));
    if (distribution_ == "sparse")
      return random.below(24) == 0 ? edge(random.below(edge_count)) : random.below(2) * uint64_t{1} << (bits_ - 1);
    if (distribution_ == "ordered") return nibbles(random, {4, 8, 9, 12, 13, 14});
    if (distribution_ == "unordered") return nibbles(random, {1, 2, 3, 4, 6, 7, 8, 9, 11, 12, 13, 14});
    if (distribution_ == "halves") return nibbles(random, {4, 14});
    if (!distribution_.empty()) throw std::runtime_error("no such distribution: " + distribution_);
    if (fraction_bits_ != 0) return draw_float(random);
    const uint64_t magnitude =
        with_runs(random, random.next() >> (64 - bits_)) >> (random.below(2) * random.below(bits_));
    return (random.below(2) == 0 ? magnitude : ~magnitude) & ones(bits_);
  }

 private:
  static uint64_t nibbles(Random& random, std::initializer_list<uint8_t> choices) {
    uint64_t value = 0;
    for (int count = 0; count < 8; ++count) value = value << 4 | choices.begin()[random.below(choices.size())];
    return value;
  }

  int bias() const { return int(ones(bits_ - fraction_bits_ - 2)); }

  uint64_t power(int biased) const { return uint64_t(std::clamp(biased, 0, 2 * bias())) << fraction_bits_; }

  Edges float_edges() const {
    const uint64_t normal = power(1), one = power(bias()), infinity = power(2 * bias()) + normal;
    Edges edges{0,
                1,
                normal - 1,
                normal,
                one - normal,
                one - 1,
                one,
                one + 1,
                one + normal / 2,
                one + normal + normal / 4,
                power(bias() + 31),
                power(bias() + 63),
                infinity - 1,
                infinity,
                infinity + 1,
                infinity + normal * 3 / 4};
    for (unsigned index = 0; index < edge_count / 2; ++index) {
      edges[edge_count / 2 + index] = edges[index] | uint64_t{1} << (bits_ - 1);
    }
    ++edges.back();
    return edges;
  }

  // Low bits that are all zeros or all ones make ties and carries.
  uint64_t with_runs(Random& random, uint64_t value) const {
    const uint64_t run = ones(random.below(fraction_bits_ != 0 ? fraction_bits_ + 1 : bits_));
    const unsigned choice = random.below(4);
    return choice == 0 ? value & ~run : choice == 1 ? value | run : value;
  }

  uint64_t number(Random& random, int biased) const {
    const uint64_t fraction = with_runs(random, random.next()) & ones(fraction_bits_);
    return uint64_t{random.below(2)} << (bits_ - 1) | power(biased) | fraction;
  }

  // Exponents cluster where some format or integer type ends.
  uint64_t draw_float(Random& random) const {
    constexpr std::array centres{-1024, -148, -127, -64, -24, -15, -8, -1, 0, 0, 2, 7, 15, 23, 31, 52, 63, 127, 1023};
    if (random.below(8) == 0) return random.next() & ones(bits_);
    const int centre = centres[random.below(centres.size())];
    const int near = centre < -bias() - 1 || centre > bias() ? centre % 3 * bias() / 2 : centre;
    return number(random, bias() + near + int(random.below(5)) - 2);
  }

  std::string distribution_;
  unsigned bits_;
  unsigned fraction_bits_ = 0;
  Edges edges_{};
};

}  // namespace

// Where there are several sources, the first half of the cases pair every two edges of the first two.
std::vector<uint64_t> make_sources(const Probe& probe) {
  std::vector<uint64_t> sources;
  sources.reserve(probe.sources.size() * cases);
  const unsigned edge_cases = probe.sources.size() == 1 ? edge_count : edge_count * edge_count;
  for (size_t index = 0; index < probe.sources.size(); ++index) {
    const Operand& operand = probe.sources[index];
    const Values values(operand);
    Random random(index << 32);
    for (unsigned at = 0; at < cases; ++at) {
      uint64_t value = values.draw(random);
      if (at < edge_cases && values.has_edges()) {
        value = values.edge(index == 0 ? at : index == 1 ? at / edge_count : random.below(edge_count));
      }
      for (unsigned element = 1; element < operand.elements(); ++element)
        value |= values.draw(random) << element * values.bits();
      sources.push_back(operand.fixed.value_or(value));
    }
  }
  return sources;
}

std::vector<uint8_t> make_tiles() {
  std::vector<uint8_t> tiles(cases / 32 * tile_size);
  Random random(1);
  for (uint8_t& byte : tiles) byte = uint8_t(random.next());
  return tiles;
}

}  // namespace drywarp::probes
