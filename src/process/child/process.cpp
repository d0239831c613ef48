#include "process/child/process.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "core/base/text.h"
#include "core/os/account.h"
#include "core/os/process.h"
#include "core/os/program.h"
#include "core/os/unix_socket.h"
#include "process/child/heartbeat.h"
#include "process/child/self_watchdog.h"
#include "services/telemetry/log.h"

namespace proxyd::child {
namespace {

using config::Io;

// The child's loop, and how its creation went. An error that prevents serving is not fatal here, since the
// child still needs a loop to report that error to the master.
struct LoopSetup {
  std::unique_ptr<io::Loop> loop;
  control::notice::Started started;
  std::optional<Error> startup_error;
};

// A service manager may give a non-root master capabilities such as CAP_NET_BIND_SERVICE.
Result<> drop_capabilities() {
  if (::geteuid() == 0) return {};  // the config says `user: root`
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (::syscall(SYS_capset, &header, none.data()) != 0)
    return system_error("cannot drop capabilities", errno);
  return {};
}

Result<> drop_privileges(const std::string& user) {
  if (!user.empty()) {
    const auto account = os::Account::find(user);
    if (!account) return account.error();
    if (auto assumed = account->assume(); !assumed) return assumed;
  }
  if (auto dropped = drop_capabilities(); !dropped) return dropped;
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return system_error("cannot set no_new_privs", errno);
  return {};
}

// Grows the descriptor table in advance. Once a process has threads, each growth blocks it for milliseconds.
void grow_descriptor_table() {
  constexpr uint64_t kEnough = 65535;
  const os::Fd highest(
      ::fcntl(STDIN_FILENO, F_DUPFD, static_cast<int>(std::min(os::descriptors_for_clients(), kEnough))));
}

// Leaves room for every worker and the job runner twice over, since old and new overlap in an upgrade.
uint64_t share_of_locked_memory(uint64_t workers) { return os::claim_lockable_bytes() / (2 * (workers + 1)); }

Result<LoopSetup> make_loop(Io wanted, uint32_t workers) {
  LoopSetup setup{.started = {Io::epoll}};
  if (wanted != Io::epoll) {
    auto ring = io::make_uring_loop(share_of_locked_memory(workers));
    if (ring) return LoopSetup{std::move(*ring), {Io::io_uring}};
    setup.started.fallback_reason = ring.error().message;
    if (wanted == Io::io_uring) {
      setup.startup_error = Error{concat(ring.error().message, "; set `io` to auto or epoll")};
    }
  }
  auto loop = io::make_epoll_loop();
  if (!loop) return loop.error();
  setup.loop = std::move(*loop);
  return setup;
}

void serve(const LoopSetup& setup, os::Fd master, int signals, ipc::LocalWorker& local_worker,
           const RoleFactory& make_role) {
  const Heartbeat heartbeat(*setup.loop, local_worker);
  const SendNotice send_notice = make_role(*setup.loop, local_worker, std::move(master), setup.startup_error);
  const auto watcher = setup.loop->watch(signals, {.readable = true}, [&](io::Readiness /*ready*/) {
    const std::optional<int> number = os::take_signal(signals);
    if (number == ipc::kWakeSignal) local_worker.handle_wake_up();
    if (number == SIGTERM) send_notice(control::notice::ReplacementWanted{"was sent SIGTERM"});
  });
  send_notice(setup.started);
  setup.loop->run();
}

}  // namespace

Result<> run(const control::WorkerLaunch& launch, const char* process_name, const RoleFactory& make_role) {
  os::set_process_name(process_name);  // otherwise the name would be "exe"
  // A terminal signals the whole process group, and only the master should react.
  os::ignore_signals({SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ});
  const auto signals = os::capture_signals({SIGTERM, ipc::kWakeSignal});
  if (!signals) return signals.error();

  os::Fd master(os::kInheritedFd);
  ::fcntl(master.get(), F_SETFD, FD_CLOEXEC);
  const auto parent = os::peer_credentials(master.get());
  const Result<> dropped = drop_privileges(launch.user);
  if (!parent) return Error{"this worker has no master"};

  const auto shared = ipc::Segment::attach(os::Fd(os::kInheritedFd + 1));
  if (!shared) return shared.error();
  ipc::LocalWorker local_worker(*shared, launch.worker_id);
  const SelfWatchdog watchdog(local_worker.entry(), parent->pid);

  grow_descriptor_table();
  auto setup = make_loop(dropped ? launch.io : Io::epoll, launch.workers);
  if (!setup) return setup.error();
  if (!dropped) setup->startup_error = dropped.error();

  telemetry::start_error_log(telemetry::Mode::background);
  serve(*setup, std::move(master), signals->get(), local_worker, make_role);
  telemetry::stop_error_log();
  return {};
}

}  // namespace proxyd::child
