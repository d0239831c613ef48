#include "config/rules.h"

#include <unistd.h>

#include <unordered_set>

#include "config/address.h"
#include "config/wording.h"
#include "core/base/text.h"
#include "core/os/account.h"

namespace proxyd::config {
namespace {

constexpr CharSet kNameCharacters = CharSet::alphanumerics_and("-._");
constexpr size_t kLongestName = 128;

// The rule for names ensures that no name can be read as an address.
bool is_name(std::string_view text) {
  return kNameCharacters.contains_all(text) && text.size() <= kLongestName &&
         text.find_first_not_of("0123456789.") != std::string_view::npos;
}

// Returns the position of a key's value, or of the section if the key is missing.
Position position_in(const Node& section, std::string_view key) {
  const Node* value = section.find(key);
  return value != nullptr ? value->at : section.at;
}

// Listening on every interface takes both the IPv4 and the IPv6 wildcard address.
std::vector<std::string> sockets_of(const Address& address) {
  if (address.is_unix() || !address.host.empty()) return {address.to_string()};
  return {concat("0.0.0.0:", address.port), concat("[::]:", address.port)};
}

void refuse_unknown_backend(Binder& binder, const Node& node) {
  if (binder.has_enough_mistakes()) return;
  std::vector<std::string_view> names;
  for (const Backend& backend : binder.config().backends) names.push_back(backend.name);
  const std::optional<std::string_view> guess = nearest(node.text, names);
  binder.refuse(node, guess ? concat("is not a name under backends; did you mean ", quote(*guess), '?')
                            : "is neither a name under backends nor an address with a port");
}

// Such a backend is named for its address. If that address is used with two protocols, the second backend's
// name has a prefix.
size_t backend_at_address(Binder& binder, const Node& node, const Type<Backend>& type, Protocol protocol) {
  const Result<Address> address = parse_server_address(node.text, binder.context().folder);
  if (!address) {
    binder.refuse(node, address.error().message);
    return 0;
  }
  std::vector<Backend>& backends = binder.config().backends;
  std::unordered_map<std::string, size_t>& indexes = binder.backend_indexes();
  std::string name = address->to_string_with_scheme();
  if (const auto taken = indexes.find(name);
      taken != indexes.end() && backends[taken->second].protocol != protocol)
    name.insert(0, protocol == Protocol::fastcgi ? "fastcgi:" : "http1:");
  const auto [entry, is_new] = indexes.emplace(name, backends.size());
  if (is_new) {
    backends.emplace_back().name = name;
    type.read(binder, *make_map("servers", std::make_shared<Node>(node)), backends.back());
    backends.back().protocol = protocol;
  }
  return entry->second;
}

}  // namespace

void check_body_limit(Binder& binder, const Node& node, const ByteSize& limit) {
  // In nginx, 0 means no limit.
  if (limit.bytes == 0) binder.warn(node.at, "0 refuses every request that has a body; `off` is no limit");
}

void check_user(Binder& binder, const Node& node, const std::string& name) {
  if (::geteuid() == 0 && !name.empty() && !os::Account::find(name))
    binder.refuse(node, "is no user on this system");
}

void check_pool(Binder& binder, const Node& node, const ThreadPool& pool) {
  if (pool.max == 0 || pool.min <= pool.max) return;
  const auto shown = [&node](std::string_view key, uint32_t value) {
    const Node* given = node.find(key);
    return concat(key, " (", given != nullptr ? printable(given->as_written()) : concat(value), ')');
  };
  binder.mistake(position_in(node, "min"),
                 concat(shown("min", pool.min), " is more than ", shown("max", pool.max)));
}

void check_listeners(Binder& binder, const Node& node, const std::vector<Listener>& listeners) {
  if (listeners.empty()) return binder.mistake(node.at, "at least one listener is needed, such as \":8080\"");
  const auto has_tls = [](const Listener& listener) { return listener.tls.has_value(); };
  if (!binder.config().certificates.empty() && std::ranges::none_of(listeners, has_tls))
    binder.warn(node.at, "`certificates` has no effect, because no listener has `tls`");
  const std::vector<const Node*> items = items_of(node);
  std::unordered_set<std::string> taken{concat("unix:", binder.config().control)};
  for (size_t i = 0; i < listeners.size(); ++i) {
    const Address& address = listeners[i].address;
    if (address == Address{}) continue;
    for (const std::string& socket : sockets_of(address)) {
      if (taken.insert(socket).second) continue;
      const bool is_control_socket = address.is_unix() && address.path == binder.config().control;
      binder.mistake(
          position_in(*items[i], "address"),
          concat(quote(address.to_string()), " is a duplicate: ",
                 is_control_socket ? "the control socket" : "an earlier listener", " has that address"));
    }
  }
}

void check_servers(Binder& binder, const Node& node, const std::vector<Server>& servers) {
  if (servers.empty()) binder.mistake(node.at, "at least one server is needed, such as 127.0.0.1:8000");
  if (servers.size() > kMostServers)
    binder.mistake(node.at, concat("a backend may have ", kMostServers, " servers at most"));
  const auto is_weightless = [](const Server& server) {
    return server.weight == 0 && server.address != Address{};
  };
  if (!servers.empty() && std::ranges::all_of(servers, is_weightless))
    binder.warn(node.at, "every server has a weight of 0, so every request gets 503");
  const std::vector<const Node*> items = items_of(node);
  std::unordered_set<std::string> seen;
  for (size_t i = 0; i < servers.size(); ++i) {
    const std::string address = servers[i].address.to_string();
    if (servers[i].address == Address{} || seen.insert(address).second) continue;
    binder.mistake(position_in(*items[i], "address"),
                   concat(quote(address), " is a duplicate: use `weight` to give it more"));
  }
}

void check_retry_on(Binder& binder, const Node& node, const Backend& backend) {
  if (!backend.retry_on.empty() && backend.retries == 0)
    binder.warn(position_in(node, "retry_on"), "`retry_on` has no effect, because `retries` is 0");
}

void check_protocol(Binder& binder, const Node& node, const Backend& backend) {
  if (backend.dispatch == Dispatch::threads && backend.protocol != Protocol::http1) {
    binder.mistake(position_in(node, "dispatch"),
                   "`dispatch: threads` works only with `protocol: http1`: leave `dispatch` out");
  }
  if (backend.takes_variables() && node.find("keepalive") != nullptr && backend.keepalive > Duration::zero())
    binder.warn(position_in(node, "keepalive"),
                "`keepalive` has no effect, because this protocol's connections are never kept");
  if (!backend.health || !backend.health->grpc) return;
  const Node& health = *node.find("health");
  if (backend.protocol != Protocol::http2)
    binder.mistake(position_in(health, "grpc"), "`health.grpc` needs `protocol: http2`");
  if (health.find("path") != nullptr && backend.health->path != "/healthz")
    binder.warn(position_in(health, "path"), "`health.path` has no effect, because `health.grpc` is set");
}

void check_backends(Binder& binder, const Node& node, const std::vector<Backend>& backends) {
  for (size_t i = 0; i < backends.size(); ++i) {
    binder.backend_indexes().emplace(backends[i].name, i);
    if (is_name(backends[i].name)) continue;
    binder.mistake(node.entries[i].at,
                   concat(quote(backends[i].name), " cannot be a name: use up to ", kLongestName,
                          " letters, digits, - . and _, and not a number alone"));
  }
}

Type<size_t> backend_reference(const Type<Backend>& backend, Protocol of_address) {
  constexpr std::string_view kWords = "a backend's name, an address or a URL";
  return {{std::string(kWords)},
          [backend, of_address, kWords](Binder& binder, const Node& node, size_t& index) {
            if (!binder.expect_scalar(node, kWords)) return;
            const auto found = binder.backend_indexes().find(node.text);
            if (!is_name(node.text)) {
              index = backend_at_address(binder, node, backend, of_address);
            } else if (found != binder.backend_indexes().end()) {
              index = found->second;
            } else {
              refuse_unknown_backend(binder, node);
            }
          }};
}

}  // namespace proxyd::config
