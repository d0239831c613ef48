// The rows of the `acme` section. See schema.cpp.
#include <sys/stat.h>

#include <cerrno>

#include "config/certificate_name.h"
#include "config/schema.h"
#include "config/url.h"
#include "core/base/text.h"
#include "protocol/http/base64.h"

namespace proxyd::config {
namespace {

constexpr size_t kLongestAcmeWord = 254;

bool is_acme_word(std::string_view text) {
  return !text.empty() && text.size() <= kLongestAcmeWord &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c < 0x7f; });
}

Type<std::string> acme_word(const std::string& words) {
  return scalar<std::string>(words, [words](std::string_view text, std::string_view) -> Result<std::string> {
    if (!is_acme_word(trim(text))) return Error{concat("is not ", words)};
    return std::string(trim(text));
  });
}

Result<std::string> parse_directory(std::string_view text, std::string_view /*folder*/) {
  const Result<Url> url = Url::parse(trim(text));
  if (!url) return url.error();
  if (!url->is_secure()) return Error{"must be https://, unless its host is a loopback address"};
  return std::string(trim(text));
}

Result<std::string> parse_email(std::string_view text, std::string_view /*folder*/) {
  text = trim(text);
  if (starts_with_ignoring_case(text, "mailto:")) text.remove_prefix(text.find(':') + 1);
  if (!is_acme_word(text) || std::ranges::count(text, '@') != 1 || text.starts_with('@') ||
      text.ends_with('@') || text.find_first_of(",;<>?") != kNowhere)
    return Error{"is not one email address, such as admin@example.com"};
  return std::string(text);
}

// The mistake does not quote the value, which is a secret.
Type<std::string> mac_key() {
  return {{"base64url"}, [](Binder& binder, const Node& node, std::string& key) {
            if (!binder.expect_scalar(node, "base64url")) return;
            const std::string_view text = trim(node.text);
            key = http::decode_base64url(text.substr(0, text.find_last_not_of("\r\n") + 1)).value_or("");
            if (key.empty()) binder.mistake(node.at, "the key must be base64url, as the authority gave it");
          }};
}

void check_hook(Binder& binder, const Node& node, const std::string& path) {
  if (!binder.context().reads_files || path.empty()) return;
  struct stat file {};
  if (::stat(path.c_str(), &file) != 0)
    return binder.mistake(node.at, concat(system_error(concat("cannot find ", path), errno).message,
                                          "; give the path of a program, with no arguments"));
  if (!S_ISREG(file.st_mode) || (file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0)
    binder.mistake(node.at, concat(path, " is not an executable file"));
}

void check_wildcards(Binder& binder, const Node& node, const Acme& acme) {
  if (acme.dns_hook || acme.names.empty()) return;
  const Binder::Scope scope(binder, "names");
  const std::vector<const Node*> items = items_of(*node.find("names"));
  for (size_t index = 0; index < items.size(); ++index) {
    if (acme.names[index].starts_with('*') && !is_local_name(acme.names[index]))
      binder.refuse(*items[index], "is a wildcard, which needs `acme.dns_hook`");
  }
}

Type<ExternalAccount> external_account() {
  const Type<ExternalAccount> type = section<ExternalAccount>({
      {"id", &ExternalAccount::id, acme_word("a key ID"), Default::required(), "The key ID."},
      {"key", &ExternalAccount::key, mac_key(), Default::required(), "The HMAC key."},
  });
  return {
      type.shape, [type](Binder& binder, const Node& node, ExternalAccount& account) {
        const auto may_be_secret = [](const Entry& entry) { return entry.value->kind == Node::Kind::null; };
        if (node.kind != Node::Kind::scalar && std::ranges::none_of(node.entries, may_be_secret))
          return type.read(binder, node, account);
        binder.mistake(node.at, "expected {id: ID, key: KEY}");  // the usual message would quote the secret
      }};
}

}  // namespace

Type<Acme> acme() {
  const Type<std::string> name = scalar<std::string>(
      "a name", [](std::string_view text, std::string_view) { return parse_certificate_name(text); });
  const Type<Acme> type = section<Acme>(
      {
          {"directory", &Acme::directory, scalar<std::string>("a URL", parse_directory), kDefaultDirectory,
           "The URL of the authority's ACME directory."},
          {"ca", &Acme::ca, authorities(), Default::unset("the system's"),
           "A PEM file of the CA certificates to trust when connecting to the authority."},
          {"email", &Acme::email, optional(scalar<std::string>("an email address", parse_email)),
           Default::unset("none"), "The address at which the authority can reach you."},
          {"eab", &Acme::eab, optional(external_account()), Default::unset("none"),
           "The external account binding, for an authority that requires one."},
          {"profile", &Acme::profile, optional(acme_word("a profile's name")),
           Default::unset("the authority's default"),
           "The kind of certificate to order, such as Let's Encrypt's `shortlived`."},
          {"names", &Acme::names, list_of(name), "[]",
           "Names to certify besides the exact hosts of the routes, such as `\"*.example.com\"`. These are "
           "certified even if one of `certificates` covers them."},
          {"dns_hook", &Acme::dns_hook, optional(checked(path(), check_hook)), Default::unset("none"),
           "A [program](https.md#wildcards-and-dns) that adds and removes TXT records. Wildcards need it."},
      },
      "directory");
  // A section whose keys are all commented out has no value, and that is not a bare directory.
  return {type.shape, [type](Binder& binder, const Node& node, Acme& value) {
            const Node empty{.kind = Node::Kind::map, .at = node.at};
            type.read(binder, node.kind == Node::Kind::null ? empty : node, value);
            check_wildcards(binder, node, value);
          }};
}

}  // namespace proxyd::config
