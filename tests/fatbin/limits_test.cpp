// Files whose few bytes ask for much memory or time are refused within a cap on memory.
#include "../limits.h"

#include "fatbin/assembler.h"
#include "support/file.h"

#include <elf.h>

namespace drywarp::fatbin {
namespace {

template <class... Fields>
std::string packed(const Fields&... fields) {
  return (std::string(reinterpret_cast<const char*>(&fields), sizeof fields) + ...);
}

constexpr uint64_t zstd = 0x8000, lz4 = 0x2000, gibibyte = 1 << 30;

// A container with one PTX image, which claims to have `size` bytes once it is decompressed.
std::string container_of(const std::string& stream, uint64_t compression, uint64_t size) {
  const std::string entry = packed(uint32_t{0x01010001}, 64U, stream.size(), uint32_t(stream.size()), 0U, 0U, 90U, 0UL,
                                   compression, 0UL, size) +
                            stream;
  return packed(0xBA55ED50U, 0x100001U, entry.size()) + entry;
}

// A frame that does not state its size, of blocks that each repeat one letter 131,072 times.
std::string run_of_letters(size_t blocks) {
  return packed(0xFD2FB528U, uint16_t{0x3800}) + repeated(packed(0x78100002U), blocks - 1) + packed(0x78100003U);
}

std::string contents_of(const std::string& container) { return read_containers(container)[0].images[0].contents(); }

TEST(Limits, AClaimedSizeTakesNoMemory) {
  const MemoryCap cap(256);
  EXPECT_EQ(contents_of(container_of(run_of_letters(8), zstd, 1 << 20)), std::string(1 << 20, 'x'));
  EXPECT_THAT([] { contents_of(container_of(run_of_letters(8), zstd, gibibyte)); }, refuses_with("damaged"));
  EXPECT_THAT([] { contents_of(container_of("\x10x", lz4, gibibyte)); }, refuses_with("damaged"));
  EXPECT_THAT([] { contents_of(container_of(run_of_letters(8), zstd, 100)); }, refuses_with("damaged"));
}

TEST(Limits, BombsAreRefusedUnopened) {
  const MemoryCap cap(256);
  EXPECT_THAT([] { contents_of(container_of(run_of_letters(16384), zstd, 2 * gibibyte)); }, refuses_with("1 GiB"));
  EXPECT_THAT([] { read_containers(repeated(container_of(run_of_letters(8192), zstd, gibibyte), 3)); },
              refuses_with("64 times their size"));
}

// The first section holds the names, and is all of `body`.
std::string elf_of(const std::string& body, std::vector<Elf64_Shdr> sections) {
  sections.insert(sections.begin(), {.sh_type = SHT_STRTAB, .sh_offset = sizeof(Elf64_Ehdr), .sh_size = body.size()});
  std::string bytes = packed(Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                                        .e_shoff = sizeof(Elf64_Ehdr) + body.size(),
                                        .e_shnum = uint16_t(sections.size())}) +
                      body;
  for (const Elf64_Shdr& section : sections) bytes += packed(section);
  return bytes;
}

TEST(Limits, TablesMayNotNameTheSameBytesWithoutEnd) {
  constexpr size_t size = sizeof(Elf64_Sym) << 16;
  const std::string letters(size, 'x'), zeros(size, 0);
  const Elf64_Shdr whole{.sh_type = SHT_PROGBITS, .sh_offset = sizeof(Elf64_Ehdr), .sh_size = size};
  const Elf64_Shdr symbols{.sh_type = SHT_SYMTAB, .sh_offset = sizeof(Elf64_Ehdr) + size, .sh_size = size};
  const auto refuses = refuses_with("the same bytes too many times");
  EXPECT_THAT([&] { ElfFile(elf_of(zeros, std::vector(60'000, whole))).type(); }, refuses);
  EXPECT_THAT([&] { ElfFile(elf_of(letters, std::vector<Elf64_Shdr>(60'000))).type(); }, refuses);
  EXPECT_THAT([&] { ElfFile(elf_of(letters + zeros, {symbols})).symbols(); }, refuses);
}

TEST(Limits, AFileCannotHaveTheAssemblerWriteElsewhere) {
  const TemporaryFolder folder;
  const std::string option = "-o " + (folder.path() / "planted").native();
  const Image image{.kind = Image::Kind::ptx,
                    .assembler_options = option,
                    .stored = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() { ret; }"};
  EXPECT_EQ(assemble(std::array{&image}, 90), std::nullopt);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace drywarp::fatbin
