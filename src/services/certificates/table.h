#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "services/certificates/entry.h"

namespace proxyd::certificates {

// A copy of the certificate manager's entries. The master and each worker have one, so certificates keep
// serving while there is no manager.
class Table {
 public:
  void apply(Update update);
  // Call this with the names of each new config.
  void keep_only(const std::vector<std::string>& names);

  // A name that the manager has not reported gives an empty entry.
  const Entry& find(const std::string& name) const;
  bool empty() const { return entries_.empty(); }
  // Returns an update that makes an empty table equal to this one.
  Update snapshot() const;

 private:
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace proxyd::certificates
