// layer_norm, rms_norm, group_norm and batch_norm.
#include <algorithm>
#include <numeric>

#include "core/draw.h"
#include "ops/declarations.h"
#include "ops/geometry/reshape.h"
#include "ops/geometry/rows.h"
#include "ops/normalization/norm_statistics.h"
#include "ops/planning.h"
#include "ops/tensor_rows.h"

namespace opsieve {
namespace {

// Weights and statistics are all of the input's dtype, or all float32 beside a 16-bit input.
Plan plan_norm(const Case& c, Plan plan) {
  const SmallVector<const Tensor*> tensors = c.input_tensors();
  const DType dtype = tensors[0]->dtype;
  const DType others = tensors.back()->dtype;
  for (size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i]->dtype != others || (others != dtype && others != working_dtype(dtype)))
      return {.meaningless = "the operands' dtypes differ"};
  }
  const double eps = c.args.real("eps", 1);
  if (!(eps >= 0 && eps <= 1e9)) return {.meaningless = "eps is out of range"};
  plan.may_raise |= others != dtype || eps == 0;
  return returning(c, dtype, tensors[0]->shape, plan);
}

Plan plan_trailing_norm(const Case& c) {
  const Shape& shape = c.tensor(0)->shape;
  const auto& trailing = std::get<Shape>(arg_of(c, "normalized_shape"));
  const bool fits = !trailing.empty() && trailing.size() <= shape.size() &&
                    std::equal(trailing.rbegin(), trailing.rend(), shape.rbegin());
  if (!fits) return {.invalid = "normalized_shape is not the end of the input's"};
  for (size_t i = 1; i < c.inputs.size(); ++i) {
    if (c.has(i) && c.tensor(i)->shape != trailing) return kBadShapes;
  }
  return plan_norm(c, {});
}

// An element of a weight or a bias, or `absent` if the call has none.
Enclosure read_or(const Arithmetic& math, const DenseInput& input, int64_t index, Wide absent) {
  return input.empty() ? Enclosure{absent} : math.read(input[index]);
}

void layer_norm(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  const Rows rows = trailing_rows(context);
  const DenseInput weights = dense_input(context, 1);
  const DenseInput biases = dense_input(context, 2);
  const Enclosure eps = math.scalar(number_of(context.c, "eps").real());
  for (const int64_t row : answers.rows(rows.shape(), kTermsOfAFormula * rows.length())) {
    int64_t index = row * rows.length();
    const Moments moments = rows.moments(math, row);
    const Enclosure mean = moments.mean();
    const Enclosure scale = inverse_deviation(math, moments.variance(rows.length()), eps);
    int64_t column = 0;
    rows.each(row, [&](const Element& x) {
      answers.real(index++, normalized(math, x, mean, scale, read_or(math, weights, column, 1),
                                       read_or(math, biases, column, 0)));
      ++column;
    });
  }
}

void differentiate_layer_norm(Backward& call) {
  const Rows rows = trailing_rows(call.forward);
  differentiate_norm(call, {rows.count(), rows.length(), rows.length()}, {}, [&](int64_t row) {
    return statistics_of(call.forward, rows.moments(call.math, row), rows.length());
  });
}

void differentiate_rms_norm(Backward& call) {
  const Rows rows = trailing_rows(call.forward);
  differentiate_norm(call, {rows.count(), rows.length(), rows.length()}, {.centres = false},
                     [&](int64_t row) {
                       const auto [usual, other] = rms_scales(call.forward, rows, row);
                       return NormStatistics{{}, hull(usual, other)};
                     });
}

void rms_norm(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  const Rows rows = trailing_rows(context);
  const DenseInput weights = dense_input(context, 1);
  for (const int64_t row : answers.rows(rows.shape(), kTermsOfAFormula * rows.length())) {
    int64_t index = row * rows.length();
    const std::array scales = rms_scales(context, rows, row);
    int64_t column = 0;
    rows.each(row, [&](const Element& x) {
      const auto scaled_by = [&](const Enclosure& scale) {
        const Enclosure y = math.mul(math.read(x), scale);
        return weights.empty() ? y : math.mul(math.stored(y), math.read(weights[column]));
      };
      if (scales[0].truth == scales[1].truth) {
        answers.real(index++, scaled_by(scales[0]));
      } else {
        Accepted& accepted = answers.begin();
        for (const Enclosure& scale : scales)
          accepted.add_enclosure(scaled_by(scale), math.dtype(), math.dtype());
        answers.end(index++);
      }
      ++column;
    });
  }
}

Plan plan_group_norm(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const int64_t groups = integer_of(c, "num_groups");
  if (input.rank() < 2 || input.numel() == 0 || groups < 1)
    return {.meaningless = "it takes a batch of channels in groups"};
  if (input.shape[1] % groups != 0)
    return {.invalid = "the channels do not divide into the groups"};
  if (!conforms(c)) return kBadShapes;
  // As batch_norm does, it may refuse a single value.
  return plan_norm(c, {.may_raise = input.numel() == groups});
}

void refit_channel_groups(Case& c) {
  Tensor& input = *c.tensor(0);
  const int64_t groups = integer_of(c, "num_groups");
  if (input.rank() > 1 && groups > 0)
    c.args.set("num_groups", Number::of_int(std::gcd(groups, input.shape[1])));
}

void draw_channel_groups(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  const int64_t groups = std::max<int64_t>(integer_of(c, "num_groups"), 1);
  const int64_t channels = (loops.length('c') + groups - 1) / groups * groups;
  for (size_t i = 0; i < c.inputs.size(); ++i) set_length(*c.tensor(i), i == 0 ? 1 : 0, channels);
}

void group_norm(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  const NormGroups groups = channel_groups(context.c);
  const std::array operands{dense_input(context, 0), dense_input(context, 1),
                            dense_input(context, 2)};
  for (const int64_t group : answers.rows({groups.count}, kTermsOfAFormula * groups.length)) {
    const auto [mean, scale] = group_statistics(context, operands[0], groups, group);
    for (int64_t place = groups.place(group, 0); place < groups.place(group + 1, 0); ++place) {
      const int64_t channel = groups.channel(place);
      answers.real(place, normalized(math, operands[0][place], mean, scale,
                                     read_or(math, operands[1], channel, 1),
                                     read_or(math, operands[2], channel, 0)));
    }
  }
}

void differentiate_group_norm(Backward& call) {
  const NormGroups groups = channel_groups(call.c);
  differentiate_norm(call, groups, {}, [&](int64_t group) {
    return group_statistics(call.forward, call.input(0), groups, group);
  });
}

Plan plan_batch_norm(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const bool training = c.args.flag("training", false);
  if (input.rank() < 2 || input.numel() == 0)
    return {.meaningless = "it takes a batch of channels"};
  for (size_t i = 1; i < c.inputs.size(); ++i) {
    if (c.has(i) && c.tensor(i)->numel() != input.shape[1]) return kBadShapes;
  }
  if (!conforms(c) || c.has(1) != c.has(2))
    return {.meaningless = "the statistics are not two vectors"};
  if (!training && !c.has(1)) return {.invalid = "there are no running statistics"};
  if (training && input.numel() == input.shape[1]) return {.invalid = "a channel has one value"};
  return plan_norm(c, {.updates = training && c.has(1)});
}

// In training, the running mean and the running unbiased variance move toward the batch's.
void batch_norm(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  std::vector<bool> along(context.shape().size(), true);
  along[1] = false;
  const Rows rows(context.input(0), along);
  const std::array running{dense_input(context, 1), dense_input(context, 2)};
  const DenseInput weights = dense_input(context, 3);
  const DenseInput biases = dense_input(context, 4);
  const bool training = context.c.args.flag("training", false);
  const Enclosure eps = math.scalar(number_of(context.c, "eps").real());
  const Enclosure momentum = math.scalar(number_of(context.c, "momentum").real());
  const auto update = [&](int64_t channel, int input, const Enclosure& batch) {
    const DType dtype = context.c.tensor(input)->dtype;
    const Enclosure old = math.mul(math.sub({1}, momentum), math.read(running[input - 1][channel]));
    answers.begin().add_enclosure(math.add(old, math.mul(momentum, batch)), dtype, dtype);
    answers.end(channel, input);
  };
  for (const int64_t channel : answers.rows(rows.shape(), kTermsOfAFormula * rows.length())) {
    const Moments moments = rows.moments(math, channel);
    const Enclosure mean = training ? moments.mean() : math.read(running[0][channel]);
    const Enclosure scale = inverse_deviation(
        math, training ? moments.variance(rows.length()) : math.read(running[1][channel]), eps);
    const Enclosure weight = read_or(math, weights, channel, 1);
    const Enclosure bias = read_or(math, biases, channel, 0);
    rows.each_with_index(channel, [&](const Element& x, int64_t index) {
      answers.real(index, normalized(math, x, mean, scale, weight, bias));
    });
    if (!context.plan.updates) continue;
    update(channel, 1, mean);
    update(channel, 2, moments.variance(rows.length() - 1));
  }
}

void differentiate_batch_norm(Backward& call) {
  const NormGroups groups = batch_groups(call.c);
  const bool training = call.c.args.flag("training", false);
  const Enclosure eps = call.math.scalar(number_of(call.c, "eps").real());
  differentiate_norm(
      call, groups, {.weight = 3, .has_constant_statistics = !training}, [&](int64_t channel) {
        if (training) return group_statistics(call.forward, call.input(0), groups, channel);
        return NormStatistics{
            call.math.read(call.input(1)[channel]),
            inverse_deviation(call.math, call.math.read(call.input(2)[channel]), eps)};
      });
}

void refit_trailing(const Param& param, Case& c) {
  const Shape& shape = c.tensor(0)->shape;
  const size_t count =
      std::min(shape.size(), std::max<size_t>(c.args.get<Shape>(param.name)->size(), 1));
  const Shape trailing(shape.end() - static_cast<int64_t>(count), shape.end());
  c.args.set(param.name, trailing);
  for (size_t i = 1; i < c.inputs.size(); ++i) {
    if (c.has(i) && !slot_of(c, i).follows && c.tensor(i)->shape != trailing)
      *c.tensor(i) = reshape_like(*c.tensor(i), trailing);
  }
}

// The lengths of the input's last dimensions, which are the shape of the other operands.
constexpr ArgKind kTrailingArg{
    .expected = "a list of integers",
    .has_type = is_list_arg,
    .read = [](const Param& param, const Arg& given) -> Arg {
      const Arg arg = read_integer(param, given);
      return is_integer_arg(param, arg) ? Shape{std::get<Number>(arg).integer} : arg;
    },
    .draw = [](Draw& draw, const Param&, Case& c) -> Arg {
      const Shape& shape = c.tensor(0)->shape;
      const int64_t count = draw.percent(70) ? 1 : draw.between(1, std::max(rank_of(shape), 1));
      return Shape(shape.end() - std::min<int64_t>(count, rank_of(shape)), shape.end());
    },
    .draw_invalid = draw_any_list,
    .least_rank = [](const Arg& arg) { return arg == Arg() ? 1 : rank_of(std::get<Shape>(arg)); },
    // The last dimension. A 0-dim tensor has none, and any length makes that call invalid.
    .implied = [](const Case& c) -> Arg {
      return Shape{c.tensor(0)->rank() > 0 ? c.tensor(0)->shape.back() : 1};
    },
    .refit = refit_trailing,
    .drop_axis =
        [](const Param& param, int axis, int rank, Case& c) {
          drop_entries(c, param, axis - rank + rank_of(*c.args.get<Shape>(param.name)), 1);
        },
};

void draw_trailing(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  const Shape& trailing = *c.args.get<Shape>("normalized_shape");
  Shape shape = c.tensor(0)->shape;
  std::ranges::copy_backward(trailing, shape.end());
  set_shape(*c.tensor(0), shape);
  for (size_t i = 1; i < c.inputs.size(); ++i) set_shape(*c.tensor(i), trailing);
}

// Training needs more than one value in a channel.
void draw_channels(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  Tensor& input = *c.tensor(0);
  if (c.args.flag("training", false) && input.numel() == input.shape[1]) set_length(input, 0, 2);
}

bool from_batch_norm(Case& c) {
  rename_arg(c, "exponential_average_factor", "momentum");
  rename_arg(c, "epsilon", "eps");
  c.args.erase("cudnn_enabled");
  return true;
}

bool as_training(Case& c) {
  c.args.set("training", Number::of_bool(true));
  return true;
}

Operator normalization(Operator op) {
  op.family = Family::Normalization;
  op.promotes = true;
  op.dtypes = float_dtypes();
  op.function = "torch.nn.functional." + op.name;
  return op;
}

}  // namespace

Operators norm_operators() {
  const Param trailing = required(shaping({"normalized_shape", &kTrailingArg}));
  const Geometry trailing_geometry{.min_batch = 1, .draw = draw_trailing, .reduced = trailing_dims};
  const Param eps = keyword_only(real_param("eps", {1e-5, 1e-6, 1e-12, 1e-3, 0.5}));
  const auto named = [](const char* name, const char* axes) {
    return Slot{.name = name, .axes = axes, .optional = true, .keyword = true};
  };
  const auto statistic = [](const char* name, bool nonnegative) {
    return Slot{.name = name,
                .axes = "c",
                .optional = true,
                .updated = true,
                .nonnegative = nonnegative,
                .constant = true};
  };
  const Operators norms{
      normalization({.name = "layer_norm",
                     .summary = "a with mean 0 and variance 1 over its last dimensions",
                     .slots = {{}, named("weight", "*"), named("bias", "*")},
                     .geometry = trailing_geometry,
                     .params = {trailing, eps},
                     .aten = {{"native_layer_norm"}},
                     .hints = {.amplifies = true},
                     .plan = plan_trailing_norm,
                     .reference = by_formula(layer_norm),
                     .gradient = differentiate_layer_norm,
                     .saves = "layer_norm_statistics"}),
      normalization({.name = "rms_norm",
                     .summary = "a with mean square 1 over its last dimensions",
                     .slots = {{}, named("weight", "*")},
                     .geometry = trailing_geometry,
                     .params = {trailing, or_none(eps)},
                     .aten = {{"_fused_rms_norm"}},
                     .plan = plan_trailing_norm,
                     .reference = by_formula(rms_norm),
                     .gradient = differentiate_rms_norm,
                     .saves = "rms_norm_statistics"}),
      normalization({.name = "group_norm",
                     .summary = "a with mean 0 and variance 1 in each group of a sample's channels",
                     .slots = {{.axes = "nc*"}, named("weight", "c"), named("bias", "c")},
                     .geometry = {.result_axes = "nc*",
                                  .max_batch = 3,
                                  .empty_percent = kRarelyEmpty,
                                  .draw = draw_channel_groups,
                                  .refit = refit_channel_groups,
                                  .slices_agree = false},
                     .params = {required(shape_param("num_groups", None{}, 1, 4)), eps},
                     .aten = {{"native_group_norm", renaming("group=num_groups n= c= hxw="), true},
                              {"group_norm", renaming("cudnn_enabled=")}},
                     .hints = {.amplifies = true},
                     .plan = plan_group_norm,
                     .reference = by_formula(group_norm),
                     .gradient = differentiate_group_norm,
                     .saves = "group_norm_statistics"}),
      normalization(
          {.name = "batch_norm",
           .summary = "a with mean 0 and variance 1 in each channel",
           .slots = {{.axes = "nc*"},
                     statistic("running_mean", false),
                     statistic("running_var", true),
                     named("weight", "c"),
                     named("bias", "c")},
           .geometry = {.result_axes = "nc*",
                        .max_batch = 3,
                        .empty_percent = kRarelyEmpty,
                        .draw = draw_channels,
                        .slices_agree = false},
           .params = {keyword_only(shaping(flag_param("training", false))),
                      keyword_only(real_param("momentum", {0.1, 0.01, 0, 1})), eps},
           .aten =
               {{"native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
                 "_native_batch_norm_legit_functional _batch_norm_no_update _batch_norm_impl_index "
                 "cudnn_batch_norm miopen_batch_norm",
                 from_batch_norm},
                {"_batch_norm_with_update", as_training}},
           .hints = {.amplifies = true},
           .plan = plan_batch_norm,
           .reference = by_formula(batch_norm),
           .gradient = differentiate_batch_norm,
           .saves = "batch_norm_statistics"}),
  };
  return joined({norms, norm_statistics_operators(norms)});
}

}  // namespace opsieve
