// Fuzzes programs. It keeps those with which the compiler did something new, and varies them.
#pragma once

#include "fuzz/features.h"
#include "search/programs.h"

namespace opsieve {

class ProgramCampaign final : public Programs {
 public:
  // It first runs the programs that the corpus has.
  ProgramCampaign(Options options, Path corpus, int64_t memory_limit);

  Batch next(size_t lane) override;
  void learn(size_t lane, const Job& ran) override;
  std::string status() const override;
  const Names& unreadable() const { return files_.errors(); }

 private:
  struct Entry {
    Case c;
    Features features;
  };

  Case program(Draw& draw, const ProgramScope& within) override;
  const Case& pick(Draw& draw) const;

  Path corpus_;
  FromFiles files_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::map<uint32_t, int64_t> seen_;   // how often each feature was
  std::map<size_t, bool> from_files_;  // by lane
};

}  // namespace opsieve
