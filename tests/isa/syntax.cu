// Prints the answer of each kernel in syntax.txt, which goes through the syntax of the PTX manual.
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

namespace {

std::vector<std::string> fields_of(std::string line) {
  const std::string separator = " :: ";
  std::vector<std::string> fields;
  for (size_t at = 0; (at = line.find(separator)) != std::string::npos; line.erase(0, at + separator.size()))
    fields.push_back(line.substr(0, at));
  fields.push_back(line);
  return fields;
}

std::string module_with(const std::string& declarations, const std::string& body) {
  return ".version 8.8\n.target sm_90\n.address_size 64\n.global .align 16 .u64 table[4] = {7, 8, 9, 10};\n" +
         declarations +
         "\n.visible .entry k(.param .u64 out) {\n"
         ".reg .pred %p, %q; .reg .b16 %h; .reg .b32 %r, %s; .reg .f32 %f; .reg .b64 %v, %w; .reg .f64 %d;\n{\n" +
         body + "\n}\nld.param.u64 %w, [out]; st.u64 [%w], %v;\n}\n";
}

}  // namespace

int main(int argc, char** argv) {
  std::ifstream file(argc > 1 ? argv[1] : "");
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line[0] == '#') continue;
    const std::vector<std::string> fields = fields_of(line);
    const std::string ptx = module_with(fields.size() > 2 ? fields[1] : "", fields.back());
    unsigned long long* answer = nullptr;
    cudaMallocManaged(&answer, sizeof *answer);
    cudaLibrary_t library = nullptr;
    cudaKernel_t kernel = nullptr;
    void* arguments[] = {static_cast<void*>(&answer)};
    cudaError_t status = cudaLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (status == cudaSuccess) status = cudaLibraryGetKernel(&kernel, library, "k");
    if (status == cudaSuccess) status = cudaLaunchKernel(kernel, 1, 1, arguments, 0, nullptr);
    if (status == cudaSuccess) status = cudaDeviceSynchronize();
    if (status == cudaSuccess) {
      std::printf("%s: %llx\n", fields[0].c_str(), *answer);
    } else {
      std::printf("%s: %s\n", fields[0].c_str(), cudaGetErrorName(status));
    }
    cudaLibraryUnload(library);
    cudaFree(answer);
    std::fflush(stdout);
    if (status != cudaSuccess) cudaDeviceReset();
  }
}
