#include "frontend/download.h"

#include <algorithm>

#include "frontend/spool_faults.h"
#include "handlers/compress/negotiation.h"

namespace proxyd::frontend {
namespace {

constexpr http::Fault kCannotCompress{http::FaultKind::internal, "cannot compress the response", "compress"};
constexpr http::Fault kResponseUnreadable{http::FaultKind::spool_unreadable,
                                          "cannot read the response back from the spool", "state_dir"};

}  // namespace

void Download::stop_spooling() {
  spooling_ = false;
  spool_.keep_in_memory();
}

void Download::compress(const config::Compress& settings, const http::RequestHead& request,
                        http::ResponseHead& head, io::ThreadPool& cpu) {
  http::Coding coding = compress::negotiate(settings, request, head);
  if (coding == http::Coding::identity) return;
  if (head.framing.has_body) {
    // The budget counts an encoder's state from here, though it is not allocated before the first byte.
    const auto choose = [&](http::Coding wanted) {
      coding = wanted;
      compressor_ = std::make_unique<compress::Compressor>(
          store_.loop(), cpu, compress::Recipe(coding, head.framing.content_length), on_change_,
          spool_.client_key());
    };
    choose(coding);
    // gzip needs the least by far, so it leaves room for the rest of a page.
    if (!store_.memory().is_plentiful() &&
        http::AcceptEncoding(request.fields).weight(http::Coding::gzip) > 0)
      choose(http::Coding::gzip);
    UsageTracker& encoders = store_.encoders();
    encoders.set(*compressor_, spool_.client_key(), 1);
    // An address whose encoders have made memory tight leaves what is left to the others.
    const bool is_light = may_preempt(encoders.largest()->amount(), UsageTracker::client_total(*compressor_));
    if (is_light ? store_.memory().is_nearly_gone() : store_.memory().is_tight()) return compressor_.reset();
  }
  compress::mark_as_encoded(head, coding);
}

size_t Download::credit(size_t wanted) {
  if (!spool_.has_room()) return 0;
  wanted = std::min(wanted, store_.memory().piece_size());
  if (compressor_ && compressor_->backlog() >= store_.memory().piece_size()) return 0;
  return spooling_ ? wanted : client_.credit(wanted);
}

void Download::add(Slice bytes) {
  compressor_ ? compressor_->add(std::move(bytes)) : deliver(std::move(bytes));
}

void Download::deliver(Slice bytes) {
  // A large piece leaves at once, so a fast client has room again straight away.
  while (spool_.unread() == 0 && !bytes.empty()) {
    const size_t room = client_.credit(bytes.size());
    if (room == 0) break;
    send(bytes.take_front(room));
  }
  if (!bytes.empty()) spool_.append(std::move(bytes));
}

io::Socket* Download::splice_target() {
  return compressor_ || spool_.unread() > 0 ? nullptr : client_.splice_target();
}

void Download::note_spliced(size_t count) {
  sent_ += count;
  client_.note_spliced(count);
}

void Download::end(const http::Fields& trailers) {
  if (spool_.unread() == 0 && !compressor_) return client_.send_end(trailers);
  if (compressor_) compressor_->end();
  trailers_.add_copies(trailers);
  end_is_waiting_ = true;
}

// At most one bulk: the client asks for more when that has drained.
std::optional<http::Fault> Download::advance() {
  if (compressor_ && compressor_->take_failure()) return kCannotCompress;
  if (compressor_) collect_compressed();
  size_t room = spool_.unread() > 0 ? client_.credit(std::min<uint64_t>(spool_.unread(), kBulkSize)) : 0;
  while (room > 0) {
    Slice bytes = spool_.read(room);
    if (bytes.empty()) break;
    room -= bytes.size();
    send(std::move(bytes));
  }
  if (const int error = spool_.read_error(); error != 0)
    return error == spool::kEvicted ? kSpoolGaveWay : kResponseUnreadable.with_errno(error);
  if (spool_.unread() == 0 && !compressor_ && std::exchange(end_is_waiting_, false))
    client_.send_end(trailers_);
  return {};
}

void Download::collect_compressed() {
  deliver(compressor_->take_output());
  if (compressor_->is_finished()) compressor_.reset();
}

void Download::send(Slice bytes) {
  sent_ += bytes.size();
  client_.send_data(std::move(bytes));
}

}  // namespace proxyd::frontend
