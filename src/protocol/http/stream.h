#pragma once

#include <memory>

#include "core/base/callback.h"
#include "core/base/slice.h"
#include "protocol/http/fault.h"
#include "protocol/http/message.h"

namespace proxyd::io {
class Socket;
}

// A Responder answers one request, and its Stream is whoever asked. The responder drives: it pulls the
// request's body and pushes the response, and the stream only tells it when to go on.
namespace proxyd::http {

struct BodyRead {
  enum class Kind : uint8_t { data, wait, end };
  Kind kind = Kind::wait;
  Slice bytes;
};

// The rest of a request's body, detached from its stream so that it can outlive the client.
class BodySource {
 public:
  virtual ~BodySource() = default;
  // Works like Stream::read_body(). After `wait`, either has_failed() is true or the source's callback
  // follows.
  virtual BodyRead read(size_t most) = 0;
  virtual bool has_failed() const = 0;
  Fields& trailers() { return trailers_; }

 private:
  Arena arena_;
  Fields trailers_{arena_};
};

// What a responder reads the request's body from, and writes the response to. No function here calls the
// responder back, except that any of them may cancel it.
class Stream {
 public:
  // Gives up to `most` bytes, or the end. After `wait`, Responder::on_body_ready() follows.
  virtual BodyRead read_body(size_t most) = 0;
  // The trailers are known once the body's end has been read.
  virtual const Fields& request_trailers() const { return no_fields(); }
  // Reads what follows the body in a duplex exchange, once the body's end has been read.
  virtual BodyRead read_tunnel(size_t /*most*/) { return {BodyRead::Kind::end}; }
  // Drops the rest of the body as it comes, so that a client that writes before it reads is not stuck.
  virtual void ignore_body() {}
  // Hands the rest of the body to a responder that is being cancelled, yet must send it all. The result is
  // null unless the client has sent the whole body.
  virtual std::unique_ptr<BodySource> release_body(Callback /*on_ready*/) { return nullptr; }
  // Starts the body again, for a retry. Returns false if some of it is gone.
  virtual bool rewind_body() { return false; }
  // The whole body has been read and will not be rewound, so the stream may free it.
  virtual void discard_body() {}

  // Tells the stream that Responder::is_queued() has become true.
  virtual void on_queued() {}

  // Takes any interim heads, and then the final one. The stream may change a head, and keeps no view of it.
  virtual void send_head(ResponseHead& head) = 0;
  // How much of `wanted` the responder should produce now. After 0, Responder::on_credit() follows.
  virtual size_t credit(size_t wanted) = 0;
  // Data is always accepted, even if the credit has shrunk since the responder asked.
  virtual void send_data(Slice bytes) = 0;
  // The socket that the body's next bytes would reach unchanged, or null. A responder may splice bytes to
  // that socket, and must then report their number to note_spliced().
  virtual io::Socket* splice_target() { return nullptr; }
  virtual void note_spliced(size_t /*count*/) {}
  virtual void send_end(const Fields& trailers) = 0;
  // There will be no complete response. The client must never take this for a clean end.
  virtual void abort(const Fault& fault) = 0;

 protected:
  ~Stream() = default;
};

// Answers one request. Calls to on_body_ready() and on_credit() may be spurious.
class Responder {
 public:
  struct Canceller {
    void operator()(Responder* responder) const { responder->cancel(); }
  };

  // Begins the work. A constructor must not use the stream, since the stream may cancel at once.
  virtual void start() = 0;
  virtual void on_body_ready() {}
  virtual void on_credit() {}
  // The client has sent FIN after its request: it may be gone, or only half closed.
  virtual void on_half_closed() {}
  // The responder is waiting its turn behind other requests, and has done nothing yet.
  virtual bool is_queued() const { return false; }
  // The responder has a slot or a thread that another request is waiting for.
  virtual bool holds_up_others() const { return false; }

 protected:
  ~Responder() = default;
  // After this returns, the responder never touches its stream. It frees itself once it is off the stack.
  virtual void cancel() = 0;
};

using ResponderPtr = std::unique_ptr<Responder, Responder::Canceller>;

}  // namespace proxyd::http
