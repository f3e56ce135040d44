#include "oracles/binary.h"

#include <fmt/core.h>

#include <algorithm>

#include "oracles/rules.h"

namespace opsieve {
namespace {

std::string bad_choice(const Operator& op, const Case& c) {
  for (const Param& param : op.params) {
    const Arg* arg = c.args.find(param.name);
    if (param.role == Role::Choice && arg != nullptr &&
        std::ranges::count(param.choices, *arg) == 0) {
      return fmt::format("{} cannot be {}", param.name, to_text(*arg));
    }
  }
  return {};
}

// PyTorch promises a sparse product for equal shapes or a scalar, written to a sparse destination.
void plan_sparse(const Case& c, Plan& plan) {
  if (std::ranges::none_of(c.tensors(), &Tensor::sparse)) return;
  const Shape& shape = plan.results[0].shape;
  for (const Tensor* tensor : c.tensors()) plan.may_raise |= tensor->shape != shape;
  for (const Tensor* written : c.destinations()) {
    plan.unspecified |=
        !written->sparse || std::ranges::none_of(c.input_tensors(), &Tensor::sparse);
  }
  plan.may_raise |= plan.unspecified;
}

Plan plan_binary(const Case& c, const BinaryRule& rule) {
  Plan plan{.invalid = bad_choice(find_operator(c.op), c)};
  if (!broadcasts(c)) plan.invalid = "the shapes do not broadcast";
  if (!plan.invalid.empty()) return plan;

  const std::optional<DType> promoted = result_type(c);
  if (!promoted) return {.meaningless = "a 16-bit tensor with a complex scalar"};
  plan.common = rule.promotes_integers && is_integral(*promoted) ? DType::Float32 : *promoted;
  if ((is_complex(plan.common) && rule.complex == nullptr) ||
      (plan.common == DType::Bool && !rule.takes_bool)) {
    return {.meaningless = fmt::format("this {} has no meaning for {}", c.op, name(plan.common))};
  }
  plan.results = {{plan.common, frame_of(c)}};

  for (const Tensor* written : c.destinations()) {
    plan.results[0].dtype = written->dtype;
    if (c.form == Form::InPlace && written->shape != plan.results[0].shape) {
      return {.invalid = "an in-place call cannot resize its tensor"};
    }
  }
  plan_placement(c, plan);
  plan_sparse(c, plan);
  if (!can_cast(plan.common, plan.results[0].dtype)) {
    plan.invalid =
        fmt::format("{} cannot be cast to {}", name(plan.common), name(plan.results[0].dtype));
    // Only when nothing else about the call could be what the error is for.
    if (!plan.may_raise && std::ranges::none_of(c.tensors(), &Tensor::sparse)) {
      plan.wording = "can't be cast to the desired output type";
    }
  }
  return plan;
}

}  // namespace

Bound within_ulps(Wide truth, double ulps, DType dtype) {
  const DType working = working_dtype(dtype);
  const double nearest = round_to(truth, working);
  if (ulps <= 0.5 || truth == 0 || !std::isfinite(truth)) return {truth, nearest, nearest};

  const Wide reach = ulps * ulp(truth, working);
  const Wide low_end = std::max<Wide>(std::abs(truth) - reach, 0);
  const Wide high_end = std::abs(truth) + reach;
  double lo = round_to(low_end, working);
  double hi = round_to(high_end, working);
  if (lo < low_end) lo = next_value(lo, working, true);
  if (hi > high_end && std::isfinite(hi)) hi = next_value(hi, working, false);
  lo = std::min(lo, std::abs(nearest));
  hi = std::max(hi, std::abs(nearest));
  return truth > 0 ? Bound{truth, lo, hi} : Bound{truth, -hi, -lo};
}

Operator binary(Operator op, const BinaryRule& (*rule_for)(const Args& args)) {
  op.family = Family::Elementwise;
  op.arity = 2;
  op.dtypes = all_dtypes();
  op.has_method = op.has_in_place = op.has_out = true;
  op.plan = [=](const Case& c) { return plan_binary(c, rule_for(c.args)); };
  op.reference = [=](const Context& context) {
    return make_binary_reference(context, rule_for(context.c.args));
  };
  return op;
}

}  // namespace opsieve
