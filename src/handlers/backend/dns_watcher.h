#pragma once

#include "handlers/backend/pool.h"
#include "services/dns/name_service.h"

namespace proxyd::backend {

// Keeps the SharedBackend's addresses for one name up to date. After a failed lookup the last good addresses
// stay, until the name has been reported as nonexistent for 30 s without a break.
class DnsWatcher : Pinned {
 public:
  // `published` is called whenever the backend's servers may have changed.
  DnsWatcher(io::Loop& loop, dns::NameService& names, Pool& pool, config::Address name, Callback published);

  // Starts a lookup at once, replacing any that is in progress.
  void look_up();
  // Gives the SharedBackend the addresses again, unless no lookup has finished yet.
  void republish();

 private:
  void review();
  void on_answer(const dns::NameAnswer& answer);
  void on_failure(const dns::NameAnswer& failure);
  Instant time_to_drop(const dns::NameAnswer& failure);
  void save_dns_state(const balance::DnsState& state);
  void publish();

  io::Loop& loop_;
  dns::NameService& names_;
  Pool& pool_;
  config::Address name_;
  Callback published_;
  std::vector<os::SocketAddress> addresses_;  // sorted
  std::vector<os::SocketAddress> left_out_;   // the addresses that have no route
  balance::DnsState dns_state_;               // a copy of the SharedBackend's
  uint64_t changes_seen_ = 0;
  bool has_outcome_ = false;
  Duration back_off_{};  // zero unless the last lookup failed
  dns::NameService::Handle lookup_;
  Timer next_lookup_{Callback::to<&DnsWatcher::look_up>(this)};
  Timer next_review_{Callback::to<&DnsWatcher::review>(this)};
};

}  // namespace proxyd::backend
