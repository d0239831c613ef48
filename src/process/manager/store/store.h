#pragma once

#include <optional>
#include <string>

#include "process/manager/store/files.h"
#include "process/manager/store/local_authority.h"
#include "process/manager/store/records.h"

namespace proxyd::manager {

// The folder of the ACME authority with this directory URL.
std::string authority_folder(std::string_view directory);

// Where one name's files are.
struct Place {
  // `directory` is ignored for a local name.
  Place(std::string certified_name, std::string_view directory);

  std::string certificate_file() const { return stem + ".pem"; }
  std::string record_file() const { return stem + ".json"; }

  std::string name;
  bool is_local;
  std::string stem;
};

// The certificates' folder, as docs/https.md describes it. Only one thread uses it, and every call may block.
class Store : Pinned {
 public:
  struct Name {
    CertificatePtr certificate;  // may be null, expired, or from another authority
    NameRecord record;
    bool is_stored = true;  // false if the certificate belongs in this folder, and is missing from it
  };
  struct Account {
    PrivateKey key;
    AccountRecord record;
  };

  explicit Store(Files files) : files_(std::move(files)) {}

  // Returns the certificate that load() would, or null. It needs no lock, and changes nothing.
  CertificatePtr peek(const Place& place, Time now);

  // Takes the lock, and checks the format. All that follows needs this first.
  Result<> open();
  // Sets damaged files aside. `known` is a certificate for the name that is already in memory, or null.
  Result<Name> load(const Place& place, const CertificatePtr& known, Time now);
  // Whether the certificate's file has been removed.
  bool lacks(const Certificate& certificate) const;
  Result<> save(const Certificate& certificate) const;
  Result<> save(const Place& place, const NameRecord& record) const;
  // Returns a new certificate, which is not yet saved.
  Result<CertificatePtr> sign_locally(const Place& place, Time now);

  // Makes and saves a key if there is none.
  Result<Account> load_account(const std::string& directory) const;
  Result<> save(const AccountRecord& record) const;

 private:
  enum class Version : uint8_t { missing, damaged, known, later };

  Result<Version> read_version() const;
  Result<CertificatePtr> parse_certificate(std::string_view text, const std::string& file, const Place& place,
                                           const CertificatePtr& known);
  CertificatePtr peek_at(const std::string& file, const Place& place, const CertificatePtr& known);
  CertificatePtr find_elsewhere(const Place& place, const CertificatePtr& known, Time now);
  template <class T, class Parse>
  Result<std::optional<T>> read_or_set_aside(const std::string& file, const Parse& parse) const;

  Files files_;
  tls::CertificateReader reader_;
  LocalAuthority local_{files_, reader_};
};

}  // namespace proxyd::manager
