#include "check/interim_reports.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>

#include "support/environment.h"

namespace drywarp::check {
namespace {

constexpr const char* socket_variable = "DRYWARP_CHECK_INTERIM";

FileDescriptor local_socket() { return FileDescriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

void serve(int listener, const std::function<std::string(int process)>& report) {
  while (const FileDescriptor client{accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)}) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
      write_all(client.get(), report(peer.pid));
  }
}

}  // namespace

// The system chooses an abstract name: a zero byte, and then five digits.
InterimReports::InterimReports(std::function<std::string(int process)> report) : listener_(local_socket()) {
  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_.get(), generic, sizeof address.sun_family) != 0 || listen(listener_.get(), SOMAXCONN) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0)
    return;
  pass_down(socket_variable, &address.sun_path[1]);
  // Signals are the main thread's.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::jthread(serve, listener_.get(), std::move(report));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

InterimReports::~InterimReports() { shutdown(listener_.get(), SHUT_RDWR); }

std::string InterimReports::ask() {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = environment_value(socket_variable).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const FileDescriptor command = local_socket();
  std::string text;
  if (connect(command.get(), reinterpret_cast<sockaddr*>(&address), sizeof address.sun_family + 1 + length) == 0)
    read_all(command.get(), text);
  return text;
}

}  // namespace drywarp::check
