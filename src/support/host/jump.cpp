// A jump goes through r11, which the ABI leaves free at a function's entry.
#include "support/host/jump.h"

#include <cstring>

namespace drywarp::host {

Jump jump_to(uint64_t target) {
  Jump code = {0x49, 0xbb, 0,   0, 0, 0, 0, 0, 0, 0,  // movabs r11, target
               0x41, 0xff, 0xe3};                     // jmp r11
  std::memcpy(&code[2], &target, sizeof target);
  return code;
}

static_assert(stub_count == 16384);
extern "C" [[gnu::visibility("hidden")]] const char drywarp_stubs[stub_count][function_alignment];
asm(R"(
  .pushsection .text.drywarp_stubs, "ax", @progbits
  .balign 16
drywarp_stubs:
  .set drywarp_stub_index, 0
  .rept 16384
  endbr64
  movl $drywarp_stub_index, %edi
  jmp drywarp_stub_called
  .balign 16
  .set drywarp_stub_index, drywarp_stub_index + 1
  .endr
  .popsection)");

uintptr_t stub_address(size_t index) { return reinterpret_cast<uintptr_t>(drywarp_stubs[index]); }

}  // namespace drywarp::host
