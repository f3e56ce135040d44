// The right answer of each case in corpus/regressions, and the wrong one that a framework gave.
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

void expect_only(const std::string& name, double right, double wrong) {
  const Case c = regression(name);
  const auto all = [&](double value) {
    return std::vector<Values>{
        Values(numel(find_operator(c.op).plan(c).results[0].shape), Number::of_float(value))};
  };
  EXPECT_TRUE(passes(c, all(right))) << name;
  EXPECT_TRUE(Answer(c, all(wrong)).verdict().failed()) << name;
}

TEST(Regression, FloorDivision) {
  expect_only("div-floor-bfloat16", 186, 187);
  expect_only("div-floor-overflow", INFINITY, NAN);
  expect_only("div-floor-tenth", 9, 10);
  expect_only("div-floor-negative", -3, -2);
  expect_only("ok-div-floor-by-infinity", -1, -0.0);
}

TEST(Regression, ARemainderNeedsNoQuotient) { expect_only("remainder-overflow", 0, NAN); }

TEST(Regression, ASumKeepsItsTotalInFloat32) { expect_only("sum-bfloat16-transposed", 390, 432); }

void expect_any_answer_but(const std::string& name, Outcome::Status fatal, Kind kind) {
  Answer answer(regression(name), {integers({42})});
  EXPECT_EQ(answer.verdict().status, Verdict::Status::Vacuous);
  answer.outcome.status = Outcome::Status::Raised;
  EXPECT_EQ(answer.verdict().status, Verdict::Status::Vacuous);
  answer.outcome.status = fatal;
  EXPECT_TRUE(answer.verdict().failed());
  EXPECT_EQ(answer.verdict().kind, kind);
}

TEST(Regression, TheLeastIntegerByMinusOneMayDoAnythingButDie) {
  expect_any_answer_but("div-trunc-int-min", Outcome::Status::Crashed, Kind::Crash);
}

TEST(Regression, ALongSumOfAConstant) { expect_only("sum-long-constant", 500000.007, 1e6); }

TEST(Regression, AScoreThatOverflowsLeavesTheTrueValue) {
  const Case c = regression("attention-one-key-overflow");
  EXPECT_FALSE(Answer(c, {floats({0})}).verdict().failed());
  EXPECT_TRUE(Answer(c, {floats({1})}).verdict().failed());
  EXPECT_EQ(accepted(c).truth.re, 0);
}

TEST(Regression, AnIntegerToANegativePowerMayDoAnythingButHang) {
  expect_any_answer_but("pow-int-negative", Outcome::Status::Hung, Kind::Hang);
}

TEST(Regression, AWideBoundIsNotWrapped) {
  const Case c = regression("clamp-int8-wide-bounds");
  EXPECT_TRUE(passes(c, {integers({-7, 0, 100})}));
  Answer wrapped(c, {integers({-12, -12, -12})});
  EXPECT_EQ(wrapped.verdict().tally.wrong, 3);
  wrapped.outcome.status = Outcome::Status::Raised;
  EXPECT_FALSE(wrapped.verdict().failed());
}

TEST(Regression, NoOperatorMayWrapAPythonIntegerFirst) {
  struct Row {
    std::string op;
    std::string other;  // beside an int8 100
    int64_t right;
    int64_t wrapped;
  };
  const std::string wide_tensor = R"({"dtype": "int64", "shape": [], "fill": -400})";
  for (const auto& [op, other, right, wrapped] :
       std::vector<Row>{{"lt", "500", 1, 0},
                        {"eq", "356", 0, 1},
                        {"floor_divide", "500", 0, -9},
                        {"remainder", "500", 100, -8},
                        {"fmod", "500", 100, 4},
                        {"pow", "257", 0, 100},
                        {"clamp", "500", 127, -12},
                        {"clamp", wide_tensor, 100, 112}}) {
    const Case c = case_of(
        join({R"("op": ")", op, R"(", "inputs": [{"dtype": "int8", "shape": [1], "fill": 100}, )",
              other, "]"},
             ""));
    EXPECT_TRUE(passes(c, {integers({right})})) << op << " " << other;
    Answer answer(c, {integers({wrapped})});
    EXPECT_TRUE(answer.verdict().failed()) << op << " " << other;
    answer.outcome.status = Outcome::Status::Raised;
    EXPECT_FALSE(answer.verdict().failed()) << op << " " << other;
  }
}

TEST(Regression, AScalarIsNotRoundedToAnInfiniteFloat16) {
  const Case c = regression("mul-half-big-scalar");
  EXPECT_TRUE(passes(c, {floats({0, 32768})}));
  EXPECT_EQ(Answer(c, {floats({NAN, INFINITY})}).verdict().tally.wrong, 2);
}

TEST(Regression, StdMean) {
  const auto check = [](const char* name, double deviation, double mean) {
    return passes(regression(name), {floats({deviation}), floats({mean})});
  };
  EXPECT_TRUE(check("std-mean-infinity", NAN, INFINITY));
  EXPECT_FALSE(check("std-mean-infinity", NAN, NAN));
  EXPECT_TRUE(check("std-mean-huge", 1.4142136e20, 0));
  EXPECT_FALSE(check("std-mean-huge", INFINITY, 0));
  EXPECT_TRUE(check("ok-std-mean-correction", INFINITY, 1.5));
  EXPECT_FALSE(check("ok-std-mean-correction", NAN, 1.5));
  EXPECT_TRUE(check("ok-std-mean-negative-correction", 0x1p-16, 1.5));
  EXPECT_FALSE(check("ok-std-mean-negative-correction", INFINITY, 1.5));
}

TEST(Regression, ANanBesideAPaddedCoordinateMaySpread) {
  const Case c = case_of(R"("op": "grid_sample", "args": {"padding_mode": "border"}, "inputs": [
      {"dtype": "float32", "shape": [1, 1, 1, 2], "values": [1, "nan"]},
      {"dtype": "float32", "shape": [1, 1, 1, 2], "values": [-1, 0]}])");
  EXPECT_TRUE(accepted(c).contains(Number::of_float(1)));
  EXPECT_TRUE(accepted(c).contains(Number::of_float(NAN)));
}

TEST(Regression, WhatPyTorchLeavesOpenHasNoOracle) {
  for (const char* keys : {
           R"("op": "masked_scatter", "inputs": [{"dtype": "float32", "shape": [1], "fill": 1},
              {"dtype": "bool", "shape": [1, 1], "fill": true},
              {"dtype": "float32", "shape": [1], "fill": 1}])",
           R"("op": "_foreach_add", "inputs": [[{"dtype": "float32", "shape": [], "fill": 1}],
              {"dtype": "float64", "shape": [], "fill": 1}])",
           R"("op": "embedding_backward", "inputs": [{"dtype": "int64", "shape": [1], "fill": -1},
              {"dtype": "float32", "shape": [0, 1], "fill": 1},
              {"dtype": "float32", "shape": [1, 1], "fill": 1}])",
       }) {
    const Case c = case_of(keys);
    EXPECT_NE(find_operator(c.op).plan(c).meaningless, "") << c.op;
  }
}

TEST(Regression, AnIntegerMeanThatOverflowsIsVacuous) {
  EXPECT_TRUE(accepted(case_of(R"("op": "scatter_reduce", "args": {"dim": 0, "reduce": "mean"},
      "inputs": [{"dtype": "int8", "shape": [1], "fill": 100},
      {"dtype": "int64", "shape": [1], "fill": 0}, {"dtype": "int8", "shape": [1], "fill": 100}])"))
                  .any);
}

TEST(Regression, ALogitWhoseLimitsCrossMayTakeEither) {
  const Accepted y = accepted(case_of(R"("op": "logit", "args": {"eps": 1},
      "inputs": [{"dtype": "float32", "shape": [1], "fill": 0}])"));
  EXPECT_TRUE(y.contains(Number::of_float(INFINITY)) && y.contains(Number::of_float(-INFINITY)));
}

TEST(Regression, TiesAreFree) {
  const Case c = regression("ok-topk-ties");
  for (const int64_t second : {0, 2, 5}) {
    for (const int64_t third : {0, 2, 5}) {
      EXPECT_EQ(passes(c, {floats({NAN, 2, 2}), integers({1, second, third})}), second != third);
    }
  }
  EXPECT_FALSE(passes(c, {floats({2, 2, 2}), integers({0, 2, 5})}));
}

TEST(Regression, OutIsResizedToAnEmptyShape) {
  Answer answer(regression("ok-mul-empty"), {{}});
  EXPECT_EQ(answer.outcome.results[0].shape, Shape({2, 0, 2}));
  EXPECT_EQ(answer.verdict().status, Verdict::Status::Pass);
  answer.outcome.results[0].shape = {0};
  EXPECT_EQ(answer.verdict().kind, Kind::Meta);
}

}  // namespace
}  // namespace opsieve
