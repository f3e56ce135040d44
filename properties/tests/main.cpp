// One RapidCheck test for each operator and property, and one test for each folder of the corpus.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "properties/tests/device_free.h"
#include "properties/tests/listing.h"
#include "properties/tests/rapid.h"
#include "properties/tests/trial.h"
#include "search/environment.h"
#include "search/sources.h"

namespace opsieve {
namespace {

constexpr int kAllSkipped = 77;  // the exit status, which tests/discover.cmake knows

void add_test(const std::string& suite, const std::string& name,
              const std::function<void()>& body) {
  struct Test : testing::Test {
    explicit Test(std::function<void()> body) : body(std::move(body)) {}
    void TestBody() override { body(); }
    std::function<void()> body;
  };
  testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                        [=] { return new Test(body); });
}

int64_t cases_per_test() {
  return static_cast<int64_t>(
      std::min<uint64_t>(number_from_environment("OPSIEVE_CASES", 3000), INT32_MAX));
}

uint64_t seed_for(const std::string& test) {
  return random_word(number_from_environment("OPSIEVE_SEED", 1), stable_hash(test));
}

void check_on_device(const Operator& op, const Property& property) {
  const std::string name = op.name + "." + property.name;
  const Tester& tester = tester_under_test();
  if (property.of_gradients ? !tester.has_gradients(op, float_dtypes()) : !tester.has(op))
    GTEST_SKIP() << "unsupported: the device has no " << op.name;
  Trial trial(name, &op);
  const rc::Gen<CasePair> pairs = generator(op, property, {.kernels = tester.kernels()});
  const std::string failure =
      falsify([&] { RC_ASSERT(trial.run(*pairs)); }, (cases_per_test() + 1) / 2, seed_for(name));
  EXPECT_TRUE(failure.empty()) << failure;
  trial.conclude();
}

void check_without_device(const Operator& op, const DeviceFreeProperty& property) {
  constexpr int64_t kFewest = 10;
  const Subject subject{op};
  const std::string failure =
      falsify([&] { property.check(subject); }, std::max(kFewest, cases_per_test() / property.cost),
              seed_for(op.name + "." + property.name));
  EXPECT_TRUE(failure.empty()) << failure;
}

// A user's own operators are known only once the device has started, so they share one test.
void check_own_operators() {
  tester_under_test();
  int count = 0;
  for (const Operator& op : all_operators()) {
    if (op.family != Family::Own) continue;
    ++count;
    for (const Property& property : all_properties()) {
      if (!property.of_gradients) check_on_device(op, property);
    }
  }
  if (count == 0) GTEST_SKIP() << "the device declares no operator of its own";
}

void replay_folder(const std::string& name, const Path& folder) {
  Trial trial(name, nullptr);
  FromFiles files(list_files({folder}).cases, 2 * kDefaultMemoryLimit,
                  [](const Case&) { return true; });
  for (Batch batch = files.next(0); !batch.cases.empty(); batch = files.next(0)) trial.run(batch);
  EXPECT_EQ(files.errors(), Names{});
  trial.conclude();
}

void add_tests() {
  add_test("corpus", "regressions",
           [] { replay_folder("corpus.regressions", Path(OPSIEVE_CORPUS) / "regressions"); });
  add_test("own", "operators", check_own_operators);
  for (const Operator& op : all_operators()) {
    for (const Property& property : all_properties())
      add_test(op.name, property.name, [&] { check_on_device(op, property); });
    for (const DeviceFreeProperty& property : device_free_properties())
      add_test(op.name, property.name, [&] { check_without_device(op, property); });
    for (const std::string suite : {"corpus", "large"}) {
      const std::string name = suite + "." + op.name;
      if (const Path folder = seeds_folder(suite, op); exists(folder))
        add_test(suite, op.name, [=] { replay_folder(name, folder); });
    }
  }
}

int run_tests() {
  add_tests();
  if (RUN_ALL_TESTS() != 0) return 1;
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  if (tests.test_to_run_count() == 0) throw InputError("no test has such a name");
  return tests.skipped_test_count() == tests.test_to_run_count() ? kAllSkipped : 0;
}

}  // namespace
}  // namespace opsieve

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  try {
    if (argc < 2 || std::string_view(argv[1]) != "--list-for-ctest") return opsieve::run_tests();
    opsieve::print_ctest_tests();
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
