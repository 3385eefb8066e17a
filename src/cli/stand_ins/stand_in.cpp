#include "stand_ins/stand_in.h"

#include "support/error.h"
#include "support/words.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace drywarp::cli {
namespace {

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(items_of(words, ' '), word) != 0;
}

// NVIDIA's tools put the process's number for %p.
std::string with_process(std::string path) {
  if (const size_t at = path.find("%p"); at != path.npos) path.replace(at, 2, std::to_string(getpid()));
  return path;
}

}  // namespace

int run_stand_in(std::span<const std::string> words, Runner runner) {
  constexpr std::array imitations{std::pair{"ncu", &imitate_ncu}, std::pair{"nvprof", &imitate_nvprof},
                                  std::pair{"nsys", &imitate_nsys}, std::pair{"compute-sanitizer", &imitate_sanitizer}};
  for (const auto& [name, imitate] : imitations) {
    if (!words.empty() && words[0] == name) return imitate(words.subspan(1), runner);
  }
  throw Error("stand-in takes ncu, nvprof, nsys or compute-sanitizer\n  help: drywarp run ncu ./program");
}

Imitation::Imitation(std::string name, std::string_view over, std::unique_ptr<Tool> tool, const char* stream,
                     Runner runner)
    : name_(std::move(name)),
      request_{.settings = Settings::from_environment(),
               .compile = CompileOptions::from_environment(),
               .tool = std::move(tool)},
      options_(request_.tool->options()),
      stream_(stream),
      run_(runner) {
  write_whole("/dev/stderr", fmt::format("drywarp: this is drywarp's {}, not NVIDIA's: {}\n", name_, over));
}

bool Imitation::parse(std::span<const std::string> words, std::vector<Flag> flags) {
  flags.push_back(
      answering("--version -v -V", [&] { return fmt::format("drywarp's {}\nVersion " DRYWARP_VERSION "\n", name_); }));
  flags.push_back(answering("--help -h", [&] {
    std::string text = fmt::format("Usage: {} [FLAGS] PROGRAM [ARGS]\nIt takes these flags of NVIDIA's:\n", name_);
    for (const Flag& flag : flags) text += fmt::format("  {}{}\n", flag.names, flag.set ? "" : "  (with no effect)");
    return text;
  }));
  for (; !words.empty() && words[0].starts_with('-') && words[0] != "--" && !has_answered_; words = words.subspan(1)) {
    const std::string& word = words[0];
    const auto find = [&](std::string_view name) {
      return std::ranges::find_if(flags, [&](const Flag& flag) { return is_among(name, flag.names); });
    };
    size_t end = std::min(word.find('='), word.size()), rest = end + 1;
    if (find(word.substr(0, end)) == flags.end() && word.size() > 2 && word[1] != '-') end = rest = 2;  // -c1
    const auto flag = find(word.substr(0, end));
    if (flag == flags.end() || (flag->value == Flag::Value::none && end != word.size())) refuse(word);
    std::string value = word.substr(std::min(rest, word.size()));
    if (flag->value == Flag::Value::required && end == word.size()) {
      if (words.size() == 1) throw Error(word + " needs a value");
      words = words.subspan(1);
      value = words[0];
    }
    if (flag->set) flag->set(value);
  }
  if (has_answered_) return false;
  if (!words.empty() && words[0] == "--") words = words.subspan(1);
  if (words.empty()) throw Error(fmt::format("no program given\n  help: {} [FLAGS] PROGRAM [ARGS]", name_));
  request_.program = words[0];
  request_.arguments.assign(words.begin() + 1, words.end());
  command_line_ = printable(fmt::format("{}", fmt::join(words, " ")));
  log_.require_apart_from(request_.program, "a report cannot take the place of");
  return true;
}

void Imitation::set(std::string_view option, const std::string& value) {
  const auto found = std::ranges::find(options_, option, &Option::name);
  if (found == options_.end()) refuse(option);
  found->set(value);
}

Flag Imitation::passed_as(std::string_view names, std::string_view option) {
  return {names, Flag::Value::required, [this, option](const std::string& value) { set(option, value); }};
}

Flag Imitation::log_file() {
  return {"--log-file", Flag::Value::required, [this](const std::string& path) {
            if (path == "stdout" || path == "%1" || path == "stderr" || path == "%2") {
              stream_ = path == "stdout" || path == "%1" ? "/dev/stdout" : "/dev/stderr";
            } else {
              log_.choose(with_process(path));
            }
          }};
}

Flag Imitation::answering(std::string_view names, std::function<std::string()> answer) {
  return {names, Flag::Value::none, [this, answer = std::move(answer)](const std::string&) {
            write_whole("/dev/stdout", answer());
            has_answered_ = true;
          }};
}

Flag Imitation::only(std::string_view names, std::string_view values) const {
  return {names, Flag::Value::required, [=, this](const std::string& value) {
            if (!is_among(value, values))
              refuse(fmt::format("{} {}", items_of(names, ' ').back(), value),
                     fmt::format("it takes one of: {}", values));
          }};
}

std::filesystem::path Imitation::write_page(std::string name) {
  for (const std::string_view ending : {".ncu-rep", ".nsys-rep", ".nvvp", ".nvprof", ".html"}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  const std::filesystem::path path = std::filesystem::absolute(with_process(name) + ".html");
  set("html", path);
  return path;
}

void Imitation::refuse(std::string_view what, std::string_view help) const {
  throw Error(fmt::format("drywarp's {} does not support {}\n  help: {}", name_, what,
                          help.empty() ? name_ + " --help lists what it takes" : help));
}

void Imitation::print(const std::string& text) const {
  if (!log_) return write_whole(stream_, printable_lines(text));
  log_.deliver([&] { return printable_lines(text); });
}

int Imitation::run() { return run_(std::move(request_)); }

std::vector<std::string> items_of(std::string_view list, char separator) {
  std::vector<std::string> items(1);
  for (const char letter : list) {
    if (letter == separator) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

bool is_yes(const std::string& word) {
  if (!is_among(word, "yes on true 1 no off false 0")) throw Error("'" + word + "' is neither yes nor no");
  return is_among(word, "yes on true 1");
}

}  // namespace drywarp::cli
