#include "process/master/server_drainer.h"

#include <nlohmann/json.hpp>

#include "config/address.h"
#include "config/wording.h"
#include "core/base/text.h"
#include "process/master/clock.h"
#include "services/control/choices.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

using Reply = control::Server::Reply;

constexpr Duration kIdlePollInterval = std::chrono::milliseconds(50);

// A route that gives an address instead of a backend has an implicit backend, which is named after the
// address.
Result<const config::Backend*> find_backend(const config::Config& config, std::string_view name) {
  const auto address = config::parse_server_address(name, "/");
  const std::string canonical = address ? address->to_string_with_scheme() : "";
  const config::Backend* found = nullptr;
  std::vector<std::string> names;
  for (const config::Backend& backend : config.backends) {
    if (backend.name == name) return &backend;
    if (backend.name == canonical) found = &backend;
    names.push_back(backend.name);
  }
  if (found != nullptr) return found;
  return Error{
      concat("there is no backend ", config::quote(name), ": ", control::offer_choices(name, names))};
}

// Returns the server's name in the form that shared memory uses. Text that is not an address is returned
// unchanged, so that the worker can refuse it and list the valid names.
std::string canonical_server_name(const config::Backend& backend, std::string_view server) {
  const auto address = config::parse_server_address(server, "/");
  if (!address) return std::string(server);
  const auto from_elsewhere = config::parse_server_address(server, "/-");
  const bool is_relative = from_elsewhere && *from_elsewhere != *address;
  if (!is_relative) return address->to_string();
  // The config's folder is not known here, so a relative path matches the shortest configured path that ends
  // with it.
  const config::Address* best = nullptr;
  for (const config::Server& entry : backend.servers) {
    const std::string& path = entry.address.path;
    if (path.ends_with(address->path) && (best == nullptr || path.size() < best->path.size()))
      best = &entry.address;
  }
  return best != nullptr ? best->to_string() : std::string(server);
}

Result<Json> find_target(const config::Config& config, std::string_view backend, std::string_view server) {
  const auto found = find_backend(config, backend);
  if (!found) return found.error();
  return Json::object({{"backend", (*found)->name}, {"server", canonical_server_name(**found, server)}});
}

void log_change(const Json& target, std::string_view change) {
  telemetry::log(telemetry::Level::info, concat("backend ", json::text(target, "backend"), ": server ",
                                                json::text(target, "server"), change));
}

}  // namespace

void ServerDrainer::drain(std::string_view backend, std::string_view server, Reply reply,
                          control::Server::IsAwaited is_awaited) {
  if (children_.is_migrating()) {
    return postponed_.push_back([this, backend = std::string(backend), server = std::string(server), reply,
                                 is_awaited] { drain(backend, server, reply, is_awaited); });
  }
  const auto target = find_target(supervisor_.deployment().config, backend, server);
  if (!target) return reply(target);
  server_query_.ask(control::topic::kDrain, *target,
                    [this, wait = Wait{json::share(*target), std::move(reply), std::move(is_awaited)}](
                        const Result<Json>& state) {
                      if (state) log_change(*wait.target, " is taken out of service by proxyctl");
                      on_state(wait, state);
                    });
}

void ServerDrainer::enable(std::string_view backend, std::string_view server, Reply reply) {
  if (children_.is_migrating()) {
    return postponed_.push_back([this, backend = std::string(backend), server = std::string(server), reply] {
      enable(backend, server, reply);
    });
  }
  const auto target = find_target(supervisor_.deployment().config, backend, server);
  if (!target) return reply(target);
  server_query_.ask(control::topic::kEnable, *target,
                    [target, reply = std::move(reply)](const Result<Json>& state) {
                      if (state) log_change(*target, " is put back in service by proxyctl");
                      reply(state ? target : state);
                    });
}

void ServerDrainer::advance() {
  if (children_.is_migrating()) return;
  for (const auto& command : std::exchange(postponed_, {})) command();
}

void ServerDrainer::on_state(Wait wait, const Result<Json>& state) {
  if (!state) return wait.reply(state);
  if (!json::flag(*state, "drained"))
    return wait.reply(
        Error{concat(json::text(*wait.target, "server"), " was enabled again before it was idle")});
  if (json::count(*state, "in_use") == 0) return wait.reply(*wait.target);
  if (!wait.is_awaited()) return wait.reply(Error{"no one is waiting"});
  polling_.push_back(std::move(wait));
  if (!poll_timer_.armed()) loop_.arm_at(poll_timer_, fresh_now() + kIdlePollInterval);
}

void ServerDrainer::poll() {
  for (const Wait& wait : std::exchange(polling_, {})) {
    server_query_.ask(control::topic::kServer, *wait.target, [this, wait](const Result<Json>& state) {
      if (state) return on_state(wait, state);
      wait.reply(Error{concat("cannot tell whether the server is idle: ", state.error().message)});
    });
  }
}

}  // namespace proxyd::master
