// The fields whose values proxyd reads: ranges, conditions, dates, Accept-Encoding and the forwarding ones.
// The input is a field on each line.
#include "handlers/forwarding/forwarding_fields.h"
#include "protocol/http/accept_encoding.h"
#include "protocol/http/conditions.h"
#include "protocol/http/date.h"
#include "protocol/http/ranges.h"
#include "support/messages.h"

namespace proxyd::fuzz {
namespace {

using http::Precondition;
using std::chrono::sys_seconds;

constexpr sys_seconds kYear10000{std::chrono::seconds(253'402'300'800)};
constexpr http::Validators kVersion{"\"v,1\"", sys_seconds(std::chrono::seconds(784'111'777))};

void check_ranges(std::string_view field, uint64_t size) {
  const std::optional<std::vector<http::ByteRange>> ranges = http::parse_ranges(field, size);
  if (!ranges || ranges->empty()) return;
  PROXYD_CHECK(ranges->size() <= http::kMostRanges);
  std::string spelt = "bytes=";
  uint64_t left = size;
  for (const auto& [offset, length] : *ranges) {
    PROXYD_CHECK(length > 0 && length <= left && offset <= size - length);
    left -= length;
    spelt += concat(offset, '-', offset + length - 1, ',');
  }
  PROXYD_CHECK(http::parse_ranges(spelt, size) == ranges);
}

void check_date(std::optional<sys_seconds> date, Arena& arena) {
  if (date >= sys_seconds() && date < kYear10000)
    PROXYD_CHECK(http::parse_date(http::format_date(*date, arena)) == date);
}

void check_conditions(const http::Fields& fields) {
  const auto could_match = [&](std::string_view name) {
    return fields.joined(name) == "*" || contains(fields.joined(name), kVersion.etag);
  };
  const Precondition outcome = http::check_preconditions(fields, kVersion);
  if (outcome == Precondition::failed) {
    PROXYD_CHECK(fields.has("if-match") || http::parse_date(fields.joined("if-unmodified-since")));
    return;
  }
  PROXYD_CHECK(!fields.has("if-match") || could_match("if-match"));
  if (outcome == Precondition::not_modified) {
    PROXYD_CHECK(fields.has("if-none-match")
                     ? could_match("if-none-match")
                     : http::parse_date(fields.joined("if-modified-since")) >= kVersion.last_modified);
  }
  if (fields.joined("if-range").starts_with("W/")) PROXYD_CHECK(!http::range_applies(fields, kVersion));

  // Nothing later in a list undoes a match.
  http::Fields cached(fields.arena());
  cached.add("If-None-Match", kVersion.etag);
  cached.add_copies(fields);
  PROXYD_CHECK(http::check_preconditions(cached, kVersion) == Precondition::not_modified);
}

// Neither case matters, nor how the list is spread over fields.
void check_codings(const http::Fields& fields) {
  const std::string list = lowercase(fields.joined("accept-encoding"));
  http::Fields spread(fields.arena());
  for (std::string_view rest = list; !rest.empty();) spread.add("Accept-Encoding", take_until(rest, ','));
  const http::AcceptEncoding accepted(fields);
  for (const http::Coding coding : {http::Coding::gzip, http::Coding::br, http::Coding::zstd}) {
    const int weight = accepted.weight(coding);
    PROXYD_CHECK(weight >= 0 && weight <= 1000 && weight == http::AcceptEncoding(spread).weight(coding));
    PROXYD_CHECK(weight == 0 || contains(list, http::name_of(coding)) || contains(list, "*"));
  }
}

void check_forwarding(const Request& sent, bool is_trusted) {
  Arena arena;
  http::RequestHead head(arena);
  sent.fill(head);
  const os::IpAddress peer = *os::IpAddress::parse("10.0.0.1");
  config::Clients clients{.trusted_fields = {"X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host",
                                             "X-Request-Id", "X-Forwarded-Port"}};
  os::AddressSet& trusted = clients.trusted_proxies;
  os::AddressSet::Builder proxies;
  if (is_trusted) proxies.add("private");
  trusted = std::move(proxies).build();
  const request::Client client = request::identify_client(head, peer, false, clients);
  if (!is_trusted) PROXYD_CHECK(client.address == peer && client.scheme == "http" && client.authority == "a");
  std::string_view chain = client.forwarded_for;
  PROXYD_CHECK(os::IpAddress::parse(http::take_member(chain)) == client.address);
  while (!chain.empty()) {
    const std::optional<os::IpAddress> hop = os::IpAddress::parse(http::take_member(chain));
    PROXYD_CHECK(hop && trusted.contains(*hop));
  }

  const http::RequestHead& upstream = forwarding::make_forwarded_head(head, client, clients);
  for (const http::Field& field : upstream.fields) {
    for (const std::string_view name : {"SCRIPT_NAME", "PATH_INFO", "REMOTE_USER", "Proxy", "X-Original-URL",
                                        "X-Rewrite-URL", "Client-IP", "Forwarded", "X-Forwarded-Prefix"})
      PROXYD_CHECK(!http::names_look_alike(field.name, name));
    if (http::names_look_alike(field.name, "X-Forwarded-Port"))
      PROXYD_CHECK(is_trusted && equals_ignoring_case(field.name, "X-Forwarded-Port"));
  }
  for (const std::string_view name : {"X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "X-Request-Id"}) {
    const auto is_alike = [name](const auto& field) { return http::names_look_alike(field.name, name); };
    PROXYD_CHECK(std::ranges::count_if(upstream.fields, is_alike) == 1);
  }
  Request forwarded = Request::of(upstream);
  forwarded.body = sent.body;
  check_sent_to_backend(forwarded);
}

}  // namespace

void check_input(std::string_view bytes) {
  Arena arena;
  uint64_t number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  check_date(sys_seconds(std::chrono::seconds(number % kYear10000.time_since_epoch().count())), arena);

  std::string text = "GET / HTTP/1.1\r\nHost: a\r\n";
  while (!bytes.empty()) text.append(take_until(bytes, '\n')).append("\r\n");
  Feed feed(text += "\r\n", kAllAtOnce);
  const std::vector<Request> requests = read_requests(feed);
  if (requests.empty() || !requests.front().body.whole) return;

  http::Fields fields(arena);
  add_all(requests.front().fields, fields);
  for (const http::Field& field : fields) check_date(http::parse_date(field.value), arena);
  for (const uint64_t size : {int64_t{0}, int64_t{1}, int64_t{1000}, INT64_MAX})
    check_ranges(fields.joined("range"), size);
  check_conditions(fields);
  check_codings(fields);
  check_forwarding(requests.front(), false);
  check_forwarding(requests.front(), true);
}

}  // namespace proxyd::fuzz
