// The activation functions, and logit.
#include <algorithm>
#include <numbers>

#include "ops/declarations.h"
#include "ops/elementwise/unary.h"
#include "ops/source.h"

namespace opsieve {
namespace {

// x times a factor that goes to 0 toward -inf. There the product is 0 or NaN.
Enclosure gated(const Enclosure& x, const Enclosure& gate, const Arithmetic& math) {
  if (x.hi == -INFINITY) return {.or_nan = true, .either_zero = true};
  return math.mul(x, gate);
}

Enclosure silu(const Enclosure& x, const Context& k) { return gated(x, k.math.sigmoid(x), k.math); }

// An erf that is then added to 1. Vector libraries compute it as 1 - p(t)·exp(-z²), so near 0 it
// has the same absolute error as near ±1.
Enclosure erf_beside_one(const Arithmetic& math, const Enclosure& z) {
  const Enclosure f = math.apply({erfl, erf}, z);
  if (!f.is_finite() || absolute(f).lo >= 0.5) return f;
  return math.widened(f, 1 - absolute(f).lo, math.accuracy().function_ulps);
}

// x·Φ(x), or the same with Φ approximated by tanh. The usual (1 + f(z)) / 2 cancels for negative x,
// and gives exactly 0 once f has reached -1. Forms that do not cancel pass too.
Enclosure gelu(const Enclosure& x, const Context& k) {
  const Arithmetic& math = k.math;
  const auto times = [&](Wide constant, const Enclosure& y) {
    return math.mul(math.widened({constant}, 1), y);
  };
  const auto* approximate = k.c.args.get<std::string>("approximate");
  const bool by_tanh = approximate != nullptr && *approximate == "tanh";
  const Enclosure z = by_tanh ? times(std::sqrt(2 / std::numbers::pi_v<Wide>),
                                      math.add(x, times(0.044715L, math.mul(x, math.mul(x, x)))))
                              : times(std::sqrt(0.5L), x);
  const Enclosure stable =
      by_tanh ? math.sigmoid(math.add(z, z)) : math.mul({0.5}, math.apply({erfcl, erfc}, -z));
  if (stable.hi < math.working().unit / 16) return gated(x, hull(stable, {}), math);
  const Enclosure f = by_tanh ? math.apply({tanhl, tanh}, z) : erf_beside_one(math, z);
  return gated(x, hull(stable, math.mul({0.5}, math.add({1}, clamped(f, -1, 1)))), math);
}

// Φ(x) + x·φ(x), or the derivative of the approximation. Both start from 1 + f(z).
Enclosure gelu_slope(const Point& p) {
  const Arithmetic& math = p.call.math;
  const Enclosure& x = p.x();
  const Enclosure square = math.square(x);
  const auto half_above = [&](const Enclosure& f) { return math.mul({0.5}, math.add({1}, f)); };
  if (arg_of(p.call.c, "approximate") != Arg("tanh")) {
    const Enclosure density =
        math.mul(math.constant(std::numbers::inv_sqrtpi_v<Wide> / std::sqrt(2.0L)),
                 math.exp(math.mul({-0.5}, square)));
    return math.add(half_above(erf_beside_one(math, math.mul(x, math.constant(std::sqrt(0.5L))))),
                    math.mul(x, density));
  }
  const Enclosure beta = math.widened({std::sqrt(2 / std::numbers::pi_v<Wide>)}, 2);
  const auto scaled = [&](Wide kappa) {
    return math.mul(beta, math.add({1}, math.mul(math.widened({kappa}, 2), square)));
  };
  const Enclosure t = math.apply({tanhl}, math.mul(x, scaled(0.044715L)));
  return math.add(
      half_above(t),
      math.mul(math.mul({0.5}, x), math.mul(math.sub({1}, math.square(t)), scaled(3 * 0.044715L))));
}

Enclosure silu_slope(const Point& p) {
  const Arithmetic& math = p.call.math;
  const Enclosure gate = math.sigmoid(p.x());
  const Enclosure rest = math.add({1}, math.mul(p.x(), math.sub({1}, gate)));
  return p.with_last_factor(math.mul(gate, rest), rest);
}

Enclosure arg_in(const Context& k, const char* name) {
  return k.math.scalar(number_of(k.c, name).wide());
}

// `below(x)` up to the edge, and `above(x)` beyond it. NaN stays NaN.
Enclosure piecewise(const Enclosure& x, const Enclosure& edge, auto below, auto above) {
  if (std::isnan(x.lo)) return x;
  Enclosure y = x.hi <= edge.lo        ? below(x)
                : x.lo > edge.hi       ? above(x)
                : x.truth > edge.truth ? hull(above(x), below(x))
                                       : hull(below(x), above(x));
  y.either_zero = true;
  y.or_nan |= x.or_nan;
  return y;
}

Enclosure unchanged(const Enclosure& x) { return x; }

Enclosure leaky_relu(const Enclosure& x, const Context& k) {
  return piecewise(
      x, {0}, [&](const Enclosure& low) { return k.math.mul(low, arg_in(k, "negative_slope")); },
      unchanged);
}

Enclosure threshold(const Enclosure& x, const Context& k) {
  return piecewise(
      x, arg_in(k, "threshold"), [&](const Enclosure&) { return arg_in(k, "value"); }, unchanged);
}

Enclosure elu(const Enclosure& x, const Context& k) {
  const Arithmetic& math = k.math;
  const auto below = [&](const Enclosure& low) {
    return math.mul(
        math.mul(arg_in(k, "alpha"), arg_in(k, "scale")),
        math.apply({expm1l, expm1}, math.exponent(math.mul(low, arg_in(k, "input_scale")))));
  };
  return piecewise(x, {0}, below,
                   [&](const Enclosure& high) { return math.mul(high, arg_in(k, "scale")); });
}

// From the result y, the lower branch is input_scale·(y + alpha·scale).
Enclosure elu_slope(const Point& p) {
  const Arithmetic& math = p.call.math;
  const Enclosure depth = math.mul(p.arg("alpha"), p.arg("scale"));
  const Enclosure height = p.is_result()
                               ? math.add(p.x(), depth)
                               : math.mul(depth, math.exp(math.mul(p.x(), p.arg("input_scale"))));
  return p.sided(p.x(), {0}, math.mul(p.arg("input_scale"), height), p.arg("scale"));
}

Enclosure softplus(const Enclosure& x, const Context& k) {
  const Arithmetic& math = k.math;
  const Enclosure beta = arg_in(k, "beta");
  const auto smooth = [&](const Enclosure& z) {
    return math.div(math.apply({log1pl, log1p}, math.exp(z)), beta);
  };
  return piecewise(math.mul(x, beta), arg_in(k, "threshold"), smooth,
                   [&](const Enclosure&) { return x; });
}

Enclosure softplus_slope(const Point& p) {
  const Enclosure z = p.call.math.mul(p.x(), p.arg("beta"));
  return p.sided(z, p.arg("threshold"), p.call.math.widened(p.call.math.sigmoid(z), 2), {1});
}

Enclosure hardsigmoid(const Enclosure& x, const Context& k) {
  if (x.hi <= -3) return {.either_zero = true};
  const Enclosure top = k.math.div({6}, {6});
  if (x.lo > 3) return top;
  // ONNX defines it as x / 6 + 0.5.
  Enclosure y = clamped(
      hull(k.math.div(k.math.add(x, {3}), {6}), k.math.add(k.math.div(x, {6}), {0.5})), 0, top.hi);
  y.truth = std::clamp<Wide>(y.truth, 0, 1);
  return x.hi > 3 ? hull(y, top) : y;
}

Enclosure hardswish(const Enclosure& x, const Context& k) {
  const Enclosure y = gated(x, hardsigmoid(x, k), k.math);
  return k.math.widened(y, 0, 1);
}

// `middle` from -3 to 3.
Enclosure hard_slope(const Point& p, const Enclosure& middle, Wide above) {
  return p.sided(
      p.x(), {-3}, {0},
      p.sided(p.x(), {3}, middle, above == 0 ? Enclosure{} : p.steps.widened({above}, 2)));
}

// The limits that `eps` keeps the input within. Without it they are 0 and 1.
std::pair<Enclosure, Enclosure> logit_limits(const Arithmetic& math, const Case& c) {
  if (c.args.get<Number>("eps") == nullptr) return {{0}, {1}};
  const Enclosure eps = math.scalar(number_of(c, "eps").wide());
  return {eps, math.stored(math.sub({1}, eps))};
}

Enclosure logit(const Enclosure& given, const Context& k) {
  const auto [low, high] = logit_limits(k.math, k.c);
  const bool clamps = k.c.args.get<Number>("eps") != nullptr;
  if (low.truth > high.truth) return unbounded(0);  // nothing says which limit wins
  const Enclosure x = clamps ? clamped(minimum(maximum(given, low), high), 0, 1) : given;
  if (std::isnan(x.lo) || x.hi < 0 || x.lo > 1) return {NAN};
  if (x.lo < 0 || x.hi > 1) return unbounded(std::log(x.truth / (1 - x.truth)));
  return k.math.log(k.math.div(x, absolute(k.math.sub({1}, x))));
}

Enclosure logit_slope(const Point& p) {
  const auto [low, high] = logit_limits(p.call.math, p.call.c);
  if (low.truth > high.truth) return unbounded(0);
  const Enclosure outside =
      p.call.c.args.get<Number>("eps") != nullptr ? Enclosure{} : unbounded(NAN);
  const Enclosure inside = p.steps.div({1}, p.steps.mul(p.x(), p.steps.sub({1}, p.x())));
  return p.sided(p.x(), low, outside, p.sided(p.x(), high, inside, outside));
}

// It is called as ATen's operator, which has the in-place and `out` forms too.
Operator activation(const std::string& name, const char* summary, const std::vector<Param>& params,
                    const UnaryRule& rule, Slope slope, std::optional<Domain> domain = {}) {
  std::string source = "torch.ops.aten." + name + "{_}({input}";
  for (const Param& param : params) source += ", {" + param.name + "}";
  const auto thirds = [](int64_t k, const FloatLimits& f) {
    return k % 2 == 0 ? exp_edges(k / 2, f) : 3.0 * static_cast<double>(k % 3);
  };
  return unary({.name = name,
                .summary = summary,
                .params = params,
                .source = spelled(source + "{out})"),
                .hints = {.landmark = thirds}},
               rule, std::move(slope), domain);
}

Operators smooth_activations() {
  const Hints exponential{.landmark = exp_edges};
  Operator softer =
      activation("softplus", "log(1 + exp(beta * a)) / beta",
                 {real_param("beta", {1, 2, 0.5, 10}), real_param("threshold", {20, 5, 1})},
                 {softplus}, softplus_slope);
  softer.has_in_place = false;
  const auto halves = [](int64_t k, const FloatLimits&) {
    return static_cast<double>(std::abs(k) % 3) / 2;
  };
  return {
      unary(
          {.name = "sigmoid",
           .summary = "1 / (1 + exp(-a))",
           .aten = {{"special_expit"}},
           .hints = exponential},
          {[](const Enclosure& x, const Context& k) { return k.math.sigmoid(x); }},
          [](const Point& p) {
            const Enclosure y = p.result(p.call.math.sigmoid(p.x()));
            return p.steps.mul(y, p.steps.sub({1}, y));
          },
          Domain{-8, 4}),
      unary({.name = "gelu",
             .summary = "a times the normal distribution function of a",
             .params = {keyword_only(mode_param("approximate", {"none", "tanh"}))},
             .function = "torch.nn.functional.gelu",
             .hints = exponential},
            {gelu}, gelu_slope, Domain{-4, 12}),
      unary({.name = "silu",
             .summary = "a * sigmoid(a)",
             .function = "torch.nn.functional.silu",
             .hints = exponential},
            {silu}, silu_slope),
      activation(
          "elu", "scale * (a where it is positive, else alpha * expm1(input_scale * a))",
          {real_param("alpha", {1, 0.5, 1.6732632423543772, 2}),
           real_param("scale", {1, 1.0507009873554805, 2}), real_param("input_scale", {1, 0.5, 2})},
          {elu}, elu_slope),
      softer,
      unary({.name = "logit",
             .summary = "log(a / (1 - a))",
             .params = {or_none(real_param("eps", {1e-6, 1e-3, 0.1}))},
             .aten = {{"special_logit"}},
             .hints = {.landmark = halves}},
            {logit}, logit_slope, Domain{0, 1}),
  };
}

Operators piecewise_activations() {
  Operator relu = unary({.name = "relu", .summary = "a where it is positive, else 0"},
                        {[](const Enclosure& x, const Context&) { return maximum(x, {0}); },
                         [](int64_t x) { return std::max<int64_t>(x, 0); }},
                        [](const Point& p) { return p.sided(p.x(), {0}, {0}, {1}, 0); });
  relu.has_out = false;
  return {
      relu,
      activation("threshold", "a where it is above the threshold, else value",
                 {required(real_param("threshold", {0, 0, 1, -0.5, 0.1})),
                  real_param("value", {0, -1, 20})},
                 {threshold},
                 [](const Point& p) { return p.sided(p.x(), p.arg("threshold"), {0}, {1}, 0); }),
      activation("leaky_relu", "a where it is positive, else negative_slope * a",
                 {real_param("negative_slope", {0.01, 0.2, 0, 2})}, {leaky_relu},
                 [](const Point& p) { return p.sided(p.x(), {0}, p.arg("negative_slope"), {1}); }),
      activation("hardsigmoid", "clamp(a + 3, 0, 6) / 6", {}, {hardsigmoid},
                 [](const Point& p) { return hard_slope(p, p.call.math.constant(1 / 6.0L), 0); }),
      activation("hardswish", "a * hardsigmoid(a)", {}, {hardswish},
                 [](const Point& p) {
                   return hard_slope(p, p.call.math.add(p.call.math.div(p.x(), {3}), {0.5}), 1);
                 }),
  };
}

}  // namespace

Operators activation_operators() { return joined({piecewise_activations(), smooth_activations()}); }

}  // namespace opsieve
