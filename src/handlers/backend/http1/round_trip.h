#pragma once

#include "core/base/recycler.h"
#include "core/io/loop.h"
#include "handlers/backend/http1/request_sender.h"
#include "handlers/backend/http1/round_trip_types.h"
#include "protocol/http1/body_decoder.h"
#include "protocol/http1/response_parser.h"

namespace proxyd::backend {

// One HTTP/1.1 request and its response, on one connection and the given loop. It reads while it writes,
// since a server may answer before the request ends.
class RoundTrip final : public Attempt, io::SocketHandler, public io::Disposable, public Pooled {
 public:
  // Connects, unless given a `connection` to reuse.
  RoundTrip(io::Loop& loop, http::Stream& stream, RoundTripObserver& observer, const RoundTripPlan& plan,
            io::SocketPtr connection);

  void start() override;
  void on_body_ready() override;
  void on_credit() override;
  void on_half_closed() override;
  bool keeps_server_busy() const override {
    return phase_ == Phase::awaiting_head && sender_.has_whole_body();
  }
  bool owes_body() const override {
    return has_response_ended() || (is_accepted_ && socket_ && sender_.is_under_way());
  }

 private:
  enum class Phase : uint8_t {
    connecting,
    awaiting_head,
    reading_body,
    finishing_upload,  // the response has ended before the request
    awaiting_read,     // the server's kernel has the rest, and the server needs time to read it
    over,
  };
  // What has been done about the client's FIN.
  enum class Fin : uint8_t {
    none,
    owed,     // to be passed on once the server is quiet
    passed,   // passed on, and the server has sent nothing since
    ignored,  // passed on, but the server has continued its response
  };

  void cancel() override;

  void on_connected(int error) override;
  void on_received(Slice bytes) override;
  size_t limit_receive(size_t most) override;
  io::SpliceTarget offer_splice() override;
  void on_spliced(size_t count, Slice rest) override;
  void on_input_ended() override;
  void on_receive_failed(int error) override;
  void on_drained() override;
  void on_send_failed(int error) override;
  void on_hangup(bool reset) override;

  bool has_response_ended() const {
    return phase_ == Phase::finishing_upload || phase_ == Phase::awaiting_read;
  }

  void send_head();
  void send_body();
  void note_sending();
  void read_head();
  void note_final_head(const http::ResponseHead& head, const http1::ResponseParser::Parsed& parsed);
  void read_body();
  void receive_body();
  void note_progress();
  Duration allowed_silence() const;
  void arm_timeout();
  void on_timeout();
  void on_closed(int error);
  void on_response_ended();
  void await_reading();
  void on_upload_refused(int error);
  void succeed();
  void fail(const http::Fault& fault, Reached reached);
  io::SocketPtr stop();

  io::Loop& loop_;
  http::Stream& stream_;
  RoundTripObserver& observer_;
  RoundTripPlan plan_;
  io::SocketPtr socket_;
  RequestSender sender_{socket_, plan_.request};
  Timer timer_{Callback::to<&RoundTrip::on_timeout>(this)};
  Instant progress_at_;
  std::optional<Instant> sending_since_;
  Instant quiet_since_;  // unlike progress_at_, not moved by what the kernel delivers
  Instant fin_passed_at_;
  Instant answered_at_;  // when finishing_upload began
  uint64_t sent_when_answered_ = 0;
  Phase phase_ = Phase::connecting;
  Fin fin_ = Fin::none;
  bool reused_connection_ = socket_ != nullptr;
  bool answer_began_ = false;
  bool awaiting_credit_ = false;
  bool is_accepted_ = false;  // the status says that the server wants all of the request
  bool server_keeps_alive_ = false;
  bool may_have_leftovers_;  // stray bytes may follow the response, and be taken for the next response
  bool has_body_;
  bool is_live_ = false;
  Slice input_;
  http1::ResponseParser parser_;
  Arena arena_;
  http1::BodyDecoder decoder_{http1::Sender::backend, arena_};
  // A copy, since the request may go before its answer comes.
  http1::ResponseParser::RequestInfo request_info_{plan_.request.is_head(),
                                                   arena_.copy(plan_.request.upgrade_offer())};
};

}  // namespace proxyd::backend
