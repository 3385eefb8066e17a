// The functions of NVIDIA's device runtime library with which Numba's kernels wait for their grid.
#pragma once

#include <string_view>

namespace drywarp::fatbin {

// A cooperative launch has a workspace, whose second word is the barrier's. The blocks add up to a flip of its top bit,
// as those of cooperative_groups do.
inline constexpr std::string_view grid_barrier_ptx = R"(
.version 7.0
.target sm_75
.address_size 64
.weak .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope) {
  .reg .b32 %low, %high;
  .reg .b64 %workspace;
  mov.b32 %high, %envreg1;
  mov.b32 %low, %envreg2;
  mov.b64 %workspace, {%low, %high};
  st.param.b64 [handle], %workspace;
  ret;
}
.weak .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {
  .reg .pred %p;
  .reg .b32 %x, %y, %z, %share, %before, %now;
  .reg .b64 %workspace;
  ld.param.b64 %workspace, [handle];
  barrier.sync 0;
  mov.b32 %x, %tid.x;
  mov.b32 %y, %tid.y;
  mov.b32 %z, %tid.z;
  lop3.b32 %x, %x, %y, %z, 0xfe;
  setp.ne.b32 %p, %x, 0;
  @%p bra done;
  mov.b32 %x, %nctaid.x;
  mov.b32 %y, %nctaid.y;
  mov.b32 %z, %nctaid.z;
  mul.lo.u32 %x, %x, %y;
  mul.lo.u32 %x, %x, %z;
  sub.u32 %share, 0x80000001, %x;
  mov.b32 %x, %ctaid.x;
  mov.b32 %y, %ctaid.y;
  mov.b32 %z, %ctaid.z;
  lop3.b32 %x, %x, %y, %z, 0xfe;
  setp.eq.b32 %p, %x, 0;
  selp.b32 %share, %share, 1, %p;
  atom.add.release.gpu.u32 %before, [%workspace + 4], %share;
wait:
  ld.acquire.gpu.u32 %now, [%workspace + 4];
  xor.b32 %now, %now, %before;
  setp.ge.s32 %p, %now, 0;
  @%p bra wait;
done:
  barrier.sync 0;
  st.param.b32 [status], 0;
  ret;
}
)";

}  // namespace drywarp::fatbin
