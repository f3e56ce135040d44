#include "diagnosis/observation.h"

#include <algorithm>

#include "ops/evaluate.h"
#include "ops/gradient/gradient_case.h"
#include "ops/outputs.h"
#include "ops/program/trace.h"
#include "ops/signature.h"
#include "oracles/judge.h"
#include "oracles/reference_report.h"

namespace opsieve {
namespace {

bool has_result(const Case& c) {
  if (!signature_error(c).empty() || !incoming_error(c).empty()) return false;
  const Plan plan = plan_outputs(c);
  return plan.invalid.empty() && plan.meaningless.empty() && !plan.unspecified;
}

Accuracy accuracy_of(const Prediction& prediction, const Observation& seen) {
  Accuracy accuracy = accuracy_for(prediction.c, seen.plan.common, seen.tester->setup().profile);
  const Kernel* kernel = seen.tester->kernel_for(seen.c);
  accuracy.flush_subnormals |= kernel != nullptr && !kernel->subnormals;
  accuracy.random_data = false;
  accuracy.narrow_steps = prediction.narrow_steps;
  if (prediction.summation) accuracy.summation = &prediction.summation;
  return accuracy;
}

// Only the worker can run a user's reference, so the device is given the predicted case too.
std::vector<EnclosedTensor> bounds_by_reference(const Prediction& prediction,
                                                const Observation& seen) {
  if (prediction.summation || prediction.narrow_steps) return {};
  const std::optional<Observation> other =
      prediction.c == seen.c ? seen : observe(*seen.tester, prediction.c);
  if (!other) return {};
  return ReferenceReport(prediction.c, other->report, seen.tester->setup().profile,
                         accuracy_of(prediction, seen).flush_subnormals)
      .expected();
}

bool have_types(const std::vector<Output>& outputs, const auto& types) {
  return types.size() <= outputs.size() &&
         std::equal(types.begin(), types.end(), outputs.begin(), [](auto& type, auto& output) {
           return type.dtype == output.dtype && type.shape == output.shape;
         });
}

}  // namespace

Output::Output(const View& view)
    : dtype(view.dtype), shape(view.shape), bytes(view.numel() * size_of(view.dtype)) {
  view.copy_to(bytes.data());
}

std::optional<Observation> observe(Tester& tester, const Case& c) {
  if (!has_result(c)) return std::nullopt;
  Observation seen{{c}, &tester, plan_outputs(c)};
  tester.observer = [&](const Outcome& outcome, const Verdict&) {
    if (outcome.status != Outcome::Status::Returned) return;
    seen.outputs = std::vector<Output>(outcome.results.begin(), outcome.results.end());
    seen.memory.assign(outcome.memory.begin(), outcome.memory.end());
    seen.report = outcome.message;
  };
  const std::shared_ptr<void> reset(nullptr, [&](void*) { tester.observer = nullptr; });
  seen.verdict = tester.test(c);
  const Verdict& verdict = seen.verdict;
  if (seen.memory.empty() || verdict.status == Verdict::Status::Unsupported ||
      (verdict.failed() && verdict.symptom() != Kind::Value && verdict.kind != Kind::Memory))
    return std::nullopt;
  const Staged staged = stage(c);
  for (const size_t input : updated_inputs(c, seen.plan)) {
    View updated = staged.input(input);
    updated.data = &seen.memory[updated.data - staged.memory().data()];
    seen.outputs.emplace_back(updated);
  }
  return seen;
}

bool predicts(const Prediction& prediction, const Observation& seen) {
  const Case& c = prediction.c;
  if (find_operator(c.op).own) return predicts(prediction, seen, &PredictedElement::is_inside);
  if (!has_result(c)) return false;
  const Plan plan = plan_outputs(c);
  if (!have_types(seen.outputs, plan.results) ||
      plan.results.size() + updated_inputs(c, plan).size() != seen.outputs.size())
    return false;
  std::vector<Result> results;
  results.reserve(seen.outputs.size());
  for (const Output& x : seen.outputs)
    results.push_back({{x.dtype, x.shape, contiguous_strides(x.shape), x.bytes.data()}});
  const Staged staged = stage(c);
  const Context context{c, plan, staged, accuracy_of(prediction, seen)};
  const std::unique_ptr<Reference> reference = reference_for(context);
  if (reference->may_raise()) return false;
  Tally tally;
  reference->judge(results, tally);
  return tally.wrong == 0 &&
         (prediction.may_be_vacuous || tally.vacuous <= seen.verdict.tally.vacuous);
}

bool PredictedElement::is_inside() const {
  if (std::isnan(got)) return bound.or_nan || std::isnan(bound.truth);
  return bound.lo <= got && got <= bound.hi;
}

bool predicts(const Prediction& prediction, const Observation& seen,
              const std::function<bool(const PredictedElement&)>& holds) try {
  if (!has_result(prediction.c)) return false;
  const std::vector<EnclosedTensor> bounds =
      find_operator(prediction.c.op).own
          ? bounds_by_reference(prediction, seen)
          : evaluate(prediction.c, {}, accuracy_of(prediction, seen));
  if (bounds.size() != seen.outputs.size() || !have_types(seen.outputs, bounds)) return false;
  int64_t may_be_open = prediction.may_be_vacuous ? INT64_MAX : seen.verdict.tally.vacuous;
  for (size_t output = 0; output < bounds.size(); ++output) {
    const DType dtype = bounds[output].dtype;
    const bool is_exact = is_integral(dtype);
    for (int64_t i = 0; const Enclosure& bound : bounds[output].elements) {
      const PredictedElement element{i, dtype, seen.outputs[output].at(i).wide(), bound};
      const bool is_open = is_exact ? bound.lo < bound.hi : std::isinf(bound.hi - bound.lo);
      const bool overflows = !is_exact && (bound.lo > 0 || bound.hi < 0);
      if (is_open && !overflows ? --may_be_open < 0 : !holds(element)) return false;
      ++i;
    }
  }
  return true;
} catch (const NoDerivedBound&) {
  return false;
}

}  // namespace opsieve
