// Reads what the toolkit wrote, whole and damaged.
#include "fatbin/device_code.h"
#include "support/error.h"
#include "support/file.h"

#include <elf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <random>

namespace drywarp::fatbin {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Fixture {
  explicit Fixture(const std::string& name) : file(FIXTURES "/" + name + ".fatbin") {}

  MappedFile file;
  Container container = read_containers(file.bytes()).at(0);
};

struct Wrapper {
  int magic = 0x466243b1;
  int version;
  const void* container;
  const void* const* objects;
};

TEST(Container, GivesTheSamePtxUnderEveryCompression) {
  for (const auto& [name, compression] : {std::pair("zstd", Image::Compression::zstd),
                                          {"lz4", Image::Compression::lz4},
                                          {"plain", Image::Compression::none}}) {
    const Fixture fixture(name);
    const Image& image = *fixture.container.best_ptx(90);
    EXPECT_EQ(image.compression, compression);
    EXPECT_EQ(image.arch, 90);
    EXPECT_THAT(image.contents(), AllOf(HasSubstr(".entry hungry("), testing::ContainsRegex("ret;\n+\\}\n*$")));
    EXPECT_EQ(image.contents(), Fixture("plain").container.best_ptx(90)->contents());
  }
}

TEST(Container, ReadsSeveralWithPaddingBetween) {
  const std::string bytes =
      read_file(FIXTURES "/zstd.fatbin") + std::string(8, 0) + read_file(FIXTURES "/older.fatbin");
  const std::vector<Container> containers = read_containers(bytes);
  ASSERT_EQ(containers.size(), 2);
  EXPECT_EQ(containers[0].best_ptx(90)->arch, 90);
  EXPECT_EQ(containers[1].best_ptx(90)->arch, 75);
}

TEST(Container, ChoosesTheImagesThatFitTheCard) {
  using enum Image::Kind;
  const Container container{{{ptx, 90, true}, {ptx, 100}, {cubin, 86}, {ptx, 75}, {ptx, 90}, {cubin, 80}, {ptx, 80}}};
  for (const auto& [card, chosen] : {std::pair(61U, 75U), {75, 75}, {89, 80}, {90, 90}, {120, 100}}) {
    EXPECT_EQ(container.best_ptx(card)->arch, chosen);
  }
  EXPECT_TRUE(container.best_ptx(90)->is_arch_specific);
  EXPECT_EQ(container.best_cubin(89)->arch, 86);
  EXPECT_EQ(container.best_cubin(80)->arch, 80);
  EXPECT_EQ(container.best_cubin(90), nullptr);
}

void expect_resources_of_the_source(const ResourceTable& kernels) {
  ASSERT_EQ(kernels.size(), 2);
  const KernelResources& hungry = kernels.at("hungry");
  const KernelResources& lean = kernels.at("lean");
  EXPECT_EQ(hungry.shared_bytes, 64 * sizeof(int));
  EXPECT_EQ(hungry.local_bytes, 50 * sizeof(int));
  EXPECT_EQ(hungry.constant_bytes, 100 * sizeof(int));
  EXPECT_EQ(lean.shared_bytes + lean.local_bytes, 0);
  EXPECT_GT(lean.registers, 0);
  EXPECT_GT(hungry.registers, lean.registers);
}

TEST(DeviceCode, ReadsResourcesFromTheCardsCubin) {
  expect_resources_of_the_source(DeviceCode(Fixture("zstd").container).resources(90));
  expect_resources_of_the_source(DeviceCode(Fixture("older").container).resources(75));
}

TEST(DeviceCode, AssemblesForACardThatHasNoCubin) {
  const Fixture older("older");
  const auto registers = [](const ResourceTable& kernels) { return kernels.at("lean").registers; };
  const ResourceTable assembled = DeviceCode(older.container).resources(90);
  expect_resources_of_the_source(assembled);
  EXPECT_EQ(registers(assembled), registers(DeviceCode(Fixture("zstd").container).resources(90)));
  EXPECT_NE(registers(assembled), registers(DeviceCode(older.container).resources(75)));
}

TEST(DeviceCode, FallsBackToTheNearestCubinWhereTheAssemblerRefuses) {
  expect_resources_of_the_source(DeviceCode(Fixture("zstd").container).resources(75));
  EXPECT_TRUE(DeviceCode(Fixture("plain").container).resources(75).empty());
}

TEST(DeviceCode, TakesEachObjectOfALinkedProgram) {
  const Fixture object("relocatable");
  // A container with no images: all that counts here is that a linked one has no PTX.
  const std::array<uint32_t, 4> linked = {0xBA55ED50, 0x100001, 0, 0};
  const std::array<const void*, 2> objects = {&object.file.bytes().front(), nullptr};
  const Wrapper wrapper{.version = 2, .container = linked.data(), .objects = objects.data()};
  const DeviceCode code = DeviceCode::from_wrapper(&wrapper);
  EXPECT_THAT(code.ptx(90), testing::ElementsAre(HasSubstr(".entry lean(")));
  expect_resources_of_the_source(code.resources(90));
}

TEST(DeviceCode, KnowsTheDeviceRuntime) {
  const MappedFile archive(std::filesystem::path(CUDART_STATIC).replace_filename("libcudadevrt.a"));
  const ElfFile member(archive.bytes().substr(archive.bytes().find(ELFMAG)));
  EXPECT_TRUE(is_device_runtime(read_containers(member).at(0)));
  EXPECT_FALSE(is_device_runtime(Fixture("zstd").container));
}

TEST(DeviceCode, RefusesMachineCodeAndStrangeWrappers) {
  EXPECT_THAT([] { DeviceCode({{{Image::Kind::cubin, 86}}}).ptx(90); },
              ThrowsMessage<Error>(HasSubstr("-gencode arch=compute_86,code=compute_86")));
  const Wrapper wrapper{.magic = 1};
  EXPECT_THROW(DeviceCode::from_wrapper(&wrapper), Error);
}

TEST(ElfFile, ReadsAHostProgram) {
  const MappedFile file("/proc/self/exe");
  const ElfFile elf(file.bytes());
  EXPECT_TRUE(elf.has_interpreter());
  EXPECT_EQ(elf.find_section(".text")->type, SHT_PROGBITS);
  EXPECT_EQ(elf.find_section(".nv_fatbin"), nullptr);
  const std::vector<Symbol> symbols = elf.symbols();
  const auto start = std::ranges::find(symbols, "_start", &Symbol::name);
  ASSERT_NE(start, symbols.end());
  EXPECT_TRUE(start->is_function && start->is_defined && start->size > 0);
}

// Counts how often `read` refuses a copy with a few bytes changed. Any other exception, or a crash, fails the test.
int count_refusals(const std::string& intact, void (*read)(std::string_view)) {
  std::mt19937 random(1);
  int refusals = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = intact;
    for (int change = 0; change < 8; ++change) bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      read(bytes);
    } catch (const Error&) {
      ++refusals;
    }
  }
  return refusals;
}

TEST(Damage, IsRefusedOrHarmless) {
  const auto read_all_images = [](std::string_view bytes) {
    for (const Container& container : read_containers(bytes)) {
      for (const Image& image : container.images) image.contents();
    }
  };
  for (const char* name : {"zstd", "lz4"}) {
    EXPECT_GT(count_refusals(std::string(Fixture(name).file.bytes()), read_all_images), 0);
  }
  const std::string cubin = Fixture("zstd").container.best_cubin(90)->contents();
  EXPECT_GT(count_refusals(cubin, [](std::string_view bytes) { read_resources(ElfFile(bytes)); }), 0);
}

TEST(Damage, EveryTruncationIsRefused) {
  const Fixture fixture("zstd");
  const std::string_view bytes = fixture.file.bytes();
  for (size_t size = 1; size < bytes.size(); ++size) EXPECT_THROW(read_containers(bytes.substr(0, size)), Error);
  const std::string cubin = fixture.container.best_cubin(90)->contents();
  for (size_t size = 0; size < cubin.size(); ++size)
    EXPECT_THROW(ElfFile(std::string_view(cubin).substr(0, size)), Error);
}

}  // namespace
}  // namespace drywarp::fatbin
