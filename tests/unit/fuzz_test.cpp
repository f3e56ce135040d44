#include <set>

#include "fuzz/budget.h"
#include "fuzz/features.h"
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
  const Mutation m{draw, scope, {}};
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
      const Case c = mutate({draw, scope, {}}, draw_plain_case(draw, find_operator(op), scope));
      for (size_t i = 0; i < c.inputs.size(); ++i) {
        if (c.tensor(i) != nullptr && c.tensor(i)->host) on_host.insert(i);
      }
    }
    using Places = std::set<size_t>;
    EXPECT_EQ(on_host, op == "mul" ? Places({0, 1}) : op == "clamp" ? Places() : Places({2}));
  }
}

TEST(Mutator, TriesTheSizesThatTheDeviceComparesWith) {
  Draw draw(1);
  const std::vector<uint32_t> constants{0, 0, 2347};
  const Case c = regression("div-floor-tenth");
  int hits = 0;
  for (int i = 0; i < 1000; ++i)
    hits += loop_lengths(mutate({draw, {}, constants}, c)) == Shape{2347};
  EXPECT_GT(hits, 3);
}

TEST(Features, AnErrorNearerItsBoundIsANewFeatureAndAFailureHasNone) {
  const Case c = regression("std-mean-huge");
  const auto features = [&](double target_fraction) {
    return features_of(c, {.tally = {.worst_fraction = target_fraction}}, nullptr);
  };
  EXPECT_EQ(features(0.5001), features(0.5002));
  EXPECT_NE(features(0.5), features(0.7));
  EXPECT_NE(features(0.98), features(0.99));
  EXPECT_TRUE(features_of(c, {.status = Verdict::Status::Fail}, nullptr).empty());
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
