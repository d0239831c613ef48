#pragma once

#include "handlers/backend/pool.h"
#include "services/dns/name_service.h"

namespace proxyd::backend {

// Keeps the board's addresses for one name up to date. A failure leaves the last good ones there, until the
// name has been denied for 30 s on end.
class DnsWatcher : Pinned {
 public:
  // `published` is called whenever the backend's servers may have changed.
  DnsWatcher(io::Loop& loop, dns::NameService& names, Pool& pool, config::Address name, Callback published);

  // At once, in place of any lookup in progress.
  void look_up();
  // Tells the board again what is known, if anything is yet.
  void republish();

 private:
  void review();
  void on_answer(const dns::NameAnswer& answer);
  void on_failure(const dns::NameAnswer& failure);
  Instant time_to_drop(const dns::NameAnswer& failure);
  void keep(const balance::NameNote& note);
  void publish();

  io::Loop& loop_;
  dns::NameService& names_;
  Pool& pool_;
  config::Address name_;
  Callback published_;
  std::vector<os::SocketAddress> addresses_;  // in order
  std::vector<os::SocketAddress> left_out_;   // those of them to which there is no route
  balance::NameNote note_;                    // as the board has it
  uint64_t changes_seen_ = 0;
  bool has_outcome_ = false;
  Duration back_off_{};  // zero unless the last lookup failed
  dns::NameService::Handle lookup_;
  Timer next_lookup_{Callback::to<&DnsWatcher::look_up>(this)};
  Timer next_review_{Callback::to<&DnsWatcher::review>(this)};
};

}  // namespace proxyd::backend
