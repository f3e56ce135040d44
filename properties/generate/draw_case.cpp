// How a call is made: forms, spellings, layouts, aliasing and options.
#include "properties/generate/draw_case.h"

#include "ops/planning.h"
#include "ops/signature.h"
#include "properties/edit/destinations.h"
#include "properties/generate/draw_gradients.h"
#include "properties/generate/draw_layout.h"
#include "properties/generate/draw_values.h"

namespace opsieve {
namespace {

bool can_be_written(const Tensor* tensor, const ResultType& result) {
  return tensor != nullptr && tensor->shape == result.shape &&
         can_cast(result.dtype, tensor->dtype) && !tensor->host && !overlaps_itself(*tensor);
}

Tensor draw_out(Draw& draw, const Case& c, const ResultType& result, const Scope& scope) {
  DType dtype = result.dtype;
  const bool sparse = std::ranges::any_of(c.input_tensors(), &Tensor::sparse);
  if (find_operator(c.op).family == Family::Elementwise && !sparse && draw.percent(25)) {
    const DType other = draw.pick(scope.worth_trying(find_operator(c.op)));
    if (can_cast(dtype, other)) dtype = other;
  }
  Shape shape = result.shape;
  if (!sparse && draw.percent(25))
    shape =
        draw.percent(50) ? Shape{0} : draw_shape(draw, std::min<int64_t>(20, scope.max_elements));
  Tensor out = sparse ? make_tensor(dtype, shape, {Number{}}) : unwritten_tensor(dtype, shape);
  out.sparse = sparse;
  return !sparse && draw.percent(35) ? draw_layout(draw, out) : out;
}

// Makes `out` one of the inputs, or now and then a view that only partly overlaps one.
void draw_out_as_input(Draw& draw, Case& c, const ResultType& result) {
  Tensor* input = c.tensor(draw.between(0, std::ssize(c.inputs) - 1));
  if (!can_be_written(input, result) || input->blocked() || input->sparse) return;
  const Family family = find_operator(c.op).family;
  if (family != Family::Elementwise &&
      (family != Family::Selection || input->dtype != result.dtype))
    return;
  if (input->storage.empty()) input->storage = "shared";
  c.out[0] = *input;
  if (draw.percent(5)) ++c.out[0].offset;
}

void draw_spelling(Draw& draw, Case& c) {
  using enum Spelling;
  c.spelling = draw.weighted<Spelling>({{11, Function}, {2, Alias}, {3, Method}, {4, Operator}});
  if (!signature_error(c).empty()) c.spelling = Function;
  c.positional =
      !c.args.empty() && !find_operator(c.op).source && c.spelling != Operator && draw.percent(25);
}

// The same tensor twice, or two halves of one storage.
void draw_aliasing(Draw& draw, Case& c) {
  Tensor* first = c.tensor(0);
  Tensor* second = c.tensor(1);
  if (first == nullptr || second == nullptr || first->dtype != second->dtype) return;
  if (first->blocked() || second->blocked() || is_data(c, 0) != is_data(c, 1)) return;
  first->storage = second->storage = "shared";
  if (draw.percent(70) && first->shape == second->shape) {
    *first = *second;
  } else {
    second->offset += first->extent();
  }
}

bool draw_sparse(Draw& draw, Case& c) {
  const Shape loops = loop_lengths(c);
  const auto fits = [&](const Tensor* t) {
    return t->shape == loops && t->rank() > 0 && t->numel() <= 600;
  };
  if (!std::ranges::all_of(c.input_tensors(), fits)) return false;
  Draw bulk = draw.bulk();
  for (Tensor* tensor : c.input_tensors()) {
    if (tensor != c.input_tensors().front() && draw.percent(35)) continue;
    Values values = tensor->values();
    for (Number& value : values) value = bulk.percent(50) ? value : cast({}, tensor->dtype);
    tensor->contents = {std::move(values)};
    tensor->sparse = true;
  }
  return true;
}

}  // namespace

Case draw_call_form(Draw& draw, Case c, const Scope& scope) {
  const Operator& op = find_operator(c.op);
  c = as_function(std::move(c));
  const Plan plan = op.plan(c);
  // Optimizers update their lists in place.
  const int in_place = op.family == Family::Lists ? 50 : 3;
  const auto form =
      c.is_gradient()
          ? Form::Function
          : draw.weighted<Form>({{3, Form::Function}, {in_place, Form::InPlace}, {4, Form::Out}});
  if (form == Form::InPlace && op.has_in_place && !plan.results.empty() &&
      can_be_written(c.tensor(0), plan.results[0])) {
    c.form = form;
    if (op.returns_list && op.plan(c).results.empty()) c = as_function(std::move(c));
  } else if (form == Form::Out && op.has_out && !plan.results.empty()) {
    c.form = form;
    for (const ResultType& result : plan.results) c.out.push_back(draw_out(draw, c, result, scope));
    if (draw.percent(15)) draw_out_as_input(draw, c, plan.results[0]);
    add_needed_args(c);
    if (!op.plan(c).meaningless.empty()) c = as_function(std::move(c));
  }
  draw_spelling(draw, c);
  return c;
}

Case draw_layouts(Draw& draw, Case c, double chance) {
  for (Tensor* tensor : c.input_tensors()) {
    const bool free = tensor->storage.empty() && !tensor->sparse && !tensor->host;
    if (free && draw.percent(chance)) *tensor = draw_layout(draw, *tensor);
  }
  // Kernels have a path of their own for operands in one format.
  const SmallVector<Tensor*> tensors = c.input_tensors();
  if (tensors.size() == 2 && tensors[0]->blocked() && tensors[0]->shape == tensors[1]->shape &&
      draw.percent(50) && tensors[1]->storage.empty() && !tensors[1]->sparse) {
    *tensors[1] = plain_copy(*tensors[1]);
    try_format(*tensors[1], tensors[0]->format);
  }
  return c;
}

Case draw_case(Draw& draw, const Operator& op, const Scope& scope) {
  return draw_variations(draw, draw_plain_case(draw, op, scope), scope);
}

Case draw_variations(Draw& draw, Case c, const Scope& scope) {
  const Operator& op = find_operator(c.op);
  if (!(op.hints.sparse && !c.is_gradient() && draw.percent(5) && draw_sparse(draw, c))) {
    // Kernels for lists leave their fast path if any one tensor is strided.
    const double chance =
        op.family == Family::Lists ? 40.0 / static_cast<double>(c.inputs.size() + 1) : 22;
    c = draw_layouts(draw, std::move(c), chance);
    draw_incoming_layouts(draw, c);
    // People make indices and masks by expanding.
    for (size_t i = 0; i < c.inputs.size(); ++i) {
      if (c.tensor(i) != nullptr && !is_data(c, i) && draw.percent(op.own ? 3 : 15))
        *c.tensor(i) = draw_repetition(draw, *c.tensor(i));
    }
    const SmallVector<Tensor*> tensors = c.input_tensors();
    Tensor& some = *draw.pick(tensors);
    if (draw.percent(4)) some = draw_repetition(draw, some);
    if (op.slots.size() == 2 && tensors.size() == 2 && some.rank() == 0 &&
        op.family == Family::Elementwise && op.slots[0].host && draw.percent(40)) {
      some.host = true;
    } else if (tensors.size() >= 2 && draw.percent(5)) {
      draw_aliasing(draw, c);
    }
    if (c.is_gradient()) refit_followers(c);  // a result's shape may follow a mask's values
  }
  if (draw.percent(50)) c = draw_call_form(draw, std::move(c), scope);
  // Only a large call is split among threads.
  if (std::max(numel(loop_lengths(c)), elements_of(c)) > 4096 && draw.percent(30))
    c.options.set("threads", Number::of_int(draw.between(2, 4)));
  return c;
}

}  // namespace opsieve
