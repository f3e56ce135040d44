#include "audit/repeater.h"

#include <algorithm>

#include "properties/programs/shrink_program.h"
#include "triage/examine.h"

namespace opsieve {
namespace {

bool fails_as(const Verdict& seen, const Verdict& again) {
  return again.failed() && again.symptom() == seen.symptom();
}

// A case that still lists many values is not stored unasked. Some random ones may fail in their
// place.
void leave_data_out(const Examiner& examiner, Finding& finding) {
  constexpr int64_t kMostValues = 10'000;
  constexpr uint64_t kTries = 16;
  const Confirmed listed = finding.example;
  if (listed_values(listed.c) <= kMostValues) return;
  for (uint64_t seed = 0; seed < kTries; ++seed) {
    const Case c = with_random_values(listed.c, seed << 32U);
    if (const Verdict verdict = examiner.tester.test(c); same_failure(listed.verdict, verdict))
      return examiner.examine({{c, verdict}}, finding);
  }
  finding.example.c = with_random_values(listed.c);
  finding.example.stored = Stored::Ranges;
  finding.unshrunk = "it still needs much of the script's data; --keep-calls stores that";
}

}  // namespace

Finding unrepeated_finding(const FailedCall& call, const AuditOptions& options) {
  Finding finding{.device = call.device,
                  .profile = profile_for(call.device, options.profile).name()};
  set_example(finding, call.unshrunk());
  finding.unshrunk = "the run ended first";
  finding.first_seen = {call.origin, call.verdict.manner, call.verdict.observed,
                        call.verdict.expected};
  return finding;
}

Tester& Repeater::tester_for(const FailedCall& call) {
  const auto started = [&](const std::string& impl) -> Tester& {
    std::unique_ptr<Tester>& tester = testers_[{call.device.name, call.device.python, impl}];
    if (tester != nullptr) return *tester;
    Setup setup{{call.device.name, call.device.python, options_.timeout, impl}};
    setup.profile = profile_for(setup.device, options_.profile);
    tester = std::make_unique<Tester>(setup, deadline_);
    return *tester;
  };
  Tester& tester = started(options_.impl);
  return options_.impl.empty() || tester.has(find_operator(call.whole.op)) ? tester : started("");
}

void Repeater::try_known_examples(Tester& tester, const std::string& op) {
  if (!tried_known_.insert(op).second) return;
  for (KnownIssue& issue : known_) {
    if (issue.trigger.op == op && issue.example) issue.try_example(tester);
  }
}

Finding Repeater::repeat(const FailedCall& call, Finding finding) {
  constexpr int kRuns = 3;
  Tester& tester = tester_for(call);
  finding.device = tester.setup().device;
  finding.device_description = tester.device().description();
  try_known_examples(tester, call.whole.op);
  // A case in another dtype, or that fails in another manner, may be another defect's.
  ShrinkLimits limits{.seconds = options_.shrink_seconds, .dtypes = {DType::Float32, DType::Int64}};
  for (const Tensor* tensor : call.whole.tensors()) limits.dtypes.push_back(tensor->dtype);
  limits.keeps_manner = true;
  if (call.whole.is_program()) limits.seconds *= kLongerForPrograms;
  const Examiner examiner{.tester = tester,
                          .known = known_,
                          .limits = limits,
                          .spares_near_misses = options_.fails.spares_near_misses()};
  const std::vector<Case> candidates = call.candidates();
  Verdict verdict;
  for (const Case& c : candidates) {
    const bool is_last = &c == &candidates.back();
    verdict = tester.test_alone(c);
    for (int run = 1; is_last && run < kRuns && !verdict.failed(); ++run) verdict = tester.test(c);
    if (!fails_as(call.verdict, verdict)) continue;
    Finding shrunk = as_found(tester, {c, verdict});
    examiner.examine({{c, verdict}}, shrunk);
    // Other values may fail by a known issue, while the script's fail by something worse.
    if (!is_last && shrunk.known && !shrunk.known->covers({call.whole, call.verdict})) continue;
    if (!options_.keep_calls) leave_data_out(examiner, shrunk);
    shrunk.first_seen = finding.first_seen;
    shrunk.example.repeats = true;
    return shrunk;
  }
  finding.example.repeats = false;
  finding.unshrunk = verdict.failed() ? "it fails otherwise: " + verdict.observed
                     : verdict.status == Verdict::Status::Unsupported
                         ? "it cannot be run: " + verdict.observed
                     : call.has_values ? "the same call passes"
                                       : "it passes on other values";
  if (call.is_shared)
    finding.unshrunk +=
        "; another process may have written to an operand, which is in shared memory";
  // An issue whose example fails alone does not explain a failure that does not.
  const auto issue = std::ranges::find_if(known_, [&](const KnownIssue& each) {
    return !each.example && each.resembles({{call.whole, call.verdict}});
  });
  if (issue != known_.end()) finding.known = *issue;
  return finding;
}

Finding Repeater::examine(const FailedCall& call, Finding finding) {
  try {
    return repeat(call, finding);
  } catch (const OutOfTime&) {
    return finding;
  } catch (const std::exception& error) {
    finding.unshrunk = "it could not be repeated: " + printable(error.what());
    return finding;
  }
}

}  // namespace opsieve
