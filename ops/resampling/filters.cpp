#include "ops/resampling/filters.h"

namespace opsieve {
namespace {

constexpr Wide kCubicA = -0.75;  // of Keys's kernel, as PyTorch has it

// Horner's rule on terms of up to 6 is off by so many roundings of 1.
constexpr Wide kCubicRoundings = 32;

Wide weight_at(Filter filter, Wide t) {
  t = std::abs(t);
  if (filter == Filter::Linear) return std::max<Wide>(1 - t, 0);
  return t <= 1  ? ((kCubicA + 2) * t - (kCubicA + 3)) * t * t + 1
         : t < 2 ? kCubicA * (((t - 5) * t + 8) * t - 4)
                 : 0;
}

Wide cubic_slope_at(Wide offset) {
  const Wide t = std::abs(offset);
  const Wide slope = t <= 1  ? (3 * (kCubicA + 2) * t - 2 * (kCubicA + 3)) * t
                     : t < 2 ? kCubicA * ((3 * t - 10) * t + 8)
                             : 0;
  return offset < 0 ? -slope : slope;
}

int64_t floor_of(Wide x) { return static_cast<int64_t>(std::floor(x)); }

// `value` changes by at most `steepest` times as much as the coordinate.
FilterTaps sampled(const Arithmetic& math, const Enclosure& coordinate, int64_t radius,
                   const Boundary& boundary, auto value, Wide steepest, Wide roundings) {
  // The fraction may be kept in the dtype.
  const Wide off = std::max(coordinate.hi - coordinate.truth, coordinate.truth - coordinate.lo) +
                   float_limits(math.dtype()).unit / 2;
  FilterTaps taps;
  for (int64_t place = floor_of(coordinate.lo) - radius + 1;
       place <= floor_of(coordinate.hi) + radius; ++place) {
    const Wide weight = value(coordinate.truth - place);
    taps.push_back({boundary(place), math.stored(math.widened(
                                         {weight, weight - steepest * off, weight + steepest * off},
                                         1, roundings))});
  }
  return taps;
}

}  // namespace

FilterTaps taps_at(const Arithmetic& math, Filter filter, const Enclosure& coordinate,
                   const Boundary& boundary) {
  const auto weight = [=](Wide t) { return weight_at(filter, t); };
  if (filter == Filter::Linear) return sampled(math, coordinate, 1, boundary, weight, 1, 1);
  if (filter == Filter::Cubic)
    return sampled(math, coordinate, 2, boundary, weight, 1.5, kCubicRoundings);
  FilterTaps taps{{boundary(floor_of(coordinate.truth)), {1}}};
  for (const Wide end : {coordinate.lo, coordinate.hi}) {
    if (boundary(floor_of(end)) != taps[0].place) taps.push_back({boundary(floor_of(end)), {1}});
  }
  return taps;
}

std::vector<FilterTaps> slopes_at(const Arithmetic& math, Filter filter,
                                  const Enclosure& coordinate, const Boundary& boundary) {
  if (filter == Filter::Cubic)
    return {sampled(math, coordinate, 2, boundary, cubic_slope_at, 4.5, kCubicRoundings)};
  std::vector<FilterTaps> sides;
  for (const Wide end : {coordinate.truth, coordinate.lo, coordinate.hi})
    sides.push_back({{boundary(floor_of(end)), {-1}}, {boundary(floor_of(end) + 1), {1}}});
  sides.resize(floor_of(coordinate.lo) == floor_of(coordinate.hi) ? 1 : 3);
  return sides;
}

FilterTaps along_next_axis(const Arithmetic& math, const FilterTaps& outer, const FilterTaps& inner,
                           int64_t length) {
  FilterTaps taps;
  for (const FilterTap& a : outer) {
    for (const FilterTap& b : inner)
      taps.push_back({a.place < 0 || b.place < 0 ? -1 : a.place * length + b.place,
                      math.mul(a.weight, b.weight)});
  }
  return taps;
}

// A kernel may skip a tap whose weight is zero, or get NaN from it.
Enclosure filtered(const Arithmetic& math, const FilterTaps& taps, const DenseInput& image) {
  Sum sum(math);
  for (const auto& [place, weight] : taps) {
    if (place < 0) continue;
    const Enclosure x = math.read(image[place]);
    sum.add(!x.is_finite() && weight.contains_zero() ? unbounded(NAN)
                                                     : math.widened(math.mul(weight, x), 0, 2));
  }
  Enclosure y = sum.total();
  y.or_nan |= !y.is_finite();
  return y;
}

void answer_pixel(const Context& context, Filter filter, const FilterTaps& taps,
                  const DenseInput& image, int64_t index, Answers& answers) {
  if (filter != Filter::Nearest) return answers.real(index, filtered(context.math, taps, image));
  Accepted& accepted = answers.begin();
  for (const FilterTap& tap : taps) {
    const Element x = tap.place < 0 ? Element{Number::of_float(0)} : image[tap.place];
    accepted.add_cast(x, context.plan.common);
    if (x.value.re == 0) accepted.add(-0.0, 0.0);
  }
  answers.end(index);
}

void spread_pixel(Backward& call, Filter filter, const FilterTaps& taps, int64_t index) {
  Enclosure grad = call.grad(index);
  std::vector<int64_t> candidates;
  for (const auto& [place, weight] : taps) {
    if (place < 0) continue;
    candidates.push_back(place);
    if (filter != Filter::Nearest && call.wants(0, place))
      call.add(0, place, call.chain(grad, call.steps.widened(weight, 1)));
  }
  if (candidates.size() < taps.size()) grad = hull(grad, {});
  if (filter == Filter::Nearest && !candidates.empty()) call.share(0, candidates, {&grad, 1});
}

}  // namespace opsieve
