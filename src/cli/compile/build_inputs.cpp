#include "compile/build_inputs.h"

#include "compile/recipe.h"

#include "support/environment.h"
#include "support/error.h"
#include "support/file.h"
#include "support/source_files.h"
#include "support/words.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace drywarp::cli {
namespace {

namespace fs = std::filesystem;

Words split_at(std::string_view text, char separator) {
  Words parts;
  for (size_t start = 0; start < text.size(); start += parts.back().size() + 1)
    parts.emplace_back(text.substr(start, text.find(separator, start) - start));
  return parts;
}

// A header that a source only asks after is in no rule for make.
void add_names_asked_after(std::string_view source, std::set<fs::path>& names) {
  for (size_t at = 0; (at = source.find("__has_include", at)) != source.npos; ++at) {
    const std::string_view line = source.substr(at, source.find('\n', at) - at);
    const size_t start = line.find_first_of("<\"") + 1;
    if (start != 0) names.insert(line.substr(start, line.find_first_of(">\"", start) - start));
  }
}

// Adds the file, or else the first of the folders on the way to it that is missing.
void add_candidate(fs::path path, const fs::path& name, std::set<fs::path>& files) {
  std::error_code ignored;
  for (const fs::path& part : name) {
    if (!is_directory(path, ignored)) break;
    path /= part;
  }
  if (!is_directory(path, ignored)) files.insert(path);
}

}  // namespace

void BuildInputs::add_file(const fs::path& file) {
  // Our own links go away with the folder. The user's must stay in the path: they may be pointed elsewhere.
  std::error_code ignored;
  const fs::path path = file.native().starts_with(scratch_.native()) ? weakly_canonical(file, ignored) : file;
  if (is_regular_file(path, ignored) && !path.native().starts_with(canonical(scratch_).native())) files_.insert(path);
}

void BuildInputs::add_words(const Words& words) {
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    for (const std::string& part : split_at(word, ',')) add_file(part.substr(part.find_last_of("=@") + 1));
    for (const std::string_view option : {"-I", "-isystem", "-iquote", "-idirafter", "-L", "-l"}) {
      if (!word.starts_with(option)) continue;
      const std::string value = word == option && at + 1 < words.size() ? words[at + 1] : word.substr(option.size());
      if (option == "-l") {
        libraries_.insert({"lib" + value + ".so", "lib" + value + ".a"});
      } else {
        std::error_code ignored;
        const bool is_own = value.starts_with(scratch_.native());
        const fs::path folder = is_own ? fs::weakly_canonical(value, ignored) : fs::path(value);
        if (!is_own || fs::is_symlink(value, ignored))
          (option == "-L" ? library_folders_ : header_folders_).insert(folder);
      }
    }
  }
}

void BuildInputs::add_commands(std::string_view listing) {
  for (const std::string_view line : split_lines(listing)) {
    Words words;
    try {
      append_words(line, words);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a variable's value, whose words so far do no harm.
    }
    add_words(words);
  }
}

void BuildInputs::add_headers(std::string_view rule) {
  std::string name;
  for (size_t at = 0; at < rule.size(); ++at) {
    const std::string_view pair = rule.substr(at, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      name += rule[++at];
    } else if (rule[at] != ' ' && rule[at] != '\n') {
      name += rule[at];
    } else if (!name.empty()) {
      add_file(name);
      if (std::error_code ignored; fs::is_regular_file(name, ignored)) headers_.insert(name);
      name.clear();
    }
  }
}

// A member of an archive is "(libm.a)sin.o" or "libm.a(sin.o)", and that of a thin one a file.
std::string BuildInputs::take_from_linker(std::string_view output) {
  std::string rest;
  for (const std::string_view line : split_lines(output)) {
    const bool is_member = line.find(".a)") != line.npos || line.find(".a(") != line.npos;
    if (is_member || line.starts_with(scratch_.native()) || access(std::string(line).c_str(), F_OK) == 0) {
      add_file(line);
    } else if (!line.ends_with("mode elf_x86_64") && !line.starts_with("# --error")) {
      rest.append(line) += '\n';
    }
  }
  return rest;
}

std::set<fs::path> BuildInputs::all() const {
  Paths header_folders = header_folders_, library_folders = library_folders_, names;
  header_folders.insert({"/usr/local/include", "/usr/include"});
  library_folders.insert("/usr/local/lib");
  for (const char* variable : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"}) {
    for (const std::string& folder : split_at(environment_value(variable), ':'))
      (*variable == 'L' ? library_folders : header_folders).insert(folder);
  }
  for (const fs::path& header : headers_) {
    // Which end of its path a source has named is not known.
    for (fs::path name = header.filename(), rest = header.parent_path();; rest = rest.parent_path()) {
      names.insert(name);
      if (!rest.has_filename() || rest.filename() == ".." || header_folders.contains(rest)) break;
      name = rest.filename() / name;
    }
    if (is_system_source(header)) continue;
    const fs::path folder = header.parent_path();
    if (!folder.native().starts_with(scratch_.native())) header_folders.insert(folder);
    add_names_asked_after(MappedFile(header).bytes(), names);
  }

  Paths files = files_;
  const auto add_candidates = [&](const Paths& folders, const Paths& wanted) {
    for (const fs::path& folder : folders) {
      for (const fs::path& name : wanted) add_candidate(folder.empty() ? "." : folder, name, files);
    }
  };
  add_candidates(header_folders, names);
  add_candidates(library_folders, libraries_);
  return files;
}

std::set<std::string> variables_of_compilers() {
  // INCLUDES and what follows it are those of nvcc.profile, which adds to what the environment has.
  constexpr std::array patterns{"NVCC_*",
                                "CCC_*",
                                "GCC_*",
                                "CPATH=*",
                                "*INCLUDE_PATH=*",
                                "LIBRARY_PATH=*",
                                "COMPILER_PATH=*",
                                "LD_RUN_PATH=*",
                                "SOURCE_DATE_EPOCH=*",
                                "INCLUDES=*",
                                "SYSTEM_INCLUDES=*",
                                "LIBRARIES=*",
                                "CUDAFE_FLAGS=*",
                                "PTXAS_FLAGS=*",
                                "OPENCC_FLAGS=*"};
  std::set<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::ranges::any_of(patterns, [&](const char* pattern) { return fnmatch(pattern, *entry, 0) == 0; }))
      entries.emplace(*entry);
  }
  return entries;
}

}  // namespace drywarp::cli
