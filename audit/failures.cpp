#include "audit/failures.h"

#include <fmt/core.h>

#include "core/io/case_file.h"
#include "triage/groups.h"

namespace opsieve {
namespace {

int64_t bytes_of(const FailedCall& call) {
  int64_t bytes = 0;
  for (const Tensor* tensor : call.whole.tensors())
    bytes += tensor->numel() * size_of(tensor->dtype);
  return bytes;
}

}  // namespace

Failures::Failures(const AuditOptions& options, Deadline& deadline, std::function<void()> on_change)
    : options_(options),
      deadline_(deadline),
      on_change_(std::move(on_change)),
      examiner_([this] { examine_all(); }) {}

void Failures::note(const JudgedCall& judged) {
  const Verdict& verdict = judged.verdict;
  const std::pair key(judged.call.signature, judged.op + verdict.manner);
  const double error = verdict.tally.error.relative;
  {
    const std::scoped_lock lock(mutex_);
    // A far greater error may be another defect than a known one.
    if (const auto seen = seen_.find(key); seen != seen_.end()) {
      Finding& finding = entries_[seen->second.entry].finding;
      if (error <= kAboutTheSame * seen->second.error || options_.known.empty()) {
        ++finding.cases;
        return;
      }
    }
  }
  const size_t entry = add(FailedCall(judged), false);
  const std::scoped_lock lock(mutex_);
  seen_[key] = {entry, error};
}

void Failures::note_whole(FailedCall call, bool is_certain) { add(std::move(call), !is_certain); }

size_t Failures::add(FailedCall call, bool needs_repeat) {
  constexpr int64_t kMostWaiting = 256 << 20;
  Finding finding = unrepeated_finding(call, options_);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return bytes_waiting_ < kMostWaiting; });
  bytes_waiting_ += bytes_of(call);
  const size_t entry = entries_.size();
  const bool is_first = std::ranges::none_of(
      entries_, [&](const Entry& other) { return other.finding.example.c.op == call.whole.op; });
  entries_.push_back(
      {std::move(finding), std::make_unique<FailedCall>(std::move(call)), needs_repeat});
  changed_.notify_all();
  lock.unlock();
  if (is_first) on_change_();
  return entry;
}

// A new finding that a call would shrink to. A known issue is not taken on trust.
std::optional<Finding> Failures::explaining(const FailedCall& call) const {
  const CaseTraits classified(call.whole);
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < examined_; ++i) {
    const Finding& finding = entries_[i].finding;
    if (finding.is_new() && finding.example.repeats == true &&
        same_failure(finding.example.verdict, call.verdict) &&
        finding.example.verdict.manner == call.verdict.manner &&
        finding.trigger.matches(classified))
      return finding;
  }
  return std::nullopt;
}

void Failures::examine_all() {
  Repeater repeater(options_, deadline_);
  std::set<std::string> announced;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return examined_ < entries_.size() || finishing_; });
    if (examined_ == entries_.size()) return;
    Entry& entry = entries_[examined_];
    const std::unique_ptr<FailedCall> call = std::move(entry.waiting);
    Finding finding = entry.finding;
    lock.unlock();

    Sighting sighting = *finding.first_seen;
    const std::optional<Finding> same = explaining(*call);
    finding = same ? *same : repeater.examine(*call, finding);
    const bool counts = !entry.needs_repeat || finding.example.repeats == true;
    const bool is_news =
        counts && !same && announced.insert(make_id(finding) + finding.standing()).second;
    if (is_news && finding.is_new())
      options_.notify(fmt::format("{} is wrong: {}", call->origin.text(), call->verdict.manner));
    if (options_.keep_calls && counts && call->has_values && !same) {
      const Path file = Path("calls") / fmt::format("{}-{}.json", call->whole.op, examined_);
      try {
        write_text(options_.out / file, to_json(call->whole));
        sighting.whole_call = file;
      } catch (const std::exception& error) {
        options_.notify(error.what());
      }
    }
    finding.first_seen = std::move(sighting);

    lock.lock();
    finding.cases = entry.finding.cases;
    entry.finding = std::move(finding);
    entry.needs_repeat = !counts;
    bytes_waiting_ -= bytes_of(*call);
    ++examined_;
    changed_.notify_all();
    lock.unlock();
    if (!same) on_change_();
    lock.lock();
  }
}

void Failures::finish() {
  {
    const std::scoped_lock lock(mutex_);
    finishing_ = true;
    changed_.notify_all();
  }
  if (examiner_.joinable()) examiner_.join();
}

std::vector<Finding> Failures::findings() const {
  Groups groups(false);
  const std::scoped_lock lock(mutex_);
  // Those that were shrunk come first, so that the others can join them.
  for (const bool repeated : {true, false}) {
    for (const Entry& entry : entries_) {
      const Finding& finding = entry.finding;
      if (entry.needs_repeat || (finding.example.repeats == true) != repeated) continue;
      repeated ? groups.add(finding, finding.example) : groups.add_unshrunk(finding);
    }
  }
  std::vector<Finding> findings = groups.findings();
  std::ranges::stable_sort(findings, {},
                           [](const Finding& f) { return f.first_seen->origin.time; });
  return findings;
}

}  // namespace opsieve
