#pragma once

#include "http/stream.h"
#include "net/spool.h"

namespace proxyd::proxy {

inline constexpr http::Fault kOverSpoolShare =
    http::client_fault(429, "this address has too much in the spool", "clients.per_ip.spool");

// A request's body on its way from the client to whatever answers: gathered whole first, or passed straight
// through.
class Upload {
 public:
  // `on_change` means that gather() or read() may get further.
  Upload(net::SpoolStore& store, http::Stream& client, Callback on_change)
      : memory_(store.memory()), client_(client), spool_(store, net::Spool::Use::upload, on_change) {}

  void charge_to(const net::SpoolCharge& charge) { spool_.charge_to(charge); }
  void begin(const http::Framing& framing, ByteSize limit, bool buffered);
  // Spools what the client has sent. True once that is the whole body.
  bool gather();
  // Spools what a streamed body has sent, as far as that holds up other requests.
  void set_aside();
  http::BodyRead read(size_t most);
  bool rewind();

  bool is_buffered() const { return buffered_; }
  uint64_t size() const { return received_; }
  // Check after each call above.
  const std::optional<http::Fault>& fault() const { return fault_; }

 private:
  http::BodyRead read_streamed(size_t most);
  http::BodyRead read_client(size_t most);
  void note_write_error();

  net::MemoryBudget& memory_;
  http::Stream& client_;
  net::Spool spool_;
  ByteSize limit_;
  std::optional<uint64_t> declared_size_;
  uint64_t received_ = 0;
  bool buffered_ = false;
  bool held_back_ = false;
  std::optional<http::Fault> fault_;
};

}  // namespace proxyd::proxy
