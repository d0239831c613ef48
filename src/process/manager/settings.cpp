#include "process/manager/settings.h"

#include "config/certificate_name.h"
#include "config/load.h"
#include "handlers/modules.h"
#include "process/manager/crypto/private_key.h"
#include "services/certificates/paths.h"

namespace proxyd::manager {
namespace {

constexpr size_t kDigestDigits = 16;

// An authority connects only to ports 80 and 443. Others may work too, through a firewall's mapping.
std::vector<ChallengeType> challenge_types_of(const config::Config& config) {
  bool has_plain = false;
  bool has_port_80 = false;
  bool has_port_443 = false;
  for (const config::Listener& listener : config.listeners) {
    has_plain = has_plain || !listener.tls;
    has_port_80 = has_port_80 || (!listener.tls && listener.address.port == 80);
    has_port_443 = has_port_443 || (listener.has_automatic_tls() && listener.address.port == 443);
  }
  std::vector types{ChallengeType::tls_alpn};
  if (has_plain)
    types.insert(has_port_443 && !has_port_80 ? types.end() : types.begin(), ChallengeType::http);
  if (config.acme.dns_hook) types.insert(types.begin(), ChallengeType::dns);
  return types;
}

std::string account_digest_of(const config::Acme& acme) {
  return hex_digest(concat(acme.directory, '\n', acme.email.value_or(""), '\n', acme.profile.value_or(""),
                           '\n', acme.eab ? concat(acme.eab->id, '\n', acme.eab->key) : "", '\n',
                           acme.ca ? acme.ca->bytes() : ""),
                    kDigestDigits);
}

}  // namespace

Result<Settings> Settings::build(std::string_view wire) {
  Result<config::Config> config = config::from_wire(handlers::schema(), wire);
  if (!config) return config.error();
  Settings settings{.acme = config->acme,
                    .names = std::move(config->automatic_names),
                    .folder = certificates::folder_in(config->state_dir),
                    .challenge_types = challenge_types_of(*config),
                    .account_digest = account_digest_of(config->acme),
                    .name_servers = config->dns.servers,
                    .log_level = config->log.level,
                    .slow_callback = config->log.slow_callback};
  std::string of_orders = concat(settings.account_digest, config->acme.dns_hook.value_or(""));
  for (const ChallengeType type : settings.challenge_types) of_orders += name_of(type);
  settings.order_digest = hex_digest(of_orders, kDigestDigits);
  if (std::ranges::all_of(settings.names, config::is_local_name)) return settings;
  Result<tls::ClientContext> trust = tls::make_client_context({.verify = true, .ca = config->acme.ca});
  if (!trust) return Error{concat("acme: ", trust.error().message)};
  settings.trust = std::move(*trust);
  settings.fleet = config->fleet.redis;
  return settings;
}

std::vector<ChallengeType> Settings::challenge_types_for(const std::string& name) const {
  if (name.starts_with('*')) return {ChallengeType::dns};
  std::vector<ChallengeType> types = challenge_types;
  if (os::IpAddress::parse(name)) std::erase(types, ChallengeType::dns);
  return types;
}

}  // namespace proxyd::manager
