#pragma once

#include "core/base/units.h"
#include "core/os/ip_address.h"
#include "protocol/http/stream.h"

namespace proxyd::http {

// One request on a client's connection, in any version of HTTP. Only the exchange uses it: responders see a
// Stream. No function here calls the exchange back. Those that Stream also has mean the same as there.
class ClientStream {
 public:
  virtual BodyRead read_body(size_t most) = 0;
  virtual const Fields& request_trailers() const = 0;
  virtual BodyRead read_tunnel(size_t /*most*/) { return {BodyRead::Kind::end}; }
  virtual void ignore_body() = 0;
  // Before the final head: the body will be read even after the response has ended, until ignore_body().
  virtual void keep_body() = 0;
  // Other requests on this connection must wait until more of this body is read.
  virtual bool body_holds_up_others() const { return false; }
  // While the body is held back, reading it does not let the client send more.
  virtual void hold_back_body(bool /*held*/) {}
  // The body may go unread for a while, yet a client that disconnects meanwhile should be noticed.
  virtual void watch_for_departure() {}
  // Exempts the request from `min_rate` and `io_timeout`. Its client may send nothing for any time, and may
  // leave the response unread for `longest_stall`.
  virtual void relax_deadlines(Duration /*longest_stall*/) {}
  virtual os::IpAddress local_address() const { return {}; }

  // The client has stopped reading for longer than `io_timeout`, and is kept only because it read fast
  // before.
  virtual bool is_overdue() const = 0;
  // The client has read megabytes on this connection, so a lack of credit is likely to be brief.
  virtual bool reads_in_bulk() const { return false; }
  // The request has to wait in a queue, so it is worth finding out now whether a half-closed client has gone.
  virtual void on_queued() {}

  virtual void send_head(ResponseHead& head) = 0;
  virtual size_t credit(size_t wanted) = 0;
  virtual void send_data(Slice bytes) = 0;
  virtual io::Socket* splice_target() { return nullptr; }
  virtual void note_spliced(size_t /*count*/) {}
  virtual void send_end(const Fields& trailers) = 0;
  virtual void abort(const Fault& fault) = 0;

 protected:
  ~ClientStream() = default;
};

}  // namespace proxyd::http
