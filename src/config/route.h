#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/attachment.h"
#include "config/pattern.h"
#include "config/template.h"
#include "core/base/units.h"
#include "core/os/ip_address.h"

namespace proxyd::config {

// No route can have the last, which is for delivering jobs. Job stores hold these numbers.
enum class Priority : uint8_t { high, normal, low, background };
enum class Async : uint8_t { always, on_request };
enum class Scheme : uint8_t { http, https };

struct Rate {
  uint32_t count = 1;
  Duration period{};

  Duration interval() const { return std::max(period / count, Duration(1)); }
  uint32_t one_seconds_worth() const {
    return static_cast<uint32_t>(std::max<int64_t>(std::chrono::seconds(1) / interval(), 1));
  }
};

struct HeaderValue {
  std::string name;
  Template value;
};

// Applied in this order.
struct HeaderRules {
  std::vector<std::string> remove;
  std::vector<HeaderValue> set;
  std::vector<HeaderValue> add;
  std::vector<HeaderValue> on_success;  // set, in responses below 400

  bool empty() const { return remove.empty() && set.empty() && add.empty() && on_success.empty(); }
};

struct Compress {
  std::vector<std::string>
      types;  // in lower case, such as "text/html" or "text/*"; none: the usual text types
};

// What `route_defaults` can give.
struct RouteOptions {
  Async async{};
  bool strip_prefix = false;
  std::optional<Template> rewrite;
  HeaderRules request_headers;
  HeaderRules response_headers;
  bool access_log = false;
  bool buffer_request = false;
  bool buffer_response = false;
  std::optional<ByteSize> max_body;
  std::optional<Duration> response_timeout;
  std::optional<Rate> rate;
  std::optional<uint32_t> burst;
  Priority priority{};
  std::optional<os::AddressSet> allow;  // none: everyone
  std::optional<os::AddressSet> deny;
  std::optional<Compress> compress;
  std::map<uint16_t, Attachment> error_pages;
};

struct Files {
  std::vector<std::string> roots;       // absolute
  std::vector<std::string> links_to;    // absolute; folders outside the roots that links may lead into
  std::vector<std::string> index;       // file names; none when off
  std::optional<std::string> fallback;  // a path under the roots, starting with a slash
  bool precompressed = false;
  std::map<std::string, std::string, std::less<>> mime_types;  // by extension, in lower case with no dot
};

struct Respond {
  uint32_t status = 0;
  std::string body;
};

struct Redirect {
  Template to;
  uint32_t status = 0;
};

struct Route : RouteOptions {
  // What it matches. Empty means anything.
  std::string listener;
  std::optional<Scheme> scheme;
  std::vector<std::string> hosts;  // as http::host_name() gives them, or "*.suffix"
  std::string path;                // decoded, with no slash at its end
  std::optional<std::string> path_exact;
  std::optional<Pattern> path_regex;
  std::vector<std::string> methods;  // with GET comes HEAD

  // What it does: one of these, or `files` and then `backend`.
  std::optional<size_t> backend;  // index into Config::backends
  std::optional<Files> files;
  std::optional<Respond> respond;
  std::optional<Redirect> redirect;
  bool metrics = false;
  bool ready = false;
  std::optional<size_t> job;  // index into Config::jobs

  // A hash of what it matches, by which its rate outlasts a reload. Never 0.
  uint64_t identity = 0;
};

}  // namespace proxyd::config
