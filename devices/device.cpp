#include "devices/device.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "core/error.h"
#include "core/stopwatch.h"
#include "devices/guard_pages.h"
#include "devices/plugin.h"
#include "devices/python.h"
#include "devices/signal_name.h"
#include "devices/sim/sim.h"
#include "devices/wire.h"

namespace opsieve {
namespace {

constexpr double kStartSeconds = 300;
constexpr double kImportSeconds = 30;  // with --timeout, a start gets this and three of those
constexpr double kCompileSeconds = 600;
constexpr int kPollMs = 10;

std::string after_colon(const std::string& name) {
  const size_t colon = name.find(':');
  return colon == std::string::npos ? "" : name.substr(colon + 1);
}

Backend backend_for(const DeviceSpec& spec) {
  if (!spec.impl.empty() && !spec.torch_device())
    throw InputError("--impl needs a torch: device, such as torch:cpu");
  if (spec.is_python()) return python_backend(spec);
  if (spec.framework() == "sim") return sim::backend(lower(after_colon(spec.name)));
  if (spec.framework() == "plugin") return plugin_backend(after_colon(spec.name));
  throw InputError(
      unknown("device", spec.name,
              {"sim", "sim:FAULT", "torch:cpu", "torch:cuda", "torch:npu", "inductor:cpu",
               "compile:BACKEND", "jax:cpu", "mlx:cpu", "ort:cpu", "plugin:FILE.so"}));
}

// From the supervisor's "exit" message.
Outcome crash_of(const std::string& message) {
  const auto crash = [](const std::string& how, const std::string& report = {}) {
    return Outcome{.status = Outcome::Status::Crashed, .message = how, .report = report};
  };
  if (!message.starts_with("exit ")) return crash("vanished");
  const Names lines = split(message, '\n');
  if (lines.size() > 2)
    return crash("was stopped by " + lines[1], join({lines.begin() + 2, lines.end()}, "\n"));
  const int status = std::stoi(message.substr(5));
  if (!WIFSIGNALED(status)) {
    return crash(fmt::format("exited with status {}", WEXITSTATUS(status)),
                 lines.size() > 1 ? printable(lines[1], 1000) : "");
  }
  const char* name = signal_name(WTERMSIG(status));
  return crash(name != nullptr ? fmt::format("died of SIG{}", name) : "died of a signal");
}

bool is_about_compiling(const std::optional<std::string>& message) {
  return message == "compiling" || message == "compiled";
}

std::string ending_of(const Outcome& crash) {
  return crash.report.empty() ? crash.message : crash.message + ": " + crash.report;
}

}  // namespace

std::string DeviceSpec::framework() const { return lower(name.substr(0, name.find(':'))); }

std::optional<std::string> DeviceSpec::kernel_file() const {
  if (framework() == "plugin") return after_colon(name);
  return impl.empty() ? std::nullopt : std::optional(impl);
}

std::string DeviceSpec::hardware() const {
  const std::string rest = after_colon(framework() == "compile" ? after_colon(name) : name);
  return rest.empty() ? "cpu" : lower(rest);
}

std::string DeviceSpec::compile_backend() const {
  if (framework() != "compile") return framework() == "inductor" ? "inductor" : "";
  const std::string backend = after_colon(name).substr(0, after_colon(name).find(':'));
  return backend.empty() ? "inductor" : backend;
}

bool DeviceSpec::is_python() const {
  return torch_device() || std::ranges::count(Names{"jax", "mlx", "ort"}, framework()) > 0;
}

bool DeviceSpec::uploads_together() const {
  const std::string type = hardware().substr(0, hardware().find(':'));
  return framework() == "torch" && impl.empty() && hardware() != "cpu" &&
         (type == "cuda" || type == "xpu" || type == "cpu");
}

std::optional<std::string> DeviceSpec::torch_device() const {
  if (framework() != "torch" && compile_backend().empty()) return std::nullopt;
  return hardware();
}

Device::Device(const DeviceSpec& spec, Deadline& deadline)
    : spec_(spec), backend_(backend_for(spec)), deadline_(deadline) {
  deadline.allow_for(timeout());
  launch();
}

void Device::launch() {
  const std::string& preload = backend_.preload;
  std::memcpy(request_.map(preload.size() + 1).data(), preload.c_str(), preload.size() + 1);
  supervisor_.emplace(backend_.supervisor, request_, reply_);
}

void Device::start() {
  start_worker();
  const std::span<const std::byte> reply = reply_.map();
  const char* const text = reinterpret_cast<const char*>(reply.data());
  manifest_.assign(text, strnlen(text, reply.size()));
}

void Device::start_worker() {
  if (!supervisor_) launch();
  send_message(supervisor_->socket(), "start");
  const bool again = !description_.empty();
  const double limit = spec_.timeout ? kImportSeconds + 3 * *spec_.timeout : kStartSeconds;
  const Stopwatch waited;
  std::optional<std::string> message;
  while (!message && waited.seconds() < limit && !deadline_.overdue()) {
    if (again && deadline_.left_for_calls() < 0) throw OutOfTime();
    message = receive_message(supervisor_->socket(), kPollMs);
  }
  const std::string reply = message.value_or(fmt::format(
      "error it was still loading{} after {:.0f} s; {}",
      spec_.kernel_file() ? " " + *spec_.kernel_file() + " or its libraries" : "", waited.seconds(),
      deadline_.interrupted() ? "the run was interrupted" : "a larger --timeout gives it longer"));
  if (reply.starts_with("refused "))
    throw InputError(spec_.kernel_file().value_or(spec_.name) + ": " + reply.substr(8));
  if (!reply.starts_with("ready ")) {
    const std::string cause = reply.starts_with("error ") ? printable(reply.substr(6), 2000)
                              : reply.empty()             ? backend_.message_if_silent
                                              : "its worker " + ending_of(crash_of(reply));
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
  // One that is stuck in a driver may take long to die.
  while ((!message || message == "done" || is_about_compiling(message)) && !deadline_.overdue())
    message = receive_message(supervisor_->socket(), kPollMs);
  if (!message || !message->starts_with("exit ")) supervisor_.reset();
}

std::optional<Outcome> Device::await(std::span<const Staged> batch, double timeout_scale,
                                     const std::function<void(size_t)>& on_answers) {
  const bool first_batch = std::exchange(fresh_, false);
  int64_t current = 0;
  bool compiling = false;
  const auto answered = [&] {
    return std::clamp<int64_t>(replies_done(reply_), 0, std::ssize(batch) - 1);
  };
  for (Stopwatch on_current;;) {
    // It keeps one behind, since Python has no fence to put between an answer and the count.
    on_answers(std::max<int64_t>(current - 1, 0));
    const int wait_ms = answered() > current ? 0 : on_current.seconds() < 0.02 ? 1 : kPollMs;
    const std::optional<std::string> message = receive_message(supervisor_->socket(), wait_ms);
    if (message == "done") return std::nullopt;
    if (is_about_compiling(message)) {
      compiling = message == "compiling";
      on_current = {};
    } else if (message) {
      worker_ = 0;
      if (message->empty()) supervisor_.reset();
      if (spec_.guard_pages &&
          message->starts_with(fmt::format("exit {}\n", kExitOnStrayWrite << 8)))
        return Outcome{.status = Outcome::Status::HitGuardPage};
      return crash_of(*message);
    }
    const int64_t done = answered();
    const bool moved_on = std::exchange(current, done) != done;
    if (moved_on) on_current = {};
    const double usual =
        timeout() * timeout_scale *
        (1 + static_cast<double>(batch[current].elements) / backend_.elements_per_timeout);
    const double limit =
        compiling ? std::max(usual, kCompileSeconds)
                  : usual * (first_batch && current == 0 ? backend_.first_call_factor : 1);
    const double waited = on_current.seconds();
    const bool over = deadline_.overdue() || (moved_on && deadline_.left_for_calls() < 0);
    if (waited <= limit && !over) continue;
    retire();
    // The end of the run may cut a call off before its time limit. It still counts as a hang if it
    // has taken far longer, for its size, than the calls before it.
    constexpr double kSlowdownOfAHang = 20;
    const double expected = elements_answered_ == 0
                                ? usual
                                : seconds_answering_ *
                                      static_cast<double>(batch[current].elements) /
                                      static_cast<double>(elements_answered_);
    const double enough =
        compiling
            ? limit
            : std::min(usual, std::max(timeout() * timeout_scale, kSlowdownOfAHang * expected));
    // It may also have answered at the last moment.
    if (waited <= enough || replies_done(reply_) > current) return std::nullopt;
    return Outcome{.status = Outcome::Status::Hung,
                   .message = fmt::format("no answer in {:.3g} s", std::min(limit, waited))};
  }
}

size_t Device::run_on_one_worker(std::span<const Staged> batch, const Receiver& receive,
                                 double timeout_scale) {
  const std::vector<std::span<std::byte>> memories =
      write_requests(batch, spec_.is_python(), request_);
  reset_replies(reply_);
  send_message(supervisor_->socket(), "run");
  const Stopwatch answering;
  ReplyReader replies(reply_);
  size_t given = 0;
  bool ends_worker = false;
  const auto give_up_to = [&](size_t count) {
    for (Outcome* outcome = nullptr; given < count && (outcome = replies.read()) != nullptr;
         ++given) {
      outcome->memory = memories[given];
      ends_worker = retires(outcome->status);
      receive(given, *outcome);
    }
  };
  std::optional<Outcome> fatal = await(batch, timeout_scale, give_up_to);
  if (worker_ != 0) {
    seconds_answering_ += answering.seconds();
    for (const Staged& call : batch) elements_answered_ += call.elements;
  }
  // A worker that dies after its last answer is blamed on that call.
  const size_t done = std::clamp<int64_t>(replies_done(reply_), static_cast<int64_t>(given),
                                          std::ssize(batch) - (fatal ? 1 : 0));
  if (done == 0 && !fatal && worker_ == 0) throw OutOfTime();
  give_up_to(done);
  if (given < done || (done == 0 && !fatal))
    fatal = {.status = Outcome::Status::Crashed, .message = "damaged its reply"};
  if (fatal) receive(given++, *fatal);
  if (fatal || ends_worker) retire();
  request_.trim();
  reply_.trim();
  return given;
}

void Device::run(std::span<const Staged> batch, const Receiver& receive, double timeout_scale) {
  bool wanted = true;
  for (size_t next = 0; next < batch.size() && wanted;) {
    if (deadline_.left_for_calls() < 0) throw OutOfTime();
    if (worker_ == 0) start_worker();
    const auto pass_on = [&](size_t i, const Outcome& outcome) {
      return wanted = receive(next + i, outcome);
    };
    try {
      next += run_on_one_worker(batch.subspan(next), pass_on, timeout_scale);
    } catch (...) {
      retire();  // it may still be at work on the batch
      throw;
    }
  }
}

}  // namespace opsieve
