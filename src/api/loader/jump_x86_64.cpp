// A jump for x86-64, through r11, which the ABI leaves free at a function's entry.
#include "jump.h"

#include <cstring>

#ifndef __x86_64__
#error "taking over a static cudart is implemented for x86-64 only"
#endif

namespace drywarp::loader {

Jump jump_to(uint64_t target) {
  Jump code = {0x49, 0xbb, 0,   0, 0, 0, 0, 0, 0, 0,  // movabs r11, target
               0x41, 0xff, 0xe3};                     // jmp r11
  std::memcpy(&code[2], &target, sizeof target);
  return code;
}

Tag tag_with(uint64_t value) {
  Tag code = {0x49, 0xbb, 0,    0,    0,   0, 0, 0, 0, 0,  // movabs r11, value
              0x66, 0x49, 0x0f, 0x6e, 0xfb};               // movq xmm7, r11
  std::memcpy(&code[2], &value, sizeof value);
  return code;
}

}  // namespace drywarp::loader
