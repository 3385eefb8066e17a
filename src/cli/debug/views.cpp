#include "debugger/views.h"

#include <fmt/format.h>

#include <bit>

#include "debug_symbols/expression.h"
#include "debug_symbols/format.h"
#include "debug_symbols/operators.h"
#include "support/words.h"

namespace drywarp::debug {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr unsigned warp_size = 32;
constexpr uint64_t most_cells = 1 << 16;

// The selected frame as another lane of the warp has it. Nothing if that lane is not in the same call.
std::optional<FrameScope> scope_of_lane(Session& session, unsigned lane) {
  const Thread thread{session.focus().block, session.focus().warp() * warp_size + lane};
  const std::vector<Frame> frames = session.frames_of(thread);
  const size_t index = session.selected();
  const UnitSymbols::Level& wanted = session.frames()[index].level();
  if (index >= frames.size() || frames[index].level().function != wanted.function) return std::nullopt;
  return session.scope_of(thread, frames[index]);
}

struct Cell {
  std::string text;
  uint64_t size = 0;
};

void flatten(const Value& fetched, const Scope& scope, std::vector<Cell>& cells) {
  const Type& type = fetched.type->bare();
  if (type.kind == Type::Kind::array) {
    if (cells.size() + type.count > most_cells) throw Error("A matrix may have at most 65,536 elements.");
    for (uint64_t index = 0; index < type.count; ++index)
      flatten(subscript(fetched, integer(int64_t(index)), scope), scope, cells);
  } else if (type.kind == Type::Kind::record) {
    for (size_t index = 0; index < type.members.size(); ++index)
      flatten(fetch(member_at(fetched, index), scope), scope, cells);
  } else {
    std::string text =
        format_value(fetched, scope, {type.kind == Type::Kind::character ? (type.is_signed ? 'd' : 'u') : '\0'});
    cells.push_back({std::move(text), type.size});
  }
}

std::vector<Cell> cells_of(const std::vector<Value>& values, const Scope& scope) {
  std::vector<Cell> cells;
  for (const Value& value : values) flatten(fetch(referent(value), scope), scope, cells);
  if (cells.empty()) throw Error("That has no elements.");
  return cells;
}

// Where a lane's `index`-th element lies in an operand of mma.m16n8, with further tiles to the right.
std::pair<size_t, size_t> place_in_fragment(char layout, unsigned lane, size_t index, uint64_t size) {
  const size_t packed = layout == 'c' ? 2 : std::max<size_t>(4 / size, 1), reg = index / packed;
  const size_t group = lane / 4, along = lane % 4 * packed + index % packed;
  if (layout == 'b') return {reg % 2 * 4 * packed + along, group + reg / 2 * 8};
  return {group + reg % 2 * 8, reg / 2 * 4 * packed + along};
}

// wmma's fragments of 16 by 16 are laid out as those operands. Each lane has 8 elements, which a larger one repeats.
char layout_of_wmma(const Type& type) {
  const std::string& name = type.bare().name;
  if (!name.starts_with("fragment<")) return 0;
  if (name.find("16,16,16") == name.npos && name.find("16, 16, 16") == name.npos)
    throw Error("Of wmma's fragments, only those of 16 by 16 by 16 can be shown as a matrix; try `lanes`.");
  return name.find("matrix_a") != name.npos ? 'a' : name.find("matrix_b") != name.npos ? 'b' : 'c';
}

std::string numbered_grid(const Rows& grid) {
  Rows rows{{""}};
  for (size_t row = 0; row < grid.size(); ++row) {
    std::ranges::copy(grid[row], std::back_inserter(rows.emplace_back(1, fmt::format("[{}]", row))));
    while (rows[0].size() < rows.back().size()) rows[0].push_back(fmt::format("[{}]", rows[0].size() - 1));
  }
  for (auto& row : rows) row.resize(rows[0].size());
  return table(rows, std::string(rows[0].size(), 'r'));
}

// "0-31, 64"
std::string thread_ranges(const Launch& launch, const std::set<uint32_t>& threads) {
  constexpr size_t most_ranges = 6;
  std::vector<std::string> ranges;
  for (auto at = threads.begin(); at != threads.end() && ranges.size() <= most_ranges;) {
    const uint32_t first = *at;
    uint32_t last = first;
    while (++at != threads.end() && *at == last + 1) ++last;
    ranges.push_back(launch.thread_name(first) + (last != first ? '-' + launch.thread_name(last) : ""));
  }
  if (ranges.size() > most_ranges) ranges.back() = "...";
  return fmt::format("{}", fmt::join(ranges, ", "));
}

}  // namespace

std::string threads_table(Session& session) {
  constexpr std::array states{
      "running", "ready", "not begun", "waiting for other lanes", "at a barrier", "at the cluster's barrier"};
  if (session.paths().empty()) throw Error("No CUDA threads.");
  const Launch& launch = session.launch();
  struct Group {
    uint64_t block;
    std::string state, place;
    std::set<uint32_t> threads;
  };
  std::vector<Group> groups;
  const auto add = [&](Group key, uint32_t thread) {
    auto group = std::find_if(groups.rbegin(), groups.rend(), [&](const Group& each) {
      return each.block != key.block || (each.state == key.state && each.place == key.place);
    });
    (group != groups.rend() && group->block == key.block ? *group : groups.emplace_back(std::move(key)))
        .threads.insert(thread);
  };
  std::map<uint64_t, std::set<uint32_t>> live;
  for (const Path& path : session.paths()) {
    const Group key{path.block, states[size_t(path.state)], users_frame(*launch.code, path.stack).place()};
    for (uint32_t lanes = path.lanes; lanes != 0; lanes &= lanes - 1)
      add(key, *live[path.block].insert(path.warp * warp_size + std::countr_zero(lanes)).first);
  }
  for (const auto& [block, threads] : live) {
    Group exited{block, "exited"};
    for (uint32_t thread = 0; thread < volume_of(launch.block); ++thread) {
      if (!threads.contains(thread)) exited.threads.insert(thread);
    }
    if (!exited.threads.empty()) groups.push_back(std::move(exited));
  }
  std::ranges::stable_sort(groups, {}, &Group::block);
  Rows rows{{"", "Block", "Threads", "Count", "State", "Where"}};
  for (const Group& group : groups) {
    const bool has_focus = group.block == session.focus().block && group.threads.contains(session.focus().index);
    rows.push_back({has_focus ? "*" : "", launch.block_name(group.block), thread_ranges(launch, group.threads),
                    std::to_string(group.threads.size()), group.state, group.place});
  }
  return table(rows, "lllrll");
}

std::string blocks_table(Session& session) {
  if (!session.is_in_launch()) throw Error("No CUDA kernels.");
  const Launch& launch = session.launch();
  std::set<uint64_t> resident;
  for (const Path& path : session.paths()) resident.insert(path.block);
  std::vector<std::string> names;
  names.reserve(resident.size());
  for (const uint64_t block : resident) names.push_back(launch.block_name(block));
  return fmt::format("Launch {}: {}, with {}\nResident: {}\n", launch.id, launch.describe(),
                     counted(double(volume_of(launch.grid)), "block"),
                     names.empty() ? "none" : fmt::format("{}", fmt::join(names, " ")));
}

std::string breakpoints_table(Session& session) {
  if (session.breakpoints().all().empty()) return "No breakpoints or watchpoints.\n";
  std::string text = "Num     Type           Disp Enb What\n";
  for (const auto& [number, each] : session.breakpoints().all()) {
    const bool is_code = each.kind == Breakpoint::Kind::code;
    const std::string what =
        !is_code          ? each.text
        : each.first_site ? fmt::format("in {} at {}", *each.first_site->level().function, each.first_site->place())
                          : "<PENDING> " + each.text;
    text += fmt::format("{:<7} {:<14} {:<4} {:<3} {}\n", number,
                        is_code                                ? "breakpoint"
                        : each.kind == Breakpoint::Kind::watch ? "watchpoint"
                                                               : "catchpoint",
                        each.is_temporary ? "del" : "keep", each.is_enabled ? 'y' : 'n', what);
    if (!each.condition.empty()) text += "\tstop only if " + each.condition + '\n';
    if (each.hits != 0) text += "\tbreakpoint already hit " + counted(double(each.hits), "time") + '\n';
    if (each.to_ignore != 0) text += "\tignore next " + counted(double(each.to_ignore), "hit") + '\n';
  }
  return text;
}

std::string lanes_table(Session& session, const std::string& expression, char format) {
  constexpr size_t line_width = 100;
  session.require_thread();
  compile_expression(expression, session.scope());
  std::vector<std::string> values(warp_size, "-");
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const std::optional<FrameScope> scope = scope_of_lane(session, lane);
    try {
      if (scope) values[lane] = format_or_explain(compile_expression(expression, *scope), *scope, {format});
    } catch (const Error&) {
      values[lane] = "-";  // the name is not in scope where that lane is
    }
  }
  const size_t widest = std::ranges::max(values, {}, &std::string::size).size();
  const size_t columns = std::bit_floor(std::clamp<size_t>(line_width / (widest + 2), 1, 8));
  Rows rows;
  for (size_t lane = 0; lane < warp_size; ++lane) {
    if (lane % columns == 0)
      rows.push_back(
          {columns == 1 ? fmt::format("lane {}:", lane) : fmt::format("lanes {}-{}:", lane, lane + columns - 1)});
    rows.back().push_back(values[lane]);
  }
  return table(rows, 'l' + std::string(columns, columns == 1 ? 'l' : 'r'));
}

std::string matrix_table(Session& session, const std::string& expressions, char layout) {
  if (layout != 0 && (layout < 'a' || layout > 'c')) throw Error("The layout of a fragment is /a, /b or /c.");
  const FrameScope own = session.scope();
  const std::vector<Value> values = compile_list(expressions, own);
  const Type& type = referent(values[0]).type->bare();
  const char wmma_layout = layout == 0 ? layout_of_wmma(type) : '\0';
  Rows grid;
  if (layout == 0 && wmma_layout == 0) {
    if (values.size() != 1 || type.kind != Type::Kind::array || type.target->bare().is_scalar())
      throw Error("That is no array of rows. For a flat one, try `matrix POINTER[0]@COLUMNS@ROWS`.");
    const std::vector<Cell> cells = cells_of(values, own);
    grid.resize(type.count);
    for (size_t index = 0; index < cells.size(); ++index)
      grid[index * type.count / cells.size()].push_back(cells[index].text);
    return numbered_grid(grid);
  }
  session.require_thread();
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const std::optional<FrameScope> scope = scope_of_lane(session, lane);
    if (!scope) throw Error("A fragment needs all 32 lanes of the warp, and some are elsewhere.");
    std::vector<Cell> cells = cells_of(compile_list(expressions, *scope), *scope);
    if (wmma_layout != 0 && cells.size() > 8) cells.resize(8);
    for (size_t index = 0; index < cells.size(); ++index) {
      const auto [row, column] = place_in_fragment(layout != 0 ? layout : wmma_layout, lane, index, cells[index].size);
      if (grid.size() <= row) grid.resize(row + 1);
      if (grid[row].size() <= column) grid[row].resize(column + 1);
      grid[row][column] = cells[index].text;
    }
  }
  return numbered_grid(grid);
}

std::string memory_table(Session& session, const std::string& expression, std::string_view format) {
  const size_t digits = std::min(format.find_first_not_of("0123456789"), format.size());
  const uint64_t count = digits == 0 ? 1 : parse_whole_number("The count", format.substr(0, digits), 1, most_cells);
  const FrameScope scope = session.scope();
  const Value pointer = binary("+", compile_expression(expression, scope), integer(0));
  const Type* target = pointer.type->bare().target;
  uint64_t size = target != nullptr && target->is_scalar() && format.find('f') != format.npos ? target->bare().size : 4;
  char letter = 'x';
  for (const char each : format.substr(digits)) {
    if (const size_t power = std::string_view("bhwg").find(each); power != format.npos) {
      size = uint64_t{1} << power;
    } else if (std::string_view("xduotcf").find(each) != format.npos) {
      letter = each;
    } else {
      throw Error(fmt::format("Undefined output format \"{}\".", each));
    }
  }
  if (letter == 'c') size = 1;
  const Type* element =
      letter == 'f' && target != nullptr && target->bare().kind == Type::Kind::real && target->bare().size == size
          ? target
          : Type::builtin(fmt::format("int{}_t", 8 * size));
  const uint64_t address = scope.evaluate(number_of(pointer)), in_line = size == 8 ? 2 : size == 4 ? 4 : 8;
  const Value all{&element->array(count), Value::Form::held, {}, scope.read(address, count * size)};
  std::string text;
  for (uint64_t index = 0; index < count; ++index) {
    if (index % in_line == 0) text += fmt::format("{}{:#x}:", index != 0 ? "\n" : "", address + index * size);
    std::string value = format_value(subscript(all, integer(int64_t(index)), scope), scope, {letter});
    if (letter == 'x') value.insert(2, 2 + 2 * size - value.size(), '0');
    text += '\t' + value;
  }
  return text + '\n';
}

}  // namespace drywarp::debug
