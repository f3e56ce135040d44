#include "audit/region.h"

#include "audit/cases.h"
#include "ops/program/steps.h"
#include "ops/signature.h"
#include "oracles/judge.h"

namespace opsieve {
namespace {

Ref ref_named(const std::string& name) {
  const Names numbers = split(name, ' ');
  return {std::stoi(numbers.at(0)), std::stoi(numbers.at(1))};
}

// The inputs as the region left them.
Case afterwards(ObservedCall region) {
  for (ObservedOperand& operand : region.operands) operand.before = operand.after;
  return whole_case_of(region);
}

}  // namespace

Case with_graph(Case program, const Names& steps, const Names& returns) {
  if (steps.empty() || std::ssize(steps) > kMostSteps)
    throw InputError("a region has no steps, or more than " + with_commas(kMostSteps));
  for (const std::string& text : steps) {
    const Case aten = parse_case(text, INT64_MAX);
    Case step =
        reading("a region calls " + aten.op, [&] { return with_usual_names(from_aten(aten)); });
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const Tensor* tensor = step.tensor(i);
      if (tensor == nullptr) continue;
      // The translation may have added one, which gives only a dtype and a shape.
      if (tensor->storage.empty()) program.inputs.emplace_back(*tensor);
      step.reads[i] = tensor->storage.empty()
                          ? Ref{Ref::kInput, static_cast<int>(program.inputs.size()) - 1}
                          : ref_named(tensor->storage);
      step.inputs[i] = None{};
    }
    order_args(step);
    program.steps.push_back(std::move(step));
  }
  std::ranges::transform(returns, std::back_inserter(program.returns), ref_named);
  if (const std::string error = program_error(program); !error.empty()) throw InputError(error);
  return program;
}

Verdict RegionJudge::judge_run(const ObservedCall& region, const Profile& profile) {
  if (!eager_) eager_.emplace(Setup{{"torch:cpu", region.device.python}}, deadline_);
  const Case c = whole_case_of(region);
  const Staged after = stage(afterwards(region));
  std::vector<Packed> results;
  results.reserve(region.results.size());
  std::optional<Verdict> verdict;
  eager_->observer = [&](Outcome outcome, const Verdict& of_eager) {
    if (of_eager.status == Verdict::Status::Unsupported ||
        outcome.results.size() != region.results.size())
      return;
    outcome.memory = after.memory();
    for (size_t i = 0; i < outcome.results.size(); ++i) {
      const View& got = *region.results[i];
      got.copy_to(results.emplace_back(got.dtype, got.numel()).bytes.data());
      outcome.results[i] = {
          {got.dtype, got.shape, contiguous_strides(got.shape), results[i].bytes.data()}};
    }
    verdict = judge(c, stage(c), outcome, profile);
  };
  const Verdict of_eager = eager_->test(c);
  eager_->observer = nullptr;
  return verdict.value_or(
      Verdict{.status = Verdict::Status::Unsupported, .observed = of_eager.observed});
}

}  // namespace opsieve
