#include "ops/geometry/index.h"

#include "ops/geometry/lengths.h"
#include "ops/geometry/loop_nest.h"
#include "ops/geometry/rows.h"

namespace opsieve {
namespace {

void draw_element_indices(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  Shape shape = c.tensor(0)->shape;
  for (int d = 0; d < rank_of(shape); ++d) {
    if (shape[d] == 0) continue;
    if (d == dim_of(c) && draw.percent(75)) {
      shape[d] = limits.empty && draw.percent(8) ? 0 : draw_length(draw, shape[d] + 8);
    } else if (draw.percent(20)) {
      shape[d] = draw_length(draw, shape[d]);
    }
  }
  set_shape(*c.tensor(1), shape);
  if (c.inputs.size() < 3 || c.tensor(2) == nullptr) return;
  for (int64_t& length : shape) length += draw.percent(10) ? draw.between(1, 3) : 0;
  set_shape(*c.tensor(2), shape);
}

void draw_slice_indices(Draw& draw, const ShapeLimits& limits, const LoopNest& loops, Case& c) {
  draw_from_axes(draw, limits, loops, c);
  if (c.tensor(0)->rank() == 0) set_shape(*c.tensor(1), {1});
}

constexpr ArgKind kIgnoredIndexArg{.classes = given_or_default};

constexpr ArgKind kPaddingRowArg{
    .classes = given_or_default,
    .refit =
        [](const Param& param, Case& c) {
          if (padding_row(c) >= LoopNest(c).length('v')) c.args.erase(param.name);
        },
};

}  // namespace

Geometry index_by_element() {
  return along_dim({.draw = draw_element_indices, .slices_agree = false});
}
Geometry index_by_slice(bool slices_agree) {
  return along_dim({.draw = draw_slice_indices, .slices_agree = slices_agree});
}

Param padding_row_param() {
  Param param = keyword_only(or_none(integer_param("padding_idx", 0, {0, 0, 1, 2, -1, -2})));
  param.kind = &kPaddingRowArg;
  return param;
}

int64_t padding_row(const Case& c) {
  const auto* given = c.args.get<Number>("padding_idx");
  const int64_t rows = LoopNest(c).length('v');
  if (given == nullptr) return -1;
  return given->integer < -rows ? rows : given->integer + (given->integer < 0 ? rows : 0);
}

Param ignored_index_param(const char* name, const Shape& typical) {
  Param param = integer_param(name, typical[0], typical);
  param.kind = &kIgnoredIndexArg;
  return param;
}

int64_t index_limit(const Case& c, size_t input) {
  const char loop = slot_of(c, input).index->loop;
  return loop != 0 ? LoopNest(c).length(loop) : length_along_dim(c);
}

const Arg& ignored_index(const Case& c, size_t input) {
  return arg_of(c, slot_of(c, input).index->ignored);
}

bool has_index_out_of_range(const Case& c, size_t input) {
  const Tensor& index = *c.tensor(input);
  const int64_t limit = index_limit(c, input);
  const auto stray = [&, &ignored = ignored_index(c, input)](const Number& value) {
    return (value.integer < 0 || value.integer >= limit) && Arg(value) != ignored;
  };
  bool found = false;
  Contents::each_number(index.contents,
                        [&](const Number& value) { found = found || stray(value); });
  const auto* random = std::get_if<Random>(&index.contents.base);
  const bool may_stray = random != nullptr && (random->low < 0 || random->high >= Wide(limit));
  for (int64_t i = 0; may_stray && !found && i < index.numel(); ++i) found = stray(index.at(i));
  return found && index.numel() > 0;
}

}  // namespace opsieve
