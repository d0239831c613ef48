#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "core/base/callback.h"
#include "core/base/intrusive_list.h"
#include "core/base/result.h"
#include "core/ipc/local_worker.h"
#include "core/os/socket_address.h"
#include "services/balance/slot_handle.h"
#include "services/balance/types.h"

namespace proxyd::balance {

class Dispatcher;
struct PerWorker;
struct BackendState;

// One worker's access to a backend's state in shared memory: the servers, their slots and health, and the
// queue of requests that wait for a slot. The requests themselves stay in their workers. Only the loop's
// thread uses this class.
//
// With one server and no slots there is nothing to decide, so a request takes no lock and writes only to this
// worker's own cache lines. No request allocates.
class SharedBackend : Pinned {
 public:
  // Called by the master before any worker starts.
  static void format(const ipc::Segment& segment);
  // Finds or creates the backend's shared state. A worker opens each name at most once. `wake_self` must make
  // the loop call poll() soon. It replaces the wake-up signal when this worker decides one of its own
  // requests.
  static Result<std::unique_ptr<SharedBackend>> open(ipc::LocalWorker& local_worker, std::string_view name,
                                                     Callback wake_self);
  // Whether any worker has opened the backend, and sweep() has not freed it.
  static bool exists(ipc::LocalWorker& local_worker, std::string_view name);
  static BackendList list(ipc::LocalWorker& local_worker, size_t most_names);
  // Frees the backends that `config` does not name and that no live worker has open.
  static void sweep(ipc::LocalWorker& local_worker, const config::Config& config);
  ~SharedBackend();

  // Does nothing unless `generation` is later than the last one. A server that stays keeps its ID, health,
  // drain state and slots in use, and a name that stays keeps its addresses. A removed server finishes its
  // requests. All waiters are re-evaluated. `date` is the wall clock at `now`.
  void configure(uint64_t generation, const config::Backend& settings, Instant now, WallTime date = {});
  // Sets what a name in `servers` resolves to, which may be nothing. Each address becomes a server with the
  // name's weight, except that twins form one server. Twins are 127.0.0.1 and ::1, or a name's only two
  // addresses if they differ in family.
  void set_addresses(const config::Address& name, std::span<const os::SocketAddress> addresses, Instant now);
  DnsState dns_state(const config::Address& name, Instant now);
  void set_dns_state(const config::Address& name, const DnsState& state, Instant now);

  // Decides at once, or leaves the handle waiting or resolving. The handle must hold nothing beforehand.
  void request(SlotHandle& handle, const SlotRequest& slot_request, Instant now);
  // Whether any handle of this worker is waiting or resolving. While one is, call poll() at every
  // poll_interval(): that frees a dead worker's slots, notices the end of an ejection, makes up for a lost
  // wake-up, and lets `slots: auto` grow.
  static Duration poll_interval(const config::Slots& slots) {
    return std::chrono::milliseconds(slots.is_auto ? 20 : 100);
  }
  bool has_waiters() const { return waiters_ > 0; }
  void poll(Instant now);
  // Names a key that holds most of the slots, while another key's waiter has had no turn for half of
  // `queue.timeout`, or for 5 s.
  std::optional<ReclaimRequest> slot_to_reclaim(Instant now);
  // Several workers may have a request that fits one ReclaimRequest. Only the first to call this gets true.
  bool confirm_reclaim(Instant now);

  // For passive ejection. A success takes no lock unless it ends a run of failures. It also ends an ejection,
  // unless the attempt `began` before the ejection did.
  void report_success(ServerId server, Instant began, Instant now);
  // These two are for ServerInfo::failing and last_error. They eject nothing.
  void note_whole_response(ServerId server, Instant now);
  void note_error(ServerId server, const FailedAttempt& attempt, Instant now);
  // Returns how long this failure ejects the server for, or zero.
  Duration report_failure(ServerId server, Instant now);
  // Like report_failure(), but a single failure is enough to eject.
  Duration report_unreachable(ServerId server, Instant now);
  // Returns true if this is the `needed`th consecutive check with that result, which changes the server's
  // health. Ignored while the backend has no `health`, since nothing would then bring the server back.
  bool report_check(ServerId server, bool passed, uint32_t needed, Instant now, std::string_view cause = {});
  // `server` is an address or an entry of `servers`. An entry also covers the addresses that its name gets
  // later. Returns false if nothing matches.
  bool set_drained(std::string_view server, bool drained, Instant now);
  // The entries of `servers` that were drained by entry rather than by address.
  std::vector<std::string> drained_entries(Instant now);

  // Also works for a removed server, while some handle still holds one of its slots.
  ServerInfo describe(ServerId server, Instant now);
  // As ServerInfo::twin, without allocating.
  std::optional<os::SocketAddress> twin_of(ServerId server, Instant now);
  // The configured servers, in the config's order.
  std::vector<ServerInfo> servers(Instant now);
  BackendStats stats(Instant now);

 private:
  friend class SlotHandle;

  SharedBackend(ipc::LocalWorker& local_worker, ipc::Window window, Callback wake_self);

  Dispatcher lock(Instant now);
  Duration count_failure(ServerId server, bool is_decisive, Instant now);
  bool enter_without_lock(SlotHandle& handle, const SlotRequest& slot_request);
  void leave_without_lock(ServerId server, Instant now);
  void begin_service(SlotHandle& handle, Instant now);
  void release(SlotHandle& handle, Instant now);
  SlotHandle* next_decided(Instant now, bool& more);
  void on_wake_up();

  ipc::LocalWorker& local_worker_;
  ipc::Window window_;
  BackendState& shared_;
  PerWorker& own_;
  Callback wake_self_;
  ipc::WakeListener wake_listener_{Callback::to<&SharedBackend::on_wake_up>(this)};
  size_t waiters_ = 0;
  Instant next_close_;         // for SlotHandle::should_close_connection()
  bool* destroyed_ = nullptr;  // set while poll() runs a callback
};

}  // namespace proxyd::balance
