// `out` starts with 128 counters, and then has 8 words for each thread. %sum takes in all that a thread computes.
#include "grid_kernel.h"

#include <fmt/core.h>

#include <random>

namespace drywarp::testing {
namespace {

class GridWriter {
 public:
  explicit GridWriter(uint64_t seed) : random_(seed), cooperates_(seed % 2 != 0), goes_by_columns_(seed % 8 == 2) {}

  GridKernel write() && {
    constexpr std::array blocks{isa::Dim3{64}, isa::Dim3{96}, isa::Dim3{50}, isa::Dim3{16, 4}, isa::Dim3{8, 8}};
    const isa::Dim3 block = blocks[below(blocks.size())];
    const isa::Dim3 grid = block.y > 1 ? isa::Dim3{16, 8} : isa::Dim3{128};
    const auto threads = uint32_t(grid.volume() * block.volume());
    block_threads_ = uint32_t(block.volume());
    emit(R"(.version 8.8
.target sm_90
.address_size 64
.visible .entry k(.param .u64 out, .param .u64 in) {{
.reg .pred %p<999>;  .reg .b32 %r<9999>, %sum, %i, %t, %all;  .reg .b64 %d<999>, %out, %in, %mine;
.shared .align 16 .b32 tile[96];  .local .b32 own[8];
ld.param.u64 %out, [out];  ld.param.u64 %in, [in];
.reg .b32 %x<4>, %y<4>;
mov.u32 %x0, %tid.x;  mov.u32 %x1, %ntid.x;  mov.u32 %x2, %ctaid.x;  mov.u32 %x3, %nctaid.x;
mov.u32 %y0, %tid.y;  mov.u32 %y1, %ntid.y;  mov.u32 %y2, %ctaid.y;  mov.u32 %y3, %nctaid.y;
mad.lo.u32 %r0, %x2, %x1, %x0;  mad.lo.u32 %r1, %y2, %y1, %y0;
mul.lo.u32 %r2, %x3, %x1;  mul.lo.u32 %r3, %y3, %y1;  mul.lo.u32 %all, %r2, %r3;
mad.lo.u32 %i, {};  mad.wide.u32 %d0, %i, 32, %out;  add.u64 %mine, %d0, 512;  mov.u32 %sum, %i;)",
         goes_by_columns_ ? "%r0, %r3, %r1" : "%r1, %r2, %r0");
    if (cooperates_) emit("mad.lo.u32 %t, %y0, %x1, %x0;");
    for (uint32_t count = cooperates_ ? 2 + below(3) : 0; count > 0; --count) {
      statement(1);
      below(2) == 0 ? exchange() : copy_and_exchange();
    }
    emit("setp.ge.u32 %p0, %i, {};  @%p0 ret;", threads - below(70));
    for (uint32_t count = 2 + below(5); count > 0; --count) statement(0);
    emit("st.global.u32 [%mine], %sum;");
    for (uint32_t count = goes_by_columns_ ? 0 : below(3); count > 0; --count) add_to_counter();
    emit("}}");
    return {text_, {.grid = grid, .block = block}, 128 + 8 * threads};
  }

 private:
  template <class... Arguments>
  void emit(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
  }
  uint32_t below(size_t limit) { return uint32_t(random_() % limit); }
  std::string word() { return fmt::format("%r{}", words_++); }
  std::string pointer() { return fmt::format("%d{}", pointers_++); }
  std::string predicate() { return fmt::format("%p{}", predicates_++); }
  void fold(const std::string& value) { emit("mad.lo.u32 %sum, %sum, 31, {};", value); }

  std::string element(const std::string& base, const std::string& index, uint32_t size = 4) {
    std::string address = pointer();
    emit("mad.wide.s32 {}, {}, {}, {};", address, index, size, base);
    return address;
  }

  void load(const std::string& index) {
    const std::string address = element("%in", index), value = word();
    emit("ld.global.u32 {}, [{}];", value, address);
    fold(value);
  }

  // At a neighbour's position, at a clamped one, or anywhere.
  void gather() {
    const std::string index = word();
    switch (below(3)) {
      case 0: emit("mad.lo.s32 {}, %i, {}, {};", index, 1 + below(2), below(40)); break;
      case 1: emit("min.s32 {}, %i, {};", index, 4000 + below(4000)); break;
      default: emit("and.b32 {}, %sum, {};", index, GridKernel::in_words - 1);
    }
    load(index);
  }

  void stride_through_input() {
    const std::string index = word(), again = predicate();
    emit("mov.u32 {}, %i;  L{}:", index, again.substr(1));
    load(index);
    emit("add.u32 {0}, {0}, %all;  setp.lt.u32 {1}, {0}, {2};  @{1} bra L{3};", index, again,
         GridKernel::in_words - below(99), again.substr(1));
  }

  // Few lists are long. A thread may keep its sum in memory.
  void walk_list() {
    const std::string start = word(), left = word(), entry = word(), index = word(), again = predicate();
    emit("mul.lo.u32 {0}, %sum, 0x9e3779b9;  shr.u32 {0}, {0}, 22;  and.b32 {1}, {0}, 7;", start, left);
    emit("setp.eq.u32 {0}, {1}, 5;  selp.u32 {2}, 150, {2}, {0};", again, start, left);
    const std::string cursor = element("%in", start);
    emit("L{}: ld.global.u32 {}, [{}];  bfe.u32 {}, {}, 3, 12;", again.substr(1), entry, cursor, index, entry);
    load(index);
    if (below(2) == 0) emit("st.global.u32 [%mine+4], %sum;");
    emit("add.u64 {0}, {0}, 4;  setp.ne.u32 {1}, {2}, 0;  sub.u32 {2}, {2}, 1;  @{1} bra L{3};", cursor, again, left,
         again.substr(1));
  }

  void add_records() {
    const std::string index = word();
    emit("and.b32 {}, %i, {};", index, below(2) == 0 ? 4095 : 4093);
    const std::string address = element("%in", index, 16);
    const uint32_t first = std::exchange(words_, words_ + 8);
    emit("ld.global.v4.f32 {{%r{}, %r{}, %r{}, %r{}}}, [{}];", first, first + 1, first + 2, first + 3, address);
    for (uint32_t field = first; field < first + 4; ++field) emit("add.rn.f32 %r{}, %r{}, 1.5;", field + 4, field);
    emit("st.global.v4.f32 [%mine+16], {{%r{}, %r{}, %r{}, %r{}}};", first + 4, first + 5, first + 6, first + 7);
  }

  void pass_through_local() {
    const std::string base = pointer(), index = word(), value = word();
    emit("cvta.local.u64 {}, own;  and.b32 {}, %sum, 7;", base, index);
    emit("st.u32 [{0}], %i;  ld.u32 {1}, [{0}];", element(base, index), value);
    fold(value);
  }

  void branch(int depth) {
    const std::string bit = word(), skips = predicate();
    emit("and.b32 {0}, {1}, {2};  setp.eq.u32 {3}, {0}, 0;  @{3} bra L{4};", bit, below(2) == 0 ? "%i" : "%sum",
         1U << below(9), skips, skips.substr(1));
    statement(depth + 1);
    emit("st.global.u32 [%mine+{}], %sum;  L{}:", 4 + 4 * below(2), skips.substr(1));
  }

  void statement(int depth) {
    if (goes_by_columns_) return below(2) == 0 ? stride_through_input() : load("%i");
    switch (below(depth < 2 ? 7 : 5)) {
      case 0: return stride_through_input();
      case 1: return add_records();
      case 2: return pass_through_local();
      case 3: return gather();
      case 4: return walk_list();
      default: return branch(depth);
    }
  }

  std::string place_in_tile(const std::string& index) {
    std::string address = word();
    emit("mov.u32 {0}, tile;  mad.lo.u32 {1}, {2}, 4, {0};", word(), address, index);
    return address;
  }

  void read_from_other_thread() {
    const std::string other = word(), value = word();
    emit("bar.sync 0;  sub.u32 {}, {}, %t;", other, block_threads_ - 1);
    emit("ld.shared.u32 {}, [{}];  bar.sync 0;", value, place_in_tile(other));
    fold(value);
  }

  void exchange() {
    emit("st.shared.u32 [{}], %sum;", place_in_tile("%t"));
    read_from_other_thread();
  }

  void copy_and_exchange() {
    const std::string target = place_in_tile("%t");
    emit("cp.async.ca.shared.global [{}], [{}], 4;  cp.async.wait_all;", target, element("%in", "%i"));
    read_from_other_thread();
  }

  // Sums of ones are exact, in any order. A thread's addition to a word of its own must be there when it looks.
  void add_to_counter() {
    const std::string index = word(), value = word();
    emit("and.b32 {}, %sum, {};", index, below(2) == 0 ? 63 : 0);
    const std::string counter = element("%out", index);
    switch (below(3)) {
      case 0: return emit("red.global.add.u32 [{}], %sum;", counter);
      case 1: return emit("atom.global.add.f32 {}, [{}+256], 1.0;", value, counter);
      default:
        emit("red.global.add.u32 [%mine+12], %i;  ld.global.u32 {0}, [%mine+12];  st.global.u32 [%mine+8], {0};",
             value);
    }
  }

  std::mt19937_64 random_;
  const bool cooperates_;  // or else knows only its position
  const bool goes_by_columns_;
  uint32_t block_threads_ = 0;
  uint32_t words_ = 4, pointers_ = 1, predicates_ = 1;
  std::string text_;
};

}  // namespace

GridKernel grid_kernel(uint64_t seed) { return GridWriter(seed).write(); }

}  // namespace drywarp::testing
