#include "properties/tester.h"

#include <algorithm>

#include "oracles/judge.h"
#include "oracles/signature.h"

namespace opsieve {
namespace {

constexpr size_t kBatchBytes = size_t{8} << 20;

// The reference need not have the device's own storage formats and options to speak on a case.
Case portable(Case c) {
  for (Tensor* tensor : c.tensors()) tensor->format = kFormatUndefined;
  c.options.erase("jit_compile");
  for (Case& earlier : c.before) earlier = portable(earlier);
  return c;
}

}  // namespace

Tester::Tester(const Setup& setup) : setup_(setup), device_(setup.device) {
  if (setup.against) reference_.emplace(*setup.against);
}

void Tester::run(Device& device, std::span<const Case> cases, double patience,
                 std::vector<Verdict>& verdicts) {
  while (!cases.empty()) {
    std::vector<Staged> batch;
    batch.reserve(cases.size());
    for (size_t bytes = 0; batch.size() < cases.size() && bytes < kBatchBytes;) {
      batch.push_back(stage(cases[batch.size()]));
      bytes += batch.back().memory().size();
    }
    const auto receive = [&](size_t i, const Outcome& outcome) {
      verdicts.push_back(judge(cases[i], batch[i], outcome, setup_.profile));
    };
    device.run(batch, receive, patience);
    cases = cases.subspan(batch.size());
  }
}

Verdict Tester::alone_on(Device& device, const Case& c, double patience) {
  std::vector<Verdict> verdicts;
  device.retire();
  run(device, c.before, patience, verdicts);
  run(device, {&c, 1}, patience, verdicts);
  if (!c.before.empty()) device.retire();
  return verdicts.back();
}

void Tester::compare(const Case& c, Verdict& verdict, double patience) {
  if (!reference_ || !verdict.failed()) return;
  const Case plain = portable(c);
  std::vector<Verdict> theirs;
  if (c.before.empty()) {
    run(*reference_, {&plain, 1}, patience, theirs);
  } else {
    theirs.push_back(alone_on(*reference_, plain, patience));
  }
  verdict.shared =
      same_failure(verdict, theirs[0]) && verdict.tally.fingerprint == theirs[0].tally.fingerprint;
}

std::vector<Verdict> Tester::test(std::span<const Case> cases, double patience) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(cases.size());
  while (verdicts.size() < cases.size()) {
    const std::span<const Case> rest = cases.subspan(verdicts.size());
    const auto sequence =
        std::ranges::find_if(rest, [](const Case& c) { return !c.before.empty(); });
    run(device_, {rest.begin(), sequence}, patience, verdicts);
    if (sequence != rest.end()) verdicts.push_back(alone_on(device_, *sequence, patience));
  }
  for (size_t i = 0; i < cases.size(); ++i) compare(cases[i], verdicts[i], patience);
  return verdicts;
}

Verdict Tester::test(const Case& c, double patience) {
  return std::move(test({&c, 1}, patience)[0]);
}

Verdict Tester::test_alone(const Case& c, double patience) {
  Verdict verdict = alone_on(device_, c, patience);
  compare(c, verdict, patience);
  return verdict;
}

}  // namespace opsieve
