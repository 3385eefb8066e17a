#include "ptx/syntax/video_operands.h"

#include <fmt/core.h>

#include "ptx/syntax/expression.h"

namespace drywarp::ptx {
namespace {

struct VideoOperand {
  Operand value;
  Token selector;  // such as `b3210`, or empty
  bool is_negated = false;

  unsigned element_size() const { return selector.text[0] == 'h' ? 2 : 1; }

  // Those of the selector, from the least significant.
  std::vector<unsigned> elements(const Lexer& lexer, unsigned bytes) const {
    std::vector<unsigned> list;
    for (size_t at = selector.text.size() - 1; at > 0; --at) list.push_back(unsigned(selector.text[at] - '0'));
    if (std::ranges::max(list) >= bytes / element_size()) fail(lexer);
    return list;
  }

  [[noreturn]] void fail(const Lexer& lexer) const {
    lexer.fail(selector.position, fmt::format("the selector `.{}` cannot stand here", selector.text));
  }
};

bool is_selector(std::string_view word) {
  return word.size() > 2 && (word.starts_with(".b") || word.starts_with(".h")) &&
         word.find_first_not_of("0123456789", 2) == std::string_view::npos;
}

VideoOperand parse_video_operand(Lexer& lexer, OperandParser& parser) {
  Lexer ahead = lexer;
  const bool is_negated = ahead.accept("-");
  if (at_constant(ahead)) return {parser.parse_value()};
  lexer = ahead;
  Token name = lexer.expect(TokenKind::word, "an operand"), selector = name;
  selector.text.remove_prefix(std::min(name.text.rfind('.'), name.text.size()));
  if (is_selector(selector.text)) {
    name.text.remove_suffix(selector.text.size());
  } else {
    selector = is_selector(lexer.peek().text) ? lexer.next() : Token{};
  }
  selector.text.remove_prefix(selector.text.empty() ? 0 : 1);
  return {parser.look_up(name)[0], selector, is_negated};
}

// The control of a prmt of a and b. A scalar instruction selects from its own operand, and extends what it finds.
int64_t permutation_for(const Lexer& lexer, const VideoOperand& source, unsigned count, bool is_second, bool has_sign) {
  const std::vector<unsigned> elements = source.elements(lexer, count == 1 ? 4 : 8);
  const unsigned size = source.element_size();
  if (elements.size() != count || (count > 1 && count * size != 4)) source.fail(lexer);
  constexpr unsigned replicates_sign = 8;
  const unsigned own = count == 1 && is_second ? 4 : 0;
  const unsigned filler = has_sign ? own + (elements[0] + 1) * size - 1 + replicates_sign : own ^ 4;
  int64_t control = 0;
  for (unsigned byte = 0; byte < 4; ++byte)
    control |= (byte < count * size ? own + elements[byte / size] * size + byte % size : filler) << 4 * byte;
  return control;
}

}  // namespace

void parse_video_operands(Lexer& lexer, OperandParser& parser, Instruction& video) {
  const VideoOperand result = parse_video_operand(lexer, parser);
  std::vector<VideoOperand> sources;
  while (lexer.accept(",")) sources.push_back(parse_video_operand(lexer, parser));
  if (sources.size() < 2 || video.types.size() < 2) lexer.fail(video.position, "expected two types and two sources");
  video.results = {result.value};
  if (!result.selector.text.empty()) {
    const Modifier first = result.element_size() == 2 ? Modifier::into_h0 : Modifier::into_b0;
    for (const unsigned element : result.elements(lexer, 4))
      video.modifiers.push_back(Modifier(unsigned(first) + element));
  }
  if (sources[0].is_negated != sources[1].is_negated) video.modifiers.push_back(Modifier::negated_product);
  if (sources.size() > 2 && sources[2].is_negated) video.modifiers.push_back(Modifier::negated_addend);

  const char last = info(video.opcode).spelling.back();
  const unsigned count = last == '2' || last == '4' ? last - '0' : 1;
  for (size_t at = 0; at < sources.size(); ++at) {
    Operand& value = video.sources.emplace_back(sources[at].value);
    if (sources[at].selector.text.empty()) continue;
    if (at > 1) sources[at].fail(lexer);
    std::vector<Operand> inputs{sources[0].value, sources[1].value};
    if (count == 1) inputs[1 - at] = Operand::integer(0);
    const bool has_sign = is_signed(video.types[video.types.size() - 2 + at]);
    inputs.push_back(Operand::integer(permutation_for(lexer, sources[at], count, at == 1, has_sign)));
    value = parser.compute_first(Opcode::prmt, {Type::b32}, std::move(inputs));
  }
}

}  // namespace drywarp::ptx
