#include "audit/channel.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "core/io/json.h"
#include "devices/supervisor.h"

namespace opsieve {
namespace {

constexpr size_t kRunningAt = 1 << 17;

std::string_view text_at(std::span<const std::byte> memory, size_t at, size_t size) {
  if (at > memory.size() || size > memory.size() - at) throw InputError("a call is cut short");
  return {reinterpret_cast<const char*>(memory.data()) + at, size};
}

}  // namespace

// Many builds of Python cannot make a memfd themselves.
void Channel::send_memory() {
  const int fd = memory_.fd();
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &message, MSG_NOSIGNAL));
}

std::optional<std::string_view> Channel::next_call() {
  for (bool was_empty = false;;) {
    const std::optional<std::string> text = receive_message(socket_.get(), -1);
    if (!text) continue;
    const std::scoped_lock lock(mutex_);
    memory_.map();
    // A thread that leaves replies unread resets the socket, which is reported ahead of its calls.
    if (text->empty() && std::exchange(was_empty, true)) return std::nullopt;
    if (text->empty()) continue;
    const Json message = Json::parse(*text);
    if (message.contains("at")) return text_at(memory(), message["at"], message.at("size"));
    if (message.contains("counter")) {
      counters_[message["counter"].get<size_t>()] = {message.at("name"), message.at("why")};
    } else {
      python_ = message.at("python");
      description_ = printable(message.at("description").get<std::string>());
      send_memory();
    }
  }
}

void Channel::reply(std::string_view text) const { send_message(socket_.get(), text); }

void Channel::stop_listening() const { shutdown(socket_.get(), SHUT_RD); }

std::string_view Channel::running_call() const {
  return text_at(memory(), kRunningAt + sizeof(size_t), load_as<size_t>(&memory()[kRunningAt]));
}

void Channel::add_counts(std::map<std::string, OverloadCounts>& by_overload) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [counter, counted] : counters_) {
    const size_t at = counter * sizeof(int64_t);
    const int64_t calls = at < kRunningAt ? load_as<int64_t>(&memory()[at]) : 0;
    if (calls > 0) by_overload[counted.first].not_judged[counted.second] += calls;
  }
}

Listener::Listener() : socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) {
  sockaddr_un own{.sun_family = AF_UNIX};
  auto* const generic = reinterpret_cast<sockaddr*>(&own);
  socklen_t size = sizeof own;
  // Bound to no name, it is given one that is free.
  if (bind(socket_.get(), generic, sizeof own.sun_family) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0 || getsockname(socket_.get(), generic, &size) != 0)
    throw DeviceError("cannot open a socket: " + std::generic_category().message(errno));
  address_ = &own.sun_path[1];
}

std::unique_ptr<Channel> Listener::accept() const {
  while (true) {
    const auto accepted = static_cast<int>(
        TEMP_FAILURE_RETRY(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    if (accepted < 0 && errno == EINVAL) return nullptr;
    if (accepted < 0)
      throw DeviceError("cannot accept a process: " + std::generic_category().message(errno));
    auto channel = std::make_unique<Channel>(accepted);
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
      return channel;
  }
}

void Listener::stop() const { shutdown(socket_.get(), SHUT_RD); }

}  // namespace opsieve
