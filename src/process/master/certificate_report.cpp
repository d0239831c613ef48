#include "process/master/certificate_report.h"

#include <nlohmann/json.hpp>

#include "config/certificate_name.h"
#include "config/pem.h"
#include "config/wording.h"
#include "core/base/encoding.h"
#include "services/certificates/paths.h"

namespace proxyd::master {
namespace {

using certificates::format_time;
using certificates::Time;

Json describe_certificate(std::string_view name, std::string_view source, std::string_view state,
                          const std::optional<certificates::Issued>& issued) {
  return Json::object({{"name", printable_ascii(name)},
                       {"source", source},
                       {"state", state},
                       {"issuer", issued ? Json(issued->summary.issuer) : Json()},
                       {"serial", issued ? Json(issued->summary.serial) : Json()},
                       {"not_before", issued ? Json(format_time(issued->summary.not_before)) : Json()},
                       {"not_after", issued ? Json(format_time(issued->summary.not_after)) : Json()},
                       {"file", issued ? Json(issued->file) : Json()},
                       {"next_attempt", nullptr},
                       {"failures", 0},
                       {"error", nullptr}});
}

Time time_now() { return certificates::time_of(std::chrono::system_clock::now()); }

}  // namespace

Json describe_automatic_names(const config::Config& config, const certificates::Table& table) {
  const Time now = time_now();
  Json list = Json::array();
  for (const std::string& name : config.automatic_names) {
    const certificates::Entry& entry = table.find(name);
    Json item =
        describe_certificate(name, config::is_local_name(name) ? "local" : "acme",
                             certificates::kStateNames[static_cast<size_t>(entry.state(now))], entry.issued);
    if (entry.issued)
      item["file"] = concat(certificates::folder_in(config.state_dir), '/', entry.issued->file);
    if (entry.next_attempt) item["next_attempt"] = format_time(*entry.next_attempt);
    item["failures"] = entry.failures;
    if (entry.problem) item["error"] = entry.problem->to_json();
    if (!entry.ordered_by.empty()) item["ordered_by"] = entry.ordered_by;
    list.push_back(std::move(item));
  }
  return list;
}

Json describe_all_certificates(const config::Config& config, const certificates::Table& table) {
  Json list = describe_automatic_names(config, table);
  for (const config::Attachment* file : config.certificate_files()) {
    const Result<config::CertificateSummary> summary = config::summarise_certificate(*file);
    if (!summary) continue;
    const certificates::Issued issued{.file = file->path, .summary = *summary};
    list.push_back(describe_certificate(summary->names.front(), "file",
                                        issued.has_expired(time_now()) ? "expired" : "valid", issued));
  }
  const bool has_local_root = std::ranges::any_of(config.automatic_names, [&table](const std::string& name) {
    return config::is_local_name(name) && table.find(name).issued;
  });
  const std::string root =
      concat(certificates::folder_in(config.state_dir), '/', certificates::kLocalRootFile);
  return Json::object(
      {{"certificates", std::move(list)}, {"local_root", has_local_root ? Json(root) : Json()}});
}

Result<std::string> find_automatic_name(const config::Config& config, std::string_view typed) {
  Result<std::string> name = config::parse_certificate_name(typed);
  if (name && std::ranges::count(config.automatic_names, *name) > 0) return name;
  for (const config::Attachment* file : config.certificate_files()) {
    const Result<config::CertificateSummary> summary = config::summarise_certificate(*file);
    if (name && summary && std::ranges::count(summary->names, *name) > 0)
      return Error{concat(*name, " has the certificate in ", file->path, ", which proxyd does not renew")};
  }
  const std::optional<std::string_view> guess =
      config::nearest(typed, {config.automatic_names.begin(), config.automatic_names.end()});
  return Error{concat(config::quote(typed), " has no automatic certificate; ",
                      guess ? concat("did you mean ", config::quote(*guess), '?')
                            : "`proxyctl certificates` lists the names")};
}

}  // namespace proxyd::master
