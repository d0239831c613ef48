#include "config/types.h"

#include <algorithm>

#include "config/address.h"
#include "config/address_list.h"
#include "config/quantity.h"
#include "config/wording.h"
#include "core/base/text.h"
#include "protocol/http/target.h"

namespace proxyd::config {
namespace {

constexpr CharSet kAccountCharacters = CharSet::alphanumerics_and("-._$@");

bool is_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [text](auto word) { return equals_ignoring_case(trim(text), word); });
}

// A tool that rewrites YAML turns `off` into `false`.
bool is_false(std::string_view text) { return is_any(text, {"off", "false", "no"}); }
bool is_true(std::string_view text) { return is_any(text, {"on", "true", "yes"}); }

uint64_t amount_of(uint32_t count) { return count; }
uint64_t amount_of(Duration span) { return span.count(); }
uint64_t amount_of(ByteSize bytes) { return bytes.bytes; }
std::string words_for(uint32_t count) { return concat(count); }
std::string words_for(Duration span) { return format_duration(span); }
std::string words_for(ByteSize bytes) { return format_size(bytes); }

template <class T>
std::string describe_range(const Bounds<T>& bounds) {
  if (bounds.max) return concat(" from ", words_for(bounds.min), " to ", words_for(*bounds.max));
  return amount_of(bounds.min) > 0 ? concat(" of at least ", words_for(bounds.min)) : "";
}

template <class T>
Type<T> bounded(std::string_view noun, Bounds<T> bounds, T unlimited, Result<T> (*parse)(std::string_view)) {
  std::string words = concat(noun, describe_range(bounds), bounds.off ? ", or `off`" : "");
  if (bounds.off && *bounds.off != unlimited) words += concat(" for ", words_for(*bounds.off));
  return scalar<T>(words, [=](std::string_view text, std::string_view /*folder*/) -> Result<T> {
    if (bounds.off && is_false(text)) return *bounds.off;
    Result<T> value = parse(text);
    if (!value) return Error{concat(value.error().message, bounds.off ? "; it may also be `off`" : "")};
    if (amount_of(*value) < amount_of(bounds.min) ||
        (bounds.max && amount_of(*value) > amount_of(*bounds.max))) {
      return Error{concat("is out of range: expected ", words)};
    }
    return value;
  });
}

// "stdot" would otherwise become a file, while "stdout.log" is one.
bool is_misspelt_stream(std::string_view text) {
  return text.size() <= 7 && starts_with_ignoring_case(text, "st") && nearest(text, {"stdout", "stderr"});
}

Result<uint32_t> parse_count(std::string_view text) {
  text = trim(text);
  if (text.empty() || !std::ranges::all_of(text, is_digit))
    return Error{"is not a whole number in plain digits"};
  const uint64_t count = parse_decimal(text).value_or(kUnlimited);
  if (count >= kUnlimited) return Error{"is too large"};
  return static_cast<uint32_t>(count);
}

// Also as nginx writes it: 100r/s. A bare number is for each second.
std::optional<Rate> parse_rate(std::string_view text) {
  const bool has_period = text.find('/') != std::string_view::npos;
  std::string_view amount = trim(take_until(text, '/'));
  if (amount.ends_with('r') || amount.ends_with('R')) amount.remove_suffix(1);
  text = has_period ? trim(text) : "s";
  if (text.empty()) return std::nullopt;
  const Result<uint32_t> count = parse_count(amount);
  const Result<Duration> period = parse_duration(concat(is_digit(text.front()) ? "" : "1", text));
  if (!count || *count == 0 || !period || *period == Duration::zero()) return std::nullopt;
  return Rate{*count, *period};
}

void redact_name(Binder& binder, const std::string& name, std::string_view written) {
  binder.redactor().add_quoted(name, written);
}

void redact_path(Binder& binder, const std::string& path, std::string_view written) {
  binder.redactor().add_path(path, written, binder.context().folder);
}

void redact_log_target(Binder& binder, const LogTarget& target, std::string_view written) {
  redact_path(binder, target.path, written);
}

void redact_address(Binder& binder, const Address& address, std::string_view written) {
  if (address == Address{}) return;
  binder.redactor().add(address.to_string(), written);
  binder.redactor().add(address.to_string_with_scheme(), written);
  binder.redactor().add_quoted(address.to_string(), written);
  redact_path(binder, address.path, written);
}

// The resolver's errors name the host alone.
void redact_listen_address(Binder& binder, const Address& address, std::string_view written) {
  redact_address(binder, address, written);
  if (address.is_name() && !starts_with_ignoring_case(written, address.host))
    binder.redactor().add(address.host, written);
}

Result<std::string> parse_account_name(std::string_view text, std::string_view /*folder*/) {
  if (text.empty() || !kAccountCharacters.contains_all(text)) return Error{"is not a user name"};
  return std::string(text);
}

Result<std::string> parse_label(std::string_view text, std::string_view /*folder*/) {
  constexpr CharSet kAllowed = CharSet::alphanumerics_and("-._");
  if (text.empty() || !kAllowed.contains_all(text))
    return Error{"cannot be a name: use letters, digits, - . and _"};
  return std::string(text);
}

}  // namespace

bool is_word(const Node& node, std::string_view word) {
  return node.kind == Node::Kind::scalar && is_any(node.text, {word});
}

bool is_off(const Node& node) { return node.kind == Node::Kind::scalar && is_false(node.text); }

bool is_on(const Node& node) { return node.kind == Node::Kind::scalar && is_true(node.text); }

Type<bool> boolean() {
  return scalar<bool>("`true` or `false`", [](std::string_view text, std::string_view) -> Result<bool> {
    if (!is_true(text) && !is_false(text)) return Error{"is not `true` or `false`"};
    return is_true(text);
  });
}

Type<uint32_t> number(Bounds<uint32_t> bounds) {
  return bounded("a number", bounds, kUnlimited, parse_count);
}
Type<Duration> duration(Bounds<Duration> bounds) {
  return bounded("a duration", bounds, kForever, parse_duration);
}
Type<ByteSize> size(Bounds<ByteSize> bounds) {
  return bounded("a size", bounds, ByteSize::unlimited(), parse_size);
}

Type<std::optional<Rate>> rate() {
  return scalar<std::optional<Rate>>(
      "a rate such as `100/s` or `600/m`, or `off`",
      [](std::string_view text, std::string_view) -> Result<std::optional<Rate>> {
        if (is_false(text)) return std::optional<Rate>();
        const std::optional<Rate> parsed = parse_rate(text);
        if (!parsed) return Error{"is not a rate such as 100/s, 600/m or 5/10s; it may also be `off`"};
        return parsed;
      });
}

Type<ByteSize> byte_rate() {
  return scalar<ByteSize>("a size, or `off`",
                          [](std::string_view text, std::string_view) -> Result<ByteSize> {
                            if (is_false(text)) return ByteSize{};
                            text = trim(text);
                            if (text.ends_with("/s") || text.ends_with("/S")) text.remove_suffix(2);
                            return parse_size(text);
                          });
}

Type<std::string> account_name() {
  return redacted(scalar<std::string>("a user name", parse_account_name), redact_name);
}
Type<std::string> label() { return redacted(scalar<std::string>("a name", parse_label), redact_name); }
Type<std::string> path() { return redacted(scalar<std::string>("a path", parse_path), redact_path); }
Type<std::string> socket_path() {
  return redacted(scalar<std::string>("a socket path", parse_socket_path), redact_path);
}
Type<Address> listen_address() {
  return redacted(scalar<Address>("an address", parse_listen_address), redact_listen_address);
}
Type<Address> server_address() {
  return redacted(scalar<Address>("an address or URL", parse_server_address), redact_address);
}

Type<Attachment> attachment() {
  return {{"a path"}, [](Binder& binder, const Node& node, Attachment& file) {
            file = {};
            path().read(binder, node, file.path);
            if (!file.path.empty()) binder.attach(file, node.at, Binder::IfMissing::refuse);
          }};
}

Type<Address> resolver_address() {
  return scalar<Address>("an IP address",
                         [](std::string_view text, std::string_view folder) -> Result<Address> {
                           constexpr uint16_t kDnsPort = 53;
                           if (os::IpAddress::parse(trim(text)))
                             return Address{std::string(trim(text)), kDnsPort};
                           Result<Address> address = parse_server_address(text, folder);
                           if (address && (address->is_unix() || address->is_name() || address->tls))
                             return Error{"is not an IP address"};
                           return address;
                         });
}

Type<std::string> request_target() {
  return scalar<std::string>(
      "a path, with any query", [](std::string_view text, std::string_view) -> Result<std::string> {
        const bool is_visible =
            std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f' && c != '#'; });
        if (!text.starts_with('/') || !is_visible)
          return Error{"must start with /, and have spaces and the like percent-encoded"};
        return std::string(text);
      });
}

Type<std::string> authority() {
  return scalar<std::string>("a host, with any port",
                             [](std::string_view text, std::string_view) -> Result<std::string> {
                               if (!http::is_valid_authority(text)) return Error{"is not a host"};
                               return std::string(text);
                             });
}

Type<std::string> host() {
  return scalar<std::string>("a host name or an IP address",
                             [](std::string_view text, std::string_view) { return parse_bare_host(text); });
}

Type<os::AddressSet> address_set() { return {{"an address list"}, read_address_list}; }

Type<TemplatePtr> template_reference(Stage stage) {
  return {{"text with variables"}, [stage](Binder& binder, const Node& node, TemplatePtr& value) {
            value = binder.state().get<TemplateReader>().read(binder, node, stage);
          }};
}

Type<LogTarget> log_target(CanBeOff can_be_off) {
  using Kind = LogTarget::Kind;
  const std::string words =
      concat("`stdout`, `stderr`", can_be_off == CanBeOff::yes ? ", `off`" : "", " or a path");
  const auto parse = [=](std::string_view text, std::string_view folder) -> Result<LogTarget> {
    // Opening /dev/stdout fails where it is a socket, as under systemd.
    if (is_any(text, {"stdout", "/dev/stdout", "-"})) return LogTarget{Kind::standard_output};
    if (is_any(text, {"stderr", "/dev/stderr"})) return LogTarget{Kind::standard_error};
    if (is_false(text) && can_be_off == CanBeOff::yes) return LogTarget{Kind::off};
    if (is_false(text) || is_true(text)) return Error{concat("is not ", words)};
    if (is_any(text, {"none", "disable", "disabled"}))
      return Error{concat("is not ", words, ": for a file, put ./ before it")};
    if (is_misspelt_stream(text))
      return Error{"is nearly `stdout` or `stderr`: for a file, put ./ before it"};
    Result<std::string> file = parse_path(text, folder);
    if (!file) return file.error();
    return LogTarget{Kind::file, std::move(*file)};
  };
  return redacted(scalar<LogTarget>(words, parse), redact_log_target);
}

Type<size_t> word_among(const std::vector<std::string_view>& words) {
  std::vector<std::string> marked;
  marked.reserve(words.size());
  for (const std::string_view word : words) marked.push_back(concat('`', word, '`'));
  const std::string choices = alternatives({marked.begin(), marked.end()});
  return scalar<size_t>(choices, [=](std::string_view text, std::string_view) -> Result<size_t> {
    for (size_t i = 0; i < words.size(); ++i) {
      if (is_any(text, {words[i]})) return i;
    }
    const std::optional<std::string_view> guess = nearest(text, words);
    return Error{concat("is not ", choices, guess ? concat("; did you mean ", quote(*guess), '?') : "")};
  });
}

}  // namespace proxyd::config
