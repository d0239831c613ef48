// The rows for job queues, and their checks. See schema.cpp.
#include "config/route_types.h"
#include "config/rules.h"
#include "config/schema.h"
#include "config/schema_redis.h"
#include "config/wording.h"
#include "core/base/text.h"
#include "protocol/http/fields.h"

namespace proxyd::config {
namespace {

constexpr uint32_t kMostConsumers = 4096;

template <class T>
Type<std::optional<T>> or_off(Type<T> type) {
  return {{type.shape.words + ", or `off`"},
          [type](Binder& binder, const Node& node, std::optional<T>& value) {
            if (!is_off(node)) type.read(binder, node, value.emplace());
          }};
}

void check_status_path(Binder& binder, const Node& node, const std::string& path) {
  if (path.empty() && node.text == "/") binder.refuse(node, "would take every request from the routes");
}

Type<std::string> key_field() {
  return scalar<std::string>("a header's name",
                             [](std::string_view name, std::string_view) -> Result<std::string> {
                               if (name.empty() || !http::kTokenChars.contains_all(name))
                                 return Error{"is not a header's name"};
                               if (http::is_connection_field(http::identify(name)))
                                 return Error{"cannot hold a key"};
                               return std::string(name);
                             });
}

Result<std::string> parse_scope_field(std::string_view name, std::string_view /*folder*/) {
  if (name.empty() || !http::kTokenChars.contains_all(name) || name.find('*') != std::string_view::npos)
    return Error{"is not a header's name"};
  const http::FieldId id = http::identify(name);
  if (http::is_connection_field(id) && id != http::FieldId::host) return Error{"cannot say who a client is"};
  return std::string(name);
}

// A typo here could put all clients in one scope, so only an explicit empty list does that.
void check_scope(Binder& binder, const Node& node, const std::vector<std::string>& /*names*/) {
  if (node.kind == Node::Kind::null || is_off(node) || is_on(node) || is_word(node, "auto")) {
    binder.mistake(
        node.at,
        "expected a list of headers' names; write [] to put all clients in one scope, or leave the "
        "key out for the built-in rule");
  }
}

Type<std::optional<std::vector<std::string>>> scope_fields() {
  return optional(checked(list_of(scalar<std::string>("a header's name", parse_scope_field)), check_scope));
}

void check_success(Binder& binder, const Node& node, const std::vector<StatusRange>& ranges) {
  if (ranges.empty())
    binder.mistake(node.at, "no job could ever be done: list a status or a class, such as 2xx");
}

Type<std::vector<StatusRange>> success_statuses() {
  return checked(list_of(scalar<StatusRange>("a status, or a class such as 2xx", parse_status_range)),
                 check_success);
}

Type<ByteSize> stored_body() { return size({.max = kLargestJobBody, .off = kLargestJobBody}); }

Type<JobQueue> queue(const Type<Backend>& backend) {
  return section<JobQueue>({
      {"backend", &JobQueue::backend, backend_reference(backend), Default::required(),
       "The backend that jobs are delivered to."},
      {"store", &JobQueue::redis, redis_url_or("sqlite"), "sqlite",
       "Where jobs are stored. `sqlite` uses a file in `state_dir`. Several machines may share a Redis, such "
       "as "
       "`redis://10.0.0.9:6379/0`."},
      {"redis_ca", &JobQueue::redis_ca, authorities(), Default::unset("the system's"), kRedisCaHelp},
      {"redis_cert", &JobQueue::redis_cert, optional(attachment()), Default::unset("none"), kRedisCertHelp},
      {"redis_key", &JobQueue::redis_key, optional(attachment()), Default::unset("none"), kRedisKeyHelp},
      {"durable", &JobQueue::durable, boolean(), "true",
       "Accept a job only after it is synced to disk. If Redis is not set up to sync, new jobs get 503. With "
       "`false`, any Redis works and SQLite skips most syncs, but a crash can lose accepted jobs."},
      {"consumers", &JobQueue::consumers, number({.min = 1, .max = kMostConsumers, .off = kMostConsumers}),
       "8",
       "How many jobs this daemon delivers at once. It is capped at half of the backend's slots, but is "
       "always at least one. With `slots: auto`, that cap applies once the servers are saturated."},
      {"visibility_timeout", &JobQueue::visibility_timeout, timeout(), "60s",
       "If a consumer dies during a delivery, its job returns to the queue after this time. A running "
       "consumer keeps extending the time."},
      {"timeout", &JobQueue::timeout, timeout(), "15m",
       "The timeout for one delivery attempt. It replaces the backend's `response_timeout`."},
      {"success", &JobQueue::success, success_statuses(), "[2xx, 303]",
       "The response statuses, or classes of status, that mark a job as done. Add 302 if Django or Rails "
       "answers a successful POST with a redirect."},
      {"attempts", &JobQueue::attempts, number({.min = 1, .off = kUnlimited}), "20",
       "The maximum number of delivery attempts, after which the job is dead. An attempt does not count if "
       "the backend cannot be reached."},
      {"backoff", &JobQueue::backoff, duration({.off = Duration::zero()}), "1s",
       "The wait before the second attempt. Each later wait is twice as long, with jitter."},
      {"max_backoff", &JobQueue::max_backoff, duration({.off = kForever}), "1h",
       "The longest wait between attempts. The backend can ask for a longer wait with `Retry-After`, up to "
       "1h."},
      {"size", &JobQueue::size, number({.min = 1, .off = kUnlimited}), "100000",
       "The maximum number of waiting jobs. When the queue is full, new jobs get 503. Jobs with `priority: "
       "low` get 503 once it is three quarters full. A client address gets 429 once it holds [a quarter of "
       "the queue](jobs.md#one-addresss-share)."},
      {"max_store", &JobQueue::max_store, size({.min = {kKiB}, .off = ByteSize::unlimited()}), "1GiB",
       "The maximum total size of stored requests and results. New jobs are refused by the same rules as for "
       "`size`."},
      {"max_body", &JobQueue::max_body, checked(stored_body(), check_body_limit), "16MiB",
       "The maximum size of a job's request body. The route's `max_body` also applies."},
      {"max_result", &JobQueue::max_result, stored_body(), "16MiB",
       "The largest response that is stored as a job's result. A larger response is dropped, and the job's "
       "status says so."},
      {"keep", &JobQueue::keep, duration({.off = kForever}), "24h",
       "How long finished jobs are kept, with their results and idempotency keys. Dead jobs stay until you "
       "retry or purge them."},
      {"status_path", &JobQueue::status_path, or_off(checked(path_prefix(), check_status_path)), "/_jobs",
       "The path under which job tickets (status URLs) are served. It is matched before the routes. For "
       "webhooks, which need no tickets, use `off`."},
      {"accept_status", &JobQueue::accept_status, number({.min = 200, .max = 299}), "202",
       "The status that a client gets once its job is stored. Some webhook senders require 200."},
      {"idempotency_header", &JobQueue::idempotency_header, or_off(key_field()), "Idempotency-Key",
       "Requests that have the same value in this header create only one job."},
      {"idempotency_scope", &JobQueue::idempotency_scope, scope_fields(),
       Default::unset("the client's credentials"),
       "The headers that identify the client that owns an idempotency key, such as `[X-Account]`. They "
       "replace the [built-in rule](jobs.md#whose-key-it-is)."},
  });
}

void check_queues(Binder& binder, const Node& node, const std::vector<JobQueue>& queues) {
  if (queues.size() > kMostJobQueues)
    binder.mistake(node.at, concat("there may be ", kMostJobQueues, " queues at most"));
  for (size_t i = 0; i < queues.size(); ++i) {
    const std::string& name = queues[i].name;
    if (!name.empty() && name.size() <= kLongestJobQueueName && !name.starts_with('.') &&
        CharSet::alphanumerics_and("-._").contains_all(name)) {
      continue;
    }
    binder.mistake(node.entries[i].at,
                   concat(quote(name), " cannot be a name: use up to ", kLongestJobQueueName,
                          " letters, digits, - . and _, and no dot first"));
  }
}

}  // namespace

Result<StatusRange> parse_status_range(std::string_view text, std::string_view /*folder*/) {
  const bool is_class = text.size() == 3 && equals_ignoring_case(text.substr(1), "xx");
  const uint64_t first = parse_decimal(is_class ? concat(text.front(), "00") : std::string(text)).value_or(0);
  if (first < 200 || first > 599)
    return Error{"is neither a status from 200 to 599 nor a class from 2xx to 5xx"};
  return StatusRange{static_cast<uint16_t>(first), static_cast<uint16_t>(is_class ? first + 99 : first)};
}

Type<std::vector<JobQueue>> job_queues(const Type<Backend>& backend) {
  return checked(by_name(with_redis_tls(queue(backend), "store")), check_queues);
}

Type<size_t> job_reference() {
  constexpr std::string_view kWords = "a name under `jobs`";
  return {{std::string(kWords)}, [kWords](Binder& binder, const Node& node, size_t& index) {
            if (!binder.expect_scalar(node, kWords)) return;
            std::vector<std::string_view> names;
            for (const JobQueue& queue : binder.config().jobs) names.push_back(queue.name);
            index = std::ranges::find(names, node.text) - names.begin();
            if (index < names.size()) return;
            const std::optional<std::string_view> guess = nearest(node.text, names);
            binder.refuse(node, concat("is not a name under jobs",
                                       guess ? concat("; did you mean ", quote(*guess), '?') : ""));
          }};
}

}  // namespace proxyd::config
