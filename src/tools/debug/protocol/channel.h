// The two pipes between the command and the process that it debugs. They have no name, and no port.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "debug_protocol/messages.h"
#include "support/file.h"
#include "support/mailbox.h"

namespace drywarp::debug {

// The command's end, for the processes that it starts from now on.
class CommandChannel {
 public:
  CommandChannel();

  void send(const Request& request);
  // Nothing if none has come in that time.
  std::optional<Reply> receive(int milliseconds);

  // Asks the kernel that runs, or else the next, to stop. Returns whether an earlier such wish is still open. Safe in a
  // signal handler.
  static bool interrupt();
  static void withdraw_interrupt();

 private:
  struct Pipe {
    Pipe();
    FileDescriptor out, in;
  };

  Pipe requests_, replies_;
  FileDescriptor seat_ = anonymous_file("seat");  // locked by the one process that is being debugged
  std::string received_;
};

// The process's end. It ends the process if the command has gone.
class TargetChannel {
 public:
  static bool is_offered();
  // Null while another process has the command's attention.
  static std::unique_ptr<TargetChannel> attach();

  void send(const Reply& reply);
  Request receive();
  bool is_interrupted() const { return interrupt_->load(std::memory_order_relaxed) != 0; }

 private:
  FileDescriptor requests_, replies_, seat_;
  const std::atomic<uint64_t>* interrupt_ = nullptr;
  std::string received_;
};

}  // namespace drywarp::debug
