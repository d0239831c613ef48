#include "handlers/cache/encoding_job.h"

namespace proxyd::cache {

EncodingJob::EncodingJob(request::WorkerContext& worker, CacheContext& context, Order& order)
    : loop_(worker.loop),
      context_(context),
      store_(order.store),
      marker_(order.marker),
      fill_(*store_, std::move(order.claim), Callback::to<&EncodingJob::advance_soon>(this)),
      compressor_(std::in_place, worker.loop, worker.pools.cpu, worker.spools.memory(),
                  worker.spools.histories(), order.params, Callback::to<&EncodingJob::advance>(this),
                  order.client) {
  source_.open(std::move(order.source));
  ++context_.encodings;
  context_.work.push_back(*this);
}

bool EncodingJob::start(request::WorkerContext& worker, CacheContext& context, Order order) {
  auto* job = new EncodingJob(worker, context, order);
  // A poor result would be sent many times.
  if (!job->compressor_->reserve(/*has_alternative=*/false) ||
      job->fill_.begin(0, 0, std::move(order.head), std::nullopt) != Fill::Refusal::none) {
    job->drop();
    return false;
  }
  job->advance_soon();
  return true;
}

void EncodingJob::drop() {
  const Fill::Refusal refusal = fill_.refusal();
  if (refusal == Fill::Refusal::too_large || refusal == Fill::Refusal::no_room)
    store_->markers().set(marker_, loop_.now());
  advance_.cancel();
  compressor_.reset();
  source_.close();
  fill_.end(State::ended);
  ListNode<BackgroundWork>::unlink();
  --context_.encodings;
  loop_.dispose(this);
}

void EncodingJob::advance() {
  if (compressor_) {
    if (compressor_->take_failure()) return drop();
    fill_.append(compressor_->take_output());
    if (compressor_->is_finished()) {
      compressor_.reset();
      fill_.finish();
    }
  }
  if (fill_.is_over()) return drop();
  if (compressor_) feed();
}

void EncodingJob::feed() {
  while (!has_read_all_ && fill_.backlog() < kBulkSize && compressor_->room() > 0) {
    const Progress head = source_.load_head();
    Read read =
        head == Progress::ready ? source_.read(offset_, std::min(compressor_->room(), kBulkSize)) : Read();
    if (head == Progress::lost || read.kind == Read::Kind::lost) return drop();
    if (read.kind == Read::Kind::wait) return;
    offset_ += read.bytes.size();
    has_read_all_ = read.kind == Read::Kind::end;
    has_read_all_ ? compressor_->end() : compressor_->add(std::move(read.bytes));
  }
}

}  // namespace proxyd::cache
