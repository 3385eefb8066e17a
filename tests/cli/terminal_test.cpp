// What a user sees of long work on a terminal, and of Ctrl-C.
#include "support/file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

namespace drywarp {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class OnTerminal {
 public:
  OnTerminal(const char* engine, const char* work) {
    int terminal = -1;
    command_ = forkpty(&terminal, nullptr, nullptr, nullptr);
    if (command_ == 0) {
      setenv("TERM", "xterm", 1);
      std::signal(SIGINT, SIG_DFL);
      execl(DRYWARP, DRYWARP, "run", "--engine", engine, "--threads", "1", PROGRAMS "/lasting", work, nullptr);
      _exit(1);
    }
    terminal_ = FileDescriptor(terminal);
  }
  ~OnTerminal() {
    if (command_ > 0) kill(command_, SIGKILL);
  }

  // All that was shown, up to `text` or the program's end.
  const std::string& read_until(std::string_view text) {
    constexpr int patience = 60'000;
    pollfd readable{terminal_.get(), POLLIN};
    std::array<char, 256> bytes{};
    while (shown_.find(text) == std::string::npos && poll(&readable, 1, patience) > 0) {
      const ssize_t count = read(terminal_.get(), bytes.data(), bytes.size());
      if (count <= 0) break;
      shown_.append(bytes.data(), count);
    }
    return shown_;
  }

  // Presses Ctrl-C, and gives the wait status.
  int interrupt() {
    read_until("busy");
    write_all(terminal_.get(), "\x03");
    read_until("the end");
    int status = 0;
    waitpid(std::exchange(command_, 0), &status, 0);
    return status;
  }

  const std::string& shown() const { return shown_; }

 private:
  pid_t command_;
  FileDescriptor terminal_;
  std::string shown_;
};

bool died_by_interrupt(int status) { return WIFSIGNALED(status) && WTERMSIG(status) == SIGINT; }

TEST(Terminal, ShowsProgressAndThenWhatWasInterrupted) {
  for (const char* engine : {"interpreter", "jit"}) {
    OnTerminal run(engine, "kernel");
    EXPECT_THAT(run.read_until("churn<<<4, 32>>>"), ContainsRegex("drywarp: [0-9]+ s, 3 of 4 blocks done: churn"));
    EXPECT_TRUE(died_by_interrupt(run.interrupt()));
    EXPECT_THAT(run.shown(), HasSubstr("interrupted in churn<<<4, 32>>>, with 3 of 4 blocks done"));
    EXPECT_THAT(run.shown(), HasSubstr("lasting.cu:11   warp 0 of block 3"));
  }
}

TEST(Terminal, SaysNothingWhereNoKernelRuns) {
  OnTerminal run("auto", "host");
  EXPECT_TRUE(died_by_interrupt(run.interrupt()));
  EXPECT_EQ(run.shown(), "busy^C");
}

TEST(Terminal, LeavesCtrlCToTheProgramsOwnHandler) {
  const int status = OnTerminal("auto", "own-handler").interrupt();
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 42) << status;
}

}  // namespace
}  // namespace drywarp
