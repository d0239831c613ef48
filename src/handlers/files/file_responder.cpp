#include "handlers/files/file_responder.h"

#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

#include "core/io/free_off_loop.h"
#include "handlers/files/file_response.h"
#include "handlers/files/lookup.h"
#include "protocol/http/date.h"
#include "services/spool/disk_task.h"

namespace proxyd::files {
namespace {

using http::Fault;
using http::FaultKind;

constexpr size_t kPreloadLimit = 64 * kKiB;
// How long to keep retrying when the disk pool is full or no descriptor is free. A read waits longer, because
// failing after the head is sent truncates the response.
constexpr Duration kOpenRetryTimeout = std::chrono::seconds(1);
constexpr Duration kReadRetryTimeout = std::chrono::seconds(30);

constexpr Fault kNoFile{FaultKind::not_found, "no such file"};
constexpr Fault kWrongMethod = http::wrong_method("files answer only GET and HEAD", "GET, HEAD");
constexpr Fault kPreconditionFailed{FaultKind::precondition_failed,
                                    "the file is not the version that the request names"};
constexpr Fault kForbidden{FaultKind::denied, "the file's permissions keep proxyd out", "files"};
constexpr Fault kRootForbidden{FaultKind::root_forbidden, "the workers' user may not enter the root",
                               "files.root"};
constexpr Fault kUnreadable{FaultKind::internal, "cannot read the file", "files"};
constexpr Fault kShrank{FaultKind::internal, "the file shrank while it was being sent", "files"};
constexpr Fault kNoDescriptors{FaultKind::out_of_resources, "no descriptor is free to open the file"};
constexpr Fault kDiskStalled{FaultKind::out_of_resources, "the disk did not answer in time", "files"};
constexpr Fault kPoolFull{FaultKind::out_of_resources, "the disk pool's queue is full", "thread_pools.disk"};

bool lacks_descriptors(int error) { return error == EMFILE || error == ENFILE; }

Fault fault_for(int error) {
  if (error == ENOENT) return kNoFile;
  if (error == ENODATA) return kShrank;
  if (error == EACCES || error == EPERM) return kForbidden.with_errno(error);
  return (lacks_descriptors(error) ? kNoDescriptors : kUnreadable).with_errno(error);
}

bool needs_trailing_slash(const FileRequest& request) {
  if (request.client_target.empty()) return false;
  if (request.client_target.substr(0, request.client_target.find('?')).ends_with('/')) return false;
  // When the request names the prefix itself, strip_prefix leaves "/", although the client sent no slash.
  return request.path == "/" || !request.path.ends_with('/');
}

Lookup make_lookup(const FileRequest& request, const spool::MemoryBudget& memory) {
  const Files& settings = request.settings;
  Lookup lookup{.roots = settings.roots,
                .links_to = settings.links_to,
                .index = settings.index,
                .fallback = settings.fallback,
                .path = std::string(request.path),
                .needs_trailing_slash = needs_trailing_slash(request),
                .has_fallback_or_backend = settings.fallback || request.has_backend};
  for (const std::string_view refused : request.refused_indexes) std::erase(lookup.index, refused);
  for (const auto& [extension, type] : settings.mime_types) lookup.configured_extensions.push_back(extension);
  // A range request is always served from the uncompressed file.
  if (settings.precompressed)
    lookup.accepted.emplace(request.head.fields.has("range") ? http::no_fields() : request.head.fields);
  if (!request.head.is_head()) lookup.preload_limit = memory.is_tight() ? kSmallSize : kPreloadLimit;
  return lookup;
}

// The warning is logged even if a backend or a fallback answers, since the cause is then harder to notice.
void warn_of_link_outside_root(const LookupResult& result, telemetry::Throttle& warnings, Instant now) {
  const auto out =
      std::ranges::find(result.tried_paths, NotFoundReason::link_outside_root, &TriedPath::reason);
  if (out != result.tried_paths.end() && warnings.admits(telemetry::Level::warn, now))
    warnings.log(telemetry::Level::warn, concat("a file counts as missing: ", describe({&*out, 1})));
}

class FileResponder final : public http::Responder, public io::Disposable, public Pooled {
 public:
  FileResponder(spool::SpoolStore& store, http::Stream& stream, const FileRequest& request)
      : store_(store), stream_(stream), request_(request) {}

  void start() override {
    if (request_.head.method != "GET" && !request_.head.is_head()) return fail(kWrongMethod);
    open();
  }
  void on_credit() override {
    if (phase_ == Phase::sending && !task_ && !retry_.armed() && !next_piece_.pending()) send_piece();
  }

 private:
  enum class Phase : uint8_t { opening, sending, done };

  void cancel() override {
    stop();
    store_.loop().dispose(this);
  }

  void open() {
    auto result = std::make_shared<LookupResult>();
    file_ = std::make_shared<os::Fd>();
    submit(
        [result, lookup = make_lookup(request_, store_.memory()), file = file_]() mutable {
          *result = look_up(lookup);
          *std::exchange(file, nullptr) = std::move(result->opened.fd);
        },
        [this, result](const std::exception_ptr& thrown) {
          thrown ? fail(fault_for(ENOMEM)) : on_opened(*result);
        });
  }

  void on_opened(const LookupResult& result) {
    const int error = result.opened.error;
    if (lacks_descriptors(error) && store_.free_descriptors(request_.client))
      return retry_later(kNoDescriptors);
    warn_of_link_outside_root(result, request_.link_warnings, store_.loop().now());
    if (error == ENOENT && request_.has_backend) return fail(kNoFile);
    if (error != 0) {
      request_.fault_detail = describe(result.tried_paths);
      return fail(result.root_is_forbidden ? kRootForbidden : fault_for(error));
    }
    InlineArena<1024> arena;
    http::ResponseHead head(arena);
    if (result.opened.is_folder()) {
      build_folder_redirect(request_.client_target, head);
    } else {
      parts_ = build_file_response(request_, result, store_.loop().wall_time(), head);
    }
    if (head.status == kPreconditionFailed.status()) return fail(kPreconditionFailed);
    head.reason = http::reason_phrase(head.status);
    if (!parts_.empty()) content_ = Slice::copy_of(result.content);
    phase_ = Phase::sending;
    waiting_since_.reset();
    http::add_date(head.fields, store_.loop().wall_time());
    stream_.send_head(head);
    if (phase_ == Phase::sending) parts_.empty() ? finish() : send_piece();
  }

  void send_piece() {
    BodyPart& part = parts_[part_];
    const size_t wanted =
        std::min<uint64_t>(part.text.size() + part.range.length, store_.memory().piece_size());
    const size_t credit = stream_.credit(wanted);
    if (credit == 0 || phase_ != Phase::sending) return;
    if (!part.text.empty()) return send(Slice::copy_of(std::exchange(part.text, {})));
    const size_t size = std::min(wanted, std::max(credit, kSmallSize));
    if (*file_) return read(part.range.offset, size);
    Slice rest = content_;
    rest.drop_front(part.range.offset);
    send_content(rest.first(size));
  }

  void read(uint64_t offset, size_t size) {
    Slice bytes = Slice::with_room(size);
    const std::span<char> room = bytes.spare().first(size);
    if (const size_t count = read_cached(offset, room); count > 0) {
      bytes.grow(count);
      return send_content(std::move(bytes));
    }
    auto error = std::make_shared<int>(0);
    submit([error, offset, room,
            file = file_]() mutable { *error = read_at(std::exchange(file, nullptr)->get(), offset, room); },
           [this, error, size, bytes = std::move(bytes)](const std::exception_ptr& thrown) mutable {
             if (thrown) return fail(fault_for(ENOMEM));
             if (*error != 0) return fail(fault_for(*error));
             waiting_since_.reset();
             bytes.grow(size);
             send_content(std::move(bytes));
           });
  }

  // Reads only what is in the page cache, so it never waits for the disk.
  size_t read_cached(uint64_t offset, std::span<char> into) {
    if (!can_read_cached_) return 0;
    const iovec vector{into.data(), into.size()};
    const ssize_t count = preadv2(file_->get(), &vector, 1, static_cast<off_t>(offset), RWF_NOWAIT);
    if (count < 0 && errno != EAGAIN) can_read_cached_ = false;
    return count > 0 ? count : 0;
  }

  void send_content(Slice bytes) {
    http::ByteRange& range = parts_[part_].range;
    range.offset += bytes.size();
    range.length -= bytes.size();
    send(std::move(bytes));
  }

  // Sends one piece in each turn of the loop, so that a fast client cannot starve the others.
  void send(Slice bytes) {
    stream_.send_data(std::move(bytes));
    if (phase_ != Phase::sending) return;
    if (parts_[part_].range.length == 0 && ++part_ == parts_.size()) return finish();
    store_.loop().defer(next_piece_);
  }

  void submit(io::ThreadPool::Work work, io::ThreadPool::Done done) {
    task_.submit(std::move(work), std::move(done), request_.client);
    if (!task_) retry_later(kPoolFull);
  }

  void retry_later(const Fault& otherwise) {
    const Instant now = store_.loop().now();
    if (!waiting_since_) waiting_since_ = now;
    if (now - *waiting_since_ > (phase_ == Phase::opening ? kOpenRetryTimeout : kReadRetryTimeout))
      return fail(otherwise);
    store_.loop().arm(retry_, spool::kFullPoolPause);
  }

  void retry() { phase_ == Phase::opening ? open() : send_piece(); }

  void on_disk_stalled() { fail(kDiskStalled); }

  void fail(const Fault& fault) {
    stop();
    stream_.abort(fault);
  }

  void finish() {
    stop();
    stream_.send_end(http::no_fields());
  }

  // close() can block, for example when it frees a deleted file. So each task drops its reference to the file
  // on its own thread, and the loop closes the file only if the pool is full.
  void stop() {
    phase_ = Phase::done;
    retry_.cancel();
    next_piece_.cancel();
    content_ = {};
    const bool may_be_open = file_ && (task_ || *file_);
    task_.cancel();
    if (!may_be_open) return file_.reset();
    io::free_off_loop(store_.pool(), std::move(file_));
  }

  spool::SpoolStore& store_;
  http::Stream& stream_;
  FileRequest request_;
  Phase phase_ = Phase::opening;
  bool can_read_cached_ = true;
  std::shared_ptr<os::Fd> file_;  // the disk pool owns the Fd while task_ is set
  Slice content_;                 // a preloaded file, which has no descriptor
  std::vector<BodyPart> parts_;
  size_t part_ = 0;
  std::optional<Instant> waiting_since_;
  spool::DiskTask task_{store_, Callback::to<&FileResponder::on_disk_stalled>(this)};
  Timer retry_{Callback::to<&FileResponder::retry>(this)};
  io::Deferred next_piece_{Callback::to<&FileResponder::send_piece>(this)};
};

}  // namespace

http::ResponderPtr make_file_responder(spool::SpoolStore& store, http::Stream& stream,
                                       const FileRequest& request) {
  return http::ResponderPtr(new FileResponder(store, stream, request));
}

}  // namespace proxyd::files
