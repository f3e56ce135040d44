#include "ops/normalization/norm_statistics.h"

#include "ops/declarations.h"
#include "ops/geometry/reshape.h"
#include "ops/geometry/rows.h"
#include "ops/gradient/saved.h"

namespace opsieve {
namespace {

NormGroups trailing_groups(const Case& c) {
  const Shape& shape = c.tensor(0)->shape;
  const Shape& trailing = list_of(c, "normalized_shape");
  return {numel({shape.begin(), shape.end() - std::ssize(trailing)}), numel(trailing)};
}

const char* refuse_empty_rows(const Case& c) {
  return c.tensor(0)->numel() == 0 ? "the input is empty" : nullptr;
}

template <NormGroups (*kGroups)(const Case&)>
Saved mean_and_rstd(const char* call) {
  const auto formula = [](const Context& context, Answers& answers) {
    const NormGroups groups = kGroups(context.c);
    const DenseInput input = dense_input(context, 0);
    for (const int64_t group : answers.rows({groups.count}, 4 * groups.length)) {
      const auto [mean, scale] = group_statistics(context, input, groups, group);
      answer_saved(context, answers, group, mean);
      answer_saved(context, answers, group, scale, 1);
    }
  };
  return {.results = {"mean", "rstd"},
          .call = call,
          .count = [](const Case& c) { return kGroups(c).count; },
          .formula = formula,
          .refusal = refuse_empty_rows};
}

void rms_statistics(const Context& context, Answers& answers) {
  const Rows rows = trailing_rows(context);
  for (const int64_t row : answers.rows({rows.count()}, 4 * rows.length())) {
    const auto [usual, other] = rms_scales(context, rows, row);
    answer_saved(context, answers, row, hull(usual, other));
  }
}

}  // namespace

std::vector<bool> trailing_dims(const Case& c) {
  return last_dims(c, std::get<Shape>(arg_of(c, "normalized_shape")).size());
}

Rows trailing_rows(const Context& context) { return {context.input(0), trailing_dims(context.c)}; }

NormStatistics statistics_of(const Context& context, const Moments& moments, Wide count) {
  const Enclosure eps = context.math.scalar(number_of(context.c, "eps").real());
  return {moments.mean(), inverse_deviation(context.math, moments.variance(count), eps)};
}

std::array<Enclosure, 2> rms_scales(const Context& context, const Rows& rows, int64_t row) {
  const Arithmetic& math = context.math;
  Sum squares(math, rows.length());
  rows.each(row, [&](const Element& x) { squares.add_product(x, x); });
  const Enclosure mean = clamped(squares.mean(rows.length()), 0, INFINITY);
  const auto with = [&](double unit) {
    return inverse_deviation(math, mean, math.scalar(context.c.args.real("eps", 2 * unit)));
  };
  return {with(math.working().unit), with(float_limits(math.dtype()).unit)};
}

NormGroups channel_groups(const Case& c) {
  const Shape& shape = c.tensor(0)->shape;
  const int64_t count = shape[0] * integer_of(c, "num_groups");
  return {count, numel(shape) / count, shape[1], numel(shape) / shape[0] / shape[1]};
}

NormStatistics group_statistics(const Context& context, const DenseInput& input,
                                const NormGroups& groups, int64_t group) {
  const auto each = [&](auto visit) {
    for (int64_t k = 0; k < groups.length; ++k) visit(input[groups.place(group, k)]);
  };
  return statistics_of(context, {context.math, context.plan.common, groups.length, each},
                       groups.length);
}

NormGroups batch_groups(const Case& c) {
  const Shape& shape = c.tensor(0)->shape;
  return {shape[1], numel(shape) / shape[1], shape[1], numel(shape) / shape[0] / shape[1], true};
}

Operators norm_statistics_operators(const Operators& norms) {
  const Saved of_layer = mean_and_rstd<trailing_groups>(
      "torch.native_layer_norm({input}, {normalized_shape}, {weight}, {bias}, {eps})");
  const Saved of_rms{
      .results = {"rstd"},
      .call = "torch.ops.aten._fused_rms_norm({input}, {normalized_shape}, {weight}, {eps})",
      .count = of_layer.count,
      .formula = rms_statistics,
      .refusal = refuse_empty_rows};
  Saved of_groups = mean_and_rstd<channel_groups>(
      "torch.native_group_norm({input}, {weight}, {bias}, *{input}.shape[:2], "
      "{input}[0, 0].numel(), {num_groups}, {eps})");
  of_groups.refusal = [](const Case& c) {
    return std::ranges::all_of(c.input_tensors(), &Tensor::contiguous)
               ? nullptr
               : "its operands are contiguous";
  };
  Saved of_batch = mean_and_rstd<batch_groups>(
      "torch.native_batch_norm({input}, {weight}, {bias}, None, None, True, 0.1, {eps})");
  of_batch.without = {"running_mean", "running_var", "momentum"};
  of_batch.fixed = {{"training", Number::of_bool(true)}};
  // Unlike the function, the kernel takes a channel of one value.
  Operator batch_norm = declared(norms, "batch_norm");
  batch_norm.plan = [plan = batch_norm.plan](Case c) {
    Tensor& input = *c.tensor(0);
    if (input.rank() > 1 && input.numel() == input.shape[1]) input = with_length(input, 0, 2);
    return plan(c);
  };
  return {saved_by(declared(norms, "layer_norm"), of_layer),
          saved_by(declared(norms, "rms_norm"), of_rms),
          saved_by(declared(norms, "group_norm"), of_groups), saved_by(batch_norm, of_batch)};
}

}  // namespace opsieve
