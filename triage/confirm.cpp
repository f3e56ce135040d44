#include "triage/confirm.h"

#include <algorithm>

#include "ops/geometry/loop_nest.h"
#include "properties/programs/shrink_program.h"

namespace opsieve {
namespace {

constexpr int kRunsForRate = 40;
constexpr int kRunsToConfirm = 8;

bool is_costly(const Failure& failure) {
  return failure.verdict.retired || !failure.c.before.empty() ||
         numel(loop_lengths(failure.c)) > (1 << 16);
}

Rate rate_of(Tester& tester, const Failure& failure, int runs) {
  const std::vector<Verdict> verdicts = tester.test(std::vector(runs, failure.c));
  const auto same = [&](const Verdict& verdict) { return same_failure(failure.verdict, verdict); };
  return {static_cast<int>(std::ranges::count_if(verdicts, same)), runs};
}

Confirmed with_rate(Tester& tester, const Failure& failure) {
  const bool slow =
      failure.verdict.kind == Kind::Hang || numel(loop_lengths(failure.c)) > (1 << 20);
  return {failure, rate_of(tester, failure, slow ? 2 : kRunsForRate)};
}

// The failure after the calls in `before`, if it needs them. It runs several rounds, so that a
// flaky failure is seldom mistaken for one that does.
std::optional<Failure> fails_only_after(Tester& tester, const Failure& failure,
                                        std::span<const Case> before) {
  constexpr int kRounds = 4;
  Failure sequence = failure;
  sequence.c.before.assign(before.begin(), before.end());
  for (Case& call : sequence.c.before) call.before.clear();
  for (int round = 0; round < kRounds; ++round) {
    sequence.verdict = tester.test_alone(sequence.c);
    if (!same_failure(failure.verdict, sequence.verdict) ||
        same_failure(failure.verdict, tester.test_alone(failure.c)))
      return std::nullopt;
  }
  return sequence;
}

// A write out of bounds spoils some later call. Among guard pages it ends the call that makes it.
std::optional<Failure> stray_writer(Tester& tester, const Case& spoiled,
                                    std::span<const Case> earlier) {
  if (!tester.setup().device.may_have_guard_pages()) return std::nullopt;
  std::vector<Case> calls(earlier.begin(), earlier.end());
  calls.push_back(spoiled);
  std::ranges::reverse(calls);
  for (Case& call : calls) {
    call.before.clear();
    call.options.set(kGuardPages, Number::of_bool(true));
    const Verdict verdict = tester.test(call);
    if (verdict.retired && verdict.kind == Kind::Memory &&
        same_failure(verdict, tester.test_alone(call)))
      return Failure{call, verdict};
  }
  return std::nullopt;
}

// A broken device fails whichever call comes next. So the last call becomes a plain mul if that
// fails too, and all such failures become one finding.
Failure with_simplest_last_call(Tester& tester, const Failure& sequence) {
  const Tensor one = make_tensor(DType::Float32, {1}, {Number::of_int(1)});
  const Case plain{.op = "mul", .inputs = {one, one}, .before = sequence.c.before};
  const Verdict verdict = tester.test_alone(plain);
  return same_failure(sequence.verdict, verdict) ? Failure{plain, verdict} : sequence;
}

}  // namespace

Verdict test_until(Tester& tester, const Case& c, const Verdict& wanted, int runs) {
  Verdict verdict;
  for (int run = 0; run < runs && !same_failure(wanted, verdict); ++run) {
    verdict = tester.test(c, timeout_scale_for(wanted.kind));
  }
  return verdict;
}

Confirmed confirm(Tester& tester, const Failure& failure, std::span<const Case> earlier) {
  if (const Failure alone{failure.c,
                          tester.test_alone(failure.c, timeout_scale_for(failure.verdict.kind))};
      same_failure(failure.verdict, alone.verdict)) {
    const bool steady =
        is_costly(alone) || rate_of(tester, alone, kRunsToConfirm).failures == kRunsToConfirm;
    return steady ? Confirmed{alone} : with_rate(tester, alone);
  }
  if (const std::optional<Failure> writer = stray_writer(tester, failure.c, earlier))
    return {*writer};
  // It may break the device for itself, or an earlier call may have.
  for (const std::span<const Case> before : {std::span(&failure.c, 1), earlier}) {
    if (std::optional<Failure> sequence = fails_only_after(tester, failure, before))
      return {*sequence};
  }
  return with_rate(tester, failure);
}

std::optional<Confirmed> confirm_in_used_worker(Tester& tester, const Failure& failure) {
  if (failure.verdict.retired || !failure.c.before.empty()) return std::nullopt;
  const int runs = is_costly(failure) ? 1 : kRunsToConfirm;
  if (rate_of(tester, failure, runs).failures < runs) return std::nullopt;
  return Confirmed{failure, std::nullopt, true};
}

Confirmed minimize(Tester& tester, const Confirmed& failure, const ShrinkLimits& limits) {
  const Rate rate = failure.flaky.value_or(Rate{1, 1});
  if (rate.failures == 0) return failure;
  // Enough runs that a case with the same rate is missed one time in fifty.
  const int runs = failure.flaky ? 4 * rate.runs / rate.failures : 1;
  const Test test = [&](const Case& c) { return test_until(tester, c, failure.verdict, runs); };
  // Not for a crash, which would then be reported as a crash of mul.
  const Failure start = failure.c.before.empty() || failure.verdict.kind == Kind::Crash
                            ? Failure(failure)
                            : with_simplest_last_call(tester, failure);
  if (!failure.in_used_worker) tester.retire();
  // The candidates run once each, in one worker, so the result is confirmed again afterwards.
  ShrinkLimits within = limits;
  within.values_first = tester.repeats() > 1;
  within.kernel = tester.kernel_for(start.c);
  if (!failure.flaky)
    within.test_many = [&](std::span<const Case> cases) { return tester.test_some(cases); };
  const Failure shrunk =
      start.c.is_program() ? shrink_program(tester, start, within) : shrink(start, test, within);
  // A program of one step has become that call.
  if (start.c.is_program() && !shrunk.c.is_program())
    return minimize(tester, confirm(tester, shrunk, {}), limits);
  if (shrunk.c == failure.c) return failure;
  if (failure.in_used_worker) {
    if (std::optional<Confirmed> small = confirm_in_used_worker(tester, shrunk)) return *small;
  }
  Confirmed small = confirm(tester, shrunk, {});
  if (!small.flaky) return small;
  if (small.flaky->failures == 0) return failure;
  // A large case can fail every time though each of its tiles does so only sometimes.
  return failure.flaky ? small : minimize(tester, small, limits);
}

}  // namespace opsieve
