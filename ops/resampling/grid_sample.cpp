// grid_sample, of images.
#include "ops/declarations.h"
#include "ops/planning.h"
#include "ops/resampling/filters.h"

namespace opsieve {
namespace {

Plan plan_grid_sample(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const Tensor& grid = *c.tensor(1);
  if (input.rank() != 4 || grid.rank() != 4) return {.meaningless = "it takes a batch of images"};
  if (grid.shape[0] != input.shape[0] || grid.shape[3] != 2) return kBadShapes;
  if (input.shape[2] * input.shape[3] == 0) return {.meaningless = "an image is empty"};
  return returning(c, input.dtype, {input.shape[0], input.shape[1], grid.shape[1], grid.shape[2]});
}

// A grid has two elements at least, unless it is empty.
void draw_grid(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  if (limits.max_elements < 2) set_length(*c.tensor(1), 1, 0);
}

// One point of the grid, in the pixels of its image. Padding a coordinate comes to the same as
// padding the image, which is what this does.
class GridPoint {
 public:
  GridPoint(const Context& context, const DenseInput& grid, int64_t point)
      : filter(arg_of(context.c, "mode") == Arg("nearest")   ? Filter::Nearest
               : arg_of(context.c, "mode") == Arg("bicubic") ? Filter::Cubic
                                                             : Filter::Linear),
        math_(context.math),
        aligned_(context.c.args.flag("align_corners", false)),
        padding_(std::get<std::string>(arg_of(context.c, "padding_mode"))),
        lengths_{context.c.tensor(0)->shape[2], context.c.tensor(0)->shape[3]} {
    for (const size_t axis : {0, 1}) {
      const Enclosure given = math_.read(grid[2 * point + 1 - static_cast<int64_t>(axis)]);
      const Wide middle = Wide(lengths_[axis] - 1) / 2 + (filter == Filter::Nearest ? 0.5 : 0);
      const Enclosure moved = exact_product(given, {pixels(axis)});
      coordinates_[axis] =
          math_.widened({moved.truth + middle, moved.lo + middle, moved.hi + middle},
                        moved.magnitude() + lengths_[axis], 8);
      is_defined &= given.is_finite() && coordinates_[axis].hi - coordinates_[axis].lo < 0.25;
      if (is_defined) taps_[axis] = taps_along(axis);
    }
  }

  // In one channel of the input.
  FilterTaps taps(int64_t channel) const { return combined(channel, taps_); }

  // The derivative of that channel's value by the grid's coordinate for an axis.
  Enclosure slope(const DenseInput& image, int64_t channel, size_t axis) const {
    std::optional<Enclosure> all;
    std::array<FilterTaps, 2> taps = taps_;
    for (const FilterTaps& side : slopes_at(math_, filter, coordinates_[axis], boundary(axis))) {
      taps[axis] = side;
      const Enclosure one = filtered(math_, combined(channel, taps), image);
      all = all ? hull(*all, one) : one;
    }
    return math_.mul(*all, {pixels(axis)});
  }

  Filter filter;
  bool is_defined = true;  // it is finite, and near enough for its pixel to be known

 private:
  FilterTaps taps_along(size_t axis) const {
    FilterTaps taps = taps_at(math_, filter, coordinates_[axis], boundary(axis));
    // A coordinate that is padded onto the first pixel also reads the second, with a weight of 0.
    const auto is_first = [](const FilterTap& tap) { return tap.place == 0; };
    if (filter == Filter::Linear && lengths_[axis] > 1 && std::ranges::all_of(taps, is_first))
      taps.push_back({1, {}});
    return taps;
  }

  // For each unit of the grid.
  Wide pixels(size_t axis) const { return Wide(lengths_[axis] - aligned_) / 2; }

  Boundary boundary(size_t axis) const {
    return [n = lengths_[axis], this](int64_t place) -> int64_t {
      if (padding_ == "zeros") return place >= 0 && place < n ? place : -1;
      if (padding_ == "border" || n == 1) return std::clamp<int64_t>(place, 0, n - 1);
      const int64_t period = 2 * (n - aligned_);
      place = (place % period + period) % period;
      return place < n ? place : period - place - !aligned_;
    };
  }

  FilterTaps combined(int64_t channel, const std::array<FilterTaps, 2>& axes) const {
    return along_next_axis(math_, along_next_axis(math_, {{channel, {1}}}, axes[0], lengths_[0]),
                           axes[1], lengths_[1]);
  }

  const Arithmetic& math_;
  bool aligned_;
  const std::string& padding_;
  std::array<int64_t, 2> lengths_;  // down and across
  std::array<Enclosure, 2> coordinates_;
  std::array<FilterTaps, 2> taps_;
};

void grid_sample(const Context& context, Answers& answers) {
  const Shape& shape = context.shape();
  const DenseInput image = dense_input(context, 0);
  const DenseInput grid = dense_input(context, 1);
  const int64_t points = shape[2] * shape[3];
  for (const int64_t index : answers.elements(2 * kTermsOfAFormula)) {
    const GridPoint point(context, grid, index / points / shape[1] * points + index % points);
    point.is_defined
        ? answer_pixel(context, point.filter, point.taps(index / points), image, index, answers)
        : answers.any(index);
  }
}

void differentiate_grid_sample(Backward& call) {
  const Shape& shape = call.forward.shape();
  const int64_t points = shape[2] * shape[3];
  call.accumulate(0, Adding::InDtype);
  call.accumulate(1, Adding::InWorkingPrecision);
  bool is_defined = true;
  for (int64_t i = 0; i < shape[0] * points; ++i) {
    const GridPoint point(call.forward, call.input(1), i);
    is_defined &= point.is_defined;
    for (int64_t channel = i / points * shape[1]; channel < (i / points + 1) * shape[1];
         ++channel) {
      const int64_t index = channel * points + i % points;
      if (point.is_defined && call.wants(0))
        spread_pixel(call, point.filter, point.taps(channel), index);
      for (const size_t axis : {0, 1}) {
        const int64_t place = 2 * i + 1 - static_cast<int64_t>(axis);
        if (!call.wants(1, place) || (point.filter == Filter::Nearest && point.is_defined))
          continue;
        call.add(1, place,
                 call.chain(call.grad(index), point.is_defined
                                                  ? point.slope(call.input(0), channel, axis)
                                                  : unbounded(NAN)));
      }
    }
  }
  for (int64_t place = 0; !is_defined && place < call.input(0).size(); ++place)
    call.add(0, place, unbounded(NAN));
}

bool from_grid_sampler(Case& c) {
  name_choice(c, "interpolation_mode", {"bilinear", "nearest", "bicubic"});
  name_choice(c, "padding_mode", {"zeros", "border", "reflection"});
  rename_arg(c, "interpolation_mode", "mode");
  return true;
}

}  // namespace

Operators grid_sample_operators() {
  return {{
      .name = "grid_sample",
      .summary = "the images of a, read at the points of b",
      .family = Family::Contraction,
      .slots = {{.axes = "nchw"}, {.name = "grid", .axes = "nyxt", .domain = Domain{-1.6, 1.6}}},
      .geometry = {.result_axes = "ncyx",
                   .ties = {{'t', 2}},
                   .short_axes = "t",
                   .empty_percent = 1,
                   .draw = draw_grid,
                   .slices_agree = false},
      .params = {mode_param("mode", {"bilinear", "nearest", "bicubic"}),
                 mode_param("padding_mode", {"zeros", "border", "reflection"}),
                 flag_param("align_corners", false)},
      .dtypes = float_dtypes(),
      .function = "torch.nn.functional.grid_sample",
      .aten = {{"grid_sampler_2d grid_sampler", from_grid_sampler, true}},
      .hints = {.moderate = true, .exact_inputs = true},
      .plan = plan_grid_sample,
      .reference = by_formula(grid_sample),
      .gradient = differentiate_grid_sample,
      .largest = 1 << 16,
  }};
}

}  // namespace opsieve
