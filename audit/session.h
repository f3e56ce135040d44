// Judges the calls of a script's processes as they come, and keeps the results folder up to date.
#pragma once

#include <list>

#include "audit/channel.h"
#include "audit/failures.h"
#include "audit/region.h"
#include "triage/run.h"

namespace opsieve {

class AuditSession {
 public:
  // It listens at once. The deadline is for shrinking.
  AuditSession(AuditOptions options, Deadline& deadline);
  ~AuditSession() { stop_channels(); }

  // For the hook.
  const std::string& address() const { return listener_.address(); }

  // Judges the calls that are left, examines the failures, and saves the results. If that fails,
  // the run has the error.
  Run finish(int script_status);
  bool has_saved() const { return has_saved_; }

 private:
  struct Served {
    std::unique_ptr<Channel> channel;  // null once its thread has gone
    std::thread thread;
  };
  // A call that was running when its process ended.
  struct Ended {
    Origin origin;
    std::optional<FailedCall> call;
  };

  void accept_channels();
  void serve(Served& served);
  void describe_run(const Channel& channel);
  void stop_channels();
  // Returns the reply.
  std::string take(const ObservedCall& call, const Effort& effort, RegionJudge& regions);
  std::string refuse(const ObservedCall& call, const std::string& why, bool for_good);
  bool is_chosen(const ObservedCall& call) const;
  const Profile& profile_of(const DeviceSpec& device);
  void note_nonfinite(const NonFinite& call);
  void note_error(const std::exception& error);
  void blame_crash(int script_status);
  Run save();

  const AuditOptions options_;
  Deadline& deadline_;
  Stopwatch clock_;
  std::mutex mutex_;  // for the members up to the next mutex
  Run run_;           // without findings, and without the counts of the channels that are open
  std::list<Served> served_;
  std::vector<Ended> ended_;
  std::map<std::string, Profile> profiles_;  // by device
  std::mutex saving_;
  std::set<Path> saved_folders_;
  bool has_saved_ = true;
  Listener listener_;
  Failures failures_;
  std::thread acceptor_;
};

}  // namespace opsieve
