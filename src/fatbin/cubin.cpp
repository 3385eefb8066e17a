// Register and stack figures are records in the section .nv.info; the rest are sizes of sections.
#include "fatbin/cubin.h"

#include "fatbin/bytes.h"

#include <elf.h>

#include <algorithm>
#include <array>

namespace drywarp::fatbin {
namespace {

constexpr const char* cubin_noun = "the cubin's kernel information";
constexpr uint8_t kernel_flag = 0x10;
constexpr uint8_t managed_flag = 0x04;
// Where a cubin has this symbol, each kernel's shared section starts with the system's part.
constexpr std::string_view reservation_symbol = ".nv.reservedSmem.offset0";
constexpr uint64_t reserved_shared_bytes = 1024;

struct Record {
  static constexpr uint8_t sized_format = 4;  // `value` bytes follow; the other formats end with `value`.
  static constexpr uint8_t max_threads = 0x05;
  static constexpr uint8_t required_threads = 0x10;
  static constexpr uint8_t frame_size = 0x11;
  static constexpr uint8_t stack_size = 0x12;
  static constexpr uint8_t parameter = 0x17;
  static constexpr uint8_t register_count = 0x2f;
  static constexpr uint8_t large_parameter = 0x45;

  uint8_t format;
  uint8_t attribute;
  uint16_t value;
};

struct FunctionFigure {
  static constexpr uint32_t unbounded = UINT32_MAX;

  uint32_t symbol;
  uint32_t value;
};

struct ParameterFigures {
  uint32_t index;
  uint16_t ordinal;
  uint16_t offset;
  uint32_t size_and_flags;
};

// Removes the first record, and returns it with its payload.
std::pair<Record, std::string_view> take_record(std::string_view& records) {
  const auto record = read_at<Record>(records, 0, cubin_noun);
  const auto payload =
      slice(records, sizeof record, record.format == Record::sized_format ? record.value : 0, cubin_noun);
  records.remove_prefix(sizeof record + payload.size());
  return {record, payload};
}

KernelSignature read_signature(std::string_view records) {
  KernelSignature signature;
  while (!records.empty()) {
    const auto [record, payload] = take_record(records);
    if (record.attribute == Record::parameter || record.attribute == Record::large_parameter) {
      const auto figures = read_at<ParameterFigures>(payload, 0, cubin_noun);
      signature.parameters[figures.offset] =
          record.attribute == Record::parameter ? figures.size_and_flags >> 18 : figures.size_and_flags & 0xffff;
    } else if (record.attribute == Record::max_threads || record.attribute == Record::required_threads) {
      const auto [x, y, z] = read_at<std::array<uint32_t, 3>>(payload, 0, cubin_noun);
      signature.max_threads = uint64_t{x} * y * z;
    }
  }
  return signature;
}

void apply_records(std::string_view records, std::span<const Symbol> symbols, ResourceTable& kernels) {
  while (!records.empty()) {
    const auto [record, payload] = take_record(records);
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

std::map<std::string, KernelSignature> read_signatures(const ElfFile& cubin) {
  std::map<std::string, KernelSignature> signatures;
  for (const auto& [name, resources] : read_resources(cubin)) signatures[name];
  constexpr std::string_view prefix = ".nv.info.";
  for (const Section& section : cubin.sections()) {
    if (!section.name.starts_with(prefix)) continue;
    const auto kernel = signatures.find(std::string(section.name.substr(prefix.size())));
    if (kernel != signatures.end()) kernel->second = read_signature(section.bytes);
  }
  return signatures;
}

std::vector<CubinVariable> read_variables(const ElfFile& cubin) {
  std::vector<CubinVariable> variables;
  for (const Symbol& symbol : cubin.symbols()) {
    if (symbol.size == 0 || symbol.section >= cubin.sections().size()) continue;
    const std::string_view section = cubin.sections()[symbol.section].name;
    if (section == ".nv.constant3") variables.push_back({symbol.name, "constant", symbol.size});
    if (section.starts_with(".nv.global"))
      variables.push_back({symbol.name, (symbol.other & managed_flag) != 0 ? "managed" : "global", symbol.size});
  }
  return variables;
}

unsigned cubin_architecture(std::string_view cubin) {
  constexpr unsigned second_layout = 8;
  const auto header = read_at<Elf64_Ehdr>(cubin, 0, "the ELF header");
  return header.e_flags >> (header.e_ident[EI_ABIVERSION] >= second_layout ? 8 : 0) & 0xff;
}

}  // namespace drywarp::fatbin
