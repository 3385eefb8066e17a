// How an instruction ends its kernel.
#pragma once

#include <csetjmp>
#include <cstdint>

namespace drywarp::isa {

struct Operation;

enum class FaultKind : uint8_t {
  illegal_address,
  misaligned_address,
  invalid_address_space,
  illegal_instruction,
  invalid_function_pointer,
  stack_overflow,
  checked_stack_overflow,  // code built with -G tests its stack, and a card reports that as another error
  trap,
  assertion,
  tensor_memory_leak,
  deadlock,     // a card would hang
  unsupported,  // a card would go on
};

struct Fault {
  FaultKind kind = FaultKind::trap;
  const Operation* operation = nullptr;  // null where the processor noticed the fault
  unsigned lane = 0;
  uint64_t address = 0;
  const char* reason = nullptr;  // the rule that was broken, where the kind does not tell
};

// Where this thread's faults land while the object lives. Use as `if (sigsetjmp(catcher.target, 0) == 0) run();`.
// A fault is a jump and not an exception, because it also comes from signal handlers and compiled code: no instruction
// may hold an object with a destructor while it can fault.
class FaultCatcher {
 public:
  FaultCatcher();
  FaultCatcher(const FaultCatcher&) = delete;
  FaultCatcher& operator=(const FaultCatcher&) = delete;
  ~FaultCatcher();

  static bool is_active();

  sigjmp_buf target;
  Fault fault;
};

[[noreturn]] void raise(const Fault& fault);

[[noreturn]] inline void raise_illegal(const Operation& operation, unsigned lane, const char* reason) {
  raise({FaultKind::illegal_instruction, &operation, lane, 0, reason});
}

}  // namespace drywarp::isa
