// Generated programs, and a source that shares the time between two others.
#pragma once

#include "properties/programs/draw_program.h"
#include "search/sources.h"

namespace opsieve {

class Programs : public Source {
 public:
  struct Options {
    ProgramScope within;
    uint64_t seed = 0;
    std::optional<int64_t> count;
    Shard shard;
    bool gradients = true;      // some programs have them
    bool earlier_calls = true;  // and some are called with other sizes first
  };

  explicit Programs(Options options) : options_(std::move(options)), next_(options_.shard.index) {}

  Batch next(size_t lane) override;

 protected:
  virtual Case program(Draw& draw, const ProgramScope& within) {
    return draw_program(draw, within);
  }

 private:
  Options options_;
  std::atomic<int64_t> next_;  // batch
};

// Gives each the same time, for as long as both have cases.
class Alternating final : public Source {
 public:
  Alternating(Source& first, Source& second) : sources_{&first, &second} {}

  Batch next(size_t lane) override;
  void learn(size_t lane, const Job& ran) override;
  std::string status() const override { return sources_[0]->status(); }

 private:
  std::array<Source*, 2> sources_;
  std::mutex mutex_;
  std::array<double, 2> seconds_{};
  std::map<size_t, size_t> running_;  // by lane
};

}  // namespace opsieve
