#include <algorithm>
#include <nlohmann/json.hpp>

#include "handlers/headers/header_changes.h"
#include "handlers/jobs/content.h"
#include "handlers/jobs/front/job_responder.h"
#include "handlers/jobs/front/responders.h"
#include "handlers/jobs/status_json.h"

namespace proxyd::jobs {
namespace {

using http::Fault;
using http::FaultKind;

constexpr std::string_view kSetting = "jobs.NAME.status_path";
constexpr Fault kNoJob{FaultKind::not_found, "there is no such job"};
constexpr Fault kWrongTicketMethod =
    http::wrong_method("a job can only be read or cancelled", "GET, HEAD, DELETE");
constexpr Fault kWrongResultMethod = http::wrong_method("a result can only be read", "GET, HEAD");
constexpr Fault kStarted{FaultKind::job_conflict, "the job has started, so it cannot be cancelled", kSetting};
constexpr Fault kUnfinished{FaultKind::job_conflict, "the job has not finished", kSetting};
constexpr Fault kNoResult{FaultKind::job_result_gone, "the job has no result; its status says why", kSetting};
constexpr Fault kDamaged{FaultKind::job_result_damaged, "the job's stored answer is damaged",
                         "jobs.NAME.store"};
constexpr Fault kAccelRedirect{FaultKind::accel_redirect,
                               "X-Accel-Redirect is not followed in a job's result"};
constexpr Fault kResultGone{FaultKind::job_result_gone, "the result was removed while it was being read",
                            kSetting};

// A ticket does not name its queue, so each queue is queried in turn. If a client reads a result slowly, its
// RPC may be interrupted to free the connection for others. The rest is requested when the client can take
// more.
class TicketResponder final : public JobResponder {
 public:
  TicketResponder(RpcClient& rpc, http::Stream& stream, TicketRequest request)
      : JobResponder(rpc, stream, request.method == "HEAD"), request_(std::move(request)) {}

  void start() override {
    std::string_view rest = request_.path.substr(request_.path.empty() ? 0 : 1);
    const std::optional<Id> id = Id::parse(take_until(rest, '/'));
    wants_result_ = rest == "result";
    if (!id || (!rest.empty() && !wants_result_)) return refuse(kNoJob);
    if (request_.method == "GET" || request_.method == "HEAD") {
      operation_ = op::Get{
          .id = *id, .with_answer = wants_result_, .client = request_.client, .can_resume = wants_result_};
    } else if (request_.method == "DELETE" && !wants_result_) {
      operation_ = op::Cancel{*id, request_.client};
    } else {
      return refuse(wants_result_ ? kWrongResultMethod : kWrongTicketMethod);
    }
    query_next_queue();
  }

  void on_credit() override { is_interrupted_ ? resume_result() : JobResponder::on_credit(); }

 private:
  // Identifies the result being sent, so that a resumed read cannot continue with a later result of the job.
  struct ResultVersion {
    WallTime finished;
    uint64_t size = 0;
  };

  void query_next_queue() {
    if (queues_queried_ < request_.queues.size())
      return rpc_call().start(request_.queues[queues_queried_++]->name, operation_, 0);
    failure_ ? JobResponder::on_failed(*failure_) : refuse(kNoJob);
  }

  void on_failed(const Error& error) override {
    is_interrupted_ = result_version_ && error.code == RpcCall::kInterrupted;
    if (is_interrupted_) return resume_result();
    if (result_version_) return JobResponder::on_failed(error);
    failure_ = error;
    query_next_queue();
  }

  void resume_result() {
    if (credit(1) == 0) return;
    is_interrupted_ = false;
    std::get<op::Get>(operation_).body_from = body_sent_;
    rpc_call().start(request_.queues[queues_queried_ - 1]->name, operation_, 0);
  }

  void check_resumed_result(const Reply& reply, uint64_t body_size) {
    const bool is_same = !reply.jobs.empty() &&
                         reply.jobs.front().status.changed == result_version_->finished &&
                         body_sent_ + body_size == result_version_->size;
    if (!is_same) refuse(kResultGone);
  }

  void on_body(Slice bytes, bool is_last) override {
    body_sent_ += bytes.size();
    JobResponder::on_body(std::move(bytes), is_last);
  }

  void on_reply(Reply reply, uint64_t body_size) override {
    if (result_version_) return check_resumed_result(reply, body_size);
    if (reply.outcome == Outcome::unknown || reply.jobs.empty()) return query_next_queue();
    const Job& job = reply.jobs.front();
    if (wants_result_) return send_result(job, body_size);
    if (reply.outcome == Outcome::conflict && job.status.state != State::cancelled) return refuse(kStarted);
    send_json(200, to_json(job.status));
  }

  void send_result(const Job& job, uint64_t body_size) {
    if (!is_finished(job.status.state)) return refuse(kUnfinished);
    if (job.status.answer_state != AnswerState::kept) return refuse(kNoResult);
    if (!unpack(job.content.head, head())) return refuse(kDamaged);
    head().fields.remove(http::FieldId::date);
    // A result is always spooled, so that a slow client does not hold the job runner's memory.
    head().fields.remove(http::FieldId::x_accel_buffering);
    for (const headers::HeaderRules* rules : request_.response_rules)
      drop_removed_fields(*rules, head().fields);
    if (head().fields.find(http::FieldId::x_accel_redirect) != nullptr) return refuse(kAccelRedirect);
    result_version_ = {job.status.changed, body_size};
    send_head(body_size);
  }

  TicketRequest request_;
  Operation operation_;
  bool wants_result_ = false;
  size_t queues_queried_ = 0;
  std::optional<Error> failure_;
  std::optional<ResultVersion> result_version_;
  uint64_t body_sent_ = 0;
  bool is_interrupted_ = false;
};

}  // namespace

http::ResponderPtr make_ticket_responder(RpcClient& rpc, http::Stream& stream, TicketRequest request) {
  return http::ResponderPtr(new TicketResponder(rpc, stream, std::move(request)));
}

}  // namespace proxyd::jobs
