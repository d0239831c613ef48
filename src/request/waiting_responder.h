#pragma once

#include "request/filter.h"

namespace proxyd::request {

// A responder that waits for something, and then runs the rest of the chain in its own place. `Base` is
// ForwardingResponder, or a class derived from it.
template <class Base = ForwardingResponder>
class WaitingResponder : public Base {
 public:
  void on_half_closed() override {
    half_closed_ = true;
    Base::on_half_closed();
  }

 protected:
  template <class... Arguments>
  WaitingResponder(HandlerChain next, Request& request, http::Stream& stream, Arguments&&... arguments)
      : Base(request, stream, std::forward<Arguments>(arguments)...), next_(next) {}

  // Any inner responder is cancelled.
  void run_rest_of_chain() {
    this->set_inner(nullptr);
    this->set_inner(next_(this->request(), this->outer()));
    this->inner().start();
    if (half_closed_) ForwardingResponder::on_half_closed();
  }

 private:
  HandlerChain next_;
  bool half_closed_ = false;
};

}  // namespace proxyd::request
