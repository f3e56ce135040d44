#include "triage/error_limit.h"

#include <algorithm>

#include "core/value_class.h"

namespace opsieve {
namespace {

constexpr int kRedraws = 9;

// In rising order. The values are positive, so that nearly every operator takes them.
std::vector<double> errors_on_random_values(Tester& tester, const Case& c) {
  std::vector<Case> cases(kRedraws, c);
  for (uint64_t seed = 0; Case & redrawn : cases) {
    for (size_t i = 0; i < c.inputs.size(); ++i) {
      Tensor* t = redrawn.tensor(i);
      if (t == nullptr || !is_data(c, i) || t->sparse || !t->storage.empty()) continue;
      const double low = is_integral(t->dtype) ? 1 : 0.25;
      t->contents = {Random{low, 4, ++seed, {0, contiguous_strides(t->shape)}}};
    }
  }
  std::vector<double> errors;
  for (const Verdict& verdict : tester.test(cases)) errors.push_back(verdict.tally.error);
  std::ranges::sort(errors);
  return errors;
}

// The least and greatest magnitudes but zero, with 1 among them. Random values may be any.
std::pair<double, double> magnitudes_in(const Case& c) {
  double least = 1;
  double greatest = 1;
  const auto add = [&](const Number& value) {
    const double size = std::hypot(value.real(), value.im);
    if (size > 0) least = std::min(least, size);
    greatest = std::max(greatest, size);
  };
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.number(i) != nullptr) add(*c.number(i));
    if (c.tensor(i) == nullptr) continue;
    if (std::holds_alternative<Random>(c.tensor(i)->contents.base)) return {0, INFINITY};
    Contents::each_number(c.tensor(i)->contents, add);
  }
  return {least, greatest};
}

}  // namespace

ErrorLimit limit_like(Tester& tester, const Confirmed& example) {
  const double worst = std::min(kAboutTheSame * example.verdict.tally.error, 1.0);
  if (worst == 0 || !is_ordinary(example.verdict.kind, example.c)) return {worst, worst};
  // Above the median, which is what is held to it.
  const double typical = errors_on_random_values(tester, example.c)[kRedraws * 3 / 4];
  return {worst, std::min(kAboutTheSame * typical, worst)};
}

double typical_error(Tester& tester, const Case& c) {
  return errors_on_random_values(tester, c)[kRedraws / 2];
}

std::optional<double> error_to_keep(const Verdict& whole, const Verdict& minimal,
                                    const ErrorLimit& limit) {
  const double error = whole.tally.error;
  if (error > limit.worst) return std::max(error / 2, std::nextafter(limit.worst, 2));
  if (error > limit.typical && error > 2 * minimal.tally.error) return error / 2;
  return std::nullopt;
}

bool is_as_extreme(const Case& c, const Case& example) {
  constexpr double kExtreme = 1e4;
  const auto [least, greatest] = magnitudes_in(c);
  const auto [small, large] = magnitudes_in(example);
  if (std::isinf(large)) return true;
  return (small * kExtreme > 1 || least <= std::cbrt(small)) &&
         (large < kExtreme || greatest >= std::cbrt(large));
}

bool is_ordinary(std::optional<Kind> kind, const Case& c) {
  if (kind == Kind::Special || kind == Kind::Range) return false;
  const auto is_plain = [&](const NamedArg& arg) {
    const auto* number = std::get_if<Number>(&arg.value);
    return number == nullptr || find_operator(c.op).param(arg.name)->role != Role::Scalar ||
           class_of_scalar(*number, c) == ValueClass::Ordinary;
  };
  return ValueClasses(c).strangeness() == 0 && std::ranges::all_of(c.args, is_plain);
}

}  // namespace opsieve
