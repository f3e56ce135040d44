#include "triage/confirm.h"

#include <algorithm>

namespace opsieve {
namespace {

constexpr int kRunsForRate = 40;
constexpr int kRunsToTrust = 8;

bool is_costly(const Failure& failure) {
  return failure.verdict.kind <= Kind::Hang || !failure.c.before.empty() ||
         numel(frame_of(failure.c)) > (1 << 16);
}

Rate rate_of(Tester& tester, const Failure& failure, int runs) {
  const std::vector<Verdict> verdicts = tester.test(std::vector(runs, failure.c));
  const auto same = [&](const Verdict& verdict) { return same_failure(failure.verdict, verdict); };
  return {static_cast<int>(std::ranges::count_if(verdicts, same)), runs};
}

Confirmed with_rate(Tester& tester, const Failure& failure) {
  const bool slow = failure.verdict.kind == Kind::Hang || numel(frame_of(failure.c)) > (1 << 20);
  return {failure, rate_of(tester, failure, slow ? 2 : kRunsForRate)};
}

// Each variation that hangs costs its whole time limit, so they get a small share of it.
double patience_for(const Verdict& verdict) { return verdict.kind == Kind::Hang ? 0.04 : 1; }

}  // namespace

Verdict test_until(Tester& tester, const Case& c, const Verdict& wanted, int runs) {
  Verdict verdict;
  for (int run = 0; run < runs && !same_failure(wanted, verdict); ++run) {
    verdict = tester.test(c, patience_for(wanted));
  }
  return verdict;
}

Confirmed confirm(Tester& tester, const Failure& failure, std::span<const Case> earlier) {
  if (const Failure alone{failure.c, tester.test_alone(failure.c, patience_for(failure.verdict))};
      same_failure(failure.verdict, alone.verdict)) {
    const bool steady =
        is_costly(alone) || rate_of(tester, alone, kRunsToTrust).failures == kRunsToTrust;
    return steady ? Confirmed{alone} : with_rate(tester, alone);
  }
  Confirmed flaky = with_rate(tester, failure);
  if (flaky.flaky->failures > 0 && flaky.flaky->failures < flaky.flaky->runs - 1) return flaky;

  // It never fails in a fresh worker, or does so every time but the first.
  Failure sequence = failure;
  sequence.c.before = flaky.flaky->failures > 0 ? std::vector{failure.c}
                                                : std::vector(earlier.begin(), earlier.end());
  for (Case& call : sequence.c.before) call.before.clear();
  for (int run = 0; run < 2; ++run) {
    sequence.verdict = tester.test_alone(sequence.c);
    if (!same_failure(failure.verdict, sequence.verdict)) return flaky;
  }
  return {sequence};
}

Confirmed minimize(Tester& tester, const Confirmed& failure, const ShrinkLimits& limits) {
  const Rate rate = failure.flaky.value_or(Rate{1, 1});
  if (rate.failures == 0) return failure;
  // Enough runs that a case with the same rate is missed one time in fifty.
  const int runs = failure.flaky ? 4 * rate.runs / rate.failures : 1;
  const Test test = [&](const Case& c) { return test_until(tester, c, failure.verdict, runs); };
  Failure small = shrink(failure, test, limits);
  if (failure.flaky) return confirm(tester, small, {});
  // Candidates share a worker and hangs get little time, so the last word goes to a proper run.
  small.verdict = tester.test_alone(small.c);
  return same_failure(failure.verdict, small.verdict) ? Confirmed{small} : failure;
}

}  // namespace opsieve
