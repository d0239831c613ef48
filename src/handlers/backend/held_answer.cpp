#include "handlers/backend/held_answer.h"

namespace proxyd::backend {

HeldAnswer::HeldAnswer(io::Loop& loop, const http::ResponseHead& head, std::shared_ptr<Server> server,
                       Callback on_overdue)
    : head_(head.copy_to(arena_)), server_(std::move(server)), deadline_(on_overdue) {
  head_.reason = arena_.copy(head.reason);
  loop.arm(deadline_, kLongestWait);
}

bool HeldAnswer::append(std::string_view bytes) {
  if (body_.size() + bytes.size() > kLargestBody) return false;
  body_.append(bytes);
  return true;
}

void HeldAnswer::end(const http::Fields& trailers) {
  deadline_.cancel();
  trailers_.add_copies(trailers);
  is_whole_ = true;
}

void HeldAnswer::replay(http::Stream* const& stream) {
  stream->send_head(head_);
  while (stream != nullptr && !body_.empty()) stream->send_data(body_.take_front(body_.size()));
  if (stream != nullptr) stream->ignore_body();
  if (stream != nullptr) stream->send_end(trailers_);
}

}  // namespace proxyd::backend
