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
  if (coding != http::Coding::identity && head.framing.has_body) coding = start_compressor(coding, head);
  if (coding != http::Coding::identity) mark_as_encoded(head, coding);
  outer().send_head(head);
}

// Returns the coding that fits in memory, which may be gzip or identity instead of `wanted`. The budget
// counts an encoder's state as soon as its Compressor exists, so this creates one and then checks the budget.
http::Coding CompressFilter::start_compressor(http::Coding wanted, const http::ResponseHead& head) {
  request::WorkerContext& worker = request().worker;
  const spool::MemoryBudget& memory = worker.spools.memory();
  const ClientKey client = request().client_key();
  const auto make = [&](http::Coding coding) {
    compressor_ = std::make_unique<Compressor>(worker.loop, worker.pools.cpu,
                                               EncoderParams(coding, head.framing.content_length),
                                               Callback::to<&CompressFilter::on_batch>(this), client);
    return coding;
  };
  http::Coding coding = make(wanted);
  // gzip needs by far the least memory, which leaves room to compress a page's other resources.
  if (!memory.is_plentiful() && http::AcceptEncoding(request().head.fields).weight(http::Coding::gzip) > 0)
    coding = make(http::Coding::gzip);
  UsageTracker& encoders = worker.spools.encoders();
  encoders.set(*compressor_, client, 1);
  // When memory is tight, only a client with far fewer encoders than the heaviest client gets another.
  const bool is_light_client =
      may_preempt(encoders.largest()->amount(), UsageTracker::client_total(*compressor_));
  if (is_light_client ? !memory.is_nearly_gone() : !memory.is_tight()) return coding;
  compressor_.reset();
  return http::Coding::identity;
}

size_t CompressFilter::credit(size_t wanted) {
  if (compressor_ && compressor_->backlog() >= request().worker.spools.memory().piece_size()) return 0;
  return outer().credit(wanted);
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
