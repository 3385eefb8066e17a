// Reads the list of probes, and writes their kernels.
#include "probe.h"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

namespace drywarp::probes {
namespace {

// Lines that are neither empty nor comments. One that is indented continues the one before.
std::vector<std::string> read_lines(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(' ')) {
      lines.back() += line.substr(line.find_first_not_of(' ') - 1);
    } else if (!line.empty() && !line.starts_with("//")) {
      lines.push_back(line);
    }
  }
  return lines;
}

void expand_choices(const std::string& line, std::vector<std::string>& texts) {
  const size_t open = line.find('(');
  if (open == std::string::npos) return texts.push_back(line);
  const size_t close = line.find(')', open);
  for (size_t start = open + 1; start <= close;) {
    const size_t end = line.find_first_of(",)", start);
    expand_choices(line.substr(0, open) + line.substr(start, end - start) + line.substr(close + 1), texts);
    start = end + 1;
  }
}

// The last or the last but one word of the instruction that `at` lies in.
std::string instruction_type(const std::string& text, size_t at, bool last) {
  std::istringstream words(text.substr(text.rfind(';', at) + 1));
  std::string name;
  while (words >> name && name.find('.') == std::string::npos) continue;  // past a label or a guard
  if (!last) name.resize(name.rfind('.'));
  return name.substr(name.rfind('.') + 1);
}

// Spells out `^type;`, and what surrounds each wgmma.
std::string expand_shorthands(std::string text) {
  if (const size_t at = text.find('^'); at != std::string::npos) {
    const size_t end = text.find(';', at);
    std::string fill;
    for (const char* offset : {"0", "16", "32", "48"})
      fill +=
          std::string("st.shared.v4.b32 [%shared_own+") + offset + "], #" + text.substr(at + 1, end - at - 1) + "*4;";
    text.replace(at, end - at, fill + "fence.proxy.async; bar.sync 0");
  }
  if (const size_t at = text.find("wgmma."); at != std::string::npos) {
    text.insert(at, "wgmma.fence.sync.aligned; ");
    text += " wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;";
  }
  return text;
}

Probe parse_probe(const std::string& listed) {
  Probe probe{.text = listed};
  const std::string text = expand_shorthands(listed);
  size_t at = 0;
  const auto word_after = [&](char mark) -> std::string {
    if (text[at] != mark) return "";
    const size_t start = ++at;
    while (std::isalnum(text[at]) != 0) ++at;
    return text.substr(start, at - start);
  };
  while (at < text.size()) {
    const char mark = text[at];
    if (mark != '$' && mark != '#' && mark != '&') {
      probe.code += text[at++];
      continue;
    }
    Operand operand{word_after(mark), word_after(':')};
    if (operand.type == "T" || operand.type == "D") operand.type = instruction_type(text, at - 1, operand.type == "T");
    if (const std::string value = word_after('='); !value.empty()) operand.fixed = std::stoull(value, nullptr, 0);
    const std::string count = word_after('*');
    std::vector<Operand>& list = mark == '#' ? probe.sources : probe.results;
    for (int index = 0; index < (count.empty() ? 1 : std::stoi(count)); ++index) {
      probe.code += index > 0 ? ", " : count.empty() ? "" : "{";
      probe.code += (mark == '#' ? "%in" : "%out") + std::to_string(list.size());
      if (mark == '&') {
        probe.code.insert(
            0, "mov.b32 %out" + std::to_string(list.size()) + ", %in" + std::to_string(probe.sources.size()) + ";\n");
        probe.sources.push_back(operand);
      }
      list.push_back(operand);
    }
    if (!count.empty()) probe.code += '}';
  }
  return probe;
}

constexpr const char* prologue = R"(.version 8.8
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 sources, .param .u64 results, .param .u64 tiles) {
.reg .pred %p<4>, %skip;
.reg .b16 %h<8>;
.reg .b32 %r<8>, %lane, %case, %word, %round, %shared_tile, %shared_own;
.reg .b64 %d<8>, %sources, %results, %tile, %own, %matrix;
.reg .b128 %q<3>;
ld.param.u64 %sources, [sources];
ld.param.u64 %results, [results];
ld.param.u64 %tile, [tiles];
mov.u32 %lane, %laneid;
mov.u32 %case, %tid.x;
mov.u32 %word, %ctaid.x;
mad.lo.u32 %case, %word, 128, %case;
mad.wide.u32 %sources, %case, 8, %sources;
mad.wide.u32 %results, %case, 8, %results;
mad.wide.u32 %own, %case, 64, %tile;
sub.u32 %word, %case, %lane;
mad.wide.u32 %tile, %word, 64, %tile;
)";

constexpr const char* copy_tile = R"(.shared .align 128 .b8 shared_tiles[8192];
mov.u32 %shared_own, shared_tiles;
cvt.u64.u32 %matrix, %shared_own;
shr.u64 %matrix, %matrix, 4;
mov.u32 %word, %tid.x;
mad.lo.u32 %shared_own, %word, 64, %shared_own;
mad.lo.s32 %shared_tile, %lane, -64, %shared_own;
ld.global.v2.b64 {%d0, %d1}, [%own];
ld.global.v2.b64 {%d2, %d3}, [%own+16];
ld.global.v2.b64 {%d4, %d5}, [%own+32];
ld.global.v2.b64 {%d6, %d7}, [%own+48];
st.shared.v2.b64 [%shared_own], {%d0, %d1};
st.shared.v2.b64 [%shared_own+16], {%d2, %d3};
st.shared.v2.b64 [%shared_own+32], {%d4, %d5};
st.shared.v2.b64 [%shared_own+48], {%d6, %d7};
bar.sync 0;
)";

constexpr const char* begin_rounds = R"(mov.u32 %round, 0;
round:
shr.u32 %word, 0x9c3a51e6, %lane;
and.b32 %word, %word, 1;
setp.ne.u32 %skip, %word, %round;
@%skip bra next;
)";

constexpr const char* end_rounds = R"(next:
add.u32 %round, %round, 1;
setp.lt.u32 %skip, %round, 2;
@%skip bra round;
)";

static_assert(block_size == 128 && tile_size == 64 * 32, "the kernel's text depends on these");

std::string register_type(const Operand& operand) {
  return operand.bits() == 1 ? ".pred" : ".b" + std::to_string(std::max(operand.bits(), 16U));
}

}  // namespace

unsigned Operand::bits() const {
  if (type == "pred") return 1;
  const unsigned element = type[0] == 'e' ? 8 : std::stoi(type.substr(type.find_first_of("123456789")));
  return elements() * element;
}

unsigned Operand::elements() const { return type.ends_with("x2") ? 2 : type.ends_with("x4") ? 4 : 1; }

bool Probe::is_collective() const {
  return text.find("sync") != std::string::npos || text.find("activemask") != std::string::npos;
}

std::vector<Probe> read_probes(const std::filesystem::path& forms) {
  std::vector<std::string> texts;
  std::set<std::filesystem::path> files{forms};
  if (is_directory(forms)) files = {std::filesystem::directory_iterator(forms), {}};
  for (const auto& file : files) {
    for (const std::string& line : read_lines(file)) expand_choices(line, texts);
  }
  std::vector<Probe> probes(texts.size());
  std::ranges::transform(texts, probes.begin(), parse_probe);
  return probes;
}

std::string kernel_text(const Probe& probe, bool divergent) {
  std::ostringstream text;
  text << prologue;
  if (probe.code.find("%shared_") != std::string::npos) text << copy_tile;
  for (size_t index = 0; index < probe.sources.size(); ++index) {
    const std::string type = register_type(probe.sources[index]);
    const std::string name = "%in" + std::to_string(index);
    const bool is_predicate = type == ".pred";
    text << ".reg " << type << ' ' << name << ";\nld.global" << (is_predicate ? ".b32" : type) << ' '
         << (is_predicate ? "%word" : name) << ", [%sources+" << index * cases * 8 << "];\n";
    if (is_predicate) text << "setp.ne.u32 " << name << ", %word, 0;\n";
  }
  for (size_t index = 0; index < probe.results.size(); ++index) {
    text << ".reg " << register_type(probe.results[index]) << " %out" << index << ";\n";
  }
  text << (divergent ? begin_rounds : "") << probe.code << '\n' << (divergent ? end_rounds : "");
  for (size_t index = 0; index < probe.results.size(); ++index) {
    const std::string type = register_type(probe.results[index]);
    const std::string name = "%out" + std::to_string(index);
    const bool is_predicate = type == ".pred";
    if (is_predicate) text << "selp.u32 %word, 1, 0, " << name << ";\n";
    text << "st.global" << (is_predicate ? ".b32" : type) << " [%results+" << index * cases * 8 << "], "
         << (is_predicate ? "%word" : name) << ";\n";
  }
  text << "ret;\n}\n";
  return text.str();
}

std::string summarize(const Probe& probe, std::span<const uint64_t> results) {
  std::ostringstream summary;
  summary << std::hex;
  const auto is_fixed = [](const Operand& source) { return source.fixed.has_value(); };
  if (!probe.is_collective() && !probe.sources.empty() && std::ranges::all_of(probe.sources, is_fixed)) {
    for (size_t index = 0; index < probe.results.size(); ++index) {
      summary << (index > 0 ? ",0x" : "0x") << results[index * cases];
    }
    return summary.str();
  }
  uint64_t digest = 0;
  for (const uint64_t result : results) {
    digest ^= result;
    digest = (digest + 1) * 0x9e3779b97f4a7c15;
    digest ^= digest >> 29;
  }
  summary << (digest >> 32 | 0x10000000);
  return summary.str();
}

std::map<std::string, std::string> read_answers(const std::filesystem::path& answers) {
  std::map<std::string, std::string> summaries;
  for (const std::string& line : read_lines(answers)) {
    const size_t space = line.find(' ');
    summaries[line.substr(space + 1)] = line.substr(0, space);
  }
  return summaries;
}

}  // namespace drywarp::probes
