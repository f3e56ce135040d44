#include "search/sources.h"

#include <algorithm>
#include <utility>

#include "ops/signature.h"
#include "properties/property.h"

namespace opsieve {
namespace {

// In the first round an operator gets the smallest kFirstRound of its first kSorted cases.
constexpr int64_t kFirstRound = 16;
constexpr int64_t kSorted = 64;

// Cases at a model's sizes get this share of the time, or one in so many of a count. They start
// once an operator has had some time for small ones.
constexpr double kLargeShare = 0.5;
constexpr int64_t kCasesPerLarge = 1000;
constexpr int64_t kCasesPerGradient = 4;  // of a count
constexpr double kSecondsBeforeLarge = 0.1;

bool is_case_file(const Path& path) {
  const std::string name = path.filename().string();
  if (name.starts_with('.') || name == "summary.json") return false;
  // libFuzzer names a corpus entry by its SHA-1, with a prefix such as "crash-" for a failure.
  const size_t digits = name.size() - (name.find_last_not_of("0123456789abcdef") + 1);
  const bool by_libfuzzer =
      digits == 40 || name.starts_with("crash-") || name.starts_with("timeout-");
  return by_libfuzzer || lower(path.extension().string()) == ".json";
}

double time_weight(const Operator& op) {
  // An operator on lists has a kernel for each kind of later operand, and its calls are slow.
  size_t weight = std::min<size_t>(op.slots.size(), op.family == Family::Lists ? 4 : 2);
  for (const Param& param : op.params) weight *= param.kind->is_mode ? param.choices.size() : 1;
  return static_cast<double>(weight);
}

}  // namespace

Generated::Generated(const std::vector<const Operator*>& ops, Scope scope, uint64_t seed,
                     std::optional<int64_t> count, Shard shard)
    : scope_(std::move(scope)), seed_(seed), counted_(count.has_value()) {
  const int64_t total = count.value_or(INT64_MAX);
  for (int64_t i = 0; i < std::ssize(ops); ++i) {
    const int64_t own = total / std::ssize(ops) + (i < total % std::ssize(ops) ? 1 : 0);
    const bool has_gradients = scope_.has_gradients(*ops[i]);
    const int64_t gradients = !scope_.calls ? own : has_gradients ? own / kCasesPerGradient : 0;
    add_streams(*ops[i], false, own - gradients, shard);
    add_streams(*ops[i], true, gradients, shard);
  }
}

void Generated::add_streams(const Operator& op, bool gradient, int64_t count, Shard shard) {
  const auto add = [&](int64_t cases, bool large) -> Stream& {
    const auto start = [&](int64_t index) {
      return cases / shard.count * index + std::min(index, cases % shard.count);
    };
    const int64_t first = start(shard.index);
    return streams_.emplace_back(
        Stream{{&op, gradient, large}, first, first, start(shard.index + 1)});
  };
  const int64_t large = scope_.model_elements > kMostListed * 8 ? count / kCasesPerLarge : 0;
  const Stream& small = add(count - large, false);
  in_first_round_ += small.next < small.end;
  add(large, true).usage = kSecondsBeforeLarge;
}

std::vector<Case> Generated::draw(const Kind& kind, int64_t first, int64_t count) const {
  const Scope sized = kind.large ? scope_.at_model_sizes() : scope_;
  return sample(*kind.op, kind.gradient ? sized.for_gradients() : sized, seed_, first, count);
}

std::vector<Case> Generated::smallest_first(const Kind& kind, int64_t first, int64_t count) const {
  std::vector<Case> cases = draw(kind, first, count);
  // An empty tensor is the smallest, but says the least.
  std::ranges::stable_sort(
      cases, {}, [](const Case& c) { return std::pair(elements_of(c) == 0, elements_of(c)); });
  return cases;
}

std::function<Batch()> Generated::order_smallest(Stream& stream, int64_t count) const {
  const int64_t all = std::min(kSorted, stream.end - stream.first);
  if (stream.drawn() == 0) {
    stream.sorted = std::async(std::launch::deferred, &Generated::smallest_first, this,
                               static_cast<const Kind&>(stream), stream.first, all);
  }
  const auto sorted = stream.drawn() + count < all ? stream.sorted : std::move(stream.sorted);
  return [sorted, start = stream.drawn(), count] {
    const auto first = sorted.get().begin() + start;
    return Batch{{first, first + count}};
  };
}

bool Generated::is_tiny() const {
  return scope_.max_elements <= kMostListed && scope_.repeats == 1;
}

std::function<Batch()> Generated::order(size_t lane) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(streams_, [](const Stream& stream) { return stream.next >= stream.end; });
  if (streams_.empty()) return [] { return Batch{}; };
  const auto progress = [](const Stream& stream) {
    return std::pair(stream.large, stream.drawn());
  };
  Stream& stream = in_first_round() ? *std::ranges::min_element(streams_, {}, progress)
                   : counted_       ? streams_[turn_++ % streams_.size()]
                                    : *std::ranges::min_element(streams_, {}, &Stream::usage);
  const Kind kind = static_cast<const Kind&>(stream);
  running_[lane] = kind;
  const int64_t drawn = stream.drawn();
  // A compiler takes several signatures at once.
  const int64_t least = scope_.compiles_together ? kBatchSize / 2 : std::max(4, scope_.repeats);
  // Large cases are drawn in pairs, and a device that compiles gets a few for each signature. The
  // first batches of the others are small, and they stay so while calls are slow.
  const int64_t wanted = stream.large ? 2 * scope_.at_model_sizes().repeats
                                      : std::max(std::min(drawn, stream.most_in_batch), least);
  const bool is_sorted = !stream.large && drawn < kSorted && !scope_.compiles_together;
  const int64_t count =
      std::min({wanted, stream.end - stream.next, is_sorted ? kSorted - drawn : wanted});
  std::function<Batch()> batch = [=, this, first = stream.next] {
    return Batch{draw(kind, first, count)};
  };
  if (is_sorted) batch = order_smallest(stream, count);
  stream.next += count;
  in_first_round_ -= !stream.large && drawn < kFirstRound &&
                     (stream.drawn() >= kFirstRound || stream.next == stream.end);
  return batch;
}

void Generated::learn(size_t lane, const Job& ran) {
  constexpr double kSlowBatchSeconds = 2;
  constexpr int64_t kTinyBatchSize = 512;  // or waking the other threads would be much of its cost
  const std::scoped_lock lock(mutex_);
  const Kind& kind = running_.at(lane);
  const auto own = std::ranges::find(streams_, kind, [](const Kind& each) { return each; });
  if (own == streams_.end()) return;
  own->usage += ran.seconds() / time_weight(*kind.op) * (kind.large ? 1 / kLargeShare - 1 : 1);
  own->most_in_batch =
      ran.seconds() > kSlowBatchSeconds
          ? std::ssize(ran.cases()) / 2 + 1
          : std::min(2 * own->most_in_batch, is_tiny() ? kTinyBatchSize : kBatchSize);
  if (counted_) return;
  // Drops an operator that the device has turned out to lack.
  std::erase_if(streams_, [&](const Stream& stream) {
    const auto counts = ran.statistics.by_op.find(stream.op->name);
    return counts != ran.statistics.by_op.end() && counts->second.judged == 0 &&
           counts->second.unsupported >= 4 * kBatchSize;
  });
}

Listing list_files(const std::vector<Path>& paths) {
  Listing listing;
  for (const Path& path : paths) {
    try {
      if (!std::filesystem::exists(path))
        throw InputError(path.string() + ": no such file or folder");
      const bool is_summary = path.filename() == "summary.json";
      if (!std::filesystem::is_directory(path) && !is_summary) {
        listing.cases.push_back(path);
        continue;
      }
      std::vector<Path> found;
      for (const auto& entry : std::filesystem::recursive_directory_iterator(
               is_summary ? path.parent_path() / "." : path)) {
        if (entry.is_regular_file() && is_case_file(entry.path())) found.push_back(entry.path());
      }
      std::ranges::sort(found);
      for (const Path& file : found)
        (file.filename() == "histograms.json" ? listing.histograms : listing.cases).push_back(file);
    } catch (const std::filesystem::filesystem_error& error) {
      throw InputError(path.string() + ": " + error.code().message());
    }
  }
  return listing;
}

FromFiles::FromFiles(std::vector<Path> files, int64_t memory_limit,
                     std::function<bool(const Case&)> wanted, int64_t batch_size)
    : files_(std::move(files)),
      memory_limit_(memory_limit),
      wanted_(std::move(wanted)),
      batch_size_(batch_size) {}

Batch FromFiles::next(size_t /*lane*/) {
  const std::scoped_lock lock(mutex_);
  Batch batch;
  while (next_ < files_.size() && std::ssize(batch.cases) < batch_size_) {
    const Path& file = files_[next_++];
    try {
      Case c = load_case(file, memory_limit_);
      if (!wanted_(c)) continue;
      batch.cases.push_back(std::move(c));
      batch.sources.push_back(file.string());
    } catch (const InputError& error) {
      errors_.emplace_back(error.what());
    }
  }
  return batch;
}

}  // namespace opsieve
