#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/acme.h"
#include "config/attachment.h"
#include "config/cache.h"
#include "config/jobs.h"
#include "config/log.h"
#include "config/origins.h"
#include "config/route.h"
#include "config/template_reference.h"
#include "config/tls.h"
#include "core/base/units.h"
#include "core/os/address_set.h"

// The settings as the daemon uses them. Defaults, bounds and help are in the schema, which fills in every
// member.
namespace proxyd::config {

struct Address {
  // A name, or an IP literal without brackets. It is empty for every interface, and for a Unix socket.
  std::string host;
  uint16_t port = 0;
  std::string path;  // of a Unix socket, absolute
  bool tls = false;  // a server written as https://

  bool is_unix() const { return !path.empty(); }
  bool is_name() const { return !host.empty() && !os::IpAddress::parse(host); }
  // ":80", "host:80", "[::1]:80" or "unix:/path"
  std::string to_string() const;
  // As to_string(), with "https://" in front for a TLS server.
  std::string to_string_with_scheme() const;
  bool operator==(const Address&) const = default;
};

enum class Io : uint8_t { automatic, io_uring, epoll };
enum class Protocol : uint8_t { http1, http2, fastcgi, uwsgi };
inline constexpr auto kProtocolNames =
    std::to_array<std::string_view>({"http1", "http2", "fastcgi", "uwsgi"});
enum class Dispatch : uint8_t { loop, threads };
enum class Balance : uint8_t { least_busy, round_robin, ip_hash, hash };
enum class QueueOrder : uint8_t { adaptive, fifo };

struct Recycle {
  uint32_t requests = 0;  // kUnlimited when off
  ByteSize memory;
};

inline constexpr size_t kLargestBodyInMemory = kMiB;

struct Buffers {
  // The largest body that needs no disk. Bodies go to disk once half of `memory` is used.
  static uint64_t largest_body_in(ByteSize memory) {
    return std::min<uint64_t>(kLargestBodyInMemory, memory.bytes / 2);
  }

  ByteSize memory;
  ByteSize disk;
};

struct ThreadPool {
  uint32_t min = 0;
  uint32_t max = 0;
  uint32_t queue = 0;
};

struct ThreadPools {
  ThreadPool disk;
  ThreadPool cpu;
  ThreadPool backend;
};

struct Listener {
  Address address;
  std::string name;  // empty if the listener has no name
  uint32_t backlog = 0;
  bool proxy_protocol = false;
  bool http2 = false;
  std::optional<ListenerTls> tls;

  bool has_automatic_tls() const { return tls && tls->is_automatic; }
};

struct PerIp {
  uint32_t connections = 0;
  uint32_t requests = 0;
  ByteSize spool;
  ByteSize download_spool;  // the part of `spool` that responses may use; no key sets it
  std::optional<Rate> rate;
  std::optional<uint32_t> burst;
  os::AddressSet exempt;
};

struct Clients {
  Duration header_timeout{};
  std::optional<Duration> idle_timeout;
  Duration io_timeout{};
  ByteSize min_rate;  // bytes per second; zero when off
  ByteSize max_header;
  ByteSize max_body;
  os::AddressSet trusted_proxies;
  std::vector<std::string> trusted_fields;    // the forwarding headers accepted from trusted proxies
  std::optional<std::string> real_ip_header;  // none: X-Forwarded-For, if `trusted_fields` lists it
  PerIp per_ip;

  // A load balancer keeps idle connections for up to 600 s, and may fail a request if proxyd closes the
  // connection first.
  Duration idle_timeout_for(bool trusted_proxy) const {
    return idle_timeout.value_or(std::chrono::seconds(trusted_proxy ? 620 : 75));
  }
};

// The most servers in one backend. Each address that a name resolves to counts as a server.
inline constexpr size_t kMostServers = 256;
inline constexpr uint32_t kLongestQueue = 65536;

struct Dns {
  std::vector<Address> servers;  // if empty, the system's name servers
};

// The limit on the requests at one server.
struct Slots {
  // A server starts with this many automatic slots, within the bounds.
  static constexpr uint32_t kFirstAutomatic = 8;

  static constexpr Slots fixed(uint32_t count) { return {count, count}; }

  bool is_on() const { return max != kUnlimited; }

  uint32_t min = 0;
  uint32_t max = 0;      // kUnlimited when off
  bool is_auto = false;  // the limit moves between the two, which are otherwise equal
};

// Whose requests share one turn in a queue.
struct FairBy {
  bool is_on = true;
  TemplatePtr key;  // null for the client's address
};

struct Queue {
  uint32_t size = 0;
  Duration timeout{};
  QueueOrder order{};
  FairBy fair_by;
};

struct Health {
  std::string path;
  Duration interval{};
  Duration timeout{};
  uint32_t rise = 0;
  uint32_t fall = 0;
  std::optional<std::string> host;
  std::optional<std::string> grpc;  // the service to ask about; empty for the whole server

  std::string_view target() const { return grpc ? std::string_view("/grpc.health.v1.Health/Check") : path; }
  bool operator==(const Health&) const = default;
};

// The script for a FastCGI request whose route names none. The first route that names one sets it.
struct DefaultScript {
  std::string root;  // as the server sees it; empty unless that route has `php`
  std::string file;  // starts with `root`; may be empty
};

struct Eject {
  uint32_t failures = 0;  // kUnlimited when off
  Duration time{};
};

struct Server {
  Address address;
  uint32_t weight = 0;  // 0: it gets no new requests
  bool backup = false;
};

struct Balancing {
  Balance method{};
  TemplatePtr hash_key;  // null unless the method is `hash`
};

struct Backend {
  std::string name;  // the address, for a backend that a route gives by address
  std::vector<Server> servers;
  Protocol protocol{};
  Balancing balance;
  Slots slots;
  Queue queue;
  Dispatch dispatch{};
  Duration connect_timeout{};
  ByteSize max_header;
  Duration response_timeout{};
  Duration stream_timeout{};
  Duration keepalive{};  // zero when off
  uint32_t retries = 0;
  std::vector<StatusRange> retry_on;
  std::optional<Health> health;
  Eject eject;
  BackendTls tls;
  DefaultScript default_script;

  bool has_tls_server() const;
  bool takes_variables() const { return protocol == Protocol::fastcgi || protocol == Protocol::uwsgi; }
};

struct Config {
  std::vector<std::string> include;  // the loader has already merged them
  std::optional<uint32_t> workers;   // none: one per usable core
  Io io{};
  std::optional<std::string> user;  // none: proxyd, or nobody where there is no such user
  std::string control;
  std::string state_dir;
  Duration shutdown_delay{};
  Duration shutdown_timeout{};
  Duration drain_timeout{};
  Recycle recycle;
  std::optional<uint32_t> max_connections;  // none: derived from the descriptor limit
  Buffers buffers;
  Cache cache;
  ThreadPools thread_pools;
  Log log;
  std::vector<Certificate> certificates;
  std::vector<Listener> listeners;
  Acme acme;
  // The names that get automatic certificates: from the routes, in order, and then from `acme`.
  std::vector<std::string> automatic_names;
  Clients clients;
  Dns dns;
  Fleet fleet;
  std::vector<Backend> backends;
  std::vector<JobQueue> jobs;
  Route route_defaults;
  std::vector<Route> routes;
  Extensions extensions;  // settings whose types belong to higher layers
  Origins origins;

  // The certificates that some listener can show, each once.
  std::vector<const Attachment*> certificate_files() const;
  // Frees the routes, which are most of a large config, in a process that serves no requests.
  void drop_routes() {
    routes = std::vector<Route>();
    origins = {};
  }
};

}  // namespace proxyd::config
