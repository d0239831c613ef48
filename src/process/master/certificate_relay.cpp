#include "process/master/certificate_relay.h"

#include <functional>
#include <nlohmann/json.hpp>

namespace proxyd::master {

CertificateRelay::CertificateRelay(Children& children, const WorkerSupervisor& supervisor)
    : children_(children), supervisor_(supervisor) {
  children_.on_worker_started(std::bind_front(&CertificateRelay::send_snapshot, this));
}

void CertificateRelay::advance() {
  if (std::exchange(generation_, supervisor_.generation()) != supervisor_.generation())
    table_.keep_only(supervisor_.deployment().config.automatic_names);
  for (const WorkerPtr& manager : children_.managers()) {
    for (const control::CertificateBytes& update : manager->take_certificate_updates()) relay(update);
    // A retired worker takes no new connection, and may be of a build that never confirms.
    const auto is_behind = [](const WorkerPtr& worker) {
      return worker->is_applying_certificates() && !worker->is_retired();
    };
    if (std::ranges::none_of(children_.workers(), is_behind)) manager->confirm_certificates();
  }
}

// After an upgrade, the provisional entries repeat all that serving workers already have.
void CertificateRelay::relay(control::CertificateBytes bytes) {
  certificates::Update update = certificates::Update::decode(*bytes);
  const auto is_known = [this](const certificates::Entry& entry) {
    return table_.find(entry.name).issued.has_value();
  };
  if (update.is_provisional && std::erase_if(update.entries, is_known) > 0)
    bytes = std::make_shared<const std::string>(update.encode());
  table_.apply(std::move(update));
  for (const WorkerPtr& worker : children_.workers()) worker->send_certificates(bytes);
}

void CertificateRelay::send_snapshot(WorkerProcess& worker) const {
  if (!table_.empty())
    worker.send_certificates(std::make_shared<const std::string>(table_.snapshot().encode()));
}

Json CertificateRelay::save(control::HandoverWriter& handover) const {
  return table_.empty() ? Json() : handover.keep_bytes(table_.snapshot().encode());
}

void CertificateRelay::resume(const Json& saved, const control::HandoverReader& handover) {
  table_.apply(certificates::Update::decode(handover.bytes(saved)));
}

}  // namespace proxyd::master
