// Programs as values: their file, their source, their generators, and their triggers.
#include "core/io/case_file.h"
#include "ops/program/program_source.h"
#include "ops/program/steps.h"
#include "ops/signature.h"
#include "properties/programs/draw_program.h"
#include "properties/programs/structures.h"
#include "tests/unit/helpers.h"
#include "triage/trigger.h"

namespace opsieve {
namespace {

Case program_of(const std::string& steps, const std::string& returns = R"("t0")") {
  return case_of(R"("op": "program", "inputs": [{"dtype": "float32", "shape": [4, 3], "fill": 1},
                    {"dtype": "float32", "shape": [3], "fill": 2}], "steps": [)" +
                 steps + R"(], "returns": [)" + returns + "]");
}

const std::string kShift = R"({"op": "slice", "inputs": ["a"], "args": {"end": -1}},
                              {"op": "clone", "inputs": ["t0"]},
                              {"op": "slice", "inputs": ["a"], "args": {"start": 1}},
                              {"op": "copy_", "inputs": ["t2", "t1"]})";

std::vector<Case> drawn_programs(Calling calling, int count) {
  std::vector<Case> programs;
  for (int seed = 0; seed < count; ++seed) {
    Draw draw(seed);
    programs.push_back(draw_program(draw, {.calling = calling}));
  }
  return programs;
}

TEST(GeneratedPrograms, TheSourceIsAsPeopleWriteIt) {
  const Case c =
      program_of(kShift + R"(, {"op": "pow", "inputs": [-2, "b"], "spelling": "operator"},
      {"op": "max", "inputs": ["t3"], "args": {"dim": 0}})",
                 R"("t4", "t5")");
  EXPECT_EQ(program_source(c), R"(def program(a, b):
    t0 = a[:-1]
    t1 = torch.clone(t0)
    t2 = a[1:]
    t3 = t2.copy_(t1)
    t4 = (-2) ** b
    t5, t5_1 = torch.max(t3, dim=0)
    return [t4, t5])");
  EXPECT_EQ(plan_program(c).written, std::vector<size_t>{0});
}

TEST(GeneratedPrograms, ABadFileIsRefusedWithItsCause) {
  std::string too_long = R"({"op": "neg", "inputs": ["a"]})";
  for (int i = 0; i < 10; ++i) too_long += "," + std::string(too_long);
  const std::vector<std::pair<std::string, const char*>> causes{
      {R"({"op": "neg", "inputs": ["t0"]})", "in no cycle"},
      {R"({"op": "neg", "inputs": ["t1"]}, {"op": "neg", "inputs": ["t0"]})", "in no cycle"},
      {R"({"op": "neg", "inputs": ["c"]})", "'c' is no input and no step's result"},
      {R"({"op": "neg", "inputs": ["t7"]})", "'t7' is no input"},
      {R"({"op": "neg", "inputs": ["a); import os; (a"]})", "is no input"},
      {R"({"op": "neg", "inputs": ["a"]}, {"op": "neg", "inputs": ["t0_1"]})", "no result t0_1"},
      {R"({"op": "mm", "inputs": ["a", "a"]})", "steps: item 0: the shapes do not match"},
      {R"({"op": "ngg", "inputs": ["a"]})", "steps: item 0: op: unknown operator"},
      {R"({"op": "program", "inputs": ["a"]})", "steps: item 0"},
      {R"({"op": "dropout", "inputs": ["a"]})", "cannot call dropout"},
      {R"({"op": "select", "inputs": ["a"], "args": {"dim": 0, "index": 0}},
          {"op": "add_", "inputs": ["a", "t0"]})",
       "may overwrite t0"},
      {R"({"op": "expand", "inputs": ["b"], "args": {"size": [2, 3]}},
          {"op": "neg_", "inputs": ["t0"]})",
       "whose elements overlap"},
      {"", "from 1 to 1,000 steps, not 0"},
      {too_long, "from 1 to 1,000 steps, not 1,024"}};
  for (const auto& row : causes)
    EXPECT_TRUE(mentions(refusal([&] { program_of(row.first); }), row.second));
  EXPECT_TRUE(mentions(refusal([] { program_of(kShift, R"("t0_1")"); }), "no tensor t0_1"));
}

TEST(GeneratedPrograms, TheyAndTheirMutationsAreValidAndSurviveTheirFile) {
  for (const Calling calling : {Calling::Once, Calling::WithGradients, Calling::AfterOtherSizes}) {
    std::vector<Case> programs = drawn_programs(calling, 300);
    Draw draw(1);
    for (size_t i = 0; i < 300; ++i)
      programs.push_back(mutate_program(draw, {.calling = calling}, programs[i], programs[i / 2]));
    for (const Case& c : programs) {
      ASSERT_EQ(to_json(admit(parse_case(to_json(c)))), to_json(c));
      EXPECT_EQ(c.is_gradient(), calling == Calling::WithGradients);
      EXPECT_EQ(c.earlier_calls > 0, calling == Calling::AfterOtherSizes);
    }
  }
}

TEST(GeneratedPrograms, TheyReachNearlyEveryOperatorAndEachKindOfStructure) {
  std::set<std::string> ops;
  std::map<std::string, int> kinds;
  for (const Case& c : drawn_programs(Calling::Once, 8000)) {
    for (const Case& step : c.steps) ops.insert(step.op);
    const CaseTraits classified(c);
    const auto has = [&](const char* step) {
      return Trigger{.op = kProgram, .steps = {parse_step(step)}}.matches(classified);
    };
    for (const char* step : {"neg(neg)", "log(exp)", "permute(permute)", "cat(slice)", "cat(split)",
                             "copy_(slice, clone)", "to(to)", "matmul(softmax)", "sum(mul)",
                             "mul(full)", "view.dtype(view.dtype)", "add_(div)"})
      kinds[step] += has(step) ? 1 : 0;
    kinds["writes an input"] += plan_program(c).written.empty() ? 0 : 1;
    kinds["takes a number"] += c.input_tensors().size() < c.inputs.size() ? 1 : 0;
    kinds["is long"] += c.steps.size() > 15 ? 1 : 0;
  }
  for (const auto& [kind, count] : kinds) EXPECT_GE(count, 10) << kind;
  const auto is_missed = [&](const Operator* op) {
    return can_be_step(*op) && !ops.contains(op->name);
  };
  EXPECT_LE(std::ranges::count_if(built_in_operators(), is_missed), 8);
}

TEST(GeneratedPrograms, ATriggerGoesByWhichStepReadsWhich) {
  const Trigger trigger{.op = kProgram, .steps = CaseTraits(program_of(kShift)).steps};
  EXPECT_EQ(trigger.text(), "steps: clone(slice), copy_(clone, slice), slice");
  const CaseTraits longer(program_of(kShift + R"(, {"op": "neg", "inputs": ["t3"]})"));
  EXPECT_TRUE(trigger.matches(longer));
  EXPECT_FALSE(trigger.explains(longer));
  std::string rewired = kShift;
  rewired.replace(rewired.find(R"(["t0"])"), 6, R"(["b"])");
  EXPECT_FALSE(trigger.matches(CaseTraits(program_of(rewired))));
}

}  // namespace
}  // namespace opsieve
