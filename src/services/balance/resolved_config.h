#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "services/balance/shared_backend.h"
#include "services/balance/short_text.h"

namespace proxyd::balance {

// The parts of a backend's config that load balancing needs, in a form fit for shared memory.
struct Settings {
  bool has_slots() const { return slots.is_on(); }
  bool uses_hashes() const { return balance == config::Balance::ip_hash || balance == config::Balance::hash; }
  // The hash that ties the request to one server, unless it may go to any.
  std::optional<uint64_t> hash_of(const SlotRequest& request) const {
    const bool is_tied =
        balance == config::Balance::ip_hash || (balance == config::Balance::hash && request.has_key);
    return is_tied ? std::optional(request.hash) : std::nullopt;
  }

  uint64_t generation;
  bool configured;
  bool checks_health;
  config::Balance balance;
  config::QueueOrder order;
  config::Slots slots;
  uint32_t queue_size;
  Duration queue_timeout;
  config::Eject eject;
};

// A backend's settings and server entries, with the addresses that DNS has returned. It is double-buffered,
// so one store commits a change.
class ResolvedConfig {
 public:
  // One address of one entry of `servers`. A name without addresses still has one endpoint.
  struct Endpoint {
    enum class Kind : uint8_t {
      address,
      unanswered,
      unresolved,
      twin,  // the previous endpoint's server, in the other address family
    };

    ShortText source;
    os::SocketAddress address;
    uint32_t weight;
    Kind kind;
    bool backup;
    bool drained;  // the initial drain state of a new server
    bool tls;
    config::Protocol protocol;
  };

  // Returns whether the first of two twin addresses should be the server's main address.
  using Preference = std::function<bool(const os::SocketAddress&, const os::SocketAddress&)>;

  const Settings& settings() const { return settings_[current_]; }
  uint32_t size() const { return sizes_[current_]; }
  const Endpoint& operator[](uint32_t index) const { return endpoints_[index][current_]; }

  std::optional<os::SocketAddress> twin_of(const os::SocketAddress& address) const;
  // Whether the name of some primary server has had no DNS answer yet.
  bool awaits_primary() const;
  // Whether set_addresses() would change nothing but the order.
  bool has_addresses(std::string_view source, std::span<const os::SocketAddress> addresses) const;

  void configure(uint64_t generation, const config::Backend& backend);
  void set_addresses(std::string_view source, std::span<const os::SocketAddress> addresses,
                     const Preference& prefers);
  // False if there is no such entry.
  bool set_drained(std::string_view source, bool drained);

 private:
  // One endpoint for each entry, and as many again for the extra addresses of names.
  static constexpr size_t kMostEndpoints = 2 * kMostServers;

  std::vector<Endpoint> endpoints() const;
  void commit(const Settings& settings, std::span<const Endpoint> endpoints);

  uint32_t current_;
  std::array<uint32_t, 2> sizes_;
  std::array<Settings, 2> settings_;
  std::array<std::array<Endpoint, 2>, kMostEndpoints>
      endpoints_;  // interleaved, so a small config fits one page
};

}  // namespace proxyd::balance
