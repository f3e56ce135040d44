// Ways to spoil a valid call. Each may do nothing; the operator's plan says whether it took.
#include "ops/geometry/index.h"
#include "ops/pytorch_rules.h"
#include "ops/signature.h"
#include "properties/edit/destinations.h"
#include "properties/generate/draw_case.h"
#include "properties/generate/draw_values.h"

namespace opsieve {
namespace {

void spoil_arg(Draw& draw, Case& c, const Scope& /*scope*/) {
  const Operator& op = find_operator(c.op);
  if (op.params.empty()) return;
  const Param& param = op.params[draw.between(0, std::ssize(op.params) - 1)];
  if (const auto spoil = param.kind->draw_invalid) c.args.set(param.name, spoil(draw, param, c));
}

void spoil_shape(Draw& draw, Case& c, const Scope& scope) {
  Tensor& tensor = *draw.pick(c.input_tensors());
  Shape shape = tensor.shape;
  if (shape.size() > 1 && draw.percent(20)) shape.resize(1);
  if (shape.empty() || draw.percent(20)) shape.insert(shape.begin(), 1);
  int64_t& size = shape[draw.between(0, rank_of(shape) - 1)];
  size = draw.percent(15) ? 0 : size + (size > 2 ? draw.pick({-1, 1}) : 1);
  if (numel(shape) <= scope.max_elements) tensor = reshape_like(tensor, shape);
}

void spoil_dtype(Draw& draw, Case& c, const Scope& scope) {
  Tensor& input = *c.input_tensors().front();
  input = draw_tensor(draw, draw.pick(scope.worth_trying(find_operator(c.op))), input.shape, {});
}

void spoil_index(Draw& draw, Case& c, const Scope& /*scope*/) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (!slot_of(c, i).index || !c.has(i)) continue;
    const int64_t limit = index_limit(c, i);
    Tensor& index = *c.tensor(i);
    index.contents = {
        cast(Number::of_int(draw.pick<int64_t>({-1, limit, limit, -limit - 1, int64_t{1} << 32})),
             index.dtype)};
  }
}

void spoil_list(Draw& /*draw*/, Case& c, const Scope& /*scope*/) {
  if (c.lists.size() > 1 && c.lists.back().count > 1) c.erase_inputs(c.lists.back().first, 1);
}

// In place where the result does not fit, or an `out` that cannot hold it.
void spoil_destination(Draw& draw, Case& c, const Scope& /*scope*/) {
  const Operator& op = find_operator(c.op);
  if (op.has_in_place && draw.percent(50)) {
    c.form = Form::InPlace;
    c.out.clear();
    return;
  }
  c = as_function(std::move(c));
  for (const ResultType& result : op.plan(c).results) {
    const DType dtype = draw.percent(70) ? draw.pick(arithmetic_dtypes()) : result.dtype;
    c.out.push_back(make_tensor(dtype, result.shape, {Number{}}));
  }
  c.form = Form::Out;
}

}  // namespace

Case draw_invalid(Draw& draw, const Case& c, const Scope& scope) {
  const Operator& op = find_operator(c.op);
  Case spoiled = c;
  for (int attempt = 0; attempt < 40; ++attempt) {
    const auto spoil = op.family == Family::Lists && draw.percent(30)
                           ? spoil_list
                           : draw.pick({spoil_arg, spoil_arg, spoil_shape, spoil_dtype, spoil_index,
                                        spoil_destination});
    spoil(draw, spoiled, scope);
    if (spoiled == c) continue;
    order_args(spoiled);
    if (signature_error(spoiled).empty() && !op.plan(spoiled).invalid.empty()) return spoiled;
    spoiled = c;
  }
  return c;
}

}  // namespace opsieve
