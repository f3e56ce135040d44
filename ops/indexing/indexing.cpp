// Operators that take one tensor of indices: embedding, gather, index_select, index_add and the
// scatters.
#include <algorithm>
#include <map>

#include "ops/declarations.h"
#include "ops/geometry/index.h"
#include "ops/hard_values.h"
#include "ops/indexing/scattering.h"
#include "ops/movement/copying.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

Plan plan_embedding(const Case& c) {
  const Tensor& weight = *c.tensor(1);
  if (weight.rank() != 2) return kBadShapes;
  if (padding_row(c) >= weight.shape[0]) return {.invalid = "padding_idx is out of range"};
  Shape shape = c.tensor(0)->shape;
  shape.push_back(weight.shape[1]);
  return returning(c, weight.dtype, shape);
}

Plan plan_index_select(const Case& c) {
  Shape shape = c.tensor(0)->shape;
  if (!dims_of(c)) return kBadDim;
  if (c.tensor(1)->rank() > 1) return kBadShapes;
  if (shape.empty() && c.tensor(1)->numel() != 1)
    return {.meaningless = "a 0-dim input takes one index"};
  if (!shape.empty()) shape[dim_of(c)] = c.tensor(1)->numel();
  return returning(c, c.tensor(0)->dtype, shape);
}

// The result has the slices of one input along a dimension that another names. Calls `visit` with
// the row-major index of each of its `count` elements, and that of the input's.
void each_selected(const Context& context, size_t from, size_t by, int dim, int64_t count,
                   auto visit) {
  const Shape& shape = context.c.tensor(from)->shape;
  const View index = context.staged.input(by);
  const int64_t length = index_limit(context.c, by);
  const int64_t inner = shape.empty() ? 1 : numel({shape.begin() + dim + 1, shape.end()});
  const int64_t indices = index.numel();
  for (int64_t i = 0; i < count; i += inner) {
    const int64_t first =
        (i / inner / indices * length + index.at(i / inner % indices).integer) * inner;
    for (int64_t k = 0; k < inner; ++k) visit(i + k, first + k);
  }
}

void embed(const Context& context, const VisitCopy& visit) {
  each_selected(context, 1, 0, 0, numel(context.shape()),
                [&](int64_t to, int64_t from) { visit({to, from, 1}); });
}

// The row of padding_idx gets nothing, and a row may get the mean of its terms.
void differentiate_embedding(Backward& call) {
  const Shape& table = call.c.tensor(1)->shape;
  std::map<int64_t, int64_t> uses;
  for (int64_t i = 0; i < call.input(0).size(); ++i)
    ++uses[static_cast<int64_t>(call.input(0)[i].value.re)];
  const bool scales = call.c.args.flag("scale_grad_by_freq", false);
  const int64_t padding = padding_row(call.c);
  call.accumulate(1, Adding::InDtype);
  embed(call.forward, [&](const Copy& copy) {
    const int64_t row = copy.from / table[1];
    if (row == padding || !call.wants(1, copy.from)) return;
    call.add(1, copy.from,
             scales ? call.chain(call.grad(copy.to), call.steps.constant(Wide{1} / uses[row]))
                    : call.grad(copy.to));
  });
}

void index_select(const Context& context, const VisitCopy& visit) {
  each_selected(context, 0, 1, dim_of(context.c), numel(context.shape()),
                [&](int64_t to, int64_t from) { visit({to, from}); });
}

// What index_select would give.
std::optional<ResultType> type_of_slices(const Case& c, size_t /*input*/) {
  if (!dims_of(c) || c.tensor(1)->rank() > 1) return std::nullopt;
  ResultType type{c.tensor(0)->dtype, c.tensor(0)->shape};
  if (!type.shape.empty()) type.shape[dim_of(c)] = c.tensor(1)->numel();
  return type;
}

Plan plan_index_add(const Case& c) {
  const Tensor& input = *c.tensor(0);
  if (!dims_of(c)) return kBadDim;
  if (c.tensor(1)->rank() > 1) return kBadShapes;
  if (input.rank() == 0 && c.tensor(1)->numel() != 1)
    return {.meaningless = "a 0-dim input takes one index"};
  const Number& alpha = number_of(c, "alpha");
  if (!converts(alpha, input.dtype) ||
      alpha.kind > std::max(category(input.dtype), Category::Integer) ||
      (is_complex(input.dtype) && wide(alpha) != Wide{1}))
    return {.meaningless = "alpha does not fit the dtype"};
  return returning(c, input.dtype, input.shape);
}

Scatter index_add(const Context& context) {
  Scatter scatter{.source = 2, .combine = Combine::Sum, .alpha = number_of(context.c, "alpha")};
  each_selected(context, 0, 1, dim_of(context.c), context.c.tensor(2)->numel(),
                [&](int64_t from, int64_t to) { scatter.moves.push_back({to, from}); });
  return scatter;
}

// For gather and the scatters, where a 0-dim tensor counts as a vector of one.
Plan plan_by_element(const Case& c, const Shape& result) {
  const auto shape_of = [&](size_t i) {
    return c.tensor(i)->rank() == 0 ? Shape{1} : c.tensor(i)->shape;
  };
  if (!dims_of(c)) return kBadDim;
  const Shape index = shape_of(1);
  for (size_t other = 0; other < c.inputs.size(); other += 2) {
    if (c.tensor(other) == nullptr) continue;
    Shape room = shape_of(other);
    if (other == 0) room[dim_of(c)] = INT64_MAX;
    if (!std::ranges::equal(index, room, std::less_equal<>()))
      return numel(index) > 0 ? kBadShapes : Plan{.meaningless = kBadShapes.invalid};
  }
  return returning(c, c.tensor(0)->dtype, result);
}

// Calls `visit` with the coordinates of each index, and the row-major place that it names.
template <typename Visit>
void each_named_place(const Context& context, Visit visit) {
  const Shape strides = contiguous_strides(context.c.tensor(0)->shape);
  const size_t dim = dim_of(context.c);
  BroadcastReader index(context, 1, context.c.tensor(1)->shape);
  each_place(context.c.tensor(1)->shape, [&](int64_t, const Shape& at) {
    const int64_t named = index.next().value.integer;
    int64_t place = 0;
    for (size_t d = 0; d < strides.size(); ++d) place += (d == dim ? named : at[d]) * strides[d];
    visit(at, place);
  });
}

void gather(const Context& context, const VisitCopy& visit) {
  int64_t index = 0;
  each_named_place(context, [&](const Shape&, int64_t place) { visit({index++, place}); });
}

// PyTorch documents a backward pass only for a source of the index's shape.
Plan plan_scatter(const Case& c) {
  Plan plan = plan_by_element(c, c.tensor(0)->shape);
  plan.may_raise |=
      c.is_gradient() && c.tensor(2) != nullptr && c.tensor(2)->shape != c.tensor(1)->shape;
  plan.unspecified |= c.number(2) != nullptr && !converts(*c.number(2), c.tensor(0)->dtype);
  plan.may_raise |= plan.unspecified;
  return plan;
}

Scatter scatter_by_element(const Context& context, Combine combine) {
  const Tensor* source = context.c.tensor(2);
  const Shape strides = source != nullptr ? contiguous_strides(source->shape) : Shape{};
  Scatter scatter{
      .source = 2, .combine = combine, .include_self = context.c.args.flag("include_self", true)};
  each_named_place(context, [&](const Shape& at, int64_t place) {
    int64_t from = 0;
    for (size_t d = 0; d < std::min(at.size(), strides.size()); ++d) from += at[d] * strides[d];
    scatter.moves.push_back({place, from});
  });
  return scatter;
}

Scatter scatter_reduce(const Context& context) {
  const std::vector<Arg>& choices = find_operator(context.c.op).param("reduce")->choices;
  const auto place = std::ranges::find(choices, arg_of(context.c, "reduce")) - choices.begin();
  return scatter_by_element(context, static_cast<Combine>(static_cast<int>(Combine::Sum) + place));
}

// These matter only to the gradient.
bool drop_gradient_args(Case& c) {
  rename_arg(c, "indices", "input");
  erase_args(c, {"padding_idx", "scale_grad_by_freq", "sparse", "sparse_grad"});
  return true;
}

Operator indexing(Operator op) {
  op.family = Family::Indexing;
  op.params.insert(op.params.begin(), required(dim_param()));
  if (op.dtypes.empty()) op.dtypes = arithmetic_dtypes();
  op.has_method = !op.source;
  op.has_out = true;
  return op;
}

}  // namespace

Operators indexing_operators() {
  const Slot within = index_slot({.name = "index", .ragged = true, .keyword = true});
  const Slot vector = index_slot({.name = "index", .axes = "i", .keyword = true});
  const Slot source{.name = "src", .ragged = true, .keyword = true};
  Param padding = opt_in(padding_row_param());
  Param by_frequency = opt_in(keyword_only(flag_param("scale_grad_by_freq", false)));
  padding.for_gradient = by_frequency.for_gradient = true;
  Operator embedding = copying({.name = "embedding",
                                .summary = "the rows of b that a names",
                                .family = Family::Indexing,
                                .slots = {index_slot({}, {'v'}), {"weight", "ve"}},
                                .geometry = {.result_axes = "*e", .max_batch = 3},
                                .params = {padding, by_frequency},
                                .dtypes = arithmetic_dtypes(),
                                .function = "torch.nn.functional.embedding",
                                .aten = {{"embedding", drop_gradient_args}},
                                .plan = plan_embedding},
                               embed);
  embedding.gradient = differentiate_embedding;
  return {
      embedding,
      copying(
          indexing({.name = "gather",
                    .summary = "the elements along a dimension that indices name",
                    .slots = {{}, within},
                    .geometry = index_by_element(),
                    .aten = {{"gather", drop_gradient_args}},
                    .plan = [](const Case& c) { return plan_by_element(c, c.tensor(1)->shape); }}),
          gather),
      copying(indexing({.name = "index_select",
                        .summary = "the slices along a dimension that indices name",
                        .slots = {{}, vector},
                        .geometry = index_by_slice(),
                        .plan = plan_index_select}),
              index_select),
      scattering(indexing({.name = "index_add",
                           .summary = "a, with each slice of source added where its index names",
                           .slots = {{},
                                     vector,
                                     {.name = "source",
                                      .axes = "",
                                      .keyword = true,
                                      .follows = type_of_slices}},
                           .geometry = index_by_slice(false),
                           .params = {keyword_only(scalar_param("alpha"))},
                           .dtypes = dtypes_of(Category::Integer, Category::Complex),
                           .has_in_place = true,
                           .plan = plan_index_add,
                           .largest = kLargestEnclosed}),
                 index_add),
      scattering(
          indexing({.name = "scatter",
                    .summary = "a, with each element of src written where its index names",
                    .slots = {{},
                              within,
                              {.name = "src", .ragged = true, .number = true, .keyword = true}},
                    .geometry = index_by_element(),
                    .source = spelled_with_method("{dim}, {index}, {src}"),
                    .aten = {{"scatter", renaming("value=src")}},
                    .has_in_place = true,
                    .plan = plan_scatter,
                    .largest = kLargestEnclosed}),
          [](const Context& context) { return scatter_by_element(context, Combine::Assign); }),
      scattering(indexing({.name = "scatter_add",
                           .summary = "a, with each element of src added where its index names",
                           .slots = {{}, within, source},
                           .geometry = index_by_element(),
                           .has_in_place = true,
                           .plan = plan_scatter}),
                 [](const Context& context) { return scatter_by_element(context, Combine::Sum); }),
      scattering(
          indexing(
              {.name = "scatter_reduce",
               .summary = "a, combined with each element of src where its index names",
               .slots = {{.draw_hard = draw_ties},
                         within,
                         {.name = "src", .ragged = true, .keyword = true, .draw_hard = draw_ties}},
               .geometry = index_by_element(),
               // In the order of Combine.
               .params = {required(keyword_only(
                              mode_param("reduce", {"sum", "prod", "mean", "amax", "amin"}))),
                          keyword_only(flag_param("include_self", true))},
               .dtypes = dtypes_of(Category::Integer, Category::Float),
               .has_in_place = true,
               .plan = plan_scatter,
               .largest = kLargestEnclosed}),
          scatter_reduce),
  };
}

}  // namespace opsieve
