// The guided search: the corpus first, and then batches from four strategies. It learns from every
// case of each.
#pragma once

#include <deque>
#include <mutex>

#include "fuzz/budget.h"
#include "fuzz/engine.h"
#include "fuzz/frontier.h"
#include "fuzz/promising_cases.h"
#include "search/sources.h"

namespace opsieve {

class Campaign final : public Source {
 public:
  struct Options {
    Path corpus;  // made if it is missing
    FuzzScope scope;
    uint64_t seed = 1;
    std::optional<int64_t> cases;  // to try, after those of the corpus
    int64_t memory_limit = 0;
  };

  // Starts the engines. Throws InputError.
  Campaign(Options options, Search& search);

  Batch next(size_t lane) override;
  void learn(size_t lane, const Job& ran) override;
  bool in_first_round() const override { return generated_.in_first_round(); }
  std::string status() const override;

  // Stores a minimal case in the corpus, so that it outlives this process and the next run starts
  // from it. Returns where, or nothing if it could not.
  std::optional<Path> keep_failure(const Case& c);

  const Names& unreadable() const { return files_.errors(); }
  // Why the corpus could not be written, which ends the campaign.
  const std::string& write_error() const { return write_error_; }

 private:
  enum Strategy : uint8_t {
    kFresh,      // the cases of `check`
    kFrontier,   // mutations that aim at a kernel's comparisons
    kPromising,  // mutations of an operator's latest finds, and of its largest errors
    kLibFuzzer,  // mutations of what libFuzzer chooses from the whole corpus
    kFiles,
  };
  struct Entry {
    std::string text;
    Features features;
  };
  struct JobState {
    std::unique_ptr<Engine> engine;
    size_t entries_known = 0;  // to its engine
    int told_in_a_row = 0;
    bool engine_waits = false;  // for the features of its last proposal
  };

  // These are called with the mutex held.
  std::optional<Strategy> choose_strategy(const JobState& state) const;
  // Returns whether the case reached something new.
  bool learn_from(size_t op, const Case& c, const TraitSet& traits, const Verdict& verdict,
                  bool from_file);
  void answer(JobState& state, const Features& features);
  std::optional<Path> store(const Path& folder, const Case& c);

  // And these without it.
  std::vector<Case> mutations(Strategy strategy, JobState& state, Draw draw, int64_t count);
  Case proposal(JobState& state);

  Options options_;
  FromFiles files_;
  Generated generated_;
  int64_t batch_size_;
  std::vector<JobState> jobs_;
  std::vector<Strategy> running_;  // by lane
  mutable std::mutex mutex_;
  Draw draw_;
  std::array<double, kFiles> spent_{};  // in seconds; with a count, in cases
  bool has_fresh_ = true;
  int64_t mutations_left_;
  Budget budget_;
  Frontier frontier_;
  std::vector<PromisingCases> promising_;
  std::deque<Entry> entries_;  // the latest, for the engines
  size_t entries_dropped_ = 0;
  int64_t corpus_size_ = 0;
  std::vector<bool> seen_ = std::vector<bool>(kFeatures);
  std::vector<bool> seen_triples_ = std::vector<bool>(kFeatures);
  std::string write_error_;
};

}  // namespace opsieve
