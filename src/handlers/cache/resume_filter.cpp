#include "handlers/cache/resume_filter.h"

#include "services/cache/checksum.h"

namespace proxyd::cache {
namespace {

constexpr http::Fault kCannotResume{http::FaultKind::response_incomplete,
                                    "the cached response broke off, and could not be fetched again as it was",
                                    "routes[].cache"};

uint32_t signature_of(const http::ResponseHead& head) {
  uint32_t signature = head.status;
  for (const std::string_view name :
       {"ETag", "Last-Modified", "Content-Type", "Content-Encoding", "Content-Range"})
    signature = checksum(signature + 1, head.fields.joined(name));
  return signature;
}

}  // namespace

void ResumeFilter::start() {
  set_inner(make_attempt());
  inner().start();
}

void ResumeFilter::on_half_closed() {
  is_half_closed_ = true;
  Filter::on_half_closed();
}

void ResumeFilter::resume() {
  if (!keeps_track_ || ++resumes_ > kMostResumes) return outer().abort(kCannotResume);
  request().may_reroute = false;
  repeated_ = {};
  is_repeating_ = true;
  set_inner(nullptr);
  ResumeFilter::start();
  if (is_half_closed_) Filter::on_half_closed();
}

void ResumeFilter::send_head(http::ResponseHead& head) {
  if (is_resuming()) {
    if (!head.is_interim() && !matches_first_head(head)) outer().abort(kCannotResume);
    return;
  }
  if (!keeps_track_) return outer().send_head(head);
  const http::EncodedCopy* copy = head.traits.encoded_copy;
  first_status_ = head.status;
  signature_ = signature_of(head);
  length_ = head.framing.content_length;
  outer().send_head(head);
  if (copy == nullptr || !copy->is_taken) return;
  taken_copy_ = *copy;
  length_ = copy->size;
}

bool ResumeFilter::matches_first_head(http::ResponseHead& head) const {
  std::optional<uint64_t> length = head.framing.content_length;
  if (taken_copy_) {
    http::EncodedCopy* copy = head.traits.encoded_copy;
    if (copy == nullptr || copy->coding != taken_copy_->coding) return false;
    copy->is_taken = true;
    length = copy->size;
  }
  return signature_of(head) == signature_ && (!length || !length_ || length == length_);
}

size_t ResumeFilter::credit(size_t wanted) {
  if (!is_repeating_ || repeated_.size == sent_.size) return outer().credit(wanted);
  return std::min(wanted, request().worker.spools.memory().piece_size());
}

// Returns false if the bytes differ from those that were sent.
bool ResumeFilter::skip_what_was_sent(Slice& bytes) {
  const Slice known = bytes.take_front(sent_.size - repeated_.size);
  repeated_ = {repeated_.size + known.size(), checksum(repeated_.checksum, known.view())};
  is_repeating_ = repeated_.size < sent_.size;
  return is_repeating_ || repeated_.checksum == sent_.checksum;
}

void ResumeFilter::send_data(Slice bytes) {
  if (is_repeating_ && !skip_what_was_sent(bytes)) return outer().abort(kCannotResume);
  if (bytes.empty()) return;
  if (keeps_track_) sent_ = {sent_.size + bytes.size(), checksum(sent_.checksum, bytes.view())};
  if (length_ && sent_.size > *length_) return outer().abort(kCannotResume);
  outer().send_data(std::move(bytes));
}

void ResumeFilter::send_end(const http::Fields& trailers) {
  const bool is_short = (is_repeating_ && repeated_.size < sent_.size) || (length_ && sent_.size != *length_);
  is_resuming() && is_short ? outer().abort(kCannotResume) : outer().send_end(trailers);
}

}  // namespace proxyd::cache
