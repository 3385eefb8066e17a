// Lays out fragments, and moves them between registers and memory: wmma.load and wmma.store.
#include "isa/matrix/fragment.h"

#include "isa/matrix/core_matrix.h"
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
  uint8_t m = 0, n = 0, k = 0;
  Role role = Role::a;
  uint8_t element_bits = 0;
  bool column_major = false;
  bool has_stride = false;
  uint8_t registers = 0;

  Fragment fragment() const { return {{m, n, k}, role, element_bits}; }
};

// Memory holds the fragment's lines, or else runs across them.
bool is_by_lines(const Transfer& options, const Fragment& fragment) {
  return options.column_major == fragment.is_transposed();
}

// Where a fragment lies in memory. All lanes give the same address and stride; the sources are [address], what is
// stored, and the stride.
struct Runs {
  SpaceAddress start;
  uint64_t pitch;  // in bytes, as is the size
  uint32_t size;
  unsigned count;

  Runs(const Operation& operation, const Warp& warp, unsigned leader) {
    const auto options = options_of<Transfer>(operation);
    const Fragment fragment = options.fragment();
    const bool by_lines = is_by_lines(options, fragment);
    const unsigned length = by_lines ? fragment.line_length() : fragment.lines();
    const Space space = operation.instruction->space();
    start = {space, lane_address(operation, warp, 0, space, leader)};
    const uint64_t stride = options.has_stride
                                ? operation.source<uint32_t>(warp, operation.definition->sources.size() - 1)[leader]
                                : length;
    pitch = stride * fragment.element_bits() / 8;
    size = length * fragment.element_bits() / 8;
    count = by_lines ? fragment.lines() : fragment.line_length();
  }
};

void list_runs(const Operation& operation, const Warp& warp, Mask active, StretchVisitor visit) {
  const Runs runs(operation, warp, first_lane(active));
  for (unsigned run = 0; run < runs.count; ++run)
    visit({first_lane(active), to_generic({runs.start.space, runs.start.address + run * runs.pitch}, warp.grid()),
           runs.size});
}

template <class Element, bool Stores>
void transfer(const Operation& operation, Warp& warp, Mask active) {
  using Register = Stored<Element>;
  constexpr unsigned per_register = bits_of<Register> / bits_of<Element>;
  const auto options = options_of<Transfer>(operation);
  const Fragment fragment = options.fragment();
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
      if (by_lines)
        return copy(&lanes[lane], runs[line] + along * fragment.element_bits() / bits_of<Element>, sizeof(Register));
      for (unsigned index = 0; index < per_register; ++index) {
        copy(reinterpret_cast<Element*>(&lanes[lane]) + index, runs[along + index] + line, sizeof(Element));
      }
    });
  }
}

// For A and B, whose registers are core matrices: memory holds their lines, or for 16 bits those of their transposes.
struct CoreMatrixLoad {
  struct Place {
    uint8_t run, byte;
  };
  std::vector<Place> places;  // of each register that repeats no other
  bool transposes = false;
};

template <class Element>
void load_core_matrices(const Operation& operation, Warp& warp, Mask active) {
  const Runs runs(operation, warp, first_lane(active));
  const uint64_t extent = (runs.count - 1) * runs.pitch + runs.size;
  if (active != all_lanes || extent >> cluster_rank_shift != 0 || runs.pitch % sizeof(Element) != 0)
    return transfer<Element, false>(operation, warp, active);
  const std::byte* start = resolve(operation, warp, 0, runs.start, extent, sizeof(Element));
  const auto& load = details_of<CoreMatrixLoad>(operation);
  const size_t count = load.places.size(), registers = options_of<Transfer>(operation).registers, pitch = runs.pitch;
  for (size_t reg = 0; reg < count; ++reg) {
    const std::byte* first = start + load.places[reg].run * pitch + load.places[reg].byte;
    CoreMatrix matrix;
#pragma GCC unroll 8
    for (size_t line = 0; line < 8; ++line) std::memcpy(&matrix[4 * line], first + line * pitch, line_size);
    if (load.transposes) transpose_halves(matrix);
    for (size_t repeat = reg; repeat < registers; repeat += count) operation.result<uint32_t>(warp, repeat) = matrix;
  }
}

template <class Element>
void choose_transfer(Definition& definition, const Transfer& options, bool stores) {
  const Fragment fragment = options.fragment();
  const bool by_lines = is_by_lines(options, fragment);
  definition.run = stores ? transfer<Element, true> : transfer<Element, false>;
  if constexpr (sizeof(Element) <= 4) {
    if (stores || options.role == Role::accumulator || (!by_lines && sizeof(Element) != 2)) return;
    CoreMatrixLoad load{.transposes = !by_lines};
    for (unsigned reg = 0; reg < fragment.registers(); ++reg) {
      const auto [line, along] = fragment.origin(reg);
      load.places.push_back(
          {uint8_t(by_lines ? line : along), uint8_t((by_lines ? along : line) * fragment.element_bits() / 8)});
    }
    definition.run = fastest<load_core_matrices<Element>>();
    definition.details = std::make_shared<CoreMatrixLoad>(load);
  }
}

Choice define_transfer(Form& form) {
  const auto direction = form.take_one_of({Modifier::load, Modifier::store});
  const auto matrix = form.take_one_of({Modifier::a, Modifier::b, Modifier::c, Modifier::d});
  const auto layout = form.take_one_of({Modifier::row, Modifier::col});
  const auto shape = form.take_shape();
  const Type type = form.type();
  if (!direction || !matrix || !layout || !shape || !Fragment::has_shape(*shape) || shape->k > 128 ||
      !std::has_single_bit(info(type).bits) || info(type).bits > 64)
    return std::nullopt;
  const bool stores = direction == Modifier::store;
  const Role role = matrix == Modifier::a ? Role::a : matrix == Modifier::b ? Role::b : Role::accumulator;
  const Fragment fragment(*shape, role, info(type).bits);
  const bool is_within_bytes = info(type).bits < 8 && (layout == Modifier::col) != fragment.is_transposed();
  if (!fragment.is_whole() || is_within_bytes) return std::nullopt;
  const unsigned registers = named_registers(fragment, role, type, form.opcode());

  Definition definition{.sources = {address_storage(form.instruction().space())}};
  auto& operands = stores ? definition.sources : definition.results;
  operands.insert(operands.end(), registers, fragment.storage());
  const bool has_stride = form.instruction().sources.size() > definition.sources.size();
  if (has_stride) definition.sources.push_back(Storage::word);
  const Transfer options{uint8_t(shape->m),        uint8_t(shape->n),       uint8_t(shape->k), role,
                         uint8_t(info(type).bits), layout == Modifier::col, has_stride,        uint8_t(registers)};
  definition.options = pack_options(options);
  definition.description = {.unit = Unit::memory,
                            .accesses = {{.space = form.instruction().space(),
                                          .data = Access::Data::other,
                                          .reads = !stores,
                                          .writes = stores,
                                          .size = 16,
                                          .element_size = ptx::size_of(type),
                                          .footprint = list_runs}}};
  switch (8 * ptx::size_of(type)) {
    case 8: choose_transfer<uint8_t>(definition, options, stores); break;
    case 16: choose_transfer<uint16_t>(definition, options, stores); break;
    case 32: choose_transfer<uint32_t>(definition, options, stores); break;
    default: choose_transfer<uint64_t>(definition, options, stores);
  }
  return definition;
}

}  // namespace

bool Fragment::has_shape(ptx::MatrixShape shape) {
  constexpr auto shapes = std::to_array<ptx::MatrixShape>({{8, 8}, {16, 8}, {16, 16}, {8, 32}, {32, 8}});
  return std::has_single_bit(shape.k) && std::ranges::count(shapes, ptx::MatrixShape{shape.m, shape.n}) != 0 &&
         (shape.m + shape.n <= 24 || shape.k <= 16);
}

// A card computes the m8n32 shape as the transpose of m32n8.
Fragment::Fragment(ptx::MatrixShape shape, Role role, unsigned element_bits)
    : bits_(element_bits),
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
