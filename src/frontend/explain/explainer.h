#pragma once

#include <functional>
#include <memory>

#include "frontend/explain/report.h"
#include "request/explanation.h"
#include "request/request_body.h"
#include "services/control/explain_command.h"

namespace proxyd::frontend {

// Runs one made-up request through the real router and handlers, in place of an Exchange, and reports what
// they did. The request's config has no backend pools, so nothing can be sent. Files are looked up, but not
// read out.
class Explainer final : Pinned, http::Stream, request::Explanation {
 public:
  using Done = std::function<void(const Result<Json>&)>;

  // `routes` keeps its config alive. `done` is called once, from the loop, and may destroy the explainer.
  Explainer(request::WorkerContext& worker, std::shared_ptr<const routing::RouteTable> routes,
            const control::ExplainCommand& command, Done done);

 private:
  // Has sent an empty body, and takes no response.
  class SilentClient final : public http::ClientStream {
    http::BodyRead read_body(size_t /*most*/) override { return {http::BodyRead::Kind::end}; }
    const http::Fields& request_trailers() const override { return http::no_fields(); }
    void ignore_body() override {}
    void keep_body() override {}
    bool is_overdue() const override { return false; }
    void send_head(http::ResponseHead& /*head*/) override {}
    size_t credit(size_t /*wanted*/) override { return 0; }
    void send_data(Slice /*bytes*/) override {}
    void send_end(const http::Fields& /*trailers*/) override {}
    void abort(const http::Fault& /*fault*/) override {}
  };

  void note(std::string_view key, std::string text) override { report_.add_limit(key, text); }
  void on_routed(const request::Request& request) override { report_.add_route(request); }
  http::ResponderPtr stop_before_sending(request::Request& request, http::Stream& stream,
                                         std::string_view action, std::string destination) override;

  http::BodyRead read_body(size_t most) override { return body_.read(most); }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t /*wanted*/) override { return 0; }
  void send_data(Slice /*bytes*/) override {}
  void send_end(const http::Fields& /*trailers*/) override {}
  void abort(const http::Fault& fault) override;

  void start();
  void run_route();
  void finish_soon(Json result);
  void finish();
  void on_body_ready() {}

  io::Loop& loop_;
  std::shared_ptr<const routing::RouteTable> routes_;
  Done done_;
  Result<SharedJson> result_ = Error{};
  ExplainReport report_{*routes_};
  request::ConfigContext config_context_{routes_->config(), routes_.get()};
  Arena arena_;
  http::RequestHead head_{arena_};
  request::ClientInfo connection_;
  SilentClient client_;
  request::RequestBody body_;
  request::Request request_;
  http::ResponderPtr responder_;
  io::Deferred start_{Callback::to<&Explainer::start>(this)};
  io::Deferred finish_{Callback::to<&Explainer::finish>(this)};
};

}  // namespace proxyd::frontend
