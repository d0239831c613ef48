#include "handlers/backend/cgi/fastcgi_transport.h"

#include <algorithm>

#include "core/base/recycler.h"
#include "core/os/process.h"
#include "handlers/backend/cgi/script_log.h"
#include "handlers/backend/cgi/variables.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/pool.h"
#include "handlers/backend/server_socket.h"
#include "handlers/backend/silence_limits.h"
#include "protocol/cgi/fastcgi.h"
#include "protocol/cgi/response_parser.h"

namespace proxyd::backend {
namespace {

namespace fastcgi = cgi::fastcgi;

constexpr http::Fault kOverRecord{http::FaultKind::header_too_large,
                                  "a header is over the 65,535 bytes that FastCGI can carry"};
constexpr http::Fault kNoHead{http::FaultKind::bad_response, "the script ended without a whole head"};
constexpr http::Fault kShortOutput{http::FaultKind::page_cut_short,
                                   "the script sent less than its Content-Length"};

constexpr size_t kFirstRead = 16 * kKiB;

}  // namespace

// One request and its response. It reads while it writes, since a script may answer before it has read the
// body.
class FastCgiTransport::FastCgiAttempt final : public Attempt,
                                               io::SocketHandler,
                                               public io::Disposable,
                                               public Pooled {
 public:
  FastCgiAttempt(FastCgiTransport& transport, TransportContext& context, const CallParams& params,
                 http::Stream& stream, AttemptObserver& observer)
      : transport_(transport),
        loop_(transport.loop_),
        stream_(stream),
        observer_(observer),
        log_(context.script_logs, transport.server_),
        silence_(params),
        other_successes_(params.other_successes.begin(), params.other_successes.end()),
        connect_timeout_(params.settings.connect_timeout),
        max_header_(params.settings.max_header),
        has_body_(params.request.framing.has_body),
        to_head_(params.request.is_head()),
        refusal_(write_head(params)) {}

  void start() override {
    if (refusal_ != nullptr) return fail(*refusal_, Reached::too_far);
    socket_ = connect_to(loop_, transport_.server_.address, transport_.tls_.get(), *this);
    loop_.arm(timer_, connect_timeout_);
  }
  void on_body_ready() override {
    if (upload_ != Upload::awaiting_stream) return;
    upload_ = Upload::sending;
    send_body();
  }
  void on_credit() override {
    if (phase_ == Phase::reading_body && awaits_credit_) receive();
  }
  void on_half_closed() override {
    if (silence_.note_half_closed() && timer_.armed()) note_progress();
  }
  bool keeps_server_busy() const override {
    return phase_ == Phase::awaiting_head && upload_ == Upload::complete;
  }
  bool owes_body() const override {
    return phase_ == Phase::reading_body && is_accepted_ && upload_ != Upload::cut_short &&
           !has_written_all();
  }

  bool is_finishing() const override { return phase_ == Phase::finishing; }

 private:
  enum class Phase : uint8_t {
    connecting,
    awaiting_head,
    reading_body,
    finishing,  // the response is whole, and the script has yet to end
    over
  };
  enum class Upload : uint8_t { sending, awaiting_stream, complete, cut_short };

  void cancel() override {
    stop();
    loop_.dispose(this);
  }

  const http::Fault* write_head(const CallParams& params) {
    if (has_body_ && !params.request.framing.content_length) return &kLengthUnknown;
    InlineArena<4 * kKiB> arena;
    http::Fields variables(arena);
    collect_variables(params, transport_.server_, cgi::Upgrade::drop, variables);
    log_.describe(params, variables);
    if (!fastcgi::write_head(request_head_, variables)) return &kOverRecord;
    if (has_body_) return nullptr;
    fastcgi::write_body_end(request_head_);
    upload_ = Upload::complete;
    return nullptr;
  }

  void on_connected(int error) override {
    if (error != 0) return fail(connect_fault_of(*socket_, error), Reached::no_connection);
    phase_ = Phase::awaiting_head;
    sending_since_ = loop_.now();
    observer_.on_sending_began(loop_.now());
    socket_->output() = std::move(request_head_);
    socket_->receive(kFirstRead);
    sends_fin_ = transport_.wants_fin(*socket_);
    send_body();
  }

  void send_body() {
    for (size_t room = upload_ == Upload::sending ? socket_->send_room(kBulkSize) : 0; room > 0;) {
      http::BodyRead read = stream_.read_body(room);
      if (phase_ == Phase::over) return;
      if (read.kind != http::BodyRead::Kind::data) {
        upload_ = read.kind == http::BodyRead::Kind::end ? Upload::complete : Upload::awaiting_stream;
        if (upload_ == Upload::complete) fastcgi::write_body_end(socket_->output());
        break;
      }
      room -= read.bytes.size();
      fastcgi::write_body(socket_->output(), std::move(read.bytes));
    }
    if (!socket_->output().empty()) socket_->flush();
    if (upload_ == Upload::complete && std::exchange(sends_fin_, false)) socket_->end_output();
    note_progress();
  }

  bool has_written_all() const { return upload_ == Upload::complete && socket_->output().empty(); }

  bool awaits_output() const { return phase_ == Phase::reading_body && body_left_ != 0U; }
  bool has_whole_response() const { return phase_ == Phase::reading_body && body_left_ == 0U; }

  void on_drained() override {
    if (upload_ == Upload::sending) return send_body();
    note_progress();
    if (has_body_ && has_written_all()) observer_.on_body_sent();
    end_response_if_whole();
  }

  // The script may have answered before the server closed, so the receiving side decides.
  void on_send_failed(int /*error*/) override {
    upload_ = Upload::cut_short;
    note_progress();
  }

  size_t limit_receive(size_t most) override { return awaits_output() ? stream_.credit(most) : most; }

  void on_received(Slice bytes) override {
    const bool was_whole = has_whole_response();
    Chain output;
    while (!bytes.empty() && !records_.ended() && records_.fault() == nullptr) {
      fastcgi::RecordReader::Piece piece = records_.read(bytes);
      if (piece.kind == fastcgi::RecordReader::Piece::Kind::error_text) log_.append(piece.bytes.view());
      if (piece.kind != fastcgi::RecordReader::Piece::Kind::output) continue;
      piece.bytes.size() > kSmallSize || output.empty() ? output.link(std::move(piece.bytes))
                                                        : output.append(piece.bytes.view());
    }
    log_.flush(loop_.now());
    has_received_ = true;
    if (records_.fault() != nullptr) return fail(*records_.fault(), Reached::too_far);
    if (phase_ == Phase::awaiting_head) read_head(output);
    while (phase_ == Phase::reading_body && !output.empty()) pass_on(output.take_front(kBulkSize));
    if (phase_ == Phase::over) return;
    if (records_.ended()) return on_request_ended();
    was_whole ? socket_->receive(kFirstRead) : receive();
    end_response_if_whole();
  }

  // Leaves in `output` what follows the head.
  void read_head(Chain& output) {
    bool is_whole = false;
    while (!is_whole && !output.empty()) {
      Slice more = output.take_front(kBulkSize);
      if (head_text_.empty()) {
        head_text_ = std::move(more);
      } else {
        head_text_.append(more.view());
      }
      is_whole = parser_.scan(head_text_.view(), max_header_.bytes);
    }
    if (!is_whole) return head_text_.shrink_to_fit();
    Slice text = std::move(head_text_);
    InlineArena<2 * kKiB> arena;
    http::ResponseHead head(arena);
    if (const http::Fault* fault = parser_.parse(text.view(), to_head_, head))
      return fail(*fault, Reached::too_far);
    if (records_.ended() && !settle_length(head, text.size() - parser_.size() + output.size()))
      return fail(kShortOutput, Reached::too_far);
    phase_ = Phase::reading_body;
    body_left_ = head.framing.has_body ? head.framing.content_length : 0;
    is_accepted_ = is_success(head.status, other_successes_);
    silence_.note_head(head);
    stream_.send_head(head);
    text.drop_front(parser_.size());
    if (phase_ == Phase::reading_body) pass_on(std::move(text));
  }

  // A small page arrives whole, and so can have a length. Returns false if the page is too short.
  static bool settle_length(http::ResponseHead& head, uint64_t size) {
    if (head.framing.has_body && !head.framing.content_length) head.framing = {size > 0, size};
    return !head.framing.has_body || head.framing.content_length <= size;
  }

  // Output past the length is dropped. PHP adds a warning's text to a download, for one.
  void pass_on(Slice bytes) {
    if (body_left_) {
      bytes = bytes.first(*body_left_);
      *body_left_ -= bytes.size();
    }
    if (!bytes.empty()) stream_.send_data(std::move(bytes));
  }

  void receive() {
    size_t credit = kFirstRead;
    if (awaits_output()) credit = stream_.credit(kBulkSize);
    if (phase_ == Phase::over) return;
    awaits_credit_ = credit == 0;
    if (credit > 0) socket_->receive(std::max(credit, kSmallSize));
    note_progress();
  }

  // A script may state a length, send that much, and then go on working. Output that it adds earns it no
  // time.
  void end_response_if_whole() {
    if (!has_whole_response() || !(has_written_all() || owes_body())) return;
    if (has_written_all()) {
      phase_ = Phase::finishing;
      loop_.arm(timer_, silence_.response_timeout());
    }
    if (!std::exchange(has_ended_response_, true)) observer_.on_answered_early(http::no_fields());
  }

  // Time spent waiting for the stream does not count against the server.
  void note_progress() {
    if (is_finishing()) return;
    const bool awaits_stream = upload_ == Upload::awaiting_stream && socket_->output().empty();
    awaits_credit_ || awaits_stream ? timer_.cancel() : loop_.arm(timer_, silence_.allowed());
  }

  void on_timeout() {
    if (phase_ == Phase::connecting) return fail(faults::kConnectTimeout, Reached::no_connection);
    fail(silence_.fault(), Reached::too_far);
  }

  void on_input_ended() override { on_receive_failed(0); }

  void on_receive_failed(int error) override {
    const http::Fault& closed = has_received_ ? faults::kIncomplete : faults::kClosed;
    const http::Fault fault = tls_fault_of(*socket_).value_or(closed.with_errno(error));
    if (has_received_) return fail(fault, Reached::too_far);
    fail(fault, socket_->bytes_sent() > 0 ? Reached::no_answer : Reached::nothing_sent);
  }

  // The script is over, so the rest of a body is of no use to it.
  void on_request_ended() {
    if (phase_ == Phase::awaiting_head) return fail(kNoHead, Reached::too_far);
    if (body_left_ > 0U) return fail(kShortOutput, Reached::too_far);
    // The side that closes first holds a port for a minute.
    if (!transport_.server_.address.is_unix()) socket_->reset_on_close();
    stop();
    observer_.on_answered(http::no_fields());
  }

  void fail(const http::Fault& fault, Reached reached) {
    const bool has_answered = is_finishing() || (has_whole_response() && !is_accepted_);
    stop();
    if (has_answered) return observer_.on_answered(http::no_fields());
    observer_.on_failed({fault, reached, false, loop_.now() - sending_since_.value_or(loop_.now())});
  }

  void stop() {
    phase_ = Phase::over;
    upload_ = Upload::cut_short;
    timer_.cancel();
    socket_.reset();
  }

  FastCgiTransport& transport_;
  io::Loop& loop_;
  http::Stream& stream_;
  AttemptObserver& observer_;
  ScriptLog log_;
  // These four are copies, since the attempt may outlast its config.
  SilenceLimits silence_;
  std::vector<config::StatusRange> other_successes_;
  Duration connect_timeout_;
  ByteSize max_header_;
  io::SocketPtr socket_;
  Timer timer_{Callback::to<&FastCgiAttempt::on_timeout>(this)};
  std::optional<Instant> sending_since_;
  Chain request_head_;
  fastcgi::RecordReader records_;
  cgi::ResponseParser parser_;
  Slice head_text_;
  std::optional<uint64_t> body_left_;  // empty if the response has no stated length
  Phase phase_ = Phase::connecting;
  Upload upload_ = Upload::sending;
  bool has_body_;
  bool to_head_;
  bool sends_fin_ = false;
  bool has_received_ = false;
  bool has_ended_response_ = false;
  bool awaits_credit_ = false;
  bool is_accepted_ = false;    // the status says that the script wants all of the request
  const http::Fault* refusal_;  // why the request cannot be sent
};

// An FPM child takes no other request until its connection has ended. A FIN behind the request frees it as
// soon as it has answered. But socat and Go's server drop a request at a FIN, so only FPM's own socket gets
// one.
bool FastCgiTransport::wants_fin(const io::Socket& socket) {
  if (!server_.address.is_unix()) return false;
  const pid_t process = socket.peer_process();
  if (std::exchange(process_, process) != process)
    is_fpm_ = os::program_name_of(process).starts_with("php-fpm");
  return is_fpm_;
}

AttemptPtr FastCgiTransport::open(TransportContext& context, const CallParams& params,
                                  AttemptOptions /*options*/, http::Stream& stream,
                                  AttemptObserver& observer) {
  return AttemptPtr(new FastCgiAttempt(*this, context, params, stream, observer));
}

}  // namespace proxyd::backend
