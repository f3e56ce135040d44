// Max and average pooling in one to three dimensions, with sliding windows or adaptive ones.
#include <fmt/core.h>

#include <algorithm>

#include "ops/contraction/pools.h"
#include "ops/declarations.h"
#include "ops/hard_values.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

int pooled_dims(const Case& c) { return static_cast<int>(slot_of(c, 0).axes.size()) - 2; }

void draw_pool(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  Shape padding;
  bool too_wide = false;
  for (const WindowAxis& axis : pool_windows(c, pooled_dims(c)).axes) {
    padding.push_back(std::min(axis.before, axis.taps / 2));
    too_wide = too_wide || padding.back() < axis.before;
  }
  if (too_wide) c.args.set("padding", padding);
  const Windows windows = pool_windows(c, pooled_dims(c));
  make_room_for(windows, *c.tensor(0));
  for (int d = -3; c.op == "avg_pool3d" && d < 0; ++d) {
    const int64_t length = c.tensor(0)->shape.end()[d];
    if (length > 0) set_length(*c.tensor(0), d, std::max(length, windows.axes[d + 3].taps));
  }
}

Plan plan_sliding_pool(const Case& c, int dims) {
  const Windows windows = pool_windows(c, dims);
  for (const WindowAxis& axis : windows.axes) {
    if (axis.in_range() && axis.before > axis.taps / 2) {
      const std::string why = "the padding is more than half the window";
      return axis.before > axis.span() / 2 ? Plan{.invalid = why} : Plan{.meaningless = why};
    }
  }
  if (c.args.integer("divisor_override", 1) < 1)
    return {.meaningless = "the divisor is not positive"};
  Plan plan = plan_windows(c, windows, c.tensor(0)->shape.end()[-1 - dims]);
  // Dilated taps can step over a short input. PyTorch's backward then writes out of bounds.
  const auto misses_input = [](const WindowAxis& axis) {
    for (int64_t window = 0; axis.length < axis.dilation && window < axis.count; ++window) {
      if (axis.inside(window).first >= axis.inside(window).second) return true;
    }
    return false;
  };
  if (c.is_gradient() && !plan.results.empty() && std::ranges::any_of(windows.axes, misses_input))
    return {.meaningless = "a window that holds only padding has no gradient"};
  // avg_pool3d refuses an input that holds a window only with its padding.
  const auto is_short = [](const WindowAxis& axis) { return axis.length < axis.taps; };
  plan.may_raise |= c.op == "avg_pool3d" && std::ranges::any_of(windows.axes, is_short);
  return plan;
}

Plan plan_adaptive_pool(const Case& c, int dims) {
  Shape shape = c.tensor(0)->shape;
  if (numel({shape.end() - dims - 1, shape.end()}) == 0)
    return {.meaningless = "an image is empty"};
  for (int d = 0; d < dims; ++d) {
    shape.end()[d - dims] = window_arg(c, "output_size", d, 1);
    if (shape.end()[d - dims] < 1 || shape.end()[d - dims] > 1 << 16)
      return {.meaningless = "output_size is out of range"};
  }
  return returning(c, c.tensor(0)->dtype, shape);
}

Plan plan_pool(const Case& c) {
  const int dims = pooled_dims(c);
  // An adaptive average may be taken as a mean, of any rank.
  if (!has_window_rank(*c.tensor(0), dims))
    return c.op.starts_with("adaptive_avg") ? Plan{.meaningless = kBadShapes.invalid} : kBadShapes;
  Plan plan = c.args.find("output_size") != nullptr ? plan_adaptive_pool(c, dims)
                                                    : plan_sliding_pool(c, dims);
  if (!plan.results.empty() && c.args.flag("return_indices", false))
    plan.results.push_back({DType::Int64, plan.results[0].shape});
  return plan;
}

// The index of any element that is the greatest passes. It counts within a channel.
void answer_pooled_index(const Context& context, const DenseInput& input,
                         const std::vector<int64_t>& places, int64_t image, int64_t index,
                         Answers& answers) {
  std::vector<Enclosure> values;
  values.reserve(places.size());
  for (const int64_t place : places) values.push_back(context.math.read(input[place]));
  const std::vector<int64_t> tied = places_of_greatest(values);
  Accepted& accepted = answers.begin();
  const std::optional<Number> got = answers.got(index, 1);
  for (const int64_t i : tied) {
    // Of many ties, only the one that was chosen is listed.
    if (accepted.integers.size() < 64 || (got && got->integer == places[i] % image))
      accepted.add_cast(Number::of_int(places[i] % image), DType::Int64);
  }
  for (size_t i = 0; tied.empty() && i < places.size(); ++i) {
    if (std::isnan(values[i].truth))
      accepted.add_cast(Number::of_int(places[i] % image), DType::Int64);
  }
  accepted.any = accepted.integers.empty() || (tied.empty() && !context.math.reads_exactly());
  answers.end(index, 1);
}

void max_pool(const Context& context, Answers& answers) {
  Pools pools(context, pooled_dims(context.c));
  const DenseInput input = dense_input(context, 0);
  for (int64_t index = 0, count = numel(context.shape()); index < count; ++index) {
    Enclosure greatest{.truth = -INFINITY, .either_zero = true};
    bool saturates = false;
    const std::vector<int64_t>& places = pools.places(index);
    for (const int64_t place : places) {
      const Enclosure x = input[place].enclosure();
      greatest = maximum(greatest, x);
      saturates |= context.math.read(x).or_nan;
    }
    answers.real(index, saturates ? unbounded(greatest.truth) : greatest);
    if (context.plan.results.size() > 1)
      answer_pooled_index(context, input, places, pools.image(), index, answers);
  }
}

// A kernel that gathers from the windows over each element misses a saved index outside its window.
void differentiate_max_pool(Backward& call) {
  Pools pools(call.forward, pooled_dims(call.c));
  const DenseInput* indices = call.saved("indices");
  const int64_t plane =
      numel({call.forward.shape().end() - pooled_dims(call.c), call.forward.shape().end()});
  call.accumulate(0, Adding::InDtype);
  for (int64_t index = 0; index < call.incoming().size(); ++index) {
    const std::vector<int64_t>& places = pools.places(index);
    if (indices == nullptr) {
      call.send_to_greatest(0, places, call.grad(index));
      continue;
    }
    const int64_t place =
        index / plane * pools.image() + static_cast<int64_t>((*indices)[index].value.re);
    call.add(
        0, place,
        std::ranges::binary_search(places, place) ? call.grad(index) : hull(call.grad(index), {}));
  }
}

// ATen's kernels always give the indices.
bool with_indices(Case& c) {
  c.args.set("return_indices", Number::of_bool(true));
  return true;
}

Operator pool(int dims, bool adaptive, bool takes_max) {
  const std::string name =
      fmt::format("{}{}_pool{}d", adaptive ? "adaptive_" : "", takes_max ? "max" : "avg", dims);
  Operator op{
      .name = name,
      .summary = takes_max ? "the greatest value in each window" : "the mean of each window",
      .family = Family::Contraction,
      .slots = {{.axes = "*c" + std::string("dhw").substr(3 - dims),
                 .draw_hard = takes_max ? draw_ties : nullptr}},
      .geometry = {.result_axes = "*c" + std::string(dims, '.'),
                   .max_batch = 1,
                   .usual_batch = 1,
                   .empty_percent = 1,
                   .draw = adaptive ? draw_from_axes : draw_pool},
      .dtypes = float_dtypes(),
      .function = "torch.nn.functional." + name,
      .plan = plan_pool,
  };
  const Param ceil_mode = shaping(flag_param("ceil_mode", false));
  if (adaptive) {
    op.params = {required(window_param("output_size", dims, None{}, 1, 7))};
    op.aten = {takes_max ? AtenNames{name, with_indices} : AtenNames{"_" + name}};
  } else {
    op.params = {required(window_param("kernel_size", dims, None{}, 1, dims < 3 ? 5 : 3)),
                 window_param("stride", dims, None{}, 1, 3),
                 window_param("padding", dims, Number::of_int(0), 0, 2)};
    if (takes_max) op.aten = {{name + "_with_indices", with_indices}};
    op.params.push_back(takes_max ? window_param("dilation", dims, Number::of_int(1), 1, 3)
                                  : ceil_mode);
    op.params.push_back(takes_max ? ceil_mode : flag_param("count_include_pad", true));
    if (!takes_max && dims > 1) op.params.push_back(size_param("divisor_override", None{}, 49));
  }
  if (adaptive || dims != 2) op.largest = 2 * kLargestEnclosed;
  if (!takes_max) {
    op.reference = by_formula([=](const Context& context, Answers& answers) {
      answer_means({context, dims}, context, answers);
    });
    op.gradient = [=](Backward& call) { differentiate_means({call.forward, dims}, call); };
    return op;
  }
  op.params.push_back(opt_in(keyword_only(flag_param("return_indices", false))));
  op.results = {"result", "indices"};
  op.reference = by_formula(max_pool);
  op.gradient = differentiate_max_pool;
  return op;
}

}  // namespace

Operators pooling_operators() {
  Operators all;
  for (const bool adaptive : {false, true}) {
    for (const bool takes_max : {true, false}) {
      for (const int dims : {1, 2, 3}) all.push_back(pool(dims, adaptive, takes_max));
    }
  }
  return all;
}

}  // namespace opsieve
