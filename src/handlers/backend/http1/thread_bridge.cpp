#include "handlers/backend/http1/thread_bridge.h"

namespace proxyd::backend {

FieldsCopy::FieldsCopy(const http::Fields& fields) {
  entries_.reserve(fields.size());
  for (const http::Field& field : fields)
    entries_.push_back({std::string(field.name), std::string(field.value), field.id});
}

void FieldsCopy::add_views_to(http::Fields& fields) const {
  fields.reserve(fields.size() + entries_.size());
  for (const Entry& entry : entries_) fields.add({entry.name, entry.value, entry.id});
}

void ThreadBridge::Waker::attach(io::Loop& loop, std::function<void()> on_wake) {
  loop_ = &loop;
  on_wake_ = std::move(on_wake);
}

void ThreadBridge::Waker::wake() {
  if (loop_ != nullptr && !std::exchange(is_pending_, true)) loop_->post(on_wake_);
}

}  // namespace proxyd::backend
