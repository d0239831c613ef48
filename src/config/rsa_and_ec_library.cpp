#include "config/rsa_and_ec_library.h"

#include <openssl/core_dispatch.h>
#include <openssl/crypto.h>
#include <openssl/provider.h>

#include <array>
#include <string_view>
#include <vector>

#include "core/base/owned.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr const char* kProviderName = "rsa-and-ec";

bool is_rsa_or_ec(const OSSL_ALGORITHM& algorithm) {
  std::string_view names = algorithm.algorithm_names;
  const std::string_view name = take_until(names, ':');
  return name == "RSA" || name == "EC";
}

bool decodes_rsa_or_ec(const OSSL_ALGORITHM& decoder) {
  const std::string_view properties = decoder.property_definition;
  return is_rsa_or_ec(decoder) &&
         (properties.ends_with("=SubjectPublicKeyInfo") || properties.ends_with("=PrivateKeyInfo") ||
          properties.ends_with("=type-specific"));
}

// Offers the default provider's own implementations, less the unwanted keys and decoders.
class NarrowedProvider {
 public:
  // It is never destroyed, since OpenSSL may use its tables until the process has exited.
  static const NarrowedProvider& get() {
    static const NarrowedProvider* const kProvider = new NarrowedProvider;
    return *kProvider;
  }

  static int start(const OSSL_CORE_HANDLE* /*core*/, const OSSL_DISPATCH* /*core_functions*/,
                   const OSSL_DISPATCH** functions, void** context) {
    static const std::array<OSSL_DISPATCH, 2> kFunctions{
        {{OSSL_FUNC_PROVIDER_QUERY_OPERATION, reinterpret_cast<void (*)()>(&query)}, {}}};
    *functions = kFunctions.data();
    *context = OSSL_PROVIDER_get0_provider_ctx(get().whole_);
    return 1;
  }

 private:
  static const OSSL_ALGORITHM* query(void* /*context*/, int operation, int* forbids_caching) {
    *forbids_caching = 0;
    if (operation == OSSL_OP_KEYMGMT) return get().key_types_.data();
    if (operation == OSSL_OP_DECODER) return get().decoders_.data();
    return OSSL_PROVIDER_query_operation(get().whole_, operation, forbids_caching);
  }

  // Like OpenSSL's own tables, the result ends with an empty row.
  std::vector<OSSL_ALGORITHM> select(int operation, bool (*is_wanted)(const OSSL_ALGORITHM&)) const {
    std::vector<OSSL_ALGORITHM> rows;
    int forbids_caching = 0;
    const OSSL_ALGORITHM* row = OSSL_PROVIDER_query_operation(whole_, operation, &forbids_caching);
    for (; row != nullptr && row->algorithm_names != nullptr; ++row) {
      if (is_wanted(*row)) rows.push_back(*row);
    }
    rows.emplace_back();
    return rows;
  }

  OSSL_PROVIDER* whole_ = OSSL_PROVIDER_try_load(nullptr, "default", /*retain_fallbacks=*/1);
  std::vector<OSSL_ALGORITHM> key_types_ = select(OSSL_OP_KEYMGMT, is_rsa_or_ec);
  std::vector<OSSL_ALGORITHM> decoders_ = select(OSSL_OP_DECODER, decodes_rsa_or_ec);
};

OSSL_LIB_CTX* make_library() {
  if (OSSL_PROVIDER_available(nullptr, "default") != 1) return nullptr;
  Owned<OSSL_LIB_CTX, OSSL_LIB_CTX_free> library(OSSL_LIB_CTX_new());
  const bool is_ready =
      library && OSSL_PROVIDER_add_builtin(library.get(), kProviderName, NarrowedProvider::start) == 1 &&
      OSSL_PROVIDER_load(library.get(), kProviderName) != nullptr;
  return is_ready ? library.release() : nullptr;
}

}  // namespace

OSSL_LIB_CTX* rsa_and_ec_library() {
  static OSSL_LIB_CTX* const kLibrary = make_library();
  return kLibrary;
}

}  // namespace proxyd::config
