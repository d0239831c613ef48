#pragma once

#include <tuple>
#include <utility>

#include "core/base/recycler.h"
#include "request/handler.h"

namespace proxyd::request {

// A responder that owns an inner one, and passes every call on to it. There may be no inner one yet.
class ForwardingResponder : public http::Responder, public io::Disposable, public Pooled {
 public:
  void set_inner(http::ResponderPtr inner) { inner_ = std::move(inner); }

  void start() override { inner_->start(); }
  void on_body_ready() override {
    if (inner_) inner_->on_body_ready();
  }
  void on_credit() override {
    if (inner_) inner_->on_credit();
  }
  void on_half_closed() override {
    if (inner_) inner_->on_half_closed();
  }
  bool is_queued() const override { return inner_ && inner_->is_queued(); }
  bool holds_up_others() const override { return inner_ && inner_->holds_up_others(); }

 protected:
  ForwardingResponder(Request& request, http::Stream& outer) : request_(request), outer_(&outer) {}

  // An override stops its own work, and then calls this.
  void cancel() override {
    inner_.reset();  // first, since the inner responder may still ask the stream for the body
    outer_ = nullptr;
    request_.worker.loop.dispose(this);
  }

  Request& request() const { return request_; }
  // Any call to the outer stream may cancel this responder, so check is_cancelled() between two calls.
  http::Stream& outer() const { return *outer_; }
  bool is_cancelled() const { return outer_ == nullptr; }
  bool has_inner() const { return inner_ != nullptr; }
  http::Responder& inner() const { return *inner_; }

 private:
  Request& request_;
  http::Stream* outer_;
  http::ResponderPtr inner_;
};

// Sits between a responder and its stream. It is the inner responder's stream, and the outer stream's
// responder. It forwards every call, so a filter overrides only what it changes.
class Filter : public ForwardingResponder, public http::Stream {
 protected:
  using ForwardingResponder::ForwardingResponder;

  // Spliced bytes never pass through send_data(), so splicing is refused unless the filter allows it here.
  virtual bool allows_splice() const { return false; }

  http::BodyRead read_body(size_t most) override { return outer().read_body(most); }
  const http::Fields& request_trailers() const override { return outer().request_trailers(); }
  http::BodyRead read_tunnel(size_t most) override { return outer().read_tunnel(most); }
  void ignore_body() override { outer().ignore_body(); }
  std::unique_ptr<http::BodySource> release_body(Callback on_ready) override {
    return outer().release_body(on_ready);
  }
  bool rewind_body() override { return outer().rewind_body(); }
  void discard_body() override { outer().discard_body(); }
  void on_queued() override { outer().on_queued(); }
  void send_head(http::ResponseHead& head) override { outer().send_head(head); }
  size_t credit(size_t wanted) override { return outer().credit(wanted); }
  void send_data(Slice bytes) override { outer().send_data(std::move(bytes)); }
  io::Socket* splice_target() final { return allows_splice() ? outer().splice_target() : nullptr; }
  void note_spliced(size_t count) final { outer().note_spliced(count); }
  void send_end(const http::Fields& trailers) override { outer().send_end(trailers); }
  void abort(const http::Fault& fault) override { outer().abort(fault); }
};

// Makes a `FilterType(request, stream, arguments...)` around the rest of the chain.
template <class FilterType, class... Arguments>
http::ResponderPtr make_filter(Request& request, http::Stream& stream, HandlerChain next,
                               Arguments&&... arguments) {
  auto* filter = new FilterType(request, stream, std::forward<Arguments>(arguments)...);
  filter->set_inner(next(request, *filter));
  return http::ResponderPtr(filter);
}

// The handler for a filter that every request of its route gets. The settings outlive the handler.
template <class FilterType, class... Settings>
class FilterHandler final : public Handler {
 public:
  explicit FilterHandler(const Settings&... settings) : settings_(settings...) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    const auto make = [&](const auto&... settings) {
      return make_filter<FilterType>(request, stream, next, settings...);
    };
    return std::apply(make, settings_);
  }

 private:
  std::tuple<const Settings&...> settings_;
};

// Removes some of the request's trailers, whether the responder reads them from the stream or takes them
// along with the rest of the body.
class TrailerFilter : public Filter {
 protected:
  using Filter::Filter;

  virtual void remove_unwanted(http::Fields& trailers) const = 0;

 private:
  bool allows_splice() const final { return true; }

  const http::Fields& request_trailers() const final {
    const http::Fields& sent = outer().request_trailers();
    if (sent.empty()) return sent;
    http::Fields& kept = sent.copy_in_arena();
    remove_unwanted(kept);
    return kept;
  }

  std::unique_ptr<http::BodySource> release_body(Callback on_ready) final {
    std::unique_ptr<http::BodySource> body = outer().release_body(on_ready);
    if (body) remove_unwanted(body->trailers());
    return body;
  }
};

}  // namespace proxyd::request
