#include "frontend/explain/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "frontend/fault_log.h"
#include "protocol/http1/writer.h"

namespace proxyd::frontend {
namespace {

using routing::RouteEntry;

// These keep the answer readable, and the loop free, with a config of any size.
constexpr size_t kMostSkipped = 200;
constexpr size_t kMostSkippedForHost = 50;

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

bool is_for_host(const RouteEntry& entry, std::string_view host) {
  return entry.match.hosts.empty() ||
         std::ranges::any_of(entry.match.hosts,
                             [host](const routing::HostRule& rule) { return rule.accepts(host); });
}

}  // namespace

struct ExplainReport::State {
  Json steps = Json::array();
  Json error;
  const RouteEntry* entry = nullptr;  // of the last step; null if no route took it
  const char* target = nullptr;       // of the last step; every reroute to another target changes the pointer
};

ExplainReport::ExplainReport(const routing::RouteTable& routes)
    : routes_(routes), mask_(routes.config().origins), state_(std::make_unique<State>()) {}
ExplainReport::~ExplainReport() = default;

void ExplainReport::add_route(const request::Request& request) {
  const RouteEntry* entry = routes_.entry_of(*request.route);
  const bool is_same_target =
      std::exchange(state_->target, request.target.forwarded.data()) == request.target.forwarded.data();
  if (is_same_target && entry != nullptr && state_->entry != nullptr && entry->traits.is_generated &&
      entry->match.index == state_->entry->match.index)
    return;
  state_->entry = entry;
  state_->error = nullptr;
  Json step = Json::object({{"target", mask_.url(request.target.forwarded, request.sent_target)},
                            {"route", entry != nullptr ? describe_route(*entry) : Json()},
                            {"is_guard", entry != nullptr && !entry->matchers.why_not(request).empty()},
                            {"limits", Json::object()}});
  add_skipped_routes(request, entry, step);
  state_->steps.push_back(std::move(step));
}

Json ExplainReport::describe_route(const RouteEntry& entry) const {
  const config::Origins::Line* origin = entry.route.origin;
  const bool is_in_file = origin != nullptr && origin->number > 0;
  return Json::object({{"name", text_or_null(entry.match.name)},
                       {"file", is_in_file ? Json(routes_.config().origins.files[origin->file]) : Json()},
                       {"line", is_in_file ? Json(origin->number) : Json()}});
}

// Generated routes come before all those in the file.
void ExplainReport::add_skipped_routes(const request::Request& request, const RouteEntry* chosen,
                                       Json& step) const {
  Json skipped = Json::array();
  size_t omitted = 0;
  const std::span<const RouteEntry> entries = routes_.entries();
  for (size_t index = 0; index < entries.size() && (chosen == nullptr || !chosen->traits.is_generated);) {
    const RouteEntry& first = entries[index];
    const std::span<const RouteEntry> paths = entries.subspan(index, first.match.path_rules().size());
    index += paths.size();
    if (chosen != nullptr && &first.match == &chosen->match) break;
    if (skipped.size() >= (is_for_host(first, request.host) ? kMostSkipped : kMostSkippedForHost)) {
      ++omitted;
      continue;
    }
    const auto nearest = std::ranges::find_if(paths, [&request](const RouteEntry& each) {
      return each.matchers.matches_url(request, request.target.path);
    });
    const std::string reason = (nearest != paths.end() ? *nearest : first).matchers.why_not(request);
    skipped.push_back(describe_route(first));
    const bool is_internal =
        reason.empty() && routes_.guards().internal_paths().would_expose(request, *nearest);
    const char* const refusal = is_internal ? "it matches, but this path belongs to an internal route"
                                            : "it matches, but proxyd refuses this spelling of the path";
    skipped.back()["reason"] = reason.empty() ? refusal : mask_.text(reason);
    if (reason.empty()) break;
  }
  step["skipped"] = std::move(skipped);
  step["skipped_omitted"] = omitted;
}

void ExplainReport::add_limit(std::string_view key, std::string_view text) {
  state_->steps.back()["limits"][std::string(key)] = mask_.text(text);
}

void ExplainReport::set_fault(const request::Request& request, const http::Fault& fault) {
  state_->error = Json::object({{"reason", fault.reason()},
                                {"cause", fault.cause},
                                {"setting", text_or_null(setting_of(fault, request))},
                                {"detail", text_or_null(mask_.text(request.outcome.fault_detail))}});
}

Json ExplainReport::finish(const request::Request& request, std::string_view action) {
  const Json& last = state_->steps.back();
  const request::ListenerState& listener = *request.connection.listener;
  return Json::object(
      {{"route", last["route"]},
       {"action", action},
       {"target", mask_.url(request.rewritten_target.forwarded, request.sent_target)},
       {"destination", nullptr},
       {"method", request.head.method},
       {"client", request.client.address_text},
       {"listener", listener.name.empty() ? mask_.text(listener.address.to_string()) : listener.name},
       {"skipped", last["skipped"]},
       {"limits", last["limits"]},
       {"request", nullptr},
       {"response", nullptr},
       {"error", state_->error},
       {"steps", state_->steps}});
}

// The fields are read back from the HTTP/1 writer, so that they are exactly those that a server would get.
Json ExplainReport::finish_with_request(const request::Request& request, std::string_view action,
                                        std::string_view destination) {
  Json result = finish(request, action);
  result["destination"] = text_or_null(mask_.text(destination));
  if (request.upstream_head == nullptr) return result;
  Chain written;
  http1::write_request_head(written, *request.upstream_head, destination, /*keep_alive=*/true);
  std::string text;
  while (!written.empty()) text += written.take_front(written.size()).view();
  std::string_view rest = text;
  take_until(rest, '\n');
  Json fields = Json::array();
  for (std::string_view line; !(line = take_until(rest, '\r')).empty(); rest.remove_prefix(1)) {
    const std::string_view name = take_until(line, ':');
    add_field(fields, request, name, trim(line));
  }
  result["request"] = Json::object({{"method", request.upstream_head->method},
                                    {"target", mask_.url(request.upstream_head->target, request.sent_target)},
                                    {"headers", std::move(fields)}});
  return result;
}

Json ExplainReport::finish_with_response(const request::Request& request, const http::ResponseHead* head) {
  const RouteEntry* entry = state_->entry;
  std::string_view action = head != nullptr ? "refuse" : "close";
  if (entry != nullptr && state_->error.is_null())
    action = entry->traits.serves_files ? "files" : entry->match.action;
  if (head != nullptr && state_->error.is_null() && http::is_preflight(*request.routed_head) &&
      entry != nullptr && entry->traits.answers_preflights)
    action = "cors";
  Json result = finish(request, action);
  if (head == nullptr) return result;
  Json fields = Json::array();
  for (const http::Field& field : head->fields) add_field(fields, request, field.name, field.value);
  result["response"] = Json::object({{"status", head->status}, {"headers", std::move(fields)}});
  return result;
}

// A credential that the user did not type comes from the config.
void ExplainReport::add_field(Json& fields, const request::Request& request, std::string_view name,
                              std::string_view value) const {
  const auto has_value = [value](const http::Fields* list) {
    return list != nullptr && std::ranges::count(*list, value, &http::Field::value) > 0;
  };
  const bool is_typed = has_value(&request.head.fields) || has_value(request.auth.identity);
  fields.push_back(Json::object(
      {{"name", name},
       {"value", is_typed ? mask_.text(value) : mask_.field(name, value, request.sent_target)}}));
}

}  // namespace proxyd::frontend
