// Every key: its name, member, type with bounds, default and help. The parser, the defaults and
// docs/configuration.md all come from these rows.
//
// To add a key, add a member in config.h and a row here, then run config_test with PROXYD_UPDATE_DOCS=1.
// Types are in types.h, and checks that span several values in rules.h.
#include "config/schema.h"

#include "config/rules.h"
#include "config/spool_rules.h"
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
       "Memory for bodies, in each worker. The rest goes to disk."},
      {"disk", &Buffers::disk, size_limit(), "10GiB",
       "Spool files, for all workers together. When it is full, the address that holds most gives way."},
  });
}

Type<Recycle> recycle() {
  return section<Recycle>({
      {"requests", &Recycle::requests, number({.min = 1, .off = kUnlimited}), "off",
       "Requests that it has finished."},
      {"memory", &Recycle::memory, size({.min = {kMiB}, .off = ByteSize::unlimited()}), "off",
       "Its own resident memory."},
  });
}

Type<ThreadPool> thread_pool(const char* default_max) {
  const Type<ThreadPool> pool = section<ThreadPool>({
      {"min", &ThreadPool::min, number({.max = kMostThreads}), "0", "Threads that stay even when idle."},
      {"max", &ThreadPool::max, number({.min = 1, .max = kMostThreads, .off = kMostThreads}), default_max,
       "Threads at most."},
      {"queue", &ThreadPool::queue, number({.off = kUnlimited}), "1024", "Tasks that may wait for a thread."},
  });
  return checked(pool, check_pool);
}

Type<ThreadPools> thread_pools() {
  return section<ThreadPools>({
      {"disk", &ThreadPools::disk, thread_pool("4"), "{}", "For reading and writing files."},
      {"cpu", &ThreadPools::cpu, thread_pool("2"), "{}",
       "For computation that would hold up the event loop."},
      {"backend", &ThreadPools::backend, thread_pool("64"), "{}",
       "For backends with `dispatch: threads`. A full queue gives 503."},
  });
}

Type<Log> logs() {
  return section<Log>({
      {"access", &Log::access, log_target(CanBeOff::yes), "stdout", "One line for each request."},
      {"format", &Log::format, one_of<LogFormat>({"combined", "json"}), "combined",
       "Of the access log: nginx's, or JSON with timings, server, request ID and cause."},
      {"error", &Log::error, log_target(CanBeOff::no), "stderr", "Errors and events."},
      {"level", &Log::level, one_of<LogLevel>({"debug", "info", "warn", "error"}), "info",
       "The least severe message that the error log takes."},
      {"slow_callback", &Log::slow_callback, duration({.off = kForever}), "50ms",
       "Warn when one callback holds a worker's event loop this long."},
  });
}

Type<Listener> listener() {
  return section<Listener>(
      {
          {"address", &Listener::address, listen_address(), Default::required(), "Where to listen."},
          {"name", &Listener::name, label(), Default::unset("none"),
           "For a route's `listener`, and to take the systemd socket with this `FileDescriptorName`."},
          {"backlog", &Listener::backlog, number({.min = 1, .max = kLargestBacklog, .off = kLargestBacklog}),
           "4096", "Connections that may wait to be accepted. The kernel caps it at `net.core.somaxconn`."},
          {"proxy_protocol", &Listener::proxy_protocol, boolean(), "false",
           "Whether each connection starts with a PROXY header, v1 or v2. Only `clients.trusted_proxies` may "
           "then connect."},
          {"http2", &Listener::http2, boolean(), "true",
           "Whether HTTP/2 is offered: by ALPN, or without TLS by prior knowledge."},
          {"tls", &Listener::tls, switchable(listener_tls()), "false",
           "TLS. `true` is enough where the top level has `certificates`."},
      },
      "address");
}

Type<PerIp> per_ip() {
  const Type<uint32_t> limit = number({.min = 1, .off = kUnlimited});
  return section<PerIp>({
      {"connections", &PerIp::connections, limit, "512", "Open connections, idle ones included."},
      {"requests", &PerIp::requests, limit, "512", "Requests in progress."},
      {"spool", &PerIp::spool, size_limit(),
       Default::unset("`1GiB`, or 512 MiB more than the largest `max_body`"),
       "Bodies on disk. Past it an upload gets 429, or 413 if it could never fit. Downloads may use half, or "
       "512 MiB if this is not set, and then go at the client's pace."},
      {"rate", &PerIp::rate, rate(), "off", "Requests over time."},
      {"burst", &PerIp::burst, optional(limit), Default::unset("one second's worth, at least 1"),
       "Requests that may come at once under `rate`."},
      {"exempt", &PerIp::exempt, address_set(), "[loopback, private]",
       "Clients that have none of these limits."},
  });
}

Type<Clients> clients() {
  return section<Clients>({
      {"header_timeout", &Clients::header_timeout, timeout(), "10s",
       "For a whole request head, however its bytes trickle in."},
      {"idle_timeout", &Clients::idle_timeout, optional(timeout()),
       Default::unset("`75s`, or `620s` for trusted proxies"), "Between requests on one connection."},
      {"io_timeout", &Clients::io_timeout, timeout(), "30s",
       "Without progress in a body, in either direction."},
      {"min_rate", &Clients::min_rate, byte_rate(), "256",
       "Bytes a second in a body, averaged over each `io_timeout` that proxyd spends waiting on the client. "
       "A download earns time at this rate, and may save up 10 minutes."},
      {"max_header", &Clients::max_header, head_limit(), "64KiB",
       "The request line and fields together. More gives 414 or 431."},
      {"max_body", &Clients::max_body, body_limit(), "100MiB", "A request's body. More gives 413."},
      {"trusted_proxies", &Clients::trusted_proxies, address_set(), "[]",
       "Peers whose `trusted_fields` and PROXY headers are believed."},
      {"trusted_fields", &Clients::trusted_fields, list_of(trusted_field()),
       "[X-Forwarded-For, X-Forwarded-Proto, X-Request-Id]",
       "The fields that those peers write themselves. `Forwarded`, `Client-IP`, `Remote-User` and any other "
       "`X-Forwarded-*` are dropped unless listed."},
      {"per_ip", &Clients::per_ip, per_ip(), "{}",
       "Limits for each client address, exact over all workers. IPv6 counts by /64. Past one, 429."},
  });
}

Type<Server> server() {
  return section<Server>(
      {
          {"address", &Server::address, server_address(), Default::required(),
           "Where to connect. A name stands for [the servers at its addresses](backends.md#names), and "
           "follows its TTL."},
          {"weight", &Server::weight, number({.min = 1, .max = 1000}), "1",
           "Its share of requests, relative to the others."},
          {"backup", &Server::backup, boolean(), "false",
           "Whether it is used only when no other server is in service."},
      },
      "address");
}

Type<Queue> queue() {
  return section<Queue>({
      {"size", &Queue::size, number({.max = kLongestQueue, .off = kLongestQueue}), "1024",
       "Requests that may wait, over all workers. Past that, the address that holds most gets 503."},
      {"timeout", &Queue::timeout, timeout(), "10s",
       "How long one may wait, for a slot or for a `backend` thread. Then it gets 503."},
      {"order", &Queue::order, one_of<QueueOrder>({"adaptive", "fifo"}), "adaptive",
       "With `adaptive`, addresses take turns, and the newest go first only while waiters are giving up or "
       "timing out. `fifo` is strictly oldest first."},
  });
}

Type<Health> health() {
  const Type<uint32_t> checks = number({.min = 1, .max = 1000});
  return section<Health>(
      {
          {"path", &Health::path, request_target(), "/healthz", "What to GET. A 2xx or 3xx answer passes."},
          {"interval", &Health::interval, duration({.min = std::chrono::milliseconds(10)}), "2s",
           "Between checks."},
          {"timeout", &Health::timeout, timeout(), "1s", "For one check."},
          {"rise", &Health::rise, checks, "2", "Passes in a row that put a server back in service."},
          {"fall", &Health::fall, checks, "3", "Failures in a row that take it out."},
          {"host", &Health::host, optional(authority()), Default::unset("the server's address"),
           "The `Host` of a check."},
      },
      "path");
}

Type<Eject> eject() {
  return section<Eject>(
      {
          {"failures", &Eject::failures, number({.min = 1, .off = kUnlimited}), "3",
           "Failures in a row, to connect or to answer."},
          {"for", &Eject::time, duration({.min = std::chrono::milliseconds(1)}), "10s",
           "How long, the first time. It doubles while the server goes on failing, up to 16 times this."},
      },
      "failures");
}

Type<Dns> dns() {
  return section<Dns>({
      {"servers", &Dns::servers, list_of(resolver_address()), Default::unset("those in /etc/resolv.conf"),
       "IP addresses of name servers, each with an optional port."},
  });
}

Type<Backend> backend() {
  return section<Backend>(
      {
          {"servers", &Backend::servers, checked(list_of(server()), check_servers), Default::required(),
           "The servers that share this backend's requests."},
          {"balance", &Backend::balance, one_of<Balance>({"least_busy", "round_robin", "ip_hash"}),
           "least_busy", "How a server is chosen."},
          {"slots", &Backend::slots, number({.min = 1, .max = kLongestQueue, .off = kUnlimited}), "off",
           "Requests at once on each server, over all workers. Set it to the application's threads."},
          {"queue", &Backend::queue, queue(), "{}", "Complete requests that wait for a slot."},
          {"dispatch", &Backend::dispatch, one_of<Dispatch>({"loop", "threads"}), "loop",
           "Whether an exchange runs on the worker's event loop or on its `backend` thread pool."},
          {"connect_timeout", &Backend::connect_timeout, timeout(), "5s",
           "For connecting to a server. A sole server that refuses is tried again for this long, unless "
           "`retries` is 0."},
          {"max_header", &Backend::max_header, head_limit(), "64KiB", "A response's head. More gives 502."},
          {"response_timeout", &Backend::response_timeout, timeout(), "60s",
           "Without progress from the server. It gives 504, and is never retried."},
          {"stream_timeout", &Backend::stream_timeout, timeout(), "1h",
           "Without progress in a tunnel, such as a WebSocket, or in a live response, such as an event "
           "stream."},
          {"keepalive", &Backend::keepalive, duration({.off = Duration::zero()}), "1s",
           "How long an idle connection is kept for reuse. Keep it under the server's own limit."},
          {"retries", &Backend::retries, number({.max = 100, .off = 0}), "2",
           "Further attempts, made only if nothing was sent, or if the method is idempotent and no answer "
           "began. A request that meets a stale pooled connection gets one more, under the same rule."},
          {"health", &Backend::health, switchable(health()), Default::unset("none"),
           "Active checks, made once for the whole daemon."},
          {"eject", &Backend::eject, eject(), "{}",
           "Takes a server that fails requests out of service for a time, unless it is the last."},
          {"tls", &Backend::tls, backend_tls(), "{}", "For `https://` servers."},
      },
      "servers");
}

Type<Config> top_level() {
  return section<Config>({
      {"include", &Config::include, list_of(path()), "[]",
       "Globs, each read in sorted order. Their `routes` come before this file's, and they may add "
       "`backends`, `jobs` and `certificates`. Their relative paths start at this file's folder too."},
      {"workers", &Config::workers, auto_or(number({.min = 1, .max = 1024})), "auto",
       "Worker processes. `auto` is one for each usable core."},
      {"io", &Config::io, one_of<Io>({"auto", "io_uring", "epoll"}), "auto",
       "The event loop. `auto` tries io_uring and falls back to epoll; a named one never falls back."},
      {"user", &Config::user, optional(checked(account_name(), check_user)),
       Default::unset("`proxyd`, or `nobody` where there is no such user"),
       "The workers' user, when proxyd is started as root."},
      {"control", &Config::control, socket_path(), Default::supplied("[by user](#default-paths)"),
       "The socket that proxyctl talks to."},
      {"state_dir", &Config::state_dir, path(), Default::supplied("[by user](#default-paths)"),
       "The folder for spool files and jobs."},
      {"shutdown_delay", &Config::shutdown_delay, duration({.off = Duration::zero()}), "0s",
       "On a graceful quit, how long to go on serving while `ready` routes say 503, so that a balancer can "
       "move away."},
      {"shutdown_timeout", &Config::shutdown_timeout, duration({.off = kForever}), "25s",
       "Then, how long requests have to finish."},
      {"drain_timeout", &Config::drain_timeout, duration({.off = kForever}), "1h",
       "The same, for a worker retired by an upgrade, by `recycle`, or by a change of `workers`, `io` or "
       "`user`; and for the connections of a listener that a reload removes."},
      {"recycle", &Config::recycle, recycle(), "{}",
       "A worker that passes either limit is replaced gracefully."},
      {"max_connections", &Config::max_connections, auto_or(number({.min = 1, .off = kUnlimited})), "auto",
       "Client connections, for all workers together. No worker takes more than four fifths of its limit on "
       "file descriptors, which is all that `auto` means."},
      {"buffers", &Config::buffers, buffers(), "{}", "Room for request and response bodies."},
      {"thread_pools", &Config::thread_pools, thread_pools(), "{}",
       "The pools in each worker. Threads start on demand and retire when idle."},
      {"log", &Config::log, logs(), "{}", "Where logs go."},
      {"certificates", &Config::certificates, certificates(), "[]", "For every TLS listener."},
      {"listeners", &Config::listeners, checked(list_of(listener()), check_listeners), Default::required(),
       "The sockets that take clients."},
      {"clients", &Config::clients, clients(), "{}", "Limits on clients, on every listener."},
      {"dns", &Config::dns, dns(), "{}", "How the names of servers are resolved."},
      {"backends", &Config::backends, checked(by_name(checked(backend(), check_backend_tls)), check_backends),
       "{}", "Groups of servers, for routes to name."},
      {"jobs", &Config::jobs, job_queues(backend()), "{}", "[Durable queues](jobs.md), for routes to name."},
      {"route_defaults", &Config::route_defaults, route_defaults(), "{}",
       "Options that every route starts from, and may give itself. Headers merge by name and error pages by "
       "status; the rest is replaced. Errors that come before any route use these."},
      {"routes", &Config::routes, routes(backend()), Default::required(),
       "What is done with a request. The first route that matches wins; with none, the answer is 404. A "
       "route may also have any key of `route_defaults`."},
  });
}

}  // namespace

Type<Duration> timeout() { return duration({.min = std::chrono::milliseconds(1), .off = kForever}); }
Type<ByteSize> size_limit() { return size({.off = ByteSize::unlimited()}); }
Type<ByteSize> body_limit() { return checked(size_limit(), check_body_limit); }

const Section& schema() {
  static const std::shared_ptr<const Section> table = top_level().shape.section;
  return *table;
}

Config bind_config(const Node& root, Context& context, Report& report) {
  Config config;
  Binder binder(schema(), context, report, config);
  binder.bind(schema(), root, &config);
  fit_spool_to_bodies(binder, root);
  return config;
}

}  // namespace proxyd::config
