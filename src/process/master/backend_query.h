#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "process/master/query_router.h"

namespace proxyd::master {

// Asks the workers for the state of every backend, one page at a time, so that no worker's loop is blocked
// for long. It makes progress in QueryRouter::advance().
class BackendQuery : Pinned {
 public:
  // A migration waits longer for each page, and also asks which entries are drained.
  enum class Purpose : bool { status, migration };

  BackendQuery(QueryRouter& queries, const config::Config& config, Purpose purpose);
  ~BackendQuery() { queries_.cancel(query_id_); }

  bool finished() const { return finished_; }
  bool is_complete() const { return answered_ == names_.size(); }
  // The reports by backend name. The report of an unused backend is null.
  const std::unordered_map<std::string, SharedJson>& reports() const { return reports_; }
  // Lists the backends for `status`. `config` may be newer than the one that this query started with.
  Json describe(const config::Config& config) const;

 private:
  void ask_for_page();
  void on_page(const Result<Json>& page);

  QueryRouter& queries_;
  Purpose purpose_;
  uint64_t query_id_ = 0;
  std::vector<std::string> names_;
  size_t answered_ = 0;
  std::unordered_map<std::string, SharedJson> reports_;
  bool finished_ = false;
};

}  // namespace proxyd::master
