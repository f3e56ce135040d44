#include "audit/nonfinite.h"

#include <fmt/core.h>

#include <algorithm>

#include "ops/outputs.h"

namespace opsieve {

std::optional<NonFinite> as_nonfinite(const ObservedCall& call, Worst of_outputs) {
  auto of_inputs = static_cast<Worst>(call.worst_number);
  for (const ObservedOperand& x : call.operands) {
    if (x.before && of_inputs < of_outputs)
      of_inputs = std::max(of_inputs, greatest_element(*x.before).worst);
  }
  if (of_inputs >= of_outputs) return std::nullopt;
  return NonFinite{.origin = call.origin,
                   .had_infinity = of_inputs == Worst::Infinite,
                   .made_nan = of_outputs == Worst::Nan};
}

std::optional<NonFinite> explained(NonFinite call, const Context& context,
                                   const std::vector<Result>& outputs) {
  using enum NonFinite::Cause;
  const auto found = std::ranges::find(outputs, call.made_nan ? Worst::Nan : Worst::Infinite,
                                       [](const Result& x) { return greatest_element(x).worst; });
  if (found == outputs.end() || context.plan.unspecified) return std::nullopt;
  const int64_t index = greatest_element(*found).index;
  const Accepted accepted =
      reference_for(context)->accepted(static_cast<int>(found - outputs.begin()), index);
  const Number& truth = accepted.truth;
  call.cause = !accepted.contains(found->at(index)) ? Device
               : std::isnan(truth.re)               ? Undefined
               : !truth.is_finite()                 ? Overflow
                                                    : Intermediate;
  if (truth.is_finite()) {
    call.why = "the true value is " + to_text(truth, found->dtype);
  } else if (std::isfinite(accepted.exact) && accepted.exact != 0) {
    call.why = fmt::format("{:.6g} does not fit {}", accepted.exact, name(found->dtype));
  }
  return call;
}

}  // namespace opsieve
