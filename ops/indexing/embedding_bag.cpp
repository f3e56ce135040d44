// embedding_bag.
#include "core/draw.h"
#include "ops/declarations.h"
#include "ops/geometry/index.h"
#include "ops/geometry/reshape.h"
#include "ops/gradient/backward.h"
#include "ops/hard_values.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

// Where each bag starts among the indices, and then where the last one ends. Empty if the offsets
// do not rise from 0 to there.
Shape bag_limits(const Case& c) {
  Shape limits;
  for (const Number& offset : c.tensor(2)->values()) limits.push_back(offset.integer);
  if (!c.args.flag("include_last_offset", false)) limits.push_back(c.tensor(0)->numel());
  const bool valid = limits.size() > 1 && limits[0] == 0 && limits.back() == c.tensor(0)->numel() &&
                     std::ranges::is_sorted(limits);
  return valid && !overlaps_itself(*c.tensor(2)) ? limits : Shape{};
}

Plan plan_bags(const Case& c) {
  const Tensor& weight = *c.tensor(1);
  if (c.tensor(0)->rank() != 1) return {.meaningless = "the indices are not a vector"};
  if (!conforms(c)) return kBadShapes;
  if (c.has(3) && arg_of(c, "mode") != Arg("sum")) return {.invalid = "only a sum takes weights"};
  if (weight.numel() == 0 || padding_row(c) >= weight.shape[0])
    return {.meaningless = "the table is empty, or lacks padding_idx"};
  const Shape limits = bag_limits(c);
  if (limits.empty() || !c.tensor(2)->storage.empty())
    return {.meaningless = "the offsets do not rise from 0"};
  return returning(c, weight.dtype, {std::ssize(limits) - 1, weight.shape[1]});
}

void refit_bags(Case& c) {
  Tensor& offsets = *c.tensor(2);
  if (c.has(3) && arg_of(c, "mode") != Arg("sum")) c.inputs[3] = None{};
  if (offsets.rank() != 1 || !bag_limits(c).empty()) return;
  const int64_t count = c.tensor(0)->numel();
  const bool has_last = c.args.flag("include_last_offset", false);
  Values values = offsets.values();
  values.resize(std::max<size_t>(values.size(), has_last ? 2 : 1));
  for (Number& value : values)
    value =
        Number::of_int(static_cast<int64_t>(static_cast<uint64_t>(value.integer) % (count + 1)));
  std::ranges::sort(values, {}, &Number::integer);
  values[0].integer = 0;
  if (has_last) values.back().integer = count;
  offsets = make_tensor(offsets.dtype, {std::ssize(values)}, {values});
}

// Calls `visit` with each element of the result, the places of its bag's indices, and their
// elements of the table.
void each_bag_element(const Context& context, auto visit) {
  const Shape limits = bag_limits(context.c);
  const View indices = context.staged.input(0);
  const int64_t padding = padding_row(context.c);
  const int64_t width = context.shape()[1];
  for (int64_t bag = 0; bag + 1 < std::ssize(limits); ++bag) {
    std::vector<int64_t> places;
    std::vector<int64_t> elements;
    for (int64_t i = limits[bag]; i < limits[bag + 1]; ++i) {
      if (indices.at(i).integer == padding) continue;
      places.push_back(i);
      elements.push_back(indices.at(i).integer * width);
    }
    for (int64_t column = 0; column < width; ++column) {
      visit(bag * width + column, places, elements);
      for (int64_t& element : elements) ++element;
    }
  }
}

// An empty bag gives zeros.
void embedding_bag(const Context& context, Answers& answers) {
  const Arithmetic& math = context.math;
  const DenseInput table = dense_input(context, 1);
  const DenseInput weights = dense_input(context, 3);
  const Arg& mode = arg_of(context.c, "mode");
  each_bag_element(context, [&](int64_t index, const auto& places, const auto& elements) {
    Sum sum(math);
    Enclosure greatest{-INFINITY};
    for (size_t i = 0; i < places.size(); ++i) {
      weights.empty() ? sum.add(table[elements[i]])
                      : sum.add_product(table[elements[i]], weights[places[i]]);
      greatest = maximum(greatest, math.read(table[elements[i]]));
    }
    answers.real(index, places.empty() || mode == Arg("sum") ? sum.total()
                        : mode == Arg("max")                 ? greatest
                                                             : hull(sum.mean(std::ssize(places)),
                                                                    math.div(math.stored(sum.total()),
                                                                             math.scalar(std::ssize(places)))));
  });
}

void differentiate_bags(Backward& call) {
  const Arg& mode = arg_of(call.c, "mode");
  call.accumulate(1, Adding::InDtype);
  call.accumulate(3, Adding::InWorkingPrecision);
  each_bag_element(call.forward, [&](int64_t index, const auto& places, const auto& elements) {
    const Enclosure grad = call.grad(index);
    if (mode == Arg("max")) return call.send_to_greatest(1, elements, grad);
    const Enclosure part =
        mode == Arg("mean") ? call.steps.constant(Wide{1} / std::ssize(places)) : Enclosure{1};
    for (size_t i = 0; i < places.size(); ++i) {
      call.add(1, elements[i], call.chain(grad, call.c.has(3) ? call.read(3, places[i]) : part));
      if (call.wants(3)) call.add(3, places[i], call.math.mul(grad, call.read(1, elements[i])));
    }
  });
}

// ATen has -1 for no padding_idx.
bool from_embedding_bag(Case& c) {
  name_choice(c, "mode", {"sum", "mean", "max"});
  if (c.args.find("mode") == nullptr) c.args.set("mode", "sum");
  if (c.args.integer("padding_idx", -1) < 0) c.args.erase("padding_idx");
  return renaming("indices=input scale_grad_by_freq= sparse=")(c);
}

}  // namespace

Operators embedding_bag_operators() {
  return {{
      .name = "embedding_bag",
      .summary = "the sum, mean or maximum of the rows of b that each bag of a names",
      .family = Family::Indexing,
      .slots = {index_slot({.axes = "i"}, {'v'}),
                {.name = "weight", .axes = "ve", .draw_hard = draw_ties},
                {.name = "offsets", .axes = "b", .dtypes = {DType::Int64}},
                {.name = "per_sample_weights", .axes = "i", .optional = true, .keyword = true}},
      .geometry = {.result_axes = "be",
                   .empty_percent = 1,
                   .draw = draw_and_refit,
                   .refit = refit_bags,
                   .slices_agree = false},
      .params = {keyword_only(shaping(mode_param("mode", {"mean", "sum", "max"}))),
                 keyword_only(shaping(flag_param("include_last_offset", false))),
                 padding_row_param()},
      .dtypes = float_dtypes(),
      .function = "torch.nn.functional.embedding_bag",
      .aten = {{"_embedding_bag _embedding_bag_forward_only", from_embedding_bag, true}},
      .plan = plan_bags,
      .reference = by_formula(embedding_bag),
      .gradient = differentiate_bags,
      .largest = 1 << 16,
  }};
}

}  // namespace opsieve
