#include "process/manager/store/local_authority.h"

#include "process/manager/crypto/signing.h"
#include "process/manager/store/records.h"
#include "services/certificates/paths.h"
#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

// This has the certificate too, so that the two change in one step. root.pem is a copy for clients.
constexpr const char* kRootKeyFile = "local/root.key";
constexpr std::chrono::days kRootLife{3653};
constexpr std::chrono::days kLocalLife{30};
// A client's clock may be behind.
constexpr std::chrono::hours kBackdating{1};
// A root starts this early, so that it stays valid if it was made while the clock was ahead.
constexpr Time kRootStart = std::chrono::sys_days(std::chrono::year(2020) / 1 / 1);

}  // namespace

// A root that is in use is written again if its files have been removed.
Result<> LocalAuthority::open(Time now) {
  const Result<std::optional<std::string>> stored = files_.read(kRootKeyFile);
  if (!stored) return stored.error();
  bool is_stored = stored->has_value();
  if (const Result<> usable = is_stored ? use_root(**stored) : Result<>(); !usable) {
    if (Result<> moved = files_.set_aside(kRootKeyFile, usable.error().message); !moved) return moved;
    is_stored = false;
  }
  const bool is_new = !root_ || expiry_ <= now + kLocalLife;
  const std::string text =
      is_new ? with_checksum(make_local_root({std::min(now - kBackdating, kRootStart), now + kRootLife}))
             : text_;
  if (is_new || !is_stored) {
    if (Result<> written = files_.write(kRootKeyFile, text); !written) return written;
    PROXYD_CHECK(use_root(text));
  }
  if (is_new) {
    telemetry::log(telemetry::Level::info, concat("made a local authority, which clients trust through ",
                                                  files_.full_path(certificates::kLocalRootFile)));
  }
  return write_public_copy(is_new);
}

bool LocalAuthority::has_signed(const Certificate& certificate) const {
  return certificate.issuer_key_id == key_id_of(tls::leaf_of(*root_));
}

std::string LocalAuthority::sign(const std::string& name, Time now) const {
  return make_local_certificate(name, tls::leaf_of(*root_), *key_, {now - kBackdating, now + kLocalLife});
}

Result<> LocalAuthority::use_root(const std::string& text) {
  if (root_ && text == text_) return {};
  const Result<std::string> pem = without_checksum(text);
  const Result<tls::CertifiedKeyPtr> root = pem ? reader_.read("the root", *pem) : pem.error();
  if (!root) return root.error();
  std::optional<PrivateKey> key = PrivateKey::from_pem(*pem);
  if (!key || key_id_of(tls::leaf_of(**root)).empty()) return Error{"it is not a root that proxyd made"};
  text_ = text;
  root_ = *root;
  key_ = std::move(key);
  expiry_ = config::CertificateSummary::of(tls::leaf_of(*root_)).not_after;
  return {};
}

Result<> LocalAuthority::write_public_copy(bool is_new) const {
  const std::string file(certificates::kLocalRootFile);
  const std::string wanted = pem_of(tls::leaf_of(*root_));
  const Result<std::optional<std::string>> stored = files_.read(file);
  if (stored && *stored == wanted) return {};
  if (stored && *stored && !is_new) {
    if (Result<> moved = files_.set_aside(file, "it is not the certificate in root.key"); !moved)
      return moved;
  }
  return files_.write(file, wanted);
}

}  // namespace proxyd::manager
