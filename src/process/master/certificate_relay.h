#pragma once

#include "process/master/worker_supervisor.h"
#include "services/certificates/table.h"

namespace proxyd::master {

// Passes the certificate manager's updates to every worker, and tells the manager when all have applied them.
// It keeps a copy for workers that start later, and for the commands that list certificates.
class CertificateRelay : Pinned {
 public:
  CertificateRelay(Children& children, const WorkerSupervisor& supervisor);
  ~CertificateRelay() { children_.on_worker_started(nullptr); }

  // Call this whenever a child's state may have changed, and before any worker is committed.
  void advance();
  const certificates::Table& table() const { return table_; }

  Json save(control::HandoverWriter& handover) const;
  void resume(const Json& saved, const control::HandoverReader& handover);

 private:
  void relay(control::CertificateBytes bytes);
  void send_snapshot(WorkerProcess& worker) const;

  Children& children_;
  const WorkerSupervisor& supervisor_;
  certificates::Table table_;
  uint64_t generation_ = 0;  // of the config whose names the table was last cut down to
};

}  // namespace proxyd::master
