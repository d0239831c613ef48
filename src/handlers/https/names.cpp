#include "handlers/https/names.h"

#include <unordered_set>

#include "config/certificate_name.h"
#include "config/wording.h"
#include "request/routing/match.h"

namespace proxyd::https {
namespace {

using namespace config;
using routing::HostRule;
using NameSet = std::unordered_set<std::string>;

constexpr uint16_t kHttpsPort = 443;

NameSet names_in(const std::vector<Certificate>& certificates) {
  NameSet names;
  for (const Certificate& certificate : certificates) {
    if (!certificate.is_present()) continue;
    if (const Result<CertificateSummary> summary = summarise_certificate(certificate.cert))
      names.insert(summary->names.begin(), summary->names.end());
  }
  return names;
}

bool covers(const NameSet& names, const std::string& name) {
  return names.contains(name) || (name.find('.') != kNowhere && names.contains(wildcard_over(name)));
}

// Gathers the names of the listeners that have `tls: auto`.
class NameCollector {
 public:
  explicit NameCollector(Config& config) : config_(config), shared_(names_in(config.certificates)) {
    for (const Listener& listener : config.listeners) {
      if (listener.has_automatic_tls())
        listeners_.emplace_back(&listener, names_in(listener.tls->certificates));
    }
  }

  // Whether the route can take requests from such a listener.
  bool applies_to(const routing::Match& match) const {
    return match.scheme != routing::Scheme::http && std::ranges::any_of(listeners_, [&](const auto& each) {
             return match.listener.empty() || match.listener == each.first->name;
           });
  }

  // An empty `listener_name` stands for all. A name that is `required` is certified even if a configured
  // certificate covers it, so that an operator can get the new certificate before removing the old.
  void add(const std::string& name, const std::string& listener_name, bool required = false) {
    for (const auto& [listener, own] : listeners_) {
      if (!listener_name.empty() && listener_name != listener->name) continue;
      // A Unix socket is behind something else, which presumably has the usual port.
      const uint16_t port = listener->address.is_unix() ? kHttpsPort : listener->address.port;
      uint16_t& chosen = config_.extensions.edit<SecurePorts>().by_name.emplace(name, port).first->second;
      if (port == kHttpsPort) chosen = port;
      if ((required || (!covers(own, name) && !covers(shared_, name))) && automatic_.insert(name).second)
        config_.automatic_names.push_back(name);
    }
  }

  // Whether any certificate is for a name that the rule accepts.
  bool has_name_for(const HostRule& host) const {
    const auto is_among = [&host](const NameSet& names) {
      return std::ranges::any_of(names, [&host](const std::string& name) { return host.accepts(name); });
    };
    return is_among(automatic_) || is_among(shared_) ||
           std::ranges::any_of(listeners_, [&](const auto& each) { return is_among(each.second); });
  }

 private:
  Config& config_;
  NameSet shared_;
  std::vector<std::pair<const Listener*, NameSet>> listeners_;  // with the names of their own certificates
  NameSet automatic_;
};

// Calls `visit(match, rule, node)` for each host of each route that the collector applies to.
template <class Visitor>
void visit_hosts(Binder& binder, const Node& root, const NameCollector& collector, const Visitor& visit) {
  const Node* routes = root.find("routes");
  if (routes == nullptr) return;
  const Binder::Scope scope(binder, "routes.host");
  const std::vector<const Node*> nodes = items_of(*routes);
  for (size_t index = 0; index < nodes.size(); ++index) {
    const auto& match = binder.config().routes[index].get<routing::Match>();
    if (match.hosts.empty() || !collector.applies_to(match)) continue;
    const std::vector<const Node*> hosts = items_of(*nodes[index]->find("host"));
    for (size_t host = 0; host < hosts.size(); ++host) {
      if (!match.hosts[host].text.empty()) visit(match, match.hosts[host], *hosts[host]);
    }
  }
}

// Another authority may well certify these.
void warn_of_private_names(Binder& binder, Position at) {
  if (binder.config().acme.directory != kDefaultDirectory) return;
  constexpr auto kPrivateEndings =
      std::to_array<std::string_view>({"corp", "example", "home", "invalid", "lan", "localdomain", "test"});
  for (const std::string& name : binder.config().automatic_names) {
    const std::string_view ending = std::string_view(name).substr(name.rfind('.') + 1);
    if (is_local_name(name) || os::IpAddress::parse(name) ||
        (ending != name && std::ranges::count(kPrivateEndings, ending) == 0))
      continue;
    binder.warn(at, concat("Let's Encrypt cannot certify ", quote(name),
                           ": for a local certificate, use a name that ends in .internal or .localhost"));
  }
}

void check_names(Binder& binder, const Node& root) {
  const Config& config = binder.config();
  const std::vector<const Node*> nodes = items_of(*root.find("listeners"));
  const Binder::Scope scope(binder, "listeners.tls");
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (!config.listeners[index].has_automatic_tls()) continue;
    const Position at = nodes[index]->find("tls")->at;
    if (config.automatic_names.size() > kMostAutomaticNames)
      return binder.mistake(at, concat("`tls: auto` can certify ", kMostAutomaticNames, " names at most"));
    if (!config.extensions.get<SecurePorts>().by_name.empty()) return warn_of_private_names(binder, at);
    constexpr std::string_view kNoName =
        "`tls: auto` has no name to certify: give a route an exact `host`, or list names in `acme.names`";
    const bool has_others =
        !config.certificates.empty() || !config.listeners[index].tls->certificates.empty();
    has_others ? binder.warn(at, kNoName) : binder.mistake(at, kNoName);
  }
}

}  // namespace

void collect_names(Binder& binder, const Node& root) {
  Config& config = binder.config();
  if (std::ranges::none_of(config.listeners, &Listener::has_automatic_tls)) {
    if (const Node* acme = root.find("acme"))
      binder.warn(acme->at, "`acme` has no effect, because no listener has `tls: auto`");
    return;
  }
  NameCollector collector(config);
  visit_hosts(binder, root, collector,
              [&](const routing::Match& match, const HostRule& host, const Node& node) {
                if (host.kind != HostRule::Kind::exact) return;
                const Result<std::string> name = parse_certificate_name(host.text);
                if (name) return collector.add(*name, match.listener);
                binder.warn(node.at, concat(quote(node.as_written()), ' ', name.error().message));
              });
  for (const std::string& name : config.acme.names) collector.add(name, {}, /*required=*/true);
  check_names(binder, root);
  if (!binder.context().wants_warnings || config.extensions.get<SecurePorts>().by_name.empty()) return;
  visit_hosts(binder, root, collector, [&](const routing::Match&, const HostRule& host, const Node& node) {
    if (host.kind == HostRule::Kind::exact || binder.has_enough_mistakes() || collector.has_name_for(host))
      return;
    binder.warn(node.at, concat(quote(node.as_written()),
                                " gets no certificate, since it is not one exact name: list its names, or a "
                                "wildcard, in `acme.names`"));
  });
}

}  // namespace proxyd::https
