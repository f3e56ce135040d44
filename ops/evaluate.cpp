#include "ops/evaluate.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"
#include "ops/outputs.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

Number true_value(const Enclosure& x, DType dtype) {
  if (!is_integral(dtype)) return cast(Number::of_float(round_to(x.truth, dtype)), dtype);
  return cast(Number::of_int(static_cast<int64_t>(x.truth)), dtype);
}

// A call with enclosures for inputs, as a plain call on their true values and the ranges beside it.
struct EnclosedCall {
  void set_input(size_t input, const EnclosedTensor& given) {
    Tensor* tensor = input < c.inputs.size() ? c.tensor(input) : nullptr;
    if (tensor == nullptr || tensor->dtype != given.dtype || tensor->shape != given.shape ||
        tensor->numel() != std::ssize(given.elements)) {
      throw InputError(fmt::format("the enclosures for input {} of {} have another dtype or shape",
                                   input, c.op));
    }
    const Family family = find_operator(c.op).family;
    const bool mixes_elements = family != Family::Elementwise && family != Family::Movement;
    Values values;
    for (const Enclosure& x : given.elements) {
      values.push_back(true_value(x, given.dtype));
      if (element_of(values.back(), &x, 0).range == nullptr) continue;
      ranges.resize(c.inputs.size());
      ranges[input] = given.elements.data();
      gives_up |= is_complex(given.dtype) ||
                  (mixes_elements && (is_integral(given.dtype) || !x.is_finite()));
    }
    tensor->contents = {std::move(values)};
    tensor->strides = contiguous_strides(tensor->shape);
    tensor->offset = 0;
    tensor->storage.clear();
  }

  Case c;
  std::vector<const Enclosure*> ranges;  // empty if all inputs are exact
  bool gives_up = false;
};

// What anything passes for, with the true value if that is known.
Enclosure anything(DType dtype, Wide truth) {
  if (!is_integral(dtype)) return unbounded(truth);
  const auto [min, max] = integer_limits(dtype);
  return {std::isnan(truth) ? 0 : truth, static_cast<Wide>(min), static_cast<Wide>(max)};
}

std::vector<EnclosedTensor> unbounded_results(const Case& c, const Plan& plan) {
  ResultTypes types = plan.results;
  for (const size_t i : updated_inputs(c, plan))
    types.push_back({c.tensor(i)->dtype, c.tensor(i)->shape});
  std::vector<EnclosedTensor> results;
  results.reserve(types.size());
  for (const auto& [dtype, shape] : types)
    results.push_back({dtype, shape, std::vector(numel(shape), anything(dtype, NAN))});
  return results;
}

}  // namespace

std::vector<EnclosedTensor> evaluate(const Case& c,
                                     const std::vector<const EnclosedTensor*>& inputs,
                                     const Accuracy& accuracy) {
  const Operator& op = find_operator(c.op);
  if (op.family == Family::Own) throw InputError(c.op + " has no built-in reference");
  EnclosedCall call{c};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) call.set_input(i, *inputs[i]);
  }
  const Plan plan = plan_outputs(call.c);
  if (!plan.invalid.empty() || !plan.meaningless.empty())
    throw InputError(
        fmt::format("{} has no result, since {}", c.op, plan.invalid + plan.meaningless));

  std::vector<EnclosedTensor> results = unbounded_results(call.c, plan);
  if (plan.unspecified) return results;
  call.gives_up |=
      (is_complex(plan.common) || op.hints.exact_inputs || c.is_gradient()) && !call.ranges.empty();
  if (call.gives_up) call.ranges.clear();
  const Staged staged = stage(call.c);
  reference_for({call.c, plan, staged, accuracy, {}, call.ranges})->enclose(results);
  if (call.gives_up) {
    for (EnclosedTensor& result : results) {
      for (Enclosure& x : result.elements) x = anything(result.dtype, x.truth);
    }
  }
  return results;
}

}  // namespace opsieve
