// topk and sort. Any valid answer passes, and judging takes time in proportion to the input.
#include <algorithm>
#include <functional>
#include <utility>

#include "ops/declarations.h"
#include "ops/geometry/lengths.h"
#include "ops/gradient/backward.h"
#include "ops/hard_values.h"
#include "ops/planning.h"
#include "ops/selection/selecting.h"
#include "ops/tensor_rows.h"

namespace opsieve {
namespace {

Plan plan_selection(const Case& c) {
  const Tensor& input = *c.tensor(0);
  const Selecting selecting(c);
  if (!dims_of(c)) return {.invalid = "dim is out of range"};
  if (selecting.count < 0 || selecting.count > selecting.length)
    return {.invalid = "k is out of range"};
  if (is_complex(input.dtype)) return {.meaningless = "complex numbers have no order"};
  Shape shape = input.shape;
  if (!shape.empty()) shape[selecting.dim] = selecting.count;
  if (c.is_gradient() && shape.empty() && selecting.count == 0)
    return {.meaningless = "its 0-dim result holds nothing"};
  // The overload with `stable` takes nothing by position.
  const bool mixes = c.positional && c.args.find("stable") != nullptr && c.args.size() > 1;
  Plan plan{.may_raise = mixes,
            .common = input.dtype,
            .results = {{input.dtype, shape}, {DType::Int64, shape}}};
  for (size_t i = 0; i < c.out.size(); ++i) {
    if (c.out[i].dtype != plan.results[i].dtype) return {.invalid = "an out has the wrong dtype"};
  }
  return complete(c, std::move(plan));
}

class SelectionReference final : public Reference {
 public:
  SelectionReference(const Context& context, const Selecting& selecting)
      : input_(context.staged.input(0)),
        accuracy_(context.accuracy),
        largest_(selecting.largest),
        sorted_(selecting.sorted),
        stable_(selecting.stable),
        k_(selecting.count) {
    // A 0-dim input gives 0-dim results even for k = 0, where they can hold nothing.
    vacuous_ = input_.shape.empty() && k_ == 0;
    if (input_.shape.empty()) input_.shape = input_.strides = {1};
    const int dim = selecting.dim;
    n_ = std::exchange(input_.shape[dim], 1);
    step_ = input_.strides[dim];
    inner_ = numel({input_.shape.begin() + dim, input_.shape.end()});
  }

  Accepted accepted(int output, int64_t index) override {
    if (vacuous_) return {.any = true};
    const int64_t row = index / (inner_ * k_) * inner_ + index % inner_;
    start_row(row);
    return accept(output, index / inner_ % k_);
  }

  void judge(const std::vector<Result>& results, Tally& tally) override {
    if (vacuous_) tally.elements = tally.vacuous = 2;
    for (int64_t row = 0; k_ > 0 && row < input_.numel(); ++row) {
      start_row(row);
      const int64_t first = row / inner_ * k_ * inner_ + row % inner_;
      const std::optional<Flaw> flaw = find_flaw(results, first);
      const bool excused = flaw && accuracy_.saturate && row_has_nan();
      tally.elements += 2 * k_ - (flaw && !excused ? 1 : 0);
      tally.vacuous += excused ? 2 * k_ : 0;
      if (!flaw || excused) continue;
      const int64_t index = first + flaw->place * inner_;
      const Result& got = results[flaw->output];
      // Saying what was right costs a selection, so it is done for the first wrong row alone.
      tally.reject(flaw->output, index, load(got.dtype, got.address(index)),
                   tally.first ? Accepted{} : accept(flaw->output, flaw->place), flaw->manner);
    }
  }

 private:
  struct Flaw {
    int output;
    int64_t place;
    const char* manner;
  };

  void start_row(int64_t row) {
    row_ = input_.address(offset_of(row, input_.shape, input_.strides));
  }
  const std::byte* element(int64_t i) const { return row_ + i * step_ * size_of(input_.dtype); }

  // Greater for an element that is chosen sooner. NaN is the greatest value, and -0 ties with 0.
  int64_t key(const std::byte* at) const {
    int64_t key = 0;
    if (is_integral(input_.dtype)) {
      key = load_integer(input_.dtype, at);
    } else {
      double value = load_float(input_.dtype, at);
      if (accuracy_.flush_subnormals || accuracy_.saturate) value = as_the_device_sees(value);
      const auto bits = std::bit_cast<int64_t>(std::abs(value));
      key = std::isnan(value) ? INT64_MAX : value < 0 ? -bits : bits;
    }
    return largest_ ? key : ~key;
  }

  double as_the_device_sees(double value) const {
    const FloatLimits& limits = float_limits(input_.dtype);
    if (accuracy_.flush_subnormals && std::abs(value) < limits.min_normal) return 0;
    return accuracy_.saturate && std::isinf(value) ? std::copysign(limits.max, value) : value;
  }

  // A saturating chip may order NaN as 0.
  bool row_has_nan() const {
    for (int64_t i = 0; i < n_; ++i) {
      if (std::isnan(load(input_.dtype, element(i)).re)) return true;
    }
    return false;
  }

  std::optional<Flaw> find_flaw(const std::vector<Result>& results, int64_t first) {
    taken_.assign(n_, false);
    int64_t weakest = INT64_MAX;
    int64_t weakest_place = 0;
    int64_t previous = -1;
    for (int64_t place = 0; place < k_; ++place) {
      const int64_t value = key(results[0].address(first + place * inner_));
      const auto i = load_as<int64_t>(results[1].address(first + place * inner_));
      if (i < 0 || i >= n_ || taken_[i] || key(element(i)) != value)
        return Flaw{1, place, "a wrong index"};
      if (sorted_ && value > weakest) return Flaw{0, weakest_place, "values out of order"};
      if (stable_ && value == weakest && i < previous) return Flaw{1, place, "ties out of order"};
      previous = i;
      if (value < weakest) weakest_place = place;
      weakest = std::min(weakest, value);
      taken_[i] = true;
    }
    for (int64_t i = 0; i < n_; ++i) {
      if (key(element(i)) > weakest && !taken_[i])
        return Flaw{0, weakest_place, "the wrong values"};
    }
    return std::nullopt;
  }

  // The values that may stand at a place of the current row, or their indices.
  Accepted accept(int output, int64_t place) const {
    constexpr size_t kMaxListed = 64;
    std::vector<int64_t> keys(n_);
    for (int64_t i = 0; i < n_; ++i) keys[i] = key(element(i));
    const auto nth = keys.begin() + (sorted_ ? place : k_ - 1);
    std::nth_element(keys.begin(), nth, keys.end(), std::greater<>());

    // Under `stable`, only one of the ties belongs at this place.
    int64_t ties_before =
        place - std::count_if(keys.begin(), nth, [&](int64_t key) { return key > *nth; });
    Accepted accepted;
    for (int64_t i = 0; i < n_ && accepted.integers.size() + accepted.intervals.size() < kMaxListed;
         ++i) {
      if (sorted_ ? key(element(i)) != *nth : key(element(i)) < *nth) continue;
      if (stable_ && ties_before-- != 0) continue;
      accepted.truth = output == 0 ? load(input_.dtype, element(i)) : Number::of_int(i);
      accepted.exact = accepted.truth.wide();
      if (accepted.truth.is_integral()) {
        accepted.add_integer(accepted.truth.integer);
      } else {
        accepted.add(accepted.truth.re);
      }
    }
    return accepted;
  }

  View input_;  // the first element of each row
  Accuracy accuracy_;
  bool largest_;
  bool sorted_;
  bool stable_;
  bool vacuous_ = false;
  int64_t k_;
  int64_t n_ = 0;
  int64_t step_ = 0;   // between the elements of an input row
  int64_t inner_ = 0;  // between those of a result row
  const std::byte* row_ = nullptr;
  std::vector<bool> taken_;
};

// Each place of the result sends its gradient to the element that it took. Equal values may take
// each other's places, unless the sort is stable.
void differentiate_selection(Backward& call) {
  const Selecting selecting(call.c);
  const Rows rows(call.forward);
  const Shape& shape = call.forward.shape();
  const int64_t inner = shape.empty() ? 1 : numel({shape.begin() + selecting.dim + 1, shape.end()});
  const bool exact = selecting.stable && call.math.reads_exactly();
  call.accumulate(0, Adding::InWorkingPrecision);
  for (int64_t row = 0; row < rows.count(); ++row) {
    std::vector<int64_t> places = rows.places(row);
    const auto key = [&](int64_t place) {
      const Enclosure x = call.read(0, place);
      return std::pair(std::isnan(x.truth), x.contains_zero() || std::isnan(x.truth) ? 0 : x.truth);
    };
    std::ranges::stable_sort(places, [&](int64_t a, int64_t b) {
      return selecting.largest ? key(b) < key(a) : key(a) < key(b);
    });
    const auto count = static_cast<size_t>(selecting.count);
    for (size_t first = 0, end = 0; first < count; first = end) {
      // Where the order is open, so is everything that is taken.
      end = selecting.sorted ? first + 1 : count;
      while (!exact && end < places.size() && key(places[end]) == key(places[end - 1])) ++end;
      std::vector<Enclosure> terms;
      for (size_t i = first; i < std::min(end, count); ++i)
        terms.push_back(call.grad(
            (row / inner * selecting.count + static_cast<int64_t>(i)) * inner + row % inner));
      call.share(0, std::span(places).subspan(first, end - first), terms);
    }
  }
}

Arg draw_count(Draw& draw, const Param& /*param*/, Case& c) {
  const int64_t n = row_length(c);
  const auto k = draw.weighted<int64_t>(
      {{1, 0}, {3, 1}, {3, n}, {4, draw.between(1, 8)}, {7, draw_length(draw, n)}});
  return Number::of_int(std::min(k, n));
}

// How many to take from a row: from 0 to its length.
constexpr ArgKind kCountArg{
    .draw = draw_count,
    .draw_invalid = [](Draw& draw, const Param&, const Case& c) -> Arg {
      const int64_t past = row_length(c) + 1;
      return Number::of_int(draw.pick<int64_t>({-1, past, past, (int64_t{1} << 32) + 1}));
    },
    .classes = [](const Param&) -> ArgClasses {
      return {class_of_numbers("0", [](double k) { return k == 0; }), {"above 0"}};
    },
    .is_size = true,
    .refit =
        [](const Param& param, Case& c) {
          if (c.args.integer(param.name, 0) > length_along_dim(c))
            c.args.set(param.name, Number::of_int(length_along_dim(c)));
        },
};

void draw_rows_to_select_from(Draw& draw, const ShapeLimits& limits, const LoopNest& loops,
                              Case& c) {
  draw_from_axes(draw, limits, loops, c);
  const int64_t k = limits.fixed.integer("k", 0);
  if (k <= length_along_dim(c)) return;
  Tensor& input = *c.tensor(0);
  if (input.rank() == 0) set_shape(input, {1});
  set_length(input, dim_of(c), k + std::max<int64_t>(length_along_dim(c) - 1, 0));
}

Operator selection(const char* name, const char* summary, std::vector<Param> params) {
  return {
      .name = name,
      .summary = summary,
      .family = Family::Selection,
      .slots = {{.draw_hard = draw_ties}},
      .geometry = along_dim({.draw = draw_rows_to_select_from}),
      .params = std::move(params),
      .dtypes = ordered_dtypes(),
      .results = {"values", "indices"},
      .has_method = true,
      .has_out = true,
      .plan = plan_selection,
      .reference =
          [](const Context& context) {
            return std::make_unique<SelectionReference>(context, Selecting(context.c));
          },
      .gradient = differentiate_selection,
  };
}

}  // namespace

Operators selection_operators() {
  const Param dim = dim_param(Number::of_int(-1));
  return {
      selection("topk", "the k greatest or least values along a dimension, and their indices",
                {required({"k", &kCountArg}), dim, flag_param("largest", true),
                 flag_param("sorted", true)}),
      selection("sort", "the values along a dimension in order, and their indices",
                {dim, flag_param("descending", false), keyword_only(flag_param("stable", false))}),
  };
}

}  // namespace opsieve
