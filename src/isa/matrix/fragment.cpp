// Lays out fragments, and moves them between registers and memory: wmma.load, wmma.store, ldmatrix, stmatrix and
// movmatrix.
#include "isa/matrix/fragment.h"

#include "isa/memory/address.h"
#include "isa/types.h"

namespace drywarp::isa {
namespace {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Space;
using ptx::Storage;
using ptx::Type;

struct Transfer {
  MatrixShape shape;
  Role role = Role::a;
  Type type = Type::f16;
  bool column_major = false;
  bool has_stride = false;
  uint8_t registers = 0;
};

// Memory holds the fragment's lines, or else runs across them.
bool is_by_lines(const Transfer& options, const Fragment& fragment) {
  return options.column_major == fragment.is_transposed();
}

// All lanes give the same address and stride. The sources are [address], what is stored, and the stride.
void list_runs(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  const auto options = options_of<Transfer>(operation);
  const Fragment fragment(options.shape, options.role, options.type);
  const Space space = operation.instruction->space();
  const unsigned leader = first_lane(active), size = fragment.element_bits() / 8;
  const bool by_lines = is_by_lines(options, fragment);
  const unsigned length = by_lines ? fragment.line_length() : fragment.lines();
  const uint64_t stride =
      options.has_stride ? operation.source<uint32_t>(warp, operation.definition->sources.size() - 1)[leader] : length;
  const uint64_t start = lane_address(operation, warp, 0, space, leader);
  for (unsigned run = 0; run < (by_lines ? fragment.lines() : fragment.line_length()); ++run)
    visit({leader, to_generic({space, start + run * stride * size}, warp.grid()), length * size});
}

template <class Element, bool Stores>
void transfer(const Operation& operation, Warp& warp, Mask active) {
  using Register = Stored<Element>;
  constexpr unsigned per_register = bits_of<Register> / bits_of<Element>;
  const auto options = options_of<Transfer>(operation);
  const Fragment fragment(options.shape, options.role, options.type);
  const bool by_lines = is_by_lines(options, fragment);
  std::array<Element*, Fragment::max_lines> runs{};
  size_t count = 0;
  list_runs(operation, warp, active, [&](Stretch run) {
    runs[count++] = reinterpret_cast<Element*>(
        resolve(operation, warp, run.lane, {Space::generic, run.address}, run.size, sizeof(Element), Stores));
  });

  const auto copy = [](void* held, void* memory, size_t size) {
    std::memcpy(Stores ? memory : held, Stores ? held : memory, size);
  };
  for (unsigned reg = 0; reg < options.registers; ++reg) {
    auto* lanes = reinterpret_cast<Register*>((Stores ? operation.sources[1 + reg] : operation.results[reg]).in(warp));
    const Fragment::Place origin = fragment.origin(reg);
    for_each_lane(active, [&](unsigned lane) {
      const auto [line, along] = fragment.place(origin, lane);
      if (by_lines) return copy(&lanes[lane], runs[line] + along, sizeof(Register));
      for (unsigned index = 0; index < per_register; ++index) {
        copy(reinterpret_cast<Element*>(&lanes[lane]) + index, runs[along + index] + line, sizeof(Element));
      }
    });
  }
}

template <class Element>
Handler transferrer(bool stores) {
  return stores ? transfer<Element, true> : transfer<Element, false>;
}

// An 8 by 8 matrix of 16-bit elements, row by row, is also the 32 lanes of one register.
Lanes<uint32_t> transposed(const Lanes<uint32_t>& matrix) {
  Lanes<uint32_t> result;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const unsigned upper = lane % 4 * 8 + lane / 8, half = lane / 4 % 2;
    result[lane] = pack_halves(element<uint16_t>(matrix[upper], half), element<uint16_t>(matrix[upper + 4], half));
  }
  return result;
}

void write_matrix(const Operation& operation, Warp& warp, Mask active, size_t index, const Lanes<uint32_t>& matrix) {
  auto& result = operation.result<uint32_t>(warp, index);
  if (active == all_lanes) {
    result = matrix;
    return;
  }
  for_each_lane(active, [&](unsigned lane) { result[lane] = matrix[lane]; });
}

struct Tiles {
  uint8_t count = 1;
  bool transposes = false;
};

constexpr size_t row_size = 16;

// Lane 8i + r gives the address of row r of matrix i.
Mask row_lanes(unsigned matrices) { return all_lanes >> (warp_size - 8 * matrices); }

template <class Visit>
void for_each_row(const Operation& operation, const Warp& warp, Mask active, unsigned matrices, Visit visit) {
  const Space space = operation.instruction->space();
  for_each_lane(active & row_lanes(matrices), [&](unsigned lane) {
    const SpaceAddress where{space, lane_address(operation, warp, 0, space, lane)};
    visit(lane / 8, lane % 8 * 4, resolve(operation, warp, lane, where, row_size, row_size));
  });
}

void load_matrices(const Operation& operation, Warp& warp, Mask active) {
  const auto tiles = options_of<Tiles>(operation);
  std::array<Lanes<uint32_t>, 4> matrices{};
  for_each_row(operation, warp, active, tiles.count, [&](unsigned matrix, unsigned first, const std::byte* row) {
    std::memcpy(&matrices[matrix][first], row, row_size);
  });
  for (unsigned index = 0; index < tiles.count; ++index) {
    write_matrix(operation, warp, active, index, tiles.transposes ? transposed(matrices[index]) : matrices[index]);
  }
}

void store_matrices(const Operation& operation, Warp& warp, Mask active) {
  const auto tiles = options_of<Tiles>(operation);
  std::array<Lanes<uint32_t>, 4> matrices;
  for (unsigned index = 0; index < tiles.count; ++index) {
    const auto& source = operation.source<uint32_t>(warp, 1 + index);
    matrices[index] = tiles.transposes ? transposed(source) : source;
  }
  for_each_row(operation, warp, active, tiles.count, [&](unsigned matrix, unsigned first, std::byte* row) {
    std::memcpy(row, &matrices[matrix][first], row_size);
  });
}

void move_matrix(const Operation& operation, Warp& warp, Mask active) {
  write_matrix(operation, warp, active, 0, transposed(operation.source<uint32_t>(warp, 0)));
}

Choice define_tiles(Form& form) {
  if (!form.take(Modifier::m8n8) || form.type() != Type::b16) return std::nullopt;
  const auto count = form.take_one_of({Modifier::x1, Modifier::x2, Modifier::x4});
  const Tiles tiles{uint8_t(count == Modifier::x4 ? 4 : count == Modifier::x2 ? 2 : 1), form.take(Modifier::trans)};
  if (form.opcode() == Opcode::movmatrix)
    return Definition{.run = move_matrix,
                      .results = {Storage::word},
                      .sources = {Storage::word},
                      .description = {.unit = Unit::tensor}};
  const bool stores = form.opcode() == Opcode::stmatrix;
  Definition definition{
      stores ? store_matrices : load_matrices, {}, {address_storage(form.instruction().space())}, pack_options(tiles)};
  auto& operands = stores ? definition.sources : definition.results;
  operands.insert(operands.end(), tiles.count, Storage::word);
  definition.description = {.unit = Unit::memory,
                            .accesses = {{.space = form.instruction().space(),
                                          .data = Access::Data::other,
                                          .reads = !stores,
                                          .writes = stores,
                                          .size = row_size,
                                          .element_size = row_size,
                                          .lanes = row_lanes(tiles.count)}}};
  return definition;
}

Choice define_transfer(Form& form) {
  const auto direction = form.take_one_of({Modifier::load, Modifier::store});
  const auto matrix = form.take_one_of({Modifier::a, Modifier::b, Modifier::c, Modifier::d});
  const auto layout = form.take_one_of({Modifier::row, Modifier::col});
  const auto shape = take_shape(form);
  const Type type = form.type();
  if (!direction || !matrix || !layout || !shape || shape->k > 16 || info(type).bits < 8 || info(type).bits > 64)
    return std::nullopt;
  const bool stores = direction == Modifier::store;
  const Role role = matrix == Modifier::a ? Role::a : matrix == Modifier::b ? Role::b : Role::accumulator;
  const Fragment fragment(*shape, role, type);
  if (!fragment.is_whole()) return std::nullopt;
  const unsigned registers = named_registers(fragment, role, type, form.opcode());

  Definition definition{.sources = {address_storage(form.instruction().space())}};
  auto& operands = stores ? definition.sources : definition.results;
  operands.insert(operands.end(), registers, fragment.storage());
  const bool has_stride = form.instruction().sources.size() > definition.sources.size();
  if (has_stride) definition.sources.push_back(Storage::word);
  definition.options =
      pack_options(Transfer{*shape, role, type, layout == Modifier::col, has_stride, uint8_t(registers)});
  definition.description = {.unit = Unit::memory,
                            .accesses = {{.space = form.instruction().space(),
                                          .data = Access::Data::other,
                                          .reads = !stores,
                                          .writes = stores,
                                          .size = row_size,
                                          .element_size = fragment.element_bits() / 8,
                                          .footprint = list_runs}}};
  switch (fragment.element_bits()) {
    case 8: definition.run = transferrer<uint8_t>(stores); break;
    case 16: definition.run = transferrer<uint16_t>(stores); break;
    case 32: definition.run = transferrer<uint32_t>(stores); break;
    default: definition.run = transferrer<uint64_t>(stores);
  }
  return definition;
}

}  // namespace

std::optional<MatrixShape> take_shape(Form& form) {
  using enum Modifier;
  constexpr std::array<std::pair<Modifier, MatrixShape>, 12> shapes{{
      {m8n8k4, {8, 8, 4}},
      {m8n8k16, {8, 8, 16}},
      {m8n8k32, {8, 8, 32}},
      {m16n8k4, {16, 8, 4}},
      {m16n8k8, {16, 8, 8}},
      {m16n8k16, {16, 8, 16}},
      {m16n8k32, {16, 8, 32}},
      {m16n8k64, {16, 8, 64}},
      {m16n16k8, {16, 16, 8}},
      {m16n16k16, {16, 16, 16}},
      {m8n32k16, {8, 32, 16}},
      {m32n8k16, {32, 8, 16}},
  }};
  for (const auto& [modifier, shape] : shapes) {
    if (form.take(modifier)) return shape;
  }
  return std::nullopt;
}

// A card computes the m8n32 shape as the transpose of m32n8.
Fragment::Fragment(MatrixShape shape, Role role, Type type)
    : bits_(info(type).bits),
      run_(role == Role::accumulator ? 2 : per_register()),
      transposed_(role == Role::b || (role == Role::accumulator && shape.n == 32)),
      lines_(transposed_ ? shape.n : shape.m),
      line_length_(role != Role::accumulator ? shape.k
                   : transposed_             ? shape.m
                                             : shape.n),
      pairs_tiles_(lines_ > (role == Role::b ? 16 : 8)) {}

Choice define_matrix(Form& form) {
  form.ignore({Modifier::sync, Modifier::aligned});
  const Opcode opcode = form.opcode();
  Choice definition = opcode == Opcode::mma || form.take(Modifier::mma) ? define_matrix_product(form)
                      : opcode == Opcode::wmma                          ? define_transfer(form)
                                                                        : define_tiles(form);
  if (!definition) return std::nullopt;
  definition->convergence = Convergence::whole_warp;
  definition->description.is_collective = true;
  return definition;
}

}  // namespace drywarp::isa
