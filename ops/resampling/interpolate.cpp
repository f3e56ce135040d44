// interpolate, in every mode. There is no oracle for `antialias`.
#include "core/draw.h"
#include "ops/contraction/pools.h"
#include "ops/declarations.h"
#include "ops/planning.h"
#include "ops/resampling/filters.h"
#include "ops/resampling/upsampling.h"

namespace opsieve {
namespace {

constexpr std::array kLinearModes{"linear", "bilinear", "trilinear"};

const std::string& mode_of(const Case& c) { return std::get<std::string>(arg_of(c, "mode")); }

Filter filter_of(const Case& c) {
  return mode_of(c).ends_with("linear") ? Filter::Linear
         : mode_of(c) == "bicubic"      ? Filter::Cubic
                                        : Filter::Nearest;
}

// The dimensions that the mode is for, or 0 for any.
int dims_of_mode(const Case& c) {
  const auto* const linear = std::ranges::find(kLinearModes, mode_of(c));
  return linear != kLinearModes.end() ? static_cast<int>(linear - kLinearModes.begin()) + 1
         : mode_of(c) == "bicubic"    ? 2
                                      : 0;
}

Plan plan_interpolate(const Case& c) {
  Shape shape = c.tensor(0)->shape;
  const int dims = rank_of(shape) - 2;
  const auto* size = c.args.get<Shape>("size");
  const auto* factor = c.args.get<Number>("scale_factor");
  if ((size == nullptr) == (factor == nullptr))
    return {.invalid = "it takes one of size and scale_factor"};
  if (size != nullptr && rank_of(*size) != dims) return {.invalid = "size has the wrong length"};
  if (filter_of(c) == Filter::Nearest && arg_of(c, "align_corners") != Arg())
    return {.invalid = "this mode takes no align_corners"};
  if (dims < 1 || dims > 3 || (dims_of_mode(c) != 0 && dims_of_mode(c) != dims))
    return {.meaningless = "the mode is for another rank"};
  for (int d = 2; d < rank_of(shape); ++d) {
    const int64_t old = shape[d];
    const double length = size != nullptr ? static_cast<double>((*size)[d - 2])
                                          : std::floor(static_cast<double>(old) * factor->real());
    if (!(length >= 1 && length < 0x1p18) || old == 0 || shape[1] == 0)
      return {.meaningless = "an image is empty or too large"};
    shape[d] = static_cast<int64_t>(length);
    // Kernels take short cuts for these lengths, and ignore the factor.
    if (factor != nullptr && (shape[d] == old || shape[d] == 2 * old) &&
        length != static_cast<double>(old) * factor->real())
      return {.meaningless = "scale_factor gives the length of a whole factor"};
  }
  return returning(c, c.tensor(0)->dtype, shape);
}

void refit_interpolation(Case& c) {
  const int dims = c.tensor(0)->rank() - 2;
  if (dims < 1 || dims > 3) return;
  if (dims_of_mode(c) != 0 && dims_of_mode(c) != dims) c.args.set("mode", kLinearModes[dims - 1]);
  if (filter_of(c) == Filter::Nearest) c.args.erase("align_corners");
  if (c.args.get<Number>("scale_factor") != nullptr) return c.args.erase("size");
  Shape size = c.args.get<Shape>("size") != nullptr ? list_of(c, "size") : Shape{};
  size.resize(dims, 1);
  c.args.set("size", size);
}

void draw_interpolation(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  Shape shape = c.tensor(0)->shape;
  if (dims_of_mode(c) != 0) shape.resize(dims_of_mode(c) + 2, draw.between(1, 5));
  set_shape(*c.tensor(0), shape);
  Shape size(shape.begin() + 2, shape.end());
  for (int64_t& n : size)
    n = draw.weighted<int64_t>(
        {{1, 1}, {1, n}, {2, 2 * n}, {1, (n + 1) / 2}, {6, draw.between(1, 2 * n + 3)}});
  if (limits.fixed.find("size") == nullptr) c.args.set("size", size);
  refit(c);
}

// The taps of each place of the result, along each dimension.
class Resampler {
 public:
  explicit Resampler(const Context& context)
      : filter(filter_of(context.c)),
        math_(context.math),
        image_(context.c.tensor(0)->shape.begin() + 2, context.c.tensor(0)->shape.end()) {
    for (size_t d = 0; d < image_.size(); ++d) {
      const int64_t count = context.shape()[d + 2];
      const Boundary clamp = [last = image_[d] - 1](int64_t place) {
        return std::clamp<int64_t>(place, 0, last);
      };
      std::vector<FilterTaps>& axis = axes_.emplace_back();
      for (int64_t i = 0; i < count; ++i)
        axis.push_back(taps_at(math_, filter, coordinate(context.c, i, image_[d], count), clamp));
    }
  }

  FilterTaps taps(int64_t index) const {
    int64_t inner = 1;
    for (const auto& axis : axes_) inner *= std::ssize(axis);
    FilterTaps all{{index / inner, {1}}};
    for (size_t d = 0; d < axes_.size(); ++d)
      all = along_next_axis(
          math_, all, axes_[d][index / (inner /= std::ssize(axes_[d])) % std::ssize(axes_[d])],
          image_[d]);
    return all;
  }

  Filter filter;

 private:
  // The scale, its product and the shift are each rounded: for the nearest modes, always to
  // float32.
  Enclosure coordinate(const Case& c, int64_t i, Wide length, Wide count) const {
    const bool nearest = filter == Filter::Nearest;
    const bool aligned = c.args.flag("align_corners", false);
    const Wide scale = aligned ? (count > 1 ? (length - 1) / (count - 1) : 0)
                       : c.args.get<Number>("scale_factor") != nullptr
                           ? 1 / number_of(c, "scale_factor").wide()
                           : length / count;
    const Wide scaled = scale * (i + (aligned || mode_of(c) == "nearest" ? 0 : 0.5L));
    const DType precision = nearest ? DType::Float32 : working_dtype(math_.dtype());
    const bool exact = round_to(scale, precision) == scale && round_to(scaled, precision) == scaled;
    const Wide off = exact ? 0 : 4 * float_limits(precision).unit * (scaled + 1);
    const Wide truth = scaled - (aligned || nearest ? 0 : 0.5L);
    const Enclosure all{truth, truth - off, truth + off};
    return filter == Filter::Linear ? maximum(all, {0}) : all;
  }

  const Arithmetic& math_;
  Shape image_;
  std::vector<std::vector<FilterTaps>> axes_;
};

void interpolate(const Context& context, Answers& answers) {
  if (mode_of(context.c) == "area")
    return answer_means({context, rank_of(context.shape()) - 2}, context, answers);
  const Resampler resampler(context);
  const DenseInput image = dense_input(context, 0);
  for (const int64_t index : answers.elements(kTermsOfAFormula))
    answer_pixel(context, resampler.filter, resampler.taps(index), image, index, answers);
}

void differentiate_interpolation(Backward& call) {
  if (mode_of(call.c) == "area")
    return differentiate_means({call.forward, rank_of(call.forward.shape()) - 2}, call);
  const Resampler resampler(call.forward);
  call.accumulate(0, Adding::InDtype);
  for (int64_t index = 0; index < call.incoming().size(); ++index)
    spread_pixel(call, resampler.filter, resampler.taps(index), index);
}

}  // namespace

Operators interpolation_operators() {
  Param size = list_param("size", 1, 9, -3);
  size.required = false;
  return {{
      .name = "interpolate",
      .summary = "the images of a at another size",
      .family = Family::Contraction,
      .slots = {{.axes = "nc*"}},
      .geometry = {.result_axes = "nc*",
                   .min_batch = 1,
                   .max_batch = 3,
                   .empty_percent = 1,
                   .draw = draw_interpolation,
                   .refit = refit_interpolation,
                   .slices_agree = false},
      .params = {size,
                 shaping(or_none(real_param("scale_factor", {2, 2, 0.5, 1.5, 3, 2.5, 0.75, 1.3}))),
                 shaping(mode_param("mode", {"nearest", "nearest-exact", "linear", "bilinear",
                                             "bicubic", "trilinear", "area"})),
                 shaping(or_none(flag_param("align_corners", false)))},
      .dtypes = float_dtypes(),
      .function = "torch.nn.functional.interpolate",
      .aten = {{upsampling_names(""), from_upsampling, true}},
      .plan = plan_interpolate,
      .reference = by_formula(interpolate),
      .gradient = differentiate_interpolation,
      .largest = kLargestEnclosed / 2,
  }};
}

}  // namespace opsieve
