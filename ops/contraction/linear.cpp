// linear and matmul, which PyTorch turns into one of several products by the ranks and strides.
#include "core/draw.h"
#include "ops/contraction/factors.h"
#include "ops/declarations.h"
#include "ops/geometry/reshape.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

Factors factors_of(const Case& c) { return {c, 0, c.inputs.size() == 3}; }

Plan plan_factors(const Case& c) {
  const Factors factors = factors_of(c);
  const bool is_linear = c.inputs.size() == 3;
  if (is_linear &&
      (c.tensor(1)->rank() != 2 || (c.has(2) && c.tensor(2)->shape != Shape{factors.n})))
    return {.meaningless = "the weight is no matrix, or the bias no vector for its rows"};
  if (!factors.fits)
    return c.tensor(0)->numel() > 0 && c.tensor(1)->numel() > 0
               ? kBadShapes
               : Plan{.meaningless = kBadShapes.invalid};
  if (!is_countable(factors.result_shape()))
    return {.meaningless = "the size of the result overflows"};
  return returning(c, c.tensor(0)->dtype, factors.result_shape());
}

// The bias may be the first term of the sum, or be added to its stored result.
void multiply_factors(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  const Factors factors = factors_of(context.c);
  const DenseInput a = dense_input(context, 0);
  const DenseInput b = dense_input(context, 1);
  const DenseInput bias = context.c.inputs.size() == 3 ? dense_input(context, 2) : DenseInput();
  for (const int64_t index : answers.elements(factors.k)) {
    const Sum sum = factors.sum(math, a, b, index);
    answers.real(index, bias.empty()
                            ? sum.total()
                            : math.add_bias(math.stored(sum.inexact_total()),
                                            math.read(bias[index % factors.n]), sum.additions()));
  }
}

void differentiate_factors(Backward& call) {
  factors_of(call.c).differentiate(call);
  if (call.c.inputs.size() == 3) differentiate_addend(call, 2);
}

// Either batch may be broadcast, and either factor a vector.
void draw_matmul(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  for (Tensor* factor : c.input_tensors()) {
    if (!limits.broadcast || !limits.ranks.empty() || draw.percent(55)) continue;
    Shape shape = draw_broadcast(draw, {factor->shape.begin(), factor->shape.end() - 2});
    shape.insert(shape.end(), factor->shape.end() - 2, factor->shape.end());
    set_shape(*factor, draw.percent(30) ? Shape{loops.length('k')} : shape);
  }
}

// The loops take a second factor that is a vector for a row.
void refit_vector(Case& c) {
  if (c.tensor(1)->rank() == 1 && c.tensor(0)->rank() > 0)
    *c.tensor(1) = with_length(*c.tensor(1), 0, c.tensor(0)->shape.back());
}

Operator of_factors(Operator op) {
  op.family = Family::Contraction;
  op.dtypes = float_dtypes();
  op.plan = plan_factors;
  op.reference = by_formula(multiply_factors);
  op.gradient = differentiate_factors;
  op.largest = 4 * kLargestEnclosed;
  return op;
}

}  // namespace

Operators linear_operators() {
  return {
      of_factors({.name = "linear",
                  .summary = "a @ b.T + c",
                  .slots = {{.axes = "*i"},
                            {"weight", "oi"},
                            {.name = "bias", .axes = "o", .optional = true}},
                  .geometry = {.result_axes = "*o", .max_batch = 3},
                  .function = "torch.nn.functional.linear"}),
      of_factors(
          {.name = "matmul",
           .summary = "a @ b, for vectors, matrices and batches that broadcast",
           .slots = {{.axes = "*mk"}, {"other", "*kn"}},
           .geometry = {.result_axes = "*mn",
                        .max_batch = 3,
                        .draw = draw_matmul,
                        .refit = refit_vector,
                        .slices_agree = false},
           .aten = {{"mv", renaming("vec=other"), true}, {"dot", renaming("tensor=other"), true}},
           .has_method = true,
           .has_out = true}),
  };
}

}  // namespace opsieve
