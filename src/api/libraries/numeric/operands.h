// A call's arrays and scalars: as the program names them, and as the host computes with them.
#pragma once

#include <vector_types.h>

#include <vector>

#include "numeric/numbers.h"
#include "replacement/replacement.h"

// NOLINTBEGIN(bugprone-reserved-identifier): NVIDIA's, whose headers are slow to compile.
struct __half;
struct __nv_bfloat16;
// NOLINTEND(bugprone-reserved-identifier)

namespace drywarp::numeric {

using replacement::DeviceAccess;
using replacement::Shape;
using replacement::Use;

constexpr Type type_of(const float*) { return CUDA_R_32F; }
constexpr Type type_of(const double*) { return CUDA_R_64F; }
constexpr Type type_of(const float2*) { return CUDA_C_32F; }
constexpr Type type_of(const double2*) { return CUDA_C_64F; }
constexpr Type type_of(const __half*) { return CUDA_R_16F; }
constexpr Type type_of(const __nv_bfloat16*) { return CUDA_R_16BF; }
constexpr Type type_of(const int*) { return CUDA_R_32I; }
constexpr Type type_of(const int64_t*) { return CUDA_R_64I; }

template <class Value>
concept Element = requires(const Value* pointer) { type_of(pointer); };

// One of the program's arrays, or a batch of them: a stride apart, or listed in a table on the device.
struct Pointer {
  Pointer() = default;
  Pointer(const void* start, Type of, int64_t step = 0) : address(const_cast<void*>(start)), type(of), stride(step) {}
  template <Element Value>
  Pointer(const Value* start) : Pointer(start, type_of(start)) {}
  template <Element Value>
  Pointer(Value* const* list) : Pointer(table(list, type_of(static_cast<Value*>(nullptr)))) {}

  static Pointer table(const void* list, Type of);
  Pointer with_stride(int64_t step) const {
    Pointer other = *this;
    other.stride = step;
    return other;
  }

  void* address = nullptr;
  Type type = CUDA_R_32F;
  int64_t stride = 0;
  bool is_table = false;
  bool is_on_host = false;  // for the few calls that take either, and wait
};

// Such as alpha. One on the host is read when the call is made, and one on the device when it runs.
class Scalar {
 public:
  Scalar(double value) : value_(value) {}
  Scalar(const char* name, Pointer pointer, bool is_on_device);

  Number read(DeviceAccess& device) const;
  // Whether that is known already.
  bool is(double value) const { return !is_on_device_ && value_ == value; }

 private:
  const char* name_ = "";
  Pointer pointer_;
  bool is_on_device_ = false;
  Number value_;
};

// The host's address of an array of a batch, in its own type.
void* reach(DeviceAccess& device, const char* name, const Pointer& pointer, const Shape& shape, Use use,
            int64_t batch = 0);

void convert(const Shape& shape, Type from_type, const void* from, Type to_type, void* to);

void copy_matrix(Type type, int64_t rows, int64_t columns, const void* from, int64_t from_leading, void* to,
                 int64_t to_leading);
void* element_at(Type type, const void* array, int64_t index);
// From the start to the end of the last element.
size_t length_of(const Shape& shape);

// Never merged into one run. `uplo` and `diag` are BLAS's letters.
Shape triangle_of(int64_t order, int64_t leading, char uplo, char diag = 'N');

// Tells `check` that a call needs `size` bytes of the program's, which a card would overwrite.
void use_workspace(DeviceAccess& device, const char* name, const void* workspace, size_t size);

// Gives the arrays of one computation in one type. Those of another are copied, and keep their layout.
class Staging {
 public:
  Staging(DeviceAccess& device, Type type) : device_(device), type_(type) {}

  // With a margin it is always a copy, which has room for that many more elements at either end.
  void* use(const char* name, const Pointer& pointer, const Shape& shape, Use how, int64_t batch = 0,
            size_t margin = 0);
  // A copy of numbers in single precision, with the 11 bits that tensor cores keep of each.
  const void* read_as_tf32(const char* name, const Pointer& pointer, const Shape& shape, int64_t batch = 0);
  // Converts the copies that were written.
  void write_back();

 private:
  struct Copy {
    std::unique_ptr<std::byte[]> bytes;
    void* start;
    void* original;  // null if it is only read
    Type type;
    Shape shape;
  };

  DeviceAccess& device_;
  Type type_;
  std::vector<Copy> copies_;
};

// Multiplies elements of one of BLAS's four types. A factor of zero clears them, whatever they hold.
void scale(Type type, void* array, const Shape& shape, Number factor);

// As a card multiplies: every part with every part, so that a zero passes a NaN or an infinity on as a NaN.
void multiply(Type type, void* array, const Shape& shape, Number factor);

// Tells `profile` of multiplications, each with an addition, of elements of that type.
void count_products(DeviceAccess& device, Type type, double products);

// Enqueues work whose result goes to the device, or else waits for it and gives it to the host.
void deliver(cudaStream_t stream, const char* name, Pointer result, bool is_on_device,
             std::function<Number(DeviceAccess&)> work);

}  // namespace drywarp::numeric
