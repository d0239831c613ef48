#pragma once

#include <optional>

#include "services/fleet/charge_sender.h"
#include "services/fleet/purge_follower.h"
#include "services/limits/address_table.h"

namespace proxyd::fleet {

// The parts of a worker that the fleet acts on.
struct WorkerParts {
  io::Loop& loop;
  ipc::LocalWorker& local_worker;
  limits::AddressTable& addresses;
  cache::Cache& cache;
};

// The daemon's connection to one fleet. It starts one Session after another, reports outages, sends what is
// in the Outbox, and applies what other daemons send.
//
// One worker has a link, but two may for a moment. The last to have joined is the holder, and only it sends
// and pays, so that no token counts twice.
class Link final : Pinned, Session::Handler {
 public:
  Link(const WorkerParts& worker, Session::Threads& threads, config::RedisServer server);
  ~Link();

  const config::RedisServer& server() const { return server_; }
  // Call this when a reload may have replaced the cache's store.
  void on_reloaded();

 private:
  void on_joined() override;
  void on_message(const Message& message, Instant received_at) override;
  void on_failed(const Error& error) override;

  void connect();
  void tick();
  void send();
  void send_purges();
  void note_purge_outcome(std::atomic<bool>& is_refused, const Result<>& outcome);
  void become_holder();
  bool is_holder() const { return status_.holder == worker_.local_worker.id(); }
  bool has_holder() const { return worker_.local_worker.worker_table().is_alive(status_.holder); }

  // The work of a session that has joined.
  struct Joined {
    Joined(const WorkerParts& worker, Outbox& outbox, Session& session, Session::Outcome on_read)
        : charges(worker.loop, outbox, session),
          purges(worker.loop, worker.cache, session, std::move(on_read)),
          at(worker.loop.now()) {}

    ChargeSender charges;
    PurgeFollower purges;
    Instant at;
    io::Task sending_purges;
    bool was_just_refused = false;  // so purges wait for the next tick
    io::Task checking;
    io::Task checking_publisher;
  };

  WorkerParts worker_;
  Session::Threads& threads_;
  config::RedisServer server_;
  Outbox outbox_{worker_.local_worker};
  LinkStatus& status_ = outbox_.status();
  std::optional<Session> session_;
  std::optional<Joined> joined_;
  ipc::WakeListener wake_{Callback::to<&Link::send>(this)};
  Timer retry_{Callback::to<&Link::connect>(this)};
  Timer tick_{Callback::to<&Link::tick>(this)};
};

}  // namespace proxyd::fleet
