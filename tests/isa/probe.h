// Probes: a few PTX instructions, made into a kernel that runs them on edge and seeded random operands.
// The same kernels run on a card, whose answers are recorded, and in every engine. README.md describes the notation.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace drywarp::probes {

// A probe's kernel is `k(const u64* sources, u64* results, u8* tiles)`, with one thread a case.
// Operand i of case c is element i * cases + c of its array; results start as zeros.
inline constexpr unsigned cases = 2048;
inline constexpr unsigned block_size = 128;
inline constexpr unsigned tile_size = 2048;  // bytes of scratch memory for each warp

struct Operand {
  std::string type;
  std::string distribution;
  std::optional<uint64_t> fixed;

  unsigned bits() const;
  unsigned elements() const;
};

struct Probe {
  std::string text;  // as listed, with one of each choice; it names the probe
  std::string code;  // with registers for the operands
  std::vector<Operand> sources;
  std::vector<Operand> results;

  // Whether a lane's results depend on which others run with it.
  bool is_collective() const;
};

// Those of one file, or of all in a folder.
std::vector<Probe> read_probes(const std::filesystem::path& forms);

// With `divergent`, each warp runs the instructions twice, under complementary masks. Unless the probe is collective,
// that gives the same answer.
std::string kernel_text(const Probe& probe, bool divergent = false);

std::vector<uint64_t> make_sources(const Probe& probe);
std::vector<uint8_t> make_tiles();

// The results themselves where all sources are fixed, and otherwise a digest of them.
std::string summarize(const Probe& probe, std::span<const uint64_t> results);

// A card's summaries, by the probes' text.
std::map<std::string, std::string> read_answers(const std::filesystem::path& answers);

}  // namespace drywarp::probes
