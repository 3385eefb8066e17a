// `drywarp inspect`, on every kind of file.
#include "command.h"

#include "../browser.h"

#include <nlohmann/json.hpp>

namespace drywarp {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::Not;
using testing::UnorderedElementsAre;

Words column(const json& rows, const char* key) {
  Words values;
  for (const json& row : rows) values.push_back(row[key].is_string() ? row[key].get<std::string>() : row[key].dump());
  return values;
}

json named(const json& rows, std::string_view name) {
  const auto row = std::ranges::find_if(rows, [&](const json& each) { return each["name"] == name; });
  return row != rows.end() ? *row : json();
}

class Inspect : public Command {
 protected:
  json inspect(Words words) {
    words.insert(words.begin(), "inspect");
    words.insert(words.end(), {"--json", "report.json"});
    result = drywarp(words);
    EXPECT_EQ(result.errors, "");
    EXPECT_EQ(result.status, 0);
    return json::parse(read("report.json"));
  }

  // By the assembler's own account.
  unsigned registers_of_hungry(const std::string& arch) {
    const std::string said = run_process({fs::path(NVCC).replace_filename("ptxas"), "-v", "-arch=" + arch, "-lineinfo",
                                          "-e", "_Z6hungryPf", program("catalog.ptx")},
                                         options)
                                 .errors;
    return std::stoul(said.substr(said.find("Used ") + 5));
  }

  void put_nvdisasm_on_path() {
    options.environment.push_back("PATH=" + fs::path(NVDISASM).parent_path().native() + ":" + std::getenv("PATH"));
  }

  void expect_stages(const json& report, const Words& names) {
    EXPECT_EQ(column(report["stages"], "name"), names);
    for (const json& stage : report["stages"]) {
      EXPECT_GT(fs::file_size(folder.path() / stage["file"].get<std::string>()), 0);
      EXPECT_GT(stage["explanation"].get<std::string>().size(), 40);
    }
    const auto excerpt = [&](const char* stage) { return named(report["stages"], stage)["excerpt"].dump(); };
    EXPECT_THAT(excerpt("ptx"), HasSubstr(".entry _Z5twicePi"));
    EXPECT_THAT(excerpt("host"), HasSubstr("__cudaPushCallConfiguration"));
    EXPECT_THAT(excerpt("embedded-image"), ContainsRegex("0x466243b1|1180844977"));
    EXPECT_THAT(excerpt("stub"), ContainsRegex("__device_stub_.*twice.*cudaLaunch"));
    EXPECT_THAT(excerpt("constructor"), ContainsRegex("__cudaRegister(Fat)?Binary.*twice"));
    const auto file = [&](const char* stage) { return named(report["stages"], stage)["file"].get<std::string>(); };
    EXPECT_THAT(read(file("preprocessed")), HasSubstr("*= 900"));
    EXPECT_THAT(read(fs::path(file("ptx")).replace_filename("commands.txt")), ContainsRegex("ptxas.*\n.*fatbinary"));
    expect_output(run({file("link")}), "");
    for (const char* stage : {"ptx", "cubin", "fatbin", "object"})
      EXPECT_THAT(column(inspect({file(stage)})["kernels"], "name"), ElementsAre("twice")) << stage;
  }

  static constexpr const char* small_source = R"(__global__ void twice(int* data) {
#ifdef __CUDA_ARCH__
  data[threadIdx.x] *= __CUDA_ARCH__;
#endif
}
int main() { twice<<<1, 0>>>(nullptr); cudaGetLastError(); }
)";

  ProcessResult result;
};

TEST_F(Inspect, TellsTheSameOfEveryKindOfFile) {
  write("an object with a long name.o", read_file(program("catalog.o")));
  write("odd", "x");
  ASSERT_EQ(shell("ar rc all.a odd an*.o && ar rcT thin.a an*.o").status, 0);
  const unsigned registers = registers_of_hungry("sm_90");
  for (const auto& [file, kind] : {std::pair{program("catalog"), "executable"},
                                   {program("libcatalog.so"), "shared library"},
                                   {program("catalog.o"), "object"},
                                   {"all.a", "archive"},
                                   {"thin.a", "archive"},
                                   {program("catalog.fatbin"), "fat binary"},
                                   {program("catalog.cubin"), "cubin"},
                                   {program("catalog.ptx"), "PTX"}}) {
    SCOPED_TRACE(file);
    const json report = inspect({file});
    EXPECT_EQ(report["version"], 1);
    EXPECT_EQ(report["kind"], kind);
    EXPECT_EQ(report["runs"], report["kind"] != "cubin") << report["obstacles"];
    EXPECT_THAT(column(report["kernels"], "name"), UnorderedElementsAre("shapes::reverse<float>", "bounded", "hungry"));

    const json reverse = named(report["kernels"], "shapes::reverse<float>");
    EXPECT_EQ(reverse["parameters"],
              R"([{"type": "float*", "offset": 0, "size": 8}, {"type": "int", "offset": 8, "size": 4}])"_json);
    EXPECT_EQ(reverse["shared_bytes"], 256);
    EXPECT_EQ(reverse["constant_bytes"], 16);
    EXPECT_EQ(reverse["occupancy"]["percent"], 100);
    const json bounded = named(report["kernels"], "bounded");
    EXPECT_THAT(column(bounded["parameters"], "size"), ElementsAre("1", "16"));
    EXPECT_EQ(bounded["local_bytes"], 40);
    EXPECT_EQ(bounded["occupancy"]["threads"], 128);
    EXPECT_THAT(column(bounded["occupancy_by_block_size"], "blocks"), ElementsAre("32", "32", "16", "0", "0", "0"));
    const json hungry = named(report["kernels"], "hungry");
    EXPECT_EQ(hungry["registers"], registers);
    EXPECT_EQ(hungry["occupancy"],
              R"({"threads": 256, "blocks": 5, "percent": 62.5, "limited_by": ["shared memory"]})"_json);

    Words variables;
    for (const json& each : report["variables"])
      variables.push_back(json{each["name"], each["space"], each["size"]}.dump());
    EXPECT_THAT(variables, UnorderedElementsAre(R"(["weights","constant",16])", R"(["counter","global",4])",
                                                R"(["total","managed",2])"));
  }
  EXPECT_EQ(inspect({"all.a"})["images"][0]["member"], "an object with a long name.o");
}

TEST_F(Inspect, ListsImages) {
  const json images = inspect({program("catalog.o")})["images"];
  EXPECT_THAT(column(images, "kind"), ElementsAre("cubin", "ptx"));
  EXPECT_THAT(column(images, "arch"), ElementsAre("80", "80"));
  EXPECT_THAT(column(images, "compression"), ElementsAre("none", "zstd"));
  EXPECT_THAT(read_file(program("catalog.ptx")), HasSubstr(".version " + images[1]["ptx_version"].get<std::string>()));
  EXPECT_THAT(result.output, ContainsRegex("2 +ptx +sm_80 +9\\.[0-9] +[0-9,]+ +zstd"));
  EXPECT_THAT(column(inspect({program("catalog.fatbin")})["images"], "compression"), testing::Contains("lz4"));
  EXPECT_EQ(inspect({program("catalog.cubin")})["images"][0]["arch"], 90);
}

TEST_F(Inspect, AgreesWithTheRuntimeOnTheChosenCard) {
  for (const char* device : {"h100", "rtx4090"}) {
    const json report = inspect(
        {"--device", device, "--kernel", "hun*", "--block", "96", "--dynamic-shared", "4096", program("catalog")});
    ASSERT_EQ(report["kernels"].size(), 1);
    const json& kernel = report["kernels"][0];
    EXPECT_EQ(run({"--device", device, program("catalog")}).output,
              kernel["registers"].dump() + " " + kernel["occupancy"]["blocks"].dump() + "\n");
  }
}

TEST_F(Inspect, SaysWhereItHasNoRegisterCount) {
  options.environment.emplace_back("DRYWARP_CUDA_HOME=/no/toolkit");
  const json report = inspect({program("catalog.ptx")});
  EXPECT_TRUE(report["kernels"][0]["registers"].is_null());
  EXPECT_EQ(named(report["kernels"], "hungry")["shared_bytes"], 40000);
  EXPECT_THAT(result.output, HasSubstr("neither the file nor ptxas"));
  EXPECT_EQ(inspect({program("catalog")})["kernels"][0]["registers_arch"], 80);
}

TEST_F(Inspect, LinksRelocatableCode) {
  const json report = inspect({program("relocatable")});
  EXPECT_EQ(report["runs"], true) << report["obstacles"];
  EXPECT_EQ(column(report["kernels"], "name"), column(inspect({program("two_units")})["kernels"], "name"));
  EXPECT_THAT(column(report["kernels"], "registers_arch"), testing::Each("90"));
}

TEST_F(Inspect, SaysWhatToChange) {
  for (const auto& [name, advice] : {std::pair{"machine_code", "-gencode arch=compute_80,code=compute_80"},
                                     {"stripped", "-cudart shared"},
                                     {"libstripped.so", "-cudart shared"},
                                     {"wholly_static", "without -static"},
                                     {"needs_cutensor", "(cuTENSOR)"},
                                     {"faults", "not supported: cudaGraphicsUnregisterResource\n"},
                                     {"faults", "`tex.2dms"}}) {
    EXPECT_EQ(inspect({program(name)})["runs"], false) << name;
    EXPECT_THAT(result.output, HasSubstr(advice));
  }
  EXPECT_EQ(count_of("false", testing::PrintToString(column(inspect({program("faults")})["kernels"], "runs"))), 1);
  for (const char* name : {"plain", "shared_cudart_stripped", "debug_uncompressed"}) {
    EXPECT_EQ(inspect({program(name)})["runs"], true) << name;
    EXPECT_THAT(result.output, testing::EndsWith("drywarp can run it.\n"));
  }
  EXPECT_EQ(inspect({program("load")})["images"], json::array());
  EXPECT_THAT(result.output, HasSubstr("no device code"));
}

TEST_F(Inspect, ExtractsImages) {
  const json images = inspect({"--extract", "new/folder", program("catalog.fatbin")})["images"];
  ASSERT_EQ(images.size(), 2);
  for (const json& image : images) {
    const json alone = inspect({"new/folder/" + image["extracted_as"].get<std::string>()});
    EXPECT_EQ(alone["images"][0]["kind"], image["kind"]);
    EXPECT_EQ(alone["images"][0]["arch"], image["arch"]);
    EXPECT_EQ(alone["kernels"].size(), 3);
  }
}

TEST_F(Inspect, PrintsCodeBesideItsSource) {
  for (const char* name : {"catalog", "catalog.ptx"}) {
    inspect({"--ptx", "--kernel", "reverse", program(name)});
    EXPECT_THAT(result.output, ContainsRegex("\n  bar.sync 0; +// [^\n]*catalog.cu:21  __syncthreads\\(\\);\n"));
    // The atomic is inlined from a header.
    EXPECT_THAT(result.output, Not(HasSubstr(".hpp")));
    EXPECT_THAT(result.output, Not(HasSubstr("hungry")));
  }
  inspect({"--ptx", program("plain")});
  EXPECT_THAT(result.output, testing::AllOf(HasSubstr("atom.global.add"), HasSubstr("compile with nvcc -lineinfo")));

  if (!is_installed(NVDISASM)) GTEST_SKIP() << "install nvdisasm to test machine code";
  put_nvdisasm_on_path();
  for (const char* name : {"catalog", "catalog.cubin"}) {
    inspect({"--sass", program(name)});
    EXPECT_THAT(result.output, ContainsRegex("BAR.SYNC[^\n]*// [^\n]*catalog.cu:21  __syncthreads"));
    EXPECT_THAT(result.output, Not(HasSubstr(".hpp")));
  }
}

TEST_F(Inspect, RefusesBadInputAndLosesNothing) {
  const auto refuses = [&](const std::string& bytes, const char* phrase) {
    write("file", bytes);
    expect_failure(drywarp({"inspect", "file"}), {"'file'", phrase});
  };
  refuses("", "it is empty");
  refuses("#!/bin/sh\n", "a script");
  refuses("a .version of text", "no kind");
  refuses(".version 8.0\n.target sm_90\n.entry k( {", "file:3:");
  refuses("!<arch>\n" + std::string(60, 'x'), "damaged");
  for (const char* name : {"catalog", "catalog.cubin", "catalog.fatbin"})
    refuses(read_file(program(name)).substr(0, 900), "cut short");
  expect_failure(drywarp({"inspect"}), {"no file"});
  expect_failure(drywarp({"inspect", "absent"}), {"No such file"});
  expect_failure(drywarp({"inspect", program("plain"), program("plain")}), {"not expected"});
  expect_failure(drywarp({"inspect", "--kernel", "absent", program("plain")}), {"no kernel"});
  expect_failure(drywarp({"inspect", "--block", "0", program("plain")}), {"--block must be"});
  expect_failure(drywarp({"inspect", "--extract", "file/below", program("plain")}), {"file/below"});
  write("mine.ptx", read_file(program("catalog.ptx")));
  expect_failure(drywarp({"inspect", "--json", "mine.ptx", "mine.ptx"}), {"cannot take the place"});
  EXPECT_EQ(read("mine.ptx"), read_file(program("catalog.ptx")));
  EXPECT_EQ(json::parse(drywarp({"inspect", "--json", "/dev/stdout", "mine.ptx"}).output)["version"], 1);
}

TEST_F(Inspect, WalksThroughNvcc) {
  write("small.cu", small_source);
  const json report = inspect({"small.cu"});
  EXPECT_THAT(result.output, HasSubstr("PTX (cicc): small.stages/small.ptx"));
  expect_stages(report, {"preprocessed", "ptx", "cubin", "fatbin", "host-preprocessed", "host", "embedded-image",
                         "stub", "constructor", "object", "device-link", "link"});
}

TEST_F(Inspect, TakesASourceThatIsNoProgram) {
  write("it's, $mine/kernel.cu", "__global__ void alone() {}\n");
  const json report = inspect({"it's, $mine/kernel.cu", "--extract", "it's, $mine/kept"});
  EXPECT_THAT(named(report["stages"], "link")["excerpt"].dump(), HasSubstr("main"));
  EXPECT_THAT(column(report["kernels"], "name"), ElementsAre("alone"));
}

TEST_F(Inspect, WalksThroughClangAndShowsAllSideBySide) {
  if (!is_installed(CLANG)) GTEST_SKIP() << "install clang 22 to test it";
  if (is_installed(NVDISASM)) put_nvdisasm_on_path();
  const std::string hostile = R"( // </p></script><img src=x onerror="document.title='run'"> &amp; 和)";
  std::string source = small_source;
  write("<b>和.cu", source.insert(source.find(";\n") + 1, hostile));
  expect_stages(inspect({"--compiler", CLANG, "--html", "page.html", "<b>和.cu"}),
                {"preprocessed", "llvm", "ptx", "cubin", "fatbin", "host-preprocessed", "host", "embedded-image",
                 "stub", "constructor", "object", "link"});

  if (!is_installed(BROWSER)) GTEST_SKIP() << "install Chromium to test the page";
  write("test.html", read("page.html") + "<script>" + read_file(TESTS "/inspect_page_test.js") + "</script>");
  expect_page_passes(folder.path() / "test.html");
}

}  // namespace
}  // namespace drywarp
