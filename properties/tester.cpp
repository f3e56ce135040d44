#include "properties/tester.h"

#include <algorithm>

#include "ops/own/own_operator.h"
#include "ops/signature.h"
#include "oracles/foreign_program.h"
#include "oracles/judge.h"
#include "oracles/manifest.h"
#include "oracles/reference_report.h"
#include "properties/programs/operands.h"
#include "properties/side_thread.h"

namespace opsieve {
namespace {

// The reference need not have the device's own storage formats and options to speak on a case.
Case portable(Case c) {
  for (Tensor* tensor : c.tensors()) tensor->format = kFormatUndefined;
  std::erase_if(c.options.items, [](const NamedArg& option) {
    return option.name == "jit_compile" || option.name == kGuardPages ||
           is_compiler_option(option.name);
  });
  for (Case& earlier : c.before) earlier = portable(earlier);
  return c;
}

// Holds a kernel to what it claims.
Verdict judge_for(const Kernel* kernel, const Case& c, const Plan& plan, const Staged& staged,
                  const Outcome& outcome, const Setup& setup, bool explains = false) {
  if (kernel != nullptr && kernel->survival_only && !retires(outcome.status)) {
    return {.status = Verdict::Status::Unsupported,
            .observed = kernel->function + " survives it, but may mean something else by it"};
  }
  Verdict verdict = judge(c, plan, staged, outcome, setup.profile,
                          {.flushes = kernel != nullptr && !kernel->subnormals,
                           .searching = setup.searching,
                           .any_subgradient = kernel != nullptr && !kernel->expression.empty(),
                           .explains = explains});
  // A compiler must refuse what eager PyTorch refuses, but has its own words for it.
  if (kernel != nullptr && kernel->of_framework() && !verdict.wording.empty())
    return {.invalid = true};
  return verdict;
}

// A private kernel may do anything with a call that has no meaning.
std::string why_unsafe(const Case& c) {
  const Operator& op = find_operator(c.op);
  return op.hints.trusts_caller ? op.plan(c).meaningless : "";
}

// In a row of a few elements, results cancel by their nature, as a norm's gradients do.
bool has_long_rows(const Case& c) {
  return std::ranges::all_of(
      data_tensors(c), [](const Tensor* t) { return t->rank() == 0 || t->shape.back() >= 8; });
}

// One that may raise would take the others with it, and a large one would slow each of their calls.
bool may_compile_with_others(const Case& c, const Staged& staged) {
  constexpr int64_t kMostElements = 1 << 14;
  const Plan plan = plan_outputs(c);
  return staged.elements <= kMostElements && !c.options.flag("compile_alone", false) &&
         !plan.may_raise && plan.invalid.empty() && plan.meaningless.empty() &&
         !find_operator(c.op).hints.random;
}

// An error may spoil the device for the others. Only a plain view can be cut from a larger copy.
bool may_upload_with_others(const Case& c) {
  if (c.is_program() ||
      c.any_tensor([](const Tensor& t) { return t.host || t.sparse || t.blocked(); }))
    return false;
  const Plan plan = plan_outputs(c);
  return !resizes_out(c) && !plan.may_raise && plan.invalid.empty() && plan.meaningless.empty();
}

// Judging it takes far longer than copying it, and the copy is small.
bool is_worth_a_thread(const Staged& staged, const Outcome& outcome) {
  constexpr int64_t kFewestElements = 256;
  constexpr int64_t kMostElements = 1 << 20;
  return outcome.status == Outcome::Status::Returned && staged.elements >= kFewestElements &&
         staged.memory().size() <= kBatchBytes &&
         std::ranges::all_of(outcome.results,
                             [](const Result& result) { return result.numel() <= kMostElements; });
}

Verdict unsupported(std::string why) {
  return {.status = Verdict::Status::Unsupported, .observed = std::move(why)};
}

bool wants_guard_pages(const Case& c) { return c.options.flag(kGuardPages, false); }

bool hung(const Verdict& verdict) { return verdict.failed() && verdict.kind == Kind::Hang; }

}  // namespace

Profile profile_for(const DeviceSpec& device, const std::string& chosen) {
  const std::string hardware = device.torch_device().value_or("");
  const bool is_cuda = hardware == "cuda" || hardware.starts_with("cuda:");
  return Profile::load(!chosen.empty() ? chosen : is_cuda ? "cuda" : "default");
}

void Tester::Station::start() {
  device.start();
  if (device.manifest().empty()) return;
  const DeviceSpec& spec = device.spec();
  kernels = reading(printable(spec.kernel_file().value_or(spec.name)),
                    [&] { return read_manifest(device.manifest()); });
}

const Kernel* Tester::Station::kernel_for(const Case& c) const {
  return kernels ? opsieve::kernel_for(*kernels, c) : nullptr;
}

std::string Tester::Station::refusal(const Case& c) const {
  if (wants_guard_pages(c) && !device.spec().guard_pages)
    return "guard pages need a framework on the CPU";
  if (c.is_program()) {
    if (!device.spec().runs_programs()) return "it runs no programs";
    return kernels && are_foreign(&*kernels) ? foreign_refusal(*kernels, c) : "";
  }
  if (std::string why = why_unsafe(c); !why.empty() || !kernels || kernel_for(c) != nullptr)
    return why;
  const auto kernel = std::ranges::find(*kernels, c.op, &Kernel::op);
  return kernel != kernels->end() ? kernel->refusal(c) : "there is no kernel for it";
}

Staged Tester::Station::stage(const Case& c) const {
  Staged staged = kernels ? opsieve::stage(c, *kernels) : opsieve::stage(c);
  if (compiles_together() && may_compile_with_others(c, staged))
    staged.call.options.set("together", Number::of_bool(true));
  return staged;
}

Tester::Tester(const Setup& setup, Deadline& deadline, NotStarted)
    : setup_(setup), deadline_(deadline), subject_(setup.device, deadline) {
  if (setup.against) reference_.emplace(*setup.against, deadline);
}

Tester::Tester(const Setup& setup, Deadline& deadline) : Tester(setup, deadline, {}) { start(); }

void Tester::start() {
  subject_.start();
  if (reference_) reference_->start();
}

std::vector<std::unique_ptr<Tester>> Tester::start_several(const Setup& setup, Deadline& deadline,
                                                           int count) {
  std::vector<std::unique_ptr<Tester>> testers(count);
  for (auto& tester : testers) tester.reset(new Tester(setup, deadline, {}));
  for (const auto& tester : testers) tester->start();
  return testers;
}

Tester::Station& Tester::subject_for(const Case& c) {
  if (!wants_guard_pages(c) || !setup_.device.may_have_guard_pages()) return subject_;
  if (!guarded_) {
    DeviceSpec spec = setup_.device;
    spec.guard_pages = true;
    guarded_.emplace(spec, deadline_).kernels = subject_.kernels;
  }
  return *guarded_;
}

void Tester::retire() {
  subject_.device.retire();
  if (guarded_) guarded_->device.retire();
}

bool Tester::has(const Operator& op) const {
  return kernels() != nullptr ? std::ranges::count(*kernels(), op.name, &Kernel::op) > 0
                              : device().has(op.name);
}

bool Tester::has_gradients(const Operator& op, const DTypes& dtypes) const {
  if (!op.gradient || dtypes.empty()) return false;
  if (kernels() == nullptr) return device().has_gradients(op.name);
  return std::ranges::any_of(*kernels(), [&](const Kernel& k) {
    return k.op == op.name &&
           std::ranges::find_first_of(k.gradient_dtypes, dtypes) != k.gradient_dtypes.end();
  });
}

int Tester::repeats() const {
  constexpr int kForAKernelThatCompiles = 8;
  const bool compiles = kernels() != nullptr && std::ranges::any_of(*kernels(), &Kernel::compiles);
  return compiles ? kForAKernelThatCompiles : device().repeats();
}

Verdict Tester::run_own(Station& station, const Case& c, Extra extra, double patience) {
  const Kernel* kernel = station.kernel_for(c);
  if (kernel == nullptr) return unsupported(station.refusal(c));
  Staged staged = kernel->stage(c);
  if (extra == Extra::Measure) staged.call.options.set(kMeasureOption, Number::of_bool(true));
  Verdict verdict;
  const auto receive = [&](size_t, const Outcome& outcome) {
    verdict =
        judge_for(kernel, c, plan_outputs(c), staged, outcome, setup_, extra == Extra::Explain);
    return true;
  };
  station.device.run({&staged, 1}, receive, patience);
  return verdict;
}

std::string Tester::stores_that_explain(const Failure& failure) {
  if (!find_operator(failure.c.op).own || !failure.verdict.tally.first) return {};
  return run_own(subject_, failure.c, Extra::Explain, 1).stores;
}

// Where only these values leave the bound vacuous, the result is ill-conditioned, and a measured
// tolerance would blame the kernel for that.
void Tester::fall_back(Station& station, const Case& c, Verdict& verdict, double patience) {
  if (verdict.no_derived_bound.empty()) return;
  if (verdict.status != Verdict::Status::Unsupported &&
      (!has_long_rows(c) ||
       run_own(station, with_ordinary_values(c), Extra::None, patience).no_derived_bound.empty()))
    return;
  const std::string cause = verdict.no_derived_bound;
  verdict = run_own(station, c, Extra::Measure, patience);
  verdict.why_measured = cause;
}

void Tester::stage_ahead(const Case& c, Prepared& prepared) const {
  if (subject_.refusal(c).empty()) prepared.staged = subject_.stage(c);
}

Prepared* Tester::prepared_for(const Case& c) const {
  const Case* const first = cases_ahead_.data();
  const bool is_ahead = !std::less()(&c, first) && std::less()(&c, first + prepared_.size());
  return is_ahead ? &prepared_[&c - first] : nullptr;
}

void Tester::run_and_judge(Station& station, std::span<const Case> cases,
                           std::span<const Staged> batch, double patience,
                           const std::function<bool(const Verdict&)>& is_last,
                           std::vector<Verdict>& verdicts) {
  verdicts.reserve(verdicts.size() + batch.size());  // the side thread writes into it
  const auto verdict_on = [&](size_t i, const Outcome& outcome) {
    const auto by = [&](const Plan& plan) {
      return judge_for(station.kernel_for(cases[i]), cases[i], plan, batch[i], outcome, setup_);
    };
    const Prepared* const ahead = prepared_for(cases[i]);
    return ahead != nullptr ? by(ahead->plan) : by(plan_outputs(cases[i]));
  };
  SideThread side;
  const auto receive = [&](size_t i, const Outcome& outcome) {
    if (!observer && batch.size() > 1 && is_worth_a_thread(batch[i], outcome)) {
      side.add([&, i, kept = std::make_shared<const KeptOutcome>(outcome),
                verdict = &verdicts.emplace_back(unsupported("it was not judged"))] {
        *verdict = verdict_on(i, *kept);
      });
      return true;
    }
    verdicts.push_back(verdict_on(i, outcome));
    if (observer && &station == &subject_) observer(outcome, verdicts.back());
    return !is_last(verdicts.back());
  };
  try {
    station.device.run(batch, receive, patience);
  } catch (const OutOfTime&) {
    side.finish();
    throw;
  }
  side.finish();
}

void Tester::run_batches(Station& station, std::span<const Case> cases, double patience,
                         std::vector<Verdict>& verdicts, bool uploads_together) {
  const bool ends_with_worker =
      uploads_together || (station.compiles_together() && cases.size() > 1);
  const auto is_last = [&](const Verdict& v) { return hung(v) || (ends_with_worker && v.retired); };
  while (!cases.empty()) {
    std::vector<Staged> batch;
    batch.reserve(cases.size());
    std::string refusal;
    for (size_t bytes = 0; batch.size() < cases.size() && bytes < kBatchBytes;) {
      const Case& c = cases[batch.size()];
      Prepared* const ahead = &station == &subject_ ? prepared_for(c) : nullptr;
      if (ahead != nullptr && ahead->staged) {
        batch.push_back(*std::move(ahead->staged));
        ahead->staged.reset();
      } else {
        refusal = station.refusal(c);
        if (!refusal.empty()) break;
        batch.push_back(station.stage(c));
      }
      bytes += batch.back().memory().size();
      if (uploads_together && may_upload_with_others(c))
        batch.back().call.options.set("upload_together", Number::of_bool(true));
      if (wants_signals) batch.back().call.options.set(kSignals, Number::of_bool(true));
    }
    const size_t first = verdicts.size();
    run_and_judge(station, cases, batch, patience, is_last, verdicts);
    for (size_t i = first; i < verdicts.size(); ++i)
      fall_back(station, cases[i - first], verdicts[i], patience);
    if (!batch.empty() && is_last(verdicts.back())) return;
    if (!refusal.empty()) verdicts.push_back(unsupported(refusal));
    cases = cases.subspan(batch.size() + (refusal.empty() ? 0 : 1));
  }
}

// Any of the cases that were compiled together may have ended the worker, so each half runs again.
void Tester::run_unconfirmed(Station& station, std::span<const Case> cases, double patience,
                             std::vector<Verdict>& verdicts) {
  const size_t first = verdicts.size();
  run_batches(station, cases, patience, verdicts);
  if (!station.compiles_together() || cases.size() <= 1 || !verdicts.back().retired) return;
  verdicts.pop_back();
  const std::span<const Case> rest = cases.subspan(verdicts.size() - first);
  const size_t half = (rest.size() + 1) / 2;
  run_unconfirmed(station, rest.first(half), patience, verdicts);
  if (!hung(verdicts.back())) run_unconfirmed(station, rest.subspan(half), patience, verdicts);
}

// Any of the calls that were uploaded together may have ended the worker, so they run again one by
// one. A crash that does not come again is left with the first of them.
void Tester::run_uploaded_together(Station& station, std::span<const Case> cases, double patience,
                                   std::vector<Verdict>& verdicts) {
  while (!cases.empty()) {
    const size_t before = verdicts.size();
    run_batches(station, cases, patience, verdicts, true);
    const size_t last = verdicts.size() - 1;
    if (verdicts[last].retired && may_upload_with_others(cases[last - before])) {
      Verdict together = std::move(verdicts[last]);
      verdicts.pop_back();
      run_batches(station, cases.subspan(last - before), patience, verdicts);
      if (together.kind == Kind::Crash &&
          std::ranges::none_of(std::span(verdicts).subspan(last), &Verdict::retired))
        verdicts[last] = std::move(together);
    }
    if (hung(verdicts.back())) return;
    cases = cases.subspan(verdicts.size() - before);
  }
}

void Tester::run(Station& station, std::span<const Case> cases, double patience,
                 std::vector<Verdict>& verdicts) {
  if (cases.size() > 1 && !wants_signals && station.device.spec().uploads_together())
    return run_uploaded_together(station, cases, patience, verdicts);
  if (!station.compiles_together()) return run_batches(station, cases, patience, verdicts);
  // A process never unloads the code that was compiled for it.
  constexpr int64_t kMostCasesOfWorker = 4096;
  station.cases_of_worker += std::ssize(cases);
  if (station.cases_of_worker > kMostCasesOfWorker && cases.size() > 1) {
    station.device.retire();
    station.cases_of_worker = 0;
  }
  std::vector<Verdict> together;
  run_unconfirmed(station, cases, patience, together);
  for (size_t i = 0; i < together.size(); ++i) {
    if (cases.size() == 1 || !together[i].failed() || together[i].retired) {
      verdicts.push_back(std::move(together[i]));
      continue;
    }
    run_batches(station, cases.subspan(i, 1), patience, verdicts);
    if (hung(verdicts.back())) return;
    if (!verdicts.back().failed())
      verdicts.back() = unsupported("it failed only when it was compiled with others");
  }
}

std::vector<Verdict> Tester::test_together(std::span<const Case> cases) {
  std::vector<Verdict> verdicts;
  while (verdicts.size() < cases.size())
    run_unconfirmed(subject_, cases.subspan(verdicts.size()), 1, verdicts);
  for (size_t i = 0; i < cases.size(); ++i) compare(cases[i], verdicts[i], 1);
  return verdicts;
}

std::vector<Case> Tester::calls_of(const Case& program) {
  const Staged staged = stage_for_operands(program);
  std::vector<Case> calls;
  subject_.device.run({&staged, 1}, [&](size_t, const Outcome& outcome) {
    if (outcome.status == Outcome::Status::Returned) calls = steps_as_calls(program, outcome);
    return true;
  });
  return calls;
}

Verdict Tester::alone_on(Station& station, const Case& c, double patience) {
  std::vector<Verdict> verdicts;
  station.device.retire();
  while (verdicts.size() < c.before.size())
    run(station, std::span(c.before).subspan(verdicts.size()), patience, verdicts);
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
  verdict.shared = same_failure(verdict, theirs[0]) &&
                   verdict.tally.fingerprint == theirs[0].tally.fingerprint &&
                   verdict.tally.error.relative <= kAboutTheSame * theirs[0].tally.error.relative;
}

void Tester::run_on_subject(std::span<const Case> cases, double patience,
                            std::vector<Verdict>& verdicts) {
  do {
    const std::span<const Case> rest = cases.subspan(verdicts.size());
    const auto other = std::ranges::find_if(rest, [&](const Case& c) {
      return !c.before.empty() || wants_guard_pages(c) != wants_guard_pages(rest[0]);
    });
    if (other == rest.begin()) {
      verdicts.push_back(alone_on(subject_for(rest[0]), rest[0], patience));
    } else {
      run(subject_for(rest[0]), {rest.begin(), other}, patience, verdicts);
    }
  } while (verdicts.size() < cases.size() && !hung(verdicts.back()));
}

std::vector<Verdict> Tester::test(std::span<const Case> cases, double patience) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(cases.size());
  while (verdicts.size() < cases.size()) run_on_subject(cases, patience, verdicts);
  for (size_t i = 0; i < cases.size(); ++i) compare(cases[i], verdicts[i], patience);
  return verdicts;
}

std::vector<Verdict> Tester::test_some(std::span<const Case> cases, std::span<Prepared> prepared) {
  cases_ahead_ = cases;
  prepared_ = prepared;
  const std::shared_ptr<void> forget(nullptr, [&](void*) { prepared_ = {}; });
  std::vector<Verdict> verdicts;
  verdicts.reserve(cases.size());
  try {
    if (!cases.empty()) run_on_subject(cases, 1, verdicts);
    for (size_t i = 0; i < verdicts.size(); ++i) compare(cases[i], verdicts[i], 1);
  } catch (const OutOfTime&) {
    return verdicts;  // a failure that the reference did not get to run counts as the device's own
  }
  return verdicts;
}

Verdict Tester::test(const Case& c, double patience) {
  return std::move(test({&c, 1}, patience)[0]);
}

Verdict Tester::test_alone(const Case& c, double patience) {
  Verdict verdict = alone_on(subject_for(c), c, patience);
  compare(c, verdict, patience);
  return verdict;
}

}  // namespace opsieve
