#include "audit/session.h"

#include <csignal>

#include "audit/nonfinite.h"
#include "devices/signal_name.h"
#include "reports/reports.h"

namespace opsieve {
namespace {

// Null unless the status says that a process died by its own fault.
const char* crash_signal(int status) {
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP}) {
    if (status == 128 + number) return signal_name(number);
  }
  return nullptr;
}

// "aten::add_" for "aten::add_.Tensor".
std::string_view without_overload(std::string_view name) { return name.substr(0, name.find('.')); }

}  // namespace

AuditSession::AuditSession(AuditOptions options, Deadline& deadline)
    : options_(std::move(options)),
      deadline_(deadline),
      run_{.command = "audit",
           .setup = {.device = {"torch:cpu"}, .profile = profile_for({}, options_.profile)},
           .had_known = !options_.known.empty(),
           .out = options_.out,
           .audited = Audited{}},
      failures_(options_, deadline, [this] { save(); }) {
  // So that the results of an earlier run are not taken for this one's, whatever happens to it.
  if (const Run first = save(); !has_saved_) throw InputError(first.error);
  acceptor_ = std::thread([this] { accept_channels(); });
}

void AuditSession::accept_channels() try {
  while (std::unique_ptr<Channel> channel = listener_.accept()) {
    const std::scoped_lock lock(mutex_);
    served_.remove_if([](Served& served) {
      if (served.channel == nullptr) served.thread.join();
      return served.channel == nullptr;
    });
    Served& served = served_.emplace_back(Served{std::move(channel)});
    served.thread = std::thread([this, &served] { serve(served); });
  }
} catch (const std::exception& error) {
  note_error(error);
  listener_.stop();
}

void AuditSession::serve(Served& served) {
  Channel& channel = *served.channel;
  std::optional<Ended> ended;
  try {
    Efforts efforts(options_.sample);
    RegionJudge regions(deadline_);
    while (const std::optional<std::string_view> text = channel.next_call()) {
      const ObservedCall call(*text, channel.memory(), channel.python());
      describe_run(channel);
      channel.reply(take(call, efforts.next(call), regions));
    }
    if (!channel.running_call().empty()) {
      const ObservedCall running(channel.running_call(), channel.memory(), channel.python());
      ended = {running.origin};
      if (running.c) ended->call.emplace(running, Verdict{});
    }
  } catch (const std::exception& error) {
    note_error(error);
  }
  describe_run(channel);
  const std::scoped_lock lock(mutex_);
  if (ended) ended_.push_back(*std::move(ended));
  channel.add_counts(run_.audited->by_overload);
  served.channel.reset();
}

void AuditSession::describe_run(const Channel& channel) {
  const std::scoped_lock lock(mutex_);
  if (run_.description.empty()) run_.description = channel.description();
}

void AuditSession::stop_channels() {
  listener_.stop();
  if (!acceptor_.joinable()) return;
  acceptor_.join();
  {
    const std::scoped_lock lock(mutex_);
    for (const Served& served : served_) {
      if (served.channel != nullptr) served.channel->stop_listening();
    }
  }
  for (Served& served : served_) served.thread.join();
}

bool AuditSession::is_chosen(const ObservedCall& call) const {
  return options_.ops.empty() || std::ranges::any_of(options_.ops, [&](const std::string& word) {
           const std::string name = word.starts_with("aten::") ? word : "aten::" + word;
           return name == call.origin.aten || name == without_overload(call.origin.aten) ||
                  (call.c && word.find('.') == std::string::npos &&
                   find_operator(word).name == call.c->op);
         });
}

const Profile& AuditSession::profile_of(const DeviceSpec& device) {
  const std::scoped_lock lock(mutex_);
  if (!profiles_.contains(device.name)) {
    profiles_[device.name] = profile_for(device, options_.profile);
    // The run is named after its accelerator.
    if (run_.setup.device.hardware() == "cpu" && device.compile_backend().empty())
      run_.setup = {.device = device, .profile = profiles_[device.name]};
  }
  return profiles_[device.name];
}

std::string AuditSession::refuse(const ObservedCall& call, const std::string& why, bool for_good) {
  // Later results may hold infinities on purpose, as what ctc_loss saves does.
  if (why.starts_with(kNoOracle) && !call.results.empty() && call.results[0]) {
    if (auto nonfinite = as_nonfinite(call, greatest_element(*call.results[0]).worst)) {
      nonfinite->why = why;
      note_nonfinite(*nonfinite);
    }
  }
  const std::scoped_lock lock(mutex_);
  ++run_.audited->by_overload[call.origin.aten].not_judged[why];
  return for_good ? "never " + why : "again";
}

std::string AuditSession::take(const ObservedCall& call, const Effort& effort,
                               RegionJudge& regions) {
  if (call.unjudged) {
    note_nonfinite(*call.unjudged);
    return "again";
  }
  if (!is_chosen(call)) return refuse(call, "outside --op", true);
  if (!call.c) return refuse(call, call.why_not, true);
  std::optional<JudgedCall> judged;
  Verdict verdict;
  try {
    const Profile& profile = profile_of(call.device);
    verdict = call.c->is_program() ? regions.judge_run(call, profile)
                                   : judged.emplace(call, profile, effort).verdict;
  } catch (const std::bad_alloc&) {
    return refuse(call, "the judge ran out of memory; lower --memory-limit", true);
  } catch (const std::exception& error) {
    return refuse(call, "the judge failed: " + printable(error.what(), 200), false);
  }
  if (verdict.status == Verdict::Status::Unsupported)
    return refuse(call, kNoOracle + printable(verdict.observed, 200), !judged);
  {
    const std::scoped_lock lock(mutex_);
    run_.audited->by_overload[call.origin.aten] +=
        {1, verdict.failed(), verdict.status == Verdict::Status::Vacuous,
         verdict.tally.not_sampled > 0};
    const std::string& op = judged ? judged->op : call.c->op;
    const DType dtype = judged ? judged->dtype() : dtype_of(*call.c);
    run_.statistics.by_op[op].add(*call.c, verdict);
    run_.statistics.histograms.record(find_operator(op), TraitSet().set(static_cast<size_t>(dtype)),
                                      verdict);
  }
  // A region takes long to judge, so it waits as one that has passed does.
  if (!judged) {
    if (verdict.failed()) failures_.note_whole({call, verdict}, true);
    return "passed";
  }
  if (judged->nonfinite) note_nonfinite(*judged->nonfinite);
  if (verdict.failed()) failures_.note(*judged);
  return verdict.status == Verdict::Status::Pass ? "passed" : "again";
}

void AuditSession::note_nonfinite(const NonFinite& call) {
  constexpr size_t kListed = 5;
  {
    const std::scoped_lock lock(mutex_);
    std::vector<NonFinite>& listed = run_.audited->nonfinite;
    const auto key = [](const NonFinite& x) {
      return std::tie(x.origin.aten, x.origin.file, x.origin.line, x.cause);
    };
    const auto time = [](const NonFinite& x) { return x.origin.time; };
    // Another process may have had it earlier, and been judged later.
    const auto same = std::ranges::find(listed, key(call), key);
    if (same != listed.end() && time(*same) <= time(call)) return;
    if (same != listed.end()) listed.erase(same);
    const auto place = std::ranges::upper_bound(listed, time(call), {}, time);
    if (place == listed.end() && listed.size() == kListed) return;
    listed.insert(place, call);
    listed.resize(std::min(listed.size(), kListed));
  }
  save();
}

void AuditSession::note_error(const std::exception& error) {
  const std::scoped_lock lock(mutex_);
  if (run_.error.empty()) run_.error = error.what();
}

// Other threads and ranks are stopped wherever they are, so the signal alone blames a call only if
// no other was running.
void AuditSession::blame_crash(int script_status) {
  const char* signal = crash_signal(script_status);
  const std::string manner = signal != nullptr ? std::string("died of SIG") + signal : "died";
  const bool was_stopped = script_status > 128 && signal == nullptr;
  for (Ended& ended : ended_) {
    {
      const std::scoped_lock lock(mutex_);
      run_.audited->ended_in.push_back(ended.origin);
    }
    if (!ended.call || was_stopped) continue;
    ended.call->verdict = {.status = Verdict::Status::Fail,
                           .kind = Kind::Crash,
                           .manner = manner,
                           .observed = "the process " + manner,
                           .expected = "a result or an error"};
    failures_.note_whole(*std::move(ended.call), signal != nullptr && ended_.size() == 1);
  }
}

Run AuditSession::finish(int script_status) {
  stop_channels();
  {
    const std::scoped_lock lock(mutex_);
    run_.seconds = clock_.seconds();
    run_.audited->script_status = script_status;
  }
  if (script_status != 0) blame_crash(script_status);
  failures_.finish();
  return save();
}

Run AuditSession::save() {
  const std::scoped_lock saving(saving_);
  std::unique_lock lock(mutex_);
  Run run{.command = run_.command,
          .setup = run_.setup,
          .description = run_.description,
          .seconds = run_.audited->script_status ? run_.seconds : clock_.seconds(),
          .interrupted = !run_.audited->script_status,
          .error = run_.error,
          .fails = options_.fails,
          .had_known = run_.had_known,
          .out = run_.out,
          .audited = run_.audited};
  run.statistics += run_.statistics;
  for (const Served& served : served_) {
    if (served.channel != nullptr) served.channel->add_counts(run.audited->by_overload);
  }
  lock.unlock();
  run.findings = failures_.findings();
  for (Finding& finding : run.findings) {
    if (finding.device_description.empty()) finding.device_description = run.description;
  }
  std::set<Path> stale = saved_folders_;
  for (const Finding& finding : run.findings) {
    saved_folders_.insert(finding.folder());
    stale.erase(finding.folder());
  }
  try {
    save_results(run, deadline_);
    // A finding's id changes when it is shrunk.
    for (const Path& folder : stale) std::filesystem::remove_all(run.out / folder);
    has_saved_ = true;
  } catch (const std::exception& error) {
    has_saved_ = false;
    run.error = error.what();
  }
  return run;
}

}  // namespace opsieve
