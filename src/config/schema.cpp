// Every key: its name, member, type with bounds, default and help. The parser, the defaults and
// docs/configuration.md all come from these rows.
//
// To add a key, add a member in config.h and a row here, then run config_test with PROXYD_UPDATE_DOCS=1.
// Types are in types.h, and checks that span several values in rules.h.
#include "config/schema.h"

#include "config/balancing.h"
#include "config/rules.h"
#include "config/tls_rules.h"
#include "config/trusted_fields.h"
#include "config/types.h"

namespace proxyd::config {
namespace {

// A head is held in memory whole, so even `off` has a limit.
constexpr ByteSize kLargestHead{16 * kMiB};
constexpr uint32_t kMostThreads = 4096;
constexpr uint32_t kLargestBacklog = 1U << 20U;

Type<ByteSize> head_limit() { return size({.min = {256}, .max = kLargestHead, .off = kLargestHead}); }

Type<Buffers> buffers() {
  return section<Buffers>({
      {"memory", &Buffers::memory, size_limit(), "16MiB",
       "Memory that each worker may use for bodies. Bodies that do not fit go to disk."},
      {"disk", &Buffers::disk, size_limit(), "10GiB",
       "Disk space for spool files, for all workers together. When it is full, the client address that uses "
       "the most loses its largest file."},
  });
}

void check_cache_disk(Binder& binder, const Node& node, const ByteSize& disk) {
  if (disk.bytes > 0 && disk.bytes < Cache::kLeastDisk.bytes)
    binder.mistake(node.at, "the cache's own records take 200KiB: give it at least 256KiB, or `off`");
}

Type<Cache> cache() {
  return section<Cache>({
      {"memory", &Cache::memory, size({.min = Cache::kLeastMemory, .max = Cache::kMostMemory}), "64MiB",
       "Shared memory for small responses and for the index."},
      {"disk", &Cache::disk, checked(size({.off = ByteSize{0}}), check_cache_disk), "1GiB",
       "Disk space under `state_dir`. With `off`, responses are kept in memory alone, and a restart loses "
       "them."},
      {"max_object", &Cache::max_object, size_limit(), "256MiB", "The largest body that is stored."},
  });
}

Type<Recycle> recycle() {
  return section<Recycle>({
      {"requests", &Recycle::requests, number({.min = 1, .off = kUnlimited}), "off",
       "Replace a worker after it has finished this many requests."},
      {"memory", &Recycle::memory, size({.min = {kMiB}, .off = ByteSize::unlimited()}), "off",
       "Replace a worker when its own resident memory passes this size."},
  });
}

Type<ThreadPool> thread_pool(const char* default_max) {
  const Type<ThreadPool> pool = section<ThreadPool>({
      {"min", &ThreadPool::min, number({.max = kMostThreads}), "0",
       "The number of threads that stay running when the pool is idle."},
      {"max", &ThreadPool::max, number({.min = 1, .max = kMostThreads, .off = kMostThreads}), default_max,
       "The maximum number of threads."},
      {"queue", &ThreadPool::queue, number({.off = kUnlimited}), "1024",
       "The maximum number of tasks that may wait for a thread."},
  });
  return checked(pool, check_pool);
}

Type<ThreadPools> thread_pools() {
  return section<ThreadPools>({
      {"disk", &ThreadPools::disk, thread_pool("4"), "{}", "The pool that reads and writes files."},
      {"cpu", &ThreadPools::cpu, thread_pool("2"), "{}",
       "The pool for computation that would block the event loop."},
      {"backend", &ThreadPools::backend, thread_pool("64"), "{}",
       "The pool for backends with `dispatch: threads`. When its queue is full, requests get 503."},
  });
}

Type<Listener> listener() {
  return section<Listener>(
      {
          {"address", &Listener::address, listen_address(), Default::required(), "The address to listen on."},
          {"name", &Listener::name, label(), Default::unset("none"),
           "A name that a route's `listener` can match. The listener also takes over the systemd socket that "
           "has this `FileDescriptorName`."},
          {"backlog", &Listener::backlog, number({.min = 1, .max = kLargestBacklog, .off = kLargestBacklog}),
           "4096",
           "The number of connections that may wait to be accepted. The kernel caps it at "
           "`net.core.somaxconn`."},
          {"proxy_protocol", &Listener::proxy_protocol, boolean(), "false",
           "Expect a PROXY header (v1 or v2) at the start of each connection. Only `clients.trusted_proxies` "
           "may then connect."},
          {"http2", &Listener::http2, boolean(), "true",
           "Offer HTTP/2. Clients choose it by ALPN with TLS, or by prior knowledge without TLS."},
          {"tls", &Listener::tls, listener_tls(), "false",
           "Serve TLS on this listener. Write `auto` for [automatic certificates](https.md), or `true` to "
           "use just the top-level `certificates`."},
      },
      "address");
}

Type<PerIp> per_ip() {
  const Type<uint32_t> limit = number({.min = 1, .off = kUnlimited});
  return section<PerIp>({
      {"connections", &PerIp::connections, limit, "512",
       "The maximum number of open connections, including idle ones."},
      {"requests", &PerIp::requests, limit, "512", "The maximum number of requests in progress."},
      {"spool", &PerIp::spool, size_limit(),
       Default::unset("`1GiB`, or 512 MiB more than the largest `max_body`"),
       "Disk space for the address's bodies. An upload that would pass it gets 429, or 413 if it could never "
       "fit. Downloads may use half of it, or 512 MiB if this key is not set. Past that, they go at the "
       "client's pace."},
      {"rate", &PerIp::rate, rate(), "off", "The maximum rate of requests."},
      {"burst", &PerIp::burst, optional(limit), Default::unset("one second's worth, at least 1"),
       "How many requests may arrive at once when `rate` is set."},
      {"exempt", &PerIp::exempt, address_set(), "[loopback, private]",
       "Client addresses to which none of these limits apply."},
  });
}

Type<Clients> clients() {
  const Type<Clients> type = section<Clients>({
      {"header_timeout", &Clients::header_timeout, timeout(), "10s",
       "The time a client has to send the request line and all headers. Sending them slowly does not extend "
       "it."},
      {"idle_timeout", &Clients::idle_timeout, optional(timeout()),
       Default::unset("`75s`, or `620s` for trusted proxies"),
       "How long a connection may stay idle between requests."},
      {"io_timeout", &Clients::io_timeout, timeout(), "30s",
       "How long an upload or a download may go without progress."},
      {"min_rate", &Clients::min_rate, byte_rate(), "256",
       "The slowest allowed upload or download, in bytes per second. It is averaged over each `io_timeout` "
       "that proxyd spends waiting for the client. A client that reads faster may pause afterwards, for up "
       "to 10 minutes."},
      {"max_header", &Clients::max_header, head_limit(), "64KiB",
       "The maximum size of the request line and headers together. A larger request gets 414 or 431."},
      {"max_body", &Clients::max_body, body_limit(), "100MiB",
       "The maximum size of a request body. A larger request gets 413."},
      {"trusted_proxies", &Clients::trusted_proxies, address_set(), "[]",
       "The load balancers or proxies in front of proxyd. proxyd believes `trusted_fields` and PROXY "
       "headers only from them."},
      {"trusted_fields", &Clients::trusted_fields, list_of(trusted_field()),
       "[X-Forwarded-For, X-Forwarded-Proto, X-Request-Id]",
       "The forwarding headers that your trusted proxies set themselves. `Forwarded`, `Client-IP`, "
       "`Remote-User` and any other `X-Forwarded-*` header are dropped unless you list them."},
      {"real_ip_header", &Clients::real_ip_header, optional(real_ip_header()),
       Default::unset("`X-Forwarded-For`, if `trusted_fields` lists it"),
       "The header in which trusted proxies give the client's address, such as `CF-Connecting-IP` or "
       "`X-Real-IP`. It need not be in `trusted_fields`."},
      {"per_ip", &Clients::per_ip, per_ip(), "{}",
       "Limits for each client address, counted exactly across all workers. An IPv6 /64 counts as one "
       "address. A client that passes a limit gets 429."},
  });
  return checked(type, check_real_ip_header);
}

Type<Server> server() {
  return section<Server>(
      {
          {"address", &Server::address, server_address(), Default::required(),
           "The server's address. A host name stands for [all of its "
           "addresses](backends.md#names), and is resolved again when its TTL runs out."},
          {"weight", &Server::weight, number({.max = 1000}), "1",
           "The server's share of requests, relative to the weights of the other servers. With 0, it gets no "
           "new requests."},
          {"backup", &Server::backup, boolean(), "false",
           "Use this server only when no other server is in service."},
      },
      "address");
}

Type<Queue> queue() {
  return section<Queue>({
      {"size", &Queue::size, number({.max = kLongestQueue, .off = kLongestQueue}), "1024",
       "How many requests may wait, across all workers. When the queue is full, "
       "[one request gets 503](sizing.md#shares)."},
      {"timeout", &Queue::timeout, timeout(), "10s",
       "How long a request may wait for a slot or for a `backend` thread. After that it gets 503."},
      {"order", &Queue::order, one_of<QueueOrder>({"adaptive", "fifo"}), "adaptive",
       "With `adaptive`, clients take turns. The oldest requests go first, unless waiting clients "
       "are giving up or timing out: then the newest go first. With `fifo`, the oldest request of the "
       "highest priority always goes first."},
      {"fair_by", &Queue::fair_by, fair_by(), "$remote_addr",
       "What makes requests one client's, for [turns and shares](sizing.md#shares), such as `$remote_user`. "
       "A request whose key is empty counts by its address. With `off`, all requests count as one client's."},
  });
}

Type<std::optional<std::string>> grpc_service() {
  const Type<std::string> name = label();
  return {{"`true`, `false` or a service's name"},
          [name](Binder& binder, const Node& node, std::optional<std::string>& service) {
            if (is_off(node)) return service.reset();
            service.emplace();
            if (!is_on(node) && !is_word(node, "")) name.read(binder, node, *service);
          }};
}

Type<Health> health() {
  const Type<uint32_t> checks = number({.min = 1, .max = 1000});
  return section<Health>(
      {
          {"path", &Health::path, request_target(), "/healthz",
           "The path to request with GET. A 2xx or 3xx response passes the check."},
          {"interval", &Health::interval, duration({.min = std::chrono::milliseconds(10)}), "2s",
           "The time between checks."},
          {"timeout", &Health::timeout, timeout(), "1s", "The time limit for one check."},
          {"rise", &Health::rise, checks, "2",
           "The number of passed checks in a row that puts a server back in service."},
          {"fall", &Health::fall, checks, "3",
           "The number of failed checks in a row that takes a server out of service."},
          {"host", &Health::host, optional(authority()), Default::unset("the server's address"),
           "The `Host` header to send with a check."},
          {"grpc", &Health::grpc, grpc_service(), "false",
           "Check by [gRPC's health service](grpc.md#health-checks), in place of a GET of `path`."},
      },
      "path");
}

Type<Eject> eject() {
  return section<Eject>(
      {
          {"failures", &Eject::failures, number({.min = 1, .off = kUnlimited}), "3",
           "The number of failures in a row, to connect or to respond, that ejects a server."},
          {"for", &Eject::time, duration({.min = std::chrono::milliseconds(1)}), "10s",
           "How long the first ejection lasts. The time doubles while the server keeps failing, up to 16 "
           "times this value."},
      },
      "failures");
}

Type<Dns> dns() {
  return section<Dns>({
      {"servers", &Dns::servers, list_of(resolver_address()), Default::unset("those in /etc/resolv.conf"),
       "The IP addresses of the name servers to use, each with an optional port."},
  });
}

Type<Backend> backend() {
  return section<Backend>(
      {
          {"servers", &Backend::servers, checked(list_of(server()), check_servers), Default::required(),
           "The servers that share this backend's requests."},
          {"protocol", &Backend::protocol, one_of<Protocol>({kProtocolNames.begin(), kProtocolNames.end()}),
           "http1",
           "What the servers speak. [`http2`](grpc.md) is for gRPC too, and [`fastcgi`](php.md) for "
           "PHP-FPM."},
          {"balance", &Backend::balance, balancing(), "least_busy",
           "How proxyd chooses a server for each request. With `{hash: KEY}`, requests with the same key go "
           "to the same server."},
          {"slots", &Backend::slots, slots(), "off",
           "The maximum number of requests in progress on each server, across all workers. "
           "[`auto`](sizing.md) finds it for each server. As a number, use the threads that the application "
           "has."},
          {"queue", &Backend::queue, queue(), "{}",
           "The queue in which fully received requests wait for a slot."},
          {"dispatch", &Backend::dispatch, one_of<Dispatch>({"loop", "threads"}), "loop",
           "Where proxyd talks to the servers: on the worker's event loop, or on its `backend` thread pool. "
           "`threads` needs `protocol: http1`."},
          {"connect_timeout", &Backend::connect_timeout, timeout(), "5s",
           "The time limit for connecting to a server. If the backend's only server refuses connections, "
           "proxyd keeps trying for this long, unless `retries` is 0."},
          {"max_header", &Backend::max_header, head_limit(), "64KiB",
           "The maximum size of a response's status line and headers. If they are larger, the client gets "
           "502."},
          {"response_timeout", &Backend::response_timeout, timeout(), "60s",
           "How long a server may go without progress. After that the client gets 504, or a response that "
           "has begun is cut off. The request is never retried."},
          {"stream_timeout", &Backend::stream_timeout, timeout(), "1h",
           "How long a tunnel such as a WebSocket, a gRPC call, an event stream, or a "
           "`multipart/x-mixed-replace` response may go without progress. Every other response has "
           "`response_timeout`."},
          {"keepalive", &Backend::keepalive, duration({.off = Duration::zero()}), "1s",
           "How long an idle connection to a server is kept for reuse. Keep it below the server's own "
           "keep-alive timeout. FastCGI and uwsgi connections are never kept."},
          {"retries", &Backend::retries, number({.max = 100, .off = 0}), "2",
           "How many times a failed request is retried. proxyd retries only if nothing was sent, or if the "
           "method is idempotent and no response had begun. A request that fails on a stale pooled "
           "connection gets one extra retry, under the same rule."},
          {"retry_on", &Backend::retry_on, list_of(retry_status()), "[]",
           "Response statuses, such as `[502, 503]` or `5xx`, after which a request is "
           "[tried again](backends.md#retrying-after-a-status) if that is safe."},
          {"health", &Backend::health, switchable(health()), Default::unset("none"),
           "Active health checks. Each check runs once for the whole daemon, not once per worker."},
          {"eject", &Backend::eject, eject(), "{}",
           "Takes a server out of service for a time when its requests fail. The last server in service is "
           "never ejected."},
          {"tls", &Backend::tls, backend_tls(), "{}", "TLS settings for `https://` servers."},
      },
      "servers");
}

Type<Config> top_level(const RouteSchema& routes) {
  return section<Config>({
      {"include", &Config::include, list_of(path()), "[]",
       "More config files, as glob patterns. Each pattern's files are read in sorted order. Their `routes` "
       "come before this file's routes, and they may add `backends`, `jobs` and `certificates`. Relative "
       "paths in them start at the main file's folder."},
      {"workers", &Config::workers, auto_or(number({.min = 1, .max = 1024})), "auto",
       "The number of worker processes. `auto` starts one for each usable core."},
      {"io", &Config::io, one_of<Io>({"auto", "io_uring", "epoll"}), "auto",
       "The kind of event loop. `auto` tries io_uring and falls back to epoll. If you name one, there is no "
       "fallback."},
      {"user", &Config::user, optional(checked(account_name(), check_user)),
       Default::unset("`proxyd`, or `nobody` where there is no such user"),
       "The user that the workers run as, when proxyd is started as root."},
      {"control", &Config::control, socket_path(), Default::supplied("[by user](#default-paths)"),
       "The Unix socket that proxyctl connects to."},
      {"state_dir", &Config::state_dir, path(), Default::supplied("[by user](#default-paths)"),
       "The folder for spool files, the cache, jobs and automatic certificates."},
      {"shutdown_delay", &Config::shutdown_delay, duration({.off = Duration::zero()}), "0s",
       "On a graceful quit, proxyd keeps serving for this long while `ready` routes answer 503. This gives a "
       "load balancer time to move traffic away."},
      {"shutdown_timeout", &Config::shutdown_timeout, duration({.off = kForever}), "25s",
       "How long requests have to finish on a graceful quit, after `shutdown_delay`."},
      {"drain_timeout", &Config::drain_timeout, duration({.off = kForever}), "1h",
       "How long requests have to finish in a worker that is being replaced: by an upgrade, by `recycle`, or "
       "by a change of `workers`, `io` or `user`. It also applies to the connections of a listener that a "
       "reload removes or replaces."},
      {"recycle", &Config::recycle, recycle(), "{}",
       "Limits after which a worker is replaced gracefully. Passing either one is enough."},
      {"max_connections", &Config::max_connections, auto_or(number({.min = 1, .off = kUnlimited})), "auto",
       "The maximum number of client connections, for all workers together. A worker never uses more than "
       "80% of its file descriptor limit for clients. With `auto`, that is the only limit."},
      {"buffers", &Config::buffers, buffers(), "{}",
       "Memory and disk space for request and response bodies."},
      {"cache", &Config::cache, cache(), "{}",
       "The bounds of [the cache](cache.md), for all workers together. Nothing is set up until a route has "
       "`cache`."},
      {"thread_pools", &Config::thread_pools, thread_pools(), "{}",
       "The thread pools in each worker. Threads start on demand and exit when idle."},
      {"maps", &Config::extensions, routes.maps, "{}",
       "Each [map](routes.md#maps) defines a variable with its name, whose value is chosen by another "
       "value."},
      {"log", &Config::log, logs(), "{}", "Where the logs go, and what they contain."},
      {"certificates", &Config::certificates, certificates(), "[]",
       "Certificates that every TLS listener can use."},
      {"listeners", &Config::listeners, checked(list_of(listener()), check_listeners), Default::required(),
       "The sockets that accept client connections."},
      {"acme", &Config::acme, acme(), "{}",
       "Where listeners with `tls: auto` [get their certificates](https.md)."},
      {"clients", &Config::clients, clients(), "{}",
       "Timeouts and limits for clients. They apply on every listener."},
      {"dns", &Config::dns, dns(), "{}", "How the host names of servers are resolved."},
      {"fleet", &Config::fleet, fleet(), "{}", "What this daemon [shares with others](fleet.md)."},
      {"backends", &Config::backends,
       checked(
           by_name(checked(checked(checked(backend(), check_backend_tls), check_retry_on), check_protocol)),
           check_backends),
       "{}", "Named groups of servers. A route sends requests to a group with `backend: NAME`."},
      {"jobs", &Config::jobs, job_queues(backend()), "{}",
       "Named [durable job queues](jobs.md). A route sends requests to a queue with `job: NAME`."},
      {"route_defaults", &Config::route_defaults, routes.defaults, "{}",
       "Default options for every route. A route may override each of them. Headers are merged by name and "
       "error pages by status, and any other option is replaced. These defaults also apply to errors that "
       "occur before a route is chosen."},
      {"routes", &Config::routes, routes.routes, Default::required(),
       "What to do with each request. The first route that matches is used. If none matches, the client gets "
       "404. A route may also have any key of `route_defaults`."},
  });
}

}  // namespace

Type<Duration> timeout() { return duration({.min = std::chrono::milliseconds(1), .off = kForever}); }
Type<ByteSize> size_limit() { return size({.off = ByteSize::unlimited()}); }
Type<ByteSize> body_limit() { return checked(size_limit(), check_body_limit); }

Type<size_t> backend_reference(Protocol of_address) { return backend_reference(backend(), of_address); }

Schema::Schema(RouteSchema routes)
    : root_(top_level(routes).shape.section), begin_(routes.begin), finish_(std::move(routes.finish)) {}

Config Schema::bind(const Node& tree, Context& context, Report& report) const {
  Config config{.origins = context.origins};
  Binder binder(*root_, context, report, config);
  begin_(binder, tree);
  binder.bind(*root_, tree, &config);
  finish_(binder, tree);
  return config;
}

}  // namespace proxyd::config
