#include "blas_call.h"

#include <dlfcn.h>

#include <array>
#include <iterator>

namespace drywarp::test {
namespace {

// Larger ones reach more of OpenBLAS's kernels, and make the triangles ill-conditioned.
const char* const size_setting = std::getenv("DRYWARP_TEST_SIZE");
const int largest_size = size_setting != nullptr ? std::atoi(size_setting) : 7;

bool is_option(const std::string& name) {
  return name.starts_with("trans") || name == "uplo" || name == "diag" || name == "side";
}
bool is_size(const std::string& name) { return name == "m" || name == "n" || name[0] == 'k' || name == "batch"; }

std::string function_name(std::string name, char letter) {
  const char real = letter == 'C' ? 'S' : 'D';
  for (char& each : name)
    each = each == '?'   ? letter
           : each == '!' ? char(std::tolower(letter))
           : each == '#' ? real
           : each == '@' ? char(std::tolower(real))
                         : each;
  return "cublas" + name;
}

}  // namespace

Types types_of(char letter) {
  switch (letter) {
    case 'S': return {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F};
    case 'D': return {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F};
    case 'C': return {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F};
    case 'Z': return {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F};
    case 'H': return {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F};
    case 'h': return {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F};
    case 'b': return {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F};
    case 'm': return {CUDA_R_16F, CUDA_R_32F, CUDA_R_32F};
    case 'c': return {CUDA_C_8I, CUDA_C_32F, CUDA_C_32F};
    default: return {CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I};
  }
}

int call_by_name(const std::string& name, char letter, const std::vector<int64_t>& arguments) {
  static void* const library = dlopen("libcublas.so.13", RTLD_LAZY);
  return call_with_words(dlsym(library, function_name(name, letter).c_str()), arguments);
}

int call_with_words(void* function, const std::vector<int64_t>& arguments) {
  if (function == nullptr) return -1;
  std::array<int64_t, 24> words{};
  std::ranges::copy(arguments, words.begin());
  return std::apply([&](auto... each) { return reinterpret_cast<int (*)(decltype(each)...)>(function)(each...); },
                    words);
}

// The operands in memory, and the words that name them.
struct Call::Arguments {
  Arguments(Call& call, cublasHandle_t handle, bool scalars_on_device) : words{word(handle)} {
    for (const std::string& parameter : call.parameters_) {
      const std::string name = parameter.substr(0, parameter.find('['));
      const auto operand = call.operands_.find(name);
      if (operand == call.operands_.end()) {
        words.push_back(name.starts_with("stride") ? int64_t(call.operands_.at(name.substr(6)).stride) : call[name]);
        continue;
      }
      const Operand& it = operand->second;
      if (it.is_scalar && !scalars_on_device) {
        words.push_back(word((on_host[name] = encode(it.type, it.before)).data()));
        continue;
      }
      Numbers numbers = it.before;
      if (call.is_probing_ && !it.is_scalar) {
        numbers.resize(256, unset);
        for (size_t index = 0; index < numbers.size(); ++index)
          if (std::isnan(numbers[index].real())) numbers[index] = double(index % 5 + 1);
      }
      sent[name] = numbers;
      const DeviceArray& array = on_device.emplace(name, DeviceArray(it.type, numbers)).first->second;
      words.push_back(word(array.get()));
      if (name == parameter) continue;
      std::vector<void*> table;
      for (int batch = 0; batch < call["batch"]; ++batch) table.push_back(array.get(batch * it.stride));
      words.back() = word(tables.emplace_back(table).get());
    }
  }

  std::vector<int64_t> words;
  std::map<std::string, std::vector<std::byte>> on_host;
  std::map<std::string, DeviceArray> on_device;
  std::map<std::string, Numbers> sent;
  std::vector<DeviceArray> tables;
};

Call::Call(std::string function, char letter, const std::string& parameters, const Model& model, bool is_probing)
    : types(types_of(letter)), function_(std::move(function)), letter_(letter), is_probing_(is_probing) {
  std::istringstream stream(parameters);
  parameters_.assign(std::istream_iterator<std::string>(stream), {});
  integers_ = {{"in", types.in},           {"out", types.out},
               {"scalar", types.scalar},   {"real", real_part_of(types.out)},
               {"compute", types.compute}, {"algorithm", CUBLAS_GEMM_DEFAULT}};
  if (is_probing) integers_.insert({{"m", 4}, {"n", 3}, {"k", 2}, {"kl", 1}, {"ku", 2}, {"batch", 2}});
  if (!has("batch")) integers_["batch"] = 1;
  for (; batch_ < (*this)["batch"]; ++batch_) model(*this);
}

bool Call::has(const std::string& parameter) const { return std::ranges::count(parameters_, parameter) != 0; }

int Call::operator[](const std::string& name) {
  if (!integers_.contains(name)) {
    const bool is_increment = name.starts_with("inc");
    // Where there is only one vector, level 1 ignores negative increments.
    const int sign = (has("incy") || has("uplo") || has("side")) && random_between(0, 2) == 0 ? -1 : 1;
    integers_[name] = is_probing_       ? int(is_increment)
                      : is_increment    ? sign * random_between(1, 3)
                      : is_option(name) ? random_between(0, name.starts_with("trans") ? 2 : 1)
                      : name == "batch" ? random_between(1, 3)
                      : real_part_of(types.in) == CUDA_R_8I
                          ? 4 * random_between(1, 2)
                          : random_between(name == "kl" || name == "ku" ? 0 : 1, largest_size);
  }
  return integers_[name];
}

Number Call::scalar(const std::string& name, bool is_real) {
  if (!operands_.contains(name)) {
    const Type type = is_real ? real_part_of(types.scalar) : types.scalar;
    const int kind =
        is_probing_ ? 2 : random_between(name == "alpha" && has("incx") && parameters_[0] == "n" ? 1 : 0, 4);
    const Number value = kind <= 2 ? Number(kind) : random_number(type) + 4.0;
    operands_[name] = {.type = type, .is_scalar = true, .before = {value}, .after = {value}};
  }
  return operands_[name].before[0];
}

int Call::leading(const std::string& matrix, int least) {
  const int padding = is_probing_ ? 0 : random_between(0, 2) * (real_part_of(types.in) == CUDA_R_8I ? 4 : 1);
  return integers_.emplace(std::string("ld") + char(std::tolower(matrix[0])), least + padding).first->second;
}

Matrix Call::declare(const std::string& name, Matrix matrix, bool is_output,
                     const std::function<int(int, int)>& offset) {
  // Where its factor is zero, an output must not be read. Of inputs, a card promises that only in geam.
  const char* factor = is_output || name == "B" ? "beta" : "alpha";
  const bool is_unread = (is_output || function_ == "?geam") && has(factor) && scalar(factor) == 0.0;
  Operand& operand = operands_[name];
  operand.type = is_output ? types.out : types.in;
  operand.offset = offset;
  const size_t start = batch_ * operand.stride;
  for (int index = 0; index < matrix.rows * matrix.columns; ++index) {
    const int at = offset(index % matrix.rows, index / matrix.rows);
    if (at < 0) continue;
    operand.before.resize(std::max(operand.before.size(), start + at + 1), unset);
    operand.after.resize(operand.before.size(), unset);
    operand.before[start + at] = operand.after[start + at] = is_unread ? unset : matrix.values[index];
  }
  if (batch_ == 0) operand.stride = (operand.before.size() + 4) / 4 * 4;
  return matrix;
}

Matrix Call::vector(const std::string& name, int count, bool is_output) {
  const int step = (*this)["inc" + name];
  Matrix values = Matrix::random(types.in, count, 1);
  if (is_probing_) values = {count, 1, [&](int row, int) { return row + name[0] - 'v'; }};
  return declare(name, values, is_output,
                 [=](int row, int) { return step > 0 ? row * step : (row + 1 - count) * step; });
}

Matrix Call::general(const std::string& name, int rows, int columns, int operation, bool is_output) {
  if (operation != 0) std::swap(rows, columns);
  const int ld = leading(name, rows);
  Matrix values = Matrix::random(types.in, rows, columns);
  if (is_probing_) values = {rows, columns, [&](int row, int column) { return 1 + (row + column + name[0]) % 3; }};
  return declare(name, values, is_output, [=](int row, int column) { return column * ld + row; }).op(operation);
}

Matrix Call::band(const std::string& name, int rows, int columns) {
  const int below = (*this)["kl"], above = (*this)["ku"], ld = leading(name, below + above + 1);
  const auto offset = [=](int row, int column) {
    return row - column > below || column - row > above ? -1 : column * ld + above + row - column;
  };
  return declare(name,
                 {rows, columns,
                  [&](int row, int column) {
                    return offset(row, column) < 0 ? 0 : is_probing_ ? 1 : random_number(types.in);
                  }},
                 false, offset);
}

Matrix Call::square(const std::string& name, int order, Form form, Storage storage, bool is_output) {
  const bool is_upper = (*this)["uplo"] == CUBLAS_FILL_MODE_UPPER,
             is_unit = has("diag") && (*this)["diag"] == CUBLAS_DIAG_UNIT;
  const int width = storage == Storage::banded ? (*this)["k"] : order;
  const int ld = storage == Storage::packed ? 0 : leading(name, storage == Storage::banded ? width + 1 : order);
  const auto offset = [=](int row, int column) {
    const int distance = is_upper ? column - row : row - column;
    if (distance < int(is_unit) || distance > width) return -1;
    if (storage == Storage::packed) return row + column * (is_upper ? column + 1 : 2 * order - column - 1) / 2;
    return column * ld + (storage == Storage::full ? row : is_upper ? width - distance : distance);
  };
  const Matrix half(order, order, [&](int row, int column) -> Number {
    if (offset(row, column) < 0) return row == column ? 1 : 0;
    const Number value = is_probing_ ? 2 : random_number(types.in);
    // Triangles stay well conditioned.
    if (form == Form::triangular) return row == column ? value + 8.0 : value / 4.0;
    return row == column && form == Form::hermitian ? value.real() : value;
  });
  const Matrix mirror = half.op(form == Form::hermitian ? 2 : 1);
  const auto element = [&](int row, int column) {
    return form == Form::triangular || offset(row, column) >= 0 ? half(row, column) : mirror(row, column);
  };
  return declare(name, {order, order, element}, is_output, offset);
}

void Call::expect(const std::string& name, const Matrix& matrix) {
  Operand& operand = operands_.at(name);
  for (int index = 0; index < matrix.rows * matrix.columns; ++index) {
    const int at = operand.offset(index % matrix.rows, index / matrix.rows);
    if (at >= 0) operand.after[batch_ * operand.stride + at] = matrix.values[index];
  }
}

void Call::expect_result(Number value, Type type) {
  operands_["result"] = {.type = type, .is_scalar = true, .before = {77}, .after = {value}};
}

void Call::verify(cublasHandle_t handle, bool scalars_on_device, bool is_wide) {
  if (is_wide && has("result") && operands_["result"].type == CUDA_R_32I) operands_["result"].type = CUDA_R_64I;
  const Arguments arguments(*this, handle, scalars_on_device);
  const std::string function = function_ + (is_wide ? "_64" : "");
  std::string trace = function_name(function, letter_) + " " + letter_;
  for (const std::string& name : parameters_) {
    if (integers_.contains(name)) trace += " " + name + "=" + std::to_string(integers_[name]);
    if (name == "alpha" || name == "beta") trace += " " + name + "=" + std::to_string(scalar(name).real());
  }
  ASSERT_OK(cublasSetPointerMode(handle, cublasPointerMode_t(scalars_on_device)));
  ASSERT_OK(call_by_name(function, letter_, arguments.words)) << trace;
  for (const auto& [name, array] : arguments.on_device)
    EXPECT_TRUE(array.holds(operands_[name].after)) << name << " of " << trace;
  for (const auto& [name, bytes] : arguments.on_host) {
    const Operand& operand = operands_[name];
    EXPECT_TRUE(is_near(operand.type, decode(operand.type, bytes.data()), operand.after[0])) << name << " of " << trace;
  }
}

void Call::probe(cublasHandle_t handle, Probe kind) {
  const std::array suffixes{"", ".host", ".device"};
  Answers answers(function_name(function_, letter_) +
                  (function_.find_first_of("?!") != std::string::npos ? "" : std::string{'.', letter_}) +
                  suffixes[size_t(kind)]);
  // A dot product hands a null result straight to the driver.
  const auto may_be_null = [&](const std::string& name) {
    return operands_.contains(name) && !(name == "result" && has("y"));
  };
  // A star says that memory has changed.
  const auto ask = [&](const std::string& name, size_t index, int64_t value) {
    Arguments arguments(*this, handle, false);
    arguments.words[index] = value;
    const std::string status = Answers::status_of([&] { return call_by_name(function_, letter_, arguments.words); });
    bool has_changed = false;
    for (const auto& [operand, array] : arguments.on_device)
      has_changed = has_changed || !array.holds(arguments.sent[operand]);
    for (const auto& [operand, bytes] : arguments.on_host)
      has_changed = has_changed || bytes != encode(operands_[operand].type, operands_[operand].before);
    answers.add(name + "=" + std::to_string(value), status + (has_changed && status != "crash" ? "*" : ""));
  };
  ASSERT_OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  if (kind == Probe::numbers) ask("handle", 0, 0);
  for (size_t index = 1; const std::string& name : parameters_) {
    std::vector<int> values;
    if (is_size(name) || name.starts_with("inc")) values = {-1, 0};
    if (is_option(name)) values = {1, 2, 3, 9};
    if (name.starts_with("ld")) values = {0, integers_[name] - 1};
    if (name == "algorithm") values = {-2, 0, 50, 99};
    if (kind != Probe::numbers) values.clear();
    if (kind == Probe::null_on_host && may_be_null(name) && operands_[name].is_scalar) values = {0};
    for (const int value : values) ask(name, index, value);
    ++index;
  }

  if (kind != Probe::null_on_device) return;
  // A null array may be a fault of the device's, so these calls never run.
  const Arguments arguments(*this, handle, true);
  ASSERT_OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  for (size_t index = 0; index < parameters_.size(); ++index) {
    const std::string name = parameters_[index].substr(0, parameters_[index].find('['));
    if (!may_be_null(name)) continue;
    std::vector<int64_t> words = arguments.words;
    words[index + 1] = 0;
    const Capture capture;
    ASSERT_OK(cublasSetStream(handle, capture.stream));
    ASK(name + "=null", call_by_name(function_, letter_, words));
    ASSERT_OK(cublasSetStream(handle, nullptr));
  }
}

}  // namespace drywarp::test
