#include "ops/hard_values.h"

#include "ops/operator.h"

namespace opsieve {
namespace {

constexpr int64_t kMostReplaced = 1024;

// The least and the greatest exponent of the dtype's values.
std::pair<int, int> exponent_range(DType dtype) {
  if (is_integral(dtype)) return {0, std::ilogb(static_cast<double>(integer_limits(dtype).max))};
  return {std::ilogb(float_limits(dtype).min_subnormal), std::ilogb(float_limits(dtype).max)};
}

double draw_tie(Draw& draw, DType source, DType target) {
  const FloatLimits& limits = float_limits(target);
  const auto [least, greatest] = exponent_range(target);
  const auto [source_least, source_greatest] = exponent_range(source);
  const int64_t exponent =
      draw.between(std::max(least, source_least), std::min(greatest, source_greatest));
  const double any =
      std::min(std::ldexp(draw.uniform(1, 2), static_cast<int>(exponent)), limits.max);
  const double subnormal = draw.uniform(0, limits.min_normal);
  const auto below = draw.weighted<double>({{12, any},
                                            {3, limits.max},
                                            {1, 0},
                                            {2, subnormal},
                                            {1, limits.min_normal - limits.min_subnormal}});
  if (draw.percent(4)) return limits.max * draw.uniform(1, 4);
  const double value = round_to(below, target);
  return draw.percent(85) ? tie_beyond(value, target) : value;
}

double draw_power_of_two(Draw& draw) {
  return power_of_two(static_cast<int>(draw.between(-10, 4)));
}

}  // namespace

void replace_elements(Draw& draw, Tensor& tensor,
                      const std::function<Number(Draw&, int64_t)>& value_at) {
  Draw bulk = draw.bulk();
  const int64_t count = tensor.numel();
  if (count <= kMostReplaced || tensor.contents.is_list()) {
    Values values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = value_at(bulk, i);
    tensor.contents = {std::move(values)};
    return;
  }
  for (int replaced = 0; replaced < 32; ++replaced) {
    const int64_t index = bulk.between(0, count - 1);
    tensor.contents.set[index] = value_at(bulk, index);
  }
}

Number draw_at_or_beside(Draw& draw, double value, DType dtype) {
  Number nearest = cast(Number::of_float(value), dtype);
  const auto step = draw.pick<int64_t>({0, 0, -1, 1});
  if (is_integral(dtype)) return cast(Number::of_int(wrapping_sum(nearest.integer, step)), dtype);
  if (step != 0) nearest.re = next_value(nearest.re, real_dtype(dtype), step > 0);
  return nearest;
}

void approach_ties(Draw& draw, Case& c, size_t input) {
  Tensor& tensor = *c.tensor(input);
  const DType source = real_dtype(tensor.dtype);
  const DType target = real_dtype(find_operator(c.op).plan(c).results[0].dtype);
  const bool may_round =
      !is_integral(target) && target != DType::Float64 && source != DType::Bool && source != target;
  if (!may_round || !draw.percent(50)) return;
  replace_elements(draw, tensor, [&](Draw& bulk, int64_t) {
    const double sign = bulk.sign();
    const double tie = draw_tie(bulk, source, target);
    return draw_at_or_beside(bulk, sign * tie, tensor.dtype);
  });
}

void draw_ties(Draw& draw, Case& c, size_t input) {
  constexpr int64_t kSmall = 100;
  Tensor& tensor = *c.tensor(input);
  if (is_integral(tensor.dtype) || !c.is_gradient()) return;
  Random random{-8, 8, draw.bits() % 1000};
  if (tensor.numel() <= kSmall) {
    if (!draw.percent(35)) return;
    random.low = static_cast<double>(draw.between(-3, 3));
    random.high = random.low + draw.pick({0, 1, 3});
    random.step = 1;
  } else if (draw.percent(8)) {
    return;
  }
  tensor.contents = make_tensor(tensor.dtype, tensor.shape, {random}).contents;
}

void draw_factors(Draw& draw, Case& c, size_t input) {
  Tensor& tensor = *c.tensor(input);
  if (is_integral(tensor.dtype) || !draw.percent(tensor.numel() > 8 ? 97 : 50)) return;
  const double spread = std::min(0.5, 4 / static_cast<double>(tensor.numel() + 1));
  const double centre = draw.percent(80) ? 1 : -1;
  const Random near_one{centre - spread, centre + spread, draw.bits() % 1000};
  tensor.contents = make_tensor(tensor.dtype, tensor.shape, {near_one}).contents;
  for (int64_t i = tensor.numel() > 0 ? draw.between(0, 3) : 0; i > 0; --i) {
    const int64_t place = draw.between(0, tensor.numel() - 1);
    tensor.contents.set[place] =
        cast(Number::of_float(draw.pick({0.0, -1.0, 2.0, -0.5})), tensor.dtype);
  }
}

double draw_scale(Draw& draw) {
  if (draw.percent(40)) return draw_power_of_two(draw);
  if (draw.percent(40)) return draw.pick({0.1, 0.01, 0.05, 1.0 / 127, 1.0 / 255, 1.0 / 448, 3.0});
  return static_cast<float>(std::exp2(draw.uniform(-12, 6)));
}

void draw_scales(Draw& draw, Case& c, size_t input) {
  if (!draw.percent(90)) return;
  Tensor& tensor = *c.tensor(input);
  const auto draw_one = draw.percent(40) ? draw_power_of_two : draw_scale;
  const double most = draw_one(draw);
  tensor.contents =
      make_tensor(tensor.dtype, tensor.shape, {Random{most / 16, most, draw.bits() % 1000}})
          .contents;
  replace_elements(draw, tensor, [&](Draw& bulk, int64_t) {
    return cast(Number::of_float(draw_one(bulk)), tensor.dtype);
  });
}

}  // namespace opsieve
