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

TEST(Regression, TheLeastIntegerByMinusOneMayDoAnythingButDie) {
  Answer answer(regression("div-trunc-int-min"), {integers({42})});
  EXPECT_EQ(answer.verdict().status, Verdict::Status::Vacuous);
  answer.outcome.status = Outcome::Status::Raised;
  EXPECT_EQ(answer.verdict().status, Verdict::Status::Vacuous);
  answer.outcome.status = Outcome::Status::Crashed;
  EXPECT_TRUE(answer.verdict().failed());
  EXPECT_EQ(answer.verdict().kind, Kind::Crash);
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
