// The command line, as typed and as understood.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/io/case_file.h"
#include "search/sources.h"

namespace opsieve {

enum ExitStatus : uint8_t { kNothingNew = 0, kNewFinding = 1, kBadInput = 2, kNotChecked = 3 };

struct Options {
  std::string command;
  std::vector<Path> paths;
  Names devices;
  Names pythons;
  std::string impl;
  std::string against;
  Names device_options;
  std::optional<double> timeout;
  Names ops;
  Names dtypes;
  Names only;
  std::optional<int64_t> max_elements;
  std::optional<int64_t> cases;
  std::optional<int64_t> min_cases;
  std::optional<double> time;
  uint64_t seed = 1;
  std::string shard = "0/1";
  Path corpus;
  Path remember;
  bool stop_early = false;
  bool exhaustive = false;
  Names script;  // the command to record or audit
  std::string steps;
  Names modules;
  std::string budget;
  int64_t sample = 0;
  bool every_call = false;
  bool keep_calls = false;
  bool attach = false;
  int jobs = 1;
  double shrink_time = ShrinkLimits{}.seconds;
  int64_t memory_limit = kDefaultMemoryLimit;
  std::string profile;      // empty for each device's own
  std::vector<Path> known;  // --accept adds to the last
  bool accept = false;
  Names fail_on;
  Path out;
  bool json = false;
  bool markdown = false;
  bool aten = false;

  // Each of these throws InputError for an unknown name.

  // One for each device, and for a PyTorch device one for each interpreter.
  std::vector<Setup> setups() const;
  // Whether a device has the user's own kernels, which may add operators once it has started.
  bool has_kernel_file() const;
  // Whether --only leaves "calls", "gradients" or "programs".
  bool wants(const std::string& kind) const;
  // Unasked, it does on a device that compiles them, unless --op narrows the run.
  bool draws_programs(const DeviceSpec& device) const;
  Scope scope() const;
  Path corpus_or_default() const { return corpus.empty() ? "opsieve-corpus" : corpus; }
  // Those asked for that have a dtype in scope.
  std::vector<const Operator*> operators() const;
  Args parsed_device_options() const;
  Shard parsed_shard() const;
  FailOn parsed_fail_on() const;
};

// Returns the exit status instead when there is nothing to run, as after --help.
std::variant<Options, int> parse_options(int argc, const char* const* argv);

}  // namespace opsieve
