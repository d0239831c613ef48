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
    for (const control::CertificateBytes& update : manager->take_certificate_updates()) {
      table_.apply(certificates::Update::decode(*update));
      for (const WorkerPtr& worker : children_.workers()) worker->send_certificates(update);
    }
    // A retired worker takes no new connection, and may be of a build that never confirms.
    const auto is_behind = [](const WorkerPtr& worker) {
      return worker->is_applying_certificates() && !worker->is_retired();
    };
    if (std::ranges::none_of(children_.workers(), is_behind)) manager->confirm_certificates();
  }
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
