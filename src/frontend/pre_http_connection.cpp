#include "frontend/pre_http_connection.h"

namespace proxyd::frontend {

PreHttpConnection::PreHttpConnection(Context& context, AcceptedClient accepted)
    : context_(context), accepted_(std::move(accepted)) {
  context_.connections.add(*this);
  context_.loop.arm_at(deadline_, accepted_.head_deadline);
  if (context_.is_draining(client_info())) on_drain();
}

void PreHttpConnection::on_drain() {
  context_.loop.arm_at(deadline_, std::min(deadline_.deadline(),
                                           context_.loop.now() + context_.idle_grace_for(client_info())));
}

bool PreHttpConnection::allow_for_pause() {
  if (context_.is_draining(client_info())) return false;
  accepted_.head_deadline = std::max(accepted_.head_deadline, context_.loop.pauses().catch_up_until());
  context_.loop.arm_at(deadline_, accepted_.head_deadline);
  return accepted_.head_deadline > context_.loop.now();
}

void PreHttpConnection::close() {
  accepted_.socket.reset();
  deadline_.cancel();
  context_.loop.dispose(this);
  context_.connections.remove(*this);
}

}  // namespace proxyd::frontend
