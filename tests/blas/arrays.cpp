#include "arrays.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <csetjmp>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>

namespace drywarp::test {
namespace {

bool is_unset(Number number) { return std::isnan(number.real()); }
bool is_integer(Type type) { return real_part_of(type) == CUDA_R_8I || type == CUDA_R_32I || type == CUDA_R_64I; }

// Then what is unset is neither sent nor fetched.
const bool is_checked = std::getenv("DRYWARP_TEST_LEAVE_UNSET") != nullptr;
const char* const record_file = std::getenv("DRYWARP_TEST_RECORD");

// "before" or "after": where each array has no page, so that a stray access of the host's BLAS crashes.
const char* const fence = std::getenv("DRYWARP_TEST_FENCE");

std::shared_ptr<void> beside_no_page(size_t size) {
  constexpr size_t page = 4096;
  const size_t room = (size + page - 1) / page * page;
  auto* const pages = static_cast<char*>(mmap(nullptr, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT_OK(mprotect(pages + page, room, PROT_READ | PROT_WRITE));
  EXPECT_OK(cudaHostRegister(pages + page, room, cudaHostRegisterDefault));
  return {pages + page + (*fence == 'a' ? room - size : 0), [=](void*) {
            cudaHostUnregister(pages + page);
            munmap(pages, room + 2 * page);
          }};
}

// Calls `visit(first, count)` for each run of the elements that travel.
void for_each_sent(const Numbers& numbers, const std::function<void(size_t, size_t)>& visit) {
  for (size_t first = 0, last = 0; first < numbers.size(); first = last + 1) {
    for (last = first; last < numbers.size() && !(is_checked && is_unset(numbers[last]));) ++last;
    if (last > first) visit(first, last - first);
  }
}

// Only for what a half holds exactly.
uint16_t half_bits(double value) {
  if (std::isnan(value) || value == 0) return std::isnan(value) ? 0x7fff : 0;
  const auto bits = std::bit_cast<uint32_t>(float(value));
  return uint16_t((bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - (112 << 23)) >> 13);
}

double half_value(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const double size =
      exponent == 31 ? NAN : std::ldexp((bits & 1023) + (exponent != 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -size : size;
}

double decode_part(Type part, const void* at) {
  switch (part) {
    case CUDA_R_32F: return *static_cast<const float*>(at);
    case CUDA_R_64F: return *static_cast<const double*>(at);
    case CUDA_R_16F: return half_value(*static_cast<const uint16_t*>(at));
    case CUDA_R_16BF: return std::bit_cast<float>(uint32_t{*static_cast<const uint16_t*>(at)} << 16);
    case CUDA_R_8I: return *static_cast<const int8_t*>(at);
    case CUDA_R_32I: return *static_cast<const int32_t*>(at);
    default: return double(*static_cast<const int64_t*>(at));
  }
}

constexpr int unset_integer = -99;

std::vector<std::string> words_of(const std::string& line) {
  std::istringstream stream(line);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::map<std::string, std::vector<std::string>> read_answers() {
  const char* other = std::getenv("DRYWARP_TEST_ANSWERS");
  std::ifstream file(other != nullptr ? other : SOURCE_FOLDER "/tests/blas/answers/statuses.txt");
  std::map<std::string, std::vector<std::string>> answers;
  for (std::string subject, rest; file >> subject && std::getline(file, rest);) answers[subject] = words_of(rest);
  return answers;
}

// Where a card's answer is an accident, drywarp's is the invalid-value status. docs/libraries.md lists the same cases.
bool may_differ(const std::string& subject, const std::string& ours, const std::string& card) {
  const std::string question = card.substr(0, card.rfind(':')), answer = card.substr(card.rfind(':') + 1);
  if (answer == "crash") return true;
  if (subject == "cublasSgetrsBatched") return question == "10=-1" || question == "10=0";
  if (ours != question + ":7") return false;
  const bool is_null_scalar =
      question == "alpha=null" || question == "beta=null" || question == "c=null" || question == "s=null";
  const bool is_undefined_gemv =
      subject.find("gemv") != std::string::npos && (question.starts_with("trans") || question == "incy=0");
  return answer == "13" || answer == "14" || is_null_scalar || is_undefined_gemv;
}

sigjmp_buf after_crash;

}  // namespace

Type real_part_of(Type type) {
  return type == CUDA_C_32F ? CUDA_R_32F : type == CUDA_C_64F ? CUDA_R_64F : type == CUDA_C_8I ? CUDA_R_8I : type;
}

bool is_complex(Type type) { return real_part_of(type) != type; }

size_t size_of(Type type) {
  if (is_complex(type)) return 2 * size_of(real_part_of(type));
  return type == CUDA_R_8I                           ? 1
         : type == CUDA_R_16F || type == CUDA_R_16BF ? 2
         : type == CUDA_R_32F || type == CUDA_R_32I  ? 4
                                                     : 8;
}

int random_between(int least, int most) {
  static uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return least + int((state >> 33) % (most - least + 1));
}

Number random_number(Type type) {
  return {double(random_between(-3, 3)), is_complex(type) ? double(random_between(-3, 3)) : 0};
}

Matrix::Matrix(int height, int width, const std::function<Number(int, int)>& element) : rows(height), columns(width) {
  for (int index = 0; index < rows * columns; ++index) values.push_back(element(index % rows, index / rows));
}

Matrix Matrix::random(Type type, int height, int width) {
  return {height, width, [&](int, int) { return random_number(type); }};
}

Matrix Matrix::identity(int order) {
  return {order, order, [](int row, int column) { return row == column ? 1 : 0; }};
}

Matrix Matrix::op(int64_t operation) const {
  if (operation == 0) return *this;
  return {columns, rows, [&](int i, int j) { return operation == 2 ? std::conj((*this)(j, i)) : (*this)(j, i); }};
}

Matrix Matrix::inverse() const {
  Matrix left = *this, right = identity(rows);
  for (int step = 0; step < rows; ++step) {
    int best = step;
    for (int row = step; row < rows; ++row) best = std::abs(left(row, step)) > std::abs(left(best, step)) ? row : best;
    const Number pivot = left(best, step);
    for (Matrix* side : {&left, &right}) {
      for (int column = 0; column < rows; ++column) std::swap((*side)(step, column), (*side)(best, column) /= pivot);
    }
    for (int row = 0; row < rows; ++row) {
      const Number factor = row == step ? 0 : left(row, step);
      for (Matrix* side : {&left, &right}) {
        for (int column = 0; column < rows; ++column) (*side)(row, column) -= factor * (*side)(step, column);
      }
    }
  }
  return right;
}

Numbers Matrix::stored(int leading, bool by_rows) const {
  if (by_rows) return op(1).stored(leading);
  Numbers numbers(values.empty() ? 0 : (columns - 1) * leading + rows, unset);
  for (int index = 0; index < rows * columns; ++index) numbers[index / rows * leading + index % rows] = values[index];
  return numbers;
}

Matrix operator+(const Matrix& a, const Matrix& b) {
  return {a.rows, a.columns, [&](int row, int column) { return a(row, column) + b(row, column); }};
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  return {a.rows, b.columns, [&](int row, int column) {
            Number sum;
            for (int inner = 0; inner < a.columns; ++inner) sum += a(row, inner) * b(inner, column);
            return sum;
          }};
}

// As in BLAS, zero times anything is zero.
Matrix operator*(Number factor, const Matrix& a) {
  return {a.rows, a.columns, [&](int row, int column) { return factor == 0.0 ? 0 : factor * a(row, column); }};
}

std::vector<std::byte> encode(Type type, const Numbers& numbers) {
  const Type part = real_part_of(type);
  std::vector<std::byte> bytes(numbers.size() * size_of(type));
  for (size_t index = 0, parts = is_complex(type) ? 2 : 1; index < numbers.size() * parts; ++index) {
    const double value = index % parts == 0 ? numbers[index / parts].real() : numbers[index / parts].imag();
    const auto single = std::bit_cast<uint32_t>(float(value));
    const uint64_t bits = is_integer(type)     ? uint64_t(std::isnan(value) ? unset_integer : int64_t(value))
                          : part == CUDA_R_64F ? std::bit_cast<uint64_t>(value)
                          : part == CUDA_R_32F ? single
                          : part == CUDA_R_16F ? half_bits(value)
                                               : single >> 16;
    std::memcpy(&bytes[index * size_of(part)], &bits, size_of(part));
  }
  return bytes;
}

Number decode(Type type, const void* element) {
  const Type part = real_part_of(type);
  return {decode_part(part, element),
          is_complex(type) ? decode_part(part, static_cast<const char*>(element) + size_of(part)) : 0};
}

bool is_near(Type type, Number actual, Number expected) {
  if (is_unset(expected)) return is_integer(type) ? actual.real() == unset_integer : is_unset(actual);
  const size_t width = size_of(real_part_of(type));
  const double tolerance = is_integer(type) ? 0 : width == 8 ? 1e-11 : width == 4 ? 1e-4 : 2e-2;
  return std::abs(actual - expected) <= tolerance * (1 + std::abs(expected));
}

DeviceArray::DeviceArray(size_t size) {
  if (fence != nullptr) {
    memory_ = beside_no_page(std::max<size_t>(size, 1));
    return;
  }
  void* memory = nullptr;
  EXPECT_OK(cudaMalloc(&memory, std::max<size_t>(size, 1)));
  memory_.reset(memory, cudaFree);
}

DeviceArray::DeviceArray(Type type, const Numbers& numbers) : DeviceArray(numbers.size() * size_of(type)) {
  type_ = type;
  const std::vector<std::byte> bytes = encode(type, numbers);
  for_each_sent(numbers, [&](size_t first, size_t count) {
    EXPECT_OK(cudaMemcpy(get(first), &bytes[first * size_of(type)], count * size_of(type), cudaMemcpyHostToDevice));
  });
}

DeviceArray::DeviceArray(const std::vector<void*>& table) : DeviceArray(table.size() * sizeof(void*)) {
  EXPECT_OK(cudaMemcpy(get(), table.data(), table.size() * sizeof(void*), cudaMemcpyHostToDevice));
}

Numbers DeviceArray::read(size_t count) const {
  std::vector<std::byte> bytes(count * size_of(type_));
  EXPECT_OK(cudaMemcpy(bytes.data(), get(), bytes.size(), cudaMemcpyDeviceToHost));
  Numbers numbers(count);
  for (size_t index = 0; index < count; ++index) numbers[index] = decode(type_, &bytes[index * size_of(type_)]);
  return numbers;
}

testing::AssertionResult DeviceArray::holds(const Numbers& expected) const {
  std::vector<std::byte> bytes = encode(type_, expected);
  for_each_sent(expected, [&](size_t first, size_t count) {
    ASSERT_OK(cudaMemcpy(&bytes[first * size_of(type_)], get(first), count * size_of(type_), cudaMemcpyDeviceToHost));
  });
  for (size_t index = 0; index < expected.size(); ++index) {
    const Number actual = decode(type_, &bytes[index * size_of(type_)]);
    if (!is_near(type_, actual, expected[index]))
      return testing::AssertionFailure() << "element " << index << " is " << actual << ", not " << expected[index];
  }
  return testing::AssertionSuccess();
}

Answers::~Answers() {
  if (record_file != nullptr) {
    std::string line = subject_;
    for (const std::string& word : words_) line += " " + word;
    std::ofstream(record_file, std::ios::app) << line + "\n";
    return;
  }
  static auto known = read_answers();
  const std::vector<std::string>& expected = known[subject_];
  EXPECT_EQ(words_.size(), expected.size()) << subject_;
  std::string differences;
  for (size_t index = 0; index < std::min(words_.size(), expected.size()); ++index) {
    if (words_[index] != expected[index] && !may_differ(subject_, words_[index], expected[index]))
      differences += " " + words_[index] + " (card" + expected[index].substr(expected[index].rfind(':')) + ")";
  }
  EXPECT_TRUE(differences.empty()) << subject_ << differences;
}

std::string Answers::status_of(const std::function<int()>& call) {
  static const bool is_virtual = dlsym(RTLD_DEFAULT, "__cudaDrywarpServices") != nullptr;
  if (is_virtual) return std::to_string(call());
  for (const int number : {SIGSEGV, SIGFPE}) std::signal(number, [](int) { siglongjmp(after_crash, 1); });
  std::string status = sigsetjmp(after_crash, 1) == 0 ? std::to_string(call()) : "crash";
  for (const int number : {SIGSEGV, SIGFPE}) std::signal(number, SIG_DFL);
  return status;
}

Capture::Capture() {
  EXPECT_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
}

Capture::~Capture() {
  if (graph_ == nullptr) cudaStreamEndCapture(stream, &graph_);
  if (graph_ != nullptr) cudaGraphDestroy(graph_);
  cudaStreamDestroy(stream);
}

void Capture::launch(int times) {
  cudaGraphExec_t executable = nullptr;
  ASSERT_OK(cudaStreamEndCapture(stream, &graph_));
  ASSERT_OK(cudaGraphInstantiate(&executable, graph_));
  ASSERT_OK(cudaDeviceSynchronize());
  while (times-- > 0) ASSERT_OK(cudaGraphLaunch(executable, stream));
  EXPECT_OK(cudaStreamSynchronize(stream));
  cudaGraphExecDestroy(executable);
}

}  // namespace drywarp::test
