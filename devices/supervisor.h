// The process that starts workers and reports how they end. A fork from it is far cheaper than
// starting a framework again.
//
// The tool, the supervisor and the current worker talk in short messages over one socket:
//
//   "start"                    to the supervisor, which ignores anything else
//   "ready PID DESCRIPTION"    from a new worker, or "error TEXT" if the device will not start, or
//                              "refused TEXT" if the user's file is at fault
//   "run", answered by "done"  a batch lies in shared memory
//   "compiling", "compiled"    from a worker during a batch: the time between them is no hang
//   "exit STATUS"              from the supervisor: the worker's wait status, and on several
//                              more lines what a sanitizer said, or on one why it ended itself
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "devices/shared_memory.h"

namespace opsieve {

// The descriptors that the supervisor and its workers find open.
inline constexpr int kSocketFd = 3;
inline constexpr int kRequestFd = 4;
inline constexpr int kReplyFd = 5;

void send_message(int socket, std::string_view message);
// Nothing on a timeout, and an empty message once the other side has gone. -1 waits for ever.
std::optional<std::string> receive_message(int socket, int timeout_ms);

// The main loop of a supervisor whose workers are C++ functions. If a worker throws before
// send_ready(), the device has failed to start. `exit_report` gives the text for the "exit"
// message.
void supervise(const std::function<void()>& worker,
               const std::function<std::string()>& exit_report = {});
// In a worker: sends "ready". A worker with kernels of the user's leaves their manifest in the
// reply memory.
void send_ready(const std::string& description, const std::string& manifest = {});

class Supervisor {
 public:
  // Runs `body` in a new process, which ends with the thread that makes this object. What it prints
  // goes to standard error.
  Supervisor(const std::function<void()>& body, const SharedMemory& request,
             const SharedMemory& reply);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  // Ends it and all its workers.
  ~Supervisor();

  int socket() const { return socket_.get(); }

 private:
  Descriptor socket_;
  pid_t pid_ = -1;
};

}  // namespace opsieve
