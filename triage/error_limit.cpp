#include "triage/error_limit.h"

#include <algorithm>

#include "core/value_class.h"
#include "properties/generate/scope.h"

namespace opsieve {
namespace {

constexpr int kRedraws = 9;

// The values are positive, so that nearly every operator takes them.
void draw_uniform(Tensor& t, uint64_t seed) {
  t.contents = {Random{is_integral(t.dtype) ? 1 : 0.25, 4, seed, {0, contiguous_strides(t.shape)}}};
}

// Each value moves by up to a quarter.
void draw_nearby(Tensor& t, uint64_t seed) {
  if (is_integral(t.dtype) || t.numel() > kMaxOneByOne) return;
  Values values = t.contents.values(t.shape, t.dtype);
  Draw draw(seed);
  for (Number& value : values) {
    const double factor = draw.uniform(0.75, 1.25);
    value = cast(Number::of_complex(value.re * factor, value.im * factor), t.dtype);
  }
  t.contents = {std::move(values)};
}

// In rising order.
std::vector<double> errors_on(Tester& tester, const Case& c, void (*redraw)(Tensor&, uint64_t),
                              double ErrorSize::* measure) {
  std::vector<Case> cases(kRedraws, c);
  for (uint64_t seed = 0; Case & redrawn : cases) {
    for (size_t i = 0; i < c.inputs.size(); ++i) {
      Tensor* t = redrawn.tensor(i);
      // A program's integers may be indices.
      const bool is_free = is_data(c, i) && !(c.is_program() && is_integral(t->dtype));
      if (is_free && !t->sparse && t->storage.empty()) redraw(*t, ++seed);
    }
  }
  std::vector<double> errors;
  for (const Verdict& verdict : tester.test(cases)) errors.push_back(verdict.tally.error.*measure);
  std::ranges::sort(errors);
  return errors;
}

}  // namespace

ErrorLimit error_limit_for(Tester& tester, const Confirmed& example) {
  const auto about = [](double error) { return std::min(kAboutTheSame * error, 1.0); };
  const double worst = about(example.verdict.tally.error.relative);
  if (worst == 0 || !is_ordinary(example.verdict.kind, example.c)) return {worst, worst, worst};
  // The upper quartile, which leaves a margin: the limit is later compared with the median.
  constexpr int kUpper = kRedraws * 3 / 4;
  const double typical = errors_on(tester, example.c, draw_uniform, &ErrorSize::relative)[kUpper];
  const double nearby = errors_on(tester, example.c, draw_nearby, &ErrorSize::scaled)[kUpper];
  return {worst, std::min(about(typical), worst), std::min(about(nearby), worst)};
}

bool median_error_is_within(Tester& tester, const Failure& failure, const ErrorLimit& limit) {
  const auto holds = [&](auto redraw, auto measure, double most) {
    return failure.verdict.tally.error.*measure <= most ||
           errors_on(tester, failure.c, redraw, measure)[kRedraws / 2] <= most;
  };
  return holds(draw_uniform, &ErrorSize::relative, limit.typical) &&
         holds(draw_nearby, &ErrorSize::scaled, limit.nearby);
}

std::optional<ErrorSize> error_to_keep(const Verdict& whole, const Verdict& minimal,
                                       const ErrorLimit& limit) {
  const auto [relative, scaled] = whole.tally.error;
  const ErrorSize& left = minimal.tally.error;
  if (relative > limit.worst)
    return ErrorSize{std::max(relative / 2, std::nextafter(limit.worst, 2)), scaled / 2};
  const bool slipped = (relative > limit.typical && relative > 2 * left.relative) ||
                       (scaled > limit.nearby && scaled > 2 * left.scaled);
  return slipped ? std::optional(ErrorSize{relative / 2, scaled / 2}) : std::nullopt;
}

bool is_ordinary(std::optional<Kind> kind, const Case& c) {
  if (kind == Kind::Special || kind == Kind::Range) return false;
  const auto is_plain = [&](const NamedArg& arg) {
    const auto* number = std::get_if<Number>(&arg.value);
    return number == nullptr || !find_operator(c.op).param(arg.name)->kind->is_operand ||
           class_of_scalar(*number, c) == ValueClass::Ordinary;
  };
  return ValueClasses(c).strangeness() == 0 && std::ranges::all_of(c.args, is_plain);
}

}  // namespace opsieve
