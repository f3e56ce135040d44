// pad.
#include <algorithm>

#include "core/draw.h"
#include "ops/declarations.h"
#include "ops/geometry/rows.h"
#include "ops/movement/copying.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// Before and after a dimension.
std::pair<int64_t, int64_t> margins(const Case& c, int dim) {
  const auto& pad = std::get<Shape>(arg_of(c, "pad"));
  const size_t at = 2 * (c.tensor(0)->rank() - 1 - dim);
  return at < pad.size() ? std::pair(pad[at], pad[at + 1]) : std::pair<int64_t, int64_t>(0, 0);
}

Plan plan_pad(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const auto& pad = std::get<Shape>(arg_of(c, "pad"));
  const Arg& mode = arg_of(c, "mode");
  const auto* value = std::get_if<Number>(&arg_of(c, "value"));
  const int padded = rank_of(pad) / 2;
  if (pad.size() % 2 == 1 || padded > input.rank()) return {.invalid = "pad has the wrong length"};
  if (mode != Arg("constant") &&
      (value != nullptr || input.numel() == 0 || padded < 1 || padded > 3 ||
       input.rank() - padded < 1 || input.rank() - padded > 2)) {
    return {.meaningless = "this mode takes no value, and pads up to 3 dimensions after 1 or 2"};
  }
  Plan plan{.may_raise = value != nullptr &&
                         (value->kind == Category::Complex || !converts(*value, input.dtype))};
  // The value is passed as a float.
  plan.unspecified = value != nullptr && value->is_integral() && std::abs(value->wide()) > 0x1p53;
  Shape shape = input.shape;
  for (int d = 0; d < input.rank(); ++d) {
    const auto [before, after] = margins(c, d);
    const int64_t spare = mode == Arg("constant") ? shape[d] : 0;
    const Wide cropped = -Wide(std::min<int64_t>(before, 0)) - std::min<int64_t>(after, 0);
    const int64_t widest = std::max(before, after);
    if (cropped > spare || widest > INT32_MAX) return {.meaningless = "a pad is out of range"};
    if ((mode == Arg("reflect") && widest >= shape[d]) ||
        (mode == Arg("circular") && widest > shape[d]))
      return {.invalid = "a pad is wider than the input"};
    shape[d] += before + after;
    plan.may_raise |= shape[d] == 0 && d >= input.rank() - padded;
  }
  return returning(c, input.dtype, shape, plan);
}

// The place along a dimension of length n that a place outside it repeats, or -1.
int64_t repeated_place(int64_t at, int64_t n, const std::string& mode) {
  if (at >= 0 && at < n) return at;
  if (mode == "reflect") return at < 0 ? -at : 2 * (n - 1) - at;
  if (mode == "replicate") return at < 0 ? 0 : n - 1;
  return mode == "circular" ? (at + n) % n : -1;
}

void pad(const Context& context, const VisitCopy& visit) {
  const Tensor& input = *context.c.tensor(0);
  const Shape strides = contiguous_strides(input.shape);
  const auto& mode = std::get<std::string>(arg_of(context.c, "mode"));
  const auto* value = context.c.args.get<Number>("value");
  Shape before;
  for (int d = 0; d < rank_of(input.shape); ++d) before.push_back(margins(context.c, d).first);
  each_place(context.shape(), [&](int64_t index, const Shape& at) {
    int64_t offset = 0;
    for (size_t d = 0; d < at.size(); ++d) {
      const int64_t place = repeated_place(at[d] - before[d], input.shape[d], mode);
      if (place < 0)
        return visit({index, 0, Copy::kConstant, value != nullptr ? *value : Number{}});
      offset += place * strides[d];
    }
    visit({index, offset});
  });
}

// Margins that are small, as wide as the dimension, or negative.
Arg draw_padding(Draw& draw, const Param& /*param*/, Case& c) {
  const Shape& shape = c.tensor(0)->shape;
  Shape pad;
  const int64_t dims = draw.between(std::min(1, rank_of(shape)), std::min(3, rank_of(shape)));
  const bool crops = draw.percent(15);
  for (int64_t i = 0; i < 2 * dims; ++i) {
    const int64_t length = shape.end()[-1 - i / 2];
    const auto margin = draw.weighted<int64_t>(
        {{3, 0}, {6, draw.between(1, 3)}, {2, std::max<int64_t>(length - draw.between(0, 1), 0)}});
    pad.push_back(crops && draw.percent(50) ? -margin : margin);
  }
  return pad;
}

// A pair of margins for each of the last dimensions.
constexpr ArgKind kMarginsArg{
    .expected = "a list of integers",
    .has_type = is_list_arg,
    .draw = draw_padding,
    .draw_invalid = draw_any_list,
    .classes = [](const Param&) -> ArgClasses {
      const auto crops = [](const Arg& arg, const Case&) {
        return std::ranges::any_of(std::get<Shape>(arg), [](int64_t margin) { return margin < 0; });
      };
      return {{"negative", crops}, {"not negative"}};
    },
    .least_rank = [](const Arg& arg) { return rank_of(std::get<Shape>(arg)) / 2; },
    .drop_axis = [](const Param& param, int axis, int rank,
                    Case& c) { drop_entries(c, param, 2 * (rank - 1 - axis), 2); },
};

// A mode that repeats the input crops nothing, and pads 1 to 3 dimensions after 1 or 2 others.
void fit_margins_to_mode(const ShapeLimits& limits, Case& c) {
  Tensor& input = *c.tensor(0);
  Shape pad = *c.args.get<Shape>("pad");
  Shape shape = input.shape;
  if (limits.fixed.find("pad") == nullptr) {
    const int padded =
        std::clamp(std::clamp(rank_of(pad) / 2, input.rank() - 2, input.rank() - 1), 1, 3);
    pad.resize(2 * padded);
    for (int64_t& margin : pad) margin = std::abs(margin);
    c.args.set("pad", pad);
  }
  const int rank = std::clamp(input.rank(), rank_of(pad) / 2 + 1, rank_of(pad) / 2 + 2);
  shape.insert(shape.begin(), std::max(rank - input.rank(), 0), 1);
  shape.erase(shape.begin(), shape.end() - rank);
  std::ranges::replace(shape, 0, 1);
  set_shape(input, shape);
}

void draw_padded(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  // The constant mode takes many more kinds of call than the others.
  if (limits.fixed.find("mode") == nullptr && draw.percent(40)) c.args.erase("mode");
  const Arg mode = arg_of(c, "mode");
  if (mode != Arg("constant")) fit_margins_to_mode(limits, c);
  Tensor& input = *c.tensor(0);
  for (int d = 0; d < input.rank(); ++d) {
    const auto [before, after] = margins(c, d);
    const int64_t least = mode == Arg("reflect") ? std::max(before, after) + 1
                          : mode == Arg("circular")
                              ? std::max(before, after)
                              : -std::min<int64_t>(before, 0) - std::min<int64_t>(after, 0);
    set_length(input, d, std::max(input.shape[d], least));
  }
}

std::vector<bool> padded_dims(const Case& c) {
  return last_dims(c, std::get<Shape>(arg_of(c, "pad")).size() / 2);
}

bool name_pad_mode(Case& c) {
  rename_arg(c, "padding", "pad");
  c.args.set("mode", c.op.starts_with("reflection") ? "reflect" : "replicate");
  return true;
}

}  // namespace

Operators padding_operators() {
  return {copying(
      {
          .name = "pad",
          .summary = "a with margins added to its last dimensions, or cut off",
          .family = Family::Movement,
          .geometry = {.draw = draw_padded, .reduced = padded_dims},
          .params = {required(shaping({"pad", &kMarginsArg})),
                     shaping(mode_param("mode", {"constant", "reflect", "replicate", "circular"})),
                     scalar_param("value", None{})},
          .dtypes = arithmetic_dtypes(),
          .function = "torch.nn.functional.pad",
          .aten = {{"constant_pad_nd"},
                   {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
                    "replication_pad2d replication_pad3d",
                    name_pad_mode, true}},
          .plan = plan_pad,
      },
      pad)};
}

}  // namespace opsieve
