// Cases from the generators, and cases from files.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>

#include "properties/generate/scope.h"
#include "search/search.h"

namespace opsieve {

inline constexpr int64_t kBatchSize = 128;

// One of several machines that share a search. Their cases together are those of one machine.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;
};

// With a count, each operator gets an equal part of it, so the same seed and count give the same
// cases however many jobs there are. Without one the time is divided, and an operator with more
// operands or modes gets more of it. Either way, in a first round the operators take turns with
// small cases. After it, cases at a model's sizes get a fixed share of the count or of the time.
// An operator's gradients get a quarter of its count, or as much time as its calls.
class Generated final : public Source {
 public:
  Generated(const std::vector<const Operator*>& ops, Scope scope, uint64_t seed,
            std::optional<int64_t> count, Shard shard = {});

  Batch next(size_t lane) override { return order(lane)(); }
  std::function<Batch()> order(size_t lane) override;
  // Tiny cases take longer to draw than to run.
  size_t batches_ahead() const override { return is_tiny() ? 2 : 1; }
  void learn(size_t lane, const Job& ran) override;
  bool in_first_round() const override { return in_first_round_ > 0; }

 private:
  struct Kind {
    const Operator* op = nullptr;
    bool gradient = false;
    bool large = false;  // its cases have a model's sizes
    bool operator==(const Kind&) const = default;
  };

  struct Stream : Kind {
    int64_t first;
    int64_t next;
    int64_t end;
    double usage = 0;  // its seconds, divided by its time_weight
    int64_t most_in_batch = kBatchSize;
    std::shared_future<std::vector<Case>> sorted;  // its first cases, until all are ordered

    int64_t drawn() const { return next - first; }
  };

  void add_streams(const Operator& op, bool gradient, int64_t count, Shard shard);
  std::vector<Case> draw(const Kind& kind, int64_t first, int64_t count) const;
  std::vector<Case> smallest_first(const Kind& kind, int64_t first, int64_t count) const;
  std::function<Batch()> order_smallest(Stream& stream, int64_t count) const;
  bool is_tiny() const;

  Scope scope_;
  uint64_t seed_;
  bool counted_;
  std::mutex mutex_;
  std::vector<Stream> streams_;
  size_t turn_ = 0;
  std::atomic<int64_t> in_first_round_ = 0;  // streams
  std::map<size_t, Kind> running_;           // by lane
};

// The files under some paths.
struct Listing {
  std::vector<Path> cases;
  std::vector<Path> histograms;  // of earlier runs
};
// In a folder, takes *.json and the files that libFuzzer names, at any depth, but not the summary
// of a run. Throws InputError for a path that does not exist.
Listing list_files(const std::vector<Path>& paths);

class FromFiles final : public Source {
 public:
  // `wanted` narrows them.
  FromFiles(std::vector<Path> files, int64_t memory_limit, std::function<bool(const Case&)> wanted,
            int64_t batch_size = kBatchSize);

  Batch next(size_t lane) override;
  // A message for each file that could not be read.
  const Names& errors() const { return errors_; }
  int64_t unread() const { return std::ssize(files_) - static_cast<int64_t>(next_); }

 private:
  std::vector<Path> files_;
  int64_t memory_limit_;
  std::function<bool(const Case&)> wanted_;
  int64_t batch_size_;
  std::mutex mutex_;
  size_t next_ = 0;
  Names errors_;
};

}  // namespace opsieve
