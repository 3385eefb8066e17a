// Code that NVRTC and nvJitLink make while the program runs.
#include "driver.h"

#include <nvJitLink.h>
#include <nvrtc.h>

namespace {

constexpr const char* whole = R"(extern "C" __global__ void ask(int* out) { *out = 42; })";
constexpr const char* asker =
    R"(__device__ int answer(); extern "C" __global__ void ask(int* out) { *out = answer(); })";
constexpr const char* answerer = "__device__ int answer() { return 42; }";

struct Product {
  decltype(&nvrtcGetPTXSize) get_size;
  decltype(&nvrtcGetPTX) get;
};
constexpr Product as_text{nvrtcGetPTXSize, nvrtcGetPTX};
constexpr Product as_cubin{nvrtcGetCUBINSize, nvrtcGetCUBIN};
constexpr Product as_lto{nvrtcGetLTOIRSize, nvrtcGetLTOIR};

std::string compile(const char* source, Product product, std::vector<const char*> options = {}) {
  options.push_back("-arch=sm_90");
  nvrtcProgram program = nullptr;
  size_t size = 0;
  DONE(nvrtcCreateProgram(&program, source, "source.cu", 0, nullptr, nullptr));
  DONE(nvrtcCompileProgram(program, int(options.size()), options.data()));
  DONE(product.get_size(program, &size));
  std::string bytes(size, '\0');
  DONE(product.get(program, bytes.data()));
  DONE(nvrtcDestroyProgram(&program));
  return bytes;
}

std::string link_all(const std::vector<std::string>& inputs, std::vector<const char*> options = {}) {
  options.push_back("-arch=sm_90");
  nvJitLinkHandle link = nullptr;
  size_t size = 0;
  DONE(nvJitLinkCreate(&link, uint32_t(options.size()), options.data()));
  for (const std::string& input : inputs)
    DONE(nvJitLinkAddData(link, NVJITLINK_INPUT_ANY, input.data(), input.size(), "input"));
  DONE(nvJitLinkComplete(link));
  DONE(nvJitLinkGetLinkedCubinSize(link, &size));
  std::string cubin(size, '\0');
  DONE(nvJitLinkGetLinkedCubin(link, cubin.data()));
  DONE(nvJitLinkDestroy(&link));
  return cubin;
}

int answer_of(const std::string& image) {
  CUmodule module = nullptr;
  DONE(cuModuleLoadData(&module, image.data()));
  const CUdeviceptr out = upload({0});
  DONE(launch(kernel(module, "ask"), 1, nullptr, out));
  return download(out);
}

}  // namespace

CASE(nvrtc_makes_text_and_cubins) {
  const std::string cubin = compile(whole, as_cubin);
  CHECK(cubin.starts_with("\177ELF"));
  new_context();
  CHECK_EQUAL(answer_of(cubin), 42);
  CHECK_EQUAL(answer_of(compile(whole, as_text)), 42);

  nvrtcProgram program = nullptr;
  DONE(nvrtcCreateProgram(&program, "nonsense", nullptr, 0, nullptr, nullptr));
  CHECK_EQUAL(nvrtcGetErrorString(nvrtcCompileProgram(program, 0, nullptr)), "NVRTC_ERROR_COMPILATION");
}

CASE(nvjitlink_joins_every_kind_of_input) {
  new_context();
  const std::string asker_lto = compile(asker, as_lto, {"-dlto"}), answerer_lto = compile(answerer, as_lto, {"-dlto"});
  const std::string asker_cubin = compile(asker, as_cubin, {"-rdc=true"});
  const std::string answerer_text = compile(answerer, as_text, {"-rdc=true"});
  CHECK_EQUAL(answer_of(link_all({asker_cubin, answerer_text})), 42);
  CHECK_EQUAL(answer_of(link_all({asker_lto, answerer_lto}, {"-lto"})), 42);
  CHECK_EQUAL(answer_of(link_all({asker_lto, answerer_text}, {"-lto"})), 42);
}
