#include "properties/side_thread.h"

namespace opsieve {

SideThread::~SideThread() {
  const std::scoped_lock lock(mutex_);
  tasks_.clear();
  closed_ = true;
  changed_.notify_one();
}

void SideThread::add(std::function<void()> task) {
  if (!thread_.valid()) thread_ = std::async(std::launch::async, [this] { work(); });
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.notify_one();
}

void SideThread::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closed_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

void SideThread::finish() {
  if (!thread_.valid()) return;
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }
  work();
  thread_.get();
}

}  // namespace opsieve
