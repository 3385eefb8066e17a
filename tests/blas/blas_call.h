// One call of a cuBLAS function that is known by its name and the names of its parameters.
#pragma once

#include <cublas_v2.h>

#include <map>

#include "arrays.h"

namespace drywarp::test {

class BlasHandle {
 public:
  BlasHandle() { EXPECT_OK(cublasCreate(&handle_)); }
  BlasHandle(const BlasHandle&) = delete;
  BlasHandle& operator=(const BlasHandle&) = delete;
  ~BlasHandle() { cublasDestroy(handle_); }

  operator cublasHandle_t() const { return handle_; }

 private:
  cublasHandle_t handle_ = nullptr;
};

struct Types {
  Type in, out, scalar;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
};

// S, D, C, Z and H as in cuBLAS's names. With float scalars: h for half, b for bfloat16, m for half into float, c for
// complex bytes. And i for bytes into integers.
Types types_of(char letter);

// These libraries' parameters each take one word, so one signature calls all their functions.
int call_with_words(void* function, const std::vector<int64_t>& arguments);
// In a name, `?` and `!` stand for the type's letter in upper and lower case, and `#` and `@` for its real part's.
int call_by_name(const std::string& name, char letter, const std::vector<int64_t>& arguments);

inline int64_t word(const void* pointer) { return reinterpret_cast<int64_t>(pointer); }

// Which arguments are changed, one at a time.
enum class Probe : uint8_t { numbers, null_on_host, null_on_device };

enum class Storage : uint8_t { full, banded, packed };
enum class Form : uint8_t { symmetric, hermitian, triangular };

// A routine's model makes up its arguments through these members, and says what the outputs must become. For a batch,
// it runs once for each item.
class Call {
 public:
  using Model = std::function<void(Call&)>;

  // A probing call has fixed sizes and much room round its arrays, so that any one argument may be changed.
  Call(std::string function, char letter, const std::string& parameters, const Model& model, bool is_probing);

  // A size, an option or an increment, which is chosen when it is first asked for.
  int operator[](const std::string& name);

  Number scalar(const std::string& name, bool is_real = false);
  Matrix vector(const std::string& name, int count, bool is_output = false);
  // Of that size after the operation.
  Matrix general(const std::string& name, int rows, int columns, int operation = 0, bool is_output = false);
  Matrix band(const std::string& name, int rows, int columns);
  // Of which the triangle `uplo` is stored.
  Matrix square(const std::string& name, int order, Form form, Storage storage = Storage::full, bool is_output = false);

  void expect(const std::string& name, const Matrix& matrix);
  void expect_result(Number value, Type type);

  void verify(cublasHandle_t handle, bool scalars_on_device, bool is_wide);
  void probe(cublasHandle_t handle, Probe kind);

  const Types types;

 private:
  struct Operand {
    Type type;
    bool is_scalar = false;
    std::function<int(int, int)> offset;  // negative for what is not stored
    size_t stride = 0;
    Numbers before, after;
  };
  struct Arguments;

  Matrix declare(const std::string& name, Matrix matrix, bool is_output, const std::function<int(int, int)>& offset);
  int leading(const std::string& matrix, int least);
  bool has(const std::string& parameter) const;

  std::string function_;
  char letter_;
  std::vector<std::string> parameters_;
  bool is_probing_;
  int batch_ = 0;
  std::map<std::string, int> integers_;
  std::map<std::string, Operand> operands_;
};

}  // namespace drywarp::test
