#include "process/runner/runner.h"

#include <nlohmann/json.hpp>

#include "process/runner/job_commands.h"
#include "services/telemetry/log.h"

namespace proxyd::runner {
namespace {

namespace notice = control::notice;
namespace order = control::order;

constexpr Duration kStopTimeout = std::chrono::seconds(1);

void log_to(const os::SharedFd& error_log, const config::Config& config) {
  telemetry::set_error_log(error_log ? std::move(*error_log) : os::Fd(), config.log.level);
}

}  // namespace

Runner::Runner(io::Loop& loop, ipc::LocalWorker& local_worker, os::Fd master,
               std::optional<Error> startup_error)
    : loop_(loop),
      startup_error_(std::move(startup_error)),
      master_(loop, std::move(master), control::kOrderLimits, *this),
      health_(loop),
      supervision_(loop, local_worker),
      registry_(loop, local_worker),
      api_(std::make_unique<jobs::LocalJobApi>(context_, local_worker, Callback::to<&Runner::update>(this))) {
  loop_.allow_for_pauses();
}

Runner::~Runner() {
  // Runs as a loop callback, so that the loop frees the backend calls while their CallContext still exists.
  loop_.call([this] {
    server_.reset();
    api_.reset();
    context_.drop_detached_calls();
  });
}

void Runner::send_notice(const control::Notice& notice) { master_.send(control::encode_notice(notice)); }

void Runner::on_message(control::Message message) {
  auto order = control::decode_order(message);
  if (order) std::visit([this](auto& known) { this->handle(known); }, *order);
}

void Runner::on_closed(const Error& /*reason*/) {
  handle(order::Quitting{});
  if (!pools_ && preparation_ && is_appointed_) handle(order::Commit{});
  preparation_.reset();
  if (!pools_) return loop_.stop();
  supervision_.start();
  Duration timeout = pools_->config().shutdown_timeout;
  if (phase_ == Phase::serving) {
    serve_as_orphan();
    // Retired runners need time to return their interrupted jobs through this runner.
    timeout += kStopTimeout;
  }
  orphan_deadline_.arm(timeout);
  telemetry::log(telemetry::Level::warn,
                 "this job runner has lost its master; it finishes its deliveries and exits");
}

void Runner::serve_as_orphan() {
  if (!runner_socket_server_) return stop();
  runner_socket_client_ = nullptr;
  socket_relay_.emplace(loop_, runner_socket_server_, Callback::to<&Runner::update>(this));
  if (jobs_dir_)
    store_handoff_.emplace(loop_, jobs_dir_, std::bind_front(&Runner::hand_over_to_daemon, this));
}

void Runner::claim_stores() {
  if (jobs_dir_ && runner_socket_client_) StoreHandoff::claim(*jobs_dir_, *runner_socket_client_);
}

void Runner::hand_over_to_daemon(os::SharedFd runner_socket_client) {
  if (phase_ != Phase::serving) return;
  runner_socket_client_ = std::move(runner_socket_client);
  handle(order::Drain{});
  socket_relay_->forward_to(runner_socket_client_);
}

void Runner::handle(order::Prepare& order) {
  is_appointed_ = false;
  child::prepare(preparation_, config_threads_, std::move(order), startup_error_, *this);
  reclaimer_.release_soon();
}

void Runner::handle(const order::Commit& /*order*/) {
  PROXYD_CHECK(preparation_ && phase_ == Phase::serving);
  const order::Prepare& given = preparation_->order();
  auto setup = reclaimer_.free_when_unused(std::make_shared<Setup>(preparation_->take_product()));
  pools_ = make_pools(std::move(setup), given.generation, registry_);
  const config::Config& config = pools_->config();
  log_to(given.error_log, config);
  health_.set_threshold(config.log.slow_callback);
  const config::ThreadPool& threads = config.thread_pools.backend;
  backend_threads_.set_limits({threads.min, threads.max, threads.queue});
  api_->apply(pools_, given.jobs_dir);
  registry_.forget_closed();
  jobs_dir_ = given.jobs_dir;
  if (!server_ && given.runner_socket_server) {
    runner_socket_client_ = given.runner_socket_client;
    runner_socket_server_ = given.runner_socket_server;
    server_.emplace(loop_, given.runner_socket_server, *api_);
    is_server_open_ = true;
  }
  claim_stores();
  preparation_.reset();
  send_notice(notice::Committed{});
}

void Runner::handle(const order::RollBack& /*order*/) {
  preparation_.reset();
  reclaimer_.release_soon();
}

void Runner::handle(const order::Ping& /*order*/) { send_notice(health_.report(api_->in_flight())); }

void Runner::handle(const order::Drain& /*order*/) {
  if (phase_ != Phase::serving) return;
  stop_accepting();
  phase_ = Phase::handing_over;
  if (!runner_socket_client_) return update();
  successor_.emplace(loop_, runner_socket_client_);
  api_->hand_over(*successor_);
}

void Runner::handle(const order::Stop& /*order*/) {
  if (phase_ >= Phase::stopping) return;
  if (phase_ == Phase::serving) stop_accepting();
  phase_ = Phase::stopping;
  interrupted_deliveries_ = api_->stop();
  stop_deadline_.arm(kStopTimeout);
}

void Runner::handle(const order::Query& order) {
  // Uses the real clock, since the loop's clock is behind if this process was suspended in mid-iteration.
  if (std::chrono::steady_clock::now() > order.expiry) return;
  if (order.topic != control::topic::kJobs || !pools_)
    return send_notice(notice::Answer{order.id, Error{"the job runner cannot answer that"}});
  run_job_command(*order.details, pools_->config(), *api_, [this, id = order.id](Result<Json> outcome) {
    send_notice(control::make_answer(id, std::move(outcome)));
  });
}

void Runner::handle(const order::Quitting& /*order*/) {
  is_quitting_ = true;
  api_->stop_leasing();
  update();
}

void Runner::handle(const order::Reopen& order) {
  if (order.descriptors_lost) return send_notice(notice::Reopened{order.round, child::kNoDescriptors});
  if (preparation_) {
    preparation_->replace_logs({.error_log = order.error_log});  // for the commit that is about to come
  } else if (pools_) {
    log_to(order.error_log, pools_->config());
  }
  send_notice(notice::Reopened{order.round});
}

void Runner::stop_accepting() {
  preparation_.reset();
  if (!server_) return;
  server_->close([this] {
    is_server_open_ = false;
    update();
  });
}

void Runner::update() {
  // Claim again, since the runner that holds the store may have been slow to learn that its master died.
  if (api_->is_locked_out()) claim_stores();
  const bool has_clients = socket_relay_ && !socket_relay_->are_clients_gone();
  if (phase_ == Phase::serving && socket_relay_ && !has_clients && api_->is_idle()) return stop();
  if (phase_ == Phase::serving) return resign_if_unneeded();
  if (is_server_open_ || api_->has_open_store()) return;
  if (phase_ == Phase::handing_over) {
    phase_ = Phase::retired;
    send_notice(notice::Draining{});
  }
  if (!api_->is_idle()) return;
  if (phase_ == Phase::stopping) return finish_stopping();
  if (!has_clients) loop_.stop();
}

void Runner::resign_if_unneeded() {
  const bool has_no_queues = pools_ && pools_->config().jobs.empty();
  const bool is_unneeded = (is_quitting_ || has_no_queues) && api_->is_idle();
  if (is_unneeded && !has_resigned_)
    send_notice(notice::ReplacementWanted{"has nothing to deliver", /*can_wait=*/true});
  has_resigned_ = is_unneeded;
}

void Runner::finish_stopping() {
  if (phase_ == Phase::stopping && api_->in_flight() > 0) {
    telemetry::log(telemetry::Level::warn, concat("job outcomes that no store has taken: ", api_->in_flight(),
                                                  "; those jobs will be delivered again"));
  }
  if (std::exchange(phase_, Phase::over) == Phase::stopping)
    send_notice(notice::Stopped{interrupted_deliveries_});
  loop_.stop();
}

}  // namespace proxyd::runner
