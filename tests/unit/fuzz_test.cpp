#include <set>

#include "fuzz/budget.h"
#include "fuzz/features.h"
#include "fuzz/frontier.h"
#include "fuzz/mutate.h"
#include "ops/signature.h"
#include "properties/generate/draw_case.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

TEST(Mutator, ChainsOfEditsStayWellFormedInScopeAndMostlyValid) {
  Draw draw(1);
  const Scope scope{
      {DType::Float16, DType::Float64, DType::Int8, DType::Complex64, DType::Float8E5M2}, 300};
  const Mutation m{draw, scope};
  Case other = regression("ok-topk-ties");
  for (const Operator& op : all_operators()) {
    Case c = draw_case(draw, op, scope);
    int valid = 0;
    for (int step = 0; step < 100; ++step) {
      c = step % 5 == 0 ? cross(m, c, other) : step % 7 == 0 ? mutate_values(m, c) : mutate(m, c);
      ASSERT_EQ(admit(parse_case(to_json(c))).op, op.name);
      ASSERT_TRUE(scope.has(c)) << to_json(c);
      valid += op.plan(c).invalid.empty();
    }
    EXPECT_GT(valid, 85) << op.name;
    other = c;
  }
}

TEST(Mutator, LeavesOnTheHostOnlyWhatADeviceTakesFromThere) {
  Draw draw(1);
  const Scope scope{{DType::Float32}, 20};
  for (const std::string op : {"masked_fill", "clamp", "mul"}) {
    std::set<size_t> on_host;
    for (int step = 0; step < 2000; ++step) {
      const Case c = mutate({draw, scope}, draw_plain_case(draw, find_operator(op), scope));
      for (size_t i = 0; i < c.inputs.size(); ++i) {
        if (c.tensor(i) != nullptr && c.tensor(i)->host) on_host.insert(i);
      }
    }
    using Places = std::set<size_t>;
    EXPECT_EQ(on_host, op == "mul" ? Places({0, 1}) : op == "clamp" ? Places() : Places({2}));
  }
}

Case matrix_call(const std::string& op, const Shape& shape) {
  return {op, {}, {make_tensor(DType::Float32, shape, {Random{-1, 1}})}};
}

// How many of 200 mutations that aim at the comparison have what it needs.
int solved(const Case& c, const TracedComparison& comparison,
           const std::function<bool(const Tensor&)>& holds) {
  Draw draw(1);
  const Scope scope;
  int count = 0;
  for (int i = 0; i < 200; ++i)
    count += holds(*mutate_toward({draw, scope}, c, comparison).tensor(0));
  return count;
}

TEST(Mutator, SolvesComparisonsOfLengthsBytesRemaindersStridesAndValues) {
  const Case c = matrix_call("relu", {3, 70});
  EXPECT_GT(
      solved(c, {.left = 2347, .right = 70}, [](auto& t) { return t.shape == Shape{3, 2347}; }),
      20);
  EXPECT_GT(
      solved(c, {.left = 280, .right = 4000}, [](auto& t) { return t.shape == Shape{3, 1000}; }),
      20);
  EXPECT_GT(solved(c, {.left = 47, .right = 70 % 64},
                   [](auto& t) { return t.rank() == 2 && t.shape[1] % 64 == 47; }),
            5);
  EXPECT_GT(solved(c, {.left = 280, .right = 4000},
                   [](auto& t) { return t.numel() == 210 && t.strides[0] == 1000; }),
            0);
  const TracedComparison of_value{.is_float = true, .left = c.tensor(0)->at(5).re, .right = 88.5};
  EXPECT_GT(solved(c, of_value, [](auto& t) { return t.numel() == 210 && t.at(5).re == 88.5; }), 5);
}

TEST(Frontier, WorkGoesToAComparisonThatFewCasesReach) {
  Draw draw(1);
  Frontier frontier;
  const Case c = matrix_call("relu", {4});
  for (int i = 0; i < 10'000; ++i)
    frontier.note(draw, c, {.comparisons = {{1, false, i % 3 * 1.0, 1}}});
  const auto reach_rare = [&] {
    frontier.note(draw, matrix_call("exp", {4}), {.comparisons = {{2, false, 4, 768}}});
  };
  reach_rare();
  int rare = 0;
  for (int i = 0; i < 100; ++i) {
    if (frontier.pick(draw).c->op != "exp") continue;
    ++rare;
    reach_rare();
  }
  EXPECT_GT(rare, 30);
  EXPECT_LT(rare, 100);
}

TEST(Features, ATripleOfClassesCanBeNewWhenNoPairIs) {
  std::set<uint32_t> pairs;
  std::set<uint32_t> triples;
  const auto is_new = [&](DType dtype, int64_t offset, Spelling spelling) {
    Case c = matrix_call("exp", {4});
    *c.tensor(0) = with_dtype(*c.tensor(0), dtype);
    c.tensor(0)->offset = offset;
    c.spelling = spelling;
    const std::pair before(pairs.size(), triples.size());
    for (const uint32_t feature : features_of(c, {})) pairs.insert(feature);
    for (const uint32_t triple : triples_of(c, Traits::of(c.op).in(c))) triples.insert(triple);
    return std::pair(pairs.size() > before.first, triples.size() > before.second);
  };
  is_new(DType::Float16, 1, Spelling::Function);
  is_new(DType::Float16, 0, Spelling::Method);
  is_new(DType::Float32, 1, Spelling::Method);
  EXPECT_EQ(is_new(DType::Float16, 1, Spelling::Method), std::pair(false, true));
}

TEST(Features, AnErrorNearerItsBoundIsANewFeatureAndAFailureHasNone) {
  const Case c = regression("std-mean-huge");
  const auto features = [&](double target_fraction) {
    return features_of(c, {.tally = {.worst_fraction = target_fraction}});
  };
  EXPECT_EQ(features(0.5001), features(0.5002));
  EXPECT_NE(features(0.5), features(0.7));
  EXPECT_NE(features(0.98), features(0.99));
  EXPECT_TRUE(features_of(c, {.status = Verdict::Status::Fail}).empty());
}

TEST(Budget, TimeGoesWhereItYieldsAndNoneStarves) {
  Budget budget(2);
  std::array<int, 2> turns{};
  for (int turn = 0; turn < 1000; ++turn) {
    const size_t op = budget.furthest_behind();
    ++turns[op];
    budget.note(op, 0.01, op == 1);
  }
  EXPECT_NEAR(turns[0], 250, 20);
}

}  // namespace
}  // namespace opsieve
