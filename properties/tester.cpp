#include "properties/tester.h"

#include <algorithm>

#include "oracles/judge.h"
#include "oracles/manifest.h"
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

// Holds a kernel to what it claims.
Verdict judge_for(const Kernel* kernel, const Case& c, const Staged& staged, const Outcome& outcome,
                  const Profile& profile) {
  if (kernel != nullptr && kernel->survival_only && !retires(outcome.status)) {
    return {.status = Verdict::Status::Unsupported,
            .observed = kernel->function + " survives it, but may mean something else by it"};
  }
  Verdict verdict = judge(c, staged, outcome, profile, kernel != nullptr && !kernel->subnormals);
  // A compiler must refuse what eager PyTorch refuses, but has its own words for it.
  if (kernel != nullptr && kernel->of_framework() && !verdict.wording.empty())
    return {.invalid = true};
  return verdict;
}

}  // namespace

Profile profile_for(const DeviceSpec& device, const std::string& chosen) {
  const std::string hardware = device.torch_device().value_or("");
  const bool is_cuda = hardware == "cuda" || hardware.starts_with("cuda:");
  return Profile::load(!chosen.empty() ? chosen : is_cuda ? "cuda" : "default");
}

Tester::Station::Station(const DeviceSpec& spec) : device(spec) {
  if (device.manifest().empty()) return;
  kernels = reading(printable(spec.kernel_file().value_or(spec.name)),
                    [&] { return read_manifest(device.manifest()); });
}

const Kernel* Tester::Station::kernel_for(const Case& c) const {
  return kernels ? opsieve::kernel_for(*kernels, c) : nullptr;
}

Verdict Tester::Station::refuse(const Case& c) const {
  const auto kernel = std::ranges::find(*kernels, c.op, &Kernel::op);
  return {.status = Verdict::Status::Unsupported,
          .observed = kernel != kernels->end() ? kernel->refusal(c) : "there is no kernel for it"};
}

Tester::Tester(const Setup& setup) : setup_(setup), subject_(setup.device) {
  if (setup.against) reference_.emplace(*setup.against);
}

bool Tester::has(const Operator& op) const {
  return kernels() != nullptr ? std::ranges::count(*kernels(), op.name, &Kernel::op) > 0
                              : device().has(op.name);
}

void Tester::run(Station& station, std::span<const Case> cases, double patience,
                 std::vector<Verdict>& verdicts) {
  while (!cases.empty()) {
    std::vector<Staged> batch;
    batch.reserve(cases.size());
    std::vector<const Kernel*> kernels;
    bool refused = false;
    for (size_t bytes = 0; batch.size() < cases.size() && bytes < kBatchBytes;) {
      const Case& c = cases[batch.size()];
      const Kernel* kernel = station.kernel_for(c);
      refused = station.kernels && kernel == nullptr;
      if (refused) break;
      batch.push_back(kernel != nullptr ? kernel->stage(c) : stage(c));
      kernels.push_back(kernel);
      bytes += batch.back().memory().size();
    }
    const auto receive = [&](size_t i, const Outcome& outcome) {
      verdicts.push_back(judge_for(kernels[i], cases[i], batch[i], outcome, setup_.profile));
    };
    station.device.run(batch, receive, patience);
    if (refused) verdicts.push_back(station.refuse(cases[batch.size()]));
    cases = cases.subspan(batch.size() + (refused ? 1 : 0));
  }
}

Verdict Tester::alone_on(Station& station, const Case& c, double patience) {
  std::vector<Verdict> verdicts;
  station.device.retire();
  run(station, c.before, patience, verdicts);
  run(station, {&c, 1}, patience, verdicts);
  if (!c.before.empty()) station.device.retire();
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
    run(subject_, {rest.begin(), sequence}, patience, verdicts);
    if (sequence != rest.end()) verdicts.push_back(alone_on(subject_, *sequence, patience));
  }
  for (size_t i = 0; i < cases.size(); ++i) compare(cases[i], verdicts[i], patience);
  return verdicts;
}

Verdict Tester::test(const Case& c, double patience) {
  return std::move(test({&c, 1}, patience)[0]);
}

Verdict Tester::test_alone(const Case& c, double patience) {
  Verdict verdict = alone_on(subject_, c, patience);
  compare(c, verdict, patience);
  return verdict;
}

}  // namespace opsieve
