#include "request/responders.h"

#include "protocol/http/date.h"
#include "request/filter.h"

namespace proxyd::request {
namespace {

class RefusingResponder final : public ForwardingResponder {
 public:
  RefusingResponder(Request& request, http::Stream& stream, const http::Fault& fault)
      : ForwardingResponder(request, stream), fault_(fault) {}

  void start() override { outer().abort(fault_); }

 private:
  http::Fault fault_;
};

class ReroutingResponder final : public ForwardingResponder {
 public:
  ReroutingResponder(Request& request, http::Stream& stream, const Route* route, const http::Target& target,
                     Reach routes)
      : ForwardingResponder(request, stream), route_(route), target_(target), routes_(routes) {}

  void start() override {
    route_ != nullptr ? request().reroute(*route_) : request().reroute(target_, routes_);
  }

 private:
  const Route* route_;
  http::Target target_;
  Reach routes_;
};

class FixedResponse final : public ForwardingResponder {
 public:
  FixedResponse(Request& request, http::Stream& stream, http::ResponseHead& head, Slice body)
      : ForwardingResponder(request, stream), head_(head), body_(std::move(body)) {}

  void start() override {
    outer().send_head(head_);
    if (!is_cancelled() && !body_.empty()) outer().send_data(std::move(body_));
    if (!is_cancelled()) outer().send_end(http::no_fields());
  }

 private:
  http::ResponseHead& head_;
  Slice body_;
};

}  // namespace

http::ResponderPtr refuse(Request& request, http::Stream& stream, const http::Fault& fault) {
  return http::ResponderPtr(new RefusingResponder(request, stream, fault));
}

http::ResponderPtr reroute(Request& request, http::Stream& stream, const Route& to) {
  return http::ResponderPtr(new ReroutingResponder(request, stream, &to, {}, {}));
}

http::ResponderPtr reroute(Request& request, http::Stream& stream, const http::Target& to, Reach routes) {
  return http::ResponderPtr(new ReroutingResponder(request, stream, nullptr, to, routes));
}

http::ResponseHead& make_head(Request& request, uint16_t status) {
  auto& head = request.arena().make<http::ResponseHead>(request.arena());
  head.status = status;
  return head;
}

http::ResponderPtr respond(Request& request, http::Stream& stream, http::ResponseHead& head,
                           std::string_view body) {
  head.reason = http::reason_phrase(head.status);
  if (http::status_allows_body(head.status))
    head.framing = {!body.empty() && !request.head.is_head(), body.size()};
  head.traits.spools = true;
  http::add_date(head.fields, request.worker.loop.wall_time());
  return http::ResponderPtr(
      new FixedResponse(request, stream, head, head.framing.has_body ? Slice::copy_of(body) : Slice()));
}

http::ResponderPtr respond(Request& request, http::Stream& stream, uint16_t status, std::string_view body,
                           std::string_view type) {
  http::ResponseHead& head = make_head(request, status);
  if (!body.empty()) head.fields.add({"Content-Type", type, http::FieldId::content_type});
  return respond(request, stream, head, body);
}

}  // namespace proxyd::request
