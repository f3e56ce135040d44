// Shrink passes that make values ordinary and short. They move in small steps, since a jump to
// unrelated values could land on another defect.
#include <fmt/core.h>

#include <algorithm>

#include "core/value_class.h"
#include "properties/edit/edits.h"
#include "properties/shrink/shrinker.h"
#include "properties/shrink/simplicity.h"

namespace opsieve {
namespace {

constexpr size_t kMaxDistinct = 12;  // values of a tensor that are worked on one by one

double with_digits(double value, int digits) {
  return std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
}

std::vector<double> plainer_reals(double x) {
  std::vector<double> plainer{1, 2, 3, 0, -1, -2, 0.5, std::abs(x)};
  if (!std::isfinite(x) || x == 0) return plainer;
  const double decades = std::floor(std::log10(std::abs(x)));
  const double power = std::copysign(std::pow(10.0, decades), x);
  for (const double near : {std::trunc(x), with_digits(power, 1), with_digits(power * 10, 1)})
    plainer.push_back(near);
  plainer.push_back(with_digits(std::ceil(x / power) * power, 1));
  for (const int digits : {1, 2, 3, 5, 8}) plainer.push_back(with_digits(x, digits));
  for (const double step : {100, 30, 10, 3, 1}) {
    if (step <= std::abs(decades))
      plainer.push_back(with_digits(x * std::pow(10.0, decades > 0 ? -step : step), 15));
  }
  plainer.push_back(decades < 0 ? x * 2 : x / 2);
  plainer.push_back(with_digits(x - power, 15));
  return plainer;
}

const Tensor& tensor_of(const Shrinker& s, size_t index) { return *s.current().tensors()[index]; }

Number one_of(const Tensor& t) { return cast(Number::of_int(1), t.dtype); }

// Most elements have no part in a failure: make them ones, in ever smaller stretches.
void make_ones(Shrinker& s, size_t index) {
  constexpr int64_t kMaxPieces = 32;
  if (s.attempt_tensor(index, [](Tensor& t) { t.contents = {one_of(t)}; })) return;
  s.attempt_tensor(index, [](Tensor& t) { t.contents = {cast({}, t.dtype)}; });
  s.attempt_tensor(index, [](Tensor& t) { t.contents = {t.at(0)}; });
  for (const auto& [place, value] : std::map(tensor_of(s, index).contents.set)) {
    s.attempt_tensor(index, [&, place = place](Tensor& t) { t.contents.set.erase(place); });
  }
  const int64_t n = tensor_of(s, index).numel();
  if (n > kMaxOneByOne) {
    s.attempt_tensor(index, [](Tensor& t) { t.contents.base = one_of(t); });
    return;
  }
  for (int64_t stretch = (n + 1) / 2; stretch > 0; stretch = stretch == 1 ? 0 : (stretch + 1) / 2) {
    Values values = tensor_of(s, index).values();
    const Number one = one_of(tensor_of(s, index));
    int64_t misses = 0;
    for (int64_t start = 0; start < n; start += stretch) {
      const auto piece = std::span(values).subspan(start, std::min(stretch, n - start));
      if (std::ranges::count(piece, one) == std::ssize(piece)) continue;
      const Values kept(piece.begin(), piece.end());
      std::ranges::fill(piece, one);
      if (s.attempt_tensor(index, [&](Tensor& t) { t.contents = {values}; })) continue;
      std::ranges::copy(kept, piece.begin());
      if (++misses > kMaxPieces) return;
    }
  }
}

void scale(Tensor& t, int exponent, bool keeps_ones = false) {
  if (is_integral(t.dtype) || t.numel() > kMaxOneByOne) return;
  if (auto* random = std::get_if<Random>(&t.contents.base)) {
    random->low = round_to(std::ldexp(random->low, exponent), t.dtype);
    random->high = round_to(std::ldexp(random->high, exponent), t.dtype);
    random->step = round_to(std::ldexp(random->step, exponent), t.dtype);
  }
  Contents::each_number(t.contents, [&](Number& value) {
    if (keeps_ones && value == one_of(t)) return;
    value = cast(Number::of_complex(std::ldexp(value.re, exponent), std::ldexp(value.im, exponent)),
                 t.dtype);
  });
}

// A quotient of 7.3e-12 and 2.1e-13 fails just as well when both are scaled near 1. Ones may be
// part of that, or only fill the places that do not matter.
void rescale(Shrinker& s, bool keeps_ones) {
  const size_t inputs = s.current().input_tensors().size();
  for (size_t only = 0; only <= inputs; ++only) {
    for (int step = 512; step != 0; step = step > 0 ? -step : -step / 2) {
      const auto scale_inputs = [&](Case& c) {
        for (size_t i = 0; i < inputs; ++i) {
          if (only == 0 || i + 1 == only) scale(*c.input_tensors()[i], step, keeps_ones);
        }
      };
      while (s.attempt_edit(scale_inputs)) {
      }
    }
  }
}

// A total that overflows does so with fewer terms too, if they are larger.
void trade_length_for_size(Shrinker& s) {
  if (s.best().verdict.kind != Kind::Range) return;
  const Shape loops = loop_lengths(s.current());
  const std::vector<bool> free = free_axes(s.current());
  for (int axis = 0; axis < rank_of(loops); ++axis) {
    for (int64_t power = 1; !free[axis] && power + 1 < loops[axis]; power *= 2) {
      Case shorter = slice_axis(s.current(), axis, 0, power + 1);
      scale(*shorter.input_tensors()[0], std::ilogb(loops[axis] / power) + 1);
      if (s.attempt(std::move(shorter))) return;
    }
  }
}

// What fails at 5e25 may fail at 1e10 too, and at neither of the steps that `rescale` can take.
void scale_into_range(Shrinker& s) {
  for (size_t i = 0; i < s.current().input_tensors().size(); ++i) {
    double greatest = 0;
    Contents::each_number(tensor_of(s, i).contents, [&](const Number& value) {
      if (value.is_finite())
        greatest = std::max({greatest, std::abs(value.re), std::abs(value.im)});
    });
    for (const int exponent : {0, 12, 24, 30, 36, 60}) {
      if (greatest > 0x1p38 &&
          s.attempt_tensor(i, [&](Tensor& t) { scale(t, exponent - std::ilogb(greatest)); }))
        break;
    }
  }
}

// A stray subnormal among hundreds of values that all matter would pass for the cause.
void make_ordinary(Shrinker& s, size_t index) {
  for (const int64_t plain : {1, 0}) {
    s.attempt_tensor(index, [&](Tensor& t) {
      Contents::each_number(t.contents, [&](Number& value) {
        if (class_of(value, t.dtype) != ValueClass::Ordinary)
          value = cast(Number::of_int(plain), t.dtype);
      });
    });
  }
}

// Every copy of a value changes at once, so that ties and constant rows stay what they are.
void shorten_values(Shrinker& s, size_t index) {
  if (tensor_of(s, index).numel() <= 64)
    s.attempt_tensor(index, [](Tensor& t) { t.contents = {t.values()}; });
  Values distinct;
  Contents::each_number(tensor_of(s, index).contents, [&](const Number& value) {
    if (distinct.size() <= kMaxDistinct && std::ranges::count(distinct, value) == 0)
      distinct.push_back(value);
  });
  if (distinct.size() > kMaxDistinct) {
    for (const int digits : {1, 2, 3}) {
      s.attempt_tensor(index, [&](Tensor& t) {
        if (is_integral(t.dtype)) return;
        Contents::each_number(t.contents, [&](Number& value) {
          value =
              cast(Number::of_complex(with_digits(value.re, digits), with_digits(value.im, digits)),
                   t.dtype);
        });
      });
    }
    return;
  }
  const DType dtype = tensor_of(s, index).dtype;
  for (Number value : distinct) {
    const auto replace = [&](const Number& candidate) {
      const Number plainer = cast(candidate, dtype);
      if (cost_of(plainer, dtype) >= cost_of(value, dtype)) return false;
      const bool took = s.attempt_tensor(index, [&](Tensor& t) {
        Contents::each_number(t.contents,
                              [&](Number& each) { each = each == value ? plainer : each; });
      });
      if (took) value = plainer;
      return took;
    };
    while (std::ranges::any_of(plainer_numbers(value), replace)) {
    }
  }
}

void shorten_scalars(Shrinker& s) {
  for (size_t i = 0; i < s.current().inputs.size(); ++i) {
    const auto replace = [&](const Number& value) {
      return s.attempt_edit([&](Case& c) { c.inputs[i] = value; });
    };
    while (s.current().number(i) != nullptr &&
           std::ranges::any_of(plainer_numbers(*s.current().number(i)), replace)) {
    }
  }
}

}  // namespace

Values plainer_numbers(const Number& value) {
  Values plainer;
  for (const double re : plainer_reals(value.real())) {
    const bool whole = re == std::trunc(re) && std::abs(re) < 0x1p63;
    if (whole) plainer.push_back(Number::of_int(static_cast<int64_t>(re)));
    if (!value.is_integral()) plainer.push_back({value.kind, 0, re, value.im});
  }
  if (value.is_integral()) plainer.push_back(Number::of_int(value.integer / 2));
  // The least short number past a threshold is the same from wherever it is approached.
  const double power = std::pow(10.0, std::floor(std::log10(std::abs(value.real()))));
  for (int digit = 1; value.is_integral() && power >= 100 && power < 1e17 && digit <= 10; ++digit)
    plainer.push_back(
        Number::of_int(static_cast<int64_t>(std::copysign(digit * power / 10, value.real()))));
  if (value.kind != Category::Complex) return plainer;
  for (const double im : plainer_reals(value.im))
    plainer.push_back(Number::of_complex(value.re, im));
  return plainer;
}

void shrink_values(Shrinker& s) {
  const size_t count = s.current().tensors().size();
  for (size_t i = 0; i < count; ++i) {
    if (tensor_of(s, i).numel() > 0) make_ones(s, i);
  }
  for (const bool keeps_ones : {false, true}) rescale(s, keeps_ones);
  trade_length_for_size(s);
  scale_into_range(s);
  for (size_t i = 0; i < count; ++i) {
    make_ordinary(s, i);
    shorten_values(s, i);
  }
  shorten_scalars(s);
}

}  // namespace opsieve
