#include "handlers/jobs/front/job_responder.h"

#include <nlohmann/json.hpp>

#include "protocol/http/date.h"

namespace proxyd::jobs {
namespace {

// These messages are generic, because the job runner has already logged the store's own error.
constexpr http::Fault kStoreFailed{http::FaultKind::job_store_failed, "the job store is not available",
                                   "jobs.NAME.store"};
constexpr http::Fault kStoreTimedOut{http::FaultKind::job_store_failed,
                                     "the job store did not answer in time", "jobs.NAME.store"};

}  // namespace

void JobResponder::cancel() {
  rpc_call_.stop();
  stream_ = nullptr;
  loop_.dispose(this);
}

void JobResponder::on_failed(const Error& error) {
  refuse(error.code == ETIMEDOUT ? kStoreTimedOut : kStoreFailed);
}

void JobResponder::send_head(uint64_t body_size) {
  const bool allows_body = http::status_allows_body(head_.status);
  const bool has_body = allows_body && body_size > 0 && !is_head_;
  if (allows_body) head_.framing = {has_body, body_size};
  if (!head_.fields.has("Cache-Control")) head_.fields.add("Cache-Control", "no-store");
  http::add_date(head_.fields, loop_.wall_time());
  head_.traits.spools = true;  // a slow client must not hold the job runner's memory
  if (!has_body) rpc_call_.stop();
  stream_->send_head(head_);
  if (stream_ == nullptr || has_body) return;
  std::exchange(stream_, nullptr)->send_end(http::no_fields());
}

void JobResponder::on_body(Slice bytes, bool is_last) {
  if (stream_ != nullptr) stream_->send_data(std::move(bytes));
  if (stream_ != nullptr && is_last) stream_->send_end(http::no_fields());
}

void JobResponder::send_json(uint16_t status, const Json& body) {
  const std::string text = json::dump(body) + '\n';
  head_.status = status;
  head_.reason = http::reason_phrase(status);
  if (http::status_allows_body(status)) head_.fields.add("Content-Type", "application/json");
  send_head(text.size());
  on_body(Slice::copy_of(text), /*is_last=*/true);
}

}  // namespace proxyd::jobs
