#pragma once

#include <bitset>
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

// Each backend has one board in shared memory: its servers, their slots and health, and the queue of requests
// that wait for a slot. The requests themselves stay in their workers.
namespace proxyd::balance {

inline constexpr size_t kMostServers = config::kMostServers;

// One server of one backend. An index is reused for another address, a serial never; 0 is no server.
struct alignas(uint64_t) ServerId {
  uint32_t index = 0;
  uint32_t serial = 0;
  bool operator==(const ServerId&) const = default;
};

// Requests with one key wait in one line, and share one part of the queue and the slots. It is a hash, such
// as that of the client's address.
using FairKey = uint32_t;

struct FailedAttempt {
  std::string_view type;  // as in Proxy-Status
  std::string_view cause;
  bool was_sent = false;     // so the request itself may be the cause
  bool is_repeat = false;    // an earlier attempt of this request has failed at this server too
  bool was_cut_off = false;  // after the response's head
};

struct LastError {
  std::string type;
  std::string cause;
  Duration age{};
};

struct ServerInfo {
  ServerId id;
  os::SocketAddress address;
  std::optional<os::SocketAddress> twin;  // its other address, if it has one in each family
  std::string source;                     // Address::to_string() of the config's entry, which may be a name
  uint32_t weight = 1;
  bool backup = false;
  bool tls = false;
  bool healthy = true;
  bool ejected = false;
  bool drained = false;
  bool failing = false;  // its latest attempts or checks have failed
  uint64_t in_use = 0;   // requests in progress, over all workers
  std::optional<LastError> last_error;
};

// What the worker that looks a name up leaves for its successor.
struct NameNote {
  uint64_t source_hash = 0;  // of what last gave the name addresses; 0 if nothing has
  Instant denied_since;      // or the epoch, unless the last lookup said that there is no such name
  bool operator==(const NameNote&) const = default;
};

// Over all workers. Rates and means are of about the last ten seconds.
struct Figures {
  uint64_t slots = 0;  // of the servers that can take requests now; 0 when `slots` is off
  uint64_t in_use = 0;
  uint64_t waiting = 0;
  Duration oldest_wait{};
  Duration mean_wait{};
  Duration service_time{};         // mean time for which a slot is held
  double arrivals_per_second = 0;  // refused requests too
  bool newest_first = false;
  uint64_t requests = 0;  // these two are since the board was made
  uint64_t retries = 0;
};

// Of the boards that exist.
struct Listing {
  std::vector<std::string> first_names;
  size_t count = 0;
};

struct SlotRequest {
  config::Priority priority = config::Priority::normal;
  // A retry has waited its turn once. So it goes to the head of its priority, a full queue does not refuse
  // it, and it is no new arrival.
  bool is_retry = false;
  FairKey fair_key = 0;
  uint64_t client_hash = 0;         // for ip_hash
  std::bitset<kMostServers> avoid;  // by index
};

// This key should give up a slot at one of these servers.
struct SlotClaim {
  FairKey key = 0;
  Instant held_since;                 // a slot that was granted later may well come back by itself
  std::bitset<kMostServers> servers;  // by index
};

class SharedBackend;
class Dispatcher;
struct Lane;
struct Layout;

// A request's place in the queue, and then its slot. release() or destruction gives back whichever it holds.
// Its board outlives it.
class SlotHandle : Pinned {
 public:
  enum class State : uint8_t {
    empty,
    waiting,    // for a slot
    resolving,  // for a name's first answer
    granted,
    queue_full,
    pushed_out,  // by a higher priority, or by a key that holds less
    no_server,   // each is unhealthy, drained or avoided
    unresolved,  // there is no address, because no name resolves
  };

  // `on_decided` comes from the bell or from SharedBackend::poll(), never from inside another call on a board
  // or a ticket, when a ticket that was waiting or resolving is so no longer. It may release or destroy any
  // ticket.
  explicit SlotHandle(Callback on_decided) : on_decided_(on_decided) {}
  ~SlotHandle();

  State state() const;
  // While granted.
  ServerId server() const { return server_; }
  // A grant that was made but not yet heard of passes on. `now` is for the figures; destruction counts no
  // service time.
  void release(Instant now);
  // These two tell the queue how a wait was lost, which decides its order. They come before release(), and do
  // nothing for a ticket that has not waited. A departure counts after the grant too, until the answer
  // begins.
  void note_departure(Instant now);
  void note_timeout(Instant now);

 private:
  friend class SharedBackend;

  bool is_pending() const { return state_ == State::waiting || state_ == State::resolving; }

  Callback on_decided_;
  SharedBackend* board_ = nullptr;  // while it holds something
  Instant since_;                   // of the wait, and then of the grant
  ServerId server_;
  uint32_t record_ = 0;                       // none for a grant that took no lock
  std::optional<uint32_t> turns_at_arrival_;  // FairLines::turns(), if it has joined a line
  State state_ = State::empty;
  bool is_retry_ = false;
};

// One worker's handle on a backend's board. Only the loop's thread uses it.
//
// With one server and no slots there is nothing to decide, and a request takes no lock and writes only to
// this worker's own cache lines. No request allocates.
class SharedBackend : Pinned {
 public:
  // By the master, before any worker starts.
  static void format(const ipc::Segment& segment);
  // Finds the backend's board, or makes a blank one. A worker has at most one handle for a name.
  // `wake_self` must lead to poll() soon, from the loop: it stands for the bell when the decision is this
  // worker's own.
  static Result<std::unique_ptr<SharedBackend>> open(ipc::LocalWorker& local_worker, std::string_view name,
                                                     Callback wake_self);
  // Whether any worker has opened it, and it has not been swept.
  static bool exists(ipc::LocalWorker& local_worker, std::string_view name);
  static Listing list(ipc::LocalWorker& local_worker, size_t most_names);
  // Frees the boards that `config` does not name and that no living worker has open.
  static void sweep(ipc::LocalWorker& local_worker, const config::Config& config);
  ~SharedBackend();

  // Does nothing unless `generation` is later than the last. Servers that stay keep their id, health, drain
  // and slots in use, and a name that stays keeps its addresses. One that goes finishes its requests. Waiters
  // are looked at again.
  void configure(uint64_t generation, const config::Backend& settings, Instant now);
  // What a name in `servers` now resolves to; none if it does not. Each address is a server, with the name's
  // weight. The exception is twins, which are one: 127.0.0.1 and ::1, or a name's only two addresses if they
  // differ in family.
  void set_addresses(const config::Address& name, std::span<const os::SocketAddress> addresses, Instant now);
  NameNote note_on(const config::Address& name, Instant now);
  void set_note(const config::Address& name, const NameNote& note, Instant now);

  // Decides at once, or leaves the ticket waiting or resolving. The ticket holds nothing beforehand.
  void request(SlotHandle& ticket, const SlotRequest& slot_request, Instant now);
  // Some ticket of this worker is waiting or resolving. While so, poll() is due about every 100 ms: that is
  // what hands on a dead worker's slots, notices an ejection's end, and makes up for a lost ring.
  bool has_waiters() const { return waiters_ > 0; }
  void poll(Instant now);
  // Names a key that holds most of the slots, while another key's waiter has had no turn for half of
  // `queue.timeout`, or for 5 s.
  std::optional<SlotClaim> slot_to_reclaim(Instant now);
  // Several workers may have a request that fits one claim. This is true for only the first to ask.
  bool confirm_reclaim(Instant now);

  // For passive ejection. A success takes no lock unless it ends a run of failures. It ends an ejection too,
  // unless its attempt `began` before that did.
  void report_success(ServerId server, Instant began, Instant now);
  // These two are for ServerInfo::failing and last_error. They eject nothing.
  void note_whole_response(ServerId server, Instant now);
  void note_error(ServerId server, const FailedAttempt& attempt, Instant now);
  // How long the server is now ejected for; zero if this did not eject it.
  Duration report_failure(ServerId server, Instant now);
  // The same, but one is enough.
  Duration report_unreachable(ServerId server, Instant now);
  // True if that makes `needed` such checks in a row, and so has changed the server's health. Ignored while
  // the backend has no `health`, since nothing would then bring the server back.
  bool report_check(ServerId server, bool passed, uint32_t needed, Instant now, std::string_view cause = {});
  // `server` is an address, or an entry of `servers`, which covers a name's later addresses too. False if
  // there is none.
  bool set_drained(std::string_view server, bool drained, Instant now);
  // The entries of `servers` that have been drained as such.
  std::vector<std::string> drained_entries(Instant now);

  // Works for a server that has been removed, for as long as a ticket holds it.
  ServerInfo describe(ServerId server, Instant now);
  // As ServerInfo::twin, without allocating.
  std::optional<os::SocketAddress> twin_of(ServerId server, Instant now);
  // Those that are in the config, in its order.
  std::vector<ServerInfo> servers(Instant now);
  Figures figures(Instant now);

 private:
  friend class SlotHandle;

  SharedBackend(ipc::LocalWorker& local_worker, ipc::Window window, Callback wake_self);

  Dispatcher lock(Instant now);
  Duration count_failure(ServerId server, bool is_decisive, Instant now);
  bool enter_without_lock(SlotHandle& ticket, const SlotRequest& slot_request);
  void leave_without_lock(ServerId server, Instant now);
  void begin_service(SlotHandle& ticket, Instant now);
  void give_back(SlotHandle& ticket, Instant now);
  SlotHandle* next_decided(Instant now, bool& more);
  void on_wake_up();

  ipc::LocalWorker& local_worker_;
  ipc::Window window_;
  Layout& shared_;
  Lane& lane_;
  Callback wake_self_;
  ipc::WakeListener wake_listener_{Callback::to<&SharedBackend::on_wake_up>(this)};
  size_t waiters_ = 0;
  bool* destroyed_ = nullptr;  // while poll() calls out
};

}  // namespace proxyd::balance
