#include "services/fleet/outbox.h"

#include <thread>

#include "core/base/text.h"
#include "core/ipc/mutex.h"
#include "core/os/random.h"

namespace proxyd::fleet {

struct Outbox::Layout {
  struct PurgeSlot {
    cache::Purge::Kind kind;
    uint16_t host_size;
    uint16_t text_size;
    uint64_t origin;
    std::array<char, kLongestPurge> bytes;  // the host, and then the text
  };

  LinkStatus status;
  std::atomic<ipc::WorkerId> formatter;
  std::atomic<uint64_t> daemon_id;  // 0 until the mutex is formatted
  ipc::Mutex mutex;                 // for changing all that follows

  std::atomic<uint32_t> charge_count;
  std::atomic<bool> is_urgent;
  std::atomic<uint64_t> charges_dropped;
  Instant oldest_charge;

  // Purges are numbered from 1, and each is at the index of its number modulo the size.
  std::atomic<uint64_t> last_purge_added;
  std::atomic<uint64_t> last_purge_removed;
  std::array<uint64_t, kMostPurges> order_ids;

  std::array<limits::Charge, kMostCharges> charges;
  std::array<PurgeSlot, kMostPurges> purges;
};

Outbox::Layout& Outbox::layout_in(const ipc::Segment& segment) {
  return segment.view<Layout, ipc::kFleetRegion>();
}

LinkStatus& Outbox::status_in(const ipc::Segment& segment) { return layout_in(segment).status; }

uint64_t Outbox::purges_waiting_in(const ipc::Segment& segment) {
  const uint64_t removed = layout_in(segment).last_purge_removed;
  return layout_in(segment).last_purge_added - removed;
}

uint64_t Outbox::charges_dropped_in(const ipc::Segment& segment) {
  return layout_in(segment).charges_dropped;
}

Outbox::Outbox(const ipc::LocalWorker& local_worker)
    : local_worker_(local_worker), layout_(layout_in(local_worker.segment())) {
  format_once();
}

void Outbox::format_once() {
  while (layout_.daemon_id == 0) {
    ipc::WorkerId formatter = layout_.formatter;
    if (local_worker_.worker_table().is_alive(formatter) ||
        !layout_.formatter.compare_exchange_strong(formatter, local_worker_.id())) {
      // The master kills a formatter that has stalled, and must not take this worker for stalled too.
      ipc::single_writer_add(local_worker_.entry().heartbeats);
      std::this_thread::yield();
    } else if (layout_.daemon_id == 0) {
      layout_.mutex.format();
      layout_.daemon_id = os::random_number() | 1U;
    }
  }
}

LinkStatus& Outbox::status() const { return layout_.status; }

uint64_t Outbox::daemon_id() const { return layout_.daemon_id; }

void Outbox::add(std::span<const limits::Charge> charges, Instant oldest, bool is_urgent) {
  bool is_news = false;
  {
    const ipc::Lock lock(layout_.mutex, local_worker_);
    const uint32_t count = layout_.charge_count;
    const size_t taken = std::min(charges.size(), kMostCharges - count);
    is_news = count == 0 || (is_urgent && !layout_.is_urgent);
    layout_.oldest_charge = count == 0 ? oldest : std::min(layout_.oldest_charge, oldest);
    std::ranges::copy(charges.first(taken), layout_.charges.begin() + count);
    layout_.charge_count = static_cast<uint32_t>(count + taken);
    if (is_urgent) layout_.is_urgent = true;
    ipc::single_writer_add(layout_.charges_dropped, charges.size() - taken);
  }
  if (is_news) wake_link();
}

bool Outbox::has_charges() const { return layout_.charge_count > 0; }

bool Outbox::has_urgent_charges() const { return layout_.is_urgent; }

Outbox::Charges Outbox::take_charges() {
  const ipc::Lock lock(layout_.mutex, local_worker_);
  layout_.is_urgent = false;
  const auto taken = std::span(layout_.charges).first(layout_.charge_count.exchange(0));
  return {{taken.begin(), taken.end()}, layout_.oldest_charge};
}

Result<uint64_t> Outbox::add(const SharedPurge& purge, uint64_t order_id) {
  const auto& [kind, host, text] = purge.purge;
  if (host.size() + text.size() > kLongestPurge) return Error{"it is too long"};
  uint64_t number = 0;
  {
    const ipc::Lock lock(layout_.mutex, local_worker_);
    const uint64_t last = layout_.last_purge_added;
    for (number = last; number > 0 && last - number < kMostPurges; --number) {
      if (layout_.order_ids[number % kMostPurges] == order_id) return number;
    }
    if (last - layout_.last_purge_removed == kMostPurges)
      return Error{concat(kMostPurges, " purges already wait for Redis")};
    number = last + 1;
    Layout::PurgeSlot& slot = layout_.purges[number % kMostPurges];
    slot.kind = kind;
    slot.host_size = static_cast<uint16_t>(host.size());
    slot.text_size = static_cast<uint16_t>(text.size());
    slot.origin = purge.origin;
    std::ranges::copy(text, std::ranges::copy(host, slot.bytes.begin()).out);
    layout_.last_purge_added = number;
    layout_.order_ids[number % kMostPurges] = order_id;
  }
  wake_link();
  return number;
}

bool Outbox::has_purges() const { return is_waiting(layout_.last_purge_added); }

Outbox::Purges Outbox::peek_purges(size_t most) const {
  const ipc::Lock lock(layout_.mutex, local_worker_);
  Purges purges{.last_number = layout_.last_purge_removed};
  while (purges.last_number < layout_.last_purge_added && purges.items.size() < most) {
    const Layout::PurgeSlot& slot = layout_.purges[++purges.last_number % kMostPurges];
    const std::string_view bytes(slot.bytes.data(), slot.bytes.size());
    purges.items.push_back({{slot.kind, std::string(bytes.substr(0, slot.host_size)),
                             std::string(bytes.substr(slot.host_size, slot.text_size))},
                            slot.origin});
  }
  return purges;
}

void Outbox::remove_purges_through(uint64_t number) {
  const ipc::Lock lock(layout_.mutex, local_worker_);
  if (is_waiting(number)) layout_.last_purge_removed = number;
}

void Outbox::remove_all_purges() { remove_purges_through(layout_.last_purge_added); }

bool Outbox::is_waiting(uint64_t number) const { return number > layout_.last_purge_removed; }

void Outbox::wake_link() const {
  const ipc::WorkerId holder = layout_.status.holder;
  ipc::WorkerTable& workers = local_worker_.worker_table();
  if (workers.is_alive(holder)) ipc::LocalWorker::wake(workers.entries[ipc::worker_index_of(holder)]);
}

}  // namespace proxyd::fleet
