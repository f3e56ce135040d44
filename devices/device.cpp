#include "devices/device.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "core/error.h"
#include "core/stopwatch.h"
#include "devices/python.h"
#include "devices/sim/sim.h"
#include "devices/wire.h"

namespace opsieve {
namespace {

constexpr double kStartSeconds = 300;
constexpr int kPollMs = 10;

std::string framework_of(const std::string& name) { return lower(name.substr(0, name.find(':'))); }

std::string after_colon(const std::string& name) {
  const size_t colon = name.find(':');
  return colon == std::string::npos ? "" : lower(name.substr(colon + 1));
}

Backend backend_for(const DeviceSpec& spec) {
  if (const auto device = spec.torch_device()) return torch_backend(spec.python, *device);
  if (framework_of(spec.name) == "sim") return sim::backend(after_colon(spec.name));
  throw InputError(
      unknown("device", spec.name, {"sim", "sim:FAULT", "torch:cpu", "torch:cuda", "torch:npu"}));
}

std::string how_it_ended(const std::string& message) {
  if (!message.starts_with("exit ")) return "vanished";
  const int status = std::stoi(message.substr(5));
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? fmt::format("died of SIG{}", name) : "died of a signal";
}

}  // namespace

std::optional<std::string> DeviceSpec::torch_device() const {
  if (framework_of(name) != "torch") return std::nullopt;
  return after_colon(name).empty() ? "cpu" : after_colon(name);
}

Device::Device(const DeviceSpec& spec) : spec_(spec), backend_(backend_for(spec)) {
  start_worker();
}

void Device::start_worker() {
  if (!supervisor_) {
    const std::string& preload = backend_.preload;
    std::memcpy(request_.map(preload.size() + 1).data(), preload.c_str(), preload.size() + 1);
    supervisor_.emplace(backend_.supervisor, request_, reply_);
  }
  send_message(supervisor_->socket(), "start");
  std::optional<std::string> message;
  for (const Stopwatch waited; !message && waited.seconds() < kStartSeconds;) {
    message = receive_message(supervisor_->socket(), 1000);
  }
  const std::string reply = message.value_or("error it did not answer in time");
  if (!reply.starts_with("ready ")) {
    const std::string cause = reply.starts_with("error ") ? printable(reply.substr(6), 2000)
                              : reply.empty()             ? backend_.if_silent
                                                          : "its worker " + how_it_ended(reply);
    throw DeviceError(fmt::format("{} would not start: {}", printable(spec_.name), cause));
  }
  size_t digits = 0;
  worker_ = std::stoi(reply.substr(6), &digits);
  description_ = printable(reply.substr(6 + digits + 1));
  fresh_ = true;
}

void Device::retire() {
  if (worker_ == 0 || fresh_) return;
  kill(std::exchange(worker_, 0), SIGKILL);
  std::optional<std::string> message;
  while (!message || message == "done") message = receive_message(supervisor_->socket(), -1);
  if (message->empty()) supervisor_.reset();
}

std::optional<Outcome> Device::await(std::span<const Staged> batch, double patience) {
  const bool first_batch = std::exchange(fresh_, false);
  int64_t current = 0;
  for (Stopwatch on_current;;) {
    const std::optional<std::string> message = receive_message(supervisor_->socket(), kPollMs);
    if (message == "done") return std::nullopt;
    if (message) {
      worker_ = 0;
      if (message->empty()) supervisor_.reset();
      return Outcome{.status = Outcome::Status::Crashed, .message = how_it_ended(*message)};
    }
    const int64_t done = std::clamp<int64_t>(replies_done(reply_), 0, std::ssize(batch) - 1);
    if (std::exchange(current, done) != done) on_current = {};
    const double limit = spec_.timeout.value_or(backend_.timeout) * patience *
                         (1 + static_cast<double>(batch[current].elements) / (1 << 22)) *
                         (first_batch && current == 0 ? backend_.first_call_factor : 1);
    if (on_current.seconds() > limit) {
      retire();
      if (replies_done(reply_) > current) return std::nullopt;  // it answered at the last moment
      return Outcome{.status = Outcome::Status::Hung,
                     .message = fmt::format("no answer in {:.2g} s", limit)};
    }
  }
}

void Device::run(std::span<const Staged> batch, const Receiver& receive, double patience) {
  for (size_t next = 0; next < batch.size();) {
    if (worker_ == 0) start_worker();
    const std::span<const Staged> rest = batch.subspan(next);
    const std::vector<std::span<std::byte>> memories = write_requests(rest, request_);
    reset_replies(reply_);
    send_message(supervisor_->socket(), "run");
    std::optional<Outcome> fatal = await(rest, patience);

    // A worker that dies after its last answer is blamed on that call.
    const size_t done =
        std::clamp<int64_t>(replies_done(reply_), 0, std::ssize(rest) - (fatal ? 1 : 0));
    std::vector<Outcome> outcomes = read_replies(reply_, done);
    if (outcomes.size() < done || (done == 0 && !fatal)) {
      fatal = {.status = Outcome::Status::Crashed, .message = "damaged its reply"};
    }
    for (size_t i = 0; i < outcomes.size(); ++i) outcomes[i].memory = memories[i];
    if (fatal) outcomes.push_back(*std::move(fatal));
    for (const Outcome& outcome : outcomes) receive(next++, outcome);
    if (retires(outcomes.back().status)) retire();
    request_.trim();
    reply_.trim();
  }
}

}  // namespace opsieve
