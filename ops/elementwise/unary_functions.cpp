// The mathematical functions of one operand.
#include <algorithm>
#include <numbers>

#include "ops/declarations.h"
#include "ops/elementwise/unary.h"

namespace opsieve {
namespace {

using Landmark = decltype(Hints::landmark);

double quarter_turns(int64_t k, const FloatLimits& /*f*/) {
  return static_cast<double>(k) * std::numbers::pi / 2;
}
double halfway(int64_t k, const FloatLimits& /*f*/) { return static_cast<double>(k) + 0.5; }
double whole_number(int64_t k, const FloatLimits& /*f*/) { return static_cast<double>(k); }
double one(int64_t /*k*/, const FloatLimits& /*f*/) { return 1; }
double either_one(int64_t k, const FloatLimits& /*f*/) { return k < 0 ? -1 : 1; }

constexpr Domain kInsideOne{-1, 1};
constexpr Domain kModestExponent{-8, 8};

// `exact` must be monotonic on each side of zero.
Operator function(const char* name, const char* summary, MathFunction exact, Landmark landmark,
                  Slope slope, std::optional<Domain> domain = {}, const char* aten = "") {
  return unary(
      {.name = name, .summary = summary, .aten = {{aten}}, .hints = {.landmark = landmark}},
      {[=](const Enclosure& x, const Context& k) {
        // One end of a range that leaves the domain at -1 or 1 says nothing.
        const auto holds = [&](double edge) {
          return std::abs(edge) == 1 && x.lo <= edge && edge <= x.hi;
        };
        return domain && x.lo < x.hi && (holds(domain->low) || holds(domain->high))
                   ? unbounded(exact.wide(x.truth))
                   : k.math.function(exact, x);
      }},
      std::move(slope), domain);
}

// The same for one that is built on exp.
Operator of_exponent(const char* name, const char* summary, MathFunction exact, Slope slope,
                     Domain domain = kModestExponent) {
  return unary({.name = name, .summary = summary, .hints = {.landmark = exp_edges}},
               {[=](const Enclosure& x, const Context& k) {
                 return k.math.function(exact, k.math.exponent(x));
               }},
               std::move(slope), domain);
}

// A step of a derivative, as an operator of its own gives it.
Enclosure step(const Point& p, MathFunction exact) {
  return p.call.math.stored(p.call.math.function(exact, p.call.math.exponent(p.x())));
}

Operator sinusoid(const char* name, const char* summary, MathFunction exact, MathFunction slope,
                  Wide sign) {
  return unary({.name = name, .summary = summary, .hints = {.landmark = quarter_turns}},
               {[=](const Enclosure& x, const Context& k) { return k.math.sinusoid(exact, x); }},
               [=](const Point& p) {
                 return exact_product({sign},
                                      p.call.math.stored(p.call.math.sinusoid(slope, p.x())));
               });
}

// It rises between its poles.
Enclosure tangent(const Enclosure& x, const Context& k) {
  const bool has_pole = !x.is_point() && !(x.hi - x.lo < 1 && std::tan(x.lo) <= std::tan(x.hi));
  return has_pole ? unbounded(std::tan(x.truth)) : k.math.function({tanl, tan}, x);
}

// The rule of a function that is monotonic on each side of zero, from its bound for one value.
template <Enclosure (*kAt)(Wide, const Context&)>
Enclosure by_ends(const Enclosure& x, const Context& k) {
  return monotonic(x, [&](Wide value) { return kAt(value, k); });
}

Enclosure root(Wide x, const Context& k) {
  const Wide truth =
      off_tie(std::sqrt(x), k.plan.common, [&](Wide r) { return std::fma(-r, r, x); });
  return within_ulps(truth, k.accuracy.ulps, k.plan.common);
}

Enclosure inverse(Wide x, const Context& k) {
  const Wide truth =
      off_tie(1 / x, k.plan.common, [&](Wide r) { return std::fma(-r, x, Wide{1}) / x; });
  return within_ulps(truth, k.accuracy.ulps, k.plan.common);
}

Enclosure magnitude(Wide x, const Context& /*k*/) { return {std::abs(x)}; }

// PyTorch gives 0 for NaN, and NumPy gives NaN.
Enclosure signum(Wide x, const Context& /*k*/) {
  return {.truth = Wide((x > 0) - (x < 0)), .or_nan = std::isnan(x), .integer_valued = true};
}

template <typename Real>
Real inverse_root(Real x) {
  return 1 / std::sqrt(x);
}

Enclosure flat(const Point& /*p*/) { return {}; }

Operator rounding(const char* name, const char* summary, Wide (*round)(Wide), Landmark landmark) {
  const auto at = [=](Wide x) { return Enclosure{.truth = round(x), .integer_valued = true}; };
  return unary({.name = name, .summary = summary, .hints = {.landmark = landmark}},
               {[=](const Enclosure& x, const Context&) { return monotonic(x, at); },
                [](int64_t x) { return x; }},
               flat);
}

Operators exact_functions() {
  Operator neg = unary({.name = "neg", .summary = "-a", .alias = "negative"},
                       {[](const Enclosure& x, const Context&) { return -x; },
                        [](int64_t x) { return wrapping_product(x, -1); },
                        [](WideComplex x) { return ComplexBound{-x}; }});
  neg.gradient = constant_slope(-1);
  return {
      neg,
      unary({.name = "abs", .summary = "the magnitude of a", .alias = "absolute"},
            {by_ends<magnitude>, [](int64_t x) { return wrapping_product(x, x < 0 ? -1 : 1); },
             [](WideComplex x) { return ComplexBound{modulus(x), modulus(x)}; }, true},
            [](const Point& p) { return p.sided(p.x(), {0}, {-1}, {1}, 0); }),
      unary({.name = "sign", .summary = "-1, 0 or 1", .aten = {{"sgn"}}},
            {by_ends<signum>, [](int64_t x) -> int64_t { return (x > 0) - (x < 0); }}, flat),
      rounding("round", "the nearest whole number, ties to even", rintl, halfway),
      rounding("floor", "the whole number at or below a", floorl, whole_number),
      rounding("ceil", "the whole number at or above a", ceill, whole_number),
      rounding("trunc", "a without its fraction", truncl, whole_number),
      unary(
          {.name = "reciprocal", .summary = "1 / a"},
          {.real = by_ends<inverse>, .rounds_once = true},
          [](const Point& p) { return -p.steps.square(p.steps.div({1}, p.x())); }, kNonzero),
      unary(
          {.name = "sqrt", .summary = "the square root of a"},
          {.real = by_ends<root>, .rounds_once = true},
          [](const Point& p) { return p.steps.div({0.5}, p.steps.sqrt(p.x())); }, kPositive),
  };
}

// 1 / (x·ln(base))
Slope slope_of_log(Wide base) {
  return [=](const Point& p) {
    if (p.x().lo < 0) return unbounded(NAN);
    return p.steps.div({1}, p.steps.mul(p.x(), p.steps.constant(std::log(base))));
  };
}

Operators powers_and_logarithms() {
  return {
      function(
          "rsqrt", "1 / sqrt(a)", {inverse_root<Wide>, inverse_root<double>}, nullptr,
          [](const Point& p) {
            const Enclosure y = step(p, {inverse_root<Wide>});
            return p.steps.mul({-0.5}, p.steps.mul(y, p.steps.square(y)));
          },
          kPositive),
      of_exponent("exp", "e to the power a", {expl, exp},
                  [](const Point& p) { return step(p, {expl}); }),
      of_exponent("expm1", "exp(a) - 1", {expm1l, expm1},
                  [](const Point& p) { return p.steps.add(step(p, {expm1l}), {1}); }, {-3, 8}),
      function("log", "the natural logarithm of a", {logl, log}, one,
               slope_of_log(std::numbers::e_v<Wide>), kPositive),
      function("log2", "the logarithm of a to base 2", {log2l, log2}, one, slope_of_log(2),
               kPositive),
      function("log10", "the logarithm of a to base 10", {log10l, log10}, one, slope_of_log(10),
               kPositive),
      function(
          "log1p", "log(1 + a)", {log1pl, log1p}, either_one,
          [](const Point& p) {
            return p.x().lo < -1 ? unbounded(NAN) : p.steps.div({1}, p.steps.add(p.x(), {1}));
          },
          Domain{-1}),
      function(
          "erf", "the error function of a", {erfl, erf}, halfway,
          [](const Point& p) {
            return p.steps.mul(p.steps.constant(2 * std::numbers::inv_sqrtpi_v<Wide>),
                               p.steps.exp(-p.steps.square(p.x())));
          },
          Domain{-3, 3}, "special_erf"),
  };
}

// sign / (a + b·x²), or the same with the root of that sum.
Slope slope_of_inverse(Wide sign, Wide a, Wide b, bool rooted) {
  return [=](const Point& p) {
    const Enclosure sum = p.steps.add({a}, exact_product({b}, p.steps.square(p.x())));
    if (sum.lo <= 0 || (a < 0 && p.x().lo < 0))
      return unbounded(sign / (rooted ? std::sqrt(sum.truth) : sum.truth));
    return rooted ? exact_product({sign}, p.steps.apply({inverse_root<Wide>}, sum))
                  : p.steps.div({sign}, sum);
  };
}

Operators trigonometric_functions() {
  return {
      sinusoid("sin", "the sine of a", {sinl, sin}, {cosl}, 1),
      sinusoid("cos", "the cosine of a", {cosl, cos}, {sinl}, -1),
      unary({.name = "tan", .summary = "the tangent of a", .hints = {.landmark = quarter_turns}},
            {tangent},
            [](const Point& p) {
              return p.steps.add({1}, p.steps.square(p.result(tangent(p.x(), p.call.forward))));
            }),
      function("asin", "the inverse sine of a", {asinl, asin}, either_one,
               slope_of_inverse(1, 1, -1, true), kInsideOne, "arcsin"),
      function("acos", "the inverse cosine of a", {acosl, acos}, either_one,
               slope_of_inverse(-1, 1, -1, true), kInsideOne, "arccos"),
      function("atan", "the inverse tangent of a", {atanl, atan}, either_one,
               slope_of_inverse(1, 1, 1, false), {}, "arctan"),
      of_exponent("sinh", "the hyperbolic sine of a", {sinhl, sinh},
                  [](const Point& p) { return step(p, {coshl}); }),
      of_exponent("cosh", "the hyperbolic cosine of a", {coshl, cosh},
                  [](const Point& p) { return step(p, {sinhl}); }),
      of_exponent("tanh", "the hyperbolic tangent of a", {tanhl, tanh},
                  [](const Point& p) {
                    return p.steps.sub({1}, p.steps.square(p.result(step(p, {tanhl}))));
                  },
                  {-2.2, 2.2}),
      function("asinh", "the inverse hyperbolic sine of a", {asinhl, asinh}, nullptr,
               slope_of_inverse(1, 1, 1, true), {}, "arcsinh"),
      function("acosh", "the inverse hyperbolic cosine of a", {acoshl, acosh}, one,
               slope_of_inverse(1, -1, 1, true), Domain{1}, "arccosh"),
      function("atanh", "the inverse hyperbolic tangent of a", {atanhl, atanh}, either_one,
               slope_of_inverse(1, 1, -1, false), kInsideOne, "arctanh"),
  };
}

}  // namespace

Operators unary_operators() {
  return joined({exact_functions(), powers_and_logarithms(), trigonometric_functions()});
}

}  // namespace opsieve
