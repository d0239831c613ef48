#include "core/io/thread_pool.h"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>

#include "core/base/fair_queue.h"

namespace proxyd::io {
namespace {

// An eighth of the usual, yet enough for the resolver and for parsing a config.
constexpr size_t kStackSize = kMiB;
constexpr size_t kLongestThreadName = 15;

bool start_thread(void* (*main)(void*), void* argument) {
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_t thread{};
  const bool started = pthread_attr_setstacksize(&attributes, kStackSize) == 0 &&
                       pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
                       pthread_create(&thread, &attributes, main, argument) == 0;
  pthread_attr_destroy(&attributes);
  return started;
}

}  // namespace

// One submitted task. It is owned by the pool's lists or by the thread that runs it, and is created and
// destroyed on the loop.
struct WorkItem : ListNode<WorkItem>, Waiter {
  WorkItem(PoolCore& owner, ThreadPool::Work its_work, ThreadPool::Done its_done)
      : pool(owner), work(std::move(its_work)), done(std::move(its_done)) {}

  PoolCore& pool;
  ThreadPool::Work work;
  ThreadPool::Done done;
  std::exception_ptr thrown;
  bool started = false;    // under the pool's mutex
  bool cancelled = false;  // only the loop touches this and `handle`
  Task* handle = nullptr;
};

// The state that a ThreadPool shares with its threads.
class PoolCore : public std::enable_shared_from_this<PoolCore> {
 public:
  struct Counts {
    uint32_t threads = 0;
    uint32_t busy = 0;
    uint32_t queued = 0;
  };

  PoolCore(Loop& loop, std::string name, PoolLimits limits)
      : loop_(loop),
        name_(std::move(name)),
        done_name_("finished work of the " + name_ + " pool"),
        limits_(limits) {
    name_.resize(std::min(name_.size(), kLongestThreadName));
  }

  Counts counts() const {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

  void set_limits(PoolLimits limits) {
    const std::lock_guard lock(mutex_);
    limits_ = limits;
    start_threads_for(counts_.queued);
    work_arrived_.notify_all();
  }

  bool is_saturated() {
    const std::lock_guard lock(mutex_);
    return counts_.busy + counts_.queued >= limits_.max_threads;
  }

  Task submit(ThreadPool::Work work, ThreadPool::Done done, ClientKey client) {
    auto item = std::make_unique<WorkItem>(*this, std::move(work), std::move(done));
    Task task;
    if (enqueue(*item, client)) {
      task.take(item.release());
      work_arrived_.notify_one();
    }
    return task;
  }

  void cancel(WorkItem& item) {
    item.cancelled = true;
    if (dequeue(item)) delete &item;
  }

  void shut_down() {
    std::unique_lock lock(mutex_);
    closing_ = true;
    work_arrived_.notify_all();
    thread_left_.wait(lock, [this] { return counts_.threads == 0; });
    lock.unlock();
    if (last_retired_) pthread_join(*last_retired_, nullptr);
    while (WorkItem* item = queue_.pop()) finished_.push_back(*item);
    // Detach all handles first, since one item's functions may own another's Task.
    for (WorkItem& item : finished_) detach_handle(item);
    while (const WorkItem* item = finished_.pop_front()) delete item;
  }

 private:
  static void detach_handle(WorkItem& item) {
    if (item.handle != nullptr) item.handle->detach();
  }

  // An accepted task cannot be evicted. Instead, other clients may overfill the queue, and the client with
  // the most tasks is refused until the queue is within its size again.
  bool has_room_for(ClientKey client) const {
    const uint64_t tasks = counts_.busy + counts_.queued;
    const uint64_t capacity = uint64_t{limits_.max_threads} + limits_.queue;
    return tasks < capacity ||
           (tasks < capacity + limits_.queue && may_preempt(queue_.longest(), queue_.size_of(client) + 1));
  }

  bool enqueue(WorkItem& item, ClientKey client) {
    const std::lock_guard lock(mutex_);
    if (closing_ || !has_room_for(client)) return false;
    start_threads_for(counts_.queued + 1);
    if (counts_.threads == 0) return false;
    queue_.push(item, client);
    ++counts_.queued;
    return true;
  }

  bool dequeue(WorkItem& item) {
    const std::lock_guard lock(mutex_);
    if (item.started) return false;
    item.leave_queue();
    --counts_.queued;
    return true;
  }

  // If a thread cannot be started, the existing threads do its work.
  void start_threads_for(uint32_t waiting) {
    const auto main = [](void* self) -> void* {
      static_cast<PoolCore*>(self)->serve();
      return nullptr;
    };
    const uint32_t wanted = std::min(limits_.max_threads, counts_.busy + waiting);
    while (counts_.threads < wanted && start_thread(main, this)) ++counts_.threads;
  }

  void serve() {
    pthread_setname_np(pthread_self(), name_.c_str());
    std::unique_lock lock(mutex_);
    while (WorkItem* item = await_item(lock)) {
      lock.unlock();
      run(*item);
      lock.lock();
      --counts_.busy;
      finished_.push_back(*item);
      loop_.post([weak = weak_from_this()] {
        if (const std::shared_ptr<PoolCore> pool = weak.lock()) pool->deliver_one();
      });
    }
    // Each thread joins the one that retired before it, and shut_down() joins the last.
    const std::optional<pthread_t> previous = std::exchange(last_retired_, pthread_self());
    --counts_.threads;
    thread_left_.notify_all();
    work_arrived_.notify_one();  // in case this thread was woken for a task
    lock.unlock();
    if (previous) pthread_join(*previous, nullptr);
  }

  // Null when the thread should retire.
  WorkItem* await_item(std::unique_lock<std::mutex>& lock) {
    const Instant idle_since = std::chrono::steady_clock::now();
    while (!closing_ && counts_.threads <= limits_.max_threads) {
      if (WorkItem* item = queue_.pop()) {
        item->started = true;
        --counts_.queued;
        ++counts_.busy;
        return item;
      }
      const Instant retirement = idle_since + limits_.idle_timeout;
      if (counts_.threads <= limits_.min_threads) {
        work_arrived_.wait(lock);
      } else if (std::chrono::steady_clock::now() < retirement) {
        work_arrived_.wait_until(lock, retirement);
      } else {
        break;
      }
    }
    return nullptr;
  }

  static void run(WorkItem& item) {
    try {
      item.work();
    } catch (...) {
      item.thrown = std::current_exception();
    }
  }

  void deliver_one() {
    std::unique_lock lock(mutex_);
    const std::unique_ptr<WorkItem> item(finished_.pop_front());
    lock.unlock();
    detach_handle(*item);
    if (item->cancelled || !item->done) return;
    loop_.call(CallbackName(done_name_.c_str()), [&] { item->done(item->thrown); });
  }

  Loop& loop_;
  std::string name_;
  std::string done_name_;
  mutable std::mutex mutex_;  // guards all that follows
  std::condition_variable work_arrived_;
  std::condition_variable thread_left_;
  PoolLimits limits_;
  Counts counts_;
  bool closing_ = false;
  FairQueue<WorkItem> queue_;
  List<WorkItem, WorkItem> finished_;
  std::optional<pthread_t> last_retired_;
};

Task::Task(Task&& other) noexcept { take(std::exchange(other.item_, nullptr)); }

Task& Task::operator=(Task&& other) noexcept {
  Task incoming(std::move(other));
  const Task outgoing(std::move(*this));
  take(std::exchange(incoming.item_, nullptr));
  return *this;
}

Task::~Task() { cancel(); }

void Task::detach() {
  if (item_ != nullptr) std::exchange(item_, nullptr)->handle = nullptr;
}

void Task::take(WorkItem* item) {
  item_ = item;
  if (item != nullptr) item->handle = this;
}

void Task::cancel() {
  WorkItem* item = item_;
  detach();
  if (item != nullptr) item->pool.cancel(*item);
}

ThreadPool::ThreadPool(Loop& loop, std::string name, PoolLimits limits)
    : core_(std::make_shared<PoolCore>(loop, std::move(name), limits)) {}

ThreadPool::~ThreadPool() { core_->shut_down(); }

void ThreadPool::set_limits(PoolLimits limits) { core_->set_limits(limits); }
Task ThreadPool::submit(Work work, Done done, ClientKey client) {
  return core_->submit(std::move(work), std::move(done), client);
}
uint32_t ThreadPool::threads() const { return core_->counts().threads; }
uint32_t ThreadPool::busy() const { return core_->counts().busy; }
uint32_t ThreadPool::queued() const { return core_->counts().queued; }
bool ThreadPool::is_saturated() const { return core_->is_saturated(); }

}  // namespace proxyd::io
