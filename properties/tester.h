// Case in, Verdict out: the one way from a case through a device to the judge.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "devices/device.h"
#include "ops/outputs.h"
#include "oracles/kernel.h"
#include "oracles/profile.h"
#include "oracles/verdict.h"

namespace opsieve {

struct Setup {
  DeviceSpec device;
  std::optional<DeviceSpec> against;  // a reference: failures that it has too are shared
  Profile profile = Profile::load("default");
  bool searching = false;  // its cases are generated, so it judges a smaller sample of a large one
};

// A built-in name or a file, or with none the device's own: `cuda` on CUDA, and else `default`.
Profile profile_for(const DeviceSpec& device, const std::string& chosen = {});

// A batch ends with the case that takes its memory past this.
inline constexpr size_t kBatchBytes = size_t{8} << 20;

struct Failure {
  Case c;
  Verdict verdict;
};

// What can be worked out for a case before it runs.
struct Prepared {
  explicit Prepared(const Case& c) : plan(plan_outputs(c)) {}

  Plan plan;
  std::optional<Staged> staged;
};

class Tester {
 public:
  // Starts the devices; see Device for what it throws and for threads.
  explicit Tester(const Setup& setup, Deadline& deadline = Deadline::never());
  // The same, side by side.
  static std::vector<std::unique_ptr<Tester>> start_several(const Setup& setup, Deadline& deadline,
                                                            int count);

  const Setup& setup() const { return setup_; }
  const Device& device() const { return subject_.device; }
  // Null for a device that takes any call.
  const Kernels* kernels() const { return subject_.kernels ? &*subject_.kernels : nullptr; }
  const Kernel* kernel_for(const Case& c) const { return subject_.kernel_for(c); }
  // How many sets of values are worth running through each signature, which may need compiling.
  int repeats() const;
  // Whether the cases of a batch are compiled as one function.
  bool compiles_together() const { return subject_.compiles_together(); }
  // False for an operator that the device is known to lack.
  bool has(const Operator& op) const;
  // Whether it differentiates the operator in one of these dtypes.
  bool has_gradients(const Operator& op, const DTypes& dtypes) const;

  // The cases share a worker, except that one with earlier calls gets its own. `patience` scales
  // the time limit.
  std::vector<Verdict> test(std::span<const Case> cases, double patience = 1);
  Verdict test(const Case& c, double patience = 1);
  // The same, but it ends after the first hang, or when the time has run out. `prepared` is empty,
  // or has one for each case.
  std::vector<Verdict> test_some(std::span<const Case> cases, std::span<Prepared> prepared = {});
  // Stages the case, unless the device refuses it. Another thread may call it while the device
  // runs.
  void stage_ahead(const Case& c, Prepared& prepared) const;
  // The same, but a failure is not checked apart from the cases that were compiled with it.
  std::vector<Verdict> test_together(std::span<const Case> cases);
  // In a worker that has run nothing but the case's own earlier calls.
  Verdict test_alone(const Case& c, double patience = 1);

  // For Verdict::stores, which takes too long to work out for every failure.
  std::string stores_that_explain(const Failure& failure);

  // The steps of a program as single calls, on the values that they get in eager PyTorch. Empty if
  // that refuses it.
  std::vector<Case> calls_of(const Case& program);

  // The next case gets a worker that has run nothing.
  void retire();
  // Ends the worker that has guard pages, which must not outlive the thread that first needed it.
  void drop_guard_pages() { guarded_.reset(); }

  // If set, it sees each outcome of the device under test, while that is still in memory.
  std::function<void(const Outcome&, const Verdict&)> observer;
  bool wants_signals = false;  // as in Verdict

 private:
  struct NotStarted {};
  enum class Extra : uint8_t { None, Measure, Explain };
  struct Station {
    Station(const DeviceSpec& spec, Deadline& deadline) : device(spec, deadline) {}
    void start();
    const Kernel* kernel_for(const Case& c) const;
    // Why it cannot run the case, or nothing.
    std::string refusal(const Case& c) const;
    Staged stage(const Case& c) const;
    bool compiles_together() const {
      return !device.spec().compile_backend().empty() && device.spec().impl.empty();
    }

    Device device;
    std::optional<Kernels> kernels;
    int64_t cases_of_worker = 0;
  };

  Tester(const Setup& setup, Deadline& deadline, NotStarted);
  void start();

  // The device under test, in the worker that the case asks for.
  Station& subject_for(const Case& c);

  // Null unless it is one of the very cases that `test_some` was given.
  Prepared* prepared_for(const Case& c) const;

  // Each of these adds to `verdicts`, and ends after a hang.
  void run(Station& station, std::span<const Case> cases, double patience,
           std::vector<Verdict>& verdicts);
  void run_unconfirmed(Station& station, std::span<const Case> cases, double patience,
                       std::vector<Verdict>& verdicts);
  void run_uploaded_together(Station& station, std::span<const Case> cases, double patience,
                             std::vector<Verdict>& verdicts);
  // It also ends with a worker that was given several cases to compile or upload together.
  void run_batches(Station& station, std::span<const Case> cases, double patience,
                   std::vector<Verdict>& verdicts, bool uploads_together = false);
  void run_and_judge(Station& station, std::span<const Case> cases, std::span<const Staged> batch,
                     double patience, const std::function<bool(const Verdict&)>& is_last,
                     std::vector<Verdict>& verdicts);
  void run_on_subject(std::span<const Case> cases, double patience, std::vector<Verdict>& verdicts);

  // For a user's own operator: judges it again, by the measured tolerance, if it has no useful
  // bound.
  void fall_back(Station& station, const Case& c, Verdict& verdict, double patience);
  Verdict run_own(Station& station, const Case& c, Extra extra, double patience);

  Verdict alone_on(Station& station, const Case& c, double patience);
  void compare(const Case& c, Verdict& verdict, double patience);

  Setup setup_;
  Deadline& deadline_;
  Station subject_;
  std::optional<Station> guarded_;
  std::optional<Station> reference_;
  std::span<const Case> cases_ahead_;  // during `test_some`
  std::span<Prepared> prepared_;
};

}  // namespace opsieve
