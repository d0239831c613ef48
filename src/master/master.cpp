#include "master/master.h"

#include <csignal>
#include <functional>

#include "os/process.h"
#include "telemetry/log.h"

namespace proxyd::master {
namespace {

using control::Json;
using Reply = control::Server::Reply;
using telemetry::Level;

Error quitting_error() { return {"the daemon is quitting"}; }

}  // namespace

Master::Master(io::Loop& loop, control::Endpoint endpoint, int signals, const ipc::Segment& shared,
               ConfigSource source)
    : loop_(loop),
      server_(loop, std::move(endpoint), std::bind_front(&Master::on_command, this)),
      children_(loop, changed_, shared),
      watchdog_(loop, children_),
      supervisor_(loop, children_),
      reloader_(loop, changed_, children_, supervisor_, std::move(source)),
      relay_(loop, changed_, children_, supervisor_),
      status_(loop, children_, supervisor_, relay_),
      drainer_(loop, supervisor_, relay_),
      shutdown_(loop, children_),
      signal_watcher_(loop.watch(signals, {.readable = true}, [this, signals](io::Readiness /*ready*/) {
        while (const auto number = os::take_signal(signals)) on_signal(*number);
      })) {}

Result<> Master::run(config::Loaded first) {
  reloader_.start(std::move(first), [this](const Result<>& outcome) { on_started(outcome); });
  loop_.defer(changed_);
  loop_.run();
  if (outcome_) telemetry::log(Level::info, "exiting");
  for (const Reply& reply : awaiting_exit_) reply(Json::object());
  return outcome_;
}

void Master::on_started(const Result<>& outcome) {
  if (outcome) return server_.start();
  if (quitting_) return;
  outcome_ = outcome;
  cease_supervising();
  shutdown_.stop("failed to start");
}

void Master::on_command(const control::Request& request, Reply reply, control::Server::IsAwaited is_awaited) {
  switch (request.command->id) {
    case control::CommandId::status: return status_.request(std::move(reply));
    case control::CommandId::top:
      return relay_.ask(control::topic::kMetrics, Json(), std::chrono::seconds(3), std::move(reply));
    case control::CommandId::upgrade:
    case control::CommandId::reopen: return reply(Error{"this build does not have that command"});
    case control::CommandId::reload: return reload(std::move(reply));
    case control::CommandId::drain:
      return drainer_.drain(request.operands[0], request.operands[1], std::move(reply),
                            std::move(is_awaited));
    case control::CommandId::enable:
      return drainer_.enable(request.operands[0], request.operands[1], std::move(reply));
    case control::CommandId::quit: awaiting_exit_.push_back(std::move(reply)); return quit();
    case control::CommandId::stop: awaiting_exit_.push_back(std::move(reply)); return stop();
  }
}

void Master::on_signal(int number) {
  switch (number) {
    case SIGCHLD: return children_.reap();
    case SIGHUP:
      if (!quitting_) reloader_.request(nullptr);
      return;
    default: return quitting_ ? stop() : quit();
  }
}

void Master::on_change() {
  if (!quitting_) {
    supervisor_.reconcile();
    reloader_.advance();
  }
  relay_.advance();
  status_.advance();
  shutdown_.advance();
}

void Master::reload(Reply reply) {
  if (quitting_) return reply(quitting_error());
  reloader_.request([this, reply = std::move(reply)](const Result<>& outcome) {
    if (!outcome) return reply(outcome.error());
    const Generation& live = supervisor_.generation();
    reply(Json::object({{"generation", live.number}, {"warnings", Json::array_of(live.warnings)}}));
  });
}

void Master::quit() {
  if (quitting_) return;
  telemetry::log(Level::info, "quitting once the requests in progress have finished");
  cease_supervising();
  shutdown_.drain(supervisor_.generation().config.shutdown_timeout);
}

void Master::stop() {
  telemetry::log(Level::info, "stopping at once");
  cease_supervising();
  shutdown_.stop("told to stop");
}

void Master::cease_supervising() {
  quitting_ = true;
  reloader_.abandon(quitting_error());
  supervisor_.disband();
}

}  // namespace proxyd::master
