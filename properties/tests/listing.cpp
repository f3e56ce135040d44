#include "properties/tests/listing.h"

#include <fmt/core.h>

#include <map>

#include "properties/generate/draw_case.h"
#include "properties/tests/device_free.h"
#include "properties/tests/trial.h"
#include "search/environment.h"

namespace opsieve {
namespace {

void print_test(const std::string& name, const std::string& labels, const Names& gtests) {
  if (!gtests.empty()) fmt::print("{}|{}|{}\n", name, labels, join(gtests, ":"));
}

// A framework does not list its operators, so it is asked to run some small calls.
bool device_has(Tester& tester, const Operator& op) {
  constexpr int kProbes = 32;
  if (tester.kernels() != nullptr || !tester.device().spec().is_python()) return tester.has(op);
  Draw draw(1);
  for (int probe = 0; probe < kProbes; ++probe) {
    const Verdict verdict = tester.test(draw_plain_case(draw, op, {.max_elements = 16}));
    if (verdict.status != Verdict::Status::Unsupported && !verdict.fell_back) return true;
  }
  return false;
}

std::vector<const Operator*> chosen_operators() {
  std::vector<const Operator*> ops;
  for (const std::string& name : split(from_environment("OPSIEVE_OP"), ','))
    ops.push_back(&reading("OPSIEVE_OP", [&] { return std::cref(find_operator(name)); }).get());
  if (!ops.empty()) return ops;
  for (const Operator& op : all_operators()) ops.push_back(&op);
  return ops;
}

// The GoogleTest tests of an operator that go under a label.
Names gtests_of(const Operator& op, const std::string& label) {
  if (op.family == Family::Own) return label == "property" ? Names{"own.operators"} : Names{};
  if (label != "property") {
    const bool has_seeds = std::filesystem::exists(seeds_folder(label, op));
    return has_seeds ? Names{label + "." + op.name} : Names{};
  }
  Names names;
  for (const Property& property : all_properties()) {
    if (!property.of_gradients || tester_under_test().has_gradients(op, float_dtypes()))
      names.push_back(op.name + "." + property.name);
  }
  return names;
}

// A framework takes seconds to start, so there one process runs the tests of a whole family.
void print_device_tests(const std::vector<const Operator*>& ops, const std::string& label,
                        bool by_family) {
  std::map<std::string, Names> tests;
  for (const Operator* op : ops) {
    const std::string& family = kFamilyNames[static_cast<size_t>(op->family)];
    const std::string group =
        label == "property" ? family + ".properties" : fmt::format("{}.{}", label, family);
    for (const std::string& gtest : gtests_of(*op, label)) {
      Names& gtests = tests[by_family ? group : gtest];
      if (std::ranges::count(gtests, gtest) == 0) gtests.push_back(gtest);
    }
  }
  for (const auto& [name, gtests] : tests) print_test(name, label, gtests);
}

}  // namespace

std::string seeds_folder(const std::string& suite, const Operator& op) {
  return Path(OPSIEVE_CORPUS) / (suite == "large" ? "seeds/large" : "seeds") / op.name;
}

void print_ctest_tests() {
  Tester& tester = tester_under_test();
  std::vector<const Operator*> present;
  Names lacking;
  for (const Operator* op : chosen_operators()) {
    if (device_has(tester, *op)) {
      present.push_back(op);
    } else {
      lacking.push_back(op->name);
    }
    if (op->family == Family::Own) continue;
    for (const DeviceFreeProperty& property : device_free_properties()) {
      const std::string name = op->name + "." + property.name;
      print_test(name, "property,device-free", {name});
    }
  }
  const DeviceSpec& device = tester.device().spec();
  if (present.empty())
    throw InputError(fmt::format("{} has none of the operators", printable(device.name)));
  for (const char* label : {"property", "corpus", "large"})
    print_device_tests(present, label, device.is_python());
  print_test("corpus.regressions", "corpus", {"corpus.regressions"});
  if (lacking.empty()) return;
  fmt::print(stderr, "{} lacks {}, which get only the properties that need no device: {}\n",
             printable(device.name), counted(std::ssize(lacking), "operator"), join(lacking, ", "));
}

}  // namespace opsieve
