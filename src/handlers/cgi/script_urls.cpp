#include "handlers/cgi/script_urls.h"

#include <array>

#include "request/responders.h"

namespace proxyd::cgi {
namespace {

using request::Request;
using routing::Guards;

// A route that refuses this URL too is there to hide the extension, and not one script.
constexpr std::string_view kAnyScript = "/any-script.php";

bool only_hides(const routing::RouteEntry& guard, const Request& request) {
  return guard.traits.fixed_status == 404 && guard.traits.admits(request.client.address);
}

// No route is likely to name a folder deeper than this, and each segment costs a match.
constexpr int kMostProbedSegments = 16;

// The path without what follows the script's name. A rewrite may have changed or removed that part.
std::string_view up_to_script(std::string_view path, const request::Script& script, bool is_rewritten) {
  const std::string_view name = last_segment_of(script.path);
  if (const size_t at = is_rewritten ? path.find(name) : kNowhere; at != kNowhere)
    return path.substr(0, at + name.size());
  const bool ends_with_info = path.size() > script.path_info.size() && path.ends_with(script.path_info);
  return path.substr(0, path.size() - (ends_with_info ? script.path_info.size() : 0));
}

// Changes the characters in this range, within the classes that a regex is likely to use. Slashes stay.
std::string with_other_characters(std::string_view path, size_t from, size_t end) {
  std::string changed(path);
  for (size_t at = from; at < std::min(end, path.size()); ++at) {
    const char lowest = is_digit(path[at]) ? '0' : to_lower(path[at]) != path[at] ? 'A' : 'a';
    if (path[at] != '/') changed[at] = path[at] == lowest ? static_cast<char>(lowest + 1) : lowest;
  }
  return changed;
}

// What Symfony may take for the page, if a script in a subfolder answers paths outside it: what follows the
// folder, what follows the script's URL anywhere, and what follows that many bytes. Unused places are empty.
std::array<std::string_view, 3> guessed_pages(const http::Target& uri, std::string_view script_url,
                                              Arena& arena) {
  std::array<std::string_view, 3> pages;
  const std::string_view folder = folder_of(script_url);
  if (routing::is_under(uri.path, folder)) pages[0] = uri.path.substr(folder.size());
  if (const size_t at = uri.path.find(script_url); at != kNowhere)
    pages[1] = uri.path.substr(at + script_url.size());
  if (uri.path.find(last_segment_of(script_url).substr(1)) != kNowhere &&
      uri.forwarded.size() > script_url.size()) {
    const std::string_view rest = arena.join({"/", uri.forwarded.substr(script_url.size())});
    pages[2] = http::normalize_target(rest, arena).value_or(http::Target()).path;
  }
  return pages;
}

}  // namespace

std::string_view stripped_prefix(const routing::RouteEntry& route) {
  const std::string_view prefix = route.traits.strips_prefix ? route.path.literal() : "";
  return prefix.substr(0, prefix.find_last_not_of('/') + 1);
}

// A PHP application that is reached by a rewrite to its script still routes by the client's target. But if
// the config or a backend has sent the request elsewhere, the application must not serve that target after
// all.
http::Target request_uri_of(const Request& request, const routing::RouteEntry& route) {
  const bool is_redirected = request.is_error_page || request.reach == request::Reach::internal;
  if (request.script == nullptr || !request.script->is_named || is_redirected)
    return is_rewritten(route) ? request.rewritten_target : request.target;
  if (request.sent_target == request.target.forwarded) return request.target;
  return http::normalize_target(request.sent_target, request.arena()).value_or(request.target);
}

// A later route that the request's own path would meet too is only for whatever is left. The client chooses
// the end of that path, so neither route's match may rest on that end.
bool UrlChecker::takes_leftovers(const routing::RouteEntry& other, Request& request) const {
  const std::string_view path = request.target.path;
  if (&other <= &route_ || !other.matchers.matches(request, path)) return false;
  const request::Script* const script = request.script;
  const bool ends_at_script =
      script != nullptr && !is_rewritten(route_) && (script->is_named || script->is_folder_index);
  if (other.path.is_regex() && !ends_at_script) return false;
  if (script == nullptr) return true;
  if (singles_out(other, request)) return false;
  // A route for \.css$ takes a folder of that name, though it was written for files.
  if (ends_at_script && script->is_folder_index && last_segment_of(path).find('.') != kNowhere)
    return route_.matchers.matches(request, concat(path, "/")) || !takes_with_other_name(request, path);
  // A last 404 is no reason to refuse a script whose name only the rewrite has made.
  if (is_rewritten(route_) && only_hides(other, request) &&
      path.find(last_segment_of(script->path)) == kNowhere)
    return true;
  const std::string_view bare = up_to_script(path, *script, is_rewritten(route_));
  return bare == path || (other.matchers.matches(request, bare) && is_meant_for(request, bare));
}

// Whether the later route names a part of the request's path that this route does not, as /uploads does after
// a route for \.css$.
bool UrlChecker::singles_out(const routing::RouteEntry& other, Request& request) const {
  if (other.path.matches_all()) return false;
  const std::string_view path = request.target.path;
  const auto tells_apart = [&](size_t from, size_t end) {
    const std::string probe = with_other_characters(path, from, end);
    return !other.matchers.matches(request, probe) && route_.matchers.matches(request, probe);
  };
  size_t slash = 0;
  for (int count = 0; count < kMostProbedSegments && slash < path.size() - 1; ++count) {
    // The later route may name only the end of a folder's name, or a name that the path repeats.
    if (tells_apart(slash + 1, slash + 2) || tells_apart(slash + 1, folder_of(path).size())) return true;
    slash = path.find('/', slash + 1);
  }
  return false;
}

// Whether this route would take the request if the last segment of `start`, which begins its path, changed.
bool UrlChecker::takes_with_other_name(Request& request, std::string_view start) const {
  const size_t name = folder_of(start).size() + 1;
  return route_.matchers.matches(request, with_other_characters(request.target.path, name, name + 1));
}

// A route for \.css$ takes /admin.php/x.css, though it was not written for that script. `bare` is the
// request's path up to the script.
bool UrlChecker::is_meant_for(Request& request, std::string_view bare) const {
  const routing::RouteEntry* const reached = guards_.judge_path(request, route_, bare).reached;
  return (reached != nullptr && reached <= &route_) || !takes_with_other_name(request, bare);
}

Guards::Verdict UrlChecker::judge(Request& request, std::string_view url) const {
  Guards::Verdict verdict = guards_.judge_path(request, route_, url);
  if (verdict.guard != nullptr && takes_leftovers(*verdict.guard, request)) verdict.guard = nullptr;
  return verdict;
}

// A route that only serves files is how a folder of uploads is kept from running.
Obstacle UrlChecker::check_script(Request& request, std::string_view url) const {
  if (url == request.target.path) return {};
  const Guards::Verdict verdict = judge(request, url);
  const routing::RouteEntry* const reached = verdict.reached;
  const bool is_only_served = reached != nullptr && !takes_leftovers(*reached, request) &&
                              !reached->path.matches_all() && reached->traits.serves_files &&
                              !reached->traits.calls_backend;
  return {verdict.guard, verdict.guard == nullptr && (verdict.is_internal || is_only_served)};
}

Obstacle UrlChecker::check_unnamed_script(Request& request, std::string_view url) const {
  const Obstacle obstacle = check_script(request, url);
  const bool hides_extension = obstacle.guard != nullptr && only_hides(*obstacle.guard, request) &&
                               guards_.judge_path(request, route_, kAnyScript).guard == obstacle.guard;
  return hides_extension ? check_script(request, url.substr(0, url.size() - kScriptExtension.size()))
                         : obstacle;
}

Obstacle UrlChecker::check_entry_script(Request& request, std::string_view url) const {
  if (!guards_.has_any()) return {};
  const routing::RouteEntry* const guard = judge(request, url).guard;
  return {guard != nullptr && guard < &route_ && !only_hides(*guard, request) ? guard : nullptr};
}

// Frameworks take the script's URL off the path, and route by the rest. Symfony takes it off as bytes, and so
// reads /index.phpadmin as /admin.
Obstacle UrlChecker::check_pages(Request& request, std::string_view script_url, Scope scope) const {
  if (!guards_.has_any()) return {};
  const http::Target uri = request_uri_of(request, route_);
  const std::string_view mount = stripped_prefix(route_);
  const std::string_view folder = folder_of(script_url);
  if (uri.path.starts_with(script_url) && uri.path != script_url) {
    if (const Obstacle obstacle = check_page(request, folder, uri.path.substr(script_url.size())))
      return obstacle;
  }
  if (scope == Scope::folder || folder == mount) return {};
  for (const std::string_view rest : guessed_pages(uri, script_url, request.arena())) {
    if (const Obstacle obstacle = rest.empty() ? Obstacle() : check_page(request, mount, rest))
      return obstacle;
  }
  return {};
}

// WordPress ends the page's name at a question mark, even one that was escaped.
Obstacle UrlChecker::check_page(Request& request, std::string_view folder, std::string_view rest) const {
  const std::string_view url = request.arena().join({folder, rest.starts_with('/') ? "" : "/", rest});
  Guards::Verdict verdict = judge(request, url);
  if (verdict.guard == nullptr && !verdict.is_internal && url.find('?') != kNowhere)
    verdict = judge(request, url.substr(0, url.find('?')));
  return {verdict.guard, verdict.guard == nullptr && verdict.is_internal};
}

http::ResponderPtr FixedScriptHandler::handle(Request& request, http::Stream& stream,
                                              request::HandlerChain next) const {
  const Obstacle obstacle = checker_.check_pages(request, url_, UrlChecker::Scope::route);
  if (obstacle.guard != nullptr)
    return request::reroute(request, stream, Guards::answer_of(*obstacle.guard, request));
  return obstacle.is_hidden ? refuse(request, stream, kNoScript) : next(request, stream);
}

}  // namespace proxyd::cgi
