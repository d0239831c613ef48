#include "request/routing/matcher.h"

#include <algorithm>
#include <array>

#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::routing {
namespace {

using request::Reach;
using request::Request;

std::string list_text(const std::vector<std::string>& words) {
  return config::alternatives({words.begin(), words.end()});
}

// A value of the request that must equal the route's.
class EqualMatcher final : public Matcher {
 public:
  using Getter = std::string_view (*)(const Request&);

  EqualMatcher(std::string_view subject, Getter get, std::string_view wanted)
      : subject_(subject), get_(get), wanted_(wanted) {}

  bool matches(const Request& request) const override { return get_(request) == wanted_; }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const EqualMatcher*>(&other);
    return same != nullptr && same->subject_ == subject_ && same->wanted_ == wanted_;
  }
  std::string why_not(const Request& /*request*/) const override {
    return concat("the ", subject_, " is not ", wanted_);
  }

 private:
  std::string_view subject_;
  Getter get_;
  std::string_view wanted_;
};

class MethodMatcher final : public Matcher {
 public:
  MethodMatcher(const std::vector<std::string>& methods, bool answers_preflights)
      : methods_(methods), answers_preflights_(answers_preflights) {}

  bool matches(const Request& request) const override {
    const http::RequestHead& head = *request.routed_head;
    return accepts(head.method) ||
           (answers_preflights_ && http::is_preflight(head) &&
            accepts(head.fields.joined("Access-Control-Request-Method", request.arena())));
  }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const MethodMatcher*>(&other);
    return same != nullptr && (answers_preflights_ || !same->answers_preflights_) &&
           std::ranges::all_of(same->methods_, [this](const auto& method) { return accepts(method); });
  }
  std::string why_not(const Request& /*request*/) const override {
    return concat("the method is not ", list_text(methods_));
  }

 private:
  bool accepts(std::string_view method) const { return std::ranges::count(methods_, method) > 0; }

  const std::vector<std::string>& methods_;
  bool answers_preflights_;  // so it also takes the preflights for its methods
};

class ClientMatcher final : public Matcher {
 public:
  explicit ClientMatcher(const os::AddressSet& clients) : clients_(clients) {}

  bool matches(const Request& request) const override { return clients_.contains(request.client.address); }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const ClientMatcher*>(&other);
    return same != nullptr && covers_all(clients_, same->clients_);
  }
  std::string why_not(const Request& request) const override {
    return concat("the client ", request.client.address_text, " is not in `client`");
  }

 private:
  const os::AddressSet& clients_;
};

// For a generated route, which other clients pass by.
class AdmittedMatcher final : public Matcher {
 public:
  explicit AdmittedMatcher(const AddressRules& rules) : rules_(rules) {}

  bool matches(const Request& request) const override { return rules_.admits(request.client.address); }
  bool covers(const Matcher& /*other*/) const override { return false; }
  std::string why_not(const Request& /*request*/) const override {
    return "the client's address is not allowed";
  }

 private:
  const AddressRules& rules_;
};

// A `when`, or an `unless` if the conditions must not hold.
class ConditionsMatcher final : public Matcher {
 public:
  ConditionsMatcher(const request::Conditions& conditions, bool must_hold)
      : conditions_(conditions), must_hold_(must_hold) {}

  bool matches(const Request& request) const override { return conditions_.holds(request) == must_hold_; }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const ConditionsMatcher*>(&other);
    if (same == nullptr || same->must_hold_ != must_hold_) return false;
    return must_hold_ ? same->conditions_.implies(conditions_) : conditions_.implies(same->conditions_);
  }
  std::string why_not(const Request& request) const override {
    return concat(must_hold_ ? "`when` fails: " : "`unless` holds: ", conditions_.explain(request));
  }

 private:
  const request::Conditions& conditions_;
  bool must_hold_;
};

class FileMatcher final : public Matcher {
 public:
  explicit FileMatcher(const WatchedFile& file) : file_(file) {}

  bool matches(const Request& request) const override { return file_.exists(request.worker.loop.now()); }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const FileMatcher*>(&other);
    return same != nullptr && &same->file_ == &file_;
  }
  std::string why_not(const Request& /*request*/) const override {
    return concat(file_.path(), " does not exist");
  }

 private:
  const WatchedFile& file_;
};

template <class Rule>
std::string rules_text(const std::vector<Rule>& rules) {
  std::vector<std::string_view> words;
  words.reserve(rules.size());
  for (const Rule& rule : rules) words.push_back(rule.text);
  return config::alternatives(words);
}

std::string_view listener_of(const Request& request) { return request.connection.listener->name; }
std::string_view scheme_of(const Request& request) { return request.client.scheme; }

}  // namespace

bool is_under(std::string_view path, std::string_view prefix) {
  return prefix.empty() ||
         (path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/'));
}

// The cheap conditions come first.
MatcherList::MatcherList(const Match& match, const PathRule& path, bool answers_preflights)
    : match_(match),
      path_(path),
      is_internal_(match.is_internal),
      checks_host_(!match.hosts.empty() && !match.has_indexed_hosts()),
      has_groups_(path.regex.capture_count() > 0 || match.when.has_named_groups() ||
                  std::ranges::any_of(match.hosts,
                                      [](const HostRule& host) { return host.regex.capture_count() > 0; })),
      conditions_use_groups_(match.when.uses_groups() || match.unless.uses_groups()) {
  if (!match.methods.empty()) method_ = std::make_unique<MethodMatcher>(match.methods, answers_preflights);
  if (!match.listener.empty())
    others_.push_back(std::make_unique<EqualMatcher>("listener", listener_of, match.listener));
  if (match.scheme)
    others_.push_back(std::make_unique<EqualMatcher>("scheme", scheme_of, name_of(*match.scheme)));
  if (match.client) others_.push_back(std::make_unique<ClientMatcher>(*match.client));
  if (match.admitted_by != nullptr) others_.push_back(std::make_unique<AdmittedMatcher>(*match.admitted_by));
  if (!match.when.empty()) others_.push_back(std::make_unique<ConditionsMatcher>(match.when, true));
  if (!match.unless.empty()) others_.push_back(std::make_unique<ConditionsMatcher>(match.unless, false));
  if (match.when_file) others_.push_back(std::make_unique<FileMatcher>(*match.when_file));
}

bool MatcherList::matches_path(std::string_view path) const {
  switch (path_.kind) {
    case PathRule::Kind::segments: return is_under(path, path_.text);
    case PathRule::Kind::bytes: return path.starts_with(path_.text);
    case PathRule::Kind::exact: return path == path_.text;
    default: return path_.regex.is_found_in(path);
  }
}

bool MatcherList::matches_host(std::string_view host) const {
  return std::ranges::any_of(match_.hosts, [host](const HostRule& rule) { return rule.accepts(host); });
}

bool MatcherList::is_within_reach(Reach reach) const {
  return reach != (is_internal_ ? Reach::external : Reach::internal);
}

bool MatcherList::matches_url(const Request& request, std::string_view path) const {
  return matches_path(path) && (!checks_host_ || matches_host(request.host));
}

bool MatcherList::matches_apart_from_path_and_method(const Request& request, std::string_view path) const {
  if (!is_within_reach(request.reach) || (checks_host_ && !matches_host(request.host))) return false;
  const auto holds = [&request](const auto& matcher) { return matcher->matches(request); };
  if (!conditions_use_groups_) return std::ranges::all_of(others_, holds);
  const Request::ScratchScope scratch(request);
  capture_from_url(request, path);
  return std::ranges::all_of(others_, holds);
}

// The path's numbered groups replace the host's.
void MatcherList::capture_from_url(const Request& request, std::string_view path) const {
  constexpr auto kDecoded = request::Variable::Content::decoded_path;
  request.groups.numbered = {};
  for (const HostRule& host : match_.hosts) {
    if (host.kind == HostRule::Kind::regex &&
        request.groups.capture(host.regex, request.host, kDecoded, request.arena()))
      break;
  }
  if (path_.regex.capture_count() > 0) request.groups.capture(path_.regex, path, kDecoded, request.arena());
}

void MatcherList::capture(const Request& request, std::string_view path) const {
  if (!has_groups_) return;
  capture_from_url(request, path);
  match_.when.capture(request);
}

bool MatcherList::covers_apart_from_url(const MatcherList& other) const {
  if (method_ && !(other.method_ && method_->covers(*other.method_))) return false;
  return std::ranges::all_of(others_, [&other](const auto& own) {
    return std::ranges::any_of(other.others_, [&own](const auto& theirs) { return own->covers(*theirs); });
  });
}

std::string MatcherList::why_not(const Request& request) const {
  constexpr std::array<std::string_view, 4> kPathVerbs{"is not under ", "does not start with ", "is not ",
                                                       "does not match "};
  if (!match_.hosts.empty() && !matches_host(request.host))
    return concat("the host is not ", rules_text(match_.hosts));
  if (!matches_path(request.target.path))
    return concat("the path ", kPathVerbs[static_cast<size_t>(path_.kind)], rules_text(match_.paths));
  if (!is_within_reach(request.reach))
    return is_internal_ ? "it is internal, and the request was not rerouted" : "it is not internal";
  if (method_ && !method_->matches(request)) return method_->why_not(request);
  const Request::ScratchScope scratch(request);
  capture_from_url(request, request.target.path);
  for (const auto& matcher : others_) {
    if (!matcher->matches(request)) return matcher->why_not(request);
  }
  return {};
}

}  // namespace proxyd::routing
