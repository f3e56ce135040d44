// full, full_like, fill_, zero_ and arange. Their first input gives the dtype and the device, and
// for all but arange the shape. Its values are not used.
#include "core/draw.h"
#include "ops/answers.h"
#include "ops/declarations.h"
#include "ops/geometry/lengths.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

Number fill_value(const Case& c) { return c.inputs.size() > 1 ? *c.number(1) : Number{}; }

Operator filling(Operator op, const char* value, const char* source) {
  op.family = Family::Movement;
  if (value != nullptr)
    op.slots.push_back({.name = value, .axes = "", .number = true, .only_number = true});
  op.dtypes = arithmetic_dtypes();
  op.source = spelled(source);
  op.has_in_place = op.function.empty();
  op.plan = [](const Case& c) {
    const Tensor& input = *c.tensor(0);
    const bool fits = converts(fill_value(c), input.dtype);
    return returning(c, input.dtype, input.shape, {.unspecified = !fits});
  };
  op.reference = by_formula([](const Context& context, Answers& answers) {
    for (int64_t i = 0, count = numel(context.shape()); i < count; ++i)
      answers.copy(i, {fill_value(context.c)});
  });
  return op;
}

// ATen is told the dtype, or takes it from the numbers.
void add_prototype(Case& c, const Shape& shape) {
  Category kind = Category::Bool;
  for (const auto& [name, value] : c.args) {
    if (const auto* number = std::get_if<Number>(&value)) kind = std::max(kind, number->kind);
  }
  const auto* given = c.args.get<std::string>("dtype");
  const Tensor* like = tensor_arg(c, "input");
  const DType dtype = given != nullptr            ? parse_dtype(*given)
                      : like != nullptr           ? like->dtype
                      : kind == Category::Bool    ? DType::Bool
                      : kind == Category::Integer ? DType::Int64
                                                  : DType::Float32;
  erase_args(c, {"dtype", "size", "input"});
  add_placeholder(c, "input", dtype, shape);
}

bool from_full(Case& c) {
  rename_arg(c, "s", "fill_value");
  if (c.args.find("fill_value") == nullptr)
    c.args.set("fill_value", Number::of_int(c.op.find("ones") != std::string::npos));
  const Tensor* like = tensor_arg(c, "input");
  if (c.op != "full" && like == nullptr && c.args.find("dtype") == nullptr)
    c.args.set("dtype", "float32");
  const auto* size = c.args.get<Shape>("size");
  add_prototype(c, size != nullptr ? Shape(*size) : like != nullptr ? Shape(like->shape) : Shape{});
  return true;
}

// The value may be a 0-dim tensor.
bool from_fill(Case& c) {
  if (const Tensor* value = tensor_arg(c, "value"); value != nullptr && value->numel() == 1) {
    const Number number = value->at(0);
    erase_args(c, {"value"});
    c.args.set("value", number);
  }
  return true;
}

Plan plan_arange(const Case& c) {
  const DType dtype = c.tensor(0)->dtype;
  const auto [start, end, step] =
      std::array{number_of(c, "start"), number_of(c, "end"), number_of(c, "step")};
  for (const Number& x : {start, end, step}) {
    if (!(std::abs(x.real()) < 0x1p53) || (is_integral(dtype) && !x.is_integral()))
      return {.meaningless = "an argument is too large, or is no integer"};
  }
  if (!converts(start, dtype) || !converts(end, dtype))
    return {.meaningless = "the range does not fit the dtype"};
  const double count = std::ceil((end.real() - start.real()) / step.real());
  if (step.real() == 0 || (end.real() - start.real()) * step.real() < 0)
    return {.invalid = "the step does not lead to the end"};
  if (count > 0x1p40) return {.meaningless = "the size of the result overflows"};
  return returning(c, dtype, {static_cast<int64_t>(count)});
}

void arange(const Context& context, Answers& answers) {
  const Arithmetic math(working_dtype(context.math.dtype()), context.accuracy);
  const Number& start = number_of(context.c, "start");
  const Number& step = number_of(context.c, "step");
  for (int64_t i = 0; i < context.shape()[0]; ++i) {
    if (is_integral(context.plan.common)) {
      answers.integer(i, start.integer + i * step.integer);
    } else {
      const Wide way = step.wide() * i;
      answers.real(i,
                   math.widened({start.wide() + way}, std::abs(start.wide()) + std::abs(way), 4));
    }
  }
}

void draw_range(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  const double step = number_of(c, "step").real();
  const double end =
      number_of(c, "start").real() + step * (volume(loops.lengths) - draw.pick({0.0, 0.0, 0.5}));
  c.args.set("end", Number::of_float(end));
  for (NamedArg& arg : c.args.items) {
    if (draw.percent(90)) arg.value = read_integer({}, arg.value);
  }
}

}  // namespace

Operators filling_operators() {
  const auto range_param = [](const char* name, const std::vector<double>& typical) {
    Param param = shaping(real_param(name, typical));
    param.fallback = read_integer({}, param.fallback);
    return param;
  };
  return {
      filling(
          {.name = "full",
           .summary = "b, with the shape and dtype of a",
           .aten = {{"full new_full scalar_tensor zeros new_zeros ones new_ones", from_full,
                     true}}},
          "fill_value",
          "torch.full({input}.shape, {fill_value}, dtype={input}.dtype, device={input}.device)"),
      filling({.name = "full_like",
               .summary = "b, with the layout and dtype of a",
               .aten = {{"full_like", from_full}, {"zeros_like ones_like", from_full, true}}},
              "fill_value", "torch.full_like({input}, {fill_value})"),
      filling({.name = "fill_",
               .summary = "writes b to a",
               .function = "",
               .aten = {{"fill", from_fill}}},
              "value", "{input}.fill_({value})"),
      filling({.name = "zero_", .summary = "writes 0 to a", .function = "", .aten = {{"zero"}}},
              nullptr, "{input}.zero_()"),
      {.name = "arange",
       .summary = "start, start + step, and so on, in the dtype of a",
       .family = Family::Movement,
       .slots = {{.axes = ""}},
       .geometry = {.draw = draw_range},
       .params = {range_param("start", {0, 1, -5, 0.5, 100}), required(range_param("end", {1})),
                  range_param("step", {1, 2, -1, 3, 0.1, 0.25})},
       .dtypes = dtypes_of(Category::Integer, Category::Float),
       .source = spelled(
           "torch.arange({start}, {end}, {step}, dtype={input}.dtype, device={input}.device)"),
       .aten = {{"arange",
                 [](Case& c) {
                   add_prototype(c, {});
                   return true;
                 }}},
       .plan = plan_arange,
       .reference = by_formula(arange)},
  };
}

}  // namespace opsieve
