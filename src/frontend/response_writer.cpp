#include "frontend/response_writer.h"

#include <algorithm>

#include "request/spool_faults.h"

namespace proxyd::frontend {
namespace {

constexpr http::Fault kResponseUnreadable{http::FaultKind::spool_unreadable,
                                          "cannot read the response back from the spool", "state_dir"};

// How long a response may go at its client's pace before it is spooled after all.
constexpr Duration kLongestPacing = std::chrono::milliseconds(100);

}  // namespace

// proxyd sends its own 100 Continue, so the backend's is dropped. Other interim heads are only hints, so they
// are dropped if the client is not reading.
void ResponseWriter::send_interim_head(http::ResponseHead& head) {
  if (head.status != 100 && client_.credit(1) > 0) client_.send_head(head);
}

void ResponseWriter::send_final_head(http::ResponseHead& head, const spool::SpoolCharge& charge,
                                     const request::Bandwidth* bandwidth) {
  if (bandwidth != nullptr && !head.traits.is_duplex) {
    limiter_ = std::make_unique<BandwidthLimiter>(store_.loop(), *bandwidth, on_change_);
    may_pace_ = false;
  }
  spool_.charge_to(charge);
  spools_ = head.traits.spools;
  if (!spools_) spool_.keep_in_memory();
  client_.send_head(head);
  if (head.traits.is_relayed && head.framing.has_body && !head.traits.is_long_lived)
    expected_from_server_ = head.framing.content_length.value_or(UINT64_MAX);
}

// Without pacing, a burst of large responses would go through the disk on its way to fast clients.
size_t ResponseWriter::credit(size_t wanted, const http::Responder* responder) {
  if (!spool_.has_room()) return 0;
  wanted = std::min(wanted, store_.memory().piece_size());
  if (!spools_) return client_credit(wanted);
  if (!may_pace_ || store_.memory().is_plentiful() || !client_.reads_in_bulk()) return wanted;
  if (const size_t room = spool_.unread() > 0 ? 0 : client_.credit(wanted); room > 0) return room;
  may_pace_ = responder != nullptr && !responder->holds_up_others();
  if (!may_pace_) return wanted;
  if (!pacing_.armed()) store_.loop().arm(pacing_, kLongestPacing);
  return 0;
}

size_t ResponseWriter::client_credit(size_t wanted) {
  if (limiter_) wanted = limiter_->allowance(wanted);
  return wanted > 0 || !limiter_ ? client_.credit(wanted) : 0;
}

void ResponseWriter::stop_pacing() {
  may_pace_ = false;
  on_change_();
}

void ResponseWriter::send_data(Slice bytes) {
  // A large piece is written to the socket at once, so a fast client may have more credit straight away.
  while (spool_.unread() == 0 && !bytes.empty()) {
    const size_t room = client_credit(bytes.size());
    if (room == 0) break;
    send_to_client(bytes.take_front(room));
  }
  if (!bytes.empty()) spool_.append(std::move(bytes));
}

void ResponseWriter::note_spliced(size_t count) {
  sent_ += count;
  client_.note_spliced(count);
}

void ResponseWriter::send_end(const http::Fields& trailers) {
  expected_from_server_ = 0;
  if (spool_.unread() == 0) return client_.send_end(trailers);
  trailers_.add_copies(trailers);
  end_is_waiting_ = true;
}

// Each call sends at most kBulkSize. The ClientStream asks for more once that has been written.
std::optional<http::Fault> ResponseWriter::drain_spool() {
  size_t room = spool_.unread() > 0 ? client_credit(std::min<uint64_t>(spool_.unread(), kBulkSize)) : 0;
  while (room > 0) {
    Slice bytes = spool_.read(room);
    if (bytes.empty()) break;
    room -= bytes.size();
    send_to_client(std::move(bytes));
  }
  if (const int error = spool_.read_error(); error != 0)
    return error == spool::kEvicted ? request::kSpoolEvicted : kResponseUnreadable.with_errno(error);
  if (spool_.unread() == 0 && std::exchange(end_is_waiting_, false)) client_.send_end(trailers_);
  return {};
}

void ResponseWriter::send_to_client(Slice bytes) {
  sent_ += bytes.size();
  if (limiter_) limiter_->consume(bytes.size());
  client_.send_data(std::move(bytes));
}

}  // namespace proxyd::frontend
