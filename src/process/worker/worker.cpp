#include "process/worker/worker.h"

#include "core/base/text.h"
#include "process/worker/answers.h"
#include "process/worker/server_states.h"
#include "services/telemetry/log.h"

namespace proxyd::worker {
namespace {

namespace notice = control::notice;
namespace order = control::order;

constexpr Duration kOrphanIdleGrace = std::chrono::seconds(1);

os::Fd take(const os::SharedFd& fd) { return fd ? std::move(*fd) : os::Fd(); }

}  // namespace

Worker::Worker(io::Loop& loop, ipc::Member& member, os::Fd master, std::optional<Error> defect)
    : loop_(loop),
      defect_(std::move(defect)),
      master_(loop, std::move(master), control::kOrderLimits, *this),
      health_(loop),
      supervision_(loop, member),
      addresses_(member),
      pools_(loop),
      access_log_(loop),
      service_({loop, pools_, access_log_, member, addresses_}) {
  service_.on_spool_dir_failure([this] { tell(notice::SpoolDirFailed{}); });
}

void Worker::tell(const control::Notice& notice) { master_.send(control::encode_notice(notice)); }

void Worker::on_message(control::Message message) {
  auto order = control::decode_order(message);
  if (order) std::visit([this](auto& known) { this->obey(known); }, *order);
}

void Worker::on_closed(const Error& /*reason*/) {
  const std::shared_ptr<backend::Pools> pools = service_.pools();
  if (!pools) return loop_.stop();
  supervision_.start();
  service_.on_spool_dir_failure(nullptr);
  obey(order::Quitting{});
  obey(order::Drain{.idle_grace = kOrphanIdleGrace});
  orphan_deadline_.arm(pools->config().shutdown_timeout);
  telemetry::log(telemetry::Level::warn,
                 "this worker has lost its master; it finishes its requests and exits");
}

void Worker::give_up_draining() {
  telemetry::log(telemetry::Level::warn,
                 concat("shutdown_timeout has passed; connections closed: ", service_.close_connections()));
  loop_.stop();
}

void Worker::obey(order::Prepare& order) {
  child::prepare(preparation_, config_pool_, std::move(order), defect_, *this);
}

void Worker::obey(const order::Commit& order) {
  PROXYD_CHECK(preparation_);
  const order::Prepare& given = preparation_->order();
  Preparation::Product product = preparation_->take_product();
  telemetry::set_error_log(take(given.error_log), product.log.level);
  health_.set_threshold(product.log.slow_callback);
  access_log_.set_output(take(given.access_log));
  service_.reach_runner_by(given.runner_socket_client);
  service_.apply(std::move(product.snapshot), given.generation, take(given.spool_dir));
  restore_server_states(order.server_states, *service_.pools());
  if (given.is_steward && !steward_) steward_.emplace(loop_, pools_.disk);
  if (steward_) steward_->apply(service_.pools());
  switch_sockets(given.sockets, product.listeners);
  log_settings_ = product.log;
  wear_.set_limits(product.recycle);
  preparation_.reset();
  tell(notice::Committed{});
}

void Worker::obey(const order::RollBack& /*order*/) { preparation_.reset(); }

void Worker::obey(const order::Ping& /*order*/) { tell(health_.report(service_.connection_count())); }

void Worker::obey(const order::Drain& order) {
  preparation_.reset();
  steward_.reset();
  const std::set inherited(order.inherited_sockets.begin(), order.inherited_sockets.end());
  for (const auto id : std::exchange(listening_, {})) service_.stop_listening(id, !inherited.contains(id));
  service_.drain(order.idle_grace, [this] { loop_.stop(); });
  tell(notice::Draining{});
}

void Worker::obey(const order::Stop& /*order*/) {
  tell(notice::Stopped{service_.close_connections()});
  loop_.stop();
}

void Worker::obey(const order::Ask& order) {
  // The loop's clock is behind if this process was stopped in mid-turn.
  if (std::chrono::steady_clock::now() > order.expiry) return;
  const std::shared_ptr<backend::Pools> pools = service_.pools();
  PROXYD_CHECK(pools);
  tell(notice::Answer{order.id, answer(order.topic, order.details, *pools)});
}

void Worker::obey(const order::Quitting& /*order*/) { service_.announce_quit(); }

void Worker::obey(const order::Reopen& order) {
  if (order.descriptors_lost) return tell(notice::Reopened{order.round, child::kNoDescriptors});
  if (preparation_) {
    preparation_->replace_logs(order.access_log, order.error_log);  // for the commit that is about to come
  } else {
    telemetry::set_error_log(take(order.error_log), log_settings_.level);
    access_log_.set_output(take(order.access_log));
  }
  tell(notice::Reopened{order.round});
}

void Worker::obey(const order::SpoolDir& order) { service_.renew_spool_dir(take(order.fd)); }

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
