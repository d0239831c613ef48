#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "core/base/units.h"
#include "core/os/socket_address.h"

// The values that SharedBackend takes and returns.
namespace proxyd::balance {

inline constexpr size_t kMostServers = config::kMostServers;

// Identifies one server of one backend. An index can be reused for another address, but a serial never is.
// Serial 0 means no server.
struct alignas(uint64_t) ServerId {
  uint32_t index = 0;
  uint32_t serial = 0;
  bool operator==(const ServerId&) const = default;
};

// Requests with the same key form one flow in the queue, and get one fair share of the queue and the slots. A
// key is a hash, usually of the client's address.
using FairKey = uint32_t;
// Equal for requests that probably ask the same work of a server.
using TargetKey = uint16_t;

// One failed attempt at a server, as reported for the status page.
struct FailedAttempt {
  std::string_view type;  // as in Proxy-Status
  std::string_view cause;
  bool was_sent = false;     // if so, the request itself may be the cause
  bool is_repeat = false;    // an earlier attempt of this request has failed at this server too
  bool was_cut_off = false;  // the failure came after the response's head
};

struct LastError {
  std::string type;
  std::string cause;
  Duration age{};
};

// A snapshot of one server's state.
struct ServerInfo {
  ServerId id;
  os::SocketAddress address;
  std::optional<os::SocketAddress> twin;  // the server's address in the other family, if it has both
  std::string source;                     // Address::to_string() of the config's entry, which may be a name
  uint32_t weight = 1;
  bool backup = false;
  bool tls = false;
  config::Protocol protocol{};
  bool healthy = true;
  bool ejected = false;
  bool drained = false;
  bool failing = false;  // its latest attempts or checks have failed
  uint64_t in_use = 0;   // requests in progress, over all workers
  std::optional<LastError> last_error;
  std::optional<uint32_t> slots;     // none when `slots` is off
  std::optional<uint32_t> capacity;  // what `slots: auto` has found, once the server has been saturated
};

// The resolver's state for one host name, shared so that another worker can take over the lookups.
struct DnsState {
  uint64_t source_hash = 0;  // identifies the source that last gave the name addresses; 0 if none has
  Instant not_found_since;   // since when lookups have said that there is no such name; otherwise the epoch
  bool operator==(const DnsState&) const = default;
};

// A backend's load, summed over all workers. Rates and means cover about the last ten seconds.
struct BackendStats {
  uint64_t slots = 0;  // of the servers that can take requests now; 0 when `slots` is off
  // As `slots`, but a server whose capacity `slots: auto` has not reached counts with the most that it may
  // get.
  uint64_t possible_slots = 0;
  uint64_t in_use = 0;
  uint64_t waiting = 0;
  Duration oldest_wait{};
  Duration mean_wait{};
  Duration service_time{};         // mean time for which a slot is held
  double arrivals_per_second = 0;  // includes refused requests
  bool newest_first = false;
  // These two are totals since the backend's shared state was created.
  uint64_t requests = 0;
  uint64_t retries = 0;
};

// The backends that exist in shared memory: the first few names, and the total count.
struct BackendList {
  std::vector<std::string> first_names;
  size_t count = 0;
};

// Describes a request that needs a slot.
struct SlotRequest {
  config::Priority priority = config::Priority::normal;
  // A retry has already waited once. So it goes to the head of its priority, a full queue does not refuse it,
  // and it does not count as an arrival.
  bool is_retry : 1 = false;
  bool has_key : 1 = false;  // `hash` is of the key that `balance` names, and not of the client's address
  TargetKey target = 0;      // only `slots: auto` needs it
  FairKey fair_key = 0;
  uint64_t hash = 0;
  std::bitset<kMostServers> avoid;  // by index
};

// What became of a request that had a slot.
struct SlotUse {
  enum class Result : uint8_t {
    other,     // a failure, a status that tells of overload, or nothing
    answered,  // with a status below 400
    timed_out,
    answered_with_error,
  };

  Result result = Result::other;
  Instant began;
};

// Asks for one slot that `key` holds at one of `servers` to be freed.
struct ReclaimRequest {
  FairKey key = 0;
  Instant held_since;                 // a slot granted later than this is likely to be released soon anyway
  std::bitset<kMostServers> servers;  // by index
};

}  // namespace proxyd::balance
