#include "fuzz/features.h"

#include "ops/geometry/loop_nest.h"
#include "properties/shrink/simplicity.h"
#include "triage/trigger.h"

namespace opsieve {
namespace {

enum FeatureGroup : uint8_t {
  kClass,
  kLayout,
  kTail,
  kArgument,
  kError,
  kEdge,
  kComparison,
  kSignal
};

uint32_t feature(std::initializer_list<uint64_t> parts) {
  uint64_t hash = 0;
  for (const uint64_t part : parts) hash = random_word(hash, part);
  return hash % kFeatures;
}

uint64_t log2_bucket(int64_t count) { return std::bit_width(static_cast<uint64_t>(count)); }

// The buckets get narrower toward the limit, so that a slightly larger error is a new feature.
uint64_t nearness_bucket(double near) {
  constexpr double kLastBucket = 40;
  return static_cast<uint64_t>(std::min(-4 * std::log2(1 - near), kLastBucket));
}

// What the compiler says that it did. For one that says nothing, which operator reads which.
Features features_of_program(const Case& c, const Verdict& verdict) {
  Features features;
  for (const std::string& signal : verdict.signals)
    features.push_back(feature({kSignal, stable_hash(signal)}));
  for (const Names& step : features.empty() ? CaseTraits(c).steps : std::vector<Names>{}) {
    for (const std::string& source : step)
      features.push_back(feature({kSignal, stable_hash(step[0]), stable_hash(source)}));
  }
  return features;
}

// A hash for each of its traits, and for the layout of each of its first operands.
std::vector<uint64_t> classes_of(const Case& c, const TraitSet& traits) {
  constexpr size_t kOperands = 3;
  const uint64_t op = stable_hash(c.op);
  std::vector<uint64_t> classes;
  for (size_t i = 0; i < traits.size(); ++i) {
    if (traits[i]) classes.push_back(random_word(op + kClass, i));
  }
  const SmallVector<const Tensor*> tensors = c.tensors();
  for (size_t i = 0; tensors.size() > 1 && i < std::min(tensors.size(), kOperands); ++i) {
    if (tensors[i]->contiguous()) continue;
    const Departures view(*tensors[i]);
    classes.push_back(random_word(op + kLayout, 4 * i + (view.repeats      ? 2
                                                         : view.transposed ? 1
                                                                           : 0)));
  }
  return classes;
}

}  // namespace

std::array<double, 2> nearness(const Verdict& verdict) {
  const auto below_one = [](double x) { return x < 1 ? x : 0; };
  return {below_one(verdict.tally.worst_fraction), below_one(verdict.tally.worst_ulps)};
}

Features features_of(const Case& c, const TraitSet& traits, const Verdict& verdict) {
  if (verdict.failed() || verdict.status == Verdict::Status::Unsupported) return {};
  if (c.is_program()) return features_of_program(c, verdict);
  const uint64_t op = stable_hash(c.op);
  const std::vector<uint64_t> classes = classes_of(c, traits);
  const Coverage& coverage = verdict.coverage;
  Features features;
  features.reserve(classes.size() * classes.size() + coverage.edges.size() +
                   coverage.comparisons.size());
  for (size_t i = 0; i < classes.size(); ++i) {
    for (size_t j = i; j < classes.size(); ++j)
      features.push_back((classes[i] + classes[j]) % kFeatures);
  }
  const int64_t elements = elements_of(c);
  features.push_back(feature({kTail, op, log2_bucket(elements), log2_bucket(elements % 16)}));
  for (const auto& [name, value] : c.args) {
    const auto* number = std::get_if<Number>(&value);
    if (number != nullptr)
      features.push_back(feature({kArgument, op, stable_hash(name), log2_bucket(number->integer)}));
  }
  const std::array<double, 2> near = nearness(verdict);
  for (const uint64_t measure : {0, 1}) {
    // The first trait is the dtype.
    features.push_back(
        feature({kError, op, classes.front(), measure, nearness_bucket(near[measure])}));
  }
  for (const uint32_t edge : coverage.edges)
    features.push_back(random_word(kEdge, edge) % kFeatures);
  for (const TracedComparison& comparison : coverage.comparisons)
    features.push_back(random_word(kComparison + comparison.outcome(), comparison.site) %
                       kFeatures);
  return features;
}

Features features_of(const Case& c, const Verdict& verdict) {
  return features_of(c, CaseTraits(c).traits, verdict);
}

Features triples_of(const Case& c, const TraitSet& traits) {
  const std::vector<uint64_t> classes = classes_of(c, traits);
  Features triples;
  triples.reserve(classes.size() * classes.size() * classes.size() / 6);
  for (size_t i = 0; i < classes.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      for (size_t k = 0; k < j; ++k)
        triples.push_back((classes[i] + classes[j] + classes[k]) % kFeatures);
    }
  }
  return triples;
}

}  // namespace opsieve
