// Register and stack figures are records in the section .nv.info; the rest are sizes of sections.
#include "fatbin/cubin.h"

#include "fatbin/bytes.h"

#include <algorithm>

namespace drywarp::fatbin {
namespace {

constexpr const char* cubin_noun = "the cubin's kernel information";
constexpr uint8_t kernel_flag = 0x10;
// Where a cubin has this symbol, each kernel's shared section starts with the system's part.
constexpr std::string_view reservation_symbol = ".nv.reservedSmem.offset0";
constexpr uint64_t reserved_shared_bytes = 1024;

struct Record {
  static constexpr uint8_t sized_format = 4;  // `value` bytes follow; the other formats end with `value`.
  static constexpr uint8_t frame_size = 0x11;
  static constexpr uint8_t stack_size = 0x12;
  static constexpr uint8_t register_count = 0x2f;

  uint8_t format;
  uint8_t attribute;
  uint16_t value;
};

struct FunctionFigure {
  static constexpr uint32_t unbounded = UINT32_MAX;

  uint32_t symbol;
  uint32_t value;
};

void apply_records(std::string_view records, std::span<const Symbol> symbols, ResourceTable& kernels) {
  while (!records.empty()) {
    const auto record = read_at<Record>(records, 0, cubin_noun);
    const auto payload =
        slice(records, sizeof record, record.format == Record::sized_format ? record.value : 0, cubin_noun);
    records.remove_prefix(sizeof record + payload.size());
    const bool is_stack = record.attribute == Record::frame_size || record.attribute == Record::stack_size;
    if (!is_stack && record.attribute != Record::register_count) continue;

    const auto figure = read_at<FunctionFigure>(payload, 0, cubin_noun);
    if (figure.symbol >= symbols.size() || figure.value == FunctionFigure::unbounded) continue;
    const auto kernel = kernels.find(symbols[figure.symbol].name);
    if (kernel == kernels.end()) continue;
    if (is_stack) {
      kernel->second.local_bytes = std::max<uint64_t>(kernel->second.local_bytes, figure.value);
    } else {
      kernel->second.registers = figure.value;
    }
  }
}

}  // namespace

ResourceTable read_resources(const ElfFile& cubin) {
  const std::vector<Symbol> symbols = cubin.symbols();
  const Section* constants = cubin.find_section(".nv.constant3");
  ResourceTable kernels;
  uint64_t reserved = 0;
  for (const Symbol& symbol : symbols) {
    if (symbol.name == reservation_symbol) reserved = reserved_shared_bytes;
    if (!symbol.is_function || !symbol.is_defined || (symbol.other & kernel_flag) == 0) continue;
    kernels.emplace(symbol.name, KernelResources{.constant_bytes = constants != nullptr ? constants->size : 0});
  }

  constexpr std::string_view shared_prefix = ".nv.shared.";
  for (const Section& section : cubin.sections()) {
    if (section.name == ".nv.info") apply_records(section.bytes, symbols, kernels);
    if (!section.name.starts_with(shared_prefix)) continue;
    if (const auto kernel = kernels.find(section.name.substr(shared_prefix.size())); kernel != kernels.end()) {
      kernel->second.shared_bytes = section.size >= reserved ? section.size - reserved : section.size;
    }
  }
  return kernels;
}

}  // namespace drywarp::fatbin
