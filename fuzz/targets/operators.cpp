// The bare libFuzzer target of the operator family OPSIEVE_FAMILY. It takes its device from the
// environment, and stops at the first new finding as any libFuzzer target does.
#include <fmt/core.h>

#include "devices/coverage.h"
#include "fuzz/hooks.h"
#include "reports/reports.h"
#include "search/environment.h"
#include "search/job.h"

namespace opsieve {
namespace {

struct Target {
  Target() {
    for (const Operator& op : all_operators()) {
      if (op.family == Family::OPSIEVE_FAMILY && tester.has(op)) scope.ops.push_back(&op);
    }
    scope.scope.kernels = tester.kernels();
    scope.scope.differentiates = [this](const Operator& op) {
      return tester.has_gradients(op, float_dtypes());
    };
    install_mutator(scope);
    triage.try_known(tester, scope.ops);
  }

  int test(std::string_view text) {
    std::optional<Case> c = scope.read(text);
    if (!c) return -1;
    job.test(Batch{.cases = {*std::move(c)}, .wants_signals = true});
    if (job.cases().empty()) return -1;
    if (job.verdicts()[0].failed()) stop_if_new();
    const Features features = features_of(job.cases()[0], job.traits()[0], job.verdicts()[0]);
    count_features(features);
    count_own_edges(job.verdicts()[0].coverage);
    offer_comparisons(job.verdicts()[0].coverage.comparisons);
    return features.empty() ? -1 : 0;
  }

  void stop_if_new() {
    triage.finish(tester);
    for (const Finding& finding : triage.findings()) {
      if (!finding.is_new()) continue;
      Table rows = describe_finding({.setup = tester.setup()}, finding);
      rows.back() = {"triage", "opsieve triage takes the file that libFuzzer now writes"};
      fmt::print(stderr, "\nnew {}: {}\n{}\n", finding.id, finding.example.verdict.manner,
                 plain_table(rows, "  "));
      std::abort();
    }
  }

  FuzzScope scope;
  Tester tester{setup_from_environment()};
  Triage triage{triage_from_environment()};
  Job job{tester, triage};
};

Target& target() {
  static Target only;
  return only;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  try {
    target();
  } catch (const std::exception& error) {
    fmt::print(stderr, "opsieve: {}\n", error.what());
    std::exit(dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 3);
  }
  // libFuzzer's own limit is too low for a case file. A later -max_len overrides this one.
  static std::string max_len = fmt::format("-max_len={}", kMaxCaseBytes);
  static std::vector<char*> words(*argv, *argv + *argc + 1);
  words.insert(words.begin() + 1, max_len.data());
  *argv = words.data();
  ++*argc;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return target().test({reinterpret_cast<const char*>(data), size});
}
// NOLINTEND(readability-identifier-naming)

}  // namespace opsieve
