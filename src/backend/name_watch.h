#pragma once

#include "backend/pool.h"
#include "net/resolver.h"

namespace proxyd::backend {

// Keeps the board's addresses for one name up to date. A failure leaves the last good ones there.
class NameWatch : Pinned {
 public:
  // `published` is called whenever the backend's servers may have changed.
  NameWatch(io::Loop& loop, net::Resolver& resolver, Pool& pool, config::Address name, Callback published);

  // At once, in place of any lookup in progress.
  void look_up();
  // Tells the board again what is known, if anything is yet.
  void republish();

 private:
  void on_answer(const net::NameAnswer& answer);
  void on_failure(const Error& error);
  void publish();

  io::Loop& loop_;
  net::Resolver& resolver_;
  Pool& pool_;
  config::Address name_;
  Callback published_;
  std::vector<os::SocketAddress> addresses_;  // in order
  bool has_outcome_ = false;
  Duration back_off_{};  // zero unless the last lookup failed
  net::Resolver::Claim lookup_;
  Timer next_lookup_{Callback::to<&NameWatch::look_up>(this)};
};

}  // namespace proxyd::backend
