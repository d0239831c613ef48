#include "handlers/compress/compress_filter.h"

namespace proxyd::compress {
namespace {

constexpr http::Fault kCannotCompress{http::FaultKind::internal, "cannot compress the response", "compress"};

}  // namespace

void CompressFilter::cancel() {
  compressor_.reset();
  Filter::cancel();
}

void CompressFilter::send_head(http::ResponseHead& head) {
  http::Coding coding = negotiate(settings_, request().head, head);
  if (http::EncodedCopy* copy = head.traits.encoded_copy; copy != nullptr && copy->coding == coding) {
    copy->is_taken = true;
    mark_as_encoded(head, coding);
    head.framing.content_length = copy->size;
    return outer().send_head(head);
  }
  if (coding != http::Coding::identity && head.framing.has_body) coding = start_compressor(coding, head);
  if (coding != http::Coding::identity) mark_as_encoded(head, coding);
  outer().send_head(head);
}

// Returns `wanted` if the budget has room for it. Otherwise gzip comes first, since it has by far the
// smallest history, and loses least without one.
http::Coding CompressFilter::start_compressor(http::Coding wanted, const http::ResponseHead& head) {
  request::WorkerContext& worker = request().worker;
  const auto make = [&](http::Coding coding) {
    compressor_ = std::make_unique<Compressor>(
        worker.loop, worker.pools.cpu, worker.spools.memory(), worker.spools.histories(),
        EncoderParams(coding, head.framing.content_length), Callback::to<&CompressFilter::on_batch>(this),
        request().client_key());
    return coding;
  };
  if (make(wanted) == http::Coding::gzip) return wanted;
  const http::AcceptEncoding accepted(request().head.fields);
  const bool accepts_gzip = accepted.weight(http::Coding::gzip) > 0;
  if (compressor_->reserve(accepts_gzip)) return wanted;
  if (accepts_gzip) return make(http::Coding::gzip);
  if (accepted.weight(http::Coding::br) > 0) return make(http::Coding::br);
  compressor_.reset();
  return http::Coding::identity;
}

size_t CompressFilter::credit(size_t wanted) {
  if (compressor_) wanted = std::min(wanted, compressor_->room());
  return wanted > 0 ? outer().credit(wanted) : 0;
}

void CompressFilter::send_data(Slice bytes) {
  compressor_ ? compressor_->add(std::move(bytes)) : outer().send_data(std::move(bytes));
}

void CompressFilter::send_end(const http::Fields& trailers) {
  if (!compressor_) return outer().send_end(trailers);
  trailers_.add_copies(trailers);
  compressor_->end();
}

void CompressFilter::on_batch() {
  if (compressor_->take_failure()) return outer().abort(kCannotCompress);
  Slice output = compressor_->take_output();
  const bool is_finished = compressor_->is_finished();
  if (is_finished) compressor_.reset();
  if (!output.empty()) outer().send_data(std::move(output));
  if (is_finished && !is_cancelled()) outer().send_end(trailers_);
  on_credit();
}

}  // namespace proxyd::compress
