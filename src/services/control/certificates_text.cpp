#include <map>
#include <nlohmann/json.hpp>

#include "core/base/encoding.h"
#include "services/control/commands.h"
#include "services/control/table.h"

namespace proxyd::control {
namespace {

constexpr size_t kMostFailuresInStatus = 20;

std::string text_or_dash(const Json& item, std::string_view key) {
  return json::text(item, key).empty() ? "-" : printable_ascii(json::text(item, key));
}

// Returns nothing for a name whose last attempt did not fail.
std::string describe_failure(const Json& item) {
  const Json& error = json::field(item, "error");
  if (error.is_null()) return {};
  const std::string& advice = json::text(error, "advice");
  const std::string& next = json::text(item, "next_attempt");
  return concat(json::text(item, "name"), ": ", json::text(error, "message"), '\n',
                advice.empty() ? "" : concat("  ", advice, '\n'),
                next.empty() ? "" : concat("  the next attempt is at ", next, '\n'));
}

}  // namespace

std::string describe_certificates(const Json& result) {
  if (const Json& renewed = json::field(result, "renewed"); !renewed.is_null())
    return concat("renewed: ", json::text(renewed), ", valid until ", json::text(result, "not_after"), '\n');
  if (json::items(result, "certificates").empty()) return "no listener has a certificate\n";
  std::vector<Row> rows{{"NAME", "SOURCE", "STATE", "EXPIRES", "NEXT ATTEMPT", "ISSUER"}};
  std::string notes;
  for (const Json& item : json::items(result, "certificates")) {
    Row& row = rows.emplace_back();
    for (const std::string_view key : {"name", "source", "state", "not_after", "next_attempt", "issuer"})
      row.push_back(text_or_dash(item, key));
    notes += describe_failure(item);
    if (const std::string& daemon = json::text(item, "ordered_by"); !daemon.empty())
      notes += concat(json::text(item, "name"), ": another daemon is ordering it: ", daemon, '\n');
  }
  if (const std::string& root = json::text(result, "local_root"); !root.empty())
    notes += concat("the local authority's root certificate is ", root, '\n');
  return concat(tabulate(rows, rows.front().size()), notes.empty() ? "" : "\n", notes);
}

std::string summarise_certificates(const Json& list) {
  std::map<std::string, size_t, std::greater<>> counts;
  std::string failures;
  size_t failed = 0;
  for (const Json& item : json::items(list)) {
    ++counts[json::text(item, "state")];
    if (!json::field(item, "error").is_null() && ++failed <= kMostFailuresInStatus)
      failures += describe_failure(item);
  }
  if (failed > kMostFailuresInStatus)
    failures +=
        concat("and ", failed - kMostFailuresInStatus, " more, which `proxyctl certificates` lists\n");
  std::string text;
  for (const auto& [state, count] : counts) text += concat(text.empty() ? "" : ", ", count, ' ', state);
  return text.empty() ? text : concat("\nautomatic certificates: ", text, '\n', failures);
}

}  // namespace proxyd::control
