// A worker that dies, hangs or breaks is blamed on the right case, and the batch goes on.
#include <unistd.h>

#include "properties/property.h"
#include "properties/tester.h"
#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

Names outcomes(const DeviceSpec& device, const std::vector<Case>& cases) {
  Names words;
  for (const Verdict& verdict : Tester({device}).test(cases)) {
    const bool passed = verdict.status == Verdict::Status::Pass;
    words.push_back(verdict.failed() ? name(verdict.kind) : passed ? "ok" : "not checked");
  }
  return words;
}

TEST(Device, ACrashIsBlamedOnItsCase) {
  const Case fine = regression("div-floor-tenth");
  const Case fatal = regression("div-trunc-int-min");
  EXPECT_EQ(outcomes({"sim:div-int-trap"}, {fatal, fine, fine, fatal, fatal, fine, fatal}),
            Names({"crash", "ok", "ok", "crash", "crash", "ok", "crash"}));
}

TEST(Device, AHangIsBlamedOnItsCase) {
  const Case fine = regression("ok-topk-ties");
  const Case hangs = case_of(
      R"("op": "topk", "args": {"k": 0}, "inputs": [{"dtype": "float32", "shape": [], "fill": 1}])");
  EXPECT_EQ(outcomes({.name = "sim:topk-zero-hang", .timeout = 1}, {fine, hangs, fine}),
            Names({"ok", "hang", "ok"}));
}

TEST(Device, ARuntimeFailureRetiresTheWorker) {
  const Case fine = regression("mul-half-big-scalar");
  const Case breaks = case_of(
      R"("op": "mul", "call": "inplace", "inputs": [{"dtype": "float32", "shape": [0]}, 2])");
  EXPECT_EQ(outcomes({"sim:mul-sticky"}, {breaks, fine, fine}), Names({"ok", "error", "ok"}));
}

TEST(Device, EachCaseOfABatchGetsTheVerdictThatItGetsAlone) {
  Tester tester({.device = {"sim:mul-tail,div-int-trap"}});
  std::vector<Case> cases;
  for (int64_t length = 250; length < 290; ++length) {
    const Tensor x = make_tensor(DType::Float32, {length}, {Random{1, 9}});
    cases.push_back({.op = "mul", .inputs = {x, x}});
  }
  cases[20] = case_of(R"("op": "div", "args": {"rounding_mode": "floor"}, "inputs": [
      {"dtype": "int32", "shape": [1], "fill": -2147483648}, {"dtype": "int32", "shape": [1], "fill": -1}])");
  const std::vector<Verdict> verdicts = tester.test(cases);
  // The last tile needs a full vector and a tail: 256 to 272 and 288 pass, but for the crash.
  EXPECT_EQ(std::ranges::count(verdicts, Verdict::Status::Pass, &Verdict::status), 17);
  for (size_t i = 0; i < cases.size(); ++i) {
    const Verdict alone = tester.test(cases[i]);
    EXPECT_EQ(verdicts[i].observed, alone.observed) << i;
    EXPECT_EQ(verdicts[i].tally.elements, alone.tally.elements) << i;
  }
}

TEST(Device, AnUnknownNameIsRefusedWithTheNearest) {
  EXPECT_TRUE(mentions(refusal([] { Device({"sim:mul-tial"}); }), "did you mean 'mul-tail'"));
  EXPECT_TRUE(mentions(refusal([] { Device({"troch:cpu"}); }), "did you mean 'torch:cpu'"));
}

TEST(Device, MemoryThatAWorkerHasGrownBeyondMappingIsCutBack) {
  SharedMemory memory;
  const size_t size = memory.bytes().size();
  memory.bytes()[0] = std::byte{7};
  ASSERT_EQ(ftruncate(memory.fd(), off_t{1} << 60), 0);
  EXPECT_EQ(memory.map().size(), size);
  EXPECT_EQ(memory.map(2 * size)[0], std::byte{7});
}

TEST(Device, SimDifferentiatesSoftmaxAtTheGreatestIncomingGradient) {
  const Case c = case_of(R"("op": "softmax", "args": {"dim": 0},
      "inputs": [{"dtype": "float32", "shape": [2], "values": [884, 877], "requires_grad": true}],
      "grad_outputs": [{"dtype": "float32", "shape": [2], "fill": 3.4028235e38}])");
  EXPECT_FALSE(Tester({.device = {"sim"}}).test(c).failed());
}

// In the sanitized build this takes the generators, sim and the judge through ASan and UBSan.
TEST(Device, SimPassesTheStrictestProfile) {
  Tester tester({.device = {.timeout = 60}, .profile = Profile::load("ieee")});
  ASSERT_TRUE(tester.device().has("mul"));
  for (const Operator& op : all_operators()) {
    if (!tester.device().has(op.name)) continue;
    int passed = 0;
    for (const Case& c : sample(op, {.max_elements = 300}, 4, 0, 200)) {
      const Verdict verdict = tester.test(c);
      ASSERT_FALSE(verdict.failed())
          << c.op << ": " << verdict.observed << " for " << verdict.expected;
      passed += verdict.status == Verdict::Status::Pass;
    }
    EXPECT_GT(passed, 100) << op.name;
  }
}

}  // namespace
}  // namespace opsieve
