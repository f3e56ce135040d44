// add, sub, mul, pow and atan2.
#include <algorithm>

#include "ops/declarations.h"
#include "ops/elementwise/binary.h"
#include "ops/pytorch_rules.h"

namespace opsieve {
namespace {

template <int kSign>
Enclosure sum_of_two(Wide a, Wide b, const Precision& p) {
  const Wide alpha = kSign * p.factor.wide();
  if (std::abs(alpha) != 1) return p.math.add({a}, p.math.mul(p.math.scalar(alpha), {b}));
  b *= alpha;
  if (std::abs(a) < std::abs(b)) std::swap(a, b);
  const Wide truth = off_tie(a + b, p.dtype, [&](Wide result) { return (a - result) + b; });
  Enclosure bound = within_ulps(truth, p.accuracy.ulps, p.dtype);
  bound.either_zero = true;
  return bound;
}

template <int kSign>
void check_alpha(const Case& c, Plan& plan) {
  const Number& alpha = number_of(c, "alpha");
  if (alpha.kind > std::max(category(plan.common), Category::Integer) ||
      (alpha.kind == Category::Bool && plan.common != DType::Bool)) {
    plan.invalid = "alpha is of another kind than the result";
  }
  const Number negated =
      alpha.is_integral() ? Number::of_int(wrapping_product(kSign, alpha.integer)) : alpha;
  plan.may_raise = !converts(alpha, plan.common) || !converts(negated, plan.common);
  for (size_t i = 0; kSign < 0 && i < 2; ++i) {
    const Category kind = c.tensor(i) != nullptr ? category(c.tensor(i)->dtype) : c.number(i)->kind;
    plan.may_raise |= kind == Category::Bool;
  }
}

// a + alpha·b, or a - alpha·b.
template <int kSign>
constexpr BinaryRule kSumOfTwo{
    .takes_bool = kSign > 0,
    .integer = [](int64_t a, int64_t b, const Precision& p) -> std::optional<int64_t> {
      const int64_t alpha = wrap_to(wrapping_product(kSign, p.factor.integer), p.dtype);
      return wrapping_sum(a, wrapping_product(alpha, b));
    },
    .real = sum_of_two<kSign>,
    .is_monotonic = always_monotonic,
    .complex =
        [](WideComplex a, WideComplex b, const Precision& p) {
          const WideComplex term = Wide{kSign} * wide(p.factor) * b;
          // An alpha that is subnormal in working precision is rounded by more than u.
          const Wide coarse = modulus(b) * p.math.underflow() / p.math.working().unit;
          return ComplexBound{a + term, modulus(a) + 2 * modulus(term) + coarse};
        },
    .amend = check_alpha<kSign>,
};

constexpr BinaryRule kProduct{
    .integer = [](int64_t a, int64_t b,
                  const Precision&) { return std::optional(wrapping_product(a, b)); },
    .real =
        [](Wide a, Wide b, const Precision& p) {
          const Wide truth =
              off_tie(a * b, p.dtype, [&](Wide result) { return std::fma(a, b, -result); });
          return within_ulps(truth, p.accuracy.ulps, p.dtype);
        },
    .is_monotonic = always_monotonic,
    .plain = [](double a, double b) { return a * b; },
    .complex =
        [](WideComplex a, WideComplex b, const Precision&) {
          const WideComplex truth = a * b;
          return ComplexBound{truth, modulus(truth)};
        },
};

std::optional<int64_t> integer_power(int64_t base, int64_t exponent, const Precision& /*p*/) {
  if (exponent < 0 && base != 1 && base != -1) return std::nullopt;  // it is no integer
  if (exponent < 0) return exponent % 2 == 0 ? 1 : base;
  int64_t power = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_product(base, base)) {
    if (exponent % 2 == 1) power = wrapping_product(power, base);
  }
  return power;
}

// glibc's powl gives inf for -inf to the power -2^63. Its pow does not, and the answer is exact.
Enclosure real_power(Wide a, Wide b, const Precision& p) {
  const Wide truth =
      std::isinf(a) ? std::pow(static_cast<double>(a), static_cast<double>(b)) : std::pow(a, b);
  const Enclosure bound = p.math.function_value(truth);
  if (!p.accuracy.exp_by_exp2 || !std::isnormal(truth)) return bound;
  // As exp2(b·log2|a|), where the logarithm and the product are rounded.
  const Enclosure power = p.math.exp(p.math.mul({b}, p.math.log({std::abs(a)})));
  return hull(bound, truth < 0 ? -power : power);
}

constexpr BinaryRule kPower{
    .takes_bool = false,
    .integer = integer_power,
    .real = real_power,
    // A negative base has powers only at whole exponents.
    .is_monotonic = [](const Enclosure& a,
                       const Enclosure& b) { return (b.lo == b.hi || a.lo > 0) && !b.or_nan; },
    .amend =
        [](const Case& c, Plan& plan) {
          for (const size_t i : {0, 1})
            plan.may_raise |= c.number(i) != nullptr && !converts(*c.number(i), plan.common);
          if (is_integral(plan.common) && c.number(1) != nullptr && c.number(1)->integer < 0)
            plan.invalid = "an integer is raised to a negative power";
        },
};

constexpr BinaryRule kAngle{
    .promotes_integers = true,
    .real = [](Wide a, Wide b,
               const Precision& p) { return p.math.function_value(std::atan2(a, b)); },
};

// b / (a² + b²) and -a / (a² + b²)
Enclosure angle_slope(const Point& p) {
  return p.steps.div(p.by == 0 ? p[1] : -p[0],
                     p.steps.add(p.steps.square(p[0]), p.steps.square(p[1])));
}

template <int kSign>
Enclosure sum_slope(const Point& p) {
  return p.by == 0 ? Enclosure{1} : exact_product({kSign}, p.arg("alpha"));
}

// b·a^(b-1) and a^b·log(a). A negative base has only whole powers, and no derivative by them.
Enclosure power_slope(const Point& p) {
  const Enclosure& a = p[0];
  const Enclosure& b = p[1];
  const Arithmetic& steps = p.steps;
  if (p.by == 1) return a.lo > 0 ? steps.mul(steps.pow(a, b), steps.log(a)) : unbounded(NAN);
  if (b.magnitude() == 0) return {};
  const bool is_whole = b.lo == b.hi && b.lo == std::trunc(b.lo) && std::abs(b.lo) <= 128;
  if (a.lo <= 0 && !is_whole) return unbounded(NAN);
  // Small whole powers are taken by multiplying.
  const Enclosure size =
      is_whole ? steps.pow(a, {b.lo - 1})
               : steps.pow(a, hull(steps.sub(b, {1}), p.call.math.scalar(b.truth - 1)));
  const bool is_odd = is_whole && std::fmod(b.lo, 2) == 0;
  const Enclosure power = steps.widened(size, 2);
  return steps.mul(b, !is_odd || a.lo > 0 ? power : a.hi < 0 ? -power : hull(power, -power));
}

bool swap_operands(Case& c) {
  rename_arg(c, "input", "self");
  rename_arg(c, "other", "input");
  rename_arg(c, "self", "other");
  return true;
}

bool name_exponent(Case& c) {
  rename_arg(c, "exponent", "other");
  return true;
}

}  // namespace

Operators arithmetic_operators() {
  const auto halves = [](int64_t k, const FloatLimits&) { return static_cast<double>(k) / 2; };
  return {
      binary({.name = "mul",
              .summary = "a * b",
              .alias = "multiply",
              .symbols = {{"*"}},
              .hints = {.sparse = true},
              .gradient = pointwise([](const Point& p) { return p[1 - p.by]; })},
             kProduct),
      binary({.name = "add",
              .summary = "a + alpha * b",
              .params = {keyword_only(scalar_param("alpha"))},
              .symbols = {{"+"}},
              .hints = {.ties = true},
              .gradient = pointwise(sum_slope<1>, true)},
             kSumOfTwo<1>),
      binary({.name = "sub",
              .summary = "a - alpha * b",
              .params = {keyword_only(scalar_param("alpha"))},
              .alias = "subtract",
              .aten = {{"rsub", swap_operands, true}},
              .symbols = {{"-"}},
              .hints = {.ties = true},
              .gradient = pointwise(sum_slope<-1>, true)},
             kSumOfTwo<-1>),
      with_domains(binary({.name = "pow",
                           .summary = "a to the power b",
                           .aten = {{"pow", name_exponent}},
                           .symbols = {{"**"}},
                           .hints = {.powers = true, .landmark = halves},
                           .gradient = pointwise(power_slope)},
                          kPower),
                   {0.1, 8}, {-3.5, 3.5}),
      with_domains(binary({.name = "atan2",
                           .summary = "the angle of the point (b, a)",
                           .alias = "arctan2",
                           .gradient = pointwise(angle_slope)},
                          kAngle, Scalars::Neither),
                   {}, kNonzero),
  };
}

}  // namespace opsieve
