#include "properties/shrink/shrinker.h"

#include "core/io/case_file.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

Case shrunk(const std::string& faults, const Case& c, ShrinkLimits limits = {}) {
  limits.seconds = 600;
  Tester tester({.device = {"sim:" + faults}});
  const Test test = [&](const Case& candidate) { return tester.test(candidate); };
  EXPECT_TRUE(test(c).failed());
  return shrink({c, test(c)}, test, limits).c;
}

const char* const kCluttered = R"("op": "mul", "spelling": "alias", "call": "out",
    "inputs": [{"dtype": "float16", "shape": [3, 1, 7], "strides": [1, 3, 4], "random": {"low": 1, "high": 9}},
               {"dtype": "int8", "shape": [5, 7], "offset": 3, "random": {"low": 1, "high": 9}}],
    "out": [{"dtype": "float64", "shape": [3, 5, 7], "format": 3}])";

TEST(Shrinker, RemovesAllButTheCause) {
  EXPECT_EQ(to_json(shrunk("mul-tail", case_of(kCluttered))),
            to_json(case_of(R"("op": "mul", "inputs": [
      {"dtype": "float32", "shape": [17], "fill": 1}, {"dtype": "float32", "shape": [17], "fill": 1}])")));
  EXPECT_EQ(to_json(shrunk("mul-offset", case_of(kCluttered))),
            to_json(case_of(R"("op": "mul", "inputs": [
      {"dtype": "float32", "shape": [1], "fill": 1}, {"dtype": "float32", "shape": [1], "offset": 1, "fill": 1}])")));
}

TEST(Shrinker, KeepsTheSymptom) {
  const Case both = case_of(R"("op": "div", "args": {"rounding_mode": "floor"}, "inputs": [
      {"dtype": "int64", "shape": [3], "values": [7, -9223372036854775808, -7]},
      {"dtype": "int64", "shape": [3], "values": [-2, -1, 2]}])");
  const Case crash = shrunk("div-int-trap,div-floor-negative", both);
  EXPECT_EQ(crash.tensor(0)->values(), integers({INT32_MIN}));
  EXPECT_EQ(crash.tensor(1)->values(), integers({-1}));
}

TEST(Shrinker, DropsAnArgumentThatIsLuckAndKeepsOneThatIsTheCause) {
  const Case lucky = case_of(R"("op": "topk", "args": {"k": 1, "largest": false},
      "inputs": [{"dtype": "float32", "shape": [257], "fill": 2, "set": [[256, 1]]}])");
  EXPECT_EQ(shrunk("topk-tile-index", lucky).args.find("largest"), nullptr);
  const Case caused = case_of(R"("op": "std_mean", "args": {"correction": 0.5},
      "inputs": [{"dtype": "float32", "shape": [2], "values": [1, 2]}])");
  EXPECT_NE(shrunk("std-one-pass,std-correction-truncated", caused).args.find("correction"),
            nullptr);
}

TEST(Shrinker, LeavesAnEmptyOperandOfAnInvalidCallUnread) {
  const Case c = case_of(R"("op": "mul", "inputs": [
      {"dtype": "float32", "shape": [0], "values": []}, {"dtype": "float32", "shape": [3], "fill": 1}])");
  const opsieve::Test test = [&](const Case& other) {
    const bool fails = other.tensor(0) != nullptr && other.tensor(1) != nullptr &&
                       other.tensor(0)->numel() == 0 && other.tensor(1)->numel() == 3;
    return Verdict{.status = fails ? Verdict::Status::Fail : Verdict::Status::Pass,
                   .invalid = true,
                   .kind = Kind::Error};
  };
  EXPECT_EQ(shrink({c, test(c)}, test).c.tensor(0)->shape, Shape{0});
}

TEST(Shrinker, TradesALongRowForASecondOne) {
  const Case c = case_of(R"("op": "mul", "call": "inplace", "inputs": [
      {"dtype": "int8", "shape": [1, 17], "format": 29, "fill": 1}, {"dtype": "int8", "shape": [1, 17], "fill": 1}])");
  EXPECT_EQ(shrunk("mul-nz-int8", c).tensor(0)->shape, (Shape{2, 1}));
}

TEST(Shrinker, GoesOnWhereNanBecomesTheAnswerButNotToAKnownDefect) {
  const Case c = case_of(R"("op": "std_mean",
      "inputs": [{"dtype": "float32", "shape": [2], "format": 3, "fill": 1}])");
  EXPECT_EQ(shrunk("std-padding", c).tensor(0)->shape, Shape{1});
  const auto only_mean = [](const Failure& f) { return f.verdict.tally.wrong_outputs.size() == 1; };
  EXPECT_EQ(shrunk("std-padding", c, {.is_old_news = only_mean}).tensor(0)->numel(), 2);
}

TEST(Shrinker, FindsOneWrongElementBehindABias) {
  const Case c = case_of(R"("op": "div", "inputs": [
      {"dtype": "float32", "shape": [8000], "random": {"low": 1.2, "high": 1.4}},
      {"dtype": "float32", "shape": [8000], "fill": 0.74}])");
  Tester tester({.device = {"sim:div-newton"}});
  EXPECT_EQ(tester.test(c).manner, "biased rounding");
  const opsieve::Test test = [&](const Case& other) { return tester.test(other); };
  const auto many = [&](std::span<const Case> cases) { return tester.test(cases); };
  EXPECT_EQ(shrink({c, test(c)}, test, {.seconds = 600, .test_many = many}).c.tensor(0)->numel(),
            1);
}

TEST(Shrinker, TriesNoSeriesOfValuesInADtypeThatTheDeviceLacks) {
  const Case c =
      case_of(R"("op": "exp", "inputs": [{"dtype": "bfloat16", "shape": [1], "fill": 1}])");
  int refused = 0;
  const opsieve::Test test = [&](const Case& other) {
    const bool is_supported = other.tensor(0)->dtype == DType::BFloat16;
    refused += !is_supported;
    return Verdict{.status = is_supported ? Verdict::Status::Fail : Verdict::Status::Unsupported,
                   .kind = Kind::Error};
  };
  EXPECT_EQ(shrink({c, test(c)}, test, {.seconds = 600}).c.tensor(0)->dtype, DType::BFloat16);
  EXPECT_LT(refused, 20);
}

TEST(Shrinker, KeepsToItsBudgetAndTriesNothingTwice) {
  Tester tester({.device = {"sim:mul-tail"}});
  std::vector<Case> tried;
  const opsieve::Test test = [&](const Case& c) {
    EXPECT_EQ(std::ranges::count(tried, c), 0);
    tried.push_back(c);
    return tester.test(c);
  };
  const Case c = case_of(kCluttered);
  EXPECT_TRUE(shrink({c, tester.test(c)}, test, {.seconds = 600, .attempts = 40}).verdict.failed());
  EXPECT_EQ(tried.size(), 40);
}

}  // namespace
}  // namespace opsieve
