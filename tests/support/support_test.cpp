// Settings, hashes, the disk cache, names, subprocesses and the failure mark.
#include "support/cache.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/out_of_memory.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/report.h"
#include "support/settings.h"
#include "support/wire.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <thread>

namespace drywarp {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Settings, SurviveTheEnvironment) {
  const Settings chosen{.device = "/a b/卡.json", .gpus = 3, .threads = 5, .engine = Settings::Engine::jit, .seed = 0};
  chosen.export_to_environment();
  EXPECT_EQ(Settings::from_environment(), chosen);
  // An inner command without a seed must not keep the outer one's.
  Settings().export_to_environment();
  EXPECT_EQ(Settings::from_environment(), Settings());
}

TEST(Settings, NameTheSourceOfABadValue) {
  for (const char* text : {"0", "17", "-1", "2x", " 2", "", "18446744073709551617"}) {
    EXPECT_THAT([&] { Settings().set("gpus", text, "--gpus"); },
                ThrowsMessage<Error>(HasSubstr("--gpus must be a whole number from 1 to 16")));
  }
  setenv("DRYWARP_ENGINE", "fast", 1);
  EXPECT_THAT(Settings::from_environment, ThrowsMessage<Error>(HasSubstr("DRYWARP_ENGINE must be auto")));
  unsetenv("DRYWARP_ENGINE");
}

TEST(Hasher, DependsOnBytesAndBoundaries) {
  const std::string hash = Hasher().add("ab").add("c").hex();
  EXPECT_EQ(hash.size(), Hasher::hex_length);
  EXPECT_EQ(hash, Hasher().add("ab").add("c").hex());
  EXPECT_NE(hash, Hasher().add("a").add("bc").hex());
  EXPECT_NE(hash, Hasher().add("ab").add("d").hex());
}

class CacheTest : public testing::Test {
 protected:
  CacheTest() { setenv("DRYWARP_CACHE_DIR", root.path().c_str(), 1); }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder), fs::directory_iterator()}; }

  TemporaryFolder root;
  fs::path folder = root.path() / "test";
};

TEST_F(CacheTest, ReturnsWhatWasStoredLast) {
  const std::string binary("a\0b", 3);
  EXPECT_EQ(Cache("test").load("../key"), std::nullopt);
  Cache("test").store("../key", "old");
  Cache("test").store("../key", binary);
  Cache("test").store("empty", "");
  EXPECT_EQ(Cache("test").load("../key"), binary);
  EXPECT_EQ(Cache("test").load("empty"), "");
  EXPECT_EQ(Cache("other").load("../key"), std::nullopt);
}

TEST_F(CacheTest, MissesOnEveryDamage) {
  const Cache cache("test");
  cache.store("key", "some bytes");
  const fs::path file = files().at(0);
  const std::string intact = read_file(file);
  for (size_t position = 0; position < intact.size(); ++position) {
    write_file(file, intact.substr(0, position));
    EXPECT_EQ(cache.load("key"), std::nullopt);
    write_file(file, std::string(intact).replace(position, 1, "#"));
    EXPECT_EQ(cache.load("key"), std::nullopt);
  }
}

TEST_F(CacheTest, EvictsWhatWasUnusedLongest) {
  const Cache cache("test", 2500);
  const std::string bytes(1000, 'x');
  cache.store("first", bytes);
  cache.store("second", bytes);
  write_file(folder / "notes.txt", "not an entry");
  for (const fs::path& file : files()) fs::last_write_time(file, fs::last_write_time(file) - 1h);
  ASSERT_TRUE(cache.load("first"));
  cache.store("third", bytes);
  cache.store("too large", std::string(3000, 'x'));
  EXPECT_TRUE(cache.load("first"));
  EXPECT_FALSE(cache.load("second"));
  EXPECT_TRUE(cache.load("third"));
  EXPECT_FALSE(cache.load("too large"));
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

TEST_F(CacheTest, DistrustsWhatOthersCouldWrite) {
  const Cache cache("test");
  cache.store("key", "bytes");
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  for (const fs::path& path : {files().at(0), folder}) {
    fs::permissions(path, fs::perms::others_write, fs::perm_options::add);
    EXPECT_FALSE(cache.load("key"));
    fs::permissions(path, fs::perms::others_write, fs::perm_options::remove);
    EXPECT_TRUE(cache.load("key"));
  }
}

TEST_F(CacheTest, IsEmptyWhereItCannotWrite) {
  write_file(folder, "a file in the folder's place");
  Cache("test").store("key", "bytes");
  EXPECT_FALSE(Cache("test").load("key"));
}

TEST_F(CacheTest, ReadersAlwaysSeeAWholeEntry) {
  const Cache cache("test");
  const std::string ones(100'000, '1');
  const std::string twos(50'000, '2');
  cache.store("key", ones);
  const auto alternate = [&] {
    for (int round = 0; round < 100; ++round) {
      cache.store("key", round % 2 != 0 ? ones : twos);
      const auto found = cache.load("key");
      EXPECT_TRUE(found == ones || found == twos);
    }
  };
  const std::jthread other(alternate);
  alternate();
}

TEST(Demangle, GivesSignaturesAndBareNames) {
  EXPECT_EQ(demangle("_Z3addIfEvPT_"), "void add<float>(float*)");
  EXPECT_EQ(function_name("_Z3addIfEvPT_"), "add<float>");
  EXPECT_EQ(function_name("_Z5applyIjLi4EEvPFT_S0_E"), "apply<unsigned int, 4>");
  EXPECT_EQ(function_name("_ZN12_GLOBAL__N_14scanEPi"), "(anonymous namespace)::scan");
  EXPECT_EQ(function_name("_ZNK5Shape4areaEv"), "Shape::area");
  EXPECT_EQ(function_name("f"), "f");
  EXPECT_EQ(demangle("_Znonsense"), "_Znonsense");
}

TEST(Demangle, TakesNamesOfAnyLength) {
  for (const int count : {300, 30'000}) {
    std::string symbol = "_Z4fillIJ";
    for (int index = 0; index < count; ++index) symbol += "Li7E";
    EXPECT_THAT(function_name(symbol + "EEvPi"),
                testing::AllOf(testing::StartsWith("fill<7, 7"), testing::EndsWith("7>")));
  }
  EXPECT_THAT(demangle("_Z1f" + std::string(100'000, 'P') + 'i'), testing::StartsWith("f(int***"));
}

TEST(Wire, CarriesAnyValueAndRefusesDamage) {
  using Value = std::vector<std::variant<double, std::string, std::array<int, 2>>>;
  const Value value{-0.1, "a 1\n\xFF", std::array{-1, 2}, ""};
  const std::string text = wire::encode(value);
  EXPECT_EQ(wire::decode<Value>(text), value);
  for (size_t size = 0; size < text.size(); ++size)
    EXPECT_THROW(wire::decode<Value>(text.substr(0, size)), Error) << size;
  EXPECT_THROW(wire::decode<Value>("1 3 "), Error);
}

TEST(OutOfMemoryKills, AreThoseOfTheOwnGroupWhereThatCanBeRead) {
  for (const auto& [group, counters] : {std::pair{"0::/a/b\n", "sys/fs/cgroup/a/b/memory.events"},
                                        {"4:memory:/a\n0::/\n", "sys/fs/cgroup/memory/a/memory.oom_control"},
                                        {"0::/hidden\n", "proc/vmstat"}}) {
    const TemporaryFolder root;
    const auto write = [&](const char* name, const char* text) {
      fs::create_directories((root.path() / name).parent_path());
      write_file(root.path() / name, text);
    };
    write("proc/self/cgroup", group);
    write(counters, "oom_kill_disable 0\noom_kill 2\n");
    const OutOfMemoryKills kills(root.path());
    write("proc/vmstat", "oom_kill 7\n");
    write(counters, "oom_kill_disable 0\noom_kill 2\n");
    EXPECT_FALSE(kills.have_happened()) << group;
    write(counters, "oom_kill_disable 0\noom_kill 3\n");
    EXPECT_TRUE(kills.have_happened()) << group;
  }
}

TEST(Process, PassesTextAsItIs) {
  const std::string text = "a b $(c) \"д\" *";
  const ProcessResult result =
      run_process({"sh", "-c", R"(printf '%s|%s|' "$1" "$HOME"; cat; pwd >&2; exit 3)", "", text},
                  {.folder = "/", .environment = {"HOME=" + text}, .input = "input"});
  EXPECT_EQ(result.output, text + "|" + text + "|input");
  EXPECT_EQ(result.errors, "/\n");
  EXPECT_EQ(result.status, 3);
}

TEST(Process, ReportsSignalsAndMissingTools) {
  EXPECT_EQ(run_process({"sh", "-c", "kill -KILL $$"}).status, 137);
  EXPECT_THAT([] { run_process({"no-such-tool"}); }, ThrowsMessage<Error>(HasSubstr("cannot run 'no-such-tool'")));
}

TEST(Paths, FindPrograms) {
  EXPECT_TRUE(fs::exists(own_folder() / "support_test"));
  EXPECT_TRUE(find_on_path("sh"));
  EXPECT_FALSE(find_on_path("no-such-tool"));
  EXPECT_TRUE(find_cuda_tool("ptxas"));
}

TEST(FailureMark, HearsFromAChildProcess) {
  const FailureMark mark;
  EXPECT_FALSE(mark.is_set());
  EXPECT_EXIT((report_failure("no good"), _exit(0)), testing::ExitedWithCode(0), "^drywarp: error: no good\n$");
  EXPECT_TRUE(mark.is_set());
}

TEST(FailureMark, LeavesOtherFilesAlone) {
  const TemporaryFolder folder;
  write_file(folder.path() / "file", "kept");
  fs::create_symlink(folder.path() / "file", folder.path() / "link");
  setenv("DRYWARP_FAILURE_MARK", (folder.path() / "link").c_str(), 1);
  mark_failure();
  EXPECT_EQ(read_file(folder.path() / "file"), "kept");
}

}  // namespace
}  // namespace drywarp
