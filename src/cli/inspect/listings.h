// A function's code as lines of text, each with the line of the source that it came from.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "machine/program/places.h"
#include "ptx/ir/module.h"

namespace drywarp::inspect {

using Place = machine::SourceLine;

struct CodeLine {
  std::string text;
  Place place;  // The innermost in the user's own files, where code was inlined. Line 0 means none.
};

using Listing = std::vector<CodeLine>;
using Listings = std::map<std::string, Listing>;  // by mangled name

Listing list_ptx(const ptx::Module& module, const ptx::Function& function);

// From the text of a module of LLVM IR, without its debug annotations.
Listings list_llvm(std::string_view text);

// By nvdisasm. Throws an Error where that is not installed, or refuses.
Listings list_machine_code(std::string_view cubin);

// One line of text as part of a listing: printable, with spaces for its tabs, and no longer than a screen could use.
std::string tidy_line(std::string_view line);

}  // namespace drywarp::inspect
