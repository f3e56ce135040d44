// flip, repeat and fold.
#include "ops/declarations.h"
#include "ops/geometry/reshape.h"
#include "ops/geometry/window.h"
#include "ops/indexing/scattering.h"
#include "ops/movement/copying.h"
#include "ops/planning.h"
#include "ops/source.h"

namespace opsieve {
namespace {

// Nothing when one is out of range or repeated.
std::optional<std::vector<bool>> flipped_dims(const Case& c) {
  std::vector<bool> flipped(std::max(c.tensor(0)->rank(), 1));
  for (const int64_t given : list_of(c, "dims")) {
    const std::optional<int> dim = wrap_dim(given, c.tensor(0)->rank());
    if (!dim || flipped[*dim]) return std::nullopt;
    flipped[*dim] = true;
  }
  return flipped;
}

void refit_flipped(Case& c) {
  if (flipped_dims(c)) return;
  const int rank = std::max(c.tensor(0)->rank(), 1);
  Shape dims;
  for (const int64_t given : list_of(c, "dims")) {
    const auto same = [&](int64_t dim) {
      return wrap_dim(dim, rank) == wrap_dim(given % rank, rank);
    };
    if (std::ranges::none_of(dims, same)) dims.push_back(given % rank);
  }
  c.args.set("dims", dims);
}

// `place(dim, at)` gives the input's coordinate for one of the result's.
void copy_by_coordinates(const Context& context, const VisitCopy& visit, auto place) {
  const Shape strides = contiguous_strides(context.c.tensor(0)->shape);
  each_place(context.shape(), [&](int64_t index, const Shape& at) {
    int64_t from = 0;
    for (int d = 0; d < rank_of(strides); ++d)
      from += strides[d] * place(d, at.end()[d - rank_of(strides)]);
    visit({index, from});
  });
}

void flip(const Context& context, const VisitCopy& visit) {
  const std::vector<bool> flipped = *flipped_dims(context.c);
  copy_by_coordinates(context, visit, [&](int d, int64_t at) {
    return flipped[d] ? context.shape()[d] - 1 - at : at;
  });
}

Plan plan_repeat(const Case& c) {
  const Tensor& input = *c.tensor(0);
  Shape shape = list_of(c, "repeats");
  if (rank_of(shape) < input.rank()) return {.invalid = "there are fewer repeats than dimensions"};
  if (!is_countable(shape) || volume(shape) * volume(input.shape) > 0x1p58)
    return {.meaningless = "a repeat is out of range"};
  for (int back = 1; back <= input.rank(); ++back) shape.end()[-back] *= input.shape.end()[-back];
  return returning(c, input.dtype, shape);
}

void refit_repeats(Case& c) {
  Shape repeats = list_of(c, "repeats");
  repeats.insert(repeats.begin(), std::max(c.tensor(0)->rank() - rank_of(repeats), 0), 1);
  c.args.set("repeats", repeats);
}

void repeat(const Context& context, const VisitCopy& visit) {
  const Shape& shape = context.c.tensor(0)->shape;
  copy_by_coordinates(context, visit, [&](int d, int64_t at) { return at % shape[d]; });
}

// The windows over the image that the columns are added into.
std::array<WindowAxis, 2> fold_axes(const Case& c) {
  const auto axis = [&](int d) {
    return WindowAxis(c, d, std::clamp<int64_t>(window_arg(c, "output_size", d, 1), 0, INT32_MAX),
                      window_arg(c, "kernel_size", d, 1));
  };
  return {axis(0), axis(1)};
}

Plan plan_fold(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const auto [down, across] = fold_axes(c);
  if (input.rank() != 2 && input.rank() != 3) return kBadShapes;
  if (!down.in_range() || !across.in_range())
    return {.invalid = "a size, stride, dilation or padding is out of range"};
  if (input.numel() == 0 || down.length == 0 || across.length == 0)
    return {.meaningless = "an image is empty"};
  const int64_t rows = input.shape.end()[-2];
  if (rows % (down.taps * across.taps) != 0 ||
      Wide(down.count) * across.count != input.shape.back())
    return kBadShapes;
  Shape shape(input.shape.begin(), input.shape.end() - 2);
  shape.insert(shape.end(), {rows / down.taps / across.taps, down.length, across.length});
  return returning(c, input.dtype, shape);
}

void refit_columns(Case& c) {
  Tensor& input = *c.tensor(0);
  Shape size;
  for (const WindowAxis& axis : fold_axes(c)) {
    if (!axis.in_range() || axis.taps > 64 || axis.length > 4096 || input.rank() < 2) return;
    size.push_back(axis.length - std::min<int64_t>(axis.spare, 0));
  }
  if (size != Shape{fold_axes(c)[0].length, fold_axes(c)[1].length})
    c.args.set("output_size", size);
  const auto [down, across] = fold_axes(c);
  const int64_t taps = down.taps * across.taps;
  input = with_length(input, input.rank() - 2,
                      std::max<int64_t>(input.shape.end()[-2] / taps, 1) * taps);
  input = with_length(input, input.rank() - 1, down.count * across.count);
}

Scatter fold(const Context& context) {
  const auto [down, across] = fold_axes(context.c);
  Scatter scatter{.source = 0, .combine = Combine::Sum, .into_zeros = true};
  const int64_t planes = numel(context.shape()) / down.length / across.length;
  each_place({planes, down.taps, across.taps, down.count, across.count},
             [&, &down = down, &across = across](int64_t index, const Shape& at) {
               const int64_t y = down.start(at[3]) + at[1] * down.dilation;
               const int64_t x = across.start(at[4]) + at[2] * across.dilation;
               if (y >= 0 && y < down.length && x >= 0 && x < across.length)
                 scatter.moves.push_back({(at[0] * down.length + y) * across.length + x, index});
             });
  return scatter;
}

}  // namespace

Operators rearranging_operators() {
  const Arg one = Number::of_int(1);
  return {
      copying({.name = "flip",
               .summary = "a in reverse along some dimensions",
               .family = Family::Movement,
               .geometry = {.draw = draw_and_refit, .refit = refit_flipped, .slices_agree = false},
               .params = {list_param("dims", -6, 6, -3)},
               .dtypes = arithmetic_dtypes(),
               .has_method = true,
               .plan =
                   [](const Case& c) {
                     return flipped_dims(c) ? returning(c, c.tensor(0)->dtype, c.tensor(0)->shape)
                                            : kBadDim;
                   }},
              flip),
      copying({.name = "repeat",
               .summary = "copies of a, side by side",
               .family = Family::Movement,
               .geometry = {.draw = draw_and_refit, .refit = refit_repeats, .slices_agree = false},
               .params = {list_param("repeats", 1, 3, -4)},
               .dtypes = arithmetic_dtypes(),
               .source = spelled("{input}.repeat({repeats})"),
               .plan = plan_repeat},
              repeat),
      scattering({.name = "fold",
                  .summary = "the image that the columns of a add up to",
                  .family = Family::Contraction,
                  .slots = {{.axes = "*cl"}},
                  .geometry = {.result_axes = "*...",
                               .max_batch = 1,
                               .empty_percent = kRarelyEmpty,
                               .draw = draw_and_refit,
                               .refit = refit_columns,
                               .slices_agree = false},
                  .params = {required(window_param("output_size", 2, None{}, 1, 12)),
                             required(window_param("kernel_size", 2, None{}, 1, 3)),
                             window_param("dilation", 2, one, 1, 2),
                             window_param("padding", 2, Number::of_int(0), 0, 2),
                             window_param("stride", 2, one, 1, 3)},
                  .dtypes = float_dtypes(),
                  .function = "torch.nn.functional.fold",
                  .aten = {{"col2im"}},
                  .plan = plan_fold,
                  .largest = kLargestEnclosed},
                 fold),
  };
}

}  // namespace opsieve
