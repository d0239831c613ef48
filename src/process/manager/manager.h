#pragma once

#include <memory>
#include <optional>

#include "core/ipc/local_worker.h"
#include "process/child/loop_health.h"
#include "process/child/memory_reclaimer.h"
#include "process/child/preparation.h"
#include "process/child/self_supervision.h"
#include "process/manager/fleet/fleet_link.h"
#include "process/manager/keeper.h"
#include "services/control/message_socket.h"
#include "services/dns/resolver.h"

namespace proxyd::manager {

// The certificate manager process. It runs a Keeper under the master's orders, and stops the loop when it is
// told to or the master dies. All that it does is stored as it goes, so it has nothing to drain.
class Manager final : Pinned, control::MessageSocketHandler {
 public:
  // If `startup_error` is set, the manager refuses every config with that error.
  Manager(io::Loop& loop, ipc::LocalWorker& local_worker, os::Fd master, std::optional<Error> startup_error);

  void send_notice(const control::Notice& notice);

 private:
  // A config between the Prepare and Commit orders, once it has been built.
  struct Prepared {
    Settings settings;
    std::shared_ptr<Storage> storage;
    KnownCertificates stored;  // of the names that are new
    Storage::Handle reading;
  };

  void on_message(control::Message message) override;
  void on_closed(const Error& reason) override;

  void handle(control::order::Prepare& order);
  void handle(const control::order::Commit& order);
  void handle(const control::order::RollBack& order);
  void handle(const control::order::Ping& /*order*/) { send_notice(health_.report(0)); }
  void handle(const control::order::Drain& /*order*/) { stop(); }
  void handle(const control::order::Stop& /*order*/) { stop(); }
  void handle(const control::order::Query& order);
  void handle(const control::order::Reopen& order);
  void handle(const control::order::Detach& /*order*/) { supervision_.start(); }
  void handle(const control::order::Folder& order);
  void handle(const control::order::CertificatesRelayed& order) { publisher_.on_relayed(order.count); }
  // The next three are for other roles.
  void handle(const control::order::Quitting& /*order*/) {}
  void handle(const control::order::ExpectCommit& /*order*/) {}
  void handle(const control::order::Certificates& /*order*/) {}

  void read_stored_certificates(uint64_t attempt);
  void on_stored_certificates(uint64_t attempt, Result<KnownCertificates> stored);
  KnownCertificates retire_keeper();
  void start_keeper(const KnownCertificates& known);
  void on_keeper_change();
  void report_commit();
  void stop();
  void exit_if_idle();

  io::Loop& loop_;
  std::optional<Error> startup_error_;
  control::MessageSocket master_;
  child::LoopHealth health_;
  child::SelfSupervision supervision_;
  Instant next_folder_request_;
  std::optional<Instant> exit_deadline_;
  Timer exit_timer_{Callback::to<&Manager::exit_if_idle>(this)};
  Timer commit_deadline_{Callback::to<&Manager::report_commit>(this)};  // armed while Committed is owed

  // Each member below depends only on members declared before it.
  io::ThreadPool config_thread_{loop_, "config", child::kConfigPoolLimits};
  io::ThreadPool store_thread_{loop_, "store", Storage::kPoolLimits};
  io::ThreadPool fleet_thread_{loop_, "fleet", FleetLink::kPoolLimits};
  child::MemoryReclaimer reclaimer_{loop_, config_thread_, [] { return child::MemoryReclaimer::Usage(); }};
  dns::Resolver resolver_{loop_, config_thread_};
  Network network_{loop_, resolver_};
  DnsHook dns_hook_{loop_};
  Publisher publisher_;
  Publisher::Handle commit_delivery_;
  Settings settings_;
  std::shared_ptr<Storage> storage_;
  std::optional<FleetLink> fleet_;
  std::optional<Keeper> keeper_;
  std::optional<child::Preparation<Settings>> preparation_;
  std::optional<Prepared> prepared_;
};

}  // namespace proxyd::manager
