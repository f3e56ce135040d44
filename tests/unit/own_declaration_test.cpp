// The dimensions and values that a user declares for an operator of their own.
#include <set>

#include "ops/own/dimensions.h"
#include "ops/own/input_values.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

Dimensions with_loops(const Names& formulas) {
  Dimensions dimensions;
  for (const std::string& formula : formulas)
    dimensions.loops.push_back(dimensions.read(split(formula, ' ')));
  return dimensions;
}

Shape fitted(const Dimensions& dimensions, const Shape& lengths) {
  return dimensions.lengths_of(dimensions.fit(lengths));
}

TEST(OwnDimensions, LengthsThatFitStayAndOthersMoveToTheNextThatDo) {
  Dimensions d = with_loops({"g h *", "h", "b 1 +", "k 128 /", "k", "d"});
  d.variable("d").listed = {64, 128};
  EXPECT_EQ(fitted(d, {6, 2, 1, 2, 129, 128}), (Shape{6, 2, 1, 2, 129, 128}));
  EXPECT_EQ(fitted(d, {5, 2, 0, 9, 128, 65}), (Shape{6, 2, 1, 1, 128, 128}));
  EXPECT_EQ(fitted(d, {6, 2, 3, 1, 1, 4096})[5], 128);
}

TEST(OwnDimensions, ProductsAreTakenApartWhereNoDimensionGivesAFactor) {
  Dimensions d = with_loops({"g h * d *", "h d *"});
  d.variable("d").listed = {48, 64};
  d.variable("g").low = d.variable("h").low = 1;
  EXPECT_EQ(d.fit({384, 128}), (Shape{3, 2, 64}));
}

TEST(OwnDimensions, DrawnLengthsMeetTheNeedsAndFitAgain) {
  Dimensions d = with_loops({"b", "m", "pages", "g h *", "h"});
  d.variable("pages").high = 40;
  d.variable("h") = {.name = "h", .low = 16, .high = 64, .step = 16};
  d.needs = {{d.read({"b", "m", "*"}), d.read({"pages"})}};
  std::set<int64_t> heads;
  for (uint64_t seed = 0; seed < 500; ++seed) {
    Draw draw(seed);
    Shape suggested(5);
    for (int64_t& length : suggested) length = draw.between(1, 30);
    const Shape lengths = d.lengths_of(d.draw(draw, suggested));
    ASSERT_LE(lengths[0] * lengths[1], lengths[2]);
    ASSERT_LE(lengths[2], 40);
    ASSERT_EQ(fitted(d, lengths), lengths);
    heads.insert(lengths[4]);
  }
  EXPECT_EQ(heads, (std::set<int64_t>{16, 32, 48, 64}));
}

Values repaired_to(const InputValues& values, const std::vector<int64_t>& given, int64_t limit) {
  Tensor tensor = vector_of(DType::Int32, integers(given));
  values.repair(tensor, limit);
  EXPECT_TRUE(values.allows(tensor, limit));
  return tensor.values();
}

TEST(OwnValues, ARepairKeepsWhatItCan) {
  using enum InputValues::Are;
  EXPECT_EQ(repaired_to({.are = Offsets, .low = 0}, {3, 5, 2, 9}, 7), integers({0, 5, 5, 7}));
  EXPECT_EQ(repaired_to({.are = Offsets, .low = 1}, {0, 9, 9, 9}, 4), integers({0, 2, 3, 4}));
  EXPECT_EQ(repaired_to({.are = Lengths, .low = 1}, {0, 3, 99}, 8), integers({1, 3, 8}));
  EXPECT_EQ(repaired_to({.are = Indices, .distinct = true}, {2, 2, 6}, 4), integers({2, 0, 1}));
  EXPECT_EQ(repaired_to({.are = Indices, .ignored = -100}, {-100, -1}, 4), integers({-100, 3}));
}

TEST(OwnValues, OnlyTheSpecialValuesThatWereAskedForAreAllowed) {
  const InputValues masked{.special = {-INFINITY}};
  Tensor tensor = vector_of(DType::Float32, floats({-INFINITY, 1}));
  EXPECT_TRUE(masked.allows(tensor, 0));
  EXPECT_FALSE(InputValues{}.allows(tensor, 0));
  tensor = vector_of(DType::Float32, floats({-INFINITY, NAN, 5000}));
  masked.repair(tensor, 0);
  EXPECT_TRUE(masked.allows(tensor, 0));
  EXPECT_EQ(tensor.at(0).re, -INFINITY);
}

}  // namespace
}  // namespace opsieve
