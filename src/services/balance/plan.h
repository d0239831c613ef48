#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "services/balance/shared_backend.h"
#include "services/balance/short_text.h"

namespace proxyd::balance {

struct Settings {
  bool has_slots() const { return slots != kUnlimited; }

  uint64_t generation;
  bool configured;
  bool checks_health;
  config::Balance balance;
  config::QueueOrder order;
  uint32_t slots;
  uint32_t queue_size;
  Duration queue_timeout;
  config::Eject eject;
};

// What the config and the resolver have asked for. It is kept in two copies, so that a change takes effect in
// one store.
class Plan {
 public:
  // One address of one entry of `servers`. A name without addresses has one line all the same.
  struct Line {
    enum class Kind : uint8_t {
      address,
      unanswered,
      unresolved,
      twin,  // another way to the server of the line before
    };

    ShortText source;
    os::SocketAddress address;
    uint32_t weight;
    Kind kind;
    bool backup;
    bool drained;  // how a new server starts
    bool tls;
  };

  // Whether the first address has the better claim to stand for a server that has both.
  using Ranking = std::function<bool(const os::SocketAddress&, const os::SocketAddress&)>;

  const Settings& settings() const { return settings_[current_]; }
  uint32_t size() const { return sizes_[current_]; }
  const Line& operator[](uint32_t index) const { return lines_[index][current_]; }

  std::optional<os::SocketAddress> twin_of(const os::SocketAddress& address) const;
  // Some name that is no backup has had no answer yet.
  bool awaits_primary() const;
  // Whether setting them would change nothing but their order.
  bool has_addresses(std::string_view source, std::span<const os::SocketAddress> addresses) const;

  void configure(uint64_t generation, const config::Backend& backend);
  void set_addresses(std::string_view source, std::span<const os::SocketAddress> addresses,
                     const Ranking& outranks);
  // False if there is no such entry.
  bool set_drained(std::string_view source, bool drained);

 private:
  // A line for each entry, and as many again for the further addresses of names.
  static constexpr size_t kMostLines = 2 * kMostServers;

  std::vector<Line> lines() const;
  void adopt(const Settings& settings, std::span<const Line> lines);

  uint32_t current_;
  std::array<uint32_t, 2> sizes_;
  std::array<Settings, 2> settings_;
  std::array<std::array<Line, 2>, kMostLines> lines_;  // interleaved, so that a small plan is on one page
};

}  // namespace proxyd::balance
