// The bounds of a program, as a fused kernel computes it.
#include "numerics/enclosed_product.h"
#include "ops/program/enclose.h"
#include "ops/signature.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

// Each value is a vector, and each node has one result.
struct ProgramBuilder {
  Wire add_value(DType dtype, int64_t length) {
    Wire wire{dtype, {length}};
    for (int64_t i = 0; i < length; ++i) wire.elements.push_back(count++);
    return wire;
  }
  Wire leaf(DType dtype, const std::vector<double>& values) {
    Packed packed(dtype, std::ssize(values));
    for (int64_t i = 0; i < packed.size(); ++i) packed.put(i, cast(floats(values)[i], dtype));
    program.leaves.push_back({{dtype, {packed.size()}, count}, packed, "x"});
    return add_value(dtype, packed.size());
  }
  Wire call(const std::string& op, const std::vector<Wire>& operands) {
    Node node{.call = {.op = op}, .results = {{operands[0].dtype, operands[0].shape, count}}};
    for (const Wire& wire : operands) {
      node.wires[node.call.inputs.size()] = wire;
      node.call.inputs.emplace_back(make_tensor(wire.dtype, wire.shape, {Number{}}));
    }
    node.call = admit(node.call);
    program.nodes.push_back(node);
    return add_value(operands[0].dtype, operands[0].shape[0]);
  }
  // Of the first element, relative to its true value.
  double half_width(const Wire& output, const Stores& stores = {}) {
    program.outputs = {output};
    const auto accuracy = [](const Case& c, DType common) {
      return Profile::load("default").accuracy(c.op, common);
    };
    const Fusion fusion{.accuracy = accuracy, .half = DType::Float16, .stores = stores};
    const Enclosure y = enclose(program, fusion).outputs[0].elements[0];
    return static_cast<double>((y.hi - y.lo) / 2 / std::abs(y.truth));
  }

  Program program;
  int64_t count = 0;
};

TEST(Programs, AValueIsRoundedTo16BitsWhereTheReferenceOrTheAuthorSaysSo) {
  constexpr double kHalfUnit = 0x1p-11;
  for (const DType dtype : {DType::Float32, DType::Float16}) {
    ProgramBuilder b;
    const Wire x = b.leaf(dtype, {0.3, 0.7});
    const Wire gate = b.call("sigmoid", {x});
    EXPECT_LT(b.half_width(gate), 2e-6);  // a result is rounded later, when it is judged
    const Wire y = b.call("mul", {gate, x});
    const double own = is_half(dtype) ? kHalfUnit : 0;
    EXPECT_NEAR(b.half_width(y), own, 3e-6);
    EXPECT_NEAR(b.half_width(y, {.names = {"sigmoid"}}), own + kHalfUnit, 3e-6);
    EXPECT_NEAR(b.half_width(y, {.names = {"exp"}}), own, 3e-6);
  }
}

TEST(Programs, ADifferenceIsAllowedTheRoundingOfItsOperands) {
  ProgramBuilder b;
  const Wire difference =
      b.call("sub", {b.leaf(DType::Float32, {1001}), b.leaf(DType::Float32, {1000})});
  EXPECT_NEAR(b.half_width(difference), 4 * 2001 * 0x1p-24, 1e-6);
}

TEST(EnclosedProduct, HoldsProductsOfPointsInsideInEitherOrderAndIsSharp) {
  constexpr int64_t kDepth = 300;
  const Arithmetic math(DType::Float32, Profile::load("default").accuracy("mm", DType::Float32));
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Draw draw(seed);
    const double spread = seed % 2 == 0 ? 0 : 1e-3;
    std::array<std::vector<Enclosure>, 2> factors;
    std::array<std::vector<float>, 2> points;
    for (const size_t side : {0, 1}) {
      for (int64_t i = 0; i < kDepth; ++i) {
        const auto x = static_cast<float>(draw.uniform(seed % 3 == 0 ? 0 : -1, 1));
        const auto far = static_cast<float>(x + spread);
        factors[side].push_back({x, x, far});
        points[side].push_back(draw.percent(50) ? x : far);
      }
    }
    std::vector<Enclosure> product;
    enclosed_product(math, factors[0], factors[1], 1, 1, false, product);
    std::array<float, 2> sums{};
    for (int64_t i = 0; i < kDepth; ++i) {
      sums[0] += points[0][i] * points[1][i];
      sums[1] += points[0][kDepth - 1 - i] * points[1][kDepth - 1 - i];
    }
    for (const float sum : sums) EXPECT_TRUE(product[0].lo <= sum && sum <= product[0].hi);
    EXPECT_LT(product[0].hi - product[0].lo, 2 * kDepth * spread + 0.004);
  }
}

TEST(EnclosedProduct, AnOpenElementSpoilsOnlyItsOwnRow) {
  const Arithmetic math(DType::Float32, {});
  const std::vector<Enclosure> a{unbounded(1), {2}};
  const std::vector<Enclosure> b{{3}};
  std::vector<Enclosure> product;
  enclosed_product(math, a, b, 2, 1, false, product);
  EXPECT_FALSE(product[0].is_finite());
  EXPECT_NEAR(static_cast<double>(product[1].hi), 6, 1e-6);
}

}  // namespace
}  // namespace opsieve
