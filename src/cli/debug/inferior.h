// The program that is being debugged: its process, its modules and its launches.
#pragma once

#include <deque>
#include <filesystem>
#include <functional>

#include "debug_protocol/channel.h"
#include "debug_symbols/unit_symbols.h"
#include "support/error.h"

namespace drywarp::debug {

struct Program {
  std::filesystem::path executable;
  std::vector<std::string> arguments;  // the first is its name
  unsigned card_arch = 0;
  std::function<void()> enable_check;  // for the runs that follow
};

using Units = std::vector<const UnitSymbols*>;

// Its symbols are read at their first use, and live until the command ends.
class Module {
 public:
  explicit Module(ModuleLoaded loaded) : loaded_(std::move(loaded)) {}
  // The PTX in an executable's own file, if there is any.
  static Module embedded_in(const Program& program);

  const Units& units() const;
  const UnitSymbols& unit_at(Pc pc) const { return *units().at(pc >> 32); }

 private:
  mutable ModuleLoaded loaded_;
  mutable Units units_;
};

struct Launch : Launched {
  std::shared_ptr<const Module> code;

  // "(3,1)": without the trailing axes that the launch does not use.
  std::string block_name(uint64_t rank) const;
  std::string thread_name(uint32_t rank) const;
  // "thread (3,1) of block 2"
  std::string name_of(Thread thread) const;
  // "gemm<<<(2,2), (4,4)>>>"
  std::string describe() const;
};

using Extent = std::array<uint32_t, 3>;
inline uint64_t volume_of(const Extent& extent) { return uint64_t{extent[0]} * extent[1] * extent[2]; }
inline Extent point_in(const Extent& extent, uint64_t rank) {
  return {uint32_t(rank % extent[0]), uint32_t(rank / extent[0] % extent[1]), uint32_t(rank / extent[0] / extent[1])};
}

// It ends the program if that is still there.
class Inferior {
 public:
  explicit Inferior(const Program& program);
  Inferior(const Inferior&) = delete;
  Inferior& operator=(const Inferior&) = delete;
  ~Inferior();

  // Stops the kernel that is running, or else the next. A second time, if that has not helped, it kills the program.
  // Safe in a signal handler.
  static void interrupt();
  static void kill_running();

  void send(const Request& request) { channel_.send(request); }
  // The next reply that is not about a module. Nothing once the program has ended.
  std::optional<Reply> receive();

  // Throws a Refusal as an Error.
  template <class Answer>
  Answer ask(const Request& request) {
    send(request);
    std::optional<Reply> reply = receive();
    if (!reply) throw Error("The program has ended.");
    if (const auto* refusal = std::get_if<Refusal>(&*reply)) throw Error(refusal->message);
    return std::get<Answer>(std::move(*reply));
  }

  int process() const { return process_; }
  // As waitpid gives it.
  const std::optional<int>& status() const { return status_; }
  // Whether it has exited, and waits only to answer questions.
  bool is_held() const { return is_held_; }
  // The latest, which is last.
  const std::deque<Launch>& launches() const { return launches_; }
  const Launch& launch(uint64_t id) const;
  const std::vector<std::shared_ptr<const Module>>& modules() const { return modules_; }

 private:
  bool take_note(Reply& reply);

  CommandChannel channel_;
  int process_ = 0;
  std::optional<int> status_;
  bool is_held_ = false;
  std::vector<std::shared_ptr<const Module>> modules_;
  std::deque<Launch> launches_;
};

}  // namespace drywarp::debug
