#include "request/request_body.h"

#include <algorithm>
#include <utility>

#include "request/spool_faults.h"

namespace proxyd::request {
namespace {

using http::Fault;
using http::FaultKind;

constexpr Fault kOverBudget{FaultKind::spool_full, "the spool has no room for the body", "buffers.disk"};
constexpr Fault kUnwritable{FaultKind::spool_unwritable, "cannot write the body to the spool", "state_dir"};
constexpr Fault kNoSpoolFolder{FaultKind::spool_unwritable,
                               "the spool's folder could not be opened, for the reason logged earlier",
                               "state_dir"};
constexpr Fault kUnreadable{FaultKind::spool_unreadable, "cannot read the body back from the spool",
                            "state_dir"};

constexpr size_t kLargestReplay = 256 * kKiB;

Fault fault_for(int write_error) {
  if (write_error == spool::kOverBudget) return kOverBudget;
  if (write_error == spool::kNoFolder) return kNoSpoolFolder;
  if (write_error == spool::kEvicted) return kSpoolEvicted;
  return write_error == spool::kOverClientsShare ? kOverSpoolShare : kUnwritable.with_errno(write_error);
}

// The unread part of a body, which can outlive the client's stream.
class ReleasedBody final : public http::BodySource {
 public:
  explicit ReleasedBody(std::unique_ptr<spool::Spool> spool) : spool_(std::move(spool)) {}

  http::BodyRead read(size_t most) override {
    if (spool_->unread() == 0) return {http::BodyRead::Kind::end};
    Slice bytes = spool_->read(most);
    return {bytes.empty() ? http::BodyRead::Kind::wait : http::BodyRead::Kind::data, std::move(bytes)};
  }
  bool has_failed() const override { return spool_->read_error() != 0; }

 private:
  std::unique_ptr<spool::Spool> spool_;
};

void send_continue(http::ClientStream& client, Arena& arena) {
  http::ResponseHead head(arena);
  head.status = 100;
  head.reason = http::reason_phrase(head.status);
  client.send_head(head);
}

}  // namespace

void RequestBody::require_whole(const BodyLimit& limit) {
  if (has_begun_) return;
  buffered_ = true;
  limit_ = limit;
}

void RequestBody::stream_without_limits(Duration longest_stall) {
  if (has_begun_) return;
  is_unlimited_ = true;
  replay_.start_keeping();
  client_.relax_deadlines(longest_stall);
}

void RequestBody::begin(const http::RequestHead& head, const BodyLimit& limit, bool buffered,
                        const spool::SpoolCharge& charge) {
  if (std::exchange(has_begun_, true)) return;
  if (!is_unlimited_ && limit.size.bytes <= limit_.size.bytes) limit_ = limit;
  declared_size_ = head.framing.content_length;
  buffered_ = (buffered_ || buffered) && !is_unlimited_ && head.framing.has_body;
  if (buffered_) limit_to_spool(charge.limit);
  if (declared_size_ > limit_.size.bytes) {
    fault_ = too_large();
    return;
  }
  if (head.expects_continue) send_continue(client_, head.fields.arena());
  if (!head.framing.has_body) return;
  spool_ = std::make_unique<spool::Spool>(store_, spool::Spool::Use::upload, on_change_);
  spool_->charge_to(charge);
  if (buffered_) return;
  spool_->discard_read_bytes();
  client_.watch_for_departure();
}

// A body that could never fit gets 413, where 429 or 503 would have its client try again for ever.
void RequestBody::limit_to_spool(ByteSize clients_share) {
  const uint64_t in_memory = config::Buffers::largest_body_in(store_.memory().limit());
  for (const auto& [room, setting, kind] :
       {BodyLimit{clients_share, "clients.per_ip.spool", FaultKind::body_over_spool_share},
        BodyLimit{store_.disk().limit(), "buffers.disk"}}) {
    if (const uint64_t most = std::max(room.bytes, in_memory); most < limit_.size.bytes)
      limit_ = {{most}, setting, kind};
  }
}

bool RequestBody::gather() {
  if (!buffered_) return true;
  while (spool_->has_room()) {
    http::BodyRead read = read_client(store_.memory().piece_size());
    if (read.kind != http::BodyRead::Kind::data) return read.kind == http::BodyRead::Kind::end;
    spool_->append(std::move(read.bytes));
  }
  note_write_error();
  return false;
}

void RequestBody::note_write_error() {
  if (const int error = spool_->write_error(); error != 0) fault_ = fault_for(error);
}

void RequestBody::spool_ahead() {
  while (spool_ && !buffered_ && !fault_ && client_.body_holds_up_others()) {
    if (!spool_->has_room()) return note_write_error();
    if (!std::exchange(held_back_, true)) client_.hold_back_body(true);
    http::BodyRead read = read_client(kBulkSize);  // already in memory
    if (read.kind != http::BodyRead::Kind::data) return;
    spool_->append(std::move(read.bytes));
  }
}

http::BodyRead RequestBody::read(size_t most) {
  if (replay_.has_unread()) return {http::BodyRead::Kind::data, replay_.read(most)};
  http::BodyRead read = read_unseen(most);
  if (!replay_.is_keeping() || read.bytes.empty()) return read;
  const size_t room = store_.memory().is_tight() ? kSmallSize : kLargestReplay;
  replay_.size() + read.bytes.size() <= room ? replay_.keep(read.bytes) : replay_.stop_keeping();
  return read;
}

http::BodyRead RequestBody::read_unseen(size_t most) {
  if (spooled() == 0) return buffered_ ? http::BodyRead{http::BodyRead::Kind::end} : read_streamed(most);
  Slice bytes = spool_->read(most);
  check_for_loss();
  return {bytes.empty() ? http::BodyRead::Kind::wait : http::BodyRead::Kind::data, std::move(bytes)};
}

void RequestBody::check_for_loss() {
  const int error = spooled() > 0 ? spool_->read_error() : 0;
  if (error != 0) fault_ = error == spool::kEvicted ? kSpoolEvicted : kUnreadable.with_errno(error);
}

http::BodyRead RequestBody::read_tunnel(size_t most) {
  spool_.reset();  // a tunnel may last for days
  http::BodyRead read = client_.read_tunnel(std::min(most, store_.memory().piece_size()));
  tunnel_bytes_ += read.bytes.size();
  return read;
}

// The client is held back until all that was spooled ahead has been read, because only then does the spool
// free its file.
http::BodyRead RequestBody::read_streamed(size_t most) {
  if (std::exchange(held_back_, false)) client_.hold_back_body(false);
  http::BodyRead read = read_client(std::min(most, store_.memory().piece_size()));
  // The server begins work at the last byte, however long an HTTP/2 client takes to end its stream.
  if (read.kind == http::BodyRead::Kind::wait && received_ == declared_size_)
    read.kind = http::BodyRead::Kind::end;
  return read;
}

// A spool that has lost its file is rewound all the same, so that the next read fails rather than ends.
bool RequestBody::rewind() {
  if (replay_.is_keeping()) replay_.rewind();
  if (!buffered_) return replay_.size() + spooled() == received_;
  if (!spool_ || !spool_->can_rewind()) return false;
  spool_->rewind();
  return spool_->read_error() == 0;
}

void RequestBody::discard() {
  replay_.stop_keeping();
  if (spool_ && !fault_ && spool_->unread() == 0) spool_->discard_read_bytes();
}

void RequestBody::on_final_head(http::BodyUse use) {
  if (use == http::BodyUse::ignored) client_.ignore_body();
  if (use == http::BodyUse::accepted) client_.keep_body();
  if (!spool_ || fault_) return;
  if (use == http::BodyUse::accepted) spool_->forbid_eviction();
  discard();
}

// The client's stream may still hold the end of a streamed body. That is one window at most, already in
// memory.
std::unique_ptr<http::BodySource> RequestBody::release(Callback on_ready) {
  if (!spool_) return nullptr;
  while (!buffered_ && !fault_) {
    http::BodyRead read = read_client(kBulkSize);
    if (read.kind == http::BodyRead::Kind::wait && received_ != declared_size_) return nullptr;
    if (read.kind != http::BodyRead::Kind::data) break;
    spool_->append(std::move(read.bytes));
  }
  check_for_loss();
  if (fault_) return nullptr;
  spool_->forbid_eviction();
  spool_->set_on_change(on_ready);
  auto body = std::make_unique<ReleasedBody>(std::move(spool_));
  if (!buffered_) body->trailers().add_copies(client_.request_trailers());
  return body;
}

http::BodyRead RequestBody::read_client(size_t most) {
  http::BodyRead read = client_.read_body(most);
  received_ += read.bytes.size();
  if (received_ <= limit_.size.bytes) return read;
  fault_ = too_large();
  return {http::BodyRead::Kind::wait};
}

}  // namespace proxyd::request
