#pragma once

#include "handlers/jobs/link/inquiry.h"
#include "services/control/json.h"

namespace proxyd::jobs {

// A responder that asks the runner.
class JobResponder : public http::Responder, protected Inquirer, public io::Disposable {
 public:
  void on_body_ready() override { inquiry_.resume(); }
  void on_credit() override { inquiry_.resume(); }

 protected:
  JobResponder(Links& links, http::Stream& stream, bool is_head)
      : loop_(links.loop), stream_(&stream), is_head_(is_head), inquiry_(links, *this) {}

  http::BodyRead read_body(size_t most) override { return stream_->read_body(most); }
  void rewind_body() override { stream_->rewind_body(); }
  size_t credit(size_t wanted) override { return stream_->credit(wanted); }
  void on_body(Slice bytes, bool is_last) override;
  void on_failed(const Error& error) override;

  // Sends head_. Unless that ends the response, the rest is for on_body().
  void send_head(uint64_t body_size);
  // Sends head_ with this status, and the body.
  void send_json(uint16_t status, const control::Json& body);
  void refuse(const http::Fault& fault) { stream_->abort(fault); }

  Inquiry& inquiry() { return inquiry_; }
  http::ResponseHead& head() { return head_; }

 private:
  void cancel() override;

  io::Loop& loop_;
  http::Stream* stream_;  // null once cancelled
  bool is_head_;
  InlineArena<512> arena_;
  http::ResponseHead head_{arena_};
  Inquiry inquiry_;
};

}  // namespace proxyd::jobs
