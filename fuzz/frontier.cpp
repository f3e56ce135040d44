#include "fuzz/frontier.h"

#include "fuzz/cost.h"

namespace opsieve {
namespace {

bool may_be_solved(const TracedComparison& comparison) {
  const auto [least, greatest] = std::minmax(comparison.left, comparison.right);
  return comparison.is_float || (least >= -INT16_MAX && greatest > 0 && greatest <= INT32_MAX);
}

}  // namespace

size_t Frontier::Site::rarest() const {
  return std::ranges::min_element(hits, {}, [](int64_t n) { return n == 0 ? INT64_MAX : n; }) -
         hits.begin();
}

// The sides of an assertion are always equal, and a loop's counter is less than its end and then
// equal to it. What has never been equal is far more often a path that has not been taken.
double Frontier::Site::priority() const {
  const auto fewest = static_cast<double>(hits[rarest()]);
  const bool is_constant = !varies && std::ranges::count(hits, 0) == 2 && fewest > 32;
  const TracedComparison& last = leads[rarest()].comparison;
  const bool guards_empty = fewest > 16 && (last.left == 0 || last.right == 0);
  const double promise = is_constant ? 0.03 : hits[1] == 0 && !guards_empty ? 1 : 0.15;
  // One that mutations seldom reach again depends on something else, such as an address.
  const double reached =
      std::min(1.0, static_cast<double>(hits[0] + hits[1] + hits[2]) / (effort / 2 + 1));
  return promise * reached * reached / (1 + effort) / std::pow(fewest, 0.35);
}

void Frontier::note(Draw& draw, const Case& c, const Coverage& coverage) {
  if (coverage.comparisons.empty()) return;
  const double cost = running_cost(c);
  std::shared_ptr<const Case> kept;
  const auto note_one = [&](const TracedComparison& comparison) {
    const auto [place, is_new] = places_.try_emplace(comparison.site, sites_.size());
    Site& site = is_new ? sites_.emplace_back() : sites_[place->second];
    const int64_t hits = ++site.hits[comparison.outcome()];
    Lead& lead = site.leads[comparison.outcome()];
    site.varies |= hits > 1 && (lead.comparison.left != comparison.left ||
                                lead.comparison.right != comparison.right);
    // The case changes now and then, since another may be nearer to what the next branch needs.
    const bool takes_over =
        2 * cost < lead.cost ||
        (cost <= std::max(lead.cost, 3 * kCostOfACall) && draw.bits() % hits < 8);
    if (hits > 1 && !takes_over) return;
    if (!kept) kept = std::make_shared<const Case>(c);
    lead = {kept, comparison, cost};
  };
  for (const TracedComparison& comparison : coverage.comparisons) {
    if (may_be_solved(comparison)) note_one(comparison);
  }
  // clang traces no comparison of floats, so a rare edge may be all that shows of one.
  for (const uint32_t edge : coverage.edges) note_one({~edge, true});
}

Frontier::Lead Frontier::pick(Draw& draw) {
  constexpr int kContestants = 64;
  Site* best = nullptr;
  double highest = 0;
  for (int i = 0; i < kContestants; ++i) {
    Site& site = sites_[draw.bits() % sites_.size()];
    const double priority = site.priority();
    if (best != nullptr && priority <= highest) continue;
    best = &site;
    highest = priority;
  }
  const Lead& any = best->leads[draw.between(0, 2)];
  const Lead& lead = any.c && draw.percent(40) ? any : best->leads[best->rarest()];
  best->effort += std::pow(lead.cost / kCostOfACall, 0.7);
  return lead;
}

}  // namespace opsieve
