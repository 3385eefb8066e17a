// What the tests share: dense matrices that do the reference's arithmetic, arrays on the device, and a card's answers.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>
#include <library_types.h>

#include <algorithm>
#include <complex>
#include <functional>
#include <memory>

namespace drywarp::test {

using Number = std::complex<double>;
using Numbers = std::vector<Number>;
using Type = cudaDataType;

// Marks an element that no call may read or write. Under `check` it is left without a value.
inline const Number unset{NAN, NAN};

inline constexpr float one = 1, zero = 0;

#define ASSERT_OK(call) ASSERT_EQ(int(call), 0)
#define EXPECT_OK(call) EXPECT_EQ(int(call), 0)

bool is_complex(Type type);
Type real_part_of(Type type);
size_t size_of(Type type);

// From a seeded sequence. The numbers are small and whole, so that most results are exact in every type.
int random_between(int least, int most);
Number random_number(Type type);

struct Matrix {
  Matrix(int height, int width, const std::function<Number(int, int)>& element);
  static Matrix random(Type type, int height, int width);
  static Matrix identity(int order);

  Number& operator()(int row, int column) { return values[column * rows + row]; }
  Number operator()(int row, int column) const { return values[column * rows + row]; }
  // 0, 1 or 2: as it is, transposed, or conjugated too.
  Matrix op(int64_t operation) const;
  Matrix inverse() const;
  // With `unset` between the columns, or the rows.
  Numbers stored(int leading, bool by_rows = false) const;

  int rows, columns;
  Numbers values;
};

Matrix operator+(const Matrix& a, const Matrix& b);
Matrix operator*(const Matrix& a, const Matrix& b);
Matrix operator*(Number factor, const Matrix& a);

// Numbers in the host's memory, in one of CUDA's types.
std::vector<std::byte> encode(Type type, const Numbers& numbers);
Number decode(Type type, const void* element);
bool is_near(Type type, Number actual, Number expected);

class DeviceArray {
 public:
  DeviceArray(Type type, const Numbers& numbers);
  // Of bytes that have no value.
  explicit DeviceArray(size_t size);
  explicit DeviceArray(const std::vector<void*>& table);

  template <class Value = void>
  Value* get(size_t index = 0) const {
    return reinterpret_cast<Value*>(static_cast<char*>(memory_.get()) + index * size_of(type_));
  }

  Numbers read(size_t count) const;
  testing::AssertionResult holds(const Numbers& expected) const;

 private:
  Type type_ = CUDA_R_8I;
  std::shared_ptr<void> memory_;
};

// Holds a line of words, such as "m=-1:7", against what NVIDIA's library has answered on a card. If DRYWARP_TEST_RECORD
// names a file, the line is added to that instead.
class Answers {
 public:
  explicit Answers(std::string subject) : subject_(std::move(subject)) {}
  Answers(const Answers&) = delete;
  Answers& operator=(const Answers&) = delete;
  ~Answers();

  void add(const std::string& question, const std::string& answer) {
    std::ranges::replace(words_.emplace_back(question + ":" + answer), ' ', '_');
  }
  // `call` returns a status, and may crash within NVIDIA's library.
  void ask(const std::string& question, const std::function<int()>& call) { add(question, status_of(call)); }
  static std::string status_of(const std::function<int()>& call);

 private:
  std::string subject_;
  std::vector<std::string> words_;
};

#define ASK(question, ...) answers.ask(question, [&] { return int(__VA_ARGS__); })

// What is issued to it is captured, and dropped unless it is launched.
class Capture {
 public:
  Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  void launch(int times);

  cudaStream_t stream = nullptr;

 private:
  cudaGraph_t graph_ = nullptr;
};

}  // namespace drywarp::test
