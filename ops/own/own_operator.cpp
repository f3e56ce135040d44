#include "ops/own/own_operator.h"

#include "ops/answers.h"
#include "ops/geometry/reshape.h"
#include "ops/planning.h"
#include "ops/program/expected.h"

namespace opsieve {
namespace {

// A derived bound keeps an enclosure for each element of each step.
constexpr int64_t kLargestTraced = 1 << 18;

const OwnOperator& own_of(const Case& c) { return *find_operator(c.op).own; }

// The batch dimensions of a call, and the values of its variables.
struct Sizes {
  Sizes(const Operator& op, const LoopNest& loops)
      : dimensions(op.own->dimensions),
        batch(loops.lengths.begin(), loops.lengths.begin() + loops.batch_rank()),
        named(loops.lengths.begin() + loops.batch_rank(), loops.lengths.end()) {}
  explicit Sizes(const Case& c) : Sizes(find_operator(c.op), LoopNest(c)) {
    values = dimensions.fit(named);
  }

  LoopNest loops(const Operator& op) const {
    Shape lengths = batch;
    for (const int64_t length : dimensions.lengths_of(values))
      lengths.push_back(std::max<int64_t>(length, 0));
    return {op, lengths};
  }
  int64_t limit_of(const OwnInput& input) const {
    return input.limit.tokens.empty() ? 0 : input.limit.length(values);
  }
  Shape shape_of(const OwnResult& result) const {
    Shape with_batch = values;
    for (size_t i = 0; i < values.size(); ++i) {
      if (dimensions.variables[i].name == kBatchElements) with_batch[i] = numel(batch);
    }
    Shape shape;
    for (const std::optional<Dimension>& dim : result.dims) {
      if (dim) shape.push_back(std::max<int64_t>(dim->length(with_batch), 0));
      if (!dim) shape.insert(shape.end(), batch.begin(), batch.end());
    }
    return shape;
  }

  const Dimensions& dimensions;
  Shape batch;
  Shape named;
  Shape values;
};

bool has_plain_incoming(const Case& c) {
  return std::ranges::all_of(c.grad_outputs, [](const Input& given) {
    const auto* incoming = std::get_if<Tensor>(&given);
    return incoming == nullptr || InputValues{}.allows(*incoming, 0);
  });
}

// The results are the reference's to say. Until it has run, the first input stands for them.
Plan plan_own(const Case& c) {
  const OwnOperator& own = own_of(c);
  const Sizes sizes(c);
  if (!conforms(c) || own.dimensions.lengths_of(sizes.values) != sizes.named ||
      !own.dimensions.meets_needs(sizes.values))
    return {.meaningless = "the shapes are not those declared"};
  for (size_t i = 0; i < own.inputs.size(); ++i) {
    if (!own.inputs[i].values.allows(*c.tensor(i), sizes.limit_of(own.inputs[i])))
      return {.meaningless = "the values of " + slot_of(c, i).name + " are not those declared"};
  }
  if (!has_plain_incoming(c)) return {.meaningless = "an incoming gradient is beyond 1000"};
  if (data_tensors(c).empty()) return {.meaningless = "no input has the data's dtype"};
  const Tensor& first = *data_tensors(c).front();
  Plan plan = returning(c, first.dtype, first.shape, {.may_alias = true, .updates = true});
  if (!plan.meaningless.empty()) return plan;
  if (plan.unspecified)
    return {.meaningless = "an input that it changes overlaps itself or another"};
  if (!own.results.empty()) plan.results.clear();
  for (const OwnResult& result : own.results) {
    if (!result.dtypes.contains(first.dtype)) return {.meaningless = "the dtype is not declared"};
    plan.results.push_back({result.dtypes.at(first.dtype), sizes.shape_of(result)});
  }
  return plan;
}

void draw_own_shapes(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  const Operator& op = find_operator(c.op);
  Sizes sizes(op, loops);
  sizes.values = sizes.dimensions.draw(draw, sizes.named);
  draw_from_axes(draw, limits, sizes.loops(op), c);
}

void refit_own(Case& c) {
  const Operator& op = find_operator(c.op);
  const Sizes sizes(c);
  const LoopNest loops = sizes.loops(op);
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor& tensor = *c.tensor(i);
    const Shape shape = loops.shape_of(op.slots[i].axes);
    if (tensor.rank() != rank_of(shape)) continue;
    for (int dim = 0; dim < tensor.rank(); ++dim) tensor = with_length(tensor, dim, shape[dim]);
    op.own->inputs[i].values.repair(tensor, sizes.limit_of(op.own->inputs[i]));
  }
}

void draw_own_values(Draw& draw, Case& c, size_t input) {
  const OwnInput& own = own_of(c).inputs[input];
  own.values.draw(draw, *c.tensor(input), own.limit.tokens.empty() ? 0 : Sizes(c).limit_of(own));
}

bool is_declared_value(const Param& param, const Arg& arg) {
  if (!param.choices.empty()) return std::ranges::count(param.choices, arg) > 0;
  const auto* number = std::get_if<Number>(&arg);
  return number != nullptr && number->kind == std::get<Number>(param.fallback).kind &&
         number->real() >= param.low && number->real() <= param.high;
}

// Evenly over the magnitudes too, where the range has several.
Arg draw_between(Draw& draw, const Param& param, Case& /*c*/) {
  double value = param.low > 0 && draw.percent(50)
                     ? param.low * std::pow(param.high / param.low, draw.uniform(0, 1))
                     : draw.uniform(param.low, param.high);
  if (draw.percent(25)) value = draw.pick({param.low, param.high, 0.0, 1.0});
  value = std::clamp(value, param.low, param.high);
  return std::get<Number>(param.fallback).is_integral() ? Number::of_int(std::llround(value))
                                                        : Number::of_float(value);
}

Arg read_declared_value(const Param& param, const Arg& arg) {
  const auto* number = std::get_if<Number>(&arg);
  if (is_declared_value(param, arg) || number == nullptr) return arg;
  return is_declared_value(param, Number::of_float(number->real()))
             ? Number::of_float(number->real())
             : read_integer(param, arg);
}

const ArgKind kOneOfArg{.expected = "one of the values declared",
                        .has_type = is_declared_value,
                        .read = read_declared_value,
                        .classes = each_choice,
                        .exhaustive = true};
constexpr ArgKind kBetweenArg{.expected = "a number in the range declared",
                              .has_type = is_declared_value,
                              .read = read_declared_value,
                              .draw = draw_between};

}  // namespace

Operator own_operator(Operator op, OwnOperator own) {
  op.family = Family::Own;
  op.function = op.name;
  op.dtypes = all_dtypes();
  std::erase_if(op.dtypes, is_complex);
  for (Slot& slot : op.slots) slot.draw_hard = draw_own_values;
  op.geometry = {
      .max_batch = 3, .draw = draw_own_shapes, .refit = refit_own, .slices_agree = false};
  op.hints = {.finite = true, .amplifies = true};
  op.plan = plan_own;
  op.reference = by_formula(answer_as_expected);
  // Autograd gives the reference's gradients, so there is no rule to run.
  if (!own.results.empty()) op.gradient = [](Backward&) {};
  op.own = std::make_shared<const OwnOperator>(std::move(own));
  if (!op.own->always_measured) op.largest = std::max(kLargestTraced, elements_needed(op));
  return op;
}

Param varying_param(const std::string& name, const std::vector<Arg>& choices, const Number& low,
                    const Number& high) {
  return {.name = name,
          .kind = choices.empty() ? &kBetweenArg : &kOneOfArg,
          .fallback = choices.empty() ? low : choices[0],
          .required = true,
          .keyword_only = true,
          .choices = choices,
          .low = low.real(),
          .high = high.real()};
}

int64_t elements_needed(const Operator& op) {
  constexpr double kRows = 4;
  Shape lengths = op.own->dimensions.lengths_of(op.own->dimensions.widest_listed());
  const LoopNest loops(op, std::move(lengths));
  double elements = 0;
  for (const Slot& slot : op.slots)
    elements = std::max(elements, volume(loops.shape_of(slot.axes)));
  return static_cast<int64_t>(std::min(kRows * elements, 0x1p40));
}

Case with_ordinary_values(Case c) {
  for (uint64_t seed = 0; Tensor * tensor : c.tensors()) {
    if (category(tensor->dtype) == Category::Integer) continue;
    const double low = tensor->dtype == DType::Bool ? 0 : -1;
    *tensor = make_tensor(tensor->dtype, tensor->shape, {Random{low, 1, ++seed}});
  }
  refit(c);
  return c;
}

}  // namespace opsieve
