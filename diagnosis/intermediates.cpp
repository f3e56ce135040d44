// Mistakes in the steps of a formula. The kernel's formula is not known, so these do not predict
// every bit, and experiments on the device confirm them.
#include <algorithm>

#include "core/value_class.h"
#include "diagnosis/explanations.h"
#include "diagnosis/variations.h"
#include "ops/geometry/loop_nest.h"

namespace opsieve {
namespace {

// The same values in a dtype with more digits and more range.
Verdict test_widened(const Observation& seen) {
  const DType common = seen.plan.common;
  const DType wide = common == DType::Float16 ? DType::Float32
                     : is_complex(common)     ? DType::Complex128
                                              : DType::Float64;
  Case c = seen.c;
  for (Tensor* tensor : c.tensors()) {
    if (category(tensor->dtype) == category(wide)) *tensor = with_dtype(*tensor, wide);
  }
  if (c.args.find("dtype") != nullptr) c.args.set("dtype", name(wide));
  const std::optional<Observation> widened = observe(*seen.tester, c);
  return widened ? widened->verdict : Verdict{.status = Verdict::Status::Unsupported};
}

bool is_far_off(const Verdict& verdict) { return verdict.tally.error.relative > 0; }

// Of the finite numbers that a call is given, other than 0.
struct Magnitudes {
  explicit Magnitudes(Case c) {
    const auto add = [&](const Number& x) {
      const Wide size = modulus(wide(x));
      if (size != 0 && std::isfinite(size)) {
        least = std::min(least, size);
        greatest = std::max(greatest, size);
      }
    };
    for (const Tensor* tensor : operands_of(c)) std::ranges::for_each(tensor->values(), add);
    for (const Input& input : c.inputs) {
      if (const auto* number = std::get_if<Number>(&input)) add(*number);
    }
    for (const auto& [name, arg] : c.args) {
      if (const auto* number = std::get_if<Number>(&arg)) add(*number);
    }
  }

  Wide least = 1;
  Wide greatest = 1;
};

struct OutOfRange {
  bool overflows;
  bool is_extreme;  // a cube of some input leaves the range of working precision
  bool is_plain;    // the result itself shows it, as inf, NaN or 0
};

// Whether the wrong element may come from an intermediate that left the range of the dtype.
std::optional<OutOfRange> out_of_range(const Observation& seen) {
  const WrongElement& wrong = *seen.verdict.tally.first;
  const auto [least, greatest] = Magnitudes(seen.c);
  const FloatLimits& own = float_limits(seen.plan.common);
  const FloatLimits& working = float_limits(working_dtype(seen.plan.common));
  const bool is_huge = std::pow(greatest, 3.5) > working.max;
  const bool is_tiny = std::pow(least, 3.5) < working.min_normal;
  const bool is_finite = wrong.got.is_finite();
  const bool is_plain = !is_finite || wide(wrong.got) == WideComplex();
  if (wide(wrong.got) == wide(wrong.accepted.truth) ||
      (is_finite && !wrong.accepted.truth.is_finite() && !is_huge && !is_tiny))
    return std::nullopt;
  if (is_huge || is_tiny) return OutOfRange{is_huge, true, is_plain};
  const Wide squares = greatest * greatest * volume(loop_lengths(seen.c));
  if (squares > own.max || (is_plain && greatest > std::log(own.max)))
    return OutOfRange{true, false, is_plain};
  if (std::pow(least, is_plain ? 3 : 2) < own.min_normal)
    return OutOfRange{!is_finite, false, is_plain};
  return std::nullopt;
}

// Terms that cancel give NaN and 0 too, but only while they are nearly equal.
bool fails_further_out(const Observation& seen, bool upward) {
  constexpr int kTries = 6;
  const WrongElement& wrong = *seen.verdict.tally.first;
  const FloatLimits& own = float_limits(seen.plan.common);
  if (modulus(wide(wrong.accepted.truth)) > own.max / 16) return true;  // there is no further
  int failures = 0;
  for (int seed = 0; seed < kTries; ++seed) {
    const Case c = with_scaled_values(seen.c, upward ? 1 : 0.8, upward ? 1.25 : 1, seed);
    const std::optional<Observation> further = observe(*seen.tester, c);
    failures += further && further->verdict.failed();
  }
  return failures >= kTries / 3;
}

}  // namespace

void explain_by_narrow_steps(const Observation& seen, Explanations& into) {
  constexpr int kLastUlps = 2;
  if (!is_half(seen.plan.common)) return;
  const auto fits = [](const Observation& x) {
    return !x.verdict.failed() ||
           predicts({.c = x.c, .narrow_steps = true}, x, [](const PredictedElement& y) {
             if (y.is_inside() || is_integral(y.dtype)) return y.is_inside();
             const Wide slack = kLastUlps * ulp(y.bound.magnitude(), y.dtype);
             return y.bound.lo - slack <= y.got && y.got <= y.bound.hi + slack;
           });
  };
  // That bound is wide for a long formula, so most results must also be nearly right.
  const auto is_confirmed = [](std::span<const Observation> all) {
    const auto far_off = std::ranges::count_if(all, is_far_off, &Observation::verdict);
    return all.size() > 4 && far_off <= std::ssize(all) * 2 / 3 && !test_widened(all[0]).failed();
  };
  into.push_back({{kNarrowSteps.name, kNarrowSteps.title,
                   "its errors are no more than rounding each step to " + name(seen.plan.common) +
                       " would give"},
                  fits,
                  is_confirmed});
}

void explain_by_range(const Observation& seen, Explanations& into) {
  if (is_integral(seen.plan.common) || find_operator(seen.c.op).family == Family::Movement) return;
  const std::optional<OutOfRange> range = out_of_range(seen);
  const ValueClasses values(seen.c);
  if (!range || values.has(ValueClass::Nan) || values.has(ValueClass::Infinity)) return;
  const auto fits = [](const Observation& x) {
    return !x.verdict.failed() || (x.verdict.tally.first && out_of_range(x));
  };
  const auto is_confirmed = [=](std::span<const Observation> all) {
    const Observation& first = all[0];
    const bool has_wider = real_dtype(first.plan.common) != DType::Float64;
    const Verdict::Status wider =
        has_wider ? test_widened(first).status : Verdict::Status::Unsupported;
    const bool is_shown = wider == Verdict::Status::Pass || range->is_plain ||
                          (range->is_extreme && wider != Verdict::Status::Fail);
    return is_shown && (range->is_extreme || fails_further_out(first, range->overflows) ||
                        fails_further_out(first, !range->overflows));
  };
  // The reciprocal of a tiny number overflows, so on extreme values the two are one.
  Diagnosis diagnosis{"overflow: extreme values",
                      "an intermediate overflows or underflows on huge or tiny values",
                      "the inputs are finite, and it is right on ordinary ones"};
  if (!range->is_extreme) {
    const char* const mistake = range->overflows ? "overflow" : "underflow";
    const bool is_float16 = seen.plan.common == DType::Float16;
    diagnosis.name = fmt::format("{}: {}", mistake, is_float16 ? "float16" : "moderate values");
    diagnosis.title = fmt::format("an intermediate {}s {}", mistake,
                                  is_float16 ? "in float16" : "on moderate values");
  }
  into.push_back({diagnosis, fits, is_confirmed});
}

}  // namespace opsieve
