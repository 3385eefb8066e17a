// ldmatrix, stmatrix and movmatrix, which move core matrices.
#include "isa/matrix/core_matrix.h"
#include "isa/matrix/fragment.h"
#include "isa/memory/address.h"
#include "isa/types.h"

namespace drywarp::isa {
namespace {

struct Tiles {
  enum class Transposed : uint8_t { no, by_halves, by_bytes };

  uint8_t count = 1;  // of registers
  Transposed transposed = Transposed::no;
  uint8_t packed_bits = 0;  // of the elements in memory, where registers give each a byte
};

using Matrices = std::array<CoreMatrix, 4>;
using ByteMatrices = std::array<std::array<uint8_t, line_size>, warp_size>;

// Lane 8i + r gives the address of line r of matrix i.
Mask line_lanes(unsigned matrices) { return all_lanes >> (warp_size - 8 * matrices); }

// Calls `visit(lane, memory)`, which may write over the addresses.
template <class Visit>
void for_each_line(const Operation& operation, const Warp& warp, Mask active, unsigned matrices, Visit visit) {
  const ptx::Space space = operation.instruction->space();
  if (space == ptx::Space::shared && active == all_lanes) {
    const Lanes<uint32_t> addresses = operation.source<uint32_t>(warp, 0);
    const auto offset = uint32_t(operation.offset(0));
    uint32_t any_bits = 0;
    for (const uint32_t address : addresses) any_bits |= address + offset;
    if (any_bits % line_size == 0) {
      std::byte* const shared = warp.block->shared;
      for (unsigned first = 0; first < 8 * matrices; first += 8) {
#pragma GCC unroll 8
        for (unsigned line = 0; line < 8; ++line)
          visit(first + line, shared + int32_t(addresses[first + line] + offset));
      }
      return;
    }
  }
  Lanes<std::byte*> lines;
  for_each_lane(active & line_lanes(matrices), [&](unsigned lane) {
    const SpaceAddress where{space, lane_address(operation, warp, 0, space, lane)};
    lines[lane] = resolve(operation, warp, lane, where, line_size, line_size);
  });
  for_each_lane(active & line_lanes(matrices), [&](unsigned lane) { visit(lane, lines[lane]); });
}

void* line_in(Matrices& matrices, size_t lane) { return &matrices[lane / 8][lane % 8 * 4]; }

// Two registers hold a matrix of 16 by 16.
Matrices transposed_for_load(const Matrices& matrices) {
  const auto bytes = std::bit_cast<ByteMatrices>(matrices);
  ByteMatrices result;
  for (unsigned line = 0; line < warp_size; ++line) {
    for (unsigned at = 0; at < line_size; ++at) result[line][at] = bytes[line / 16 * 16 + at][line % 16];
  }
  return std::bit_cast<Matrices>(result);
}

// A register holds 16 rows of 8 bytes as an accumulator's four would, and memory gets their columns.
Matrices transposed_for_store(const Matrices& matrices) {
  const auto bytes = std::bit_cast<ByteMatrices>(matrices);
  ByteMatrices result;
  for (unsigned line = 0; line < warp_size; ++line) {
    for (unsigned row = 0; row < line_size; ++row)
      result[line][row] = bytes[line / 8 * 8 + row % 8][line % 8 / 2 * 4 + row / 8 * 2 + line % 2];
  }
  return std::bit_cast<Matrices>(result);
}

void load_matrices(const Operation& operation, Warp& warp, Mask active) {
  const auto tiles = options_of<Tiles>(operation);
  alignas(64) Matrices matrices;
  if (active != all_lanes || tiles.transposed == Tiles::Transposed::by_bytes) matrices = {};
  for_each_line(operation, warp, active, tiles.count, [&](unsigned lane, const std::byte* memory) {
    std::memcpy(line_in(matrices, lane), memory, line_size);
  });
  for (unsigned index = 0; tiles.packed_bits != 0 && index < tiles.count; ++index)
    spread_to_bytes(matrices[index], tiles.packed_bits, 0);
  if (tiles.transposed == Tiles::Transposed::by_bytes) matrices = transposed_for_load(matrices);
  for (unsigned index = 0; index < tiles.count; ++index) {
    if (tiles.transposed == Tiles::Transposed::by_halves) transpose_halves(matrices[index]);
    write_lanes(operation.result<uint32_t>(warp, index), matrices[index], active);
  }
}

// The same for the plain forms, straight into the registers.
template <bool Transposes>
void load_plain_matrices(const Operation& operation, Warp& warp, Mask active) {
  if (active != all_lanes) return load_matrices(operation, warp, active);
  const unsigned count = options_of<Tiles>(operation).count;
  std::array<uint32_t*, 4> results;
  for (unsigned index = 0; index < count; ++index) results[index] = operation.result<uint32_t>(warp, index).data();
  for_each_line(operation, warp, active, count, [&](unsigned lane, const std::byte* memory) {
    std::memcpy(results[lane / 8] + lane % 8 * 4, memory, line_size);
  });
  for (unsigned index = 0; Transposes && index < count; ++index)
    transpose_halves(operation.result<uint32_t>(warp, index));
}

void store_matrices(const Operation& operation, Warp& warp, Mask active) {
  const auto tiles = options_of<Tiles>(operation);
  alignas(64) Matrices matrices{};
  for (unsigned index = 0; index < tiles.count; ++index) {
    matrices[index] = operation.source<uint32_t>(warp, 1 + index);
    if (tiles.transposed == Tiles::Transposed::by_halves) transpose_halves(matrices[index]);
  }
  if (tiles.transposed == Tiles::Transposed::by_bytes) matrices = transposed_for_store(matrices);
  for_each_line(operation, warp, active, tiles.count,
                [&](unsigned lane, std::byte* memory) { std::memcpy(memory, line_in(matrices, lane), line_size); });
}

void move_matrix(const Operation& operation, Warp& warp, Mask active) {
  CoreMatrix matrix = operation.source<uint32_t>(warp, 0);
  transpose_halves(matrix);
  write_lanes(operation.result<uint32_t>(warp, 0), matrix, active);
}

std::optional<Tiles> take_tiles(Form& form) {
  using enum ptx::Modifier;
  const std::optional<ptx::MatrixShape> shape = form.take_shape();
  const auto count = form.take_one_of({x1, x2, x4});
  const bool transposes = form.take(trans), loads = form.opcode() == ptx::Opcode::ldmatrix;
  Tiles tiles{.count = uint8_t(count == x4   ? 4
                               : count == x2 ? 2
                                             : 1),
              .packed_bits = uint8_t(loads ? take_packed_bits(form) : 0)};
  if (shape == ptx::MatrixShape{8, 8} && form.type() == ptx::Type::b16) {
    tiles.transposed = transposes ? Tiles::Transposed::by_halves : Tiles::Transposed::no;
    return tiles;
  }
  if (shape == ptx::MatrixShape{8, 16} && tiles.packed_bits != 0 && !transposes) return tiles;
  tiles.transposed = Tiles::Transposed::by_bytes;
  tiles.count *= loads ? 2 : 1;
  const bool is_known = transposes && tiles.count <= 4 && shape == ptx::MatrixShape{16, uint16_t(loads ? 16 : 8)};
  return is_known ? std::optional(tiles) : std::nullopt;
}

}  // namespace

unsigned take_packed_bits(Form& form) {
  using enum ptx::Modifier;
  if (!form.instruction().has(b8x16)) return 0;
  const auto source = form.take_one_of({b4x16_p64, b6x16_p32});
  return source && form.take(b8x16) ? (source == b4x16_p64 ? 4 : 6) : 0;
}

Choice define_tiles(Form& form) {
  using ptx::Storage;
  const std::optional<Tiles> tiles = take_tiles(form);
  if (!tiles) return std::nullopt;
  if (form.opcode() == ptx::Opcode::movmatrix)
    return Definition{.run = move_matrix,
                      .results = {Storage::word},
                      .sources = {Storage::word},
                      .description = {.unit = Unit::tensor}};
  const bool stores = form.opcode() == ptx::Opcode::stmatrix;
  Definition definition{stores ? fastest<store_matrices>() : fastest<load_matrices>(),
                        {},
                        {address_storage(form.instruction().space())},
                        pack_options(*tiles)};
  const bool is_plain = !stores && form.type() == ptx::Type::b16;
  if (is_plain)
    definition.run = tiles->transposed == Tiles::Transposed::no ? fastest<load_plain_matrices<false>>()
                                                                : fastest<load_plain_matrices<true>>();
  auto& operands = stores ? definition.sources : definition.results;
  operands.insert(operands.end(), tiles->count, Storage::word);
  definition.description = {.unit = Unit::memory,
                            .accesses = {{.space = form.instruction().space(),
                                          .data = Access::Data::other,
                                          .reads = !stores,
                                          .writes = stores,
                                          .size = line_size,
                                          .element_size = line_size,
                                          .lanes = line_lanes(tiles->count)}}};
  return definition;
}

}  // namespace drywarp::isa
