#include "debug_target/provenance.h"

#include "debug_target/inspector.h"
#include "debug_target/slice.h"
#include "isa/memory/address.h"
#include "support/error.h"

namespace drywarp::debug {
namespace {

constexpr size_t most_bytes = 256, most_loads = 32;

struct Writer {
  Moment moment;  // with no launch for a transfer
  Thread thread;
  CallStack stack;
  uint8_t value = 0;  // that the byte had when the replay ended

  bool is_same(const Writer& other) const { return moment == other.moment && thread == other.thread; }
};

using Writers = std::vector<std::optional<Writer>>;  // by byte

// Notes the last writer of each byte before a moment.
class WriterGoal final : public Goal {
 public:
  WriterGoal(const Why& question, std::optional<ptx::Register> reg, Moment end)
      : writers(question.range.size), question_(question), reg_(reg), end_(end) {}

  bool traces(uint64_t /*cluster*/) const override { return reg_ || !is_global(question_.range.address); }
  bool watches(const Range& written) const override { return overlap(written, question_.range); }

  bool stops_at(const Trace& trace) override {
    if (trace.moment() >= end_) return true;
    const Trace::Event& event = trace.event();
    const Range& range = question_.range;
    const Thread own = question_.view.thread;
    const auto writer = [&](Thread thread) { return Writer{trace.moment(), thread, Position::running(trace).stack()}; };
    if (reg_) {
      if (event.site->kind != Site::Kind::instruction || !event.includes(own)) return false;
      if (trace.running_warp().frame().depth != question_.view.depth) return false;
      if (std::ranges::count(event.site->subject().results, ptx::Operand::of(*reg_)) != 0)
        std::ranges::fill(writers, writer(own));
      return false;
    }
    const bool is_private = !is_global(range.address) && !is_shared(range.address);
    for (const Touch& touch : trace.writes()) {
      const Thread thread = thread_of(*event.warp, touch.lane);
      if (!overlap(touch.range, range) || (is_private && thread != own)) continue;
      const uint64_t end = std::min(touch.range.address + touch.range.size, range.address + range.size);
      for (uint64_t at = std::max(touch.range.address, range.address); at < end; ++at)
        writers[at - range.address] = writer(thread);
    }
    return false;
  }

  Writers writers;

 private:
  const Why& question_;
  std::optional<ptx::Register> reg_;
  Moment end_;
};

class Explainer {
 public:
  Explainer(History& history, const Why& question)
      : history_(history),
        question_(question),
        range_(question.range),
        origin_(history.find(question.before.launch != 0 ? question.before.launch : question.view.launch)),
        end_(question.before.launch != 0 ? question.before : origin_.moment()),
        writers_(range_.size) {}

  std::vector<Write> explain(const runtime::Memory& memory) {
    Bytes present;
    if (!question_.reg.empty()) {
      reg_ = Inspector::of(origin_.subject(), origin_.trace(), question_.view).find_register(question_.reg);
    } else if (question_.before.launch == 0) {
      present.resize(range_.size);
      Inspector::of(origin_.subject(), origin_.trace(), question_.view).read(range_.address, present);
    }
    search();

    std::vector<Write> writes;
    for (size_t first = 0, end = 0; first < writers_.size(); first = end) {
      end = first + 1;
      if (!writers_[first]) continue;
      const Writer& writer = *writers_[first];
      while (end < writers_.size() && writers_[end] && writers_[end]->is_same(writer)) ++end;
      Write& write = writes.emplace_back(Write{
          writer.moment.launch, writer.thread, writer.stack, {range_.address + first, end - first, range_.block}});
      write.offset = first;
      if (write.launch == 0) continue;
      for (size_t at = first; at < end && !reg_ && is_global(range_.address); ++at) {
        write.value.push_back(writers_[at]->value);
        write.has_changed_since = write.has_changed_since || (!present.empty() && present[at] != writers_[at]->value);
      }
      add_loads(write, writer.moment, memory);
    }
    return writes;
  }

 private:
  bool is_open(const Journal& journal) const {
    for (size_t at = 0; at < writers_.size(); ++at) {
      if (!writers_[at] && journal.has_written(range_.address + at)) return true;
    }
    return false;
  }

  // The journals tell which stretches of which launches are worth a replay.
  void search() {
    const Subject& subject = origin_.subject();
    if (reg_ || !is_global(range_.address)) return replay(subject, end_.cluster, subject.end_of(end_.cluster));
    for (auto entry = history_.entries().rbegin(); entry != history_.entries().rend(); ++entry) {
      if (entry->replay.get() == &origin_) is_in_past_ = true;
      if (!is_in_past_ && question_.before.launch != 0) continue;
      if (entry->replay) search(*entry->replay);
      for (size_t at = 0; at < writers_.size(); ++at) {
        if (!writers_[at] && entry->transfer.has_written(range_.address + at)) writers_[at].emplace();
      }
    }
  }

  void search(Replay& launch) {
    const Subject& subject = launch.subject();
    const bool is_bounded = &launch == &origin_;
    const uint64_t limit = is_bounded ? subject.end_of(end_.cluster) : subject.clusters();
    uint64_t end = launch.cluster();
    if (end < limit && is_open(launch.pending())) replay(subject, end, subject.end_of(end));
    for (auto each = launch.checkpoints().rbegin(); each != launch.checkpoints().rend(); ++each) {
      if (each->cluster < limit && is_open(each->journal)) replay(subject, each->cluster, std::min(end, limit));
      end = each->cluster;
    }
  }

  void replay(const Subject& subject, uint64_t first, uint64_t end) {
    const bool is_bounded = &subject == &origin_.subject();
    WriterGoal goal(question_, reg_, is_bounded ? end_ : Moment{UINT64_MAX});
    Detour detour(history_, subject.info.id, first);
    detour.run(goal, std::min(end, subject.clusters()));
    const Bytes value = read_range(subject, detour.replay().trace(), range_);
    for (size_t at = 0; at < writers_.size(); ++at) {
      if (writers_[at] || !goal.writers[at]) continue;
      writers_[at] = std::move(goal.writers[at]);
      if (!value.empty()) writers_[at]->value = value[at];
    }
  }

  void add_loads(Write& write, Moment moment, const runtime::Memory& memory) {
    const Subject& subject = history_.find(moment.launch).subject();
    Slice slice(write.thread, moment);
    Detour(history_, moment.launch, moment.cluster).run(slice, subject.end_of(moment.cluster));
    write.loads = std::move(slice).find_loads(write.range, reg_);
    write.earlier_loads = write.loads.size() - std::min(write.loads.size(), most_loads);
    write.loads.erase(write.loads.begin(), write.loads.begin() + ptrdiff_t(write.earlier_loads));
    for (Load& load : write.loads) name(load, subject, memory);
  }

  static void name(Load& load, const Subject& subject, const runtime::Memory& memory) {
    const uint64_t address = load.range.address;
    const machine::Kernel& kernel = subject.forms.traced(subject.info.kernel);
    const auto offer = [&](std::string_view symbol, uint64_t start, uint64_t size) {
      if (address - start >= size) return;
      load.owner = symbol;
      load.base = start;
    };
    if (const auto allocation = memory.find(address)) load.base = allocation->address;
    for (const machine::SharedVariable& variable : kernel.shared_variables()) {
      offer(variable.name, isa::generic_window(ptx::Space::shared) + variable.address,
            variable.is_dynamic ? subject.launch.dynamic_shared : variable.size);
    }
    const std::vector<ptx::Variable>& variables = kernel.program().module().variables;
    for (uint32_t index = 0; index < variables.size(); ++index) {
      const machine::Placement& placement = kernel.program().placement(index);
      offer(variables[index].name, subject.launch.segments[placement.segment] + placement.offset, placement.size);
    }
  }

  History& history_;
  const Why& question_;
  const Range& range_;
  Replay& origin_;
  const Moment end_;
  std::optional<ptx::Register> reg_;
  Writers writers_;
  bool is_in_past_ = false;
};

}  // namespace

std::vector<Write> explain(History& history, const runtime::Memory& memory, const Why& question) {
  if (question.range.size > most_bytes) throw Error("`why` takes at most 256 bytes; ask about one element.");
  return Explainer(history, question).explain(memory);
}

}  // namespace drywarp::debug
