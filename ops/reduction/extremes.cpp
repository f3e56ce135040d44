// amax, amin, argmax, argmin, max, min, any and all.
#include <tuple>

#include "ops/declarations.h"
#include "ops/gradient/backward.h"
#include "ops/hard_values.h"
#include "ops/planning.h"
#include "ops/tensor_rows.h"

namespace opsieve {
namespace {

// What an operator gives of each row's extreme.
enum class Gives : uint8_t { Value, Index, Both };

Plan plan_extreme(const Case& c, Gives gives) {
  const Tensor& input = *c.tensor(0);
  const auto dims = dims_of(c);
  if (!dims) return kBadDim;
  for (int d = 0; d < input.rank(); ++d) {
    if ((*dims)[d] && input.shape[d] == 0) return {.invalid = "an empty row has no extreme"};
  }
  const Shape shape = reduced_shape(c, *dims);
  Plan plan{.common = input.dtype};
  if (gives != Gives::Index) plan.results.push_back({input.dtype, shape});
  if (gives != Gives::Value) plan.results.push_back({DType::Int64, shape});
  return complete(c, std::move(plan));
}

void draw_rows_with_elements(Draw& draw, const ShapeLimits& limits, const LoopNest& loops,
                             Case& c) {
  draw_from_axes(draw, limits, loops, c);
  Tensor& input = *c.tensor(0);
  const std::vector<bool> dims = dims_of(c).value_or(std::vector<bool>{});
  for (int d = 0; d < std::ssize(dims); ++d) {
    if (dims[d] && input.shape[d] == 0) set_length(input, d, 1);
  }
}

// Whether the ranges of a row's elements let another be the extreme in place of the one at `best`.
bool has_rival(int sign, const Arithmetic& math, const Rows& rows, int64_t row, int64_t best) {
  std::vector<Enclosure> values;
  rows.each(row,
            [&](const Element& x) { values.push_back(sign > 0 ? math.read(x) : -math.read(x)); });
  const Enclosure winner = values[best];
  values.erase(values.begin() + best);
  return std::ranges::any_of(values, [&](const Enclosure& x) {
    return x.hi >= winner.lo && (x.lo < x.hi || winner.lo < winner.hi);
  });
}

// The first extreme of each row: the greatest for a `sign` of 1, and the least for -1. NaN beats
// any number, and -0 ties with 0.
void answer_extreme(int sign, bool gives_index, const Context& context, Answers& answers,
                    int output = 0) {
  const Arithmetic& math = context.math;
  const Rows rows(context);
  for (int64_t row = 0; row < rows.count(); ++row) {
    Enclosure greatest{-INFINITY};
    int64_t best = 0;
    int64_t column = 0;
    bool altered = false;  // by flushing or saturation
    rows.each(row, [&](const Element& element) {
      const Enclosure x = sign > 0 ? element.enclosure() : -element.enclosure();
      if (!(x.truth <= greatest.truth) && !std::isnan(greatest.truth)) best = column;
      if (!(x.hi <= greatest.lo)) greatest = maximum(greatest, x);
      ++column;
      if (math.reads_exactly()) return;
      const Enclosure read = math.read(x);
      altered |= read.or_nan || (gives_index && read.lo < read.hi && read.contains_zero());
    });
    greatest.either_zero = true;
    if (altered || (gives_index && math.has_ranges() && has_rival(sign, math, rows, row, best))) {
      answers.any(row, output);
    } else if (gives_index || is_integral(rows.dtype())) {
      answers.integer(row, gives_index ? best : static_cast<int64_t>(sign * greatest.truth),
                      output);
    } else {
      answers.real(row, sign > 0 ? greatest : -greatest);
    }
  }
}

// PyTorch documents that amax and amin split the gradient evenly among ties, and that max and min
// give it to the index that they return.
void differentiate_extreme(int sign, Gives gives, Backward& call) {
  const Rows rows(call.forward);
  const bool is_open = call.forward.accuracy.any_subgradient || !call.math.reads_exactly();
  call.accumulate(0, Adding::InWorkingPrecision);
  for (int64_t row = 0; row < rows.count(); ++row) {
    const std::vector<int64_t> places = rows.places(row);
    std::vector<Enclosure> values = rows.read(call.math, row);
    for (Enclosure& x : values) x = sign > 0 ? x : -x;
    std::vector<int64_t> tied = places_of_greatest(values);
    if (tied.empty() || is_open) {
      call.send_to_greatest(0, places, call.grad(row), sign);
      continue;
    }
    if (gives == Gives::Both) tied.resize(1);
    const Enclosure part =
        tied.size() == 1 ? Enclosure{1} : call.steps.div({1}, call.steps.constant(tied.size()));
    for (const int64_t place : tied) call.add(0, places[place], call.chain(call.grad(row), part));
  }
}

Operator extreme(const char* name, const char* summary, int sign, Gives gives) {
  Operator op = reduction({
      .name = name,
      .summary = summary,
      .slots = {{.draw_hard = draw_ties}},
      .geometry = {.draw = draw_rows_with_elements},
      .params = {gives == Gives::Value   ? dims_param()
                 : gives == Gives::Index ? dim_param()
                                         : required(dim_param()),
                 keepdim_param()},
      .dtypes =
          dtypes_of(gives == Gives::Index ? Category::Integer : Category::Bool, Category::Float),
      .plan = [=](const Case& c) { return plan_extreme(c, gives); },
      .reference = by_formula([=](const Context& context, Answers& answers) {
        answer_extreme(sign, gives == Gives::Index, context, answers);
        if (gives == Gives::Both) answer_extreme(sign, true, context, answers, 1);
      }),
  });
  if (gives == Gives::Both) op.results = {"values", "indices"};
  if (gives != Gives::Index)
    op.gradient = [=](Backward& call) { differentiate_extreme(sign, gives, call); };
  // Without a dim, ATen's max is amax.
  const auto takes = [=](Case& c) {
    return (c.args.find("dim") != nullptr) == (gives == Gives::Both);
  };
  if (gives != Gives::Index) op.aten = {{sign > 0 ? "max" : "min", takes}};
  return op;
}

// Here an empty list of dimensions reduces none. A uint8 input gives a uint8 result.
Plan plan_truth(const Case& c) {
  const DType dtype = c.tensor(0)->dtype;
  const auto dims = dims_of(c);
  if (!dims) return kBadDim;
  const Shape shape =
      arg_of(c, "dim") == Arg(Shape{}) ? c.tensor(0)->shape : reduced_shape(c, *dims);
  return complete(
      c, {.common = dtype, .results = {{dtype == DType::UInt8 ? dtype : DType::Bool, shape}}});
}

// One element that is `deciding` decides the row.
void answer_truth(bool deciding, const Context& context, Answers& answers) {
  const InputView input = context.input(0);
  const bool reduces = arg_of(context.c, "dim") != Arg(Shape{});
  const Rows rows = reduces ? Rows(context) : Rows(input, std::vector<bool>(input.shape.size()));
  for (int64_t row = 0; row < rows.count(); ++row) {
    bool decided = false;
    bool unsure = false;  // whether some element is zero
    rows.each(row, [&](const Element& x) {
      decided |= (cast(x.value, DType::Bool).integer != 0) == deciding;
      if (x.range == nullptr && context.math.reads_exactly()) return;
      for (const Enclosure& read : {context.math.read(x), context.math.read(Enclosure{x.value.im})})
        unsure |= read.lo < read.hi && read.contains_zero();
    });
    unsure ? answers.any(row) : answers.integer(row, decided == deciding);
  }
}

Operator truth(const char* name, const char* summary, bool deciding) {
  return reduction({
      .name = name,
      .summary = summary,
      .params = {dims_param(), keepdim_param()},
      .dtypes = arithmetic_dtypes(),

      .plan = plan_truth,
      .reference = by_formula([=](const Context& context, Answers& answers) {
        answer_truth(deciding, context, answers);
      }),
  });
}

}  // namespace

Operators extreme_operators() {
  return {
      extreme("amax", "the greatest value over some dimensions", 1, Gives::Value),
      extreme("amin", "the least value over some dimensions", -1, Gives::Value),
      extreme("argmax", "the index of the first greatest value", 1, Gives::Index),
      extreme("argmin", "the index of the first least value", -1, Gives::Index),
      extreme("max", "the first greatest value along a dimension, and its index", 1, Gives::Both),
      extreme("min", "the first least value along a dimension, and its index", -1, Gives::Both),
      truth("any", "whether any element is not zero", true),
      truth("all", "whether no element is zero", false),
  };
}

}  // namespace opsieve
