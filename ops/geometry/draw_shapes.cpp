// The part of geometry.h that draws.
#include <algorithm>

#include "ops/geometry/lengths.h"
#include "ops/geometry/loop_nest.h"

namespace opsieve {
namespace {

Input draw_blank_input(Draw& draw, const Operator& op, size_t place, bool first_data,
                       const ShapeLimits& limits, const LoopNest& loops) {
  const Slot& slot = op.slots[place];
  if (slot.only_number) return Number{};
  if (slot.number &&
      (limits.numbers ? *limits.numbers && place > 0 : draw.percent(first_data ? 15 : 45)))
    return Number{};
  Shape shape = loops.shape_of(slot.axes);
  const bool is_written = place == 0 && op.plain_form() == Form::InPlace;
  if (slot.broadcasts && limits.broadcast && !is_written) {
    if (draw.percent(first_data ? 20 : 45)) shape = draw_broadcast(draw, shape);
    // Attention's mask would otherwise keep the sequences short. It loses its batch first.
    for (size_t d = 0; d < shape.size() && numel(shape) > limits.max_elements; ++d) shape[d] = 1;
  }
  return blank_operand(op, place, shape);
}

void draw_followers(Draw& draw, const ShapeLimits& limits, Case& c) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Slot& slot = slot_of(c, i);
    const auto type = slot.follows && c.tensor(i) != nullptr ? slot.follows(c, i) : std::nullopt;
    if (!type) continue;
    const bool broadcast = slot.broadcasts && limits.broadcast && draw.percent(30);
    *c.tensor(i) = make_tensor(
        type->dtype, broadcast ? draw_broadcast(draw, type->shape) : type->shape, {Number{}});
  }
}

bool is_within(const ShapeLimits& limits, const Operator& op, const Case& c) {
  const auto too_large = [&](const Tensor* t) {
    return volume(t->shape) > static_cast<double>(limits.max_elements);
  };
  if (op.family == Family::Elementwise) return true;  // no tensor is larger than its loops
  return std::ranges::none_of(c.input_tensors(), too_large) &&
         std::ranges::all_of(op.plan(c).results, [&](const ResultType& result) {
           return volume(result.shape) <= static_cast<double>(limits.max_result());
         });
}

}  // namespace

Tensor blank_operand(const Operator& op, size_t slot, const Shape& shape) {
  const DTypes& own = op.slots[slot].dtypes;
  const DType data =
      std::ranges::count(op.dtypes, DType::Float32) > 0 ? DType::Float32 : op.dtypes.back();
  const DType dtype = own.empty() ? data : own.front();
  return {{dtype, shape, contiguous_strides(shape)}, {}, {cast({}, dtype)}};
}

void set_shape(Tensor& tensor, Shape shape) {
  tensor.strides = contiguous_strides(shape);
  tensor.shape = std::move(shape);
}

void set_length(Tensor& tensor, int dim, int64_t length) {
  tensor.shape[dim < 0 ? dim + tensor.rank() : dim] = length;
  tensor.strides = contiguous_strides(tensor.shape);
}

Shape draw_broadcast(Draw& draw, Shape shape) {
  for (int64_t& size : shape) size = draw.percent(35) ? 1 : size;
  if (draw.percent(40)) shape.erase(shape.begin(), shape.begin() + draw.between(0, rank_of(shape)));
  return shape;
}

void draw_shaping_args(Draw& draw, const ShapeLimits& limits, Case& c) {
  for (const Param& param : find_operator(c.op).params) {
    if (!param.shapes) continue;
    if (const Arg* fixed = limits.fixed.find(param.name)) {
      c.args.set(param.name, fixed_value(param, *fixed, c));
    } else if (param.required || draw.percent(param.kind->percent)) {
      c.args.set(param.name, param.kind->draw(draw, param, c));
    }
  }
}

void draw_from_axes(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  const Operator& op = find_operator(c.op);
  size_t list_length = 0;  // the same for all the lists of a call
  bool has_data = false;
  for (size_t place = 0; place < op.slots.size(); ++place) {
    const Slot& slot = op.slots[place];
    if (slot.list && list_length == 0)
      list_length = draw.percent(95) ? draw.between(1, 4) : draw.between(5, 40);
    if (slot.list) c.lists.push_back({c.inputs.size(), list_length});
    for (size_t i = 0; i < (slot.list ? list_length : 1); ++i) {
      c.inputs.push_back(
          draw_blank_input(draw, op, place, !has_data && slot.dtypes.empty(), limits, loops));
      has_data = has_data || is_data(c, c.inputs.size() - 1);
    }
  }
  draw_shaping_args(draw, limits, c);
}

void draw_and_refit(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  refit(c);
}

Case draw_shapes(Draw& draw, const Operator& op, const ShapeLimits& limits) {
  return draw_shapes(draw, op, limits, draw_loops(draw, op, limits));
}

Case draw_shapes(Draw& draw, const Operator& op, const ShapeLimits& limits, LoopNest loops) {
  constexpr int kMaxHalvings = 100;  // enough to bring any loop to 1
  for (int halvings = 0;; ++halvings) {
    Case c{.op = op.name, .form = op.plain_form()};
    op.geometry.draw(draw, limits, loops, c);
    draw_followers(draw, limits, c);
    if (halvings == kMaxHalvings || is_within(limits, op, c)) return c;
    for (int64_t& length : loops.lengths) {
      if (length > 1 && draw.percent(50)) length = length / 2 + draw.between(0, length % 2);
    }
    loops.tie(op.geometry.ties);
  }
}

}  // namespace opsieve
