// Runs calls in a worker process, so that a crash or a hang is an outcome like any other.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/io/files.h"
#include "core/outcome.h"
#include "devices/deadline.h"
#include "devices/supervisor.h"

namespace opsieve {

struct DeviceSpec {
  std::string name = "sim";  // as --device takes it
  std::string python = "python3";
  std::optional<double> timeout;  // in seconds, for a small call
  std::string impl;               // a Python file whose functions stand for PyTorch's
  bool guard_pages = false;       // see guard_pages.h

  // "torch" for torch:cuda:1.
  std::string framework() const;
  // "cuda:1" for torch:cuda:1, and "cpu" if the name has no such part.
  std::string hardware() const;
  // Of torch.compile: "inductor", or "aot_eager" for compile:aot_eager. Empty for any other device.
  std::string compile_backend() const;
  bool is_python() const;
  bool may_have_guard_pages() const { return is_python() && hardware() == "cpu"; }
  // Whether a batch can go to it in one copy. That takes DLPack, to cut the copy into storages.
  bool uploads_together() const;
  bool runs_programs() const { return is_python() && impl.empty(); }
  bool compiles_programs() const { return runs_programs() && framework() != "torch"; }
  // The plug-in or the Python file that has the user's own kernels.
  std::optional<std::string> kernel_file() const;
  // Its hardware, if its calls are PyTorch's.
  std::optional<std::string> torch_device() const;
};

// What differs between kinds of device.
struct Backend {
  std::function<void()> supervisor;              // what that process runs; see supervisor.h
  std::string preload;                           // put in the request memory for it to start from
  std::function<bool(std::string_view op)> has;  // null if only a call can tell
  std::function<bool(std::string_view op)> has_gradients;  // likewise
  double timeout = 0;
  double elements_per_timeout = 1 << 22;  // a call gets another timeout for each so many
  int repeats = 1;  // how many sets of values are worth running through each compiled signature
  double first_call_factor = 1;  // scales the timeout of a worker's first call
  bool slow_to_restart = false;  // a fresh worker must import its framework, or compile, again
  std::shared_ptr<TemporaryFolder> cache;  // of a compiler
  std::string message_if_silent;           // the error if the worker ends without a message
};

class Device {
 public:
  // Returns whether to run the rest of the batch. It may return false only for a call that ended
  // its worker.
  using Receiver = std::function<bool(size_t index, const Outcome& outcome)>;

  // Begins to start the device, without waiting. Throws InputError for an unknown name. The calling
  // thread must outlive the device; any one thread at a time may use it.
  explicit Device(const DeviceSpec& spec, Deadline& deadline = Deadline::never());
  // Waits until it is ready, which the description and the manifest need. Throws DeviceError when
  // it will not start, and InputError if the user's file is at fault.
  void start();

  const DeviceSpec& spec() const { return spec_; }
  // Versions and hardware, as the worker reports them.
  const std::string& description() const { return description_; }

  // What it says of its kernels, for read_manifest. Empty if it takes any call.
  const std::string& manifest() const { return manifest_; }

  // False for an operator that it is known to lack.
  bool has(std::string_view op) const { return !backend_.has || backend_.has(op); }
  bool has_gradients(std::string_view op) const {
    return !backend_.has_gradients || backend_.has_gradients(op);
  }
  int repeats() const { return backend_.repeats; }
  bool slow_to_restart() const { return backend_.slow_to_restart; }

  // Gives `receive` each call's outcome, in order, while the worker goes on with the next. After a
  // crash, a hang or a runtime failure the rest go to a fresh worker. Throws OutOfTime, after the
  // outcomes that came in time.
  void run(std::span<const Staged> batch, const Receiver& receive, double timeout_scale = 1);
  // The next call gets a fresh worker.
  void retire();

 private:
  void launch();
  void start_worker();
  double timeout() const { return spec_.timeout.value_or(backend_.timeout); }
  // Runs calls until they or the worker end, and returns how many got an outcome.
  size_t run_on_one_worker(std::span<const Staged> batch, const Receiver& receive,
                           double timeout_scale);
  // Waits for the batch, and meanwhile tells `on_answers` how many calls have been answered.
  // Returns the outcome of the call that ended the worker, if one did.
  std::optional<Outcome> await(std::span<const Staged> batch, double timeout_scale,
                               const std::function<void(size_t)>& on_answers);

  DeviceSpec spec_;
  Backend backend_;
  const Deadline& deadline_;
  SharedMemory request_;
  SharedMemory reply_;
  std::optional<Supervisor> supervisor_;
  std::string description_;
  std::string manifest_;
  pid_t worker_ = 0;
  bool fresh_ = true;
  double seconds_answering_ = 0;
  int64_t elements_answered_ = 0;
};

}  // namespace opsieve
