#include "ops/geometry/rows.h"

#include <algorithm>

#include "core/draw.h"
#include "ops/operator.h"

namespace opsieve {
namespace {

int64_t draw_dim(Draw& draw, int rank) {
  return draw.between(-std::max(rank, 1), std::max(rank, 1) - 1);
}

Arg draw_dims(Draw& draw, const Param& /*param*/, Case& c) {
  Tensor& input = *c.tensor(0);
  const bool named = find_operator(c.op).hints.named;
  if (draw.percent(10)) return draw.percent(50) ? Arg(None{}) : Arg(Shape{});
  Shape dims(std::max(input.rank(), 1));
  for (int d = 0; d < rank_of(dims); ++d) dims[d] = d;
  draw.shuffle(dims);
  dims.resize(draw.percent(55) ? 1 : draw.between(1, rank_of(dims)));
  const bool bare = dims.size() == 1 && draw.percent(60);
  if (named && input.rank() > 0 && draw.percent(4)) {
    input.names = {"N", "C", "H", "W", "D", "T"};
    input.names.resize(input.rank());
    Names names;
    for (const int64_t d : dims) names.push_back(input.names[d]);
    return bare ? Arg(names[0]) : Arg(names);
  }
  for (int64_t& d : dims) d -= draw.percent(30) ? std::max(input.rank(), 1) : 0;
  return bare ? Arg(Number::of_int(dims[0])) : Arg(dims);
}

int64_t draw_dim_beyond(Draw& draw, const Case& c) {
  const int64_t rank = std::max(c.tensor(0)->rank(), 1);
  return draw.percent(50) ? rank + draw.between(0, 1) : -rank - draw.between(1, 2);
}

int rank_that_has(const Arg& arg) {
  const auto* one = std::get_if<Number>(&arg);
  const auto* several = std::get_if<Shape>(&arg);
  int64_t rank = 0;
  for (const int64_t dim : one != nullptr       ? Shape{one->integer}
                           : several != nullptr ? *several
                                                : Shape{})
    rank = std::max(rank, std::min<int64_t>(dim < 0 ? ~dim : dim, 63) + 1);
  return static_cast<int>(rank);
}

void renumber_dims(const Param& param, int axis, int rank, Case& c) {
  const auto renumber = [&](int64_t dim) {
    if (dim >= 0) return dim > axis || (dim == rank - 1 && dim > 0) ? dim - 1 : dim;
    return dim + rank < axis || (dim == -rank && rank > 1) ? dim + 1 : dim;
  };
  if (const auto* dim = c.args.get<Number>(param.name))
    c.args.set(param.name, Number::of_int(renumber(dim->integer)));
  if (const auto* listed = c.args.get<Shape>(param.name)) {
    Shape dims = *listed;
    if (dims.size() > 1) erase_if(dims, [&](int64_t dim) { return wrap_dim(dim, rank) == axis; });
    std::ranges::transform(dims, dims.begin(), renumber);
    c.args.set(param.name, dims);
  }
}

void name_the_only_dim(const Param& param, Case& c) {
  if (arg_of(c, param.name) == Arg(Shape{})) return;
  param.required ? c.args.set(param.name, Number::of_int(0)) : c.args.erase(param.name);
}

ArgClasses innermost_or_not(const Param& /*param*/) {
  const auto is_outer = [](const Arg&, const Case& c) {
    const auto dims = dims_of(c);
    return c.tensor(0)->rank() > 0 && !(dims && dims->back());
  };
  return {{"not the innermost", is_outer}, {"the innermost"}};
}

// NumPy takes a tuple, and None to name them all.
std::string dims_for_numpy(const Arg& arg) {
  const auto* dims = std::get_if<Shape>(&arg);
  const std::string plain = to_text(arg);
  if (dims == nullptr || dims->empty()) return dims == nullptr ? plain : "None";
  return "(" + plain.substr(1, plain.size() - 2) + (dims->size() == 1 ? ",)" : ")");
}

constexpr ArgKind kDimArg{
    .percent = 85,
    .draw = [](Draw& draw, const Param&, Case& c) -> Arg {
      return Number::of_int(draw_dim(draw, c.tensor(0)->rank()));
    },
    .draw_invalid = [](Draw& draw, const Param&, const Case& c) -> Arg {
      return Number::of_int(draw_dim_beyond(draw, c));
    },
    .classes = innermost_or_not,
    // A 0-dim tensor takes 0 and -1.
    .least_rank = [](const Arg& arg) { return rank_that_has(arg) > 1 ? rank_that_has(arg) : 0; },
    .drop_axis = renumber_dims,
    .flatten = name_the_only_dim,
};

constexpr ArgKind kNewDimArg{
    .percent = 85,
    .draw = [](Draw& draw, const Param&, Case& c) -> Arg {
      return Number::of_int(draw_dim(draw, c.tensor(0)->rank() + 1));
    },
    .draw_invalid = [](Draw& draw, const Param&, const Case& c) -> Arg {
      return Number::of_int(2 * draw_dim_beyond(draw, c));
    },
    .least_rank = [](const Arg& arg) { return rank_that_has(arg) - 1; },
    .drop_axis = renumber_dims,
};

constexpr ArgKind kDimsArg{
    .expected = "dimensions",
    .has_type =
        [](const Param& param, const Arg& arg) {
          return !std::holds_alternative<Number>(arg) || is_integer_arg(param, arg);
        },
    .read =
        [](const Param& param, const Arg& arg) {
          return std::holds_alternative<Number>(arg) ? read_integer(param, arg) : arg;
        },
    .percent = 85,
    .draw = draw_dims,
    .draw_invalid = [](Draw& draw, const Param&, const Case& c) -> Arg {
      const int64_t rank = std::max(c.tensor(0)->rank(), 1);
      const int64_t dim = draw.between(0, rank - 1);
      return draw.pick<Shape>({{draw_dim_beyond(draw, c)}, {dim, dim}, {dim, dim - rank}});
    },
    .classes =
        [](const Param& param) {
          ArgClasses classes = innermost_or_not(param);
          const auto is_empty = [](const Arg& arg, const Case&) { return arg == Arg(Shape{}); };
          classes.insert(classes.begin(), {"an empty list", is_empty});
          return classes;
        },
    .least_rank = kDimArg.least_rank,
    .add_if_needed =
        [](const Param& param, Case& c) {
          if (lacks_dim(c) && (!c.out.empty() || find_operator(c.op).plan(c).may_raise))
            c.args.set(param.name, None{});
        },
    .drop_axis = renumber_dims,
    .flatten = name_the_only_dim,
    .numpy_text = dims_for_numpy,
};

}  // namespace

Param dim_param(Arg fallback) { return shaping({"dim", &kDimArg, std::move(fallback)}); }
Param new_dim_param() { return shaping({"dim", &kNewDimArg, Number::of_int(0)}); }
Param dims_param() { return shaping({"dim", &kDimsArg}); }

std::optional<int> wrap_dim(int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  if (dim < -count || dim >= count) return std::nullopt;
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

std::optional<std::vector<bool>> dims_of(const Case& c) {
  const Arg* dims = &arg_of(c, "dim");
  const Tensor& input = *c.tensor(0);
  Shape numbers;
  Names names;
  if (const auto* one = std::get_if<Number>(dims)) numbers = {one->integer};
  if (const auto* several = std::get_if<Shape>(dims)) numbers = *several;
  if (const auto* one = std::get_if<std::string>(dims)) names = {*one};
  if (const auto* several = std::get_if<Names>(dims)) names = *several;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(input.names, name);
    if (found == input.names.end()) return std::nullopt;
    numbers.push_back(found - input.names.begin());
  }
  std::vector<bool> named(std::max(input.rank(), 1), numbers.empty());
  for (const int64_t number : numbers) {
    const std::optional<int> dim = wrap_dim(number, input.rank());
    if (!dim || named[*dim]) return std::nullopt;
    named[*dim] = true;
  }
  named.resize(input.rank());
  return named;
}

std::vector<bool> last_dims(const Case& c, size_t count) {
  std::vector<bool> marked(c.tensor(0)->rank());
  std::fill_n(marked.rbegin(), std::min(count, marked.size()), true);
  return marked;
}

int dim_of(const Case& c) {
  const std::vector<bool> named = dims_of(c).value_or(std::vector<bool>{});
  const auto first = std::ranges::find(named, true);
  return first == named.end() ? 0 : static_cast<int>(first - named.begin());
}

int64_t length_along_dim(const Case& c) {
  return c.tensor(0)->rank() == 0 ? 1 : c.tensor(0)->shape[dim_of(c)];
}

int64_t row_length(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const auto along = dims_of(c);
  int64_t length = 1;
  for (int d = 0; along && d < input.rank(); ++d) length *= (*along)[d] ? input.shape[d] : 1;
  return length;
}

Shape reduced_shape(const Case& c, const std::vector<bool>& reduced) {
  Shape shape;
  for (size_t d = 0; d < reduced.size(); ++d) {
    if (!reduced[d] || c.args.flag("keepdim", false))
      shape.push_back(reduced[d] ? 1 : c.tensor(0)->shape[d]);
  }
  return shape;
}

}  // namespace opsieve
