// Tensor maps against a card: which arguments cuTensorMapEncode* accepts, what seeded copies leave in memory, and how
// illegal ones fail. `tensor_maps [PROCESSES [DUMP]]` prints a digest or a status for each. The dump has what each
// copy changed, for finding out where one differs.
#include <cuda.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <span>

#include "tensor_map_cases.h"

namespace {

using namespace drywarp::probes;

struct Outcome {
  bool is_known;
  int status;
  bool has_completed;  // the barrier's phase, with the expected bytes
  uint64_t barrier;
  std::array<uint8_t, global_size + 2 * shared_size> changes;  // the tensor, then each block's shared memory
};

void check(CUresult status) {
  if (status != CUDA_SUCCESS) throw std::runtime_error("status " + std::to_string(status));
}

void open_context() {
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuCtxCreate(&context, nullptr, 0, 0));
}

CUresult encode(CUtensorMap& map, const MapArguments& a, CUdeviceptr base) {
  auto* address = reinterpret_cast<void*>(base + a.offset);
  const auto type = CUtensorMapDataType(a.type);
  const auto interleave = CUtensorMapInterleave(a.interleave);
  const auto swizzle = CUtensorMapSwizzle(a.swizzle);
  const auto promotion = CUtensorMapL2promotion(a.promotion);
  const auto fill = CUtensorMapFloatOOBfill(a.fill);
  if (!a.is_im2col) {
    return cuTensorMapEncodeTiled(&map, type, a.rank, address, a.sizes.data(), a.strides.data(), a.box.data(),
                                  a.steps.data(), interleave, swizzle, promotion, fill);
  }
  return cuTensorMapEncodeIm2col(&map, type, a.rank, address, a.sizes.data(), a.strides.data(), a.lower.data(),
                                 a.upper.data(), a.box[0], a.box[1], a.steps.data(), interleave, swizzle, promotion,
                                 fill);
}

class Runner {
 public:
  Runner() {
    open_context();
    check(cuMemAlloc(&memory_, initial_.size()));
  }

  // False if the context is lost.
  bool run(const CopyCase& copy, Outcome& outcome) {
    CUtensorMap map{};
    outcome.is_known = true;
    outcome.status = -encode(map, copy.map, memory_);
    if (outcome.status != 0) return true;
    if (copy.map_filler) std::memset(&map, *copy.map_filler, sizeof map);
    if (copy.moved_by != 0) check(cuTensorMapReplaceAddress(&map, reinterpret_cast<void*>(memory_ + copy.moved_by)));
    check(cuMemcpyHtoD(memory_, initial_.data(), initial_.size()));
    CopyParameters parameters = copy.parameters;
    std::array<void*, 3> arguments{&map, &memory_, &parameters};
    check(cuLaunchKernel(kernel(copy.kernel), copy.blocks, 1, 1, 128, 1, 1, 0, nullptr, arguments.data(), nullptr));
    outcome.status = cuCtxSynchronize();
    if (outcome.status != 0) return false;
    std::vector<uint8_t> after(initial_.size());
    check(cuMemcpyDtoH(after.data(), memory_, after.size()));
    for (size_t at = 0; at < outcome.changes.size(); ++at) outcome.changes[at] = after[at] ^ initial_[at];
    outcome.has_completed = after[outcome.changes.size()] != 0;
    std::memcpy(&outcome.barrier, &after[outcome.changes.size() + 8], sizeof outcome.barrier);
    return true;
  }

 private:
  CUfunction kernel(const std::string& text) {
    CUfunction& function = kernels_[text];
    if (function != nullptr) return function;
    CUmodule module = nullptr;
    check(cuModuleLoadData(&module, text.c_str()));
    check(cuModuleGetFunction(&function, module, "k"));
    return function;
  }

  std::vector<uint8_t> initial_ = initial_memory();
  CUdeviceptr memory_ = 0;
  std::map<std::string, CUfunction> kernels_;
};

// A fault ends a context for good, so each process runs until its first, and another goes on from there.
void run_share(std::span<const CopyCase> cases, std::span<Outcome> outcomes, size_t first, size_t step) {
  for (; first < cases.size(); first += step) {
    if (outcomes[first].is_known) continue;
    if (fork() == 0) {
      Runner runner;
      while (first < cases.size() && runner.run(cases[first], outcomes[first])) first += step;
      _exit(0);
    }
    wait(nullptr);
  }
}

void print_copies(size_t processes, const char* dump_path) {
  const std::vector<CopyCase> cases = copy_cases();
  void* memory =
      mmap(nullptr, cases.size() * sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const std::span outcomes(static_cast<Outcome*>(memory), cases.size());
  for (size_t process = 0; process < processes; ++process) {
    if (fork() != 0) continue;
    run_share(cases, outcomes, process, processes);
    _exit(0);
  }
  while (wait(nullptr) > 0) continue;
  std::ofstream(dump_path, std::ios::binary).write(static_cast<char*>(memory), std::streamsize(outcomes.size_bytes()));
  for (size_t at = 0; at < cases.size(); ++at) {
    const Outcome& outcome = outcomes[at];
    uint32_t digest = 0;
    for (const uint8_t byte : outcome.changes) digest = (digest ^ byte) * 0x01000193 + 1;
    if (at == 0 || cases[at].name != cases[at - 1].name) std::cout << '\n' << cases[at].name << ':';
    if (!outcome.is_known || outcome.status != 0) {
      std::cout << " status " << std::dec << outcome.status;
    } else {
      std::cout << ' ' << std::hex << (digest >> 8 | 1U << 23) << (outcome.has_completed ? "" : "!");
    }
  }
  std::cout << '\n' << std::flush;
}

void print_statuses() {
  open_context();
  CUdeviceptr base = 0;
  check(cuMemAlloc(&base, global_size));
  size_t count = 0;
  for (const MapArguments& arguments : doubtful_arguments()) {
    CUtensorMap map;
    std::cout << std::dec << encode(map, arguments, base) << (++count % 100 == 0 ? "\n" : "");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  print_copies(argc > 1 ? std::stoul(argv[1]) : 1, argc > 2 ? argv[2] : "/dev/null");
  print_statuses();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
