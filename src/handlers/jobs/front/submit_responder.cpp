#include <nlohmann/json.hpp>

#include "core/base/encoding.h"
#include "handlers/jobs/content.h"
#include "handlers/jobs/field_names.h"
#include "handlers/jobs/front/job_responder.h"
#include "handlers/jobs/front/key_scope.h"
#include "handlers/jobs/front/responders.h"

namespace proxyd::jobs {
namespace {

using http::Fault;
using http::FaultKind;
using namespace std::chrono_literals;

constexpr size_t kLongestSummary = 200;
constexpr CharSet kPathChars = CharSet::alphanumerics_and("-._~/!$&'()*+,;=:@");

constexpr Fault kKeyReused{FaultKind::job_key_reused,
                           "the idempotency key was used with another method, target or body",
                           "jobs.NAME.idempotency_header"};
constexpr Fault kTooMany =
    Fault{FaultKind::job_queue_full, "too many jobs are waiting", "jobs.NAME.size"}.with_retry_after(5s);
constexpr Fault kNoRoom =
    Fault{FaultKind::job_store_full, "the job store is full", "jobs.NAME.max_store"}.with_retry_after(5s);
constexpr Fault kOverShareOfSize =
    Fault{FaultKind::per_ip_jobs, "this address has its share of the queue's jobs, counting dead ones",
          "jobs.NAME.size"}
        .with_retry_after(5s);
constexpr Fault kOverShareOfStore =
    Fault{FaultKind::per_ip_jobs,
          "this address has its share of the job store, counting dead jobs and results",
          "jobs.NAME.max_store"}
        .with_retry_after(5s);
constexpr Fault kLargerThanShare{
    FaultKind::body_too_large,
    "the job is larger than one address's share of the job store, which is a quarter", "jobs.NAME.max_store"};
constexpr Fault kNotDurable =
    Fault{FaultKind::job_store_failed,
          "Redis would not sync the job to disk; it needs appendonly yes, appendfsync always and "
          "no-appendfsync-on-rewrite no, unless the queue has durable: false",
          "jobs.NAME.store"}
        .with_retry_after(5s);

const Fault* refusal_for(Outcome outcome) {
  switch (outcome) {
    case Outcome::conflict: return &kKeyReused;
    case Outcome::too_many: return &kTooMany;
    case Outcome::no_room: return &kNoRoom;
    case Outcome::over_share_of_size: return &kOverShareOfSize;
    case Outcome::over_share_of_store: return &kOverShareOfStore;
    case Outcome::larger_than_share: return &kLargerThanShare;
    case Outcome::not_durable: return &kNotDurable;
    case Outcome::ok:
    case Outcome::unknown: break;
  }
  return nullptr;
}

// An idempotency key should be a quoted string, but many clients leave the quotes out.
std::string_view unquoted(std::string_view key) {
  return key.size() >= 2 && key.starts_with('"') && key.ends_with('"') ? key.substr(1, key.size() - 2) : key;
}

// Serialises the head with the key in kKeyField, whichever header the client sent it in.
std::string pack_with_key(const http::RequestHead& request, std::string_view key) {
  http::RequestHead copy(request.fields.arena());
  copy.method = request.method;
  copy.target = request.target;
  copy.authority = request.authority;
  copy.cgi_variables = request.cgi_variables;
  for (const http::Field& field : request.fields) {
    const bool is_key = http::names_look_alike(field.name, kKeyField);
    if (!is_key || (key.empty() && !field.value.empty())) copy.fields.add(field);
  }
  if (!key.empty()) copy.fields.add(kKeyField, key);
  return pack(copy);
}

op::Submit make_submit_operation(const Submission& submission) {
  const std::optional<std::string>& field = submission.queue.idempotency_header;
  const std::string_view key = field ? submission.as_received.fields.joined(*field) : "";
  const bool has_key = !unquoted(key).empty();
  std::string_view target = submission.to_deliver.target;
  const ClientIdentity identity{submission.sent_fields, submission.to_deliver,
                                submission.as_received.authority, submission.certificate,
                                submission.rules.set};
  return {.id = Id::random(),
          .priority = submission.priority,
          .key = has_key ? scoped_key(unquoted(key), submission.queue, identity) : "",
          .summary =
              concat(submission.to_deliver.method, ' ', take_until(target, '?')).substr(0, kLongestSummary),
          .request = {.head = pack_with_key(submission.to_deliver, key)},
          .sent_target = std::string(has_key ? submission.sent_target : ""),
          .client = submission.client,
          .has_share = submission.has_share};
}

class SubmitResponder final : public JobResponder {
 public:
  SubmitResponder(RpcClient& rpc, http::Stream& stream, const Submission& submission)
      : JobResponder(rpc, stream, submission.as_received.is_head()), submission_(submission) {}

  void start() override {
    rpc_call().start(submission_.queue.name, make_submit_operation(submission_),
                     submission_.to_deliver.framing.content_length.value_or(0));
  }

 private:
  void on_reply(Reply reply, uint64_t body_size) override {
    if (const Fault* refusal = refusal_for(reply.outcome)) return refuse(*refusal);
    if (reply.outcome != Outcome::ok || reply.jobs.empty() || body_size > 0) return on_failed({});
    send_ticket(reply.jobs.front().status);
  }

  void send_ticket(const Status& status) {
    const config::JobQueue& queue = submission_.queue;
    http::Fields& fields = head().fields;
    if (queue.status_path) {
      const std::string_view path = percent_encode(*queue.status_path, kPathChars, fields.arena());
      fields.add("Location", fields.arena().join({path, "/", status.id.text()}));
    }
    if (prefers_async(submission_.as_received)) fields.add("Preference-Applied", "respond-async");
    send_json(static_cast<uint16_t>(queue.accept_status),
              Json::object({{"id", status.id.text()}, {"state", name_of(status.state)}}));
  }

  Submission submission_;
};

}  // namespace

ClientKey client_key_of(const os::IpAddress& address) {
  ClientKey key = 0;
  for (const uint8_t byte : std::span(address.bytes()).subspan(address.is_v4() ? sizeof key : 0, sizeof key))
    key = key << 8U | byte;
  return key;
}

http::ResponderPtr make_submit_responder(RpcClient& rpc, http::Stream& stream, const Submission& submission) {
  return http::ResponderPtr(new SubmitResponder(rpc, stream, submission));
}

bool prefers_async(const http::RequestHead& request) {
  for (std::string_view list = request.fields.joined("Prefer"); !list.empty();) {
    std::string_view preference = http::take_member(list);
    if (equals_ignoring_case(trim(take_until(preference, ';')), "respond-async")) return true;
  }
  return false;
}

}  // namespace proxyd::jobs
