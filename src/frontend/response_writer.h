#pragma once

#include <memory>
#include <optional>

#include "frontend/bandwidth_limiter.h"
#include "protocol/http/client_stream.h"
#include "services/spool/spool.h"

namespace proxyd::frontend {

// Writes one response to the client. The body goes out as it arrives, and what the client cannot take yet is
// spooled. The functions that http::Stream also has mean the same as there.
class ResponseWriter {
 public:
  // `on_change` means that drain_spool() may get further, and that credit() may have grown.
  ResponseWriter(spool::SpoolStore& store, http::ClientStream& client, Arena& arena, Callback on_change)
      : store_(store),
        client_(client),
        on_change_(on_change),
        spool_(store, spool::Spool::Use::download, on_change),
        trailers_(arena) {}

  void send_interim_head(http::ResponseHead& head);
  // `bandwidth` is null for no limit.
  void send_final_head(http::ResponseHead& head, const spool::SpoolCharge& charge,
                       const request::Bandwidth* bandwidth);
  // `responder` is whoever is asking, and may be null.
  size_t credit(size_t wanted, const http::Responder* responder);
  void send_data(Slice bytes);
  io::Socket* splice_target() { return spool_.unread() > 0 || limiter_ ? nullptr : client_.splice_target(); }
  void note_spliced(size_t count);
  void send_end(const http::Fields& trailers);
  // Sends the client what it has room for. After a fault, the rest of the body is lost.
  [[nodiscard]] std::optional<http::Fault> drain_spool();

  // The client has been given all that there is so far, and a server still owes the rest.
  bool is_waiting_for_server() const { return sent_ < expected_from_server_ && spool_.unread() == 0; }
  uint64_t bytes_sent() const { return sent_; }
  spool::Spool& spool() { return spool_; }

 private:
  size_t client_credit(size_t wanted);
  void stop_pacing();
  void send_to_client(Slice bytes);

  spool::SpoolStore& store_;
  http::ClientStream& client_;
  Callback on_change_;
  spool::Spool spool_;
  http::Fields trailers_;  // held until the spool is empty
  std::unique_ptr<BandwidthLimiter> limiter_;
  uint64_t sent_ = 0;
  // The size of a relayed body that is not long-lived, or UINT64_MAX if it is unknown. It is 0 once the body
  // has ended.
  uint64_t expected_from_server_ = 0;
  bool spools_ = true;
  bool may_pace_ = true;
  bool end_is_waiting_ = false;
  Timer pacing_{Callback::to<&ResponseWriter::stop_pacing>(this)};
};

}  // namespace proxyd::frontend
