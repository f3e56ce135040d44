#include "ops/geometry/lengths.h"

#include "ops/geometry/loop_nest.h"

namespace opsieve {
namespace {

int64_t draw_budget(Draw& draw, int64_t max_elements) {
  const int size = draw.size();
  // Beyond the usual largest case only when the user has asked for it, and rarely even then.
  const int64_t budget = draw.weighted<int64_t>({{35000, 8},
                                                 {35000, 70},
                                                 {240 * size, 600},
                                                 {45 * size, 10'000},
                                                 {3 * size, kUsualLargest},
                                                 {size / 20, INT64_MAX}});
  return std::min(budget, max_elements);
}

// Either the short dimensions come first and one long one takes the rest, or all get an equal part.
Shape divide_budget(Draw& draw, int64_t budget, size_t rank, bool one_long) {
  Shape shape(rank);
  for (size_t d = 0; d < shape.size(); ++d) {
    const auto left = static_cast<double>(shape.size() - d);
    const auto even = static_cast<int64_t>(std::pow(static_cast<double>(budget), 1 / left) + 1);
    shape[d] =
        draw_length(draw, left == 1 ? budget : std::min({budget, even, one_long ? 3 : even}));
    budget /= shape[d];
  }
  return shape;
}

void now_and_then_empty(Draw& draw, double percent, Shape& shape) {
  if (!shape.empty() && draw.percent(percent)) shape[draw.between(0, rank_of(shape) - 1)] = 0;
}

int64_t draw_rank(Draw& draw, int least, Shape ranks) {
  erase_if(ranks, [&](int64_t rank) { return rank < least; });
  if (!ranks.empty()) return draw.pick(ranks);
  const auto from = [&](int weight, int rank) {
    return Weighted<int>{rank >= least ? weight : 0, rank};
  };
  return draw.weighted<int>({from(4, 0),
                             from(30, 1),
                             from(29, 2),
                             from(17, 3),
                             from(12, 4),
                             from(4, 5),
                             {4, std::max(least, 6)}});
}

Shape draw_lengths(Draw& draw, int64_t max_elements, int64_t rank, double empty_percent) {
  const int64_t budget = draw_budget(draw, max_elements);
  Shape shape = divide_budget(draw, budget, rank, draw.percent(60));
  if (draw.percent(50)) draw.shuffle(shape);
  now_and_then_empty(draw, empty_percent, shape);
  return shape;
}

// The batch dimensions that the fixed arguments need.
int least_batch(const Operator& op, const ShapeLimits& limits) {
  const int letters = static_cast<int>(op.slots[0].axes.size()) - 1;
  int least = op.geometry.min_batch;
  for (const auto& [name, value] : limits.fixed) {
    if (const auto rank = op.param(name)->kind->least_rank)
      least = std::max(least, rank(value) - letters);
  }
  return least;
}

}  // namespace

int64_t draw_length(Draw& draw, int64_t most) {
  if (most <= 1) return 1;
  if (most >= 100 && draw.percent(10)) {
    // Sizes that people choose, and that kernels are tuned for.
    const int64_t round = draw.pick({64, 100, 256, 1000}) * draw.between(1, 9);
    if (round <= most) return round;
  }
  if (draw.percent(45)) return draw.between(1, most);
  const int top = std::bit_width(static_cast<uint64_t>(most)) - 1;
  const int64_t power = int64_t{1} << draw.between(std::max(0, top - 3), top);
  return std::clamp<int64_t>(power + draw.between(-1, 1), 1, most);
}

Shape draw_shape(Draw& draw, int64_t max_elements) {
  return draw_lengths(draw, max_elements, draw_rank(draw, 0, {}), Geometry{}.empty_percent);
}

int64_t draw_corner(Draw& draw, const Shape& shape) {
  int64_t index = 0;
  for (const int64_t length : shape) {
    const int64_t tile = int64_t{16} << draw.between(0, 4);
    const int64_t last_tile = (length - 1) / tile;
    const int64_t start = tile * (draw.percent(30) ? last_tile : draw.between(0, last_tile));
    index = index * length + (draw.percent(50) ? start : std::min(start + tile, length) - 1);
  }
  return index;
}

LoopNest draw_loops(Draw& draw, const Operator& op, const ShapeLimits& limits) {
  const Geometry& geometry = op.geometry;
  const int64_t max_elements = limits.max_elements;
  const double empty_percent = limits.empty ? geometry.empty_percent : 0;
  const int least = least_batch(op, limits);
  const std::string letters = letters_of(op);
  if (letters.empty() && limits.large)
    return draw_model_loops(draw, op, draw_rank(draw, std::max(least, 1), limits.ranks),
                            max_elements);
  if (letters.empty())
    return {op,
            draw_lengths(draw, max_elements, draw_rank(draw, least, limits.ranks), empty_percent)};

  const auto is_batched = [](const Slot& slot) { return slot.axes.find('*') != std::string::npos; };
  int64_t batch = std::ranges::any_of(op.slots, is_batched)
                      ? draw.between(least, std::max(least, geometry.max_batch))
                      : 0;
  if (geometry.usual_batch >= least && draw.percent(60)) batch = geometry.usual_batch;
  if (!limits.ranks.empty() && is_batched(op.slots[0]))
    batch = std::max<int64_t>(draw.pick(limits.ranks) + 1 - std::ssize(op.slots[0].axes), least);
  if (limits.large) return draw_model_loops(draw, op, batch, max_elements);
  // No one tensor has all the axes, so their product may be greater than its size.
  const double room = std::pow(static_cast<double>(draw_budget(draw, max_elements)), 1.25) * 2;
  const size_t long_axes = batch + letters.size() - geometry.short_axes.size();
  Shape lengths = divide_budget(draw, static_cast<int64_t>(std::min(room, 0x1p40)), long_axes,
                                draw.percent(30));
  draw.shuffle(lengths);
  now_and_then_empty(draw, empty_percent, lengths);
  const auto side = draw.pick<int64_t>({1, 1, 2, 3, 3, 3, 5, 7});
  for (const char letter : geometry.short_axes) {
    const int64_t length = draw.percent(70) ? side : draw.between(1, 4);
    lengths.insert(lengths.begin() + batch + static_cast<int64_t>(letters.find(letter)), length);
  }
  LoopNest loops(op, lengths);
  loops.tie(geometry.ties);
  return loops;
}

}  // namespace opsieve
