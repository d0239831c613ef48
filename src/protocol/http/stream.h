#pragma once

#include <memory>

#include "core/base/callback.h"
#include "core/base/slice.h"
#include "protocol/http/fault.h"
#include "protocol/http/message.h"

namespace proxyd::io {
class Socket;
}

// The two ends of one request, whatever carries it. The responder drives: it pulls the request's body and
// pushes the response, and the stream only tells it when to go on.
namespace proxyd::http {

struct BodyRead {
  enum class Kind : uint8_t { data, wait, end };
  Kind kind = Kind::wait;
  Slice bytes;
};

// The rest of a request's body, apart from the stream that it came by.
class BodySource {
 public:
  virtual ~BodySource() = default;
  // As Stream::read_body(). After `wait`, either has_failed() or the source's callback will follow.
  virtual BodyRead read(size_t most) = 0;
  virtual bool has_failed() const = 0;
  virtual const Fields& trailers() const = 0;
};

// The asking end. No call here calls the responder back, except that any may cancel it.
class Stream {
 public:
  // Some bytes, at most `most`; or the end; or `wait`, and Responder::on_body_ready() will follow.
  virtual BodyRead read_body(size_t most) = 0;
  // Once the end has been read.
  virtual const Fields& request_trailers() const { return no_fields(); }
  // Like read_body(), for what follows the body. Only after a 101, and once the body's end has been read.
  virtual BodyRead read_tunnel(size_t /*most*/) { return {BodyRead::Kind::end}; }
  // Drops the rest of the body as it comes, so that a client that writes before it reads is not stuck.
  virtual void ignore_body() {}
  // Before the final head: the body will be read even after the response has ended, until ignore_body().
  virtual void keep_body() {}
  // Hands over the rest of the body, to a responder that is being cancelled yet must send it all. Null unless
  // the client has sent the whole of it.
  virtual std::unique_ptr<BodySource> release_body(Callback /*on_ready*/) { return nullptr; }
  // Whether other requests must wait until more of this body is read.
  virtual bool body_holds_up_others() const { return false; }
  // While it is held back, reading the body does not let the client send more of it.
  virtual void hold_back_body(bool /*held*/) {}
  // The body may go unread for a while, yet a client that leaves meanwhile should be noticed.
  virtual void watch_for_departure() {}
  // Starts the body again, for a retry. False if some of it is gone.
  virtual bool rewind_body() { return false; }

  // The client has paused for longer than `io_timeout`, and is spending the time that it earned by reading.
  virtual bool is_overdue() const { return false; }

  // The responder has become Responder::is_queued().
  virtual void on_queued() {}

  // Interim heads, then the final one. The stream may change the head, and keeps no view of it.
  virtual void send_head(ResponseHead& head) = 0;
  // How much of `wanted` the responder should produce now. After 0, Responder::on_credit() will follow.
  virtual size_t credit(size_t wanted) = 0;
  // Always accepted, even if credit has shrunk since the responder asked.
  virtual void send_data(Slice bytes) = 0;
  // The socket that the body's next bytes would go to just as they are, if there is one. A responder may have
  // them sent there itself, and then says how many.
  virtual io::Socket* splice_target() { return nullptr; }
  virtual void note_spliced(size_t /*count*/) {}
  virtual void send_end(const Fields& trailers) = 0;
  // There will be no complete response. The client must never take this for a clean end.
  virtual void abort(const Fault& fault) = 0;

 protected:
  ~Stream() = default;
};

// The answering end. Either call may be spurious.
class Responder {
 public:
  struct Canceller {
    void operator()(Responder* responder) const { responder->cancel(); }
  };

  // Begins the work. Separate from construction, since the stream may cancel at once.
  virtual void start() = 0;
  virtual void on_body_ready() = 0;
  virtual void on_credit() = 0;
  // The client has sent FIN after its request: it may be gone, or only half closed.
  virtual void on_half_closed() {}
  // Waiting its turn behind other requests, with nothing done yet.
  virtual bool is_queued() const { return false; }
  // It has a slot or a thread that another request is waiting for.
  virtual bool holds_up_others() const { return false; }

 protected:
  ~Responder() = default;
  // The responder never touches its stream again, and frees itself once its functions are off the stack.
  virtual void cancel() = 0;
};

using ResponderPtr = std::unique_ptr<Responder, Responder::Canceller>;

}  // namespace proxyd::http
