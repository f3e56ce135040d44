// index and index_put, which take a tensor of indices for each of several dimensions; and nonzero
// and masked_scatter, whose work depends on a mask's values.
#include "ops/declarations.h"
#include "ops/geometry/lengths.h"
#include "ops/geometry/reshape.h"
#include "ops/indexing/scattering.h"
#include "ops/movement/copying.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

// The row-major indices of the elements that are not zero.
std::vector<int64_t> nonzero_places(const View& tensor) {
  std::vector<int64_t> places;
  Cursor cursor(tensor.shape, tensor.strides);
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i, cursor.next()) {
    if (cast(load(tensor.dtype, tensor.address(cursor.offset())), DType::Bool).integer != 0)
      places.push_back(i);
  }
  return places;
}

// As the device will see it, where elements may share a place in storage.
Staged staged_alone(const Tensor& tensor) { return Staged(Case{.inputs = {tensor}}); }

// a[indices], by NumPy's rules. The indices are the inputs from 1 on.
class Indexed {
 public:
  explicit Indexed(const Case& c)
      : input_(c.tensor(0)->shape), strides_(contiguous_strides(input_)) {
    for (size_t i = 1, dim = 0; i <= c.list_length(1) && error.empty(); ++i) {
      const Tensor* index = c.tensor(i);
      const size_t taken = index != nullptr && index->dtype == DType::Bool ? index->rank() : 1;
      if (taken == 0 || dim + taken > input_.size())
        error = "there are more indices than dimensions";
      if (index != nullptr && error.empty()) add(*index, dim, taken);
      dim += taken;
    }
    if (indices_.empty() && error.empty()) error = "there is no index";
    // The indexed dimensions stay in their place if they are neighbours, and else come first.
    const bool adjacent = !dims_.empty() && dims_.back() - dims_.front() + 1 == dims_.size();
    for (size_t d = 0; d < input_.size(); ++d) {
      if (std::ranges::count(dims_, d) > 0) continue;
      shape.push_back(input_[d]);
      kept_.push_back(strides_[d]);
    }
    first_ = adjacent ? static_cast<int>(dims_.front()) : 0;
    shape.insert(shape.begin() + first_, common_.begin(), common_.end());
    kept_.insert(kept_.begin() + first_, common_.size(), 0);
  }

  // Calls `visit` with the row-major index of each element of a[indices], and its place in a.
  void each(auto visit) const {
    std::vector<int64_t> offsets(numel(common_));
    for (const auto& [own, values] : indices_) {
      Cursor cursor(common_, broadcast_strides(own, contiguous_strides(own), rank_of(common_)));
      for (int64_t& offset : offsets) {
        offset += values[cursor.offset()];
        cursor.next();
      }
    }
    const int64_t inner = numel({shape.begin() + first_ + rank_of(common_), shape.end()});
    Cursor cursor(shape, kept_);
    for (int64_t i = 0, count = numel(shape); i < count; ++i, cursor.next())
      visit(i, cursor.offset() + offsets[i / inner % std::ssize(offsets)]);
  }

  Shape shape;
  std::string error;
  bool out_of_range = false;

 private:
  void add(const Tensor& index, size_t dim, size_t taken) {
    const Staged staged = staged_alone(index);
    auto& [own, offsets] = indices_.emplace_back(index.shape, std::vector<int64_t>{});
    if (index.dtype == DType::Bool) {
      if (!std::equal(own.begin(), own.end(), &input_[dim])) error = "a mask has another shape";
      offsets = nonzero_places(staged.input(0));
      own = {std::ssize(offsets)};
    }
    for (int64_t i = 0; index.dtype != DType::Bool && i < index.numel(); ++i) {
      const int64_t place = staged.input(0).at(i).integer;
      const bool inside = place >= -input_[dim] && place < input_[dim];
      out_of_range |= !inside;
      offsets.push_back(!inside ? 0 : place < 0 ? place + input_[dim] : place);
    }
    for (int64_t& offset : offsets) offset *= strides_[dim + taken - 1];
    for (size_t d = dim; d < dim + taken; ++d) dims_.push_back(d);
    common_.insert(common_.begin(), std::max(rank_of(own) - rank_of(common_), 0), 1);
    for (int back = 1; back <= rank_of(own); ++back) {
      if (common_.end()[-back] == 1) common_.end()[-back] = own.end()[-back];
    }
    if (!broadcasts_to(own, common_)) error = "the indices do not broadcast";
  }

  Shape input_;
  Shape strides_;
  std::vector<std::pair<Shape, std::vector<int64_t>>>
      indices_;               // the shape of each, and its offsets in the input
  std::vector<size_t> dims_;  // that are indexed
  Shape common_;              // the shape that the indices broadcast to
  int first_ = 0;             // its place in the result's
  Shape kept_;                // the input's strides along the result, with 0 for that part
};

Plan plan_indexed(const Case& c, bool puts) {
  const Tensor& input = *c.tensor(0);
  const Indexed indexed(c);
  const auto is_odd = [](const Tensor* t) { return t->rank() == 0 && t->dtype == DType::Bool; };
  const SmallVector<const Tensor*> tensors = c.input_tensors();
  if (std::any_of(tensors.begin() + 1, tensors.end() - puts, is_odd) || tensors.size() < 2U + puts)
    return {.meaningless = "there is no index, or a 0-dim mask"};
  if (!indexed.error.empty()) return {.invalid = indexed.error};
  if (!is_countable(indexed.shape)) return {.meaningless = "the size of the result overflows"};
  if (indexed.out_of_range && numel(indexed.shape) > 0)
    return {.invalid = "an index is out of range"};
  Plan plan{.unspecified = indexed.out_of_range};
  for (size_t i = 1; i <= c.list_length(1); ++i) {
    if (!c.has(i)) continue;
    plan.may_raise |= c.tensor(i)->dtype == DType::Int32;
    plan.unspecified |= !c.tensor(i)->storage.empty();
  }
  return returning(c, input.dtype, puts ? input.shape : indexed.shape, plan);
}

// A mask stands alone. An integer is folded into the range of its dimension.
void refit_indices(Case& c) {
  Tensor& input = *c.tensor(0);
  if (input.rank() == 0) input = reshape_like(input, {1});
  if (const size_t count = c.list_length(1); count > input.shape.size())
    c.erase_inputs(1, count - input.shape.size());
  const auto given = std::count_if(&c.inputs[1], &c.inputs[1] + c.list_length(1),
                                   [](const Input& x) { return x.index() == 0; });
  for (size_t i = 1; i <= c.list_length(1); ++i) {
    Tensor* index = c.tensor(i);
    if (index == nullptr) continue;
    if (input.shape[i - 1] == 0 && index->numel() > 0)
      input = with_length(input, static_cast<int>(i) - 1, 1);
    if (index->dtype == DType::Bool && given == 1) {
      const auto first = input.shape.begin() + static_cast<int64_t>(i) - 1;
      const int64_t rank = i == c.list_length(1)
                               ? std::clamp<int64_t>(index->rank(), 1, input.shape.end() - first)
                               : 1;
      fit_to(*index, DType::Bool, {first, first + rank});
      continue;
    }
    if (index->dtype == DType::Bool) *index = with_dtype(*index, DType::Int64);
    fold_into_range(*index, -input.shape[i - 1], std::max<int64_t>(input.shape[i - 1] - 1, 0));
  }
}

void draw_indices(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  const Operator& op = find_operator(c.op);
  const auto count = static_cast<size_t>(draw.between(1, std::min(rank_of(loops.lengths), 3)));
  Shape common(draw.pick({0, 1, 1, 1, 1, 2, 2}));
  for (int64_t& length : common)
    length = draw_length(draw, common.size() == 1 ? loops.lengths[count - 1] + 8 : 6);
  c.inputs = {blank_operand(op, 0, loops.lengths)};
  c.lists = {{1, count}};
  for (size_t i = 1; i <= count; ++i) {
    c.inputs.push_back(
        i < count && draw.percent(40)
            ? Input(None{})
            : blank_operand(op, 1, draw.percent(20) ? draw_broadcast(draw, common) : common));
  }
  if (op.slots.size() > 2) c.inputs.emplace_back(blank_operand(op, 2, {}));
  draw_shaping_args(draw, limits, c);
  refit_indices(c);
}

Scatter index_put(const Context& context) {
  const Case& c = context.c;
  const Indexed indexed(c);
  Scatter scatter{.source = c.inputs.size() - 1,
                  .combine = c.args.flag("accumulate", false) ? Combine::Sum : Combine::Assign};
  Cursor source = broadcast_cursor(*c.tensor(scatter.source), indexed.shape);
  indexed.each([&](int64_t, int64_t place) {
    scatter.moves.push_back({place, source.offset()});
    source.next();
  });
  return scatter;
}

Plan plan_nonzero(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const auto count = std::ssize(nonzero_places(staged_alone(input).input(0)));
  return complete(c, {.common = input.dtype, .results = {{DType::Int64, {count, input.rank()}}}});
}

void nonzero(const Context& context, Answers& answers) {
  const View input = context.staged.input(0);
  int64_t index = 0;
  for (const int64_t place : nonzero_places(input)) {
    for (const int64_t coordinate : coordinates_of(place, input.shape))
      answers.integer(index++, coordinate);
  }
}

Plan plan_masked_scatter(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const Shape& mask_shape = c.tensor(1)->shape;
  for (int back = 1; back <= std::min(input.rank(), rank_of(mask_shape)); ++back) {
    const auto [a, b] = std::pair(input.shape.end()[-back], mask_shape.end()[-back]);
    if (a != b && a != 1 && b != 1) return kBadShapes;
  }
  if (!broadcasts_to(mask_shape, input.shape))
    return {.meaningless = "there is no oracle for an input that is broadcast to its mask"};
  if (c.tensor(2)->numel() < input.numel()) {
    const Staged mask = staged_alone(*c.tensor(1));
    if (std::ssize(nonzero_places(mask.input(0).broadcast_to(input.shape))) > c.tensor(2)->numel())
      return {.invalid = "the source is too short"};
  }
  return returning(c, input.dtype, input.shape);
}

void refit_masked_source(Case& c) {
  if (c.tensor(2)->numel() < c.tensor(0)->numel())
    *c.tensor(2) = reshape_like(*c.tensor(2), c.tensor(0)->shape);
}

Scatter masked_scatter(const Context& context) {
  Scatter scatter{.source = 2};
  for (const int64_t place : nonzero_places(context.staged.input(1).broadcast_to(context.shape())))
    scatter.moves.push_back({place, std::ssize(scatter.moves)});
  return scatter;
}

Operator advanced(Operator op) {
  op.family = Family::Indexing;
  op.geometry.slices_agree = false;
  op.dtypes = arithmetic_dtypes();
  op.largest = kLargestEnclosed;
  return op;
}

}  // namespace

Operators advanced_indexing_operators() {
  const Slot indices{.name = "indices",
                     .axes = "",
                     .ragged = true,
                     .list = true,
                     .optional = true,
                     .dtypes = {DType::Int64, DType::Bool, DType::Bool, DType::Int32}};
  const Slot values{.name = "values",
                    .axes = "",
                    .broadcasts = true,
                    .follows = [](const Case& c, size_t) -> std::optional<ResultType> {
                      const Indexed indexed(c);
                      if (!indexed.error.empty() || !is_countable(indexed.shape))
                        return std::nullopt;
                      return ResultType{c.tensor(0)->dtype, indexed.shape};
                    }};
  const Geometry by_indices{.min_batch = 1, .draw = draw_indices, .refit = refit_indices};
  return {
      copying(advanced({.name = "index",
                        .summary = "a[indices]",
                        .slots = {{}, indices},
                        .geometry = by_indices,
                        .source = spelled("torch.ops.aten.index({input}, {indices})"),
                        .aten = {{"_unsafe_index"}},
                        .plan = [](const Case& c) { return plan_indexed(c, false); }}),
              [](const Context& context, const VisitCopy& visit) {
                Indexed(context.c).each([&](int64_t to, int64_t from) { visit({to, from}); });
              }),
      scattering(
          advanced({.name = "index_put",
                    .summary = "a, after a[indices] = values, or +=",
                    .slots = {{}, indices, values},
                    .geometry = by_indices,
                    .params = {flag_param("accumulate", false)},
                    .source = spelled(
                        "torch.ops.aten.index_put{_}({input}, {indices}, {values}, {accumulate})"),
                    .aten = {{"_index_put_impl _unsafe_index_put", renaming("unsafe=")}},
                    .has_in_place = true,
                    .plan = [](const Case& c) { return plan_indexed(c, true); }}),
          index_put),
      scattering(advanced({.name = "masked_scatter",
                           .summary = "a, with the elements of c in turn where b is true",
                           .slots = {{},
                                     mask_slot({.name = "mask"}),
                                     {.name = "source", .axes = "", .ragged = true}},
                           .geometry = {.draw = draw_and_refit, .refit = refit_masked_source},
                           .has_method = true,
                           .has_in_place = true,
                           .plan = plan_masked_scatter}),
                 masked_scatter),
      advanced({.name = "nonzero",
                .summary = "the coordinates of the elements that are not zero",
                .has_method = true,
                .has_out = true,
                .hints = {.exact_inputs = true},
                .plan = plan_nonzero,
                .reference = by_formula(nonzero)}),
  };
}

}  // namespace opsieve
