#include "handlers/cache/body_sender.h"

namespace proxyd::cache {

void BodySender::send_whole(Source& source, std::optional<uint64_t> size) {
  source_ = &source;
  range_ = {0, size.value_or(kUntilEnd)};
}

void BodySender::send_parts(Source& source, std::vector<http::BodyPart> parts) {
  source_ = &source;
  parts_ = std::move(parts);
}

void BodySender::stop() {
  source_ = nullptr;
  again_.cancel();
}

BodySender::Status BodySender::finish(Status status) {
  stop();
  return status;
}

BodySender::Status BodySender::pump(http::Stream& stream) {
  for (size_t sent = 0; is_sending();) {
    if (range_.length == 0) {
      if (next_part_ == parts_.size()) return finish(Status::done);
      const http::BodyPart& part = parts_[next_part_++];
      range_ = part.range;
      if (!part.text.empty()) stream.send_data(Slice::copy_of(part.text));
      continue;
    }
    if (sent >= kBulkSize) {
      loop_.defer(again_);
      break;
    }
    const size_t credit = stream.credit(std::min<uint64_t>(range_.length, kBulkSize));
    if (credit == 0 || !is_sending()) break;
    Read read = source_->read(range_.offset, credit);
    if (read.kind == Read::Kind::wait) break;
    if (read.kind != Read::Kind::data)
      return finish(read.kind == Read::Kind::end && range_.length == kUntilEnd ? Status::done : Status::lost);
    const size_t size = read.bytes.size();
    range_ = {range_.offset + size, range_.length == kUntilEnd ? kUntilEnd : range_.length - size};
    sent += size;
    stream.send_data(std::move(read.bytes));
  }
  return Status::sending;
}

}  // namespace proxyd::cache
