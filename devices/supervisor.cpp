#include "devices/supervisor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <vector>

#include "core/error.h"
#include "core/text.h"

namespace opsieve {
namespace {

// closefrom() needs glibc 2.34. Trying every number is a last resort: there can be 2^30.
void close_from(int first) {
  std::error_code error;
  std::vector<int> in_use;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error))
    in_use.push_back(std::stoi(entry.path().filename().string()));
  for (const int fd : in_use) {
    if (fd >= first) close(fd);
  }
  if (!error) return;
  for (int fd = first, limit = getdtablesize(); fd < limit; ++fd) close(fd);
}

// Leaves the child with the three descriptors of the protocol, and with nothing that could disturb
// the terminal or outlive the tool.
void isolate(std::array<int, 3> descriptors) {
  constexpr int kOutOfTheWay = 100;
  for (int& fd : descriptors) fd = fcntl(fd, F_DUPFD, kOutOfTheWay);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  for (int i = 0; i < 3; ++i) dup2(descriptors[i], kSocketFd + i);
  close_from(kReplyFd + 1);
  setsid();  // Ctrl-C is for the tool: in a worker it would look like a crash
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGFPE, SIGSEGV}) std::signal(number, SIG_DFL);
}

}  // namespace

void send_message(int socket, std::string_view message) {
  // A failure shows as the end of the other side, on the next receive.
  while (send(socket, message.data(), message.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

std::optional<std::string> receive_message(int socket, int timeout_ms) {
  pollfd waiting{socket, POLLIN, 0};
  if (timeout_ms >= 0 && poll(&waiting, 1, timeout_ms) <= 0) return std::nullopt;
  std::array<char, 16384> message;
  const ssize_t size = recv(socket, message.data(), message.size(), 0);
  if (size < 0 && errno == EINTR) return std::nullopt;
  return std::string(message.data(), std::max<ssize_t>(size, 0));
}

void supervise(const std::function<void()>& worker,
               const std::function<std::string()>& exit_report) {
  for (std::optional<std::string> message; message != "";
       message = receive_message(kSocketFd, -1)) {
    if (message != "start") continue;
    const pid_t pid = fork();
    if (pid < 0) return;
    if (pid == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      try {
        worker();
      } catch (const InputError& error) {
        send_message(kSocketFd, "refused " + printable(error.what(), 2000));
      } catch (const DeviceError& error) {
        send_message(kSocketFd, "error " + printable(error.what(), 2000));
      }
      _exit(0);
    }
    int status = 0;
    waitpid(pid, &status, 0);
    send_message(kSocketFd, fmt::format("exit {}\n{}", status, exit_report ? exit_report() : ""));
  }
}

void send_ready(const std::string& description, const std::string& manifest) {
  SharedMemory reply(dup(kReplyFd));
  std::memcpy(reply.map(manifest.size() + 1).data(), manifest.c_str(), manifest.size() + 1);
  send_message(kSocketFd, fmt::format("ready {} {}", getpid(), printable(description, 1000)));
}

Supervisor::Supervisor(const std::function<void()>& body, const SharedMemory& request,
                       const SharedMemory& reply) {
  std::array<int, 2> ends{-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  socket_.reset(ends[0]);
  const Descriptor other_end(ends[1]);
  if (paired) pid_ = fork();
  if (pid_ < 0) {
    throw DeviceError("cannot start a worker: " + std::generic_category().message(errno));
  }
  if (pid_ > 0) return;
  isolate({ends[1], request.fd(), reply.fd()});
  // An exception must not unwind into the code of the process that this one was forked from.
  [&]() noexcept { body(); }();
  _exit(0);
}

Supervisor::~Supervisor() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);  // in case it has no group yet
  waitpid(pid_, nullptr, 0);
}

}  // namespace opsieve
