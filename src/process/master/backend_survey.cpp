#include "process/master/backend_survey.h"

#include <span>

#include "services/control/backend_report.h"

namespace proxyd::master {
namespace {

using control::Json;

constexpr size_t kPageSize = 64;
constexpr Duration kPatienceForSurvey = std::chrono::milliseconds(1500);
constexpr Duration kPatienceForMigration = std::chrono::seconds(10);

}  // namespace

BackendSurvey::BackendSurvey(Relay& relay, const config::Config& config, Purpose purpose)
    : relay_(relay), purpose_(purpose) {
  for (const config::Backend& backend : config.backends) names_.push_back(backend.name);
  ask_for_page();
}

void BackendSurvey::ask_for_page() {
  const auto page = std::span(names_).subspan(surveyed_, std::min(kPageSize, names_.size() - surveyed_));
  const bool migrates = purpose_ == Purpose::migration;
  Json details =
      Json::object({{"first", surveyed_}, {"names", Json::array_of(page)}, {"with_drains", migrates}});
  question_ = relay_.ask(control::topic::kBackends, std::move(details),
                         migrates ? kPatienceForMigration : kPatienceForSurvey,
                         [this](const Result<Json>& answer) { on_page(answer); });
}

void BackendSurvey::on_page(const Result<Json>& page) {
  finished_ = !page || page->items().empty() || page->items().size() > names_.size() - surveyed_;
  if (finished_) return;
  for (const Json& report : page->items()) reports_[names_[surveyed_++]] = report;
  finished_ = surveyed_ == names_.size();
  if (!finished_) ask_for_page();
}

Json BackendSurvey::describe(const config::Config& config) const {
  Json backends = Json::array();
  for (const config::Backend& backend : config.backends) {
    const auto report = reports_.find(backend.name);
    if (report == reports_.end() && surveyed_ < names_.size()) {
      backends.push(control::describe_unknown(backend));
    } else if (report == reports_.end() || report->second.is_null()) {
      backends.push(control::BackendReport::unused(backend).to_json());
    } else {
      backends.push(report->second);
    }
  }
  return backends;
}

}  // namespace proxyd::master
