#include "handlers/cache/answer.h"

#include "handlers/cache/conditional.h"
#include "protocol/http/cache_control.h"

namespace proxyd::cache {

// The route's changes to Location and to cookies depend on the request, so they are not stored.
void Answer::send(Content content, const StatusReport& report) {
  http::ResponseHead& head = content_.emplace(std::move(content)).head;
  if (request_.backend_head_editor != nullptr) request_.backend_head_editor->edit(request_, head);
  if (!stream_.is_resuming()) request_.cache = report.result;
  report.add_to(head.fields);
  if (cached_.compress != nullptr && content_->original && !content_->parts && head.framing.has_body)
    look_for_encoded_copy();
  advance();
}

void Answer::send_stored(const StoredHead& stored, Reader& reader, StatusReport report) {
  auto& head = request_.arena().make<http::ResponseHead>(request_.arena());
  stored.copy_to(head);
  head.framing.content_length = stored.length;
  const WallTime now = request_.worker.loop.wall_time();
  report.time_left = stored.freshness.time_left(now);
  send_stored(head, reader, stored.freshness.age(now), report);
}

void Answer::send_stored(http::ResponseHead& head, Reader& reader, Duration age, const StatusReport& report) {
  const bool is_complete = reader.size().has_value();
  const std::optional<uint64_t> size = is_complete ? reader.size() : head.framing.content_length;
  head.framing = {size != 0U && !request_.upstream_head->is_head(), size};
  if (!http::status_allows_body(head.status)) head.framing = {};
  head.traits = {.is_relayed = !is_complete};
  const auto seconds = std::min(std::chrono::floor<std::chrono::seconds>(age), http::kLongestDelta);
  head.fields.add({"Age", request_.arena().copy(Digits(seconds.count()).view()), http::FieldId::other});
  Content content{head, reader, narrow(request_, cached_.facts, head)};
  if (size) content.original = {slot_.key, reader.version(), *size, is_complete};
  content.may_be_lost = !reader.is_copy();
  send(std::move(content), report);
}

void Answer::look_for_encoded_copy() {
  const http::Coding coding = compress::coding_for(*cached_.compress, request_.head, content_->head);
  if (coding == http::Coding::identity) return;
  encoded_ = std::make_unique<EncodedLookup>(request_, slot_, *content_->original, coding,
                                             Callback::to<&Answer::advance>(this));
}

void Answer::stop() {
  is_stopped_ = true;
  sender_.stop();
  encoded_.reset();
}

void Answer::advance() {
  if (!content_ || is_stopped_) return;
  if (!has_sent_head_) send_head();
  if (!sender_.is_sending()) return;
  http::Stream& stream = stream_;
  const BodySender::Status status = sender_.pump(stream);
  if (status == BodySender::Status::lost) return stream_.resume();
  if (status != BodySender::Status::done) return;
  has_ended_ = true;
  stream.send_end(content_->trailers != nullptr ? *content_->trailers : http::no_fields());
}

void Answer::send_head() {
  const Progress progress = encoded_ ? encoded_->check() : Progress::lost;
  if (progress == Progress::wait) return;
  if (progress == Progress::lost) encoded_.reset();
  http::ResponseHead& head = content_->head;
  http::EncodedCopy copy;
  if (encoded_) {
    copy = {encoded_->coding(), *encoded_->reader().size()};
    head.traits.encoded_copy = &copy;
  }
  if (content_->may_be_lost || (encoded_ && !encoded_->reader().is_copy())) stream_.keep_track();
  const http::Framing framing = head.framing;
  has_sent_head_ = true;
  http::Stream& stream = stream_;
  stream.send_head(head);
  if (is_stopped_) return;
  if (copy.is_taken) return sender_.send_whole(encoded_->reader(), copy.size);
  encoded_.reset();
  if (content_->parts) return sender_.send_parts(content_->source, std::move(*content_->parts));
  sender_.send_whole(content_->source, framing.has_body ? framing.content_length : 0);
}

}  // namespace proxyd::cache
