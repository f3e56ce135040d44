#include "api/shrink_steps.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "properties/shrink/shrinker.h"

namespace opsieve {
namespace {

// Why the property failed on it: by the judge's verdict, or else by an assertion of the user's own.
Verdict verdict_of_failed(const Offer& offer) {
  if (offer.verdict.failed()) return offer.verdict;
  return {.status = Verdict::Status::Fail, .kind = Kind::Error, .manner = "the property failed"};
}

class ShrinkSteps {
 public:
  explicit ShrinkSteps(const Offer& failed)
      : kernels_(failed.kernels),
        thread_(&ShrinkSteps::run, this, Failure{failed.c, verdict_of_failed(failed)}) {}

  ~ShrinkSteps() {
    std::unique_lock lock(mutex_);
    abandoned_ = true;
    lock.unlock();
    changed_.notify_all();
    thread_.join();
  }

  // The next candidate, or null. RapidCheck moves on to each one that fails, so the last candidate
  // has failed if it is the `current` one, and has passed if not.
  std::shared_ptr<Offer> next(const Offer& current) {
    std::unique_lock lock(mutex_);
    if (given_ != nullptr)
      answer_ = given_.get() == &current ? verdict_of_failed(current) : Verdict{};
    changed_.notify_all();
    changed_.wait(lock, [&] { return candidate_ != nullptr || finished_; });
    return given_ = std::exchange(candidate_, nullptr);
  }

 private:
  struct Abandoned {};

  void run(const Failure& failure) {
    std::shared_ptr<Offer> simplest;
    try {
      // With no time limit the steps are always the same, as RapidCheck's `reproduce` needs.
      const ShrinkLimits limits{.seconds = INFINITY, .kernel = &kernels_->front()};
      const Test test = [&](const Case& c) { return ask(c); };
      simplest = std::make_shared<Offer>(Offer{kernels_, shrink(failure, test, limits).c});
    } catch (...) {
      simplest = nullptr;  // RapidCheck keeps the last failure, as for any shrinker that throws
    }
    const std::scoped_lock lock(mutex_);
    candidate_ = simplest;
    finished_ = true;
    changed_.notify_all();
  }

  Verdict ask(const Case& c) {
    if (!has_answer(kernels_->front(), c)) return {};
    std::unique_lock lock(mutex_);
    candidate_ = std::make_shared<Offer>(Offer{kernels_, c});
    changed_.notify_all();
    changed_.wait(lock, [&] { return answer_ || abandoned_; });
    if (abandoned_) throw Abandoned();
    return *std::exchange(answer_, std::nullopt);
  }

  std::shared_ptr<const Kernels> kernels_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Offer> candidate_;  // that RapidCheck has not taken yet
  std::shared_ptr<Offer> given_;      // the last that it took
  std::optional<Verdict> answer_;     // for that one
  bool finished_ = false;
  bool abandoned_ = false;
  std::thread thread_;  // last, since it uses the others at once
};

rc::Shrinkable<KernelCase> shrinkable_of(const std::shared_ptr<Offer>& offer,
                                         const std::shared_ptr<ShrinkSteps>& steps);

// The sequence that RapidCheck pulls from, once the property has failed on `current`.
struct CandidatesAfter {
  std::shared_ptr<Offer> current;
  std::shared_ptr<ShrinkSteps> steps;  // null until the first candidate is wanted

  rc::Maybe<rc::Shrinkable<KernelCase>> operator()() {
    if (steps == nullptr) steps = std::make_shared<ShrinkSteps>(*current);
    const std::shared_ptr<Offer> next = steps->next(*current);
    if (next == nullptr) return rc::Nothing;
    return shrinkable_of(next, steps);
  }
};

rc::Shrinkable<KernelCase> shrinkable_of(const std::shared_ptr<Offer>& offer,
                                         const std::shared_ptr<ShrinkSteps>& steps) {
  return rc::shrinkable::lambda(
      [=] { return lay_out(offer); },
      [=] { return rc::makeSeq<CandidatesAfter>(CandidatesAfter{offer, steps}); });
}

}  // namespace

rc::Shrinkable<KernelCase> with_shrinking(const std::shared_ptr<Offer>& offer) {
  return shrinkable_of(offer, nullptr);
}

}  // namespace opsieve
