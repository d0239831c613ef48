#include "request/routing/guards.h"

#include <algorithm>

#include "core/base/text.h"
#include "protocol/http/path_variants.h"

namespace proxyd::routing {
namespace {

using config::Route;

bool refuses_all(const Route& route) { return route.respond && route.respond->status / 100 == 4; }
bool can_refuse(const Route& route) { return route.allow || route.deny || refuses_all(route); }

bool refuses(const Route& route, const os::IpAddress& client) {
  return refuses_all(route) || !is_allowed(route, client);
}

bool names_a_path(const Route& route) { return !route.path.empty() || route.path_exact || route.path_regex; }

bool moves_path(const Route& route) { return route.rewrite || route.strip_prefix; }

bool lead_to_one_place(const Route& a, const Route& b) {
  return a.backend == b.backend && a.job == b.job && a.files.has_value() == b.files.has_value() &&
         !moves_path(a) && !moves_path(b);
}

std::string_view path_text_of(const Route& route) {
  if (route.path_regex) return route.path_regex->text();
  return route.path_exact ? *route.path_exact : route.path;
}

// A prefix or an exact path holds however a server reads the rest. An expression may not: \.css$ takes
// /admin;.css. One that has a semicolon of its own was written with parameters in mind.
bool can_be_fooled(const Route* taker) {
  return taker != nullptr && taker->path_regex && (taker->backend || taker->job) &&
         taker->path_regex->text().find(';') == std::string_view::npos;
}

bool is_folded(std::string_view path) {
  return std::ranges::none_of(path, [](unsigned char c) { return (c >= 'A' && c <= 'Z') || c >= 0x80; });
}

bool has_small_letter(std::string_view method) {
  return std::ranges::any_of(method, [](char c) { return c >= 'a' && c <= 'z'; });
}

std::string_view without_final_slash(std::string_view path) {
  return path.substr(0, path.size() - (path.ends_with('/') ? 1 : 0));
}

Question with_path(Question question, std::string_view path) {
  question.path = path;
  return question;
}

}  // namespace

Guards::Guards(const std::vector<Route>& routes, const Router& router) : routes_(routes), router_(router) {
  for (const Route& route : routes) {
    if (!can_refuse(route)) continue;
    if (first_ == nullptr) first_ = &route;
    index_.add(route);
    scopes_.resize(routes.size());
    scopes_[&route - routes.data()] = scope_of(route);
    if (route.path_exact || route.path_regex || !is_folded(route.path)) has_only_plain_prefixes_ = false;
  }
}

Guards::Scope Guards::scope_of(const Route& guard) {
  const std::string_view text = guard.path_regex
                                    ? guard.path_regex->text()
                                    : without_final_slash(guard.path_exact ? *guard.path_exact : guard.path);
  std::string room(text.size(), 0);
  // Capitals stay in an expression, where \S is not \s.
  if (guard.path_regex) return {.pattern = config::CaselessPattern(http::fold_into_ascii(text, room.data()))};
  const std::string_view path = http::fold_case(text, room.data());
  if (http::is_ascii(path)) return {.path = std::string(path)};
  return {.pattern = config::CaselessPattern::starting_with(path, guard.path_exact ? "$" : "(/|$)")};
}

const Route* Guards::judge_spellings(const Request& request) const {
  const Route* taker = request.taker;
  if (taker != nullptr && taker <= first_ && !can_be_fooled(taker)) return nullptr;
  if (taker != nullptr && names_a_path(*taker) && refuses(*taker, request.client)) return nullptr;
  const std::string_view path = request.question.path;
  char* const room =
      is_folded(path) ? nullptr : request.arena.allocate(http::PathVariants::longest(request.target));
  const auto judge_path = [&](std::string_view reading) {
    return judge(request, {reading, room != nullptr ? http::fold_case(reading, room) : reading});
  };
  const bool is_judged =
      room == nullptr && has_only_plain_prefixes_ && !has_small_letter(request.question.method);
  if (const Route* guard = is_judged ? nullptr : judge_path(path)) return guard;
  http::PathVariants variants(request.target, request.arena);
  while (const std::optional<std::string_view> reading = variants.next()) {
    if (const Route* guard = *reading == path ? nullptr : judge_path(*reading)) return guard;
  }
  return nullptr;
}

// The guards that judge a reading are those up to the route that takes the request, or the one that would
// take the reading if that is later. The first of them decides, once for a server that ignores case and once
// for one that does not. But one that lets the client in speaks only for where it would have sent it.
const Route* Guards::judge(const Request& request, const Reading& reading) const {
  const Question question = with_path(request.question, reading.path);
  const bool is_as_sent = reading.path == request.question.path;
  config::Captures unused;
  const Route* end = request.taker;
  if (!is_as_sent && can_be_fooled(request.taker)) {
    const Route* reached = router_.find(question, unused);
    end = reached != nullptr ? std::max(end, reached + 1) : nullptr;
  }
  const auto find_among = [&](const auto& is_match) -> const Route* {
    const Route* first = index_.find_first(question.host, end, [&](const Route& guard) {
      return is_match(guard) && (refuses(guard, request.client) ||
                                 (request.taker != nullptr && lead_to_one_place(guard, *request.taker)));
    });
    return first != nullptr && refuses(*first, request.client) ? first : nullptr;
  };
  const Route* found =
      find_among([&](const Route& guard) { return covers(guard, question, reading.folded); });
  if (found == nullptr && !is_as_sent)
    found = find_among([&](const Route& guard) { return matches(guard, question, unused); });
  if (found == nullptr) found = judge_plainer(request, reading.path, reading.folded);
  if (found == nullptr && reading.path.ends_with('/'))
    found = judge_plainer(request, reading.path, without_final_slash(reading.folded));
  return found;
}

// An expression may take /ADMIN or /admin/, and leave /admin to a later guard. If that guard matches the
// first spelling too, as a last route for all the rest does, then the expression is a deliberate exception to
// it.
const Route* Guards::judge_plainer(const Request& request, std::string_view path,
                                   std::string_view plainer) const {
  if (!can_be_fooled(request.taker) || plainer == path || plainer.empty()) return nullptr;
  config::Captures unused;
  const Route* reached = router_.find(with_path(request.question, plainer), unused);
  if (reached == nullptr || reached <= request.taker || !refuses(*reached, request.client)) return nullptr;
  return matches(*reached, with_path(request.question, path), unused) ? nullptr : reached;
}

const Route* Guards::find_refusal_under(std::string_view prefix, const Request& request) const {
  if (first_ == nullptr) return nullptr;
  const Question& question = request.question;
  const std::string_view folded =
      http::fold_case(question.path, request.arena.allocate(question.path.size()));
  const Route* first = index_.find_first(question.host, nullptr, [&](const Route& guard) {
    return !guard.job && path_text_of(guard).find(prefix) != std::string_view::npos &&
           covers(guard, question, folded);
  });
  return first != nullptr && refuses(*first, request.client) ? first : nullptr;
}

std::vector<std::string_view> Guards::refused_indexes(const Question& question, const os::IpAddress& client,
                                                      const Route& taker) const {
  std::vector<std::string_view> refused;
  const bool has_slash = question.path.ends_with('/');
  // An exact path is not redirected to its slash.
  if (first_ == nullptr || &taker <= first_ || (!has_slash && !taker.path_exact)) return refused;
  for (const std::string& index : taker.files->index) {
    const std::string path = concat(question.path, has_slash ? "" : "/", index);
    config::Captures unused;
    const Route* reached = router_.find(with_path(question, path), unused);
    if (reached == nullptr || reached >= &taker) continue;
    if (!is_allowed(*reached, client) || (refuses_all(*reached) && reached->respond->status != 404))
      refused.push_back(index);
  }
  return refused;
}

bool Guards::covers(const Route& guard, const Question& question, std::string_view folded) const {
  const auto is_asked = [&](const std::string& method) {
    return equals_ignoring_case(method, question.method);
  };
  if (!is_reached_by(guard, question)) return false;
  if (!guard.methods.empty() && std::ranges::none_of(guard.methods, is_asked)) return false;
  const Scope& scope = scopes_[&guard - routes_.data()];
  const std::string_view bare = without_final_slash(folded);
  if (!scope.pattern) return guard.path_exact ? bare == scope.path : is_under(folded, scope.path);
  return scope.pattern->is_found_in(folded) ||
         (!bare.empty() && bare.size() < folded.size() && scope.pattern->is_found_in(bare));
}

}  // namespace proxyd::routing
