#include "ops/sample.h"

#include <numeric>

#include "ops/geometry/lengths.h"

namespace opsieve {

std::vector<int64_t> sample_places(const Shape& shape, int64_t count, uint64_t seed) {
  const int64_t all = numel(shape);
  if (all <= std::max<int64_t>(count, 1)) {
    std::vector<int64_t> places(all);
    std::iota(places.begin(), places.end(), 0);
    return places;
  }
  Draw draw(seed);
  std::vector<int64_t> places{0, all - 1};
  if (count < 4) places = {draw.between(0, all - 1)};
  while (std::ssize(places) < count)
    places.push_back(places.size() % 2 == 0 ? draw_corner(draw, shape) : draw.between(0, all - 1));
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

}  // namespace opsieve
