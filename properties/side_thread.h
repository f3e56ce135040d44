// Shares tasks with a second thread, while the first is busy with the device.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>

namespace opsieve {

class SideThread {
 public:
  SideThread() = default;
  SideThread(const SideThread&) = delete;
  SideThread& operator=(const SideThread&) = delete;
  // Drops the tasks that have not begun.
  ~SideThread();

  // The thread starts with the first one.
  void add(std::function<void()> task);
  // Takes its share of what is left, and waits for the rest. It throws what a task threw.
  void finish();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  bool closed_ = false;
  std::future<void> thread_;  // last, since its destructor waits for it
};

}  // namespace opsieve
