#include "ops/gradient/pointwise.h"

#include <numeric>

#include "ops/geometry/loop_nest.h"

namespace opsieve {
namespace {

// Finds an operand's element for each place in the result.
struct BroadcastOperand {
  BroadcastOperand(const Tensor* tensor, const Shape& shape)
      : tensor(tensor),
        shape(shape),
        is_repeated(tensor != nullptr && tensor->numel() != numel(shape)) {
    if (is_repeated)
      strides = broadcast_strides(tensor->shape, contiguous_strides(tensor->shape), rank_of(shape));
  }
  int64_t at(int64_t index) const { return is_repeated ? offset_of(index, shape, strides) : index; }

  const Tensor* tensor;
  const Shape& shape;
  bool is_repeated;
  Shape strides;
};

// A large call is sampled, unless a gradient is a sum over its places.
std::vector<int64_t> places_to_differentiate(Backward& call,
                                             const std::vector<BroadcastOperand>& operands) {
  size_t wanted = 0;
  bool has_sums = false;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!call.wants(i)) continue;
    wanted = i;
    has_sums |= operands[i].is_repeated;
    if (operands[i].is_repeated) call.accumulate(i, Adding::InWorkingPrecision);
  }
  if (!has_sums) return call.elements(wanted, 2 * kTermsOfAFormula);
  std::vector<int64_t> all(numel(operands[0].shape));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

// A step of a formula that has only one operand, such as `exponent - 1`, runs in that one's dtype.
Arithmetic steps_of_slope(const Backward& call) {
  DType dtype = call.math.dtype();
  for (const Tensor* t : data_tensors(call.c)) {
    if (category(t->dtype) == Category::Float &&
        float_limits(t->dtype).unit > float_limits(dtype).unit)
      dtype = t->dtype;
  }
  return dtype == call.math.dtype() ? call.steps
                                    : Arithmetic(dtype, call.forward.accuracy).stepwise();
}

void differentiate_each(Backward& call, const Slope& slope, bool copies) {
  const Shape shape = loop_lengths(call.c);
  const bool is_reduced = call.forward.shape() != shape;  // a loss
  const bool is_mean = arg_of(call.c, "reduction") == Arg("mean");
  const Enclosure part = call.steps.constant(1 / volume(shape));
  const Arithmetic steps = steps_of_slope(call);
  Point point{call, steps};
  std::vector<BroadcastOperand> operands;
  for (size_t i = 0; i < call.c.inputs.size(); ++i) {
    operands.emplace_back(call.c.tensor(i), shape);
    if (const Number* number = call.c.number(i))
      point.operands[i] = call.math.scalar(number->wide());
  }
  for (const int64_t index : places_to_differentiate(call, operands)) {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].tensor == nullptr) continue;
      const int64_t at = operands[i].at(index);
      point.operands[i] = is_data(call.c, i) ? call.read(i, at) : call.input(i)[at].enclosure();
    }
    const bool defined = copies || std::ranges::all_of(point.operands, [&](const Enclosure& x) {
                           return x.is_finite() && x.magnitude() <= steps.working().max;
                         });
    point.grad = call.grad(is_reduced ? 0 : index);
    for (point.by = 0; point.by < operands.size(); ++point.by) {
      if (!call.wants(point.by)) continue;
      const BroadcastOperand& operand = operands[point.by];
      Enclosure own = defined ? slope(point) : unbounded(0);
      if (is_mean) own = call.steps.mul(own, part);
      const Enclosure term = call.chain(point.grad, own);
      operand.is_repeated ? call.add(point.by, operand.at(index), term)
                          : call.set(point.by, index, term);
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
