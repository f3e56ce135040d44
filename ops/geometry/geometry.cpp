#include "ops/geometry/geometry.h"

#include "ops/geometry/index.h"
#include "ops/geometry/loop_nest.h"
#include "ops/geometry/reshape.h"

namespace opsieve {
namespace {

void refit_ties(const Operator& op, Case& c) {
  LoopNest loops(c);
  loops.tie(op.geometry.ties);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* tensor = c.tensor(i);
    const Shape shape = loops.shape_of(slot_of(c, i).axes);
    if (tensor == nullptr || tensor->rank() != rank_of(shape)) continue;
    for (int dim = 0; dim < tensor->rank(); ++dim) *tensor = with_length(*tensor, dim, shape[dim]);
  }
}

}  // namespace

void refit_followers(Case& c, int64_t start) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Slot& slot = slot_of(c, i);
    if (!slot.follows || c.tensor(i) == nullptr) continue;
    const std::optional<ResultType> type = slot.follows(c, i);
    if (!type) continue;
    const bool fits = slot.broadcasts && broadcasts_to(c.tensor(i)->shape, type->shape);
    fit_to(*c.tensor(i), type->dtype, fits ? c.tensor(i)->shape : type->shape, start);
  }
  if (!c.is_gradient()) return;
  const ResultTypes results = find_operator(c.op).plan(c).results;
  if (!results.empty()) c.grad_outputs.resize(results.size(), None{});
  for (size_t i = 0; i < results.size(); ++i) {
    if (auto* incoming = std::get_if<Tensor>(&c.grad_outputs[i]))
      fit_to(*incoming, results[i].dtype, results[i].shape, start);
  }
}

void refit(Case& c) {
  const Operator& op = find_operator(c.op);
  if (!op.geometry.ties.empty()) refit_ties(op, c);
  for (const Param& param : op.params) {
    if (param.kind->refit != nullptr) param.kind->refit(param, c);
  }
  if (op.geometry.refit != nullptr) op.geometry.refit(c);
  refit_followers(c);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Slot& slot = slot_of(c, i);
    if (c.tensor(i) == nullptr) continue;
    if (slot.index && index_limit(c, i) > 0)
      fold_into_range(
          *c.tensor(i), 0, index_limit(c, i) - 1,
          [&, &ignored = ignored_index(c, i)](const Number& x) { return Arg(x) == ignored; });
    if (slot.range) fold_into_range(*c.tensor(i), (*slot.range)[0], (*slot.range)[1]);
  }
}

std::vector<bool> free_axes(const Case& c) {
  const Operator& op = find_operator(c.op);
  const LoopNest loops(c);
  std::vector<bool> free(loops.lengths.size(), op.geometry.result_axes.empty());
  const int result_rank = rank_of(loops.shape_of(op.geometry.result_axes));
  for (int dim = 0; dim < result_rank; ++dim) {
    if (const int axis = loops.axis_of(op.geometry.result_axes, result_rank, dim); axis >= 0)
      free[axis] = true;
  }
  if (op.geometry.reduced == nullptr) return free;
  const std::vector<bool> reduced = op.geometry.reduced(c);
  for (size_t dim = 0; dim < reduced.size(); ++dim) free[dim] = !reduced[dim];
  return free;
}

Shape source_of(const Case& c, int output, const Shape& result_shape, int64_t index) {
  const std::string& axes = output < std::ssize(c.requires_grad)
                                ? slot_of(c, c.requires_grad[output]).axes
                                : find_operator(c.op).geometry.result_axes;
  const LoopNest loops(c);
  const std::vector<bool> free = free_axes(c);
  const Shape coordinates = coordinates_of(index, result_shape);
  Shape source(free.size());
  if (!axes.empty()) {
    for (int dim = 0; dim < rank_of(coordinates); ++dim) {
      const int axis = loops.axis_of(axes, rank_of(coordinates), dim);
      if (axis >= 0) source[axis] = coordinates[dim];
    }
    return source;
  }
  const bool same_rank = rank_of(coordinates) == loops.batch_rank();
  for (size_t axis = 0, next = 0; axis < static_cast<size_t>(loops.batch_rank()); ++axis) {
    if (free[axis] && next < coordinates.size())
      source[axis] = coordinates[same_rank ? axis : next++];
  }
  return source;
}

}  // namespace opsieve
