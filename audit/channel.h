// The line from one thread of a script. python/opsieve/trace/channel.py is the other side.
//
// It sends short JSON messages over a socket. The first names the interpreter, and is answered
// with a memfd, which holds:
//
//   counters of the calls that it does not send; {"counter", "name", "why"} says what one counts
//   the call that is running, as its length and its JSON
//   tensors, and the JSON of each call that has ended; {"at", "size"} says where that is
//
// Each call gets a reply, after which its memory may be used again: "passed"; "never REASON", for
// no more calls of that signature; or "again".
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "devices/shared_memory.h"
#include "triage/audited.h"

namespace opsieve {

class Channel {
 public:
  // Takes over an accepted socket. Throws DeviceError.
  explicit Channel(int socket) : socket_(socket) {}

  // The JSON of the next call, or nothing once the thread has gone.
  std::optional<std::string_view> next_call();
  void reply(std::string_view text) const;
  // After the calls that have been sent, there are no more.
  void stop_listening() const;

  // These are known once next_call() has returned.
  const std::string& python() const { return python_; }
  const std::string& description() const { return description_; }
  std::span<const std::byte> memory() const { return memory_.bytes(); }
  // The JSON of the call that has begun and not ended; empty if there is none.
  std::string_view running_call() const;

  // Any thread may call it.
  void add_counts(std::map<std::string, OverloadCounts>& by_overload) const;

 private:
  void send_memory();

  Descriptor socket_;
  std::string python_;
  std::string description_;
  mutable std::mutex mutex_;  // for the rest
  SharedMemory memory_;
  std::map<size_t, std::pair<std::string, std::string>> counters_;  // the overload and the reason
};

// Accepts the channels of this user's processes.
class Listener {
 public:
  // Throws DeviceError.
  Listener();

  // In Linux's abstract namespace, so that it needs no room on a disk.
  const std::string& address() const { return address_; }
  // Null once it has been stopped, and no more are waiting.
  std::unique_ptr<Channel> accept() const;
  void stop() const;

 private:
  Descriptor socket_;
  std::string address_;
};

}  // namespace opsieve
