#include "triage/triage.h"

#include "tests/unit/helpers.h"

namespace opsieve {
namespace {

TEST(Triage, ExaminesACrashInItsTurnWhereAWorkerRestartsQuickly) {
  Tester tester({.device = {"sim:div-int-trap,div-floor-negative"}});
  Triage triage({});
  for (const char* const text : {
           R"("op": "div", "args": {"rounding_mode": "floor"}, "inputs": [
               {"dtype": "int32", "shape": [5], "fill": -7}, {"dtype": "int32", "shape": [5], "fill": 2}])",
           R"("op": "div", "args": {"rounding_mode": "trunc"}, "inputs": [
               {"dtype": "int32", "shape": [1], "fill": -2147483648}, {"dtype": "int32", "shape": [1], "fill": -1}])",
       }) {
    const Case c = case_of(text);
    const Verdict verdict = tester.test(c);
    ASSERT_TRUE(verdict.failed());
    triage.note({{c, verdict}});
  }
  ASSERT_TRUE(triage.examine_next(tester));
  EXPECT_EQ(triage.findings().at(0).kind, Kind::Crash);
}

}  // namespace
}  // namespace opsieve
