#include "handlers/backend/http1/thread_bridge.h"

namespace proxyd::backend {

FieldsCopy::FieldsCopy(const http::Fields& fields) {
  size_t size = 0;
  for (const http::Field& field : fields) size += field.name.size() + field.value.size();
  text_.reserve(size);
  entries_.reserve(fields.size());
  for (const http::Field& field : fields) {
    text_.append(field.name).append(field.value);
    entries_.push_back(
        {static_cast<uint32_t>(field.name.size()), static_cast<uint32_t>(field.value.size()), field.id});
  }
}

void FieldsCopy::add_views_to(http::Fields& fields) const {
  fields.reserve(fields.size() + entries_.size());
  std::string_view text = text_;
  for (const Entry& entry : entries_) {
    fields.add({text.substr(0, entry.name_size), text.substr(entry.name_size, entry.value_size), entry.id});
    text.remove_prefix(size_t{entry.name_size} + entry.value_size);
  }
}

void ThreadBridge::wake_worker() {
  if (worker.loop == nullptr || std::exchange(worker.is_woken, true)) return;
  worker.loop->post([bridge = shared_from_this()] {
    std::unique_lock lock(bridge->mutex);
    const Side side = bridge->worker;
    bridge->worker.is_woken = false;
    lock.unlock();
    if (side.loop != nullptr) side.on_wake();
  });
}

// The post holds no reference to the bridge, which the thread could then be the last to drop.
void ThreadBridge::wake_thread() {
  if (thread.loop != nullptr && !std::exchange(thread.is_woken, true)) thread.loop->post(thread.on_wake);
}

}  // namespace proxyd::backend
