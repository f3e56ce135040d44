// A smaller call, made of some elements of a large one, whose results are some elements of the
// large one's. Judging it costs nothing for the elements that it leaves out.
#pragma once

#include <optional>

#include "ops/operator.h"

namespace opsieve {

struct Excerpt {
  // Some elements of a tensor, by their row-major indices.
  struct Part {
    Shape shape;
    std::vector<int64_t> indices;
  };
  // Nothing for a tensor that is taken whole.
  using Parts = std::vector<std::optional<Part>>;

  Parts inputs;
  Parts results;
};

// One that takes everything.
Excerpt whole_of(const Case& c, size_t results);

// One that takes about so long to judge, and has these elements: for each result, row-major
// indices. With no terms it has only those. Nothing if the operator's elements depend on each other
// too much, or if all of them can be judged.
std::optional<Excerpt> choose_excerpt(const Case& c, const ResultTypes& results,
                                      const std::vector<Shape>& suspects, const Sampling& sampling);

// A contiguous tensor with the elements of a part of the view.
Tensor gather(const View& view, const std::optional<Excerpt::Part>& part);

}  // namespace opsieve
