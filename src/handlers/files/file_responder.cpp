#include "handlers/files/file_responder.h"

#include <algorithm>
#include <cerrno>

#include "handlers/files/file_response.h"
#include "handlers/files/lookup.h"
#include "protocol/http/date.h"

namespace proxyd::files {
namespace {

using http::Fault;
using http::FaultKind;

// Below this, copying costs less than sendfile() and its separate send of the head.
constexpr size_t kSmallestForSendfile = 24 * kKiB;
// A read is retried for long, because failing after the head is sent truncates the response.
constexpr Duration kReadRetryTimeout = std::chrono::seconds(30);

constexpr Fault kWrongMethod = http::wrong_method("files answer only GET and HEAD", "GET, HEAD");
constexpr Fault kPreconditionFailed{FaultKind::precondition_failed,
                                    "the file is not the version that the request names"};

bool needs_trailing_slash(const FileRequest& request) {
  if (request.client_target.empty()) return false;
  if (request.client_target.substr(0, request.client_target.find('?')).ends_with('/')) return false;
  // When the request names the prefix itself, strip_prefix leaves "/", although the client sent no slash.
  return request.path == "/" || !request.path.ends_with('/');
}

Lookup make_lookup(const FileRequest& request) {
  Lookup lookup{.site = request.site,
                .path = std::string(request.path),
                .tries = {request.tries.begin(), request.tries.end()},
                .listing_title = std::string(request.site->settings.listing ? request.client_path : ""),
                .refused_indexes = {request.refused_indexes.begin(), request.refused_indexes.end()},
                .needs_trailing_slash = needs_trailing_slash(request)};
  // A range request is always served from the uncompressed file.
  if (request.site->settings.precompressed)
    lookup.accepted.emplace(request.head.fields.has("range") ? http::no_fields() : request.head.fields);
  return lookup;
}

class FileResponder final : public http::Responder,
                            FileFinder::Observer,
                            DiskWork::Owner,
                            public io::Disposable,
                            public Pooled {
 public:
  FileResponder(WorkerFiles& files, http::Stream& stream, const FileRequest& request)
      : files_(files), store_(files.store), stream_(stream), request_(request) {}

  void start() override {
    if (request_.head.method != "GET" && !request_.head.is_head()) return fail(kWrongMethod);
    finder_.start(make_lookup(request_), {.wants_content = !request_.head.is_head()});
  }
  void on_credit() override {
    if (phase_ == Phase::sending && !disk_.is_busy() && !next_piece_.pending()) send_piece();
  }

 private:
  enum class Phase : uint8_t { opening, sending, listing, done };

  void cancel() override {
    stop();
    store_.loop().dispose(this);
  }

  void on_retry() override { send_piece(); }
  void on_disk_failed(const Fault& fault) override { fail(fault); }

  void on_found(const std::shared_ptr<OpenFile>& file) override {
    const LookupResult& result = file->found();
    if (const int error = result.opened.error; error != 0) {
      if (error != ENOENT || !request_.site->has_backend())
        request_.fault_detail = describe(result.tried_paths);
      return fail(fault_for(result));
    }
    InlineArena<1024> arena;
    http::ResponseHead head(arena);
    if (!result.listing.empty()) return send_listing(result.listing, head);
    if (result.opened.is_folder()) {
      build_folder_redirect(request_.client_target, head);
    } else {
      parts_ = build_file_response(request_, result, store_.loop().wall_time(), head);
    }
    if (head.status == kPreconditionFailed.status()) return fail(kPreconditionFailed);
    head.reason = http::reason_phrase(head.status);
    file_ = file;
    may_use_sendfile_ = result.is_local && result.opened.fd;
    phase_ = Phase::sending;
    http::add_date(head.fields, store_.loop().wall_time());
    stream_.send_head(head);
    if (phase_ == Phase::sending) parts_.empty() ? finish() : send_piece();
  }

  // The page is spooled, so that a slow client holds none of it in memory for long.
  void send_listing(std::string_view page, http::ResponseHead& head) {
    phase_ = Phase::listing;
    build_listing_head(request_, page.size(), store_.loop().wall_time(), head);
    stream_.send_head(head);
    if (phase_ == Phase::listing && head.framing.has_body) stream_.send_data(Slice::copy_of(page));
    if (phase_ == Phase::listing) finish();
  }

  void send_piece() {
    http::BodyPart& part = parts_[part_];
    io::Socket* const socket = sendfile_target(part);
    if (socket != nullptr && send_from_page_cache(*socket, part.range)) return;
    const size_t wanted =
        std::min<uint64_t>(part.text.size() + part.range.length, store_.memory().piece_size());
    const size_t credit = stream_.credit(wanted);
    if (credit == 0 || phase_ != Phase::sending) return;
    if (!part.text.empty()) return send(Slice::copy_of(std::exchange(part.text, {})));
    const http::ByteRange piece{part.range.offset, std::min(wanted, std::max(credit, kSmallSize))};
    // Once the pool has prefetched this window, sendfile() can take the rest of it.
    if (socket != nullptr && may_use_sendfile_ && file_->size() > OpenFile::kLargestWhole)
      return read_on_pool({piece.offset, std::min(piece.length, kSmallSize)});
    Slice bytes = read_cached(piece);
    bytes.empty() ? read_on_pool(piece) : send_content(std::move(bytes));
  }

  io::Socket* sendfile_target(const http::BodyPart& part) {
    if (!may_use_sendfile_ || !part.text.empty() || part.range.length < kSmallestForSendfile) return nullptr;
    io::Socket* const socket = stream_.splice_target();
    return socket != nullptr && socket->can_send_file() ? socket : nullptr;
  }

  // Returns false if the bytes have to be read instead.
  bool send_from_page_cache(io::Socket& socket, http::ByteRange rest) {
    const http::ByteRange range = ResidentRanges::first_window_of(rest);
    const bool is_resident = file_->is_resident(range, files_.resident, now());
    // Prefetching is wasted on a client this slow, or on a page cache this short of room.
    if (std::exchange(has_just_prefetched_, false) && !is_resident) may_use_sendfile_ = false;
    if (!is_resident) return false;
    const std::optional<size_t> count = socket.send_file(file_->fd(), range.offset, range.length);
    may_use_sendfile_ = count.has_value();
    if (!count) return false;
    advance(*count);
    stream_.note_spliced(*count);
    // The socket has been flushed, so on_credit() follows once it has room.
    if (phase_ == Phase::sending) finish_part_if_sent();
    return true;
  }

  // A small file is let go once it has been read, so that a slow client holds no descriptor.
  Slice read_cached(http::ByteRange piece) {
    if (file_ && file_->content().empty() && file_->size() <= files_.largest_whole())
      file_->read_whole_if_cached(files_.resident, now());
    if (file_ && file_->content().empty()) return file_->read_cached(piece, files_.resident, now());
    if (file_) content_ = std::exchange(file_, nullptr)->content();
    may_use_sendfile_ = false;
    Slice rest = content_;
    rest.drop_front(piece.offset);
    return rest.first(piece.length);
  }

  void read_on_pool(http::ByteRange piece) {
    struct Read {
      Slice bytes;
      int error = 0;
      bool has_prefetched = false;
    };
    auto read = std::make_shared<Read>(Read{Slice::with_room(piece.length)});
    const http::ByteRange window = ResidentRanges::first_window_of(parts_[part_].range);
    disk_.submit(
        [read, piece, window, room = read->bytes.spare().first(piece.length), file = file_] {
          read->has_prefetched = file->found().is_local && file->prefetch(window);
          read->error = file->read(piece.offset, room);
        },
        [this, read, piece, window](const std::exception_ptr& thrown) {
          if (thrown || read->error != 0) return fail(fault_for(thrown ? ENOMEM : read->error));
          if (read->has_prefetched) files_.resident.add(file_->found().opened.status, window, now());
          has_just_prefetched_ = read->has_prefetched;
          may_use_sendfile_ = may_use_sendfile_ && read->has_prefetched;
          disk_.note_success();
          read->bytes.grow(piece.length);
          send_content(std::move(read->bytes));
        });
  }

  void send_content(Slice bytes) {
    advance(bytes.size());
    send(std::move(bytes));
  }

  void advance(size_t count) {
    http::ByteRange& range = parts_[part_].range;
    range.offset += count;
    range.length -= count;
  }

  // Sends one piece in each turn of the loop, so that a fast client cannot starve the others.
  void send(Slice bytes) {
    stream_.send_data(std::move(bytes));
    if (phase_ == Phase::sending) finish_part_if_sent();
    if (phase_ == Phase::sending) store_.loop().defer(next_piece_);
  }

  void finish_part_if_sent() {
    if (parts_[part_].range.length == 0 && ++part_ == parts_.size()) finish();
  }

  Instant now() const { return store_.loop().now(); }

  void fail(const Fault& fault) {
    stop();
    stream_.abort(fault);
  }

  void finish() {
    stop();
    stream_.send_end(http::no_fields());
  }

  void stop() {
    phase_ = Phase::done;
    finder_.cancel();
    next_piece_.cancel();
    disk_.cancel();
    content_ = {};
    file_.reset();
  }

  WorkerFiles& files_;
  spool::SpoolStore& store_;
  http::Stream& stream_;
  FileRequest request_;
  FileFinder finder_{files_, *this, request_.client};
  Phase phase_ = Phase::opening;
  bool may_use_sendfile_ = false;
  bool has_just_prefetched_ = false;
  std::shared_ptr<OpenFile> file_;  // null once content_ has the whole file
  Slice content_;
  std::vector<http::BodyPart> parts_;
  size_t part_ = 0;
  DiskWork disk_{store_, *this, request_.client, kReadRetryTimeout};
  io::Deferred next_piece_{Callback::to<&FileResponder::send_piece>(this)};
};

}  // namespace

http::ResponderPtr make_file_responder(WorkerFiles& files, http::Stream& stream, const FileRequest& request) {
  return http::ResponderPtr(new FileResponder(files, stream, request));
}

}  // namespace proxyd::files
