#include <algorithm>

#include "jobs/content.h"
#include "jobs/front/clerk.h"
#include "jobs/front/responders.h"
#include "jobs/status_json.h"

namespace proxyd::jobs {
namespace {

using http::client_fault;
using http::Fault;

constexpr std::string_view kSetting = "jobs.NAME.status_path";
constexpr Fault kNoJob = client_fault(404, "there is no such job");
constexpr Fault kNotForTicket =
    http::wrong_method("a job can only be read or cancelled", "GET, HEAD, DELETE");
constexpr Fault kNotForResult = http::wrong_method("a result can only be read", "GET, HEAD");
constexpr Fault kStarted = client_fault(409, "the job has started, so it cannot be cancelled", kSetting);
constexpr Fault kUnfinished = client_fault(409, "the job has not finished", kSetting);
constexpr Fault kNoResult = client_fault(410, "the job has no result; its status says why", kSetting);
constexpr Fault kDamaged{500, "proxy_internal_error", "the job's stored answer is damaged",
                         "jobs.NAME.store"};

// A ticket does not name its queue, so each is asked in turn.
class TicketResponder final : public Clerk {
 public:
  TicketResponder(Links& links, http::Stream& stream, TicketRequest request)
      : Clerk(links, stream, request.method == "HEAD"), request_(std::move(request)) {}

  void start() override {
    std::string_view rest = request_.path.substr(request_.path.empty() ? 0 : 1);
    const std::optional<Id> id = Id::parse(take_until(rest, '/'));
    wants_result_ = rest == "result";
    if (!id || (!rest.empty() && !wants_result_)) return refuse(kNoJob);
    if (request_.method == "GET" || request_.method == "HEAD") {
      operation_ = op::Look{*id, wants_result_};
    } else if (request_.method == "DELETE" && !wants_result_) {
      operation_ = op::Cancel{*id};
    } else {
      return refuse(wants_result_ ? kNotForResult : kNotForTicket);
    }
    ask_next_queue();
  }

 private:
  void ask_next_queue() {
    if (asked_ < request_.queues.size())
      return inquiry().start(request_.queues[asked_++]->name, operation_, 0);
    failure_ ? Clerk::on_failed(*failure_) : refuse(kNoJob);
  }

  void on_failed(const Error& error) override {
    if (head().status != 0) return Clerk::on_failed(error);
    failure_ = error;
    ask_next_queue();
  }

  void on_reply(Reply reply, uint64_t body_size) override {
    if (reply.outcome == Outcome::unknown || reply.jobs.empty()) return ask_next_queue();
    const Job& job = reply.jobs.front();
    if (wants_result_) return replay(job, body_size);
    if (reply.outcome == Outcome::conflict && job.status.state != State::cancelled) return refuse(kStarted);
    send_json(200, to_json(job.status));
  }

  void replay(const Job& job, uint64_t body_size) {
    if (!is_finished(job.status.state)) return refuse(kUnfinished);
    if (job.status.kept != Kept::answer) return refuse(kNoResult);
    if (!unpack(job.content.head, head())) return refuse(kDamaged);
    head().fields.remove(http::FieldId::date);
    head().fields.remove(
        http::FieldId::x_accel_buffering);  // a slow client must not hold the runner's memory
    for (const config::HeaderRules* rules : request_.response_rules) hide_removed(*rules);
    send_head(body_size);
  }

  void hide_removed(const config::HeaderRules& rules) {
    head().fields.remove_if([&rules](const http::Field& field) {
      return std::ranges::any_of(rules.remove, [&field](const std::string& name) {
        return http::names_look_alike(field.name, name);
      });
    });
  }

  TicketRequest request_;
  Operation operation_;
  bool wants_result_ = false;
  size_t asked_ = 0;
  std::optional<Error> failure_;
};

}  // namespace

http::ResponderPtr make_ticket_responder(Links& links, http::Stream& stream, TicketRequest request) {
  return http::ResponderPtr(new TicketResponder(links, stream, std::move(request)));
}

}  // namespace proxyd::jobs
