#include "core/ipc/mutex.h"

#include <cerrno>
#include <ctime>
#include <thread>

#include "core/base/sanitizer.h"

namespace proxyd::ipc {
namespace {

// Locks are held briefly, so spinning is usually cheaper than sleeping.
constexpr int kSpins = 50;
constexpr Duration kWaitStep = std::chrono::milliseconds(50);

}  // namespace

void Mutex::format() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&handle, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

Lock::Lock(Mutex& mutex, const LocalWorker& local_worker)
    : mutex_(mutex), worker_entry_(local_worker.entry()) {
  single_writer_add(worker_entry_.lock_steps);
  int outcome = EBUSY;
  for (int spin = 0; spin < kSpins && outcome == EBUSY; ++spin)
    outcome = pthread_mutex_trylock(&mutex_.handle);
  while (outcome == EBUSY || outcome == ETIMEDOUT) outcome = wait();
  PROXYD_CHECK(outcome == 0 || outcome == EOWNERDEAD);
  if (outcome == EOWNERDEAD) pthread_mutex_consistent(&mutex_.handle);
  const uint32_t exits = local_worker.worker_table().exits;
  needs_repair_ = std::exchange(mutex_.exits_seen, exits) != exits || outcome == EOWNERDEAD;
}

Lock::~Lock() {
  pthread_mutex_unlock(&mutex_.handle);
  single_writer_add(worker_entry_.lock_steps);
}

// Advances both counters, so that the watchdog sees that this worker is waiting and has not stalled.
int Lock::wait() {
  single_writer_add(worker_entry_.lock_steps, 2);
  single_writer_add(worker_entry_.heartbeats);
  if constexpr (kUnderTsan) {  // GCC 12's TSan does not know that pthread_mutex_clocklock() locks
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return pthread_mutex_trylock(&mutex_.handle);
  }
  const Duration until = std::chrono::steady_clock::now().time_since_epoch() + kWaitStep;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(until);
  const timespec deadline{seconds.count(), (until - seconds).count()};
  return pthread_mutex_clocklock(&mutex_.handle, CLOCK_MONOTONIC, &deadline);
}

}  // namespace proxyd::ipc
