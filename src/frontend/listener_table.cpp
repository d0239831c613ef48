#include "frontend/listener_table.h"

#include <algorithm>

#include "core/base/text.h"

namespace proxyd::frontend {
namespace {

using Status = ListenerState::Status;

// The sweep repeats, because a connection may still be in the admission queue at its listener's deadline.
constexpr Duration kSweepInterval = std::chrono::seconds(1);

bool shares_name(const config::Listener& a, const config::Listener& b) {
  return !a.name.empty() && a.name == b.name;
}

bool shares_port(const config::Listener& a, const config::Listener& b) {
  return !a.address.is_unix() && a.address.port == b.address.port;
}

// Whether every client that could connect to `old` can connect to `listener`, judging by their addresses as
// written.
bool covers(const config::Listener& listener, const config::Listener& old) {
  if (!shares_port(listener, old)) return false;
  const std::string& host = listener.address.host;
  const std::optional<os::IpAddress> old_ip = os::IpAddress::parse(old.address.host);
  if (host.empty()) return true;
  if (host == "localhost") return old.address.host == "127.0.0.1" || old.address.host == "::1";
  return old_ip && (host == (old_ip->is_v4() ? "0.0.0.0" : "::") || os::IpAddress::parse(host) == old_ip);
}

bool has_same_handshake(const config::Listener& a, const config::Listener& b) {
  return a.tls.has_value() == b.tls.has_value() && a.proxy_protocol == b.proxy_protocol;
}

const config::Listener* find_at(const config::Address& address,
                                const std::vector<config::Listener>& listeners) {
  const auto found = std::ranges::find(listeners, address, &config::Listener::address);
  return found == listeners.end() ? nullptr : &*found;
}

// Finds the listener whose client_ca applies to the connections of `old`. A listener at the same address
// decides. Otherwise it is the first that has a client_ca and the same name, or else the same port.
const config::Listener* find_client_ca_source(const config::Listener& old,
                                              const std::vector<config::Listener>& current) {
  const auto has_client_ca = [](const config::Listener& listener) {
    return listener.tls && listener.tls->client_ca;
  };
  if (const config::Listener* same = find_at(old.address, current))
    return has_client_ca(*same) ? same : nullptr;
  for (const auto resembles : {shares_name, shares_port}) {
    for (const config::Listener& source : current) {
      if (has_client_ca(source) && resembles(old, source)) return &source;
    }
  }
  return nullptr;
}

}  // namespace

void ListenerTable::apply(const ConfigSnapshot& snapshot) {
  Listeners added;
  auto before = std::exchange(current_states_, {});
  for (const config::Listener& listener : snapshot.config.listeners) {
    if (current_states_.insert(before.extract(listener.address.to_string())).inserted) continue;
    current_states_[listener.address.to_string()] = std::make_shared<CurrentState>();
    added.push_back(&listener);
  }
  for (Entry& entry : entries_) {
    if (entry.state->is_open()) update_entry(entry, snapshot, added);
    if (!entry.state->is_open()) inherit_client_ca(*entry.state, snapshot);
  }
  for (const config::Listener& listener : snapshot.config.listeners) {
    CurrentState& current_state = *current_states_.at(listener.address.to_string());
    if (current_state && current_state->is_open()) continue;
    current_state = entries_.emplace_back(Entry{std::make_shared<ListenerState>()}).state;
    copy_settings(*current_state, listener, snapshot);
  }
  context_.loop.arm(sweep_, {});
}

// Only a listener at the same address, or a newly added one, can be the successor. One that existed beside
// this one cannot, even if it has the same name or port.
void ListenerTable::update_entry(Entry& entry, const ConfigSnapshot& snapshot, const Listeners& added) {
  ListenerState& state = *entry.state;
  const config::Listener* successor = find_at(state.address, snapshot.config.listeners);
  bool has_moved = false;
  for (const config::Listener* listener : added) {
    if (successor == nullptr && listener->name == state.name && covers(*listener, state))
      successor = listener;
    has_moved = has_moved || shares_name(state, *listener) || shares_port(state, *listener);
  }
  if (successor != nullptr && has_same_handshake(*successor, state))
    return copy_settings(state, *successor, snapshot);
  state.status = successor != nullptr || has_moved ? Status::replaced : Status::removed;
  entry.deadline = context_.loop.now() + snapshot.config.drain_timeout;
  context_.connections.announce_drain(state);
}

void ListenerTable::copy_settings(ListenerState& state, const config::Listener& listener,
                                  const ConfigSnapshot& snapshot) {
  static_cast<config::Listener&>(state) = listener;
  context_.tls_servers.erase(&state);
  if (listener.tls) context_.tls_servers[&state] = snapshot.tls_servers.at(listener.address.to_string());
}

// Without this, a reload that moves a listener and gives it a client_ca would leave the last requests of its
// old connections unchecked.
void ListenerTable::inherit_client_ca(ListenerState& state, const ConfigSnapshot& snapshot) {
  const config::Listener* source = find_client_ca_source(state, snapshot.config.listeners);
  if (source == nullptr) return;
  state.tls = source->tls;
  context_.tls_servers[&state] = snapshot.tls_servers.at(source->address.to_string());
}

void ListenerTable::sweep() {
  std::erase_if(entries_, [this](const Entry& entry) {
    const bool is_unused = entry.state.use_count() == 1;
    if (is_unused) context_.tls_servers.erase(entry.state.get());
    return is_unused;
  });
  const Instant now = context_.loop.now();
  for (Entry& entry : entries_) {
    if (entry.state->is_open()) continue;
    if (entry.deadline <= now) {
      entry.deadline = now + kSweepInterval;
      if (const size_t closed = context_.connections.close_all(*entry.state); closed > 0) {
        telemetry::log(telemetry::Level::warn,
                       concat("closed ", closed, " of the connections that outlasted the listener ",
                              entry.state->address.to_string(), ": drain_timeout has passed"));
      }
    }
    if (!sweep_.armed() || entry.deadline < sweep_.deadline()) context_.loop.arm_at(sweep_, entry.deadline);
  }
}

}  // namespace proxyd::frontend
