// Elementwise operators whose result is one of their operands, cast.
#include <algorithm>

#include "ops/answers.h"
#include "ops/declarations.h"
#include "ops/gradient/pointwise.h"
#include "ops/hard_values.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// An operand that is picked for the result, directly or by way of the common dtype.
void accept_picked(const Element& x, const Context& context, Accepted& accepted) {
  const DType common = context.plan.common;
  const DType out = context.plan.results[0].dtype;
  if (out != common && x.range == nullptr) {
    accepted.add_cast(cast(x.value, common), out);
    accepted.add_cast(cast(cast(x.value, working_dtype(common)), common), out);
  }
  if (out != common && x.range != nullptr && !is_integral(common)) {
    const Enclosure in_common = context.math.read_cast(x);
    accepted.add_cast(Element{x.value, &in_common}, out);
  }
  accepted.add_cast(x, out);
}

Formula masking(size_t mask_input, size_t if_set, size_t otherwise) {
  return [=](const Context& context, Answers& answers) {
    BroadcastReader masks(context, mask_input, context.shape());
    BroadcastReader a(context, if_set, context.shape());
    BroadcastReader b(context, otherwise, context.shape());
    for (int64_t i = 0, count = numel(context.shape()); i < count; ++i) {
      const Element mask = masks.next();
      const bool set = mask.value.integer != 0;
      if (mask.range == nullptr && context.plan.results[0].dtype == context.plan.common) {
        (set ? a : b).copy_next(i, answers);
        (set ? b : a).skip();
        continue;
      }
      const std::array picks{b.next(), a.next()};
      Accepted& accepted = answers.begin();
      accept_picked(picks[set], context, accepted);
      if (mask.range != nullptr) accept_picked(picks[!set], context, accepted);
      answers.end(i);
    }
  };
}

GradientRule masked_gradient(size_t mask, size_t if_set) {
  return pointwise(
      [=](const Point& p) { return Enclosure{Wide((p[mask].truth != 0) == (p.by == if_set))}; },
      true);
}

Plan plan_picking(const Case& c, std::optional<DType> common) {
  if (!conforms(c)) return kBadShapes;
  if (!common) return {.meaningless = "a 16-bit tensor with a complex scalar"};
  Plan plan{.common = *common};
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    const Tensor* tensor = c.tensor(i);
    if (c.number(i) != nullptr) plan.may_raise |= !converts(*c.number(i), *common);
    if (tensor != nullptr && tensor->rank() == 0)
      plan.may_raise |= !converts(tensor->at(0), *common);
  }
  for (const Tensor* written : c.destinations()) plan.may_raise |= written->dtype != *common;
  return plan_elementwise(c, *common, plan);
}

Plan plan_where(const Case& c) {
  if (!c.out.empty() && c.input_tensors().size() < 3)
    return {.meaningless = "with out, it takes tensors alone"};
  return plan_picking(c, result_type(c));
}

Plan plan_clamp(const Case& c) {
  if (!c.has(1) && !c.has(2)) return {.invalid = "neither min nor max is given"};
  if (c.has(1) && c.has(2) && c.inputs[1].index() != c.inputs[2].index())
    return {.meaningless = "one limit is a tensor and the other a number"};
  const std::optional<DType> common = result_type(c);
  if (!common || is_complex(*common) || common == DType::Bool)
    return {.meaningless = "clamp takes real numbers"};
  return plan_picking(c, common);
}

// The nearest value of the dtype. A cast would wrap an integer.
Number nearest_in(const Number& x, DType dtype) {
  if (!is_integral(dtype)) return cast(x, dtype);
  const auto [min, max] = integer_limits(dtype);
  return Number::of_int(std::clamp(x.integer, min, max));
}

void clamp_ranges(const std::array<Element, 3>& given, const Context& context, Accepted& accepted) {
  const auto read = [&](size_t k) {
    return hull(given[k].enclosure(), context.math.read_cast(given[k]));
  };
  Enclosure x = read(0);
  if (context.c.has(1)) x = maximum(x, read(1));
  if (context.c.has(2)) x = minimum(x, read(2));
  accept_picked({{}, &x}, context, accepted);
  accepted.any |= is_integral(context.plan.common) || (context.accuracy.saturate && x.or_nan);
}

void clamp_values(const std::array<Element, 3>& given, const Context& context, Accepted& accepted) {
  const DType common = context.plan.common;
  for (const bool narrows : {false, true}) {
    const auto read = [&](size_t k) {
      return narrows ? nearest_in(given[k].value, common) : given[k].value;
    };
    Number x = read(0);
    for (const size_t k : {1, 2}) {
      const Wide limit = read(k).wide();
      const bool passed = k == 1 ? x.wide() < limit : x.wide() > limit;
      if (context.c.has(k) && (passed || std::isnan(limit))) x = read(k);
      accepted.any |= context.accuracy.saturate && std::isnan(x.re);
    }
    if (is_integral(common) && !converts(x, common)) continue;
    accept_picked({x}, context, accepted);
    if (accepted.truth.wide() == 0)
      accepted.add_cast(Number::of_int(0), context.plan.results[0].dtype);
  }
}

// min(max(a, min), max), and NaN if any is. The operands may first be brought into the dtype.
void clamp(const Context& context, Answers& answers) {
  std::array<BroadcastReader, 3> operands{{{context, 0, context.shape()},
                                           {context, 1, context.shape()},
                                           {context, 2, context.shape()}}};
  for (int64_t i = 0, count = numel(context.shape()); i < count; ++i) {
    const std::array given{operands[0].next(), operands[1].next(), operands[2].next()};
    const bool exact = std::ranges::count(given, nullptr, &Element::range) == 3;
    (exact ? clamp_values : clamp_ranges)(given, context, answers.begin());
    answers.end(i);
  }
}

// The gradient goes to the operand that min(max(a, min), max) picks.
Enclosure clamp_slope(const Point& p) {
  const Enclosure low = p.call.c.has(1) ? p[1] : Enclosure{-INFINITY};
  const Enclosure high = p.call.c.has(2) ? p[2] : Enclosure{INFINITY};
  const Enclosure raised = maximum(p.x(), low);
  if (p.by == 2) return p.sided(raised, high, {0}, {1});
  const Enclosure inner = p.by == 0 ? p.sided(p.x(), low, {0}, {1}) : p.sided(p.x(), low, {1}, {0});
  return p.sided(raised, high, inner, {0});
}

// Of the last input.
void copy_last(const Context& context, Answers& answers) {
  BroadcastReader source(context, context.c.inputs.size() - 1, context.shape());
  for (int64_t i = 0, count = numel(context.shape()); i < count; ++i) source.copy_next(i, answers);
}

Plan plan_cast(const Case& c, DType to, bool may_alias) {
  if (!conforms(c)) return kBadShapes;
  const DType from = c.input_tensors().back()->dtype;
  return plan_elementwise(c, to, {.common = from, .may_alias = may_alias && from == to});
}

bool from_hardtanh(Case& c) {
  rename_arg(c, "min_val", "min");
  rename_arg(c, "max_val", "max");
  if (c.args.find("min") == nullptr) c.args.set("min", Number::of_int(-1));
  if (c.args.find("max") == nullptr) c.args.set("max", Number::of_int(1));
  // It casts its limits to an integer dtype, where clamp promotes.
  const Tensor* input = tensor_arg(c, "input");
  return input == nullptr || !is_integral(input->dtype);
}

bool default_to_own_dtype(Case& c) {
  const Tensor* input = tensor_arg(c, "input");
  if (input != nullptr && c.args.find("dtype") == nullptr) c.args.set("dtype", name(input->dtype));
  return true;
}

Operators picking_operators() {
  const Slot whole{.broadcasts = true};
  const auto either = [](const char* name, bool limit) {
    return Slot{.name = name,
                .broadcasts = true,
                .number = true,
                .optional = limit,
                .keyword = limit,
                .host = !limit};
  };
  const auto mask = [](const char* name, bool host) {
    return mask_slot({.name = name, .host = host});
  };
  return {
      {.name = "where",
       .summary = "b where a is true, else c",
       .slots = {mask("condition", true), either("input", false), either("other", false)},
       .promotes = true,
       .dtypes = arithmetic_dtypes(),
       .has_out = true,
       .plan = plan_where,
       .reference = by_formula(masking(0, 1, 2)),
       .gradient = masked_gradient(0, 1)},
      {.name = "masked_fill",
       .summary = "c where b is true, else a",
       .slots = {whole,
                 mask("mask", false),
                 {.name = "value", .axes = "", .number = true, .host = true}},
       .promotes = true,
       .dtypes = arithmetic_dtypes(),
       .has_method = true,
       .has_in_place = true,
       .plan = [](const Case& c) { return plan_picking(c, c.tensor(0)->dtype); },
       .reference = by_formula(masking(1, 2, 0)),
       .gradient = masked_gradient(1, 2)},
      {.name = "clamp",
       .summary = "a, kept between min and max",
       .slots = {whole, either("min", true), either("max", true)},
       .promotes = true,
       .dtypes = ordered_dtypes(),
       .alias = "clip",
       .aten = {{"clamp_min clamp_max", nullptr, true}, {"hardtanh", from_hardtanh, true}},
       .has_method = true,
       .has_in_place = true,
       .has_out = true,
       .plan = plan_clamp,
       .reference = by_formula(clamp),
       .gradient = pointwise(clamp_slope)},
  };
}

}  // namespace

Operators copy_operators() {
  Operators all = picking_operators();
  all.insert(
      all.end(),
      {
          {.name = "to",
           .summary = "a, cast to a dtype",
           .slots = {{.draw_hard = approach_ties}},
           .params = {required(dtype_param("dtype", all_dtypes()))},
           .dtypes = all_dtypes(),
           .function = "torch.Tensor.to",
           .aten = {{"_to_copy", default_to_own_dtype}},
           .hints = {.casts = true},
           .plan =
               [](const Case& c) {
                 return plan_cast(c, dtype_arg(c).value_or(c.tensor(0)->dtype), true);
               },
           .reference = by_formula(copy_last),
           .gradient = constant_slope(1)},
          {.name = "copy_",
           .summary = "writes b, broadcast and cast, to a",
           .slots = {{.broadcasts = true},
                     {.name = "src", .broadcasts = true, .host = true, .draw_hard = approach_ties}},
           .promotes = true,
           .dtypes = all_dtypes(),
           .function = "",
           .aten = {{"copy"}},
           .has_in_place = true,
           .hints = {.casts = true},
           .plan = [](const Case& c) { return plan_cast(c, c.tensor(0)->dtype, false); },
           .reference = by_formula(copy_last)},
          {.name = "clone",
           .summary = "a copy of a",
           .dtypes = all_dtypes(),
           .has_method = true,
           .plan = [](const Case& c) { return plan_cast(c, c.tensor(0)->dtype, false); },
           .reference = by_formula(copy_last),
           .gradient = constant_slope(1)},
      });
  return all;
}

}  // namespace opsieve
