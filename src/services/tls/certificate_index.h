#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/tls.h"
#include "core/base/pinned.h"
#include "core/base/result.h"

struct ssl_st;

namespace proxyd::tls {

// A certificate with its chain and its key.
struct CertifiedKey;

// A list of certificates, parsed, and indexed by the names that they are for. It never changes.
class CertificateIndex : Pinned {
 public:
  // At most one for each kind of key, from which OpenSSL picks what the client can use.
  using Choice = std::vector<std::shared_ptr<const CertifiedKey>>;

  // Skips those that are optional and absent.
  static Result<std::shared_ptr<const CertificateIndex>> load(
      const std::vector<config::Certificate>& certificates);

  // `name` is in lower case, and is matched as it is spelt: "*.example.com" finds a wildcard. Null if none.
  const Choice* find(const std::string& name) const;
  // The first, and those for its first name that have other kinds of key. Null if there are none.
  const Choice* first() const { return first_; }

 private:
  void add(const std::shared_ptr<const CertifiedKey>& identity);

  std::unordered_map<std::string, Choice> by_name_;
  const Choice* first_ = nullptr;
};

bool present(ssl_st& ssl, const CertificateIndex::Choice& choice);

// "PATH: WHAT: OpenSSL's reason". It empties the error queue.
Error file_error(const config::Attachment& file, std::string_view what);

}  // namespace proxyd::tls
