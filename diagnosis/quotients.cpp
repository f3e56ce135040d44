// A division goes by a reciprocal, or its quotient is rounded too early.
#include <algorithm>

#include "diagnosis/explanations.h"
#include "diagnosis/variations.h"
#include "ops/answers.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

// How an operator goes on from a quotient.
using Finish = Wide (*)(Wide a, Wide b, Wide quotient, DType dtype);
constexpr std::array<Finish, 5> kFinishes{
    [](Wide, Wide, Wide q, DType) { return q; },
    [](Wide, Wide, Wide q, DType) { return std::floor(q); },
    [](Wide, Wide, Wide q, DType) { return std::trunc(q); },
    [](Wide a, Wide b, Wide q, DType in) { return a - round_to(b * std::floor(q), in); },
    [](Wide a, Wide b, Wide q, DType in) { return a - round_to(b * std::trunc(q), in); }};

bool fits_quotient(const Observation& seen, DType in, bool by_reciprocal, Finish finish) {
  const Staged staged = stage(seen.c);
  const Context context{seen.c, seen.plan, staged};
  BroadcastReader dividends(context, 0, context.shape());
  BroadcastReader divisors(context, 1, context.shape());
  std::vector<std::array<Wide, 2>> operands(numel(context.shape()));
  for (auto& pair : operands) pair = {dividends.next().value.wide(), divisors.next().value.wide()};
  return predicts({seen.c}, seen, [&](const PredictedElement& x) {
    const auto [a, b] = operands[x.index];
    const Wide quotient = round_to(by_reciprocal ? a * round_to(1 / b, in) : a / b, in);
    const Wide own = finish(a, b, quotient, in);
    const bool is_this_operator = !(std::abs(finish(a, b, a / b, DType::Float64) - x.bound.truth) >
                                    std::abs(x.bound.truth) / 64);
    if (!std::isfinite(a + b) || b == 0) return x.is_inside();
    const Wide stored = is_integral(x.dtype) ? own : round_to(own, x.dtype);
    return is_this_operator && (x.got == stored || (std::isnan(x.got) && std::isnan(stored)));
  });
}

}  // namespace

void explain_by_quotients(const Observation& seen, Explanations& into) {
  const Operator& op = find_operator(seen.c.op);
  const DType common = seen.plan.common;
  if (!op.hints.quotients || op.family != Family::Elementwise || op.slots.size() != 2 ||
      seen.c.is_gradient() || is_complex(common))
    return;
  const DTypes formats = is_integral(common)
                             ? DTypes{DType::Float64, DType::Float32}
                             : DTypes{working_dtype(common), common, DType::Float64};
  // Most single quotients come out the same either way.
  std::vector<Case> longer = with_other_lengths(seen.c);
  longer.resize(std::min<size_t>(longer.size(), 2));
  for (const bool by_reciprocal : {false, true}) {
    for (const DType in : formats) {
      const Diagnosis diagnosis =
          by_reciprocal
              ? Diagnosis{"reciprocal", "it multiplies by a rounded reciprocal",
                          what_gives(fmt::format("a * (1 / b) in {}", name(in)))}
              : Diagnosis{"quotient", "the quotient is rounded before its whole part is taken",
                          what_gives(fmt::format("starting from a / b in {}", name(in)))};
      for (const Finish finish : kFinishes) {
        const auto fits = [=](const Observation& x) {
          return fits_quotient(x, in, by_reciprocal, finish);
        };
        into.push_back({diagnosis, fits, nullptr, longer});
      }
    }
  }
}

}  // namespace opsieve
