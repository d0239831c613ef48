#include "handlers/backend/http2/http2_transport.h"

#include "handlers/backend/http2/http2_attempt.h"
#include "handlers/backend/pool.h"

namespace proxyd::backend {

Http2Transport::~Http2Transport() {
  while (!connections_.empty()) connections_.front()->close();
}

AttemptPtr Http2Transport::open(TransportContext& /*context*/, const CallParams& params,
                                AttemptOptions options, http::Stream& stream, AttemptObserver& observer) {
  return AttemptPtr(new Http2Attempt({loop_, *this, server_.authority, tls_ != nullptr}, params, options,
                                     stream, observer));
}

void Http2Transport::place(StreamUser& user) {
  const StreamUser::Wishes& wishes = user.wishes();
  for (SharedConnection& connection : connections_) {
    if (connection.suits(wishes)) return connection.attach(user);
  }
  auto* connection = new SharedConnection(loop_, *this, expected_limit_);
  connections_.push_back(*connection);
  connection->connect(server_.address, tls_.get(), wishes.connect_timeout);
  connection->attach(user);
}

}  // namespace proxyd::backend
