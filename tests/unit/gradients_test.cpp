// Gradient rules against finite differences of the forward references, and at kinks and ties.
#include <cmath>

#include "core/io/case_file.h"
#include "ops/evaluate.h"
#include "oracles/profile.h"
#include "properties/property.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

std::vector<EnclosedTensor> true_results(const Case& c) {
  return evaluate(c, {}, Profile::load("default").accuracy(c.op, DType::Float64));
}

bool is_ordinary(const Case& c) {
  const Plan plan = find_operator(c.op).plan(c);
  const auto is_moderate = [](const Number& x) {
    return x.wide() == 0 || (std::abs(x.wide()) > 1e-3 && std::abs(x.wide()) < 1e3);
  };
  const auto is_plain = [&](const Tensor* t) {
    return t->storage.empty() && std::ranges::all_of(t->values(), is_moderate);
  };
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.number(i) != nullptr && !is_moderate(*c.number(i))) return false;
  }
  if (!c.args.flag("sorted", true)) return false;
  // These two ask for something other than the derivative.
  if (c.args.find("padding_idx") != nullptr || c.args.flag("scale_grad_by_freq", false))
    return false;
  const auto is_double = [](const ResultType& result) {
    return result.dtype == DType::Float64 || is_integral(result.dtype);
  };
  return c.is_gradient() && plan.invalid.empty() && plan.meaningless.empty() && !plan.unspecified &&
         std::ranges::all_of(c.tensors(), is_plain) && std::ranges::all_of(plan.results, is_double);
}

// Σ grad·result, with one element of an input set to `value`.
Wide loss_at(const Case& c, size_t input, int64_t index, double value) {
  Case moved = forward_call(c);
  Values values = c.tensor(input)->values();
  values[index] = Number::of_float(value);
  *moved.tensor(input) = make_tensor(DType::Float64, c.tensor(input)->shape, {values});
  const std::vector<EnclosedTensor> results = true_results(moved);
  Wide loss = 0;
  for (size_t output = 0; output < c.grad_outputs.size(); ++output) {
    const auto* incoming = std::get_if<Tensor>(&c.grad_outputs[output]);
    for (int64_t i = 0; incoming != nullptr && i < incoming->numel(); ++i) {
      // evaluate() gives no values for sort and topk.
      loss +=
          incoming->at(i).wide() * (find_operator(c.op).family == Family::Selection
                                        ? accepted(moved, static_cast<int>(output), i).truth.wide()
                                        : results[output].elements[i].truth);
    }
  }
  return loss;
}

// None at a kink or a jump, where steps of two sizes to the two sides disagree.
std::optional<Wide> finite_difference(const Case& c, size_t input, int64_t index) {
  const double x = c.tensor(input)->at(index).re;
  const double step = 0x1p-24 * std::max(std::abs(x), 0.01);
  const Wide here = loss_at(c, input, index, x);
  const Wide above = (loss_at(c, input, index, x + step) - here) / ((x + step) - x);
  const Wide below = (here - loss_at(c, input, index, x - 2 * step)) / (x - (x - 2 * step));
  const bool is_smooth =
      std::abs(above - below) <= 1e-5 * std::abs(above) &&
      0x1p-52 * std::abs(here) / step <= 1e-5 * std::max<Wide>(std::abs(above), 1);
  return is_smooth ? std::optional((above + below) / 2) : std::nullopt;
}

TEST(Gradients, EveryRuleAgreesWithFiniteDifferencesOfItsForwardReference) {
  const Scope scope = Scope{.dtypes = {DType::Float64}, .max_elements = 40}.for_gradients();
  for (const Operator& op : all_operators()) {
    if (!op.gradient || op.hints.random) continue;
    int64_t agreed = 0;
    for (const Case& c : sample(op, scope, 3, 0, 80)) {
      if (!is_ordinary(c)) continue;
      const std::vector<EnclosedTensor> gradients = true_results(c);
      for (size_t k = 0; k < c.requires_grad.size(); ++k) {
        const auto count = std::ssize(gradients[k].elements);
        for (int64_t i = 0; i < count; i += 1 + count / 6) {
          const Enclosure& rule = gradients[k].elements[i];
          const std::optional<Wide> slope = finite_difference(c, c.requires_grad[k], i);
          if (!slope || !rule.is_finite()) continue;
          const Wide slack = 1e-4 * std::max<Wide>(std::abs(*slope), 1);
          EXPECT_TRUE(rule.lo - slack <= *slope && *slope <= rule.hi + slack)
              << rule.truth << " is not " << *slope << " at " << i << " of gradient " << k << " in "
              << to_json(c);
          agreed += rule.hi - rule.lo < slack ? 1 : 0;
        }
      }
    }
    EXPECT_GE(agreed, 10) << op.name;
  }
}

TEST(Gradients, TheLastWindowOfAnAveragePoolDividesByItsOwnSize) {
  const Case c = regression("inductor/avg-pool-gradient");
  const double third = 1.0F / 3;
  EXPECT_TRUE(passes(c, {floats({third, third, third, 0.5, 0.5})}));
  EXPECT_FALSE(passes(c, {floats({third, third, third, third, third})}));
}

TEST(Gradients, ElementsOfASourceThatAreNotScatteredGetNone) {
  const Case c = regression("torch/scatter-reduce-gradient");
  EXPECT_TRUE(passes(c, {floats({1, 0, 0})}));
  EXPECT_FALSE(passes(c, {floats({1, 1, 1})}));
}

TEST(Gradients, TiesOfAmaxShareEvenly) {
  const Case c = case_of(R"("op": "amax", "inputs": [
      {"dtype": "float32", "shape": [3], "values": [2, 1, 2], "requires_grad": true}],
      "grad_outputs": [{"dtype": "float32", "shape": [], "fill": 4}])");
  EXPECT_TRUE(passes(c, {floats({2, 0, 2})}));
  EXPECT_FALSE(passes(c, {floats({0, 0, 4})}));
}

TEST(Gradients, TiesOfAWindowShareInAnyWayThatKeepsTheTotal) {
  const Case c = case_of(R"("op": "max_pool1d", "args": {"kernel_size": 3}, "inputs": [
      {"dtype": "float32", "shape": [1, 3], "values": [2, 1, 2], "requires_grad": true}],
      "grad_outputs": [{"dtype": "float32", "shape": [1, 1], "fill": 4}])");
  EXPECT_TRUE(passes(c, {floats({2, 0, 2})}));
  EXPECT_TRUE(passes(c, {floats({0, 0, 4})}));
  EXPECT_FALSE(passes(c, {floats({4, 0, 4})}));
  EXPECT_FALSE(passes(c, {floats({0, 0, 0})}));
  EXPECT_FALSE(passes(c, {floats({2, 1, 1})}));
}

TEST(Gradients, TiesOfASortMayGetIncomingGradientsOfAnySize) {
  const Case c = case_of(R"("op": "sort", "inputs": [
      {"dtype": "float64", "shape": [2], "fill": 1, "requires_grad": true}],
      "grad_outputs": [{"dtype": "float64", "shape": [2], "values": [1, -1e-11]}, null])");
  EXPECT_TRUE(passes(c, {floats({-1e-11, 1})}));
  EXPECT_FALSE(passes(c, {floats({1, 1})}));
}

TEST(Gradients, ThatOfTheDeviationOfAConstantRowIsNoNan) {
  const Case c = case_of(R"("op": "std", "inputs": [
      {"dtype": "float32", "shape": [2], "fill": 3, "requires_grad": true}],
      "grad_outputs": [{"dtype": "float32", "shape": [], "fill": 1}])");
  EXPECT_TRUE(passes(c, {floats({0, 0})}));
  EXPECT_FALSE(passes(c, {floats({NAN, NAN})}));
}

TEST(Gradients, ASavedLogProbabilityAboveZeroGivesNoBound) {
  const Case c = case_of(R"("op": "log_softmax_backward", "args": {"dim": 0}, "inputs": [
      {"dtype": "float32", "shape": [1], "fill": 100}, {"dtype": "float32", "shape": [1], "fill": 1}])");
  EXPECT_EQ(Answer(c, {floats({NAN})}).verdict().status, Verdict::Status::Vacuous);
}

TEST(Gradients, AProbabilityThatMayOverflowMayMakeNanOfAZero) {
  const std::string one = R"({"dtype": "float16", "shape": [1, 1, 1, 1], "fill": 1}, )";
  const Case c = case_of(R"("op": "scaled_dot_product_attention_backward", "inputs": [)" + one +
                         one + one + R"(null,
      {"dtype": "float16", "shape": [1, 1, 1, 1], "fill": 0}, )" +
                         one + R"(
      {"dtype": "float32", "shape": [1, 1, 1], "fill": -20}])");
  EXPECT_TRUE(accepted(c, 2).contains(Number::of_float(NAN)));
  EXPECT_FALSE(accepted(c, 2).contains(Number::of_float(1)));
}

TEST(Gradients, AnIncomingInfinityMustNotComeOutFinite) {
  const Case c = case_of(R"("op": "exp", "inputs": [
      {"dtype": "float16", "shape": [1], "fill": 0, "requires_grad": true}],
      "grad_outputs": [{"dtype": "float16", "shape": [1], "fill": "inf"}])");
  EXPECT_TRUE(passes(c, {floats({INFINITY})}));
  EXPECT_TRUE(passes(c, {floats({NAN})}));
  EXPECT_FALSE(passes(c, {floats({65504})}));
}

TEST(Gradients, ThatOfDropoutUsesTheMaskOfItsResult) {
  const Case c = case_of(R"("op": "dropout", "args": {"p": 0.5}, "inputs": [
      {"dtype": "float32", "shape": [2], "values": [1, 3], "requires_grad": true}],
      "grad_outputs": [{"dtype": "float32", "shape": [2], "fill": 5}])");
  EXPECT_TRUE(passes(c, {floats({10, 0}), floats({2, 0})}));
  EXPECT_FALSE(passes(c, {floats({0, 10}), floats({2, 0})}));
  EXPECT_FALSE(passes(c, {floats({5, 0}), floats({2, 0})}));
}

// The true slope is 0.46792027. A vector library's erf is off by 4e-7 there, as it is near 1.
TEST(Gradients, ThatOfGeluAllowsTheAbsoluteErrorOfErf) {
  const Case c = case_of(R"("op": "gelu", "inputs": [
      {"dtype": "float32", "shape": [1], "fill": -0.04022767, "requires_grad": true}],
      "grad_outputs": [{"dtype": "float32", "shape": [1], "fill": 1}])");
  EXPECT_TRUE(passes(c, {floats({0.46792027F})}));
  EXPECT_TRUE(passes(c, {floats({0.46792F})}));
  EXPECT_FALSE(passes(c, {floats({0.4679195F})}));
}

TEST(Gradients, AnIncomingGradientHasTheShapeOfItsResult) {
  EXPECT_TRUE(mentions(refusal([] {
                         case_of(R"("op": "exp", "inputs": [
      {"dtype": "float32", "shape": [2], "fill": 0, "requires_grad": true}],
      "grad_outputs": [{"dtype": "float32", "shape": [3], "fill": 1}])");
                       }),
                       "must be float32[2]"));
}

}  // namespace
}  // namespace opsieve
