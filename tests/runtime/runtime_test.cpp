// Device files, the allocator of addresses, and behaviour that depends on the command's options.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <random>
#include <set>

#include "runtime/device/description.h"
#include "runtime/memory/free_ranges.h"
#include "support/error.h"
#include "support/file.h"
#include "support/process.h"

namespace drywarp::runtime {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

DeviceDescription load_text(std::string_view text) {
  const TemporaryFolder folder;
  write_file(folder.path() / "card.json", text);
  return load_device_description((folder.path() / "card.json").string());
}

ProcessResult run(const std::string& scenario, std::vector<std::string> options = {},
                  std::vector<std::string> environment = {}) {
  options.insert(options.begin(), {DRYWARP, "run"});
  options.insert(options.end(), {SCENARIOS, scenario});
  return run_process(options, {.environment = std::move(environment)});
}

size_t occurrences(const std::string& text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST(DeviceFiles, OnlyCardsThatWereMeasuredSaySo) {
  for (const std::string_view name : builtin_device_names()) {
    EXPECT_EQ(load_device_description(name).measured, name == "h100" || name == "h200") << name;
  }
}

TEST(DeviceFiles, AFileChangesItsBase) {
  const DeviceDescription card =
      load_text(R"({"version": 1, "base": "h200", "attributes": {"MultiProcessorCount": 4}})");
  EXPECT_EQ(card.name, "NVIDIA H200");
  EXPECT_EQ(card.memory, 150109880320);
  EXPECT_EQ(card.architecture(), 90);
  EXPECT_EQ(card[cudaDevAttrMultiProcessorCount], 4);
  EXPECT_EQ(card[cudaDevAttrL2CacheSize], 62914560);
  EXPECT_FALSE(card.measured);
}

TEST(DeviceFiles, MistakesAreNamed) {
  const std::string based = R"({"version": 1, "base": "h100", )";
  const std::pair<std::string, const char*> mistakes[] = {
      {"{\n\"version\": 1,,", "line 2"},
      {"[]", "expected a JSON object"},
      {R"({"version": 2})", R"("version" must be 1)"},
      {R"({"version": 1, "base": "h9"})", R"("base" must be one of a100,)"},
      {R"({"version": 1, "name": "x"})", R"("memory" is missing)"},
      {R"({"version": 1, "name": "x", "memory": 4000000, "attributes": {}})", R"("MaxThreadsPerBlock" is missing)"},
      {based + R"("nmae": "x"})", R"(unknown field "nmae")"},
      {based + R"("name": 3})", R"("name" must be a string)"},
      {based + R"("memory": 18446744073709551615})", R"("memory" must be an integer from)"},
      {based + R"("peer_access": 1})", "must be true or false"},
      {based + R"("memory": 1e999})", "not valid JSON"},
      {based + R"("attributes": {"Warps": 1}})", R"(unknown attribute "Warps")"},
      {based + R"("attributes": {"WarpSize": 64}})", "from 32 to 32"},
      {based + R"("attributes": {"MultiProcessorCount": 0}})", "from 1 to"},
      {based + R"("attributes": {"ClockRate": 1.5}})", "must be an integer"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { load_text(mistake.first); },
                testing::ThrowsMessage<Error>(testing::AllOf(HasSubstr("card.json"), HasSubstr(mistake.second))));
  }
  EXPECT_THAT([] { load_device_description("h9"); }, testing::ThrowsMessage<Error>(HasSubstr("the cards are a100,")));
}

TEST(FreeRanges, HandsOutDisjointAlignedRangesAndJoinsThemAgain) {
  constexpr uint64_t page = 4096;
  std::mt19937 random(7);
  FreeRanges ranges(page);
  ranges.add(page, page);
  ranges.add(2 * page, page);
  std::map<uint64_t, uint64_t> taken;
  for (int round = 0; round < 5000; ++round) {
    const uint64_t size = 1 + random() % 500;
    const uint64_t alignment = uint64_t{1} << random() % 7;
    if (const auto start = ranges.take(size, alignment)) {
      const auto next = taken.lower_bound(*start);
      ASSERT_EQ(*start % alignment, 0);
      ASSERT_EQ(*start / page, (*start + size - 1) / page);
      ASSERT_TRUE(next == taken.end() || *start + size <= next->first);
      ASSERT_TRUE(next == taken.begin() || std::prev(next)->first + std::prev(next)->second <= *start);
      taken[*start] = size;
    } else {
      const auto victim = taken.extract(std::next(taken.begin(), random() % taken.size()));
      ranges.add(victim.key(), victim.mapped());
    }
  }
  for (const auto& [start, size] : taken) ranges.add(start, size);
  EXPECT_EQ(ranges.take(page + 1), std::nullopt);
  EXPECT_EQ(ranges.take(page), page);
  EXPECT_EQ(ranges.take(page), 2 * page);
}

TEST(Command, AGlobalObjectUsesTheDeviceBeforeAndAfterMain) {
  EXPECT_EQ(run("global", {}, {"WITH_GLOBAL=1"}).output, "12 cudaSuccess ");
}

TEST(Command, MeasuredCardsAnswerAsTheRealOnesDid) {
  for (const std::string name : {"h100", "h200"}) {
    EXPECT_EQ(run("attributes", {"--device", name}).output, read_file(ANSWERS "/" + name + ".txt"));
  }
}

TEST(Command, EachCardHasItsOwnOccupancy) {
  const std::pair<const char*, const char*> cards[] = {
      {"h200", "64"}, {"a100", "64"},    {"rtx4090", "48"}, {"rtx3050-laptop", "48"},
      {"t4", "32"},   {"rtx5090", "48"}, {"b200", "64"}};
  for (const auto& [name, warps] : cards) {
    EXPECT_EQ(run("list", {"--device", name}).output,
              "cudaSuccess [" + load_device_description(name).name + ", bus 0, " + warps + " warps] ");
  }
}

TEST(Command, CodeForAnotherCardFailsAsOnACard) {
  for (const auto& [program, card, output] :
       {std::tuple("/for_120", "h100", "9.0"), {"/for_100a", "rtx5090", "12.0"}}) {
    const ProcessResult result = run_process({DRYWARP, "run", "--device", card, std::string(TARGETS) + program});
    EXPECT_EQ(result.output, std::string(output) + " cudaErrorNoKernelImageForDevice");
    EXPECT_THAT(result.errors, HasSubstr("has no code for this card"));
    EXPECT_EQ(result.status, 0);
  }
}

TEST(Command, NewerPtxNeverStandsInForMachineCode) {
  const std::string program = TARGETS "/for_120_beside_90";
  const ProcessResult result = run_process({DRYWARP, "run", "--device", "h100", program});
  EXPECT_EQ(result.output, "9.0 cudaErrorNoKernelImageForDevice");
  EXPECT_THAT(result.errors, HasSubstr("compute_120 cannot stand in"));
  EXPECT_EQ(result.status, 125);
}

TEST(Command, ANewerCardIsChosenWhereTheCodeNeedsOne) {
  for (const auto& [program, card, output] : {std::tuple("/for_120", "rtx5090", "1200 12.0"),
                                              {"/for_120_beside_90", "rtx5090", "1200 12.0"},
                                              {"/for_100a", "b200", "1000 10.0"}}) {
    const ProcessResult result =
        run_process({DRYWARP, "profile", "--json", "/dev/stderr", std::string(TARGETS) + program});
    EXPECT_EQ(result.output, std::string(output) + " cudaSuccess");
    EXPECT_THAT(result.errors, HasSubstr(std::string("imitating ") + card));
    EXPECT_THAT(result.errors, HasSubstr(std::string("\"device\": \"") + card));
  }
}

TEST(Command, ASourceRunsOnACardThatIsTooOldForTheCompiler) {
  EXPECT_EQ(run_process({DRYWARP, "run", "--device", "gtx1060", TARGET_SOURCE}).output, "750 6.1 cudaSuccess");
}

TEST(Command, VisibleDevicesAreChosenAndOrdered) {
  const auto list = [](const std::string& visible) {
    return run("list", {"--gpus", "3", "--device", "t4"}, {"CUDA_VISIBLE_DEVICES=" + visible}).output;
  };
  EXPECT_EQ(list("2,0,7,1"), "cudaSuccess [Tesla T4, bus 2, 32 warps] [Tesla T4, bus 0, 32 warps] ");
  EXPECT_EQ(list(""), "cudaErrorNoDevice ");
  EXPECT_EQ(list("-1,0"), "cudaErrorNoDevice ");
  EXPECT_EQ(list("1,1"), "cudaErrorInvalidDevice ");
}

TEST(Command, DevicesHaveTheirOwnSymbolsStreamsMemoryAndFaults) {
  const ProcessResult result = run("apart", {"--gpus", "3"});
  EXPECT_EQ(result.output, "10 11 12 cudaErrorInvalidResourceHandle cudaErrorIllegalAddress 5 ");
  EXPECT_EQ(occurrences(result.errors, "error:"), 1);
  EXPECT_EQ(result.status, 0);
}

TEST(Command, PeersShareMemoryAndEvents) {
  EXPECT_EQ(run("peer", {"--gpus", "3"}).output,
            "cudaSuccess cudaErrorPeerAccessAlreadyEnabled cudaErrorPeerAccessNotEnabled 12 ");
}

TEST(Command, CardsThatCannotBePeersStillCopy) {
  EXPECT_EQ(run("strangers", {"--gpus", "2", "--device", "rtx4090"}).output, "0 cudaErrorPeerAccessUnsupported 4 ");
}

TEST(Command, ASeedShufflesStreamsButKeepsEachInOrder) {
  std::set<std::string> orders;
  for (const char* seed : {"1", "2", "3", "4"}) {
    const std::vector<std::string> options{"--threads", "1", "--engine", "interpreter", "--seed", seed};
    const std::string order = run("race", options).output;
    ASSERT_THAT(order, testing::UnorderedElementsAreArray(std::string("12345678 ")));
    for (char digit = '1'; digit <= '4'; ++digit) EXPECT_LT(order.find(digit), order.find(char(digit + 4)));
    EXPECT_EQ(run("race", options).output, order);
    orders.insert(order);
  }
  EXPECT_GT(orders.size(), 2);
}

TEST(Command, AnUnsupportedKernelIsNamedOnceAndOthersStillRun) {
  const ProcessResult result = run("unsupported");
  EXPECT_EQ(result.output, "cudaErrorNotSupported cudaErrorNotSupported 7 ");
  EXPECT_EQ(occurrences(result.errors, "error:"), 1);
  EXPECT_THAT(result.errors, HasSubstr("tex.2dms"));
  EXPECT_EQ(result.status, 125);
}

TEST(Command, ADeadlockIsReportedOnceAndOtherKernelsStillRun) {
  const ProcessResult result = run("deadlock");
  EXPECT_EQ(result.output, "cudaErrorLaunchTimeout cudaErrorLaunchTimeout 7 ");
  EXPECT_EQ(occurrences(result.errors, "error:"), 1);
  EXPECT_EQ(result.status, 125);
}

TEST(Command, LoopsThatWaitForWhatNobodyIsLeftToDoAreADeadlock) {
  for (const char* engine : {"interpreter", "jit"}) {
    const ProcessResult result = run("vain", {"--engine", engine});
    EXPECT_EQ(result.output, "cudaErrorLaunchTimeout ");
    EXPECT_THAT(result.errors, HasSubstr("deadlock in await_a_stranger<<<1, 64>>>"));
    EXPECT_THAT(result.errors, HasSubstr("looping: thread 0 of block 0, and 63 more"));
    EXPECT_THAT(result.errors, HasSubstr("waiting at a barrier: thread 1 of block"));
    EXPECT_THAT(result.errors, HasSubstr("only 264 blocks are resident"));
    EXPECT_EQ(result.status, 125);
  }
}

TEST(Command, ALongWaitForTheHostIsNoDeadlock) { EXPECT_EQ(run("late host").output, "cudaSuccess "); }

TEST(Command, SleepsTakeTheirTimeAndWaitingForThemIsNoDeadlock) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(run("late kernel").output, "cudaSuccess ");
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(1500));
}

TEST(Command, LaunchesAndAVastMemsetTakeNoMemory) {
  const std::string output = run("many", {"--engine", "interpreter"}).output;
  ASSERT_THAT(output, StartsWith("cudaSuccess cudaSuccess cudaSuccess "));
  EXPECT_LT(std::stoi(output.substr(output.rfind(' '))), 8);
}

}  // namespace
}  // namespace drywarp::runtime
