#include "fuzz/features.h"

#include "triage/trigger.h"

namespace opsieve {
namespace {

enum FeatureGroup : uint8_t { kPair, kTail, kArgument, kError, kEdge, kSignal };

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

}  // namespace

std::array<double, 2> nearness(const Verdict& verdict) {
  const auto below_one = [](double x) { return x < 1 ? x : 0; };
  return {below_one(verdict.tally.worst_fraction), below_one(verdict.tally.worst_ulps)};
}

Features features_of(const Case& c, const Verdict& verdict, const Coverage* coverage) {
  if (verdict.failed() || verdict.status == Verdict::Status::Unsupported) return {};
  if (c.is_program()) return features_of_program(c, verdict);
  const uint64_t op = stable_hash(c.op);
  const CaseTraits classified(c);
  std::vector<uint64_t> traits;
  for (size_t i = 0; i < classified.traits.size(); ++i) {
    if (classified.traits[i]) traits.push_back(i);
  }
  Features features;
  for (size_t i = 0; i < traits.size(); ++i) {
    for (size_t j = i; j < traits.size(); ++j)
      features.push_back(feature({kPair, op, traits[i], traits[j]}));
  }
  features.push_back(feature(
      {kTail, op, log2_bucket(classified.elements), log2_bucket(classified.elements % 16)}));
  for (const auto& [name, value] : c.args) {
    const auto* number = std::get_if<Number>(&value);
    if (number != nullptr)
      features.push_back(feature({kArgument, op, stable_hash(name), log2_bucket(number->integer)}));
  }
  const std::array<double, 2> near = nearness(verdict);
  for (const uint64_t measure : {0, 1}) {
    // The first trait is the dtype.
    features.push_back(
        feature({kError, op, traits.front(), measure, nearness_bucket(near[measure])}));
  }
  const std::span<const uint8_t> edges =
      coverage != nullptr ? coverage->edges() : std::span<const uint8_t>{};
  for (size_t edge = 0; edge < edges.size(); ++edge) {
    if (edges[edge] != 0) features.push_back(feature({kEdge, edge}));
  }
  return features;
}

}  // namespace opsieve
