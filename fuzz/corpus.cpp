#include "fuzz/corpus.h"

#include <fmt/core.h>

#include <queue>
#include <set>

#include "fuzz/features.h"
#include "ops/geometry/loop_nest.h"
#include "ops/signature.h"
#include "search/sources.h"

namespace opsieve {
namespace {

std::string name_of(const Case& c) {
  return fmt::format("{}-{:016x}.json", c.op, stable_hash(to_json(c)));
}

// The folder of the corpus that a file belongs in: regressions, failures, or the top.
Path subfolder_of(const Path& file, const Path& corpus) {
  const Path base =
      std::filesystem::weakly_canonical(std::filesystem::absolute(corpus)).parent_path();
  const Path within =
      std::filesystem::weakly_canonical(std::filesystem::absolute(file)).lexically_relative(base);
  for (const char* subfolder : {kRegressions, kFailures}) {
    if (std::count(within.begin(), within.end(), subfolder) > 0) return subfolder;
  }
  return {};
}

template <typename Visit>
void each_case(const Path& corpus, int64_t memory_limit, CorpusChange& change, Visit visit) {
  for (const Path& file : list_files({corpus}).cases) {
    std::optional<Case> c;
    try {
      c = load_case(file, memory_limit);
    } catch (const InputError& error) {
      change.unreadable.emplace_back(error.what());
    }
    if (c) visit(file, *c);
  }
}

struct Candidate {
  Path file;
  Features features;
  int64_t elements;
};

// The greedy cover: each step takes the case that adds the most, and of those the smallest. Then a
// case goes again if later ones cover all of it.
std::vector<bool> cover(const std::vector<Candidate>& candidates, std::vector<int> covered) {
  const auto priority = [&](size_t i) {
    const auto gain =
        std::ranges::count_if(candidates[i].features, [&](uint32_t f) { return covered[f] == 0; });
    return std::tuple(gain, -candidates[i].elements, i);
  };
  std::priority_queue<decltype(priority(0))> queue;
  for (size_t i = 0; i < candidates.size(); ++i) queue.push(priority(i));
  std::vector<bool> kept(candidates.size());
  while (!queue.empty() && std::get<0>(queue.top()) > 0) {
    const auto stale = queue.top();
    queue.pop();
    const size_t i = std::get<2>(stale);
    if (priority(i) != stale) {
      queue.push(priority(i));
      continue;
    }
    kept[i] = true;
    for (const uint32_t feature : candidates[i].features) ++covered[feature];
  }
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Features& features = candidates[i].features;
    if (!kept[i] || std::ranges::any_of(features, [&](uint32_t f) { return covered[f] == 1; }))
      continue;
    kept[i] = false;
    for (const uint32_t feature : features) --covered[feature];
  }
  return kept;
}

}  // namespace

Path store_case(const Path& folder, const Case& c) {
  Path path = folder / name_of(c);
  write_text(path, to_json(c));
  return path;
}

CorpusChange merge_corpora(const Path& into, const std::vector<Path>& others,
                           int64_t memory_limit) {
  list_files(others);  // a mistyped one is refused before anything is written
  make_folder(into);
  CorpusChange change;
  std::set<Path> held;
  each_case(into, memory_limit, change, [&](const Path& file, const Case& c) {
    held.insert(subfolder_of(file, into) / name_of(c));
    change.after = ++change.before;
  });
  for (const Path& other : others) {
    each_case(other, memory_limit, change, [&](const Path& file, const Case& c) {
      const Path subfolder = subfolder_of(file, other);
      if (!held.insert(subfolder / name_of(c)).second) return;
      store_case(into / subfolder, c);
      ++change.after;
    });
  }
  return change;
}

CorpusChange minimize_corpus(const Path& corpus, Tester& tester, int64_t memory_limit) {
  CorpusChange change;
  std::vector<Candidate> candidates;
  std::vector<int> covered(kFeatures);
  tester.wants_signals = true;
  each_case(corpus, memory_limit, change, [&](const Path& file, const Case& c) {
    change.after = ++change.before;
    const Verdict verdict = tester.test(c);
    Features features = features_of(c, verdict);
    std::ranges::sort(features);
    features.erase(std::unique(features.begin(), features.end()), features.end());
    if (subfolder_of(file, corpus) == kRegressions) {
      for (const uint32_t feature : features) ++covered[feature];
    } else if (!features.empty()) {
      candidates.push_back({file, std::move(features), numel(loop_lengths(c))});
    }
  });
  const std::vector<bool> kept = cover(candidates, covered);
  for (size_t i = 0; i < candidates.size(); ++i) {
    std::error_code error;
    if (!kept[i]) change.after -= std::filesystem::remove(candidates[i].file, error);
    if (error)
      throw InputError(
          fmt::format("{}: cannot remove it: {}", candidates[i].file.string(), error.message()));
  }
  return change;
}

}  // namespace opsieve
