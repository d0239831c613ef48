#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "request/responders.h"
#include "request/subrequest.h"
#include "support/fake_request.h"

// Small handlers from which the tests put routes together.
namespace proxyd::request {

using Step = std::function<http::ResponderPtr(Request&, http::Stream&, HandlerChain)>;

class StepHandler final : public Handler {
 public:
  explicit StepHandler(Step step) : step_(std::move(step)) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    return step_(request, stream, next);
  }

 private:
  Step step_;
};

inline Route route_of(std::initializer_list<Step> steps) {
  Route route;
  for (const Step& step : steps) route.handlers.push_back(std::make_unique<StepHandler>(step));
  return route;
}

// Runs a function when it is started.
class ScriptedResponder final : public ForwardingResponder {
 public:
  using Script = std::function<void(Request&, http::Stream&)>;

  ScriptedResponder(Request& request, http::Stream& stream, Script script)
      : ForwardingResponder(request, stream), script_(std::move(script)) {}

  void start() override { script_(request(), outer()); }

 private:
  Script script_;
};

inline Step running(const ScriptedResponder::Script& script) {
  return [script](Request& request, http::Stream& stream, HandlerChain /*next*/) {
    return http::ResponderPtr(new ScriptedResponder(request, stream, script));
  };
}

inline Step answering(std::string_view text) {
  return [text](Request& request, http::Stream& stream, HandlerChain /*next*/) {
    return respond(request, stream, 200, text, kPlainText);
  };
}

inline Step rerouting_to(const Route& route) {
  return running([&route](Request& request, http::Stream& /*stream*/) { request.reroute(route); });
}

class PlainSubrequest final : public SubrequestFilter {
 public:
  PlainSubrequest(Request& parent, http::Stream& stream, const Route& route)
      : SubrequestFilter(parent, stream, parent.head, route) {}
};

inline Step asking(const Route& route) {
  return [&route](Request& request, http::Stream& stream, HandlerChain /*next*/) {
    return http::ResponderPtr(new PlainSubrequest(request, stream, route));
  };
}

// All that the stream has of the body now.
inline std::string read_available(http::Stream& stream) {
  std::string text;
  while (true) {
    const http::BodyRead read = stream.read_body(kKiB);
    if (read.kind != http::BodyRead::Kind::data) return text;
    text += read.bytes.view();
  }
}

}  // namespace proxyd::request
