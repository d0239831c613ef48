#include "request/routing/matcher.h"

#include <algorithm>

#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::routing {
namespace {

using config::Captures;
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

  bool matches(const Request& request, std::string_view /*path*/, Captures& /*captures*/) const override {
    return get_(request) == wanted_;
  }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const EqualMatcher*>(&other);
    return same != nullptr && same->subject_ == subject_ && same->wanted_ == wanted_;
  }
  std::string why_not() const override { return concat("the ", subject_, " is not ", wanted_); }

 private:
  std::string_view subject_;
  Getter get_;
  std::string_view wanted_;
};

class HostMatcher final : public Matcher {
 public:
  explicit HostMatcher(const std::vector<std::string>& hosts) : hosts_(hosts) {}

  bool matches(const Request& request, std::string_view /*path*/, Captures& /*captures*/) const override {
    return accepts(request.host);
  }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const HostMatcher*>(&other);
    return same != nullptr &&
           std::ranges::all_of(same->hosts_, [this](const auto& host) { return accepts(host); });
  }
  std::string why_not() const override { return concat("the host is not ", list_text(hosts_)); }

 private:
  bool accepts(std::string_view host) const {
    return std::ranges::any_of(hosts_, [host](std::string_view pattern) {
      return pattern.starts_with('*') ? host.ends_with(pattern.substr(1)) : host == pattern;
    });
  }

  const std::vector<std::string>& hosts_;
};

class ExactPathMatcher final : public Matcher {
 public:
  explicit ExactPathMatcher(std::string_view path) : path_(path) {}

  std::string_view path() const { return path_; }
  bool matches(const Request& /*request*/, std::string_view path, Captures& /*captures*/) const override {
    return path == path_;
  }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const ExactPathMatcher*>(&other);
    return same != nullptr && same->path_ == path_;
  }
  std::string why_not() const override { return concat("the path is not ", path_); }

 private:
  std::string_view path_;
};

class PathPrefixMatcher final : public Matcher {
 public:
  explicit PathPrefixMatcher(std::string_view prefix) : prefix_(prefix) {}

  bool matches(const Request& /*request*/, std::string_view path, Captures& /*captures*/) const override {
    return is_under(path, prefix_);
  }
  bool covers(const Matcher& other) const override {
    if (const auto* exact = dynamic_cast<const ExactPathMatcher*>(&other))
      return is_under(exact->path(), prefix_);
    const auto* same = dynamic_cast<const PathPrefixMatcher*>(&other);
    return same != nullptr && is_under(same->prefix_, prefix_);
  }
  std::string why_not() const override { return concat("the path is not under ", prefix_); }

 private:
  std::string_view prefix_;
};

class PathRegexMatcher final : public Matcher {
 public:
  explicit PathRegexMatcher(const config::Pattern& pattern) : pattern_(pattern) {}

  bool matches(const Request& /*request*/, std::string_view path, Captures& captures) const override {
    return pattern_.search(path, captures);
  }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const PathRegexMatcher*>(&other);
    return same != nullptr && same->pattern_.text() == pattern_.text();
  }
  std::string why_not() const override { return concat("the path does not match ", pattern_.text()); }

 private:
  const config::Pattern& pattern_;
};

class MethodMatcher final : public Matcher {
 public:
  explicit MethodMatcher(const std::vector<std::string>& methods) : methods_(methods) {}

  bool matches(const Request& request, std::string_view /*path*/, Captures& /*captures*/) const override {
    return accepts(request.head.method);
  }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const MethodMatcher*>(&other);
    return same != nullptr &&
           std::ranges::all_of(same->methods_, [this](const auto& method) { return accepts(method); });
  }
  std::string why_not() const override { return concat("the method is not ", list_text(methods_)); }

 private:
  bool accepts(std::string_view method) const { return std::ranges::count(methods_, method) > 0; }

  const std::vector<std::string>& methods_;
};

class ClientMatcher final : public Matcher {
 public:
  explicit ClientMatcher(const AddressRules& rules) : rules_(rules) {}

  bool matches(const Request& request, std::string_view /*path*/, Captures& /*captures*/) const override {
    return rules_.admits(request.client.address);
  }
  bool covers(const Matcher& other) const override {
    const auto* same = dynamic_cast<const ClientMatcher*>(&other);
    return same != nullptr && &same->rules_ == &rules_;
  }
  std::string why_not() const override { return "the client's address is not allowed"; }

 private:
  const AddressRules& rules_;
};

std::string_view listener_of(const Request& request) { return request.connection.listener->name; }
std::string_view scheme_of(const Request& request) { return request.client.scheme; }

}  // namespace

bool is_under(std::string_view path, std::string_view prefix) {
  return prefix.empty() ||
         (path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/'));
}

// The cheap conditions come first. The expression is last, so that only a route that matches sets captures.
MatcherList::MatcherList(const Match& match) {
  if (!match.hosts.empty()) host_ = std::make_unique<HostMatcher>(match.hosts);
  if (!match.path.empty()) others_.push_back(std::make_unique<PathPrefixMatcher>(match.path));
  if (match.path_exact) others_.push_back(std::make_unique<ExactPathMatcher>(*match.path_exact));
  if (!match.listener.empty())
    others_.push_back(std::make_unique<EqualMatcher>("listener", listener_of, match.listener));
  if (match.scheme)
    others_.push_back(std::make_unique<EqualMatcher>("scheme", scheme_of, name_of(*match.scheme)));
  if (!match.methods.empty()) others_.push_back(std::make_unique<MethodMatcher>(match.methods));
  if (match.clients != nullptr) others_.push_back(std::make_unique<ClientMatcher>(*match.clients));
  if (match.path_regex) others_.push_back(std::make_unique<PathRegexMatcher>(*match.path_regex));
}

bool MatcherList::matches_apart_from_host(const Request& request, std::string_view path,
                                          Captures& captures) const {
  return std::ranges::all_of(others_,
                             [&](const auto& matcher) { return matcher->matches(request, path, captures); });
}

bool MatcherList::covers_apart_from_host(const MatcherList& other) const {
  return std::ranges::all_of(others_, [&other](const auto& own) {
    return std::ranges::any_of(other.others_, [&own](const auto& theirs) { return own->covers(*theirs); });
  });
}

std::string MatcherList::why_not(const Request& request) const {
  Captures unused;
  if (host_ && !host_->matches(request, request.target.path, unused)) return host_->why_not();
  for (const auto& matcher : others_) {
    if (!matcher->matches(request, request.target.path, unused)) return matcher->why_not();
  }
  return {};
}

}  // namespace proxyd::routing
