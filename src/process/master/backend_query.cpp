#include "process/master/backend_query.h"

#include <nlohmann/json.hpp>
#include <span>

#include "services/control/backend_report.h"

namespace proxyd::master {
namespace {

constexpr size_t kPageSize = 64;
constexpr Duration kStatusPageTimeout = std::chrono::milliseconds(1500);
constexpr Duration kMigrationPageTimeout = std::chrono::seconds(10);

}  // namespace

BackendQuery::BackendQuery(QueryRouter& queries, const config::Config& config, Purpose purpose)
    : queries_(queries), purpose_(purpose) {
  for (const config::Backend& backend : config.backends) names_.push_back(backend.name);
  ask_for_page();
}

void BackendQuery::ask_for_page() {
  const auto page = std::span(names_).subspan(answered_, std::min(kPageSize, names_.size() - answered_));
  const bool migrates = purpose_ == Purpose::migration;
  Json details = Json::object({{"first", answered_}, {"names", page}, {"with_drains", migrates}});
  query_id_ = queries_.ask(control::topic::kBackends, std::move(details),
                           migrates ? kMigrationPageTimeout : kStatusPageTimeout,
                           [this](const Result<Json>& answer) { on_page(answer); });
}

void BackendQuery::on_page(const Result<Json>& page) {
  finished_ = !page || json::items(*page).empty() || json::items(*page).size() > names_.size() - answered_;
  if (finished_) return;
  for (const Json& report : json::items(*page)) reports_[names_[answered_++]] = json::share(report);
  finished_ = answered_ == names_.size();
  if (!finished_) ask_for_page();
}

Json BackendQuery::describe(const config::Config& config) const {
  Json backends = Json::array();
  for (const config::Backend& backend : config.backends) {
    const auto report = reports_.find(backend.name);
    if (report == reports_.end() && answered_ < names_.size()) {
      backends.push_back(control::describe_unknown(backend));
    } else if (report == reports_.end() || report->second->is_null()) {
      backends.push_back(control::BackendReport::unused(backend).to_json());
    } else {
      backends.push_back(*report->second);
    }
  }
  return backends;
}

}  // namespace proxyd::master
