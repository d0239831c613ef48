#include "process/child/self_watchdog.h"

#include <sys/time.h>

#include <cerrno>
#include <csignal>

#include "core/ipc/stall_detector.h"
#include "core/os/process.h"

namespace proxyd::child {
namespace {

// The signal handlers' state. Every other thread blocks all signals, so only the loop's thread uses it.
struct Watched {
  const ipc::WorkerEntry* entry = nullptr;
  pid_t master = 0;
  ipc::StallDetector detector;
} watched;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void handle(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(number, &action, nullptr);
}

void tick_every(std::chrono::microseconds interval) {
  const timeval period{.tv_sec = 0, .tv_usec = interval.count()};
  const itimerval timer{.it_interval = period, .it_value = period};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

void on_tick(int /*number*/) {
  if (!watched.detector.check(watched.entry->heartbeats, watched.entry->lock_steps).empty())
    ::kill(::getpid(), SIGKILL);
}

void on_continued(int /*number*/) {
  const int interrupted_errno = errno;
  if (::getppid() != watched.master) SelfWatchdog::start();
  errno = interrupted_errno;
}

}  // namespace

SelfWatchdog::SelfWatchdog(const ipc::WorkerEntry& entry, pid_t master) {
  watched.entry = &entry;
  watched.master = master;
  handle(SIGCONT, on_continued);
  sigset_t own;
  ::sigemptyset(&own);
  ::sigaddset(&own, SIGCONT);
  ::sigaddset(&own, SIGALRM);
  ::pthread_sigmask(SIG_UNBLOCK, &own, nullptr);
  if (!os::signal_at_death_of(master, SIGCONT)) start();
}

// Even an ignored SIGCONT discards a pending SIGSTOP. LeakSanitizer stops the process as it exits, and would
// wait for ever if the master died just then.
SelfWatchdog::~SelfWatchdog() {
  os::cancel_signal_at_death();
  os::ignore_signals({SIGCONT, SIGALRM});
  tick_every({});
}

void SelfWatchdog::start() {
  handle(SIGALRM, on_tick);
  tick_every(ipc::StallDetector::kInterval);
}

}  // namespace proxyd::child
