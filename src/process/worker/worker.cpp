#include "process/worker/worker.h"

#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "frontend/purge_order.h"
#include "process/worker/queries.h"
#include "process/worker/server_states.h"
#include "services/telemetry/log.h"

namespace proxyd::worker {
namespace {

namespace notice = control::notice;
namespace order = control::order;

constexpr Duration kOrphanIdleGrace = std::chrono::seconds(1);

os::Fd take(const os::SharedFd& fd) { return fd ? std::move(*fd) : os::Fd(); }

}  // namespace

Worker::Worker(io::Loop& loop, ipc::LocalWorker& local_worker, os::Fd master,
               std::optional<Error> startup_error)
    : loop_(loop),
      startup_error_(std::move(startup_error)),
      master_(loop, std::move(master), control::kOrderLimits, *this),
      health_(loop),
      supervision_(loop, local_worker),
      addresses_(local_worker),
      pools_(loop),
      service_({loop, pools_, access_log_, local_worker, addresses_}),
      fleet_({loop, local_worker, addresses_, service_.cache()}) {
  service_.on_spool_dir_failure([this] { send_notice(notice::FolderFailed{}); });
}

void Worker::send_notice(const control::Notice& notice) { master_.send(control::encode_notice(notice)); }

void Worker::on_message(control::Message message) {
  auto order = control::decode_order(message);
  if (order) std::visit([this](auto& known) { this->handle(known); }, *order);
}

void Worker::on_closed(const Error& /*reason*/) {
  const std::shared_ptr<backend::Pools> pools = service_.pools();
  if (!pools) return loop_.stop();
  supervision_.start();
  service_.on_spool_dir_failure(nullptr);
  service_.cache().leave();
  handle(order::Quitting{});
  handle(order::Drain{.idle_grace = kOrphanIdleGrace});
  orphan_deadline_.arm(pools->config().shutdown_timeout);
  telemetry::log(telemetry::Level::warn,
                 "this worker has lost its master; it finishes its requests and exits");
}

child::MemoryReclaimer::Usage Worker::usage() const {
  return {service_.connection_count(),
          pools_.disk.threads() + pools_.cpu.threads() + pools_.backend.threads()};
}

void Worker::give_up_draining() {
  telemetry::log(telemetry::Level::warn,
                 concat("shutdown_timeout has passed; connections closed: ", service_.close_connections()));
  loop_.stop();
}

void Worker::handle(order::Prepare& order) {
  child::prepare(preparation_, config_pool_, std::move(order), startup_error_, *this);
  reclaimer_.release_soon();
}

void Worker::handle(const order::Commit& order) {
  PROXYD_CHECK(preparation_);
  const order::Prepare& given = preparation_->order();
  Preparation::Product product = preparation_->take_product();
  telemetry::set_error_log(take(given.error_log), product.log_level);
  health_.set_threshold(product.slow_callback);
  service_.set_runner_socket(given.runner_socket_client);
  service_.apply(reclaimer_.free_when_unused(std::move(product.snapshot)), given.generation,
                 take(given.spool_dir));
  service_.cache().configure(service_.pools()->config().cache, given.generation, take(given.cache_dir));
  switch_access_logs(given.access_log, given.route_logs);
  restore_server_states(*order.server_states, *service_.pools());
  if (given.runs_backend_monitor && !backend_monitor_)
    backend_monitor_.emplace(loop_, service_.transports(), pools_.disk);
  if (backend_monitor_) backend_monitor_->apply(service_.pools());
  fleet_.configure(service_.pools()->config().fleet, backend_monitor_.has_value());
  switch_sockets(given.sockets, product.listeners);
  log_level_ = product.log_level;
  recycle_monitor_.set_limits(product.recycle);
  preparation_.reset();
  send_notice(notice::Committed{});
}

void Worker::handle(const order::RollBack& /*order*/) {
  preparation_.reset();
  reclaimer_.release_soon();
}

void Worker::handle(const order::Ping& /*order*/) {
  send_notice(health_.report(service_.connection_count()));
}

void Worker::handle(const order::Drain& order) {
  preparation_.reset();
  backend_monitor_.reset();
  fleet_.stop_link();
  const std::set inherited(order.inherited_sockets.begin(), order.inherited_sockets.end());
  for (const auto id : std::exchange(listening_, {})) service_.stop_listening(id, !inherited.contains(id));
  service_.drain(order.idle_grace, [this] { loop_.stop(); });
  send_notice(notice::Draining{});
}

void Worker::handle(const order::Stop& /*order*/) {
  send_notice(notice::Stopped{service_.close_connections()});
  loop_.stop();
}

void Worker::handle(const order::Query& order) {
  // Uses the real clock, since the loop's is behind if this process was stopped in the middle of a turn.
  if (std::chrono::steady_clock::now() > order.expiry) return;
  if (order.topic == control::topic::kExplain) {
    return service_.explain(
        control::ExplainCommand::from_json(*order.details),
        [this, id = order.id](const Result<Json>& result) { send_notice(control::make_answer(id, result)); });
  }
  if (order.topic == control::topic::kPurge) return purge_cache(order);
  const std::shared_ptr<backend::Pools> pools = service_.pools();
  PROXYD_CHECK(pools);
  send_notice(control::make_answer(order.id, answer_query(order.topic, *order.details, *pools)));
}

void Worker::purge_cache(const order::Query& order) {
  const Result<cache::Purge> purge = frontend::read_purge(control::PurgeCommand::from_json(*order.details));
  if (!purge) return send_notice(control::make_answer(order.id, purge.error()));
  if (fleet_.is_on() && !service_.pools()->config().cache.is_used) return share_purge(*purge, order.id);
  service_.cache().purge(*purge, [this, id = order.id, purge = *purge](const Result<>& result) {
    if (result && fleet_.is_on()) return share_purge(purge, id);
    send_notice(control::make_answer(id, result ? Result<Json>(Json()) : result.error()));
  });
}

void Worker::share_purge(cache::Purge purge, uint64_t order_id) {
  using Delivery = fleet::Member::Delivery;
  fleet_.share(std::move(purge), order_id, [this, order_id](const Result<Delivery>& delivery) {
    if (!delivery) return send_notice(control::make_answer(order_id, delivery.error()));
    const char* const state = *delivery == Delivery::sent ? "sent" : "pending";
    send_notice(control::make_answer(order_id, Json::object({{"fleet", state}})));
  });
}

void Worker::handle(const order::Quitting& /*order*/) { service_.announce_quit(); }

void Worker::handle(const order::Reopen& order) {
  if (order.descriptors_lost) return send_notice(notice::Reopened{order.round, child::kNoDescriptors});
  if (preparation_) {
    preparation_->replace_logs(order);  // the pending commit will apply them
  } else {
    telemetry::set_error_log(take(order.error_log), log_level_);
    switch_access_logs(order.access_log, order.route_logs);
  }
  send_notice(notice::Reopened{order.round});
}

void Worker::handle(const order::Detach& /*order*/) {
  supervision_.start();
  service_.cache().leave();
}

void Worker::handle(const order::Folder& order) { service_.renew_spool_dir(take(order.fd)); }

void Worker::handle(const order::Certificates& order) {
  service_.update_certificates(certificates::Update::decode(*order.update));
  send_notice(notice::CertificatesApplied{});
}

void Worker::switch_access_logs(const os::SharedFd& main, const std::vector<order::RouteLog>& of_routes) {
  access_log_.set_output(take(main));
  for (const order::RouteLog& log : of_routes) access_log_.set_route_output(log.name, take(log.fd));
}

void Worker::switch_sockets(const std::vector<order::Socket>& sockets,
                            const std::vector<config::Listener>& listeners) {
  auto dropped = std::exchange(listening_, {});
  for (const order::Socket& socket : sockets) {
    listening_.insert(socket.id);
    const bool is_new = dropped.erase(socket.id) == 0;
    if (is_new) service_.listen(socket.id, take(socket.fd), listeners.at(socket.listener).address);
  }
  for (const auto id : dropped) service_.stop_listening(id, /*take_queued=*/true);
}

}  // namespace proxyd::worker
