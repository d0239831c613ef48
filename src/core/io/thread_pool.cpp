#include "core/io/thread_pool.h"

#include <pthread.h>
#include <semaphore.h>

#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>

#include "core/base/fair_queue.h"
#include "core/base/recycler.h"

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

// A thread that waits for work. Each has its own semaphore, so that the pool can choose which to wake.
class IdleThread : public ListNode<> {
 public:
  IdleThread() { sem_init(&semaphore_, 0, 0); }
  ~IdleThread() { sem_destroy(&semaphore_); }

  void wake() { sem_post(&semaphore_); }
  void wait() {
    while (sem_wait(&semaphore_) != 0 && errno == EINTR) {
    }
  }
  // False unless wake() was called.
  bool wait_until(Instant deadline) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline);
    const timespec limit{seconds.time_since_epoch().count(), (deadline - seconds).count()};
    return sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &limit) == 0;
  }

 private:
  sem_t semaphore_{};
};

}  // namespace

// One submitted task. It is owned by the pool's lists or by the thread that runs it, and is created and
// destroyed on the loop.
struct WorkItem : ListNode<WorkItem>, Waiter, Pooled {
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
//
// Switching threads costs more than most tasks, so they are woken sparingly. The loop wakes one when its turn
// ends, and each thread that takes a task wakes another if more are queued. Meanwhile, threads that finish a
// task take the next without sleeping.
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
    wake_all();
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
      loop_.defer(wake_thread_);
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
    wake_thread_.cancel();
    wake_all();
    thread_left_.wait(lock, [this] { return counts_.threads == 0; });
    lock.unlock();
    if (last_retired_) pthread_join(*last_retired_, nullptr);
    finished_.take_all(delivering_);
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

  // The thread that became idle last is woken first: its memory is in the cache, and the others can retire.
  // The caller must wake the result, which is null if no thread is needed.
  IdleThread* choose_thread() {
    return counts_.queued > 0 && waking_ == 0 && !idle_.empty() ? &take_idle() : nullptr;
  }

  IdleThread& take_idle() {
    IdleThread& thread = *idle_.back();
    thread.unlink();
    ++waking_;
    return thread;
  }

  void wake_all() {
    while (!idle_.empty()) take_idle().wake();
  }

  // A thread that is woken under the lock would only wait for the lock.
  void unlock_and_wake(std::unique_lock<std::mutex>& lock) {
    IdleThread* const thread = choose_thread();
    lock.unlock();
    if (thread != nullptr) thread->wake();
  }

  void wake_thread() {
    std::unique_lock lock(mutex_);
    unlock_and_wake(lock);
  }

  void serve() {
    pthread_setname_np(pthread_self(), name_.c_str());
    IdleThread self;
    std::unique_lock lock(mutex_);
    while (WorkItem* item = await_item(self, lock)) {
      unlock_and_wake(lock);
      run(*item);
      lock.lock();
      finish(*item, lock);
    }
    // Each thread joins the one that retired before it, and shut_down() joins the last.
    const std::optional<pthread_t> previous = std::exchange(last_retired_, pthread_self());
    --counts_.threads;
    thread_left_.notify_all();
    unlock_and_wake(lock);  // in case this thread was woken for a task
    if (previous) pthread_join(*previous, nullptr);
  }

  // One post to the loop delivers all that has finished by the time it runs.
  void finish(WorkItem& item, std::unique_lock<std::mutex>& lock) {
    --counts_.busy;
    const bool is_first = finished_.empty();
    finished_.push_back(item);
    if (!is_first) return;
    lock.unlock();
    loop_.post([weak = weak_from_this()] {
      if (const std::shared_ptr<PoolCore> pool = weak.lock()) pool->deliver();
    });
    lock.lock();
  }

  // Null when the thread should retire.
  WorkItem* await_item(IdleThread& self, std::unique_lock<std::mutex>& lock) {
    std::optional<Instant> idle_since;
    while (!closing_ && counts_.threads <= limits_.max_threads) {
      if (WorkItem* item = queue_.pop()) {
        item->started = true;
        --counts_.queued;
        ++counts_.busy;
        return item;
      }
      const Instant now = std::chrono::steady_clock::now();
      if (!idle_since) idle_since = now;
      const Instant retirement = *idle_since + limits_.idle_timeout;
      const bool may_retire = counts_.threads > limits_.min_threads;
      if (may_retire && now >= retirement) break;
      sleep(self, lock, may_retire ? std::optional(retirement) : std::nullopt);
    }
    return nullptr;
  }

  void sleep(IdleThread& self, std::unique_lock<std::mutex>& lock, std::optional<Instant> deadline) {
    idle_.push_back(self);
    lock.unlock();
    if (!deadline) self.wait();
    const bool was_woken = !deadline || self.wait_until(*deadline);
    lock.lock();
    if (self.linked()) return self.unlink();
    // The thread was chosen as its time ran out, and must not retire before the wake-up has come.
    if (!was_woken) {
      lock.unlock();
      self.wait();
      lock.lock();
    }
    --waking_;
  }

  static void run(WorkItem& item) {
    try {
      item.work();
    } catch (...) {
      item.thrown = std::current_exception();
    }
  }

  void deliver() {
    std::unique_lock lock(mutex_);
    delivering_.take_all(finished_);
    lock.unlock();
    while (const std::unique_ptr<WorkItem> item{delivering_.pop_front()}) {
      detach_handle(*item);
      if (item->cancelled || !item->done) continue;
      loop_.call(CallbackName(done_name_.c_str()), [&] { item->done(item->thrown); });
    }
  }

  Loop& loop_;
  std::string name_;
  std::string done_name_;
  Deferred wake_thread_{Callback::to<&PoolCore::wake_thread>(this)};
  List<WorkItem, WorkItem> delivering_;  // a member, since a `done` may shut the pool down
  mutable std::mutex mutex_;             // guards all that follows
  std::condition_variable thread_left_;
  PoolLimits limits_;
  Counts counts_;
  bool closing_ = false;
  List<IdleThread> idle_;
  uint32_t waking_ = 0;  // threads that were taken from idle_, and have yet to look at the queue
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
