// The operands of each family, and the arguments of each role.
#include "oracles/rules.h"
#include "oracles/signature.h"
#include "properties/draw_case.h"
#include "properties/draw_layout.h"
#include "properties/draw_values.h"

namespace opsieve {
namespace {

// Floats come up more often than the rest: they have more ways to go wrong.
DType draw_dtype(Draw& draw, const DTypes& dtypes) {
  const DType first = draw.pick(dtypes);
  return category(first) == Category::Float ? first : draw.pick(dtypes);
}

Shape draw_broadcast(Draw& draw, Shape shape) {
  for (int64_t& size : shape) size = draw.percent(35) ? 1 : size;
  if (draw.percent(40)) shape.erase(shape.begin(), shape.begin() + draw.between(0, rank_of(shape)));
  return shape;
}

void draw_binary_operands(Draw& draw, const Operator& op, const Scope& scope, Case& c) {
  enum class Other : uint8_t { Same, Broadcast, BothBroadcast, ZeroDim, Scalar };
  using enum Other;
  const DTypes dtypes = scope.among(op.dtypes);
  const DType dtype = draw_dtype(draw, dtypes);
  const DType other_dtype = draw.percent(72) ? dtype : draw.pick(dtypes);
  const Shape shape = draw_shape(draw, scope.max_elements);
  const auto other = draw.weighted<Other>(
      {{48, Same}, {16, Broadcast}, {8, BothBroadcast}, {10, ZeroDim}, {18, Scalar}});

  c.inputs = {draw_tensor(draw, dtype, other == BothBroadcast ? draw_broadcast(draw, shape) : shape,
                          op.hints)};
  if (other == Scalar) {
    c.inputs.emplace_back(draw_scalar(draw, dtype));
  } else {
    const Shape other_shape = other == Same      ? shape
                              : other == ZeroDim ? Shape{}
                                                 : draw_broadcast(draw, shape);
    c.inputs.emplace_back(draw_tensor(draw, other_dtype, other_shape, op.hints));
  }
  if (other != ZeroDim && draw.percent(12)) pair_hard_values(draw, c);
  if (draw.percent(30)) std::swap(c.inputs[0], c.inputs[1]);
}

int64_t draw_dim(Draw& draw, int rank) {
  return draw.between(-std::max(rank, 1), std::max(rank, 1) - 1);
}

Arg draw_dims(Draw& draw, Tensor& input) {
  if (draw.percent(10)) return draw.percent(50) ? Arg(None{}) : Arg(Shape{});
  Shape dims(std::max(input.rank(), 1));
  for (int d = 0; d < rank_of(dims); ++d) dims[d] = d;
  draw.shuffle(dims);
  dims.resize(draw.percent(55) ? 1 : draw.between(1, rank_of(dims)));
  const bool bare = dims.size() == 1 && draw.percent(60);
  if (input.rank() > 0 && draw.percent(4)) {
    input.names = {"N", "C", "H", "W", "D", "T"};
    input.names.resize(input.rank());
    Names names;
    for (const int64_t d : dims) names.push_back(input.names[d]);
    return bare ? Arg(names[0]) : Arg(names);
  }
  for (int64_t& d : dims) d -= draw.percent(30) ? std::max(input.rank(), 1) : 0;
  return bare ? Arg(Number::of_int(dims[0])) : Arg(dims);
}

// How many elements the arguments drawn so far make a row of.
int64_t row_length(const Operator& op, const Case& c) {
  const Tensor& input = *c.tensor(0);
  if (const Param* dim = op.param(Role::Dim)) {
    const int64_t chosen = c.args.integer(dim->name, std::get<Number>(dim->fallback).integer);
    return input.rank() == 0 ? 1 : input.shape[wrap_dim(chosen, input.rank()).value_or(0)];
  }
  const auto along = named_dims(c.args.find(op.param(Role::Dims)->name), input);
  int64_t length = 1;
  for (int d = 0; along && d < input.rank(); ++d) length *= (*along)[d] ? input.shape[d] : 1;
  return length;
}

Arg draw_correction(Draw& draw, int64_t n) {
  if (draw.percent(4)) return None{};
  if (draw.percent(22)) {
    const auto count = static_cast<double>(n);
    return Number::of_float(draw.pick<double>(
        {0.5, 1.5, -0.25, 1, count - 0.5, count + 0.5, draw.uniform(0, count), 1e20, -1e20}));
  }
  const int64_t power = int64_t{1} << draw.pick({31, 31, 32, 40, 62});
  const int64_t edge = power + draw.between(-1, 1);
  const int64_t limit = draw.percent(50) ? INT64_MIN : INT64_MAX;
  return Number::of_int(draw.weighted<int64_t>({{8, draw.between(0, 2)},
                                                {4, -draw.between(1, 5)},
                                                {6, n + draw.between(-2, 1)},
                                                {2, edge},
                                                {2, -edge},
                                                {1, limit}}));
}

void draw_args(Draw& draw, const Operator& op, Case& c) {
  // Counts last: they depend on the dimension.
  for (const bool counts : {false, true}) {
    for (const Param& param : op.params) {
      if ((param.role == Role::Count) != counts || c.args.find(param.excludes) != nullptr) continue;
      const bool central =
          param.role == Role::Choice || param.role == Role::Dim || param.role == Role::Dims;
      const double chance = central ? 85 : param.role == Role::Correction ? 60 : 35;
      if (param.required || draw.percent(chance))
        c.args.set(param.name, draw_arg(draw, op, param, c));
    }
  }
  // PyTorch's older overloads take a flag only after the dimensions.
  const Param* dims = op.param(Role::Dims);
  if (dims != nullptr && c.args.find(dims->name) == nullptr && op.plan(c).may_raise)
    c.args.set(dims->name, None{});
  order_args(c);
}

}  // namespace

Arg draw_arg(Draw& draw, const Operator& op, const Param& param, Case& c) {
  switch (param.role) {
    case Role::Flag: return Number::of_bool(draw.percent(50));
    case Role::Choice: return draw.pick(param.choices);
    case Role::Dim: return Number::of_int(draw_dim(draw, c.tensor(0)->rank()));
    case Role::Dims: return draw_dims(draw, *c.tensor(0));
    case Role::Correction: return draw_correction(draw, row_length(op, c));
    case Role::Count: {
      const int64_t n = row_length(op, c);
      const int64_t k = draw.weighted<int64_t>(
          {{1, 0}, {3, 1}, {3, n}, {4, draw.between(1, 8)}, {7, draw_length(draw, n)}});
      return Number::of_int(std::min(k, n));
    }
    case Role::Integer: {
      const auto most =
          static_cast<int64_t>(draw.percent(90) ? std::sqrt(param.high) * 2 : param.high);
      return Number::of_int(std::max(static_cast<int64_t>(param.low), draw_length(draw, most)));
    }
    default: {
      const double inner =
          std::round(param.low * std::pow(param.high / param.low, draw.uniform(0, 1)) * 1000) /
          1000;
      return Number::of_float(
          draw.weighted<double>({{1, param.low}, {2, param.high}, {17, inner}}));
    }
  }
}

Case draw_plain_case(Draw& draw, const Operator& op, const Scope& scope) {
  Case c{.op = op.name};
  if (op.family == Family::Elementwise) {
    draw_binary_operands(draw, op, scope, c);
  } else {
    Shape shape = draw_shape(draw, scope.max_elements);
    // There is nothing to calibrate on in an empty tensor.
    if (op.family == Family::Calibration) std::ranges::replace(shape, 0, 1);
    c.inputs = {draw_tensor(draw, draw_dtype(draw, scope.among(op.dtypes)), shape, op.hints)};
  }
  draw_args(draw, op, c);

  const Plan plan = op.plan(c);
  // A few calls with no meaning remain, since even those must not kill the process.
  if (!plan.meaningless.empty() && draw.percent(90)) return draw_plain_case(draw, op, scope);
  if (op.hints.quotients && plan.meaningless.empty()) {
    if (is_integral(plan.common) && draw.percent(96)) avoid_zeros(c.inputs[1], plan.common);
    if (draw.percent(35)) relate_quotients(draw, c);
  }
  return c;
}

}  // namespace opsieve
