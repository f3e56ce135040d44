// vector_norm, cdist and pdist.
#include "numerics/norm.h"
#include "numerics/sum.h"
#include "ops/declarations.h"
#include "ops/gradient/backward.h"
#include "ops/planning.h"
#include "ops/tensor_rows.h"

namespace opsieve {
namespace {

bool is_usual_order(double p) {
  return std::isinf(p) || p == 0 || (std::abs(p) >= 0.25 && std::abs(p) <= 16);
}

// The derivatives of a norm by each element. Where it has a kink they hold every subgradient.
std::vector<Enclosure> norm_slopes(const Backward& call, std::span<const Enclosure> vector, Wide p,
                                   const Enclosure& norm) {
  std::vector<Enclosure> slopes(vector.size());
  std::vector<Enclosure> sizes;
  for (const Enclosure& x : vector) sizes.push_back(p > 0 ? absolute(x) : -absolute(x));
  const std::vector<int64_t> tied =
      std::isinf(p) ? places_of_greatest(sizes) : std::vector<int64_t>{};
  for (const int64_t i : tied) {
    const bool is_open = call.forward.accuracy.any_subgradient && vector[i].contains_zero();
    const Enclosure sign = is_open ? Enclosure{0, -1, 1} : sign_of(vector[i]);
    slopes[i] = tied.size() == 1 ? sign : hull(sign, {});
  }
  if (std::isinf(p) && tied.empty()) std::ranges::fill(slopes, unbounded(NAN));
  for (size_t i = 0; p != 0 && !std::isinf(p) && i < vector.size(); ++i) {
    // PyTorch documents the subgradient of least norm, which at the origin is 0.
    const bool at_kink =
        p >= 1 &&
        (p == 1 ? vector[i].magnitude() == 0
                : std::ranges::all_of(sizes, [](const Enclosure& x) { return x.hi == 0; }));
    slopes[i] = !at_kink ? p_norm_slope(call.steps, vector[i], call.math.stored(norm), p)
                : call.forward.accuracy.any_subgradient ? unbounded(0)
                                                        : Enclosure{};
    if (at_kink && p != 1) return std::vector(vector.size(), slopes[i]);
  }
  return slopes;
}

Plan plan_vector_norm(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const double p = number_of(c, "ord").real();
  const auto dims = dims_of(c);
  if (is_integral(input.dtype)) return {.invalid = "the input is not of a float dtype"};
  if (!dims) return kBadDim;
  if (!is_usual_order(p) || (input.numel() == 0 && (p < 0 || std::isinf(p))))
    return {.meaningless = "there is no oracle for this ord here"};
  if (p == 0 && c.is_gradient()) return {.meaningless = "a count has no gradient"};
  return returning(c, input.dtype, reduced_shape(c, *dims));
}

// The 2-norm of a whole gradient, as a dot product: a list of its enclosures would not fit in
// memory.
Enclosure long_euclidean_norm(const Arithmetic& math, const Rows& rows, int64_t row) {
  Sum squares(math, rows.length());
  rows.each(row, [&](const Element& x) { squares.add_product(x, x); });
  const Enclosure total = math.widened(squares.total(), 2 * math.accuracy().ulps);
  return math.sqrt(std::isnan(total.lo) ? total : clamped(total, 0, INFINITY));
}

void vector_norm(const Context& context, Answers& answers) {
  constexpr int64_t kLong = 1 << 14;
  const Arithmetic& math = context.math;
  const Rows rows(context);
  const Wide p = number_of(context.c, "ord").wide();
  for (const int64_t row : answers.rows(rows.shape(), 8 * rows.length())) {
    answers.real(row, p == 2 && rows.length() > kLong ? long_euclidean_norm(math, rows, row)
                                                      : p_norm(math, rows.read(math, row), p));
  }
}

void differentiate_vector_norm(Backward& call) {
  const Rows rows(call.forward);
  const Wide p = number_of(call.c, "ord").wide();
  for (int64_t row = 0; row < rows.count(); ++row) {
    const std::vector<int64_t> places = rows.places(row);
    const std::vector<Enclosure> x = rows.read(call.math, row);
    const std::vector<Enclosure> slopes = norm_slopes(call, x, p, p_norm(call.math, x, p));
    for (size_t i = 0; i < x.size(); ++i) {
      // grad / norm^(p - 1) may underflow before it meets |x|^(p - 1).
      const Wide power =
          std::isinf(p) || p == 1 || x[i].contains_zero() ? 0 : std::pow(x[i].magnitude(), p - 1);
      call.set(0, places[i], call.steps.widened(call.chain(call.grad(row), slopes[i]), 0, power));
    }
  }
}

// The rows of the first and the last input, in the pairs that the result has.
class RowPairs {
 public:
  explicit RowPairs(const Context& context)
      : math_(context.math),
        first_(dense_input(context, 0)),
        second_(dense_input(context, context.c.inputs.size() - 1)),
        p_(number_of(context.c, "p").wide()),
        is_cdist_(context.c.inputs.size() == 2),
        rows_(context.c.tensor(0)->shape.end()[-2]),
        others_(context.c.input_tensors().back()->shape.end()[-2]),
        width_(context.c.tensor(0)->shape.back()) {
    constexpr int64_t kMostWithoutProduct = 25;  // rows, as cdist documents
    const Arg& mode = arg_of(context.c, "compute_mode");
    by_product_ =
        is_cdist_ && p_ == 2 && mode != Arg("donot_use_mm_for_euclid_dist") &&
        (mode == Arg("use_mm_for_euclid_dist") || std::max(rows_, others_) > kMostWithoutProduct);
  }

  // Where the two rows of an element of the result start.
  std::pair<int64_t, int64_t> starts(int64_t index) const {
    if (is_cdist_)
      return {index / others_ * width_,
              (index / others_ / rows_ * others_ + index % others_) * width_};
    int64_t row = 0;
    for (; index >= rows_ - 1 - row; ++row) index -= rows_ - 1 - row;
    return {row * width_, (row + 1 + index) * width_};
  }

  std::vector<Enclosure> difference(int64_t index) const {
    const auto [a, b] = starts(index);
    std::vector<Enclosure> all(width_);
    for (int64_t i = 0; i < width_; ++i)
      all[i] = math_.sub(math_.read(first_[a + i]), math_.read(second_[b + i]));
    return all;
  }

  // By a matrix product it is the root of |a|² + |b|² - 2·a·b, whose terms cancel.
  Enclosure distance(int64_t index) const {
    const std::vector<Enclosure> apart = difference(index);
    Enclosure direct = p_norm(math_, apart, p_);
    // Nothing says whether a NaN counts as a difference.
    direct.or_nan |=
        std::ranges::any_of(apart, [](const Enclosure& x) { return std::isnan(x.truth); });
    if (!by_product_) return direct;
    const auto [a, b] = starts(index);
    Wide size = 0;
    for (int64_t i = 0; i < width_; ++i)
      size += std::pow(
          first_[a + i].enclosure().magnitude() + second_[b + i].enclosure().magnitude(), 2);
    if (!(size < math_.working().max)) return unbounded(direct.truth);
    return math_.sqrt(
        clamped(math_.widened(math_.square(direct), size, 2 * width_ + 4), 0, INFINITY));
  }

  void differentiate(Backward& call) const {
    const size_t last = call.c.inputs.size() - 1;
    for (const size_t input : {size_t{0}, last}) call.accumulate(input, Adding::InWorkingPrecision);
    for (int64_t index = 0, count = numel(call.forward.shape()); index < count; ++index) {
      const auto [a, b] = starts(index);
      const Enclosure norm = distance(index);
      const std::vector<Enclosure> slopes = norm_slopes(call, difference(index), p_, norm);
      for (int64_t i = 0; i < width_; ++i) {
        // The product's gradient is a·Σ(g/d) - Σ(g/d)·b.
        const Wide size =
            (std::abs(first_[a + i].value.re) + std::abs(second_[b + i].value.re)) / norm.lo;
        const Enclosure term = call.chain(
            call.grad(index),
            by_product_ ? math_.widened(slopes[i], size, std::max(rows_, others_) + 4) : slopes[i]);
        call.add(0, a + i, term);
        call.add(last, b + i, -term);
      }
    }
  }

  int64_t terms() const { return 8 * width_ + (is_cdist_ ? 0 : rows_); }

 private:
  const Arithmetic& math_;
  DenseInput first_;
  DenseInput second_;
  Wide p_;
  bool is_cdist_;
  int64_t rows_;
  int64_t others_;
  int64_t width_;
  bool by_product_;
};

Plan plan_distances(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const bool is_cdist = c.inputs.size() == 2;
  const double p = number_of(c, "p").real();
  if (p < 0) return {.invalid = "p is negative"};
  if (input.rank() < 2 ||
      (is_cdist ? c.tensor(1)->rank() < 2 || c.tensor(1)->shape.back() != input.shape.back()
                : input.rank() > 2))
    return kBadShapes;
  if (!conforms(c) || !is_usual_order(p) || input.shape.back() == 0)
    return {.meaningless = "the batches differ, the rows are empty, or p is unusual"};
  const int64_t rows = input.shape.end()[-2];
  if (rows > INT32_MAX) return {.meaningless = "the size of the result overflows"};
  return returning(c, input.dtype,
                   is_cdist ? LoopNest(c).shape_of("*pr") : Shape{rows * (rows - 1) / 2});
}

Operator distances(Operator op) {
  op.family = Family::Reduction;
  op.geometry.slices_agree = false;
  op.params.insert(op.params.begin(), real_param("p", {2, 2, 1, INFINITY, 0, 3, 0.5, 1.5}));
  op.dtypes = {DType::Float32, DType::Float64};
  op.hints.moderate = true;
  op.plan = plan_distances;
  op.reference = by_formula([](const Context& context, Answers& answers) {
    const RowPairs pairs(context);
    for (const int64_t index : answers.elements(pairs.terms()))
      answers.real(index, pairs.distance(index));
  });
  op.gradient = [](Backward& call) { RowPairs(call.forward).differentiate(call); };
  op.largest = 1 << 13;
  return op;
}

constexpr std::array kComputeModes{"use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist",
                                   "donot_use_mm_for_euclid_dist"};

bool from_cdist(Case& c) {
  const int64_t mode = c.op == "_euclidean_dist" ? 1 : c.args.integer("compute_mode", 0);
  c.args.set("compute_mode", kComputeModes[std::clamp<int64_t>(mode, 0, 2)]);
  return true;
}

}  // namespace

Operators distance_operators() {
  Operator norm =
      reduction({.name = "vector_norm",
                 .summary = "the ord-norm over some dimensions",
                 .params = {real_param("ord", {2, 2, 1, INFINITY, -INFINITY, 0, 3, 0.5, -1}),
                            dims_param(), keepdim_param()},
                 .dtypes = float_dtypes(),
                 .function = "torch.linalg.vector_norm",
                 .aten = {{"linalg_vector_norm"}, {"norm", renaming("p=ord"), true}},
                 .plan = plan_vector_norm,
                 .reference = by_formula(vector_norm),
                 .gradient = differentiate_vector_norm,
                 .largest = 2 * kLargestEnclosed});
  norm.has_method = false;
  return {
      norm,
      distances(
          {.name = "cdist",
           .summary = "the distance from each row of a to each of b",
           .slots = {{"x1", "*pm"}, {"x2", "*rm"}},
           .geometry = {.result_axes = "*pr", .max_batch = 2},
           .params = {mode_param("compute_mode", {kComputeModes.begin(), kComputeModes.end()})},
           .aten = {{"_cdist_forward _euclidean_dist", from_cdist, true}}}),
      distances({.name = "pdist",
                 .summary = "the distance between each two rows",
                 .slots = {{.axes = "nm"}},
                 .geometry = {.result_axes = "."},
                 .function = "torch.nn.functional.pdist",
                 .aten = {{"_pdist_forward"}}}),
  };
}

}  // namespace opsieve
