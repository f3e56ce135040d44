#include "tests/unit/helpers.h"

#include <map>

#include "ops/outputs.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

const Profile& built_in(const std::string& name) {
  static std::map<std::string, Profile> loaded;
  if (!loaded.contains(name)) loaded.emplace(name, Profile::load(name));
  return loaded.at(name);
}

}  // namespace

Case case_of(std::string_view keys) {
  return admit(parse_case(R"({"version": 3, )" + std::string(keys) + "}"));
}

Case regression(const std::string& name) {
  return load_case(Path(OPSIEVE_CORPUS) / "regressions" / (name + ".json"));
}

Values floats(const std::vector<double>& values) {
  Values numbers;
  for (const double value : values) numbers.push_back(Number::of_float(value));
  return numbers;
}

Values integers(const std::vector<int64_t>& values) {
  Values numbers;
  for (const int64_t value : values) numbers.push_back(Number::of_int(value));
  return numbers;
}

Tensor vector_of(DType dtype, Values values) {
  const Shape shape{std::ssize(values)};
  return make_tensor(dtype, shape, {std::move(values)});
}

Accepted accepted(const Case& c, int output, int64_t index, const std::string& profile) {
  const Plan plan = plan_outputs(c);
  const Staged staged = stage(c);
  return reference_for({c, plan, staged, accuracy_for(c, plan.common, built_in(profile))})
      ->accepted(output, index);
}

Answer::Answer(const Case& c, const std::vector<Values>& results)
    : c(c), staged(stage(c)), memory(staged.memory().begin(), staged.memory().end()) {
  outcome.memory = memory;
  const Plan plan = plan_outputs(c);
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [dtype, shape] = plan.results.at(i);
    EXPECT_EQ(std::ssize(results[i]), numel(shape));
    std::vector<std::byte>& bytes = elements.emplace_back(numel(shape) * size_of(dtype));
    for (int64_t at = 0; at < numel(shape); ++at) {
      store(cast(results[i].at(at), dtype), dtype, &bytes[at * size_of(dtype)]);
    }
    outcome.results.push_back(
        {{dtype, shape, contiguous_strides(shape), bytes.data()}, c.form != Form::Function});
  }
}

Verdict Answer::verdict(const std::string& profile, Circumstances circumstances) const {
  return judge(c, staged, outcome, built_in(profile), circumstances);
}

testing::AssertionResult mentions(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no '" << part << "' in: " << text;
}

}  // namespace opsieve
