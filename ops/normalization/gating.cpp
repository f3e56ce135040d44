// glu.
#include "ops/declarations.h"
#include "ops/geometry/reshape.h"
#include "ops/geometry/rows.h"
#include "ops/gradient/backward.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// Makes the length along `dim` even. It rounds down where it can, to stay within the size limit.
void refit_halves(Case& c) {
  Tensor& input = *c.tensor(0);
  const int64_t length = length_along_dim(c);
  if (input.rank() == 0 || !dims_of(c) || length % 2 == 0) return;
  input = with_length(input, dim_of(c), length == 1 ? 2 : length - 1);
}

void draw_halves(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  // One element cannot be halved, so under that limit only an empty input is valid.
  if (limits.max_elements < 2 && limits.empty && dims_of(c)) set_length(*c.tensor(0), dim_of(c), 0);
  refit(c);
}

Plan plan_glu(const Case& c) {
  const Tensor& input = *c.tensor(0);
  if (!dims_of(c)) return kBadDim;
  if (length_along_dim(c) % 2 != 0) return {.invalid = "the length along dim is odd"};
  Shape shape = input.shape;
  shape[dim_of(c)] /= 2;
  return returning(c, input.dtype, shape);
}

// In row-major order the input is blocks of values and blocks of their gates, in turn.
void glu(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  const DenseInput input = dense_input(context, 0);
  const Shape& shape = context.shape();
  const int64_t block = numel(Shape(shape.begin() + dim_of(context.c), shape.end()));
  for (int64_t index = 0, count = numel(shape); index < count; ++index) {
    const int64_t place = index + index / block * block;
    const Enclosure gate = math.sigmoid(math.read(input[place + block]));
    answers.real(index, math.mul(math.read(input[place]), gate));
  }
}

void differentiate_glu(Backward& call) {
  const Arithmetic& steps = call.steps;
  const Shape& shape = call.forward.shape();
  const int64_t block = numel(Shape(shape.begin() + dim_of(call.c), shape.end()));
  for (int64_t index = 0, count = numel(shape); index < count; ++index) {
    const int64_t place = index + index / block * block;
    const Enclosure gate = call.math.stored(call.math.sigmoid(call.read(0, place + block)));
    call.set(0, place, call.chain(call.grad(index), gate));
    call.set(0, place + block,
             call.chain(call.grad(index),
                        steps.mul(steps.mul(gate, steps.sub({1}, gate)), call.read(0, place))));
  }
}

}  // namespace

Operators gating_operators() {
  return {{
      .name = "glu",
      .summary = "a * sigmoid(b), for the halves a and b along a dimension",
      .family = Family::Normalization,
      .slots = {{.domain = Domain{-8, 4}}},
      .geometry = along_dim({.min_batch = 1, .draw = draw_halves, .refit = refit_halves}),
      .params = {dim_param(Number::of_int(-1))},
      .dtypes = float_dtypes(),
      .function = "torch.nn.functional.glu",
      .plan = plan_glu,
      .reference = by_formula(glu),
      .gradient = differentiate_glu,
  }};
}

}  // namespace opsieve
