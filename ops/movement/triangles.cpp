// tril and triu.
#include "ops/declarations.h"
#include "ops/geometry/rows.h"
#include "ops/movement/copying.h"
#include "ops/planning.h"

namespace opsieve {
namespace {

// Keeps the elements on one side of a diagonal, the upper for a `side` of 1, and those on it.
Operator triangle(const char* name, const char* summary, int side) {
  const auto copies = [=](const Context& context, const VisitCopy& visit) {
    const Wide diagonal = number_of(context.c, "diagonal").wide();
    each_place(context.shape(), [&](int64_t index, const Shape& at) {
      visit(
          {index, index, side * (at.back() - at.end()[-2] - diagonal) >= 0 ? 0 : Copy::kConstant});
    });
  };
  return copying(
      {.name = name,
       .summary = summary,
       .family = Family::Movement,
       .geometry = {.min_batch = 2, .reduced = [](const Case& c) { return last_dims(c, 2); }},
       .params = {integer_param("diagonal", 0, {1, -1, 2, -3, 17, -1000})},
       .dtypes = arithmetic_dtypes(),
       .has_method = true,
       .has_in_place = true,
       .has_out = true,
       .plan =
           [](const Case& c) {
             return c.tensor(0)->rank() < 2 ? kBadShapes
                                            : returning(c, c.tensor(0)->dtype, c.tensor(0)->shape);
           }},
      copies);
}

}  // namespace

Operators triangle_operators() {
  return {triangle("tril", "a, with zeros above a diagonal", -1),
          triangle("triu", "a, with zeros below a diagonal", 1)};
}

}  // namespace opsieve
