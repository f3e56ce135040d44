#include "properties/programs/structures.h"

#include <numeric>

namespace opsieve {
namespace {

const Names kArithmetic{"add", "add", "sub", "mul", "mul", "div"};
const Names kCommonUnary{"neg",  "neg",   "relu", "relu",    "abs",        "exp",  "log",
                         "sqrt", "rsqrt", "tanh", "sigmoid", "reciprocal", "clone"};
const Names kSelecting{"where",   "where",   "masked_fill", "clamp", "clamp",
                       "maximum", "minimum", "pow",         "to"};
const Names kRareElementwise{
    "floor_divide", "remainder",   "fmod",        "floor", "round", "sign",        "gelu",
    "silu",         "sin",         "cos",         "erf",   "log1p", "leaky_relu",  "lerp",
    "addcmul",      "gt",          "le",          "eq",    "ne",    "logical_not", "logical_and",
    "bitwise_and",  "bitwise_xor", "bitwise_not", "isnan"};
const Names kReducing{"sum",         "sum",       "sum",        "mean",   "mean",    "amax",
                      "amin",        "max",       "var",        "cumsum", "softmax", "softmax",
                      "log_softmax", "logsumexp", "layer_norm", "any",    "prod"};
const Names kMoving{"cat",    "cat",  "stack", "pad",           "pad",           "flip",
                    "repeat", "tril", "triu",  "slice_scatter", "select_scatter"};
const Names kProducts{"mm", "mm", "matmul", "matmul", "bmm", "addmm", "linear", "conv1d", "conv2d"};
const Names kIndexing{"gather",    "index_select", "index",     "scatter",       "scatter_add",
                      "index_put", "index_add",    "embedding", "scatter_reduce"};
const Names kAlongADim{"cumsum", "cumsum", "softmax", "flip", "tril"};  // they keep the shape
// Two of one of these in a row can be merged into one.
const Names kMergeable{"pad", "pad",   "slice", "slice", "cat",  "repeat",        "flip",
                       "to",  "clamp", "sum",   "amax",  "tril", "slice_scatter", "masked_fill"};
const Names kViewing{"slice", "slice", "select", "expand", "split", "diagonal"};

const Names& draw_elementwise_ops(Draw& draw) {
  return *draw.weighted<const Names*>(
      {{45, &kArithmetic}, {28, &kCommonUnary}, {16, &kSelecting}, {11, &kRareElementwise}});
}

const Names& draw_other_ops(Draw& draw) {
  return *draw.weighted<const Names*>(
      {{48, &kReducing}, {26, &kMoving}, {14, &kProducts}, {12, &kIndexing}});
}

Shape draw_permutation(ProgramBuilder& b, int rank) {
  Shape dims(rank);
  std::iota(dims.begin(), dims.end(), 0);
  while (rank > 1 && std::ranges::is_sorted(dims)) b.draw.shuffle(dims);
  return dims;
}

// Two dimensions become one, or one becomes two; or one of length 1 comes or goes. One length is
// left open, so that the step takes other sizes too.
Ref reshape_step(ProgramBuilder& b, Ref x) {
  Shape shape = b.shape(x);
  const auto at = shape.begin() + b.draw.between(0, std::max(rank_of(shape) - 1, 0));
  const int64_t factor = at == shape.end() ? 1 : std::gcd(*at, b.draw.pick<int64_t>({2, 3, 4, 6}));
  if (b.draw.percent(15)) {
    shape = {-1};
  } else if (b.draw.percent(15)) {
    std::ranges::reverse(shape);
  } else if (shape.end() - at > 1 && b.draw.percent(50)) {
    *shape.erase(at) = -1;
  } else if (factor > 1) {
    *at = -1;
    shape.insert(at + b.draw.between(0, 1), factor);
  } else {
    shape.insert(shape.begin() + b.draw.between(0, rank_of(shape)), 1);
  }
  return b("reshape", {x}, {with("shape", shape)});
}

Ref slice_of(ProgramBuilder& b, Ref x, int dim, int64_t start, int64_t end) {
  Args args{with("dim", dim)};
  if (start != 0) args.items.push_back(with("start", start));
  const int64_t length = b.length(x, dim);
  if (end < length) args.items.push_back(with("end", b.draw.percent(50) ? end : end - length));
  return b("slice", {x}, args);
}

DType other_dtype(ProgramBuilder& b) {
  using enum DType;
  return b.draw.pick({Float32, Float32, Float16, BFloat16, Float64, Int32, Int64, Int8, Bool});
}

Ref view_as_other_dtype(ProgramBuilder& b, Ref x) {
  DTypes dtypes = ordered_dtypes();
  std::erase_if(dtypes, [&](DType dtype) {
    return dtype == b.dtype(x) || size_of(dtype) != size_of(b.dtype(x)) || !is_integral(dtype);
  });
  if (dtypes.empty()) throw StepRefused{};
  return b(kViewAsDtype, {x}, {with("dtype", b.draw.pick(dtypes))});
}

// What stands between two steps decides whether they still cancel.
Ref perhaps_a_step(ProgramBuilder& b, Ref x) {
  if (b.draw.percent(72)) return x;
  return b.draw.percent(65) ? elementwise_step(b, x) : step_among(b, kAlongADim, x);
}

void undo_elementwise(ProgramBuilder& b, Ref x) {
  using Pair = std::pair<const char*, const char*>;
  if (b.draw.percent(50)) {
    const auto [first, second] = b.draw.pick<Pair>({{"neg", "neg"},
                                                    {"exp", "log"},
                                                    {"log", "exp"},
                                                    {"reciprocal", "reciprocal"},
                                                    {"neg", "abs"},
                                                    {"neg", "relu"},
                                                    {"sigmoid", "logit"},
                                                    {"logical_not", "logical_not"}});
    b(second, {perhaps_a_step(b, b(first, {x}))});
  } else if (b.draw.percent(25)) {
    b.draw.percent(50) ? b("sqrt", {b("pow", {x, 2})}) : b("pow", {b("sqrt", {x}), 2});
  } else {
    const auto [first, second] =
        b.draw.pick<Pair>({{"add", "sub"}, {"sub", "add"}, {"mul", "div"}, {"div", "mul"}});
    const StepInput other = b.draw.percent(50) ? b.scalar(b.dtype(x)) : b.beside(x);
    b(second, {perhaps_a_step(b, b(first, {x, other})), other});
  }
}

void undo_movement(ProgramBuilder& b, Ref x) {
  const int dim = b.dim(x);
  const int64_t length = b.length(x, dim);
  const auto between = [&](Ref y) { return perhaps_a_step(b, y); };
  switch (b.draw.between(0, 8)) {
    case 0: {
      const Shape dims = draw_permutation(b, b.rank(x));
      Shape back(dims.size());
      for (int64_t i = 0; i < rank_of(dims); ++i) back[dims[i]] = i;
      b("permute", {between(b("permute", {x}, {with("dims", dims)}))}, {with("dims", back)});
      break;
    }
    case 1: b("reshape", {between(view_step(b, x))}, {with("shape", b.shape(x))}); break;
    case 2: {
      const Ref cast = b("to", {x}, {with("dtype", other_dtype(b))});
      b("to", {between(cast)}, {with("dtype", b.dtype(x))});
      break;
    }
    case 3: {
      Shape margins(2 * static_cast<size_t>(b.rank(x) - dim));
      margins.end()[-2] = b.draw.between(0, 2);
      margins.back() = b.draw.between(0, 2);
      const Ref padded = b("pad", {x}, {with("pad", margins)});
      slice_of(b, between(padded), dim, margins.end()[-2], margins.end()[-2] + length);
      break;
    }
    case 4: {
      Shape shape = b.shape(x);
      shape[dim] = b.draw.percent(50) ? length : b.length();
      const Ref joined = between(b.join("cat", {x, b.like({b.dtype(x), shape})}, dim));
      b.draw.percent(50)
          ? b("split", {joined}, {with("split_sizes", Shape{length, shape[dim]}), with("dim", dim)})
      : b.draw.percent(50) ? slice_of(b, joined, dim, 0, length)
                           : slice_of(b, joined, dim, length, INT64_MAX);
      break;
    }
    case 5: {
      const Ref stacked = between(b.join("stack", {x, b.like(b.type(x))}, dim));
      b("select", {stacked}, {with("dim", dim), with("index", b.draw.between(-2, 1))});
      break;
    }
    case 6: {
      const Args part{with("dim", dim), with("start", b.draw.between(0, length / 2))};
      b("slice_scatter", {x, between(b("slice", {x}, part))}, part);
      break;
    }
    case 7: {
      const Args dims{with("dims", Shape{dim})};
      const Ref flipped = b("flip", {x}, dims);
      b("flip",
        {b.draw.percent(50) ? flipped
                            : b(b.draw.pick({"cumsum", "softmax"}), {flipped}, {with("dim", dim)})},
        dims);
      break;
    }
    default: {
      const Ref expanded = between(step_among(b, {"expand", "repeat"}, x));
      step_among(b, {"sum", "mean", "amax", "select", "slice"}, expanded);
    }
  }
}

// The same values of `base`, or some of them, in memory of their own.
Ref read_of(ProgramBuilder& b, Ref base) {
  return b.draw.percent(45) ? b("clone", {base}) : elementwise_step(b, base);
}

}  // namespace

bool can_be_step(const Operator& op) {
  const bool gives_indices = op.name.starts_with("arg") || op.name == "nonzero";
  return op.family < Family::Calibration && op.family != Family::Selection && !gives_indices &&
         !op.hints.random && !op.hints.trusts_caller && !op.hints.exact_inputs &&
         !op.function.empty() && !op.name.starts_with('_');
}

const Operator& draw_operator(Draw& draw) {
  static const std::vector<const Operator*> all = [] {
    std::vector<const Operator*> ops = built_in_operators();
    std::erase_if(ops, [](const Operator* op) { return !can_be_step(*op); });
    return ops;
  }();
  if (draw.percent(10)) return *draw.pick(all);
  return find_operator(
      draw.pick(draw.percent(58) ? draw_elementwise_ops(draw) : draw_other_ops(draw)));
}

Ref elementwise_step(ProgramBuilder& b, Ref x) {
  return step_among(b, draw_elementwise_ops(b.draw), x);
}

Ref swap_dims(ProgramBuilder& b, Ref x, int first, int second) {
  if (first < 0 || second >= b.rank(x)) throw StepRefused{};
  Shape dims(b.rank(x));
  std::iota(dims.begin(), dims.end(), 0);
  std::swap(dims.at(first), dims.at(second));
  return b("permute", {x}, {with("dims", dims)});
}

Ref view_step(ProgramBuilder& b, Ref x) {
  if (b.rank(x) > 1 && b.draw.percent(35))
    return b("permute", {x}, {with("dims", draw_permutation(b, b.rank(x)))});
  return b.rank(x) == 0 || b.draw.percent(38) ? reshape_step(b, x) : step_among(b, kViewing, x);
}

void add_chain(ProgramBuilder& b) {
  const Ref x = b.recent();
  b.draw.percent(20) ? view_step(b, x) : any_step(b, draw_operator(b.draw), x);
}

void add_reuse(ProgramBuilder& b) {
  const Ref x = b.recent();
  const auto relative = [&] {
    if (b.rank(x) > 0 && b.draw.percent(35))
      return b(b.draw.pick({"sum", "mean", "amax", "amin"}), {x},
               {with("dim", b.dim(x)), kKeepdim});
    if (b.rank(x) > 1 && b.draw.percent(25)) return swap_dims(b, x, b.rank(x) - 2, b.rank(x) - 1);
    return b.draw.percent(15) ? step_among(b, {"flip", "cumsum", "softmax"}, x)
                              : elementwise_step(b, x);
  };
  std::vector<Ref> both{b.draw.percent(60) ? x : relative(), relative()};
  b.draw.shuffle(both);
  if (b.draw.percent(12)) {
    b("where", {step_among(b, {"gt", "lt", "ge", "le"}, x), both[0], both[1]});
  } else if (b.draw.percent(12)) {
    b.join("cat", both, b.dim(x));
  } else {
    b(b.draw.percent(80) ? b.draw.pick(kArithmetic) : b.draw.pick({"maximum", "minimum", "matmul"}),
      {both[0], both[1]});
  }
}

// On its own result, or once more on the same operand; with the same arguments, or others.
void add_repetition(ProgramBuilder& b) {
  const Ref x = b.recent();
  const bool may_merge = b.draw.percent(35);
  const Ref first = may_merge            ? step_among(b, kMergeable, x)
                    : b.draw.percent(30) ? view_step(b, x)
                                         : any_step(b, draw_operator(b.draw), x);
  Case again = b.c.steps[first.step];
  if (may_merge && b.draw.percent(60)) {
    again.reads.begin()->second = first;
    b.add(near_miss(b, again));
  } else if (may_merge || b.draw.percent(45)) {
    any_step(b, find_operator(again.op), first);
  } else if (b.draw.percent(60)) {
    again.reads.begin()->second = first;
    b.add(again);
  } else {
    const Ref second = b.add(b.draw.percent(25) ? again : near_miss(b, again));
    if (b.draw.percent(70)) b(b.draw.pick(kArithmetic), {first, second});
  }
}

void add_undoing(ProgramBuilder& b) {
  if (b.draw.percent(45)) b.steps_to_near_miss = static_cast<int>(b.draw.between(1, 2));
  (b.draw.percent(35) ? undo_elementwise : undo_movement)(b, b.recent());
}

// The bits of a value that was rounded have no bound, so only an input's are computed with.
void add_views(ProgramBuilder& b) {
  Ref x = b.recent();
  if (b.draw.percent(12)) {
    const DType dtype = b.dtype(x);
    const bool is_exact = x.is_input();
    x = view_as_other_dtype(b, x);
    if (b.draw.percent(50)) x = view_step(b, x);
    if (is_exact && b.draw.percent(60)) {
      step_among(b, {"bitwise_and", "bitwise_xor", "add", "gt", "amax"}, x);
      return;
    }
    std::erase_if(b.values, [&](Ref ref) {
      return b.types.of(ref).memory == b.types.of(x).memory && b.dtype(ref) != dtype;
    });
    x = b(kViewAsDtype, {x}, {with("dtype", dtype)});
  }
  for (int64_t count = b.draw.between(1, 3); count > 0; --count) x = view_step(b, x);
  if (b.draw.percent(70)) any_step(b, draw_operator(b.draw), x);
}

void add_rejoined_slices(ProgramBuilder& b) {
  const Ref x = b.recent();
  const int dim = b.dim(x);
  const int64_t length = b.length(x, dim);
  const int64_t count = std::min(b.draw.between(2, 3), length);
  Shape sizes;
  for (int64_t left = length, i = count; i > 0; left -= sizes.back(), --i)
    sizes.push_back(i == 1 || b.draw.percent(60) ? left / i : b.draw.between(1, left - i + 1));
  std::vector<Ref> parts;
  if (b.draw.percent(50)) {
    const Ref first = b("split", {x}, {with("split_sizes", sizes), with("dim", dim)});
    for (int i = 0; i < b.types.results_of(first.step); ++i) parts.push_back({first.step, i});
  } else {
    for (int64_t start = 0; const int64_t size : sizes) {
      parts.push_back(slice_of(b, x, dim, start, start + size));
      start += size;
    }
  }
  if (parts.empty()) throw StepRefused{};
  for (Ref& part : parts) part = perhaps_a_step(b, part);
  if (b.draw.percent(35)) b.draw.shuffle(parts);
  if (b.draw.percent(15)) parts.back() = b.draw.pick(parts);
  b.join(b.draw.percent(85) ? "cat" : "stack", parts, b.draw.percent(75) ? dim : b.dim(x));
}

void add_write(ProgramBuilder& b) {
  Ref base = b.recent();
  if (b.draw.percent(30)) base = b.draw.percent(50) ? b.fresh() : read_of(b, base);
  std::optional<Ref> before;
  if (b.draw.percent(40)) before = b.draw.percent(70) ? read_of(b, base) : view_step(b, base);
  Ref destination = base;
  std::optional<Ref> source;
  if (b.rank(base) > 0 && b.draw.percent(30)) {  // one part of it from another
    const int dim = b.dim(base);
    const int64_t length = b.length(base, dim);
    const int64_t size = b.draw.between(length / 2, std::max<int64_t>(length - 1, 0));
    const auto part = [&] {
      const int64_t start = b.draw.between(0, length - size);
      return slice_of(b, base, dim, start, start + size);
    };
    source = read_of(b, part());
    destination = part();
  } else {
    for (auto count = b.draw.pick({0, 0, 1, 1, 1, 2}); count > 0; --count)
      destination = view_step(b, destination);
    if (b.draw.percent(35))
      source = b.draw.percent(50) ? step_among(b, {"flip", "cumsum", "tril"}, destination)
               : b.draw.percent(50) && b.rank(destination) > 1
                   ? read_of(b, swap_dims(b, destination, 0, b.rank(destination) - 1))
                   : read_of(b, destination);
  }
  const char* op = b.draw.pick({"copy_", "copy_", "copy_", "add", "add", "mul", "sub", "fill_",
                                "zero_", "masked_fill", "clamp", "neg", "index_put", "index_put",
                                "scatter", "scatter_add", "index_add", "triu"});
  if (source && b.draw.percent(60)) op = b.draw.pick({"copy_", "copy_", "add"});
  any_step(b, find_operator(op), destination, Form::InPlace, source);
  if (before && b.draw.percent(50) && b.shape(*before) == b.shape(base)) {
    b(b.draw.pick(kArithmetic), {*before, base});
  } else if (b.draw.percent(45)) {
    any_step(b, draw_operator(b.draw), base);
  }
}

// The second write may cover the first, or only seem to.
void add_two_writes(ProgramBuilder& b) {
  const Ref base = b.draw.percent(50) ? b.fresh_float(1) : read_of(b, b.recent_float(1));
  const int dim = b.dim(base);
  const int64_t length = b.length(base, dim);
  for (int write = 0; write < 2; ++write) {
    const int64_t start = b.draw.between(0, write == 0 ? length / 2 : length / 4);
    Args part{with("dim", dim), with("start", start)};
    if (b.draw.percent(write == 0 ? 70 : 30))
      part.items.push_back(with("end", b.draw.between(std::min(start + 1, length), length)));
    if (b.draw.percent(35)) part.items.push_back(with("step", 2));
    any_step(b, find_operator(b.draw.pick({"copy_", "copy_", "fill_", "zero_", "add"})),
             b("slice", {base}, part), Form::InPlace);
  }
}

void add_cast(ProgramBuilder& b) {
  Ref x = b.recent();
  if (b.draw.percent(40)) x = any_step(b, draw_operator(b.draw), x);
  const Ref cast = b("to", {x}, {with("dtype", other_dtype(b))});
  const Ref result = b.draw.percent(25) ? b("to", {cast}, {with("dtype", other_dtype(b))})
                                        : any_step(b, draw_operator(b.draw), cast);
  if (b.draw.percent(30)) b("to", {result}, {with("dtype", b.dtype(x))});
}

void add_constants(ProgramBuilder& b) {
  Ref x = b.recent();
  const auto constant = [&]() -> StepInput {
    if (b.draw.percent(55)) return b.scalar(b.dtype(x));
    Ref made;
    if (b.rank(x) > 0 && b.draw.percent(35)) {
      const int64_t start = b.draw.between(-2, 2);
      const int64_t step = b.draw.pick({1, 1, 2, -1});
      made = b(
          "arange", {x},
          {with("start", start), with("end", start + step * b.length(x, -1)), with("step", step)});
    } else {
      made = b(b.draw.pick({"full", "full_like"}), {x, b.draw.pick({0, 0, 1, 1, -1, 2})});
    }
    return b.draw.percent(60) ? made : any_step(b, draw_operator(b.draw), made);
  };
  for (int64_t count = b.draw.between(1, 3); count > 0; --count) {
    std::vector<StepInput> both{x, constant()};
    if (b.draw.percent(25)) std::swap(both[0], both[1]);
    x = b(b.draw.percent(85) ? b.draw.pick(kArithmetic) : b.draw.pick({"pow", "maximum", "gt"}),
          both);
  }
}

// Rules of logic that hold for numbers do not for NaN, so its operands often have special values.
void add_masks(ProgramBuilder& b) {
  const Ref x = b.draw.percent(60) ? b.with_special_values(b.fresh_float(0)) : b.recent();
  const auto compared = [&] {
    return b(b.draw.pick({"lt", "le", "gt", "ge", "eq", "ne"}),
             {x, b.draw.percent(50) ? b.scalar(b.dtype(x)) : b.beside(x)});
  };
  Ref mask = compared();
  if (b.draw.percent(30)) mask = b(b.draw.pick({"logical_and", "bitwise_or"}), {mask, compared()});
  if (b.draw.percent(50)) mask = b(b.draw.pick({"logical_not", "bitwise_not"}), {mask});
  if (b.draw.percent(45)) {
    b("where", {mask, x, b.draw.percent(50) ? b.scalar(b.dtype(x)) : b.beside(x)});
  } else if (b.draw.percent(60)) {
    b.draw.percent(50) ? b("mul", {x, mask}) : step_among(b, {"sum", "any", "all", "to"}, mask);
  }
}

// A factor or an offset can be moved across some steps, but only for some signs and shapes.
void add_scaled_step(ProgramBuilder& b) {
  const Ref x = b.recent_float(1);
  Shape constant_along = b.shape(x);
  constant_along[b.dim(x)] = 1;
  const StepInput other =
      b.draw.percent(60) ? b.scalar(b.dtype(x)) : StepInput(b.like({b.dtype(x), constant_along}));
  const Ref scaled = b(b.draw.pick({"mul", "mul", "div", "add", "sub"}), {x, other});
  step_among(b, b.draw.percent(70) ? kReducing : draw_other_ops(b.draw), scaled);
}

void add_fusion(ProgramBuilder& b) {
  Ref x = b.recent();
  if (b.draw.percent(75)) x = b.draw.percent(70) ? elementwise_step(b, x) : view_step(b, x);
  // A step along a dimension may or may not commute with one that moves elements.
  if (b.draw.percent(20)) x = step_among(b, {"flip", "flip", "pad", "cat", "repeat", "tril"}, x);
  x = step_among(b, b.draw.percent(12) ? kAlongADim : draw_other_ops(b.draw), x);
  if (b.draw.percent(80)) b.draw.percent(75) ? elementwise_step(b, x) : view_step(b, x);
}

}  // namespace opsieve
