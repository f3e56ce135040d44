// The rules of docs/oracle.md, each with an answer that passes and one that does not.
#include <fmt/core.h>

#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

using Status = Verdict::Status;

std::string one(const char* dtype, const char* value, const char* more = "") {
  return fmt::format(R"({{"dtype": "{}", "shape": [1], "fill": {}{}}})", dtype, value, more);
}

Case binary(const char* op, const std::string& a, const std::string& b,
            const std::string& more = "") {
  return case_of(fmt::format(R"("op": "{}", "inputs": [{}, {}], {})", op, a, b, more));
}

bool takes(const Case& c, double value, const std::string& profile = "default") {
  return passes(c, {floats({value})}, profile);
}

double steps_from(float value, int steps) {
  return std::bit_cast<float>(std::bit_cast<int32_t>(value) + steps);
}

TEST(Judge, ProfilesSetTheUlps) {
  const Case tensors = binary("div", one("float32", "6"), one("float32", "2"));
  const Case scalar = binary("div", one("float32", "6"), "2");
  for (int steps = 0; steps <= 4; ++steps) {
    EXPECT_EQ(takes(tensors, steps_from(3, steps), "ieee"), steps == 0);
    EXPECT_EQ(takes(tensors, steps_from(3, steps)), steps <= 1);
    EXPECT_EQ(takes(scalar, steps_from(3, steps)), steps <= 2);
    EXPECT_EQ(takes(tensors, steps_from(3, steps), "fast-math"), steps <= 3);
  }
}

TEST(Judge, FlushingAndSaturationNeedTheirProfiles) {
  const Case subnormal = binary("mul", one("float32", "1e-40"), one("float32", "1000"));
  EXPECT_FALSE(takes(subnormal, 0));
  EXPECT_TRUE(takes(subnormal, 0, "fast-math"));
  const Case overflow = binary("mul", one("float16", "300"), one("float16", "300"));
  EXPECT_FALSE(takes(overflow, 65504));
  EXPECT_TRUE(takes(overflow, 65504, "ascend-saturating"));
}

TEST(Judge, TruncationByAReciprocalFails) {
  const Case c = binary("div", one("float32", "41"), one("float32", "41"),
                        R"("args": {"rounding_mode": "trunc"})");
  EXPECT_TRUE(takes(c, 1));
  EXPECT_FALSE(takes(c, 0));
}

TEST(Judge, TheSignOfZeroCountsInAProduct) {
  const Case c = binary("mul", one("float32", "-0.0"), one("float32", "3"));
  EXPECT_TRUE(takes(c, -0.0));
  EXPECT_EQ(Answer(c, {floats({0})}).verdict().kind, Kind::Special);
}

TEST(Judge, OutGetsTheResultOfTheCommonDtype) {
  const Case c = binary("mul", one("int8", "100"), one("int8", "2"),
                        R"("call": "out", "out": [)" + one("int32", "0") + "]");
  EXPECT_TRUE(takes(c, -56));
  EXPECT_FALSE(takes(c, 200));
}

TEST(Judge, AnUnstoredSparseElementGivesZeroEvenTimesInfinity) {
  const Case c =
      binary("mul", one("float32", "0", R"(, "layout": "sparse_coo")"), one("float32", "inf"));
  EXPECT_TRUE(takes(c, 0));
  EXPECT_FALSE(takes(c, NAN));
}

TEST(Judge, AComplexProductThatOverflowsIsNotFinite) {
  const Case c = binary("mul", one("complex64", "[1e30, 0]"), one("complex64", "[1e30, 0]"));
  EXPECT_TRUE(passes(c, {{Number::of_complex(INFINITY, NAN)}}));
  EXPECT_TRUE(Answer(c, {{Number::of_complex(3e38, 0)}}).verdict().failed());
}

TEST(Judge, WhatIsUnspecifiedIsVacuousAndNoPass) {
  const Case c = binary("mul", one("complex64", "[inf, 1]"), one("complex64", "[1, 1]"));
  const Verdict verdict = Answer(c, {floats({5})}).verdict();
  EXPECT_EQ(verdict.status, Status::Vacuous);
  EXPECT_EQ(verdict.tally.vacuous, 1);
}

TEST(Judge, AnInvalidCallMustRaiseAndSayWhy) {
  Answer answer(binary("div", one("int32", "1"), "0.5", R"("call": "inplace")"), {integers({2})});
  EXPECT_EQ(answer.verdict().kind, Kind::Error);
  answer.outcome = {.status = Outcome::Status::Raised, .message = "no", .memory = answer.memory};
  EXPECT_EQ(answer.verdict().manner, "the wrong error");
  answer.outcome.message = "result type Float can't be cast to the desired output type Int";
  EXPECT_EQ(answer.verdict().status, Status::Pass);
}

TEST(Judge, ACallWithTwoCausesForAnErrorMayNameEither) {
  const auto raising = [](const char* scalar) {
    const std::string call = R"("call": "out", "out": [{"dtype": "bool", "shape": [1]}])";
    Answer answer(binary("mul", one("int8", "1"), scalar, call), {integers({1})});
    answer.outcome = {.status = Outcome::Status::Raised, .message = "no", .memory = answer.memory};
    return answer.verdict().status;
  };
  EXPECT_EQ(raising("200"), Status::Pass);
  EXPECT_NE(raising("100"), Status::Pass);
}

TEST(Judge, AValidCallMustNotRaiseButMayBeUnsupported) {
  Answer answer(binary("mul", one("float32", "1"), "2"), {});
  answer.outcome.status = Outcome::Status::Raised;
  EXPECT_EQ(answer.verdict().kind, Kind::Error);
  answer.outcome.status = Outcome::Status::Unsupported;
  EXPECT_EQ(answer.verdict().status, Status::Unsupported);
}

TEST(Judge, ResultsAreNewTensorsOrTheOnesGiven) {
  Answer function(binary("mul", one("float32", "1"), "1"), {floats({1})});
  function.outcome.results[0].aliases_input = true;
  EXPECT_EQ(function.verdict().manner, "aliases an input");
  Answer in_place(binary("mul", one("float32", "1"), "1", R"("call": "inplace")"), {floats({1})});
  EXPECT_EQ(in_place.verdict().status, Status::Pass);
  in_place.outcome.results[0].is_destination = false;
  EXPECT_EQ(in_place.verdict().manner, "another tensor");
}

TEST(Judge, OnlyTheElementsOfOutMayChange) {
  const char* pair = R"({"dtype": "int8", "shape": [2], "strides": [2], "offset": 1, "fill": 1})";
  Answer answer(binary("mul", pair, "1", fmt::format(R"("call": "out", "out": [{}])", pair)),
                {integers({1, 1})});
  for (const int buffer : {0, 1}) {
    const auto [begin, size] = answer.staged.call.buffers[buffer];
    for (int64_t at = -kGuardBytes; at < size + kGuardBytes; ++at) {
      answer.memory[begin + at] ^= std::byte{1};
      const Verdict verdict = answer.verdict();
      const bool element = at == 1 || at == 3;
      EXPECT_EQ(verdict.manner, !element      ? "wrote outside its output"
                                : buffer == 0 ? "changed an input"
                                              : "")
          << at;
      answer.memory[begin + at] ^= std::byte{1};
    }
  }
}

TEST(Judge, OneWrongElementShowsWhereverItIs) {
  for (const char* dtype : {"float16", "float32", "float64", "int32", "complex64"}) {
    const Case c = binary(
        "mul", fmt::format(R"({{"dtype": "{}", "shape": [3, 700], "fill": 3}})", dtype), "2");
    for (const int64_t place : {0, 1023, 1024, 2099}) {
      Values values(2100, Number::of_int(6));
      values[place] = Number::of_int(7);
      const Tally tally = Answer(c, {values}).verdict().tally;
      EXPECT_EQ(tally.wrong_at, std::vector{place}) << dtype;
      EXPECT_EQ(tally.elements, 2100);
    }
  }
}

TEST(Judge, SelectionChecksValuesIndicesAndOrder) {
  const auto manner = [](const char* args, const std::vector<double>& values,
                         const std::vector<int64_t>& indices) {
    const Case c = case_of(fmt::format(R"("op": "topk", "args": {{"k": 2, {}}},
        "inputs": [{{"dtype": "float32", "shape": [5], "values": [3, "-nan", -0.0, 0, 7]}}])",
                                       args));
    return Answer(c, {floats(values), integers(indices)}).verdict().manner;
  };
  EXPECT_EQ(manner("", {NAN, 7}, {1, 4}), "");
  EXPECT_EQ(manner("", {7, 3}, {4, 0}), "the wrong values");
  EXPECT_EQ(manner("", {7, NAN}, {4, 1}), "values out of order");
  EXPECT_EQ(manner(R"("sorted": false)", {7, NAN}, {4, 1}), "");
  EXPECT_EQ(manner("", {NAN, 7}, {1, 0}), "a wrong index");
  EXPECT_EQ(manner("", {NAN, 7}, {1, 5}), "a wrong index");
  EXPECT_EQ(manner(R"("largest": false)", {0, -0.0}, {3, 2}), "");
  EXPECT_EQ(manner(R"("largest": false)", {0, 0}, {3, 3}), "a wrong index");
}

// With one candidate the answer follows by hand: the percentile falls at the last bin's lower edge.
TEST(Judge, CalibrationChecksTheScaleOnBothSidesAndItsOffset) {
  const Case c = case_of(
      R"("op": "ifmr", "args": {"search_start": 1, "search_end": 1.1, "search_step": 1, "bins": 4},
      "inputs": [{"dtype": "float32", "shape": [2], "values": [-1, 3]}])");
  const double scale = (2.0 + 1) / 255;
  EXPECT_TRUE(passes(c, {floats({scale}), floats({85 - 128})}));
  EXPECT_FALSE(passes(c, {floats({scale}), floats({84 - 128})}));
  EXPECT_FALSE(passes(c, {floats({scale * 1.0001}), floats({85 - 128})}));
  EXPECT_FALSE(passes(c, {floats({scale * 0.9999}), floats({85 - 128})}));
}

}  // namespace
}  // namespace opsieve
