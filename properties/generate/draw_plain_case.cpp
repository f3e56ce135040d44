// The dtypes and values of a call's operands, and its arguments.
#include "core/error.h"
#include "core/io/case_file.h"
#include "ops/answers.h"
#include "ops/outputs.h"
#include "ops/pytorch_rules.h"
#include "ops/signature.h"
#include "properties/edit/destinations.h"
#include "properties/generate/draw_case.h"
#include "properties/generate/draw_gradients.h"
#include "properties/generate/draw_values.h"
#include "properties/generate/narrow.h"

namespace opsieve {
namespace {

// Floats come up more often than the rest: they have more ways to go wrong.
DType draw_dtype(Draw& draw, const DTypes& dtypes) {
  const DType first = draw.pick(dtypes);
  return category(first) == Category::Float ? first : draw.pick(dtypes);
}

// A case at a model's sizes mostly has a model's dtypes too.
DTypes likely_among(Draw& draw, const DTypes& dtypes, const Scope& scope) {
  if (!scope.large || draw.percent(35)) return dtypes;
  const DTypes usual = Scope{{DType::Float16, DType::BFloat16, DType::Float32}}.among(dtypes);
  return usual.empty() ? dtypes : usual;
}

// Those that the argument `dtype` may name, other than the one that the data has already.
DTypes other_dtypes(const Operator& op, const Case& c) {
  DTypes dtypes;
  for (const Arg& choice : op.param("dtype")->choices)
    dtypes.push_back(parse_dtype(std::get<std::string>(choice)));
  std::erase(dtypes, c.input_tensors().front()->dtype);
  return dtypes;
}

const Kernel& kernel_of(const Scope& scope) {
  static const Kernel takes_all;
  return scope.kernel != nullptr ? *scope.kernel : takes_all;
}

// The operator's, with `moderate` decided for one case.
Hints draw_hints(Draw& draw, const Operator& op, bool moderate) {
  Hints hints = op.hints;
  hints.moderate = (moderate || hints.moderate) && draw.percent(97);
  return hints;
}

void move_into_domains(Draw& draw, const Hints& hints, Case& c) {
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const std::optional<Domain>& domain = slot_of(c, i).domain;
    if (domain && c.tensor(i) != nullptr && (hints.moderate || draw.percent(25)))
      move_into(draw, *c.tensor(i), *domain);
  }
}

Tensor draw_values_for(Draw& draw, const Hints& hints, const Slot& slot, DType dtype,
                       const Shape& shape) {
  Tensor tensor = draw_tensor(draw, dtype, shape, slot.index ? Hints{} : hints);
  if (slot.nonnegative && draw.percent(95)) fold_into_range(tensor, 0, float_limits(dtype).max);
  return tensor;
}

Number draw_moderate_scalar(Draw& draw) {
  if (draw.percent(30)) return Number::of_int(draw.pick({1, 2, 3, -1, -2}));
  return Number::of_float(draw.pick({0.5, 0.1, 0.9, 0.999, 0.001, 1.5, 2.0, -0.5, -0.01}));
}

DType draw_slot_dtype(Draw& draw, const Slot& slot, DType data) {
  if (slot.dtypes.empty() || (slot.or_data && draw.percent(50))) return data;
  return draw.percent(90) ? slot.dtypes.front() : draw.pick(slot.dtypes);
}

bool is_binary(const Operator& op) {
  return op.family == Family::Elementwise && op.slots.size() == 2 && !op.function.empty();
}

void draw_inputs(Draw& draw, const Operator& op, const Hints& hints, const Scope& scope, Case& c) {
  const Kernel& takes = kernel_of(scope);
  const DTypes dtypes = likely_among(draw, scope.among(op.dtypes), scope);
  const DType dtype = draw_dtype(draw, dtypes);
  const DType other_dtype =
      op.promotes && takes.mixed_dtypes && draw.percent(hints.moderate ? 12 : 28)
          ? draw.pick(dtypes)
          : dtype;
  const bool pairs_hard = is_binary(op) && !hints.moderate && !op.slots[1].follows;
  if (pairs_hard && takes.broadcast && !scope.large && draw.percent(3)) {
    // A column and a row of hard values, so that each meets each.
    const int64_t side = std::min<int64_t>(16, static_cast<int64_t>(std::sqrt(scope.max_elements)));
    c.inputs = {draw_hard_tensor(draw, dtype, {side, 1}),
                draw_hard_tensor(draw, other_dtype, {side})};
    return;
  }
  bool has_data = false;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const size_t place = slot_number(c, i);
    const Slot& slot = op.slots[place];
    const bool is_fixed = place < takes.given.size() && takes.given[place].has_value();
    if (!c.has(i)) continue;  // the geometry has left it out
    if (slot.optional && !slot.list &&
        (is_fixed ? takes.given[place] == false : draw.percent(scope.large ? 50 : 35))) {
      c.inputs[i] = None{};
    } else if (Tensor* tensor = c.tensor(i)) {
      tensor->dtype = draw_slot_dtype(draw, slot, has_data ? other_dtype : dtype);
      tensor->contents = draw_values_for(draw, hints, slot, tensor->dtype, tensor->shape).contents;
      has_data = has_data || is_data(c, i);
    } else {
      c.inputs[i] = hints.moderate ? draw_moderate_scalar(draw) : draw_scalar(draw, dtype);
    }
  }
  if (pairs_hard && draw.percent(11)) pair_hard_values(draw, c);
}

// There are few large cases, so each has all its flags and modes drawn.
void draw_other_args(Draw& draw, const Operator& op, const Hints& hints, const Scope& scope,
                     Case& c) {
  for (const Param& param : op.params) {
    if (param.shapes || c.args.find(param.excludes) != nullptr) continue;
    if (param.for_gradient && !scope.gradient) continue;
    if (param.required || (scope.large && param.kind->exhaustive) ||
        draw.percent(param.kind->percent))
      c.args.set(param.name,
                 hints.moderate ? param.kind->draw(draw, param, c) : draw_arg(draw, param, c));
  }
  add_needed_args(c);
}

void draw_hard_values(Draw& draw, const Operator& op, const Hints& hints, const Plan& plan,
                      Case& c) {
  if (is_complex(plan.common) && c.inputs.size() == 2 && op.family == Family::Elementwise &&
      draw.percent(85))
    std::ranges::for_each(c.inputs, avoid_non_finite);
  if (hints.quotients) {
    if (is_integral(plan.common) && draw.percent(96)) avoid_zeros(c.inputs[1], plan.common);
    if (!hints.moderate && draw.percent(35)) relate_quotients(draw, c);
  }
  if (hints.ties && draw.percent(35)) relate_multiples(draw, c, 1);
  if (hints.landmark != nullptr && !hints.moderate && draw.percent(30))
    approach_landmarks(draw, c.inputs[is_binary(op) && !op.source ? 1 : 0], plan.common, hints);
  if (hints.powers && is_integral(plan.common) && c.tensor(1) != nullptr && draw.percent(85))
    fold_into_range(*c.tensor(1), 0, 70);
  for (size_t i = c.inputs.size(); i-- > 0;) {
    const auto draw_hard = slot_of(c, i).draw_hard;
    if (draw_hard != nullptr && c.tensor(i) != nullptr) draw_hard(draw, c, i);
  }
  const DType result = plan.results[0].dtype;
  if (hints.casts && category(result) == Category::Integer && !is_integral(plan.common) &&
      draw.percent(98))
    fold_into_range(*c.input_tensors().back(), integer_limits(result).min,
                    integer_limits(result).max);
}

}  // namespace

// Dtypes, operands left out and arguments are drawn without regard to each other, and may not go
// together, as an integer tensor and alpha=0.5 do not. So this can fail, whatever the shapes.
std::optional<Case> try_operands(Draw& draw, Case c, const Scope& scope) {
  const Operator& op = find_operator(c.op);
  const Hints hints = draw_hints(draw, op, scope.gradient || scope.step);
  draw_inputs(draw, op, hints, scope, c);
  if (scope.large && !hints.moderate) draw_sharp_values(draw, c);
  move_into_domains(draw, hints, c);
  draw_other_args(draw, op, hints, scope, c);
  if (scope.large && c.args.get<std::string>("dtype") != nullptr)
    c.args.set("dtype", name(draw.pick(likely_among(draw, other_dtypes(op, c), scope))));
  if (scope.kernel != nullptr) scope.kernel->pin_args(c);
  refit(c);
  const Plan plan = op.plan(c);
  const auto too_large = [limit = ShapeLimits{scope.max_elements}.max_result()](
                             const ResultType& result) { return numel(result.shape) > limit; };
  if (!plan.invalid.empty() || std::ranges::any_of(plan.results, too_large)) return std::nullopt;
  if (scope.gradient) {
    draw_gradients(draw, c, hints);
    if (scope.kernel != nullptr) c = narrow_case(*scope.kernel, std::move(c));
    if (c.requires_grad.empty() || plan_outputs(c).results.empty()) return std::nullopt;
  }
  if (scope.kernel != nullptr ? !scope.has(narrow_case(*scope.kernel, c)) : !scope.has(c))
    return std::nullopt;
  if (plan.meaningless.empty()) {
    draw_hard_values(draw, op, hints, plan, c);
  } else if (hints.trusts_caller || draw.percent(op.family == Family::Elementwise ? 90 : 97)) {
    return std::nullopt;  // a few calls with no meaning remain, since even those must not kill the
                          // process
  }
  return c;
}

Arg draw_arg(Draw& draw, const Param& param, Case& c) {
  if (param.kind->is_operand && draw.percent(25))
    return draw_scalar(draw, c.input_tensors().front()->dtype);
  return param.kind->draw(draw, param, c);
}

void add_needed_args(Case& c) {
  for (const Param& param : find_operator(c.op).params) {
    if (param.kind->add_if_needed != nullptr) param.kind->add_if_needed(param, c);
  }
  order_args(c);
}

Case draw_shapes(Draw& draw, const Operator& op, const Scope& scope) {
  const Kernel& takes = kernel_of(scope);
  const int64_t largest =
      std::min(op.largest, scope.gradient && !op.own ? kLargestEnclosed : INT64_MAX);
  return draw_shapes(draw, op,
                     ShapeLimits{std::min(scope.max_elements, largest), takes.ranks, takes.fixed,
                                 takes.broadcast, takes.empty, takes.numbers, scope.large});
}

Case draw_operands(Draw& draw, const Case& shapes, const Scope& scope) {
  constexpr int kTriesForShapes = 20;
  const Operator& op = find_operator(shapes.op);
  std::optional<Case> others;
  for (int tries = 1; tries <= 200 * kTriesForShapes; ++tries) {
    if (std::optional<Case> c = try_operands(draw, others ? *others : shapes, scope))
      return *std::move(c);
    if (tries % kTriesForShapes == 0) others = draw_shapes(draw, op, scope);
  }
  throw InputError("no valid call of " + op.name +
                   " is within the limits given; look at its ranks, args and largest size");
}

Case draw_plain_case(Draw& draw, const Operator& op, const Scope& scope) {
  return draw_operands(draw, draw_shapes(draw, op, scope), scope);
}

Case redraw_values(Draw& draw, const Case& c, const Scope& scope) {
  const Operator& op = find_operator(c.op);
  const Plan plan = op.plan(c);
  if (plan.results.empty()) return c;
  const Hints hints = draw_hints(draw, op, c.is_gradient());
  Case other = c;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* t = other.tensor(i);
    if (t == nullptr || t->sparse) continue;
    t->contents = draw_values_for(draw, hints, slot_of(c, i), t->dtype, t->shape).contents;
  }
  if (scope.large && !hints.moderate) draw_sharp_values(draw, other);
  move_into_domains(draw, hints, other);
  redraw_incoming(draw, other, hints);
  refit(other);
  draw_hard_values(draw, op, hints, plan, other);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.tensor(i) == nullptr) other.inputs[i] = c.inputs[i];
    // A file holds one set of values for each place in a storage.
    if (c.tensor(i) != nullptr && in_storage_order(c, *c.tensor(i))) other.inputs[i] = c.inputs[i];
  }
  const Kernel* kernel = scope.kernels != nullptr ? kernel_for(*scope.kernels, c) : nullptr;
  if (kernel != nullptr) other = narrow_case(*kernel, std::move(other));
  return scope.has(other) ? other : c;
}

}  // namespace opsieve
