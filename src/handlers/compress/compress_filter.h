#pragma once

#include <memory>

#include "handlers/compress/compressor.h"
#include "handlers/compress/negotiation.h"
#include "request/filter.h"

namespace proxyd::compress {

// Compresses a response if the request and the response both allow it. The spool comes
// after this filter, so it holds compressed bytes, and the encoder is freed without waiting for a slow
// client.
class CompressFilter final : public request::Filter {
 public:
  CompressFilter(request::Request& request, http::Stream& stream, const Compress& settings)
      : Filter(request, stream), settings_(settings), trailers_(request.arena()) {}

 private:
  void cancel() override;

  bool allows_splice() const override { return !compressor_; }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override;
  void send_data(Slice bytes) override;
  void send_end(const http::Fields& trailers) override;

  http::Coding start_compressor(http::Coding wanted, const http::ResponseHead& head);
  void on_batch();

  const Compress& settings_;
  std::unique_ptr<Compressor> compressor_;  // reset after its last output
  http::Fields trailers_;                   // held until that output is sent
};

}  // namespace proxyd::compress
