#include "proxy/upload.h"

#include <algorithm>
#include <utility>

namespace proxyd::proxy {
namespace {

using http::Fault;
using Kind = http::BodyRead::Kind;

constexpr Fault kTooLarge = http::client_fault(413, "the body is too large", "max_body");
constexpr Fault kOverBudget{503, "proxy_internal_error", "the spool has no room for the body",
                            "buffers.disk"};
constexpr Fault kUnwritable{503, "proxy_internal_error", "cannot write the body to the spool", "state_dir"};
constexpr Fault kUnreadable{500, "proxy_internal_error", "cannot read the body back from the spool",
                            "state_dir"};

Fault fault_for(int write_error) {
  if (write_error == net::kOverBudget) return kOverBudget;
  return write_error == net::kOverClientsShare ? kOverSpoolShare : kUnwritable.with_errno(write_error);
}

}  // namespace

http::BodyRead ReleasedBody::read(size_t most) {
  if (spool_->unread() == 0) return {Kind::end};
  Slice bytes = spool_->read(most);
  return {bytes.empty() ? Kind::wait : Kind::data, std::move(bytes)};
}

void Upload::begin(const http::Framing& framing, ByteSize limit, bool buffered) {
  limit_ = limit;
  declared_size_ = framing.content_length;
  buffered_ = buffered && framing.has_body;
  if (framing.content_length > limit.bytes) fault_ = kTooLarge;
  if (!framing.has_body) return;
  spool_ = std::make_unique<net::Spool>(store_, net::Spool::Use::upload, on_change_);
  if (charge_) spool_->charge_to(*charge_);
  if (!buffered_) spool_->forget_what_is_read();
}

bool Upload::gather() {
  if (!buffered_) return true;
  while (spool_->has_room()) {
    http::BodyRead read = read_client(store_.memory().piece_size());
    if (read.kind != Kind::data) return read.kind == Kind::end;
    spool_->append(std::move(read.bytes));
  }
  note_write_error();
  return false;
}

void Upload::note_write_error() {
  if (const int error = spool_->write_error(); error != 0) fault_ = fault_for(error);
}

void Upload::set_aside() {
  while (spool_ && !fault_ && client_.body_holds_up_others()) {
    if (!spool_->has_room()) return note_write_error();
    if (!std::exchange(held_back_, true)) client_.hold_back_body(true);
    http::BodyRead read = read_client(kBulkSize);  // already in memory
    if (read.kind != Kind::data) return;
    spool_->append(std::move(read.bytes));
  }
}

http::BodyRead Upload::read(size_t most) {
  if (spooled() == 0) return buffered_ ? http::BodyRead{Kind::end} : read_streamed(most);
  Slice bytes = spool_->read(most);
  if (spool_->read_error() != 0) fault_ = kUnreadable.with_errno(spool_->read_error());
  return {bytes.empty() ? Kind::wait : Kind::data, std::move(bytes)};
}

// The client waits until all that was set aside has gone, since only then does the spool free its file.
http::BodyRead Upload::read_streamed(size_t most) {
  if (std::exchange(held_back_, false)) client_.hold_back_body(false);
  http::BodyRead read = read_client(std::min(most, store_.memory().piece_size()));
  // The server begins work at the last byte, however long an HTTP/2 client takes to end its stream.
  if (read.kind == Kind::wait && received_ == declared_size_) read.kind = Kind::end;
  return read;
}

bool Upload::rewind() {
  if (buffered_) spool_->rewind();
  return buffered_ || spooled() == received_;
}

// Of a streamed body, the client's side may still hold the end: a window's worth at most, already in memory.
std::unique_ptr<ReleasedBody> Upload::release(Callback on_ready) {
  if (!spool_) return nullptr;
  while (!buffered_ && !fault_) {
    http::BodyRead read = read_client(kBulkSize);
    if (read.kind == Kind::wait && received_ != declared_size_) return nullptr;
    if (read.kind != Kind::data) break;
    spool_->append(std::move(read.bytes));
  }
  if (fault_) return nullptr;
  spool_->set_on_change(on_ready);
  return std::make_unique<ReleasedBody>(std::move(spool_));
}

http::BodyRead Upload::read_client(size_t most) {
  http::BodyRead read = client_.read_body(most);
  received_ += read.bytes.size();
  if (received_ <= limit_.bytes) return read;
  fault_ = kTooLarge;
  return {Kind::wait};
}

}  // namespace proxyd::proxy
