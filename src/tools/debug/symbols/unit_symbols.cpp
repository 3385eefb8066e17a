#include "debug_symbols/unit_symbols.h"

#include <cstdio>
#include <filesystem>
#include <utility>

#include "ptx/syntax/parser.h"
#include "support/demangle.h"
#include "support/source_files.h"
#include "support/words.h"

namespace drywarp::debug {
namespace {

bool names_function(std::string_view wanted, std::string_view name) {
  const auto matches = [&](std::string_view text) {
    return text == wanted || (text.ends_with(wanted) && text.substr(0, text.size() - wanted.size()).ends_with("::"));
  };
  std::string plain;  // without the arguments of templates
  int depth = 0;
  for (const char letter : name) {
    depth += letter == '<' ? 1 : 0;
    if (depth == 0) plain += letter;
    depth -= letter == '>' && depth > 0 ? 1 : 0;
  }
  return matches(name) || matches(plain);
}

ptx::Module parse_unit(ptx::Source source) {
  std::vector<ptx::Source> sources;
  sources.push_back(std::move(source));
  return ptx::parse_module(std::move(sources));
}

}  // namespace

bool LocationSpec::names_file(const std::string& path) const {
  if (file.empty()) return !function.empty() || !is_system_source(path);
  const std::string wanted = std::filesystem::path(file).lexically_normal();
  const std::string own = std::filesystem::path(path).lexically_normal();
  std::error_code ignored;
  return own == wanted || own.ends_with('/' + wanted) || std::filesystem::equivalent(own, wanted, ignored);
}

// Reads one function. A row begins at the first statement after each `.loc`.
class UnitSymbols::Scanner {
 public:
  Scanner(UnitSymbols& symbols, const ptx::Function& function)
      : symbols_(symbols),
        function_(function),
        name_(symbols.intern(function_name(function.name))),
        has_lines_(function.body.find(".loc\t") != std::string::npos ||
                   function.body.find(".loc ") != std::string::npos) {}

  void scan() {
    const uint32_t start = function_.body_position.line;
    const size_t first_row = symbols_.rows_.size();
    symbols_.rows_.push_back({start, {{name_, symbols_.intern(symbols_.source().name), start}}, &function_, 0, true});
    for_each_line(function_.body, start, [&](uint32_t place, std::string_view line) {
      if (place != start) scan_line(place, line);
    });
    const std::span rows = std::span(symbols_.rows_).subspan(first_row);
    if (has_lines_ && rows.size() > 1) rows[0].levels = {rows[1].levels[0]};
    if (std::ranges::all_of(rows, &Row::is_prologue)) rows.back().is_prologue = rows.size() == 1;
    for (Row& row : rows) {
      for (Level& level : row.levels) {
        note_line(level, level.line);
        level.is_system = is_builtin() || symbols_.files_.at(level.file);
      }
    }
  }

 private:
  using Place = std::array<uint32_t, 3>;

  // nvcc gives the functions that it has built in no lines.
  bool is_builtin() const { return !has_lines_ && !function_.is_kernel && !symbols_.module_.units[0].files.empty(); }

  void note_line(const Level& level, uint32_t line) {
    if (!symbols_.files_.contains(level.file)) symbols_.files_[level.file] = is_system_source(*level.file);
    uint32_t& first = symbols_.first_lines_.try_emplace({level.function, level.file}, line).first->second;
    first = std::min(first, line);
  }

  const std::string* file_numbered(uint32_t number) {
    const auto& files = symbols_.module_.units[0].files;
    return symbols_.intern(files.contains(number) ? files.at(number) : "??");
  }

  void scan_line(uint32_t place, std::string_view line) {
    // LLVM gives each line of an inline assembly a line of the source, counting on from the statement's own.
    if (line.ends_with("inline asm")) is_in_assembly_ = line.ends_with("begin inline asm");
    const std::string_view code = code_of(line);
    if (code.empty()) return;
    const bool begins_statement =
        std::exchange(follows_statement_, code.starts_with(".loc") || code.find_last_of(";{}:") + 1 == code.size());
    if (code.starts_with(".loc") && !code.starts_with(".local")) {
      if (!is_in_assembly_) read_location(std::string(code));
    } else if (code.ends_with(':')) {
      if (!code.starts_with("$L__tmp")) ++basic_block_;
    } else if (begins_statement && code[0] != '.' && code[0] != '}' && is_due_) {
      // nvcc puts such a branch before an inlined call, with a line that belongs to another scope.
      if (code.starts_with("bra.uni") && code.find("$L__tmp") != std::string::npos) return;
      add_row(place);
      is_due_ = !has_lines_ && !is_builtin();
    }
    if (code.starts_with('@') && code.find("bra") != std::string::npos) ++basic_block_;
  }

  void read_location(const std::string& code) {
    Place own{}, call{};
    if (std::sscanf(code.c_str(), ".loc %u %u %u", &own[0], &own[1], &own[2]) < 2 || own[1] == 0) return;
    Level level{name_, file_numbered(own[0]), own[1]};
    levels_.clear();
    if (const size_t at = code.find("inlined_at"); at != std::string::npos) {
      std::sscanf(&code[at], "inlined_at %u %u %u", &call[0], &call[1], &call[2]);
      const auto known = latest_at_.find(call);
      levels_ = known != latest_at_.end() ? known->second : std::vector{Level{name_, file_numbered(call[0]), call[1]}};
      constexpr std::string_view keyword = "function_name";
      const size_t label = std::min(code.find(keyword), at) + keyword.size();
      const std::string_view text = std::string_view(code).substr(std::min(label, code.size()));
      level.function = symbols_.intern(function_name(symbols_.sections_.string_at(text.substr(0, text.find(',')))));
      level.instance = instances_.try_emplace({levels_.back().instance, call}, instances_.size() + 1).first->second;
    }
    levels_.push_back(level);
    latest_at_[own] = levels_;
    if (first_line_ == 0) first_line_ = own[1];
    is_in_prologue_ = is_in_prologue_ && own[2] == 0 && own[1] == first_line_;
    is_due_ = true;
  }

  void add_row(uint32_t place) {
    Row row{place, levels_, &function_, basic_block_, has_lines_ && is_in_prologue_};
    if (!has_lines_) row.levels = {{name_, symbols_.intern(symbols_.source().name), place}};
    const auto calls =
        symbols_.debug_info_ && has_lines_ ? symbols_.debug_info_->calls_at(place) : std::vector<DebugInfo::Call>();
    if (!calls.empty()) row.levels.assign(calls.size(), levels_.back());
    for (size_t index = 0; index < calls.size(); ++index) {
      Level& level = row.levels[index];
      level.function = symbols_.intern(calls[index].function);
      level.instance = calls[index].instance;
      if (index + 1 < calls.size()) {
        level.file = file_numbered(calls[index + 1].call_file);
        level.line = calls[index + 1].call_line;
      }
      if (calls[index].first_line != 0) note_line(level, calls[index].first_line);
    }
    symbols_.rows_.push_back(std::move(row));
  }

  UnitSymbols& symbols_;
  const ptx::Function& function_;
  const std::string* name_;
  const bool has_lines_;
  std::vector<Level> levels_;
  std::map<Place, std::vector<Level>> latest_at_;
  std::map<std::pair<uint32_t, Place>, uint32_t> instances_;
  uint32_t basic_block_ = 0;
  uint32_t first_line_ = 0;
  bool follows_statement_ = true;
  bool is_due_ = !has_lines_;
  bool is_in_prologue_ = true;
  bool is_in_assembly_ = false;
};

UnitSymbols::UnitSymbols(ptx::Source source) : module_(parse_unit(std::move(source))), sections_(this->source().text) {
  if (module_.units[0].debug) debug_info_ = std::make_unique<DebugInfo>(sections_);
  std::map<uint32_t, const ptx::Function*> in_order;  // which also leaves aliases out
  for (const ptx::Function& function : module_.functions) {
    if (function.is_defined()) in_order.try_emplace(function.body_position.line, &function);
  }
  for (const auto& [line, function] : in_order) Scanner(*this, *function).scan();
}

const ptx::Function* UnitSymbols::find_function(std::string_view symbol) const {
  const auto found = std::ranges::find(module_.functions, symbol, &ptx::Function::name);
  return found != module_.functions.end() && found->is_defined() ? &*found : nullptr;
}

const std::string* UnitSymbols::find_file(const LocationSpec& spec) const {
  for (const auto& [file, is_system] : files_) {
    if (spec.names_file(*file)) return file;
  }
  return nullptr;
}

std::vector<Statement> UnitSymbols::statements(uint32_t unit) const {
  std::map<std::pair<const std::string*, uint32_t>, uint32_t> numbers;
  std::vector<Statement> statements;
  for (const Row& row : rows_) {
    if (row.is_prologue) continue;
    Statement& statement = statements.emplace_back(Statement{make_pc(unit, row.place)});
    for (const Level& level : row.levels) {
      const auto [entry, is_new] = numbers.try_emplace({level.file, level.line});
      if (is_new) entry->second = uint32_t(2 * numbers.size() + (level.is_system ? 1 : 0));
      statement.lines.push_back(entry->second);
    }
  }
  return statements;
}

const UnitSymbols::Row& UnitSymbols::row_at(uint32_t place) const {
  const auto after = std::ranges::upper_bound(rows_, place, {}, &Row::place);
  return after == rows_.begin() ? rows_.at(0) : after[-1];
}

const std::vector<UnitSymbols::Level>& UnitSymbols::levels_at(uint32_t place) const { return row_at(place).levels; }

std::vector<Variable> UnitSymbols::variables(Location location) const {
  if (!debug_info_) return {};
  const Row& row = row_at(location.place);
  const uint32_t instance = row.levels.at(location.level).instance;
  // A call may end within a row.
  for (const uint32_t place : {location.place, row.place}) {
    const std::vector<DebugInfo::Call> calls = debug_info_->calls_at(place);
    if (location.level < calls.size() && calls[location.level].instance == instance)
      return debug_info_->variables(calls[location.level].scope, location.place);
  }
  return instance != 0 && location.level == 0 ? debug_info_->variables(instance, location.place)
                                              : std::vector<Variable>();
}

// The first with code from the wanted one on, in the function that has that. 0 if there is none.
uint32_t UnitSymbols::nearest_line(const LocationSpec& spec) const {
  std::set<const std::string*> files;
  for (const auto& [file, is_system] : files_) {
    if (spec.names_file(*file) && (file != &*names_.find(source().name) || module_.units[0].files.empty()))
      files.insert(file);
  }
  uint32_t nearest = 0;
  for (const Row& row : rows_) {
    for (const Level& level : row.levels) {
      if (row.is_prologue || level.line < spec.line || (nearest != 0 && level.line >= nearest)) continue;
      if (files.contains(level.file) && first_lines_.at({level.function, level.file}) <= spec.line)
        nearest = level.line;
    }
  }
  return nearest;
}

// As in gdb, a line has one location in each copy of its function. An optimizer copies lines within a function too, so
// there each basic block counts.
std::vector<UnitSymbols::Location> UnitSymbols::resolve(const LocationSpec& spec) const {
  const uint32_t line = spec.function.empty() ? nearest_line(spec) : 0;
  if (line == 0 && spec.function.empty()) return {};
  std::set<std::pair<const std::string*, const std::string*>> wanted;
  for (const auto& [key, first_line] : first_lines_) {
    if ((line != 0 || names_function(spec.function, *key.first)) && spec.names_file(*key.second)) wanted.insert(key);
  }
  std::vector<Location> locations;
  std::set<std::tuple<const ptx::Function*, uint32_t, uint32_t>> seen;
  for (const Row& row : rows_) {
    for (size_t index = 0; index < row.levels.size() && !row.is_prologue; ++index) {
      const Level& level = row.levels[index];
      if ((line != 0 && level.line != line) || !wanted.contains({level.function, level.file})) continue;
      if (seen.emplace(row.function, level.instance, line != 0 && !debug_info_ ? row.basic_block : 0).second)
        locations.push_back({row.place, index});
      break;
    }
  }
  return locations;
}

std::vector<std::string> UnitSymbols::location_names() const {
  std::vector<std::string> names;
  for (const auto& [key, first_line] : first_lines_) {
    if (is_system_source(*key.second)) continue;
    names.push_back(key.first->substr(0, key.first->find('<')));
    names.push_back(std::filesystem::path(*key.second).filename());
  }
  return names;
}

std::vector<Variable> UnitSymbols::parameters(const ptx::Function& function) const {
  const auto row =
      std::ranges::find_if(rows_, [&](const Row& each) { return each.function == &function && !each.is_prologue; });
  std::vector<Variable> all = row != rows_.end() ? variables({row->place, 0}) : std::vector<Variable>();
  std::erase_if(all, [](const Variable& each) { return !each.is_parameter; });
  return all;
}

const Type* UnitSymbols::register_type(uint32_t place, const std::string& name) const {
  ptx::RegisterNames names;
  const ptx::Body body = ptx::parse_body(module_, *row_at(place).function, &names);
  if (!names.contains(name)) return nullptr;
  switch (const ptx::Type type = body.registers[names[name]]) {
    case ptx::Type::pred: return Type::builtin("bool");
    case ptx::Type::f16: return Type::builtin("half");
    case ptx::Type::f32: return Type::builtin("float");
    case ptx::Type::f64: return Type::builtin("double");
    default: return Type::builtin(size_of(type) >= 8 ? "long" : size_of(type) == 4 ? "int" : "short");
  }
}

std::vector<std::pair<uint32_t, std::string_view>> UnitSymbols::code_for(Location location) const {
  const Row& own = row_at(location.place);
  const Level& wanted = own.levels.at(location.level);
  std::vector<std::pair<uint32_t, std::string_view>> lines;
  for_each_line(own.function->body, own.function->body_position.line, [&](uint32_t place, std::string_view line) {
    const std::string_view code = code_of(line);
    const std::vector<Level>& levels = levels_at(place);
    if (code.size() <= 1 || code.starts_with('.') || code.starts_with("$L__tmp") || levels.size() <= location.level)
      return;
    if (levels[location.level].file == wanted.file && levels[location.level].line == wanted.line)
      lines.emplace_back(place, code);
  });
  return lines;
}

}  // namespace drywarp::debug
