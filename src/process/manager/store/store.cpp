#include "process/manager/store/store.h"

#include <nlohmann/json.hpp>

#include "config/certificate_name.h"
#include "config/url.h"
#include "services/certificates/paths.h"

namespace proxyd::manager {
namespace {

using certificates::kFormatFile;

constexpr std::string_view kLocalFolder = "local";
// A file's name has at most 255 bytes, with its suffixes.
constexpr size_t kLongestStem = 200;

std::string stem_of(std::string name) {
  if (name.starts_with('*')) name.front() = '_';
  return name.size() <= kLongestStem ? name : concat(name.substr(0, kLongestStem), '-', hex_digest(name, 16));
}

}  // namespace

std::string authority_folder(std::string_view directory) {
  const Result<config::Url> url = config::Url::parse(directory);
  return concat(url ? url->address.host.substr(0, kLongestStem) : "", '-', hex_digest(directory, 8));
}

Place::Place(std::string certified_name, std::string_view directory)
    : name(std::move(certified_name)),
      is_local(config::is_local_name(name)),
      stem(concat(is_local ? std::string(kLocalFolder) : authority_folder(directory), "/names/",
                  stem_of(name))) {}

template <class T, class Parse>
Result<std::optional<T>> Store::read_or_set_aside(const std::string& file, const Parse& parse) const {
  const Result<std::optional<std::string>> text = files_.read(file);
  if (!text) return text.error();
  if (!*text) return std::optional<T>();
  Result<T> parsed = parse(**text);
  if (parsed) return std::optional(std::move(*parsed));
  if (const Result<> moved = files_.set_aside(file, parsed.error().message); !moved) return moved.error();
  return std::optional<T>();
}

CertificatePtr Store::peek(const Place& place, Time now) {
  if (const Result<Version> version = read_version(); !version || *version == Version::later) return nullptr;
  const CertificatePtr own = peek_at(place.certificate_file(), place, nullptr);
  const CertificatePtr other = own && !own->has_expired(now) ? nullptr : find_elsewhere(place, nullptr, now);
  return other ? other : own;
}

Result<> Store::open() {
  if (Result<> locked = files_.lock(); !locked) return locked;
  const Result<Version> version = read_version();
  if (!version) return version.error();
  if (*version == Version::known) return {};
  if (*version == Version::later) {
    return Error{concat(files_.full_path(kFormatFile), " has a version later than ", kStoreVersion,
                        ", so only a newer proxyd can use that folder"),
                 ENOTSUP};
  }
  if (*version == Version::damaged) {
    if (Result<> moved = files_.set_aside(kFormatFile, "it has no version"); !moved) return moved;
  }
  return files_.write(kFormatFile, concat("{\"version\": ", kStoreVersion, "}\n"));
}

Result<Store::Name> Store::load(const Place& place, const CertificatePtr& known, Time now) {
  const std::string file = place.certificate_file();
  const auto stored = read_or_set_aside<CertificatePtr>(
      file, [&](std::string_view text) { return parse_certificate(text, file, place, known); });
  if (!stored) return stored.error();
  Name found{stored->value_or(nullptr)};
  if (!found.certificate && known && known->file == file) found = {.certificate = known, .is_stored = false};
  if (place.is_local) {
    if (const Result<> opened = local_.open(now); !opened) return opened.error();
    return found.certificate && local_.has_signed(*found.certificate) ? found : Name();
  }
  auto record = read_or_set_aside<NameRecord>(place.record_file(), NameRecord::parse);
  if (!record) return record.error();
  found.record = record->value_or(NameRecord());
  // The certificate is written first, so after a kill the record may still describe how it was ordered.
  if (found.certificate && found.certificate->summary.serial != found.record.serial)
    found.record = found.record.for_another_certificate({});
  if (!found.certificate || found.certificate->has_expired(now)) {
    if (CertificatePtr other = find_elsewhere(place, known, now)) found = {std::move(other), found.record};
  }
  return found;
}

bool Store::lacks(const Certificate& certificate) const {
  const Result<std::optional<std::string>> text = files_.read(certificate.file);
  return text && !*text;
}

Result<> Store::save(const Certificate& certificate) const {
  return files_.write(certificate.file, with_checksum(certificate.pem));
}

Result<> Store::save(const Place& place, const NameRecord& record) const {
  return place.is_local ? Result<>() : files_.write(place.record_file(), record.to_text());
}

Result<CertificatePtr> Store::sign_locally(const Place& place, Time now) {
  if (const Result<> opened = local_.open(now); !opened) return opened.error();
  return Certificate::parse(reader_, local_.sign(place.name, now), place.name, place.certificate_file());
}

Result<Store::Account> Store::load_account(const std::string& directory) const {
  const std::string key_file = authority_folder(directory) + "/account.key";
  auto key = read_or_set_aside<PrivateKey>(key_file, [](std::string_view text) -> Result<PrivateKey> {
    if (const std::optional<PrivateKey> parsed = PrivateKey::from_pem(text)) return *parsed;
    return Error{"it is not a P-256 key in PEM"};
  });
  if (!key) return key.error();
  if (!*key) {
    *key = PrivateKey::generate();
    if (const Result<> written = files_.write(key_file, (*key)->to_pem()); !written) return written.error();
  }
  auto record =
      read_or_set_aside<AccountRecord>(authority_folder(directory) + "/account.json", AccountRecord::parse);
  if (!record) return record.error();
  Account account{**key, record->value_or(AccountRecord())};
  account.record.directory = directory;
  return account;
}

Result<> Store::save(const AccountRecord& record) const {
  return files_.write(authority_folder(record.directory) + "/account.json", record.to_text());
}

Result<Store::Version> Store::read_version() const {
  const Result<std::optional<std::string>> text = files_.read(kFormatFile);
  if (!text) return text.error();
  if (!*text) return Version::missing;
  const uint64_t version = json::count(json::parse(**text).value_or(Json()), "version");
  if (version == 0) return Version::damaged;
  return version > kStoreVersion ? Version::later : Version::known;
}

// Parsing is most of the cost of a start, so it is skipped for a text that has just been parsed.
Result<CertificatePtr> Store::parse_certificate(std::string_view text, const std::string& file,
                                                const Place& place, const CertificatePtr& known) {
  Result<std::string> pem = without_checksum(text);
  if (!pem) return pem.error();
  if (known && known->file == file && known->pem == *pem) return known;
  return Certificate::parse(reader_, std::move(*pem), place.name, file);
}

CertificatePtr Store::peek_at(const std::string& file, const Place& place, const CertificatePtr& known) {
  const Result<std::optional<std::string>> text = files_.read(file);
  if (!text || !*text) return nullptr;
  const Result<CertificatePtr> certificate = parse_certificate(**text, file, place, known);
  return certificate ? *certificate : nullptr;
}

// After a change of authority, the last one's certificate serves until there is a new one.
CertificatePtr Store::find_elsewhere(const Place& place, const CertificatePtr& known, Time now) {
  if (place.is_local) return nullptr;
  if (known && !known->has_expired(now)) return known;
  CertificatePtr newest;
  for (const std::string& folder : files_.list()) {
    const CertificatePtr found =
        peek_at(concat(folder, "/names/", stem_of(place.name), ".pem"), place, known);
    if (found && !found->has_expired(now) &&
        (!newest || found->summary.not_before > newest->summary.not_before))
      newest = found;
  }
  return newest;
}

}  // namespace proxyd::manager
