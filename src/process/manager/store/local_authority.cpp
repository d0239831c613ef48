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

}  // namespace

Result<> LocalAuthority::open(Time now) {
  if (root_ && expiry_ > now + kLocalLife) return {};
  root_.reset();
  const Result<std::optional<std::string>> stored = files_.read(kRootKeyFile);
  if (!stored) return stored.error();
  Result<std::string> pem = without_checksum(stored->value_or(""));
  Result<> usable = pem ? use_root(*pem) : pem.error();
  if (usable && expiry_ <= now + kLocalLife) usable = Error{"it is about to expire"};
  Result<> written;
  if (!usable) {
    if (*stored) written = files_.set_aside(kRootKeyFile, usable.error().message);
    pem = make_local_root({now - kBackdating, now + kRootLife});
    if (written) written = files_.write(kRootKeyFile, with_checksum(*pem));
    if (written) written = use_root(*pem);
    if (written) {
      telemetry::log(telemetry::Level::info, concat("made a local authority, which clients trust through ",
                                                    files_.full_path(certificates::kLocalRootFile)));
    }
  }
  if (written) written = write_public_copy();
  if (!written) root_.reset();
  return written;
}

bool LocalAuthority::has_signed(const Certificate& certificate) const {
  return certificate.issuer_key_id == key_id_of(tls::leaf_of(*root_));
}

std::string LocalAuthority::sign(const std::string& name, Time now) const {
  return make_local_certificate(name, tls::leaf_of(*root_), *key_, {now - kBackdating, now + kLocalLife});
}

Result<> LocalAuthority::use_root(const std::string& pem) {
  const Result<tls::CertifiedKeyPtr> root = reader_.read("the root", pem);
  if (!root) return root.error();
  key_ = PrivateKey::from_pem(pem);
  if (!key_ || key_id_of(tls::leaf_of(**root)).empty()) return Error{"it is not a root that proxyd made"};
  root_ = *root;
  expiry_ = config::CertificateSummary::of(tls::leaf_of(*root_)).not_after;
  return {};
}

Result<> LocalAuthority::write_public_copy() const {
  const std::string file(certificates::kLocalRootFile);
  const std::string wanted = pem_of(tls::leaf_of(*root_));
  const Result<std::optional<std::string>> stored = files_.read(file);
  if (stored && *stored == wanted) return {};
  if (stored && *stored) {
    if (Result<> moved = files_.set_aside(file, "it is not the certificate in root.key"); !moved)
      return moved;
  }
  return files_.write(file, wanted);
}

}  // namespace proxyd::manager
