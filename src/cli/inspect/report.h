// What is known of a file, and the forms in which that is shown.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "inspect/input.h"
#include "inspect/listings.h"
#include "inspect/pipeline.h"

namespace drywarp::inspect {

struct Parameter {
  std::string type;  // Empty for a kernel whose name is not mangled.
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct Occupancy {
  int threads = 0;  // in a block
  int blocks = 0;   // on a multiprocessor
  double percent = 0;
  std::vector<std::string> limits;  // The resources that allow no more.
};

struct Kernel {
  std::string symbol;
  std::vector<Parameter> parameters;
  std::optional<unsigned> registers;
  unsigned registers_arch = 0;  // Of the machine code that the figures are from.
  uint64_t shared_bytes = 0;
  uint64_t local_bytes = 0;
  uint64_t constant_bytes = 0;
  std::optional<uint64_t> max_threads;  // by its launch bounds
  std::optional<Occupancy> occupancy;
  std::vector<Occupancy> by_block_size;
  std::string obstacle;                  // Why drywarp cannot run it, and what to change; or empty.
  std::vector<std::string> unsupported;  // The instructions among the reasons.
};

struct Variable {
  std::string symbol;
  std::string space;  // "global", "constant" or "managed"
  uint64_t size = 0;
};

// A kernel or a device function in each of its forms; those that were not asked for, or cannot be had, are empty.
struct FunctionCode {
  std::string symbol;
  std::optional<size_t> kernel;  // among the report's
  Listing llvm, ptx, sass;
};

struct Report {
  const Input& input;
  std::string card;
  uint64_t dynamic_shared = 0;  // that the occupancy assumes

  std::string runtime;  // "CUDA 13, static"; empty where the file does not say.
  std::vector<std::string> libraries;
  std::vector<Kernel> kernels;
  std::vector<Variable> variables;
  std::set<std::string> functions;  // the symbols of all, chosen or not
  std::vector<FunctionCode> code;
  std::vector<std::string> obstacles;  // Besides those of the kernels.
  std::vector<std::string> notes;
  std::optional<Pipeline> pipeline;

  // The file's and then the kernels', each once. None means that drywarp can run it.
  std::vector<std::string> all_obstacles() const;
};

// Labels and values, for people.
std::vector<std::pair<std::string, std::string>> facts_of(const Kernel& kernel, const Report& report);
std::vector<std::vector<std::string>> image_rows(const Report& report);
std::vector<std::vector<std::string>> variable_rows(const Report& report);
std::string headline(const Report& report);
std::string verdict(const Report& report);

std::string as_text(const Report& report, bool shows_ptx, bool shows_sass);
std::string as_json(const Report& report);
std::string as_page(const Report& report);

}  // namespace drywarp::inspect
