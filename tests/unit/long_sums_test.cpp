// What keeps the judge sharp at a model's sizes, and the profiles for a GPU's arithmetic.
#include <numbers>
#include <set>

#include "core/io/case_file.h"
#include "ops/geometry/loop_nest.h"
#include "ops/sample.h"
#include "ops/signature.h"
#include "properties/property.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

Case product_of(std::string_view dtype, int m, int k, int n, std::string_view keys = "") {
  const auto matrix = [&](int rows, int columns, int seed) {
    return R"({"dtype": ")" + std::string(dtype) + R"(", "shape": )" +
           to_text(Shape{rows, columns}) + R"(, "random": {"low": -1, "high": 1, "seed": )" +
           std::to_string(seed) + std::string(seed == 1 ? keys : "") + "}}";
  };
  return case_of(R"("op": "mm", "inputs": [)" + matrix(m, k, 1) + "," + matrix(k, n, 2) + "]");
}

Values multiplied(const Case& c, double (*read)(double) = [](double x) { return x; }) {
  const auto [a, b] = std::pair(c.tensor(0)->values(), c.tensor(1)->values());
  const auto [k, n] = std::pair(c.tensor(1)->shape[0], c.tensor(1)->shape[1]);
  std::vector<double> y(c.tensor(0)->shape[0] * n);
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    for (int64_t j = 0; j < k; ++j) y[i] += read(a[i / n * k + j].re) * read(b[j * n + i % n].re);
  }
  return floats(y);
}

double as_tf32(double x) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(x)) & ~0x1FFFU);
}

double as_bfloat16(double x) { return round_to(x, DType::BFloat16); }

TEST(LongSums, ZerosCostNothing) {
  const Case c = case_of(R"("op": "sum", "inputs": [
      {"dtype": "float32", "shape": [100000], "fill": 0, "set": [[5, 0.1], [99999, 0.7]]}])");
  EXPECT_TRUE(passes(c, {floats({0.1F + 0.7F})}));
  EXPECT_FALSE(passes(c, {floats({0.800001})}));
}

TEST(LongSums, SmallIntegersAreExact) {
  const Case c = case_of(R"("op": "sum", "inputs": [{"dtype": "float32", "shape": [100000],
      "random": {"low": 0, "high": 2, "step": 0.25}}])");
  double sum = 0;
  for (const Number& x : c.tensor(0)->values()) sum += x.re;
  EXPECT_TRUE(passes(c, {floats({sum})}));
  EXPECT_FALSE(passes(c, {floats({sum - 0.25})}));
}

TEST(LongSums, OnlyTheTf32ProfileAcceptsItsOperands) {
  for (const char* keys : {"", R"(, "density": 0.001)"}) {
    const Case c = product_of("float32", 8, 4096, 8, keys);
    EXPECT_TRUE(passes(c, {multiplied(c)}));
    EXPECT_FALSE(passes(c, {multiplied(c, as_tf32)}));
    EXPECT_TRUE(passes(c, {multiplied(c, as_tf32)}, "tf32"));
  }
  const Case few_terms = product_of("float32", 8, 4096, 8, R"(, "density": 0.001)");
  EXPECT_FALSE(passes(few_terms, {multiplied(few_terms, as_bfloat16)}, "tf32"));
  const Case wide = product_of("float64", 8, 16, 8);
  EXPECT_FALSE(passes(wide, {multiplied(wide, as_tf32)}, "tf32"));
}

TEST(LongSums, AProbabilityBelowTheLeastTf32ValueMayBeLost) {
  const Case c = case_of(R"("op": "scaled_dot_product_attention", "inputs": [
      {"dtype": "float32", "shape": [1, 1], "fill": 1},
      {"dtype": "float32", "shape": [2, 1], "values": [-97, 0]},
      {"dtype": "float32", "shape": [2, 1], "values": [1, 0]}, null])");
  EXPECT_TRUE(Answer(c, {floats({0})}).verdict().failed());  // e^-97 is 2^-140
  EXPECT_FALSE(Answer(c, {floats({0})}).verdict("tf32").failed());
  EXPECT_TRUE(Answer(c, {floats({0x1p-130})}).verdict("tf32").failed());
}

TEST(LongSums, AProfileLimitsTheChainOfAdditions) {
  const Case c = regression("sum-long-constant");
  EXPECT_TRUE(passes(c, {floats({502'980})}));
  EXPECT_FALSE(passes(c, {floats({502'980})}, "blocked-sums"));
  EXPECT_TRUE(passes(c, {floats({500'000.1})}, "blocked-sums"));
}

TEST(LongSums, ALogSoftmaxMayBeComputedInFloat64) {
  const Case c = case_of(R"("op": "log_softmax", "args": {"dim": 0},
      "inputs": [{"dtype": "float32", "shape": [2], "values": [30, 1]}])");
  EXPECT_TRUE(passes(c, {floats({-std::log(1 + std::exp(-29.0)), -29})}));
  EXPECT_FALSE(passes(c, {floats({-1e-12, -29})}));
}

// In float32 this number is a tie of float16, which goes down to 1.30859375. Rounded once it goes
// up.
TEST(CastBeforeASum, MayRoundToFloat32First) {
  const std::string call = R"("args": {"dim": 0, "dtype": "float16"}, "inputs": [
      {"dtype": "float64", "shape": [2], "values": [1.309082055937576, )";
  const Case sum = case_of(R"("op": "sum", )" + call + "-1.25]}]");
  for (const double first : {1.30859375, 1.3095703125})
    EXPECT_TRUE(passes(sum, {floats({first - 1.25})})) << first;
  EXPECT_FALSE(passes(sum, {floats({1.3076171875 - 1.25})}));
  const Accepted logit = accepted(case_of(R"("op": "log_softmax", )" + call + "2]}]"));
  for (const double first : {1.30859375, 1.3095703125}) {
    const double right = round_to(-std::log1p(std::exp(2 - first)), DType::Float16);
    EXPECT_TRUE(logit.contains(Number::of_float(right))) << first;
  }
}

TEST(FastMath, AcceptsExpByExp2ForEveryBFloat16) {
  Values xs;
  std::vector<double> ys;
  for (uint32_t bits = 0; bits < 1 << 16; ++bits) {
    const auto x = std::bit_cast<float>(bits << 16);
    xs.push_back(Number::of_float(x));
    ys.push_back(std::exp2(x * std::numbers::log2e_v<float>));
  }
  for (const DType dtype : {DType::BFloat16, DType::Float32}) {
    const Case c{.op = "exp", .inputs = {vector_of(dtype, xs)}};
    EXPECT_TRUE(passes(c, {floats(ys)}, "fast-math"));
    EXPECT_FALSE(passes(c, {floats(ys)}));
  }
}

Verdict verdict_on_products(const std::function<double(double)>& round, const char* profile) {
  const Case c = case_of(R"("op": "mul", "inputs": [
      {"dtype": "float32", "shape": [5000], "random": {"low": -4, "high": 4, "seed": 1}},
      {"dtype": "float32", "shape": [5000], "random": {"low": -4, "high": 4, "seed": 2}}])");
  std::vector<double> ys(5000);
  for (int i = 0; i < 5000; ++i) ys[i] = round(c.tensor(0)->at(i).re * c.tensor(1)->at(i).re);
  return Answer(c, {floats(ys)}).verdict(profile);
}

double truncated(double x) {
  const auto nearest = static_cast<float>(x);
  return std::abs(nearest) > std::abs(x) ? std::nextafter(nearest, 0.F) : nearest;
}

TEST(Bias, TruncationIsFoundThoughEachElementIsInsideItsBound) {
  const Verdict verdict = verdict_on_products(truncated, "default");
  EXPECT_TRUE(verdict.failed());
  EXPECT_EQ(verdict.kind, Kind::Precision);
  EXPECT_TRUE(mentions(verdict.observed, "ULP toward zero on average"));
  EXPECT_FALSE(verdict_on_products(truncated, "fast-math").failed());
}

TEST(Bias, StochasticRoundingPasses) {
  Draw draw(1);
  const auto stochastic = [&](double x) {
    return truncated(x + std::copysign(draw.uniform(0, 1) * ulp(x, DType::Float32), x));
  };
  EXPECT_FALSE(verdict_on_products(stochastic, "default").failed());
}

Verdict in_a_search(const Case& c, const Values& result) {
  return Answer(c, {result}).verdict("default", {.searching = true});
}

TEST(Sampling, TakesTheCornersOfTiles) {
  const std::vector<int64_t> places = sample_places({300, 300}, 8000);
  for (const int64_t corner : {0, 128 * 300 + 255, 255 * 300 + 256, 300 * 300 - 1})
    EXPECT_TRUE(std::ranges::binary_search(places, corner)) << corner;
}

TEST(Sampling, CountsWhatItLeavesOut) {
  const Case c = product_of("float32", 300, 256, 300);
  const Values y = multiplied(c);
  EXPECT_EQ(Answer(c, {y}).verdict().tally.not_sampled, 0);
  const Tally tally = in_a_search(c, y).tally;
  EXPECT_EQ(tally.elements + tally.not_sampled, 300 * 300);
  EXPECT_GT(tally.not_sampled, 0);
  EXPECT_EQ(tally.wrong, 0);
  EXPECT_LT(tally.vacuous, 10);
}

TEST(Sampling, FindsOneWrongElementOfAProductAnywhere) {
  const Case c = product_of("float32", 300, 256, 300);
  const Values right = multiplied(c);
  for (int64_t place = 12'345; place < 300 * 300; place += 17'011) {
    for (const double error : {0.01, double{NAN}}) {
      Values y = right;
      y[place].re += error;
      EXPECT_TRUE(in_a_search(c, y).failed()) << place << " is off by " << error;
    }
  }
}

TEST(Sampling, FindsOneWrongElementOfAnyFormOfProduct) {
  const std::string threes = R"("dtype": "float32", "fill": 3, "shape": )";
  const std::string bmm = R"("op": "bmm", "inputs": [{)" + threes + "[3, 100, 256]}, {" + threes +
                          R"([3, 256, 300], "strides": [76800, 1, 256]}])";
  const std::string addmm = R"("op": "addmm", "args": {"alpha": 2, "beta": -768}, "inputs": [{)" +
                            threes + "[300]}, {" + threes + "[300, 256]}, {" + threes +
                            "[256, 300]}]";
  for (const std::string& call : {bmm, addmm}) {
    const Case c = case_of(call);
    Values y = floats(std::vector<double>(90'000, 256 * 9));
    EXPECT_FALSE(in_a_search(c, y).failed());
    EXPECT_GT(in_a_search(c, y).tally.not_sampled, 80'000);
    y[72'345].re += 1;
    EXPECT_TRUE(in_a_search(c, y).failed()) << call;
  }
}

int count_large(const char* op, const std::function<bool(const LoopNest&)>& holds) {
  int count = 0;
  for (const Case& c : sample(find_operator(op), Scope().at_model_sizes(), 1, 0, 1000))
    count += holds(LoopNest(c));
  return count;
}

TEST(ModelSizes, ReachWhatModelsHave) {
  const auto has_tails = [](const LoopNest& loops) {
    return std::ranges::all_of(loops.lengths, [](int64_t n) { return n > 128 && n % 16 != 0; });
  };
  EXPECT_GT(count_large("mm", has_tails), 10);
  EXPECT_GT(count_large("mm", [](const LoopNest& n) { return n.length('k') >= 16'000; }), 10);
  EXPECT_GT(count_large("bmm", [](const LoopNest& n) { return n.lengths[0] > 65'535; }), 5);
  EXPECT_GT(count_large("softmax", [](const LoopNest& n) { return n.lengths.back() > 250'000; }),
            2);
  const auto long_sequence = [](const LoopNest& n) {
    return n.length('s') >= 8000 && n.length('e') >= 64 && n.length('e') == n.length('v');
  };
  EXPECT_GT(count_large("scaled_dot_product_attention", long_sequence), 2);
}

TEST(ModelSizes, AreValidWithinTheirLimitAndSurviveTheirFile) {
  for (const Operator& op : all_operators()) {
    for (const Case& c : sample(op, Scope{.model_elements = 50'000}.at_model_sizes(), 1, 0, 12)) {
      ASSERT_EQ(signature_error(c), "") << to_json(c);
      EXPECT_EQ(to_json(admit(parse_case(to_json(c)))), to_json(c));
      for (const Tensor* tensor : c.input_tensors()) EXPECT_LE(tensor->numel(), 50'000) << op.name;
    }
  }
}

TEST(RandomContents, HaveTheirStepAndDensity) {
  const Case c = product_of("float32", 100, 100, 1, R"(, "step": 0.5, "density": 0.1)");
  const Values values = c.tensor(0)->values();
  std::multiset<double> seen;
  for (const Number& x : values) seen.insert(x.re);
  EXPECT_EQ(std::set(seen.begin(), seen.end()), (std::set<double>{-1, -0.5, 0, 0.5, 1}));
  EXPECT_NEAR(seen.count(0), 9250, 100);
  EXPECT_TRUE(mentions(to_json(c), R"("version": 2)"));
  EXPECT_TRUE(mentions(to_json(product_of("float32", 100, 100, 1)), R"("version": 1)"));
}

}  // namespace
}  // namespace opsieve
