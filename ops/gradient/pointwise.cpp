#include "ops/gradient/pointwise.h"

#include "ops/geometry/loop_nest.h"

namespace opsieve {
namespace {

// Walks an operand in the order of the result.
struct Walker {
  Walker(const Backward& call, size_t input, const Shape& shape)
      : tensor(call.c.tensor(input)),
        cursor(shape, tensor == nullptr
                          ? Shape(shape.size())
                          : broadcast_strides(tensor->shape, contiguous_strides(tensor->shape),
                                              rank_of(shape))),
        is_broadcast(tensor != nullptr && tensor->numel() != numel(shape)) {}

  const Tensor* tensor;
  Cursor cursor;
  bool is_broadcast;
};

// A step of a formula that has only one operand, such as `exponent - 1`, runs in that one's dtype.
Arithmetic steps_of_slope(const Backward& call) {
  DType dtype = call.math.dtype();
  for (const Tensor* t : data_tensors(call.c)) {
    if (category(t->dtype) == Category::Float && float_limits(t->dtype).unit > float_limits(dtype).unit)
      dtype = t->dtype;
  }
  return dtype == call.math.dtype() ? call.steps : Arithmetic(dtype, call.forward.accuracy).stepwise();
}

void differentiate_each(Backward& call, const Slope& slope, bool copies) {
  const Shape shape = loop_lengths(call.c);
  const bool is_reduced = call.forward.shape() != shape;  // a loss
  const bool is_mean = arg_of(call.c, "reduction") == Arg("mean");
  const Enclosure part = call.steps.constant(1 / volume(shape));
  const Arithmetic steps = steps_of_slope(call);
  Point point{call, steps};
  std::vector<Walker> operands;
  for (size_t i = 0; i < call.c.inputs.size(); ++i) {
    if (operands.emplace_back(call, i, shape).is_broadcast)
      call.accumulate(i, Adding::InWorkingPrecision);
    if (const Number* number = call.c.number(i))
      point.operands[i] = call.math.scalar(number->wide());
  }
  for (int64_t index = 0, count = numel(shape); index < count; ++index) {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].tensor == nullptr) continue;
      const int64_t at = operands[i].cursor.offset();
      point.operands[i] = is_data(call.c, i) ? call.read(i, at) : call.input(i)[at].enclosure();
    }
    const bool defined = copies || std::ranges::all_of(point.operands, [&](const Enclosure& x) {
                           return x.is_finite() && x.magnitude() <= steps.working().max;
                         });
    point.grad = call.grad(is_reduced ? 0 : index);
    for (point.by = 0; point.by < operands.size(); ++point.by) {
      Walker& operand = operands[point.by];
      if (call.wants(point.by)) {
        Enclosure own = defined ? slope(point) : unbounded(0);
        if (is_mean) own = call.steps.mul(own, part);
        const Enclosure term = call.chain(point.grad, own);
        operand.is_broadcast ? call.add(point.by, operand.cursor.offset(), term)
                             : call.set(point.by, index, term);
      }
      operand.cursor.next();
    }
  }
}

}  // namespace

Places::Places(const Context& context, const Shape& shape) : context_(context) {
  for (size_t i = 0; i < context.c.inputs.size(); ++i) readers_.emplace_back(context, i, shape);
}

const std::array<Enclosure, 4>& Places::next() {
  for (size_t i = 0; i < readers_.size(); ++i) {
    const Element x = readers_[i].next();
    operands_[i] = context_.c.number(i) != nullptr ? context_.math.scalar(x.value.wide())
                                                   : context_.math.read_cast(x);
  }
  return operands_;
}

Enclosure Point::with_last_factor(const Enclosure& slope, const Enclosure& factor) const {
  if (!grad.is_finite() || grad.contains_zero()) return slope;
  return call.math.widened(slope, 0, factor.magnitude() / absolute(grad).lo);
}

Enclosure Point::sided(const Enclosure& x, const Enclosure& edge, const Enclosure& below,
                       const Enclosure& above, std::optional<Wide> documented) const {
  if (x.hi < edge.lo) return below;
  if (x.lo > edge.hi) return above;
  const bool exactly = x.lo == x.hi && edge.lo == edge.hi;
  if (documented && exactly && !call.forward.accuracy.any_subgradient) return {*documented};
  return x.truth > edge.truth ? hull(above, below) : hull(below, above);
}

GradientRule pointwise(Slope slope, bool copies) {
  return [slope = std::move(slope), copies](Backward& call) {
    differentiate_each(call, slope, copies);
  };
}

}  // namespace opsieve
