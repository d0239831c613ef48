#pragma once

#include <string>
#include <utility>
#include <vector>

#include "fake_clock_loop.h"
#include "fake_master.h"
#include "request/handler.h"
#include "request/request_body.h"

namespace proxyd::test {

// What requests need of a worker, with an empty config unless one is given.
struct FakeWorker : Pinned {
  explicit FakeWorker(config::Config settings = {}) : config(std::move(settings)) {}

  config::Config config;
  FakeClockLoop loop;
  FakeMaster master;
  ipc::LocalWorker local_worker{master.segment, master.add_worker(0)};
  limits::AddressTable addresses{local_worker};
  io::ThreadPools pools{loop};
  telemetry::AccessLog access_log;
  request::WorkerContext context{{loop, pools, access_log, local_worker, addresses}};
  request::ConfigContext config_context{config};
};

// A client that has sent as much of its body as the test has put in `unread`.
class FakeClient final : public http::ClientStream {
 public:
  http::BodyRead read_body(size_t most) override {
    if (unread.empty()) return {has_ended ? http::BodyRead::Kind::end : http::BodyRead::Kind::wait};
    Slice bytes = Slice::copy_of(std::string_view(unread).substr(0, most));
    unread.erase(0, bytes.size());
    return {http::BodyRead::Kind::data, std::move(bytes)};
  }
  const http::Fields& request_trailers() const override { return http::no_fields(); }
  void ignore_body() override {}
  void keep_body() override {}
  bool is_overdue() const override { return false; }
  void send_head(http::ResponseHead& head) override { interim_statuses.push_back(head.status); }
  size_t credit(size_t wanted) override { return wanted; }
  void send_data(Slice /*bytes*/) override {}
  void send_end(const http::Fields& /*trailers*/) override {}
  void abort(const http::Fault& /*fault*/) override {}

  std::string unread;
  bool has_ended = true;
  std::vector<uint16_t> interim_statuses;
};

// A root request from 192.0.2.1, and the stream that records its response. It stands in for the exchange.
class FakeRequest final : Pinned, public http::Stream {
 public:
  FakeRequest(FakeWorker& worker, std::string_view method, std::string_view target,
              std::string_view authority = "example.com")
      : body(worker.context.spools, client, Callback::to<&FakeRequest::on_body_ready>(this)),
        request(worker.context, worker.config_context, connection, head, body,
                Callback::to<&FakeRequest::run_route>(this)) {
    head.method = arena.copy(method);
    head.target = arena.copy(target);
    head.authority = arena.copy(authority);
  }
  // Responders are freed by the loop, and may still refer to the request until then.
  ~FakeRequest() {
    responder_.reset();
    request.worker.loop.turn({});
  }

  // Identifies the client, once the test has set up the head and the connection.
  request::Request& begun() {
    if (request.has_begun()) return request;
    request.begin();
    PROXYD_CHECK(request.normalize_target());
    return request;
  }
  void set_body(std::string bytes) {
    head.framing = {true, bytes.size()};
    client.unread = std::move(bytes);
  }
  void run(const request::Route& route) {
    begun().set_route(route);
    run_route();
  }
  void on_body_ready() {
    if (responder_) responder_->on_body_ready();
  }

  http::BodyRead read_body(size_t most) override { return body.read(most); }
  bool rewind_body() override { return body.rewind(); }
  void send_head(http::ResponseHead& sent) override {
    request.finish_head(sent);
    status = sent.status;
    fields.add_copies(sent.fields);
  }
  size_t credit(size_t wanted) override { return wanted; }
  void send_data(Slice bytes) override { text += bytes.view(); }
  io::Socket* splice_target() override {
    ++splice_questions;
    return nullptr;
  }
  void send_end(const http::Fields& /*trailers*/) override { has_ended = true; }
  void abort(const http::Fault& cause) override {
    fault = cause;
    responder_.reset();
  }

  // The request.
  Arena arena;
  http::RequestHead head{arena};
  std::shared_ptr<request::ListenerState> listener = std::make_shared<request::ListenerState>();
  request::ClientInfo connection{.peer = os::IpAddress::parse("192.0.2.1").value(), .listener = listener};
  FakeClient client;
  request::RequestBody body;
  request::Request request;

  // The response.
  uint16_t status = 0;
  http::Fields fields{arena};
  std::string text;
  bool has_ended = false;
  std::optional<http::Fault> fault;
  int splice_questions = 0;

 private:
  void run_route() {
    responder_.reset();
    responder_ = request.make_responder(*this);
    responder_->start();
  }

  http::ResponderPtr responder_;
};

}  // namespace proxyd::test
