// slice, select, diagonal, permute, expand, reshape, as_strided and split.
#include <numeric>

#include "ops/declarations.h"
#include "ops/geometry/lengths.h"
#include "ops/geometry/reshape.h"
#include "ops/movement/view.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

using Views = std::vector<Viewed>;

Viewed whole_input(const Case& c) {
  return {c.tensor(0)->shape, {0, contiguous_strides(c.tensor(0)->shape)}};
}
bool has_dim(const Case& c) { return c.tensor(0)->rank() > 0 && dims_of(c); }

Viewed narrowed(Viewed view, int dim, int64_t start, int64_t length, int64_t step = 1) {
  view.window.start += start * view.window.strides[dim];
  view.window.strides[dim] *= length > 1 ? step : 1;
  view.shape[dim] = length;
  return view;
}

void drop_dim(Viewed& view, int dim) {
  view.shape.erase(view.shape.begin() + dim);
  view.window.strides.erase(view.window.strides.begin() + dim);
}

Views sliced(const Case& c) {
  const int64_t step = integer_of(c, "step");
  if (!has_dim(c) || step < 1) return {};
  const int64_t n = length_along_dim(c);
  const auto end_at = [&](int64_t place) {
    return std::clamp<int64_t>(place < 0 ? place + n : place, 0, n);
  };
  const int64_t start = end_at(c.args.integer("start", 0));
  const int64_t end = end_at(c.args.integer("end", n));
  return {narrowed(whole_input(c), dim_of(c), start, end > start ? (end - start - 1) / step + 1 : 0,
                   step)};
}

void draw_slice(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  const int64_t n = length_along_dim(c);
  const int64_t start = draw.between(0, n / 2);
  for (const auto& [name, place] :
       {std::pair("start", start), {"end", draw.between(start, n + 1)}}) {
    if (draw.percent(70)) c.args.set(name, Number::of_int(place - (draw.percent(25) ? n : 0)));
  }
  if (draw.percent(10)) c.args.set("end", Number::of_int(INT64_MAX));
}

Views selected(const Case& c) {
  const int64_t index = integer_of(c, "index");
  if (!has_dim(c) || index < -length_along_dim(c) || index >= length_along_dim(c)) return {};
  Viewed view =
      narrowed(whole_input(c), dim_of(c), index < 0 ? index + length_along_dim(c) : index, 1);
  drop_dim(view, dim_of(c));
  return {view};
}

void refit_selected(Case& c) {
  const int64_t n = length_along_dim(c);
  if (has_dim(c) && n == 0) *c.tensor(0) = with_length(*c.tensor(0), dim_of(c), 1);
  if (selected(c).empty())
    c.args.set("index", Number::of_int(integer_of(c, "index") % std::max<int64_t>(n, 1)));
}

Views diagonal(const Case& c) {
  Viewed view = whole_input(c);
  const auto rows = wrap_dim(integer_of(c, "dim1"), rank_of(view.shape));
  const auto columns = wrap_dim(integer_of(c, "dim2"), rank_of(view.shape));
  if (!rows || !columns || rows == columns) return {};
  const int64_t offset =
      std::clamp(integer_of(c, "offset"), -view.shape[*rows], view.shape[*columns]);
  const auto [down, across] =
      std::pair(std::max<int64_t>(-offset, 0), std::max<int64_t>(offset, 0));
  Shape& strides = view.window.strides;
  view.window.start = down * strides[*rows] + across * strides[*columns];
  view.shape.push_back(std::min(view.shape[*rows] - down, view.shape[*columns] - across));
  strides.push_back(strides[*rows] + strides[*columns]);
  drop_dim(view, std::max(*rows, *columns));
  drop_dim(view, std::min(*rows, *columns));
  return {view};
}

void refit_diagonal(Case& c) {
  if (diagonal(c).empty()) erase_args(c, {"dim1", "dim2"});
}

Views permuted(const Case& c) {
  const Viewed whole = whole_input(c);
  Viewed view;
  std::vector<bool> taken(whole.shape.size());
  if (list_of(c, "dims").size() != taken.size()) return {};
  for (const int64_t given : list_of(c, "dims")) {
    const std::optional<int> dim = wrap_dim(given, rank_of(whole.shape));
    if (!dim || taken[*dim]) return {};
    taken[*dim] = true;
    view.shape.push_back(whole.shape[*dim]);
    view.window.strides.push_back(whole.window.strides[*dim]);
  }
  return {view};
}

// The dimensions, in the order of the entries.
void refit_permutation(Case& c) {
  if (!permuted(c).empty()) return;
  Shape keys = list_of(c, "dims");
  keys.resize(c.tensor(0)->rank());
  const auto order = dims_by_stride(keys);
  c.args.set("dims", Shape(order.begin(), order.end()));
}

Views expanded(const Case& c) {
  const Viewed whole = whole_input(c);
  Shape size = list_of(c, "size");
  for (int back = 1; back <= std::min(rank_of(size), rank_of(whole.shape)); ++back) {
    if (size.end()[-back] == -1) size.end()[-back] = whole.shape.end()[-back];
  }
  if (std::ranges::any_of(size, [](int64_t n) { return n < 0; }) ||
      !broadcasts_to(whole.shape, size))
    return {};
  return {{size, {0, broadcast_strides(whole.shape, whole.window.strides, rank_of(size))}}};
}

void refit_expansion(Case& c) {
  if (!expanded(c).empty()) return;
  const Shape& shape = c.tensor(0)->shape;
  Shape size = list_of(c, "size");
  size.insert(size.begin(), std::max(rank_of(shape) - rank_of(size), 0), 1);
  for (int back = 1; back <= rank_of(size); ++back) {
    const bool fixed = back <= rank_of(shape) && shape.end()[-back] != 1;
    size.end()[-back] = fixed ? shape.end()[-back] : std::max<int64_t>(size.end()[-back], 1);
  }
  c.args.set("size", size);
}

void draw_expansion(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  Shape size = loops.lengths;
  set_shape(*c.tensor(0), draw_broadcast(draw, size));
  if (c.tensor(0)->rank() > 0 && draw.percent(20)) size.back() = -1;
  c.args.set("size", size);
}

Views reshaped_view(const Case& c) {
  Shape shape = list_of(c, "shape");
  const int64_t count = c.tensor(0)->numel();
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  if (!is_countable(shape) || (open != shape.end() && numel(shape) == 0)) return {};
  if (open != shape.end()) *open = count / numel(shape);
  return numel(shape) == count ? Views{{shape, {0, contiguous_strides(shape)}}} : Views{};
}

// Each length keeps what divides the count, and the last takes the rest.
void refit_reshape(Case& c) {
  if (!reshaped_view(c).empty()) return;
  Shape shape = list_of(c, "shape");
  shape.resize(std::clamp<size_t>(shape.size(), 1, 6));
  int64_t left = c.tensor(0)->numel();
  for (int64_t& length : std::span(shape.data(), shape.size() - 1))
    left /= length = std::gcd(std::max<int64_t>(length, 1), left);
  shape.back() = left;
  c.args.set("shape", shape);
}

// The offset counts from the input's own, and the view stays within the input.
Views strided_view(const Case& c) {
  const Viewed view{list_of(c, "size"), {integer_of(c, "offset"), list_of(c, "stride")}};
  if (view.shape.size() != view.window.strides.size() || view.shape.size() > 8 ||
      view.window.start < 0 || !is_countable(view.shape))
    return {};
  Wide last = view.window.start;
  for (size_t d = 0; d < view.shape.size(); ++d) {
    if (view.window.strides[d] < 0 || view.window.strides[d] > INT32_MAX) return {};
    last += Wide(std::max<int64_t>(view.shape[d] - 1, 0)) * view.window.strides[d];
  }
  return last < c.tensor(0)->numel() ? Views{view} : Views{};
}

void refit_strided_view(Case& c) {
  if (!strided_view(c).empty()) return;
  if (c.tensor(0)->numel() == 0) *c.tensor(0) = reshape_like(*c.tensor(0), {1});
  Shape size = list_of(c, "size");
  Shape stride = list_of(c, "stride");
  size.resize(std::min<size_t>(size.size(), 8));
  stride.resize(size.size(), 1);
  const int64_t offset = std::clamp<int64_t>(integer_of(c, "offset"), 0, c.tensor(0)->numel() - 1);
  for (int64_t room = c.tensor(0)->numel() - 1 - offset, d = 0; d < rank_of(size); ++d) {
    stride[d] = std::clamp<int64_t>(stride[d], 0, 1 << 20);
    size[d] = std::clamp<int64_t>(size[d], 1, stride[d] == 0 ? 4 : room / stride[d] + 1);
    room -= (size[d] - 1) * stride[d];
  }
  c.args.set("size", size);
  c.args.set("stride", stride);
  if (offset != integer_of(c, "offset")) c.args.set("offset", Number::of_int(offset));
}

Views parts(const Case& c) {
  Views views;
  int64_t left = has_dim(c) ? length_along_dim(c) : -1;
  for (const int64_t length : list_of(c, "split_sizes")) {
    if (length < 0 || length > left) return {};
    views.push_back(narrowed(whole_input(c), dim_of(c), length_along_dim(c) - left, length));
    left -= length;
  }
  return left == 0 ? views : Views{};
}

void refit_parts(Case& c) {
  Shape sizes = list_of(c, "split_sizes");
  sizes.resize(std::max<size_t>(sizes.size(), 1));
  int64_t left = length_along_dim(c);
  for (int64_t& length : sizes) left -= length = std::clamp<int64_t>(length, 0, left);
  sizes.back() += left;
  c.args.set("split_sizes", sizes);
}

bool from_equal_parts(Case& c) {
  constexpr int64_t kMostParts = 4096;
  const Tensor* input = tensor_arg(c, "input");
  const int64_t size = c.args.integer("split_size", 0);
  const auto dim = input != nullptr && input->rank() > 0
                       ? wrap_dim(c.args.integer("dim", 0), input->rank())
                       : std::nullopt;
  if (size < 1 || !dim || input->shape[*dim] / size > kMostParts) return false;
  Shape sizes(input->shape[*dim] / size, size);
  if (input->shape[*dim] % size != 0 || sizes.empty()) sizes.push_back(input->shape[*dim] % size);
  c.args.erase("split_size");
  c.args.set("split_sizes", sizes);
  return true;
}

bool from_storage_offset(Case& c) {
  const Tensor* input = tensor_arg(c, "input");
  if (input == nullptr) return false;
  c.args.set("offset",
             Number::of_int(c.args.integer("storage_offset", input->offset) - input->offset));
  c.args.erase("storage_offset");
  return true;
}

Geometry refitting(void (*refit)(Case&), int min_batch = 0) {
  return {.min_batch = min_batch, .draw = draw_and_refit, .refit = refit};
}

// These can be scattered into.
Operators views_of_a_part() {
  const Param dim = dim_param(Number::of_int(0));
  const std::vector<std::pair<Operator, ViewRule>> declared{
      {{.name = "slice",
        .summary = "a[start:end:step] along a dimension",
        .geometry = along_dim({.min_batch = 1, .draw = draw_slice}),
        .params = {dim, shape_param("start", None{}, -3, 3), shape_param("end", None{}, -3, 9),
                   shape_param("step", Number::of_int(1), 1, 3)}},
       {"torch.ops.aten.slice({input}, {dim}, {start}, {end}, {step})", sliced}},
      {{.name = "select",
        .summary = "a[index] along a dimension",
        .geometry = along_dim(refitting(refit_selected, 1)),
        .params = {required(dim), required(shape_param("index", None{}, -300, 300))}},
       {"{input}.select({dim}, {index})", selected}},
      {{.name = "diagonal",
        .summary = "a diagonal of two dimensions",
        .geometry = refitting(refit_diagonal, 2),
        .params = {shape_param("offset", Number::of_int(0), -2, 2),
                   shape_param("dim1", Number::of_int(0), -2, 2),
                   shape_param("dim2", Number::of_int(1), -2, 3)}},
       {"{input}.diagonal({offset}, {dim1}, {dim2})", diagonal}},
  };
  Operators all;
  for (const auto& [op, rule] : declared)
    all.insert(all.end(), {view_operator(op, rule), scatter_into_view(op, rule)});
  return all;
}

Operators views_of_the_whole() {
  using enum ViewRule::Input;
  return {
      view_operator({.name = "permute",
                     .summary = "a with its dimensions in another order",
                     .geometry = refitting(refit_permutation),
                     .params = {list_param("dims", -3, 9)}},
                    {"{input}.permute({dims})", permuted}),
      view_operator({.name = "expand",
                     .summary = "a, broadcast to a size",
                     .geometry = {.draw = draw_expansion, .refit = refit_expansion},
                     .params = {list_param("size", 1, 4)},
                     .aten = {{"expand", renaming("implicit=")}}},
                    {"{input}.expand({size})", expanded}),
      view_operator({.name = "reshape",
                     .summary = "the elements of a in another shape",
                     .geometry = refitting(refit_reshape),
                     .params = {list_param("shape", -1, 12, -4)},
                     .aten = {{"view _unsafe_view", renaming("size=shape")}}},
                    {"{input}.reshape({shape})", reshaped_view, CopiedIfStrided}),
      view_operator(
          {.name = "as_strided",
           .summary = "any view of the elements of a",
           .geometry = refitting(refit_strided_view),
           .params = {list_param("size", 1, 20, -3), list_param("stride", 0, 9, -3),
                      shape_param("offset", Number::of_int(0), 0, 5)},
           .aten = {{"as_strided", from_storage_offset}}},
          {"{input}.flatten()[{offset}:].as_strided({size}, {stride})", strided_view, Contiguous}),
      view_operator(
          {.name = "split",
           .summary = "the parts of a along a dimension",
           .geometry = along_dim(refitting(refit_parts, 1)),
           .params = {list_param("split_sizes", 0, 9, -4), dim_param(Number::of_int(0))},
           .results = {"part"},
           .returns_list = true,
           .aten = {{"split_with_sizes"}, {"split unsafe_split", from_equal_parts, true}}},
          {"{input}.split({split_sizes}, {dim})", parts}),
  };
}

}  // namespace

Operators view_operators() { return joined({views_of_a_part(), views_of_the_whole()}); }

}  // namespace opsieve
