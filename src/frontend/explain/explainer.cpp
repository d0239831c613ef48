#include "frontend/explain/explainer.h"

#include <nlohmann/json.hpp>

#include "frontend/explain/question.h"
#include "request/filter.h"

namespace proxyd::frontend {
namespace {

class IdleResponder final : public request::ForwardingResponder {
 public:
  IdleResponder(request::Request& request, http::Stream& stream) : ForwardingResponder(request, stream) {}
  void start() override {}
};

}  // namespace

Explainer::Explainer(request::WorkerContext& worker, std::shared_ptr<const routing::RouteTable> routes,
                     const control::ExplainCommand& command, Done done)
    : loop_(worker.loop),
      routes_(std::move(routes)),
      done_(std::move(done)),
      body_(worker.spools, client_, Callback::to<&Explainer::on_body_ready>(this)),
      request_(worker, config_context_, connection_, head_, body_,
               Callback::to<&Explainer::run_route>(this)) {
  const Result<> posed = pose_question(command, routes_->config(), head_, connection_);
  if (!posed) result_ = posed.error();
  loop_.defer(posed ? start_ : finish_);
}

void Explainer::start() {
  request_.explanation = this;
  request_.began = loop_.now();
  routes_->begin(request_);
  run_route();
}

void Explainer::run_route() {
  responder_.reset();
  responder_ = request_.make_responder(*this);
  responder_->start();
}

http::ResponderPtr Explainer::stop_before_sending(request::Request& request, http::Stream& stream,
                                                  std::string_view action, std::string destination) {
  // The made-up client sends no body, whatever length it declares.
  if (request.upstream_head != nullptr && request.routed_head->framing.content_length)
    request.upstream_head->framing = request.routed_head->framing;
  finish_soon(report_.finish_with_request(request, action, destination));
  return http::ResponderPtr(new IdleResponder(request, stream));
}

void Explainer::send_head(http::ResponseHead& head) {
  request_.finish_head(head);
  finish_soon(report_.finish_with_response(request_, &head));
  responder_.reset();
}

void Explainer::abort(const http::Fault& fault) {
  report_.set_fault(request_, fault);
  responder_.reset();
  if (fault.kind == http::FaultKind::closed_by_route)
    return finish_soon(report_.finish_with_response(request_, nullptr));
  responder_ = request_.make_error_responder(*this, fault);
  responder_->start();
}

void Explainer::finish_soon(Json result) {
  result_ = json::share(std::move(result));
  loop_.defer(finish_);
}

void Explainer::finish() {
  responder_.reset();
  std::exchange(done_, nullptr)(result_ ? Result<Json>(**result_) : result_.error());
}

}  // namespace proxyd::frontend
