#include "random_kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include "rig.h"

namespace drywarp::testing {
namespace {

constexpr uint32_t shared_size = 4096;
constexpr uint32_t local_size = 64;

constexpr std::string_view functions = R"(
.func (.param .b32 result) helper(.param .b32 argument) {
  .reg .pred %p;  .reg .b32 %r<4>;
  ld.param.b32 %r0, [argument];  and.b32 %r1, %r0, 3;
LOOP:
  mad.lo.u32 %r0, %r0, 5, 1;  setp.eq.u32 %p, %r1, 0;  sub.u32 %r1, %r1, 1;  @!%p bra LOOP;
  activemask.b32 %r2;  xor.b32 %r3, %r0, %r2;  st.param.b32 [result], %r3;  ret;
}
.func (.param .b32 result) tree(.param .b32 argument) {
  .reg .pred %p<3>;  .reg .b32 %r<9>;  .param .b32 a;  .param .b32 b;
  ld.param.b32 %r0, [argument];  and.b32 %r1, %r0, 7;  setp.lt.u32 %p0, %r1, 2;  @%p0 bra LEAF;
  sub.u32 %r2, %r0, 1;  st.param.b32 [a], %r2;  call (b), tree, (a);  ld.param.b32 %r3, [b];
  mad.lo.u32 %r0, %r3, 8, %r1;  and.b32 %r4, %r3, 64;  setp.eq.u32 %p1, %r4, 0;  @%p1 bra LEAF;
  sub.u32 %r5, %r0, 2;  st.param.b32 [a], %r5;  call (b), tree, (a);  ld.param.b32 %r6, [b];  add.u32 %r0, %r6, %tid.x;
LEAF:
  and.b32 %r7, %r0, 0x3f8;  setp.eq.u32 %p2, %r7, 0x48;  @%p2 exit;
  activemask.b32 %r8;  mad.lo.u32 %r0, %r0, 5, %r8;  st.param.b32 [result], %r0;  ret;
})";

// Most values get a register of their own, as from a compiler, which keeps them uniform or linear for the JIT to
// exploit.
class Writer {
 public:
  Writer(uint64_t seed, int statements) : random_(seed), left_(statements) {}

  std::string write() && {
    emit(".reg .b32 %w<9999>, %sum;  .reg .b64 %d<9999>;  .reg .pred %q<9999>;");
    emit(".shared .align 16 .b8 tile[{}];  .local .align 16 .b8 stack[{}];", shared_size + 64, local_size + 64);
    emit("mov.u64 %rd0, helper;  mov.u32 %sum, 0;  mov.u32 %r0, 0;  mov.u32 %r1, tile;");
    emit("CLEAR: add.u32 %r2, %r1, %r0;  st.shared.v4.u32 [%r2], {{0, 0, 0, 0}};  add.u32 %r0, %r0, 16;");
    emit("setp.lt.u32 %p0, %r0, {};  @%p0 bra CLEAR;  bar.sync 0;", shared_size + 64);
    for (uint32_t at = 0; at < local_size + 64; at += 16) emit("st.local.v4.u32 [stack+{}], {{1, 2, 3, %t}};", at);
    for (const char* start : {"%tid.x", "%tid.y", "%ctaid.x", "%ntid.x", "%laneid", "%t", "%i"})
      emit("mov.u32 {}, {};", fresh(words_), start);
    emit("cvt.u64.u32 {}, %i;", fresh(doubles_));
    while (left_ > 0) statement(0);
    for (const std::string& word : words_.names) fold(word);
    emit("END: st.global.u32 [%mine], %sum;");
    return kernel_with(text_, functions);
  }

 private:
  struct Pool {
    char letter;
    std::vector<std::string> names;
  };

  template <class... Arguments>
  void emit(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
  }

  uint32_t below(size_t limit) { return uint32_t(random_() % limit); }
  bool one_in(uint32_t count) { return below(count) == 0; }
  template <class T = const char*>
  T one_of(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }

  std::string temporary(char letter) { return fmt::format("%{}{}", letter, registers_++); }
  std::string label() { return fmt::format("L{}", labels_++); }
  std::string fresh(Pool& pool) { return pool.names.emplace_back(temporary(pool.letter)); }
  std::string any(const Pool& pool) {
    return pool.names[one_in(2) ? below(pool.names.size())
                                : pool.names.size() - 1 - below(std::min<size_t>(pool.names.size(), 3))];
  }
  std::string target(Pool& pool) { return one_in(5) ? any(pool) : fresh(pool); }
  std::string constant() {
    return std::to_string(
        one_of<int64_t>({0, 1, 1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 33, 100, -1, -4, -32, INT32_MAX, INT32_MIN + 5}));
  }
  std::string operand(const Pool& pool) { return one_in(2) ? constant() : any(pool); }
  void fold(const std::string& word) { emit("mad.lo.u32 %sum, %sum, 31, {};", word); }

  std::string condition() {
    const std::string a = any(words_), b = operand(words_);
    std::string predicate = temporary('q');
    if (one_in(6)) {
      const std::string wide = any(doubles_);
      emit("setp.{}.{} {}, {}, {};", one_of({"lt", "le", "gt", "ge", "ne", "eq"}), one_of({"s64", "u64"}), predicate,
           wide, operand(doubles_));
    } else if (one_in(3)) {
      const std::string bit = temporary('w');
      emit("and.b32 {}, {}, {};  setp.eq.u32 {}, {}, 0;", bit, a, 1U << below(6), predicate, bit);
    } else {
      emit("setp.{}.{} {}, {}, {};", one_of({"lt", "le", "gt", "ge", "ne", "eq"}), one_of({"s32", "u32"}), predicate, a,
           b);
    }
    if (!one_in(4)) return predicate;
    const std::string other = condition(), both = temporary('q');
    emit("{}.pred {}, {}, {};", one_of({"and", "or", "xor"}), both, predicate, other);
    if (one_in(3)) emit("not.pred {0}, {0};", both);
    return both;
  }

  void word_arithmetic() {
    const std::string a = any(words_), b = operand(words_), c = operand(words_), wide = any(doubles_);
    const std::string guard = one_in(12) ? "@" + condition() : "";
    const std::string choice = one_in(10) ? condition() : "";
    const std::string result = target(words_);
    if (!choice.empty()) return emit("selp.b32 {}, {}, {}, {};", result, a, b, choice);
    switch (below(11)) {
      case 9:
        return emit("{} {} {}, {}, {}, {};", guard,
                    one_of({"dp4a.s32.u32", "dp2a.hi.u32.s32", "prmt.b32", "sad.s32", "bfe.s32"}), result, a, b, c);
      case 10:
        if (one_in(2)) return emit("lop3.b32 {}, {}, {}, {}, {};", result, a, b, c, below(256));
        return emit("{0}.cc.u32 {1}, {2}, {3};  {0}c.u32 {1}, {1}, {4};", one_of({"add", "sub"}), result, a, b, c);
      case 0: return emit("{} mad.lo.s32 {}, {}, {}, {};", guard, result, a, b, c);
      case 1:
        return emit("{} {} {}, {};", guard,
                    one_of({"not.b32", "neg.s32", "mov.b32", "popc.b32", "cvt.s32.s8", "cvt.sat.u8.s32", "bfind.s32",
                            "bfind.shiftamt.u32"}),
                    result, a);
      case 2: return emit("{} cvt.u32.u64 {}, {};", guard, result, wide);
      case 3:
        return emit("{} {} {}, {}, {};", guard, one_of({"shl.b32", "shr.u32", "shr.s32"}), result, a,
                    one_in(6) ? 31 : below(7));
      case 4:
        return emit("{} {} {}, {}, {};", guard,
                    one_of({"min.s32", "div.s32", "div.u32", "rem.s32", "rem.u32", "xor.b32", "mul.hi.u32",
                            "mul24.lo.s32", "shl.b32"}),
                    result, a, b);
      default:
        return emit("{} {} {}, {}, {};", guard,
                    one_of({"add.s32", "add.s32", "sub.s32", "mul.lo.s32", "and.b32", "or.b32"}), result, a, b);
    }
  }

  void wide_arithmetic() {
    const std::string word = any(words_), factor = operand(words_), a = any(doubles_), b = operand(doubles_);
    const char* sign = one_of({"s", "u"});
    const std::string result = target(doubles_);
    switch (below(5)) {
      case 0: emit("cvt.{0}64.{0}32 {1}, {2};", sign, result, word); break;
      case 1: emit("mul.wide.{}32 {}, {}, {};", sign, result, word, factor); break;
      case 2: emit("mad.wide.{}32 {}, {}, {}, {};", sign, result, word, factor, a); break;
      case 3: emit("{} {}, {}, {};", one_of({"shl.b64", "shr.s64"}), result, a, below(35)); break;
      default:
        emit("{} {}, {}, {};",
             one_of({"add.s64", "sub.s64", "mul.lo.s64", "and.b64", "or.b64", "mul.hi.s64", "mul.hi.u64"}), result, a,
             b);
    }
    if (!one_in(2)) return;
    const std::string low = fresh(words_);
    emit("mov.b64 {{{}, {}}}, {};", low, fresh(words_), result);
  }

  // On whatever bits the registers hold, NaNs among them.
  void real_arithmetic() {
    const bool single = !one_in(3);
    Pool& pool = single ? words_ : doubles_;
    const std::string a = any(pool), b = any(pool), c = any(pool), word = any(words_), result = target(pool);
    const char* type = single ? "f32" : "f64";
    switch (below(single ? 9 : 5)) {
      case 8:
        if (one_in(2)) return emit("fma.rn.f16x2 {}, {}, {}, {};", result, a, b, c);
        return emit("{} {}, {}, {};", one_of({"add.f16x2", "mul.f16x2", "cvt.rn.f16x2.f32", "cvt.rn.bf16x2.f32"}),
                    result, a, b);
      case 5:
        return emit("{}{}.f32 {}, {};", one_of({"ex2.approx", "rsqrt.approx", "rcp.approx", "sqrt.approx"}),
                    one_of({"", ".ftz"}), result, a);
      case 6:
        return emit("{}.f32 {}, {}, {};", one_of({"mul.ftz", "sub.ftz", "max.ftz", "div.approx", "div.full.ftz"}),
                    result, a, b);
      case 7: return emit("fma.rm.f32 {}, {}, {}, {};", result, a, b, one_of({"0f4B400001", "0f3F800000"}));
      case 0: return emit("fma.rn.{} {}, {}, {}, {};", type, result, a, b, c);
      case 1: return emit("cvt.rn.{}.s32 {}, {};", type, result, word);
      case 2: return emit("{}.{} {}, {};", one_of({"neg", "abs", "sqrt.rn", "mov"}), type, result, a);
      default:
        return emit("{}.{} {}, {}, {};", one_of({"add", "sub", "mul", "div.rn", "min", "add.rz"}), type, result, a, b);
    }
  }

  // As tuned kernels make them of a thread's number: rows and columns, swizzles, reversals.
  std::string lane_index(int depth = 0) {
    const std::string result = temporary('w');
    if (depth == 3 || (depth > 0 && one_in(4))) {
      emit("mov.u32 {}, {};", result,
           one_of({"%tid.x", "%tid.x", "%tid.x", "%tid.y", "%laneid", "%t", "%i", "%ctaid.x"}));
      return result;
    }
    const std::string a = lane_index(depth + 1);
    const uint32_t small = below(6), bits = one_of({1, 3, 7, 15, 31, 4, 12, 16, 24, 28, 32, 96, 63});
    switch (below(11)) {
      case 0: emit("{} {}, {}, {};", one_of({"shr.u32", "shr.s32", "shl.b32"}), result, a, small); break;
      case 1:
      case 2: emit("{}.b32 {}, {}, {};", one_of({"and", "and", "xor", "or"}), result, a, bits); break;
      case 3: emit("{}.{}32 {}, {}, {};", one_of({"div", "rem"}), one_of({"s", "u"}), result, a, 1 << small); break;
      case 4: emit("sub.s32 {}, {}, {};", result, one_of({31, 63, 100}), a); break;
      case 5: emit("bfe.{}32 {}, {}, {}, {};", one_of({"s", "u", "u"}), result, a, small, 1 + below(3)); break;
      case 6:
        emit("cvt.u16.u32 %h0, {};  {} %h1, %h0, {};", a, one_of({"and.b16", "shr.u16", "shr.s16", "xor.b16"}),
             1 + small);
        emit("mul.wide.{}16 {}, %h1, {};", one_of({"s", "u"}), result, one_of({1, 2, 17, -1}));
        break;
      case 7:
        emit("{} {}, {}, {};", one_of({"xor.b32", "or.b32", "add.s32", "min.s32"}), result, a, lane_index(depth + 1));
        break;
      default:
        emit("mad.lo.s32 {}, {}, {}, {};", result, a, one_of({"2", "4", "16", "17", "32", "%ntid.x", "%nctaid.x"}),
             lane_index(depth + 1));
    }
    return result;
  }

  // The address comes before the test of its index, so idle lanes have wild ones.
  void access() {
    const std::string index = one_in(2) ? words_.names.emplace_back(lane_index()) : any(words_);
    const std::string skip = label(), outside = temporary('q');
    const auto [type, size] = one_of<std::pair<const char*, uint32_t>>({{"u32", 4},
                                                                        {"u32", 4},
                                                                        {"s8", 1},
                                                                        {"u16", 2},
                                                                        {"u64", 8},
                                                                        {"v2.u32", 8},
                                                                        {"v4.u32", 16},
                                                                        {"v4.u8", 4},
                                                                        {"v2.u64", 16}});
    const uint32_t stride = size * one_of({1, 1, 1, 2, 3, 4, 7, 9});
    std::string space = one_of({".global", ".global", ".shared", ".shared", ".local"});
    const uint32_t bytes = space == ".global"   ? 4 * random_kernel_words - 64
                           : space == ".shared" ? shared_size
                                                : local_size;
    std::string address = temporary(space == ".global" ? 'd' : 'w');
    if (space == ".global") {
      emit("mad.wide.{}32 {}, {}, {}, %in;", one_of({"s", "u"}), address, index, stride);
    } else {
      emit("mov.u32 {0}, {1};  mad.lo.u32 {2}, {3}, {4}, {0};", temporary('w'), space == ".shared" ? "tile" : "stack",
           address, index, stride);
      if (one_in(3)) {
        const std::string wide = temporary('d'), generic = temporary('d');
        if (one_in(2)) {
          emit("cvt.u64.u32 {0}, {1};  cvta{2}.u64 {3}, {0};", wide, address, space, generic);
        } else {
          emit("cvta{0}.u64 {1}, {2};  mad.wide.s32 {3}, {4}, {5}, {1};", space, wide,
               space == ".shared" ? "tile" : "stack", generic, index, stride);
        }
        address = generic;
        space = "";
      }
    }
    if (one_in(3) && space == ".global") {  // with all lanes
      const std::string bounded = temporary('w');
      emit("and.b32 {}, {}, {};", bounded, index, std::bit_floor(bytes / stride) - 1);
      emit("mad.wide.u32 {}, {}, {}, %in;", address = temporary('d'), bounded, stride);
    } else {
      emit("setp.ge.u32 {0}, {1}, {2};  @{0} bra {3};", outside, index, std::max(bytes / stride, 1U), skip);
    }
    const bool stores = one_in(2);
    // Some are the fields of a record, in any order.
    std::vector<uint32_t> fields(one_in(2) ? 1 : 1 + below(std::min(7U, 48 / size)));
    std::iota(fields.begin(), fields.end(), below(2));
    if (one_in(3)) std::shuffle(fields.begin(), fields.end(), random_);
    for (const uint32_t field : fields)
      move(space, type, fmt::format("[{}+{}]", address, size * field), stores != one_in(12));
    emit("{}:", skip);
  }

  void move(const std::string& space, std::string_view type, const std::string& place, bool stores) {
    Pool& pool = type.ends_with("64") ? doubles_ : words_;
    std::string data;
    for (int i = 0; i < (type[0] == 'v' ? type[1] - '0' : 1); ++i)
      data += (i == 0 ? "" : ", ") + (stores ? any(pool) : fresh(pool));
    if (type == "u32" && space.size() > std::string_view(".local").size() && one_in(8)) {
      emit("atom{}.add.u32 {}, {}, 3;", space, stores ? "_" : data, place);
    } else if (stores) {
      emit("st{}.{} {}, {{{}}};", space, type, place, data);
    } else {
      emit("ld{}{}.{} {{{}}}, {};", one_in(12) && space == ".global" ? ".volatile" : "", space, type, data, place);
    }
    if (stores) return;
    if (&pool == &doubles_) emit("cvt.u32.u64 {}, {};", fresh(words_), doubles_.names.back());
    fold(words_.names.back());
  }

  void exchange(int depth) {
    const std::string value = any(words_), distance = operand(words_), predicate = condition();
    std::string members = "-1";
    if (depth > 0 || is_out_of_step_ || one_in(2)) emit("activemask.b32 {};", members = temporary('w'));
    const std::string result = target(words_);
    if (one_in(4)) {
      return emit("redux.sync.{} {}, {}, {};",
                  one_of({"add.s32", "min.s32", "max.u32", "and.b32", "or.b32", "xor.b32"}), result, value, members);
    }
    if (one_in(3)) return emit("vote.sync.ballot.b32 {}, {}, {};", result, predicate, members);
    emit("shfl.sync.{}.b32 {}, {}, {}, {}, {};", one_of({"up", "down", "bfly", "idx"}), result, value, distance,
         one_of({"31", "31", "0", "0x181f"}), members);
  }

  // After a barrier that only some lanes meet, others may be waiting at a later one. An exchange that named them would
  // never end.
  void barrier(int depth) {
    if (depth > 0 && !has_divergent_barriers_) return exchange(depth);
    is_out_of_step_ |= depth > 0;
    if (!has_divergent_barriers_ && one_in(2)) {
      const std::string aye = condition();
      return emit("barrier.red.popc.u32 {}, 0, {};", target(words_), aye);
    }
    emit("barrier.sync 0;");
  }

  void body(int depth) {
    const std::array sizes{words_.names.size(), doubles_.names.size()};
    for (uint32_t count = 1 + below(6); count > 0; --count) statement(depth);
    fold(words_.names.back());
    if (one_in(3)) return;  // lanes that skipped the body then read zeros
    words_.names.resize(sizes[0]);
    doubles_.names.resize(sizes[1]);
  }

  void branch(int depth) {
    const std::string otherwise = label(), end = label();
    emit("@{} bra {};", condition(), otherwise);
    ways_out_.push_back(end);
    body(depth + 1);
    emit("bra {};  {}:", end, otherwise);
    if (one_in(2)) body(depth + 1);
    ways_out_.pop_back();
    emit("{}:", end);
  }

  void loop(int depth) {
    const std::string head = label(), next = label(), end = label(), count = temporary('w'), again = temporary('q');
    const std::string start = any(words_), rounds = one_in(2) ? std::to_string(below(12)) : any(words_);
    const std::string induction = fresh(words_);
    emit("mov.u32 {}, {};  and.b32 {}, {}, {};", induction, start, count, rounds, depth == 0 ? 15 : 3);
    if (one_in(8)) emit("@{} bra {};", condition(), next);  // a second way in
    emit("{}:", head);
    ways_out_.insert(ways_out_.end(), {next, end});
    body(depth + 1);
    ways_out_.resize(ways_out_.size() - 2);
    emit("{0}: add.u32 {1}, {1}, {2};", next, induction, one_of<std::string>({"1", "32", "%ntid.x", start}));
    emit("setp.ne.u32 {0}, {1}, 0;  sub.u32 {1}, {1}, 1;  @{0} bra {2};  {3}:", again, count, head, end);
  }

  // Each lane has a list of its own, and few have a long one. The loop may have other ways out.
  void walk_list() {
    const std::string head = label(), next = label(), end = label(), again = temporary('q'), flag = condition();
    const std::string start = temporary('w'), length = temporary('w'), round = temporary('w'), cursor = temporary('d');
    emit("mad.lo.u32 {0}, %i, 77, {1};  and.b32 {2}, {0}, {3};  and.b32 {0}, {0}, 255;", start, any(words_), length,
         one_of({3, 7, 15, 127}));
    emit("mad.wide.u32 {}, {}, 4, %in;  mov.u32 {}, 0;  {}:", cursor, start, round, head);
    const std::string entry = fresh(words_), index = temporary('w'), address = temporary('d');
    emit("ld.global.u32 {0}, [{1}];  and.b32 {2}, {0}, 511;  mad.wide.u32 {3}, {2}, 4, %in;", entry, cursor, index,
         address);
    emit("ld{}.{} {}, [{}];", one_of({".global", ""}), one_of({"u32", "s8"}), fresh(words_), address);
    for (uint32_t count = below(4); count > 0; --count) {
      fold(words_.names.back());
      if (one_in(4)) emit("@{} {};", condition(), one_in(8) ? "exit" : "bra " + (one_in(2) ? next : end));
      one_in(3) ? real_arithmetic() : one_in(3) ? wide_arithmetic() : word_arithmetic();
    }
    emit("selp.u32 {0}, {1}, 5, {2};", index, words_.names.back(), flag);
    fold(index);
    if (one_in(2)) emit("xor.pred {0}, {0}, {1};", flag, condition());
    emit("{0}: add.u64 {1}, {1}, 4;  setp.lt.u32 {2}, {3}, {4};  add.u32 {3}, {3}, 1;", next, cursor, again, round,
         length);
    emit("@{} bra {};  {}:", again, head, end);
  }

  // Stores come between the loads of a record's fields, and change some lanes' fields.
  void sum_record() {
    const std::string index = temporary('w'), record = temporary('d'), total = temporary('d');
    emit("mad.lo.u32 {0}, %i, %nctaid.x, {1};  and.b32 {0}, {0}, {2};", index, any(words_), one_of({63, 511}));
    emit("mad.wide.u32 {}, {}, 4, %in;  mad.wide.u32 {}, %tid.x, 4, %in;", record, index, total);
    for (uint32_t field = 0, count = 2 + below(4); field < count; ++field) {
      emit("ld.global.u32 {}, [{}+{}];", fresh(words_), record, 4 * field);
      fold(words_.names.back());
      emit("st.global.u32 [{}+{}], %sum;", total, one_of({0, 260, 2100}));
    }
  }

  void statement(int depth) {
    constexpr int max_depth = 3;
    --left_;
    const uint32_t roll = below(100);
    if (roll < 6) return words_.names.push_back(lane_index());
    if (roll < 9) return walk_list();
    if (roll < 11) return sum_record();
    if (roll < 34) return word_arithmetic();
    if (roll < 44) return wide_arithmetic();
    if (roll < 54) return real_arithmetic();
    if (roll < 72) return access();
    if (roll < 76) return exchange(depth);
    if (roll < 80) return barrier(depth);
    if (roll < 83) {
      const std::string argument = any(words_);
      const char* callee = one_of({"helper", "%rd0", "tree", "tree"});  // only the first is inlined
      return emit(
          "{{ .param .b32 a;  .param .b32 r;  st.param.b32 [a], {};  call (r), {}, (a);  ld.param.b32 {}, [r]; }}",
          argument, callee, target(words_));
    }
    if (roll < 86 && depth > 0) {
      const std::string predicate = condition();
      return one_in(6) ? emit("st.global.u32 [%mine], %sum;  @{} exit;", predicate)
                       : emit("@{} bra {};", predicate, ways_out_[below(ways_out_.size())]);
    }
    if (depth == max_depth) return word_arithmetic();
    return roll < 94 ? branch(depth) : loop(depth);
  }

  std::mt19937_64 random_;
  int left_;
  const bool has_divergent_barriers_ = !one_in(3);
  bool is_out_of_step_ = false;
  std::string text_;
  Pool words_{'w'};
  Pool doubles_{'d'};
  std::vector<std::string> ways_out_;
  int registers_ = 0;
  int labels_ = 0;
};

}  // namespace

uint64_t effort() {
  const char* factor = std::getenv("DRYWARP_TEST_SEEDS");
  return factor != nullptr ? std::stoull(factor) : 1;
}

std::string random_kernel(uint64_t seed, int statements) { return Writer(seed, statements).write(); }

}  // namespace drywarp::testing
