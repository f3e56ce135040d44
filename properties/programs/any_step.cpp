// A step of any operator. The operator's own generator draws a call around the shape of a value.
#include "core/error.h"
#include "ops/signature.h"
#include "properties/generate/draw_case.h"
#include "properties/programs/builder.h"

namespace opsieve {
namespace {

// Nothing if no operand of the operator can have this shape.
std::optional<LoopNest> loops_around(ProgramBuilder& b, const Operator& op, const Shape& shape) {
  const auto is_data_slot = [](const Slot& slot) { return slot.dtypes.empty(); };
  auto slot = std::ranges::find_if(op.slots, is_data_slot);
  if (op.family == Family::Contraction && op.slots.size() > 1 && b.draw.percent(25)) ++slot;
  const auto stars = std::ranges::count(slot->axes, '*');
  const int64_t named = std::ssize(slot->axes) - stars;
  const int64_t batch = stars > 0 ? rank_of(shape) - named : op.geometry.min_batch;
  if (batch < op.geometry.min_batch || batch > op.geometry.max_batch ||
      (stars == 0 && named != rank_of(shape)))
    return std::nullopt;
  LoopNest loops(op, Shape(batch + letters_of(op).size()));
  for (int64_t& length : loops.lengths) length = b.draw.between(1, 5);
  for (const char axis : op.geometry.short_axes)
    loops.lengths[loops.axis(axis)] = b.draw.between(1, 3);
  for (int dim = 0; dim < rank_of(shape); ++dim) {
    if (const int axis = loops.axis_of(slot->axes, rank_of(shape), dim); axis >= 0)
      loops.lengths[axis] = shape[dim];
  }
  loops.tie(op.geometry.ties);
  return loops;
}

Case draw_call_around(ProgramBuilder& b, const Operator& op, const ResultType& type) {
  constexpr int64_t kMostOfANewOperand = 256;
  Scope scope{.dtypes = {type.dtype},
              .max_elements = std::max(4 * numel(type.shape), kMostOfANewOperand),
              .step = true};
  if (std::ranges::count(op.dtypes, type.dtype) == 0) throw StepRefused{};
  const ShapeLimits limits{.max_elements = scope.max_elements, .empty = false};
  const std::optional<LoopNest> loops = loops_around(b, op, type.shape);
  const Case shapes =
      loops ? draw_shapes(b.draw, op, limits, *loops) : draw_shapes(b.draw, op, limits);
  std::optional<Case> call;
  for (int tries = 0; tries < 4 && !call; ++tries) call = try_operands(b.draw, shapes, scope);
  if (!call || call->inputs.size() > 8) throw StepRefused{};
  return *std::move(call);
}

// Most values outside the domain would only give NaN.
Ref moved_into(ProgramBuilder& b, Ref x, const std::optional<Domain>& domain) {
  if (!domain || domain->low < -1 || is_integral(b.dtype(x)) || b.draw.percent(15)) return x;
  if (domain->high <= 1) return b(domain->low < 0 ? "tanh" : "sigmoid", {x});
  const Ref positive = b(b.draw.pick({"abs", "abs", "exp", "sigmoid"}), {x});
  return domain->low > 0 ? b("add", {positive, 1}) : positive;
}

Ref other_operand(ProgramBuilder& b, const Operator& op, const Slot& slot, const Tensor& drawn) {
  ResultType type{drawn.dtype, drawn.shape};
  if (slot.range) return b.add_input(drawn);
  if (slot.nonnegative) return b.input(type, kPositive);
  if (op.hints.quotients && b.draw.percent(70))
    return is_integral(type.dtype)
               ? b.add_input(make_tensor(type.dtype, type.shape,
                                         {Random{1, 5, 0, {0, contiguous_strides(type.shape)}}}))
               : b.input(type, kPositive);
  if (slot.domain) return b.input(type, *slot.domain);
  if (op.promotes && !b.is_foreign() && b.draw.percent(8))
    type.dtype = b.draw.pick(b.scope.among(ordered_dtypes()));
  return b.like(type);
}

// A mask that only selects may be computed.
Ref mask_operand(ProgramBuilder& b, const Operator& op, const Tensor& drawn, Ref x) {
  const bool selects = op.family == Family::Elementwise;
  if (selects && b.shape(x) == drawn.shape && b.draw.percent(60))
    return step_among(b, {"gt", "lt", "ge", "le", "eq", "ne"}, x);
  return selects ? b.like({DType::Bool, drawn.shape}) : b.add_input(drawn);
}

}  // namespace

Ref any_step(ProgramBuilder& b, const Operator& op, Ref x, Form form, std::optional<Ref> source) {
  Case step = draw_call_around(b, op, b.type(x));
  if (form == Form::InPlace) step.form = form;
  std::vector<Ref> wanted{x};
  if (source) wanted.push_back(*source);
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Slot& slot = slot_of(step, i);
    if (step.number(i) != nullptr) {
      const StepInput scalar = b.scalar(b.dtype(x));
      if (const auto* ref = std::get_if<Ref>(&scalar.value)) step.reads[i] = *ref;
      if (const auto* number = std::get_if<Number>(&scalar.value)) step.inputs[i] = *number;
    } else if (const Tensor* drawn = step.tensor(i); drawn == nullptr) {
      continue;
    } else if (slot.optional && slot.follows) {  // a write through a view is a step of its own
      step.inputs[i] = None{};
    } else if (!is_data(step, i)) {
      step.reads[i] =
          drawn->dtype == DType::Bool ? mask_operand(b, op, *drawn, x) : b.add_input(*drawn);
    } else if (!wanted.empty() && (b.shape(wanted[0]) == drawn->shape ||
                                   (op.family == Family::Elementwise && slot.broadcasts))) {
      step.reads[i] = form == Form::InPlace ? wanted[0] : moved_into(b, wanted[0], slot.domain);
      wanted.erase(wanted.begin());
    } else {
      step.reads[i] = other_operand(b, op, slot, *drawn);
    }
  }
  for (const auto& [i, ref] : step.reads) step.inputs[i] = None{};
  if (form == Form::InPlace && (!step.reads.contains(0) || step.reads[0] != x)) throw StepRefused{};
  return b.add(std::move(step));
}

Ref step_among(ProgramBuilder& b, const Names& ops, Ref x) {
  Ref result;
  for (int tries = 0; tries < 4; ++tries) {
    if (b.attempt([&] { result = any_step(b, find_operator(b.draw.pick(ops)), x); })) return result;
  }
  throw StepRefused{};
}

}  // namespace opsieve
