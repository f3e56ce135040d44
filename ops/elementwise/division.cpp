// div, floor_divide, remainder and fmod.
#include <algorithm>

#include "ops/declarations.h"
#include "ops/elementwise/binary.h"

namespace opsieve {
namespace {

Wide wide_quotient(Wide a, Wide b, const Precision& p) {
  return off_tie(a / b, p.dtype, [&](Wide result) { return std::fma(-result, b, a) / b; });
}

Enclosure quotient(Wide a, Wide b, const Precision& p) {
  const double ulps =
      std::max(p.accuracy.ulps, p.scalar_second ? p.accuracy.scalar_division_ulps : 0);
  return within_ulps(wide_quotient(a, b, p), ulps, p.dtype);
}

constexpr BinaryRule kQuotient{
    .promotes_integers = true,
    .reflects_by_reciprocal = true,
    .real = quotient,
    .is_monotonic = always_monotonic,
    .plain = [](double a, double b) { return a / b; },
    .complex =
        [](WideComplex a, WideComplex b, const Precision& p) {
          const WideComplex q = a * std::conj(b) / std::norm(b);
          // A part of the numerator may be flushed before it is divided.
          const FloatLimits& f = float_limits(p.dtype);
          const Wide flushed = p.accuracy.flush_subnormals ? f.min_normal / f.unit / modulus(b) : 0;
          return ComplexBound{q, modulus(q) + flushed};
        },
};

std::optional<int64_t> trunc_integers(int64_t a, int64_t b, const Precision& p) {
  if (b == 0 || (b == -1 && a <= integer_limits(p.dtype).min)) return std::nullopt;
  return a / b;
}

std::optional<int64_t> floor_integers(int64_t a, int64_t b, const Precision& p) {
  const std::optional<int64_t> truncated = trunc_integers(a, b, p);
  return truncated && a % b != 0 && (a < 0) != (b < 0) ? *truncated - 1 : truncated;
}

// trunc(a / b) with no rounding on the way: fmod is exact, and what remains is a multiple of b.
Wide exact_trunc(Wide a, Wide b) {
  const Wide q = a / b;
  if (!(std::abs(q) < 0x1p60)) return q;
  return q != std::trunc(q) ? std::trunc(q) : std::rint((a - std::fmod(a, b)) / b);
}

void include(Enclosure& bound, Wide value) {
  bound.lo = std::min(bound.lo, value);
  bound.hi = std::max(bound.hi, value);
}

// Whether the device may take the remainder of a / b for zero.
bool flushes_remainder(Wide a, Wide b, const Precision& p) {
  return p.accuracy.flush_subnormals &&
         std::abs(std::fmod(a, b)) < float_limits(p.dtype).min_normal;
}

// The quotient, exact or correctly rounded to working precision or to the dtype, truncated.
Enclosure trunc_reals(Wide a, Wide b, const Precision& p) {
  Enclosure bound{.truth = exact_trunc(a, b), .integer_valued = true};
  if (std::isnan(bound.truth)) return bound;
  const Wide q = wide_quotient(a, b, p);
  const double working = round_to(q, working_dtype(p.dtype));
  for (const double rounded : {working, round_to(working, p.dtype), round_to(q, p.dtype)}) {
    include(bound, std::trunc(rounded));
  }
  if (p.accuracy.approximate_division) {
    const Enclosure approximate = quotient(a, b, p);
    for (const Wide end : {approximate.lo, approximate.hi}) {
      include(bound, std::trunc(end));
      include(bound, std::trunc(round_to(end, p.dtype)));
    }
  }
  return bound;
}

// The floor of the exact quotient, as in Python: 1 // 0.1 is 9, and -1 // inf is -1.
Enclosure floor_reals(Wide a, Wide b, const Precision& p) {
  const Wide q = a / b;
  if (!std::isfinite(q)) return {.truth = q, .or_nan = b != 0, .integer_valued = true};
  const Wide u = float_limits(working_dtype(p.dtype)).unit;
  Enclosure bound{.truth = std::floor(q), .integer_valued = true};
  if (std::abs(q) >= 1 / (4 * u)) {
    // From here on, Python's own formula is not exact in working precision.
    include(bound, std::floor(q - 4 * u * std::abs(q)));
    include(bound, std::floor(q + 4 * u * std::abs(q)));
  } else if (q == bound.truth) {
    // It may only have been rounded to a whole number.
    const bool below = std::signbit(a) != std::signbit(b) && std::fmod(a, b) != 0;
    bound = {.truth = exact_trunc(a, b) - (below ? 1 : 0), .integer_valued = true};
  }
  if (p.accuracy.approximate_division) {
    const Enclosure approximate = quotient(a, b, p);
    for (const Wide end : {approximate.lo, approximate.hi}) include(bound, std::floor(end));
  }
  if (flushes_remainder(a, b, p)) include(bound, exact_trunc(a, b));
  return bound;
}

constexpr BinaryRule kTrunc{
    .takes_bool = false,
    .integer = trunc_integers,
    .real = trunc_reals,
    .is_monotonic = always_monotonic,
    .plain = [](double a, double b) { return std::trunc(a / b); },
};
constexpr BinaryRule kFloor{
    .takes_bool = false,
    .integer = floor_integers,
    .real = floor_reals,
    .is_monotonic = always_monotonic,
    .plain =
        [](double a, double b) {
          // Rounding cannot carry a quotient past a whole number, only onto it.
          const double floor = std::floor(a / b);
          return floor < a / b ? floor : NAN;
        },
    // The operator // calls floor_divide, which has no derivative.
    .amend =
        [](const Case& c, Plan& plan) {
          plan.may_raise |= c.is_gradient() && c.spelling == Spelling::Operator;
        },
};

// Whether all quotients lie strictly between the same two whole numbers, so that no remainder
// jumps.
bool has_one_floor(const Enclosure& a, const Enclosure& b) {
  const Enclosure q = monotonic(a, b, [](Wide x, Wide y) { return Enclosure{x / y}; });
  return q.is_finite() && std::floor(q.hi) < q.lo;
}

// The remainder of a quotient that is floored, or else truncated.
template <bool kFloored>
constexpr BinaryRule kRemainder{
    .takes_bool = false,
    .integer = [](int64_t a, int64_t b, const Precision& p) -> std::optional<int64_t> {
      const auto q = kFloored ? floor_integers(a, b, p) : trunc_integers(a, b, p);
      return q ? std::optional(wrapping_sum(a, wrapping_product(-1, wrapping_product(*q, b)))) : q;
    },
    .real =
        [](Wide a, Wide b, const Precision& p) {
          // fmod is exact, whatever the quotient. Only adding b rounds.
          const Wide rest = std::fmod(a, b);
          const bool adds = kFloored && rest != 0 && (rest < 0) != (b < 0);
          const Wide sum =
              off_tie(rest + b, p.dtype, [&](Wide result) { return (b - result) + rest; });
          Enclosure bound = adds ? within_ulps(sum, p.accuracy.ulps, p.dtype) : Enclosure{rest};
          if (flushes_remainder(a, b, p)) include(bound, rest);
          bound.either_zero = true;
          return bound;
        },
    .is_monotonic = has_one_floor,
    .amend =
        [](const Case& c, Plan& plan) {
          if (!c.out.empty() && c.number(0) != nullptr)
            plan.meaningless = "with out, it takes a tensor first";
        },
};

// A quotient that is rounded to a whole number is flat.
Enclosure quotient_slope(const Point& p) {
  if (arg_of(p.call.c, "rounding_mode") != Arg()) return {};
  const Enclosure inverse = p.steps.div({1}, p[1]);
  return p.by == 0 ? inverse : -p.steps.widened(p.steps.div(p.steps.div(p[0], p[1]), p[1]), 1);
}

// a - b·q has the slope -q by b. Where the quotient is whole, it jumps.
template <Wide (*kRound)(Wide)>
Enclosure remainder_slope(const Point& p) {
  if (p[1].contains_zero()) return unbounded(NAN);
  const Enclosure q = p.steps.div(p[0], p[1]);
  return p.by == 0 ? Enclosure{1}
                   : -p.call.math.stored({kRound(q.truth), kRound(q.lo), kRound(q.hi)});
}

}  // namespace

Operators division_operators() {
  const Param mode = keyword_only(mode_param("rounding_mode", {None{}, "trunc", "floor"}));
  const Hints hints{.quotients = true};
  Operators all{
      binary({.name = "div",
              .summary = "a / b, as it is, truncated or floored",
              .params = {mode},
              .alias = "divide",
              .aten = {{"true_divide"}},
              .symbols = {{"/"}, {"//", {{"rounding_mode", "floor"}}}},
              .hints = hints,
              .gradient = pointwise(quotient_slope)},
             [](const Args& args) -> const BinaryRule& {
               const auto* chosen = args.get<std::string>("rounding_mode");
               return chosen == nullptr ? kQuotient : *chosen == "floor" ? kFloor : kTrunc;
             }),
      binary({.name = "floor_divide", .summary = "a / b, floored", .hints = hints}, kFloor),
      binary({.name = "remainder",
              .summary = "a modulo b, with the sign of b",
              .symbols = {{"%"}},
              .hints = hints,
              .gradient = pointwise(remainder_slope<floorl>)},
             kRemainder<true>),
      binary({.name = "fmod",
              .summary = "a modulo b, with the sign of a",
              .hints = hints,
              .gradient = pointwise(remainder_slope<truncl>)},
             kRemainder<false>, Scalars::Second),
  };
  for (Operator& op : all) op.slots[1].domain = kNonzero;
  return all;
}

}  // namespace opsieve
