#include "config/route_types.h"

#include <algorithm>

#include "config/wording.h"
#include "core/base/text.h"
#include "protocol/http/fields.h"
#include "protocol/http/target.h"

namespace proxyd::config {
namespace {

Result<std::string> parse_host_pattern(std::string_view text, std::string_view /*folder*/) {
  text = trim(text);
  const std::string_view star = text.starts_with("*.") ? "*." : "";
  text.remove_prefix(star.size());
  if (text.find('*') != std::string_view::npos)
    return Error{"may have * only at its start, as in *.example.com; leave `host` out to match all"};
  if (!http::is_valid_authority(text) || text.starts_with('.'))
    return Error{"is not a host name, such as example.com or \"[::1]\""};
  if (text.find(':', text.rfind(']') + 1) != std::string_view::npos)
    return Error{"has a port, which routes ignore: use `listener`"};
  Arena arena;
  return concat(star, http::host_name(text, arena));
}

// As requests' paths are made for routing, so that either spelling of a character matches both.
Result<std::string> parse_route_path(std::string_view text, std::string_view /*folder*/) {
  if (!text.starts_with('/')) return Error{"must start with /"};
  if (text.find('?') != std::string_view::npos) return Error{"has a query, which routes do not look at"};
  Arena arena;
  const std::optional<http::Target> target = http::normalize_target(text, arena);
  if (!target) return Error{"is a path that no request may have"};
  return std::string(target->path);
}

Result<std::string> parse_prefix(std::string_view text, std::string_view folder) {
  if (text.ends_with('*')) return Error{"needs no *: a path also matches all that is under it"};
  Result<std::string> path = parse_route_path(text, folder);
  if (path && path->ends_with('/')) path->pop_back();
  return path;
}

Result<std::string> parse_method(std::string_view text, std::string_view /*folder*/) {
  if (text.empty() || !http::kTokenChars.contains_all(text))
    return Error{"is not a method; write several as [GET, POST]"};
  std::string method(text);
  for (char& c : method) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - ('a' - 'A')) : c;
  return method;
}

Result<Template> parse_new_target(std::string_view text, std::string_view /*folder*/) {
  if (!text.starts_with('/') && !text.starts_with('$')) return Error{"must start with /"};
  return Template::parse(text);
}

Result<std::string> parse_file_name(std::string_view text, std::string_view /*folder*/) {
  if (text.empty() || text.starts_with('.') || text.find('/') != std::string_view::npos ||
      std::ranges::any_of(text, is_control)) {
    return Error{"is not a plain file name"};
  }
  return std::string(text);
}

// With parameters only where it is to be sent.
Result<std::string> parse_media_type(std::string_view text, bool with_parameters) {
  std::string_view parameters = text;
  std::string_view subtype = trim(take_until(parameters, ';'));
  const std::string_view type = take_until(subtype, '/');
  const auto is_token = [](std::string_view part) {
    return !part.empty() && http::kTokenChars.contains_all(part);
  };
  if (!is_token(type) || !is_token(subtype) || std::ranges::any_of(text, is_control))
    return Error{"is not a media type, such as text/html"};
  return with_parameters ? std::string(text) : lowercase(concat(type, '/', subtype));
}

// A check of the whole route names the group, which in a password is just two of its characters.
void redact_capture(Binder& binder, const Template& value, std::string_view written) {
  if (value.highest_capture() > 0) binder.redactor().add(concat('$', value.highest_capture()), written);
}

}  // namespace

Type<Template> text_with_variables() {
  const auto parse = [](std::string_view value, std::string_view) { return Template::parse(value); };
  return redacted(scalar<Template>("text with variables", parse), redact_capture);
}

Type<Template> new_target() {
  return redacted(scalar<Template>("a path, with variables", parse_new_target), redact_capture);
}

Type<uint32_t> redirect_status() {
  return scalar<uint32_t>("301, 302, 303, 307 or 308",
                          [](std::string_view value, std::string_view) -> Result<uint32_t> {
                            const uint64_t status = parse_decimal(value).value_or(0);
                            if ((status < 301 || status > 303) && status != 307 && status != 308)
                              return Error{"is not 301, 302, 303, 307 or 308"};
                            return static_cast<uint32_t>(status);
                          });
}

Type<std::vector<std::string>> file_names() {
  const Type<std::vector<std::string>> list = list_of(scalar<std::string>("a file name", parse_file_name));
  return {{"list, or `off`"}, [list](Binder& binder, const Node& node, std::vector<std::string>& names) {
            if (!is_off(node)) list.read(binder, node, names);
          }};
}

Type<std::string> path_under_root() {
  return scalar<std::string>("a path under the root", [](std::string_view value, std::string_view folder) {
    return parse_route_path(concat(value.starts_with('/') ? "" : "/", value), folder);
  });
}

Type<std::string> media_type() {
  return scalar<std::string>("a media type", [](std::string_view value, std::string_view) {
    return parse_media_type(value, false);
  });
}

Type<std::map<std::string, std::string, std::less<>>> mime_types() {
  const Type<std::string> type = scalar<std::string>(
      "a media type", [](std::string_view value, std::string_view) { return parse_media_type(value, true); });
  return {{"map from an extension to a type"}, [type](Binder& binder, const Node& node, auto& types) {
            if (!binder.expect_map(node)) return;
            for (const Entry& entry : node.entries) {
              type.read(binder, *entry.value,
                        types[lowercase(entry.key.substr(entry.key.starts_with('.') ? 1 : 0))]);
            }
          }};
}

Type<std::map<uint16_t, Attachment>> error_pages() {
  return {{"map from a status to a path"}, [](Binder& binder, const Node& node, auto& pages) {
            if (!binder.expect_map(node)) return;
            for (const Entry& entry : node.entries) {
              const uint64_t status = parse_decimal(entry.key).value_or(0);
              if (status < 400 || status > 599)
                binder.mistake(entry.at, concat(quote(entry.key), " is not a status from 400 to 599"));
              attachment().read(binder, *entry.value, pages[static_cast<uint16_t>(status)]);
            }
          }};
}

Type<std::string> text() {
  return scalar<std::string>("text", [](std::string_view value, std::string_view) -> Result<std::string> {
    return std::string(value);
  });
}

Type<std::string> host_pattern() { return scalar<std::string>("a host name", parse_host_pattern); }
Type<std::string> path_prefix() { return scalar<std::string>("a path", parse_prefix); }
Type<std::string> exact_path() { return scalar<std::string>("a path", parse_route_path); }

Type<Pattern> pattern() {
  return scalar<Pattern>("a regular expression",
                         [](std::string_view value, std::string_view) { return Pattern::compile(value); });
}

Type<std::vector<std::string>> methods() {
  const Type<std::vector<std::string>> list = list_of(scalar<std::string>("a method", parse_method));
  return {list.shape, [list](Binder& binder, const Node& node, std::vector<std::string>& names) {
            list.read(binder, node, names);
            if (std::ranges::count(names, "GET") > 0) names.emplace_back("HEAD");
          }};
}

}  // namespace proxyd::config
