// cat and stack.
#include <algorithm>

#include "ops/declarations.h"
#include "ops/geometry/lengths.h"
#include "ops/movement/copying.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// One that cat leaves out, whatever the shapes of the others.
bool is_legacy_empty(const Tensor* tensor) { return tensor->shape == Shape{0}; }

Plan plan_cat(const Case& c) {
  SmallVector<const Tensor*> parts = c.input_tensors();
  if (std::ranges::count(parts, 0, &Tensor::rank) > 0) return {.invalid = "an input is 0-dim"};
  erase_if(parts, is_legacy_empty);
  const int64_t given = number_of(c, "dim").integer;
  if (parts.empty()) return returning(c, *result_type(c), {0}, {.may_raise = !wrap_dim(given, 1)});
  const std::optional<int> dim = wrap_dim(given, parts[0]->rank());
  if (!dim) return kBadDim;
  Shape shape = parts[0]->shape;
  shape[*dim] = 0;
  for (const Tensor* part : parts) {
    if (part->rank() != rank_of(shape)) return kBadShapes;
    Shape longer = part->shape;
    longer[*dim] += shape[*dim];
    shape[*dim] = longer[*dim];
    if (longer != shape) return kBadShapes;
    if (volume(shape) > 0x1p60) return {.meaningless = "the size of the result overflows"};
  }
  return returning(c, *result_type(c), shape);
}

Plan plan_stack(const Case& c) {
  Shape shape = c.tensor(0)->shape;
  const std::optional<int> dim = wrap_dim(number_of(c, "dim").integer, rank_of(shape) + 1);
  if (!conforms(c)) return kBadShapes;
  if (!dim) return kBadDim;
  shape.insert(shape.begin() + *dim, std::ssize(c.inputs));
  return returning(c, *result_type(c), shape);
}

// Each input gives one stretch to each row, a row being all from `dim` on.
void concatenate(const Context& context, const VisitCopy& visit) {
  const Shape& shape = context.shape();
  if (numel(shape) == 0) return;
  const int dim = *wrap_dim(number_of(context.c, "dim").integer, rank_of(shape));
  const int64_t row = numel({shape.begin() + dim, shape.end()});
  int64_t start = 0;
  for (size_t input = 0; input < context.c.inputs.size(); ++input) {
    const Tensor& part = *context.c.tensor(input);
    const int64_t stretch = part.numel() / (numel(shape) / row);
    for (int64_t i = 0, count = part.numel(); i < count; ++i)
      visit({i / stretch * row + start + i % stretch, i, input});
    start += stretch;
  }
}

// The parts have any lengths along `dim`.
void draw_parts(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  const int dim = dim_of(c);
  for (size_t i = 1; i < c.inputs.size(); ++i) {
    Tensor& part = *c.tensor(i);
    if (draw.percent(75))
      set_length(part, dim,
                 limits.empty && draw.percent(8) ? 0 : draw_length(draw, part.shape[dim] + 8));
    if (limits.empty && draw.percent(3)) set_shape(part, {0});
  }
}

Operator joining(Operator op, bool ragged) {
  op.family = Family::Movement;
  op.slots = {{.name = "tensors", .ragged = ragged, .list = true}};
  op.promotes = op.has_out = true;
  op.dtypes = arithmetic_dtypes();
  return copying(std::move(op), concatenate);
}

}  // namespace

Operators joining_operators() {
  return {
      joining({.name = "cat",
               .summary = "tensors joined along a dimension",
               .geometry = along_dim({.min_batch = 1, .draw = draw_parts}),
               .params = {dim_param(Number::of_int(0))},
               .alias = "concat",
               .aten = {{"_cat concatenate"}},
               .plan = plan_cat},
              true),
      joining({.name = "stack",
               .summary = "tensors joined along a new dimension",
               .params = {new_dim_param()},
               .plan = plan_stack},
              false),
  };
}

}  // namespace opsieve
