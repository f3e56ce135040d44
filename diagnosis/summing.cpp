// Mistakes in a sum or another reduction: a narrow accumulator, and terms that are left out.
#include <algorithm>
#include <numeric>
#include <set>

#include "diagnosis/explanations.h"
#include "properties/edit/edits.h"

namespace opsieve {
namespace {

constexpr int64_t kWidestTile = 4096;

Explanation by_summation(Diagnosis diagnosis, Summation summation) {
  return {std::move(diagnosis), [summation = std::move(summation)](const Observation& seen) {
            return predicts({seen.c, summation}, seen);
          }};
}

struct Accumulator {
  enum class Order : uint8_t {
    Lanes,   // each of `width` lanes has a total
    Blocks,  // the total is stored after each `width` terms
  };

  Wide operator()(std::span<const double> terms) const {
    std::vector<Wide> lanes(order == Order::Lanes ? width : 1);
    for (size_t i = 0; i < terms.size(); ++i) {
      Wide& total = lanes[i % lanes.size()];
      total += rounds_terms ? round_to(terms[i], dtype) : terms[i];
      if (order == Order::Lanes || (i + 1) % width == 0) total = round_to(total, dtype);
    }
    return std::accumulate(lanes.begin(), lanes.end(), Wide{},
                           [&](Wide total, Wide lane) { return round_to(total + lane, dtype); });
  }

  DType dtype;
  bool rounds_terms;
  Order order;
  size_t width;
};

// The terms that a kernel takes, of so many.
struct TermRange {
  int64_t first;
  int64_t end;
};
struct Dropping {
  const char* which;
  std::string text;
  std::function<TermRange(int64_t)> kept;
};

std::vector<Dropping> droppings(int64_t longest) {
  std::vector<Dropping> all{
      {"first", "the first term", [](int64_t n) { return TermRange{1, n}; }},
      {"last", "the last term", [](int64_t n) { return TermRange{0, n - 1}; }}};
  for (int64_t width = kWidestTile; width > 1; width /= 2) {
    all.push_back({"last", fmt::format("the terms after the last whole block of {}", width),
                   [=](int64_t n) { return TermRange{0, n / width * width}; }});
    if (width >= longest) continue;
    all.push_back({"last", fmt::format("all terms after the first {}", width),
                   [=](int64_t n) { return TermRange{0, std::min(n, width)}; }});
    all.push_back({"last", fmt::format("the last block of up to {} terms", width),
                   [=](int64_t n) { return TermRange{0, (n - 1) / width * width}; }});
  }
  return all;
}

bool reduces(const Observation& seen) {
  const Family family = find_operator(seen.c.op).family;
  return (family != Family::Elementwise && family != Family::Movement) || seen.c.is_gradient();
}

}  // namespace

void explain_by_accumulators(const Observation& seen, Explanations& into) {
  const DType common = seen.plan.common;
  if (!reduces(seen) || category(common) != Category::Float) return;
  if (is_half(common)) {
    into.push_back(by_summation({kNarrowSteps.name, kNarrowSteps.title,
                                 what_gives("rounding each term of a sum to " + name(common))},
                                [=](std::span<const double> terms) {
                                  return std::accumulate(terms.begin(), terms.end(), Wide{},
                                                         [&](Wide sum, double x) {
                                                           return sum + round_to(x, common);
                                                         });
                                }));
  }
  const double longest = volume(loop_lengths(seen.c));
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32}) {
    if (is_half(common) ? dtype != common : size_of(dtype) >= size_of(common)) continue;
    const std::string format = is_half(dtype) ? "16 bits" : name(dtype);
    const std::string beside = is_half(dtype) && !is_half(common) ? " for wider data" : "";
    const auto add = [&](Accumulator::Order order, size_t width, const std::string& how) {
      for (const bool rounds_terms : {false, true}) {
        into.push_back(by_summation(
            {"accumulator: " + format + beside, "a sum is accumulated in " + format + beside,
             what_gives(fmt::format("a total in {}, {},", name(dtype), how))},
            Accumulator{dtype, rounds_terms, order, width}));
      }
    };
    add(Accumulator::Order::Lanes, 1, "rounded after each term");
    for (size_t width = 2; static_cast<double>(width) < std::min(longest, 1025.0); width *= 2) {
      add(Accumulator::Order::Blocks, width, fmt::format("rounded after each {} terms", width));
      add(Accumulator::Order::Lanes, width, fmt::format("in each of {} lanes", width));
    }
  }
}

void explain_by_dropped_terms(const Observation& seen, Explanations& into) {
  if (!reduces(seen)) return;
  const Shape lengths = loop_lengths(seen.c);
  const std::vector<bool> free = free_axes(seen.c);
  for (const Dropping& dropping : droppings(numel(lengths))) {
    const Diagnosis diagnosis{fmt::format("terms: {}", dropping.which),
                              fmt::format("a reduction leaves out its {} terms", dropping.which),
                              what_gives("leaving out " + dropping.text)};
    into.push_back(by_summation(diagnosis, [kept = dropping.kept](std::span<const double> terms) {
      const auto [first, end] = kept(std::ssize(terms));
      return first < end ? std::accumulate(terms.begin() + first, terms.begin() + end, Wide{}) : 0;
    }));
    // For a reduction that is no sum, and for one over several axes.
    for (int axis = 0; axis < std::ssize(free); ++axis) {
      if (free[axis] || find_operator(seen.c.op).family == Family::Indexing) continue;
      into.push_back(as_if(diagnosis, [axis, kept = dropping.kept](Case& c) {
        const auto [first, end] = kept(loop_lengths(c)[axis]);
        if (first < end) c = slice_axis(c, axis, first, end - first);
      }));
    }
  }
  for (Explanation& each : into) each.may_fit_by_chance = true;
}

}  // namespace opsieve
