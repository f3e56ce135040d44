// std, var, std_mean and var_mean.
#include <algorithm>

#include "core/draw.h"
#include "ops/declarations.h"
#include "ops/gradient/backward.h"
#include "ops/planning.h"
#include "ops/tensor_rows.h"

namespace opsieve {
namespace {

double correction_of(const Case& c) {
  return c.args.real("correction", c.args.flag("unbiased", true));
}

Plan plan_variance(const Case& c) {
  const DType dtype = c.tensor(0)->dtype;
  const auto reduced = dims_of(c);
  const bool has_unbiased = c.args.find("unbiased") != nullptr;
  if (is_integral(dtype)) return {.invalid = "the input is not of a float or complex dtype"};
  if (!reduced) return kBadDim;
  if (has_unbiased && c.args.find("correction") != nullptr) {
    return {.invalid = "unbiased and correction are both given"};
  }
  if (c.is_gradient() && !(static_cast<double>(row_length(c)) > correction_of(c)))
    return {.meaningless = "a variance with no degree of freedom has no gradient"};
  const Shape shape = reduced_shape(c, *reduced);
  Plan plan{.may_raise = has_unbiased && lacks_dim(c),
            .unspecified = !std::isfinite(c.args.real("correction", 1)),
            .common = dtype,
            .results = {{real_dtype(dtype), shape}, {dtype, shape}}};
  plan.results.resize(find_operator(c.op).results.size());
  return complete(c, std::move(plan));
}

using Dispersion = Enclosure (Moments::*)(Wide divisor) const;

void answer_variance(Dispersion measure, const Context& context, Answers& answers) {
  const Rows rows(context);
  const DType dtype = real_dtype(rows.dtype());
  const Wide n = rows.length();
  const double exact = correction_of(context.c);
  // Like any Python number, the correction may be rounded to working precision.
  const double rounded = round_to(exact, working_dtype(dtype));
  for (int64_t row = 0; row < rows.count(); ++row) {
    const Moments moments = rows.moments(context.math, row);
    Accepted& accepted = answers.begin();
    accepted.add_enclosure((moments.*measure)(std::max<Wide>(0, n - exact)), dtype, dtype);
    if (rounded != exact)
      accepted.add_enclosure((moments.*measure)(std::max<Wide>(0, n - rounded)), dtype, dtype);
    accepted.any |= is_complex(rows.dtype()) && !moments.finite();
    answers.end(row);
    if (context.plan.results.size() > 1)
      answers.total(row, moments.total(), [&](const Sum& sum) { return sum.mean(n); }, 1);
  }
}

bool is_constant(const std::vector<Enclosure>& row) {
  return std::ranges::all_of(
      row, [&](const Enclosure& x) { return x.is_finite() && x.lo == row[0].hi && x.is_point(); });
}

// A deviation has a kink where its row is constant, and PyTorch gives 0 there. A mean that rounds
// makes both `centred` and the deviation noise; that one is then at least a rounding of each x.
Enclosure slope_of_constant_row(const Backward& call, const Enclosure& x, const Enclosure& centred,
                                Wide n, Wide divisor) {
  if (call.forward.accuracy.any_subgradient) return unbounded(0);
  if (centred.magnitude() == 0) return {};
  const Wide reach =
      2 * centred.magnitude() / (call.math.working().unit * x.magnitude() * std::sqrt(n * divisor));
  return {0, -reach, reach};
}

// 2·(x - mean) / divisor, which for a deviation is divided by twice that; and 1 / n for the mean.
void differentiate_variance(Dispersion measure, Backward& call) {
  const Arithmetic& steps = call.steps;
  const Rows rows(call.forward);
  const Wide n = rows.length();
  const Wide divisor = n - correction_of(call.c);
  const bool has_mean = call.forward.plan.results.size() > 1;
  for (int64_t row = 0; row < rows.count(); ++row) {
    const Moments moments = rows.moments(call.math, row);
    const Enclosure mean = call.math.stored(moments.mean());
    Enclosure grad = call.grad(row);
    if (measure == &Moments::deviation)
      grad = call.chain(grad, steps.div({0.5}, call.math.stored(moments.deviation(divisor))));
    const Enclosure scale = steps.widened(steps.constant(2 / divisor), 1);
    const Enclosure of_mean =
        has_mean ? call.chain(call.grad(row, 1), steps.widened({1 / n}, 2)) : Enclosure{};
    const Enclosure factor = call.incoming().empty() ? Enclosure{} : call.chain(grad, scale);
    const bool at_kink = measure == &Moments::deviation && is_constant(rows.read(call.math, row));
    for (const int64_t index : rows.places(row)) {
      const Enclosure x = call.read(0, index);
      const Enclosure centred = steps.sub(x, mean);
      const Enclosure own =
          call.incoming().empty() ? Enclosure{}
          : at_kink
              ? call.chain(call.grad(row), slope_of_constant_row(call, x, centred, n, divisor))
              : call.chain(factor, centred);
      call.set(0, index, has_mean ? steps.add(own, of_mean) : own);
    }
  }
}

Arg draw_correction(Draw& draw, const Param& /*param*/, Case& c) {
  const int64_t n = row_length(c);
  if (draw.percent(4)) return None{};
  if (draw.percent(22)) {
    const auto count = static_cast<double>(n);
    return Number::of_float(draw.pick<double>(
        {0.5, 1.5, -0.25, 1, count - 0.5, count + 0.5, draw.uniform(0, count), 1e20, -1e20}));
  }
  const int64_t power = int64_t{1} << draw.pick({31, 31, 32, 40, 62});
  const int64_t edge = power + draw.between(-1, 1);
  const int64_t limit = draw.percent(50) ? INT64_MIN : INT64_MAX;
  return Number::of_int(draw.weighted<int64_t>({{8, draw.between(0, 2)},
                                                {4, -draw.between(1, 5)},
                                                {6, n + draw.between(-2, 1)},
                                                {2, edge},
                                                {2, -edge},
                                                {1, limit}}));
}

ArgClasses classes_of_correction(const Param& /*param*/) {
  return {class_of_numbers("fractional", [](double x) { return x != std::trunc(x); }),
          class_of_numbers("beyond int32", [](double x) { return x < INT32_MIN || x > INT32_MAX; }),
          class_of_numbers("negative",
                           [](double x) { return x < 0 && x >= INT32_MIN && x == std::trunc(x); }),
          {"ordinary"}};
}

// What is subtracted from the number of elements.
constexpr ArgKind kCorrectionArg{
    .expected = "a number",
    .has_type = [](const Param& param,
                   const Arg& arg) { return arg == Arg() || is_real_arg(param, arg); },
    .read = read_words,
    .percent = 60,
    .draw = draw_correction,
    .classes = classes_of_correction,
};

Operator dispersion(const char* name, const std::string& summary, Dispersion measure,
                    Names results) {
  const bool alone = results.size() == 1;
  Param unbiased = flag_param("unbiased", true);
  unbiased.excludes = "correction";
  return {
      .name = name,
      .summary = summary + " over some dimensions",
      .family = Family::Reduction,
      .geometry = along_dim(),
      .params = {dims_param(),
                 unbiased,
                 keepdim_param(),
                 {.name = "correction",
                  .kind = &kCorrectionArg,
                  .fallback = Number::of_int(1),
                  .keyword_only = true,
                  .excludes = "unbiased"}},
      .dtypes = dtypes_of(Category::Float, Category::Complex),
      .results = std::move(results),
      .has_method = alone,
      .has_out = alone,
      .hints = {.named = true},
      .plan = plan_variance,
      .reference = by_formula([=](const Context& context, Answers& answers) {
        answer_variance(measure, context, answers);
      }),
      .gradient = [=](Backward& call) { differentiate_variance(measure, call); },
  };
}

}  // namespace

Operators moment_operators() {
  return {
      dispersion("std", "the standard deviation", &Moments::deviation, {"result"}),
      dispersion("var", "the variance", &Moments::variance, {"result"}),
      dispersion("std_mean", "the standard deviation and the mean", &Moments::deviation,
                 {"std", "mean"}),
      dispersion("var_mean", "the variance and the mean", &Moments::variance, {"var", "mean"}),
  };
}

}  // namespace opsieve
