#include "debugger/inferior.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "fatbin/device_code.h"
#include "support/demangle.h"
#include "support/hash.h"
#include "support/process.h"
#include "support/report.h"

namespace drywarp::debug {
namespace {

std::atomic<int> running_process = 0;  // while the command waits for it

std::string coordinates(const Extent& point, const Extent& extent) {
  const size_t axes = extent[2] > 1 ? 3 : extent[1] > 1 ? 2 : 1;
  return axes == 1 ? std::to_string(point[0])
                   : fmt::format("({})", fmt::join(point.begin(), point.begin() + axes, ","));
}

}  // namespace

Module Module::embedded_in(const Program& program) {
  ModuleLoaded loaded;
  const MappedFile file(program.executable);
  if (!fatbin::ElfFile::has_magic(file.bytes())) return Module(loaded);
  const fatbin::ElfFile elf(file.bytes());
  for (const fatbin::Container& container : read_containers(elf)) {
    const fatbin::Image* image = container.best_ptx(program.card_arch);
    if (image == nullptr || is_device_runtime(container)) continue;
    loaded.names.push_back(program.arguments[0]);
    loaded.texts.push_back(image->contents());
  }
  return Module(std::move(loaded));
}

const Units& Module::units() const {
  static auto& known = *new std::map<std::string, std::unique_ptr<const UnitSymbols>>;
  while (units_.size() < loaded_.texts.size()) {
    std::string& text = loaded_.texts[units_.size()];
    auto& unit = known[Hasher().add(text).hex()];
    if (!unit) unit = std::make_unique<UnitSymbols>(ptx::Source{loaded_.names.at(units_.size()), text});
    units_.push_back(unit.get());
    std::string().swap(text);
  }
  return units_;
}

std::string Launch::block_name(uint64_t rank) const { return coordinates(point_in(grid, rank), grid); }
std::string Launch::thread_name(uint32_t rank) const { return coordinates(point_in(block, rank), block); }

std::string Launch::name_of(Thread thread) const {
  return fmt::format("thread {} of block {}", thread_name(thread.index), block_name(thread.block));
}

std::string Launch::describe() const {
  return fmt::format("{}<<<{}, {}>>>", function_name(kernel), coordinates(grid, grid), coordinates(block, block));
}

Inferior::Inferior(const Program& program) {
  CommandChannel::withdraw_interrupt();
  const std::vector<char*> arguments = null_terminated(program.arguments);
  signal(SIGCHLD, SIG_DFL);  // were it ignored, the program's status would be lost
  process_ = fork();
  if (process_ < 0) throw_system_error("start", program.arguments[0]);
  if (process_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  signal(SIGINT, SIG_IGN);  // Ctrl-C is for the debugger
  execv(program.executable.c_str(), arguments.data());
  write_all(STDERR_FILENO, "drywarp: error: the program cannot be started; its interpreter may be missing\n");
  _exit(failure_status);
}

Inferior::~Inferior() {
  if (status_) return;
  if (is_held_) {
    send(Resume{});
  } else {
    kill(process_, SIGKILL);
  }
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Inferior::interrupt() {
  if (CommandChannel::interrupt()) kill_running();
}

void Inferior::kill_running() {
  if (const int process = running_process; process != 0) kill(process, SIGKILL);
}

std::optional<Reply> Inferior::receive() {
  constexpr int patience = 10;  // in milliseconds
  std::optional<Reply> reply;
  for (running_process = status_ ? 0 : process_; !status_ && (!reply || take_note(*reply));) {
    reply = channel_.receive(patience);
    if (int status = 0; !reply && waitpid(process_, &status, WNOHANG) == process_) status_ = status;
  }
  running_process = 0;
  return reply;
}

// Returns whether that is all that the reply needs.
bool Inferior::take_note(Reply& reply) {
  if (auto* loaded = std::get_if<ModuleLoaded>(&reply)) {
    if (loaded->number == 0) launches_.clear();  // they are another process's
    modules_.resize(loaded->number);
    modules_.push_back(std::make_shared<Module>(std::move(*loaded)));
    return true;
  }
  if (const auto* wanted = std::get_if<StatementsWanted>(&reply)) {
    std::vector<Statement> statements;
    const Units& units = modules_.at(wanted->module)->units();
    for (uint32_t unit = 0; unit < units.size(); ++unit)
      std::ranges::move(units[unit]->statements(unit), std::back_inserter(statements));
    send(statements);
    return true;
  }
  if (const auto* launched = std::get_if<Launched>(&reply)) {
    constexpr size_t most_launches = 128;
    if (launches_.size() == most_launches) launches_.pop_front();
    launches_.push_back({*launched, modules_.at(launched->module)});
  }
  const auto* exiting = std::get_if<Exiting>(&reply);
  is_held_ = is_held_ || (exiting != nullptr && exiting->process == process_);
  if (exiting == nullptr || is_held_) return false;
  send(Resume{});  // its parent is waiting for it
  return true;
}

const Launch& Inferior::launch(uint64_t id) const {
  const auto found = std::ranges::find(launches_, id, &Launch::id);
  if (found == launches_.end()) throw Error("That launch is no longer remembered.");
  return *found;
}

}  // namespace drywarp::debug
