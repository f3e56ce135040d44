// References as functions from enclosures to enclosures, and the quick path of judging.
#include <cmath>

#include "core/contents.h"
#include "core/io/case_file.h"
#include "ops/evaluate.h"
#include "ops/signature.h"
#include "oracles/profile.h"
#include "properties/property.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

using Enclosed = std::vector<EnclosedTensor>;

Accuracy accuracy_of(const Case& c, const std::string& profile = "default") {
  return Profile::load(profile).accuracy(c.op, find_operator(c.op).plan(c).common);
}

bool has_results(const Case& c) {
  const Plan plan = find_operator(c.op).plan(c);
  return plan.invalid.empty() && plan.meaningless.empty() && !plan.unspecified;
}

bool holds(const Enclosure& outer, const Enclosure& inner, Wide unit = 0x1p-16) {
  if (outer.lo == -INFINITY && outer.hi == INFINITY) return true;
  if ((inner.or_nan || std::isnan(inner.lo)) && !outer.or_nan && !std::isnan(outer.lo))
    return false;
  // The ends are rounded to long double, and a bound overstates the errors of errors a little.
  const Wide slack = outer.is_finite() && inner.is_finite()
                         ? 0x1p-61 * outer.magnitude() + unit * (inner.hi - inner.lo)
                         : 0;
  return std::isnan(inner.lo) || (outer.lo - slack <= inner.lo && inner.hi <= outer.hi + slack);
}

std::string text_of(const Enclosure& x) {
  return testing::PrintToString(std::array{x.truth, x.lo, x.hi}) + (x.or_nan ? " or nan" : "");
}

// A case whose float and boolean inputs have been widened, from a few ULPs to across zero.
class Widened {
 public:
  Widened(const Case& c, uint64_t seed) : c_(c), seed_(seed), inputs_(c.inputs.size()) {
    const double scale = std::array{0x1p-21, 0x1p-7, 0.3, 3.0}[seed % 4];
    for (size_t i = 0; i < c.inputs.size(); ++i) {
      const Tensor* tensor = c.tensor(i);
      if (tensor == nullptr) continue;
      const DType dtype = tensor->dtype;
      if (category(dtype) != Category::Float && dtype != DType::Bool) continue;
      EnclosedTensor& input = inputs_[i].emplace(EnclosedTensor{dtype, tensor->shape});
      for (const Number& value : tensor->values()) {
        Enclosure& x = input.elements.emplace_back(Enclosure{value.wide()});
        if (dtype == DType::Bool && next() < 0.1) x = {x.truth, 0, 1};
        if (dtype == DType::Bool || !value.is_finite() || next() < 0.2) continue;
        const double radius = scale * (value.re == 0 ? 1 : std::abs(value.re));
        // Past the ends of an 8-bit float may lie NaN, and one of them has no sign.
        const double most = is_float8(dtype) ? float_limits(dtype).max : INFINITY;
        const double least = info(dtype).is_signed ? -most : 0;
        x.lo = round_to(std::max(value.re - radius * next(), least), dtype);
        x.hi = round_to(std::min(value.re + radius * next(), most), dtype);
        x.either_zero = true;
      }
    }
  }

  std::vector<const EnclosedTensor*> inputs() const {
    std::vector<const EnclosedTensor*> all;
    all.reserve(inputs_.size());
    for (const auto& input : inputs_) all.push_back(input ? &*input : nullptr);
    return all;
  }

  // The call on values inside the enclosures, often at their ends.
  Case point() {
    Case c = c_;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i]) continue;
      Values values;
      for (const Enclosure& x : inputs_[i]->elements) {
        const double where = 3 * next() - 1;
        const bool at_end = where <= 0 || where >= 1 || !x.is_finite() || x.lo == x.hi;
        const Wide value = at_end ? (where < 0.5 ? x.lo : x.hi) : x.lo + where * (x.hi - x.lo);
        values.push_back(cast(Number::of_float(static_cast<double>(value)), inputs_[i]->dtype));
      }
      c.tensor(i)->contents = {values};
      c.tensor(i)->strides = contiguous_strides(inputs_[i]->shape);
      c.tensor(i)->storage.clear();
    }
    return c;
  }

 private:
  double next() { return static_cast<double>(random_word(seed_, drawn_++) >> 11) * 0x1p-53; }

  Case c_;
  uint64_t seed_;
  int64_t drawn_ = 0;
  std::vector<std::optional<EnclosedTensor>> inputs_;
};

TEST(Enclosures, ThoseOfWidenedInputsHoldThoseOfThePointsInside) {
  const Names without_bounds{"topk",      "sort",  "ifmr",  "_int_mm",       "full",
                             "full_like", "fill_", "zero_", "_foreach_zero_"};
  const Names profiles = Profile::built_in();
  for (const Operator& op : all_operators()) {
    if (op.family == Family::Own) continue;
    uint64_t seed = 0;
    int64_t bounded = 0;
    for (const Case& c : sample(op, {.max_elements = 24}, 8, 0, 60)) {
      if (!has_results(c)) continue;
      const std::string& profile = profiles[++seed % profiles.size()];
      const Accuracy accuracy = accuracy_of(c, profile);
      Widened widened(c, seed);
      const Enclosed outer = evaluate(c, widened.inputs(), accuracy);
      // This one adds in 16 bits, so the errors of its errors are as coarse.
      const bool is_coarse = op.name == "interpolate_backward" && is_half(outer[0].dtype);
      for (int round = 0; round < 3; ++round) {
        const Case point = widened.point();
        if (!has_results(point)) continue;
        const Enclosed inner = evaluate(point, {}, accuracy);
        for (size_t output = 0; output < outer.size(); ++output) {
          for (size_t i = 0; i < outer[output].elements.size(); ++i) {
            const Enclosure& wide = outer[output].elements[i];
            const Enclosure& narrow = inner[output].elements[i];
            ASSERT_TRUE(holds(wide, narrow, is_coarse ? 0x1p-8 : 0x1p-16))
                << text_of(wide) << " lacks " << text_of(narrow) << " at " << i << " under "
                << profile << " in " << to_json(point);
            bounded += wide.is_finite() && wide.lo < wide.hi ? 1 : 0;
          }
        }
      }
    }
    if (std::ranges::count(without_bounds, op.name) == 0 && !op.hints.exact_inputs) {
      EXPECT_GT(bounded, 0) << op.name;
    }
  }
}

Case call_on_tensors(const std::string& op, const std::vector<Tensor>& tensors,
                     const Args& args = {}) {
  return admit({.op = op, .args = args, .inputs = {tensors.begin(), tensors.end()}});
}

EnclosedTensor result_of(const Case& c, const std::vector<const EnclosedTensor*>& inputs = {}) {
  return evaluate(c, inputs, accuracy_of(c)).at(0);
}

// A tensor that only stands for enclosures.
Tensor placeholder(const EnclosedTensor& enclosed) {
  return make_tensor(enclosed.dtype, enclosed.shape, {Number{}});
}

TEST(Enclosures, AChainHoldsWhatAKernelComputesAndRejectsMistakes) {
  constexpr int64_t kSide = 8;
  const auto matrix = [](uint64_t seed) {
    std::vector<double> values(kSide * kSide);
    for (int64_t i = 0; i < kSide * kSide; ++i)
      values[i] = static_cast<double>(random_word(seed, i) >> 11) * 0x1p-52 - 1;
    return make_tensor(DType::Float32, {kSide, kSide}, {floats(values)});
  };
  const Tensor a = matrix(1);
  const Tensor b = matrix(2);
  const Tensor c = matrix(3);
  const EnclosedTensor product = result_of(call_on_tensors("mm", {a, b}));
  const EnclosedTensor gate =
      result_of(call_on_tensors("silu", {placeholder(product)}), {&product});
  const EnclosedTensor y = result_of(call_on_tensors("mul", {placeholder(gate), c}), {&gate});

  int64_t rejected = 0;
  for (int64_t i = 0; i < kSide * kSide; ++i) {
    const auto chain = [&]<typename Real>(Real sum) {
      for (int64_t k = 0; k < kSide; ++k)
        sum += static_cast<Real>(a.at(i / kSide * kSide + k).re) *
               static_cast<Real>(b.at(k * kSide + i % kSide).re);
      return sum / (1 + std::exp(-sum)) * static_cast<Real>(c.at(i).re);
    };
    const Enclosure& bound = y.elements[i];
    EXPECT_NEAR(static_cast<double>(bound.truth), chain(0.0), 1e-14);
    EXPECT_TRUE(holds(bound, {chain(0.0)}) && holds(bound, {chain(0.0F)})) << text_of(bound);
    EXPECT_FALSE(holds(bound, {chain(0.0) * 1.01}));
    rejected += holds(bound, {round_to(chain(0.0), DType::Float16)}) ? 0 : 1;
  }
  EXPECT_GT(rejected, kSide * kSide * 3 / 4);
}

TEST(Enclosures, AHalfPrecisionIntermediateMayBeRoundedOrNot) {
  const Tensor third = vector_of(DType::BFloat16, floats({3}));
  const Enclosure x = result_of(call_on_tensors("reciprocal", {third})).elements[0];
  EXPECT_TRUE(holds(x, {1.0F / 3}) && holds(x, {round_to(1.0 / 3, DType::BFloat16)}));
  EXPECT_FALSE(holds(x, {0.3333}));
}

TEST(Enclosures, AnOpenComparisonTakesBothBranchesAndASettledOneTakesOne) {
  const EnclosedTensor x{DType::Float32, {2}, {{0.1, -0.1, 0.2}, {0.1, 0.05, 0.2}}};
  const auto both = [](double value) { return vector_of(DType::Float32, floats({value, value})); };
  const EnclosedTensor mask = result_of(call_on_tensors("gt", {placeholder(x), both(0)}), {&x});
  const EnclosedTensor y =
      result_of(call_on_tensors("where", {placeholder(mask), both(5), both(7)}), {&mask});
  EXPECT_EQ(text_of(y.elements[0]), text_of({5, 5, 7}));
  EXPECT_TRUE(y.elements[1].is_point() && y.elements[1].truth == 5);
}

TEST(Enclosures, AZeroOfEitherSignHasBothReciprocals) {
  const EnclosedTensor zero =
      result_of(call_on_tensors("relu", {vector_of(DType::Float32, floats({-1}))}));
  const Enclosure y =
      result_of(call_on_tensors("reciprocal", {placeholder(zero)}), {&zero}).elements[0];
  EXPECT_TRUE(holds(y, {INFINITY}) && holds(y, {-INFINITY}));
}

TEST(Enclosures, ThoseOfAnotherShapeAreRefused) {
  const EnclosedTensor x{DType::Float32, {2}, {{1}, {2}}};
  const Case c = call_on_tensors("exp", {vector_of(DType::Float32, floats({1}))});
  EXPECT_TRUE(mentions(refusal([&] { result_of(c, {&x}); }), "another dtype or shape"));
}

// A value that is inside what is accepted, at one of its ends, or just past one.
Number probe(const Accepted& accepted, DType dtype, uint64_t choice) {
  if (accepted.intervals.empty() || category(dtype) != Category::Float)
    return cast(accepted.truth, dtype);
  const auto [lo, hi] = accepted.intervals[0];
  const std::array values{accepted.truth.re,
                          lo,
                          hi,
                          (lo + hi) / 2,
                          next_value(lo, dtype, false),
                          next_value(hi, dtype, true),
                          -accepted.truth.re};
  return Number::of_float(round_to(values[choice % values.size()], dtype));
}

TEST(QuickPath, CountsAsTheFullSetOfAcceptedValuesDoes) {
  const Names profiles = Profile::built_in();
  for (const Operator& op : all_operators()) {
    if (op.family == Family::Own || op.family == Family::Selection ||
        op.family == Family::Calibration)
      continue;
    // What these accept for one element depends on what the device gave for others.
    if (op.hints.random || op.name == "grid_sample_backward") continue;
    uint64_t turn = 0;
    for (const Case& c : sample(op, {.max_elements = 12}, 9, 0, 30)) {
      const Plan plan = op.plan(c);
      if (!has_results(c) || plan.updates || plan.results.size() > 1) continue;
      const auto& [dtype, shape] = plan.results[0];
      if (numel(shape) > 40) continue;
      const Staged staged = stage(c);
      const std::string& profile = profiles[++turn % profiles.size()];
      const auto reference = op.reference({c, plan, staged, accuracy_of(c, profile)});
      Tally full;
      Values values;
      for (int64_t i = 0; i < numel(shape); ++i) {
        const Accepted accepted = reference->accepted(0, i);
        // Every other case has no wrong value, whose error would hide those of the others.
        values.push_back(probe(accepted, dtype, random_word(turn, i) % (turn % 2 == 0 ? 4 : 7)));
        full.judge(0, i, values.back(), accepted, dtype);
      }
      Tally quick;
      reference->judge(Answer(c, {values}).outcome.results, quick);
      SCOPED_TRACE(profile + " " + to_json(c));
      EXPECT_EQ(quick.elements, full.elements);
      std::ranges::sort(quick.wrong_at);
      EXPECT_EQ(quick.wrong_at, full.wrong_at);
      EXPECT_EQ(quick.vacuous, full.vacuous);
      // The error of a correctly rounded product or quotient is not measured.
      const auto about = [](double a, double b) { return a == b || std::abs(a - b) <= 1e-3 * b; };
      EXPECT_TRUE(about(std::max(quick.worst_ulps, 0.51), std::max(full.worst_ulps, 0.51)))
          << quick.worst_ulps << " " << full.worst_ulps;
      EXPECT_TRUE(about(quick.worst_fraction, full.worst_fraction))
          << quick.worst_fraction << " " << full.worst_fraction;
    }
  }
}

TEST(Tally, KnowsWhichOfAHundredResultsAreWrong) {
  Tally tally;
  for (const int output : {3, 35, 99}) tally.reject(output, 0, {}, {}, "a wrong number");
  EXPECT_EQ(tally.wrong_outputs, (std::set{3, 35, 99}));
}

}  // namespace
}  // namespace opsieve
