#pragma once

#include <memory>
#include <optional>

#include "config/route.h"
#include "handlers/compress/compressor.h"
#include "protocol/http/stream.h"
#include "services/spool/spool.h"

namespace proxyd::frontend {

// A response's body on its way to the client. It goes out as it arrives; what the client cannot take yet is
// spooled.
class Download {
 public:
  // `on_change` means that advance() may get further, and credit() may have grown.
  Download(spool::SpoolStore& store, http::Stream& client, Arena& arena, Callback on_change)
      : store_(store),
        client_(client),
        spool_(store, spool::Spool::Use::download, on_change),
        on_change_(on_change),
        trailers_(arena) {}

  void charge_to(const spool::SpoolCharge& charge) { spool_.charge_to(charge); }
  // From here on, the producer goes at the client's speed.
  void stop_spooling();

  // Compresses what is added from here on, if this response and its request allow it, and changes `head` to
  // suit. Nothing that it is given need outlast the call.
  void compress(const config::Compress& settings, const http::RequestHead& request, http::ResponseHead& head,
                io::ThreadPool& cpu);

  size_t credit(size_t wanted);
  void add(Slice bytes);
  // As in http::Stream.
  io::Socket* splice_target();
  void note_spliced(size_t count);
  void end(const http::Fields& trailers);
  // Sends the client what it has room for. After a fault, the rest of the body is lost.
  [[nodiscard]] std::optional<http::Fault> advance();

  uint64_t bytes_sent() const { return sent_; }
  spool::Spool& spool() { return spool_; }

 private:
  void deliver(Slice bytes);
  void collect_compressed();
  void send(Slice bytes);

  spool::SpoolStore& store_;
  http::Stream& client_;
  spool::Spool spool_;
  Callback on_change_;
  std::unique_ptr<compress::Compressor> compressor_;  // until it has given its last byte
  http::Fields trailers_;
  uint64_t sent_ = 0;
  bool spooling_ = true;
  bool end_is_waiting_ = false;
};

}  // namespace proxyd::frontend
